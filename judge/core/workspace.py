"""A tree of files, wherever it is kept. The rules for what to show a judge sit above this."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    path: str
    """From the workspace's top, with forward slashes."""
    kind: Literal["file", "folder", "link", "special"]
    size: int = 0
    executable: bool | None = None
    """None where modes are not kept."""
    target: str | None = None
    """Where a link on disk points."""
    source: Any = None
    """Whatever its workspace needs to find it again."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Workspace(Protocol):
    """Both methods may raise OSError."""

    def entries(self, folder: Entry | None = None) -> list[Entry]:
        """What one folder holds, or the top. Nothing below it is looked at."""

    def read(self, file: Entry) -> bytes | str:
        """A `str` is known to be text, so nothing is guessed from it."""
