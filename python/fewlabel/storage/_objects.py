"""Objects as a stored name and fields, and back. Only listed classes are ever made."""

import dataclasses
import inspect
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel.storage import _sklearn
from fewlabel.storage._checks import is_consistent
from fewlabel.storage._conversions import stand_in_for
from fewlabel.storage._registry import CLASSES, CONSTANTS

_NAMES = {kind: name for name, kind in CLASSES.items()}
_OUTPUT = "set_output"  # the field for what that method was told


def constant_name(value: Any) -> str | None:
    name = next((name for name, known in CONSTANTS.items() if value is known), None)
    return name or _sklearn.function_name(value)


def constant(name: str) -> Any:
    return CONSTANTS[name] if name in CONSTANTS else _sklearn.function(name)


def take_apart(value: Any) -> tuple[str, dict[str, Any]]:
    output = getattr(value, "_sklearn_output_config", {}).get("transform", "default")
    if type(value) not in _NAMES and _sklearn.class_name(value) is None:
        what = getattr(value, "__qualname__", None) or type(value).__qualname__
        raise ValueError(
            f"a model file holds no code, so it cannot hold {what}. docs/model-format.md lists what it can. "
            "Use one of those, or pickle the model if whoever loads it trusts you."
        )
    value = stand_in_for(value) or value
    name, fields = _take_own(value) if type(value) in _NAMES else _sklearn.take_apart(value)
    return name, fields if output == "default" else fields | {_OUTPUT: output}


def build(name: str, fields: dict[str, Any]) -> Any:
    output = fields.pop(_OUTPUT, None)
    value = _build_own(name, fields) if name in CLASSES else _sklearn.build(name, fields)
    if output is None:
        return value
    if not hasattr(value, "set_output"):
        raise ValueError(f"a {name} gives arrays, so set_output cannot be kept.")
    return value.set_output(transform=output)


def _take_own(value: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(value, tuple):
        fields = value._asdict()  # type: ignore[attr-defined]
    elif dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    else:
        passing = ("_checked", "_metadata_request", "_sklearn_output_config")
        fields = {key: part for key, part in value.__getstate__().items() if key not in passing}
    return _NAMES[type(value)], fields


def _build_own(name: str, fields: dict[str, Any]) -> Any:
    kind = CLASSES[name]
    if dataclasses.is_dataclass(kind) or not issubclass(kind, BaseEstimator):
        if odd := fields.keys() ^ _hints(kind).keys():
            raise ValueError(f"a {name} has the wrong fields: {', '.join(sorted(odd))}.")
        for key, hint in _hints(kind).items():
            if not _fits(fields[key], hint):
                raise ValueError(f"the {key} of a {name} cannot be a {type(fields[key]).__name__}.")
        if not is_consistent(value := kind(**fields)):
            raise ValueError(f"the parts of a {name} do not fit together.")
        return value
    model = kind()
    if missing := model.get_params(deep=False).keys() - fields.keys():
        raise ValueError(f"a {name} lacks {', '.join(sorted(missing))}.")
    for key in fields:
        if key.startswith("__") or callable(getattr(kind, key, None)):
            raise ValueError(f"{key} is not a field of {name}.")
    if "_state" in fields and type(fields["_state"]) not in _NAMES:
        raise ValueError(f"a {name} has no state.")
    fields.pop("_checked", None)  # a stream learner makes the core's options again from its parameters
    model.__setstate__(fields)
    return model


@cache
def _hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {key: hints[key] for key in inspect.signature(kind).parameters}


def _fits(value: Any, hint: Any) -> bool:
    """Whether an array or a stored class is where one is declared. Other declarations say too little."""
    kind = get_origin(hint) or hint
    if kind in (Union, UnionType):
        return any(_fits(value, option) for option in get_args(hint))
    if kind is np.ndarray or kind in _NAMES or kind is type(None):
        return isinstance(value, kind)
    if kind in (bool, int, float):
        return isinstance(value, int | float | np.number | np.bool_)
    return True
