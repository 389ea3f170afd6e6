"""Hierarchies whose codes extend their parents', such as 111 below 11, or 01.1 below 01."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from skhtc._graph.outline import Outline

Parents = dict[str, str | None]

_CODE = re.compile(r"[A-Z]{1,4}|([A-Za-z]{0,8}[-.:_]?|[A-Z]{1,4} )\d[\w.:/+-]{0,30}")
_RANGE = re.compile(r"(\d{1,3})-(\d{1,3})")
_LAST_NUMBER = re.compile(r"(.*?)(\d+)")
_CHECK_DIGIT = re.compile(r"\d{6,}-\d")
_PADDED = re.compile(r"00(-\d)?$")
_SEPARATORS = "./-_:"


def are_codes(values: Sequence[str]) -> bool:
    """Whether nearly all are codes, and some have digits."""
    n_codes = sum(bool(_CODE.fullmatch(value)) for value in values)
    return n_codes >= max(1, 0.9 * len(values)) and any(c.isdigit() for v in values for c in v)


def find_parents(codes: list[str]) -> Parents | None:
    """Each code's parent among the codes, if one scheme accounts for all of them."""
    codes = list(dict.fromkeys(codes))
    if not are_codes(codes):
        return None
    letters = [code for code in codes if code.isalpha()]
    # Sections such as NACE's are letters that the codes below them do not repeat.
    has_sections = codes[0].isalpha() and all(c.isalpha() or c[0].isdigit() for c in codes)
    numbers = [code for code in codes if not (has_sections and code.isalpha())]
    parents = next(filter(None, _schemes(numbers)), None)
    if not has_sections:
        return parents
    if parents is None and len(set(map(len, numbers))) > 1:
        return None
    parents, section = parents or dict.fromkeys(numbers), codes[0]
    for code in codes:
        section = code if code.isalpha() else section
        parents[code] = None if code.isalpha() else parents[code] or section
    # Sections that are all listed first say nothing of what lies below them.
    return parents if len(letters) == 1 or codes[: len(letters)] != letters else None


def _schemes(codes: list[str]) -> Iterator[Parents | None]:
    stems = {code: code.rstrip(".") for code in codes}
    if all(map(_CHECK_DIGIT.fullmatch, codes)):
        stems = {code: code[:-2] for code in codes}
    is_counted = _is_counted(list(stems.values()))
    lengths = set(map(len, stems.values()))
    if len(lengths) > 1:
        yield _by_prefix(stems, whole_parts=is_counted, is_even=True)
    elif not is_counted and any(stem.endswith("0") for stem in stems.values()):
        yield _by_padding(stems, lengths.pop())


def _is_counted(codes: list[str]) -> bool:
    """Whether 10 comes after 9, as in row numbers or 1.9 and 1.10, and does not lie below 1."""
    known = set(codes)
    numbered = [(m[1], m[2]) for m in map(_LAST_NUMBER.fullmatch, codes) if m and m[2][0] != "0"]
    long = [(start, int(number)) for start, number in numbered if len(number) > 1]
    if not any(code.endswith("10") for code in codes) or not long:
        return False
    # Where codes extend their parents', as 41.10 and 41.20 do, all the short ones are extended.
    short = {start + number for start, number in numbered if len(number) == 1}
    if len(short) > 1 and short <= {code[:-1] for code in codes}:
        return False
    n_in_a_run = sum(f"{start}{number - 1}" in known for start, number in long)
    has_one_and_ten = any(number == 10 and f"{start}1" in known for start, number in long)
    return n_in_a_run > 0.8 * len(long) or (has_one_and_ten and max(n for _, n in long) < 20)


def might_relate(codes: list[str]) -> bool:
    """Whether some codes extend others or are padded, though no one scheme accounts for all."""
    if not are_codes(codes) or _is_counted(codes):
        return False
    known = set(codes)
    n_extending = sum(any(code[:end] in known for end in range(1, len(code))) for code in codes)
    n_padded = sum(bool(_PADDED.search(code)) for code in codes)
    is_padded = len(set(map(len, codes))) == 1 and len(codes) / 10 <= n_padded < len(codes)
    return 4 * n_extending >= len(codes) or is_padded


def _by_prefix(stems: dict[str, str], *, whole_parts: bool, is_even: bool) -> Parents | None:
    """`is_even` asks that codes of one length lie at one depth, as chance ids do not."""
    stems, owner = dict(stems), {stem: code for code, stem in stems.items()}
    for code, stem in stems.items():  # NAICS writes one sector as 31-33
        if (
            (span := _RANGE.fullmatch(stem))
            and len(span[1]) == len(span[2])
            and span[1] not in owner
        ):
            numbers = range(int(span[1]), int(span[2]) + 1)
            owner |= {str(number).zfill(len(span[1])): code for number in numbers}
            stems[code] = span[1]

    def parent_of(stem: str) -> str | None:
        ends = (n for n in range(len(stem) - 1, 0, -1) if not whole_parts or stem[n] in _SEPARATORS)
        return next((owner[stem[:end]] for end in ends if stem[:end] in owner), None)

    def shape(code: str) -> int:
        return sum(map(stems[code].count, _SEPARATORS)) if whole_parts else len(stems[code])

    parents = {code: parent_of(stem) for code, stem in stems.items()}
    steps = Counter((shape(code), shape(above)) for code, above in parents.items() if above)
    tops = {shape(code) for code, above in parents.items() if above is None}
    if not steps:
        return None
    if not is_even:
        return parents
    usual = {child: count for (child, _), count in steps.most_common()[::-1]}
    is_regular = sum(usual.values()) >= 0.8 * steps.total()
    return parents if is_regular and tops.isdisjoint(usual) and len(tops) == 1 else None


def _by_padding(stems: dict[str, str], length: int) -> Parents | None:
    """Codes of one length, in which zeros fill the unused levels: by pairs of digits, or singly."""
    known = set(stems.values())

    def padded(stem: str, width: int) -> str:
        return stem[:width] + re.sub(r"\w", "0", stem[width:])

    def fills_each_digit(top: int) -> bool:
        """Whether nearly every code is its parent's with the first of the zeros filled in."""
        filled = [digits for stem in known if len(digits := stem.rstrip("0")) > top]
        steps = ("0" not in d[top:] and d[:-1].ljust(length, "0") in known for d in filled)
        return sum(steps) >= 0.9 * len(filled) > 0

    singly = [range(top, length + 1) for top in range(1, length)]
    in_pairs = [range(2, length + 1, 2)] if length % 2 == 0 and length > 2 else []
    # The top codes are the shortest that all others start with.
    topmost = [w for w in singly if all(padded(stem, w[0]) in known for stem in known)][:1]
    choices = [*(widths for widths in topmost if fills_each_digit(widths[0])), *in_pairs, *singly]
    for widths in choices:
        needed = widths if widths.step == 2 else widths[:1]
        if all(padded(stem, width) in known for stem in known for width in needed):
            cut = {c: s[: next(w for w in widths if padded(s, w) == s)] for c, s in stems.items()}
            return _by_prefix(cut, whole_parts=False, is_even=False)
    return None


def outline_codes(codes: list[str], widths: Sequence[int] | None) -> Outline:
    """A tree of codes, to which the ancestors that `widths` or dots imply are added."""
    parents = find_parents(codes) if widths is None else None
    if parents is None and widths is None and not any("." in code for code in codes):
        parents = _by_prefix({code: code for code in codes}, whole_parts=False, is_even=False)
        parents = dict.fromkeys(codes) if parents and _is_counted(codes) else parents
        if parents is None:
            raise ValueError(
                "No code extends another. Pass widths=, the length of the codes at each level, "
                "such as [2, 3, 4, 5, 6]."
            )
    outline = Outline()
    if parents is not None and not any(_lacks_dotted_parent(c, p) for c, p in parents.items()):
        for code, parent in parents.items():
            outline.add(parent, code)
        return outline
    ends = None if widths is None else _level_ends(list(widths), codes)
    for code in codes:
        cuts = (
            [n for n, character in enumerate(code[:-1]) if character == "."]
            if ends is None
            else ends
        )
        trail = [code[:end].rstrip(_SEPARATORS) for end in cuts if end < len(code)]
        for parent, child in pairwise([None, *dict.fromkeys([*trail, code])]):
            if child is not None and child not in outline.parents:
                outline.add(parent, child)
    return outline


def _lacks_dotted_parent(code: str, parent: str | None) -> bool:
    return len((parent or "").rstrip(".")) < len(code.rstrip(".").rpartition(".")[0])


def _level_ends(widths: list[int], codes: list[str]) -> list[int]:
    """Widths that grow are whole lengths. Others are what each level adds."""
    longest = max(map(len, codes))
    are_whole = all(a < b for a, b in pairwise(widths)) and widths[-1] >= longest
    ends = widths if are_whole else list(accumulate(widths))
    if odd := [code for code in codes if len(code) not in ends]:
        raise ValueError(
            f"The code {odd[0]!r} has {len(odd[0])} characters, but widths={widths} allows {ends}. "
            "If it has lost leading zeros, read the codes with dtype=str."
        )
    return ends
