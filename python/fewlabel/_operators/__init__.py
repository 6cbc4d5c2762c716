"""A fitted predictor as a program of generic operators over arrays.

An operator holds every number that it uses, and knows nothing of how they were learned. So a saved model
predicts the same whatever becomes of the code that trained it. What an operator computes never changes.
"""

from fewlabel._operators._arrays import (
    Affine,
    Centering,
    Concatenate,
    Distance,
    Forest,
    GaussianKernel,
    NonZero,
    Normalize,
    PiecewiseLinear,
    Scaling,
    Select,
    TfIdf,
    pick_columns,
    squared_distances,
    unit_rows,
)
from fewlabel._operators._probabilities import (
    Below,
    Fade,
    Favor,
    Log,
    Mix,
    Nearness,
    Product,
    Softmax,
    Tilt,
    softmax_in_place,
)
from fewlabel._operators._program import OPERATORS, Operator, Program, Step

__all__ = [
    "OPERATORS",
    "Affine",
    "Below",
    "Centering",
    "Concatenate",
    "Distance",
    "Fade",
    "Favor",
    "Forest",
    "GaussianKernel",
    "Log",
    "Mix",
    "Nearness",
    "NonZero",
    "Normalize",
    "Operator",
    "PiecewiseLinear",
    "Product",
    "Program",
    "Scaling",
    "Select",
    "Softmax",
    "Step",
    "TfIdf",
    "Tilt",
    "pick_columns",
    "softmax_in_place",
    "squared_distances",
    "unit_rows",
]
