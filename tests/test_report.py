"""The HTML report: that it says what the model found, and that users' text stays text."""

import copy
import re
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.spatial.distance import pdist
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_distances

from fewlabel import LLGC, AutoClassifier
from fewlabel.report import _map, _text, write_check_report, write_report
from fewlabel.verification import draw_check

ROWS, WRONG = 150, 4
KINDS = np.array(["ash", "elm", "oak"], dtype=object)


class Page(HTMLParser):
    """The page as a tree, in `root`."""

    def __init__(self, path):
        super().__init__()
        self.source, self.tree = path.read_text(encoding="utf-8"), TreeBuilder()
        self.feed(self.source)
        self.root = self.tree.close()

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))
        if tag == "meta":
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)

    def part(self, name):
        return self.root.find(f".//*[@id='{name}']")

    def table(self, name):
        return [[text(cell) for cell in row] for row in self.part(name).findall(".//tbody/tr")]


def text(element):
    return " ".join("".join(element.itertext()).split())


def trees():
    random, truth = np.random.default_rng(0), np.arange(ROWS) % 3
    frame = pd.DataFrame(random.normal(size=(ROWS, 10))).add_prefix("noise")
    frame = frame.assign(
        tree_id=range(ROWS), height=random.normal(9.0 * truth), soil=np.array([*"xyz"])[truth]
    )
    y = np.where(np.arange(ROWS) < 45, KINDS[truth], None)
    y[WRONG] = "oak"
    return frame.set_axis(range(1000, 1000 + ROWS)), y


@pytest.fixture(scope="module")
def model():
    model = AutoClassifier().fit(*trees())
    model.label_distributions_[WRONG] = 0, 0.912, 0.088  # a known figure for the page to show
    return model


@pytest.fixture(scope="module")
def page(model, tmp_path_factory):
    return report(tmp_path_factory.mktemp("report"), model, *trees())


def report(folder, model, frame, y, **options):
    write_report(folder / "report.html", model, frame, y, **{"target": "kind", "title": "Trees"} | options)
    return Page(folder / "report.html")


def test_the_headline_figures_are_the_models(model, tmp_path):
    model = copy.copy(model)
    model.estimated_accuracy_, model.accuracy_interval_, model.gain_ = 0.834, (0.71, 1.0), 0.0312
    model.noise_rate_ = 0.062
    page = report(tmp_path, model, *trees())
    assert re.findall(r"\d+%", text(page.part("accuracy"))) == ["83%", "71%", "100%"]
    assert re.search(r"\+3 points .* 80% right", text(page.part("gain")))
    assert "about 6% of the given labels" in text(page.part("suspects"))


def test_class_sizes_and_confidence_count_the_rows(model, page):
    y = trees()[1]
    new = pd.isna(y)
    assert [row[:3] for row in page.table("classes")] == [
        [kind, str(np.sum(y == kind)), str(np.sum(model.transduction_[new] == kind))] for kind in KINDS
    ]
    confidence = model.label_distributions_[new].max(axis=1)
    bars = [int(text(bar) or 0) for bar in page.root.find(".//*[@class='histogram']")]
    assert bars == np.histogram(confidence, np.arange(3, 11) / 10)[0].tolist()
    for least, accepted, _, left in page.table("confidence"):
        assert int(accepted) == np.sum(confidence >= int(least[:2]) / 100) == new.sum() - int(left)


def test_a_loss_and_the_models_cautions_are_shown(model, tmp_path):
    model = copy.copy(model)
    model.estimated_accuracy_, model.gain_, model.cautions_ = 0.8, -0.021, ["Label <more> rows."]
    page = report(tmp_path, model, *trees())
    assert re.search("\u22122 points .* 82% right", text(page.part("gain")))
    assert text(page.root.find(".//*[@class='caution']")) == "Take care. Label <more> rows."


def test_totals_and_the_curve_are_the_models_estimates(model, page):
    totals = model.expected_totals().itertuples()
    assert page.table("totals") == [
        [kind, f"{n:.0f}", f"{low:.0f} to {high:.0f}"] for kind, n, low, high in totals
    ]
    axis, (line,) = page.part("curve").findall(".//text[@text-anchor='end']"), page.root.iter("polyline")
    x, y = map(float, line.get("points").split()[-1].split(","))
    mean = model.label_distributions_[45:].max(axis=1).mean()
    assert (x, np.interp(y, [0, 240], [100, float(text(axis[-1])[:-1])])) == pytest.approx(
        (480, 100 * mean), abs=0.1
    )
    assert "Measured" not in text(page.root.find("body"))


def test_columns_that_matter_and_typical_rows(model, page):
    shown = dict(page.table("importances"))
    first, share = next(iter(model.column_importances_.items()))
    assert first in ("height", "soil")
    assert next(iter(shown.items())) == (first, _text.percent(share))
    typical = page.table("typical")
    assert [row[1] for row in typical] == [KINDS[(int(row[0][4:]) - 1000) % 3] for row in typical]
    assert [row[1] for row in typical] == list(KINDS.repeat(2))
    assert page.part("words") is None


def test_each_class_is_shown_with_its_words(tmp_path):
    random, own = np.random.default_rng(0), ["keys", "<b>samara</b>", "acorn"]
    filler = [" ".join(random.choice([f"word{i}" for i in range(40)], 6)) for _ in range(ROWS)]
    frame = pd.DataFrame({"note": [f"the {own[row % 3]} {filler[row]}" for row in range(ROWS)]})
    page = report(tmp_path, AutoClassifier().fit(frame, trees()[1]), frame, trees()[1])
    assert [kind for kind, _ in page.table("words")] == list(KINDS)
    for (_, words), word in zip(page.table("words"), ["keys", "samara", "acorn"], strict=True):
        assert word in words.split(", ")[0]


def check_page(folder, classes, answer, rows=500):
    """With the result. `answer` gives the true labels from the predicted ones."""
    probabilities = np.random.default_rng(0).dirichlet(np.full(len(classes), 0.05), rows)
    check = draw_check(probabilities, np.array(classes, object), 100)
    result = check.score(answer(check.predicted))
    write_check_report(folder / "check.html", result, target="<i>", title="<i>", accuracy=0.7, notes=["<i>"])
    return Page(folder / "check.html"), result


def test_the_page_of_a_check_shows_what_was_measured(tmp_path):
    page, result = check_page(tmp_path, ["<i>", "elm"], lambda said: [None, "oak", "oak", *said[3:]])
    shown = re.findall(r"\d+%", text(page.part("accuracy")))
    assert shown == [f"{share:.0%}" for share in (result.accuracy, 0.9, *result.accuracy_interval)]
    assert f"confidence of {result.threshold(0.7)} or more" in text(page.part("threshold"))
    assert [row[2] for row in page.table("totals")] == [
        f"{row.count:.0f}{row.count_low:.0f} to {row.count_high:.0f}" for row in result.classes.itertuples()
    ]
    assert [
        [int(cell or 0) for cell in row[1:]] for row in page.table("confusion")
    ] == result.confusion.values.tolist()
    assert [line.get("class") for line in page.root.iter("polyline")] == ["measured", "estimated"]
    assert "1 row was skipped" in page.source
    assert not re.search(r"<i>|<script|\bnan\b", page.source)


@pytest.mark.parametrize(("classes", "rows"), [(2, 1), (200, 500)])
def test_the_page_of_a_check_copes_with_one_row_and_with_many_classes(tmp_path, classes, rows):
    page, _ = check_page(tmp_path, range(classes), lambda said: [f"new {code}" for code in said], rows)
    assert len(page.table("totals")) == min(classes + 1, 35)
    assert len(page.table("confusion")) <= 12
    assert "No threshold" in text(page.part("threshold"))
    assert not re.search(r"\bnan\b", page.source)


def test_a_wrong_label_stands_above_its_nearest_labelled_rows(model, page):
    suspect, *neighbors = page.table("suspects")
    assert suspect[1] == f"row {1000 + WRONG}"
    assert suspect[2] == "oak91% likely wrong; try elm"
    nearest = np.argsort(pairwise_distances(model.embedding_[:45])[WRONG])[1:4]
    assert [row[1:3] for row in neighbors] == [[f"row {1000 + i}", trees()[1][i]] for i in nearest]


def test_borderline_labels_are_named_when_none_is_suspect(model, tmp_path):
    model = copy.copy(model)
    model.label_distributions_ = np.eye(3)[pd.Index(KINDS).get_indexer(trees()[1])]
    model.label_noise_ = model.label_noise_ * 0
    model.label_noise_[[1, 2, 3]] = 0.25, 0.4, 0.1
    page = report(tmp_path, model, *trees())
    assert page.table("suspects") == []
    assert text(page.part("borderline")).endswith(
        "row 1002 (oak, 40% likely wrong), row 1001 (elm, 25% likely wrong)."
    )


def test_every_method_is_explained(model, page):
    assert {row[0].split(": ")[0] for row in page.table("methods") if ": " in row[0]} == set(model.weights_)


def test_the_rows_to_label_next_show_the_telling_columns(model, page):
    rows = page.table("next")
    assert [row[1] for row in rows] == [f"row {1000 + i}" for i in model.suggest(20)]
    shown = dict(zip(map(text, page.part("next").find(".//thead/tr")), rows[0], strict=True))
    first = trees()[0].iloc[model.suggest(20)[0]]
    assert (shown["tree_id"], shown["soil"]) == (str(first["tree_id"]), first["soil"])
    assert float(shown["height"]) == pytest.approx(first["height"], rel=1e-5)


def test_the_page_is_self_contained_and_repeatable(model, page, tmp_path):
    assert len(page.part("map").findall(".//title")) == ROWS
    assert not re.search(r"<script|<link|src=|url\(|@import|https?:", page.source)
    links = {element.get("href") for element in page.root.iter()} - {None}
    assert links <= {f"#{element.get('id')}" for element in page.root.iter()}
    assert report(tmp_path, model, *trees()).source == page.source


def test_users_text_stays_text(tmp_path):
    markup = "\"'></title><x-y z={{1}}>&lt;"
    frame, y = trees()
    frame = frame[["height"]].assign(**{markup: markup + frame["soil"]})
    y = [label and markup + label for label in y]
    names = [f"{markup}\udc80\u202e{i}" for i in range(ROWS)]
    page = report(
        tmp_path, AutoClassifier().fit(frame, y), frame, y, target=markup, title=markup, row_names=names
    )
    assert "<x-y" not in page.source
    assert "\u202e" not in page.source
    assert text(page.root.find(".//h1")) == markup
    assert [row[0] for row in page.table("classes")] == [markup + kind for kind in KINDS]
    assert page.table("next")[0][-1][:-1] == markup


def test_many_classes_and_long_cells_keep_the_page_small(tmp_path, monkeypatch):
    monkeypatch.setattr(_map, "MAX_POINTS", 200)
    truth = np.arange(400) % 100
    frame = pd.DataFrame(
        {"x": truth + np.sin(np.arange(400)) / 9, "long": [f"w{i % 3}" * 9999 for i in truth]}
    )
    y = np.array([f"{'long ' * 999}{i}" for i in truth], dtype=object)
    y[200:] = None
    page = report(tmp_path, AutoClassifier().fit(frame, y), frame, y)
    assert len(page.source) < 150_000
    assert len(page.part("map").findall(".//title")) == 200
    classes = page.table("classes")
    assert len({row[0] for row in classes}) == 36
    assert classes[-1][0] == "65 smaller classes"
    assert sum(int(row[1]) + int(row[2]) for row in classes) == 400
    assert "Fewer than 3 labels were given" in page.source


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_arrays_and_fully_labelled_tables(convert, tmp_path):
    X, y = convert(trees()[0][["height", "noise0"]].to_numpy()[:30]), np.arange(30) % 3
    page = report(tmp_path, AutoClassifier().fit(X, y), X, y)
    assert "nothing to predict" in page.source
    assert "for new rows" in text(page.part("accuracy"))
    assert [row[:2] for row in page.table("classes")] == [[str(kind), "10"] for kind in range(3)]
    assert page.part("gain") is page.part("next") is None
    assert not re.search(r"\bnan\b", page.source)


def test_bad_arguments_leave_the_old_page(model, tmp_path):
    frame, y = trees()
    (tmp_path / "report.html").write_text("old")
    for arguments, message in [
        ((model, frame[:9], y), "150 rows, but frame has 9"),
        ((model, frame, y[::-1]), "y is not what the model was fitted on"),
        ((LLGC().fit(frame[["height"]], y), frame, y), "needs an AutoClassifier, not LLGC"),
    ]:
        with pytest.raises(ValueError, match=message):
            report(tmp_path, *arguments)
    with pytest.raises(NotFittedError):
        report(tmp_path, AutoClassifier(), frame, y)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_map_keeps_groups_together():
    group = np.arange(90) % 3
    places = _map.lay_out(np.random.default_rng(0).normal(size=(90, 6)) + 20 * np.eye(6)[group])
    assert np.all(group[np.argsort(pairwise_distances(places))[:, :10]] == group[:, None])


def test_markers_do_not_cover_each_other():
    wanted = np.array([[30.0, 30.0]] * 12 + [[400, 400]])
    pins = _map.place_pins(wanted)
    assert pdist(pins, "chebyshev").min() >= 18
    assert pins.min() >= 9
    assert np.abs(pins - wanted).max() < 80
    assert np.array_equal(pins[[0, -1]], wanted[[0, -1]])


def test_a_minor_class_is_named_only_where_it_gathers():
    places = np.random.default_rng(0).uniform(0, 600, (1500, 2))
    codes = np.arange(1500) % 20
    codes[np.linalg.norm(places - 300, axis=1) < 50] = 19
    named = _map.place_names(places, codes, dict.fromkeys(range(20), "x"), np.empty((0, 2)))
    assert [code for code, *_ in named if code >= 10] == [19]


def test_the_map_of_a_large_table_has_its_rare_classes_and_marked_rows():
    codes = np.zeros(200_000, dtype=int)
    codes[[5, 77_777]] = 1, 2
    rows = _map.sample_rows(codes, np.arange(len(codes)) == 123, np.array([199_999]))
    assert len(set(rows)) == _map.MAX_POINTS
    assert {5, 77_777, 123, 199_999} <= set(rows)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(arrays("f4", array_shapes(min_dims=2, max_dims=2, max_side=16), elements=st.integers(-(10**6), 10**6)))
def test_every_point_is_on_the_canvas(embedding):
    places = _map.lay_out(embedding)
    assert np.all((places >= 0) & (places <= [_map.WIDTH, _map.HEIGHT]))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (1234567.0, "1234567"),
        (0.1 + 0.2, "0.3"),
        (pd.NA, ""),
        (pd.Timestamp("2020-02-03"), "2020-02-03"),
        ("a\r\n b", "a b"),
        ("x" * 99, "x" * 39 + "…"),
        ([1, None], "[1, None]"),
    ],
)
def test_cells_are_short_and_plain(value, expected):
    assert _text.cell(value) == expected
