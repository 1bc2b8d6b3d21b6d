"""Turn bytes into text, whatever encoding they were saved in."""

import codecs
from contextlib import suppress

from judge.core.notices import Code, Notice, Notify
from judge.core.text import with_plain_newlines

NO_BREAK_SPACE = "\u00a0"

_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# Leaves out the codes that terminal output contains: bell, backspace, white space and escape.
_CONTROL_CODES = bytes([*range(0x07), *range(0x0E, 0x1B), *range(0x1C, 0x20)])
_SAMPLE_CHARACTERS = 65_536


def decode(data: bytes, notify: Notify | None = None) -> str | None:
    """Return the text in `data` with LF newlines, or None if it is binary.

    `notify` is told if the encoding was guessed, or if some bytes could not be read.
    """
    found = _text_and_encoding(data, notify)
    return with_plain_newlines(found[0]) if found else None


def encoding_of(data: bytes, notify: Notify | None = None) -> str | None:
    """Return the encoding in which to open a file that starts with `data`, or None if binary."""
    found = _text_and_encoding(data, notify)
    return found[1] if found else None


def with_plain_spaces(text: str) -> str:
    """Replace no-break spaces, which text pasted from a web page has in place of spaces."""
    return text.replace(NO_BREAK_SPACE, " ")


def _text_and_encoding(data: bytes, notify: Notify | None) -> tuple[str, str] | None:
    # UTF-8 text needs no guess, and must not get one: chardet takes a coloured log for binary,
    # and believes a page's `<meta charset>`. So most runs never import it.
    with suppress(UnicodeDecodeError):
        if _is_text(text := data.decode()):
            return text, "utf-8"

    import chardet

    found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data))
    if found["encoding"] is None:
        return None
    encoding = found["encoding"].lower()
    if encoding in ("ascii", "utf-8-sig"):  # a streamed file may go beyond ASCII further on
        encoding = "utf-8"
    text = data.decode(encoding, "replace")
    is_guess = encoding != "utf-8" and not data.startswith(_BYTE_ORDER_MARKS)
    has_bad_bytes = text != data.decode(encoding, "ignore")
    # A small archive can be mistaken for UTF-16, but then some of its bytes fail to decode.
    if not _is_text(text) or (is_guess and has_bad_bytes and encoding.startswith("utf")):
        return None
    if notify and is_guess:
        notify(Notice(Code.GARBLED, f"not UTF-8, so its encoding was guessed to be {encoding}"))
    if notify and has_bad_bytes:
        notify(Notice(Code.GARBLED, f"some bytes are not valid {encoding}, and are read as U+FFFD"))
    return text, encoding


def _is_text(decoded: str) -> bool:
    """Tell whether this is real text. Binary data that happens to decode has many control codes."""
    start = decoded[:_SAMPLE_CHARACTERS]
    encoded = start.encode(errors="replace")
    control_codes = len(encoded) - len(encoded.translate(None, _CONTROL_CODES))
    return control_codes <= max(2, len(start) / 50)
