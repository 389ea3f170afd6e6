"""The compact forms in which weights and hierarchies are saved."""

import json

import numpy as np
import pytest
from scipy import sparse

from skhtc import Hierarchy
from skhtc._graph.graph import Graph
from skhtc._solver.packing import pack_weights, round_coarsely, unpack_weights
from skhtc._storage.parts import pack, unpack


def through_storage(part):
    arrays = {}
    data = json.dumps(pack(part, arrays))
    return unpack(json.loads(data), arrays), sum(array.nbytes for array in arrays.values())


def test_rounding_gives_the_nearest_number_of_four_bits():
    values = np.random.default_rng(0).standard_normal(1000, dtype=np.float32)
    fractions, exponents = np.frexp(values)
    round_coarsely(values)
    assert np.array_equal(values, np.ldexp(np.round(fractions * 16) / 16, exponents))


@pytest.mark.parametrize(
    ("density", "is_rounded", "most_bytes"), [(0, True, 0), (0.2, True, 3), (0.2, False, 6)]
)
def test_weights_come_back_exactly_from_few_bytes(density, is_rounded, most_bytes):
    weights = sparse.csr_array(sparse.random(1500, 300, density, dtype=np.float32, random_state=0))
    if is_rounded:
        round_coarsely(weights.data)
    part, size = through_storage(pack_weights(weights))
    assert np.array_equal(unpack_weights(part, 300).toarray(), weights.toarray())
    assert size <= 100 + most_bytes * weights.nnz


def test_ids_are_saved_only_where_they_are_not_paths():
    of_paths = Hierarchy.from_paths(["a > b > c", "a > d", "e > b"]).graph
    of_edges = Hierarchy.from_edges([("a", "b"), ("b", "c"), ("e", "b")]).graph
    assert of_paths.to_part()["ids"] is None
    for graph in of_paths, of_edges:
        again = Graph.from_part(through_storage(graph.to_part())[0])
        assert again.nodes == graph.nodes and (again.parents != graph.parents).nnz == 0
