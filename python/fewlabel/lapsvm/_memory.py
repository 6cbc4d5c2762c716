"""How much memory a fit may count on, so that one too large is refused before it allocates."""

from contextlib import suppress
from pathlib import Path

import psutil

# A container's limit, under version 2 and version 1 of Linux's control groups. psutil sees only the host.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_bytes() -> float:
    limits = [psutil.virtual_memory().available]
    for name in _LIMIT_FILES:
        with suppress(OSError, ValueError):  # "max" means that there is none
            limits.append(int(Path(name).read_text()))
    return min(limits)


def require_memory(needed: float, job: str, alternative: str) -> None:
    available = available_bytes()
    if needed > available:
        raise ValueError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is "
            f"available. {alternative}"
        )
