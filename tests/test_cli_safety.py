"""No command loses what its user typed, shows it to more people, or writes a formula."""

import os
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import fewlabel
from fewlabel.cli import main
from fewlabel.workflows import _output
from trees import NAMES, TRUTH, as_text, european, rows

LABEL = "label in.csv --target kind --method llgc --jobs 1"
COMMANDS = {
    "label": LABEL,
    "predict": "predict m in.csv",
    "proportions": "proportions in.csv --target kind --bag note --proportions shares.csv --jobs 1",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives a command's message if it fails, in which case it must have changed no file; or else None."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
        status = main(shlex.split(command))
        message = capsys.readouterr().err
        if status:
            assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before
        return message if status else None

    table = pd.DataFrame(rows()[1:], columns=rows()[0]).assign(note=[f"bag {row % 7}" for row in range(120)])
    table.to_csv("in.csv", index=False)
    pd.crosstab(table["note"], [NAMES[code] for code in TRUTH]).to_csv("shares.csv")
    assert run(f"{LABEL} --output first.csv --model m") is None
    return run


def load(path):
    if path.endswith(".csv"):
        return pd.read_csv(path, dtype=str)
    return pd.read_parquet(path) if path.endswith(".parquet") else pd.read_excel(path, engine="openpyxl")


def store(table, path):
    if path.endswith(".xlsx"):
        table.to_excel(path, index=False, engine="openpyxl")
    else:
        (table.to_csv if path.endswith(".csv") else table.to_parquet)(path, index=False)


def with_cell(table, column, row, value):
    table.loc[row, column] = value
    return table


EDITS = {
    "a new label": lambda t: with_cell(t, "kind", t["kind"].isna().idxmax(), "oak"),
    "a label moved": lambda t: t.assign(kind=t["kind"].shift(1)),
    "a label corrected": lambda t: with_cell(t, "kind", (t["kind"] == "ash").idxmax(), "elm"),
    "a prediction corrected": lambda t: with_cell(
        t, "kind_predicted", (t["kind_predicted"] == "ash").idxmax(), "elm"
    ),
    "a confidence typed": lambda t: with_cell(
        t.astype({"kind_confidence": str}), "kind_confidence", 5, "ash"
    ),
    "columns named like results": lambda t: t.assign(my_next="ash", my_suspect="no"),
    "a remark": lambda t: t.assign(remark=["check this", *[None] * (len(t) - 1)]),
    "a cell": lambda t: with_cell(t, "note", 50, "my own words"),
    "a row": lambda t: pd.concat([t, t[-1:]]),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize(
    ("command", "output"),
    [*((name, "out.csv") for name in COMMANDS), ("label", "out.xlsx"), ("predict", "out.parquet")],
)
def test_an_edited_output_is_not_replaced_unasked(run, command, output, edit):
    command = f"{COMMANDS[command]} --output {output}"
    assert run(command) is None
    store(EDITS[edit](load(output)), output)
    assert "--overwrite" in run(command)
    assert run(f"{command} --overwrite") is None


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx", "out.parquet"])
@pytest.mark.parametrize("command", ["label", "predict"])
def test_an_output_that_was_only_copied_or_sorted_is_replaced(run, command, output):
    Path("in.csv").write_text(european(rows()), encoding="utf-8")
    command = f"{COMMANDS[command]} --output {output}"
    for _ in range(2):
        assert run(command) is None
    shutil.move(shutil.copy(output, "copy"), output)
    assert run(command) is None
    if output != "out.csv":
        store(load(output).sort_values("kind_confidence"), output)
        assert run(command) is None


def test_an_untouched_output_gives_way_to_a_changed_input_that_has_its_labels(run):
    table = load("in.csv")
    store(
        pd.concat([with_cell(table, "note", table["kind"].notna().idxmax(), "typo mended"), table[-3:]]),
        "in.csv",
    )
    assert run(f"{LABEL} --output first.csv") is None
    store(with_cell(table, "kind", table["kind"].notna().idxmax(), None), "in.csv")
    assert "has labels that in.csv lacks (rows: 1)" in run(f"{LABEL} --output first.csv")
    for name, part in ("a.csv", table[:50]), ("b.csv", table[50:]):
        store(part.drop(columns="kind"), name)
        assert run(f"predict m {name} --output daily.csv") is None


def test_a_file_that_was_labelled_in_place_keeps_its_remarks(run):
    store(EDITS["a remark"](load("first.csv")), "first.csv")
    assert run("label first.csv --target kind --output first.csv --overwrite --method llgc") is None
    assert "was edited" in run(f"{LABEL} --output first.csv")


@pytest.mark.parametrize("column", ["kind_predicted", "kind_suspect", "kind_next"])
@pytest.mark.parametrize("options", ["", "--method poisson"])
def test_a_label_typed_among_the_results_is_not_lost(run, column, options):
    store(with_cell(load("first.csv"), column, 5, "birch"), "first.csv")
    assert "may have been corrected" in run(f"{LABEL} --output first.csv {options}")


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_rounds_may_alternate_between_two_workbooks_that_libreoffice_saves(run, tmp_path):
    def type_a_label(name):
        store(EDITS["a new label"](load(name)), name)
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", name]
        subprocess.run(command, check=True, capture_output=True)
        Path("saved", name).replace(name)

    assert run(f"{LABEL} --output a.xlsx") is None
    for source, output in ("a.xlsx", "b.xlsx"), ("b.xlsx", "a.xlsx"):
        type_a_label(source)
        assert run(f"label {source} --target kind --method llgc --output {output}") is None
    assert load("a.xlsx")["kind"].count() == load("in.csv")["kind"].count() + 2


def test_predict_names_a_category_whose_values_are_new(run, capsys):
    store(load("in.csv").assign(note=lambda table: table["note"].str.replace("bag", "sack")), "new.csv")
    assert main(shlex.split("predict m new.csv --output out.csv")) == 0
    assert "In 120 rows, column 'note' holds a value that the model does not know" in capsys.readouterr().out


def test_another_sheet_is_not_lost(run):
    assert run(f"{LABEL} --output out.xlsx") is None
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet("mine")["A1"] = "=1+1"
    book.save("out.xlsx")
    assert "was edited" in run(f"{LABEL} --output out.xlsx")


@pytest.mark.parametrize("content", [b"my notes\n", b"a,b\n1,2\n", bytes(range(256))])
@pytest.mark.parametrize(
    "option", ["--output mine.csv", "--output mine.xlsx", "--model mine", "--report mine"]
)
def test_a_file_of_someone_else_is_not_replaced_unasked(run, option, content):
    Path(option.split()[1]).write_bytes(content)
    command = f"label in.csv --target kind --output out.csv --jobs 1 {option}"
    assert "--overwrite" in run(command)
    assert run(f"{command} --overwrite") is None
    assert run(command) is None


def test_a_checkpoint_is_not_replaced_by_another_model(run):
    assert run("stream in.csv --target kind --model kept") is None
    assert "--overwrite" in run(f"{LABEL} --output out.csv --model kept")


def test_labels_that_are_saved_during_the_fit_are_kept(run, monkeypatch):
    write, edited = _output.write_table, as_text(rows(("a", "b", "c", "d")))
    monkeypatch.setattr(
        _output, "write_table", lambda *given: [Path("first.csv").write_text(edited)] and write(*given)
    )
    assert main(shlex.split(f"{LABEL} --output first.csv")) == 1
    assert Path("first.csv").read_text() == edited


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize(("given", "expected"), [(0o600, 0o600), (0o440, 0o640), (0o666, 0o644)])
@pytest.mark.posix
def test_outputs_are_no_more_readable_than_the_input(run, given, expected):
    usual = os.umask(0o022)
    try:
        Path("folder").mkdir(0o700)
        load("in.csv").to_parquet("folder/0.parquet")
        Path("first.csv").chmod(0o644)
        for path in "in.csv", "folder/0.parquet":
            Path(path).chmod(given)
        for command in [
            "label in.csv --target kind --output first.csv --model a --report b",
            f"{COMMANDS['predict']} --output c.xlsx",
            f"{COMMANDS['proportions']} --output d.parquet --model e",
            "stream in.csv --target kind --model f",
            "label folder --target kind --output g --model h",
        ]:
            assert run(command) is None
    finally:
        os.umask(usual)
    assert {
        mode(path) for path in ["first.csv", "a", "b", "c.xlsx", "d.parquet", "e", "f", "g/0.parquet"]
    } == {expected}
    assert (mode("g"), mode("h")) == (0o700, 0o600)


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        (("=1+1", "@sum(a1)", "-2+3"), ["'=1+1", "'@sum(a1)", "'-2+3"]),
        (("-1", "+5", "-"), ["-1", "+5", "-"]),
    ],
)
def test_no_added_cell_is_a_formula(run, capsys, labels, written):
    table = [[*row[:5], "=kind" if row[5] == "kind" else row[5]] for row in rows((*labels, ""))]
    Path("in.csv").write_text(as_text(table))
    options = "--target '=kind' --unlabeled ''"
    assert run(f"label in.csv {options} --output out.csv --model n --method llgc") is None
    assert run("predict n in.csv --output new.csv") is None
    assert main(shlex.split(f"stream in.csv {options} --model s")) == 0
    Path("stream.csv").write_text(capsys.readouterr().out)
    for name in "out.csv", "new.csv", "stream.csv":
        found = load(name)
        assert found["=kind"].dropna().tolist() == [row[5] for row in table[1:] if row[5]]
        assert set(found["'=kind_predicted"].dropna()) == set(written)
    copied = load("out.csv")
    store(copied.assign(**{"=kind": copied["=kind"].fillna(copied["'=kind_predicted"][:60])}), "out.csv")
    assert run(f"label out.csv {options} --output again.csv --model o --method llgc") is None
    assert (len(fewlabel.load("o").classes_), list(load("again.csv"))) == (3, list(copied))
