"""A submission, which is one agent's work on one scenario, and the types that describe it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import BaseModel

from judge.core.files import Gap
from judge.core.notices import Notice
from judge.core.rubric import Rubric
from judge.core.transcript import Spending

FORMAT = 1
LOG_NAMES = ("transcript.log", "transcript.out", "transcript.text")
"""File names for saving an agent's standard output. The first that it has not used is taken."""

State = Literal["finished", "crashed", "timed_out"]
ChangedSince = Literal["task", "inputs"]

Names = str | Iterable[str] | None
"""A filter on agents or scenarios: one name, several names, or None for all."""


class Execution(Spending):
    """How one run of an agent's command went, as `judge run` recorded it."""

    format: int = FORMAT
    state: State
    exit_code: int | None
    """None if it was ended from outside."""
    seconds: float
    started: str
    log: str
    """The file in the submission that holds its standard output."""
    command_hash: str
    """A hash of the command. The command itself is not stored, since it may hold an API key."""
    task_hash: str
    """A hash of the task's text and its inputs."""
    text_hash: str | None = None
    """A hash of the text alone. Version 0.2 did not record it."""


class Given(BaseModel):
    """A fingerprint of each file that was in the agent's folder before it started.

    This is stored apart from `Execution`, because a repository makes it large.
    """

    format: int = FORMAT
    files: dict[str, str]


class Named(BaseModel):
    """A fingerprint of each file that the agent's command named, when the agent started."""

    format: int = FORMAT
    files: dict[str, str | None]
    """By full path. It is None for a file that changed while the agent ran."""


class Planned(BaseModel):
    """An attempt that `judge run` was asked for. This is stored before any agent starts."""

    format: int = FORMAT
    outdated: bool = False
    """True if the existing work is stale and has not been replaced yet."""
    running: bool = False
    """True while the agent runs. It stays True if `judge run` was killed."""
    no_result: str | None = None
    """Why the last try gave no result."""
    written: dict[str, str] = {}
    """A fingerprint of each named file that changed while the agent ran, as it was left."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    """One file, folder or link in a workspace."""

    path: str
    """The path from the top of the workspace, with forward slashes."""
    kind: Literal["file", "folder", "link", "special"]
    size: int = 0
    executable: bool | None = None
    """None if the workspace does not keep file modes."""
    target: str | None = None
    """The target of a symbolic link on disk."""
    location: str | None = None
    """The entry's path on disk, or None if it is not on disk."""
    source: Any = None
    """Any value that the workspace needs in order to read this entry later."""

    @property
    def name(self) -> str:
        """Return the last part of the path."""
        return self.path.rpartition("/")[2]


class Workspace(Protocol):
    """A tree of files to read, whether on disk, in memory or in git.

    Both methods may raise OSError.
    """

    def entries(self, folder: Entry | None = None) -> list[Entry]:
        """List what is directly inside `folder`, or inside the top folder if it is None."""

    def read(self, file: Entry) -> bytes | str:
        """Return a file's content. A `str` is taken as text, and no encoding is guessed."""


def as_names(names: Names) -> list[str]:
    """Return a filter as a list of names, which is empty if there is no filter."""
    return [names] if isinstance(names, str) else list(names or ())


class SubmissionId(NamedTuple):
    """The agent, scenario and trial that identify a submission.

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
    """The files that the agent started from, which its work is compared with."""

    files: Workspace
    root: str | None = None
    """The submission's folder that started as a copy of `files`, if its repository shows that."""
    only_for_copies: bool = False
    """If True, a submission that has none of these files is judged whole, not as a change."""
    is_inputs: bool = False
    """True if the base is the rubric's own inputs."""
    error_if_unchanged: str | None = None
    """The error to raise if nothing differs from `files`, though the agent might have done work."""
    notices: tuple[Notice, ...] = ()
    """Notices about work that is in the repository but not checked out, such as a stash."""


@dataclass(frozen=True, kw_only=True)
class Submission:
    """One agent's work on one scenario, with the rubric to judge it by. No file is read yet."""

    id: SubmissionId
    rubric: Rubric
    files: Workspace | None
    """None if the agent has no work for a scenario that other agents have."""
    base: Base | None = None
    tags: tuple[str, ...] = ()
    """The submission's tags, each in the form `name:value`."""
    left_out: tuple[Gap, ...] = ()
    """The files, or parts of files, that the source had but could not put in `files`."""
    notices: tuple[Notice, ...] = ()
    failure: str | None = None
    """Why the tool that ran the agent produced no work. Such a submission gets no score."""
    outputs_only: bool = False
    """True if only `outputs/` holds the agent's output, as in a skill-creator workspace."""
    execution: Execution | None = None
    """The record of the agent's run, if `judge run` made this submission."""
    given: Mapping[str, str] | None = None
    """A fingerprint of each file that was there before the agent began. None if that is unknown."""
    named: Mapping[str, str] | None = None
    """A fingerprint of each of the user's files that the agent's command named, by full path."""
    changed_since: ChangedSince | None = None
    """Whether the `task` or the `inputs` that the agent got differ from the rubric's.

    A submission that was made for a different task gets no score.
    """
