"""Texts as token ids, and batches of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import tokenizers

from .._rows import Array, offsets

# No more of a text than this is read for each token that is kept.
_CHARACTERS_PER_TOKEN = 32
_TEXTS_AT_ONCE = 4096


class Sequences(NamedTuple):
    """One item for each token of each text: its id, or its encoder state."""

    bounds: Array
    items: Array
    padding: int = 0

    @property
    def lengths(self) -> Array:
        return np.diff(self.bounds)

    def pad(
        self, rows: Array, dropout: float = 0.0, rng: np.random.Generator | None = None
    ) -> tuple[Array, Array]:
        """Some texts' items, padded to the longest, and which are real.

        `dropout` leaves out that share of the tokens between a text's first and last.
        """
        starts, lengths = (
            self.bounds[rows, None],
            (self.bounds[rows + 1] - self.bounds[rows])[:, None],
        )
        steps = np.arange(lengths.max())
        positions, is_real = starts + steps, steps < lengths
        if rng is not None and dropout:
            is_real &= (
                (rng.random(is_real.shape) >= dropout) | (steps == 0) | (steps == lengths - 1)
            )
        kept = is_real.sum(axis=1, keepdims=True)
        mask = np.arange(kept.max()) < kept
        padded = np.full((*mask.shape, *self.items.shape[1:]), self.padding, self.items.dtype)
        padded[mask] = self.items[positions[is_real]]
        return padded, mask


@dataclass
class Tokenizer:
    """A `tokenizers` tokenizer, kept as JSON."""

    definition: str
    max_length: int
    padding: int
    adds_special_tokens: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self.definition, self.max_length, self.padding, self.adds_special_tokens)

    @cached_property
    def backend(self) -> tokenizers.Tokenizer:
        backend = tokenizers.Tokenizer.from_str(self.definition)
        backend.no_padding()
        backend.enable_truncation(self.max_length)
        return backend

    def clip(self, text: str) -> str:
        """The part of a text that can matter, without lone surrogates."""
        text = text[: self.max_length * _CHARACTERS_PER_TOKEN]
        return text if text.isascii() else text.encode(errors="replace").decode()

    def __call__(self, texts: list[str]) -> Sequences:
        lengths: list[int] = []
        items = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            clipped = [self.clip(text) for text in texts[start : start + _TEXTS_AT_ONCE]]
            encodings = self.backend.encode_batch_fast(
                clipped, add_special_tokens=self.adds_special_tokens
            )
            ids = [encoding.ids or [self.padding] for encoding in encodings]
            lengths += map(len, ids)
            items.append(np.fromiter(chain.from_iterable(ids), dtype=np.int32))
        return Sequences(offsets(lengths), np.concatenate(items), self.padding)

    def _encode(self, text: str) -> tokenizers.Encoding:
        return self.backend.encode(self.clip(text), add_special_tokens=self.adds_special_tokens)

    def word_spans(self, text: str) -> list[tuple[int, int]]:
        """For each token, where its whole word lies in the text. A special token's is empty."""
        encoding = self._encode(text)
        spans = [
            (word is not None and encoding.word_to_chars(word)) or (0, 0)
            for word in encoding.word_ids
        ]
        return spans or [(0, 0)]

    def share_unknown(self, texts: list[str], unknown_id: int | None) -> float:
        """The share of the tokenised characters that become the unknown token."""
        sizes = [0, 0]
        for encoding in map(self._encode, texts):
            for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
                sizes[token == unknown_id] += end - start
        return sizes[True] / max(1, sum(sizes))
