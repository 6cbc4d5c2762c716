"""What more labels would gain."""

EXPONENT = 0.4  # `bench/verification.py stopping` derives it


def expected_gain(accuracy: float, labels: int, more: int, exponent: float = EXPONENT) -> float:
    """The error is taken to fall as a power of the number of labels, as on most learning curves."""
    return (1 - accuracy) * (1 - (labels / (labels + more)) ** exponent)
