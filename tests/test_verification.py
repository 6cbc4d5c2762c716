"""The random check: its figures against plain counts, closed forms and repeated sampling."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, hypergeom
from sklearn.exceptions import NotFittedError
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from fewlabel import AutoClassifier
from fewlabel.verification import draw_check, expected_totals, moments, read_record, write_record
from fewlabel.verification._intervals import share_low
from samples import blobs, keep_labels


def population(rows=2000, classes=3, seed=0, sharpness=0.15):
    """A calibrated model's probabilities, and the truth."""
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.full(classes, sharpness), rows)
    return probabilities, np.argmax(probabilities.cumsum(axis=1) > rng.random((rows, 1)), axis=1)


def draw(probabilities, n=100, seed=0):
    return draw_check(probabilities, np.arange(probabilities.shape[1]), n, random_state=seed)


def checks(probabilities, truth, repeats, level=0.9):
    drawn = (draw(probabilities, seed=seed) for seed in range(repeats))
    return [check.score(truth[check.rows], level) for check in drawn]


def two_classes(confidence):
    return np.c_[confidence, 1 - confidence]


@given(st.integers(1, 400), st.integers(1, 450), st.integers(0, 3), st.integers(0, 99), st.floats(0, 0.9))
def test_any_table_gives_distinct_rows_and_consistent_figures(rows, n, decimals, seed, skipped):
    probabilities, truth = population(rows, seed=seed)
    check = draw(probabilities.round(decimals), n, seed)  # with many ties
    assert len(set(check.rows)) == len(check.rows) == min(n, rows)
    answers = np.where(
        np.random.default_rng(seed).random(len(check.rows)) < skipped, np.nan, truth[check.rows]
    )
    answers[0] = 3
    result = check.score(answers)
    low, high = result.accuracy_interval
    assert 0 <= low <= result.accuracy <= high <= 1
    assert result.checked + result.skipped == len(check.rows)
    assert result.classes["count"].sum() == pytest.approx(rows)
    for table, names in (result.classes, ["count", "precision", "recall"]), (result.curve, ["accuracy"]):
        for name in names:
            value, low, high = table[[name, f"{name}_low", f"{name}_high"]].dropna().to_numpy().T
            assert np.all((low >= 0) & (low <= value) & (value <= high))
    threshold = result.threshold(0.6)
    accepted = 0 if threshold is None else np.mean(probabilities.round(decimals).max(axis=1) >= threshold)
    assert result.accepted_share(0.6) == accepted
    assert 1 <= result.rows_needed(0.2) <= result.rows_needed(0.02) <= rows


def test_a_check_of_every_row_is_exact():
    probabilities, truth = population(300)
    check, predicted, confidence = (
        draw(probabilities, 999),
        probabilities.argmax(axis=1),
        probabilities.max(axis=1),
    )
    result, right = check.score(truth[check.rows]), predicted == truth
    assert result.accuracy_interval == pytest.approx((right.mean(), right.mean()))
    precision, recall, _, count = precision_recall_fscore_support(truth, predicted, average=None)
    for name, expected in ("count", count), ("precision", precision), ("recall", recall):
        for end in "", "_low", "_high":
            assert result.classes[name + end].to_numpy() == pytest.approx(expected)
    assert np.array_equal(result.confusion, confusion_matrix(truth, predicted))
    accuracies = {least: right[confidence >= least].mean() for least in confidence}
    assert dict(zip(result.curve["confidence"], result.curve["accuracy"], strict=True)) == pytest.approx(
        accuracies
    )
    assert result.threshold(0.95) == min(least for least in accuracies if accuracies[least] >= 0.95)


@pytest.mark.parametrize("level", [0.8, 0.9, 0.99])
def test_the_lower_limit_is_wilsons_but_after_very_few_events(level):
    for hits in 0, 50, 80, 99, 100:
        expected = binomtest(hits, 100).proportion_ci(level, "wilson").low
        assert share_low(hits / 100, 0.01, level) == pytest.approx(expected, abs=1e-9)
    assert share_low(0.01, 0.01, level) == pytest.approx(1 - level**0.01)


def test_weights_undo_the_oversampling_of_doubtful_rows():
    probabilities, truth = population(sharpness=0.05)
    results, confidence = checks(probabilities, truth, 200), probabilities.max(axis=1)
    right = probabilities.argmax(axis=1) == truth
    assert (
        np.mean([draw(probabilities, seed=seed).confidence for seed in range(9)]) < confidence.mean() - 0.01
    )
    assert np.mean([result.accuracy for result in results]) == pytest.approx(right.mean(), abs=0.005)
    plain = binomtest(round(100 * right.mean()), 100).proportion_ci(0.9, "wilson")
    assert np.mean([np.ptp(result.accuracy_interval) for result in results]) < 0.87 * np.ptp(plain)
    totals, counts = np.array([result.classes["count"] for result in results]), np.bincount(truth)
    assert np.mean((totals - counts) ** 2) < np.mean(counts * (2000 - counts) / 100) / 3


@pytest.mark.parametrize("fault", ["none", "unknown class", "wrong when sure", "useless"])
def test_intervals_hold_however_wrong_the_model_is(fault):
    probabilities, truth = population()
    rng, predicted = np.random.default_rng(1), probabilities.argmax(axis=1)
    if fault == "unknown class":
        truth[rng.random(2000) < 0.03] = 3
    elif fault == "wrong when sure":
        truth[probabilities.max(axis=1) > 0.999] = 0
    elif fault == "useless":
        truth = rng.permutation(truth)
    results, accuracy = checks(probabilities, truth, 200), np.mean(predicted == truth)
    assert (
        np.mean([low <= accuracy <= high for low, high in (each.accuracy_interval for each in results)])
        > 0.85
    )
    precision, recall, _, count = precision_recall_fscore_support(
        truth, predicted, average=None, zero_division=0
    )
    tables = pd.concat(result.classes for result in results)
    for name, actual in ("count", count), ("precision", precision), ("recall", recall):
        held = pd.Series(actual[tables.index], tables.index).between(
            tables[f"{name}_low"], tables[f"{name}_high"]
        )
        assert held.groupby(level=0).mean().min() > 0.85


@pytest.mark.parametrize("errors", ["even", "at the top", "at the bottom"])
def test_a_threshold_that_is_just_too_low_seldom_passes(errors):
    confidence = 1 - np.linspace(0.001, 0.6, 2000) ** 5
    wrong = {"even": slice(None, None, 19), "at the top": slice(101), "at the bottom": slice(-101, None)}[
        errors
    ]
    truth = np.zeros(2000, int)
    truth[wrong] = 1
    thresholds = [result.threshold(0.95) for result in checks(two_classes(confidence), truth, 400)]
    assert sum(truth[confidence >= least].mean() > 0.05 for least in thresholds if least) <= 0.12 * 400


@pytest.mark.parametrize("level", [0.8, 0.9, 0.99])
def test_with_one_confidence_the_threshold_is_the_hypergeometric_test(level):
    check = draw(two_classes(np.full(1000, 0.75)))
    for errors in range(10):
        passes = hypergeom.cdf(errors, 1000, 101, 100) <= 1 - level
        assert check.score(1 * (np.arange(100) < errors), level).threshold(0.9) == (0.75 if passes else None)


def test_the_threshold_stops_before_the_errors():
    confidence = np.r_[np.linspace(1, 0.99, 1600), np.linspace(0.6, 0.5, 400)]
    truth = 1 * ((confidence < 0.9) & (np.arange(2000) % 2 == 0))
    assert all(0.75 < result.accepted_share() < 0.89 for result in checks(two_classes(confidence), truth, 9))
    check = draw(two_classes(confidence), 30)
    assert check.score([0] * 30).threshold() is None  # 0.95^30 > 0.1


def test_skipped_rows_widen_the_intervals_to_hold_any_answers():
    probabilities, truth = population()
    check = draw(probabilities)
    partial = check.score([None] * 6 + ["", np.nan] + truth[check.rows][8:].tolist())
    assert (partial.checked, partial.skipped, partial.confusion.to_numpy().sum()) == (92, 8, 92)
    for guess in check.predicted[:8], (check.predicted[:8] + 1) % 3, [0] * 8:
        full = check.score([*guess, *truth[check.rows][8:]])
        assert partial.accuracy_interval[0] <= full.accuracy_interval[0]
        assert partial.accuracy_interval[1] >= full.accuracy_interval[1]
        assert np.all(partial.classes.filter(like="_low") <= full.classes.filter(like="_low") + 1e-9)
        assert np.all(partial.classes.filter(like="_high") >= full.classes.filter(like="_high") - 1e-9)
        assert partial.accepted_share(0.85) <= full.accepted_share(0.85)


def test_the_rows_needed_give_about_that_margin():
    probabilities, truth = population(20_000)
    first = draw(probabilities)
    measured = [result.rows_needed(0.02) for result in checks(probabilities, truth, 21)]
    for needed in first.rows_needed(0.02), int(np.median(measured)):
        check = draw(probabilities, needed)
        assert np.ptp(check.score(truth[check.rows]).accuracy_interval) / 2 == pytest.approx(0.02, rel=0.15)
    assert first.rows_needed(0.02, level=0.99) > 2 * first.rows_needed(0.02)


def test_bad_input_is_named():
    probabilities, _ = population(50)
    check = draw(probabilities, 3)
    for work, message in [
        (lambda: draw(probabilities, 0), "n must be an integer"),
        (lambda: draw(probabilities * np.nan), "from 0 to 1"),
        (lambda: draw_check(probabilities, ["a", "b"], 5), "each of 2 classes"),
        (lambda: draw_check(probabilities, [0, 1, 2], 5, among=np.zeros(50, bool)), "No row is unlabelled"),
        (lambda: check.score([0, 1]), "3 rows, but there are 2 labels"),
        (lambda: check.score([None, "", "?"]), "Every label is blank"),
        (lambda: check.score(["0", "1", "2"]), "not of the type"),
        (lambda: check.score([0, 1, 2], level=90), "level must be"),
        (lambda: check.score([0, 1, 2]).threshold(95), "accuracy must be"),
        (lambda: check.rows_needed(3), "margin must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            work()


def test_a_record_outlasts_shuffling_and_loss_but_not_damage():
    probabilities, truth = population()
    check = replace(draw(probabilities.round(3)), marker=["unsure"], automatic=False)
    cells, kept = write_record(check), np.random.default_rng(0).permutation(100)[:70]
    again, places = read_record(["a note", *(cells[at] for at in kept)])
    assert (places.tolist(), again.marker, again.automatic) == ([-1, *kept], ["unsure"], False)
    one, two = (each.score(truth[check.rows]) for each in (check, again))
    pd.testing.assert_frame_equal(one.classes, two.classes)
    assert one.threshold(0.9) == two.threshold(0.9) is not None
    for damaged, message in [
        (cells[:5], "deleted"),
        ([cell[:255] for cell in cells], "cut short"),
        (cells + write_record(draw(probabilities, seed=1)), "several checks"),
        (["x"], "cleared"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_record(damaged)


def test_expected_totals_follow_their_formula():
    totals = expected_totals(*moments(np.tile([0.2, 0.8], (400, 1))), 400, 50, ["a", "b"])
    # 1.645 sqrt(400 * 0.16 * (1 + 400 / 50)) = 39.5
    assert totals.to_numpy() == pytest.approx(np.array([[80, 40, 120], [320, 280, 360]]))


@pytest.fixture(scope="module")
def rows():
    X, truth = blobs([100] * 3, columns=3, gap=3)
    return X, truth, keep_labels(truth, 6)


def test_a_model_draws_unlabelled_rows_and_is_scored_as_it_was(rows):
    X, truth, y = rows
    with pytest.raises(NotFittedError):
        AutoClassifier().check(5)
    model = AutoClassifier().fit(X, np.where(y == 2, -1, y))
    check, predicted, hidden = model.check(999), model.transduction_, (y < 0) | (y == 2)
    assert sorted(check.rows) == np.flatnonzero(hidden).tolist()
    assert np.array_equal(check.predicted, predicted[check.rows])
    assert np.array_equal(model.check(20).rows, model.check(20).rows)
    assert not np.array_equal(model.check(20).rows, model.check(20, random_state=1).rows)
    model.update(truth)
    result = check.score(truth[check.rows])
    assert result.accuracy == pytest.approx(np.mean((predicted == truth)[hidden]))
    assert result.classes.loc[2, ["predicted", "count", "recall"]].tolist() == [0, 100, 0]
    assert check.score([-1, *truth[check.rows][1:]]).skipped == 1
    assert model.expected_gain() == 0
    with pytest.raises(ValueError, match="No row is unlabelled"):
        model.check(5)


def test_a_models_estimates_are_called_so(rows):
    X, _, y = rows
    model = AutoClassifier().fit(X, y)
    totals = model.expected_totals()
    assert totals["expected"].to_numpy() == pytest.approx(
        model.label_distributions_[y < 0].sum(axis=0), rel=1e-4
    )
    assert np.all((totals["expected_low"] < 94) & (totals["expected_high"] > 94))
    assert 0 == model.expected_gain(0) < model.expected_gain() < model.expected_gain(200)
    assert model.expected_gain(10**6) == model.expected_gain(282) < 1 - model.estimated_accuracy_
    assert f"next 50 labels: roughly {100 * model.expected_gain():.1f} points" in model.summary()
    assert "  1: {:.0f} ({:.0f} to {:.0f})".format(*totals.loc[1]) in model.summary()
    assert "None of this is measured" in model.summary()
