"""Whether a file may be replaced: only if fewlabel wrote it, and it holds nothing that would be lost."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewlabel._utils import Array, check_writable, is_sealed
from fewlabel.columns import Arrow, among, matching
from fewlabel.report import is_report
from fewlabel.storage import read_about
from fewlabel.tables import (
    RESULTS,
    Records,
    Table,
    check_columns,
    columns_like,
    other_cells,
    output_format,
    read_table,
    result_columns,
)
from fewlabel.workflows._keys import cell_keys, row_keys
from fewlabel.workflows._options import TableOptions
from fewlabel.workflows._target import read_target


def check_paths(read: Mapping[str, Path], written: Mapping[str, Path | None], overwrite: bool) -> None:
    """Refuse to write where it would fail or destroy something. Both are by the name of their option."""
    taken = dict(read)
    for name, path in written.items():
        if path is None:
            continue
        if name == "output":
            output_format(path)
        check_writable(path)
        if not os.access(path.resolve().parent, os.W_OK):
            raise ValueError(f"The folder for {path} is read-only.")
        for other in [other for other, known in taken.items() if is_same(path, known)]:
            if (name, other) != ("output", "table"):
                raise ValueError(f"--{name} would replace {path}, which is the {other}. Name another file.")
            if not overwrite:
                raise ValueError("--output is the input table. Name another file, or add --overwrite.")
        if name in _OWN and not overwrite and path.exists() and path.stat().st_size and not _OWN[name](path):
            advice = f"Name another --{name}, or add --overwrite"
            raise ValueError(f"{path} exists, and is no {name} of this command. {advice}.")
        taken[name] = path


def is_same(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def _is_model(path: Path) -> bool:
    """A stream's checkpoint is all that is left of its labels."""
    try:
        return "stream" not in read_about(path)
    except ValueError:
        return False


_OWN = {"model": _is_model, "report": is_report}


@dataclass(frozen=True)
class Earlier:
    """What lies where the output is to go."""

    path: Path
    state: tuple[int, int] | None  # its time and size, or None if there is no file
    rows: Array | None = None  # keys of the input's rows, if someone has saved the output since
    results: Sequence[Array] = ()  # then also keys of its results with their rows, in order
    is_stale: bool = False  # whether those came from other labels than the input's

    @classmethod
    def inspect(cls, records: Records, names: list[str], options: TableOptions) -> "Earlier":
        """Raises unless it is an output that holds only `records` and results of these `names`."""
        path, reading, own = options.output, options.reading, records.table.names
        found = cls(path, file_state(path))
        if found.state is None or not found.state[1]:
            return found
        try:
            earlier = Records.of(read_table(path, names[:2], replace(reading, has_header=True, sheet=None)))
            columns = earlier.table.names
            subjects = {name.rpartition("_")[0] for name in result_columns(columns)}
            targets = [name for subject in subjects for name in columns_like(subject, columns)]
            labeled = {name: read_target(earlier, name, options.unlabeled).codes >= 0 for name in targets}
        except ValueError as error:
            cause = str(error).rstrip(".")
            raise found.refusal(f"exists, and cannot be read as an earlier output ({cause})") from error
        if not subjects:
            raise found.refusal("exists, and is no output of fewlabel")

        replaced = {*names, *targets, *check_columns(names[0].rpartition("_")[0], columns)}
        others = [name for name in columns if name not in replaced]
        shared = [name for name in others if name in own]
        old, new = (_row_keys(each, shared, reading.decimal_mark) for each in (earlier, records))
        sealed, gained, source = is_sealed(path), False, records.table.path
        for name, rows in labeled.items():
            labels = cell_keys(earlier.column(name))
            given = cell_keys(records.column(name)) if name in own else np.zeros(len(new), np.uint64)
            if sealed:  # then its rows are in their first order, and other cells may have been mended since
                rows[: len(new)] &= labels[: len(new)] != given[: len(old)]
            if lost := _surplus((old + labels)[rows], new + given):
                raise found.refusal(f"has labels that {source} lacks (rows: {lost:,}), which would be lost")
            gained |= name in own and _surplus(old + labels, new + given) > 0
        if sealed:
            return found
        added = any(name not in own and not among(earlier.cells(name), [""]).all() for name in others)
        if added or _surplus(old, new) or _surroundings(earlier.table) - _surroundings(records.table):
            raise found.refusal(f"was edited, and what {source} lacks of it would be lost")
        results = [cell_keys(earlier.column(name)) if name in columns else old[:0] for name in names]
        is_stale = len(names) == len(RESULTS) and (gained or _was_labelled_since(earlier, labeled, names))
        return replace(found, rows=new, results=[old[: len(one)] + one for one in results], is_stale=is_stale)

    def check(self, results: Sequence[Arrow]) -> None:
        """Just before it is replaced by these results. One that differs for no cause may have been typed."""
        if file_state(self.path) != self.state:
            raise self.refusal("was changed while the command ran")
        differ = [_surplus(old, self.rows + cell_keys(results[at])) for at, old in enumerate(self.results)]
        # Other labels change the confidences too.
        if (differ[0] and not differ[1]) if self.is_stale else any(differ):
            raise self.refusal("was edited, and its results, which may have been corrected, would be lost")

    def refusal(self, cause: str) -> ValueError:
        advice = "Run the command on that file, name another --output, or add --overwrite"
        return ValueError(f"{self.path} {cause}. {advice}.")


def _was_labelled_since(output: Records, labeled: dict[str, Array], names: list[str]) -> bool:
    """Whether a row that was asked for has a label, or a suspect one now has the predicted label."""
    if (subject := names[0].rpartition("_")[0]) not in labeled or not set(names) <= set(output.table.names):
        return False
    mended = cell_keys(output.column(subject)) == cell_keys(output.column(names[0]))
    mended &= matching(output.cells(names[2]), "(?i)true|1")
    for name in names[3], *check_columns(subject, output.table.names)[:1]:
        mended |= matching(output.cells(name), r"[\d.,]+")
    return bool((labeled[subject] & mended).any())


def _surroundings(table: Table) -> set[object]:
    return {*(cell for row in table.above for cell in row if cell.strip()), *other_cells(table)}


def file_state(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None


def _row_keys(records: Records, names: list[str], mark: str | None) -> Array:
    return row_keys((cell_keys(records.column(name), mark) for name in names), len(records))


def _surplus(keys: Array, others: Array) -> int:
    """How many of the keys have no match of their own among the others."""
    return (Counter(keys.tolist()) - Counter(others.tolist())).total()
