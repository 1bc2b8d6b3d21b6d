"""Open an Office or OpenDocument file, which is a zip of XML parts, and search its XML."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring, iterparse

from judge.formats.file_text import MAX_FILE_BYTES, UnreadableError, too_large_unpacked

MAX_TAGS = 2_000_000
"""The most XML elements to hold at once. Each takes some hundred bytes of memory."""

_USUAL_MAIN_PARTS = ("word/document.xml", "xl/workbook.xml", "ppt/presentation.xml")
_ENDINGS_BY_FOLDER = {"word": "docx", "xl": "xlsx", "ppt": "pptx"}


class Link(NamedTuple):
    """A reference from one part to another, or to an address outside the document."""

    kind: str
    target: str
    external: bool


class Package:
    """A document's zip file, which is unpacked within limits on its size."""

    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._members = {m.filename.replace("\\", "/").lower(): m for m in self._zip.infolist()}
        self._links: dict[str, dict[str, Link]] = {}
        self._bytes_left, self._tags_left = MAX_FILE_BYTES, MAX_TAGS

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._members

    def main_part(self) -> str:
        """Return the name of an Office document's main part, or "" if there is none."""
        usual = next((part for part in _USUAL_MAIN_PARTS if part in self), "")
        return self.linked("", "officeDocument") or usual

    def usual_ending(self) -> str:
        """Return the file extension for the zip's content, or raise ValueError if not a document.

        Every OpenDocument file gives `odt`.
        """
        if ending := _ENDINGS_BY_FOLDER.get(posixpath.dirname(self.main_part())):
            return ending
        if "content.xml" in self and "mimetype" in self:
            return "odt"
        raise ValueError("a zip of something else")

    def read(self, part: str) -> bytes:
        """Return a part's bytes."""
        member = self._members[part.lower()]
        self._bytes_left -= member.file_size
        if self._bytes_left < 0:
            raise too_large_unpacked()
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("zipfile unpacks other methods without a bound")
        with self._zip.open(member) as opened:
            return opened.read(member.file_size)  # the size that it states may be a lie

    def tree(self, part: str) -> Element:
        """Parse a part's XML whole."""
        data = self._xml(part)
        self._hold(data.count(b"<") - data.count(b"</"))
        return fromstring(data)

    def stream(self, part: str, repeated: str) -> Iterator[Element]:
        """Yield each element whose tag name is `repeated`, and then the root element.

        Each is emptied once it has been yielded, so a large sheet is never held whole.
        """
        depth = 0
        for event, element in iterparse(io.BytesIO(self._xml(part)), ("start", "end")):
            if event == "start":
                depth += 1
                self._hold(1)
                continue
            depth -= 1
            if depth == 0:
                yield element
            elif name_of(element) == repeated:
                yield element
                self._hold(1 - sum(1 for _ in element.iter()))
                element.clear()

    def links(self, part: str) -> dict[str, Link]:
        """Return a part's links by their ids. The part "" is the package itself."""
        if part not in self._links:
            folder, name = posixpath.split(part)
            listing = posixpath.join(folder, "_rels", name + ".rels")
            found = self.tree(listing) if listing in self else ()
            self._links[part] = {item.get("Id", ""): self._link(item, folder) for item in found}
        return self._links[part]

    def linked(self, part: str, kind: str) -> str | None:
        """Return the target of a part's first link of this kind, or None."""
        return next((x.target for x in self.links(part).values() if x.kind == kind), None)

    def _xml(self, part: str) -> bytes:
        data = self.read(part)
        if b"<!ENTITY" in data.replace(b"\0", b""):  # in UTF-16 too
            raise ValueError("no office program declares entities, which can expand without end")
        return data

    def _link(self, item: Element, folder: str) -> Link:
        kind, target = item.get("Type", "").rpartition("/")[2], item.get("Target", "")
        if item.get("TargetMode") == "External" or target.startswith("#"):
            return Link(kind, target, external=True)
        path = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
        return Link(kind, path if path in self else unquote(path), external=False)

    def _hold(self, tags: int) -> None:
        self._tags_left -= tags
        if self._tags_left < 0:
            raise UnreadableError(f"over the limit of {MAX_TAGS:,} XML elements")


def name_of(element: Element) -> str:
    """Return an element's name without its namespace."""
    return _local(element.tag)


@lru_cache(maxsize=4096)
def _local(name: str) -> str:
    """Remove the namespace, which differs between versions of a format."""
    return name.rpartition("}")[2]


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """Return an attribute's value, whatever its namespace, or `default` if there is none."""
    for key, value in element.items() if element is not None else ():
        if _local(key) == name:
            return value
    return default


def link_ids(element: Element) -> list[str]:
    """List the ids of the links that an element refers to."""
    return [value for key, value in element.items() if "/relationships}" in key and value]


def child(element: Element | None, *names: str) -> Element | None:
    """Return the descendant reached by following the tag `names` in order, or None."""
    for name in names:
        for inner in element if element is not None else ():
            if _local(inner.tag) == name:
                element = inner
                break
        else:
            return None
    return element


def below(element: Element | None, name: str) -> list[Element]:
    """List the elements of this name at any depth below an element."""
    return [] if element is None else element.findall(f".//{{*}}{name}")
