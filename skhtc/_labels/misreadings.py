"""Refusing labels that would be read otherwise than they were meant."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
from scipy import sparse

from skhtc._graph.graph import Graph
from skhtc._graph.outline import SEP, Path
from skhtc._labels.form import ParsedY

# One that holds another comes before it.
_SEPARATORS = (
    *(SEP, " &gt; ", "&gt;", "&amp;gt;", "&#62;", "-->", "->", "=>", ">>>", ">>", ">", "::"),
    *("//", "/", "||", "|", "\\", "»", "\u203a", "\uff1e", "→", "►", "▸", "•", "\t"),
    *("--", "__", "~", "^", ":", ".", " - ", " \u2013 ", " \u2014 "),
)
_ANY_SEPARATOR = re.compile("|".join(map(re.escape, _SEPARATORS)))
# Unlike the signs in "x > 60", "a -> b" and "<none> yet".
_STRAY_ARROW = re.compile(r"[^<>]*[^<>=-]> ?[^\W\d]")
_LIST_SEPARATOR = re.compile(r"[;|,\n]\s*")
_PRINTED_LIST = re.compile(r"""[\[{(]['"].*['"],?[\]})]|\[['"].*""", re.DOTALL)
_PRINTED_BLANKS = {"nan", "NaN", "<NA>"}
_MOST_CUTS = 20
_GIVE_HIERARCHY = "If it is meant as it stands, pass a hierarchy that holds it."


def find_other_separator(names: list[str]) -> str | None:
    """The separator under which flat names look like paths: most hold it, and they share starts."""
    joined = "\n".join(names)
    for sep in _SEPARATORS:
        if sep not in joined:
            continue
        cuts = [name.partition(sep) for name in names]
        starts = Counter(start.strip() for start, _, _ in cuts)
        split = [start.strip() for start, _, rest in cuts if start.strip() and rest.strip()]
        n_covered = sum(starts[start] for start in set(split))
        n_related = sum(starts[start] > 1 for start in split)
        is_mostly_split = 2 * len(split) >= len(names) or 2 * n_covered > len(names)
        if is_mostly_split and n_related >= max(1, len(split) / 3):
            return sep
        # Hardly any name holds these for another reason.
        if (
            sep in (SEP, ">", "::", " &gt; ", "&gt;")
            and len(split) == len(names)
            and "<" not in joined
            and not any(rest.strip()[0].isdigit() for _, _, rest in cuts)
        ):
            return sep
    return None


def check_inferred(graph: Graph, ys: list[ParsedY]) -> None:
    """Check the labels of some Ys against the hierarchy that was inferred from them."""
    if message := graph.describe_case_twins():
        raise ValueError(
            f"{message} Spell them alike or, if they are two categories, pass a hierarchy that "
            "holds both."
        )
    is_split = any(y.sep is not None for y in ys) and not isinstance(graph.nodes[0], int)
    names = [name for name in graph.names if name]
    if is_split and graph.depth == 1 and (sep := find_other_separator(names)):
        example = next(name for name in names if sep in name)
        raise ValueError(
            f"Labels such as {example!r:.80} look like paths, but do not hold the separator "
            f"{graph.sep!r}. Pass sep={sep!r} to split them, or sep=None to keep them whole."
        )
    for position, problem in _faulty_nodes(graph, is_split):
        for y in ys:
            for code, label in enumerate(y.labels):
                if position in graph.lookup.walk(y.path(label)):
                    raise ValueError(f"The label {label!r:.200} in {y.place(code)} {problem}")


def _faulty_nodes(graph: Graph, is_split: bool) -> Iterator[tuple[int, str]]:
    for position, name in enumerate(graph.names):
        if name in _PRINTED_BLANKS:
            yield position, _printed_blank(name)
    if not is_split:
        return
    # Comparing names alone rules out nearly all nodes, without building any index.
    names, tops = set(graph.names), set(graph.names[: (graph.levels == 1).sum()])
    with_cuts = filter(_LIST_SEPARATOR.search, names)
    may_list = {n for n in with_cuts if any(n[cut.end() :] in tops for cut in _cuts(n))}
    may_join = {
        name
        for name in names
        if ">" in name
        or ((cut := _ANY_SEPARATOR.search(name)) and name[: cut.start()].strip() in names)
    }
    for position, name in enumerate(graph.names):
        is_printed = name[:1] in "[{(" and _PRINTED_LIST.fullmatch(name)
        if is_printed or (name in may_list and _holds_two_labels(graph, position)):
            remedy = "Pass each document's labels as a set."
            yield position, f"seems to hold several labels. {remedy} {_GIVE_HIERARCHY}"
        elif name in may_join and graph.depth > 1 and _has_stray_separator(graph, position):
            remedy = f"Join its parts by {graph.sep!r}, as in the other labels."
            yield position, f"seems to have another separator. {remedy} {_GIVE_HIERARCHY}"


def _cuts(name: str) -> Iterator[re.Match[str]]:
    return islice(_LIST_SEPARATOR.finditer(name), _MOST_CUTS)


def _printed_blank(name: str) -> str:
    return (
        f"holds the string {name!r}, which is what a missing value becomes when it is turned into "
        f"text. Keep it missing, as an array with dtype=object does. {_GIVE_HIERARCHY}"
    )


def _holds_two_labels(graph: Graph, position: int) -> bool:
    """Whether a name is the end of one label and the start of another."""
    name, steps = graph.names[position], graph.lookup.by_step
    parent, has_children = graph.first_parent[position], not graph.is_leaf[position]
    for cut in _cuts(name):
        end, start = name[: cut.start()].rstrip(), name[cut.end() :]
        is_end, is_start = (parent, end) in steps, (-1, start) in steps
        # A top name that repeats its parent's, as in "Food > Drink, Food", is common.
        if is_end and is_start and (cut[0].strip() != "," or has_children or parent < 0):
            return True
        if is_start and has_children and parent >= 0 and cut[0].strip() != ",":
            return True
    return False


def _has_stray_separator(graph: Graph, position: int) -> bool:
    name, steps = graph.names[position], graph.lookup.by_step
    if graph.sep == SEP and _STRAY_ARROW.match(name):
        return True
    parent = graph.first_parent[position]
    for sep in _SEPARATORS:
        start, _, rest = (part.strip() for part in name.partition(sep))
        for sibling in steps.get((parent, start), []) if rest else []:
            is_known_path = (sibling, rest.partition(sep)[0].strip()) in steps
            is_new_child = parent < 0 and graph.is_leaf[position] and not graph.is_leaf[sibling]
            if (is_known_path and graph.is_leaf[position]) or (is_new_child and sep != "."):
                return True
    return False


def check_rows_are_paths(ys: list[ParsedY]) -> None:
    """Lists of names are paths, unless they could only be tags."""
    paths: list[Path] = []
    for y in ys:
        if y.form.layout == "levels":
            _check_padding_is_missing(y)
        if y.form.layout != "paths":
            continue
        for code, label in enumerate(y.labels):
            paths.append(y.path(label))
            if y.sep is not None and any(y.sep in str(part) for part in paths[-1]):
                raise ValueError(
                    f"The list {list(paths[-1])} in {y.place(code)} could be one path or several "
                    "labels. Pass sets for several labels, or one column a level for paths."
                )
    if any(len(set(path)) < len(path) for path in paths):
        return  # a document does not repeat a tag
    steps = {step for path in paths for step in pairwise(path)}
    tops = {path[0] for path in paths}
    also_below = tops & {child for _, child in steps}
    reversed_steps = [(a, b) for a, b in steps if a in tops and b in tops and (b, a) in steps]
    if reversed_steps or (len(also_below) > 1 and 2 * len(also_below) > len(tops)):
        raise ValueError(
            f"The lists in y have {min(also_below, key=str)!r} both at the top and below other "
            "names, so they look like tags and not like paths. Pass each document's labels as a "
            "set or, if the lists are paths, join each into one string."
        )


def _check_padding_is_missing(y: ParsedY) -> None:
    if y.form.padding is not None:
        return
    padded = [code for code, label in enumerate(y.labels) if y.path(label)[-1] == "None"]
    is_repeated = any(y.path(y.labels[code])[-2:] == ("None", "None") for code in padded)
    if is_repeated or len(padded) > 1:
        label = list(y.path(y.labels[padded[0]]))
        raise ValueError(f"The label {label} in {y.place(padded[0])} {_printed_blank('None')}")


def check_column_order(marked: sparse.csr_array, graph: Graph) -> None:
    """A bare indicator must follow ``hierarchy.nodes``, and not some other natural order."""

    def is_closed(matrix: sparse.csr_array) -> bool:
        return graph.close(matrix).nnz == matrix.nnz

    if is_closed(marked):
        return
    ids = [str(node) for node in graph.nodes]
    orders = {
        "sorted by id": np.lexsort((ids, [len(i) if i.isdecimal() else 0 for i in ids])),
        "sorted as text": np.argsort(ids),
        "sorted by name": np.argsort(graph.names, kind="stable"),
        "in depth-first order": np.argsort(graph.depth_first_rank),
    }
    used = np.unique(marked.indices)
    for description, order in orders.items():
        are_leaves = graph.is_leaf[order[used]].all() and not graph.is_leaf[used].all()
        is_every_leaf = are_leaves and len(used) == graph.is_leaf.sum()
        if is_every_leaf or is_closed(marked[:, np.argsort(order)]):
            raise ValueError(
                f"The columns of y seem to be {description}, but a bare indicator must follow the "
                f"order of hierarchy.nodes, which starts {graph.nodes[:6]}. Reorder them, or pass "
                "a DataFrame whose columns name the nodes."
            )


def check_columns_are_named(y: ParsedY) -> None:
    if y.form.layout != "indicator" or any(len(y.path(label)) > 1 for label in y.labels):
        return
    if not y.labels or y.form.dtype != "bool":
        raise ValueError(
            "y holds only 0 and 1, so it looks like an indicator. Pass hierarchy= to say what its "
            "columns are or, if they are levels, pass them as strings."
        )


def check_one_type(y: ParsedY) -> None:
    numbers = [code for code, label in enumerate(y.labels) if isinstance(label, int)]
    if 0 < len(numbers) < len(y.labels):
        raise ValueError(
            f"y mixes strings and numbers, such as {y.labels[numbers[0]]} in "
            f"{y.place(numbers[0])}. Make them all strings."
        )


def check_not_class_numbers(y: ParsedY, graph: Graph) -> None:
    """Some of scikit-learn's wrappers replace the labels by 0, 1, 2, ... before they call fit."""
    numbers = [label for label in y.labels if isinstance(label, int)]
    if len(numbers) < max(2, len(y.labels)) or min(numbers) < 0:
        return
    if len(numbers) < 0.75 * (max(numbers) + 1):  # a fold may lack a few
        return
    found = [graph.lookup.matches(number) for number in numbers]
    leaves = map(str, graph.at(np.flatnonzero(graph.is_leaf)))
    largest = max(numbers)
    if all(found) and not any(leaf.isdecimal() and int(leaf) > largest for leaf in leaves):
        return
    message = (
        f"The labels are integers up to {largest}, which look like class numbers and not "
        "like this hierarchy's ids. cross_val_predict(method='predict_proba'), VotingClassifier "
        "and StackingClassifier renumber labels so, which loses the hierarchy: use "
        "cross_val_proba or HierarchicalEnsemble. If they are ids, pass them as strings."
    )
    if all(found) and graph.is_leaf[[positions[0] for positions in found]].all():
        warnings.warn(message, stacklevel=2)  # they may well be the ids of all but the last leaves
    elif all(found) or min(numbers) == 0:
        raise ValueError(message)
