"""The archive of an .xlsx file: its parts, their XML, and the addresses of cells."""

import io
import posixpath
import re
import zipfile
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers import expat

import pyarrow as pa
import pyarrow.compute as pc

YES = ("1", "true")
_NO_ADDRESS = r'[\t\r\n]| [^r]| r[^=]| r=[^"]'
BAD_XML = (expat.ExpatError, ParseError, KeyError, UnicodeError)


class Area(NamedTuple):
    """Rows and columns count from 0, and the ends are exclusive."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, ref: str) -> "Area":
        columns = [column_at(name) for name in re.findall("[A-Z]+", ref.upper())] or [0, 2**14 - 1]
        rows = [int(row) for row in re.findall(r"\d+", ref)] or [1, 2**20]
        return cls(min(rows) - 1, min(columns), max(rows), max(columns) + 1)


@cache
def column_at(name: str) -> int:
    return 26 * (column_at(name[:-1]) + 1) + ord(name[-1]) - ord("A") if name else -1


@cache
def letters(column: int) -> str:
    return letters(column // 26 - 1) + chr(ord("A") + column % 26) if column >= 0 else ""


def parse(xml: str) -> Element:
    """Tags lose the root's prefix and keep any other. Resolved namespaces could not be written back as is."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(xml, True)
    root = builder.close()
    if prefix := root.tag[: root.tag.find(":") + 1]:
        for node in root.iter():
            node.tag = node.tag.removeprefix(prefix) if ":" in node.tag else f":{node.tag}"
        root.set(":prefix", prefix)
    return root


class Package:
    def __init__(self, source: Path | bytes) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
        self.names = {name.replace("\\", "/").lower(): name for name in self.archive.namelist()}
        self.book = next(iter(self.related("", "officeDocument").values()), "")

    def text(self, part: str) -> str:
        content = self.archive.read(part)
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")

    def tree(self, part: str) -> Element:
        return parse(self.text(part))

    def links_of(self, part: str) -> str | None:
        """The part that lists the relationships of `part`."""
        folder, name = posixpath.split(part.lower())
        return self.names.get(posixpath.join(folder, "_rels", f"{name}.rels"))

    def related(self, part: str, kind: str = "") -> dict[str, str]:
        """The parts to which `part` points, or those of one kind, by the relationship's id."""
        found = {}
        for link in self.tree(links) if (links := self.links_of(part)) else []:
            target = posixpath.normpath(posixpath.join("/", posixpath.dirname(part), link.attrib["Target"]))
            name = self.names.get(target[1:].lower()) or self.names.get(unquote(target[1:]).lower())
            if name and kind in ("", link.attrib["Type"].rpartition("/")[2]):
                found[link.attrib["Id"]] = name
        return found

    def sheets(self) -> dict[str, str]:
        """The part of each worksheet, by its title; none unless the workbook is XML."""
        parts = self.related(self.book, "worksheet") if self.book.lower().endswith(".xml") else {}
        listed = self.tree(self.book).iterfind("sheets/sheet") if parts else []
        links = [(each.attrib["name"], v) for each in listed for k, v in each.items() if k.endswith(":id")]
        return {title: parts[link] for title, link in links if link in parts}

    def sheet(self, part: str) -> tuple[Element, str, str]:
        """A worksheet without its rows; their XML, in which each row and cell starts with `r`; its prefix."""
        xml = self.text(part)
        if not (start := re.search(r"<(\w+:|)sheetData\b[^>]*>", xml)):
            raise KeyError(f"{part} has no cells")
        prefix, end = start[1], max(xml.rfind(f"</{start[1]}sheetData"), start.end())
        rows = xml[start.end() : end]
        odd = rf'<{prefix}(?:c(?:[/>]|{_NO_ADDRESS}| r="[^A-Z])|row(?:[/>]|{_NO_ADDRESS}))'
        if pc.match_substring_regex(pa.scalar(rows, pa.large_string()), odd).as_py():  # faster than `re`
            rows = _addressed(rows, prefix)
        return parse(xml[: start.end()] + xml[end:]), rows, prefix


def _addressed(rows: str, prefix: str) -> str:
    row = column = 0

    def address(tag: re.Match[str]) -> str:
        nonlocal row, column
        given = re.search(r"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["']""", tag[2])
        if tag[1] == "row":
            row, column = int(given[2]) if given else row + 1, -1
        else:
            column = column_at(given[1].upper()) if given else column + 1
        others = (tag[2].replace(given[0], "") if given else tag[2]).replace("'", '"')
        return f'<{prefix}{tag[1]} r="{letters(column)}{row}"{others}'

    return re.sub(rf"<{prefix}(row|c)(?=[\s/>])([^>]*)", address, rows)
