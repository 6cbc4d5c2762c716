"""`fewlabel label --check` and `fewlabel verify`, with files that a user has worked on in between."""

import json
import os
import shlex
import stat
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fewlabel.cli import main
from samples import blobs, keep_labels

NAMES = np.array(["ash", "elm", "=chêne", None])
X, TRUTH = blobs([150] * 3, columns=3, gap=4)
TABLE = pd.DataFrame(X.round(2)).add_prefix("x").assign(id=range(450), kind=NAMES[keep_labels(TRUTH, 6)])
LABEL = "label {} --target kind --output {} --method llgc --ignore id --jobs 1"
VERIFY = "verify out.csv --target kind"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives what a command printed, in a folder where out.csv has a check of 80 rows."""
    monkeypatch.chdir(tmp_path)

    def run(command, fails=False):
        before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
        try:
            status = main(shlex.split(command))
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        if fails:
            assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before
        return json.loads(out, parse_constant=pytest.fail) if "--json" in command else out + err

    TABLE.to_csv("in.csv", index=False)
    run(LABEL.format("in.csv", "out.csv") + " --check 80")
    return run


def answered(table=None):
    table = pd.read_csv("out.csv") if table is None else table
    return table.assign(kind=table["kind"].where(table["kind_check"].isna(), NAMES[TRUTH[table["id"]]]))


def figures(run, table, options=""):
    table.to_csv("edited.csv", index=False)
    return run(f"verify edited.csv --target kind --json {options}")


def test_a_check_of_every_row_gives_the_plain_counts(run):
    facts = run(LABEL.format("in.csv", "out.csv") + " --check 9999 --json")
    table, new = answered(), TABLE["kind"].isna()
    assert table["kind_check"].notna().equals(new)
    assert facts["check"] == (table["kind_check"].dropna().sort_values().index + 2).tolist()
    facts, right = figures(run, table), (table["kind_predicted"].str.lstrip("'") == table["kind"])[new]
    assert facts["accuracy_interval"] == pytest.approx([right.mean()] * 2)
    assert {name: each["count"] for name, each in facts["classes"].items()} == dict.fromkeys(NAMES[:3], 144)
    assert sum(facts["confusion"][name][name] for name in NAMES[:3]) == right.sum()
    accepted = table["kind_confidence"][new] >= facts["threshold"]
    assert accepted.mean() == facts["accepted_share"]
    assert right[accepted].mean() >= 0.95


def test_sorting_filtering_rounding_and_other_formats_change_no_figure(run):
    expected, table = figures(run, answered()), answered().sample(frac=1, random_state=0).round(2)
    assert (expected["checked"], expected["predicted_rows"], expected["notes"]) == (80, 432, [])
    table.to_csv("europe.csv", index=False, sep=";", decimal=",")
    table[table.columns[::-1]].to_parquet("reversed.parquet")
    table.replace({"=chêne": "'=chêne", "elm": " Elm"}).to_excel("book.xlsx", index=False)
    table.dropna(subset="kind_check")[["kind", "kind_checkplan"]].to_csv("least.csv", index=False)
    for name in "europe.csv", "reversed.parquet", "book.xlsx", "least.csv":
        assert run(f"verify {name} --target kind --json") | {"rows": 450} == expected


def test_the_checked_rows_become_labels_but_never_flatter_the_check(run):
    expected = figures(run, answered())
    facts = run(LABEL.format("edited.csv", "next.csv") + " --json")
    assert facts["labeled"] == 18 + 80
    assert (
        facts["columns"]["kind_check"] == facts["columns"]["kind_checkplan"] == "set aside: an earlier result"
    )
    later = run("verify next.csv --target kind --json")
    assert "have changed since the check was drawn" in later["notes"][0]
    assert later | {"notes": []} == expected
    assert "replaced" in run(LABEL.format("next.csv", "third.csv") + " --check 30")
    third = pd.read_csv("third.csv")
    assert list(third) == list(answered())
    assert third.dropna(subset="kind_check")["kind"].isna().tolist() == [True] * 30
    assert figures(run, answered(third))["predicted_rows"] == 432 - 80


def test_typed_answers_are_not_overwritten_and_two_files_can_take_turns(run):
    answered().to_csv("out.csv", index=False)
    assert "would be lost" in run(LABEL.format("in.csv", "out.csv") + " --check 80", fails=True)
    run(LABEL.format("out.csv", "next.csv") + " --check 20")
    run(LABEL.format("next.csv", "out.csv"))
    assert pd.read_csv("out.csv")["kind_check"].count() == 20


def test_blank_unsure_and_deleted_rows_are_counted_and_new_classes_named(run):
    table = answered()
    whole, marked = figures(run, table), table["kind_check"].dropna().sort_values().index
    table.loc[marked[:5], "kind"] = [None, "?", "unsure", "asch", "Asch"]
    facts = figures(run, table.drop(marked[5]), "--unlabeled unsure")
    assert (facts["checked"], facts["skipped"]) == (76, 4)
    assert np.ptp(facts["accuracy_interval"]) > np.ptp(whole["accuracy_interval"]) + 0.03
    assert "(checked rows: 2). Is it meant as 'ash'?" in facts["notes"][0]
    assert list(facts["classes"].values())[-1]["precision"] is None
    said = run("verify edited.csv --target kind --unlabeled unsure")
    assert all(part in said for part in ["Skipped: 4.", "no longer in the file", "Marked, but not labelled"])
    assert "stimated" not in said


def test_the_marker_of_the_first_command_still_means_unlabelled(run):
    TABLE.fillna("todo").to_csv("todo.csv", index=False)
    run(LABEL.format("todo.csv", "out.csv") + " --check 9 --unlabeled todo --overwrite")
    assert "None of the 9 marked rows has a label" in run(VERIFY, fails=True)


def test_the_level_and_the_wanted_accuracy_can_be_set(run):
    usual, surer = (figures(run, answered(), options) for options in ("", "--level 99% --accuracy 0.5"))
    assert np.ptp(surer["accuracy_interval"]) > 1.4 * np.ptp(usual["accuracy_interval"])
    assert surer["accepted_share"] == 1
    assert "between 0 and 1" in run(f"{VERIFY} --level 90", fails=True)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda table: table.drop(columns="kind_checkplan"), "holds no check"),
        (lambda table: table.assign(kind_checkplan=table["kind_checkplan"].str[:99]), "cut short"),
        (lambda table: table.assign(kind_check=81 - table["kind_check"]), "sorted apart"),
        (lambda table: pd.concat([table, table]), "twice"),
        (lambda table: table[:20], "deleted"),
    ],
)
def test_a_damaged_check_is_refused_with_its_cause(run, edit, message):
    edit(answered()).to_csv("out.csv", index=False)
    assert message in run(f"{VERIFY} --report page.html", fails=True)


def test_a_check_needs_predictions_in_one_file_and_spares_a_users_column(run):
    command = LABEL.format("in.csv", "new.csv") + " --check 5"
    TABLE.assign(kind=NAMES[TRUTH]).to_csv("in.csv", index=False)
    assert "no prediction to check" in run(command, fails=True)
    TABLE.assign(kind_check="mine").to_csv("in.csv", index=False)
    assert "overwrite your column 'kind_check'" in run(command, fails=True)
    TABLE.assign(kind=None).to_csv("in.csv", index=False)
    assert "no check was drawn" in run(command)
    Path("folder").mkdir()
    assert "single file" in run("label folder --target kind --output more --check 5", fails=True)


def test_a_workbook_highlights_the_rows_and_is_verified(run):
    expected = figures(run, answered())
    run(LABEL.format("in.csv", "out.xlsx") + " --check 80")
    book = openpyxl.load_workbook("out.xlsx")
    (rules,) = book.active.conditional_formatting
    assert "ISNUMBER($K2)" in rules.rules[0].formula[0]
    assert (book.active["K1"].value, book.active.auto_filter.ref) == ("kind_check", "A1:L451")
    for row, truth in zip(book.active.iter_rows(min_row=2), NAMES[TRUTH], strict=True):
        if row[10].value:
            row[4].value, row[4].data_type = truth, "s"
    book.save("out.xlsx")
    assert run("verify out.xlsx --target kind --json") == expected


@pytest.mark.posix
def test_the_report_replaces_only_a_report_and_is_as_private_as_the_table(run):
    answered().to_csv("out.csv", index=False)
    os.chmod("out.csv", 0o600)
    for _ in range(2):
        run(f"{VERIFY} --report page.html")
    assert "Measured accuracy" in Path("page.html").read_text(encoding="utf-8")
    assert stat.S_IMODE(os.stat("page.html").st_mode) == 0o600
    assert "--overwrite" in run(f"{VERIFY} --report in.csv", fails=True)
    assert "which is the table" in run(f"{VERIFY} --report out.csv --overwrite", fails=True)


def test_before_a_check_the_figures_are_called_estimates(run):
    command = "label in.csv --target kind --output new.csv --jobs 1"
    facts, said = run(f"{command} --json"), run(command)
    assert sum(each["expected"] for each in facts["expected_totals"].values()) == pytest.approx(432, abs=0.2)
    for name, each in facts["expected_totals"].items():
        assert each["expected_low"] < 144 < each["expected_high"]
        assert f"({each['expected_low']:.0f} to {each['expected_high']:.0f})  {name}" in said
    assert f"Estimated gain from the next 50 labels: roughly {100 * facts['next_gain']['gain']:.1f}" in said
    assert "None of this is measured" in said
    assert "run fewlabel verify (kind_check)" in run(f"{command} --check 50")
