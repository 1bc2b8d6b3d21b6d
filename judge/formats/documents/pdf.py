"""Read a PDF's text, comments, links and form fields. Its pictures are recorded as missing."""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pypdf import PageObject, PdfReader
from pypdf.errors import LimitReachedError

from judge.formats.file_readers import register_reader
from judge.formats.file_text import TextBuilder, UnreadableError

MAX_PAGE_BYTES = 5_000_000
MAX_OPERATIONS = 2_000_000

_CURVES_OF_A_DRAWING = 40  # fewer curves are just bullets and rounded corners
_LETTERS_OF_A_STAMP = 100  # a scanner may add a page number or its own name
_POWER = re.compile("[0-9+\\u2212\\u2013-]")
_NO_LETTER = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]|/(?:g|i|uni)?\\d+(?=/)")

# pypdf logs each flaw that it recovers from. Without a handler, Python would print those messages.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


@register_reader("pdf")
def read_pdf(data: bytes) -> TextBuilder:
    """Read each page, and then the form's fields. A PDF with no text at all is unreadable."""
    document, builder = PdfReader(io.BytesIO(data)), TextBuilder()
    if document.is_encrypted and not document.decrypt(""):
        raise UnreadableError("encrypted")
    pages = _Pages(builder)
    for number, page in enumerate(document.pages, 1):
        builder.add(f"[page {number}]", *pages.lines(page), *_annotations(page, builder))
    for name, field in (document.get_fields() or {}).items():
        if field.value:
            pages.has_text = True
            builder.add(f"[field {name}: {field.value}]")
    if not pages.has_text:
        raise UnreadableError("holds no text; it may be a scan")
    if document.attachments:
        builder.add(builder.missing("an embedded file"))
    if "/XFA" in _entry(document.root_object, "/AcroForm"):
        builder.add(builder.missing("an XFA form"))
    return builder


class _Runs:
    """Tracks a page's runs of text to find exponents, which are small, raised numbers."""

    def __init__(self) -> None:
        self._powers: list[tuple[str, str]] = []
        self._last, self._size, self._height = "", 0.0, 0.0
        self._rise, self._next_rise = 0.0, 0.0

    def follow(self, operator: bytes, operands: list[Any]) -> None:
        """Keep track of how far text is set above its line, which pypdf does not report."""
        if operator == b"Ts" and operands:
            self._next_rise = float(operands[0])
        elif operator in (b"Tj", b"TJ"):
            self._rise = self._next_rise

    def add(self, text: str, page: list[float], line: list[float], _font: Any, size: float) -> None:
        if not (text := text.strip()):
            return
        size = abs(size * line[3] * page[3])
        height = (line[5] + self._rise * line[3]) * page[3] + page[5]
        is_raised = size < 0.9 * self._size and 0 < height - self._height < 0.7 * self._size
        if is_raised and self._last[-1:].isdigit() and _POWER.match(text):
            self._powers.append((self._last, text))
        self._last, self._size, self._height = text, size, height

    def with_powers_marked(self, text: str) -> str:
        """Insert `^` before each exponent, as in `10^-6`, so that the number is not misread."""
        pieces, position = [], 0
        for base, power in self._powers:
            pair = re.compile(rf"{re.escape(base)}(\s*){re.escape(power)}").search(text, position)
            if pair is None:
                break
            pieces += [text[position : pair.start(1)], "^"]
            position = pair.end(1)
        return "".join(pieces) + text[position:]


class _Pages:
    def __init__(self, builder: TextBuilder) -> None:
        self.has_text = False
        self._builder, self._operations = builder, 0

    def lines(self, page: PageObject) -> Iterator[str]:
        builder, used, runs = self._builder, Counter[bytes](), _Runs()

        def count(operator: bytes, operands: list[Any], *_: Any) -> None:
            runs.follow(operator, operands)
            used[operator] += 1
            self._operations += 1
            if self._operations > MAX_OPERATIONS:
                raise UnreadableError(f"over the limit of {MAX_OPERATIONS:,} drawing operations")

        content = page.get_contents()
        if content is not None and len(content.get_data()) > MAX_PAGE_BYTES:
            yield builder.missing("a page over the limit of 5 MB")
            return
        try:
            text = page.extract_text(visitor_operand_before=count, visitor_text=runs.add)
            text = runs.with_powers_marked(text).strip()
        except LimitReachedError:
            raise UnreadableError("a page past pypdf's limits") from None
        if text:
            self.has_text = True
            yield text
        if sum(map(len, _NO_LETTER.findall(text))) > len(text) / 5:
            yield builder.missing("text in a font that names no letters")
        is_pictured = used[b"INLINE IMAGE"] or (used[b"Do"] and _has_picture(page, set()))
        is_drawn = used[b"c"] + used[b"l"] / 10 > _CURVES_OF_A_DRAWING
        if (is_pictured or is_drawn) and len(text) < _LETTERS_OF_A_STAMP:
            yield builder.missing("a page that may be a scan")
        elif is_pictured or is_drawn:
            yield builder.missing("a picture", textless=True)


def _entry(holder: Any, key: str) -> Any:
    found = holder[key] if key in holder else None  # noqa: SIM401 - `get` follows no reference
    return found if isinstance(found, dict | list | str) else {}


def _has_picture(holder: Any, seen: set[int]) -> bool:
    for reference in _entry(_entry(holder, "/Resources"), "/XObject").values():
        item = reference.get_object()
        if id(item) not in seen:
            seen.add(id(item))
            if item.get("/Subtype") == "/Image" or _has_picture(item, seen):
                return True
    return False


def _annotations(page: PageObject, builder: TextBuilder) -> Iterator[str]:
    for reference in _entry(page, "/Annots"):
        note = reference.get_object()
        if not isinstance(note, dict):
            continue
        kind = note.get("/Subtype")
        if words := _entry(note, "/Contents"):
            yield f"[comment: {words}]"
        if address := _entry(_entry(note, "/A"), "/URI"):
            yield f"[link: {address}]"
        if kind == "/FileAttachment":
            yield builder.missing("an embedded file")
        elif kind in ("/Ink", "/Stamp", "/Sound", "/Movie", "/Screen", "/RichMedia", "/3D"):
            yield builder.missing("a stamp, a drawing or a recording", textless=True)
        elif kind in ("/Highlight", "/StrikeOut", "/Underline", "/Redact"):
            yield f"[{kind[1:].lower()} mark on this page]"
