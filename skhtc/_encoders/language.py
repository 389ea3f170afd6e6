"""Choosing between an English and a multilingual encoder."""

import json
import os
import re
from dataclasses import replace
from functools import cache

from skhtc._encoders.pretrained import Pretrained, explaining_failure

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_WORD = re.compile(r"[^\W\d_]+")
_LAST_LATIN = "\u024f"
_SAMPLE, _CHARACTERS = 1000, 500
_SHORTEST_WORD = 4
_ENDINGS = ("", "s", "es", "ed", "er", "ers", "ing")
# The least share of words that the English encoder must know whole. It knows about 0.8 of product
# titles, and under 0.35 of French or German. Names may be codes and jargon, so they need fewer.
_LEAST_OF_TEXTS, _LEAST_OF_NAMES = 0.55, 0.4
_MOST_IN_OTHER_SCRIPTS = 0.1


def choose_encoder(
    encoder: str | os.PathLike[str],
    revision: str | None,
    texts: list[str],
    names: list[str],
    prompt: str | None = None,
) -> Pretrained:
    """Read the `encoder`, `revision` and `prompt` parameters."""
    if encoder == "auto":
        if revision is not None:
            raise ValueError("revision pins one encoder, so it needs a name in place of 'auto'.")
        is_english = _is_english(texts, _LEAST_OF_TEXTS) and _is_english(names, _LEAST_OF_NAMES)
        encoder = ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER
    return replace(Pretrained.find(encoder, revision), prompt=prompt)


def _is_english(texts: list[str], least_share: float) -> bool:
    sample = " ".join(text[:_CHARACTERS] for text in texts[:: 1 + len(texts) // _SAMPLE])
    words = _WORD.findall(sample.lower())
    n_foreign = sum(len(word) for word in words if word[0] > _LAST_LATIN)
    if n_foreign > _MOST_IN_OTHER_SCRIPTS * sum(map(len, words)):
        return False
    # Three known words are thrown in, so that a few odd ones prove nothing.
    words = [word for word in words if len(word) >= _SHORTEST_WORD]
    return sum(map(_is_known, words)) + 3 >= least_share * (len(words) + 3)


def _is_known(word: str) -> bool:
    return any(word.removesuffix(ending) in _english_words() for ending in _ENDINGS)


@cache
def _english_words() -> frozenset[str]:
    with explaining_failure(ENGLISH_ENCODER):
        file = Pretrained.find(ENGLISH_ENCODER).file("tokenizer.json")
        if file is None:
            raise FileNotFoundError("its tokenizer.json is out of reach.")
        return frozenset(json.loads(file.read_bytes())["model"]["vocab"])
