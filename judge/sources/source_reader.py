"""The base class of readers, which hold all that differs between folders, tables and tools."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from judge.config import Settings
from judge.core.errors import InputError
from judge.core.notices import Listener, Notice
from judge.core.rubric import Rubric
from judge.core.submission import Submission, SubmissionId
from judge.evidence.walk import FileRules
from judge.rubrics.checklists import RubricError
from judge.sources.attempt import Attempt

SourceKind = Literal["folder", "table", "memory", "tool"]


@dataclass(frozen=True)
class ReadOptions:
    """The user's choices that affect how a run is read."""

    settings: Settings
    rules: FileRules
    listener: Listener
    scenarios: Collection[str] = ()
    """The scenarios to judge. If it is empty, all are judged."""

    def includes(self, scenario: str) -> bool:
        """Return whether the scenario is to be judged."""
        return not self.scenarios or scenario in self.scenarios


@dataclass(frozen=True)
class InvalidAttempt:
    """An attempt that can't be judged until the user fixes the input."""

    place: str
    message: str
    lines: Sequence[str]
    """The separate problems that the message lists."""
    name: SubmissionId | None = None
    """The attempt's id, or None if the attempt is too broken to identify."""

    @classmethod
    def of(
        cls, place: str, error: InputError, name: SubmissionId | None = None
    ) -> "InvalidAttempt":
        """Build one from an error's text, as its traceback would keep the attempt in memory."""
        lines = error.lines if isinstance(error, RubricError) else [str(error)]
        return cls(place, str(error), lines, name)


@dataclass(frozen=True)
class Counts:
    """The numbers of attempts that were found while a run was validated."""

    trials: dict[tuple[str, str], int]
    """The number of attempts by agent and scenario, including scenarios that were not chosen."""
    submissions: int
    """The number of attempts at the chosen scenarios."""


class SourceReader(ABC):
    """Yields the attempts of one run, and words the messages about them.

    `Source` goes through a reader once to validate it, and once more to grade it. The methods
    that are not abstract do nothing unless a reader overrides them.
    """

    kind: SourceKind
    title: str
    """The name of this source in messages to the user."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.notices: list[Notice] = []
        """Notices for summary.json that belong to no single submission."""
        self.folders: dict[SubmissionId, str] = {}
        """The paths of the submissions that are on disk, and so may hold a git repository."""

    @abstractmethod
    def __iter__(self) -> Iterator[Attempt | InvalidAttempt]:
        """Yield every attempt, in the same order each time."""

    @abstractmethod
    def rubric_of(self, attempt: Attempt) -> Rubric:
        """Return the rubric to judge an attempt by, or raise InputError."""

    @abstractmethod
    def describe_duplicate(self, name: SubmissionId, first_place: str) -> str:
        """Return the message for a second attempt with the same agent, scenario and trial."""

    @abstractmethod
    def describe_problems(self, invalid: Sequence[InvalidAttempt]) -> list[str]:
        """Return the lines of the error that refuses the run."""

    @abstractmethod
    def announce(self, counts: Counts) -> None:
        """Tell the user how a valid run was read."""

    def check(self, submission: Submission, attempt: Attempt) -> None:
        """Look at a submission during validation, and raise InputError to refuse it."""
        return

    def must_validate_again(self) -> bool:
        """Return whether something late in the input changed the meaning of earlier attempts."""
        return False

    def complete(self, submission: Submission) -> Submission:
        """Just before grading, add any data that is too costly to read during validation."""
        return submission

    def on_attempt_added(self) -> None:
        """React to an attempt that has appeared since validation. It is never graded."""
        return

    def on_attempts_lost(self) -> None:
        """React to attempts that have vanished since validation."""
        return
