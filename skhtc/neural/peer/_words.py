"""A linear model of the words, beside the network.

An encoder blurs brands, part numbers and jargon, which a few documents teach a linear model.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skhtc._decisions.query import EVERY_LABEL
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.parts import Part
from skhtc._utils.ragged import Array
from skhtc.linear._base import vectorise
from skhtc.linear._fitting import Trainer
from skhtc.linear._model import LinearClassifiers, SolverOptions
from skhtc.text._features import Features, has_long_texts
from skhtc.text._inputs import Inputs
from skhtc.text._matrix import NewRows
from skhtc.text._tfidf import NoTermsError

_FURTHEST_BEHIND = 30.0  # in log-score; the words must not veto a label


@dataclass
class WordModel:
    space: LabelSpace
    features: Features
    classifiers: LinearClassifiers
    strength: float = 1.0

    def match(self, X: Inputs) -> Array:
        """What it adds to the logit of each label."""
        rows = self.features.transform(X, None)
        return self.strength * _behind_the_best(self.classifiers, rows, self.space)

    def to_part(self) -> Part:
        return {
            "features": self.features.to_part(),
            "classifiers": self.classifiers.to_part(),
            "strength": self.strength,
        }

    @classmethod
    def from_part(cls, part: Part, space: LabelSpace) -> "WordModel":
        features = Features.from_part(part["features"])
        classifiers = LinearClassifiers.from_part(part["classifiers"], space, features.n_features)
        return cls(space, features, classifiers, part["strength"])


def fit_words(data: TrainingSet, seed: int, n_jobs: int) -> tuple[WordModel | None, Array | None]:
    """The model, and what one that has not seen the held-out rows makes of them."""
    try:
        features, X = vectorise(data, None, n_jobs)
    except NoTermsError:
        return None, None
    trainer = Trainer(SolverOptions(False, is_bayesian=has_long_texts(data.X)), seed, n_jobs)
    folds = [] if data.held_out is None or data.n_validation else [data.held_out]
    fitted = list(trainer.fit(X, data, folds, has_unit_rows=True))
    model = WordModel(data.space, features, fitted[-1])
    if data.held_out is None:
        return model, None
    rows = NewRows(X.values).take(data.held_out) if folds else X.values[data.held_out]
    return model, _behind_the_best(fitted[0], rows, data.space)


def _behind_the_best(
    classifiers: LinearClassifiers, rows: sparse.csr_array, space: LabelSpace
) -> Array:
    scores = classifiers.scores(rows, EVERY_LABEL, None)
    leads = np.maximum(scores.values - scores.repeat(scores.row_max()) + _FURTHEST_BEHIND, 0)
    table = scores.with_values(leads).to_dense(len(space.graph))
    return table[:, space.candidates] - _FURTHEST_BEHIND
