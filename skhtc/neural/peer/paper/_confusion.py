"""How easily labels are confused (eq. 5), and the sample weights that follow (eq. 6)."""

import numpy as np
from scipy import sparse

from skhtc._utils.ragged import SparseRows


def confusion_of(indicator: sparse.csr_array, probabilities: sparse.csr_array) -> sparse.csr_array:
    """``c[k, j]``: the mean probability of j over the documents that have k but not j, or 0."""
    truth = indicator.astype(np.float32)
    sums = (truth.T @ (probabilities - probabilities.multiply(truth))).tocoo()
    if sums.nnz:
        sums.data /= truth.sum(axis=0)[sums.row] - (truth.T @ truth).tocsr()[sums.row, sums.col]
    return sums.tocsr()


def importance_of(
    indicator: sparse.csr_array, confusion: sparse.csr_array, tau: float
) -> sparse.csr_array:
    """Beta at each true label k of each document: 1, plus exp(tau c[k, j]) - 1 for each false j."""
    excess = (tau * confusion.astype(np.float64)).expm1()
    labels = SparseRows.from_csr(indicator)
    # The sum over false labels is the sum over all, less that over the document's own.
    own = indicator[labels.row_ids].tocoo()
    over_true = np.bincount(own.row, excess[labels.nodes[own.row], own.col], len(labels.nodes))
    beta = 1 + np.maximum(excess.sum(axis=1)[labels.nodes] - over_true, 0)
    return labels.with_values(beta.astype(np.float32)).to_csr(indicator.shape[1])
