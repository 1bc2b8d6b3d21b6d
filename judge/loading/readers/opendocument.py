"""OpenDocument text, spreadsheets and slides, as LibreOffice saves them."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from openpyxl.utils import get_column_letter

from judge.loading.readers.package import Package, attribute, below, name_of
from judge.loading.readers.reading import Draft, UnreadableError

_CHARACTERS = {"tab": "\t", "line-break": "\n"}
_AROUND = {
    "annotation": "[comment: {}]",
    "note-body": "[note: {}]",
    "deletion": "[deleted: {}]\n",
    "notes": "[speaker notes]\n{}\n",
    "header": "[header]\n{}\n",
    "footer": "[footer]\n{}\n",
    "list-item": "- {}\n",
    "desc": "[alt text: {}]",
}
_NOT_CONTENT = ("change-info", "creator", "creator-initials", "note-citation", "automatic-styles")
_MOST_SPACES = 200


def read_opendocument(package: Package, draft: Draft) -> None:
    manifest = "META-INF/manifest.xml"
    if manifest in package and b"encryption-data" in package.read(manifest):
        raise UnreadableError("encrypted")
    text = _Text(package, draft)
    body = [text.of(part) for part in package.tree("content.xml") if name_of(part) == "body"]
    if "styles.xml" in package:
        styles = package.tree("styles.xml")
        body += map(text.of, below(styles, "header") + below(styles, "footer"))
    draft.add("".join(body).strip("\n"))


class _Text:
    def __init__(self, package: Package, draft: Draft) -> None:
        self._package, self._draft = package, draft
        self._pictures: dict[str, str] = {}
        self._slides = 0

    def of(self, element: Element) -> str:
        name = name_of(element)
        if name in _NOT_CONTENT:
            return ""
        if name in _CHARACTERS:
            return _CHARACTERS[name]
        if name == "s":
            return self._draft.counted(" " * min(_MOST_SPACES, int(attribute(element, "c", "1"))))
        if name == "spreadsheet":
            return "".join(line + "\n" for table in element for line in self._sheet(table))
        if name == "table-row":
            return f"| {' | '.join(self._cell(cell) for cell in element)} |\n"
        if name == "image":
            return self._picture(attribute(element, "href"))
        if name in ("object", "object-ole"):
            return self._draft.missing("a chart, a formula or an embedded file")
        if name == "plugin":
            return self._draft.missing("sound or video", textless=True)
        return self._marked(element, name, self._inside(element))

    def _inside(self, element: Element) -> str:
        pieces = [element.text or ""]
        for inner in element:
            pieces += [self.of(inner), inner.tail or ""]
        return "".join(pieces)

    def _marked(self, element: Element, name: str, text: str) -> str:
        if name == "page":
            self._slides += 1
            return f"[slide {self._slides}]\n{text}"
        if not text.strip():
            return text if name == "span" else ""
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
            return self._draft.missing("a linked picture", textless=True)
        if part not in self._pictures:
            self._pictures[part] = self._draft.picture(self._package.read(part))
        return self._pictures[part]

    def _cell(self, cell: Element) -> str:
        text = " ".join(self._inside(cell).strip().split("\n")) or attribute(cell, "value")
        if formula := attribute(cell, "formula").removeprefix("of:"):
            return f"{formula} -> {text}" if text else formula
        return text

    def _sheet(self, table: Element) -> Iterator[str]:
        """A cell that repeats is given once, with its range."""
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
