"""`fewlabel stream`, in this process for what it computes and as a child for pipes and signals."""

import csv
import gzip
import io
import json
import os
import queue
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fewlabel
import samples
import stored_models
from fewlabel.cli import main
from fewlabel.storage import read_about
from fewlabel.tables import RowReader
from fewlabel.workflows.stream import _label, _learner
from fewlabel.workflows.stream._learner import READINGS

STREAM = "stream --target kind --model m --method lvq"
NAMES = np.array(["ash", "elm", "oak"])
X, TRUTH = samples.blobs((100, 100, 100), columns=3)
TABLE = pd.DataFrame(X.round(2), columns=["a", "b", "c"]).assign(
    kind=np.where(np.arange(len(X)) % 4, "", NAMES[TRUTH])
)
LINES = TABLE.to_csv(index=False, lineterminator="\n").splitlines(keepends=True)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command on some input in an empty folder. Gives its standard output and error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_learner, "READINGS", (1, 2, 8, 32))

    def run(content, command=STREAM, fails=False):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        content = content if isinstance(content, bytes) else "".join(content).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        status = main(shlex.split(command))
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return out, err

    return run


def frame(text, **options):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False, **options)


def beliefs(path):
    return fewlabel.load(path).predict_proba(TABLE[["a", "b", "c"]])


@pytest.mark.parametrize("method", ["codebook", "lvq"])
def test_rows_pass_through_with_predictions_and_predict_takes_the_model(run, method):
    out, err = run(LINES, f"stream --target KIND --model m --method {method} --jobs 1 --seed 3")
    assert [line.rsplit(",", 2)[0] for line in out.splitlines()] == [line.strip() for line in LINES]
    result = frame(out)
    assert (result.kind_predicted[100:] == NAMES[TRUTH[100:]]).mean() > 0.97
    assert result.kind_confidence[1:].astype(float).between(1 / 3, 1).all()
    right = (result.kind == result.kind_predicted)[result.kind != ""].mean()
    assert "Read 300 rows: 75 labelled, 0 bad." in err
    assert f"{right:.1%}" in err
    TABLE[["c", "b", "a"]].to_csv("new.csv", index=False)
    run("", "predict m new.csv --output out.csv")
    assert (pd.read_csv("out.csv").kind_predicted == NAMES[TRUTH]).mean() > 0.97


@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz", "in.xlsx", "in.parquet"])
def test_a_named_file_of_any_format_streams_as_its_text_does(run, name):
    getattr(TABLE, {"xlsx": "to_excel", "parquet": "to_parquet"}.get(name[3:], "to_csv"))(name, index=False)
    piped, named = run(LINES)[0], run("", f"{STREAM} --model named {name}")[0]
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(out)) for out in (piped, named)))


def test_a_cut_gzip_file_is_an_error(run):
    Path("in.gz").write_bytes(gzip.compress("".join(LINES).encode())[:-20])
    assert "cannot be read to its end" in run("", f"{STREAM} in.gz", fails=True)[1]


def test_a_stream_without_a_header_resumes_only_with_as_many_columns(run):
    command = "stream --no-header --target 4 --model m --json"
    assert json.loads(run(LINES[1:], command)[1])["labeled"] == 75
    assert "4 columns" in run([f"1,{line}" for line in LINES[1:]], command, fails=True)[1]


def test_a_header_is_never_learned_as_a_row(run):
    command = "stream --no-header --target 4 --model m"
    TABLE.to_parquet("named.parquet")
    assert "Leave out --no-header" in run("", f"{command} named.parquet", fails=True)[1]

    Path("bare.csv").write_text("".join(LINES[1:]))
    for earlier in "out.csv", "out.parquet":
        run("", f"label bare.csv --no-header --target 4 --method llgc --output {earlier}")
        summary = json.loads(run("", f"{command}{earlier} {earlier} --json")[1])
        assert (summary["rows"], summary["classes"]) == (300, NAMES.tolist())
        assert list(summary["columns"]) == ["column1", "column2", "column3"]


def test_a_row_is_predicted_before_its_label_is_learned(run):
    out, _ = run("x,kind\n1,ash\n9,elm\n9,\n20,oak\n20,\n")
    assert frame(out).kind_predicted.tolist() == ["", "ash", "elm", "elm", "oak"]


def test_batches_checkpoints_and_restarts_change_nothing(run, monkeypatch):
    whole, _ = run(LINES)
    monkeypatch.setattr(_label, "_CHUNK", 777)
    assert run(LINES, f"{STREAM} --model cut --checkpoint 0")[0] == whole
    for start, stop in (1, 6), (6, 20), (20, 150), (150, None):
        _, err = run(LINES[:1] + LINES[start:stop], f"{STREAM} --model resumed")
    assert "after 149 rows" in err
    assert_array_equal(beliefs("cut"), beliefs("m"))
    assert_array_equal(beliefs("resumed"), beliefs("m"))
    assert read_about("resumed")["stream"]["first_rows"] == []


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("1,2\n", "2 fields, but there are 4 columns"),
        ("1,2,3,ash,5\n", "5 fields"),
        ("1,oops,3,yew\n", "'oops' in column 'b' is no number"),
        ("1,inf,3,ash\n", "'inf' in column 'b'"),
        ('1,"2,3,ash\n', "its quotation marks do not match"),
        ("1,2,3,\udcff\n", "not utf-8 text"),
    ],
)
def test_a_bad_row_is_reported_kept_and_not_learned(run, bad, cause):
    clean, _ = run(LINES, f"{STREAM} --model clean --json")
    content = "".join([*LINES[:99], bad, *LINES[99:]]).encode(errors="surrogateescape")
    out, err = run(content, f"{STREAM} --json")
    results = [json.loads(line) for line in out.splitlines()]
    fault = results.pop(98)
    assert (fault["line"], fault["predicted"], cause in fault["error"]) == (100, None, True)
    assert f"line 100: {cause}" in err
    assert json.loads(err[err.index("{") :])["bad"] == 1
    assert [row["confidence"] for row in results] == [
        json.loads(row)["confidence"] for row in clean.splitlines()
    ]
    assert_array_equal(beliefs("m"), beliefs("clean"))


def test_a_word_in_the_first_row_does_not_make_its_column_text(run):
    _, err = run([LINES[0], "oops,2,3,ash\n", *LINES[1:]])
    assert err.count("line 2: 'oops' in column 'a'") == 1
    assert read_about("m")["columns"]["a"] == "number"


def test_an_impossible_date_is_reported_and_read_as_missing(run):
    days = pd.date_range("2020-01-01", periods=len(TABLE)).astype(str).tolist()
    days[200] = "2020-13-45"
    out, err = run(TABLE.assign(day=days).rename(columns={"day": "self"}))
    assert "line 202: '2020-13-45' is unlike the rest of column 'self'" in err
    assert np.flatnonzero(frame(out).kind_predicted == "").tolist() == [0]


def test_a_word_that_recurs_among_numbers_is_a_gap(run):
    out, err = run(
        TABLE.astype({"b": object}).assign(b=lambda table: table.b.mask(table.index % 9 == 8, "refused"))
    )
    assert err.count("'refused' recurs among numbers") == 1
    assert (frame(out).kind_predicted[32:] != "").all()


odd_cells = st.sampled_from(
    [
        "",
        "1",
        "2.5",
        "-7",
        "1e99",
        "1e308",
        "inf",
        "NA",
        "x",
        "a b c",
        "5 kg",
        "1e999 kg",
        "2020-01-02",
        "12:30",
        "007",
        "true",
        '"',
        "\0",
    ]
)


@settings(max_examples=12)
@given(st.lists(st.tuples(odd_cells, odd_cells, st.sampled_from(["", "p", "q"])), min_size=1, max_size=12))
def test_no_cell_stops_the_stream(run, rows):
    Path("m").unlink(missing_ok=True)
    out, _ = run(["a,b,kind\n", *(",".join(row) + "\n" for row in rows)], f"{STREAM} --json")
    assert all(0 < (json.loads(line)["confidence"] or 1) <= 1 for line in out.splitlines())


def test_files_as_people_save_them_give_the_same_predictions(run):
    clean = frame(run(LINES)[0]).kind_predicted.tolist()
    european = [line.replace(",", ";").replace(".", ",").replace("\n", "\r\n") for line in LINES]
    variants = {
        "european": ["\ufeffTrees;;;\r\n", ";;;\r\n", *european[:50], "\r\n", european[0], *european[50:]],
        "spaced": [line.replace(",", ", ") for line in [*LINES[:50], LINES[0], *LINES[50:]]],
        "wrapped": ["Trees, by height\n", '"a\n(m)",b,c,kind\n', *LINES[1:]],
        "quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).rstrip(),
        "marked": TABLE.replace("", "NA").to_csv(index=False, sep="\t"),
    }
    for (name, content), delimiter in zip(variants.items(), ";,,,\t", strict=True):
        out, _ = run(content, f"{STREAM} --model {name}")
        assert frame(out, sep=delimiter).kind_predicted.tolist() == clean, name
    out, _ = run(LINES[1:], "stream --target 4 --model bare --no-header --method lvq")
    assert frame(out, header=None)[4].tolist() == clean


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("values", [["red", "green", "blue"], [0.0, 5.0, -5.0]])
def test_categories_gaps_and_values_that_the_first_rows_lack_are_learned(run, values, late):
    telling = np.array(values, object)[TRUTH]
    if late:
        telling[:40] = "grey" if isinstance(values[0], str) else 1.0
    noise = np.where(np.arange(len(X)) % 3, np.random.default_rng(0).random(len(X)), np.nan)
    table = pd.DataFrame({"id": range(len(X)), "noise": noise, "telling": telling, "truth": NAMES[TRUTH]})
    out, err = run(table.assign(kind=table.truth.where(table.id % 2 == 0)), f"{STREAM} --ignore truth")
    assert (frame(out).kind_predicted == table.truth)[200:].mean() > 0.95
    assert list(read_about("m")["columns"]) == ["noise", "telling"]
    assert "0 bad" in err


@pytest.mark.parametrize("stops", [[20], [3, 20, 25]])
def test_a_checkpoint_holds_no_cell_of_a_column_that_was_set_aside(run, monkeypatch, stops):
    monkeypatch.setattr(_learner, "READINGS", READINGS)
    table = TABLE.assign(email=[f"user{row}@example.org" for row in range(len(TABLE))])
    for start, stop in pairwise([0, *stops, len(TABLE)]):
        run(table[start:stop])
        assert b"@example" not in Path("m").read_bytes()
    run(table, f"{STREAM} --model unbroken")
    assert_array_equal(beliefs("m"), beliefs("unbroken"))


def test_a_column_that_was_set_aside_too_early_is_taken_up_after_a_restart(run, monkeypatch):
    monkeypatch.setattr(_learner, "READINGS", READINGS)
    table = TABLE.assign(shop=[f"s{row % 12}x" for row in range(len(TABLE))])
    assert "shop: set aside" in run(table[:8])[1]
    assert "shop: category, 12 values" in run(table[8:])[1]


def test_a_named_file_in_a_code_page_is_read_and_written_in_it(run):
    Path("in.csv").write_bytes("".join(LINES).replace("oak", "chêne").encode("cp1252"))
    command = [sys.executable, "-m", "fewlabel", *shlex.split(STREAM), "in.csv"]
    result = subprocess.run(command, capture_output=True, check=True)
    assert set(frame(result.stdout.decode("cp1252")).kind_predicted) == {"", "ash", "elm", "chêne"}
    assert b"cp1252" in result.stderr


def test_a_decimal_mark_that_had_to_be_assumed_is_reported(run):
    content = "x;kind\n1,250;ash\n9,500;elm\n"
    assert run(content)[1].count("',' is taken for the decimal mark") == 1
    assert "decimal mark" not in run(content, f"{STREAM} --model told --decimal .")[1]


def test_half_life_follows_a_drift(run):
    table = pd.concat([TABLE.assign(kind=NAMES[TRUTH])] * 3 + [TABLE.assign(kind=NAMES[TRUTH - 1])])
    results = [
        frame(run(table, f"{STREAM} {more}")[0]) for more in ("--model a", "--model b --half-life 100")
    ]
    never, forgetting = ((one.kind == one.kind_predicted)[-100:].mean() for one in results)
    assert never + 0.1 < forgetting > 0.9


def test_markers_are_unlabelled_unless_others_are_named(run):
    signs = TABLE.assign(kind=np.where(TRUTH == 0, "-1", "1"))
    out, err = run(signs, f"{STREAM} --model doubt", fails=True)
    assert "only -1 and 1" in err
    assert (frame(out).kind_predicted[20:] == "").all()
    run(signs, f"{STREAM} --unlabeled ''")
    out, _ = run(signs.replace("1", "1.0"))  # the choice is kept with the model
    assert (frame(out).kind_predicted == signs.kind).mean() > 0.95
    out, _ = run("x,kind\n1,nan\n9,todo\n1,\n", f"{STREAM} --model named --unlabeled todo")
    assert frame(out).kind_predicted.tolist() == ["", "nan", "nan"]


def test_a_resumed_stream_finds_its_columns_by_name(run):
    run(TABLE[:100])
    shutil.copy("m", "other")
    run(TABLE[100:])
    run(TABLE[100:][["kind", "c", "b", "a"]].assign(extra=1), "stream --target kind --model other")
    assert_array_equal(beliefs("other"), beliefs("m"))


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        (LINES, "--model new --target kinds", "Did you mean 'kind'"),
        (LINES, "--target a", "m predicts 'kind'"),
        (LINES, "--method codebook", "another --method"),
        (LINES, "--ignore a", "cannot be ignored now"),
        (["a,b,kind\n1,2,ash\n"], "", "no column named 'c'"),
        (LINES, "--model notes", "not a fewlabel model"),
        (LINES, "--model python", "not written by fewlabel stream"),
        (LINES, "--model absent/m", "does not exist"),
        (['a,kind,"b\n', *LINES[1:]], "--model new", "quotation marks do not match"),
        (gzip.compress("".join(LINES).encode(), mtime=0), "--model new", "gzipped"),
        ([], "--model new", "holds no table"),
        ("".join(LINES).encode("utf-16"), "--model new", "--encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_and_changes_no_file(run, content, more, message):
    run(LINES[:9])
    Path("notes").write_text("mine")
    fewlabel.save(fewlabel.OnlineLVQ(), "python")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    out, err = run(content, f"{STREAM} {more}", fails=True)
    assert (out, message in err) == ("", True), err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("kept", sorted(stored_models.FOLDER.glob("stream-v*")), ids=lambda path: path.stem)
def test_a_kept_checkpoint_resumes(run, kept):
    shutil.copy(kept, "m")
    out, _ = run(stored_models.STREAM_ROWS)
    assert frame(out).kind_predicted.tolist() == ["ash", "elm", "ash", "elm"]
    assert read_about("m")["stream"]["rows_read"] == 8


cells = st.text(st.sampled_from('ab é,"\n'), max_size=5).map(lambda text: f"{text}x")


@given(st.lists(st.tuples(cells, cells), max_size=8), st.sampled_from(["\n", "\r\n"]), st.integers(1, 9))
def test_any_cutting_of_valid_text_gives_its_rows(rows, newline, size):
    text = io.StringIO()
    csv.writer(text, lineterminator=newline).writerows([("Trees", "2020"), ("kind", "a\nnote"), *rows])
    data, reader = text.getvalue().encode(), RowReader("kind", True, "utf-8")
    found = [row for at in range(0, len(data), size) for row in reader.feed(data[at : at + size])]
    found += reader.feed(b"", final=True)
    assert reader.header == ["kind", "a\nnote"]
    assert [(tuple(row.cells), row.fault) for row in found] == [(row, None) for row in rows]


@pytest.fixture
def child(tmp_path):
    """A running command, and a function that sends it lines and waits for as many back."""
    command = [sys.executable, "-m", "fewlabel", *shlex.split(STREAM), "--checkpoint", "0"]
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes) as process:
        lines = queue.Queue()
        listener = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
        listener.start()

        def exchange(sent):
            process.stdin.write("".join(sent))
            process.stdin.flush()
            return [lines.get(timeout=120) for _ in sent]

        yield process, exchange
        process.kill()
        listener.join()


@pytest.mark.posix
def test_a_slow_pipe_is_answered_at_once_and_sigterm_saves(child, tmp_path):
    process, exchange = child
    for line in [*LINES[:4], '1,"2,3,ash\n', LINES[4]]:
        (answer,) = exchange([line])
        assert answer.startswith(line[:2])
    process.send_signal(signal.SIGTERM)
    assert process.wait(120) == 128 + signal.SIGTERM
    assert "line 5: its quotation marks do not match" in process.stderr.read()
    assert read_about(tmp_path / "m")["stream"]["rows_read"] == 5


def test_after_kill_9_the_checkpoint_resumes_to_the_model_of_an_unbroken_run(child, run, monkeypatch):
    monkeypatch.setattr(_learner, "READINGS", READINGS)
    process, exchange = child
    lines = LINES[:1] + LINES[1:] * 10
    exchange(lines[:2200])
    exchange(lines[2200:2500])  # its checkpoint is being written as the last answer arrives
    process.kill()
    assert process.wait() == (1 if sys.platform == "win32" else -signal.SIGKILL)
    done = read_about("m")["stream"]["rows_read"]
    assert 2199 <= done <= 2499
    run(lines[:1] + lines[1 + done :])
    run(lines, f"{STREAM} --model unbroken")
    assert_array_equal(beliefs("m"), beliefs("unbroken"))
