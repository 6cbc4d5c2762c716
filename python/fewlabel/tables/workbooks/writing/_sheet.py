"""Putting columns of cells into a worksheet."""

import re
from collections.abc import Sequence
from copy import deepcopy
from operator import itemgetter
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel._utils import Array
from fewlabel.columns import TEXT, Arrow, joined
from fewlabel.tables._table import MAX_COLUMNS
from fewlabel.tables.workbooks._package import YES, Area, column_at, letters
from fewlabel.tables.workbooks.writing._draft import Draft, child, overlap, ref, serialise
from fewlabel.tables.workbooks.writing._styles import Styles
from fewlabel.tables.workbooks.writing._values import cells_xml

_SPANS = re.compile(r"""\sspans=["'][^"']*["']""")


class Worksheet:
    """Its rows are edited as text, since a tree of them would be many times slower. `frame` is the rest."""

    def __init__(self, draft: Draft, title: str) -> None:
        self.draft, self.title, self.part = draft, title, draft.sheets()[title]
        self.frame, self.rows, self.prefix = draft.sheet(self.part)
        self.styles = Styles(draft)
        self.tables = {part: draft.tree(part) for part in draft.related(self.part, "table").values()}
        self._added: dict[int, str] = {}  # by row, the cells that `store` will put in
        self._leftmost = MAX_COLUMNS  # of those

    @property
    def quoted_title(self) -> str:
        return "'{}'".format(self.title.replace("'", "''"))

    def _cell(self, columns: Sequence[int] | None = None) -> str:
        """A pattern for a whole cell, which captures its column, its row, its attributes and its content."""
        names, p = "[A-Z]+" if columns is None else "|".join(map(letters, columns)), self.prefix
        return rf'(?s)<{p}c r="({names})(\d+)"([^>]*?)(?:/>|>(.*?)</{p}c\s*>)'

    def is_free(self, area: Area) -> bool:
        """Whether no value, formula, merged cell or Excel table lies there."""
        taken = [*self.frame.iterfind("mergeCells/*"), *self.tables.values()]
        cells = re.finditer(self._cell(range(area.left, area.right)), self.rows)
        return not any(overlap(Area.of(each.attrib["ref"]), area) for each in taken) and not any(
            area.top < int(cell[2]) <= area.bottom and (cell[4] or "").strip() for cell in cells
        )

    def style_at(self, row: int, column: int) -> int:
        found = re.search(rf'<{self.prefix}c r="{letters(column)}{row + 1}"[^>]*?\ss=.(\d+)', self.rows)
        return int(found[1]) if found else 0

    def unmerge(self, column: Area) -> Array:
        """The merged cells that lie within part of one column. Gives whether each of its rows was in one."""
        rows = np.zeros(column.bottom - column.top, bool)
        for merges in self.frame.findall("mergeCells"):
            for merge in list(merges):
                own = Area.of(merge.attrib["ref"])
                if (own.left, own.right) == (column.left, column.right) and own.top >= column.top:
                    rows[own.top - column.top : own.bottom - column.top] = True
                    merges.remove(merge)
            merges.attrib.pop("count", None)
            if not len(merges):
                self.frame.remove(merges)
        return rows

    def shares_formulas(self, column: int) -> bool:
        """Whether one of its cells holds the formula of a whole range."""
        cells = re.finditer(self._cell([column]), self.rows)
        return any(re.search(rf"<{self.prefix}f\s[^>]*\bref=", cell[4] or "") for cell in cells)

    def _clear(
        self, columns: Sequence[int], top: int, height: int, kept: dict[int, Array]
    ) -> dict[int, Array]:
        """Remove the cells of these columns in some rows, and give their styles."""
        styles, formulas = {column: np.zeros(height, np.int64) for column in columns}, False

        def remove(cell: re.Match[str]) -> str:
            nonlocal formulas
            if not 0 <= (row := int(cell[2]) - 1 - top) < height:
                return cell[0]
            if kept and (rows := kept.get(column_at(cell[1]))) is not None and rows[row]:
                return cell[0]
            if "s=" in cell[3] and (style := re.search(r"\ss=.(\d+)", cell[3])):
                styles[column_at(cell[1])][row] = int(style[1])
            formulas = formulas or f"<{self.prefix}f" in cell[0]
            return ""

        self.rows = re.sub(self._cell(columns), remove, self.rows)
        if formulas:  # Excel rebuilds a missing chain, but reports one that lists a cell without a formula
            self.draft.drop("calcChain")
        return styles

    def put(
        self,
        top: int,
        columns: dict[int, Arrow],
        styles: dict[int, int],
        kept: dict[int, Array] | None = None,
    ) -> None:
        """Write columns of one length from row `top`, each row once. `styles` replace those of the cells.

        `kept` has, for some columns, whether each row's cell stays as it is.
        """
        places, height, kept = sorted(columns), len(next(iter(columns.values()))), kept or {}
        bases = self._clear(places, top, height, kept) | {k: np.full(height, v) for k, v in styles.items()}
        rows, p = pa.array(np.arange(height) + top + 1).cast(TEXT), self.prefix
        cells = {k: cells_xml(columns[k], joined(letters(k), rows), bases[k], self.styles, p) for k in places}
        cells |= {k: pc.if_else(stays, "", cells[k]) for k, stays in kept.items()}
        self._added.update(enumerate(joined(*cells.values()).to_pylist(), top + 1))
        self._leftmost = min(self._leftmost, places[0])
        for used in self.frame.iterfind("dimension"):
            old = Area.of(used.attrib["ref"])
            ends = max(old.bottom, top + height), max(old.right, places[-1] + 1)
            used.set("ref", ref(Area(min(old.top, top), min(old.left, places[0]), *ends)))

    def store(self) -> None:
        p, cell = self.prefix, re.compile(self._cell())
        lead, *pieces = self.rows.split(opening := f'<{p}row r="')
        rows = {int(piece[: piece.index('"')]): piece for piece in pieces}
        if len(rows) < len(pieces):
            raise KeyError(f"sheet {self.title!r} lists a row twice")
        address, ending = re.compile(f'<{p}c r="([A-Z]+)'), f"</{p}row"
        for number, cells in filter(itemgetter(1), self._added.items()):
            tag, _, rest = rows.get(number, f'{number}"/>').partition(">")
            if tag.endswith("/"):
                tag, rest = tag[:-1], f"{ending}>{rest}"
            if "spans=" in tag:  # a hint, and no longer true
                tag = _SPANS.sub("", tag)
            last = address.match(rest, start := max(rest.rfind(f'<{p}c r="'), 0))
            end = rest.rfind(ending)
            if "extLst" in rest[start:]:  # which must follow the cells
                end = whole.end() if (whole := cell.match(rest, start)) else 0
            own = rest[:end] + cells
            if last and column_at(last[1]) > self._leftmost:
                own = "".join(each[0] for each in sorted(cell.finditer(own), key=lambda m: column_at(m[1])))
            rows[number] = f"{tag}>{own}{rest[end:]}"
        text = opening.join([lead, *map(rows.__getitem__, sorted(rows))])
        self.draft.set_text(self.part, serialise(self.frame, text))

    def show_rows(self, area: Area) -> None:
        self.rows = re.sub(
            rf"""(<{self.prefix}row r="(\d+)"[^>]*?)\shidden=["']\w+["']""",
            lambda row: row[1] if area.top < int(row[2]) <= area.bottom else row[0],
            self.rows,
        )

    def show_column(self, column: int, width: int) -> None:
        """Unhide it, and give it that width unless it has a usable one of its own."""
        spans, number = child(self.frame, "cols"), column + 1
        own = Element("col")
        for span in spans.findall("col"):
            low, high = int(span.attrib["min"]), int(span.attrib["max"])
            if low <= number <= high:  # Excel rejects spans that overlap
                spans.remove(span)
                own = deepcopy(span)
                sides = [(a, b) for a, b in [(low, number - 1), (number + 1, high)] if a <= b]
                spans.extend(Element("col", span.attrib, min=str(a), max=str(b)) for a, b in sides)
        is_usable = own.get("customWidth") in YES and float(own.get("width", 0)) >= 4
        if own.attrib.pop("hidden", "") in YES or not is_usable:
            own.attrib.update(width=str(min(width, 60)), customWidth="1")
        own.attrib.update(min=str(number), max=str(number))
        spans[:] = sorted([*spans, own], key=lambda span: int(span.attrib["min"]))
