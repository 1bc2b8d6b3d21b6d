"""A file's bytes as text or as an image, with whatever of it could not be read."""

import json
from dataclasses import replace

from judge.core.formats import DOCUMENTS, ending_of
from judge.core.text import decode, well_formed, with_plain_newlines
from judge.loading.readers.binaries import why_not_shown
from judge.loading.readers.data_urls import with_long_data_urls_cut
from judge.loading.readers.json_logs import read_json_log
from judge.loading.readers.notebooks import read_notebook
from judge.loading.readers.reading import MAX_FILE_BYTES, Draft, Reading, UnreadableError, as_image

__all__ = ["MAX_FILE_BYTES", "Reading", "UnreadableError", "read", "rendered", "why_not_shown"]

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def read(name: str, data: bytes | str) -> Reading:
    """Raises UnreadableError if nothing of it can be shown."""
    if isinstance(data, str):
        return Reading(text=well_formed(with_plain_newlines(data)))
    if image := as_image(data):
        return Reading(image=image)
    if data.startswith(_LFS_POINTER):
        raise why_not_shown(name, data, "a Git LFS pointer, and not the file itself")
    is_named_document = ending_of(name) in DOCUMENTS and "/~$" not in "/" + name
    if data.startswith((b"%PDF-", b"PK\3\4")) or (is_named_document and data):
        from judge.loading.readers.documents import read_document

        if document := read_document(data, ending_of(name) if is_named_document else ""):
            return document
    remarks: list[str] = []
    text = decode(data, remarks.append)
    if text is None or data.startswith(b"PK\3\4"):
        raise why_not_shown(name, data)
    return Reading(text=text, remarks=tuple(remarks))


def rendered(name: str, plain: Reading, *, transcript: bool = False) -> Reading:
    """Notebooks and JSON transcripts without their punctuation, and pages without their base64."""
    ending = ending_of(name)
    try:
        if ending == "ipynb":
            return replace(read_notebook(json.loads(plain.text)), remarks=plain.remarks)
        if ending in ("html", "htm", "md", "markdown") and ";base64," in plain.text:
            draft = Draft()
            draft.add(with_long_data_urls_cut(plain.text, draft))
            return replace(draft.finished(), remarks=plain.remarks)
        if transcript and ending in ("json", "jsonl", "ndjson"):
            log = read_json_log(plain.text, by_line=ending != "json")
            return replace(log, remarks=plain.remarks)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, UnreadableError):
        pass  # malformed, so the judge sees it as it is
    return plain
