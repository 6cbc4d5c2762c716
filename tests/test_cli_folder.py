"""`fewlabel label` on a folder of Parquet files, without a cluster."""

import decimal
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fewlabel.cli import main
from fewlabel.workflows.folder import _copier, _files, _fit
from samples import blobs, keep_labels

X, TRUTH = blobs(columns=3)
NAMES = np.array(["ash", "elm", "oak", None])
ADDED = ["kind_predicted", "kind_confidence", "kind_suspect", "kind_next", "kind_unreached"]
FILES = {
    "a.parquet": (0, 130),
    "b.parquet": (130, 130),
    "year=1/c": (130, 220),
    "year=2/d.parquet": (220, 300),
}
Y = np.r_[keep_labels(TRUTH[:220], 25), np.full(80, -1)]
WRONG = int(np.flatnonzero(Y >= 0)[-1])
Y[WRONG] = (Y[WRONG] + 1) % 3


def write(folder, labels=NAMES[Y], change=lambda name, table: table):
    table = pa.table(
        {
            **{f"x{i}": X[:, i] for i in range(3)},
            "id": np.arange(300) + 2**60,
            "price": [decimal.Decimal("1.10")] * 300,
            "tags": [[1, None], None, []] * 100,
            "kind": labels,
        },
        metadata={"owner": "forestry"},
    )
    for name, (first, last) in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(change(name, table[first:last]), folder / name, row_group_size=40)
    (folder / "_SUCCESS").touch()
    (folder / "Thumbs.db").write_bytes(b"as Windows leaves it")


def replaced(table, name, values):
    return table.set_column(table.column_names.index(name), name, values)


def read(folder):
    return pa.concat_tables(pq.ParquetFile(folder / name).read(columns=ADDED) for name in FILES).to_pandas()


@pytest.fixture
def label(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_files, "_PIECE_CELLS", 500)
    monkeypatch.setattr(_copier, "_BATCH_CELLS", 700)

    def run(*more, table="in", output="out"):
        status = main(["label", table, "--target", "kind", "--output", output, *more])
        captured = capsys.readouterr()
        return captured.out if status == 0 else captured.err

    return run


@pytest.mark.parametrize(("method", "room"), [("auto", 10**6), ("auto", 8000), ("codebook", 10**6)])
def test_every_file_row_and_cell_is_kept_and_five_columns_are_added(
    label, tmp_path, monkeypatch, method, room
):
    def as_pandas_writes_blanks(name, table):
        return replaced(table, "kind", pa.nulls(80, pa.float64())) if "d." in name else table

    write(tmp_path / "in", change=as_pandas_writes_blanks)
    monkeypatch.setattr(_fit, "_SAMPLE_BYTES", room)
    facts = json.loads(label("--json", "--next", "5", "--model", "model", "--method", method))
    assert ("sample" in facts) == (room == 8000)
    for name in FILES:
        before, after = (pq.ParquetFile(tmp_path / folder / name).read() for folder in ("in", "out"))
        assert after.column_names == before.column_names + ADDED
        assert after.drop_columns(ADDED).equals(before, check_metadata=True)
    results = read(tmp_path / "out")
    assert np.mean(results["kind_predicted"] == NAMES[TRUTH]) > 0.98
    assert np.flatnonzero(results["kind_suspect"]).tolist() == [WRONG]
    assert facts["suspect"] == [{"file": "year=1/c", "row": WRONG - 129}]
    upcoming = results["kind_next"].dropna().sort_values()
    assert upcoming.tolist() == [1, 2, 3, 4, 5]
    assert np.all(Y[upcoming.index] == -1)
    assert [FILES[row["file"]][0] + row["row"] - 1 for row in facts["next"]] == upcoming.index.tolist()
    confidence = facts["estimated_accuracy" if method == "auto" else "mean_confidence"]
    error = 0.02 if "sample" in facts else 1e-3
    assert confidence == pytest.approx(results["kind_confidence"][Y < 0].mean(), abs=error)
    assert {name: count["new"] for name, count in facts["classes"].items()} == dict(
        results["kind_predicted"][Y < 0].value_counts()
    )

    assert main(["predict", "model", "in/year=2/d.parquet", "--output", "new.parquet"]) == 0
    again = pd.read_parquet("new.parquet")
    assert again["kind_predicted"].tolist() == results["kind_predicted"][220:].tolist()
    if method == "codebook":  # AutoClassifier knows more of the rows that it was fitted on
        assert again["kind_confidence"].tolist() == results["kind_confidence"][220:].tolist()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "model", "new.parquet", "out"]


def test_an_irrelevant_date_costs_no_more_in_a_folder_than_in_a_file(label, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    x, days = rng.standard_normal(1500), rng.integers(1500, size=1500).astype("datetime64[D]")
    truth = (x > 0).astype(int)
    kinds = NAMES[keep_labels(truth, 30)]
    table = pa.table({"x": x, "day": days, "kind": kinds})
    pq.write_table(table, "whole.parquet")
    (tmp_path / "in").mkdir()
    for part in range(3):
        pq.write_table(table.slice(500 * part, 500), f"in/{part}")
    label(table="whole.parquet", output="out.parquet")
    label()
    pd.testing.assert_frame_equal(pd.read_parquet("out"), pd.read_parquet("out.parquet"), check_exact=True)

    monkeypatch.setattr(_fit, "_SAMPLE_BYTES", 16 * 400)
    assert 350 < json.loads(label("--json", output="sampled"))["sample"] <= 400
    assert np.mean(pd.read_parquet("sampled")["kind_predicted"] == NAMES[truth]) > 0.95  # codebook: 0.92


def test_labels_beyond_the_sample_are_judged_too(label, tmp_path, monkeypatch):
    given, wrong = TRUTH.copy(), np.arange(10, 300, 30)
    given[wrong] = (given[wrong] + 1) % 3
    write(tmp_path / "in", NAMES[given])
    monkeypatch.setattr(_fit, "_SAMPLE_BYTES", 8000)
    facts = json.loads(label("--json"))
    assert facts["sample"] < facts["labeled"] / 2
    found = np.flatnonzero(read(tmp_path / "out")["kind_suspect"])
    assert set(found) <= set(wrong)
    assert len(found) >= 8  # 4 of the 10 are in the sample
    assert len(facts["suspect"]) == len(found)


def test_long_cells_shrink_the_sample_even_as_categories(label, tmp_path, monkeypatch):
    notes = pa.array(["a" * 1000, "b" * 1000] * 150).dictionary_encode()
    write(tmp_path / "in", change=lambda name, table: table.append_column("note", notes[: len(table)]))
    monkeypatch.setattr(_fit, "_SAMPLE_BYTES", 100_000)
    assert 90 < json.loads(label("--json"))["sample"] < 100


@pytest.mark.parametrize(
    ("labels", "room", "kept"),
    [(50, 200, 50), (600, 200, 100), (990, 200, 190), (600, 1000, 600), (50, 0, 3)],
)
def test_the_sample_holds_every_class_and_leaves_room_for_unlabelled_rows(labels, room, kept):
    rng = np.random.default_rng(0)
    labeled, given = np.sort(rng.choice(1000, labels, replace=False)), np.r_[np.arange(labels - 1) % 2, 2]
    sample = _fit.choose_sample(labeled, given, 1000, room, rng)
    assert len(np.intersect1d(sample, np.arange(1000))) == len(sample) == max(room, 3)
    inside = np.isin(labeled, sample)
    assert inside.sum() == kept
    assert set(given[inside]) == {0, 1, 2}


def test_a_run_on_the_output_replaces_the_results(label, tmp_path):
    write(tmp_path / "in")
    label()
    label(table="out", output="again")
    for name in FILES:
        first, second = (pq.ParquetFile(tmp_path / folder / name).read() for folder in ("out", "again"))
        assert first.equals(second)


def test_markers_are_settled_over_all_files_and_classes_keep_their_type(label, tmp_path):
    write(tmp_path / "in", pa.array(np.array([10, 2, 30, -1])[Y], pa.int16()))
    assert "'-1' was read as unlabelled" in label()
    predicted = read(tmp_path / "out")["kind_predicted"]
    assert predicted.dtype == np.int16
    assert np.mean(predicted == np.array([10, 2, 30])[TRUTH]) > 0.98


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop_columns("x1"), "differ in their columns: x1"),
        (lambda table: replaced(table, "x1", pa.array(["tall"] * 90)), "differ in a column's type"),
        (lambda table: replaced(table, "kind", pa.array(["?"] * 90)), None),
    ],
)
def test_files_that_disagree(label, tmp_path, change, message):
    write(tmp_path / "in", change=lambda name, table: change(table) if name.endswith("c") else table)
    assert (message or "'?' was read as a class") in label()
    assert (tmp_path / "out").exists() == (message is None)


def test_refusals_name_their_cause_and_write_nothing(label, tmp_path):
    write(tmp_path / "in")
    (tmp_path / "empty").mkdir()
    assert "outside" in label(output="in/out")
    assert "outside" in label("--model", "in/model")
    assert "cannot be out.csv" in label(output="out.csv")
    assert "exists" in label(table="empty", output="in")
    assert "no Parquet file" in label(table="empty")
    assert "single file" in label("--method", "lapsvm")
    assert "no column named 'x9'" in label("--ignore", "x9")
    assert "two classes" in label("--unlabeled", "ash", "--unlabeled", "elm")
    (tmp_path / "in/notes.txt").write_text("felled in May")
    assert "notes.txt cannot be read as Parquet" in label()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "in"]


def test_a_failure_while_writing_leaves_nothing(label, tmp_path, monkeypatch):
    copy = _copier.Copier.copy

    def fill_the_disk(self, source, *arguments, **options):
        result = copy(self, source, *arguments, **options)
        if source.name == "c":
            raise OSError(28, "No space left on device")
        return result

    monkeypatch.setattr(_copier.Copier, "copy", fill_the_disk)
    write(tmp_path / "in")
    assert "No space left" in label()
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_is_refused_from_above_and_below(label, tmp_path, log, name):
    write(tmp_path / "in/table/data")
    (tmp_path / "in/table" / log).parent.mkdir()
    (tmp_path / "in/table" / log).touch()
    for table in "in", "in/table", "in/table/data/year=1":
        assert name in label(table=table)


@pytest.mark.parametrize("index", [None, "row"])
def test_pandas_stores_its_index_in_some_files_only(label, tmp_path, index):
    frame = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "kind": NAMES[Y]}).rename_axis(index)
    parts = [frame.iloc[[2, 0, 1]], frame[3:]]
    (tmp_path / "in").mkdir()
    for name, part in zip("ab", parts, strict=True):
        part.to_parquet(f"in/{name}")
    assert list(json.loads(label("--json"))["columns"]) == ["x", "y"]
    for name, part in zip("ab", parts, strict=True):
        pd.testing.assert_frame_equal(pd.read_parquet(f"out/{name}").drop(columns=ADDED), part)


def test_labels_and_categories_may_have_another_type_in_each_file(label, tmp_path):
    def retyped(name, table):
        text = table["kind"].cast(pa.string())
        kinds = {"a": text.dictionary_encode(), "c": table["kind"].cast(pa.float32())}
        soil = pa.array(["clay"] * len(table))
        table = table.append_column("soil", soil.dictionary_encode() if name.endswith("c") else soil)
        return replaced(table, "kind", kinds.get(name.split("/")[-1][0], text.cast(pa.binary())))

    write(tmp_path / "in", pa.array(Y, mask=Y < 0), retyped)
    label()
    assert np.mean(read(tmp_path / "out")["kind_predicted"] == TRUTH) > 0.98


def test_labels_in_the_names_of_folders(label, tmp_path):
    kinds = np.array(["ash tree", "elm/oak", "yew", None])
    table = pa.table({"x": X[:, 0], "y": X[:, 1], "truth": TRUTH, "year": [2020] * 300, "kind": kinds[Y]})
    pq.write_to_dataset(table, "in", partition_cols=["year", "kind"])
    assert "not learned from: year." in label("--ignore", "truth")
    copy = pq.read_table("out", columns=["truth", "kind_predicted"]).to_pandas()
    assert np.mean(copy["kind_predicted"] == kinds[copy["truth"]]) > 0.98
