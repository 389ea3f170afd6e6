"""The review queue."""

import json
import pickle
import uuid
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from skhtc._decisions.restriction import Restriction
from skhtc._graph.graph import Graph
from skhtc._labels.codec import NO_LABEL, LabelCodec
from skhtc._utils import checks as check
from skhtc._utils.ragged import Array, SparseRows, object_array
from skhtc._utils.selection import top
from skhtc.base._estimator import documented
from skhtc.base._policy import Policy
from skhtc.review._models import estimator_and_inputs, index_of


def label_column(nodes: Array, codec: LabelCodec) -> ExtensionArray:
    """Of a type that depends on the hierarchy alone, and that can hold a missing label."""
    every_label = codec.flat_labels(np.arange(len(codec.graph)))
    typed = pd.array(every_label, dtype="string" if every_label.dtype == object else None)
    return typed.take(nodes, allow_fill=True)


@documented
def prediction_table(
    model: Any, X: Any, k: int = 3, *, within: Any = None, exclude: Any = None
) -> pd.DataFrame:
    """Tabulate a model's answers: those to accept, and suggestions for those to review.

    Parameters
    ----------
    model : estimator
        A fitted skhtc estimator, or a Pipeline or search that ends in one.
    {X}
        A Dask table gives a lazy one; see :doc:`/serving`. A row with no text gets no answer.
    k : int, default=3
        The number of suggestions.
    {restriction}

    Returns
    -------
    table : DataFrame
        It has the index of `X`. ``label`` is the answer of ``predict``, with its ``name`` and the
        names along its path in ``level_1`` and so on. ``accepted`` says whether there is one, and
        ``confidence`` is its probability, or else that of the first suggestion. ``suggestion_1``,
        its ``name_1``, its ``probability_1`` and so on follow. With several labels a document,
        ``label`` is a list, names are joined by semicolons, and ``confidence`` is that of the least
        sure. What is missing is ``pd.NA``, so the columns' types do not depend on the answers.

    Examples
    --------
    >>> from skhtc import LocalPerNodeLinear, prediction_table
    >>> clf = LocalPerNodeLinear().fit(["desk lamp", "stunt kite"], ["Home", "Toys > Kites"])
    >>> prediction_table(clf, ["kite"], k=1)[["label", "name", "level_1", "accepted"]]
              label   name level_1  accepted
    0  Toys > Kites  Kites    Toys      True
    """
    check.integer(1).check("k", k)
    if hasattr(X, "map_partitions"):
        return _by_partition(model, X, k=k, within=within, exclude=exclude)
    final, inputs = estimator_and_inputs(model, X)
    predictor, codec = final.predictor_, final.label_codec_
    space = predictor.decisions.space
    restriction = Restriction.read(within, exclude, len(inputs), space, codec.sep)
    answers, suggestions, probabilities = predictor.review(inputs, Policy.of(final), k, restriction)
    is_accepted = answers.lengths > 0
    columns: dict[str, Any]
    if codec.form.layout in ("collections", "indicator") and space.multilabel:
        columns, confidences = _describe_several(answers.ranked(), codec)
    else:
        nodes, confidences = (part[:, 0] for part in top(answers, 1))
        columns = {"label": label_column(nodes, codec)}
        for header, own in _names(nodes, space.graph).items():
            columns[header] = pd.array(own, dtype="string")
    columns["confidence"] = np.where(is_accepted, confidences, probabilities[:, 0])
    columns["accepted"] = is_accepted
    names = pd.array(space.graph.names, dtype="string")
    for rank in range(suggestions.shape[1]):
        columns[f"suggestion_{rank + 1}"] = label_column(suggestions[:, rank], codec)
        columns[f"name_{rank + 1}"] = names.take(suggestions[:, rank], allow_fill=True)
        columns[f"probability_{rank + 1}"] = probabilities[:, rank]
    table = pd.DataFrame(columns)
    return table if (index := index_of(X)) is None else table.set_axis(index)


def _by_partition(model: Any, X: Any, **options: Any) -> Any:
    import dask.dataframe

    for name in "within", "exclude":
        if not (options[name] is None or isinstance(options[name], str | int | set | frozenset)):
            raise ValueError(f"With a Dask table, {name} must be one label or a set of labels.")
    # As a task of its own, the model goes to each worker once, and again if a worker is replaced.
    shared = dask.delayed(pickle.loads)(pickle.dumps(model), dask_key_name=f"model-{uuid.uuid4()}")
    meta = _of_partition(dask.dataframe.utils.make_meta(X), model, options)
    return X.map_partitions(_of_partition, shared, options, meta=meta)


def _of_partition(partition: Any, model: Any, options: dict[str, Any]) -> pd.DataFrame:
    table = prediction_table(model, partition, **options)
    if table["label"].dtype == object:  # Dask cannot write a column of lists to Parquet
        lists = [json.dumps(list(labels), ensure_ascii=False) for labels in table["label"]]
        table["label"] = pd.array(lists, dtype="string")
    return table


def _names(nodes: Array, graph: Graph) -> dict[str, Array]:
    distinct, codes = np.unique(nodes, return_inverse=True)
    table = np.full((len(distinct), 1 + graph.depth), None)
    for row, node in zip(table, distinct.tolist(), strict=True):
        for step in [] if node == NO_LABEL else graph.trail(node):
            row[0] = row[graph.levels[step]] = graph.names[step]
    headers = ["name", *(f"level_{level + 1}" for level in range(graph.depth))]
    return dict(zip(headers, table[codes].T, strict=True))


def _describe_several(answers: SparseRows, codec: LabelCodec) -> tuple[dict[str, Any], Array]:
    bounds, labels = list(pairwise(answers.indptr.tolist())), label_column(answers.nodes, codec)
    listed = labels.tolist()
    # Lists that are all empty would not tell Parquet their type, as empty arrays do.
    cells = listed or np.zeros(0, getattr(labels.dtype, "numpy_dtype", str))
    columns = {"label": object_array([cells[start:end] for start, end in bounds])}
    for header, names in _names(answers.nodes, codec.graph).items():
        joined = ("; ".join(dict.fromkeys(filter(None, names[a:b]))) for a, b in bounds)
        columns[header] = pd.array([cell or None for cell in joined], dtype="string")
    return columns, -top(answers.with_values(-answers.values), 1)[1][:, 0]
