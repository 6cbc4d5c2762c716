"""DINOv2 (Oquab et al. 2023): a vision transformer, whose class token describes a picture."""

import math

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
        first = net.take("embeddings.cls_token")[0] + positions[:1]
        offsets = np.vstack([first, _resized(positions[1:], self.side // self._patch) + bias])
        x = net.add("MatMul", "x", kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)))
        x, layers = net.add("Add", x, offsets), config["num_hidden_layers"]
        for at, layer in ((at, f"encoder.layer.{at}") for at in range(layers)):
            gains = [net.take(f"{layer}.layer_scale{part}.lambda1") for part in (1, 2)]
            y = net.attention(net.norm(x, f"{layer}.norm1"), f"{layer}.attention.attention")
            if at == layers - 1:  # the other tokens have done their part
                x, y = (net.add("Gather", each, [0], axis=1) for each in (x, y))
            x = net.add("Add", x, *net.linear(y, f"{layer}.attention.output.dense", gain=gains[0]))
            # Rounding in the first of these would cause more error than all the rest.
            mlp = net.feed_forward if at else net.exact_feed_forward
            y = mlp(net.norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1", f"{layer}.mlp.fc2", gains[1])
            x = net.add("Add", x, y)
        self._forward = net.compile(net.norm(x, "layernorm"))

    def __call__(self, pixels: Array) -> Array:
        """Of one picture: `side` by `side` by red, green and blue, from 0 to 255."""
        patch, grid = self._patch, self.side // self._patch
        scaled = (
            pixels[: grid * patch, : grid * patch] / np.float32(255) - _IMAGENET_MEAN
        ) / _IMAGENET_SPREAD
        patches = scaled.reshape(grid, patch, grid, -1).swapaxes(1, 2).reshape(grid * grid, -1)
        return self._forward(np.pad(patches, ((1, 0), (0, 0)))[None])[0, 0]  # with room for the class token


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
