"""Each label's centroid and exemplars, in a space that plays down what varies within a label."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skhtc._labels.exemplars import choose_exemplars
from skhtc._storage.parts import Part, expect_shape
from skhtc._utils.ragged import Array, SparseRows, offsets
from skhtc._utils.selection import top
from skhtc.semantic._cosines import nearest_products, products
from skhtc.semantic._interpolation import MOST_LANDMARKS, Interpolation
from skhtc.text._encoder import unit

_NAME_AS_DOCUMENTS = 2.0
_NAMES_IN_THE_MEAN = 20  # documents' worth, so that a handful do not centre one another away
_EXEMPLARS_PER_LABEL = 512
_MOST_FOR_THE_METRIC = 20_000
_ROWS_AT_ONCE = 20_000


class Closeness(NamedTuple):
    """Cosines between documents and labels, and each document's mean to its three nearest."""

    centroid: Array
    nearest: Array
    interpolated: Array
    neighbourhood: Array


@dataclass
class Prototypes:
    mean: Array
    whitening: Array
    names: Array
    centroids: Array
    # The exemplars, grouped by label: 8-bit codes, their scales, and their rows in the user's X.
    starts: Array
    codes: Array
    scales: Array
    rows: Array
    interpolation: Interpolation
    shortlist: int = 24  # only so many labels' exemplars are searched for a document

    @classmethod
    def fit(
        cls, vectors: Array, labels: sparse.csr_array, names: Array, source_rows: Array, seed: int
    ) -> "Prototypes":
        """`labels` holds the weight of each document for each label; unused rows are empty."""
        used = np.flatnonzero(np.diff(labels.indptr))
        shuffled = np.random.default_rng(seed).permutation(used)
        sample = np.sort(shuffled[:_MOST_FOR_THE_METRIC])
        sampled, is_named = vectors[sample].astype(np.float32), names.any(axis=1, keepdims=True)
        name_mean = names.sum(axis=0) / (is_named.sum() + 3)
        mean = (sampled.sum(axis=0) + _NAMES_IN_THE_MEAN * name_mean) / (
            len(sample) + _NAMES_IN_THE_MEAN
        )
        names = (names - name_mean) * is_named
        sampled, plain_names = unit(sampled - mean), unit(names).astype(np.float32)
        whitening = _find_whitening(sampled, labels[sample], plain_names)
        plain_centroids = unit(labels[sample].T @ sampled + _NAME_AS_DOCUMENTS * plain_names)

        def project(rows: Array) -> Array:
            return unit((vectors[rows].astype(np.float32) - mean) @ whitening.T)

        names = unit(names @ whitening.T).astype(np.float32)
        sums = _NAME_AS_DOCUMENTS * names
        for start in range(0, len(used), _ROWS_AT_ONCE):
            rows = used[start : start + _ROWS_AT_ONCE]
            sums += labels[rows].T @ project(rows)
        pairs = labels.tocoo()
        kept = choose_exemplars(pairs.col, _EXEMPLARS_PER_LABEL, seed)
        kept = kept[np.argsort(pairs.col[kept], kind="stable")]
        exemplars = project(pairs.row[kept])
        scales = np.maximum(np.abs(exemplars).max(axis=1), 1e-9) / np.float32(127)
        landmarks = shuffled[:MOST_LANDMARKS]
        interpolation = Interpolation.fit(
            project(landmarks), labels[landmarks], names, plain_centroids, seed
        )
        return cls(
            mean.astype(np.float32),
            whitening,
            names,
            centroids=unit(sums),
            starts=offsets(np.bincount(pairs.col[kept], minlength=len(names))),
            codes=np.round(exemplars / scales[:, None]).astype(np.int8),
            scales=scales.astype(np.float32),
            rows=source_rows[pairs.row[kept]],
            interpolation=interpolation,
        )

    def project(self, vectors: Array) -> Array:
        return unit(products(vectors - self.mean, self.whitening))

    def measure(self, vectors: Array, promise: Array) -> Closeness:
        """`promise` is what else speaks for each label, on the scale of a cosine."""
        vectors = self.project(vectors)
        centroid, labels = products(vectors, self.centroids), np.arange(len(self.names))
        listed = top(
            SparseRows.from_table(labels, centroid + promise), min(self.shortlist, len(labels))
        )[0]
        found, highest = nearest_products(vectors, listed, self.starts, self.codes, self.scales)
        nearest = centroid.copy()  # for a label without documents, that is its name
        of_names = np.einsum("rk,rlk->rl", vectors, self.names[listed])
        np.put_along_axis(nearest, listed, np.maximum(found, of_names), axis=1)
        return Closeness(centroid, nearest, self.interpolation.match(vectors), highest.mean(axis=1))

    def neighbours(self, vector: Array, n_rows: int) -> tuple[tuple[int, float], ...]:
        """The nearest kept rows of X to one document, with their cosines."""
        each = np.arange(len(self.rows) + 1)
        cosines = nearest_products(
            self.project(vector), each[None, :-1], each, self.codes, self.scales
        )[0][0]
        order = np.argsort(-cosines, kind="stable")[: 50 * n_rows]
        by_row = dict(zip(self.rows[order].tolist(), cosines[order].tolist(), strict=True))
        return tuple(by_row.items())[:n_rows]

    def to_part(self) -> Part:
        return {
            "mean": self.mean,
            "whitening": self.whitening,
            "names": self.names,
            "centroids": self.centroids,
            "exemplar_starts": self.starts,
            "exemplar_codes": self.codes,
            "exemplar_scales": self.scales,
            "exemplar_rows": self.rows,
            "interpolation": self.interpolation.to_part(),
            "shortlist": self.shortlist,
        }

    @classmethod
    def from_part(cls, part: Part, n_labels: int, width: int) -> "Prototypes":
        starts = expect_shape("exemplars", part["exemplar_starts"], n_labels + 1)
        return cls(
            expect_shape("means", part["mean"], width),
            expect_shape("whitening weights", part["whitening"], width, width),
            expect_shape("names", part["names"], n_labels, width),
            expect_shape("centroids", part["centroids"], n_labels, width),
            starts,
            expect_shape("exemplars", part["exemplar_codes"], starts[-1], width),
            expect_shape("exemplars", part["exemplar_scales"], starts[-1]),
            expect_shape("exemplars", part["exemplar_rows"], starts[-1]),
            Interpolation.from_part(part["interpolation"], n_labels, width),
            part["shortlist"],
        )


def _find_whitening(vectors: Array, labels: sparse.csr_array, names: Array) -> Array:
    """The inverse root of the covariance within labels, shrunk more with fewer documents."""
    counts = labels.sum(axis=0)[:, None]
    centroids = (labels.T @ vectors + names) / (counts + 1)
    residuals = vectors - (labels @ centroids) / labels.sum(axis=1)[:, None]
    variances, axes = np.linalg.eigh((residuals.T @ residuals).astype(np.float64))
    floor = max(variances.mean(), 1e-12) * (0.5 + 1000 / len(vectors))
    return np.ascontiguousarray((axes / np.sqrt(1 + variances / floor)).T, dtype=np.float32)
