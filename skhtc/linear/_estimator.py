"""A linear classifier at each node."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._local.search import STOP
from skhtc._scorers.mentions import Mentions
from skhtc._scorers.name_terms import NameTerms
from skhtc._solver.classifiers import LinearClassifiers, SolverOptions
from skhtc._solver.fitting import BranchTrainer
from skhtc._solver.foreign import check_takes_weights
from skhtc._stacking.reranker import Reranker
from skhtc._stacking.scorer import Corpus, Scorer
from skhtc._storage.parts import Part
from skhtc._tfidf.features import Features, has_long_texts
from skhtc._tfidf.text_features import TextFeatures
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc._utils.progress import shows_progress
from skhtc._utils.ragged import Array
from skhtc.base._estimator import documented
from skhtc.linear._base import CLASSIFIER, FeatureClassifier
from skhtc.linear._model import FeatureModel, matrix_of

RERANKING_SCORERS: list[type[Scorer]] = [Mentions, NameTerms]


@documented
@dataclass(eq=False, repr=False)
class LocalPerNodeLinear(FeatureClassifier):
    """A binary linear classifier at each node: h-SVM, h-LR, or any scikit-learn classifier.

    X is raw text, a table, or a dense or sparse matrix, so the estimator can also end a Pipeline.

    Parameters
    ----------
    estimator : {"svm", "lr"} or classifier, default="svm"
        The squared hinge or the logistic loss on the built-in solver, or a binary classifier to
        clone for each node.
    C : float or "auto", default="auto"
        The inverse strength of the built-in solver's L2 penalty. A number gives liblinear's
        objective. "auto" follows the scale of the features and of the weights, scales down a column
        or a row that is far larger than the rest, and gives a node with few examples a larger C.
    naive_bayes : bool or "auto", default="auto"
        Penalise a weight less, the more its feature's presence tells the node's positives from
        its negatives, as NBSVM does. "auto" does so when `C` is "auto" and X is raw texts that
        average 200 characters or more.
    class_weight : "balanced" or dict, optional
        "balanced" evens out each node's positives and negatives. A dict gives nodes weights,
        which multiply the weight of every document under them.
    negatives : {"siblings", "all"}, default="siblings"
        A node's negatives: the other documents of its parent, or all other documents.
    features : TextFeatures, optional
        How raw text is vectorised. By default ``TextFeatures()``.
    {mentions}
        So ``calibrate=False``, which holds none out, turns it off.
    tol : float, default=0.05
        The solver stops when its estimate of the duality gap is this share of the objective.
    max_iter : int, default=1000
        The most passes over a node's documents.
    prune : float or "auto", default="auto"
        Drop the weights that move no training document's score by more than this, and round the
        others to four bits. "auto" is 0.005 for long rows, and up to 0.08 for short ones, and less
        for a node whose weights are all small. 0 keeps all weights as they are.
    n_jobs : int or None, default=-1
        The number of joblib workers and threads. It does not change the result.
    {shared_parameters}
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    {shared_attributes}
    features_ : TextFeatures, dict or None
        The fitted vectoriser if X was text, or that of each text column of a table.
    n_iter_ : int
        The most passes that the solver made for any node.

    Examples
    --------
    >>> from skhtc import LocalPerNodeLinear
    >>> texts = ["a fast serve", "a late goal", "a quantum field", "a living cell"]
    >>> labels = ["Sport > Tennis", "Sport > Football", "Science > Physics", "Science > Biology"]
    >>> LocalPerNodeLinear().fit(texts, labels).predict(["The serve was too fast"])
    array(['Sport > Tennis'], dtype=object)
    """

    stored_kind = "linear"

    estimator: Any = parameter("svm", check.one_of("svm", "lr") | CLASSIFIER)
    _: KW_ONLY
    C: float | str = parameter("auto", check.POSITIVE | check.one_of("auto"))
    naive_bayes: bool | str = parameter("auto", check.BOOLEAN | check.one_of("auto"))
    class_weight: str | Mapping[Any, float] | None = parameter(
        None,
        check.one_of("balanced", None)
        | check.Rule(
            "a dict of positive weights",
            lambda value: (
                isinstance(value, Mapping) and all(map(check.POSITIVE.accepts, value.values()))
            ),
        ),
    )
    negatives: str = parameter("siblings", check.one_of("siblings", "all"))
    mentions: bool = parameter(True, check.BOOLEAN)
    tol: float = parameter(0.05, check.POSITIVE)
    max_iter: int = parameter(1000, check.integer(1))
    prune: float | str = parameter("auto", check.number(0) | check.AUTO)

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """The h-SVM of Krendzelak and Jakab, on words and decoded top-down.

        Pass ``estimator="lr"`` for their h-LR. They publish no C, so it is liblinear's 1.

        Parameters
        ----------
        **overrides
            Parameters that replace the published ones.

        Returns
        -------
        estimator : LocalPerNodeLinear
            An unfitted estimator.
        """
        published: dict[str, Any] = {
            "C": 1.0,
            "mentions": False,
            "decoder": "top_down",
            "threshold": 0.5,
            "calibrate": False,
        }
        return cls(**{"features": TextFeatures("word"), **published, **overrides})

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not isinstance(self.estimator, str) and self.C != "auto":
            raise ValueError("C is for 'svm' and 'lr'. Set it on your classifier: estimator__C.")

    def _scorers(self) -> list[type[Scorer]]:
        return [
            kind for kind in RERANKING_SCORERS if self.mentions or kind not in (Mentions, NameTerms)
        ]

    def _fit_classifiers(self, corpus: Corpus, folds: list[Array]) -> Iterator[Any]:
        data, is_built_in = corpus.data, isinstance(self.estimator, str)
        if not is_built_in and (self.class_weight is not None or (data.weights != 1).any()):
            check_takes_weights(self.estimator)
        trainer = BranchTrainer(
            self._solver_options(data) if is_built_in else self.estimator,
            corpus.seed,
            self.n_jobs,
            negatives=self.negatives,
            is_balanced=self.class_weight == "balanced",
            node_weights=self._node_weights(),
            verbose=shows_progress(self.verbose),
        )
        has_unit_rows = corpus.features is not None
        return trainer.fit(matrix_of(corpus.documents), data, folds, has_unit_rows=has_unit_rows)

    def _solver_options(self, data: TrainingSet) -> SolverOptions:
        is_bayesian = bool(self.naive_bayes)
        if self.naive_bayes == "auto":
            is_bayesian = self.C == "auto" and has_long_texts(data.X)
        return SolverOptions(
            multilabel=data.multilabel,
            C=None if self.C == "auto" else float(self.C),
            is_balanced=self.class_weight == "balanced",
            is_logistic=self.estimator == "lr",
            is_bayesian=is_bayesian,
            tol=float(self.tol),
            max_iter=int(self.max_iter),
            prune=None if self.prune == "auto" else float(self.prune),
        )

    def _node_weights(self) -> Array | None:
        if not isinstance(self.class_weight, Mapping):
            return None
        weights = np.ones(len(self.hierarchy_))
        for node, weight in self.class_weight.items():
            if node not in self.hierarchy_:
                raise ValueError(f"class_weight has the key {node!r}, which is not a node.")
            weights[self.hierarchy_.index(node)] = weight
        return weights

    def _restore_model(self, features: Any, model: Part, space: LabelSpace) -> FeatureModel:
        features = features and Features.from_part(features)
        n_features = features.n_features if features else self.n_features_in_
        classifiers = LinearClassifiers.from_part(model, space=space, n_features=n_features)
        reranker = model["reranker"] and Reranker.from_part(model["reranker"], space=space)
        return FeatureModel(features, classifiers, self.n_jobs, reranker)

    @property
    def _classifiers(self) -> Any:
        return self._model.classifiers

    @property
    def n_iter_(self) -> int:
        return getattr(self._classifiers, "n_passes", 1)

    @property
    def branches_(self) -> list[tuple[Any, Any]]:
        """The (parent, child) that each classifier decides. None is the root, or stopping.

        A parent with over 500 children reaches them through hidden nodes, ``("bundle", number)``.
        """
        branches = self._classifiers.branches
        bundles = [("bundle", n) for n in range(branches.n_nodes - len(self.hierarchy_))]
        nodes = (None, *self.hierarchy_.nodes, *bundles)
        pairs = zip(branches.runs, branches.children, strict=True)
        return [(nodes[run], None if child == STOP else nodes[child + 1]) for run, child in pairs]

    @property
    def coef_(self) -> sparse.csc_array:
        """The built-in solver's weights, one row for each of `branches_`."""
        return self._classifiers.weights.T

    @property
    def intercept_(self) -> Array:
        """The built-in solver's intercepts, one for each of `branches_`."""
        return self._classifiers.intercepts
