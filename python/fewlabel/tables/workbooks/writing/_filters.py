"""Keeping results with their rows: the filter or the Excel table grows to take them in."""

from xml.etree.ElementTree import Element

from fewlabel.tables.workbooks._package import Area
from fewlabel.tables.workbooks.writing._draft import append, child, overlap, ref
from fewlabel.tables.workbooks.writing._sheet import Worksheet
from fewlabel.tables.workbooks.writing._values import spelled

_FILTER_NAME = "_xlnm._FilterDatabase"


def clear_filter(sheet: Worksheet, excel_table: str | None, area: Area) -> None:
    """Every criterion goes, as the file does not say which of them hid a row."""
    for each in (sheet.tables[excel_table] if excel_table else sheet.frame).iterfind("autoFilter"):
        each[:] = [node for node in each if node.tag != "filterColumn" or not len(node)]
    for properties in sheet.frame.iterfind("sheetPr"):
        properties.attrib.pop("filterMode", None)
    sheet.show_rows(area)


def grow_filter(sheet: Worksheet, area: Area, headings: dict[int, str], add: bool) -> None:
    """Make the filter or Excel table in `area` reach its right edge. With `add`, a filter is created."""
    areas = {part: Area.of(table.attrib["ref"]) for part, table in sheet.tables.items()}
    if met := [part for part in areas if overlap(areas[part], area)]:
        part = max(met, key=lambda part: areas[part].right)
        if areas[part].top == area.top and sheet.tables[part].get("headerRowCount") != "0":
            _grow_table(sheet, part, area.right, headings, add)
        return  # a sheet's filter must not overlap a table
    if (own := sheet.frame.find("autoFilter")) is not None:
        old = Area.of(own.get("ref", ref(area)))
        if not overlap(old, area):
            return
        area = old._replace(bottom=max(old.bottom, area.bottom), right=max(old.right, area.right))
    elif not add:
        return
    child(sheet.frame, "autoFilter").set("ref", ref(area))
    book = sheet.draft.tree(sheet.draft.book)
    place = str([each.get("name") for each in child(book, "sheets")].index(sheet.title))
    names = child(book, "definedNames")
    name = names.find(f"*[@name='{_FILTER_NAME}'][@localSheetId='{place}']")
    if name is None:
        names.append(name := Element("definedName", name=_FILTER_NAME, localSheetId=place, hidden="1"))
    name.text = f"{sheet.quoted_title}!{ref(area, '$')}"


def _grow_table(sheet: Worksheet, part: str, right: int, headings: dict[int, str], add: bool) -> None:
    table = sheet.tables[part]
    old, columns = Area.of(table.attrib["ref"]), table.findall("tableColumns")[0]
    names = [spelled(headings[place]).replace("\n", "_x000a_") for place in range(old.right, right)]
    every = [name.casefold() for name in (*names, *(each.get("name", "") for each in columns))]
    if not all(every) or len(set(every)) < len(every):  # Excel would report such a table as damaged
        return
    queries = [sheet.draft.tree(each) for each in sheet.draft.related(part, "queryTable").values()]
    for name in names:
        number = str(max(int(each.attrib["id"]) for each in columns) + 1)
        append(columns, column := Element("tableColumn", id=number, name=name))
        for refresh in (each for query in queries for each in query.iterfind("queryTableRefresh")):
            fields = refresh.findall("queryTableFields")[0]
            field = max(int(refresh.get("nextId", 1)), *(int(each.attrib["id"]) + 1 for each in fields))
            append(fields, Element("queryTableField", id=str(field), dataBound="0", tableColumnId=number))
            refresh.set("nextId", str(field + 1))
            refresh.set("unboundColumnsRight", str(int(refresh.get("unboundColumnsRight", 0)) + 1))
            column.attrib.update(uniqueName=number, queryTableFieldId=str(field))
    new = old._replace(right=max(right, old.right))
    table.set("ref", ref(new))
    if add or table.find("autoFilter") is not None:
        body = new._replace(bottom=new.bottom - int(table.get("totalsRowCount", 0)))
        child(table, "autoFilter").set("ref", ref(body))
