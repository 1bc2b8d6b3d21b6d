"""Extract text from the XML parts of Word, PowerPoint and Excel files, which use similar markup.

An unknown element is searched for text, and an unknown part is read or recorded as missing, so
nothing is dropped for being unknown.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element

from judge.formats.documents.office_zip import (
    Link,
    Package,
    attribute,
    below,
    child,
    link_ids,
    name_of,
)
from judge.formats.file_text import TextBuilder

# Parts that hold formatting or bookkeeping, or repeat what another part holds.
_NOT_CONTENT = re.compile(
    r"(?i)styles.*|theme.*|.*settings|fontTable|font|numbering|customXml|glossaryDocument|people"
    r"|persons?|.*authors|comments(Extended|Ids|Extensible)|.*(Layout|Master)|.*Props|tableStyles"
    r"|tags|calcChain|sharedStrings|sheetMetadata|vmlDrawing|pivotCache.*|slide|hdphoto"
    r"|diagram(Colors|QuickStyle|Drawing)|chart(Style|ColorStyle)|webextension.*|classificationlabels"
    r"|intelligence|changesInfo|revisionInfo|keyMapCustomizations|attachedTemplate"
)
_PART_NAMES = {
    "notesSlide": "speaker notes",
    "diagramData": "diagram",
    "threadedComment": "comments",
}
_TEXT = ("t", "delText", "text")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_AROUND = {
    "ins": "[inserted: {}]",
    "moveTo": "[inserted: {}]",
    "del": "[deleted: {}]",
    "moveFrom": "[deleted: {}]",
    "txbxContent": "[text box: {}]",
    "rt": "({})",
    # In equations.
    "num": "({})/",
    "den": "({})",
    "sup": "^({})",
    "sub": "_({})",
    "rad": "root({})",
    "deg": "{}, ",
    "mr": "[{}]",
}
_NOTES = ("footnote", "endnote", "comment")

MOST_COLUMNS = 1_000
YES = ("1", "true")
"""The ways in which an XML attribute says true."""
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
# XML can't hold these characters, so a document's text is never mistaken for these markers.
_RAISED, _LOWERED, _END = "\x01", "\x02", "\x03"
_BEFORE_A_POWER = re.compile(rf"{_RAISED}(?=[\w+(\u2212\u2013-])")

_SERIES_PARTS = {
    "tx": "name",
    "cat": "categories",
    "val": "values",
    "xVal": "x",
    "yVal": "y",
    "bubbleSize": "sizes",
}


class OfficeText:
    """Turns one document's XML into text, and follows its links to other parts."""

    without_text = frozenset({"tabs", "tabLst", "headerReference", "footerReference"})

    def __init__(self, package: Package, builder: TextBuilder) -> None:
        self.package, self.builder = package, builder
        self._followed: dict[str, str] = {}

    def of_part(self, part: str, root: Element | None = None) -> str:
        """Return a part's text, followed by any parts that it links to but never shows inline."""
        own = self.of(self.package.tree(part) if root is None else root, part)
        own = with_shifts_resolved(own)
        return "\n".join(filter(None, [own.strip("\n"), *self.linked_from(part)]))

    def linked_from(self, part: str) -> Iterator[str]:
        """Yield the text of each part that `part` links to and that has not been read yet."""
        for link in self.package.links(part).values():
            if link.target not in self._followed and (text := self.follow(link).strip("\n")):
                yield text

    def skip(self, part: str) -> None:
        """Mark a part as read, so that links to it add nothing."""
        self._followed[part] = ""

    def follow(self, link: Link) -> str:
        """Return the text of a link's target. A second link to the same XML part gives nothing."""
        if link.target in self._followed:
            return self.builder.counted(self._followed[link.target])
        self.skip(link.target)
        text = self._linked(link)
        if link.external or link.kind == "image":  # these can appear in several places
            self._followed[link.target] = text
        return text

    def of(self, element: Element, part: str) -> str:
        """Return the text of an element, which lies in `part`."""
        name = name_of(element)
        if name in _TEXT and not len(element):
            return self.builder.counted(element.text or "")
        if name in _CHARACTERS:
            return _CHARACTERS[name]
        if name in self.without_text:
            return ""
        if name == "AlternateContent":  # the same thing, for new programs and for old
            return self._one_of(element, part)
        if name == "tr":
            return self.builder.counted(f"| {' | '.join(self._columns(element, part))} |\n")
        text = "".join([self.of(inner, part) for inner in element])
        if element.keys() and (ids := link_ids(element)):
            links = self.package.links(part)
            text += "".join(self.follow(links[key]) for key in ids if key in links)
        if name == "p":
            return (
                self.paragraph(element, with_shifts_resolved(text)) + "\n" if text.strip() else ""
            )
        return _marked(element, name, text)

    def paragraph(self, element: Element, text: str) -> str:
        """Return a paragraph's text. A subclass adds marks for headings and lists."""
        return text

    def _columns(self, row: Element, part: str) -> Iterator[str]:
        """Yield one string per column of a table row, with placeholders for merged cells."""
        yield from [""] * _columns_in(child(row, "trPr", "gridBefore"))
        for cell in _cells(row):
            text = " ".join(self.of(cell, part).split("\n")).strip()
            continues = child(cell, "tcPr", "vMerge")
            if cell.get("hMerge") in YES:
                text = text or "[merged left]"
            elif cell.get("vMerge") in YES or (
                continues is not None and attribute(continues, "val") != "restart"
            ):
                text = text or "[merged up]"
            yield text
            yield from ["[merged left]"] * (_columns_in(child(cell, "tcPr", "gridSpan")) - 1)

    def _one_of(self, element: Element, part: str) -> str:
        texts = (self.of(choice, part) for choice in element)
        return next(filter(None, texts), "")

    def _linked(self, link: Link) -> str:
        kind, builder = link.kind, self.builder
        if _NOT_CONTENT.fullmatch(kind):
            return ""
        if kind in ("audio", "video", "media"):
            return builder.missing("sound or video", textless=True)
        if link.external:
            is_picture = kind == "image"
            return (
                builder.missing("a linked picture", textless=True)
                if is_picture
                else f" <{link.target}>"
            )
        if link.target not in self.package:
            return builder.missing("a damaged part")
        if kind == "image":
            return builder.picture(self.package.read(link.target))
        if kind in ("ctrlProp", "control"):
            return builder.missing("a form control")
        if kind == "vbaProject":
            return builder.missing("a macro")
        if kind == "aFChunk" or not link.target.endswith(".xml"):
            return builder.missing("an embedded file")
        if kind in ("chart", "chartEx"):
            shapes = self.package.linked(link.target, "chartUserShapes")
            text = chart_text(self.package.tree(link.target))
            return builder.counted(f"\n{text}\n") + (self.of_part(shapes) if shapes else "")
        text = self.of_part(link.target)
        return f"\n[{_PART_NAMES.get(kind, kind)}]\n{text}\n" if text.strip() else ""


def is_on(setting: Element | None) -> bool:
    """Tell whether a setting such as bold is present and not switched off."""
    return setting is not None and attribute(setting, "val") not in ("0", "false", "off")


def _cells(element: Element) -> Iterator[Element]:
    for inner in element:
        if name_of(inner) == "tc":
            yield inner
        else:
            yield from _cells(inner)


def _columns_in(span: Element | None) -> int:
    return min(MOST_COLUMNS, int(attribute(span, "val", "0")))


def _marked(element: Element, name: str, text: str) -> str:
    """Add the markup that an element's text needs, such as `[deleted: ...]` or a footnote label."""
    if name in _AROUND and text:
        return _AROUND[name].format(text.strip("\n"))
    if name == "r" and text.strip():
        return styled_run(child(element, "rPr"), text)
    if name in _NOTES:
        mark = attribute(element, "id") or element.get("ref", "")
        return f"[{name} {mark}] {text.strip()}\n" if text.strip() else ""
    if name in ("threadedComment", "cm") and text:
        return f"[comment {element.get('ref', '')}".rstrip() + f"] {text.strip()}\n"
    if name.removesuffix("Reference") in _NOTES:
        return f"[{name.removesuffix('Reference')} {attribute(element, 'id')}]"
    if name in ("docPr", "cNvPr") and element.get("descr"):
        return f"[alt text: {element.get('descr')}]{text}"
    if name == "instrText":
        return f"[field: {element.text.strip()}]" if element.text and element.text.strip() else ""
    if name == "textpath":
        return f"[watermark: {element.get('string', '')}]"
    if name == "sym":
        return f"[symbol {attribute(element, 'font')} {attribute(element, 'char')}]"
    if name == "checkBox":
        return "[x]" if is_on(_state_of(element, "checked")) else "[ ]"
    if name == "ddList":
        chosen = int(attribute(_state_of(element, "result"), "val", "0"))
        entries = below(element, "listEntry")[chosen : chosen + 1]
        return "".join(f"[chosen: {attribute(entry, 'val')}]" for entry in entries)
    if name == "chr":
        return attribute(element, "val")
    if name == "d" and text:
        opening = attribute(child(element, "dPr", "begChr"), "val", "(")
        return opening + text + attribute(child(element, "dPr", "endChr"), "val", ")")
    return text


def _state_of(form_field: Element, setting: str) -> Element | None:
    """Return what a form field was set to, or its default if nobody has set it."""
    state = child(form_field, setting)
    return child(form_field, "default") if state is None else state


def shifted(text: str, *, raised: bool) -> str:
    """Wrap superscript (`raised`) or subscript text in temporary markers.

    The caller must later pass the whole line to `with_shifts_resolved`.
    """
    if raised and text.strip().lower() in _ORDINAL_ENDINGS:
        return text
    return f"{_RAISED}{text}{_END}" if raised else f"{_LOWERED}{text}{_END}"


def with_shifts_resolved(text: str) -> str:
    """Replace the markers from `shifted` with `^` or `_`, as in `10^-6`, or else remove them.

    This keeps a number with a superscript or subscript, such as `101_2`, from being misread.
    """
    if _END not in text:
        return text
    text = text.replace(_END + _RAISED, "").replace(_END + _LOWERED, "")
    text = re.sub(f"(?<=\\d){_LOWERED}(?=\\d)", "_", _BEFORE_A_POWER.sub("^", text))
    return re.sub(f"[{_RAISED}{_LOWERED}{_END}]", "", text)


def styled_run(style: Element | None, text: str) -> str:
    """Mark a run of text that is superscript, subscript, struck out or hidden."""
    if style is None:
        return text
    position, offset = attribute(child(style, "vertAlign"), "val"), style.get("baseline", "0")[:1]
    if position in ("superscript", "subscript") or offset not in "0":
        text = shifted(text, raised=position != "subscript" and offset != "-")
    struck = is_on(child(style, "strike")) or is_on(child(style, "dstrike"))
    if struck or style.get("strike", "noStrike") != "noStrike":
        text = f"~~{text}~~"
    return f"[hidden: {text}]" if is_on(child(style, "vanish")) else text


def chart_text(root: Element) -> str:
    """Describe a chart by its kind, its titles and the values of each series."""
    kinds = [name_of(e).removesuffix("Chart") for e in root.iter() if e.tag.endswith("Chart")]
    kinds += [series.get("layoutId", "") for series in below(root, "series")]
    from_1904 = attribute(child(root, "date1904"), "val") in ("1", "true")
    lines = [f"[chart: {', '.join(dict.fromkeys(kinds))}]"]
    for text in below(root, "rich"):  # titles and labels
        lines.append("".join(piece.text or "" for piece in below(text, "t")))
    for title in below(root, "title"):
        lines += [value.text or "" for value in below(title, "v")]
    for series in below(root, "ser"):
        parts = [(_SERIES_PARTS.get(name_of(part)), _figures(part, from_1904)) for part in series]
        lines.append("; ".join(f"{name}: {text}" for name, text in parts if name and text))
    lines += [_figures(part, from_1904) for part in below(root, "strDim") + below(root, "numDim")]
    return "\n".join(filter(None, lines))


def _figures(part: Element, from_1904: bool) -> str:
    """Format one part of a chart series, such as its categories, as `values (source cells)`."""
    lists = [element for element in part.iter() if child(element, "pt") is not None]
    # Categories can be grouped, as quarters are by year. Each level of groups is one more list.
    values = "; grouped as: ".join(", ".join(_points(points, from_1904)) for points in lists)
    values = values or ", ".join(e.text or "" for e in below(part, "v"))
    cells = ", ".join(e.text or "" for e in below(part, "f"))
    return f"{values} ({cells})" if values and cells else values or cells


def _points(points: Element, from_1904: bool) -> Iterator[str]:
    """Yield a series' values, with placeholders for the blank points, which the file omits."""

    def blanks(count: int) -> list[str]:
        return [] if count < 1 else ["(blank)" if count == 1 else f"({count} blank)"]

    expected, number_format = 0, points.findtext("{*}formatCode", "General")[:255]
    for point in below(points, "pt"):
        index = int(point.get("idx", expected))
        yield from blanks(index - expected)
        text = "".join(value.text or "" for value in below(point, "v") or [point])
        yield text if number_format == "General" else _dated(text, number_format, from_1904)
        expected = index + 1
    yield from blanks(int(attribute(child(points, "ptCount"), "val", "0")) - expected)


def _dated(figure: str, number_format: str, from_1904: bool) -> str:
    """Convert a number of days to a date if `number_format` is a date format."""
    from openpyxl.styles.numbers import is_date_format, is_timedelta_format
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    if is_date_format(number_format) and not is_timedelta_format(number_format):
        with suppress(ValueError, OverflowError):
            moment = from_excel(float(figure), MAC_EPOCH if from_1904 else WINDOWS_EPOCH)
            return str(moment).removesuffix(" 00:00:00")
    return figure
