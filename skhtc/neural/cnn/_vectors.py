"""The CNN's vocabulary and the vectors that it starts with."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, trainers

from skhtc._encoders.pretrained import Pretrained
from skhtc._encoders.tokens import Tokenizer
from skhtc._inputs.scripts import WORD_PATTERN
from skhtc._utils.ragged import Array

NOT_SAVED = "<vectors that were given in memory>"

_MOST_WORDS = 50_000
_DEVIATION = 0.05
# Larger, so that training moves pretrained vectors little for their size.
_PRETRAINED_DEVIATION = 0.2
_VECTOR_FILES = {".bin", ".txt", ".vec", ".gz", ".w2v"}
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_WORD = rf"{WORD_PATTERN}|[?!$%]"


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
            return _token_table(Pretrained.find(source), texts, max_length)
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


def _token_table(source: Pretrained, texts: list[str], max_length: int) -> tuple[Tokenizer, Array]:
    from skhtc._encoders.huggingface import load_bare_tokenizer, load_encoder  # slow to import

    tokenizer = load_bare_tokenizer(source, max_length)
    tokenizer.check_can_represent(texts, source.name)
    table = load_encoder(source).get_input_embeddings().weight.detach().numpy()
    return tokenizer, _rescaled(table)


def _read_vectors(file: Path) -> Any:
    try:
        from gensim.models import KeyedVectors
        from gensim.utils import open as open_unzipped
    except ImportError as error:
        raise ImportError("Reading a file of vectors needs gensim: pip install gensim") from error
    try:
        if ".bin" in (suffix.lower() for suffix in file.suffixes):
            # The original tool cuts long words at a byte, even within a character.
            return KeyedVectors.load_word2vec_format(
                str(file), binary=True, unicode_errors="replace"
            )
        with open_unzipped(str(file), "rb") as lines:
            return _read_text_vectors(lines)
    except (ValueError, EOFError, NotImplementedError) as error:
        raise ValueError(
            f"{file.name} is not a word2vec, GloVe or fastText .vec file. A binary word2vec file "
            f"must be named *.bin. The cause: {error}"
        ) from error


def _read_text_vectors(lines: Iterable[bytes]) -> dict[str, Array]:
    """A word and its numbers a line. Unlike in gensim, a word may hold spaces, as in GloVe."""
    vectors: dict[str, Array] = {}
    size = 0
    for line in filter(bytes.strip, lines):
        if size == 0:
            cells = line.split()
            if len(cells) == 2 and all(map(bytes.isdigit, cells)):
                size = int(cells[1])
                continue
            size = len(list(takewhile(_NUMBER.fullmatch, cells[:0:-1])))
        word, *numbers = line.rstrip().rsplit(b" ", size)
        if not 0 < size == len(numbers):
            raise ValueError(f"the line {line[:40]!r} does not end in a vector.")
        vectors.setdefault(word.decode(errors="replace"), np.array(numbers, dtype=np.float32))
    return vectors
