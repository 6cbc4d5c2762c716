"""A sample that awaits its true labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewlabel._utils import Array, Seed, check_integer, check_real, draw_seed
from fewlabel.labels import read_more_labels
from fewlabel.verification._design import Design
from fewlabel.verification._result import CheckResult


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """A random sample of predictions. It keeps them as they were, so a later fit does not change its score.

    Attributes
    ----------
    rows : array
        The positions of the rows to label, in random order.
    predicted, confidence : arrays
        What the model said of each.
    classes : array
        The model's.

    Notes
    -----
    - The sample has up to 20 strata by confidence c, of about 10 sampled rows each. The most doubtful rows
      are drawn in proportion to sqrt(c (1 - c)), and all others at one rate. Ties are broken at random.
    - Accuracy, precision, recall and the curve are weighted shares, with Wilson's interval at the effective
      sample size.
    - Totals are the regression estimator on the model's probabilities, after PPI++. The interval allows for
      errors that the sample missed, so a rare class never gets a width of 0.
    - The threshold comes from fixed-sequence hypergeometric tests, which assume that the errors lie where the
      sample is thinnest. The model's confidence orders the tests, before any answer is seen.
    """

    rows: Array
    classes: Array
    design: Design
    marker: Any = None  # what means "skipped" besides blanks, and whether it was inferred
    automatic: bool = True

    @property
    def predicted(self) -> Array:
        return self.classes[self.design.codes]

    @property
    def confidence(self) -> Array:
        return self.design.confidence

    def rows_needed(self, margin: float, level: float = 0.9) -> int:
        """About how many rows give the accuracy plus or minus `margin`, if the model is calibrated."""
        return self.design.rows_needed(self.confidence, margin, level)

    def score(self, labels: Any, level: float = 0.9) -> CheckResult:
        """From the true label of each of `rows`, in order. It may be blank, or a class that the model lacks.

        `level` is the chance that each interval, and the threshold, holds.
        """
        names = self.classes.tolist()
        read = read_more_labels(labels, names, self.marker, self.automatic)
        if len(read.codes) != len(self.rows):
            raise ValueError(
                f"The check has {len(self.rows):,} rows, but there are {len(read.codes):,} labels. Give "
                "one for each of check.rows, in order, and None for a row that you skip."
            )
        if not read.known.any():
            raise ValueError("Every label is blank. Give the true class of each of check.rows.")
        given = read.classes.tolist()
        if alike := [
            (one, own) for one in given if one not in names for own in names if str(one) == str(own)
        ]:
            raise ValueError("The label {!r} is not of the type of the class {!r}.".format(*alike[0]))
        names = list(dict.fromkeys(names + given))
        return self.score_codes(np.array([*map(names.index, given), -1])[read.codes], names, level)

    def score_codes(self, codes: Array, names: list[Any], level: float = 0.9) -> CheckResult:
        """As `score`, from positions in `names`, which start with `classes`. A skipped row has -1."""
        return CheckResult(self.design, names, codes, check_real("level", level, 0, 1))

    def __repr__(self) -> str:
        return f"<Check: {len(self.rows):,} of {self.design.strata.rows:,} rows>"


def draw_check(
    probabilities: Any,
    classes: Any,
    n: int,
    *,
    among: Array | None = None,
    codes: Array | None = None,
    random_state: Seed = 0,
) -> Check:
    """Draw `n` rows, or all if there are fewer, to check any classifier.

    Parameters
    ----------
    probabilities : array of shape (rows, classes)
    classes : array of shape (classes,)
    among : array of truth values or None
        The rows to draw from, of which the result then speaks. Leave out those that the model learned from.
    codes : array or None
        The position in `classes` of each row's prediction, if that is not its likeliest class.
    """
    n, probabilities, classes = check_integer("n", n, 1), np.asarray(probabilities), np.array(classes)
    if probabilities.shape[1:] != classes.shape or not np.all(np.abs(probabilities - 0.5) < 0.501):
        raise ValueError(
            f"probabilities must lie from 0 to 1, in a column for each of {classes.size} classes."
        )
    rows = np.arange(len(probabilities))[slice(None) if among is None else among]
    if not len(rows):
        raise ValueError("No row is unlabelled, so there is no prediction to check.")
    codes = probabilities.argmax(axis=1) if codes is None else np.asarray(codes)
    rng = np.random.default_rng([draw_seed(random_state), len(rows)])  # not the stream of the fit
    design, sample = Design.draw(probabilities[rows], codes[rows], n, rng)
    return Check(rows[sample], classes, design)
