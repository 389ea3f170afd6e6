"""Reaching the estimator behind a model, and reading a table's rows for it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skhtc._inputs.inputs import Inputs
from skhtc._utils import checks as check
from skhtc.base._estimator import HierarchicalClassifier
from skhtc.metrics._wrappers import final_estimator_and_input


def index_of(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.Series | pd.DataFrame) else None


def estimator_and_inputs(model: Any, X: Any) -> tuple[HierarchicalClassifier, Inputs]:
    """A missing text is read as a blank one, as a large table always has a few."""
    check_is_fitted(model)
    final, documents = final_estimator_and_input(model, _with_blanks(X))
    check.instance_of("a skhtc estimator", HierarchicalClassifier).check("model", final)
    schema = final.input_schema_
    names = [column.name for column in schema.columns] or columns_of(documents)
    if schema.form == "texts" and len(names) == 1 and names[0] in columns_of(documents):
        documents = _with_blanks(documents[names[0]])
    return final, schema.check(documents, "X", type(final).__name__)


def columns_of(X: Any) -> list[Any]:
    return list(getattr(X, "columns", []))


def _with_blanks(X: Any) -> Any:
    """Of texts. A table's missing cells are blank already."""
    if not (isinstance(X, list) or len(getattr(X, "shape", ())) == 1):
        return X
    cells = np.fromiter(X.to_list() if hasattr(X, "to_list") else X, dtype=object, count=len(X))
    if not (is_missing := pd.isna(cells)).any():
        return X
    cells[is_missing] = ""
    return pd.Series(cells, X.index, name=X.name) if isinstance(X, pd.Series) else cells.tolist()
