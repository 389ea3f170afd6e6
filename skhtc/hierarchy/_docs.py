"""The descriptions that the methods of a hierarchy share."""

from skhtc._utils.docstrings import fill_docstring

documented = fill_docstring(
    node="node : label\n    A node, by its id, its path or its unshared name.",
    root="""\
root : str or int, optional
    The id that stands for the root, and so is left out. By default it is a lone top node called
    "root", in any letter case.""",
    sep="""\
sep : str or None, default=" > "
    What joins the parts of a path. None keeps every name whole.""",
    columns="""\
levels : list, optional
    The columns of the levels, from the top. Give any column by its header or its position.
path : str or int, optional
    The column of whole paths.
id, parent, name : str or int, optional
    The columns of each node's id, its parent's id and its name.
description : str, int or list, optional
    The columns of definitions and synonyms. By default they are all with usual headers.
language : str, optional
    The language of the names and descriptions, such as "de", where there are several. By default
    it is English, or else the first.""",
    Y="Y : labels of n_samples rows\n    The labels, in any of the forms of :doc:`/labels`.",
    built="hierarchy : Hierarchy\n    The new hierarchy.",
    nodes="nodes : tuple\n    Their ids, in the order of :attr:`nodes`.",
)
