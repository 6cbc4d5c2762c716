"""The default models themselves, which these tests download once."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_sample_images

from fewlabel import AutoClassifier
from fewlabel.encoders import ImageEncoder, TextEncoder

pytestmark = pytest.mark.pretrained

TICKETS = pd.read_csv(Path(__file__).parent.parent / "examples" / "tickets.csv")


def reference_of(encoder):
    from reference.encoders import Model

    return Model(encoder._checkpoint().folder)


def cosine(vector, other):
    return vector @ other / np.linalg.norm(other)


def test_e5_agrees_with_the_reference():
    encoder = TextEncoder().fit(TICKETS.text)
    assert encoder.name_ == "intfloat/e5-small-v2"
    tokens = [101, 23032, 1024, 7592, 2088, 102]  # [CLS] query : hello world [SEP]
    assert (
        cosine(encoder.transform(["Hello world"])[0], reference_of(encoder).bert(tokens).mean(axis=0)) > 0.997
    )


def test_dinov2_agrees_with_the_reference(tmp_path):
    from PIL import Image

    pixels = load_sample_images().images[1][100:324, 200:424]
    Image.fromarray(pixels).save(path := tmp_path / "flower.png")
    encoder = ImageEncoder().fit([path])
    assert cosine(encoder.transform([path])[0], reference_of(encoder).dinov2(pixels)) > 0.99


def test_tickets_are_sorted_by_the_names_alone():
    model = AutoClassifier(classes=TICKETS.topic.unique()).fit(TICKETS[["text"]])
    low, high = model.accuracy_interval_
    assert 0.7 < np.mean(model.transduction_ == TICKETS.topic) < high
    assert low < 0.5


def test_other_languages_get_the_multilingual_model():
    texts = [
        "Wo bleibt mein Paket?",
        "Mon colis n'est pas arrivé",
        "我忘记了密码",
        "He olvidado mi contraseña",
    ]
    model = AutoClassifier(classes=["delivery", "password"]).fit(pd.DataFrame({"text": texts}))
    assert "multilingual" in model.columns_["text"]
    assert model.transduction_.tolist() == ["delivery", "delivery", "password", "password"]
