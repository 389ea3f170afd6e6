"""Example data that needs no download."""

import importlib
import inspect
from typing import Any

from sklearn.utils import Bunch

from skhtc.hierarchy import Hierarchy

__all__ = ["load_api_docs"]

_MODULES = {
    "scipy": "cluster.hierarchy fft integrate interpolate io linalg ndimage optimize signal "
    "signal.windows sparse sparse.csgraph sparse.linalg spatial spatial.distance special stats",
    "sklearn": "cluster covariance datasets decomposition ensemble feature_selection "
    "gaussian_process.kernels linear_model manifold metrics metrics.pairwise model_selection "
    "neighbors preprocessing utils",
}


def load_api_docs(*, return_X_y: bool = False) -> Any:
    """Docstring summaries of the installed SciPy and scikit-learn, labelled with their modules.

    There are about 1,800 texts with labels such as ``scipy > sparse > linalg``. Some end at an
    inner node, such as ``scipy > sparse``. The exact texts depend on the installed versions.

    Parameters
    ----------
    return_X_y : bool, default=False
        Whether to return only the texts and the labels.

    Returns
    -------
    data : Bunch or (list, list)
        It holds the texts as ``data``, their labels as ``target``, and the ``hierarchy``. The rows
        are sorted by label.

    Examples
    --------
    >>> from skhtc.datasets import load_api_docs
    >>> load_api_docs().hierarchy.children("scipy > sparse")
    ('scipy > sparse > csgraph', 'scipy > sparse > linalg')
    """
    label_of: dict[str, str] = {}
    for package, modules in _MODULES.items():
        for name in (f"{package}.{module}" for module in modules.split()):
            for member in _public_members(name):
                if summary := _summarise(member):
                    label_of[summary] = name.replace(".", " > ")  # a submodule overrides its parent
    texts = sorted(label_of, key=label_of.__getitem__)
    labels = [label_of[text] for text in texts]
    if return_X_y:
        return texts, labels
    return Bunch(data=texts, target=labels, hierarchy=Hierarchy.from_paths(labels))


def _public_members(name: str) -> list[Any]:
    members = vars(importlib.import_module(name))
    own = (key for key, value in members.items() if getattr(value, "__module__", None) == name)
    keys = members.get("__all__") or [key for key in own if not key.startswith("_")]
    # Importing sklearn.experimental adds these, and the data must not depend on that.
    keys = [key for key in keys if not key.startswith("Halving")]
    return list(filter(callable, map(members.get, keys)))


def _summarise(member: Any) -> str:
    """The prose of a docstring before its first section, without the call signature."""
    prose = []
    for paragraph in (inspect.getdoc(member) or "").split("\n\n"):
        if "\n---" in paragraph:
            break
        is_signature = paragraph.startswith(f"{getattr(member, '__name__', '')}(")
        if not is_signature and not paragraph.lstrip("\n").startswith(("..", " ", "Read more")):
            prose.append(" ".join(paragraph.split()))
    return " ".join(prose[:2])
