"""Every token's final state, from an encoder's graph."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from skhtc._utils.ragged import Array, offsets
from skhtc.text._runtime import run_graph
from skhtc.text._tokens import Sequences
from skhtc.text._vector_cache import VectorCache, fetch

_LARGEST_HALF = 6e4


@dataclass
class TokenStates:
    """Like `Sequences` of float16 states, which are worked out when a batch asks for them."""

    tokens: Sequences
    graph: bytes
    n_threads: int
    cache: VectorCache | None = None

    @cached_property
    def lengths(self) -> Array:
        return self.tokens.lengths

    def pad(self, rows: Array) -> tuple[Array, Array]:
        return self.take(rows).pad(np.arange(len(rows)))

    def take(self, rows: Array) -> Sequences:
        bounds, ids = self.tokens.bounds, self.tokens.items
        keys = [ids[bounds[row] : bounds[row + 1]].tobytes() for row in rows.tolist()]
        lengths = self.lengths[rows]
        states = np.concatenate(fetch(keys, self._encode, self.cache)).reshape(lengths.sum(), -1)
        return Sequences(offsets(lengths), states)

    def _encode(self, keys: list[bytes]) -> list[Array]:
        ids = [np.frombuffer(key, dtype=self.tokens.items.dtype) for key in keys]
        tokens = Sequences(offsets(list(map(len, ids))), np.concatenate(ids))
        found = chain.from_iterable(run_graph(self.graph, tokens, self.n_threads))
        return [s.ravel().clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16) for s in found]
