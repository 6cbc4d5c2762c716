"""What a sheet's XML says about its table beyond the values that calamine gives."""

import datetime
import re
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from fewlabel.tables.workbooks._package import YES, Area, Package, column_at

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def excel_tables(package: Package, part: str) -> dict[str, tuple[Area, int]]:
    """The area and the number of total rows of each Excel table that has a header, by its part."""
    trees = {name: package.tree(name) for name in package.related(part, "table").values()}
    return {
        name: (Area.of(tree.attrib["ref"]), int(tree.get("totalsRowCount", 0)))
        for name, tree in trees.items()
        if tree.get("headerRowCount") != "0"
    }


def filtered_columns(owner: Element) -> list[int]:
    """Those with a criterion in the filter of a sheet or an Excel table."""
    return [
        Area.of(area.get("ref", "A1")).left + int(column.attrib["colId"])
        for area in owner.iterfind("autoFilter")
        for column in area.iterfind("filterColumn")
        if len(column)
    ]


def hidden_rows(rows: str, prefix: str) -> list[int]:
    """Counted from 1."""
    return list(map(int, re.findall(rf"""<{prefix}row r="(\d+)"[^>]*?\shidden=.(?:{"|".join(YES)})""", rows)))


def uncalculated(rows: str, p: str) -> list[str]:
    """The addresses of formulas that have no value."""
    formula = rf"<{p}f\b[^>]*(?:/>|(?<!/)>[^<]*</{p}f>)\s*(?:<{p}v\s*/>|<{p}v></{p}v>)?\s*</{p}c>"
    return re.findall(rf'<{p}c r="(\w+)"(?![^>]*t="str")[^>]*>\s*{formula}', rows) if f"<{p}f" in rows else []


def apply_formats(package: Package, rows: str, p: str, columns: list[list[Any]]) -> None:
    """Pad ids that are shown as 00123, and restore negative numbers in a date format, read as midnight."""
    widths = {}
    for styles in map(package.tree, package.related(package.book, "styles").values()):
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("numFmts/*")}
        for style, each in enumerate(styles.iterfind("cellXfs/xf")):
            if re.fullmatch("00+", code := codes.get(each.get("numFmtId"), "")):
                widths[str(style)] = len(code)
    cell = rf'<{p}c r="([A-Z]+)(\d+)"[^>]*?\ss="({{}})"[^>]*(?<!/)>'
    cell += rf"\s*(?:<{p}f\b[^<]*(?:</{p}f>)?)?<{p}v>({{}})<"
    found = re.findall(cell.format("|".join(widths), r"[\d.E+]+"), rows) if widths else []
    if any(datetime.time() in column for column in columns):
        found += re.findall(cell.format(r"\d+", "-[^<]+"), rows)
    for name, row, style, number in found:
        column, place = columns[column_at(name)], int(row) - 1
        if isinstance(value := column[place], datetime.time):
            column[place] = float(number)
        elif style in widths and type(value) is float and value.is_integer():
            column[place] = str(int(value)).zfill(widths[style])


def ods_layout(package: Package, title: str, height: int) -> tuple[list[Area], list[int]]:
    """The merged cells and the hidden rows of a sheet in an OpenDocument file."""
    merged, hidden, sheet, row = [], list[int](), None, 0

    def count(node: Element, what: str) -> int:
        return int(node.get(f"{_ODS}number-{what}", 1))

    with package.archive.open("content.xml") as file:
        for event, node in iterparse(file, ("start", "end")):
            if (event, node.tag) == ("start", f"{_ODS}table"):
                sheet, row = node.get(f"{_ODS}name"), 0
            elif (event, node.tag) == ("end", f"{_ODS}table-row"):
                column, end = 0, row + count(node, "rows-repeated")
                for cell in node if sheet == title else []:
                    down, across = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                    merged += [Area(row, column, row + down, column + across)] * (down * across > 1)
                    column += count(cell, "columns-repeated")
                if sheet == title and node.get(f"{_ODS}visibility", "visible") != "visible":
                    hidden += range(row + 1, min(end, height) + 1)
                row = end
                node.clear()
    return merged, hidden
