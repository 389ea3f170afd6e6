"""A frozen encoder with its cache, on either of two back ends: ONNX Runtime or torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skhtc._encoders.cache import ArrayCache
from skhtc._encoders.tokens import Sequences, TokenizedTexts, Tokenizer
from skhtc._utils.progress import Progress
from skhtc._utils.ragged import Array, offsets

# Gives each text's output, which is its vector or its tokens' states, and counts it as progress.
Backend = Callable[[Sequences, Progress | None], list[Array]]

LARGEST_HALF = 6e4


@dataclass
class Encoder:
    """Gives each text a flat float16 array, which depends on that text alone."""

    tokenizer: Tokenizer
    backend: Backend
    cache: ArrayCache | None = None

    def __call__(self, texts: list[str], progress: Progress | None = None) -> list[Array]:
        """Only distinct texts that the cache lacks are encoded."""
        distinct = list(dict.fromkeys(texts))
        arrays = {} if self.cache is None else self.cache.read(distinct)
        new = [text for text in distinct if text not in arrays]
        if progress is not None:
            progress.skip(len(texts) - len(new))
        if new:
            encoded = dict(zip(new, self._encode(new, progress), strict=True))
            arrays |= encoded
            if self.cache is not None:
                self.cache.write(encoded)
        return [arrays[text] for text in texts]

    def _encode(self, texts: list[str], progress: Progress | None) -> list[Array]:
        outputs = self.backend(self.tokenizer(texts), progress)
        return [a.ravel().clip(-LARGEST_HALF, LARGEST_HALF).astype(np.float16) for a in outputs]


class TokenStates(NamedTuple):
    """Like `Sequences` of the tokens' states, which are worked out when a batch asks for them."""

    compute: Callable[[Array], list[Array]]  # those of some rows
    lengths: Array

    def pad(self, rows: Array) -> tuple[Array, Array]:
        return self.take(rows).pad(np.arange(len(rows)))

    def take(self, rows: Array) -> Sequences:
        bounds = offsets(self.lengths[rows])
        return Sequences(bounds, np.concatenate(self.compute(rows)).reshape(bounds[-1], -1))


def states_or_tokens(encoder: Encoder | None, texts: TokenizedTexts) -> TokenStates | Sequences:
    """What a network is fed: without an encoder to run before it, it runs its own."""
    if encoder is None:
        return texts.tokens
    return TokenStates(lambda rows: encoder([texts.texts[n] for n in rows]), texts.tokens.lengths)
