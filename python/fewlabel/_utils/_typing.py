"""Names for the kinds of argument that recur."""

from typing import Any, TypeAlias

import numpy as np

# Not `NDArray`: loading checks a field against its hint, and NumPy 2.6 hides the class behind that name.
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Sparse: TypeAlias = Any  # a scipy.sparse.csr_array
Features: TypeAlias = Any  # an Array or Sparse of float32 or float64
Table: TypeAlias = Any  # what users pass: an array, nested lists, a data frame or a sparse matrix
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
