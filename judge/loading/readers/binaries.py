"""What a file that can't be shown is likely to be: work, or something that work leaves behind."""

from pathlib import PurePosixPath

from judge.core.formats import BUILT, DATABASES, MEDIA, MODELS, PICTURES, STORES, ending_of
from judge.loading.readers.reading import UnreadableError

_ARCHIVES = {"zip", "tar", "gz", "tgz", "bz2", "xz", "zst", "7z", "rar"}
_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm")
_CONTAINERS = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"RIFF", b"ID3", b"OggS", b"fLaC")


def why_not_shown(name: str, data: bytes | None, cause: str = "") -> UnreadableError:
    """A format that we don't know may well be the deliverable. `data` is None if unread."""
    ending, file = ending_of(name), PurePosixPath(name).name
    if data is None and ending not in BUILT | DATABASES | MODELS | PICTURES | MEDIA:
        return UnreadableError(cause)  # it may well be text
    is_lock = file.startswith(("~$", "._"))  # left by Office, and by macOS on other file systems
    if (
        ending in BUILT
        or is_lock
        or file.startswith(("favicon", "a.out"))
        or (data or b"").startswith(_PROGRAMS)
    ):
        return UnreadableError(cause or "binary", "unreadable", textless=True)
    if ending in STORES or (not ending and data and not data.startswith(_CONTAINERS)):
        return UnreadableError(cause or "binary", "unreadable")
    if ending in PICTURES:
        return UnreadableError(cause or "an image, but no PNG, JPEG, GIF or WebP", textless=True)
    if ending in MEDIA:
        return UnreadableError(cause or "sound or video", textless=True)
    if ending in _ARCHIVES:
        return UnreadableError(cause or "an archive, which is never unpacked")
    return UnreadableError(cause or "a format that can't be read")
