"""The semantic estimator."""

import os
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from skhtc._decisions.decisions import Decisions
from skhtc._decisions.query import HeldOut
from skhtc._encoders.language import choose_encoder
from skhtc._encoders.pretrained import ENCODER, MAX_LENGTH, PROMPT, REVISION, USUAL_LENGTH
from skhtc._encoders.sentence_encoder import SentenceEncoder
from skhtc._inputs.inputs import Inputs, Texts
from skhtc._inputs.schema import InputSchema
from skhtc._labels.codec import LabelCodec
from skhtc._labels.space import LabelSpace
from skhtc._labels.training_set import TrainingSet
from skhtc._scorers.corpus import SCORERS
from skhtc._scorers.label_texts import LabelTexts
from skhtc._scorers.mentions import Mentions
from skhtc._storage.parts import Part
from skhtc._utils import checks as check
from skhtc._utils.checks import parameter
from skhtc._utils.memory import cache_folder
from skhtc._utils.progress import Progress, shows_progress
from skhtc.base._estimator import HierarchicalClassifier, documented
from skhtc.base._problem import FitRequest, Problem
from skhtc.semantic._fitting import check_has_words, fit_semantic
from skhtc.semantic._model import SemanticModel


@documented
@dataclass(eq=False, repr=False)
class SemanticClassifier(HierarchicalClassifier):
    """Matches texts with the names of the labels, and with whatever examples there are.

    It needs no labelled documents, only a hierarchy with readable names. As documents are added,
    it weighs in their centroids, their nearest neighbours and a linear model, by weights that are
    fitted out of fold and shared by all labels. So every leaf of a given hierarchy can be answered,
    with documents or without. The sentence encoder stays frozen, and needs no GPU.

    Parameters
    ----------
    {encoder}
    {mentions}
    memory : str, path or joblib.Memory, optional
        Where to keep the vector of each text that `fit` or a prediction sees, so that folds, grid
        candidates and later fits encode only new texts. A loaded model predicts without it.
    device : {"auto", "cpu", "cuda", "cuda:N", "mps"}, default="auto"
        Where the encoder runs. "auto" is a CUDA GPU if there is one, and otherwise the CPU, on
        which a loaded model also stays unless it is given another device.
    n_jobs : int or None, default=-1
        The number of threads. It does not change the result.
    {shared_parameters}
    verbose : bool or "auto", default="auto"
        Whether to show a progress bar. "auto" does so in a terminal or a notebook.

    Attributes
    ----------
    {shared_attributes}
    encoder_ : str
        The name or folder of the encoder in use.
    weights_ : dict
        The weight of each signal; see :doc:`/methods`.

    See Also
    --------
    PeerHTCClassifier : Fine-tunes the encoder, which gains on short texts with many labels.
    LocalPerNodeLinear : Needs no encoder, and is many times faster.

    Examples
    --------
    >>> from skhtc import Hierarchy, SemanticClassifier
    >>> shop = Hierarchy.from_paths(["Home > Lamps", "Home > Rugs", "Toys > Kites"])
    >>> SemanticClassifier(hierarchy=shop).fit().predict(["Persian wool carpet"])
    array(['Home > Rugs'], dtype=object)
    """

    stored_kind = "semantic"
    _of_predicting = "device", "n_jobs"

    encoder: str | os.PathLike[str] = parameter("auto", ENCODER)
    _: KW_ONLY
    revision: str | None = parameter(None, REVISION)
    prompt: str | None = parameter(None, PROMPT)
    max_length: int | str = parameter("auto", MAX_LENGTH)
    mentions: bool = parameter(True, check.BOOLEAN)
    memory: Any = parameter(None, check.MEMORY)
    device: str = parameter("auto", check.DEVICE)
    n_jobs: int | None = parameter(-1, check.N_JOBS)
    verbose: bool | int | str = parameter("auto", check.VERBOSE)

    @documented
    def fit(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        X_unlabeled: Any = None,
    ) -> Self:
        """Fit on any number of labelled documents, or on none. `X` without `y` is unlabelled.

        Parameters
        ----------
        {labelled}
        {groups}
        {validation}
        X_unlabeled : documents like `X`, optional
            Documents of the kind to be classified, towards which the names are moved. With labels,
            the model also learns from its surer guesses about them. With none, they give
            `reject_share` its threshold.

        Returns
        -------
        {fitted}
        """
        self._check_parameters()
        owner = type(self).__name__
        is_empty = (
            hasattr(y, "__len__") and hasattr(X, "__len__") and check.count_rows(y) == len(X) == 0
        )
        if y is None or is_empty:
            if y is None and X is not None:
                if X_unlabeled is not None:
                    raise ValueError(
                        "X without y is unlabelled, so pass it or X_unlabeled, not both."
                    )
                X_unlabeled = X
            if y is None and (sample_weight is not None or groups is not None):
                raise ValueError("sample_weight and groups need y.")
            request, problem = self._read_without_labels(X_unlabeled, X_val, y_val)
        else:
            request, problem = self._read(X, y, sample_weight, groups, X_val, y_val)
        if X_unlabeled is not None:
            X_unlabeled = problem.schema.check(X_unlabeled, "X_unlabeled", owner)
        return self._fit(replace(request, unlabelled=X_unlabeled), problem)

    def _read_without_labels(self, X: Any, X_val: Any, y_val: Any) -> tuple[FitRequest, Problem]:
        if self.hierarchy is None:
            raise ValueError(
                "This requires y to be passed, but the target y is None or empty. Without labelled "
                "documents, pass hierarchy= to say which labels there are."
            )
        graph, owner = self.hierarchy.graph, type(self).__name__
        example = X if X_val is None else X_val
        schema, inputs = InputSchema(), Texts([])
        if hasattr(example, "columns"):
            schema, inputs = InputSchema.of(example, owner, takes_matrix=False)  # type: ignore[assignment]
        codec, nothing = LabelCodec.of_ids(graph), sparse.csr_array((0, len(graph)), dtype=bool)
        multilabel = self.multilabel != "auto" and bool(self.multilabel)
        if multilabel:
            codec.form = replace(codec.form, layout="collections", row_type="set")
        data = TrainingSet(inputs.take(slice(0)), nothing, nothing, np.zeros(0), graph, multilabel)
        data.by_assignment = multilabel and graph.is_assignable is not None
        problem = Problem(self.hierarchy, codec, schema)
        return self._request(data, problem, X_val, y_val), problem

    def _reads_names(self) -> bool:
        return True

    def _fit_model(self, request: FitRequest) -> tuple[SemanticModel, HeldOut | None]:
        label_texts = LabelTexts.of(request.data.space)
        check_has_words(request.data.space)
        samples = (_sample(X) for X in (request.data.X, request.unlabelled) if X)
        texts = [text for X in samples for text in X.texts(USUAL_LENGTH)]
        names = label_texts.to_encode()
        source = choose_encoder(self.encoder, self.revision, texts, names, self.prompt)
        folder = cache_folder(self.memory)
        encoder = SentenceEncoder.open(source, self.max_length, self.device, self.n_jobs, folder)
        encoder.tokenizer.check_can_represent(texts or names, source.name)
        kinds = [kind for kind in SCORERS if self.mentions or kind is not Mentions]
        advice = "Use a GPU or a lower max_length." if encoder.device == "cpu" else None
        with closing(Progress(0, shows_progress(self.verbose), advice)) as progress:
            return fit_semantic(
                request, label_texts, kinds, encoder, progress, calibrate=self.calibrate
            )

    def _fit_with_decisions(self, request: FitRequest) -> tuple[Any, Decisions, HeldOut | None]:
        model, held_out = self._fit_model(request)
        decisions = Decisions.fit(request.data, held_out if self.calibrate else None)
        if decisions.familiarities is None and model.pool_familiarities is not None:
            decisions = decisions.with_familiarities(model.pool_familiarities)
        return replace(model, pool_familiarities=None), decisions, held_out

    def _restore_model(self, features: Part, model: Part, space: LabelSpace) -> SemanticModel:
        encoder = SentenceEncoder.from_part(features["vectors"], self.device, self.n_jobs)
        return SemanticModel.from_parts(features, model, space, encoder)

    @property
    def encoder_(self) -> str:
        return self._model.encoder.source.name

    @property
    def weights_(self) -> dict[str, float]:
        return dict(self._model.stack.stacker.weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


def _sample(X: Inputs) -> Inputs:
    return X.take(slice(None, None, 1 + len(X) // 1000))
