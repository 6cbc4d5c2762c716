"""Makes a fifth of 150 labels wrong, and shows the digits whose labels the model doubts most."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from fewlabel import AutoClassifier
from fewlabel.datasets import add_label_noise

X, truth = load_digits(return_X_y=True)
y = add_label_noise(np.where(np.arange(len(X)) < 150, truth, -1), 0.2)
wrong = (y >= 0) & (y != truth)

issues = AutoClassifier().fit(X, y).label_issues()
print(issues.head())
print(
    f"{len(issues)} labels are listed, and they include {wrong[issues['row']].sum()} of {wrong.sum()} wrong"
)

figure, grid = plt.subplots(2, 8, figsize=(10, 3.2), layout="constrained")
for axes, issue in zip(grid.flat, issues.itertuples(), strict=False):
    axes.imshow(X[issue.row].reshape(8, 8), cmap="gray_r")
    axes.set(title=f"{issue.given} → {issue.suggested}", xticks=[], yticks=[])
figure.suptitle("Given label → suggested label")
figure.savefig("wrong_labels.png", dpi=90)
