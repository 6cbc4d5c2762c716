"""A labelling project: its steps, its file, and its exports."""

import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewlabel
from fewlabel.cli import main
from fewlabel.tables import Reading
from fewlabel.workflows import TargetOptions, VerifyOptions, verify
from fewlabel.workflows._target import Target
from fewlabel.workflows.project import Project, Views, _project
from fewlabel.workflows.project._answers import Answers
from fewlabel.workflows.project._learner import Learner
from samples import blobs

POINTS, CODES = blobs((40, 40, 40), columns=3, gap=6)
TRUTH = np.array(["ash", "elm", "oak"], object)[CODES]
TABLE = pd.DataFrame(POINTS.round(2), columns=list("abc")).assign(site=np.resize(["north", "south"], 120))
STORED = Path(__file__).with_name("projects")


class InThisProcess:
    """Saves starting a process for each test. test_app.py uses the real one."""

    def __init__(self, options, fingerprint, _):
        self.learner, self.lock = Learner(options, fingerprint), threading.Lock()

    def call(self, method, *arguments):
        with self.lock:
            return method(self.learner, *arguments)

    def close(self):
        pass


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_project, "LearnerProcess", InThisProcess)
    TABLE.to_csv("trees.csv", index=False)


def opened(table="trees.csv", **options):
    return Project(TargetOptions(table=Path(table), target="kind", **options))


def teach(project, rows=range(0, 120, 8)):
    for row in rows:
        project.label([row], TRUTH[row], is_new=True)
    assert project.wait(60)
    assert not project.error


def labels(project):
    return [
        project.answers.label_of(row) if code >= 0 else None for row, code in enumerate(project.answers.codes)
    ]


def finish_check(project):
    while card := Views(project).check()["card"]:
        project.answer(card["row"], TRUTH[card["row"]])


# ---- Steps


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["label", "rename", "merge"]), st.integers(0, 5), *[st.sampled_from("pqrs")] * 2
        )
    )
)
def test_steps_do_to_the_labels_what_they_would_to_a_list(steps):
    expected = ["p", "q", None, None, None, "p"]
    answers = Answers(Target(["p", "q"], np.array([0, 1, -1, -1, -1, 0]), []), "", [])
    for kind, row, old, new in steps:
        if kind == "label":
            answers.apply({"kind": kind, "rows": [row], "label": new})
            expected[row] = new
        elif old != new:
            answers.apply(
                {"kind": kind, "old": old, "new": new} | ({"description": ""} if kind == "rename" else {})
            )
            expected = [new if one == old else one for one in expected]
    assert answers.all_labels().target.y.tolist() == expected


def test_every_step_is_undone_in_turn_and_that_is_stored_too():
    with opened(classes=["ash,elm"]) as project:
        views, seen = Views(project), []
        for step in (
            lambda: project.label([0, 1], "ash", passed=[2]),
            lambda: project.label([5], "Oak ", is_new=True),
            lambda: project.skip(7),
            lambda: project.review(0, "ash", "elm"),
            lambda: project.rename("Oak", "oak", "a broad tree"),
            lambda: project.merge("elm", "oak"),
        ):
            seen.append((labels(project), dict(project.answers.classes), list(project.answers.skipped)))
            step()
        assert labels(project)[:6] == ["oak", "ash", None, None, None, "oak"]
        for before in seen[:0:-1]:
            project.undo(views.status()["undo"]["key"])
            assert (labels(project), project.answers.classes, list(project.answers.skipped)) == before
    with opened() as project:
        assert (labels(project), project.answers.classes) == seen[1][:2]
        assert Views(project).next_row()["card"]["row"] == 2


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda project: project.label([1, 0], "elm"), "has a label by now"),
        (lambda project: project.label([1], "gone"), "renamed or merged"),
        (lambda project: project.label([120], "ash"), "no such row"),
        (lambda project: project.label([-1], "ash"), "no such row"),
        (lambda project: project.label([1], " ", is_new=True), "needs a name"),
        (lambda project: project.add_classes({"fine": "", "?": ""}), "marks an unlabelled row"),
        (lambda project: project.rename("ash", "ELM", ""), "merge them"),
        (lambda project: project.merge("ash", None), "another class"),
        (lambda project: project.review(0, "elm", "ash"), "label has changed"),
        (lambda project: project.answer(1, "ash"), "no longer awaits"),
        (lambda project: project.undo(1), "nothing was undone"),
        (lambda project: project.draw_check(10), "no predictions"),
        (lambda project: project.draw_check(0), "size"),
    ],
)
def test_a_stale_or_wrong_step_is_refused_and_changes_nothing(step, message):
    with opened(classes=["ash,elm"], unlabeled=["?"]) as project:
        project.label([0], "ash")
        with pytest.raises(ValueError, match=message):
            step(project)
        assert len(project.store.steps()) == 2
        assert project.answers.counts.tolist() == [1, 0]


def test_the_same_command_does_not_bring_back_a_renamed_class():
    with opened(classes=["ash,elm"]) as project:
        project.rename("ash", "rowan", "")
    with opened(classes=["ash,elm,oak"]) as project:
        assert list(project.answers.classes) == ["rowan", "elm", "oak"]


def test_skipped_rows_come_last():
    TABLE[:3].to_csv("trees.csv", index=False)
    with opened() as project:
        views, seen = Views(project), []
        for _ in range(5):
            seen.append(views.next_row()["card"]["row"])
            project.skip(seen[-1])
        assert sorted(seen[:3]) == [0, 1, 2]
        assert seen[3:] == seen[:2]


def test_a_reviewed_label_is_not_raised_again():
    wrong = np.where(np.arange(120) < 10, np.roll(["ash", "elm", "oak"], 1)[CODES], TRUTH)
    TABLE.assign(kind=wrong).to_csv("trees.csv", index=False)
    with opened() as project:
        teach(project, [])
        found = Views(project).suspect(0)
        assert (found["card"]["label"], found["chances"][0][0]) == (wrong[0], TRUTH[0])
        assert found["card"]["doubt"] > 0.5
        assert next(one["label"] for one in found["neighbors"] if one["row"] > 9) == TRUTH[0]
        project.review(0, wrong[0], wrong[0])
        assert Views(project).status()["suspects"] == 9
    with opened() as project:
        teach(project, [])
        assert sorted(one.row for one in project.snapshot.suspects) == list(range(1, 10))


def test_the_grid_has_the_surest_rows_or_the_hits_and_forgets_no_exception():
    with opened() as project:
        teach(project)
        views = Views(project)
        cards = views.grid("elm")["cards"]
        rows, chances = ([card[key] for card in cards] for key in ("row", "chance"))
        assert set(TRUTH[rows[:20]]) == {"elm"}
        assert chances == sorted(chances, reverse=True)
        assert views.grid("elm", "NORTH th")["hits"] == 60 - 15
        project.label(rows[1:5], "elm", passed=rows[:1])
        assert not {card["row"] for card in views.grid("elm")["cards"]} & set(rows[:5])


# ---- The check


def test_a_check_hides_its_predictions_and_holds_the_model_still():
    with opened() as project:
        teach(project)
        views, before = Views(project), project.snapshot.estimate
        project.draw_check(30)
        assert views.check().keys() == {"card"}
        offered = [card["row"] for card in views.grid("elm", "th")["cards"]]
        assert not set(offered) & set(project.answers.checking.waiting)
        with pytest.raises(ValueError, match="under way"):
            project.draw_check(5)
        project.answer(views.check()["card"]["row"], None)
        finish_check(project)
        teach(project, [])
        result = views.check()["result"]
        assert (result["checked"], result["skipped"], result["current"]) == (29, 1, True)
        assert project.snapshot.estimate == before

        project.rename("elm", "elm", "")
        assert views.status()["measured"] == result["accuracy"]

        project.rename("elm", "a wych elm", "")
        teach(project, [])
        assert project.snapshot.labels == 15 + 29
        assert views.check()["result"]["accuracy"] == result["accuracy"]
        assert not views.check()["result"]["current"]
        files, notes = project.export()
        assert "earlier predictions" in notes[0]
        assert "earlier predictions" in Path(files["check"]).read_text()
        project.merge("ash", "oak")
        assert views.status()["check"] is None
        project.export()
        assert not Path(files["check"]).exists()


# ---- The file of answers


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.sample(frac=1, random_state=0),
        lambda table: pd.concat([table[60:61].assign(a=99).set_axis([500]), table.drop(index=[1, 2])]),
        lambda table: table.assign(more=range(120))[["more", "site", "c", "b", "a"]],
        lambda table: table.drop(columns="site"),
        lambda table: table.assign(a=table.a.map("{:.3f}".format)),
    ],
    ids=["sorted", "rows added and deleted", "column added", "column deleted", "numbers saved anew"],
)
def test_answers_follow_their_rows(change):
    with opened() as project:
        teach(project)
        before = dict(enumerate(labels(project)))
    (changed := change(TABLE)).to_csv("trees.csv", index=False)
    with opened() as project:
        assert labels(project) == list(map(before.get, changed.index))
        assert not project.journal.notes


def test_answers_to_changed_rows_are_set_aside_and_return():
    with opened() as project:
        teach(project, [0, 1, 2])
    table = TABLE.assign(kind=[None, "fir", *[None] * 118])
    table.loc[0, "a"] = 77
    table.to_csv("trees.csv", index=False)
    with opened() as project:
        assert labels(project)[:3] == [None, "fir", TRUTH[2]]
        assert "Answers for 2 rows are set aside" in project.journal.notes[0]
    TABLE.to_csv("trees.csv", index=False)
    with opened() as project:
        assert labels(project)[:3] == list(TRUTH[:3])


def test_rows_that_only_a_long_id_tells_apart_keep_their_answers_until_it_is_gone():
    table = TABLE.iloc[[0, 0, 0, 1]].assign(id=[f"1234567890123456789{at}" for at in range(4)])
    table.to_csv("trees.csv", index=False)
    with opened() as project:
        project.label([0], "first", is_new=True)
    table[::-1].to_csv("trees.csv", index=False)
    with opened() as project:
        assert labels(project) == [None, None, None, "first"]
    table[::-1].drop(columns="id").to_csv("trees.csv", index=False)
    with opened() as project:
        assert labels(project) == [None] * 4
        assert "'id'" in project.journal.notes[0]


def test_a_removed_class_returns_with_the_files_labels():
    with opened(classes=["ash,fir"]) as project:
        project.merge("fir", None)
    TABLE.assign(kind=["fir", *[None] * 119]).to_csv("trees.csv", index=False)
    with opened() as project:
        assert labels(project)[0] == "fir"


def test_each_sheet_has_its_own_answers_and_exports():
    with pd.ExcelWriter("trees.xlsx") as book:
        for sheet in "Jan", "Feb":
            TABLE.to_excel(book, sheet_name=sheet, index=False)
    outputs = []
    for sheet in "Jan", "Feb":
        with opened("trees.xlsx", reading=Reading(sheet=sheet)) as project:
            assert not project.answers.classes
            project.label([0], "ash", is_new=True)
            outputs.append(Path(project.export()[0]["output"]).name)
    assert "trees.xlsx.jan.kind.sqlite" in project.warnings[0]
    assert outputs == ["trees-labelled.xlsx", "trees-labelled-2.xlsx"]


@pytest.mark.posix
def test_the_file_is_private_and_serves_one_command():
    os.chmod("trees.csv", 0o600)
    with opened() as project:
        assert project.store.path.stat().st_mode & 0o077 == 0
        with pytest.raises(ValueError, match="open in another"):
            opened()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "not a database"),
        ("CREATE TABLE mine (x)", "not fewlabel's"),
        (
            f"CREATE TABLE x (x); PRAGMA application_id = {0x66776C62}; PRAGMA user_version = 2",
            "later release",
        ),
    ],
)
def test_another_file_in_its_place_is_left_alone(script, message):
    path = Path("trees.csv.kind.sqlite")
    if script:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
    else:
        path.write_text("my notes " * 100)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        opened()
    assert path.read_bytes() == before


def test_answers_of_the_first_format_open_whole():
    """The stored file has a step of every kind. It must never be made anew."""
    shutil.copytree(STORED / "v1", ".", dirs_exist_ok=True)
    with opened() as project:
        assert labels(project) == json.loads(Path("labels.json").read_text())
        assert project.answers.classes == {"ash": "", "elm": "", "oak": "a broad tree"}
        assert Views(project).check()["result"]["checked"] == 9


# ---- Exports


def test_an_export_is_what_the_command_writes():
    with opened() as project:
        teach(project)
        files, _ = project.export()
        Path("own").mkdir()
        TABLE.assign(kind=labels(project)).to_csv("own/trees.csv", index=False)
    main(
        [
            "label",
            "own/trees.csv",
            "--target",
            "kind",
            "--output",
            "own/out.csv",
            "--report",
            "own/r.html",
            "--model",
            "own/m",
        ]
    )
    assert Path(files["output"]).read_bytes() == Path("own/out.csv").read_bytes()
    assert Path(files["report"]).read_bytes() == Path("own/r.html").read_bytes()
    ours, theirs = (fewlabel.load(path).predict_proba(TABLE) for path in (files["model"], "own/m"))
    assert (ours == theirs).all()
    assert Path("trees.csv").read_bytes() == TABLE.to_csv(index=False).encode()


def test_verify_finds_in_an_export_what_the_page_showed():
    with opened() as project:
        teach(project)
        project.draw_check(25)
        finish_check(project)
        shown, (files, _) = Views(project).check()["result"], project.export()
    outcome = verify(VerifyOptions(table=Path(files["output"]), target="kind"))
    assert outcome.measured[0].accuracy_interval == shown["accuracy_interval"]
    assert not outcome.notes
    assert "Measured accuracy" in Path(files["check"]).read_text()


def test_an_export_replaces_only_its_own_unchanged_files():
    with opened() as project:
        project.label([0], "ash", is_new=True)
        (first, _), (second, _) = project.export(), project.export()
        assert first == second == {"output": str(Path("trees-labelled.csv").absolute())}
        Path(first["output"]).write_text("mine")
        assert project.export()[0]["output"].endswith("trees-labelled-2.csv")
    assert Path(first["output"]).read_text() == "mine"


def test_a_workbook_gets_only_the_changed_labels():
    TABLE.assign(kind=[None, None, "x", *[None] * 117]).to_excel("trees.xlsx", index=False)
    book = openpyxl.load_workbook("trees.xlsx")
    book.active["E3"] = '=IF(A3>1000,"giant","")'
    book.save("trees.xlsx")
    with opened("trees.xlsx") as project:
        project.rename("x", TRUTH[2], "")
        project.label([3], "=1+1", is_new=True)
        teach(project)
        sheet = openpyxl.load_workbook(project.export()[0]["output"]).active
    assert [cell.value for cell in sheet["E"][1:6]] == [
        TRUTH[0],
        book.active["E3"].value,
        TRUTH[2],
        "=1+1",
        None,
    ]
    assert sheet["E5"].data_type == "s"


def test_merged_labels_are_corrected_one_by_one():
    TABLE.assign(kind=["ash", *[None] * 119]).to_excel("trees.xlsx", index=False)
    book = openpyxl.load_workbook("trees.xlsx")
    book.active.merge_cells("E2:E4")
    book.save("trees.xlsx")
    with opened("trees.xlsx") as project:
        project.review(0, "ash", "elm", is_new=True)
        assert pd.read_excel(project.export()[0]["output"], engine="openpyxl").kind.dropna().tolist() == [
            "elm",
            "ash",
            "ash",
        ]


def test_given_labels_stay_as_they_are_and_a_name_that_the_encoding_lacks_goes_to_a_workbook():
    table = TABLE.assign(site="Bäume süß, größer", kind=["+ve", *[None] * 119])
    table.to_csv("trees.csv", index=False, encoding="cp1252")
    with opened(reading=Reading(encoding="cp1252")) as project:
        project.label([1], "=A1", is_new=True)
        assert pd.read_csv(project.export()[0]["output"], encoding="cp1252").kind[:2].tolist() == [
            "+ve",
            "'=A1",
        ]
        project.label(list(range(2, 120)), name := "\u0645\u06cc\u200c\u062e", is_new=True)
        assert pd.read_excel(project.export()[0]["output"], engine="openpyxl").kind[2] == name


def test_a_table_of_one_class_is_exported_and_a_change_to_its_file_is_noted():
    with opened() as project:
        project.label(list(range(120)), "ash", is_new=True)
        os.utime("trees.csv", (0, 0))
        files, notes = project.export()
    assert pd.read_csv(files["output"]).kind.tolist() == ["ash"] * 120
    assert "changed since it was opened" in notes[0]


@pytest.mark.parametrize(
    ("first", "answer", "expected"),
    [
        (pa.array([1], pa.int8()), "2", [1, 2]),
        (pa.array([1], pa.int8()), "007", ["1", "007"]),
        (pa.array([1.5]), "2.5", [1.5, 2.5]),
        (pa.array([True]), "false", [True, False]),
        (pa.array(["ash"]).dictionary_encode(), "elm", ["ash", "elm"]),
    ],
)
def test_a_typed_column_keeps_its_type_while_the_classes_fit(first, answer, expected):
    column = first.take(pa.array([0, *[None] * 119]))
    pq.write_table(pa.Table.from_pandas(TABLE).append_column("kind", column), "trees.parquet")
    with opened("trees.parquet") as project:
        project.label([1], answer, is_new=True)
        cells = pq.read_table(project.export()[0]["output"])["kind"].to_pylist()
    assert cells == expected + [None] * 118
    assert type(cells[1]) is type(expected[1])
