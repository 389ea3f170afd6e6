"""Compiling the numba kernels ahead of their first use."""

from skhtc.linear._estimator import LocalPerNodeLinear
from skhtc.review import prediction_table

_TOPICS = {"Home > Lamps": "lamp", "Home > Rugs": "rug", "Toys > Kites": "kite"}


def precompile() -> None:
    """Compile the linear model's kernels into numba's cache, as a step of building an image.

    Otherwise the first fit and the first prediction on a new machine do so. See :doc:`/serving`.
    """
    texts = [f"{word} number {n}" for word in _TOPICS.values() for n in range(20)]
    labels = [label for label in _TOPICS for _ in range(20)]
    for multilabel in False, True:
        y = [{label} for label in labels] if multilabel else labels
        clf = LocalPerNodeLinear(multilabel=multilabel).fit(texts, y)
        prediction_table(clf, texts)
        clf.predict_node_proba(texts)
