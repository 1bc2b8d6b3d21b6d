"""A file's bytes as text or as an image."""

import base64
import io
import json
import zipfile
from pathlib import PurePosixPath
from typing import Any, Literal

from judge.core.files import Image
from judge.core.text import Notify, decode, well_formed, with_plain_newlines

MAX_FILE_BYTES = 50_000_000

_IMAGE_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
}
_CONVERTERS = {
    ".pdf": "PdfConverter",
    ".docx": "DocxConverter",
    ".xlsx": "XlsxConverter",
    ".pptx": "PptxConverter",
}
# Bookkeeping in agents' logs, which would outweigh what was said and done.
_NOISE = {"uuid", "parentUuid", "sessionId", "session_id", "requestId", "signature", "usage"}


class RenderedJson(str):
    """Text made from a file that was valid JSON."""


class UnreadableError(Exception):
    def __init__(self, reason: str, kind: Literal["unreadable", "unseen"] = "unreadable") -> None:
        super().__init__(reason)
        self.kind = kind


def read(name: str, data: bytes | str, notify: Notify | None = None) -> str | Image:
    suffix = PurePosixPath(name).suffix.lower()
    if isinstance(data, str):
        return well_formed(with_plain_newlines(data))
    if media_type := _image_type(data):
        return Image(media_type=media_type, base64=base64.b64encode(data).decode())
    if suffix in _CONVERTERS:
        return _document(data, suffix)
    text = decode(data, notify)
    if text is None:
        raise UnreadableError("binary")
    return text


def rendered(name: str, text: str, *, transcript: bool) -> str:
    """Notebooks, and transcripts in a JSON of their own, without their punctuation."""
    suffix = PurePosixPath(name).suffix.lower()
    try:
        if suffix == ".ipynb":
            return RenderedJson(well_formed(_notebook(json.loads(text))))
        if transcript and suffix == ".json":
            return RenderedJson(well_formed(_compact(json.loads(text))))
        if transcript and suffix in (".jsonl", ".ndjson"):
            return well_formed("\n".join(map(_compact_line, text.split("\n"))))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass  # malformed, so the judge sees it as it is
    return text


def _image_type(data: bytes) -> str | None:
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((kind for start, kind in _IMAGE_SIGNATURES.items() if data.startswith(start)), None)


def _document(data: bytes, suffix: str) -> str:
    try:
        if suffix != ".pdf":
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                    raise UnreadableError("over the limit of 50 MB when unpacked", "unseen")
        from markitdown import StreamInfo, converters

        converter = getattr(converters, _CONVERTERS[suffix])()
        text: str = converter.convert(io.BytesIO(data), StreamInfo(extension=suffix)).markdown
    except UnreadableError:
        raise
    except Exception as error:  # each format's parser fails in its own way
        if isinstance(error, ImportError) or type(error).__name__ == "MissingDependencyException":
            raise UnreadableError(
                'needs the documents extra: in judge\'s folder, pip install ".[documents]"',
                "unseen",
            ) from None
        raise UnreadableError(f"damaged or encrypted, not a readable {suffix} file") from None
    if len(text) > MAX_FILE_BYTES:
        raise UnreadableError("over the limit of 50 MB when unpacked", "unseen")
    if not text.strip():
        raise UnreadableError("holds no text; it may be a scan", "unseen")
    return well_formed(text.replace("\r\n", "\n"))


def _notebook(notebook: dict[str, Any]) -> str:
    lines = []
    for number, cell in enumerate(notebook["cells"], 1):
        lines += [f"[cell {number}: {cell['cell_type']}]", "".join(cell["source"])]
        for output in cell.get("outputs", ()):
            data = output.get("data", {})
            text = output.get("text") or data.get("text/markdown") or data.get("text/plain") or ""
            if "ename" in output:
                text = f"{output['ename']}: {output.get('evalue', '')}"
            lines += ["[output]", "".join(text).rstrip("\n")]
            lines += [f"[{kind} not shown]" for kind in data if not text or "image" in kind]
    return "\n".join(lines)


def _compact_line(line: str) -> str:
    try:
        return _compact(json.loads(line))
    except ValueError:
        return line


def _compact(value: Any) -> str:
    """JSON without its punctuation and escapes, so that quotes read as they were written."""
    if isinstance(value, list):
        nested = any(isinstance(item, dict | list) for item in value)
        return ("\n" if nested else ", ").join(map(_compact, value))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else json.dumps(value)
    if value.get("type") == "base64":
        return "[binary data not shown]"
    if value.keys() == {"type", "text"}:
        return _compact(value["text"])
    if value.keys() == {"role", "content"}:
        return f"{_compact(value['role'])}: {_compact(value['content'])}"
    return " | ".join(
        f"{key}: {_compact(item)}"
        for key, item in value.items()
        if key not in _NOISE and item not in (None, "", [], {})
    )
