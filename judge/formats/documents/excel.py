"""Read the cells that an Excel workbook stores, with both their formulas and their values.

openpyxl's own reader creates every cell of a range, even the empty ones, and gives a formula or its
result but not both.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from xml.etree.ElementTree import Element

from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape

from judge.core.text import some_of
from judge.formats.documents.office_text import (
    YES,
    OfficeText,
    is_on,
    styled_run,
    with_shifts_resolved,
)
from judge.formats.documents.office_zip import Package, attribute, below, child, link_ids, name_of
from judge.formats.file_readers import register_reader
from judge.formats.file_text import TextBuilder


@register_reader("xlsx", "xlsm", "xltx")
def read_excel(data: bytes) -> TextBuilder:
    """Read each sheet's cells and settings, and then the workbook's named ranges."""
    package, builder = Package(data), TextBuilder()
    main = package.main_part()
    book, links = package.tree(main), package.links(main)
    values, text = _Values(package, main, book), OfficeText(package, builder)
    for sheet in below(child(book, "sheets"), "sheet"):
        hidden = "" if sheet.get("state", "visible") == "visible" else " (hidden)"
        builder.add(f"## {sheet.get('name')}{hidden}")
        part = links[link_ids(sheet)[0]].target
        text.skip(part)
        _Sheet(values, builder).read(package, part)
        for link in package.links(part).values():
            if link.kind == "hyperlink":
                text.skip(link.target)
        builder.add(*text.linked_from(part))
    for name in below(book, "definedName"):
        if not name.get("name", "").startswith("_xlnm."):  # Excel's own, such as the print area
            builder.add(f"[name {name.get('name')}: {name.text}]")
    builder.add(*text.linked_from(main))
    return builder


class _Values:
    """Works out cells' values from the workbook's shared strings and number formats."""

    def __init__(self, package: Package, main: str, book: Element) -> None:
        strings, styles = package.linked(main, "sharedStrings"), package.linked(main, "styles")
        self._strings: list[str] = (
            [_string(s) for s in package.stream(strings, "si")] if strings else []
        )
        root = package.tree(styles) if styles else None
        codes = {str(number): code for number, code in BUILTIN_FORMATS.items()}
        for own in below(child(root, "numFmts"), "numFmt"):
            codes[own.get("numFmtId", "")] = own.get("formatCode", "")[:255]
        cell_styles = {str(n): xf for n, xf in enumerate(below(child(root, "cellXfs"), "xf"))}
        self._formats: dict[str, str] = {
            key: codes.get(xf.get("numFmtId", "0"), "General") for key, xf in cell_styles.items()
        }
        fonts = below(child(root, "fonts"), "font")
        struck = {str(n) for n, font in enumerate(fonts) if is_on(child(font, "strike"))}
        self.struck_styles = {key for key, xf in cell_styles.items() if xf.get("fontId") in struck}
        self._dates = {code for code in self._formats.values() if is_date_format(code)}
        from_1904 = attribute(child(book, "workbookPr"), "date1904") in YES
        self._epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH

    def format_of(self, cell: Element) -> str:
        return self._formats.get(cell.get("s", "0"), "General")

    def of(self, cell: Element, parts: dict[str, Element]) -> str:
        if "is" in parts:
            return _string(parts["is"])
        kind, value = cell.get("t", "n"), parts["v"].text if "v" in parts else None
        if not value:
            return ""
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return "TRUE" if value in YES else "FALSE"
        if kind == "n":
            with suppress(ValueError, OverflowError):
                return self._number(value, self.format_of(cell))
        return value

    def _number(self, value: str, code: str) -> str:
        if code in self._dates:
            moment = from_excel(float(value), self._epoch, timedelta=is_timedelta_format(code))
            return str(moment).removesuffix(" 00:00:00" if isinstance(moment, datetime) else "")
        text = value if value.lstrip("-").isdigit() else f"{float(value):.15g}"  # as Excel does
        if set(code) == {"0"} and text.isdigit():
            return text.zfill(len(code))
        return f"{text} ({float(value) * 100:.13g}%)" if code.endswith("%") else text


class _Sheet:
    def __init__(self, values: _Values, builder: TextBuilder) -> None:
        self._values, self._builder = values, builder
        self._shared: dict[str, Translator] = {}
        self._formats: dict[str, dict[str, None]] = {}

    def read(self, package: Package, part: str) -> None:
        number = 0
        for element in package.stream(part, "row"):
            if name_of(element) != "row":
                self._builder.add(*_settings(element, package, part))
                continue
            number = int(element.get("r", number + 1))
            if cells := " | ".join(self._cells(element, number)):
                self._builder.add(cells + (" (hidden row)" if element.get("hidden") in YES else ""))
        for code, columns in self._formats.items():
            self._builder.add(f"[number format {code} in column {some_of(list(columns), 30)}]")

    def _cells(self, row: Element, number: int) -> Iterator[str]:
        for column, cell in enumerate(row, 1):
            parts = {name_of(part): part for part in cell}
            if not parts:
                continue
            place = cell.get("r") or f"{get_column_letter(column)}{number}"
            text = self._values.of(cell, parts)
            if "vm" in cell.attrib:
                text = self._builder.missing("a picture or linked data in a cell", textless=True)
            if "f" in parts:
                formula = self._formula(parts["f"], place)
                text = f"{formula} -> {text}" if text else formula
            if not text:
                continue
            # If parts of a cell's text have their own formatting, they are marked already.
            if cell.get("s") in self._values.struck_styles and "~~" not in text:
                text = f"~~{text}~~"
            if (code := self._values.format_of(cell)) not in ("General", "@"):
                self._formats.setdefault(code, {})[place.rstrip("0123456789")] = None
            yield self._builder.counted(f"{place}: {text}")

    def _formula(self, formula: Element, place: str) -> str:
        """Return a cell's formula. One that was filled down is stored in its first cell only."""
        text, group = "=" + (formula.text or ""), formula.get("si")
        if group is not None and formula.text:
            self._shared[group] = Translator(text, place)
        elif group in self._shared:
            with suppress(TranslatorError):
                return str(self._shared[group].translate_formula(place))
        return text if formula.text else self._builder.missing("a formula of a special kind")


def _string(item: Element) -> str:
    runs = (
        styled_run(run.find("{*}rPr"), run.findtext("{*}t", "")) for run in item.findall("{*}r")
    )
    return str(unescape(with_shifts_resolved(item.findtext("{*}t", "") + "".join(runs))))


def _settings(sheet: Element, package: Package, part: str) -> Iterator[str]:
    """Describe what a sheet has beside its cells, such as filters, tables and validation."""
    for column in below(sheet, "col"):
        if column.get("hidden") in YES:
            first, last = (get_column_letter(int(column.get(end, 1))) for end in ("min", "max"))
            yield f"[hidden columns {first}:{last}]"
    if merged := [cells.get("ref", "") for cells in below(sheet, "mergeCell")]:
        yield f"[merged {', '.join(merged)}]"
    for pane in below(sheet, "pane"):
        if pane.get("state", "").startswith("frozen"):
            yield f"[panes frozen at {pane.get('topLeftCell')}]"
    for cells in below(sheet, "autoFilter"):
        yield f"[filter on {cells.get('ref')}]"
    for table in package.links(part).values():
        if table.kind == "table":
            found = package.tree(table.target)
            yield f"[table {found.get('displayName')} in {found.get('ref')}]"
        elif table.kind == "pivotTable":
            place = attribute(child(package.tree(table.target), "location"), "ref")
            yield f"[pivot table in {place}]"
    for rule in below(sheet, "dataValidation"):
        yield f"[validation of {rule.get('sqref', '')}: {_rule(rule)}]"
    for ruled in below(sheet, "conditionalFormatting"):
        rules = "; ".join(map(_rule, below(ruled, "cfRule")))
        yield f"[conditional format of {ruled.get('sqref', '')}: {rules}]"
    for link in below(sheet, "hyperlink"):
        targets = [package.links(part)[key].target for key in link_ids(link)]
        yield f"[link in {link.get('ref')}: {''.join(targets) or link.get('location')}]"
    for margins in below(sheet, "headerFooter"):
        for margin in margins:
            if margin.text:
                yield f"[header or footer: {re.sub('&[LCR]', ' ', margin.text).strip()}]"


def _rule(rule: Element) -> str:
    words = [rule.get(key) for key in ("type", "operator", "prompt", "error")]
    return " ".join(filter(None, [*words, *rule.itertext()]))
