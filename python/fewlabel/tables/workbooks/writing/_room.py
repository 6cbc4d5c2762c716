"""Inserting columns or a row as a spreadsheet program does, with every reference following its cell."""

import html
import re
from dataclasses import dataclass
from functools import cache
from xml.sax.saxutils import escape

from fewlabel.tables._table import MAX_COLUMNS
from fewlabel.tables.workbooks._package import Area, column_at, letters
from fewlabel.tables.workbooks.writing._draft import Draft, serialise

MAX_ROWS = 2**20
_COLUMN, _ROW = r"\$?[A-Z]{1,3}", r"\$?\d+"
_RANGE = rf"{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_COLUMN}:{_COLUMN}|{_ROW}:{_ROW}"
# Text and the names of a table's columns are matched only to be passed over.
_TOKEN = re.compile(
    r'"[^"]*"|(?<![\w.$!])(?P<sheet>\'(?:[^\']|\'\')+\'!|(?:\[\d+\])?[\w.]+(?::[\w.]+)?!)?'
    rf"(?P<range>{_RANGE})(?![\w.(\[!])|'(?:[^']|'')+'|\[(?:'.|[^][])*\]"
)
_FORMULA = re.compile(
    r"(<(?:\w+:)?(?:f|formula[12]?|definedName|calculatedColumnFormula|totalsRowFormula|sqref|Fmla\w+)"
    r"(?:\s[^>]*)?(?<!/)>)([^<]+)"
)
_FORMULA_ATTRIBUTE = re.compile(r'(\s(?:location|fmlaLink|fmlaRange|linkedCell|listFillRange)=")([^"]*)')
_ADDRESS = re.compile(r"""(\s(?:ref|sqref|r1|r2|activeCell)=["'])([^"']*)(?=[^<>]*>)""")
_RANGED_FORMULA = re.compile(r"""<(?:\w+:)?f(\s[^>]*?\bref=["']([^"']+)[^>]*)>([^<]*)""")


@dataclass(frozen=True)
class Insertion:
    title: str
    across: bool  # columns, or else rows
    at: int  # the first to move, from 0
    count: int

    def _moved(self, place: int, slack: int = 0) -> int:
        limit = MAX_COLUMNS if self.across else MAX_ROWS
        return min(place + self.count, limit - 1) if place >= self.at - slack else place

    def _range(self, text: str, slack: int = 0) -> str:
        """`slack` moves relative references from that much earlier on."""

        def move(end: re.Match[str]) -> str:
            place = self._moved(column_at(end[2]) if self.across else int(end[2]) - 1, 0 if end[1] else slack)
            return end[1] + (letters(place) if self.across else str(place + 1))

        return re.sub(r"(\$?)([A-Z]+)" if self.across else r"(\$?)(\d+)", move, text)

    def _formula(self, xml: str, own: bool, slack: int = 0) -> str:
        """`own` says whether a reference that names no sheet means this one."""

        def move(token: re.Match[str]) -> str:
            sheet = token["sheet"] or ""
            title = sheet[1:-2].replace("''", "'") if sheet.startswith("'") else sheet[:-1]
            ours = title.removeprefix("[0]").casefold() == self.title.casefold() if sheet else own
            return sheet + self._range(token["range"], slack) if token["range"] and ours else token[0]

        text = html.unescape(xml)
        return xml if (moved := _TOKEN.sub(move, text)) == text else escape(moved, {'"': "&quot;"})

    def _span(self, cells: str) -> tuple[int, int]:
        area = Area.of(cells)
        return (area.left, area.right) if self.across else (area.top, area.bottom)

    def _refuse(self, cause: str) -> ValueError:
        room = f"columns before {letters(self.at)}" if self.across else "a header"
        return ValueError(
            f"Sheet {self.title!r} has no room for the results, and {room} cannot be inserted: {cause}. "
            "Make room in the spreadsheet program, or name a .csv output."
        )

    def _follow(self, xml: str, own: bool) -> str:
        for attributes, cells, formula in _RANGED_FORMULA.findall(xml):
            first, end = self._span(cells)
            # The cells that share a formula must all need the same change to it.
            slack = end - first - 1 if "shared" in attributes else 0
            differ = self._formula(formula, own, slack) != self._formula(formula, own)
            if differ or (own and first < self.at < end):
                raise self._refuse(f"the formula that fills {cells} would be split")
        for pattern in _FORMULA, _FORMULA_ATTRIBUTE:
            xml = pattern.sub(lambda found: found[1] + self._formula(found[2], own), xml)
        return _ADDRESS.sub(lambda found: found[1] + self._range(found[2]), xml) if own else xml

    def _anchors(self, xml: str) -> str:
        """Of pictures, controls and notes, which count from 0."""
        tags = "col|Column" if self.across else "row|Row"
        xml = re.sub(rf"(<(?:\w+:)?(?:{tags})>)(\d+)", lambda m: f"{m[1]}{self._moved(int(m[2]))}", xml)

        def move(anchor: re.Match[str]) -> str:
            numbers = list(map(int, anchor[2].split(",")))
            for place in (0, 4) if self.across else (2, 6):
                numbers[place] = self._moved(numbers[place])
            return anchor[1] + ", ".join(map(str, numbers))

        return re.sub(r"(<\w+:Anchor>)((?:\s*\d+\s*,){7}\s*\d+)", move, xml)

    def _grid(self, draft: Draft, part: str) -> str:
        frame, rows, p = draft.sheet(part)
        if self.across:
            edge = "|".join(map(letters, range(MAX_COLUMNS - self.count, MAX_COLUMNS)))
            rows = re.sub(rf'<{p}c r="(?:{edge})\d+"[^>]*(?:/>|>\s*</{p}c>)', "", rows)
            if re.search(rf'<{p}c r="(?:{edge})\d', rows):
                raise self._refuse("cells would be pushed off the sheet")
            rows = re.sub(r"""(<[^<>]*)\sspans=["'][^"']*["']""", r"\1", rows)
            for spans in frame.findall("cols"):
                spans[:] = [span for span in spans if int(span.attrib["min"]) + self.count <= MAX_COLUMNS]
                for span, end in [(span, end) for span in spans for end in ("min", "max")]:
                    span.set(end, str(self._moved(int(span.attrib[end]) - 1) + 1))
        else:
            rows = rows.partition(f'<{p}row r="{MAX_ROWS}"')[0]  # it has formats at most
        address = rf'(<{p}c r=")([A-Z]+)' if self.across else rf'(<{p}(?:c|row) r="[A-Z]*)(\d+)'
        moved = cache(self._range)
        rows = re.sub(address, lambda found: found[1] + moved(found[2]), rows)
        for each in frame.iterfind("colBreaks/*" if self.across else "rowBreaks/*"):
            each.set("id", str(self._moved(int(each.get("id", 0)))))
        return serialise(frame, rows)

    def apply(self, draft: Draft) -> None:
        sheet = draft.sheets()[self.title]
        own = {sheet, *draft.related(sheet).values()}
        tables = map(draft.tree, draft.related(sheet, "table").values())
        pivots = map(draft.tree, draft.related(sheet, "pivotTable").values())
        for whole in [*tables, *(place for pivot in pivots for place in pivot.iterfind("location"))]:
            first, end = self._span(cells := whole.attrib["ref"])
            if first < self.at < end:
                raise self._refuse(f"the table in {cells} would be split")
        for part in [name for name in draft.names.values() if name.lower().endswith((".xml", ".vml"))]:
            if re.search("sharedStrings|customXml|externalLinks|pivotCacheRecords", part):
                continue
            if part.lower().endswith(".vml"):  # its encoding is often wrong, and only digits change
                old = draft.archive.read(part).decode(errors="surrogateescape")
            else:
                old = draft.text(part)
            new = self._follow(self._grid(draft, part) if part == sheet else old, part in own)
            if part in own:
                new = self._anchors(new)
            new = re.sub(r"<(?:\w+:)?worksheetSource\s[^>]*>", self._pivot_source, new)
            if new != old:
                draft.set_text(part, re.sub(r"""^(<\?xml[^>]*encoding=.)[\w-]+""", r"\1UTF-8", new))
        draft.drop("calcChain")  # Excel rebuilds it

    def _pivot_source(self, tag: re.Match[str]) -> str:
        sheet = re.search(r'\ssheet="([^"]*)', tag[0])
        ours = sheet and html.unescape(sheet[1]) == self.title and ":id=" not in tag[0]
        return self._follow(tag[0], own=True) if ours else tag[0]
