"""Labels 1,797 handwritten digits from 30, and checks the model's confidence against the truth."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.calibration import CalibrationDisplay
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE

from fewlabel import AutoClassifier

X, truth = load_digits(return_X_y=True)
known = np.arange(len(X)) < 30
model = AutoClassifier().fit(X, np.where(known, truth, -1))
right = (model.transduction_ == truth)[~known]
print(model.summary())
print(f"True accuracy: {right.mean():.0%}")

figure, (left, other) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
places = TSNE(max_iter=400, random_state=0).fit_transform(model.embedding_)
left.scatter(*places.T, c=model.transduction_, cmap="tab10", s=8)
left.scatter(*places[known].T, facecolors="none", edgecolors="black", s=60, label="given label")
left.scatter(*places[~known][~right].T, c="black", marker="x", s=14, linewidths=0.7, label="mistake")
left.set(title="Predicted classes", xticks=[], yticks=[])
left.legend()

confidence = model.label_distributions_.max(axis=1)[~known]
CalibrationDisplay.from_predictions(
    right, confidence, n_bins=10, strategy="quantile", name="AutoClassifier", ax=other
)
other.set(title="Unlabelled rows, in ten equal groups", xlabel="confidence", ylabel="share right")
figure.savefig("few_labels.png", dpi=90)
