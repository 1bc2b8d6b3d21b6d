"""Make text safe to store and show, and format counts and lists for messages."""

import hashlib
import re
import unicodedata

SHORT_NAME_CHARACTERS = 80
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def with_plain_newlines(text: str) -> str:
    """Return the text with LF newlines and no byte order mark, however it was saved."""
    text = text.lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def well_formed(text: str) -> str:
    """Replace lone surrogates, which UTF-8 can't carry, with U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def file_name(name: str) -> str:
    """Convert a file name to valid, normalised Unicode, so that it is the same on every system."""
    if name.isascii():
        return name
    if _SURROGATE.search(name):
        name = name.encode(errors="surrogateescape").decode("cp1252", "backslashreplace")
    return unicodedata.normalize("NFC", name)


def printable(text: str) -> str:
    """Escape control characters, so that no terminal or XML parser acts on them."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """Escape line breaks and control characters, so that the text takes one line."""
    return printable(text).replace("\n", "\\n").replace("\u2028", "\\u2028")


def short_name(name: str) -> str:
    """Shorten a long name for display, at the end of a word where possible."""
    if len(name) <= SHORT_NAME_CHARACTERS:
        return name
    start = " ".join(name.split())[: SHORT_NAME_CHARACTERS - 3]
    whole_words = start.rpartition(" ")[0]
    return (whole_words if len(whole_words) > len(start) / 2 else start).rstrip(" ,;:.") + "..."


def digest(*parts: str) -> str:
    """Return a SHA-256 of the parts. Moving text from one part to the next changes it."""
    hashed = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass")
        hashed.update(b"%d:" % len(data))
        hashed.update(data)
    return hashed.hexdigest()


def byte_size(text: str) -> int:
    """Return the size of the text in bytes, when encoded as UTF-8."""
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def plural(count: int, noun: str, many: str = "") -> str:
    """Write a count with its noun, as in "1 file" or "1,200 files".

    Give `many` if the plural is irregular.
    """
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def some_of(names: list[str], most: int = 5) -> str:
    """List the first few names, and say how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def duration(seconds: float) -> str:
    """Write a length of time in seconds, minutes or hours, whichever reads best."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def in_natural_order(name: str) -> list[tuple[str, int, str]]:
    """Return a sort key that puts step2 before step10."""
    pieces = re.findall(r"([^0-9]*)0*([0-9]*)", name)
    return [(letters, len(digits), digits) for letters, digits in pieces]
