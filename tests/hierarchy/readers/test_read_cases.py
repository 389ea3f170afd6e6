"""Taxonomy files whose reading must be right, or else refused."""

import re
import warnings

import pandas as pd
import pytest

from skhtc import Hierarchy

SHOP = {"Home", "Home > Lamps", "Home > Lamps > Desk", "Toys"}
CHAIN = {"A", "A > B", "A > B > C"}
SKOS = """@prefix s: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
"""
STAIRCASE = "01,Home,,\n,011,Lamps,\n,,0111,Desk\n02,Toys,,"


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.csv", /, **arguments):
        (tmp_path / name).write_text(text, encoding="utf-8")
        with warnings.catch_warnings(action="error", category=UserWarning):
            return Hierarchy.read(tmp_path / name, **arguments)

    return read


def paths_of(hierarchy):
    return set(map(hierarchy.path, hierarchy))


def table(codes, names="ABCDEFGH"):
    rows = zip(codes.split(), names, strict=False)
    return "code,name\n" + "\n".join(f"{code},{name}" for code, name in rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,path\nHome,\nLamps,Home\nDesk,Home > Lamps\nToys,", SHOP),
        ("id,title,parent_path\n7,Home,\n3,Lamps,Home\n9,Desk,Home > Lamps\n1,Toys,", SHOP),
        ("name,path\nHome,Home\nDesk,Home > Lamps > Desk\nToys,Toys", SHOP),
        (table("1.1 1.10 1.2"), {"A", "B", "C"}),
        (table("1 10 2"), {"A", "B", "C"}),
        (table("1 1.1 1.10 1.11 1.2"), {"A", "A > B", "A > C", "A > D", "A > E"}),
        (table("41.1 41.10 41.2 41.20"), {"A", "A > B", "C", "C > D"}),
        (table("1000 1100 1110"), CHAIN),
        (table("11000000-3 11100000-5 11110000-8"), CHAIN),
        (table("100000 110000 111000 200000"), {*CHAIN, "D"}),
        (table("1000 1010 1020 1100 1101"), {"A", "A > B", "A > C", "D", "D > E"}),
        (table("10000000 10100000 10101500"), CHAIN),
        (table("1000.0 1100.0 1110.0"), CHAIN),
        ("L3,L2,L1\n,A,01\nB,011,", {"A", "A > B"}),
        ("<http://x.org/a>\tA\t\n<http://x.org/b>\tB\t", {"A", "B"}),
        ("L1,L2,L3,x\n01,A,,note\n,011,B,note", {"A", "A > B"}),
        (STAIRCASE, SHOP),
        ("Level 1,Level 2,Level 3,Level 4\n" + STAIRCASE, SHOP),
        ("id,name\n7,A\n31,B\n508,C", {"A", "B", "C"}),
        ("id,name\n" + "\n".join(f"{n},n{n}x" for n in range(1000, 1040)), None),
        ("uri,label_en\nhttp://x.org/a,A\nhttp://x.org/b,B", {"A", "B"}),
        ("<http://x.org/a>\tA\n<http://x.org/b>\tB, C\n<http://x.org/c>\tD", {"A", "B, C", "D"}),
        ("001 Knowledge\n006 Methods\n007 [Vacant]", {"Knowledge", "Methods", "[Vacant]"}),
        ("id,parent,name,Obsolete\n1,,A,FALSE\n2,1,X,TRUE\n3,2,B,\n4,3,C,false\n5,1,Y,True", CHAIN),
        ("path,status\nA > B > C,current\nA > Y,Deprecated", CHAIN),
        ("code,name,active\n1,A,1\n11,B,1\n111,C,1\n12,Y,0", CHAIN),
        ("id,parent,name,level 1,level 2\n1,,A,,\n2,1,B,A,\n3,2,C,a,B", CHAIN),
        (
            "id,parent,name,L1 code,L1 name,L2 code,L2 name\n1,,A,1,A,,\n2,1,B,1,A,2,B",
            {"A", "A > B"},
        ),
    ],
)
def test_a_table_is_read_rightly(read, text, expected):
    hierarchy = read(text)
    assert hierarchy.depth == 1 if expected is None else paths_of(hierarchy) == expected


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("a,b,c,d\n" + STAIRCASE, {"levels": ["a", "b", "c", "d"]}, SHOP),
        ("a,b,c,d\n" + STAIRCASE, {"levels": ["a", "b", "c"]}, SHOP),
        ("k,t,x\nq,A,1\nr,B,5", {"id": "k", "name": "t"}, {"A", "B"}),
        ("<http://x.org/a>\tA\t1\n<http://x.org/b>\tB\t2", {"id": 0, "name": 1}, {"A", "B"}),
        (table("1 11 111"), {"layout": "flat"}, {"A", "B", "C"}),
        ("Nr,Oben,Wort\n5,,A\n6,5,B\n7,6,C", {"id": 0, "parent": 1, "name": 2}, CHAIN),
        ("Dept,Aisle,Shelf\nA,B,C", {"levels": [0, 1, 2], "header": True}, CHAIN),
        ("Category,Group\nA,B", {"levels": [0, 1], "header": False}, None),
        ("sku id,d,a,s\n1,A,B,C\n2,A,B,C\n3,A,B,", {"levels": ["d", "a", "s"]}, CHAIN),
        ("sub,super\nB,A\nC,B\nE,D", {"id": "sub", "parent": "super"}, {*CHAIN, "D", "D > E"}),
        ("id,parent,name,trail\n1,,X,A\n2,,Y,A > B > C", {"path": "trail"}, CHAIN),
        ("code,up,name\n1,,A\n2,1,B\n11,2,C", {"parent": "up"}, CHAIN),
    ],
)
def test_arguments_win(read, text, arguments, expected):
    expected = expected or {"Category", "Category > Group", "A", "A > B"}
    assert paths_of(read(text, **arguments)) == expected


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("code,up,name\n1,,A\n2,1,B\n11,2,C", CHAIN),
        ("Nr,Oben,Wort\n5,,A\n6,5,B\n7,6,C", CHAIN),
        ("Our shop\nDept,Aisle,Shelf\nA,B,C\nA,B,", CHAIN),
        ("id,path\n1,A\n2,A/B\n3,A/B/C", {"A", "A/B", "A/B/C"}),
        ("name,path\nLamps,Home\nRugs,Home\nKites,Toys", None),
        (table("1 11 112 1121 5 77 88888"), set("ABCDEFG")),
    ],
)
def test_an_unclear_table_is_refused_with_arguments_that_work(read, text, right):
    with pytest.raises(ValueError, match="Cannot read") as raised:
        read(text)
    suggestions = re.findall(r"(?:read it: |; or )(.*?) \((\d+) nodes", str(raised.value))
    readings = [read(text, **eval(f"dict({call})")) for call, _ in suggestions]
    assert [len(hierarchy) for hierarchy in readings] == [int(n) for _, n in suggestions]
    assert right is None or right in map(paths_of, readings)


def test_no_suggestion_leaves_out_a_column(read):
    with pytest.raises(ValueError) as raised:
        read("1,,A,x\n2,1,B,y\n3,2,C,z")
    assert "parent=" not in str(raised.value)


def test_counted_codes_are_siblings_in_from_codes_and_from_frame():
    assert Hierarchy.from_codes(["1", "10", "2"]).depth == 1
    assert len(Hierarchy.from_codes(["1.1", "1.10", "1.2"]).children("1")) == 3
    frame = pd.DataFrame({"id": ["1", "10", "2"], "name": list("ABC")})
    assert Hierarchy.from_frame(frame).names == ("A", "B", "C")


def test_a_missing_description_is_none(read):
    hierarchy = read("id,parent,name,description\n1,,A,NA\n2,1,B,#N/A\n3,1,C,Sodium")
    assert [hierarchy.descriptions(node) for node in "123"] == [(), (), ("Sodium",)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"Home": {"Lamps": {}}, "Toys": {}, "Home": {"Rugs": {}}}'),
        ("a.jsonl", '{"id": "1", "name": "A", "name": "Home"}'),
        ("a.yaml", "Shop:\n  Home: [Lamps]\n  Toys:\n  Home: [Rugs]"),
    ],
)
def test_a_repeated_key_is_refused(read, name, text):
    with pytest.raises(ValueError, match=r"'(Home|name)' is repeated"):
        read(text, name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A:\n  Null: [C]\nB: null", {"A", "A > Null", "A > Null > C", "B"}),
        ("A: [Null, NULL2]\nB: ~", {"A", "A > Null", "A > NULL2", "B"}),
        ("- {id: 1, name: A, parent: null}\n- {id: 2, name: Null, parent: 1}", {"A", "A > Null"}),
        (
            "A: &both\n  X:\nB:\n  <<: *both\n  Y:\n  X:",
            {"A", "A > X", "B", "B > X", "B > Y"},
        ),
    ],
)
def test_yaml(read, text, expected):
    assert paths_of(read(text, "a.yaml")) == expected


@pytest.mark.parametrize(
    "body",
    [
        """<x:a> a s:Concept; xl:prefLabel [xl:literalForm "A"@en], [xl:literalForm "Ä"@de] .
        <x:b> s:broader <x:a>; xl:prefLabel [xl:literalForm "B"@en] .
        <x:c> s:broader <x:b>; s:prefLabel "C"@en .""",
        """<x:a> s:prefLabel "Ä"@de, "A"@en-GB . <x:b> s:prefLabel "Bee"@en-GB, "B"@en .
        <x:c> s:prefLabel "Ç"@de, "C"@en . <x:a> s:narrower <x:b> . <x:c> s:broader <x:b> .""",
        """<x:a> s:prefLabel "A" . <x:b> s:prefLabel "B"; s:broaderTransitive <x:a> .
        <x:c> s:prefLabel "C"; s:broaderTransitive <x:a> . <x:b> s:narrowerTransitive <x:c> .""",
        """<x:a> s:prefLabel "A"@en . <x:old> s:broader <x:a>; owl:deprecated true .
        <x:b> s:prefLabel "B"@en; s:broader <x:old> . <x:c> s:prefLabel "C"@en; s:broader <x:b> .
        <x:d> a s:Concept; s:prefLabel "D"@en; owl:deprecated "true" .""",
    ],
    ids=["XL labels", "varieties of English", "transitive links", "deprecated"],
)
def test_skos(read, body):
    hierarchy = read(SKOS + body, "a.ttl")
    assert paths_of(hierarchy) == CHAIN and hierarchy.is_tree


def test_skos_hidden_labels_varieties_and_relative_iris(read):
    body = """<#a> a s:Concept; s:prefLabel "Color"@en, "Colour"@en-GB; s:hiddenLabel "colr"@en .
    <b> a s:Concept; s:prefLabel "Red"@en; s:broader <#a> ."""
    hierarchy = read(SKOS + body, "a.ttl")
    assert hierarchy.to_edges() == [("#a", "b")] and hierarchy.descriptions("#a") == ("colr",)
    assert read(SKOS + body, "a.ttl", language="en-GB").names == ("Colour", "Red")


def test_obo_names_are_unescaped(read):
    terms = [r"5\' UTR\, short", r"a\:b \{x\} \! c"]
    text = "".join(f"\n[Term]\nid: X:{n}\nname: {name}\n" for n, name in enumerate(terms))
    names = read(f"format-version: 1.2\nontology: x\n{text}", "a.obo").names
    assert names == ("5' UTR, short", "a:b {x} ! c")
