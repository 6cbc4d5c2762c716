"""What more labels would gain."""

import math

SCALE = 1.1  # `bench/verification.py stopping` derives it


def expected_gain(accuracy: float, classes: int, labels: int, more: int) -> float:
    """The share of the error that labels can remove is taken to fall as 1 / sqrt(labels per class)."""
    now, later = (math.sqrt(classes / max(count, classes)) for count in (labels, labels + more))
    return (1 - accuracy) * min(SCALE * (now - later), 1)
