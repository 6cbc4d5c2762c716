"""The small networks that were trained once, over thousands of tasks, by bench/train.py."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

WEIGHTS = Path(__file__).with_name("weights")

Tensor: TypeAlias = Any  # a NumPy array; in training, one that carries gradients


class Networks:
    """Perceptrons with one hidden layer, by name.

    Code that calls them takes its array functions from `xp`, so that training can differentiate that very
    code.
    """

    xp: Any = np

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    def __call__(self, name: str, hidden: int, outputs: int, *inputs: Tensor) -> Tensor:
        """The inputs have their features on the last axis, and are broadcast along the others."""
        layer = self.hidden(name, hidden, *inputs)
        return layer @ self.weight(f"{name}.out", hidden, outputs) + self.weight(f"{name}.offset", outputs)

    def hidden(self, name: str, width: int, *inputs: Tensor) -> Tensor:
        weights, first = self.weight(f"{name}.in", sum(each.shape[-1] for each in inputs), width), 0
        total = self.weight(f"{name}.bias", width)
        for each in inputs:
            total = total + each @ weights[first : (first := first + each.shape[-1])]
        return self.activate(total)

    def weight(self, name: str, *shape: int) -> Tensor:
        """A missing vector is one of zeros, which is how a new member starts."""
        return self.weights[name] if shape[1:] else self.weights.get(name, np.zeros(shape, np.float32))

    def activate(self, values: Tensor) -> Tensor:
        """x sigmoid(x)."""
        return values * (0.5 + 0.5 * np.tanh(0.5 * values))

    def constant(self, values: Any) -> Tensor:
        """As an array through which no gradient flows."""
        return np.asarray(values)

    def stack(self, *features: Tensor) -> Tensor:
        return self.xp.stack(features, axis=-1)

    def softmax(self, logits: Tensor, axis: int = -1) -> Tensor:
        xp = self.xp
        masses = xp.exp(xp.clip(logits - xp.amax(self.constant(logits), axis, keepdims=True), -60, None))
        return masses / masses.sum(axis=axis, keepdims=True)


@cache
def trained(part: str) -> Networks:
    with np.load(WEIGHTS / f"{part}.npz") as file:
        return Networks(dict(file))
