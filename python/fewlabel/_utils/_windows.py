"""Where Windows differs: a file that is open cannot be replaced, and permissions are lists, not modes."""

import ctypes
import secrets
import sys
import time
from contextlib import suppress
from pathlib import Path

_PAUSES = 0.01, 0.05, 0.2, 0.5, 1.0  # seconds
_DACL = 4  # DACL_SECURITY_INFORMATION
_LARGEST_DESCRIPTOR = 2**17  # bytes; an access list has at most 64 KiB


def require_access(path: Path) -> None:
    """Only an attempt tells: `os.access` ignores the lists, and `mkdtemp` would try again without end."""
    probe = path.resolve().with_name(f".fewlabel-{secrets.token_hex(8)}")
    try:
        probe.mkdir()
    except PermissionError as error:
        raise ValueError(f"The folder for {path} is read-only.") from error
    probe.rmdir()
    try:
        if path.is_file():  # Excel keeps others from writing it for as long as it shows it
            path.open("r+b").close()
    except PermissionError as error:
        raise _held(path) from error


def replace(scratch: Path, path: Path) -> None:
    """Virus scanners, indexers and readers hold a file for a moment, so a refusal is tried again."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(pause)
    raise _held(path)


def copy_access(source: Path, target: Path) -> None:
    """Some file systems, such as FAT, keep no list. The target then stays as it was made."""
    if sys.platform == "win32":
        system, descriptor = ctypes.windll.advapi32, ctypes.create_string_buffer(_LARGEST_DESCRIPTOR)
        size = ctypes.byref(ctypes.c_ulong())
        if system.GetFileSecurityW(str(source), _DACL, descriptor, len(descriptor), size):
            system.SetFileSecurityW(str(target), _DACL, descriptor)


def _held(path: Path) -> ValueError:
    return ValueError(
        f"{path} is open in another program, such as Excel, or is read-only. Close it, or name another file."
    )
