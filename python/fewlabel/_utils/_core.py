"""Loads the compiled core for the widest CPU level that was built and can run here."""

import os
from importlib import import_module


def available_levels() -> list[str]:
    """The usable CPU levels, narrowest first."""
    cpu = import_module("fewlabel._cpu")
    return [level for level in cpu.runnable.split() if level in cpu.built.split()]


def _choose_level() -> str:
    levels = available_levels()
    if not levels:
        raise ImportError("This fewlabel was built only for a newer processor. Reinstall it on this machine.")
    level = os.environ.get("FEWLABEL_CPU") or levels[-1]
    if level not in levels:
        raise ImportError(f"FEWLABEL_CPU={level} cannot be used here. Choose from: {', '.join(levels)}.")
    return level


CPU_LEVEL = _choose_level()
core = import_module(f"fewlabel._core_{CPU_LEVEL}")
