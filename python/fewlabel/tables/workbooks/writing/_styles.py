"""Adding to a workbook's styles. One that exists is used again, so that none piles up."""

from copy import deepcopy
from xml.etree.ElementTree import Element

from fewlabel.tables.workbooks._package import YES, parse
from fewlabel.tables.workbooks.writing._draft import Draft, append, child

_PLAIN = '<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>'
_LEAST = (
    '<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    f'<cellStyleXfs count="1">{_PLAIN}</cellStyleXfs><cellXfs count="1">{_PLAIN}</cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
)
_FIRST_CUSTOM_FORMAT = 164


class Styles:
    def __init__(self, draft: Draft) -> None:
        parts = [*draft.related(draft.book, "styles").values()]
        self._root = draft.tree((parts or draft.add_part("styles", "styles", "styleSheet", _LEAST))[0])
        self.from_1904 = any(one.get("date1904") in YES for one in draft.tree(draft.book).iter("workbookPr"))

    def _place(self, group: str, wanted: Element) -> int:
        def shape(node: Element) -> list[object]:
            return [(each.tag, each.attrib) for each in node.iter()]

        known = child(self._root, group)
        shapes = list(map(shape, known))
        if shape(wanted) in shapes:
            return shapes.index(shape(wanted))
        append(known, wanted)
        return len(shapes)

    def _like(self, base: int, **changes: str) -> int:
        if not len(known := child(self._root, "cellXfs")):
            append(known, parse(_PLAIN))
        style = deepcopy(known[base if base < len(known) else 0])
        style.attrib.update(changes)
        return self._place("cellXfs", style)

    def quoted(self, base: int) -> int:
        """A style whose text stays text when the cell is edited."""
        return self._like(base, quotePrefix="1")

    def formatted(self, base: int, code: str) -> int:
        formats = child(self._root, "numFmts")
        numbers = {each.get("formatCode"): int(each.attrib["numFmtId"]) for each in formats}
        if code not in numbers:
            numbers[code] = max(_FIRST_CUSTOM_FORMAT - 1, *numbers.values(), 0) + 1
            append(formats, Element("numFmt", numFmtId=str(numbers[code]), formatCode=code))
        return self._like(base, numFmtId=str(numbers[code]), applyNumberFormat="1")

    def highlight(self, colour: str) -> int:
        """A differential style, as conditional formats take."""
        fill = f'<fill><patternFill><bgColor rgb="{colour}"/></patternFill></fill>'
        return self._place("dxfs", parse(f"<dxf>{fill}</dxf>"))
