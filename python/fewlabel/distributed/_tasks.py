"""One round of work: a function sent to every partition, and the results added up in a fixed order.

Nothing is scattered and nothing changes in place, so Dask can repeat any task that a lost worker held.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias
from uuid import uuid4

import cloudpickle
import dask
import numpy as np
from dask.utils import funcname

from fewlabel.distributed._fusion import JOB, fused

Lazy: TypeAlias = Any  # a dask.delayed value

_FAN_IN = 8


@dataclass(frozen=True)
class _Job:
    function: Callable[..., Any]

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask would leave its arrays wherever they fall in a message, and the core needs them aligned."""
        return _load_job, (cloudpickle.dumps(self.function, protocol=4),)


def share(function: Callable[..., Any], /, **constants: Any) -> Lazy:
    """A job for `call`, as one node of the graph: sent once to each worker, and not searched or hashed."""
    return dask.delayed(_Job(partial(function, **constants)), name=f"{JOB}-{uuid4().hex}", traverse=False)


def call(job: _Job, *arguments: Any) -> Any:
    return job.function(*_aligned(arguments))


def each(function: Callable[..., Any], /, *columns: Iterable[Any], **constants: Any) -> list[Lazy]:
    """function(*row, **constants) for each row of the `columns`, whose entries may be lazy."""
    job, name = share(function, **constants), funcname(function).strip("_")
    task = dask.delayed(call, name="call")
    return [task(job, *row, dask_key_name=f"{name}-{uuid4().hex}") for row in zip(*columns, strict=True)]


def total(terms: Sequence[Lazy]) -> Any:
    """The sum, entry by entry if the terms are tuples. Its order depends on their number alone."""
    while len(terms) > 1:
        terms = [dask.delayed(_sum)(*terms[i : i + _FAN_IN]) for i in range(0, len(terms), _FAN_IN)]
    return gather(terms)[0]


def gather(values: Sequence[Lazy]) -> list[Any]:
    return list(map(_aligned, _submit(dask.compute, values)))


def keep(values: Sequence[Lazy]) -> list[Lazy]:
    """Computed once and left on the workers, which spill to disk what does not fit."""
    return _submit(dask.persist, values)


def _submit(how: Callable[..., Any], values: Sequence[Lazy]) -> list[Any]:
    # Dask's advice for a large model is to scatter it, but scattered data dies with its worker.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return list(how(*fused(values)))


def _load_job(pickled: bytes) -> _Job:
    return _Job(cloudpickle.loads(pickled))


def _aligned(value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(_aligned, value))
    return value.copy("K") if isinstance(value, np.ndarray) and not value.flags.aligned else value


def _sum(*terms: Any) -> Any:
    if isinstance(terms[0], tuple):
        return tuple(_sum(*column) for column in zip(*terms, strict=True))
    return reduce(lambda left, right: left + right, terms)
