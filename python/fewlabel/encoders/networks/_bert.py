"""Sentence encoders of BERT's design (Devlin et al. 2019), as sentence-transformers runs them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from fewlabel._utils import Array
from fewlabel.encoders._checkpoint import Checkpoint
from fewlabel.encoders.networks._builder import Builder

_MOST_TOKENS, _BATCH_TOKENS = 128, 256


class Bert:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.read("config.json")
        if config.get("position_embedding_type", "absolute") != "absolute":
            raise ValueError("its positions are not absolute")
        self._prefix, self._pooled = checkpoint.prefix, _pooled_tokens(checkpoint)
        self._tokenizer = _tokenizer(checkpoint, min(_MOST_TOKENS, config["max_position_embeddings"]))
        net = Builder(load_file(checkpoint.weights), config)
        self._words, positions, kinds = (
            net.take(f"embeddings.{name}_embeddings.weight") for name in ("word", "position", "token_type")
        )
        self._positions = positions + kinds[0]
        x = net.norm("x", "embeddings.LayerNorm")
        for layer in (f"encoder.layer.{at}" for at in range(config["num_hidden_layers"])):
            (y,) = net.linear(net.attention(x, f"{layer}.attention.self"), f"{layer}.attention.output.dense")
            x = net.norm(net.add("Add", x, y), f"{layer}.attention.output.LayerNorm")
            y = net.feed_forward(x, f"{layer}.intermediate.dense", f"{layer}.output.dense")
            x = net.norm(net.add("Add", x, y), f"{layer}.output.LayerNorm")
        self._forward = net.compile(x)

    def batches(self, texts: Mapping[Any, str]) -> Iterator[tuple[list[Any], Array]]:
        """Some keys, and their texts' tokens. All in a batch are of one length, so nothing is padded."""
        by_length = defaultdict[int, dict[Any, list[int]]](dict)
        for key, text in texts.items():
            tokens = self._tokenizer.encode(self._prefix + text).ids
            by_length[len(tokens)][key] = tokens
        for length, group in by_length.items():
            keys, step = list(group), max(_BATCH_TOKENS // length, 1)
            for some in (keys[first : first + step] for first in range(0, len(keys), step)):
                yield some, np.array([group[key] for key in some])

    def __call__(self, tokens: Array) -> Array:
        states = self._forward(self._words[tokens] + self._positions[: tokens.shape[1]])
        return states[:, self._pooled].mean(axis=1)


def _pooled_tokens(checkpoint: Checkpoint) -> slice:
    modules = {module["type"].rpartition(".")[2] for module in checkpoint.read("modules.json")}
    if others := modules - {"Transformer", "Pooling", "Normalize"}:
        raise ValueError(f"it has a further module, {min(others)}")
    pooling = checkpoint.read("1_Pooling/config.json")
    flagged = [
        found[1] for key in pooling if (found := re.match("pooling_mode_([a-z]+)", key)) and pooling[key]
    ]
    mode = pooling.get("pooling_mode") or " and ".join(flagged) or "mean"
    if mode not in ("mean", "cls"):
        raise ValueError(f"it pools by {mode}, not by the mean or the class token")
    return slice(1 if mode == "cls" else None)


def _tokenizer(checkpoint: Checkpoint, length: int) -> Any:
    cut = {"max_length": length, "strategy": "LongestFirst", "direction": "Right", "stride": 0}
    settings = checkpoint.read("tokenizer.json") | {"padding": None, "truncation": cut}
    tokenizer: Any = Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from release 1.0 on
