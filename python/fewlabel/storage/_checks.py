"""What a loaded object must satisfy before SciPy sees it. The core checks its own input; SciPy's sparse
loops trust their indices."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fewlabel._operators import Operator
from fewlabel._utils import MAX_INDEX, Array
from fewlabel.graph import Points


def checked_sparse(kind: type, shape: tuple[int, ...], values: Array, indices: Array, starts: Array) -> Any:
    kinds = values.dtype.kind in "biuf" and indices.dtype.kind == starts.dtype.kind == "i"
    if len(shape) != 2 or max(shape) > MAX_INDEX or not kinds:
        raise ValueError("a sparse matrix is malformed.")
    matrix = kind((values, indices, starts), shape=shape)
    if np.any(starts[1:] < starts[:-1]):  # SciPy skips this when the last offset is 0
        raise ValueError("a sparse matrix's offsets decrease.")
    matrix.check_format(full_check=True)
    return matrix


def is_consistent(value: Any) -> bool:
    match value:
        case Operator():
            return value.is_consistent()
        case Points(matrix=tuple()):
            starts, columns, values, width = value.matrix
            checked_sparse(sp.csr_array, (len(starts) - 1, width), values, columns, starts)
        case Points():
            return isinstance(value.matrix, np.ndarray)
    return True
