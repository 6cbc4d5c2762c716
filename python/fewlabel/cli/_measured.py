"""What a check has measured, in words."""

import math
from collections.abc import Iterator

from fewlabel.cli._messages import listed
from fewlabel.verification import CheckResult


def measured_lines(result: CheckResult, wanted: float) -> Iterator[str]:
    level, promise, (low, high) = f"{100 * result.level:g}%", f"{100 * wanted:g}%", result.accuracy_interval
    yield f"Checked {result.checked:,} of the {result.rows:,} predicted rows."
    if result.skipped:
        yield f"Skipped: {result.skipped:,}. The intervals allow them any class, and so are wider."
    yield f"Measured accuracy: {result.accuracy:.1%} ({level} interval: {low:.1%} to {high:.1%})."
    rows = [
        f"{count:10,}{_figure(row[:3], ',.0f'):>28}{_figure(row[3:6]):>22}{_figure(row[6:]):>22}  {name}"
        for name, count, *row in result.classes.itertuples()
    ]
    yield from listed(f"{'predicted':>10}{'measured total':>28}{'precision':>22}{'recall':>22}  class", rows)
    if (threshold := result.threshold(wanted)) is None:
        yield f"No threshold is proved to give {promise} right. Try a larger check, or a lower --accuracy."
    else:
        yield (
            f"Accept a confidence of {threshold:g} or more ({result.accepted_share(wanted):.0%} of the "
            f"predictions): with {level} certainty, at least {promise} of those are right."
        )


def _figure(values: list[float], form: str = ".0%") -> str:
    value, low, high = values
    return "-" if math.isnan(value) else f"{value:{form}} ({low:{form}} to {high:{form}})"
