"""An estimator's parameters as plain data."""

from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator

from skhtc._graph.graph import Graph
from skhtc._storage.parts import Part, needs_pickle
from skhtc.hierarchy import Hierarchy

# Builds an unfitted estimator from what `parameters_to_part` wrote.
Builder = Callable[[Part], Any]


def parameters_to_part(estimator: Any, fitted: Hierarchy) -> Part:
    """A class's `stored_kind` names it in a saved model. A subclass has none of its own."""
    if "stored_kind" not in vars(type(estimator)):
        raise needs_pickle(estimator)
    values = estimator.get_params(deep=False) | getattr(estimator, "_stored_instead", {})
    if "memory" in values:  # of a joblib.Memory, only its folder
        values["memory"] = getattr(values["memory"], "location", values["memory"])
    return {
        "kind": estimator.stored_kind,
        "values": {name: _to_plain(value, fitted) for name, value in values.items()},
    }


def _to_plain(value: Any, fitted: Hierarchy) -> Any:
    if isinstance(value, Hierarchy):
        return {
            "$hierarchy": "fitted" if value is fitted or value == fitted else value.graph.to_part()
        }
    if isinstance(value, BaseEstimator):
        return {"$estimator": parameters_to_part(value, fitted)}
    if isinstance(value, list | tuple):
        items = [_to_plain(item, fitted) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return value


def parameters_from_part(part: Part, fitted: Hierarchy, build: Builder) -> dict[str, Any]:
    def restore(value: Any) -> Any:
        match value:
            case {"$hierarchy": "fitted"}:
                return fitted
            case {"$hierarchy": other}:
                return Hierarchy(Graph.from_part(other))
            case {"$estimator": nested}:
                return build(nested)
            case list() | tuple():
                return type(value)(map(restore, value))
        return value

    return {name: restore(value) for name, value in part["values"].items()}
