"""Text as people save it, and text made safe to show."""

import codecs
import hashlib
import re
import unicodedata

SHORT_NAME_CHARACTERS = 80

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE_BYTES = 65_536
_CONTROL_BYTES = bytes([*range(7), *range(14, 27), *range(28, 32)])
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def decode(data: bytes) -> str | None:
    """The text in `data`, with LF newlines, or None if it is binary."""
    encoding = encoding_of(data)
    if encoding is None:
        return None
    return with_plain_newlines(data.decode(encoding, "replace"))


def with_plain_newlines(text: str) -> str:
    """The same text however it was saved: LF newlines, and no byte order mark."""
    text = text.lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def encoding_of(data: bytes) -> str | None:
    """None if it is binary."""
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            return encoding
    sample = data[:_SAMPLE_BYTES]
    if b"\0" in sample:
        even, odd = sample[::2].count(0), sample[1::2].count(0)
        if max(even, odd) > len(sample) / 20 and min(even, odd) < max(even, odd) / 10:
            encoding = "utf-16-le" if odd > even else "utf-16-be"
            text = sample.decode(encoding, "ignore")
            return encoding if len(_UNPRINTABLE.findall(text.replace("\r", ""))) < 2 else None
    if len(sample) - len(sample.translate(None, _CONTROL_BYTES)) > max(2, len(sample) / 50):
        return None
    try:
        data.decode()
    except UnicodeDecodeError:
        return _legacy_encoding(data)
    return "utf-8"


def _legacy_encoding(data: bytes) -> str | None:
    if b"\0" in data[:_SAMPLE_BYTES]:
        return None
    as_utf8 = data.decode(errors="replace")
    damaged = as_utf8.count("\ufffd")
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) > 3 * damaged:
        return "utf-8"  # UTF-8 with a few bad bytes, as in a log that was cut short
    # Detectors guess badly on Western text, whose accents stand alone; other scripts come in runs.
    foreign = [line for line in data.split(b"\n") if not line.isascii()]
    sample = b"\n".join(foreign)[:_SAMPLE_BYTES]
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample)))
    if in_runs < len(re.findall(rb"[\x80-\xff]", sample)) / 4:
        return "cp1252"
    from charset_normalizer import from_bytes

    guess = from_bytes(sample).best()
    return guess.encoding if guess else "cp1252"


def well_formed(text: str) -> str:
    """`text` without lone surrogates, which UTF-8 can't carry."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def file_name(name: str) -> str:
    """A name from the file system, spelled the same on every system and valid in UTF-8."""
    if name.isascii():
        return name
    if _SURROGATE.search(name):
        name = name.encode(errors="surrogateescape").decode("cp1252", "backslashreplace")
    return unicodedata.normalize("NFC", name)


def printable(text: str) -> str:
    """`text` with control codes spelled out, so that no terminal or XML parser acts on them."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\u2028", "\\u2028")


def short_name(name: str) -> str:
    """For showing a criterion that has a whole paragraph for a name."""
    if len(name) <= SHORT_NAME_CHARACTERS:
        return name
    start = " ".join(name.split())[: SHORT_NAME_CHARACTERS - 3]
    whole_words = start.rpartition(" ")[0]
    return (whole_words if len(whole_words) > len(start) / 2 else start).rstrip(" ,;:.") + "..."


def digest(*parts: str) -> str:
    """A SHA-256 over the parts, in which moving text from one part to the next shows."""
    hashed = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass")
        hashed.update(b"%d:" % len(data))
        hashed.update(data)
    return hashed.hexdigest()


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def plural(count: int, noun: str, many: str = "") -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def some_of(names: list[str], most: int = 5) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
