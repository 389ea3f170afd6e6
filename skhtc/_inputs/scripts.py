"""Which characters make up words, in any script."""

import re
import unicodedata
from functools import cache

import numpy as np

from skhtc._utils.ragged import Array, offsets

SEPARATOR, LETTER, MARK, UNSPACED, IGNORED = range(5)

# Thai, Lao, Myanmar, Khmer, kana, Han and emoji: nothing shows where their words end.
UNSPACED_RANGES = (
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x3007),
    (0x3040, 0x30FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x1F300, 0x1FAFF),
    (0x20000, 0x323AF),
)
_UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED_RANGES)
_GAP = re.compile(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])")
# The same words for the `tokenizers` library, whose tokenizers a neural model saves whole.
WORD_PATTERN = rf"[{_UNSPACED}]\p{{M}}*|[\p{{L}}\p{{N}}\p{{M}}&&[^{_UNSPACED}]]+"


def close_gaps(phrase: str) -> str:
    """Take out the spaces that tokenising put between the characters of an unspaced script."""
    return _GAP.sub("", phrase)


def to_bytes(texts: list[str]) -> tuple[Array, Array, bool]:
    """The texts' UTF-8, where each starts, and whether all are ASCII. Others are folded."""
    joined = "".join(texts)
    if joined.isascii():
        data, lengths = joined.encode(), list(map(len, texts))
    else:
        folded = (text if text.isascii() else fold(text) for text in texts)
        parts = [text.encode(errors="replace") for text in folded]
        data, lengths = b"".join(parts), list(map(len, parts))
    return np.frombuffer(data, dtype=np.uint8), offsets(lengths), joined.isascii()


def fold(text: str) -> str:
    """Remove the differences of letter case, width and normal form."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


@cache
def character_kinds() -> Array:
    """The kind of every code point."""
    kind_of = {"L": LETTER, "N": LETTER, "M": MARK}
    categories = map(unicodedata.category, map(chr, range(0x20000)))
    kinds = np.zeros(0x110000, dtype=np.uint8)
    kinds[:0x20000] = [kind_of.get(category[0], SEPARATOR) for category in categories]
    kinds[0x1F300:0x1FB00] = kinds[0x20000:0x323B0] = kinds[ord("_")] = LETTER
    for first, last in UNSPACED_RANGES:
        block = kinds[first : last + 1]
        block[block == LETTER] = UNSPACED
    # The soft hyphen, joiners and variation selectors change only how a word is drawn.
    kinds[[0xAD, 0x200C, 0x200D, 0x2060]] = kinds[0xFE00:0xFE10] = IGNORED
    return kinds


ASCII_KINDS = np.array([chr(code).isalnum() or chr(code) == "_" for code in range(128)], np.uint8)
