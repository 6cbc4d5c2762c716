"""Vectors, encoders and class names in a fit."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

import fewlabel
import samples
from fewlabel import AutoClassifier
from fewlabel._utils import Run
from fewlabel.auto.features import read_blocks
from fewlabel.auto.names import phrases
from fewlabel.columns import ColumnEncoder, Schema
from fewlabel.encoders import ImageEncoder, TextEncoder, _checkpoint, _image, _text
from tiny_models import TOPICS, Thesaurus, make_bert, make_dinov2, needs_extra, notes, paint

X, TRUTH = notes(300)
NEW, NEW_TRUTH = notes(90, seed=1)
VECTORS, KINDS = samples.blobs((40, 40), columns=12, gap=5)
VECTORS = VECTORS.astype(np.float32)


def first(count, truth=TRUTH):
    return np.where(np.arange(len(truth)) < count, truth, None)


def right(model, truth=TRUTH):
    return np.mean(model.transduction_ == truth)


# ---- Columns of vectors


@pytest.mark.parametrize(
    "store",
    [
        lambda rows: pd.DataFrame({"v": rows}),
        lambda rows: pd.DataFrame({"v": [row and np.array(row) for row in rows]}),
        lambda rows: pd.DataFrame({"v": [row and json.dumps(row) for row in rows]}),
        lambda rows: pd.DataFrame({"v": [row and str(np.array(row)) for row in rows]}),
        lambda rows: pd.DataFrame({"v": [row and np.array([row]) for row in rows]}),
        lambda rows: pd.DataFrame({"v": [str(list(np.array(row))) if row else "[]" for row in rows]}),
        lambda rows: pa.table({"v": pa.array(rows, pa.list_(pa.float32(), 12))}),
        lambda rows: pl.DataFrame({"v": rows}),
    ],
    ids=["lists", "arrays", "JSON", "printed", "one-row matrices", "printed scalars", "Arrow", "polars"],
)
def test_vectors_are_read_however_they_are_stored(store):
    frame = store([None, *VECTORS[1:].tolist()])
    schema = Schema.fit(frame)
    assert schema.readings == {"v": "vectors of 12 numbers, 1 missing"}
    assert schema.blocks(frame).vectors == pytest.approx(np.vstack([0 * VECTORS[0], VECTORS[1:]]), abs=1e-6)


def test_vectors_are_centred_and_scaled_as_one_and_a_missing_one_is_the_mean():
    encoder = ColumnEncoder()
    matrix = encoder.fit_transform(pd.DataFrame({"v": [*(100 + 7 * VECTORS), None]}))
    centred = VECTORS - VECTORS.mean(axis=0)
    assert matrix[:-1] == pytest.approx(centred / centred.std(), abs=1e-4)
    assert not matrix[-1].any()
    assert encoder.get_feature_names_out()[-1] == "v[11]"
    for wrong in ([0.5, 1.5], [np.nan] * 12, "word"):
        with pytest.raises(ValueError, match="12 finite numbers, which position 1"):
            encoder.transform(pd.DataFrame({"v": [VECTORS[0], wrong]}))


@pytest.mark.parametrize("store", [list, pa.array, lambda rows: [str(row.tolist()) for row in rows]])
def test_long_lists_of_whole_numbers_are_vectors_and_short_ones_are_not(store):
    rows = np.tile(VECTORS * 9, 2).astype(np.int8)
    frames = (pd.DataFrame({"v": store(list(each)), "n": range(80)}) for each in (rows, rows[:, :3]))
    long, short = (Schema.fit(frame).readings["v"] for frame in frames)
    assert long == "vectors of 24 numbers"
    assert "vectors" not in short


def test_vectors_among_many_missing_ones_are_read():
    frame = pd.DataFrame({"v": [*map(json.dumps, VECTORS[:30].tolist()), *["null"] * 50]})
    assert Schema.fit(frame).blocks(frame[29:31]).vectors[0] == pytest.approx(VECTORS[29])


@pytest.mark.parametrize("size", [1e4, 1e8, 1e30])
def test_one_wild_vector_spoils_no_other_row(size):
    y = samples.keep_labels(KINDS, 5)
    model = AutoClassifier().fit(pd.DataFrame({"v": [*VECTORS, np.full(12, size)]}), np.r_[y, -1])
    assert np.mean(model.transduction_[:-1] == KINDS) > 0.97
    assert model.unreached_[-1]


def test_a_column_of_vectors_is_learned_from_and_explained():
    frame = pd.DataFrame({"v": list(VECTORS), "idle": np.random.default_rng(0).normal(size=80)})
    model = AutoClassifier().fit(frame, samples.keep_labels(KINDS, 5))
    assert right(model, KINDS) > 0.95
    assert model.column_importances_["v"] > 0.8
    assert next(iter(model.explain(0).reasons[0])) == "v"


# ---- Text and names


def test_an_encoder_finds_synonyms_that_words_cannot():
    y = first(6, np.unique(TRUTH, return_inverse=True)[1])
    embedded, words = (AutoClassifier(encoder=each).fit(X, y) for each in (Thesaurus(), None))
    assert embedded.columns_["note"].endswith("words and Thesaurus")
    accuracy = [
        np.mean(np.unique(TRUTH)[one.transduction_.astype(int)] == TRUTH) for one in (embedded, words)
    ]
    assert accuracy[0] > 0.85 > 0.7 > accuracy[1]
    assert "names" not in embedded.weights_


def test_names_weigh_less_when_the_labels_contradict_them():
    swapped = pd.Series(first(15)).map({"fruit": "tools", "tools": "weather", "weather": "fruit"})
    agreeing, other = (AutoClassifier(encoder=Thesaurus()).fit(X, y) for y in (first(15), swapped))
    assert agreeing.weights_["names"] > 0.3 > 0.05 > other.weights_["names"]
    assert right(agreeing) > 0.95
    assert np.mean(other.transduction_[TRUTH == "fruit"] == "tools") > 0.9


@pytest.mark.parametrize(
    ("classes", "descriptions", "expected"),
    [
        (["card_lost", "topUp-failed", "TVs"], {}, ["card lost", "top Up failed", "TVs"]),
        (["1 star", "spam", "ham"], {"ham": "wanted"}, ["1 star", "spam", "ham: wanted"]),
        (["体育", "钱"], {}, ["体育", "钱"]),
        ([0, 1], {0: "fruit", 1: "tools"}, ["fruit", "tools"]),
        ([0, 1], {}, None),
        ([False, True], {}, None),
        (["A", "B"], {}, None),
        (["class 1", "Class_2"], {}, None),
        (["type A", "type B"], {}, None),
    ],
)
def test_only_names_that_mean_something_are_embedded(classes, descriptions, expected):
    assert phrases(classes, descriptions) == expected


@pytest.mark.parametrize("y", [None, first(0), np.full(300, np.nan), np.full(300, -1), first(1)])
def test_names_alone_label_old_and_new_rows(y):
    model = AutoClassifier(classes=list(TOPICS), encoder=Thesaurus()).fit(X, y)
    low, high = model.accuracy_interval_
    assert right(model) > 0.95 < np.mean(model.predict(NEW) == NEW_TRUTH)
    assert model.predict_proba(X)[1:] == pytest.approx(model.label_distributions_[1:], abs=1e-4)
    assert high - low > 0.25
    assert "accuracy is a guess" in model.cautions_[0]
    assert len(model.suggest(5)) == 5
    assert len(model.label_issues()) == 0
    assert "nan" not in model.summary()
    assert model.explain(7).label[0] == TRUTH[7]
    assert model.check(30).score(TRUTH[model.check(30).rows]).accuracy > 0.9


def test_descriptions_speak_for_numbered_classes():
    model = AutoClassifier(classes=dict(enumerate(TOPICS)), encoder=Thesaurus()).fit(X)
    assert np.mean(np.array(list(TOPICS))[model.transduction_] == TRUTH) > 0.95


def test_a_class_without_a_label_can_be_added():
    y = np.where(TRUTH == "tools", None, first(30))
    model = AutoClassifier(classes=["tools"], encoder=Thesaurus()).fit(X, y)
    assert model.classes_.tolist() == list(TOPICS)
    assert right(model) > 0.9 < np.mean(model.predict(NEW) == NEW_TRUTH)
    assert model.label_distributions_.sum(axis=1) == pytest.approx(1)
    probabilities, unreached = model.predict_proba(X[30:], return_unreached=True)
    assert np.mean(np.abs(probabilities - model.label_distributions_[30:])) < 0.01
    assert np.mean(unreached == model.unreached_[30:]) > 0.95
    assert "No row is labelled 'tools'" in model.cautions_[0]


def test_a_class_that_no_row_is_of_takes_fewer_rows_as_labels_grow():
    rows, model = TRUTH != "tools", AutoClassifier(classes=list(TOPICS), encoder=Thesaurus())
    shares = [model.fit(X[rows], first(n)[rows]).label_distributions_[100:, 1].mean() for n in (3, 90)]
    assert shares[1] < shares[0] / 2


def test_without_text_an_unlabelled_class_is_listed_but_never_predicted():
    y = samples.keep_labels(KINDS, 5)
    model, usual = AutoClassifier(classes=[2]).fit(VECTORS, y), AutoClassifier().fit(VECTORS, y)
    assert model.label_distributions_[:, :2] == pytest.approx(usual.label_distributions_)
    assert model.predict_proba(VECTORS + 0.1)[:, 2] == pytest.approx(0)
    assert "none is predicted" in model.cautions_[0]


def test_update_goes_from_names_to_labels_and_embeds_no_row_again():
    model = AutoClassifier(classes=list(TOPICS), encoder=Thesaurus(), class_prior="estimate").fit(X)
    model.encoder.asked.clear()
    fresh = clone(model).fit(X, first(9))
    assert (model.update(first(9)).label_distributions_ == fresh.label_distributions_).all()
    assert model.encoder.asked == list(TOPICS)
    assert (pickle.loads(pickle.dumps(model)).predict(NEW) == model.predict(NEW)).all()


def test_a_blank_text_is_unreached():
    frame = X.assign(note=X.note.mask(X.index == 5))
    for y in (None, first(2), first(4)):
        model = AutoClassifier(classes=list(TOPICS), encoder=Thesaurus()).fit(frame, y)
        assert model.unreached_[5]
        assert model.label_distributions_[5] == pytest.approx(1 / 3, abs=0.15)


def test_rows_that_a_name_claims_raise_no_caution_and_count_as_right():
    y = np.where(TRUTH == "tools", None, first(150))
    model = AutoClassifier(classes=np.array(list(TOPICS)), encoder=Thesaurus()).fit(X, y)
    assert model.cautions_[0].startswith("No row is labelled 'tools',")
    assert any("No label speaks" in text for text in model.cautions_) == (model.unreached_.sum() >= 10)
    assert model.estimated_accuracy_ > 0.8


def test_classes_from_a_column_are_saved(tmp_path):
    model = AutoClassifier(classes=pd.Series([0, 1, 2])).fit(VECTORS, samples.keep_labels(KINDS, 5))
    fewlabel.save(model, tmp_path / "m")
    assert list(fewlabel.load(tmp_path / "m").classes) == [0, 1, 2]


def test_update_refuses_another_encoder():
    model = AutoClassifier(encoder=Thesaurus()).fit(X, first(9))
    with pytest.raises(ValueError, match="encoder has been changed"):
        model.set_params(encoder=None).update(first(9))


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"classes": "fruit,tools"}, None, "a list of names"),
        ({"classes": {"fruit": 1}}, None, "must be text"),
        ({"classes": ["fruit", ""]}, None, "marks an unlabelled row"),
        ({"classes": [1, 2]}, first(6), "where y has 'fruit'"),
        ({"classes": ["Tools"]}, first(6), "'Tools' where y has 'tools'"),
        ({"classes": ["a", "b"]}, None, "takes names that mean something"),
        ({"classes": list(TOPICS), "encoder": None}, None, "takes free text and an encoder"),
        ({"classes": ["fruit"]}, first(1), "only one class"),
        ({"encoder": 3}, first(6), "an object with encode or transform"),
    ],
)
def test_bad_classes_and_encoders_are_named(options, y, message):
    with pytest.raises(ValueError, match=message):
        AutoClassifier(**{"encoder": Thesaurus()} | options).fit(X, y)


# ---- Built-in encoders


@pytest.fixture
def auto(monkeypatch, tmp_path):
    """Small random models are the default ones."""
    monkeypatch.delenv("FEWLABEL_ENCODER")
    for module, name in (_text, "ENGLISH"), (_text, "MULTILINGUAL"), (_image, "PICTURES"):
        monkeypatch.setattr(module, name, str(tmp_path / module.__name__))
    return tmp_path / _text.__name__, tmp_path / _image.__name__


def test_without_the_extra_auto_goes_on_with_words_and_a_name_is_an_error(auto, monkeypatch):
    monkeypatch.setattr(_checkpoint, "find_spec", lambda name: None)
    with pytest.warns(UserWarning, match=r"by its words alone.*fewlabel\[pretrained\]"):
        model = AutoClassifier().fit(X, first(9))
    assert "no encoder" in model.columns_["note"]
    assert (model.transduction_ == AutoClassifier(encoder=None).fit(X, first(9)).transduction_).all()
    with pytest.raises(ValueError, match=r"fewlabel\[pretrained\]"):
        AutoClassifier(encoder="some/model").fit(X, first(9))


@needs_extra
def test_a_failed_download_is_a_warning_for_auto_and_else_an_error(monkeypatch):
    def download(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.delenv("FEWLABEL_ENCODER")
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with pytest.warns(UserWarning, match="could not be downloaded: no network"):
        AutoClassifier().fit(X, first(9))
    for encoder in ("some/model", TextEncoder()):
        with pytest.raises(ValueError, match="could not be downloaded: no network"):
            AutoClassifier(encoder=encoder).fit(X, first(9))


@needs_extra
@pytest.mark.parametrize("y", [None, first(2), first(9)], ids=["names", "a new class", "labels"])
def test_a_saved_model_keeps_its_encoder_and_refuses_other_weights(auto, tmp_path, y):
    folder = make_bert(auto[0])
    model = AutoClassifier(classes=list(TOPICS)).fit(X, y)
    assert model.columns_["note"].endswith(f"and {folder}")
    fewlabel.save(model, tmp_path / "model")
    assert (fewlabel.load(tmp_path / "model").predict_proba(NEW) == model.predict_proba(NEW)).all()
    make_bert(folder, seed=1)
    with pytest.raises(ValueError, match="other weights"):
        fewlabel.load(tmp_path / "model").predict(NEW)


def test_a_model_with_an_object_cannot_be_saved(tmp_path):
    with pytest.raises(ValueError, match="cannot hold Thesaurus"):
        fewlabel.save(AutoClassifier(encoder=Thesaurus()).fit(X, first(9)), tmp_path / "model")


@needs_extra
def test_pictures_are_labelled_and_a_broken_one_is_marked(auto, tmp_path):
    make_dinov2(auto[1])
    colors = np.resize(np.array(["red", "blue"], object), 30)
    paths = [paint(tmp_path / f"my photo {at}.PNG", color, at) for at, color in enumerate(colors)]
    paths[10].write_text("broken")
    paths[11].unlink()
    frame = pd.DataFrame({"photo": paths, "size": np.arange(30) % 7})
    with pytest.warns(UserWarning, match="2 pictures could not be read"):
        model = AutoClassifier().fit(frame, first(4, colors))
    assert model.columns_["photo"].endswith("2 unreadable")
    assert model.unreached_[10:12].all()
    assert (np.delete(model.transduction_ == colors, [10, 11])).all()
    fewlabel.save(model, tmp_path / "model")
    with pytest.warns(UserWarning, match="1 picture could not be read"):
        assert fewlabel.load(tmp_path / "model").predict_proba(frame[8:11], return_unreached=True)[1][2]
    assert not any("pictures" in caution for caution in model.cautions_)
    model.update(np.where(np.isin(np.arange(30), [10, 11]), colors, None))
    assert any("pictures of 2 of the 2 labelled rows" in caution for caution in model.cautions_)


def test_a_series_of_vectors_is_sent_to_a_frame():
    with pytest.raises(ValueError, match=r"vectors.*pandas\.DataFrame"):
        AutoClassifier().fit(pd.Series(list(VECTORS)), KINDS)


def test_a_new_text_without_a_known_word_is_doubted_but_keeps_its_class():
    model = AutoClassifier(encoder=Thesaurus()).fit(X, first(30))
    blocks = read_blocks(NEW, model._schema, False)._asdict() | {"dtype": float, "run": Run(1)}
    known, unknown = (
        model._predictor.evaluate(blocks | {"words": factor * blocks["words"]}, "probabilities", "unreached")
        for factor in (1, 0)
    )
    assert (known[1].mean(), unknown[1].mean()) == pytest.approx((0, 1), abs=0.05)
    assert unknown[0].max() < 0.65
    assert np.mean(model.classes_[unknown[0].argmax(axis=1)] == NEW_TRUTH) > 0.8


def test_an_object_reads_the_text_or_else_the_pictures(tmp_path):
    paths = [tmp_path / f"{at}.jpg" for at in range(300)]
    for path in paths:
        path.touch()
    alone, both = Thesaurus(), Thesaurus()
    Schema.fit(pd.DataFrame({"photo": paths}), encoder=alone)
    Schema.fit(pd.DataFrame({"photo": paths}), encoder=ImageEncoder(both))
    assert alone.asked == both.asked == list(map(str, paths))


def test_names_of_pictures_that_are_not_there_are_set_aside():
    frame = pd.DataFrame({"url": [f"https://example.org/{at}.jpg" for at in range(300)]}).join(X)
    reading = Schema.fit(frame, encoder=Thesaurus()).readings["url"]
    assert reading.startswith("set aside: identifier")
    assert "no picture was found" in reading
