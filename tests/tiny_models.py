"""Small random encoders in the hub's layout, a stand-in that knows some synonyms, and data for them."""

import json
import string
import zlib

import numpy as np
import pandas as pd
import pytest

from fewlabel.encoders import EncoderError, require_extra

WIDTH = 32
VOCABULARY = [
    "[UNK]",
    "[CLS]",
    "[SEP]",
    *(at + letter for at in ("", "##") for letter in string.ascii_lowercase),
]
TOPICS = {
    "fruit": "apple pear plum grape melon cherry lemon mango",
    "tools": "hammer saw drill wrench chisel pliers file clamp",
    "weather": "rain snow wind storm fog hail frost thunder",
}
_FILLERS = ["the", "some", "my", "new", "old", "this", "very", "today", "again", "here"]


def has_extra():
    try:
        require_extra()
    except EncoderError:
        return False
    return True


needs_extra = pytest.mark.skipif(not has_extra(), reason="needs the extra `pretrained`")


def make_bert(folder, seed=0, pooling="mean_tokens"):
    layers = {"intermediate.dense": (2 * WIDTH, WIDTH), "output.dense": (WIDTH, 2 * WIDTH)}
    for name in ("self.query", "self.key", "self.value", "output.dense"):
        layers[f"attention.{name}"] = WIDTH, WIDTH
    layers |= dict.fromkeys(["attention.output.LayerNorm", "output.LayerNorm"], (WIDTH,))
    sizes = {"word": len(VOCABULARY), "position": 160, "token_type": 2}
    tables = {f"embeddings.{name}_embeddings.weight": (size, WIDTH) for name, size in sizes.items()}
    config = {"model_type": "bert", "max_position_embeddings": 160}
    _save(folder, config, layers, {"embeddings.LayerNorm": (WIDTH,)}, tables, seed)
    pieces = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    padding = {"direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "[UNK]"}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "padding": padding | {"strategy": {"Fixed": 64}, "pad_to_multiple_of": None},
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 2], "cls": ["[CLS]", 1]},
        "model": pieces | {"type": "WordPiece", "vocab": {piece: at for at, piece in enumerate(VOCABULARY)}},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    return folder


def tokens_of(text):
    """Of lower-case words, as `make_bert`'s tokenizer should give them."""
    pieces = ["##" * bool(at) + letter for word in text.split() for at, letter in enumerate(word)]
    return [1, *map(VOCABULARY.index, pieces[:126]), 2]


def make_dinov2(folder, seed=0):
    layers = {
        "mlp.fc1": (2 * WIDTH, WIDTH),
        "mlp.fc2": (WIDTH, 2 * WIDTH),
        "norm1": (WIDTH,),
        "norm2": (WIDTH,),
    }
    for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
        layers[f"attention.{name}"] = WIDTH, WIDTH
    others = {"layernorm": (WIDTH,), "embeddings.patch_embeddings.projection": (WIDTH, 3, 56, 56)}
    tables = {"embeddings.cls_token": (1, 1, WIDTH), "embeddings.position_embeddings": (1, 50, WIDTH)}
    tables |= {f"encoder.layer.{at}.layer_scale{part}.lambda1": (WIDTH,) for at in (0, 1) for part in (1, 2)}
    return _save(folder, {"model_type": "dinov2", "patch_size": 56}, layers, others, tables, seed)


def _save(folder, config, layers, others, tables, seed):
    from safetensors.numpy import save_file

    rng = np.random.default_rng(seed)
    weights = {name: rng.normal(size=shape) for name, shape in tables.items()}
    others = others | {f"encoder.layer.{at}.{name}": shape for at in (0, 1) for name, shape in layers.items()}
    for name, shape in others.items():
        weights[f"{name}.weight"] = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        weights[f"{name}.bias"] = rng.normal(size=shape[0]) / 4
    folder.mkdir(exist_ok=True)
    save_file(
        {name: tensor.astype(np.float32) for name, tensor in weights.items()}, folder / "model.safetensors"
    )
    sizes = {"hidden_size": WIDTH, "num_attention_heads": 4, "num_hidden_layers": 2, "layer_norm_eps": 1e-6}
    (folder / "config.json").write_text(json.dumps(config | sizes))
    return folder


class Thesaurus:
    """A word's vector is its own plus its topic's. It remembers what it was asked."""

    def __init__(self):
        self.asked = []

    def encode(self, texts):
        self.asked += texts
        return np.array(
            [np.mean(list(map(self._vector, text.replace(":", "").split())), 0) for text in texts]
        )

    def _vector(self, word):
        topics = [topic for topic, words in TOPICS.items() if word == topic or word in words.split()]
        return sum(np.random.default_rng(zlib.crc32(it.encode())).normal(size=24) for it in [word, *topics])


def notes(rows=150, seed=0):
    """Short texts that each hold one word of their topic, and the topics."""
    rng, truth = np.random.default_rng(seed), np.resize(np.array(list(TOPICS), object), rows)
    texts = [" ".join([rng.choice(TOPICS[topic].split()), *rng.choice(_FILLERS, 2)]) for topic in truth]
    return pd.DataFrame({"note": texts}), truth


def paint(path, color, seed=0, size=(40, 30)):
    """A noisy picture of one colour."""
    from PIL import Image, ImageColor

    noise = np.random.default_rng(seed).normal(0, 25, (*size[::-1], 3))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((ImageColor.getrgb(color) + noise).clip(0, 255).astype(np.uint8)).save(path)
    return path
