"""What `bags` and `proportions` mean: which bag each row is in, and how many rows of each class it holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fewlabel._utils import Array, as_pandas
from fewlabel.labels import is_blank, read_labels

NO_BAG = -1
# However finely shares are written, their sum may miss the whole by the first of these. Coarse rounding
# excuses up to the second.
_LEAST_SLACK, _MOST_SLACK = 0.0201, 0.15
_WHOLES = {"shares": 1, "percentages": 100}


@dataclass(frozen=True)
class Bags:
    """The bags that hold a row, in the order of `proportions`."""

    classes: Array  # sorted, in the user's type
    of_row: Array  # each row's bag, or NO_BAG
    counts: Array  # bags x classes; each bag's sum to its size
    variances: Array  # of the counts; 0 where they are exact
    sampled: Array  # whether each bag's counts are estimated from some of its rows
    reading: str = "counts"  # or "shares" or "percentages"

    @classmethod
    def none(cls, rows: int, classes: Array) -> "Bags":
        empty = np.empty((0, len(classes)))
        return cls(classes, np.full(rows, NO_BAG), empty, empty, np.empty(0, dtype=bool))


def read_bags(bags: Any, proportions: Any, rows: int, sample_sizes: Any = None) -> Bags:
    """Rows of `proportions` that no row refers to are ignored, so that a fold can be given all of them."""
    if bags is None or proportions is None:
        raise ValueError("bags and proportions go together, but only one of them was given.")
    proportions = _indexed_by_bag(proportions, getattr(bags, "name", None))
    table = _as_table(proportions)
    classes, columns = _read_classes(table.columns)
    places = _find_bags(bags, table.index, rows, named=isinstance(proportions, pd.DataFrame | Mapping))
    sizes = np.bincount(places + 1, minlength=len(table) + 1)[1:]
    used = np.flatnonzero(sizes)
    if not len(used):
        return Bags.none(rows, classes)
    numbers = np.full(len(table) + 1, NO_BAG)  # the extra entry serves NO_BAG
    numbers[used] = np.arange(len(used))
    names, sizes = table.index[used], sizes[used].astype(np.float64)
    values = _read_values(table.iloc[used, columns])
    steps = {reading: _rounding_step(values / whole) for reading, whole in _WHOLES.items()}
    reading = _choose_reading(values, steps, sizes, names)

    totals = values.sum(axis=1)
    counts = values * (sizes / totals)[:, None]
    drawn = totals if reading == "counts" and steps["shares"] == 1 else sizes
    if sample_sizes is not None:
        drawn = _read_sample_sizes(sample_sizes, table.index, used, sizes)
    variances = _sampling_variances(values / totals[:, None], drawn, sizes)
    if reading != "counts" and not np.allclose(counts, np.round(counts), rtol=0, atol=1e-6):
        rows_to_a_step = sizes * steps[reading]
        variances += np.where(rows_to_a_step > 1, rows_to_a_step**2 / 12, 0)[:, None]
    return Bags(classes, numbers[places], counts, variances, drawn < sizes, reading)


def factorize_bags(bags: Any, rows: int) -> tuple[Array, pd.Index]:
    """Each row's position among the distinct ids, or -1 if it is missing, and those ids."""
    bags = as_pandas(bags, "bags")
    if not isinstance(bags, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        if isinstance(bags, list | tuple):
            bags = pd.Series(bags, dtype=object)  # ids may be tuples, or text beside -1
        elif np.ma.is_masked(bags):
            bags = np.where(bags.mask, np.array(None), bags.data.astype(object))
        else:
            bags = np.asarray(bags)
        if bags.ndim == 2 and bags.shape[1] == 1:
            bags = bags[:, 0]
    if bags.shape != (rows,):
        raise ValueError(f"bags must name one bag for each of the {rows} rows, but has shape {bags.shape}.")
    try:
        positions, ids = pd.factorize(bags)
    except TypeError as error:
        raise ValueError(f"bags must hold one id for each row, such as a number or text: {error}.") from error
    return positions, pd.Index(ids)


def means_no_bag(name: Any) -> bool:
    return not isinstance(name, tuple) and (is_blank(name) or name in (-1, "-1"))


def _indexed_by_bag(proportions: Any, name: Any) -> Any:
    """Only pandas has an index. Other frames name the bags in a column, or else hold bags 0 to B - 1."""
    table = as_pandas(proportions, "proportions")
    if table is proportions or not isinstance(table, pd.DataFrame):
        return table
    ids = [column for column in (name, "bag") if column in table.columns]
    return table.set_index(ids[0]) if ids else table


def _as_table(proportions: Any) -> pd.DataFrame:
    if isinstance(proportions, Mapping):
        rows = list(proportions.values())
        proportions = pd.DataFrame(rows, index=list(proportions))
        if all(isinstance(row, Mapping) for row in rows):  # a class that a bag does not mention is absent
            proportions = pd.DataFrame(
                [dict.fromkeys(proportions, 0) | dict(row) for row in rows], proportions.index
            )
    elif not isinstance(proportions, pd.DataFrame):
        values = proportions if isinstance(proportions, np.ndarray) else np.array(proportions, dtype=object)
        if values.ndim != 2:
            raise ValueError(
                f"proportions must have a row for each bag and a column for each class, not shape "
                f"{values.shape}. For two classes with shares p, pass np.column_stack([1 - p, p])."
            )
        proportions = pd.DataFrame(values)
    if proportions.shape[1] < 2:
        raise ValueError("proportions needs a column for each class, and at least two classes.")
    if proportions.index.has_duplicates:
        twice = proportions.index[proportions.index.duplicated()].tolist()[0]
        raise ValueError(f"proportions has several rows for bag {twice!r}.")
    return proportions


def _read_classes(names: pd.Index) -> tuple[Array, Array]:
    """The sorted classes, and the column of each."""
    try:
        labels = read_labels(names.tolist(), None)
    except ValueError as error:
        raise ValueError(
            f"The columns of proportions must be named by their classes, as in y. {error}"
        ) from error
    if len(labels.classes) < len(names):
        raise ValueError(f"Each column of proportions must name a class of its own, unlike {names.tolist()}.")
    return labels.classes, np.argsort(labels.codes)


def _find_bags(bags: Any, known: pd.Index, rows: int, named: bool) -> Array:
    """Each row's position in `known`, or NO_BAG."""
    positions, ids = factorize_bags(bags, rows)
    # Python's equality, under which 1, 1.0 and True are one id whatever arrays they came in.
    lookup = {name: place for place, name in enumerate(known)}
    places = np.array([*(lookup.get(name, NO_BAG) for name in ids), NO_BAG])
    if lacking := [name for name in ids[places[:-1] == NO_BAG].tolist() if not means_no_bag(name)]:
        if named:
            hint = f"The index of proportions must hold the ids in bags; it starts {known[:3].tolist()}."
            hint += " Without an index, put them in a column named 'bag'."
        else:
            hint = f"An array has the bags 0 to {len(known) - 1}; for other ids pass a frame indexed by bag."
        raise ValueError(f"Bag {lacking[0]!r} has no proportions (bags affected: {len(lacking)}). {hint}")
    return places[positions]


def _read_values(table: pd.DataFrame) -> Array:
    try:
        values = table.astype("Float64").to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"proportions must hold only numbers, with the bags' ids as its index or, in polars and Arrow, "
            f"in a column named 'bag': {error}."
        ) from error
    faults = {
        "no proportions, only blanks or zeros": ~(np.nan_to_num(values) != 0).any(axis=1, keepdims=True),
        "a blank or NaN proportion for class {!r}; write 0 for a class that it lacks": np.isnan(values),
        "an infinite proportion for class {!r}": np.abs(values) > 1e300,
        "a negative proportion for class {!r}": values < -1e-9,  # 1 - p - q may round to just below zero
    }
    for fault, found in faults.items():
        if found.any():
            row, column = np.argwhere(found)[0]
            raise ValueError(
                f"Bag {table.index.tolist()[row]!r} has {fault.format(table.columns.tolist()[column])} "
                f"(bags affected: {found.any(axis=1).sum()})."
            )
    return np.ascontiguousarray(np.where(values < 1e-9, 0, values))


def _rounding_step(values: Array) -> float:
    """The coarsest of 1, 0.1, ... 0.0001 of which all values are multiples, or 0."""
    for scale in 10 ** np.arange(5):
        if np.allclose(values * scale, np.round(values * scale), rtol=2e-7, atol=1e-6):  # float32 passes
            return float(1 / scale)
    return 0.0


def _choose_reading(values: Array, steps: dict[str, float], sizes: Array, names: pd.Index) -> str:
    """One reading for the whole table."""
    totals, all_whole = values.sum(axis=1), steps["shares"] == 1
    if all_whole and np.array_equal(totals, sizes):
        return "counts"
    fits = {}
    for reading, whole in _WHOLES.items():
        slack = np.clip(0.499 * steps[reading] * values.shape[1], _LEAST_SLACK, _MOST_SLACK)
        fits[reading] = np.abs(totals / whole - 1) <= slack
    fits["counts"] = totals <= sizes if all_whole else np.abs(totals / sizes - 1) <= _LEAST_SLACK
    reading = max(fits, key=lambda reading: np.count_nonzero(fits[reading]))
    if not fits[reading].all():
        bad = np.argmin(fits[reading])
        others = f"Others are {reading}. " if fits[reading].any() else ""
        raise ValueError(
            f"The proportions of bag {names.tolist()[bad]!r}, which has {sizes[bad]:.0f} rows, sum to "
            f"{totals[bad]:g}. {others}Give all bags shares that sum to 1, or percentages that sum to 100, "
            "or counts that sum to at most the bag's rows."
        )
    return reading


def _read_sample_sizes(sample_sizes: Any, known: pd.Index, used: Array, sizes: Array) -> Array:
    if isinstance(sample_sizes, pd.Series | Mapping):
        by_bag = dict(sample_sizes.items())
        sample_sizes = [by_bag.get(name, np.nan) for name in known]
    drawn = np.asarray(sample_sizes, dtype=np.float64)
    if drawn.shape not in ((), (len(known),)):
        raise ValueError(f"sample_sizes must be one number, or one for each of the {len(known)} bags.")
    drawn = np.broadcast_to(drawn, len(known))[used]
    if not np.all(drawn >= 1):
        bad = np.argmin(drawn >= 1)
        raise ValueError(
            f"sample_sizes must be at least 1, but is {drawn[bad]} for bag {known[used].tolist()[bad]!r}."
        )
    return np.minimum(drawn, sizes)


def _sampling_variances(shares: Array, drawn: Array, sizes: Array) -> Array:
    """Of a bag's counts, scaled up from a sample drawn without replacement. Half a row is added to each
    class, so that one that the sample missed is not certain to be absent."""
    drawn, sizes = drawn[:, None], sizes[:, None]
    smooth = (shares * drawn + 0.5) / (drawn + shares.shape[1] / 2)
    return sizes**2 * smooth * (1 - smooth) * (sizes - drawn) / (drawn * np.maximum(sizes - 1, 1))
