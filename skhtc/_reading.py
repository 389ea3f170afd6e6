"""Reading any form of Y into a sparse node indicator."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ._targets import Targets, spell_nodes
from .hierarchy import Hierarchy
from .hierarchy._forms import ParsedY, parse_y
from .hierarchy._outline import SEP, Node, Outline, split_path


def separator(hierarchy: Hierarchy | None) -> str:
    return SEP if hierarchy is None else hierarchy.sep


def infer_hierarchy(*ys: ParsedY) -> Hierarchy:
    """The smallest hierarchy that holds the labels."""
    outline = Outline()
    are_ids = all(isinstance(label, int) for y in ys for label in y.labels)
    for y in ys:
        for code, label in enumerate(y.labels):
            try:
                if are_ids and isinstance(label, int):
                    outline.add(None, label)
                else:
                    outline.add_path(split_path(label, SEP))
            except ValueError as error:
                raise ValueError(f"{error} See row {y.first_row(code)} of y.") from None
    if not outline.parents:
        outline.add(None, "(no label)")  # a hierarchy cannot be empty
    return Hierarchy(outline)


def read_together(
    ys: Sequence[Any], hierarchy: Hierarchy | None, *, also: Sequence[Node] = ()
) -> tuple[Hierarchy, list[sparse.csr_array]]:
    """Encode labels that are to be compared, such as true and predicted ones, alike.

    An inferred hierarchy holds the labels in `also` too.
    """
    if hierarchy is not None and not isinstance(hierarchy, Hierarchy):
        raise ValueError(f"hierarchy must be a Hierarchy or None, not {hierarchy!r:.80}.")
    sep = separator(hierarchy)
    parsed = [y if isinstance(y, ParsedY) else parse_y(y, sep) for y in ys]
    parsed = [
        y if y is raw or (form := _settled_form(y, parsed)) is None else parse_y(raw, sep, form)
        for raw, y in zip(ys, parsed, strict=True)
    ]
    indicators = [y for y in parsed if y.form == "indicator"]
    # Predictions for a DataFrame come as an array with the frame's columns.
    columns = next((y.labels for y in indicators if y.labels), [])
    for y in indicators:
        if not y.labels and len(columns) == y.packaging["width"]:
            y.labels = columns
        elif not y.labels and hierarchy is None:
            if len(indicators) < len(parsed):
                _check_columns_are_named(y)
            y.labels = list(range(y.packaging["width"]))
    hierarchy = hierarchy or infer_hierarchy(*parsed, *([parse_y(also, sep)] if also else []))
    return hierarchy, [hierarchy._encode(y) for y in parsed]


def _settled_form(y: ParsedY, others: list[ParsedY]) -> str | None:
    """The form that another Y shows this one to have, if it was read as something else."""
    for other in others:
        if y.form == "paths" and other.packaging.get("bare"):
            return "several"
        is_alike = y.form == "indicator" and other.form == "levels" and "sparse" not in y.packaging
        if is_alike and all(y.packaging[key] == other.packaging[key] for key in ("width", "dtype")):
            return "levels"
    return None


def _check_columns_are_named(y: ParsedY) -> None:
    if y.form != "indicator" or any(SEP in str(label) for label in y.labels):
        return
    if not y.labels or y.packaging["dtype"] != "bool":
        raise ValueError(
            "y holds only 0 and 1, so it looks like an indicator. Pass hierarchy= to say what its "
            "columns are or, if they are levels, pass them as strings."
        )


def read_targets(y: Any, hierarchy: Hierarchy | None) -> tuple[Targets, sparse.csr_array]:
    """Read training labels: how to answer in their form, and their closed indicator."""
    parsed = parse_y(y, separator(hierarchy))
    if parsed.form not in ("several", "indicator") and len(parsed.codes) < parsed.n_rows:
        raise ValueError(
            f"Row {np.argmin(np.diff(parsed.indptr))} of y has no label (it is None, NaN or "
            "empty). Drop the row or, if no label is a valid answer, pass y as sets of labels."
        )
    if parsed.form == "paths" and hierarchy is None:
        _check_paths_are_not_labels(parsed)
    is_given = hierarchy is not None
    if hierarchy is None:
        _check_columns_are_named(parsed)
        hierarchy = infer_hierarchy(parsed)
        _check_inferred(hierarchy)
    elif parsed.form == "labels":
        _check_not_class_numbers(parsed, hierarchy)
    positions = hierarchy._lookup.find_all(parsed)
    indicator = hierarchy._encode(parsed, positions)
    if indicator.nnz == 0:
        raise ValueError("y holds no label at all.")
    if parsed.form == "indicator":
        labels: list[Any] = list(hierarchy.nodes)
        packaging = parsed.packaging | {"columns": positions.tolist()}
    else:
        labels, packaging = spell_nodes(parsed, positions, hierarchy), parsed.packaging
    return Targets(hierarchy, is_given, parsed.form, labels, packaging), indicator


def _check_paths_are_not_labels(y: ParsedY) -> None:
    for code, path in enumerate(y.labels):
        if isinstance(path, tuple) and any(SEP in str(part) for part in path):
            raise ValueError(
                f"Row {y.first_row(code)} of y, {list(path)}, could be one path or several labels. "
                "Pass sets for several labels, or one column a level for paths."
            )


def _check_inferred(hierarchy: Hierarchy) -> None:
    if message := hierarchy._describe_case_twins():
        raise ValueError(
            f"{message} Spell them alike or, if they are two categories, pass a hierarchy that "
            "holds both."
        )
    tops = [name.split(">")[0] for name in hierarchy.names if ">" in name and "<" not in name]
    if hierarchy.depth == 1 and len(set(filter(None, tops))) < len(list(filter(None, tops))):
        raise ValueError(
            f"The labels hold '>' but not the separator {SEP!r}. If they are paths, pass "
            "hierarchy=Hierarchy.from_paths(y, sep='>')."
        )


def _check_not_class_numbers(y: ParsedY, hierarchy: Hierarchy) -> None:
    """Some of scikit-learn's wrappers replace the labels by 0, 1, 2, ... before they call fit."""
    numbers = [label for label in y.labels if isinstance(label, int)]
    if len(numbers) < max(2, len(y.labels)) or min(numbers) < 0:
        return
    if len(numbers) < 0.75 * (max(numbers) + 1):  # a fold may lack a few
        return
    found = [hierarchy._lookup.matches(number) for number in numbers]
    leaves = [str(leaf) for leaf in hierarchy.leaves]
    if all(found) and not any(leaf.isdecimal() and int(leaf) > max(numbers) for leaf in leaves):
        return
    message = (
        f"The labels are integers up to {max(numbers)}, which look like class numbers and not "
        "like this hierarchy's ids. cross_val_predict(method='predict_proba'), VotingClassifier "
        "and StackingClassifier renumber labels so, which loses the hierarchy: use "
        "HierarchicalEnsemble, or loop over the folds. If they are ids, pass them as strings."
    )
    if all(found) and hierarchy._is_leaf[[positions[0] for positions in found]].all():
        warnings.warn(message, stacklevel=2)
    elif all(found) or min(numbers) == 0:
        raise ValueError(message)
