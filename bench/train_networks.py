"""The package's networks with weights that PyTorch can train."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fewlabel.auto._networks import Networks


class Trainable(Networks):
    """Each weight is made when it is first used. Last layers start small, and vectors at 0."""

    xp = torch

    def __init__(self) -> None:
        self.weights: dict[str, torch.Tensor] = {}

    def weight(self, name: str, *shape: int) -> torch.Tensor:
        if name not in self.weights:
            size = (0.1 if name.endswith(".out") else 1) / shape[0] ** 0.5 if shape[1:] else 0
            self.weights[name] = (size * (2 * torch.rand(shape) - 1)).requires_grad_()
        return self.weights[name]

    def activate(self, values: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.silu(values)

    def constant(self, values: Any) -> torch.Tensor:
        return values.detach() if torch.is_tensor(values) else tensor(values)

    def softmax(self, logits: torch.Tensor, axis: int = -1) -> torch.Tensor:
        return torch.softmax(logits, axis)


def tensor(values: Any) -> torch.Tensor:
    values = np.asarray(values)
    return torch.from_numpy(values.astype(np.float32) if values.dtype.kind in "fb" else values)


def train(
    loss: Callable[[Networks], torch.Tensor], steps: int, rate: float, decay: float, path: Path
) -> None:
    """AdamW on `loss`, which draws its own tasks. The rate falls linearly over the last two thirds."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    net, losses, start = Trainable(), [], time.perf_counter()
    loss(net)
    optimiser = torch.optim.AdamW(
        list(net.weights.values()), rate, (0.9, 0.99), weight_decay=decay, fused=True
    )
    for step in range(steps):
        weights = optimiser.param_groups[0]["params"] = list(net.weights.values())
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 50, 1, 1.5 * (1 - step / steps))
        optimiser.zero_grad()
        (value := loss(net)).backward()
        if torch.nn.utils.clip_grad_norm_(weights, 1).isfinite():
            optimiser.step()
        losses.append(value.item())
        if (step + 1) % (steps // 10) == 0:
            print(
                f"step {step + 1}: loss {np.mean(losses):.4f}, {time.perf_counter() - start:.0f} s",
                flush=True,
            )
            losses.clear()
    np.savez_compressed(path, **{name: weight.detach().numpy() for name, weight in net.weights.items()})
