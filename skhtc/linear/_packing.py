"""A linear model's weights in few bytes."""

import numpy as np
from scipy import sparse

from skhtc._storage.parts import Part, checked_csr
from skhtc._utils.ragged import Array, offsets

_HALF = np.finfo(np.float16)


def round_to_half_precision(values: Array) -> None:
    """In place, unless some are out of its range. The solver is far less exact than this."""
    sizes = np.abs(values)
    if len(values) and sizes.min() >= _HALF.smallest_normal and sizes.max() <= _HALF.max:
        values[:] = values.astype(np.float16)


def _narrowed(counts: Array) -> Array:
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def pack_weights(weights: sparse.csr_array) -> Part:
    """Without loss: each feature's number of weights, their branches, and their values."""
    with np.errstate(over="ignore"):
        halves = weights.data.astype(np.float16)
    return {
        "counts": _narrowed(np.diff(weights.indptr)),
        "branches": _narrowed(weights.indices),
        "values": halves if (halves == weights.data).all() else weights.data,
    }


def unpack_weights(part: Part, n_branches: int) -> sparse.csr_array:
    values = part["values"].astype(np.float32)
    index_type = np.int32 if len(values) < 2**31 else np.int64
    starts = offsets(part["counts"]).astype(index_type)
    shape = len(part["counts"]), n_branches
    return checked_csr(values, part["branches"].astype(index_type), starts, shape)
