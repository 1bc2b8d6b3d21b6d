"""Validate a reader's attempts, turn them into submissions, and select those that a run takes."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from judge.core.errors import InputError, check_names
from judge.core.files import Gap
from judge.core.notices import Notice, not_read
from judge.core.rubric import Rubric
from judge.core.submission import Submission, SubmissionId
from judge.core.text import digest
from judge.rubrics.remarks import RubricRemarks
from judge.sources.attempt import Attempt
from judge.sources.bases import Bases
from judge.sources.in_memory import make_submission
from judge.sources.source_reader import Counts, InvalidAttempt, SourceReader

Trials = Counter[tuple[str, str]]
"""The number of attempts so far, by agent and scenario."""


class Source:
    """The submissions of one run.

    Opening it reads the whole input and raises one InputError that lists every problem. Only
    names and counts are kept, so iterating over it reads the input again, an attempt at a time.
    """

    def __init__(self, reader: SourceReader, *, keep_criteria: bool = False) -> None:
        self._reader, self._options = reader, reader.options
        self._keep_criteria = keep_criteria
        self.kind, self.notices = reader.kind, reader.notices
        self.sizes: dict[SubmissionId, int] = {}
        """The number of criteria of each submission in the chosen scenarios."""
        self.criteria: dict[SubmissionId, tuple[str, ...]] = {}
        """The names of each submission's criteria. To save memory, they need `keep_criteria`."""
        self._has_inputs: dict[str, bool] = {}

        trials, invalid = self._validate()
        if reader.must_validate_again():
            trials, invalid = self._validate()
        # An attempt that could not be named may be the only one of a chosen scenario.
        if all(attempt.name for attempt in invalid):
            check_names("scenario", self._options.scenarios, {name for _, name in trials})
        if invalid:
            raise InputError.listing(reader.describe_problems(invalid))

        self.agents = sorted({agent for agent, _ in trials})
        """Every agent, even one that has none of the chosen scenarios."""
        reader.announce(Counts(trials, len(self.sizes)))
        self._remarks.tell(self._options.listener)
        self._bases = Bases(reader.folders, self._has_inputs, self._options)

    def __iter__(self) -> Iterator[Submission]:
        expected = set(self.sizes)
        for found in self._read(Trials()):
            if isinstance(found, InvalidAttempt):
                if found.name is None or found.name in expected:
                    raise InputError(found.message)
                self._reader.on_attempt_added()
                continue
            submission, _ = found
            if submission.id in expected:
                expected.remove(submission.id)
                yield self._bases.add_to(self._reader.complete(submission))
            else:
                self._reader.on_attempt_added()
        if expected:
            self._reader.on_attempts_lost()

    def _validate(self) -> tuple[Trials, list[InvalidAttempt]]:
        """Read every attempt, and return (counts by agent and scenario, the invalid attempts)."""
        trials, invalid = Trials(), []
        places: dict[SubmissionId, str] = {}
        self.sizes, self.criteria, self._has_inputs = {}, {}, {}
        self._remarks = RubricRemarks()
        for found in self._read(trials):
            if isinstance(found, InvalidAttempt):
                invalid.append(found)
                continue
            submission, attempt = found
            name = submission.id
            try:
                if name in places:
                    raise InputError(self._reader.describe_duplicate(name, places[name]))
                places[name] = attempt.place
                self._reader.check(submission, attempt)
            except InputError as error:
                invalid.append(InvalidAttempt.of(attempt.place, error, name))
            else:
                self._count(name, submission.rubric)
        return trials, invalid

    def _count(self, name: SubmissionId, rubric: Rubric) -> None:
        self.sizes[name] = len(rubric.criteria)
        self._remarks.add(name.scenario, rubric)
        self._has_inputs[name.scenario] = bool(rubric.inputs)
        if self._keep_criteria:
            self.criteria[name] = tuple(sys.intern(str(c.name)) for c in rubric.criteria)

    def _read(self, trials: Trials) -> Iterator[tuple[Submission, Attempt] | InvalidAttempt]:
        """Yield (submission, attempt) or an `InvalidAttempt` for each chosen attempt."""
        for attempt in self._reader:
            if isinstance(attempt, InvalidAttempt):
                yield attempt
                continue
            name = _name(attempt, attempt.scenario, trials) if attempt.scenario else None
            if name and not self._options.includes(name.scenario):
                continue
            try:
                submission = self._to_submission(attempt, name or _UNNAMED)
            except InputError as error:
                yield InvalidAttempt.of(attempt.place, error, name)
                continue
            if name is None:
                name = _name(attempt, _scenario_named_after(submission.rubric), trials)
                submission = replace(submission, id=name)
            if self._options.includes(name.scenario):
                yield submission, attempt

    def _to_submission(self, attempt: Attempt, name: SubmissionId) -> Submission:
        tags = attempt.tags
        if isinstance(tags, Mapping):
            tags = [f"{tag}:{value}" for tag, value in tags.items()]
        submission = make_submission(
            name,
            self._options.rules,
            rubric=self._reader.rubric_of(attempt),
            output={} if attempt.output is None else attempt.output,
            task=attempt.task,
            reference=attempt.reference,
            transcript=attempt.transcript,
            tags=tuple(tags),
        )
        if not (attempt.gaps or attempt.notices or attempt.failure):
            return submission
        failure = f"{self._reader.title} has no answer: {attempt.failure}"
        return replace(
            submission,
            left_out=(*submission.left_out, *map(_as_gap, attempt.gaps)),
            notices=tuple(map(_as_notice, attempt.notices)),
            failure=failure if attempt.failure else None,
        )


_UNNAMED = SubmissionId("", "", 0)


def _name(attempt: Attempt, scenario: str, trials: Trials) -> SubmissionId:
    """Count the attempt in `trials` and return its id. The trial number defaults to that count."""
    agent, scenario = sys.intern(attempt.agent), sys.intern(scenario)
    trials[agent, scenario] += 1
    trial = trials[agent, scenario] if attempt.trial is None else attempt.trial
    return SubmissionId(agent, scenario, trial)


def _scenario_named_after(rubric: Rubric) -> str:
    """Name a scenario from its task's first words and a hash of its task and criteria.

    The order of the attempts and the weights don't affect it, so runs can be compared.
    """
    wording = (text for c in rubric.criteria for text in (c.name, c.description))
    mark = digest(rubric.task, *(file.digest for file in rubric.inputs), *wording)[:8]
    question = rubric.task.rpartition("\n\nuser: ")[2]
    words = "-".join(re.findall(r"\w+", question[:200].lower())[:5])[:40]
    return f"{words or 'task'}-{mark}"


def _as_gap(gap: Gap | str) -> Gap:
    if isinstance(gap, Gap):
        return gap
    return Gap(file=gap, reason="its source can't show it", bears_on="any")


def _as_notice(notice: Notice | str) -> Notice:
    if isinstance(notice, str):
        notice = not_read(notice)
    return notice if notice.place else notice.at("the attempt")


class Selection:
    """The chosen agents' submissions.

    Where a chosen agent lacks a scenario that others have, it gets a submission with no files.
    """

    def __init__(self, source: Source, agents: Collection[str], scenarios: Collection[str]) -> None:
        check_names("agent", agents, source.agents)
        self._source, self.agents, self.scenarios = source, agents, scenarios
        self.notices = source.notices
        chosen = [size for name, size in source.sizes.items() if self.covers(name)]
        self.submissions, self.verdicts = len(chosen), sum(chosen)

        present: dict[str, set[str]] = {}
        first_size: dict[str, int] = {}
        for name, size in source.sizes.items():
            present.setdefault(name.scenario, set()).add(name.agent)
            first_size.setdefault(name.scenario, size)
        self._first_size = first_size
        self._lacking: dict[str, list[SubmissionId]] = {}
        for scenario, those in present.items():
            if lacking := sorted(set(agents or source.agents) - those):
                self._lacking[scenario] = [SubmissionId(agent, scenario, 1) for agent in lacking]
                self.verdicts += first_size[scenario] * len(lacking)

    @property
    def narrowed(self) -> bool:
        """Whether the user chose some agents or scenarios, and not the whole run."""
        return bool(self.agents or self.scenarios)

    def covers(self, name: SubmissionId) -> bool:
        """Return whether a submission is of a chosen agent and a chosen scenario."""
        if self.agents and name.agent not in self.agents:
            return False
        return not self.scenarios or name.scenario in self.scenarios

    def has(self, name: SubmissionId) -> bool:
        """Return whether the source holds this submission."""
        return name in self._source.sizes

    def sizes(self) -> dict[SubmissionId, int]:
        """Return the number of criteria of each chosen submission, including missing ones."""
        sizes = {name: size for name, size in self._source.sizes.items() if self.covers(name)}
        for scenario, lacking in self._lacking.items():
            sizes |= dict.fromkeys(lacking, self._first_size[scenario])
        return sizes

    def passed_over(self) -> Iterator[Submission]:
        """Yield the submissions of the agents that were not chosen."""
        return (submission for submission in self._source if not self.covers(submission.id))

    def criteria(self) -> Iterator[tuple[SubmissionId, tuple[str, ...]]]:
        """Yield each submission's id and criterion names, if the source has `keep_criteria`."""
        lacking = dict(self._lacking)
        for name, criteria in self._source.criteria.items():
            for missing in lacking.pop(name.scenario, ()):
                yield missing, criteria
            if self.covers(name):
                yield name, criteria

    def __iter__(self) -> Iterator[Submission]:
        lacking = dict(self._lacking)
        for submission in self._source:
            for missing in lacking.pop(submission.id.scenario, ()):
                yield Submission(
                    id=missing, rubric=submission.rubric, files=None, tags=submission.tags
                )
            if self.covers(submission.id):
                yield submission
