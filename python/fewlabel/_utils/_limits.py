"""The limits on a fit's size, so that one too large is refused before it allocates."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

MAX_CLASSES = 10_000
_TABLES_OF_SCORES = 3  # arrays of rows by classes that a fit holds at once; many hold more
# psutil sees only the host. A container's limit is that of a Linux control group.
_GROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By controller, of which version 2 names none: the limit, the use, and the prefix of the totals in the stats.
_GROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def available_bytes() -> float:
    host = psutil.virtual_memory()
    room = host.available
    for controller, folder in _own_groups():
        limit_file, use_file, prefix = _GROUP_FILES[controller]
        with suppress(OSError, ValueError):  # "max" means that there is no limit
            if (limit := int((folder / limit_file).read_text())) < host.total:
                room = min(room, max(limit - _bytes_in_use(folder, use_file, prefix), 0))
    return room


def _own_groups() -> Iterator[tuple[str, Path]]:
    """The process's groups and those above them, any of which may hold the tightest limit."""
    paths = dict.fromkeys(_GROUP_FILES, "")
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller in paths:
                paths[controller] = path
    for controller, path in paths.items():
        own = PurePosixPath(path.lstrip("/"))
        yield from ((controller, _GROUPS / controller / group) for group in (own, *own.parents))


def _bytes_in_use(folder: Path, use_file: str, prefix: str) -> int:
    """Without the cache of files, which the kernel gives up on demand. Sandboxes may lack either figure."""
    used = 0
    with suppress(OSError, ValueError):
        used = int((folder / use_file).read_text())
        stats = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
        used -= sum(int(stats.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))
    return max(used, 0)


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
