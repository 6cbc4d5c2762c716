"""Trains the networks that set the Gaussian process's hyperparameters."""

from pathlib import Path

import numpy as np
import torch

from fewlabel._utils import Run
from fewlabel.auto._networks import Networks
from fewlabel.auto.features import Dataset, Representation, column_sources
from fewlabel.auto.members._basis import Basis, fit_basis
from fewlabel.auto.members._process import solve
from train_data import Generator, Table, log_uniform
from train_networks import tensor, train

STEPS, TASKS_IN_A_STEP, TEST_ROWS = 6500, 6, 200

Prepared = tuple[Basis, torch.Tensor, np.ndarray]  # the features of all rows, and their classes


def prepare(table: Table) -> Prepared:
    dataset = Dataset.read(table.X)
    features = Representation.of(dataset, Representation.plan_for(2, 0), Run(1))
    columns, components = features.view(("columns", "components"), features.node_of_row)
    program, basis = fit_basis(columns, column_sources(dataset), components, np.arange(columns.shape[1]))
    rows = program(columns=columns, components=components, dtype=np.float32)
    return Basis(*map(tensor, basis)), tensor(rows), table.truth


def task_loss(net: Networks, prepared: Prepared, rng: Generator) -> torch.Tensor:
    """The log loss of the true classes, after learning from a few labels of which some may be wrong."""
    basis, rows, truth = prepared
    classes, order = truth.max() + 1, rng.permutation(len(truth))
    count = int(log_uniform(rng, 12, rng.choice([150, 420, 800], p=[0.5, 0.48, 0.02])))
    count = min(max(count, 3 * classes), len(truth) * 2 // 3)
    firsts = np.isin(np.arange(len(order)), np.unique(truth[order], return_index=True)[1])
    order = order[np.argsort(~firsts, kind="stable")]
    labeled, test = order[:count], order[count:][-TEST_ROWS:]
    noise = rng.choice([0, 0.1, 0.2, 0.3], p=[0.64, 0.12, 0.2, 0.04] if count > 35 else [0.86, 0.07, 0.07, 0])
    wrong = (rng.random(count) < noise) & (np.arange(count) >= classes)
    one_hot = torch.eye(classes)[(truth[labeled] + wrong * rng.integers(1, classes, count)) % classes]

    known, new = rows[labeled], rows[test]
    found = solve(net, basis, known, one_hot)

    def squares(scales: torch.Tensor) -> torch.Tensor:
        x, y = new * scales, known * scales
        return (x**2).sum(1)[:, None] + (y**2).sum(1) - 2 * x @ y.T

    vote = torch.softmax(-squares(found.vote_scales), 1) @ one_hot
    logits = found.bias + new @ found.linear + torch.exp(-squares(found.scales)) @ found.dual
    logits = logits + found.vote_weight * torch.log(vote + found.floor)
    return torch.nn.functional.cross_entropy(logits, tensor(truth[test])) / np.sqrt(np.log2(classes))


def train_process(tables: list[Table], path: Path) -> None:
    rng, prepared = np.random.default_rng(0), [prepare(table) for table in tables]

    def loss(net: Networks) -> torch.Tensor:
        chosen = rng.integers(len(prepared), size=TASKS_IN_A_STEP)
        return torch.stack([task_loss(net, prepared[at], rng) for at in chosen]).mean()

    train(loss, STEPS, 0.005, 0.01, path)
