"""A fingerprint of what a workbook holds besides its table."""

import hashlib
import re
from collections import Counter

from fewlabel.tables._table import Table, undamaged
from fewlabel.tables.workbooks._package import BAD_XML, Package

# Parts that hold nothing of their own, or that the values and formulas of the sheets stand for.
_PLUMBING = re.compile(
    r"\.rels$|/$|^\[|^docProps/|/(theme|tables|queryTables|printerSettings)/|/(styles|sharedStrings|calcChain)\.xml$"
)
# Positions, which change when columns are inserted for the results.
_POSITION = re.compile(
    rb'\b(?:sq)?ref="[^"]*"|<(?:\w+:)?(?:f|col|row|Anchor|Row|Column|Fmla\w+)>[^<]*|fmla\w+="[^"]*"'
)
# LibreOffice saves truth values as formulas, and programs add parts that hold only their root element.
_TRUTHS = ("TRUE()", "FALSE()")
_HOLLOW = re.compile(rb"(?:<\?[^>]*>)?\s*<[^>]*>\s*(?:</[^>]*>\s*)?")
_REFERENCE = re.compile(
    r"\$?\b[A-Z]{1,3}\$?\d+\b|\$?\b[A-Z]{1,3}:\$?[A-Z]{1,3}\b|\$?\b\d+:\$?\d+\b|&\w+;|[\"'>]"
)


def other_cells(table: Table) -> frozenset[tuple[bytes, int]]:
    """Digests of other sheets, side notes, formulas, and parts such as comments, pictures and pivots.

    Those of an output that nobody has edited are a subset of those of its input.
    """
    if (sheet := table.sheet) is None:
        return frozenset()
    book, items = sheet.book, [("note", value) for value in sheet.outside]
    others = book.titles and [title for title in book.titles if title != sheet.title]
    for title, grid in book.grids(others).items():
        if title != sheet.title:
            items.append((title, repr(grid.columns)))
    with undamaged(table.path, *BAD_XML):
        if book.parts:
            package = Package(sheet.content)
            for title, part in book.parts.items():
                formulas = re.findall(r"<(?:\w+:)?f\b[^>]*>([^<]+)", package.sheet(part)[1])
                items += [(title, _REFERENCE.sub("", each)) for each in formulas if each not in _TRUTHS]
            sheets = [part for title, part in book.parts.items() if title not in book.oversized]
            for name in set(package.names.values()) - {package.book, *sheets}:
                if not (_PLUMBING.search(name) or _HOLLOW.fullmatch(content := package.archive.read(name))):
                    items.append(("part", hashlib.sha256(_POSITION.sub(b"", content)).hexdigest()))
    counts = Counter(items)
    digests = {item: hashlib.sha256(repr(item).encode()).digest() for item in counts}
    return frozenset((digests[item], copy) for item, count in counts.items() for copy in range(count))
