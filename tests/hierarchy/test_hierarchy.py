import pickle

import networkx
import numpy as np
import pandas as pd
import pytest
from helpers import SHOP, WORDS, levels, run_python
from hypothesis import given
from sklearn.base import clone
from strategies import graphs

from skhtc import Hierarchy, LocalPerNodeLinear


def test_members():
    assert SHOP.nodes[:4] == ("Books", "Home", "Toys", "Home > Lamps")
    assert (len(SHOP), SHOP.depth, len(SHOP.leaves), SHOP.is_tree) == (8, 3, 5, True)
    assert SHOP.children("Toys") == ("Toys > Dolls", "Toys > Other")
    assert (
        SHOP.ancestors("Rag")
        == SHOP.ancestors(["Toys", "Dolls", "Rag"])
        == ("Toys", "Toys > Dolls")
    )
    assert SHOP.parents("Books") == ()
    assert "Lamps" in SHOP and "Other" not in SHOP and 1.5 not in SHOP
    with pytest.raises(ValueError, match=r"ambiguous.*'Home > Other', 'Toys > Other'"):
        SHOP.parents("Other")


def test_every_constructor_gives_the_same_value():
    nested = {"Toys": {"Other": None, "Dolls": ["Rag"]}, "Home": ["Other", "Lamps"], "Books": {}}
    for other in (
        Hierarchy.from_dict(nested),
        Hierarchy.from_paths(reversed(WORDS)),
        Hierarchy.from_paths(np.array(levels(WORDS, ""))),
        Hierarchy.from_frame(pd.DataFrame(levels(WORDS, np.nan), columns=["x", "y", "z"])),
        Hierarchy.from_frame(pd.DataFrame({"path": list(WORDS), "size": 1})),
        pickle.loads(pickle.dumps(SHOP)),
        clone(LocalPerNodeLinear(hierarchy=SHOP)).hierarchy,
    ):
        assert other == SHOP and hash(other) == hash(SHOP)
    assert SHOP.truncate(2) != SHOP


@given(graphs())
def test_exports_round_trip_and_ancestors_match_networkx(hierarchy):
    graph = hierarchy.to_networkx()
    assert Hierarchy.from_networkx(graph) == hierarchy
    assert Hierarchy.from_edges(hierarchy.to_edges()) == hierarchy
    assert Hierarchy.from_frame(hierarchy.to_frame()) == hierarchy
    assert Hierarchy.from_dict({node: hierarchy.children(node) for node in hierarchy}) == hierarchy
    for node in hierarchy:
        assert set(hierarchy.ancestors(node)) == networkx.ancestors(graph, node)
        assert set(hierarchy.subtree(node)) == {node} | networkx.descendants(graph, node)
    assert tuple(hierarchy.decode(hierarchy.encode(hierarchy.nodes))) == hierarchy.nodes


def test_the_root_is_left_out():
    assert Hierarchy.from_edges([("ROOT", "a"), ("a", "b")]).nodes == ("a", "b")
    assert Hierarchy.from_edges([(0, 1), (0, 2)], root=0).nodes == (1, 2)
    assert Hierarchy.from_edges([(0, 1), (0, 2)]).nodes == (0, 1, 2)


def test_a_dag_is_drawn_once():
    hierarchy = Hierarchy.from_dict({"A": ["C"], "B": ["C"], "C": ["D"]})
    assert str(hierarchy).splitlines() == ["A", "└── C", "    └── D", "B", "└── C (also above)"]


def test_a_cycle_is_shown():
    with pytest.raises(ValueError, match="cycle: a -> b -> c -> a"):
        Hierarchy.from_edges([("top", "a"), ("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")])


def test_case_twins_get_a_warning():
    with pytest.warns(UserWarning, match="letter case"):
        assert len(Hierarchy.from_paths(["IT", "it"])) == 2


@pytest.mark.full_size
def test_both_sides_of_the_limits_under_a_memory_cap():
    code = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
from itertools import product
import pytest
from skhtc import Hierarchy, LocalPerNodeLinear

def layers(depth, width):
    steps = product(range(1, depth), range(width), range(width))
    return [(f"{d}.{a}", f"{d + 1}.{b}") for d, a, b in steps]

many_paths = Hierarchy.from_edges(layers(100, 2))
clf = LocalPerNodeLinear(hierarchy=many_paths)
clf.fit(["lamp", "kite " * 4_000_000], ["100.0", "100.1"])
assert clf.predict(["lamp"])[0] == "100.0" and len(str(many_paths).splitlines()) < 400
assert len(clf.explain("kite").steps) == 199
wide = Hierarchy.from_paths((n % 50, n % 2000, n) for n in range(100_000))
texts = [f"item{n} item{n}x" for n in range(len(wide.leaves))][::10]
clf = LocalPerNodeLinear(hierarchy=wide).fit(texts, wide.leaves[::10])
assert clf.score(texts, wide.leaves[::10]) > 0.5
hub = [(f"top{n}", "hub") for n in range(10_000)] + [("hub", n) for n in range(10_000)]
endless = ((0, n) for n in range(1, 10**9))
for edges, cause in (layers(101, 2), "depth"), (endless, "1,000,000 nodes"), (hub, "pairs"):
    with pytest.raises(ValueError, match=cause):
        Hierarchy.from_edges(edges)
print(len(wide))
"""
    assert run_python(code) == "102050"
