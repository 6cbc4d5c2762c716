"""Names for the kinds of argument that recur."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any  # a scipy.sparse.csr_array
Features: TypeAlias = Any  # an Array or Sparse of float32 or float64
Table: TypeAlias = Any  # what users pass: an array, nested lists, a data frame or a sparse matrix
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
