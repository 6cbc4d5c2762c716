"""Starts with no labels, and asks for ten rows at a time: those that `suggest` names, or random ones."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from fewlabel import AutoClassifier

X, truth = load_digits(return_X_y=True)
budgets = range(20, 71, 10)
shuffled = np.random.default_rng(0).permutation(len(X))

y, model = np.full(len(X), -1), AutoClassifier()
rows = model.suggest(budgets[0], X)  # no fit is needed for the first rows
suggested, intervals, random = [], [], []
for budget in budgets:
    y[rows] = truth[rows]  # in real work, a person labels these
    model.fit(X, y)
    suggested.append(np.mean((model.transduction_ == truth)[y < 0]))
    intervals.append(model.accuracy_interval_)
    rows = model.suggest(budgets.step)

    drawn = np.where(shuffled < budget, truth, -1)
    random.append(np.mean((AutoClassifier().fit(X, drawn).transduction_ == truth)[drawn < 0]))
    print(f"{budget} labels: {suggested[-1]:.1%} right with suggested rows, {random[-1]:.1%} with random")

figure, axes = plt.subplots(figsize=(6.4, 4), layout="constrained")
axes.plot(budgets, suggested, marker="o", label="suggested rows")
axes.fill_between(budgets, *np.transpose(intervals), alpha=0.15, label="the model's own 90% interval")
axes.plot(budgets, random, marker="s", label="random rows")
axes.set(xlabel="labels", ylabel="accuracy on the other rows")
axes.legend(loc="lower right")
figure.savefig("labelling_loop.png", dpi=90)
