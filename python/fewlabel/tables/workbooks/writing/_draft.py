"""A workbook's archive while it is edited."""

import io
import posixpath
import re
import zipfile
from copy import deepcopy
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from fewlabel.tables.workbooks._package import Area, Package, letters, parse

_TYPES = "[Content_Types].xml"
_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_SPREADSHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml"
# Excel refuses children out of the schema's order. Each list ends with the last that is ever added.
_ORDER = {
    "worksheet": "sheetPr dimension sheetViews sheetFormatPr cols sheetData sheetCalcPr sheetProtection "
    "protectedRanges scenarios autoFilter sortState dataConsolidate customSheetViews mergeCells phoneticPr "
    "conditionalFormatting dataValidations",
    "workbook": "fileVersion fileSharing workbookPr AlternateContent revisionPtr workbookProtection "
    "bookViews sheets functionGroups externalReferences definedNames calcPr",
    "styleSheet": "numFmts fonts fills borders cellStyleXfs cellXfs cellStyles dxfs",
    "table": "autoFilter",
}


def local(node: Element) -> str:
    return node.tag.rpartition(":")[2]


def insert(parent: Element, node: Element) -> Element:
    """Add a child where the schema wants it."""
    order = _ORDER[parent.tag].split()
    earlier = order[: order.index(node.tag) + 1]
    parent.insert(max((i + 1 for i, each in enumerate(parent) if local(each) in earlier), default=0), node)
    return node


def child(parent: Element, tag: str) -> Element:
    """The first with that tag, added if there is none."""
    found = parent.find(tag)
    return insert(parent, Element(tag)) if found is None else found


def append(parent: Element, node: Element) -> None:
    """Add to a list that states its length."""
    parent.append(node)
    parent.set("count", str(len(parent)))


def ref(area: Area, mark: str = "") -> str:
    """As A1:B2, with `mark` before each letter and number."""
    corners = (area.left, area.top + 1), (area.right - 1, area.bottom)
    return ":".join(f"{mark}{letters(column)}{mark}{row}" for column, row in corners)


def overlap(one: Area, other: Area) -> bool:
    across = max(one.left, other.left) < min(one.right, other.right)
    return across and max(one.top, other.top) < min(one.bottom, other.bottom)


def serialise(root: Element, rows: str = "") -> str:
    """The inverse of `parse`, with `rows` as the cells of a worksheet."""
    root = deepcopy(root)
    prefix = root.attrib.pop(":prefix", "")
    for node in root.iter():
        node.tag = node.tag.removeprefix(":") if ":" in node.tag else prefix + node.tag
    xml = tostring(root, "unicode").replace("\r", "&#13;")
    if rows and (empty := re.search(rf"<{prefix}sheetData\b[^>]*/>", xml)):
        xml = f"{xml[: empty.start()]}<{prefix}sheetData>{rows}</{prefix}sheetData>{xml[empty.end() :]}"
    return f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n{xml}'


class Draft(Package):
    """A part is written anew only if its text was set, or the tree that was handed out for it has changed."""

    def __init__(self, content: bytes) -> None:
        self.texts: dict[str, str] = {}
        self._trees: dict[str, Element] = {}
        super().__init__(content)

    @classmethod
    def empty(cls) -> "Draft":
        """A workbook that has no sheet yet."""
        links = f'<Relationships xmlns="{_PACKAGE}/relationships">{{}}</Relationships>'
        parts = {
            _TYPES: f'<Types xmlns="{_PACKAGE}/content-types"><Default Extension="rels" ContentType='
            '"application/vnd.openxmlformats-package.relationships+xml"/>'
            '<Default Extension="xml" ContentType="application/xml"/></Types>',
            "_rels/.rels": links.format(
                f'<Relationship Id="rId1" Type="{_LINKS}/officeDocument" Target="xl/workbook.xml"/>'
            ),
            "xl/workbook.xml": f'<workbook xmlns="{_MAIN}"><bookViews><workbookView/></bookViews></workbook>',
            "xl/_rels/workbook.xml.rels": links.format(""),
        }
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, xml in parts.items():
                archive.writestr(zipfile.ZipInfo(name), xml)
        return cls(content.getvalue())

    def text(self, part: str) -> str:
        return self.texts[part] if part in self.texts else super().text(part)

    def tree(self, part: str) -> Element:
        if part not in self._trees:
            self._trees[part] = parse(self.text(part))
        return self._trees[part]

    def set_text(self, part: str, xml: str) -> None:
        self.texts[part] = xml
        self._trees.pop(part, None)

    def _link_space(self) -> str:
        """The namespace of relationships, which differs in a Strict workbook."""
        kinds = [link.attrib["Type"].rpartition("/") for link in self.tree(self.links_of("") or "")]
        return next(space for space, _, kind in kinds if kind == "officeDocument")

    def add_part(self, kind: str, stem: str, tag: str, body: str) -> tuple[str, str]:
        """Add a part to the workbook's own. Gives its name and the id of its relationship."""
        book, links = self.tree(self.book), self.tree(self.links_of(self.book) or "")
        folder, taken = posixpath.dirname(self.book), {link.get("Id") for link in links}
        targets = (f"{stem}{n if n > 1 or kind == 'worksheet' else ''}.xml" for n in count(1))
        target = next(each for each in targets if posixpath.join(folder, each).lower() not in self.names)
        part = posixpath.join(folder, target)
        link = next(f"rId{n}" for n in count(1) if f"rId{n}" not in taken)
        SubElement(links, "Relationship", Id=link, Type=f"{self._link_space()}/{kind}", Target=target)
        self._declare(part, f"{_SPREADSHEET}.{kind}+xml")
        space = book.attrib[f"xmlns:{book.get(':prefix', '')}".rstrip(":")]
        self.names[part.lower()] = part
        self.set_text(part, serialise(parse(f'<{tag} xmlns="{space}">{body}</{tag}>')))
        return part, link

    def add_sheet(self, title: str, state: str = "visible", views: str = "") -> None:
        _, link = self.add_part("worksheet", "worksheets/sheet", "worksheet", f"{views}<sheetData/>")
        sheets = child(self.tree(self.book), "sheets")
        number = max((int(each.attrib["sheetId"]) for each in sheets), default=0) + 1
        about = {"name": title, "sheetId": str(number), "state": state}
        SubElement(sheets, "sheet", about | {"xmlns:r": self._link_space(), "r:id": link})

    def drop(self, kind: str) -> bool:
        """Remove the workbook's parts of a kind, and those that they point to. Tells if there were any."""
        found, links = self.related(self.book, kind), self.tree(self.links_of(self.book) or "")
        links[:] = [link for link in links if link.get("Id") not in found]
        for part in found.values():
            for name in filter(None, [part, *self.related(part).values(), self.links_of(part)]):
                self.names.pop(name.lower(), None)
                self._declare(name, None)
        return bool(found)

    def _declare(self, part: str, kind: str | None) -> None:
        """Set a part's content type, or remove it."""
        types, about = self.tree(_TYPES), {"PartName": f"/{part}", "ContentType": kind or ""}
        if not any(each.attrib == about for each in types):
            types[:] = [each for each in types if each.get("PartName", "").lower() != f"/{part.lower()}"]
            types.extend([Element("Override", about)] if kind else [])

    def declare(self, macros: bool) -> None:
        """Excel opens a workbook only if its declared type agrees with the file's name."""
        kind = "application/vnd.ms-excel.sheet.macroEnabled" if macros else f"{_SPREADSHEET}.sheet"
        self._declare(self.book, f"{kind}.main+xml")
        if not macros:
            types = self.tree(_TYPES)
            types[:] = [each for each in types if "vbaProject" not in each.get("ContentType", "")]

    def save(self, path: Path) -> None:
        for part, tree in self._trees.items():
            if (xml := serialise(tree)) != serialise(parse(self.text(part))):
                self.texts[part] = xml
        # Packed in memory, so that a full disk fails one plain write.
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name in self.names.values():
                text = self.texts.get(name)
                content = self.archive.read(name) if text is None else text.encode(errors="surrogateescape")
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
        path.write_bytes(packed.getbuffer())
