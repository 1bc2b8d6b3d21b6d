"""The result of reading a file: its text and pictures, or the reason why it can't be shown."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import PurePosixPath

from judge.core.files import BearsOn, File, Gap, Image, MissingPart, Picture, Role
from judge.core.notices import Notice
from judge.core.paths import BUILT, DATABASES, MEDIA, MODELS, PICTURES, STORES, ending_of
from judge.core.text import well_formed, with_plain_newlines

MAX_FILE_BYTES = 50_000_000

_IMAGE_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
}

_ARCHIVES = {"zip", "tar", "gz", "tgz", "bz2", "xz", "zst", "7z", "rar"}
_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm")
_CONTAINERS = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"RIFF", b"ID3", b"OggS", b"fLaC")


@dataclass(frozen=True, kw_only=True)
class FileText:
    """What was read from one file, and what was left out or guessed."""

    text: str = ""
    image: Image | None = None
    pictures: tuple[Picture, ...] = ()
    gaps: tuple[MissingPart, ...] = ()
    notices: tuple[Notice, ...] = ()
    from_json: bool = False
    """The text is a rendering of valid JSON."""
    document: str = ""
    """The file extension whose reader produced the text, or "" if the file was plain text."""

    def as_file(self, path: str, role: Role) -> File:
        """Return what was read as a submission's `File`, with this path and role."""
        return File(path=path, role=role, **vars(self))


class UnreadableError(Exception):
    """Says why nothing of a file can be shown. Verdicts that the file could change stay open.

    A reader raises it for a file that is damaged or encrypted. `bears_on` and `textless` are as
    in the `Gap` that it becomes.

    >>> import judge
    >>> @judge.register_reader("vault")
    ... def read_vault(data: bytes) -> str:
    ...     if data.startswith(b"LOCKED"):
    ...         raise judge.UnreadableError("encrypted")
    ...     return data.decode()
    """

    def __init__(
        self,
        reason: str,
        bears_on: BearsOn = "any",
        *,
        textless: bool = False,
    ) -> None:
        super().__init__(reason)
        self.bears_on, self.textless = bears_on, textless

    def about(self, path: str, data: bytes | str = b"") -> Gap:
        """Return the gap that the unreadable file at `path` leaves."""
        digest = hashlib.sha256(data).hexdigest() if data and isinstance(data, bytes) else ""
        return Gap(
            file=path,
            reason=str(self),
            bears_on=self.bears_on,
            textless=self.textless,
            digest=digest,
        )


def too_large_unpacked() -> UnreadableError:
    """Make the error for a file that is too large once it is unpacked."""
    return UnreadableError("over the limit of 50 MB when unpacked")


def as_image(data: bytes) -> Image | None:
    """Return the data as an image if it is in a format that judges take, and else None."""
    media_type = next((t for start, t in _IMAGE_SIGNATURES.items() if data.startswith(start)), None)
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        media_type = "image/webp"
    if media_type is None:
        return None
    return Image(media_type=media_type, base64=base64.b64encode(data).decode())


class TextBuilder:
    """Collects a file's text, its pictures, and the parts of it that could not be read.

    A file reader returns a `TextBuilder` where a plain string would hide that something is missing.

    >>> import judge
    >>> @judge.register_reader("memo")
    ... def read_memo(data: bytes) -> judge.TextBuilder:
    ...     body, _, attachment = data.partition(b"--attachment--")
    ...     builder = judge.TextBuilder()
    ...     builder.add(body.decode())
    ...     if attachment:
    ...         builder.add(builder.missing("an attachment"))
    ...     return builder
    >>> print(read_memo(b"See below.--attachment--...").finished().text)
    See below.
    [an attachment not shown]
    """

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._pictures: dict[Image, int] = {}
        self._gaps: dict[MissingPart, None] = {}
        self._size = 0

    def add(self, *lines: str) -> None:
        """Add lines to the text."""
        self._lines += map(self.counted, lines)

    def counted(self, text: str) -> str:
        """Count a piece of text against the size limit, and return it.

        A small file can expand to a huge text by repetition, so each piece is counted when made.
        """
        self._size += len(text)
        if self._size > 2 * MAX_FILE_BYTES:  # most text is counted as a piece and again in its line
            raise too_large_unpacked()
        return text

    def missing(self, what: str, *, textless: bool = False) -> str:
        """Record a part that can't be shown, and return a placeholder to `add`.

        `textless` says that the part holds no text, as with a photograph or a sound.
        """
        self._gaps[MissingPart(f"{what} inside it", textless)] = None
        return f"[{what} not shown]"

    def picture(self, data: bytes) -> str:
        """Keep a picture for judges that take images, and return a placeholder to `add`."""
        image = as_image(data)
        if image is None:
            return self.missing("a picture in a format that judges don't take", textless=True)
        return f"[picture {self._pictures.setdefault(image, len(self._pictures) + 1)}]"

    def finished(self, *, from_json: bool = False) -> FileText:
        """Return all that was collected. Raises UnreadableError if it is too large."""
        text = "\n".join(self._lines)
        if len(text) > MAX_FILE_BYTES:
            raise too_large_unpacked()
        return FileText(
            text=well_formed(with_plain_newlines(text)),
            pictures=tuple(Picture(number, image) for image, number in self._pictures.items()),
            gaps=tuple(self._gaps),
            from_json=from_json,
        )


def why_not_shown(name: str, data: bytes | None, cause: str = "") -> UnreadableError:
    """Make the error for a file that is not shown, saying which verdicts it could change.

    A by-product, such as a compiled program, can change few verdicts. A file in an unknown format
    may well be the deliverable. `data` is None if the file was not opened.
    """
    ending, file = ending_of(name), PurePosixPath(name).name
    if data is None and ending not in BUILT | DATABASES | MODELS | PICTURES | MEDIA:
        return UnreadableError(cause)  # it may well be text
    is_lock = file.startswith(("~$", "._"))  # left by Office, and by macOS on other file systems
    is_program = file.startswith("a.out") or (data or b"").startswith(_PROGRAMS)
    if ending in BUILT or is_lock or is_program or file.startswith("favicon"):
        return UnreadableError(cause or "binary", "named", textless=True)
    if ending in STORES or (not ending and data and not data.startswith(_CONTAINERS)):
        return UnreadableError(cause or "binary")
    if ending in PICTURES:
        return UnreadableError(cause or "an image, but no PNG, JPEG, GIF or WebP", textless=True)
    if ending in MEDIA:
        return UnreadableError(cause or "sound or video", textless=True)
    if ending in _ARCHIVES:
        return UnreadableError(cause or "an archive, which is never unpacked")
    return UnreadableError(cause or "a format that can't be read")
