"""Active learning: the rows whose labels would teach a model most."""

import heapq
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

from skhtc._inputs.inputs import Inputs, Matrix
from skhtc._tfidf.features import Features
from skhtc._tfidf.tfidf import NoTermsError, TfIdfSettings
from skhtc._utils import checks as check
from skhtc._utils.ragged import Array
from skhtc._utils.vectors import centred
from skhtc.base._estimator import documented
from skhtc.base._predictor import Predictor
from skhtc.review._models import estimator_and_inputs

# All pairs of a sample are compared, and a larger request draws a new sample for each batch.
SAMPLE_SIZE, BATCH_SIZE = 8000, 500
N_COMPONENTS = 256  # of latent semantic analysis, for a model that has no vectors of its own
N_JUDGED = 5  # of a document's several labels


@documented
def rows_to_label(
    model: Any, X: Any, n: int, *, labelled: Any = (), random_state: Any = 0
) -> Array:
    """Choose the rows of a pool to label next.

    They cover the pool where the model is unsure: each is like many doubtful rows, and unlike those
    that are labelled or chosen already. So they are no fair sample; see :doc:`/labelling`.

    Parameters
    ----------
    model : estimator
        A fitted skhtc estimator, or a Pipeline or search that ends in one.
    {X}
    n : int
        How many rows to choose.
    labelled : array-like of int, optional
        The positions in `X` of the rows that are done.
    random_state : int, RandomState or None, default=0
        The seed of the sample by which a large pool is judged.

    Returns
    -------
    positions : ndarray of shape (n,)
        For ``X.iloc``, the most useful first. Blank rows and copies of a labelled or chosen text
        are never among them, so a pool with few distinct texts gives fewer than `n`.

    Examples
    --------
    >>> from skhtc import LocalPerNodeLinear, rows_to_label
    >>> clf = LocalPerNodeLinear().fit(["desk lamp", "stunt kite"], ["Home", "Toys"])
    >>> pool = ["desk lamp", "wool rug", "red wool rug", "old wool rug", "stunt kite"]
    >>> rows_to_label(clf, pool, 1, labelled=[0, 4])
    array([1])
    """
    check.integer(0).check("n", n)
    check.RANDOM_STATE.check("random_state", random_state)
    estimator, inputs = estimator_and_inputs(model, X)
    done = _positions(labelled, len(inputs))
    fingerprints = inputs.sketch(with_pieces=False).fingerprints
    is_open = ~inputs.is_blank() & ~np.isin(fingerprints, fingerprints[done])
    rng, chosen = np.random.default_rng(check.draw_seed(random_state)), np.zeros(0, dtype=int)
    while len(chosen) < n and is_open.any():
        rows, n_copies = _distinct_sample(rng.permutation(np.flatnonzero(is_open)), fingerprints)
        known = rng.permutation(np.append(done, chosen))[:SAMPLE_SIZE]
        documents = estimator.predictor_.model.prepare(inputs.take(np.append(rows, known)))
        vectors = centred(_vectors(estimator.predictor_, documents)).astype(np.float32)
        doubts = _doubts(estimator.predictor_, documents.take(slice(len(rows))))
        size = min(n - len(chosen), BATCH_SIZE)
        of_rows, of_known = np.split(vectors, [len(rows)])
        picks = rows[cover(of_rows, of_known, doubts * np.sqrt(n_copies), size)]
        is_open &= ~np.isin(fingerprints, fingerprints[picks])
        chosen = np.append(chosen, picks)
    return chosen


def cover(vectors: Array, known: Array, weights: Array, n_picks: int) -> Array:
    """Facility location on the squared cosine, by the lazy greedy method (Minoux, 1978)."""
    covered = np.square((known @ vectors.T).max(axis=0, initial=0))
    similarities = vectors @ vectors.T
    np.square(np.maximum(similarities, 0, out=similarities), out=similarities)
    weights = weights.astype(np.float32)
    # A row's gain can only fall, so a stale one is an upper bound.
    bounds = [(-np.inf, row) for row in range(len(vectors))]
    picks: list[int] = []
    while bounds and len(picks) < n_picks:
        _, row = heapq.heappop(bounds)
        gain = float(np.maximum(similarities[row] - covered, 0) @ weights)
        if bounds and gain < -bounds[0][0]:
            heapq.heappush(bounds, (-gain, row))
        else:
            picks.append(row)
            covered = np.maximum(covered, similarities[row])
    return np.array(picks, dtype=int)


def _positions(labelled: Any, n_rows: int) -> Array:
    positions = np.array(list(labelled))
    if len(positions) == 0:
        return positions.astype(int)
    if positions.dtype.kind not in "iu" or positions.min() < 0 or positions.max() >= n_rows:
        raise ValueError(
            f"labelled must hold positions in X, from 0 to {n_rows - 1}. For a mask, pass "
            "np.flatnonzero(mask), and for an index, X.index.get_indexer(index)."
        )
    return positions.astype(int)


def _distinct_sample(shuffled: Array, fingerprints: Array) -> tuple[Array, Array]:
    """The first rows that are no copies of one another, and how many copies each stands for."""
    _, firsts, n_copies = np.unique(fingerprints[shuffled], return_index=True, return_counts=True)
    kept = np.argsort(firsts)[:SAMPLE_SIZE]
    return shuffled[firsts[kept]], n_copies[kept]


def _doubts(predictor: Predictor, documents: Inputs) -> Array:
    """One minus the margin: between the two best labels, or between yes and no for any label."""
    if predictor.decisions.space.multilabel:
        probabilities = predictor.top_k(documents, N_JUDGED, None)[1]
        return 1 - np.abs(2 * probabilities - 1).min(axis=1)
    probabilities = predictor.top_k(documents, 2, None)[1]
    return 1 - probabilities[:, 0] + probabilities[:, 1:].sum(axis=1)


def _vectors(predictor: Predictor, documents: Inputs) -> Array:
    if (vectors := predictor.model.vectors(documents)) is not None:
        return vectors.astype(np.float32)
    # The model's own vocabulary lacks the words of the rows that it knows least about.
    X = getattr(documents, "inputs", documents)
    try:
        table = X.values if isinstance(X, Matrix) else Features.fit(X, TfIdfSettings(), None)[1]
    except NoTermsError:
        return np.zeros((len(X), 1))
    if min(table.shape) > N_COMPONENTS:
        return TruncatedSVD(N_COMPONENTS, n_iter=2, random_state=0).fit_transform(table)
    if sparse.issparse(table):
        table = table[:, np.unique(table.indices)].toarray()
    return table
