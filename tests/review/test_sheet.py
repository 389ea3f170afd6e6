"""A review sheet's way out to a person, and back."""

import shutil
import subprocess

import openpyxl
import pandas as pd
import pytest
from helpers import bundles

from skhtc import Hierarchy, LocalPerNodeLinear, read_review_sheet, write_review_sheet

NAMES = {"01": "Home", "011": "Lamps", "012": "Other", "02": "Toys", "021": "Kites", "022": "Other"}
TAXONOMY = Hierarchy.from_codes(NAMES)
THINGS = {"011": "lamp", "012": "sofa", "021": "kite", "022": "ball"}
# What a person may write beside the text "lamp", and what it means.
ANSWERS = {
    "1": "011",
    "#1": "011",
    "021": "021",
    " kITES ": "021",
    "toys > other": "022",
    "Toys/Other": "022",
    "Home": "01",
    "": None,
    "Not sure": None,
    "?": None,
}
MISTAKES = {"Kytes": "Kites", "Other": "ambiguous", "7": "no such suggestion", "1;2": "several"}


@pytest.fixture(scope="module")
def clf():
    return LocalPerNodeLinear(hierarchy=TAXONOMY).fit(list(THINGS.values()), list(THINGS))


def fill_in(file, answers):
    book = openpyxl.load_workbook(file)
    for row, answer in enumerate(answers, 2):
        book["Review"].cell(row, book["Review"].max_column).value = answer
    book.save(file)
    return file


def labels_of(answers):
    return {key: None if label is pd.NA else label for key, label in answers["label"].items()}


@pytest.fixture
def sheet(clf, tmp_path):
    pool = pd.Series("lamp", [f"{n:03}" for n in range(len(ANSWERS))]).rename_axis("sku")
    write_review_sheet(tmp_path / "round.xlsx", clf, pool)
    return fill_in(tmp_path / "round.xlsx", ANSWERS)


EXPECTED = {f"{n:03}": label for n, label in enumerate(ANSWERS.values())}


def test_the_sheet_needs_no_instructions(clf, tmp_path):
    write_review_sheet(tmp_path / "round.xlsx", clf, ["=lamp()", "kite " * 5000], k=2)
    review, taxonomy = openpyxl.load_workbook(tmp_path / "round.xlsx")
    header, first, second = review.rows
    assert [cell.value.split(":")[0] for cell in header][1:] == [
        *("Text", "Suggestion 1", "Suggestion 2", "Answer")
    ]
    assert (first[1].value, first[1].data_type, first[1].alignment.wrap_text) == ("=lamp()", "s", 1)
    assert first[2].value == "Lamps\nHome > Lamps" and second[1].value.endswith("[...]")
    (listed,) = review.data_validations.dataValidation
    assert listed.formula1 == "Taxonomy!$A$2:$A$7" and str(listed.sqref) == "E2:E3"
    assert review.freeze_panes == "A2"
    assert [row[2].value for row in taxonomy.rows][1:] == list(NAMES)


def test_every_way_to_answer_is_read(sheet):
    answers = read_review_sheet(sheet, TAXONOMY)
    assert labels_of(answers) == EXPECTED and answers["problem"].isna().all()
    assert answers.index.name == "sku"


@pytest.mark.parametrize("options", [{}, {"sep": ";", "encoding": "utf-8-sig"}, {"sep": "\t"}])
def test_a_csv_file_that_is_sorted_and_cut_is_read(sheet, options):
    table = pd.read_excel(sheet, dtype=str).iloc[:1:-1, ::-1]
    table.rename(columns=str.upper).to_csv(sheet.with_suffix(".csv"), index=False, **options)
    expected = dict(list(EXPECTED.items())[2:])
    assert labels_of(read_review_sheet(sheet.with_suffix(".csv"), TAXONOMY)) == expected


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize("kind", ["xlsx", "csv"])
def test_a_sheet_that_libreoffice_has_saved_is_read(sheet, kind, tmp_path):
    profile, folder = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", tmp_path / "back"
    command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", folder, sheet]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    assert labels_of(read_review_sheet(folder / f"round.{kind}", TAXONOMY)) == EXPECTED


def test_every_unusable_answer_is_named_and_none_is_guessed(clf, tmp_path):
    write_review_sheet(tmp_path / "round.xlsx", clf, ["lamp"] * 5)
    answers = read_review_sheet(fill_in(tmp_path / "round.xlsx", [*MISTAKES, 1]), TAXONOMY)
    assert labels_of(answers) == {0: None, 1: None, 2: None, 3: None, 4: "011"}
    for problem, hint in zip(answers["problem"], MISTAKES.values(), strict=False):
        assert hint in problem


def test_a_number_that_is_also_a_code_is_not_guessed(tmp_path):
    numbered = Hierarchy.from_codes({"1": "Lamps", "2": "Kites"}, widths=[1])
    clf = LocalPerNodeLinear(hierarchy=numbered).fit(["lamp", "kite"], ["1", "2"])
    write_review_sheet(tmp_path / "round.xlsx", clf, ["kite", "kite", "lamp"])
    answers = read_review_sheet(fill_in(tmp_path / "round.xlsx", [1, "#1", 1]), numbered)
    assert labels_of(answers) == {0: None, 1: "2", 2: "1"} and "#1" in answers["problem"][0]


def test_several_labels_come_back_as_sets(tmp_path):
    clf = LocalPerNodeLinear().fit(*bundles())
    write_review_sheet(tmp_path / "round.xlsx", clf, ["lamp bulb novel author"] * 2)
    file = fill_in(tmp_path / "round.xlsx", ["1, 2", "books; rag"])
    labels = read_review_sheet(file, clf.hierarchy_)["label"]
    assert labels.tolist() == [{"Books", "Home > Lamps"}, {"Books", "Toys > Dolls > Rag"}]
    assert set(clf.fit(["a", "b"], labels).hierarchy_.leaves) == set().union(*labels)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([10**17 + 1, 5]),
        pd.Index(["007", "=A1"], name="id"),
        pd.to_datetime(["2020-01-02 03:04", "2021-01-01 00:00"]),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2)], names=["shop", None]),
    ],
)
def test_the_rows_come_back_under_their_own_index(clf, index, tmp_path):
    write_review_sheet(tmp_path / "round.xlsx", clf, pd.Series(["lamp", "kite"], index))
    answers = read_review_sheet(fill_in(tmp_path / "round.xlsx", [1, 1]), TAXONOMY)
    assert answers.index.tolist() == index.tolist() and answers.index.names == index.names


def test_answers_are_never_overwritten_or_mismatched(clf, sheet, tmp_path):
    with pytest.raises(FileExistsError, match="holds answers"):
        write_review_sheet(sheet, clf, ["kite"])
    with pytest.raises(ValueError, match="repeats"):
        write_review_sheet(tmp_path / "new.xlsx", clf, pd.Series(["lamp", "kite"], [0, 0]))
    pd.read_excel(sheet).iloc[:, 1:].to_csv(tmp_path / "cut.csv", index=False)
    with pytest.raises(ValueError, match="Row number"):
        read_review_sheet(tmp_path / "cut.csv", TAXONOMY)


def test_fit_names_all_unknown_labels_at_once():
    with pytest.raises(ValueError, match=r"(?s)Lmaps.*Lamps.*Kytes.*Kites"):
        LocalPerNodeLinear(hierarchy=TAXONOMY).fit(["a", "b", "c"], ["Lmaps", "Toys", "Kytes"])


def test_a_damaged_cell_is_named(clf, tmp_path):
    write_review_sheet(tmp_path / "round.xlsx", clf, pd.Series(["lamp", "kite"], [1200, 5]))
    file = fill_in(tmp_path / "round.xlsx", ["#NAME?", 1])
    assert read_review_sheet(file, TAXONOMY)["problem"].notna().tolist() == [True, False]
    pd.read_excel(file, dtype=str).replace("1200", "1.200").to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match=r"'1\.200' under 'Row number'"):
        read_review_sheet(tmp_path / "a.csv", TAXONOMY)
