"""Read a file's bytes as text or as an image, and report any parts that could not be read.

Readers of documents register with `register_reader`, our own included. Any other file is
decoded as plain text.
"""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from judge.core.errors import PluginError
from judge.core.notices import Notice
from judge.core.paths import DOCUMENTS, ending_of
from judge.core.text import well_formed, with_plain_newlines
from judge.formats.decoding import decode
from judge.formats.documents.notebooks import read_notebook, with_long_data_urls_cut
from judge.formats.file_text import FileText, TextBuilder, UnreadableError, as_image, why_not_shown
from judge.formats.logs.plain_json import read_json_log
from judge.plugins import Plugin, Registry

FileReader = Callable[[bytes], str | TextBuilder]
R = TypeVar("R", bound=FileReader)

_BUILT_IN = {
    "pdf": "judge.formats.documents.pdf",
    **dict.fromkeys(("docx", "docm", "dotx"), "judge.formats.documents.word"),
    **dict.fromkeys(("xlsx", "xlsm", "xltx"), "judge.formats.documents.excel"),
    **dict.fromkeys(("pptx", "pptm", "ppsx", "potx"), "judge.formats.documents.slides"),
    **dict.fromkeys(("odt", "ods", "odp"), "judge.formats.documents.opendocument"),
}
READERS = Registry[FileReader]("reader", _BUILT_IN)

_ENDING = re.compile(r"\.?[^./\s*]+")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_PDF, _ZIP = b"%PDF-", b"PK\3\4"


def register_reader(ending: str, *more_endings: str) -> Callable[[R], R]:
    """Register a function that turns the bytes of files with these endings into text.

    It returns a string, or a `TextBuilder` if the file has pictures or parts that the text
    lacks. It raises `UnreadableError` for a file of which it can show nothing. The judge and the
    checks then see that text in place of the file.

    >>> import judge, zlib
    >>> @judge.register_reader("zz")
    ... def read_compressed(data: bytes) -> str:
    ...     return zlib.decompress(data).decode()
    """
    endings = (ending, *more_endings)
    for given in endings:
        if not isinstance(given, str) or not _ENDING.fullmatch(given):
            raise PluginError(
                f"{given!r} is not a file's ending. Give what follows the last dot, as in "
                '@register_reader("rtf").'
            )

    def register(reader: R) -> R:
        for given in endings:
            READERS.add(given.removeprefix(".").lower(), reader, defined_by=reader)
        return reader

    return register


def read(name: str, data: bytes | str) -> FileText:
    """Read one file as text or as an image.

    Raises UnreadableError if nothing of it can be shown, and PluginError if a third party's
    reader fails.
    """
    if isinstance(data, bytes) and data.startswith(_LFS_POINTER):
        raise why_not_shown(name, data, "a Git LFS pointer, and not the file itself")
    # Office names its lock files after the document, with `~$` in front.
    ending = ending_of(name) if data and "/~$" not in "/" + name else ""
    if plugin := _third_party_reader(name, ending):
        return _read_with(plugin, well_formed(data).encode() if isinstance(data, str) else data)
    if isinstance(data, str):
        return FileText(text=well_formed(with_plain_newlines(data)))
    if image := as_image(data):
        return FileText(image=image)
    if document := _read_document(data, named_as=ending if ending in DOCUMENTS else ""):
        return document
    notices: list[Notice] = []
    text = decode(data, notices.append)
    if text is None or data.startswith(_ZIP):
        raise why_not_shown(name, data)
    return FileText(text=text, notices=tuple(notices))


def rendered(name: str, plain: FileText, *, transcript: bool = False) -> FileText:
    """Make a text file easier for the judge to read, if it is of a kind that needs it.

    Notebooks and JSON transcripts become plain text. In HTML and Markdown, long base64 images are
    truncated.
    """
    ending = ending_of(name)
    if plain.document == ending:  # its own reader has made the text already
        return plain
    try:
        if ending == "ipynb":
            return replace(read_notebook(json.loads(plain.text)), notices=plain.notices)
        if ending in ("html", "htm", "md", "markdown") and ";base64," in plain.text:
            builder = TextBuilder()
            builder.add(with_long_data_urls_cut(plain.text, builder))
            return replace(builder.finished(), notices=plain.notices)
        if transcript and ending in ("json", "jsonl", "ndjson"):
            log = read_json_log(plain.text, by_line=ending != "json")
            return replace(log, notices=plain.notices)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, UnreadableError):
        pass  # malformed, so the judge sees it as it is
    return plain


def _third_party_reader(name: str, ending: str) -> Plugin[FileReader] | None:
    # On other file systems, macOS keeps a file's attributes under its name with `._` in front.
    if not ending or ending in _BUILT_IN or "/._" in "/" + name:
        return None
    return READERS.get(ending)


def _read_with(plugin: Plugin[FileReader], data: bytes) -> FileText:
    plugin.mark_used()
    with plugin.guarded(UnreadableError):
        result: object = plugin.value(data)
        if isinstance(result, str):
            text, result = result, TextBuilder()
            result.add(text)
        if isinstance(result, TextBuilder):
            read_in = result.finished()
            return replace(read_in, document=plugin.name, gaps=plugin.masked(read_in.gaps))
    raise PluginError(
        f"The plug-in {plugin} failed: it returned {type(result).__name__}. "
        "It must return a str or a TextBuilder."
    )


def _read_document(data: bytes, named_as: str) -> FileText | None:
    """Read a PDF or an office document, choosing the reader by content and not by file name.

    `named_as` is the document extension in the file's name, or "". Return None if the data is not a
    document and `named_as` is empty.
    """
    is_pdf = data.startswith(_PDF) or (named_as == "pdf" and _PDF in data[:1024])
    if not (is_pdf or named_as or data.startswith(_ZIP)):
        return None
    from judge.formats.documents.office_zip import Package

    try:
        plugin = _pdf_reader() if is_pdf else READERS.get(Package(data).usual_ending())
        assert plugin is not None
        return _read_with(plugin, data)
    except (UnreadableError, PluginError):
        raise
    except Exception:  # a damaged file fails in any number of ways
        if not (named_as or is_pdf):
            return None
        ending = named_as or "pdf"
        raise UnreadableError(f"damaged or encrypted, not a readable .{ending} file") from None


def _pdf_reader() -> Plugin[FileReader] | None:
    try:
        return READERS.get("pdf")
    except ImportError:
        raise UnreadableError(
            'needs the documents extra: in judge\'s folder, pip install ".[documents]"'
        ) from None
