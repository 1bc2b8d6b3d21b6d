"""One attempt by one agent at one scenario."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from judge.core.execution import Execution
from judge.core.files import LeftOut
from judge.core.rubric import Rubric
from judge.core.workspace import Workspace

Names = str | Iterable[str] | None
"""Agents or scenarios to narrow to: one, several, or with none given, all."""


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


class SubmissionId(NamedTuple):
    """Whose work it is, and at what.

    >>> import judge
    >>> str(judge.SubmissionId("new-prompt", "release-notes", 2))
    'new-prompt/release-notes/trial-2'
    """

    agent: str
    scenario: str
    trial: int

    def __str__(self) -> str:
        name = f"{self.agent}/{self.scenario}"
        return name if self.trial == 1 else f"{name}/trial-{self.trial}"


@dataclass(frozen=True, kw_only=True)
class Base:
    """Where the agent started."""

    files: Workspace
    root: str | None = None
    """The folder of the submission that began as `files`, where its repository says so."""
    only_for_copies: bool = False
    """A submission that has none of its files did not start from it."""
    is_inputs: bool = False
    doubt: str | None = None
    """Why, if nothing differs from `files`, that does not show that the agent did nothing."""
    notes: tuple[LeftOut, ...] = ()
    """The work that its repository holds out of sight."""


@dataclass(frozen=True, kw_only=True)
class Submission:
    id: SubmissionId
    rubric: Rubric
    files: Workspace | None
    """None where the agent lacks a scenario that others have."""
    base: Base | None = None
    tags: tuple[str, ...] = ()
    """Each is `name:value`."""
    left_out: tuple[LeftOut, ...] = ()
    """What its source had, and could not put in `files`."""
    failure: str | None = None
    """Why the tool that ran the agent has no work to show, so that there can be no score."""
    outputs_only: bool = False
    """As in a skill-creator workspace, where only `outputs/` is output."""
    execution: Execution | None = None
    """If `judge run` made it."""
    given: Mapping[str, str] | None = None
    """A fingerprint of each file that was there before the agent began. None if nobody knows."""
