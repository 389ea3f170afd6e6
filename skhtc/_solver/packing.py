"""A linear model's weights in few bytes."""

import numpy as np
import pandas as pd
from scipy import sparse

from skhtc._storage.parts import Compressible, Part, checked_csr
from skhtc._utils.ragged import Array, offsets

_DROPPED_BITS = 20  # of a float32's 23, which leaves few enough values to number them in a byte
_KEPT = np.uint32(2**32 - 2**_DROPPED_BITS)


def round_coarsely(values: Array) -> None:
    """In place, to four significant bits. The solver is no more exact than this."""
    bits = values.view(np.uint32)
    bits += 1 << (_DROPPED_BITS - 1)
    bits &= _KEPT


def _narrowed(counts: Array) -> Array:
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def pack_weights(weights: sparse.csr_array) -> Part:
    """Without loss: each feature's number of weights, their branches, and their values.

    If few values recur, `codes` says which of them each weight has.
    """
    codes, distinct = pd.factorize(weights.data)
    recur = len(distinct) <= 2**16
    return {
        "counts": _narrowed(np.diff(weights.indptr)).view(Compressible),
        "branches": _narrowed(weights.indices).view(Compressible),
        "values": distinct if recur else weights.data,
        "codes": _narrowed(codes) if recur else None,
    }


def unpack_weights(part: Part, n_branches: int) -> sparse.csr_array:
    values = part["values"].astype(np.float32)
    if part["codes"] is not None:
        values = values[part["codes"]]
    index_type = np.int32 if len(values) < 2**31 else np.int64
    starts = offsets(np.asarray(part["counts"])).astype(index_type)
    shape = len(part["counts"]), n_branches
    return checked_csr(values, np.array(part["branches"], index_type), starts, shape)
