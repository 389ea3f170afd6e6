"""A linear classifier at each node."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d, has_fit_parameter, validate_data

from .. import _validation as check
from .._base import HierarchicalClassifier, shows_progress
from .._branches import Effort
from .._explanation import Evidence
from .._rows import Array, Rows
from .._search import STOP
from .._training_set import HeldOut, TrainingSet
from ..hierarchy import Hierarchy
from ._examples import Examples
from ._features import TextFeatures, are_short
from ._foreign import ForeignModel, fit_clones
from ._matrix import as_solver_matrix, without_repeats
from ._model import LinearModel, SolverOptions, solve
from ._tasks import Plan, run_plans


@dataclass
class FeaturesThenModel:
    """Text features, if X is text, and the classifiers on top of them."""

    features: TextFeatures | None
    classifiers: LinearModel | ForeignModel
    n_jobs: int | None
    evidence_basis: ClassVar[str] = "their part in each node's score"

    @property
    def entries_per_row(self) -> int:
        branches = self.classifiers.branches
        return (
            branches.entries_per_row if isinstance(self.classifiers, LinearModel) else len(branches)
        )

    def scores(self, X: Any, effort: Effort) -> Rows:
        X = X if self.features is None else self.features._transform(X)
        return self.classifiers.scores(X, effort, self.n_jobs)

    def evidence(self, text: str, nodes: list[int]) -> list[Evidence]:
        assert self.features is not None  # `explain` has checked that the model takes text
        row, branches = self.features._transform([text]), self.classifiers.branches
        amounts = np.zeros((len(nodes), row.nnz))
        for amount, node in zip(amounts, nodes, strict=True):
            for branch in branches.into(node):
                if not branches.is_certain[branch]:
                    amount += self.classifiers.branch_weights(branch, row.indices) * row.data
        return list(self.features._share_among_words(text, row.indices, amounts))


class LocalPerNodeLinear(HierarchicalClassifier):
    """A binary linear classifier at each node: h-SVM, h-LR, or any scikit-learn classifier.

    X is raw text, or a dense or sparse matrix, so the estimator can also end a Pipeline.

    Parameters
    ----------
    estimator : {"svm", "lr"} or classifier, default="svm"
        The squared hinge or the logistic loss on the built-in solver, or a binary classifier to
        clone for each node.
    C : float or "auto", default="auto"
        The inverse strength of the built-in solver's L2 penalty. A number gives liblinear's
        objective. "auto" suits rows of unit length, and gives a node with few examples a larger C.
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
    tol : float, default=0.05
        The solver stops when its estimate of the duality gap is this share of the objective.
    max_iter : int, default=1000
        The most passes over a node's documents.
    prune : float, default=0.005
        Drop the weights that move no training document's score by more than this.
    n_jobs : int or None, default=-1
        The number of joblib workers and threads. It does not change the result.
    {shared_parameters}
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    {shared_attributes}
    features_ : TextFeatures or None
        The fitted vectoriser, if X was text.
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

    _is_local = True
    _rules: ClassVar = {
        "estimator": check.one_of("svm", "lr")
        | check.Rule(
            "a scikit-learn classifier",
            lambda value: (
                hasattr(value, "fit") and not isinstance(value, type) and is_classifier(value)
            ),
        ),
        "C": check.POSITIVE | check.one_of("auto"),
        "naive_bayes": check.BOOLEAN | check.one_of("auto"),
        "class_weight": check.one_of("balanced", None)
        | check.Rule(
            "a dict of positive weights",
            lambda value: (
                isinstance(value, Mapping) and all(map(check.POSITIVE.accepts, value.values()))
            ),
        ),
        "negatives": check.one_of("siblings", "all"),
        "features": check.NONE | check.instance_of("a TextFeatures", TextFeatures),
        "tol": check.POSITIVE,
        "max_iter": check.integer(1),
        "prune": check.number(0),
        "n_jobs": check.N_JOBS,
    }

    def __init__(
        self,
        estimator: Any = "svm",
        *,
        C: float | str = "auto",
        naive_bayes: bool | str = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        negatives: str = "siblings",
        features: TextFeatures | None = None,
        tol: float = 0.05,
        max_iter: int = 1000,
        prune: float = 0.005,
        n_jobs: int | None = -1,
        hierarchy: Hierarchy | None = None,
        decoder: str = "best_path",
        threshold: str | float = "balanced",
        min_confidence: float | None = None,
        target_precision: float | None = None,
        calibrate: bool = True,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.C = C
        self.naive_bayes = naive_bayes
        self.class_weight = class_weight
        self.negatives = negatives
        self.features = features
        self.tol = tol
        self.max_iter = max_iter
        self.prune = prune
        self.n_jobs = n_jobs
        self.hierarchy = hierarchy
        self.decoder = decoder
        self.threshold = threshold
        self.min_confidence = min_confidence
        self.target_precision = target_precision
        self.calibrate = calibrate
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """The h-SVM of Krendzelak and Jakab, on words and decoded top-down.

        Pass ``estimator="lr"`` for their h-LR. They publish no C, so it is liblinear's 1.
        """
        published: dict[str, Any] = {
            "C": 1.0,
            "decoder": "top_down",
            "threshold": 0.5,
            "calibrate": False,
        }
        return cls(**{"features": TextFeatures("word"), **published, **overrides})

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not isinstance(self.estimator, str) and self.C != "auto":
            raise ValueError("C is for 'svm' and 'lr'. Set it on your classifier: estimator__C.")

    def _fit(self, X: Any, y: Any, *args: Any, **extra: Any) -> Self:
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,) and y.dtype.kind in "iuf":
            y = column_or_1d(y, warn=True)
        return super()._fit(X, y, *args, **extra)

    def _check_X(self, X: Any, name: str = "X", *, reset: bool = False) -> Any:
        if check.holds_text(X) if reset else not hasattr(self, "n_features_in_"):
            if not reset and sparse.issparse(X):
                raise ValueError(f"This model takes raw text, but {name} is a matrix.")
            return check.check_texts(X, name)
        if not reset and check.holds_text(X):
            raise ValueError(f"This model was fitted on a matrix, but {name} holds text.")
        X = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32], reset=reset)
        return self._as_model_input(X)

    def _as_model_input(self, X: Any) -> Any:
        is_ready = isinstance(X, list) or not isinstance(self.estimator, str)
        return X if is_ready else as_solver_matrix(X)

    def _fit_model(self, data: TrainingSet, seed: int) -> tuple[FeaturesThenModel, HeldOut | None]:
        is_built_in = isinstance(self.estimator, str)
        is_weighted = self.class_weight is not None or (data.weights != 1).any()
        if (
            is_weighted
            and not is_built_in
            and not has_fit_parameter(self.estimator, "sample_weight")
        ):
            raise ValueError(
                f"{type(self.estimator).__name__} takes no sample_weight, so neither "
                "sample_weight nor class_weight can be used with it."
            )
        X, self.features_ = self._vectorise(data)
        # Another library's classifier may count rows, so it gets the repeated ones too.
        examples = Examples.of(as_solver_matrix(X), data, seed, merge=is_built_in)
        folds, judged = self._choose_folds(data, examples)
        everything = np.ones(len(examples.rows), dtype=bool)
        plans = [self._plan(X, examples, keep) for keep in (*(~fold for fold in folds), everything)]
        scores = []
        # Each fold is scored while the workers go on with the next.
        for rows, classifiers in zip_longest(judged, self._run(plans, data, seed)):
            if rows is not None:
                scores.append(classifiers.scores(X[rows], "all", self.n_jobs))
        held_out = None
        if data.held_out is not None:
            held_out = HeldOut(scores[0], data.labels_of(data.held_out))
        elif folds:
            held_out = HeldOut(Rows.stack(scores), examples.labels(np.logical_or.reduce(folds)))
        self.n_iter_ = getattr(classifiers, "n_passes", 1)
        return FeaturesThenModel(self.features_, classifiers, self.n_jobs), held_out

    def _choose_folds(
        self, data: TrainingSet, examples: Examples
    ) -> tuple[list[Array], list[Array]]:
        """The examples that each extra model leaves out, and the rows that the models score."""
        if data.held_out is None:
            folds = examples.calibration_folds() if self.calibrate else []
            return folds, [examples.rows[fold] for fold in folds]
        if data.n_validation:  # the final model has not seen these, so it can score them itself
            return [], [data.held_out]
        return [np.isin(examples.rows, data.held_out)], [data.held_out]

    def _vectorise(self, data: TrainingSet) -> tuple[Any, TextFeatures | None]:
        if not isinstance(data.X, list):
            return without_repeats(data.X) if sparse.issparse(data.X) else data.X, None
        features = TextFeatures() if self.features is None else clone(self.features)
        if features.n_jobs == -1:
            features.set_params(n_jobs=self.n_jobs)
        n_training = len(data.trainable)
        X = features.fit_transform(data.X[:n_training])
        if data.n_validation:
            X = sparse.vstack([X, features.transform(data.X[n_training:])], format="csr")
        return X, features

    def _plan(self, X: Any, examples: Examples, keep: Array) -> Plan:
        labels = examples.labels(keep)
        if isinstance(self.class_weight, Mapping):
            log_weights = np.zeros(len(labels.hierarchy))
            for node, weight in self.class_weight.items():
                if node not in labels.hierarchy:
                    raise ValueError(f"class_weight has the key {node!r}, which is not a node.")
                log_weights[labels.hierarchy.index(node)] = np.log(weight)
            labels.weights = labels.weights * np.exp(labels.indicator @ log_weights)
        return Plan(X, examples.rows[keep], labels, self.negatives, self.n_jobs)

    def _run(
        self, plans: list[Plan], data: TrainingSet, seed: int
    ) -> Iterator[LinearModel | ForeignModel]:
        run = partial(
            run_plans, plans=plans, n_jobs=self.n_jobs, verbose=shows_progress(self.verbose)
        )
        is_balanced = self.class_weight == "balanced"
        if not isinstance(self.estimator, str):
            work = partial(fit_clones, estimator=self.estimator, is_balanced=is_balanced, seed=seed)
            # liblinear and libsvm keep one random generator for all the threads of a process.
            return map(ForeignModel.collect, plans, run(work, prefer="processes"))
        is_bayesian = bool(self.naive_bayes)
        if self.naive_bayes == "auto":
            is_bayesian = self.C == "auto" and isinstance(data.X, list) and not are_short(data.X)
        options = SolverOptions(
            C=None if self.C == "auto" else float(self.C),
            several=data.several,
            is_balanced=is_balanced,
            is_logistic=self.estimator == "lr",
            is_bayesian=is_bayesian,
            tol=float(self.tol),
            max_iter=int(self.max_iter),
            prune=float(self.prune),
        )
        results = run(partial(solve, options=options, seed=seed), prefer="threads")
        return map(partial(LinearModel.collect, options=options), plans, results)

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. A fitted model predicts with a new `n_jobs` at once."""
        super().set_params(**parameters)
        if self.__sklearn_is_fitted__() and "n_jobs" in parameters:
            check.N_JOBS.check("n_jobs", self.n_jobs)
            self._model.n_jobs = self.n_jobs
            if self.features_ is not None:
                self.features_.n_jobs = self.n_jobs
        return self

    @property
    def branches_(self) -> list[tuple[Any, Any]]:
        """The (parent, child) that each classifier decides. None is the root, or stopping."""
        self._check_fitted()
        branches, nodes = self._model.classifiers.branches, (None, *self.hierarchy_.nodes)
        pairs = zip(branches.groups, branches.children, strict=True)
        return [
            (nodes[group], None if child == STOP else nodes[child + 1]) for group, child in pairs
        ]

    @property
    def coef_(self) -> sparse.csc_array:
        """The built-in solver's weights, one row for each of `branches_`."""
        self._check_fitted()
        return self._model.classifiers.weights.T

    @property
    def intercept_(self) -> Array:
        """The built-in solver's intercepts, one for each of `branches_`."""
        self._check_fitted()
        return self._model.classifiers.intercepts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.input_tags.sparse = True
        return tags
