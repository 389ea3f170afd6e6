"""Which texts are in a script that an encoder cannot read.

An English vocabulary spells Russian letter by letter. The vector that results means nothing, yet
lies nearer to one label than to the others.
"""

import unicodedata
from collections import Counter
from functools import lru_cache

import tokenizers

# A vocabulary that only spells a script out has a few hundred of its letters.
_FEWEST_LETTERS, _LEAST_SHARE = 1000, 0.05
_CHARACTERS_READ = 1000


@lru_cache(maxsize=2**14)
def _script_of(letter: str) -> str:
    """Such as "LATIN" or "CJK". Full-width and styled letters count as the plain ones."""
    return unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "").partition(" ")[0]


def _count_letters(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if character.isalpha():
            counts[_script_of(character)] += count
    return counts


def main_script(text: str) -> str:
    """That of most of its letters, or "" for a text of symbols alone, such as emoji."""
    if text.isascii():
        return "LATIN"
    counts = _count_letters(text[:_CHARACTERS_READ])
    return max(counts, key=counts.__getitem__, default="")


def legible_scripts(tokenizer: tokenizers.Tokenizer) -> list[str]:
    """Those in which the vocabulary has words."""
    counts = _count_letters(tokenizer.decode(list(range(tokenizer.get_vocab_size()))))
    enough = min(_FEWEST_LETTERS, _LEAST_SHARE * counts.total())
    return sorted(script for script, count in counts.items() if count >= enough)
