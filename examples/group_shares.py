"""Separates two moons without a single label, from the class shares of 40 random groups."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import make_moons

from fewlabel import ProportionClassifier

X, truth = make_moons(2000, noise=0.12, random_state=0)
groups = np.arange(len(X)) // 50
shares = pd.crosstab(groups, truth, normalize="index")

predicted = ProportionClassifier().fit(X, bags=groups, proportions=shares).transduction_
print(f"{np.mean(predicted == truth):.1%} of the rows are right")

figure, (told, found) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
told.scatter(*X.T, c=shares[1].to_numpy()[groups], cmap="coolwarm", vmin=0, vmax=1, s=8)
told.set(title="What the model is told: each row's group's share", xticks=[], yticks=[])
found.scatter(*X.T, c=predicted, cmap="coolwarm", s=8)
found.set(title="What it finds", xticks=[], yticks=[])
figure.savefig("group_shares.png", dpi=90)
