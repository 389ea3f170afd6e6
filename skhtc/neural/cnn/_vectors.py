"""The CNN's vocabulary and the vectors that it starts with."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, trainers

from ..._rows import Array
from ...linear._scripts import UNSPACED_RANGES
from .._tokens import Tokenizer

NOT_SAVED = "<vectors that were given in memory>"

_MOST_WORDS = 50_000
_DEVIATION = 0.05
# Larger, so that training moves pretrained vectors little for their size.
_PRETRAINED_DEVIATION = 0.2
_VECTOR_FILES = {".bin", ".txt", ".vec", ".gz", ".w2v"}
_UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED_RANGES)
_WORD = rf"[{_UNSPACED}]\p{{M}}*|[\p{{L}}\p{{N}}\p{{M}}&&[^{_UNSPACED}]]+|[?!$%]"


def starting_vectors(
    source: Any, texts: list[str], size: int, max_length: int, seed: int
) -> tuple[Tokenizer, Array]:
    """A tokenizer for the texts, and a row for each of its tokens."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if source == NOT_SAVED:
            raise ValueError("A saved model keeps only the vectors it uses. Set embeddings again.")
        if path.is_file():
            source = _read_vectors(path)
        elif path.suffix.lower() in _VECTOR_FILES:
            raise FileNotFoundError(f"The embeddings file {path} does not exist.")
        else:
            from .._hub import load_token_table, load_tokenizer  # transformers is slow to import

            tokenizer = load_tokenizer(source, max_length, texts, special=False)
            return tokenizer, _rescaled(load_token_table(source).numpy())
    tokenizer = _learn_words(texts, max_length)
    vocabulary = tokenizer.backend.get_vocab()
    rows, known = (
        ([], np.zeros((0, size))) if source is None else _look_up(source, vocabulary, tokenizer)
    )
    table = np.random.default_rng(seed).normal(0, _DEVIATION, (len(vocabulary), known.shape[1]))
    table[rows] = known
    return tokenizer, table.astype(np.float32)


def _rescaled(vectors: Array) -> Array:
    """Give any source the same overall spread, so that one learning rate suits them all."""
    return vectors * np.float32(_PRETRAINED_DEVIATION / max(vectors.std(), 1e-12))


def _learn_words(texts: list[str], max_length: int) -> Tokenizer:
    """Lower-cased words; in scripts without spaces, single characters."""
    backend = tokenizers.Tokenizer(models.WordLevel(unk_token="[UNK]"))
    backend.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    backend.pre_tokenizer = pre_tokenizers.Split(tokenizers.Regex(_WORD), "removed", invert=True)
    untrained = Tokenizer("", max_length, 0, False)
    trainer = trainers.WordLevelTrainer(
        vocab_size=_MOST_WORDS, special_tokens=["[UNK]"], show_progress=False
    )
    backend.train_from_iterator(map(untrained.clip, texts), trainer)
    return Tokenizer(backend.to_str(), max_length, 0, False)


def _look_up(
    source: Any, vocabulary: dict[str, int], tokenizer: Tokenizer
) -> tuple[list[int], Array]:
    """The vectors of the vocabulary's words. A lower-case entry wins over "Word" or "WORD"."""
    keys: dict[int, str] = {}
    normalize = tokenizer.backend.normalizer.normalize_str
    for key in source if isinstance(source, Mapping) else source.index_to_key:
        word = key.lower() if key.isascii() else normalize(key)
        if word in vocabulary and (key == word or vocabulary[word] not in keys):
            keys[vocabulary[word]] = key
    if not keys:
        raise ValueError("embeddings has no vector for any word of the texts.")
    vectors = [np.asarray(source[key], dtype=np.float32) for key in keys.values()]
    for key, vector in zip(keys.values(), vectors, strict=True):
        if vector.ndim != 1 or vector.shape != vectors[0].shape or not np.isfinite(vector).all():
            raise ValueError(f"embeddings must be finite vectors of one length, unlike {key!r}'s.")
    return list(keys), _rescaled(np.array(vectors))


def _read_vectors(file: Path) -> Any:
    try:
        from gensim.models import KeyedVectors
        from gensim.utils import open as open_unzipped
    except ImportError as error:
        raise ImportError("Reading a file of vectors needs gensim: pip install gensim") from error
    with open_unzipped(str(file), "rb") as stream:
        first_line = stream.readline(100).split()
    has_header = len(first_line) == 2 and all(part.isdigit() for part in first_line)
    is_binary = ".bin" in (suffix.lower() for suffix in file.suffixes)
    try:
        return KeyedVectors.load_word2vec_format(
            str(file), binary=is_binary, no_header=not has_header
        )
    except (ValueError, EOFError, NotImplementedError, StopIteration) as error:
        raise ValueError(
            f"{file.name} is not a word2vec, GloVe or fastText .vec file. A binary word2vec file "
            f"must be named *.bin. The cause: {error}"
        ) from error
