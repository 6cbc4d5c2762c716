"""Checks the arguments, and fills in the template."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from fewlabel._utils import Array, Table, as_pandas, check_writable, in_row_order, is_auto, replacing
from fewlabel.columns import Source
from fewlabel.labels import read_more_labels
from fewlabel.report import _charts, _map, _text
from fewlabel.report._excerpt import Excerpt
from fewlabel.report._findings import MAX_NEXT, Findings
from fewlabel.verification import CheckResult


def write_report(
    path: str | PathLike[str],
    model: Any,
    frame: Table,
    y: Any,
    *,
    target: str,
    title: str,
    row_names: Sequence[Any] | None = None,
    next_rows: Array | None = None,
    source: Source | None = None,
) -> None:
    """Write one HTML page on a fit. It needs no network and holds no script.

    The page shows cells and pictures of the rows that it lists, so share it as you would the table.

    Parameters
    ----------
    path : path
        Replaced only once the page is complete.
    model : AutoClassifier
    frame, y
        What the model was fitted on.
    target : str
        The name of the label column.
    title : str
        The page's heading, such as the table's file name.
    row_names : sequence or None
        What to call each row, such as "line 12". By default "row" and its entry in the frame's index.
    next_rows : array or None
        The positions of the rows to label next, best first. By default the model suggests them.
    source : fewlabel.columns.Source or None
        For the command line: the folders in which pictures may be opened.
    """
    path = Path(path)
    check_writable(path)
    check_is_fitted(model)
    if not hasattr(model, "estimated_accuracy_"):
        raise ValueError(f"A report needs an AutoClassifier, not {type(model).__name__}.")
    y, row_names = in_row_order(frame, y), in_row_order(frame, row_names, "row_names")
    frame, row_names = as_pandas(frame, "frame"), as_pandas(row_names, "row_names")
    if not isinstance(frame, pd.DataFrame):
        bare = sp.issparse(frame)
        frame = pd.DataFrame(index=range(frame.shape[0])) if bare else pd.DataFrame(frame, copy=False)
    labels = read_more_labels(y, model.classes_, model.unlabeled_, is_auto(model.unlabeled))
    labels = labels.including(model.classes_.tolist()) if model.classes is not None else labels
    names = frame.index if row_names is None else pd.Index(row_names, dtype=object, tupleize_cols=False)
    rows = len(model.transduction_)
    for what, length in [("frame", len(frame)), ("y", len(labels.codes)), ("row_names", len(names))]:
        if length != rows:
            raise ValueError(f"The model was fitted on {rows:,} rows, but {what} has {length:,}.")
    if (
        labels.classes.tolist() != model.classes_.tolist()
        or (labels.known == pd.isna(model.label_noise_)).any()
    ):
        raise ValueError("y is not what the model was fitted on. Fit it again after changing labels.")

    found = Findings(
        model, labels.codes, np.asarray(model.suggest(MAX_NEXT) if next_rows is None else next_rows)
    )
    readings, importances = (
        {str(column): value for column, value in each.items()}
        for each in (model.columns_ or {}, model.column_importances_)
    )
    _write(
        path,
        "page.html",
        found=found,
        model=model,
        excerpt=Excerpt.choose(frame, readings, importances, source),
        row_name=lambda row: ("row " if row_names is None else "") + _text.name(names[row], 32),
        target=target,
        title=title,
        width=_map.WIDTH,
        height=_map.HEIGHT,
    )


def write_check_report(
    path: str | PathLike[str],
    result: CheckResult,
    *,
    target: str,
    title: str,
    accuracy: float = 0.95,
    notes: Sequence[str] = (),
) -> None:
    """Write one HTML page on what `check.score` measured. It quotes no row.

    `accuracy` is what the threshold is to promise, and `notes` are sentences for the reader. The rest is as
    in `write_report`.
    """
    _write(Path(path), "check.html", result=result, wanted=accuracy, notes=notes, target=target, title=title)


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4096)
    return start.lstrip().startswith(b"<!doctype html>") and " · fewlabel report</title>".encode() in start


def _write(path: Path, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewlabel.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        brief=_text.brief,
        name=_text.name,
        percent=_text.percent,
        chance=_text.chance,
        counted=_text.counted,
        commas="{:,.0f}".format,
    )
    environment.globals["charts"] = _charts
    page = environment.get_template(template).render(values)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
