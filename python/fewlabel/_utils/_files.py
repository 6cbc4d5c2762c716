"""Writing files so that a failure leaves the old one, or none, never half of the new."""

import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from fewlabel._utils import _windows

SYSTEM_FILES = "desktop.ini", "thumbs.db"  # which Windows leaves in folders, in either letter case
move: Callable[[Path, Path], object] = _windows.replace if sys.platform == "win32" else os.replace
_copy_access: Callable[[Path, Path], object] = (
    _windows.copy_access if sys.platform == "win32" else shutil.copymode
)

_SEAL_TICK = 100  # nanoseconds: the finest time that NTFS keeps
_SEAL_SPAN = 10**7  # the most that is added


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work whose result is to be written."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file, so it cannot be written.")
    check_place(path)


def check_place(path: Path) -> None:
    """Whether a file or a folder can be put there."""
    if not path.resolve().parent.is_dir():
        raise ValueError(f"The folder for {path} does not exist.")
    if sys.platform == "win32":
        _windows.require_access(path)


@contextmanager
def replacing(path: Path, sources: Sequence[os.stat_result] = ()) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` if the block succeeds.

    It keeps the permissions of the file that it replaces, but for those that one of its `sources` lacks.
    """
    check_writable(path)
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent, prefix=".fewlabel-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            _copy_access(path, scratch)
        restrict(scratch, sources)
        move(scratch, path)


def create(path: Path, sources: Sequence[os.stat_result]) -> None:
    """An empty file with the permissions that `replacing` gives, unless another process has just made one."""
    if sys.platform == "win32":
        with replacing(path) as scratch:  # which cannot replace a file that the other has open
            scratch.touch()
    else:
        path.touch()
        restrict(path, sources)


def restrict(path: Path, sources: Sequence[os.stat_result]) -> None:
    """Let nobody but its owner into a file or folder who is kept out of one of the `sources`."""
    if sys.platform == "win32":  # which has no modes; there, what is made in a scratch folder is private
        return
    for source in sources:
        if path.stat().st_gid != source.st_gid:
            with suppress(OSError):  # the user is not in that group
                os.chown(path, -1, source.st_gid)
        own, others = path.stat(), source.st_mode & 0o007
        group = source.st_mode & 0o070 if own.st_gid == source.st_gid else others << 3
        path.chmod(stat.S_IMODE(own.st_mode) & (0o7700 | group | others))


def seal(path: Path) -> None:
    """Put a checksum of the content in the last digits of the file's time, so that any later save shows.

    No format has room for one, and this needs no second file. A copy, or a coarse clock, merely loses it.
    """
    now = path.stat().st_mtime_ns
    os.utime(path, ns=(now, now + (_checksum(path) - now) % _SEAL_SPAN))


def is_sealed(path: Path) -> bool:
    return path.stat().st_mtime_ns % _SEAL_SPAN == _checksum(path)


def _checksum(path: Path) -> int:
    return int(digest(path), 16) * _SEAL_TICK % _SEAL_SPAN


def digest(path: str | Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
