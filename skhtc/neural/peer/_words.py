"""A linear model of the words, beside the network.

An encoder blurs brands, part numbers and jargon, which a few documents teach a linear model.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from skhtc._decisions.query import EVERY_LABEL
from skhtc._graph.graph import Graph
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._storage.parts import Part, expect_shape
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
    strength: float
    furthest_behind: float
    # If `space` is an earlier model's: the column there of each label, or -1 for a new one.
    columns: Array | None = None

    def match(self, X: Inputs) -> Array:
        """What it adds to the logit of each label."""
        rows = self.features.transform(X, None)
        table = self.strength * self.behind_the_best(rows)
        # It says nothing against a label that it does not know.
        return table if self.columns is None else np.pad(table, [(0, 0), (0, 1)])[:, self.columns]

    def for_labels(self, columns: Array) -> "WordModel":
        """For a later model, whose labels have these columns in this one's."""
        own = columns if self.columns is None else np.append(self.columns, -1)[columns]
        return replace(self, columns=own)

    def behind_the_best(self, rows: sparse.csr_array) -> Array:
        """Each label's log-score less the best one's, for some rows of features."""
        scores = self.classifiers.scores(rows, EVERY_LABEL, None)
        gaps = scores.values - scores.repeat(scores.row_max())
        leads = scores.with_values(np.maximum(gaps + self.furthest_behind, 0))
        table = leads.to_dense(len(self.space.graph))
        return table[:, self.space.candidates] - self.furthest_behind

    def to_part(self) -> Part:
        earlier = None
        if self.columns is not None:
            earlier = {"hierarchy": self.space.graph.to_part(), "columns": self.columns}
            earlier |= self.space.to_part()
        return {
            "earlier_labels": earlier,
            "features": self.features.to_part(),
            "classifiers": self.classifiers.to_part(),
            "strength": self.strength,
            "furthest_behind": self.furthest_behind,
        }

    @classmethod
    def from_part(cls, part: Part, space: LabelSpace) -> "WordModel":
        features, columns = Features.from_part(part["features"]), None
        if earlier := part["earlier_labels"]:
            columns = expect_shape("word model's labels", earlier["columns"], len(space.candidates))
            space = LabelSpace.from_part(earlier, Graph.from_part(earlier["hierarchy"]))
        classifiers = LinearClassifiers.from_part(part["classifiers"], space, features.n_features)
        return cls(space, features, classifiers, part["strength"], part["furthest_behind"], columns)


def fit_words(data: TrainingSet, seed: int, n_jobs: int) -> tuple[WordModel | None, Array | None]:
    """The model, and what one that has not seen the held-out rows makes of them."""
    try:
        features, X = vectorise(data, None, n_jobs)
    except NoTermsError:
        return None, None
    trainer = Trainer(SolverOptions(False, is_bayesian=has_long_texts(data.X)), seed, n_jobs)
    folds = [] if data.held_out is None or data.n_validation else [data.held_out]
    fitted = list(trainer.fit(X, data, folds, has_unit_rows=True))
    model = WordModel(data.space, features, fitted[-1], 1.0, _FURTHEST_BEHIND)
    if data.held_out is None:
        return model, None
    rows = NewRows(X.values).take(data.held_out) if folds else X.values[data.held_out]
    return model, replace(model, classifiers=fitted[0]).behind_the_best(rows)
