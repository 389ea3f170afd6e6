"""Random hierarchies, written in each layout and read back."""

import csv
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from skhtc import Hierarchy

NAMES = ["Lamps", "Other", "NA", "None", "x, y", "é; è", '5" nail', "灯", "No", "#Tag"]
RANKS = ["Section", "Division", "Group", "Class"]


@st.composite
def trees(draw):
    """Rows of (codes, names) from the top, in outline order. The first branch is three deep."""
    rows = []

    def grow(codes, names):
        fewest = 2 if not codes else int(len(rows) < 3)
        own = st.lists(st.sampled_from(NAMES), min_size=fewest, max_size=3, unique=True)
        for number, name in enumerate(draw(own) if len(codes) < 3 else [], 1):
            rows.append(([*codes, f"{codes[-1] if codes else 0}{number}"], [*names, name]))
            grow(*rows[-1])

    grow([], [])
    return rows


def dotted(code):
    return ".".join([code[:2], *code[2:]])


def padded(cells):
    return [*cells, "", ""][:3]


TABLES = {
    "parent": (["id", "parent", "name"], lambda c, n, _: [c[-1], ["", *c][-2], n[-1]]),
    "children": (
        ["id", "name", "children"],
        lambda c, n, rows: [c[-1], n[-1], "|".join(o[-1] for o, _ in rows if o[:-1] == c)],
    ),
    "path": (["category_id", "category"], lambda c, n, _: [c[-1], " > ".join(n)]),
    "levels": (["Level 1", "Level 2", "Level 3", "id"], lambda c, n, _: [*padded(n), c[-1]]),
    "staircase": (
        [*RANKS[:3], "Activity"],
        lambda c, n, _: [*padded([""] * (len(c) - 1) + c[-1:]), n[-1]],
    ),
    "full codes": ([*RANKS[:3], "Title"], lambda c, n, _: [*padded(c), n[-1]]),
    "code and title": (
        [f"{rank}{part}" for rank in RANKS[:3] for part in ("", " Title")],
        lambda c, n, _: [cell for pair in zip(padded(c), padded(n), strict=True) for cell in pair],
    ),
    "prefix": (["code", "title"], lambda c, n, _: [c[-1], n[-1]]),
    "unknown headers": (["Schlüssel", "Bezeichnung"], lambda c, n, _: [c[-1], f"{n[-1]} {c[-1]}"]),
    "level number": (["Level", "Id", "Name"], lambda c, n, _: [len(c), c[-1], n[-1]]),
    "level word": (["Kind", "Code", "Title"], lambda c, n, _: [RANKS[len(c) - 1], c[-1], n[-1]]),
}
HABITS = {
    "clean": (",", lambda rows: rows),
    "semicolons in capitals": (";", lambda rows: [[cell.upper() for cell in rows[0]], *rows[1:]]),
    "titled tabs": ("\t", lambda rows: [["Our classification"], ["Revised 2026"], [], *rows]),
    "empty rows": (",", lambda rows: [line for row in rows for line in (row, [""] * len(row))]),
}


def expected_of(rows, spell=str, name=lambda c, n: n[-1]):
    edges = [([None, *map(spell, codes)][-2], spell(codes[-1])) for codes, _ in rows]
    return Hierarchy.from_edges(edges, names={spell(c[-1]): name(c, n) for c, n in rows})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layouts")


def write_table(file, table, delimiter=","):
    with file.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=delimiter).writerows(table)
    return file


@pytest.mark.parametrize("layout", TABLES)
@given(rows=trees(), habit=st.sampled_from(list(HABITS)))
def test_tables(folder, layout, rows, habit):
    (header, cells), (delimiter, change) = TABLES[layout], HABITS[habit]
    table = change([header, *(cells(codes, names, rows) for codes, names in rows)])
    name = (lambda c, n: f"{n[-1]} {c[-1]}") if layout == "unknown headers" else lambda c, n: n[-1]
    assert Hierarchy.read(write_table(folder / "t.csv", table, delimiter)) == expected_of(
        rows, name=name
    )


@given(trees())
def test_dotted_codes_and_a_staircase_of_names(folder, rows):
    table = [["Code", "Name"], *([dotted(c[-1]), n[-1]] for c, n in rows)]
    assert Hierarchy.read(write_table(folder / "t.csv", table)) == expected_of(rows, dotted)
    table = [["L1", "L2", "L3"], *(padded([""] * (len(n) - 1) + n[-1:]) for _, n in rows)]
    assert Hierarchy.read(write_table(folder / "t.csv", table)) == Hierarchy.from_paths(
        n for _, n in rows
    )


def documents(rows):
    def below(codes):
        return [(c, n) for c, n in rows if c[:-1] == codes]

    def nested(codes):
        key = "children" if len(codes) % 2 else "groups"
        return [{"id": c[-1], "name": n[-1], key: nested(c)} for c, n in below(codes)]

    def by_name(codes):
        return {n[-1]: {"id": c[-1], **by_name(c)} for c, n in below(codes)}

    yield nested([])
    yield {"version": "2", "categories": by_name([])}
    yield {c[-1]: {"name": n[-1], "parent": [None, *c][-2]} for c, n in rows}
    yield [{"id": c[-1], "name": n[-1], "children": [o[-1] for o, _ in below(c)]} for c, n in rows]
    yield {c[-1]: n[-1] for c, n in rows}


@given(trees())
def test_json_and_yaml(folder, rows):
    for document in documents(rows):
        for name, text in ("t.json", json.dumps(document)), ("t.yaml", yaml.safe_dump(document)):
            (folder / name).write_text(text)
            assert Hierarchy.read(folder / name) == expected_of(rows)


@given(trees())
def test_skos_and_obo(folder, rows):
    skos, obo = (
        ["@prefix s: <http://www.w3.org/2004/02/skos/core#> ."],
        ["format-version: 1.2\nontology: x"],
    )
    for codes, names in rows:
        skos.append(
            f'<x:{codes[-1]}> a s:Concept; s:prefLabel "a"@de, {json.dumps(names[-1])}@en .'
        )
        skos += [f"<x:{codes[-1]}> s:broader <x:{parent}> ." for parent in codes[-2:-1]]
        obo.append(f"\n[Term]\nid: x:{codes[-1]}\nname: {names[-1]}")
        obo += [f"is_a: x:{parent} ! a parent" for parent in codes[-2:-1]]
    for name, lines in ("t.ttl", skos), ("t.obo", obo), ("turtle.txt", skos):
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        assert Hierarchy.read(folder / name) == expected_of(rows, "x:{}".format)
