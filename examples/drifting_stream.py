"""Follows three classes that circle each other, with one row in fifty labelled."""

import matplotlib.pyplot as plt
import numpy as np

from fewlabel import OnlineCodebook, evaluate_stream

rng, rows = np.random.default_rng(0), 12_000
truth = rng.integers(3, size=rows)
angles = 2 * np.pi * (truth / 3 + np.arange(rows) / rows / 2)  # half a turn in all
X = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(scale=0.3, size=(rows, 2))
y = np.where(rng.random(rows) < 0.02, truth, -1)

figure, axes = plt.subplots(figsize=(6.4, 4), layout="constrained")
for half_life in (None, 800):
    result = evaluate_stream(OnlineCodebook(half_life=half_life), X, y, truth)  # predicts, then learns
    axes.plot(result.rolling_accuracy(500), label=f"half_life={half_life}")
    print(f"half_life={half_life}: {result.accuracy:.1%} right")
axes.set(xlabel="rows seen", ylabel="accuracy on the last 500")
axes.legend()
figure.savefig("drifting_stream.png", dpi=90)
