"""Work out which attempts `judge run` has to make, and record that before any agent starts."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from judge.atomic import write_text
from judge.core.errors import InputError
from judge.core.submission import Execution, Named, Planned, SubmissionId
from judge.core.text import digest, some_of
from judge.features.agents.ending import outage_in_logs
from judge.features.agents.named_files import ABSENT, NamedFiles, differences
from judge.rubrics.tasks import Task
from judge.sources.folders import executions
from judge.sources.folders.layouts import trials_of
from judge.sources.folders.no_result import why_kept_is_no_result


def command_hash(command: str) -> str:
    """Return a short digest of a command, which shows later whether it changed."""
    return digest(command)[:8]


def write_record(path: Path, record: BaseModel) -> None:
    """Write one of an attempt's records to `path` as JSON."""
    write_text(path, record.model_dump_json(indent=2) + "\n")


def update_plan(run: Path, name: SubmissionId, **changes: Any) -> None:
    """Add an attempt to the run's plan if it is new, and apply `changes` to its entry."""
    before = executions.read_planned(run, name)
    after = (before or Planned()).model_copy(update=changes)
    if after != before:
        write_record(executions.plan_path(run, name), after)


@dataclass(frozen=True)
class RunRequest:
    """The arguments that the user gave to one `judge run`."""

    run: Path
    commands: Mapping[str, str]
    tasks: Mapping[str, Task]
    trials: int
    retry_failed: bool
    again: bool


@dataclass(frozen=True)
class AgentJob:
    """One attempt that is to be made."""

    name: SubmissionId
    replaces: Execution | None = None
    """The record of the earlier attempt that this one will replace."""


class AttemptPlan:
    """Decides which attempts to make and which existing ones to keep.

    Creating a plan raises InputError if an existing attempt is stale, unless `again` is set.
    """

    def __init__(self, request: RunRequest, named: NamedFiles) -> None:
        self.request, self.named = request, named
        self.jobs: list[AgentJob] = []
        self.kept: list[SubmissionId] = []
        self._run, self._files = request.run, named.of_all()
        self._recorded = executions.read_plan(request.run)
        self._written: dict[str, set[str]] = defaultdict(set)
        """Maps each file that agents wrote to the fingerprints that it had afterwards."""
        for planned in self._recorded.values():
            for path, mark in planned.written.items():
                self._written[path].add(mark)
        self._cut_off = [name for name, planned in self._recorded.items() if planned.running]
        self._written_unseen: dict[str, str] = {}
        self._stale: dict[SubmissionId, str] = {}
        self._no_result: dict[SubmissionId, str] = {}
        self._failed_before = 0
        for scenario in request.tasks:
            for agent in request.commands:
                self._plan_trials(agent, scenario)
        if self._stale and not request.again:
            raise stale_error(self._stale)
        # In this order, a run that is cut short still has every agent on the same scenarios.
        self.jobs.sort(key=lambda job: job.name.trial)
        self._stale_elsewhere = list(self._stale_in_other_scenarios())

    def warnings(self) -> Iterator[str]:
        """Yield warnings about earlier attempts that are left as they are."""
        if self._failed_before:
            yield (
                f"{self._failed_before:,} of the attempts that are kept crashed or timed out. "
                "--retry-failed replaces them."
            )
        if self._stale_elsewhere:
            yield (
                "Stale too, and so unresolved until --again is run on their scenarios: "
                + some_of(list(map(str, self._stale_elsewhere)))
            )

    def save(self) -> None:
        """Add this run's attempts to the plan on disk, so that `batch` knows what is missing."""
        run = self._run
        for job in self.jobs:
            if job.name in self._no_result:
                update_plan(run, job.name, outdated=True, no_result=self._no_result[job.name])
            elif job.name not in self._stale:
                update_plan(run, job.name)
        for name in (*self._stale, *self._stale_elsewhere):
            update_plan(run, name, outdated=True)
        for name in self.kept:
            update_plan(run, name, outdated=False, no_result=None)
            # Earlier versions took no fingerprints, so changes count from now.
            if not executions.named_path(run, name).exists():
                files: dict[str, str | None] = {**self._files[name.agent]}
                write_record(executions.named_path(run, name), Named(files=files))
        for name in self._cut_off if self._written_unseen else ():
            update_plan(run, name, written=self._recorded[name].written | self._written_unseen)

    def what_changed(self, name: SubmissionId, execution: Execution) -> str | None:
        """Name what has changed since an attempt was made, or return None if nothing has."""
        if execution.command_hash != command_hash(self.request.commands[name.agent]):
            return "the command"
        task = self.request.tasks.get(name.scenario)
        if task and task.changed_since(execution):
            return "the task or its inputs"
        return None

    def _plan_trials(self, agent: str, scenario: str) -> None:
        """Decide whether to make, replace or keep each of an agent's trials of a scenario."""
        folder, trials = self._run / agent / scenario, self.request.trials
        present = trials_of(folder)
        if trials > 1 and 1 in present and folder not in (present[1], present[1].parent):
            raise InputError(
                f"To have more trials, move {present[1]} into {folder / 'trial-1'}{os.sep}."
            )
        # Trials beyond those asked for are scored too, so they must not be left stale.
        for trial in sorted({*range(1, trials + 1), *present}):
            name = SubmissionId(agent, scenario, trial)
            execution = executions.read_execution(self._run, name) if trial in present else None
            if trial not in present:
                self.jobs.append(AgentJob(name))
            elif execution and self._must_replace(name, execution, present[trial]):
                self.jobs.append(AgentJob(name, execution))
            elif trial <= trials:
                self.kept.append(name)
                self._failed_before += bool(execution and execution.state != "finished")

    def _must_replace(self, name: SubmissionId, execution: Execution, work: Path) -> bool:
        # An attempt with no fingerprints is from an earlier version, which kept every attempt as a
        # result. So it is checked now.
        if not executions.named_path(self._run, name).exists():
            reason = why_kept_is_no_result(self._run, name, execution, work)
            given = executions.read_given(self._run, name) or {}
            if reason := reason or outage_in_logs(work, given):
                self._no_result[name] = reason
                return True
        is_asked_for = name.trial <= self.request.trials
        if execution.state != "finished" and self.request.retry_failed and is_asked_for:
            return True
        if change := self.what_changed(name, execution) or self._changed_file(name):
            self._stale[name] = change
        return bool(change)

    def _changed_file(self, name: SubmissionId) -> str | None:
        """Return a file that the command names and that the user has changed since an attempt."""
        named = executions.read_named(self._run, name)
        if named is None:
            return None
        for path, mark in sorted(differences(named.files, self._files[name.agent]).items()):
            left = self._written.get(path, ())
            if mark in left or (left and mark == ABSENT):
                continue
            # An agent's writes are not recorded if it is still running, or was killed along with
            # `judge run`. So if an attempt was cut off, it is assumed to have made any change to a
            # new file, or to a file that agents have written before.
            if not (self._cut_off and (left or path not in named.files)):
                return path
            self._written_unseen[path] = mark
        return None

    def _stale_in_other_scenarios(self) -> Iterator[SubmissionId]:
        """Yield the stale attempts in the scenarios that --scenario left out."""
        old_commands = {
            (job.name.agent, job.replaces.command_hash)
            for job in self.jobs
            if job.replaces and job.name in self._stale
        }
        for name in self._recorded:
            if name.agent not in self.request.commands or name.scenario in self.request.tasks:
                continue
            if (execution := executions.read_execution(self._run, name)) is None:
                continue
            if self.what_changed(name, execution) is None:
                if self._changed_file(name):
                    yield name
            # A different command is not enough, since a scenario may always have had its own. The
            # attempt is stale only if its command is one that this run replaces.
            elif (name.agent, execution.command_hash) in old_commands:
                yield name


def stale_error(stale: Mapping[SubmissionId, str]) -> InputError:
    """Build the error for stale attempts. `stale` maps each attempt to what has changed."""
    by_change = defaultdict(list)
    for name, change in stale.items():
        by_change[change].append(str(name))
    lines = (f"- {change} changed: {some_of(names)}\n" for change, names in by_change.items())
    return InputError(
        f"Some attempts in the run are stale:\n{''.join(lines)}"
        "Add --again to make them anew. To keep them, use another agent name or another run."
    )
