"""Writing files so that a failure leaves the old one, or none, never half of the new."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work whose result is to be written."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file, so it cannot be written.")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"The folder for {path} does not exist.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` if the block succeeds."""
    check_writable(path)
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent, prefix=".fewlabel-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
