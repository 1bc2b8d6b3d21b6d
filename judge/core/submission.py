"""One attempt by one agent at one scenario: where it is, and what it holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from judge.core.text import byte_size, digest

Role = Literal["output", "input", "transcript"]
Names = str | Iterable[str] | None
"""Agents or scenarios to narrow to: one, several, or with none given, all."""


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


class SubmissionId(NamedTuple):
    agent: str
    scenario: str
    trial: int

    def __str__(self) -> str:
        return f"{self.agent}/{self.scenario}" + (f"/trial-{self.trial}" * (self.trial != 1))


@dataclass(frozen=True, kw_only=True)
class Submission:
    id: SubmissionId
    path: Path | None
    """A folder or a single file; None where the agent lacks a scenario that others have."""
    in_workspace: bool = False
    """In a skill-creator workspace, where only `outputs/` is output."""


@dataclass(frozen=True, kw_only=True)
class Image:
    media_type: str
    base64: str


@dataclass(frozen=True, kw_only=True)
class File:
    path: str
    role: Role
    text: str = ""
    image: Image | None = None
    note: str = ""
    from_json: bool = False
    """The text is a rendering of valid JSON."""

    @cached_property
    def digest(self) -> str:
        return digest(self.path, self.role, self.image.base64 if self.image else self.text)

    @cached_property
    def size(self) -> int:
        return byte_size(self.text)


@dataclass(frozen=True, kw_only=True)
class LeftOut:
    file: str
    reason: str
    kind: Literal["skipped", "hidden", "withheld", "unreadable", "unseen"] = "skipped"
    """skipped: not work to grade. hidden: the same, and the judge must not hear of it.
    withheld: a likely secret. unreadable: work that has no text.
    unseen: work that we failed to show, so it may decide."""


@dataclass(frozen=True, kw_only=True)
class Contents:
    files: tuple[File, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    work_digest: str = ""
    """Of the agent's work, with the images that a judge may not be shown."""

    @cached_property
    def digest(self) -> str:
        return digest(*(file.digest for file in self.files))

    @property
    def work(self) -> list[File]:
        """The files that can earn credit."""
        return [file for file in self.files if file.role != "input"]
