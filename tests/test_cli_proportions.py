import csv
import io
import warnings

import numpy as np
import pandas as pd
import pytest

from fewlabel.cli import main
from trees import ELM, NAMES, TRUTH, X, as_text, edited, rows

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
    assert "height, mass, girth: number\n" in summary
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
        (shares()[:1], (), "no rows"),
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
    assert "would replace" in proportions(bagged(), shares(), output="shares.csv")[1]
    assert (tmp_path / "shares.csv").read_bytes() == as_text(shares()).encode()


def test_proportions_in_other_formats_and_a_model_for_new_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header, *body = bagged()
    pd.DataFrame(body, columns=header).to_parquet("in.parquet")
    pd.DataFrame(COUNTS, columns=["10", "9", "2"]).to_excel("shares.xlsx")
    command = "proportions in.parquet --bag plot --proportions shares.xlsx --output out.xlsx --model m"
    assert main(command.split()) == 0
    assert main(["predict", "m", "in.parquet", "--output", "new.csv"]) == 0
    for output in pd.read_excel("out.xlsx", engine="openpyxl"), pd.read_csv("new.csv"):
        assert output["class_predicted"].tolist() == [[10, 9, 2][code] for code in TRUTH]
        assert output["class_confidence"].min() > 0.5
