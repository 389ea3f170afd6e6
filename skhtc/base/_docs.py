"""The descriptions that all estimators share."""

SHARED_DOCS = {
    "shared_parameters": """\
hierarchy : Hierarchy, optional
    The taxonomy. By default it is inferred from the paths in `y`.
sep : str or None, default=" > "
    What joins the parts of a path in `y`. None keeps every label whole.
multilabel : bool, "auto" or "per_node", default="auto"
    Whether a document may have several labels, or none, so that nodes do not compete. "auto"
    decides by the training labels. True also reads a list of names as several labels, and
    "per_node" leaves it a path.
decoder : {"best_path", "top_down", "threshold"}, default="best_path"
    Whether to score whole paths, to descend from the top and never revisit a choice, or to keep
    the nodes that reach `threshold`, as the PeerHTC paper does. It does not change training.
threshold : {"balanced", "micro", "macro"} or float, default="balanced"
    With several labels a document, this is the F1 score for which the nodes' thresholds are tuned
    on held-out data, or one fixed probability. "balanced" weighs both, so that rare nodes are
    predicted too. Without held-out data the threshold is 0.5.
min_confidence : float, optional
    Predict the deepest node that is at least this probable, or no label.
target_precision : float, optional
    Choose that confidence on held-out data, so that at least this share of the answers is right
    on new documents from the same source.
min_depth : int, "leaf" or "exact", optional
    Withhold answers above this level, or all but the hierarchy's leaves. `target_precision` then
    holds for the answers that remain. "exact" never backs off: it and `min_confidence` are then
    about being the very label that was assigned.
reject_share : float, optional
    Give no label to documents that are less familiar than all but this share of the held-out
    ones. This and the five parameters above it can be changed without refitting.
calibrate : bool, default=True
    Whether to calibrate the probabilities on held-out data.
random_state : int, RandomState or None, default=0
    The seed of all that is random, such as the choice of held-out documents.""",
    "shared_attributes": """\
hierarchy_ : Hierarchy
    The given or the inferred taxonomy.
classes_ : ndarray of shape (n_classes,)
    The columns of `predict_proba`: the labels that can be answered or, with several labels a
    document, all nodes.""",
    "encoder": """\
encoder : str or path, default="auto"
    A Hugging Face encoder, by name or folder; see :doc:`/encoders`. "auto" is all-MiniLM-L6-v2 if
    the texts and the names are English, and otherwise paraphrase-multilingual-MiniLM-L12-v2.
revision : str, optional
    The branch, tag or commit of a named encoder. By default it is the one that is downloaded
    already, or else the latest.
prompt : str, optional
    The text to put before each input, such as ``"query: "``. By default it is the encoder's own.
max_length : int or "auto", default="auto"
    How many tokens of each text the encoder reads, up to its number of positions. "auto" is 256,
    or the encoder's own limit if that is lower.""",
    "mentions": """\
mentions : bool, default=True
    Whether a label gains when a text holds its name or a synonym as a phrase. Held-out documents
    decide by how much.""",
    "X": """\
X : texts, DataFrame or matrix of n_samples rows
    The documents, of the same kind as in `fit`.""",
    "labelled": """\
X : texts, DataFrame or matrix of n_samples rows
    A list, array or Series of texts, or a pandas or polars frame of text, category and number
    columns. The linear and local estimators also take a matrix.
y : labels of n_samples rows
    The true labels, in any of the forms of :doc:`/labels`.
sample_weight : array-like of shape (n_samples,), optional
    How much each document counts.""",
    "groups": """\
groups : array-like of shape (n_samples,), optional
    The customer, product or thread of each document. A group is held out whole or not at all.""",
    "validation": """\
X_val, y_val : optional
    Documents and labels to validate and calibrate on, in place of a part of `X`.""",
    "restriction": """\
within : label, set of labels, or array-like of n_samples of those, optional
    Answer only with these nodes or those below them: for all rows, or for each row, where None
    leaves a row free. Probabilities are conditional on this.
exclude : label, set of labels, or array-like of n_samples of those, optional
    Never answer with these nodes or those below them.""",
    "fitted": """\
self : estimator
    The fitted estimator.""",
}
