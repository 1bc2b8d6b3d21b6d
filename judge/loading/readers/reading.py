"""What every reader returns: what it read, and what it did not."""

import base64
import hashlib
from dataclasses import dataclass
from typing import Literal

from judge.core.files import File, Gap, Image, LeftOut, Picture, Role
from judge.core.text import well_formed, with_plain_newlines

MAX_FILE_BYTES = 50_000_000

_IMAGE_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
}


@dataclass(frozen=True, kw_only=True)
class Reading:
    text: str = ""
    image: Image | None = None
    pictures: tuple[Picture, ...] = ()
    gaps: tuple[Gap, ...] = ()
    remarks: tuple[str, ...] = ()
    from_json: bool = False
    document: str = ""

    def as_file(self, path: str, role: Role) -> File:
        return File(path=path, role=role, **vars(self))


class UnreadableError(Exception):
    """Nothing of the file can be shown."""

    def __init__(
        self,
        reason: str,
        kind: Literal["unreadable", "unseen"] = "unseen",
        *,
        textless: bool = False,
    ) -> None:
        super().__init__(reason)
        self.kind, self.textless = kind, textless

    def about(self, path: str, data: bytes | str = b"") -> LeftOut:
        digest = hashlib.sha256(data).hexdigest() if data and isinstance(data, bytes) else ""
        return LeftOut(
            file=path, reason=str(self), kind=self.kind, textless=self.textless, digest=digest
        )


def too_large_unpacked() -> UnreadableError:
    return UnreadableError("over the limit of 50 MB when unpacked")


def as_image(data: bytes) -> Image | None:
    """None unless it is in a format that judges take."""
    media_type = next((t for start, t in _IMAGE_SIGNATURES.items() if data.startswith(start)), None)
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        media_type = "image/webp"
    if media_type is None:
        return None
    return Image(media_type=media_type, base64=base64.b64encode(data).decode())


class Draft:
    """A reading under way."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._pictures: dict[Image, int] = {}
        self._gaps: dict[Gap, None] = {}
        self._size = 0

    def add(self, *lines: str) -> None:
        self._lines += map(self.counted, lines)

    def counted(self, text: str) -> str:
        """A small file can repeat one long text without end, so all that is made is counted."""
        self._size += len(text)
        if self._size > 2 * MAX_FILE_BYTES:  # most text is counted as a piece and again in its line
            raise too_large_unpacked()
        return text

    def missing(self, what: str, *, textless: bool = False) -> str:
        """Records a gap, and returns what stands for it in the text."""
        self._gaps[Gap(f"{what} inside it", textless)] = None
        return f"[{what} not shown]"

    def picture(self, data: bytes) -> str:
        """Keeps a picture for the judges that take them, and returns what stands for it."""
        image = as_image(data)
        if image is None:
            return self.missing("a picture in a format that judges don't take", textless=True)
        return f"[picture {self._pictures.setdefault(image, len(self._pictures) + 1)}]"

    def finished(self, *, from_json: bool = False) -> Reading:
        text = "\n".join(self._lines)
        if len(text) > MAX_FILE_BYTES:
            raise too_large_unpacked()
        return Reading(
            text=well_formed(with_plain_newlines(text)),
            pictures=tuple(Picture(number, image) for image, number in self._pictures.items()),
            gaps=tuple(self._gaps),
            from_json=from_json,
        )
