"""How columns were read and scaled."""

from typing import Any

from fewlabel.storage._version1._records import Record, Upgrade

_ORDERS = {"%d": "day/month/year", "%m": "month/day/year"}


def _column(old: Any) -> Record:
    """One class had the fields of every kind of column."""
    if old.kind == "category":
        return _category(old.name, old.reading, old.levels)
    fields = {"name": old.name, "reading": old.reading}
    if old.kind == "text":
        fields |= {"vocabulary": old.vocabulary, "folded": False}
    elif old.kind != "unused":
        order = _ORDERS.get(old.notation[:2], "") if old.kind == "date" and "%m" in old.notation else ""
        fields |= {key: getattr(old, key) for key in ("parts", "fills", "levels", "lenient")}
        fields |= {"notation": order, "shown": ""}
    if old.kind == "number":
        # Typed numbers got a point too, which said nothing of any text. A percentage kept its digits.
        mark, unit = "" if old.notation == "." else old.notation[0], old.notation[1:]
        fields |= {"notation": mark, "shown": mark, "unit": unit, "largest_fraction": 0.0}
        fields["per_cent"] = {"": 100.0, "%": 1.0}.get(unit, 0.0)
    return Record(f"{old.kind.capitalize()}Column", **fields)


def _category(name: Any, reading: str, levels: Any) -> Record:
    return Record("CategoryColumn", name=name, reading=reading, levels=levels, folded=False)


def _stream_encoder(old: Any) -> Record:
    if levels := vars(old).pop("levels_", None):
        old.categories_ = [
            _category(name, "", each) for name, each in zip(levels["keys"], levels["values"], strict=True)
        ]
    old.encoder = None
    return old


def _column_encoder(old: Any) -> Record:
    old.encoder = None
    if hasattr(old, "reader_"):
        old.centering_ = None
    return old


UPGRADES: dict[str, Upgrade] = {
    "Column": _column,
    "ColumnEncoder": _column_encoder,
    "StreamEncoder": _stream_encoder,
    "Scaling": lambda old: Record("Scaling", **vars(old), bound=1e6),
}
