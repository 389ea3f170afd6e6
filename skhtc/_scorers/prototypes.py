"""Nearest centroid, nearest neighbour and kernel ridge regression, after within-class whitening."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from skhtc._labels.exemplars import choose_exemplars
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import NO_ROW
from skhtc._scorers.kernel_ridge import MAX_LANDMARKS, KernelRidge
from skhtc._stacking.scorer import Corpus, Documents, Prior, Scorer
from skhtc._stacking.signals import Signals
from skhtc._storage.fields import stored
from skhtc._utils.cosines import COSINE_SCALE, listed_products, nearest_products, products
from skhtc._utils.ragged import Array, offsets
from skhtc._utils.regression import softmax
from skhtc._utils.selection import top_columns
from skhtc._utils.vectors import centred, in_eight_bits, shrunk_mean, unit

NAME_AS_DOCUMENTS = 2.0  # what a label's name counts for in its centroid
MAX_EXEMPLARS_PER_LABEL = 512
MAX_ROWS_TO_WHITEN = 20_000
# The covariance gains its mean variance times SHRINKAGE + SHRINKAGE_ROWS / n_documents.
SHRINKAGE, SHRINKAGE_ROWS = 0.5, 1000
COMMONNESS_BONUS = 0.03  # in a shortlist, to a cosine, for each unit of a label's log-count
N_NEIGHBOURS_SHOWN = 3

_ROWS_AT_ONCE = 20_000
_CHEAP_SIGNALS = ("linear_terms", "linear_vectors", "name")


@dataclass
class Prototypes(Scorer):
    """Its signals are the cosines to a label's centroid, to its nearest exemplar and to the
    centroid that a regression predicts, and how much the first two speak for its path's nodes.
    """

    kind = "prototypes"
    priors: ClassVar = {
        "centroid": Prior(0, 0.45),
        "nearest": Prior(0, 0.25),
        "kernel_ridge": Prior(0, 0.3),
        "relatives": Prior(0, 0.0),
    }

    space: LabelSpace
    mean: Array = stored("mean", "width")
    whitening: Array = stored("whitening", "width", "width")
    names: Array = stored("names", "n_labels", "width")
    centroids: Array = stored("centroids", "n_labels", "width")
    # The exemplars, grouped by label: 8-bit codes, their scales, and their rows in the user's X.
    starts: Array = stored("exemplar_starts", "n_labels", into="n_exemplars")
    codes: Array = stored("exemplar_codes", "n_exemplars", "width")
    scales: Array = stored("exemplar_scales", "n_exemplars")
    rows: Array = stored("exemplar_rows", "n_exemplars")
    regression: KernelRidge | None = stored("kernel_ridge")
    # Only so many labels' exemplars are searched: the best by the centroid and cheaper signals.
    shortlist: int = stored("shortlist", default=24)
    cheap_signals_weight: float = stored("cheap_signals_weight", default=0.05)
    scale: float = stored("scale", default=COSINE_SCALE)
    relatives_sharpness: float = stored("relatives_sharpness", default=7.5)
    relatives_scale: float = stored("relatives_scale", default=2 / 3)
    commonness_bonus: float = stored("commonness_bonus", default=COMMONNESS_BONUS)
    # Of the mean cosine to the three nearest exemplars.
    familiarity_weight: float = stored("familiarity_weight", default=12.0)

    @classmethod
    def fit(cls, corpus: Corpus) -> Self:
        vectors, labels, seed = corpus.documents.vectors, corpus.labels, corpus.seed
        used = np.flatnonzero(np.diff(labels.indptr))
        shuffled = np.random.default_rng(seed).permutation(used)
        sample = np.sort(shuffled[:MAX_ROWS_TO_WHITEN])
        mean = shrunk_mean(vectors[sample])
        plain = unit(vectors[sample] - mean)
        plain_names = centred(corpus.label_documents.vectors)
        whitening = _within_class_whitening(plain, labels[sample], plain_names)

        def whiten(rows: Array) -> Array:
            return unit((vectors[rows] - mean) @ whitening.T)

        names, regression = unit(plain_names @ whitening.T), None
        if not corpus.space.is_huge:  # where it gains too little for its time and memory
            targets = unit(labels[sample].T @ plain + NAME_AS_DOCUMENTS * plain_names)
            landmarks = shuffled[:MAX_LANDMARKS]
            regression = KernelRidge.fit(whiten(landmarks), labels[landmarks], names, targets, seed)
        sums = np.multiply(names, NAME_AS_DOCUMENTS, out=plain_names)
        documented = np.unique(labels.indices)
        for rows in np.array_split(used, 1 + len(used) // _ROWS_AT_ONCE):
            sums[documented] += labels[rows][:, documented].T @ whiten(rows)
        pairs = labels.tocoo()
        kept = choose_exemplars(pairs.col, MAX_EXEMPLARS_PER_LABEL, seed)
        kept = kept[np.argsort(pairs.col[kept], kind="stable")]
        exemplars = whiten(pairs.row[kept])
        codes, scales = in_eight_bits(exemplars)
        source_rows = corpus.data.source_rows
        return cls(
            corpus.space,
            mean,
            whitening,
            names,
            centroids=unit(sums, out=sums),
            starts=offsets(np.bincount(pairs.col[kept], minlength=len(names))),
            codes=codes,
            scales=scales,
            rows=pairs.row[kept] if source_rows is None else source_rows[pairs.row[kept]],
            regression=regression,
        )

    def _whiten(self, documents: Documents) -> Array:
        return unit(products(documents.vectors32 - self.mean, self.whitening))

    @cached_property
    def _documented(self) -> tuple[Array, Array, Array]:
        """The labels that have exemplars, their centroids, and a bonus for the common ones."""
        counts = np.diff(self.starts)
        labels = np.flatnonzero(counts)
        return labels, self.centroids[labels], self.commonness_bonus * np.log(counts[labels])

    def propose(self, documents: Documents, n_labels: int, notes: dict[str, Any]) -> Array:
        labels, centroids, bonuses = self._documented
        vectors = notes[self.kind] = self._whiten(documents)
        return labels[top_columns(products(vectors, centroids) + bonuses, n_labels)]

    def score(self, documents: Documents, signals: Signals) -> None:
        space, of_labels = self.space, signals.of_labels
        vectors = (
            self._whiten(documents) if signals.listed is None else signals.notes.pop(self.kind)
        )
        centroid = signals.products(vectors, self.centroids)
        cheap = sum(of_labels.get(name, 0) for name in _CHEAP_SIGNALS)
        promise = centroid + self.cheap_signals_weight * cheap
        if signals.listed is None:
            places = listed = top_columns(promise, self.shortlist)
        else:
            places, listed = np.arange(centroid.shape[1])[None], signals.listed
        found, highest = nearest_products(vectors, listed, self.starts, self.codes, self.scales)
        to_names = listed_products(vectors, self.names, listed)
        nearest = centroid.copy()  # for a label without documents, that is its name
        np.put_along_axis(nearest, places, np.maximum(found, to_names), axis=1)

        shares = softmax(self.relatives_sharpness * (centroid + nearest))
        relatives = signals.path_sums(shares, space, lambda under: np.log(under + 1e-9))
        of_labels["centroid"] = self.scale * centroid
        of_labels["nearest"] = self.scale * nearest
        of_labels["relatives"] = self.relatives_scale * relatives / signals.pick(space.path_lengths)
        of_labels["kernel_ridge"] = np.zeros(len(self.names))
        if self.regression is not None:
            cosines = signals.products(self.regression.predict(vectors), self.regression.targets)
            of_labels["kernel_ridge"] = self.scale * cosines
        signals.familiarity += self.familiarity_weight * highest.mean(axis=1)

    def precedents(self, document: Documents, nodes: list[int]) -> dict[str, Any]:
        each = np.arange(len(self.rows) + 1)  # as if each exemplar had a label of its own
        exemplars = each[None, :-1], each, self.codes, self.scales
        cosines = nearest_products(self._whiten(document), *exemplars)[0][0]
        order = np.argsort(-cosines, kind="stable")
        order = order[self.rows[order] != NO_ROW]
        # A document with several labels is an exemplar of each.
        order = order[np.sort(np.unique(self.rows[order], return_index=True)[1])]
        shown = order[:N_NEIGHBOURS_SHOWN]
        pairs = zip(self.rows[shown].tolist(), cosines[shown].tolist(), strict=True)
        return {"neighbours": tuple(pairs)}


def _within_class_whitening(vectors: Array, labels: sparse.csr_array, names: Array) -> Array:
    """(width, width): the inverse root of the shrunk covariance within labels, as in LDA."""
    documented = np.unique(labels.indices)
    labels, names = labels[:, documented], names[documented]
    centroids = (labels.T @ vectors + names) / (labels.sum(axis=0)[:, None] + 1)
    residuals = vectors - (labels @ centroids) / labels.sum(axis=1)[:, None]
    variances, axes = np.linalg.eigh((residuals.T @ residuals).astype(np.float64))
    floor = max(variances.mean(), 1e-12) * (SHRINKAGE + SHRINKAGE_ROWS / len(vectors))
    return np.ascontiguousarray((axes / np.sqrt(1 + variances / floor)).T, dtype=np.float32)
