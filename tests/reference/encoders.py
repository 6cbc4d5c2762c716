"""BERT and DINOv2 in plain double precision, one row at a time."""

import json

import numpy as np
from safetensors.numpy import load_file
from scipy.special import erf, softmax


class Model:
    def __init__(self, folder):
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = load_file(folder / "model.safetensors")

    def linear(self, x, name):
        return x @ self.weights[f"{name}.weight"].T.astype(float) + self.weights[f"{name}.bias"]

    def norm(self, x, name):
        z = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + self.config["layer_norm_eps"])
        return z * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attention(self, x, name):
        heads = self.config["num_attention_heads"]
        parts = (np.hsplit(self.linear(x, f"{name}.{part}"), heads) for part in ("query", "key", "value"))
        return np.hstack(
            [softmax(q @ k.T / np.sqrt(q.shape[1]), axis=1) @ v for q, k, v in zip(*parts, strict=True)]
        )

    def mlp(self, x, first, second):
        hidden = self.linear(x, first)
        return self.linear(hidden * (1 + erf(hidden / np.sqrt(2))) / 2, second)

    @property
    def layers(self):
        return [f"encoder.layer.{at}" for at in range(self.config["num_hidden_layers"])]

    def bert(self, tokens):
        """Each token's last state."""
        word, position, kind = (
            self.weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        x = self.norm(word[tokens] + position[: len(tokens)] + kind[0], "embeddings.LayerNorm")
        for at in self.layers:
            y = self.linear(self.attention(x, f"{at}.attention.self"), f"{at}.attention.output.dense")
            x = self.norm(x + y, f"{at}.attention.output.LayerNorm")
            y = self.mlp(x, f"{at}.intermediate.dense", f"{at}.output.dense")
            x = self.norm(x + y, f"{at}.output.LayerNorm")
        return x

    def dinov2(self, pixels):
        weights, side = self.weights, self.config["patch_size"]
        image = ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
        kernel, bias = (weights[f"embeddings.patch_embeddings.projection.{it}"] for it in ("weight", "bias"))
        starts = range(0, len(pixels), side)
        patches = [
            np.tensordot(kernel, image[:, i : i + side, j : j + side], 3) for i in starts for j in starts
        ]
        positions = weights["embeddings.position_embeddings"][0]
        table = positions[1:].reshape(2 * [round(len(positions) ** 0.5)] + [-1])
        table = _cubic(_cubic(table, len(starts)).swapaxes(0, 1), len(starts)).swapaxes(0, 1)
        x = np.vstack([weights["embeddings.cls_token"][0] + positions[0], patches + bias + np.vstack(table)])
        for at in self.layers:
            y = self.attention(self.norm(x, f"{at}.norm1"), f"{at}.attention.attention")
            x = x + self.linear(y, f"{at}.attention.output.dense") * weights[f"{at}.layer_scale1.lambda1"]
            y = self.mlp(self.norm(x, f"{at}.norm2"), f"{at}.mlp.fc1", f"{at}.mlp.fc2")
            x = x + y * weights[f"{at}.layer_scale2.lambda1"]
        return self.norm(x, "layernorm")[0]


def _cubic(rows, count):
    """As a Hermite spline, whose slopes are 0.75 times the difference of the neighbours."""
    resized = []
    for centre in (np.arange(count) + 0.5) * len(rows) / count - 0.5:
        a, b, c, d = rows[np.clip(int(np.floor(centre)) + np.arange(-1, 3), 0, len(rows) - 1)]
        t, start, end = centre % 1, 0.75 * (c - a), 0.75 * (d - b)
        resized.append(b + (3 - 2 * t) * t**2 * (c - b) + t * (1 - t) * ((1 - t) * start - t * end))
    return np.array(resized)
