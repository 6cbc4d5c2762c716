"""How much memory a fit may count on, so that one too large is refused before it allocates."""

import math
import os
from contextlib import suppress
from pathlib import Path

# A container's limit, under version 2 and version 1 of Linux's control groups.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_bytes() -> float:
    """The least of the machine's free memory and the limits on this process, where the system tells."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError, IndexError):
        limits.append(1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]))
    for name in _LIMIT_FILES:
        with suppress(OSError, ValueError):  # "max" means that there is none
            limits.append(int(Path(name).read_text()))
    with suppress(ImportError):
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def require_memory(needed: float, job: str, alternative: str) -> None:
    available = available_bytes()
    if needed > available:
        raise ValueError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is "
            f"available. {alternative}"
        )
