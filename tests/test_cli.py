import csv
import io
import os
import re
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewlabel._files import replacing
from fewlabel.cli import main
from fewlabel.tables._csv import CsvTable
from fewlabel.tables._numbers import parse
from samples import blobs, keep_labels

NAMES = ["ash", "elm", "chêne"]
X, TRUTH = blobs([40] * 3, columns=3, gap=9)
Y = keep_labels(TRUTH, 5)
ELM = 1 + np.flatnonzero(Y == 1)[0]  # the place in `rows()` of a row labelled "elm"


def rows(labels=(*NAMES, "")):
    """A table with an identifier, a note and measurements in very different units."""
    body = [
        [f"{i:05}", f"{a:.2f}", f"{5000 + 300 * b:.1f}", f"{c / 1000:.6f}", f"note {i}", labels[code]]
        for i, ((a, b, c), code) in enumerate(zip(X, Y, strict=True))
    ]
    return [["id", "height", "mass", "girth", "note", "kind"], *body]


def as_text(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(table)
    return text.getvalue()


def edited(row, column, value, table=None):
    table = table or rows()
    table[row][column] = value
    return table


@pytest.fixture
def label(tmp_path, capsys):
    """Runs the command on a table, text or bytes. Gives the output's rows, or None, and the messages."""

    def run(content, *options, output="out.tsv"):
        content = as_text(content) if isinstance(content, list) else content
        (tmp_path / "in.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        status = main(
            [
                "label",
                str(tmp_path / "in.csv"),
                "--target",
                "kind",
                "--output",
                str(tmp_path / output),
                *options,
            ]
        )
        out, err = capsys.readouterr()
        if status:
            assert err.count("\n") == 1
            assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
            return None, err
        codec = options[options.index("--encoding") + 1] if "--encoding" in options else "utf-8"
        return CsvTable.read(tmp_path / output, "kind", codec).cells.tolist(), out

    return run


def results(output):
    return [(row[-2], row[-1].replace(",", ".")) for row in output if row[-1]]


def test_labels_every_row_and_keeps_every_cell(label):
    output, summary = label(rows())
    assert [row[:-2] for row in output] == rows()[1:]
    assert [row[-2] for row in output] == [NAMES[code] for code in TRUTH]
    assert all(0.5 < float(row[-1]) <= 1 for row in output)
    assert "(identifier): 'id'" in summary
    assert "(not numeric): 'note'" in summary


def european(table):
    swap = str.maketrans(".,", ",.")
    grouped = [[*row[:2], f"{float(row[2]):,.1f}", *row[3:]] for row in table[1:]]
    return as_text([[cell.translate(swap) for cell in row] for row in table[:1] + grouped], delimiter=";")


@pytest.mark.parametrize(
    "save",
    [
        lambda table: "\ufeff" + as_text(table, lineterminator="\r\n", quoting=csv.QUOTE_ALL),
        lambda table: as_text(table, lineterminator="\r"),
        lambda table: as_text(table, delimiter="\t"),
        lambda table: "Trees, by kind of wood\n\n" + as_text(table),
        lambda table: as_text([*table[:9], [], [""] * 6, table[0], *table[9:], []]),
        lambda table: as_text([[f" {cell} " for cell in row] for row in table]),
        lambda table: as_text([[*row, ""] for row in table]),
        lambda table: as_text(table).replace(",\n", "\n"),
        lambda table: as_text(edited(0, 5, "Kind", table)),
        lambda table: as_text(edited(ELM, 5, "Elm.", edited(1, 4, 'two\nlines, "quoted"', table))),
        lambda table: as_text(table).replace("ê", "e\u0302", 1),
        lambda table: "".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in table),
        lambda table: as_text(
            [["Unnamed: 0", *table[0]], *([3 * i, *row] for i, row in enumerate(table[1:]))]
        ),
        european,
    ],
)
def test_a_file_as_people_save_it_gives_the_same_result(label, save):
    assert results(label(save(rows()))[0]) == results(label(rows())[0])


def test_the_output_keeps_the_dialect(label, tmp_path):
    label("\ufeffTitle\r\n" + european(rows()).replace("\n", "\r\n"), output="out.csv")
    lines = (tmp_path / "out.csv").read_bytes().decode().split("\r\n")
    assert lines[:2] == ["\ufeffTitle", "id;height;mass;girth;note;kind;kind_predicted;kind_confidence"]
    assert re.fullmatch(r"00000;.*;[01],\d{3}", lines[2])


def test_another_encoding_is_asked_for_and_then_kept(label):
    content = as_text(rows()).encode("cp1252")
    assert "--encoding" in label(content)[1]
    assert results(label(content, "--encoding", "cp1252")[0]) == results(label(rows())[0])


@given(
    st.lists(st.text(' ,;"\r\n\t=aé', max_size=5), min_size=1, max_size=6), st.sampled_from(["\n", "\r\n"])
)
def test_any_cell_survives_a_round_trip(tmp_path_factory, cells, newline):
    path = tmp_path_factory.mktemp("trip") / "table.csv"
    table = [["a", "kind"], *([cell, "x"] for cell in cells)]
    path.write_bytes(as_text(table, lineterminator=newline, quoting=csv.QUOTE_ALL).encode())
    CsvTable.read(path, "kind", "utf-8").write(path, {"new": np.array(cells, dtype=object)})
    assert CsvTable.read(path, "kind", "utf-8").cells.tolist() == [[cell, "x", cell] for cell in cells]


def test_running_again_on_the_output_replaces_the_results(label, tmp_path):
    first, _ = label(rows(), output="out.csv")
    assert label((tmp_path / "out.csv").read_bytes())[0] == first


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        (("a", "b", "c", "NA"), (), "a b c"),
        (("0", "1", "2", "-1.0"), (), "0 1 2"),
        (("EU", "NA", "nan", ""), (), "EU NA nan"),
        (("-1", "0", "1", ""), (), "-1 0 1"),
        (("AA", "Aa", "aa", ""), (), "AA Aa aa"),
        (("a", "b", "c", "todo"), ("--unlabeled", "todo"), "a b c"),
    ],
)
def test_which_values_are_classes(label, labels, options, classes):
    output, _ = label(rows(labels), *options)
    assert [row[-2] for row in output] == [classes.split()[code] for code in TRUTH]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (edited(3, 1, ""), (), "Line 4, column 'height'"),
        (edited(3, 1, "inf"), (), "Line 4, column 'height'"),
        (edited(3, 1, "1_0"), (), "Line 4, column 'height'"),
        (edited(0, 5, "kinds"), (), "Did you mean 'kinds'"),
        (edited(0, 4, "kind"), (), "Several columns"),
        (edited(0, 4, "kind_confidence"), (), "overwrite"),
        (edited(ELM, 5, "", rows((*NAMES, "?"))), (), "--unlabeled"),
        (rows(("a", "a", "a", "")), (), "only one class"),
        (rows([""] * 4), (), "no label"),
        (rows(), ("--ignore", "hieght"), "Did you mean 'height'"),
        (rows(), ("--ignore", "height", "--ignore", "mass", "--ignore", "girth"), "no numeric column"),
        (as_text(rows()) + "1,2,3,4,5,6,7\n", (), "line 122: 7 fields"),
        (as_text(rows()).replace("note 5,", '"note 5,'), (), "line 7"),
        ("x;kind\n1,250;a\n3,500;b\n", (), "--decimal"),
        ("x;kind\n949;a\n1.250;b\n", (), "Line 3"),
        ("x,tick,kind\n1,1,a\n5,,b\n", (), "column 'tick'"),
        ('x,note,kind\n1,",a\n2,,b\n3,",b\n', (), "3 rows"),
        ("kind\na\nb\n", (), "no column besides"),
        ("", (), "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_refusal_names_its_cause_and_writes_nothing(label, content, options, message):
    output, error = label(content, *options)
    assert output is None
    assert message in error


@pytest.mark.parametrize(
    ("output", "message"),
    [("in.csv", "input table"), ("out.xlsx", ".xlsx"), ("no/out.csv", "folder"), (".", "regular")],
)
def test_an_unsuitable_output_is_refused(label, tmp_path, output, message):
    assert message in label(rows(), output=output)[1]
    assert (tmp_path / "in.csv").read_bytes() == as_text(rows()).encode()


def test_a_failed_write_leaves_the_old_file_and_a_good_one_keeps_its_mode(tmp_path):
    path = tmp_path / "kept.csv"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(UnicodeError), replacing(path) as scratch:
        scratch.write_text("é", encoding="ascii")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept.csv", "old")]
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("cell", "with_point", "with_comma"),
    [
        ("1.5", 1.5, np.nan),
        ("1,5", np.nan, 1.5),
        ("1,250", 1250, 1.25),
        ("1.250,5", np.nan, 1250.5),
        ("0,125", np.nan, 0.125),
        ("\u22122 000", -2000, -2000),
        ("1e3", 1000, 1000),
        ("nan", np.nan, np.nan),
    ],
)
def test_numbers(cell, with_point, with_comma):
    cells = np.array([cell], np.dtypes.StringDType())
    np.testing.assert_array_equal([parse(cells, ".")[0], parse(cells, ",")[0]], [with_point, with_comma])


def test_a_terminal_that_cannot_show_a_label(tmp_path):
    (tmp_path / "in.csv").write_bytes(as_text(rows()).encode())
    command = [sys.executable, "-m", "fewlabel", "label", "in.csv", "--target", "kind", "--output", "out.csv"]
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert result.returncode == 0
    assert rb"ch\xeane" in result.stdout


def test_the_demo_beats_its_baseline(capsys):
    assert main(["demo"]) == 0
    baseline, ours = map(float, re.findall(r"^  ([\d.]+)%", capsys.readouterr().out, re.MULTILINE))
    assert ours > baseline + 5


# ---- fewlabel proportions

BAGS = np.arange(len(X)) // 10
COUNTS = np.array([np.bincount(bag, minlength=3) for bag in TRUTH.reshape(12, 10)])


def bagged(labels=("",) * 4):
    """The table with a numeric bag, which would be a feature if it were not left out."""
    header, *body = rows(labels)
    return [["plot", *header], *([str(bag), *row] for bag, row in zip(BAGS, body, strict=True))]


def shares(spell=str, header=("plot", *NAMES), more=lambda bag: []):
    return [list(header), *([str(bag), *map(spell, COUNTS[bag]), *more(bag)] for bag in reversed(range(12)))]


@pytest.fixture
def proportions(tmp_path, capsys):
    """Runs the command on two tables. Gives the output's rows, header first, or None, and the messages."""

    def run(table, known, *options, output="out.csv"):
        for name, content in (("in.csv", table), ("shares.csv", known)):
            (tmp_path / name).write_bytes(
                (as_text(content) if isinstance(content, list) else content).encode()
            )
        files = ["--proportions", str(tmp_path / "shares.csv"), "--output", str(tmp_path / output)]
        status = main(["proportions", str(tmp_path / "in.csv"), "--bag", "plot", *files, *options])
        out, err = capsys.readouterr()
        if status:
            assert err.count("\n") == 1
            assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "shares.csv"]
            return None, err
        return list(csv.reader(io.StringIO((tmp_path / output).read_text(encoding="utf-8")))), out + err

    return run


@pytest.mark.parametrize(
    ("known", "options", "said"),
    [
        (shares(), (), "read as counts"),
        (shares(lambda count: count / 10), (), "read as shares"),
        (shares(lambda count: 10 * count), (), "read as percentages"),
        (shares(lambda count: f"{10 * count} %"), (), "read as shares"),
        (
            "Plots\n" + as_text(shares(lambda count: f"{count / 10}".replace(".", ",")), delimiter=";"),
            (),
            "shares",
        ),
        (shares(header=("", *NAMES)), (), "120 in 12 bags"),
        (as_text(shares()).replace("\n3,", "\n3.0,") + "99,1,1,1\n", (), "but no row: 1"),
        (shares(header=("Plot", *NAMES, "Total"), more=lambda bag: [10]), (), "the others): 'Total'"),
        (shares(header=("plot", *NAMES, "owner"), more=lambda bag: ["Ann"]), (), "(not numeric): 'owner'"),
        (shares(header=("plot", *NAMES, "area"), more=lambda bag: [bag]), ("--ignore", "area"), "counts"),
        (shares(header=("plot", *NAMES, "n"), more=lambda bag: [9]), ("--sample-size", "n"), "from samples"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_proportions_label_every_row_and_keep_every_cell(proportions, known, options, said):
    output, summary = proportions(bagged(), known, *options)
    assert [row[:-2] for row in output] == bagged()
    assert output[0][-2:] == ["class_predicted", "class_confidence"]
    assert [row[-2] for row in output[1:]] == [NAMES[code] for code in TRUTH]
    assert all(0.5 < float(row[-1]) <= 1 for row in output[1:])
    assert "Learned from: 'height', 'mass', 'girth'." in summary
    assert said in summary


def test_proportions_with_labels_and_rows_outside_bags(proportions):
    table = [
        ["" if row[0] == "0" else "-1" if row[0] == "1" else row[0], *row[1:]]
        for row in bagged((*NAMES, "?"))
    ]
    output, summary = proportions(edited(ELM, 6, "Elm", table), shares()[:-2], "--target", "kind")
    assert [row[-2] for row in output] == ["kind_predicted", *(NAMES[code] for code in TRUTH)]
    assert "120 rows: 100 in 10 bags, 15 labelled" in summary


def test_a_lone_rate_is_two_classes(proportions):
    output, _ = proportions(bagged(), [row[:2] for row in shares(lambda count: f"{10 * count}%")])
    assert [row[-2] for row in output[1:]] == ["not ash" if code else "ash" for code in TRUTH]


def test_a_class_named_n_beside_y_is_no_total(proportions):
    known = [
        ["plot", "y", "n"],
        *([bag, min(ash, 5), 10 - min(ash, 5)] for bag, ash in enumerate(COUNTS[:, 0])),
    ]
    assert {row[-2] for row in proportions(bagged(), known)[0][1:]} == {"y", "n"}


def test_few_bags_are_a_warning_on_the_command_line(proportions):
    table = [["plot", *bagged()[0][1:]], *([str(int(row[0]) % 2), *row[1:]] for row in bagged()[1:])]
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        _, messages = proportions(table, [["plot", *NAMES], [0, 0.2, 0.3, 0.5], [1, 0.5, 0.3, 0.2]])
    assert "fewlabel: There are fewer bags (2) than classes (3)" in messages


@pytest.mark.parametrize(
    ("known", "options", "message"),
    [
        (shares()[:-1], (), "Line 2: bag '0' has no proportions"),
        (shares(lambda count: 0.33), (), "same proportions"),
        (edited(1, 2, "-1", shares()), (), "Bag '11' has a negative proportion for class 'elm'"),
        (edited(1, 2, "", shares()), (), "line 2, column 'elm'"),
        (edited(1, 2, "40", shares()), (), "bag '11', which has 10 rows"),
        (edited(2, 0, "11", shares()), (), "line 3: bag '11' is listed again"),
        (edited(2, 0, "", shares()), (), "line 3: the bag is blank"),
        (edited(0, 0, "plots", shares()), (), "shares.csv: There is no column named 'plot'"),
        (edited(0, 1, "elm", shares()), (), "Several columns"),
        ([row[:2] for row in shares()], (), "a numeric column for each class"),
        (shares()[:1], (), "no bag"),
        ([["plot", "ash", "n"], *([bag, bag % 3, 5] for bag in range(12))], (), "'n' looks like a total"),
        (shares(), ("--target", "note"), "holds 'note 0'"),
        (shares(), ("--ignore", "hieght"), "Did you mean 'height'"),
        (shares(), ("--sample-size", "n"), "no column named 'n'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_bad_proportions_name_their_cause_and_write_nothing(proportions, known, options, message):
    output, error = proportions(bagged(), known, *options)
    assert output is None
    assert message in error


def test_the_proportions_are_not_overwritten(proportions, tmp_path):
    assert "input table" in proportions(bagged(), shares(), output="shares.csv")[1]
    assert (tmp_path / "shares.csv").read_bytes() == as_text(shares()).encode()


def test_a_sentinel_does_not_erase_its_column_when_labelling(tmp_path):
    features, truth = np.random.default_rng(0).standard_normal((200, 3)), np.arange(200) % 2
    features[:, 0] += 8 * truth
    features[-1, 0] = -9999
    body = [[*row, NAMES[truth[i]] if i < 10 else ""] for i, row in enumerate(features.tolist())]
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text(as_text([["a", "b", "c", "kind"], *body]))
    assert main(["label", str(source), "--target", "kind", "--output", str(output)]) == 0
    predicted = [row["kind_predicted"] for row in csv.DictReader(io.StringIO(output.read_text()))]
    assert np.mean(np.array(predicted) == np.array(NAMES)[truth]) > 0.97
