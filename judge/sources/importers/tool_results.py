"""The base class of the importers, and the reader that hands their attempts to `Source`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from judge.core.errors import InputError
from judge.core.files import Gap
from judge.core.notices import Notice, not_read
from judge.core.rubric import Rubric
from judge.core.submission import Submission, SubmissionId
from judge.core.text import some_of
from judge.formats.chats import read_content
from judge.formats.messages import names_a_medium
from judge.rubrics.scenarios import RubricLookup
from judge.sources.attempt import Attempt
from judge.sources.importers.result_files import naming_os_errors
from judge.sources.in_memory import make_rubric
from judge.sources.source_reader import Counts, InvalidAttempt, ReadOptions, SourceReader

MOST_PROBLEMS = 50


@dataclass
class AttemptNotes:
    """Collects the notices and gaps that come up while one attempt is read, each only once."""

    notices: list[Notice] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)

    def notify(self, notice: Notice) -> None:
        """Add something that the user should know."""
        if notice not in self.notices:
            self.notices.append(notice)

    def add_unshown(self, what: str) -> None:
        """Add a gap for a part of a message that is not text, such as a picture."""
        reason = "only a message's text is read"
        gap = Gap(file=what, reason=reason, bears_on="any", textless=names_a_medium(what))
        if gap not in self.gaps:
            self.gaps.append(gap)

    def text_of(self, content: Any) -> str:
        """Return the text of a message's content. Record a notice or gap for its other parts."""
        read = read_content(content)
        if read.has_reasoning:
            self.notify(not_read("The model's reasoning is left out."))
        for kind in read.unshown:
            self.add_unshown(f"{kind} in a message")
        return read.text


class ToolResults(ABC):
    """The attempts in a file or folder that another tool wrote. Bad input raises InputError."""

    tool: str
    usable_criteria = ""
    """A sentence that says which of the tool's own criteria can be used, if only some can."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __iter__(self) -> Iterator[Attempt]:
        """Yield every attempt, in the same order each time."""
        found = False
        with naming_os_errors(self.path):
            for attempt in self._attempts():
                found = True
                yield attempt
        if not found:
            raise InputError(f"{self.path}: it holds no attempts. Run {self.tool} again.")

    def introduction(self) -> str:
        """Return the line that tells the user which tool's results the path was read as."""
        return f"Read as the results of {self.tool}, without its own grades."

    def notices(self) -> list[Notice]:
        """Return the notices about the results as a whole, and not about a single attempt."""
        with naming_os_errors(self.path):
            return self._notices()

    def on_attempts_lost(self) -> None:
        """Ignore attempts that vanish after validation, as the tool may still be running."""
        return

    @abstractmethod
    def _attempts(self) -> Iterator[Attempt]: ...

    def _notices(self) -> list[Notice]:
        return []


class ToolReader(SourceReader):
    """Reads another tool's results. Attempts that the tool adds during the run are skipped."""

    kind = "tool"

    def __init__(self, results: ToolResults, options: ReadOptions) -> None:
        super().__init__(options)
        self.title, self._results = results.tool, results
        self._rubrics = RubricLookup(results.path, options.settings, options.rules)
        self._passed_over: dict[str, None] = {}

    def __iter__(self) -> Iterator[Attempt]:
        for attempt in self._results:
            if self._has_nothing_to_judge_by(attempt):
                self._passed_over[str(attempt.scenario)] = None
            else:
                yield attempt

    def _has_nothing_to_judge_by(self, attempt: Attempt) -> bool:
        """Tell whether this is a test with no criteria, in results where other tests have them."""
        if attempt.rubric or attempt.task is None or not attempt.scenario or self._rubrics.named:
            return False
        if self._rubrics.has(attempt.scenario):
            return False
        return bool(self._with_criteria) and attempt.scenario not in self._with_criteria

    @cached_property
    def _with_criteria(self) -> set[str | None]:
        return {attempt.scenario for attempt in self._results if attempt.rubric}

    def rubric_of(self, attempt: Attempt) -> Rubric:
        """Return the attempt's own rubric, unless it has none or the user gave --rubrics."""
        if attempt.rubric and not self._rubrics.named:
            return make_rubric(attempt.rubric, self.options.rules)
        try:
            return self._rubrics.of(attempt.scenario)
        except InputError as error:
            if self._rubrics.named or not self._results.usable_criteria:
                raise
            raise InputError(f"{error}. {self._results.usable_criteria}") from None

    def check(self, submission: Submission, attempt: Attempt) -> None:
        """Note an output that is given as a path, so that --base can look for a repository."""
        if isinstance(attempt.output, os.PathLike):
            self.folders[submission.id] = os.path.realpath(os.path.expanduser(attempt.output))

    def describe_duplicate(self, name: SubmissionId, first_place: str) -> str:
        return f"{name} is there twice. Keep one"

    def describe_problems(self, invalid: Sequence[InvalidAttempt]) -> list[str]:
        """List each problem once, with the first place that has it."""
        first_places: dict[str, str] = {}
        for attempt in invalid:
            first_places.setdefault(attempt.message, attempt.place)
        lines = [f"{place}: {message}" for message, place in first_places.items()]
        if rest := lines[MOST_PROBLEMS:]:
            lines[MOST_PROBLEMS:] = [f"and {len(rest):,} more."]
        return lines

    def announce(self, counts: Counts) -> None:
        listener, rubrics = self.options.listener, self._rubrics
        listener.note(self._results.introduction())
        listener.note(f"Rubrics: {rubrics if rubrics.used else 'saved with the results'}")
        for notice in self._results.notices():
            listener.warn(str(notice))
        if self._passed_over:
            names = some_of(list(self._passed_over), MOST_PROBLEMS)
            notice = not_read(
                f"Not judged, as they have no criteria that judge can use: {names}. "
                f"To judge them, give --rubrics. {self._results.usable_criteria}".strip()
            )
            self.notices.append(notice)
            listener.warn(str(notice))

    def on_attempts_lost(self) -> None:
        self._results.on_attempts_lost()
