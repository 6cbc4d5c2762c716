"""`fewlabel label`, `predict` and `demo`, as their users run them."""

import csv
import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import fewlabel
from fewlabel.cli import main
from fewlabel.cli._arguments import METHODS
from fewlabel.columns import ColumnEncoder
from trees import ELM, NAMES, TRUTH, X, Y, as_text, edited, european, rows

LABEL = "label in.csv --target kind --output out.csv"
RESULTS = ["kind_predicted", "kind_confidence", "kind_suspect", "kind_next", "kind_unreached"]
EXPECTED = [NAMES[code] for code in TRUTH]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, with `content` as in.csv. Gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, content=None, fails=False):
        if content is not None:
            save("in.csv", content)
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        try:
            status = main(shlex.split(command))
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        if fails:
            assert (out, err.count("\n")) == ("", 1)
            assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        return out + err

    return run


def save(name, content):
    Path(name).write_bytes((as_text(content) if isinstance(content, list) else content).encode())


def cells(name="out.csv", **dialect):
    return list(csv.reader(io.StringIO(Path(name).read_bytes().decode(), newline=""), **dialect))


def column(name, file="out.csv"):
    header, *body = cells(file)
    return [row[header.index(name)] for row in body]


def trees():
    header, *body = rows()
    return pd.DataFrame(body, columns=header).astype(dict.fromkeys(header[1:4], float)).replace("", None)


def test_label_does_the_whole_job_and_keeps_every_cell(run):
    table = edited(ELM, 5, "ash", rows())
    for row in range(1, 121, 3):
        table[row][5] = table[row][5] or EXPECTED[row - 1]
    summary = json.loads(run(f"{LABEL} --json --next 7", table))
    assert [row[:-5] for row in cells()] == table
    assert cells()[0][-5:] == RESULTS
    assert column("kind_predicted") == EXPECTED
    assert all(0.5 < float(cell) <= 1 for cell in column("kind_confidence"))
    assert column("kind_suspect") == ["true" if row == ELM else "false" for row in range(1, 121)]
    ranks = {int(rank): row + 2 for row, rank in enumerate(column("kind_next")) if rank}
    assert [ranks[rank] for rank in range(1, 8)] == summary["next"]
    assert not any(table[line - 1][5] for line in ranks.values())
    assert (summary["rows"], summary["suspect"]) == (120, [ELM + 1])
    assert summary["columns"]["id"].startswith("set aside")
    assert sum(count["given"] for count in summary["classes"].values()) == summary["labeled"]
    low, high = summary["accuracy_interval"]
    assert 0.5 < low <= summary["estimated_accuracy"] <= high <= 1


@pytest.mark.parametrize("method", list(METHODS["label"])[1:])
def test_each_method_labels_and_its_model_predicts(run, method):
    run(f"{LABEL} --method {METHODS['label'][method]} --model m --jobs 1", edited(3, 1, ""))
    run("predict m in.csv --output new.csv")
    for file in "out.csv", "new.csv":
        assert np.mean(np.array(column("kind_predicted", file)) == EXPECTED) > 0.8
    assert sorted(int(rank) for rank in column("kind_next") if rank) == list(range(1, 21))


@pytest.mark.parametrize("method", list(METHODS["label"]))
def test_only_a_method_that_checks_labels_vouches_for_them(run, method):
    said = run(f"{LABEL} --method {method}", rows())
    checks = method in ("auto", "particles", "markov-lapsvm", "codebook")
    assert ("does not check" in said) != checks
    assert bool(re.search("looks? wrong", said)) == checks


def test_every_format_gives_the_same_result(run):
    run(f"{LABEL} --method llgc", rows())
    expected = pd.read_csv("out.csv")[RESULTS]
    save("europe.txt", "\ufeffTrees\r\n\r\n" + european(rows()))
    trees().replace({"kind": {"elm": " elm "}}).to_excel("in.xlsx", index=False)
    trees().to_parquet("in.parquet")
    for source, output, read in [
        ("europe.txt", "out.parquet", pd.read_parquet),
        ("in.xlsx", "out.xlsx", lambda path: pd.read_excel(path, engine="openpyxl")),
        ("in.parquet", "out.csv.gz", pd.read_csv),
    ]:
        run(f"label {source} --target kind --output {output} --method llgc")
        pd.testing.assert_frame_equal(read(output)[RESULTS], expected)


@pytest.mark.parametrize("labels", [pd.array([10, 9, 2, None], "Int8"), pd.array(["1", "2", "3", None])])
def test_predictions_have_the_type_of_the_labels(run, labels):
    trees().assign(kind=labels[Y]).to_parquet("in.parquet")
    run("label in.parquet --target kind --output out.parquet --method llgc")
    predicted = pd.read_parquet("out.parquet")["kind_predicted"]
    assert predicted.tolist() == labels[TRUTH].tolist()


def test_the_labelling_loop_from_no_label_at_all(run):
    said = run(f"{LABEL} --next 12 --model m", rows([""] * 4))
    assert "no label yet" in said
    assert not Path("m").exists()
    for _ in range(2):
        header, *body = cells()
        for row, truth in zip(body, EXPECTED, strict=True):
            row[5] = truth if row[-2] else row[5]
        save("out.csv", [header, *body])
        said = run("label out.csv --target kind --output out.csv --overwrite")
    assert "32 of them labelled" in said
    assert f"{', '.join(RESULTS)}: set aside, an earlier result" in said
    assert cells()[0] == rows()[0] + RESULTS
    assert column("kind_predicted") == EXPECTED


def test_repeating_the_first_command_keeps_labels_that_were_filled_in_since(run):
    command = f"{LABEL} --method llgc"
    run(command, rows(("ash", "elm", "", "")))
    run(command, rows())
    ranked = column("kind_next").index("1") + 1
    save("out.csv", edited(ranked, 5, "oak", cells()))
    assert "would be lost" in run(command, fails=True)
    run("label out.csv --target kind --output in.csv --method llgc --overwrite")
    run(command)  # the input has that label now
    save("out.csv", edited(column("kind_next").index("1") + 1, 5, "oak", cells()))
    run(f"{command} --overwrite")
    assert column("kind").count("oak") == 1


def test_repeating_the_first_command_keeps_a_corrected_label(run):
    table = [[*row[:5], label] for row, label in zip(rows(), ["kind", *EXPECTED], strict=True)]
    run(LABEL, edited(ELM, 5, "ash", table))
    save("out.csv", edited(ELM, 5, "elm", cells()))
    assert "would be lost" in run(LABEL, fails=True)
    run(LABEL, edited(ELM, 5, "elm", table))


@pytest.mark.parametrize(
    ("output", "read"),
    [
        ("out.csv", cells),
        ("out.xlsx", lambda name: list(openpyxl.load_workbook(name).active.values)),
        ("out.parquet", lambda name: pd.read_parquet(name).to_numpy()),
    ],
)
def test_the_summary_numbers_rows_as_the_output_does(run, output, read):
    header, *body = edited(1, 4, "two\nlines")
    said = run(f"{LABEL} --output {output} --method llgc --json", [["Trees"], header, [], *body])
    written = read(output)
    assert [int(written[row - 1][-2]) for row in json.loads(said)["next"]] == list(range(1, 21))


def test_a_fully_labelled_table_is_checked_and_its_accuracy_estimated(run):
    table = [[*row[:5], label] for row, label in zip(rows(), ["kind", *EXPECTED], strict=True)]
    said = run(LABEL, edited(ELM, 5, "ash", table))
    assert "Estimated accuracy on new rows" in said
    assert f"(kind_suspect): row {ELM + 1}." in said


def test_rows_that_no_label_speaks_for_are_marked_counted_and_cautioned(run):
    table = rows() + [[f"{row:05}", "", "", "", "", ""] for row in range(120, 150)]
    facts = json.loads(run(f"{LABEL} --json", table))
    marked = np.array(column("kind_unreached")) == "true"
    assert marked[120:].all()
    assert facts["unreached"] == marked.sum() < 40
    said = run(LABEL)
    assert f"(kind_unreached): {marked.sum()}." in said
    assert re.findall("^Caution: (.*)", said, re.MULTILINE) == facts["cautions"] != []


def test_predict_marks_rows_that_no_label_speaks_for(run):
    run(f"{LABEL} --model m", rows())
    said = run("predict m in.csv --output new.csv", [*rows()[:9], ["00999", "", "", "", "", ""]])
    assert cells("new.csv")[0][6:] == [*RESULTS[:2], "kind_unreached"]
    assert column("kind_unreached", "new.csv") == ["false"] * 8 + ["true"]
    assert "(kind_unreached): 1." in said


def test_columns_to_ignore_may_be_listed_with_commas(run):
    said = run(f"{LABEL} --method llgc --json --ignore id,note --ignore a,b", edited(0, 1, "a,b"))
    assert list(json.loads(said)["columns"]) == ["mass", "girth"]


def test_no_label_among_repeated_rows_gives_no_warning(run):
    table = rows([""] * 4)
    assert run(LABEL, [row[1:4] + row[5:] for row in table + table[1:9]]).startswith("Read 128 rows")


def test_one_class_gets_only_suggestions(run):
    assert "only one class, 'ash'" in run(LABEL, rows(("ash", "", "", "")))
    assert set(column("kind_predicted")) == {""}
    assert {EXPECTED[row] for row, rank in enumerate(column("kind_next")) if rank} >= {"elm", "chêne"}


def test_running_again_changes_nothing_even_with_results_moved_or_deleted(run):
    run(f"{LABEL} --method llgc", rows())
    first = pd.read_csv("out.csv", dtype=str)
    run(f"{LABEL} --method llgc", [[row[6], *row[:6], row[7]] for row in cells()])
    pd.testing.assert_frame_equal(pd.read_csv("out.csv", dtype=str), first, check_like=True)


def test_columns_that_are_not_learned_from_keep_their_numbers_too(run):
    table = [[*row, f"1.{i % 11}"] for i, row in enumerate(rows(("1", "2", "3", "")))]
    run(
        "label in.csv --target kind --output o.parquet --ignore mass --ignore v --method llgc",
        edited(0, 6, "v", table),
    )
    types = pd.read_parquet("o.parquet").select_dtypes("number")
    assert {"mass", "kind", "kind_predicted"} <= set(types)
    assert "v" not in types  # 1.1 and 1.10 differ


def test_a_file_without_a_header_gets_one(run):
    command = "label in.csv --no-header --target 6 --ignore 5 --output out.csv --method llgc"
    run(command, rows()[1:])
    assert column("column6_predicted") == EXPECTED
    first = cells()
    run(command, first)
    assert cells() == first


@pytest.mark.parametrize(
    "labels", [("EU", "NA", "nan", ""), ("1.0", "-1.0", "10.0", ""), ("01", "1", "2", "")]
)
def test_classes_keep_their_spelling_through_a_model(run, labels):
    run(f"{LABEL} --method llgc --model m", rows(labels))
    run("predict m in.csv --output new.csv")
    for file in "out.csv", "new.csv":
        assert column("kind_predicted", file) == [labels[code] for code in TRUTH]


def test_the_report(run):
    run(f"{LABEL} --report report.html", rows(("<b>ash</b>", "elm", "oak", "")))
    page = Path("report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;ash" in page
    assert "<b>ash" not in page


def test_predict_reads_columns_as_the_model_did(run):
    grades = ["007", "7", "x"]
    table = [[f"{i:04}", grades[i % 3], i % 2, NAMES[i % 3] * (i < 30)] for i in range(90)]
    run(f"{LABEL} --model m", [["id", "grade", "even", "kind"], *table])
    run("predict m in.csv --output out.csv --overwrite", "Title\nEven;extra;GRADE\n1;a;7\n;b;7\n")
    assert [row[3] for row in cells(delimiter=";")[2:]] == ["elm", "elm"]
    assert "Did you mean 'grades'" in run("predict m in.csv --output x.csv", "even,grades\n1,7\n", fails=True)
    assert "takes numbers" in run("predict m in.csv --output x.csv", "even,grade\na,7\nb,7\n", fails=True)
    assert "would replace m" in run("predict m in.csv --output m", fails=True)


def test_without_a_header_predict_takes_rows_with_or_without_their_labels(run):
    table = [[row[5], *row[1:5]] for row in rows()[1:]]
    run("label in.csv --no-header --target 1 --ignore 5 --output out.csv --method llgc --model m", table)
    command = "predict m in.csv --output new.csv"
    assert "Add --no-header" in run(command, fails=True)
    for content in table, [row[1:] for row in table], cells():
        run(f"{command} --no-header --overwrite", content)
        assert column("column1_predicted", "new.csv") == EXPECTED
    assert "It has 6" in run(f"{command} --no-header --overwrite", [[1, *row] for row in table], fails=True)


def test_predict_with_models_from_python(run):
    frame = trees().drop(columns="kind").assign(tall=X[:, 0] > 0)
    pipeline = make_pipeline(ColumnEncoder(), fewlabel.LLGC())
    for model, table in (pipeline, frame), (fewlabel.LLGC(), pd.DataFrame(X, columns=list("abc"))):
        fewlabel.save(model.fit(table, Y), "m")
        table.iloc[:, ::-1].to_csv("in.csv", index=False)
        run("predict m in.csv --output out.csv")
        confidence = pd.read_csv("out.csv")["class_confidence"]
        np.testing.assert_allclose(confidence, model.predict_proba(table).max(axis=1), atol=6e-4)
    fewlabel.save(fewlabel.LLGC().fit(X, Y), "m")
    run("predict m in.csv --output out.csv --no-header", X.tolist())
    assert column("class_predicted") == list(map(str, TRUTH))
    assert "3 columns" in run("predict m in.csv --output x.csv", rows(), fails=True)
    assert "line 2 has none" in run("predict m in.csv --output x.csv", "a,b,c\n1,,3\n", fails=True)


def test_predict_names_what_is_wrong_with_a_model(run):
    words = make_pipeline(CountVectorizer(), fewlabel.NaiveBayesEM()).fit(["tall", "low"], [0, 1])
    for model, message in [
        (fewlabel.LLGC(), "no fitted classifier"),
        (ColumnEncoder().fit(trees()), "no fitted classifier"),
        (words, "not fitted on a table"),
    ]:
        fewlabel.save(model, "m")
        assert message in run("predict m in.csv --output out.csv", rows(), fails=True)


@pytest.mark.parametrize(
    ("options", "content", "message"),
    [
        ("--target knid", rows(), "Did you mean 'kind'"),
        ("--target ash", rows(), "no column named 'ash'"),
        ("--target 6", rows()[1:], "--no-header"),
        ("--ignore hieght", rows(), "Did you mean 'height'"),
        ("", edited(0, 4, "kind_confidence"), "overwrite your column"),
        ("", [["x", "kind"], [1, "a"], [2, "a"]], "Every row"),
        ("--method llgc --ignore height,mass,girth,note", rows(), "fewlabel: The table has no column"),
        ("--output in.csv", rows(), "--overwrite"),
        ("--model in.csv --overwrite", rows(), "would replace in.csv"),
        ("--report out.csv", rows(), "would replace out.csv"),
        ("--report r.html --method llgc", rows(), "--method auto"),
        ("--output out.xls", rows(), "not supported"),
        ("--output no/out.csv", rows(), "folder"),
        ("--output -", rows(), "name a file"),
        ("--bogus", rows(), "See fewlabel label --help"),
        ("--output .", rows(), "regular"),
        ("--scheduler x --method llgc", rows(), "single file"),
        ("--sheet one", rows(), "Excel"),
        ("--method best", rows(), "llgc"),
        ("--seed -1", rows(), "whole number"),
        ("--jobs 0", rows(), "--jobs"),
        ("--encoding klingon", rows(), "unknown encoding"),
        ("", None, "in.csv: No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_is_one_line_and_writes_nothing(run, options, content, message):
    assert message in run(f"{LABEL} {options}", content, fails=True)


def test_a_long_list_in_the_summary_is_cut_short(run):
    table = [["x", "kind"], *([i + 0.5, f"c{i // 4}" * (i % 2)] for i in range(140))]
    assert "and 5 more, which --json lists" in run(f"{LABEL} --method llgc", table)
    assert len(json.loads(run(f"{LABEL} --method llgc --json"))["classes"]) == 35


def test_a_table_without_a_label_column_gets_one(run):
    table = [row[:5] for row in rows()]
    assert "no column 'kind', so the output has a new one" in run(LABEL, table)
    assert cells()[0] == [*rows()[0], *RESULTS]
    assert (set(column("kind")), sum(map(bool, column("kind_next")))) == ({""}, 20)
    run(LABEL)
    save("out.csv", edited(1, 5, "ash", cells()))
    assert "would be lost" in run(LABEL, fails=True)


def test_the_output_obeys_the_encoding_and_the_decimal_mark(run):
    trees().to_parquet("in.parquet")
    run("label in.parquet --target kind --output out.csv --encoding cp1252 --decimal , --method llgc")
    written = pd.read_csv("out.csv", encoding="cp1252", decimal=",")
    assert written["kind_predicted"].tolist() == EXPECTED
    assert (written["height"].tolist(), written["kind_confidence"].dtype) == (
        trees()["height"].tolist(),
        float,
    )
    assert "ascii text cannot" in run(
        "label in.parquet --target kind --output o.csv --encoding ascii", fails=True
    )


def test_a_label_cannot_upset_the_terminal(tmp_path):
    save(tmp_path / "in.csv", rows(("\x1b[2Jash", *NAMES[1:], "")))
    command = [sys.executable, "-m", "fewlabel", *LABEL.split(), "--method", "llgc"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert rb"ch\xeane" in result.stdout
    assert rb"\x1b[2Jash" in result.stdout
    assert result.stderr == b""


@pytest.mark.parametrize("command", ["label", "verify", "predict", "proportions"])
def test_the_manual_names_every_option(run, command):
    manual = (Path(__file__).parent.parent / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^  (--[a-z-]+)", run(f"{command} --help"), re.MULTILINE)) <= set(
        re.findall(r"--[a-z-]+", manual)
    )


def test_the_demo_beats_its_baseline_and_its_interval_holds(run):
    baseline, ours = map(float, re.findall(r"^  ([\d.]+)%", shown := run("demo"), re.MULTILINE))
    low, high = map(float, re.search(r"\((\d+)% to (\d+)%\)", shown).groups())
    assert ours > baseline + 5
    assert low <= ours <= high
