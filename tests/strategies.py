"""Random hierarchies and labels, for property tests."""

from hypothesis import strategies as st

from skhtc import Hierarchy

NAMES = st.sampled_from(["a", "b", "Other", "NA", "None", "007", "x, y", "é; è", '5" nail', "灯"])
paths = st.lists(NAMES, min_size=1, max_size=4).map(tuple)
path_lists = st.lists(paths, min_size=1, max_size=12)


@st.composite
def graphs(draw):
    """A tree or a DAG with the ids "n0", "n1", ..."""
    edges = [(None, "n0"), (None, "n1")]
    for child in range(2, draw(st.integers(2, 12))):
        parents = draw(st.sets(st.integers(0, child - 1), max_size=2))
        edges += [(f"n{parent}", f"n{child}") for parent in parents] or [(None, f"n{child}")]
    return Hierarchy.from_edges(edges)
