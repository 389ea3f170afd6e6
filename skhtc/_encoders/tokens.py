"""Texts as token ids, and batches of them."""

import json
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import tokenizers

from skhtc._encoders.language import MULTILINGUAL_ENCODER
from skhtc._encoders.legibility import main_script
from skhtc._storage.fields import UTF_8, Stored, stored
from skhtc._utils.ragged import Array, offsets, ranges

_MOST_UNKNOWN = 0.4
_TEXTS_AT_ONCE = 4096


class Sequences(NamedTuple):
    """One item for each token of each text: its id, or its encoder state."""

    bounds: Array
    items: Array
    padding: int = 0

    @property
    def lengths(self) -> Array:
        return np.diff(self.bounds)

    def take(self, rows: Array) -> "Sequences":
        lengths = self.bounds[rows + 1] - self.bounds[rows]
        return Sequences(
            offsets(lengths), self.items[ranges(self.bounds[rows], lengths)], self.padding
        )

    def pad(
        self,
        rows: Array,
        dropout: float = 0.0,
        rng: np.random.Generator | None = None,
        most: Array | None = None,
    ) -> tuple[Array, Array]:
        """Some texts' items, padded to the longest, and which are real.

        `dropout` leaves out that share of the tokens between a text's first and last, and
        further ones until each row has no more than its `most`.
        """
        starts = self.bounds[rows, None]
        lengths = self.bounds[rows + 1, None] - starts
        steps = np.arange(lengths.max())
        positions, is_real = starts + steps, steps < lengths
        if rng is not None and (dropout or most is not None):
            priorities = np.where(is_real, rng.random(is_real.shape), -1)
            priorities[(steps == 0) | (steps == lengths - 1)] = 1
            is_real = priorities >= dropout
            if most is not None:
                is_real &= np.argsort(np.argsort(-priorities)) < most[:, None]
        kept = is_real.sum(axis=1, keepdims=True)
        mask = np.arange(kept.max()) < kept
        padded = np.full((*mask.shape, *self.items.shape[1:]), self.padding, self.items.dtype)
        padded[mask] = self.items[positions[is_real]]
        return padded, mask


class TokenizedTexts(NamedTuple):
    texts: list[str]
    tokens: Sequences


class SampledTokens(NamedTuple):
    """`Sequences` of which a batch gets a random sample: up to `lengths` tokens of each text."""

    whole: Sequences
    lengths: Array

    def pad(
        self, rows: Array, dropout: float = 0.0, rng: np.random.Generator | None = None
    ) -> tuple[Array, Array]:
        return self.whole.pad(rows, dropout, rng or np.random.default_rng(0), self.lengths[rows])


@dataclass
class Tokenizer(Stored):
    """A `tokenizers` tokenizer, kept as JSON."""

    kind = "tokens"
    definition: str = stored("definition", codec=UTF_8)
    max_length: int = stored("max_length")
    padding: int = stored("padding")
    adds_special_tokens: bool = stored("special_tokens")
    prompt: str = stored("prompt", default="")
    # No more of a text than this is read for each token that is kept.
    characters_per_token: int = stored("characters_per_token", default=32)
    scripts: list[str] | None = stored("scripts", default=None)  # that it can read; None is all

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def backend(self) -> tokenizers.Tokenizer:
        backend = tokenizers.Tokenizer.from_str(self.definition)
        backend.no_padding()
        backend.enable_truncation(self.max_length)
        return backend

    def clip(self, text: str) -> str:
        """The part of a text that can matter, after the prompt and without lone surrogates."""
        text = self.prompt + text[: self.max_length * self.characters_per_token]
        return text if text.isascii() else text.encode(errors="replace").decode()

    def __call__(self, texts: list[str]) -> Sequences:
        lengths: list[int] = []
        items = [np.zeros(0, dtype=np.int32)]
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            clipped = [self.clip(text) for text in texts[start : start + _TEXTS_AT_ONCE]]
            encodings = self.backend.encode_batch_fast(
                clipped, add_special_tokens=self.adds_special_tokens
            )
            ids = [encoding.ids or [self.padding] for encoding in encodings]
            lengths += map(len, ids)
            items.append(np.fromiter(chain.from_iterable(ids), dtype=np.int32))
        return Sequences(offsets(lengths), np.concatenate(items), self.padding)

    def with_tokens(self, texts: list[str]) -> TokenizedTexts:
        return TokenizedTexts(texts, self(texts))

    def _encode(self, text: str) -> tokenizers.Encoding:
        return self.backend.encode(self.clip(text), add_special_tokens=self.adds_special_tokens)

    def word_spans(self, text: str) -> list[tuple[int, int]]:
        """For each token, where its whole word lies in the text. A special token's is empty."""
        encoding = self._encode(text)
        spans = [
            (word is not None and encoding.word_to_chars(word)) or (0, 0)
            for word in encoding.word_ids
        ]
        shift = len(self.prompt)
        return [(max(a - shift, 0), max(b - shift, 0)) for a, b in spans] or [(0, 0)]

    @cached_property
    def n_prompt_tokens(self) -> int:
        """With the special ones before it."""
        encoding = self.backend.encode(self.prompt.rstrip())
        is_word = [word is not None for word in encoding.word_ids]
        return len(is_word) - is_word[::-1].index(True) if any(is_word) else 0

    def trained_on(self, texts: list[str]) -> "Tokenizer":
        """A model also learns, from its words, the scripts that its encoder cannot read."""
        if self.scripts is None:
            return self
        return replace(self, scripts=sorted({*self.scripts, *map(main_script, texts)}))

    def cannot_read(self, texts: list[str]) -> Array:
        if self.scripts is None:
            return np.zeros(len(texts), dtype=bool)
        return np.array([main_script(text) not in self.scripts for text in texts], dtype=bool)

    def check_can_represent(self, texts: list[str], name: str) -> None:
        model = json.loads(self.definition)["model"]
        unknown = model.get("unk_id", self.backend.token_to_id(model.get("unk_token") or ""))
        n_unknown = n_characters = 0
        for encoding in map(self._encode, texts[:: 1 + len(texts) // 300]):
            for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
                n_characters += end - start
                n_unknown += end - start if token == unknown else 0
        if n_unknown > _MOST_UNKNOWN * n_characters:
            raise ValueError(
                f"The vocabulary of {name!r} cannot represent {n_unknown / n_characters:.0%} of "
                f"the characters in these texts. Use a multilingual encoder, such as "
                f"{MULTILINGUAL_ENCODER!r}."
            )
