"""A folder of pictures as a table, in which the name of a sub-folder is a label."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from fewlabel._utils import SYSTEM_FILES
from fewlabel.columns import TEXT, some
from fewlabel.encoders import PICTURE_SUFFIXES
from fewlabel.tables._parquet import from_arrow
from fewlabel.tables._table import Table

_UNREAD = (".heic", ".heif", ".raw", ".dng", ".cr2", ".nef", ".svg", ".psd", ".pdf")


def read_picture_folder(folder: Path, target: str, base: Path) -> Table | None:
    """With paths that start from `base`; None if the folder holds no picture, or holds Parquet files."""
    pictures, others = list[Path](), list[str]()
    for parent, folders, names in os.walk(folder, onerror=lambda error: others.append(error.filename)):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        links = [name for name in folders if Path(parent, name).is_symlink()]
        for path in (Path(parent, name) for name in sorted(names + links) if not name.startswith(".")):
            if path.suffix.lower() in (".parquet", ".pq"):
                return None
            if path.suffix.lower() in PICTURE_SUFFIXES:
                pictures.append(path.relative_to(folder))
            elif path.name.lower() not in SYSTEM_FILES:
                others.append(str(path))
    if not pictures:
        if others and all(name.lower().endswith(_UNREAD) for name in others):
            raise ValueError(
                f"{folder} holds no Parquet file, and no picture: {', '.join(PICTURE_SUFFIXES)}."
            )
        return None
    start = folder.resolve()
    if start.drive == base.resolve().drive:  # no relative path leads to another
        start = Path(os.path.relpath(start, base.resolve()))
    columns = {
        "path" if target.casefold() == "file" else "file": [(start / path).as_posix() for path in pictures],
        target: [path.parts[0] if path.parts[1:] else "" for path in pictures],
    }
    cells = {
        name: pa.array([t.encode(errors="replace") for t in texts], TEXT) for name, texts in columns.items()
    }
    notes = [f"Left out, as not {', '.join(PICTURE_SUFFIXES)}: {some(others, 3)}."] * bool(others)
    if foreign := [ascii(str(path)) for path in pictures if re.search("[\ud800-\udfff]", str(path))]:
        notes.append(f"A table cannot hold a name that is not UTF-8, so rename {some(foreign, 3)}.")
    if ".." in start.parts or start.is_absolute():
        notes.append(f"The pictures lie outside the output's folder. To run on it, add --pictures {folder}.")
    return replace(from_arrow(folder, pa.table(cells)), notes=notes, base=base)
