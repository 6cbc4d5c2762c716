"""The limits on a fit's size, so that one too large is refused before it allocates."""

from contextlib import suppress
from pathlib import Path

import psutil

MAX_CLASSES = 10_000
_TABLES_OF_SCORES = 3  # arrays of rows by classes that a fit holds at once; many hold more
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


def check_classes(classes: int) -> None:
    if classes > MAX_CLASSES:
        raise ValueError(
            f"There are {classes:,} classes, and the limit is {MAX_CLASSES:,}. Are the labels identifiers or "
            "measurements?"
        )


def require_room_for_scores(rows: int, classes: int) -> None:
    require_memory(
        8 * _TABLES_OF_SCORES * rows * classes,
        f"Scoring {classes:,} classes on {rows:,} rows",
        "Fit on a sample and predict the rest in batches, or use a stream learner.",
    )
