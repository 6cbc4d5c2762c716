"""Version 1 of the format as version 2. Only data is rewritten."""

from typing import Any

_ORDERS = {"%d": "day/month/year", "%m": "month/day/year"}


def upgrade(node: dict[str, Any]) -> None:
    """One object of the tree, after those inside it."""
    if node["name"] == "Column":
        node.update(_column(**node["fields"]))
    elif node["name"] == "StreamEncoder" and "levels_" in node["fields"]:
        levels = node["fields"].pop("levels_")
        pairs = zip(levels["keys"], levels["values"], strict=True)
        node["fields"]["categories_"] = [_category(name, "", values) for name, values in pairs]


def _column(
    name: Any, kind: str, reading: str, notation: str, vocabulary: Any, **quantity: Any
) -> dict[str, Any]:
    """One class had the fields of every kind of column."""
    if kind == "category":
        return _category(name, reading, quantity["levels"])
    fields = {"name": name, "reading": reading}
    if kind == "text":
        fields |= {"vocabulary": vocabulary, "folded": False}
    elif kind == "number":
        # Typed numbers got a point too, which said nothing of any text. A percentage kept its digits.
        mark, unit = "" if notation == "." else notation[0], notation[1:]
        fields |= quantity | {"notation": mark, "shown": mark, "unit": unit, "largest_fraction": 0.0}
        fields["per_cent"] = {"": 100.0, "%": 1.0}.get(unit, 0.0)
    elif kind != "unused":
        order = _ORDERS.get(notation[:2], "") if "%m" in notation else ""
        fields |= quantity | {"notation": order, "shown": ""}
    return {"type": "object", "name": f"{kind.capitalize()}Column", "fields": fields}


def _category(name: Any, reading: str, levels: Any) -> dict[str, Any]:
    fields = {"name": name, "reading": reading, "levels": levels, "folded": False}
    return {"type": "object", "name": "CategoryColumn", "fields": fields}
