"""Any multiclass classifier at each parent or each level."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from skhtc._solver.fitting import BranchTrainer
from skhtc._solver.foreign import check_takes_weights, explaining_failure
from skhtc._stacking.scorer import Corpus
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc._utils.progress import shows_progress
from skhtc._utils.ragged import Array
from skhtc.base._estimator import documented
from skhtc.linear._base import CLASSIFIER, FeatureClassifier
from skhtc.linear._model import matrix_of
from skhtc.linear._multiclass import MulticlassClassifiers


@documented
@dataclass(eq=False, repr=False)
class LocalClassifier(FeatureClassifier):
    """A multiclass scikit-learn classifier for each parent, or for each level.

    With several labels a document, each node gets a binary clone instead. The classifiers cannot be
    saved without code, so use ``joblib.dump`` in place of ``save``.

    Parameters
    ----------
    estimator : classifier, optional
        What to clone, such as XGBoost's or LightGBM's. By default ``LogisticRegression(C=10)``.
    per : {"parent", "level"}, default="parent"
        Whether a classifier chooses among one parent's children, or among all nodes of a level.
    features : TextFeatures, optional
        How raw text is vectorised. By default ``TextFeatures()``.
    n_jobs : int or None, default=-1
        The number of joblib workers. It does not change the result.
    {shared_parameters}
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    {shared_attributes}
    features_ : TextFeatures, dict or None
        The fitted vectoriser if X was text, or that of each text column of a table.

    Examples
    --------
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> from skhtc import LocalClassifier
    >>> labels = ["Home > Lamps", "Home > Rugs", "Toys"]
    >>> clf = LocalClassifier(MultinomialNB(alpha=0.01), n_jobs=1)
    >>> clf.fit(["desk lamp", "wool rug", "stunt kite"], labels).predict(["a rug"])
    array(['Home > Rugs'], dtype=object)
    """

    estimator: Any = parameter(None, check.NONE | CLASSIFIER)
    per: str = parameter("parent", check.one_of("parent", "level"))

    def _fit_classifiers(self, corpus: Corpus, folds: list[Array]) -> Iterator[Any]:
        estimator = LogisticRegression(C=10) if self.estimator is None else self.estimator
        data, X, seed = corpus.data, matrix_of(corpus.documents), corpus.seed
        if (data.weights != 1).any():
            check_takes_weights(estimator)
        verbose = shows_progress(self.verbose)
        if data.multilabel:
            negatives = "siblings" if self.per == "parent" else "all"
            trainer = BranchTrainer(estimator, seed, self.n_jobs, negatives, verbose=verbose)
            yield from trainer.fit(X, data, folds, has_unit_rows=False)
            return
        for fold in [*folds, np.zeros(0, dtype=int)]:
            rows = np.setdiff1d(np.arange(len(data)), fold)
            examples = X.values[rows], data.labels_of(rows)
            with explaining_failure(estimator, data.graph):
                yield MulticlassClassifiers.fit(
                    estimator, *examples, self.per, seed, self.n_jobs, verbose
                )
