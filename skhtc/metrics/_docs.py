"""The descriptions that the metrics share."""

from skhtc._utils.docstrings import fill_docstring

documented = fill_docstring(
    labels="""\
y_true, y_pred : labels of n_samples rows
    The true and the predicted labels, in any of the forms of :doc:`/labels`.""",
    probabilities="""\
y_true : labels of n_samples rows
    The true labels, in any of the forms of :doc:`/labels`.
y_proba : array-like of shape (n_samples, n_columns)
    The result of ``predict_proba`` or of ``predict_node_proba``.
labels : array-like of shape (n_columns,), optional
    ``classes_``, if `y_proba` comes from ``predict_proba``. Otherwise the columns are the
    hierarchy's nodes.""",
    shared="""\
hierarchy : Hierarchy, optional
    The taxonomy. By default it is inferred from the paths in the labels.
sep : str or None, default=" > "
    What joins the parts of a path. None keeps every label whole.
sample_weight : array-like of shape (n_samples,), optional
    How much each document counts.""",
    average="""\
average : {"micro", "macro", "weighted", "samples", "levels"} or None
    "micro" pools all nodes of all documents. "macro" is the mean over the hierarchy's nodes,
    "weighted" that mean weighted by support, and "samples" the mean over the documents. "levels"
    gives one score for each level, and None one for each node.
zero_division : {"warn", 0, 1, nan}, default="warn"
    The score where its denominator is zero. With nan, means leave such cases out.""",
    beta="""\
beta : float
    How many times as important recall is as precision.""",
    averaged="""\
score : float or ndarray
    One number or, for ``average="levels"`` and None, one for each level or node.""",
    ax="""\
ax : matplotlib Axes, optional
    Where to draw. By default a new figure is made.""",
    display="""\
display : Display
    The display, whose ``ax_`` and ``figure_`` hold the plot.""",
    name="""\
name : str, optional
    What the legend calls the curve.""",
)
