"""Sorts support tickets from the classes' names alone, and then with a few labels."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from fewlabel import AutoClassifier

X = pd.read_csv(Path(__file__).with_name("tickets.csv"))
truth = X.pop("topic")
turn = truth.groupby(truth).cumcount()
tested = turn >= 4

model = AutoClassifier(classes=["account access", "billing", "delivery", "software bug"]).fit(X)
print(X.assign(topic=model.transduction_).head(), model.summary(), sep="\n\n")

figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
for name, learner, counts in [
    ("encoder and names", model, range(5)),
    ("words alone", AutoClassifier(encoder=None), range(1, 5)),
]:
    right = [
        (learner.fit(X, truth.where(turn < count)).transduction_ == truth)[tested].mean() for count in counts
    ]
    axes.plot(counts, right, marker="o", label=name)
axes.set(xlabel="labels for each class", ylabel="share right", xticks=range(5), ylim=(0, 1.02))
axes.legend()
figure.savefig("tickets.png", dpi=90)
