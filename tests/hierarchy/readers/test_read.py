import csv
import json
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import path_lists

from skhtc import Hierarchy

PATHS = {"Home", "Home > Lamps", "Home > Lamps > Desk", "Home > NA", "None", "None > Kites"}
ROWS = [("01", "", "Home"), ("011", "01", "Lamps"), ("0111", "011", "Desk"), ("012", "01", "NA")]
ROWS += [("02", "", "None"), ("021", "02", "Kites")]
FILES = {
    "paths.txt": "Home > Lamps > Desk\nHome > NA\nNone > Kites",
    "tight.txt": "Home>Lamps>Desk\nHome>NA\nNone > Kites",
    "ids.txt": "01 - Home\n011 - Home > Lamps\n0111 - Home > Lamps > Desk\n"
    "012 - Home > NA\n021 - None > Kites",
    "children.taxonomy": "Root\tHome\tNone\nHome\tLamps\tNA\nLamps\tDesk\nNone\tKites",
    "pairs.txt": "Home\tLamps\nLamps\tDesk\nHome\tNA\nNone\tKites",
    "bare-levels.csv": "Home,Lamps,Desk\nHome,NA,\nNone,Kites,",
    "levels.csv": "Level 1,Level 2,Level 3\nHome,Lamps,Desk\nHome,NA,\nNone,Kites,",
    "links.csv": "id,parent_id,name\n" + "\n".join(map(",".join, ROWS)),
    "edges.csv": "child,parent\nLamps,Home\nDesk,Lamps\nNA,Home\nKites,None",
}
HABITS = {
    "clean": lambda text: text,
    "mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n") + "\n,,\n",
    "spaces": lambda text: text.replace(",", " , ").replace("\n", "  \n"),
    "comments": lambda text: "# version 2, final\n" + text.replace("\n", "\n# a note\n", 1),
}


def paths_of(hierarchy):
    return set(map(hierarchy.path, hierarchy))


def write(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("name", FILES)
def test_layouts_as_people_save_them(tmp_path, name, habit):
    assert paths_of(Hierarchy.read(write(tmp_path, name, HABITS[habit](FILES[name])))) == PATHS


@pytest.mark.parametrize("name", ["ids.txt", "levels.csv", "links.csv"])
def test_a_title_changes_nothing(tmp_path, name):
    assert (
        paths_of(Hierarchy.read(write(tmp_path, name, "Our shop, in full\n" + FILES[name])))
        == PATHS
    )


def test_a_workbook_keeps_leading_zeros(tmp_path):
    table = pd.DataFrame(ROWS, columns=["Code", "Parent Code", "Description"])
    table.to_excel(tmp_path / "shop.xlsx", index=False, startrow=2, startcol=1)
    hierarchy = Hierarchy.read(tmp_path / "shop.xlsx")
    assert paths_of(hierarchy) == PATHS
    assert hierarchy.parents("0111") == hierarchy.parents("Desk") == ("011",)


@pytest.mark.parametrize(
    "data",
    [
        {"Home": {"Lamps": ["Desk"], "NA": {}}, "None": ["Kites"]},
        {"Home": ["Lamps", "NA"], "Lamps": ["Desk"], "None": ["Kites"]},
        {"name": "root", "children": [
            {"name": "Home", "children": [{"name": "Lamps", "children": ["Desk"]}, {"name": "NA"}]},
            {"name": "None", "id": 7, "children": [{"name": "Kites"}]},
        ]},
        {"version": 2, "nodes": [{"id": i, "parent": p or None, "name": n} for i, p, n in ROWS]},
        sorted(PATHS),
    ],
)  # fmt: skip
def test_json(tmp_path, data):
    assert paths_of(Hierarchy.read(write(tmp_path, "shop.json", json.dumps(data)))) == PATHS


@pytest.mark.parametrize(
    ("text", "message", "arguments", "expected"),
    [
        ("A,Other\nA,X\nB,Other", "layout=", {"layout": "paths"}, "B > Other"),
        ("Dept,Aisle\nA,X\nA,Y", "levels=", {"levels": ["dept", "Aisle"]}, "A > Y"),
        ("1,,A\n2,1,X\n3,1,Y", "parent=", {"id": 0, "parent": 1, "name": 2}, "A > Y"),
        ("X\tA\nY\tA\nA\tB", "parent=", {"id": 0, "parent": 1}, "B > A > Y"),
        ("A/X\nA/Y", "sep='/'", {"sep": "/"}, "A/Y"),
    ],
)
def test_an_ambiguous_file_names_the_arguments_that_settle_it(
    tmp_path, text, message, arguments, expected
):
    file = write(tmp_path, "shop.txt", text)
    with pytest.raises(ValueError, match=message):
        Hierarchy.read(file)
    assert expected in paths_of(Hierarchy.read(file, **arguments))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,parent,name\n1,,A\n2,9,B", "parent '9' in row 3"),
        ("id,parent,name\n1,,A\n1,,B", "Row 3 .* second name"),
        ("id,parent,name\n1,,A, B", "Row 2 has more cells"),
        ("tier 1,tier 2,tier 3\nA,,C", "row 2.*gap"),
        ("A\n  B\n  C", "Indented"),
        ("# nothing", "no categories"),
        ('id,parent,name\n1,,A\n2,1,"12 inch\n3,1,B', "Line 3 opens a quote"),
        ('id,parent,name\n1,,A\n2,1,"12 inch\n3,1,14 inch"\n4,1,B', "Line 3 opens a quote"),
        ('id,parent,name\n1,,A\n2,1,"12 inch', "Line 3 opens a quote"),
        ("path\nHome/Lamps\nHome/Rugs\nToys/Kites\n", "sep='/'"),
        ("level,name\n1,A\n1,B\n2,C\n2,D", "sorted by level"),
        ("level,name\n1,A\n3,B\n2,C", "Row 3 skips a level"),
        (
            "id,name,x\n" + "\n".join(f"{n},thing {n},y" for n in range(1, 40)),
            "how the rows relate",
        ),
    ],
)
def test_a_faulty_file_names_the_fault(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        Hierarchy.read(write(tmp_path, "shop.csv", text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding(tmp_path, encoding):
    file = write(tmp_path, "shop.txt", "Café > Crème", encoding)
    with pytest.raises(ValueError, match="encoding="):
        Hierarchy.read(file)
    assert Hierarchy.read(file, encoding=encoding).names == ("Café", "Crème")


@given(path_lists, st.sampled_from(",;\t"))
def test_any_tree_survives_a_table(tmp_path_factory, paths, delimiter):
    hierarchy, file = Hierarchy.from_paths(paths), tmp_path_factory.getbasetemp() / "tree.csv"
    with file.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([["L1", "L2", "L3", "L4"], *paths])
    assert Hierarchy.read(file) == hierarchy
    hierarchy.to_frame().to_csv(file, sep=delimiter, index=False)
    assert Hierarchy.read(file) == hierarchy


@pytest.mark.filterwarnings(
    "ignore:The parent column and the level columns disagree", "ignore:.*second id"
)
@pytest.mark.parametrize(
    ("name", "n_nodes", "n_top", "depth"),
    [
        ("google-taxonomy-with-ids.en-US.txt", 5595, 21, 7),
        ("iab-content-3.1.tsv", 704, 37, 4),
        ("harmonized-system.csv", 6939, 97, 3),
        ("hiagm-rcv1.taxonomy", 103, 4, 4),
        ("hiagm-wos.taxnomy", 141, 7, 2),
        ("bgc-hierarchy.txt", 152, 7, 4),
        ("teleclass-amazon531-label_hierarchy.txt", 531, 6, 4),
        ("shopify-categories.txt", 10595, 26, 8),
        ("fb_product_categories_en_US.txt", 2910, 20, 6),
        ("google-de-output.json", 5427, 21, 7),
        ("nace-codes-2.1.csv", 1047, 22, 4),
        ("nace-codes-2.1.json", 1047, 22, 4),
        ("cofog.csv", 188, 10, 3),
        ("soc_2018_definitions.xlsx", 1447, 23, 4),
        ("audioset-ontology.json", 632, 7, 6),
        ("yso-archaeology.ttl", 130, 79, 3),
        ("SOFA.obo", 243, 1, 10),
    ],
)
def test_published_taxonomies(taxonomy_folder, name, n_nodes, n_top, depth):
    hierarchy = Hierarchy.read(taxonomy_folder / name)
    assert (len(hierarchy), len(hierarchy.children()), hierarchy.depth) == (n_nodes, n_top, depth)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.csv",
            "category,subcategory\nHome,Lamps\n#Trending,Hats",
            {"#Trending > Hats", "Home > Lamps"},
        ),
        ("a.csv", "code,title\n11,Farming\n111,Crops", {"Farming > Crops"}),
        ("a.json", '{"version": "2", "categories": {"Home": ["Lamps"]}}', {"Home > Lamps"}),
        ("a.yaml", "Home:\n  - No\n  - 010\nToys:", {"Home > No", "Home > 010", "Toys"}),
        ("a.txt", "A Farming\n01 Crops\n011 Rice\nB Mining", {"Farming > Crops > Rice", "Mining"}),
    ],
)
def test_small_files_that_are_easy_to_misread(tmp_path, name, text, expected):
    hierarchy = Hierarchy.read(write(tmp_path, name, text))
    assert set(map(hierarchy.path, hierarchy.leaves)) == expected


@pytest.mark.parametrize(
    "text", ["A,Other\nA,X\nB,Other", "Dept,Aisle\nA,X\nA,Y", "X\tA\nY\tA\nA\tB"]
)
def test_every_suggested_argument_works(tmp_path, text):
    file = write(tmp_path, "shop.txt", text)
    with pytest.raises(ValueError) as raised:
        Hierarchy.read(file)
    suggestions = re.findall(r"(?:read it: |; or )(.*?) \((\d+) nodes", str(raised.value))
    assert suggestions
    for call, n_nodes in suggestions:
        assert len(Hierarchy.read(file, **eval(f"dict({call})"))) == int(n_nodes)


@pytest.mark.parametrize("name", ["links.csv", "paths.txt", "nested.json"])
@pytest.mark.parametrize(
    "argument",
    [
        {"id": "nope"},
        {"description": "nope"},
        {"language": "de"},
        {"sheet": "a"},
        {"delimiter": "~"},
        {"layout": "edges"},
    ],
)
def test_no_argument_is_ignored(tmp_path, name, argument):
    file = write(tmp_path, name, FILES.get(name, '{"Home": {"Lamps": {}}}'))
    with pytest.raises(ValueError, match=f"nope|{next(iter(argument))}"):
        Hierarchy.read(file, **argument)


@pytest.mark.parametrize(("name", "text"), [("a.xls", "x"), ("a.txt", "<?xml version='1.0'?><a/>")])
def test_an_unsupported_format_is_named(tmp_path, name, text):
    with pytest.raises(ValueError, match="not supported"):
        Hierarchy.read(write(tmp_path, name, text))


def test_languages_and_descriptions(tmp_path):
    text = "code,name_de,name_en,definition_en,definition_de,synonyms,x\n1,Heim,Home,,,,\n"
    file = write(tmp_path, "a.csv", text + "11,,Lamps,Light.,Licht.,bulbs|shades,more")
    english, german = Hierarchy.read(file), Hierarchy.read(file, language="de")
    assert (english.names, german.names) == (("Home", "Lamps"), ("Heim", "Lamps"))
    assert english.descriptions("11") == ("Light.", "bulbs", "shades")
    assert german.descriptions("11")[0] == "Licht."
    assert Hierarchy.read(file, description="x").descriptions("11") == ("more",)
    with pytest.raises(ValueError, match=r"languages are \['de', 'en'\]"):
        Hierarchy.read(file, language="fi")


@pytest.mark.filterwarnings("ignore:The parent column", "ignore:.*second id")
@pytest.mark.parametrize(
    "name",
    [
        "cofog.csv",
        "nace-codes-2.1.csv",
        "harmonized-system.csv",
        "iab-content-3.1.tsv",
        "fb_product_categories_en_US.txt",
        "soc_2018_definitions.xlsx",
    ],
)
def test_published_tables_as_people_save_them(taxonomy_folder, tmp_path, name):
    file, options = taxonomy_folder / name, {"header": None, "dtype": str, "na_filter": False}
    if name.endswith("xlsx"):
        rows = pd.read_excel(file, **options).to_numpy().tolist()
    else:
        rows = pd.read_csv(file, sep="\t" if "tsv" in name else ",", **options).to_numpy().tolist()
    start = {"soc": 7, "iab": 1}.get(name[:3], 0)
    rows[start] = [cell.upper() for cell in rows[start]]
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as stream:
        spaced = [line for row in rows for line in (row, [])]
        csv.writer(stream, delimiter=";").writerows([["A title"], ["Saved in 2026", ""], *spaced])
    assert Hierarchy.read(tmp_path / "a.csv") == Hierarchy.read(file)


def test_a_staircase_may_run_from_the_leaves_up(tmp_path):
    file = tmp_path / "upwards.csv"
    file.write_text("Title,Group,Division,Section\nFarming,,,A\nCrops,,01,\nCereals,01.1,,\n")
    assert Hierarchy.read(file).path("01.1") == "Farming > Crops > Cereals"
