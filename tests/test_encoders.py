"""The encoders, on small random models."""

import json
import os
import pickle
import stat
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fewlabel
from fewlabel.encoders import ImageEncoder, TextEncoder, _base, _cache, _checkpoint, _text
from tiny_models import WIDTH, Thesaurus, has_extra, make_bert, make_dinov2, notes, paint, tokens_of

if not has_extra():
    pytest.skip("needs the extra `pretrained`", allow_module_level=True)

from PIL import Image

from fewlabel.encoders._pictures import central_square
from fewlabel.encoders.networks import Bert, Dinov2, _builder
from reference.encoders import Model

TEXTS = ["a", "plum jam", "the hammer and the saw", "snow again", "rain " * 60]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return make_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def dinov2(tmp_path_factory):
    return make_dinov2(tmp_path_factory.mktemp("dinov2"))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "vectors"


@pytest.fixture
def embedded(monkeypatch):
    """The sizes of the batches that the networks are given. Beyond `limit` rows, Ctrl-C is pressed."""
    seen = SimpleNamespace(sizes=[], limit=np.inf)

    def counting(call, size):
        def run(self, batch):
            if sum(seen.sizes) >= seen.limit:
                raise KeyboardInterrupt
            seen.sizes.append(size(batch))
            return call(self, batch)

        return run

    monkeypatch.setattr(Bert, "__call__", counting(Bert.__call__, len))
    monkeypatch.setattr(Dinov2, "__call__", counting(Dinov2.__call__, lambda _: 1))
    return seen


def cosines(vectors, expected):
    return np.sum(vectors * expected, axis=1) / np.linalg.norm(expected, axis=1)


# ---- The networks


@pytest.mark.parametrize(("pooling", "tokens"), [("mean_tokens", None), ("cls_token", 1)])
def test_texts_agree_with_the_reference(tmp_path, pooling, tokens):
    reference = Model(make_bert(tmp_path, pooling=pooling))
    vectors = TextEncoder(tmp_path).fit_transform(TEXTS)
    expected = [reference.bert(tokens_of(text))[:tokens].mean(axis=0) for text in TEXTS]
    assert vectors.dtype == np.float32
    assert cosines(vectors, expected) == pytest.approx(1, abs=5e-4)


def test_pictures_agree_with_the_reference(dinov2, tmp_path):
    paths = [paint(tmp_path / f"{color}.png", color, size=(224, 224)) for color in ("red", "teal", "gray")]
    expected = [Model(dinov2).dinov2(np.asarray(Image.open(path))) for path in paths]
    assert cosines(ImageEncoder(dinov2).fit_transform(paths), expected) == pytest.approx(1, abs=5e-4)


@given(st.lists(st.text(max_size=12), min_size=1, max_size=12), st.integers(1, 3))
def test_a_vector_depends_on_neither_batch_nor_threads(bert, texts, threads):
    encoder = TextEncoder(bert, n_jobs=threads).fit(texts)
    assert (encoder.transform(texts) == np.vstack([encoder.transform([text]) for text in texts])).all()


def test_processors_whose_signed_products_overflow_get_the_same_vectors(bert, monkeypatch):
    usual = TextEncoder(bert).fit_transform(TEXTS)
    monkeypatch.setattr(_builder, "_signed_products_are_exact", lambda: False)
    _base._network.cache_clear()
    assert TextEncoder(bert).fit_transform(TEXTS) == pytest.approx(usual, abs=1e-6)


def test_e5_models_get_their_prefix(bert, tmp_path):
    vectors = TextEncoder(make_bert(tmp_path / "e5-base")).fit_transform(["plum"])
    assert (vectors == TextEncoder(bert).fit_transform(["query: plum"])).all()


def test_onnxruntime_is_told_to_send_no_telemetry():
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


# ---- The scikit-learn interface


def test_any_single_column_is_read_and_blanks_are_zeros(bert):
    encoder, cells = TextEncoder(bert), ["plum", None, " ", np.nan, "saw\ud800"]
    vectors = encoder.transform(cells)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 0, 0, 0, 1])
    for column in (pd.Series(cells, dtype=object), pd.DataFrame({"a": cells}, dtype=object), tuple(cells)):
        assert (encoder.transform(column) == vectors).all()
    assert encoder.transform([]).shape == (0, WIDTH)
    for wrong in ("one text", [["a", "b"]]):
        with pytest.raises(ValueError, match="a list or one column"):
            encoder.transform(wrong)


def test_it_is_a_step_of_a_pipeline_that_clones_pickles_and_saves(bert, tmp_path):
    X, y = notes(30)
    model = clone(make_pipeline(TextEncoder(str(bert)), LogisticRegression())).fit(X, y)
    fewlabel.save(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), fewlabel.load(tmp_path / "model")):
        assert (copy.predict_proba(X) == model.predict_proba(X)).all()
    assert model[0].set_output(transform="pandas").transform(X).shape == (30, WIDTH)


def test_an_object_stands_in_and_sees_each_text_once():
    thesaurus = Thesaurus()
    vectors = TextEncoder(thesaurus).fit_transform(["plum", "", "saw", "plum"])
    assert thesaurus.asked == ["plum", "saw"]
    assert vectors[[0, 2, 3]] == pytest.approx(thesaurus.encode(["plum", "saw", "plum"]))
    assert not vectors[1].any()
    sparse = SimpleNamespace(transform=lambda texts: sp.eye_array(len(texts)))
    assert (TextEncoder(sparse).fit_transform(["a", "b"]) == np.eye(2)).all()


@pytest.mark.parametrize("result", [[1.0, 2.0], [[1.0]], [[np.nan], [1.0]]])
def test_an_object_that_gives_no_rows_of_numbers_is_refused(result):
    with pytest.raises(ValueError, match="a row of finite numbers for each"):
        TextEncoder(SimpleNamespace(encode=lambda _: result)).fit_transform(["a", "b"])


# ---- Models


def test_other_weights_are_refused(tmp_path):
    encoder = TextEncoder(make_bert(tmp_path)).fit(TEXTS)
    make_bert(tmp_path, seed=1)
    with pytest.raises(ValueError, match="other weights"):
        encoder.transform(TEXTS)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", None, "lacks model.safetensors"),
        ("model.safetensors", "pickle", "cannot be run"),
        ("tokenizer.json", None, "lacks tokenizer.json"),
        ("config.json", "{", "config.json .* is damaged"),
        ("config.json", json.dumps({"model_type": "mpnet"}), "'mpnet', and only BERT and DINOv2"),
        ("modules.json", json.dumps([{"type": "mine.Dense"}]), "further module, Dense"),
        ("1_Pooling/config.json", json.dumps({"pooling_mode_max_tokens": True}), "pools by max"),
    ],
)
def test_a_model_that_would_give_wrong_vectors_is_refused(tmp_path, file, content, message):
    path = make_bert(tmp_path) / file
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(ValueError, match=message):
        TextEncoder(tmp_path).fit_transform(TEXTS)


def test_wrong_arguments_are_named(dinov2, tmp_path):
    for encoder, message in [
        (TextEncoder(dinov2), "no encoder of texts"),
        (TextEncoder(tmp_path / "gone"), "There is no folder"),
        (TextEncoder(3), "an object with encode or transform"),
        (TextEncoder(dinov2, "folder"), "cache must be True or False"),
    ]:
        with pytest.raises(ValueError, match=message):
            encoder.fit(TEXTS)


def test_a_download_is_announced_once_and_fetches_no_code(tmp_path, monkeypatch, capsys):
    folder, calls = tmp_path / "commit", []

    def download(name, *, revision, allow_patterns, local_files_only=False, dry_run=False):
        calls.append((revision, local_files_only))
        assert {file.rpartition(".")[2] for file in allow_patterns} == {"json", "safetensors"}
        if dry_run:
            return [SimpleNamespace(file_size=5e6, will_download=True)]
        if local_files_only and not folder.exists():
            raise FileNotFoundError
        return str(folder if folder.exists() else make_bert(folder))

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    encoder = TextEncoder("some/model").fit(TEXTS)
    assert "Downloading some/model (5 MB)" in capsys.readouterr().err
    calls.clear()
    encoder.transform(TEXTS)
    assert (calls, capsys.readouterr().err) == ([("commit", True)], "")


def test_without_the_extra_the_error_names_it(bert, monkeypatch):
    monkeypatch.setattr(_checkpoint, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"fewlabel\[pretrained\]"):
        TextEncoder(bert).fit(TEXTS)


ENGLISH = ["Where is my parcel?", "I was charged twice this month", "The app crashes when I log in"]
GERMAN = ["Wo bleibt mein Paket?", "Die Rechnung wurde zweimal abgebucht", "Ich kann mich nicht anmelden"]


@pytest.mark.parametrize(
    ("texts", "model"),
    [
        (ENGLISH, _text.ENGLISH),
        (["AMZN Mktp UK*M12345", "SHELL PETROL STATION 0042", "ROYAL MAIL GROUP LTD"], _text.ENGLISH),
        (GERMAN, _text.MULTILINGUAL),
        (["我的包裹在哪里", "这个月被扣了两次钱"], _text.MULTILINGUAL),
        ([f"{text} {at}" for at in range(3) for text in ENGLISH] + GERMAN, _text.MULTILINGUAL),
    ],
)
def test_the_default_model_follows_the_language(texts, model):
    assert TextEncoder()._default(texts) == model


# ---- The cache


def test_a_second_round_embeds_only_what_is_new(bert, cache, embedded, tmp_path):
    first = TextEncoder(bert).fit_transform(TEXTS * 2)
    assert sum(embedded.sizes) == len(TEXTS)
    assert (TextEncoder(bert).fit_transform([*TEXTS, "new"])[:-1] == first[: len(TEXTS)]).all()
    assert sum(embedded.sizes) == len(TEXTS) + 1
    assert (TextEncoder(make_bert(tmp_path / "other", seed=1)).fit_transform(TEXTS) != first[:5]).all()
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700 or sys.platform == "win32"
    assert not any(b"hammer" in file.read_bytes() for file in cache.iterdir())


def test_pictures_are_cached_by_content_not_by_name(dinov2, cache, embedded, tmp_path):
    encoder, path = ImageEncoder(dinov2), paint(tmp_path / "a.png", "red")
    red = encoder.fit_transform([path])
    assert (encoder.transform([paint(tmp_path / "b.png", "red")]) == red).all()
    assert embedded.sizes == [1]
    assert (encoder.transform([paint(path, "blue")]) != red).any()


def test_the_cache_can_be_turned_off(bert, cache, embedded, monkeypatch):
    TextEncoder(bert, cache=False).fit_transform(TEXTS)
    monkeypatch.setenv("FEWLABEL_CACHE", "none")
    monkeypatch.chdir(cache.parent.parent)
    TextEncoder(bert).fit_transform(TEXTS)
    assert (sum(embedded.sizes), os.listdir()) == (2 * len(TEXTS), [])


def test_the_cache_stays_within_its_size(bert, cache, monkeypatch):
    monkeypatch.setattr(_cache, "_MOST_BYTES", 150_000)
    texts = ["".join(chr(97 + int(digit)) for digit in str(number)) for number in range(2500)]
    TextEncoder(bert).fit_transform(texts)
    assert sum(file.stat().st_size for file in cache.iterdir()) < 200_000 < len(texts) * WIDTH * 4


def test_a_cache_that_cannot_be_opened_stops_nothing(bert, cache):
    cache.parent.write_text("a file")
    with pytest.warns(UserWarning, match="not cached"):
        assert TextEncoder(bert).fit_transform(TEXTS).any(axis=1).all()


def test_ctrl_c_keeps_what_was_embedded(bert, cache, embedded, monkeypatch):
    monkeypatch.setattr(_base, "_CHUNK", 3)
    encoder, embedded.limit = TextEncoder(bert, n_jobs=1), 4
    with pytest.raises(KeyboardInterrupt):
        encoder.fit_transform(TEXTS)
    embedded.limit = np.inf
    vectors = encoder.transform(TEXTS)
    assert sum(embedded.sizes) == len(TEXTS)
    assert (vectors == TextEncoder(bert, cache=False).fit_transform(TEXTS)).all()


# ---- Pictures


def two_halves():
    """Black above, and grey below."""
    return Image.fromarray(np.repeat(np.uint8([0, 200]), 32 * 64).reshape(64, 64)).convert("RGB")


def turned(path):
    tags = Image.Exif()
    tags[0x0112] = 6  # to be turned a quarter clockwise
    two_halves().rotate(90).save(path, "JPEG", exif=tags)


@pytest.mark.parametrize(
    ("save", "below"),
    [
        (turned, 200),
        (lambda path: two_halves().convert("L").save(path, "PNG"), 200),
        (lambda path: two_halves().convert("CMYK").save(path, "JPEG"), 200),
        (lambda path: two_halves().quantize(2).save(path, "GIF"), 200),
        (lambda path: two_halves().save(path, "PNG", transparency=(200, 200, 200)), 255),
        (lambda path: Image.fromarray(np.uint16(two_halves())[..., 0] * 20).save(path, "PNG"), 255),
    ],
    ids=["rotation tag", "grey", "CMYK", "palette", "transparent", "16 bits"],
)
def test_a_picture_is_read_as_it_would_be_seen(tmp_path, save, below):
    save(tmp_path / "picture")
    pixels = central_square(tmp_path / "picture", 32)
    assert pixels.shape == (32, 32, 3)
    assert pixels[:12] == pytest.approx(0, abs=3)
    assert pixels[20:].astype(int) == pytest.approx(below, abs=3)


def test_bad_pictures_are_reported_and_the_others_embedded(dinov2, tmp_path, monkeypatch):
    good = paint(tmp_path / "good.png", "red")
    (tmp_path / "cut.png").write_bytes(good.read_bytes()[:200])
    Image.new("1", (9000, 9000)).save(tmp_path / "vast.png")
    getattr(os, "mkfifo", os.mkdir)(tmp_path / "pipe.png")
    loaded, load = [], Image.Image.load
    monkeypatch.setattr(Image.Image, "load", lambda self: loaded.append(self.size) or load(self))
    paths = [tmp_path / f"{name}.png" for name in ("good", "cut", "vast", "pipe", "gone")]
    with pytest.warns(UserWarning, match="4 pictures could not be read") as caught:
        vectors = ImageEncoder(dinov2).fit_transform(paths)
    assert vectors.any(axis=1).tolist() == [True, False, False, False, False]
    for fault in ("cut.png' (damaged", "vast.png' (over 80 megapixels", "gone.png' (no such file"):
        assert fault in str(caught[0].message)
    assert (9000, 9000) not in loaded
