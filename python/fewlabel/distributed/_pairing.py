"""Makes sure that a column's entries, which are matched by position, meet their own rows of X."""

from collections.abc import Sequence
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import is_dask_collection

from fewlabel._utils import Array, Table, misordered
from fewlabel.distributed._partitions import Blocks, Partitions, blocks_of, survey
from fewlabel.distributed._tasks import each, gather, keep

# Dask's names for the tasks that send a data frame's rows to other partitions. Persisted frames have none.
_SHUFFLES = (
    "shuffle-partition",
    "shuffle-transfer",
    "hash-join-transfer",
    "split-simpleshuffle",
    "split-taskshuffle",
    "inter-broadcastjoin",
)


def paired(X: Any, columns: dict[str, Any]) -> tuple[Partitions, dict[str, Any]]:
    """The partitions of `X`, and the `columns`, of which those that may come from its data frame are read.

    Dask plans a frame by the columns that are asked for, and a shuffle delivers rows as they arrive. So the
    features and the labels of one sorted or joined frame agree only within one computation.
    """
    frames = dd.DataFrame | dd.Series
    given = {name: column for name, column in columns.items() if column is not None}
    related = {
        name: column
        for name, column in given.items()
        if isinstance(X, frames) and isinstance(column, frames) and column.npartitions == X.npartitions
    }
    for name, column in given.items():
        if name not in related and (_is_shuffled(X) or _is_shuffled(column)):
            raise ValueError(
                f"X or {name} comes from a data frame that is yet to be shuffled, sorted or joined, so their "
                f"rows may come in different orders. Call persist() on that frame, and take X and {name} "
                "from the result."
            )
    if related:
        bundles = dd.map_partitions(_bundle, X, *related.values(), meta=X._meta, enforce_metadata=False)
        # A shuffle is run only once, since the next run may deliver another order.
        blocks = keep(bundles.to_delayed()) if _is_shuffled(X) else bundles.to_delayed()
        # The columns are kept, or each look at them would read all of X.
        firsts = keep(each(_first_reading, blocks))
        blocks = Blocks(each(_part, blocks, place=0))
        given |= {name: Blocks(each(_part, firsts, place=i)) for i, name in enumerate(related, 1)}
        surveys = gather(each(_part, firsts, place=0))
    else:
        blocks = blocks_of(X)
        surveys = gather(each(_survey_with_index, blocks))
    for name, column in given.items() if isinstance(X, frames) else []:
        _check_index([index for _, index in surveys], column, name)
    return Partitions.of(blocks, [found for found, _ in surveys]), columns | given


def _is_shuffled(values: Any) -> bool:
    keys = values.__dask_graph__() if is_dask_collection(values) else []
    return any(str(key[0] if isinstance(key, tuple) else key).startswith(_SHUFFLES) for key in keys)


def _check_index(digests: Sequence[Array], column: Any, name: str) -> None:
    if isinstance(column, Blocks | dd.DataFrame | dd.Series):
        own = gather(each(_index_digest, blocks_of(column)))
    else:
        own = [_index_digest(column)]
    (labels, order), (own_labels, own_order) = _joined(digests), _joined(own)
    if labels == own_labels and order != own_order:
        raise misordered(name, "partitions are paired with it by position", unique=False)


def _index_digest(table: Table) -> Array:
    """The rows, the sum of their labels' hashes, and that sum weighted by position. All wrap round."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        return np.zeros(3, np.uint64)
    hashes = pd.util.hash_pandas_object(table.index).to_numpy()
    return np.array([len(hashes), hashes.sum(), hashes @ np.arange(len(hashes), dtype=np.uint64)], np.uint64)


def _joined(digests: Sequence[Array]) -> tuple[Any, Any]:
    """The two sums of the whole, however it is partitioned."""
    sizes, sums, weighted = np.transpose(digests)
    return sums.sum(), (weighted + sums * (np.cumsum(sizes) - sizes)).sum()


def _bundle(table: Table, *columns: Table) -> list[Table]:
    return [table, *(column.copy() for column in columns)]


def _first_reading(bundle: list[Table]) -> list[Any]:
    """The features give way to their survey, to which every later reading is held."""
    return [_survey_with_index(bundle[0]), *bundle[1:]]


def _survey_with_index(table: Table) -> tuple[tuple[int, str], Array]:
    return survey(table), _index_digest(table)


def _part(bundle: list[Any], place: int) -> Any:
    return bundle[place]
