"""Read OpenDocument text, spreadsheets and slides, as LibreOffice saves them."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from openpyxl.utils import get_column_letter

from judge.formats.documents.office_text import MOST_COLUMNS, shifted, with_shifts_resolved
from judge.formats.documents.office_zip import Package, attribute, below, child, name_of
from judge.formats.file_readers import register_reader
from judge.formats.file_text import TextBuilder, UnreadableError

_CHARACTERS = {"tab": "\t", "line-break": "\n"}
_AROUND = {
    "annotation": "[comment: {}]",
    "note-body": "[note: {}]",
    "deletion": "[deleted: {}]\n",
    "notes": "[speaker notes]\n{}\n",
    "header": "[header]\n{}\n",
    "footer": "[footer]\n{}\n",
    "desc": "[alt text: {}]",
}
_NOT_CONTENT = ("change-info", "creator", "creator-initials", "note-citation", "automatic-styles")
_MOST_SPACES = 200
_SHIFT = re.compile("super|[1-9]|(?P<down>sub|-[1-9])")
_VALUES = ("value", "string-value", "date-value", "time-value", "boolean-value")


@register_reader("odt", "ods", "odp")
def read_opendocument(data: bytes) -> TextBuilder:
    """Read the document's body, and then its headers and footers."""
    package, builder = Package(data), TextBuilder()
    manifest = "META-INF/manifest.xml"
    if manifest in package and b"encryption-data" in package.read(manifest):
        raise UnreadableError("encrypted")
    content = package.tree("content.xml")
    styles = package.tree("styles.xml") if "styles.xml" in package else None
    text = _Text(package, builder, styles, child(content, "automatic-styles"))
    body = [text.of(part) for part in content if name_of(part) == "body"]
    body += map(text.of, below(styles, "header") + below(styles, "footer"))
    builder.add(with_shifts_resolved("".join(body)).strip("\n"))
    return builder


class _Text:
    def __init__(self, package: Package, builder: TextBuilder, *styles: Element | None) -> None:
        self._package, self._builder = package, builder
        self._looks = {
            attribute(style, "name"): child(style, "text-properties")
            for part in styles
            for style in below(part, "style")
        }
        self._numbered_levels = {
            attribute(style, "name"): {
                attribute(level, "level") for level in below(style, "list-level-style-number")
            }
            for part in styles
            for style in below(part, "list-style")
        }
        self._open_lists: list[str] = []
        self._last_numbers: dict[tuple[str, str], int] = {}
        self._pictures: dict[str, str] = {}
        self._slides = 0

    def of(self, element: Element) -> str:
        name = name_of(element)
        if name in _NOT_CONTENT:
            return ""
        if name in _CHARACTERS:
            return _CHARACTERS[name]
        if name == "s":
            return self._builder.counted(" " * min(_MOST_SPACES, int(attribute(element, "c", "1"))))
        if name == "spreadsheet":
            return "".join(line + "\n" for table in element for line in self._sheet(table))
        if name == "table-row":
            return self._builder.counted(f"| {' | '.join(self._columns(element))} |\n")
        if name == "list":
            return self._list(element)
        if name == "image":
            return self._picture(attribute(element, "href"))
        if name in ("object", "object-ole"):
            return self._builder.missing("a chart, a formula or an embedded file")
        if name == "control":
            return self._builder.missing("a form control")
        if name == "plugin":
            return self._builder.missing("sound or video", textless=True)
        return self._marked(element, name, self._inside(element))

    def _inside(self, element: Element) -> str:
        pieces = [element.text or ""]
        for inner in element:
            pieces += [self.of(inner), inner.tail or ""]
        return "".join(pieces)

    def _list(self, element: Element) -> str:
        """Write a list with its bullets or numbers, which the file does not store.

        A list inside another has the outer one's style.
        """
        style = attribute(element, "style-name") or "".join(self._open_lists[-1:])
        self._open_lists.append(style)
        level, lines, number = str(len(self._open_lists)), [], 0
        continues_numbering = attribute(element, "continue-numbering") == "true"
        if continues_numbering or attribute(element, "continue-list"):
            number = self._last_numbers.get((style, level), 0)
        for item in element:
            label = ""
            if name_of(item) == "list-item":
                number = int(attribute(item, "start-value") or number + 1)
                label = f"{number}. " if level in self._numbered_levels.get(style, ()) else "- "
            if text := self._inside(item).strip():
                lines.append(f"{label}{text}\n")
        self._open_lists.pop()
        self._last_numbers[style, level] = number
        return "".join(lines)

    def _styled(self, element: Element, text: str) -> str:
        """Mark text that is superscript, subscript, struck out or hidden."""
        looks = self._looks.get(attribute(element, "style-name"))
        if shift := _SHIFT.match(attribute(looks, "text-position")):
            text = shifted(text, raised=not shift["down"])
        if attribute(looks, "text-line-through-style", "none") != "none":
            text = f"~~{text}~~"
        return f"[hidden: {text}]" if attribute(looks, "display") == "none" else text

    def _marked(self, element: Element, name: str, text: str) -> str:
        if name == "page":
            self._slides += 1
            return f"[slide {self._slides}]\n{text}"
        if not text.strip():
            return text if name == "span" else ""
        if name in ("span", "p"):
            text = self._styled(element, text)
        if name == "h":
            return f"{'#' * min(6, int(attribute(element, 'outline-level', '1')))} {text}\n"
        if name == "frame" and attribute(element, "class") == "title":
            return f"# {' '.join(text.split())}\n"
        if name == "a":
            return f"{text} <{attribute(element, 'href')}>"
        if name in _AROUND:
            return _AROUND[name].format(text.strip())
        return text + "\n" if name in ("p", "date") else text

    def _picture(self, part: str) -> str:
        if part not in self._package:
            return self._builder.missing("a linked picture", textless=True)
        if part not in self._pictures:
            self._pictures[part] = self._builder.picture(self._package.read(part))
        return self._pictures[part]

    def _columns(self, row: Element) -> Iterator[str]:
        """Yield one string per column of a table row, with placeholders for merged cells."""
        for cell in row:
            text = self._cell(cell) or ("[merged]" if name_of(cell) == "covered-table-cell" else "")
            repeats = min(MOST_COLUMNS, int(attribute(cell, "number-columns-repeated", "1")))
            yield from (self._builder.counted(text) for _ in range(repeats))

    def _cell(self, cell: Element) -> str:
        text = " ".join(self._inside(cell).strip().split("\n"))
        text = text or next(filter(None, (attribute(cell, name) for name in _VALUES)), "")
        if formula := attribute(cell, "formula").removeprefix("of:"):
            return f"{formula} -> {text}" if text else formula
        return text

    def _sheet(self, table: Element) -> Iterator[str]:
        """Yield a sheet's lines. A cell that repeats is given once, with its range."""
        if name_of(table) != "table":
            return
        yield f"## {attribute(table, 'name')}"
        top = 1
        for row in below(table, "table-row"):
            bottom = top + int(attribute(row, "number-rows-repeated", "1")) - 1
            left, cells = 1, []
            for cell in row:
                right = left + int(attribute(cell, "number-columns-repeated", "1")) - 1
                if text := self._cell(cell):
                    corners = (
                        f"{get_column_letter(c)}{r}" for c, r in [(left, top), (right, bottom)]
                    )
                    cells.append(f"{':'.join(dict.fromkeys(corners))}: {text}")
                left = right + 1
            if cells:
                yield " | ".join(cells)
            top = bottom + 1
        yield from map(self.of, below(table, "shapes"))
