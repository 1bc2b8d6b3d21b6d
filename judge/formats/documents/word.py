"""Read a Word document, with its headers, footers, notes, comments and tracked changes."""

import re
from xml.etree.ElementTree import Element

from judge.formats.documents.office_text import OfficeText, is_on
from judge.formats.documents.office_zip import Package, attribute, below, child, name_of
from judge.formats.file_readers import register_reader
from judge.formats.file_text import TextBuilder

_LONGEST_BOLD_HEADING = 100
_ROMAN_DIGITS = {"c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


@register_reader("docx", "docm", "dotx")
def read_word(data: bytes) -> TextBuilder:
    """Read the document as text, with headings and lists marked as in Markdown."""
    package, builder = Package(data), TextBuilder()
    main = package.main_part()
    builder.add(_WordText(package, main, builder).of_part(main))
    return builder


class _WordText(OfficeText):
    # These hold most of a document's elements. Only Word skips them, as slides put links there.
    without_text = OfficeText.without_text | {"rPr", "pPr", "tcPr", "trPr", "tblPr"}

    def __init__(self, package: Package, main: str, builder: TextBuilder) -> None:
        super().__init__(package, builder)
        styles, numbering = (
            package.tree(part) if part and part in package else None
            for part in (package.linked(main, "styles"), package.linked(main, "numbering"))
        )
        self._styles = {attribute(style, "styleId"): style for style in below(styles, "style")}
        self._lists = _Lists(numbering)

    def paragraph(self, element: Element, text: str) -> str:
        own = child(element, "pPr")
        style_id = attribute(child(own, "pStyle"), "val")
        style = self._styles.get(style_id)
        settings = [own, child(style, "pPr")]
        numbered = (child(setting, "numPr") for setting in settings)
        label = self._lists.label(next((n for n in numbered if n is not None), None))
        text = self.builder.counted(label) + text
        name = attribute(child(style, "name"), "val", style_id).lower()
        if heading := re.fullmatch(r"heading ?([1-9])|title", name):
            return "#" * min(6, int(heading[1] or 1)) + " " + text
        for setting in settings:
            if (level := attribute(child(setting, "outlineLvl"), "val")) in tuple("012345"):
                return "#" * (int(level) + 1) + " " + text
        if len(text) <= _LONGEST_BOLD_HEADING and _is_bold(element):
            return f"**{text}**"
        return text


def _is_bold(paragraph: Element) -> bool:
    inside = (run for run in paragraph.iter() if name_of(run) == "r")
    runs = [run for run in inside if child(run, "t") is not None]
    return bool(runs) and all(is_on(child(run, "rPr", "b")) for run in runs)


class _Lists:
    """Numbers list items. Word does not store the numbers, but computes them for display."""

    def __init__(self, numbering: Element | None) -> None:
        self._shapes = {
            attribute(shape, "abstractNumId"): below(shape, "lvl")[:9]
            for shape in below(numbering, "abstractNum")
        }
        self._lists = {attribute(item, "numId"): item for item in below(numbering, "num")}
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[str] = set()

    def label(self, numbered: Element | None) -> str:
        """Count one more item, and return its bullet or number."""
        list_id = attribute(child(numbered, "numId"), "val", "0")
        if list_id == "0":
            return ""
        shape = attribute(child(self._lists.get(list_id), "abstractNumId"), "val")
        levels = self._shapes.get(shape, [])
        depth = min(8, abs(int(attribute(child(numbered, "ilvl"), "val", "0"))))
        if depth >= len(levels) or _setting(levels[depth], "numFmt") == "bullet":
            return "  " * depth + "- "
        counts = {d: n for d, n in self._counts.get(shape, {}).items() if d <= depth}
        if list_id not in self._begun:
            self._begun.add(list_id)
            for override in below(self._lists[list_id], "lvlOverride"):
                if start := _setting(override, "startOverride"):
                    counts[int(attribute(override, "ilvl", "0"))] = int(start) - 1
        starts = [int(_setting(level, "start") or 1) for level in levels]
        counts[depth] = counts.get(depth, starts[depth] - 1) + 1
        self._counts[shape] = counts
        label = _setting(levels[depth], "lvlText")[:100]
        for place, level in enumerate(levels[: depth + 1]):
            number = _spelled(counts.get(place, starts[place]), _setting(level, "numFmt"))
            label = label.replace(f"%{place + 1}", number)
        return label + " " if label else ""


def _setting(element: Element, name: str) -> str:
    return attribute(child(element, name), "val")


def _spelled(number: int, form: str) -> str:
    """Format a number as digits, a letter or a Roman numeral, as the list format `form` says."""
    text = str(number)
    if form.endswith("Letter") and 0 < number <= 26:
        text = chr(ord("a") + number - 1)
    elif form.endswith("Roman") and 0 < number < 400:
        text = ""
        for digit, value in _ROMAN_DIGITS.items():
            times, number = divmod(number, value)
            text += digit * times
    return text.upper() if form.startswith("upper") else text
