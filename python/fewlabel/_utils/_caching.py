"""Dataclasses that remember what they work out."""

from dataclasses import fields
from typing import Any


class Caching:
    """Its cached properties are left out of a pickle, which so stays small, and the same after any use."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
