"""A drop-down of the classes, and highlights on the rows to look at.

Each carries a mark that spreadsheet programs keep when they save, by which the next round replaces it.
"""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement

import pyarrow as pa

from fewlabel.columns import TEXT
from fewlabel.tables.workbooks._package import Area, letters
from fewlabel.tables.workbooks.writing._draft import append, child, insert, local, overlap, ref
from fewlabel.tables.workbooks.writing._sheet import Worksheet

_MARK = "fewlabel"
_MARKED = f'N("{_MARK}")'  # 0, whatever the text
_YELLOW, _RED, _BLUE = "FFFFF2CC", "FFF8CBAD", "FFDDEBF7"
_LONGEST_LIST = 255
_LISTABLE = re.compile(r'-?\d+|(?![-=+@\s])(?!.*_x)[^,;"\x00-\x1f\ufffe\uffff]+')


@dataclass(frozen=True)
class Aids:
    """The classes to offer, and the places in the table of the labels and of the marks on rows."""

    target: int
    classes: list[str]
    suspect: int
    upcoming: int
    check: int | None = None


def highlight(sheet: Worksheet, rows: Area, suspect: int, upcoming: int, check: int | None) -> None:
    _remove(sheet.frame, lambda node: local(node) == "cfRule" and _MARKED in "".join(node.itertext()))
    taken = [int(node.get("priority", 0)) for node in sheet.frame.iter() if local(node) == "cfRule"]
    rules = insert(sheet.frame, Element("conditionalFormatting", sqref=ref(rows)))
    tests = {
        _RED: f"${letters(suspect)}{rows.top + 1}=TRUE",
        _YELLOW: f"ISNUMBER(${letters(upcoming)}{rows.top + 1})",
    }
    if check is not None:
        tests = {_BLUE: f"ISNUMBER(${letters(check)}{rows.top + 1})"} | tests
    for priority, (colour, test) in enumerate(tests.items(), max(taken, default=0) + 1):
        style = str(sheet.styles.highlight(colour))
        rule = SubElement(rules, "cfRule", type="expression", dxfId=style, priority=str(priority))
        SubElement(rule, "formula").text = f"AND({test},{_MARKED}=0)"


def offer_classes(sheet: Worksheet, cells: Area, heading: str, classes: list[str]) -> None:
    """Unless the user has a rule of their own on those cells. Any other value may still be typed."""

    def applies(node: Element) -> bool:
        if local(node) != "dataValidation":
            return False
        listed = node.get("sqref") or " ".join(each.text or "" for each in node if local(each) == "sqref")
        return any(overlap(Area.of(each), cells) for each in listed.split())

    _remove(sheet.frame, lambda node: node.get("errorTitle") == _MARK and applies(node))
    if not classes or any(map(applies, sheet.frame.iter())):
        return
    title = f"{_MARK} list {zlib.crc32(f'{sheet.title}/{heading}'.encode()):08x}"
    source, known = '"{}"'.format(",".join(classes)), title in sheet.draft.sheets()
    is_long = len(source.encode("utf-16-le")) > 2 * _LONGEST_LIST
    if known or is_long or not all(map(_LISTABLE.fullmatch, classes)):
        if not known:
            sheet.draft.add_sheet(title, "hidden")
        helper = Worksheet(sheet.draft, title)
        helper.rows = ""
        helper.put(0, {0: pa.array(classes, TEXT)}, {})
        helper.store()
        source = f"{helper.quoted_title}!$A$1:$A${len(classes)}"
    rule = Element("dataValidation", type="list", allowBlank="1", errorTitle=_MARK, sqref=ref(cells))
    SubElement(rule, "formula1").text = source
    append(child(sheet.frame, "dataValidations"), rule)


def _remove(parent: Element, unwanted: Callable[[Element], bool]) -> bool:
    """Remove such nodes, and the lists that this empties, as the schema allows no empty one."""
    gone = [node for node in parent if unwanted(node) or _remove(node, unwanted)]
    for node in gone:
        parent.remove(node)
    if gone and "count" in parent.attrib:
        parent.set("count", str(len(parent)))
    return bool(gone) and all(local(node) == "sqref" for node in parent)
