"""DINOv2 (Oquab et al. 2023): a vision transformer, whose class token describes a picture."""

import math
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from fewlabel._utils import Array
from fewlabel.encoders._checkpoint import Checkpoint
from fewlabel.encoders.networks._builder import Builder

_IMAGENET_MEAN, _IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_CUBIC = -0.75  # the coefficient of PyTorch's bicubic kernel


class Dinov2:
    side = 224  # pixels

    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.read("config.json")
        if config.get("use_swiglu_ffn"):
            raise ValueError("its feed-forward layers are gated")
        net, self._patch = Builder(load_file(checkpoint.weights), config), config["patch_size"]
        kernel, bias = net.layer("embeddings.patch_embeddings.projection")
        positions = net.take("embeddings.position_embeddings")[0]
        patches = net.add("MatMul", "x", kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)))
        patches = net.add("Add", patches, _resized(positions[1:], self.side // self._patch) + bias)
        first: Any = net.take("embeddings.cls_token") + positions[0]
        for at in range(layers := config["num_hidden_layers"]):
            layer, x = f"encoder.layer.{at}", net.add("Concat", first, patches, axis=1)
            gains = [net.take(f"{layer}.layer_scale{part}.lambda1") for part in (1, 2)]
            y = net.attention(net.norm(x, f"{layer}.norm1"), f"{layer}.attention.attention")
            x = net.add("Add", x, *net.linear(y, f"{layer}.attention.output.dense", gain=gains[0]))
            # Most of the error would come from rounding the class token, and the first layer's patches.
            norm, mlp = f"{layer}.norm2", (f"{layer}.mlp.fc1", f"{layer}.mlp.fc2", gains[1])
            first = net.add("Slice", x, [0], [1], [1])
            first = net.add("Add", first, net.exact_feed_forward(net.norm(first, norm), *mlp))
            if at < layers - 1:
                feed_forward = net.feed_forward if at else net.exact_feed_forward
                patches = net.add("Slice", x, [1], [self.side**2], [1])
                patches = net.add("Add", patches, feed_forward(net.norm(patches, norm), *mlp))
        self._forward = net.compile(net.norm(first, "layernorm"))

    def __call__(self, pixels: Array) -> Array:
        """Of one picture: `side` by `side` by red, green and blue, from 0 to 255."""
        patch, grid = self._patch, self.side // self._patch
        scaled = (
            pixels[: grid * patch, : grid * patch] / np.float32(255) - _IMAGENET_MEAN
        ) / _IMAGENET_SPREAD
        patches = scaled.reshape(grid, patch, grid, -1).swapaxes(1, 2).reshape(grid * grid, -1)
        return self._forward(patches[None])[0, 0]


def _resized(positions: Array, grid: int) -> Array:
    """A square table of positions on another grid, by cubic convolution (Keys 1981)."""
    old = math.isqrt(len(positions))
    centres = (np.arange(grid)[:, None] + 0.5) * old / grid - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d, a = np.abs(taps - centres), _CUBIC
    kernel = np.where(d <= 1, ((a + 2) * d - a - 3) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    weights = np.zeros((grid, old), np.float32)
    np.add.at(weights, (np.arange(grid)[:, None], taps.clip(0, old - 1)), kernel)
    table = np.einsum("ai,ijc,bj->abc", weights, positions.reshape(old, old, -1), weights, optimize=True)
    return table.reshape(grid * grid, -1)
