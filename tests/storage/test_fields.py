from dataclasses import dataclass

import numpy as np
import pytest

from skhtc._storage.fields import INLINE, Stored, stored
from skhtc._storage.parts import pack, unpack
from skhtc._utils.ragged import Array


@dataclass
class Shape(Stored):
    unit: str
    sides: Array = stored("lengths", "n_sides")


@dataclass
class Square(Shape):
    kind = "square"


@dataclass
class Runs(Stored):
    starts: Array = stored("starts", "n_sides", into="n_items")
    items: Array = stored("items", "n_items")


@dataclass
class Drawing(Stored):
    kind = "drawing"
    runs: Runs = stored(INLINE)
    shapes: list[Shape] = stored("figures")
    frame: Shape | None = stored("frame", default=None)


def drawing():
    return Drawing(Runs(np.array([0, 1, 1, 2, 3]), np.ones(3)), [Square("cm", np.arange(4))])


def test_fields_go_under_their_keys_and_come_back_as_their_kind():
    arrays = {}
    part = unpack(pack(drawing().to_part(), arrays), arrays)
    assert set(part) == {"kind", "starts", "items", "figures", "frame"}
    assert set(part["figures"][0]) == {"kind", "lengths"}
    restored = Drawing.from_part(part, unit="mm", n_sides=4)
    (square,) = restored.shapes
    assert type(square) is Square and square.unit == "mm" and square.sides.tolist() == [0, 1, 2, 3]
    assert restored.frame is None and restored.runs.starts[-1] == 3


@pytest.mark.parametrize(
    ("change", "n_sides", "cause"),
    [({}, 5, "starts"), ({"items": np.ones(2)}, 4, "items"), ({"kind": "map"}, 4, "kind")],
)
def test_what_does_not_fit_is_named(change, n_sides, cause):
    with pytest.raises(ValueError, match=cause):
        Drawing.from_part(drawing().to_part() | change, unit="mm", n_sides=n_sides)
