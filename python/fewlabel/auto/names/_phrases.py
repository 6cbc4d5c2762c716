"""The `classes` parameter, and the text that stands for each class."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

_WORD_BREAK = re.compile(r"[_.-]|(?<=[a-z]{2})(?=[A-Z][a-z])")


def read_classes(classes: Any) -> dict[Any, str]:
    """Each one's description, which may be empty."""
    if classes is None:
        return {}
    if isinstance(classes, str | bytes) or not isinstance(classes, Iterable):
        raise ValueError(f"classes must be a list of names, or a dict of descriptions; not {classes!r:.80}.")
    if not isinstance(classes, Mapping):
        return {name.item() if isinstance(name, np.generic) else name: "" for name in classes}
    if odd := [name for name, text in classes.items() if not isinstance(text, str | None)]:
        raise ValueError(
            f"The description of the class {odd[0]!r} must be text, not {classes[odd[0]]!r:.80}."
        )
    return {name: text or "" for name, text in classes.items()}


def phrases(classes: Sequence[Any], descriptions: Mapping[Any, str]) -> list[str] | None:
    """What is embedded for each class; None if most have only a number, a letter or a numbered name."""
    names = [
        " ".join(_WORD_BREAK.sub(" ", name).split()) if isinstance(name, str) else "" for name in classes
    ]
    stems = [re.sub(r"\d+|\b[A-Za-z]$", "", name).strip().casefold() for name in names]
    telling = [bool(re.search(r"[^\W\d_]", stem)) and len(set(stems)) > 1 for stem in stems]
    found = [
        ": ".join(filter(None, [name * tells, descriptions.get(label, "").strip()]))
        for label, name, tells in zip(classes, names, telling, strict=True)
    ]
    if 2 * sum(map(bool, found)) <= len(found):
        return None
    return [phrase or str(label) for phrase, label in zip(found, classes, strict=True)]
