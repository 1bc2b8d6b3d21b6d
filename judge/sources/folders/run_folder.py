"""Read a run folder's submissions as attempts, and find the rubrics that go with them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from judge.core.errors import InputError
from judge.core.files import Gap
from judge.core.notices import Code, Listener
from judge.core.rubric import Rubric
from judge.core.submission import ChangedSince, Execution, Submission, SubmissionId
from judge.core.text import file_name, plural, some_of
from judge.rubrics.checklists import RubricError
from judge.rubrics.scenarios import (
    RubricFolder,
    is_folder_of_scenarios,
    is_harbor_task,
    load_rubric,
    nearest_rubrics,
    short_path,
)
from judge.rubrics.tasks import Task, read_task
from judge.sources.attempt import Attempt, OnDisk
from judge.sources.folders import executions
from judge.sources.folders.layouts import EXPECTED, SubmissionPlace, find_places
from judge.sources.folders.no_result import attempts_without_result
from judge.sources.folders.saved_criteria import SavedCriteria
from judge.sources.source_reader import Counts, InvalidAttempt, ReadOptions, SourceReader

_CHANGED_SINCE = {
    "task": "Made for another task, and so unresolved",
    "inputs": "Made with other inputs than the rubric now has, and so no gate passes on them",
}


class FolderReader(SourceReader):
    """Reads a folder in which each submission is a folder or a file of its own."""

    kind = "folder"

    def __init__(self, run: Path, options: ReadOptions) -> None:
        super().__init__(options)
        self._run, self.title = run, "`judge run`"
        root = options.settings.rubrics or nearest_rubrics(run)
        self._rubrics = RubricFolder(root, options.rules) if root else None
        is_one = root is not None and (root.is_file() or is_harbor_task(root))
        self._for_all = load_rubric(root, options.rules) if root and is_one else None
        self._broken_rubrics: dict[str, InputError] = {}
        places = self._find_places()
        self._no_result = self._find_attempts_without_result(places)
        places = [place for place in places if place.id not in self._no_result]
        places += [SubmissionPlace(name, str(run / str(name))) for name in self._no_result]
        if not places:
            _refuse_scenarios(run)
            layout = options.settings.layout
            match = f" that match {layout!r}" if layout else ""
            raise InputError(f"{run}: no submissions found{match}. {EXPECTED}")
        chosen = [place for place in places if options.includes(place.id.scenario)]
        self._saved = self._choose_rubrics(chosen) if chosen else {}
        # Sort by scenario, so that each rubric is loaded once, and the agents of an interrupted run
        # can still be compared.
        self._places = sorted(places, key=lambda place: (place.id.scenario, place.id))
        chosen = [place for place in self._places if options.includes(place.id.scenario)]
        chosen = [place for place in chosen if place.id not in self._no_result]
        self.folders = {place.id: place.location for place in chosen}
        self._outputs_only = places[0].outputs_only
        self._executions = _executions(run, chosen)
        self._changed_since = dict(self._find_attempts_at_other_tasks())

    def __iter__(self) -> Iterator[Attempt]:
        for place in self._places:
            yield Attempt(
                agent=place.id.agent,
                scenario=place.id.scenario,
                trial=place.id.trial,
                output=None if place.id in self._no_result else _output(place),
                failure=self._no_result.get(place.id),
                gaps=[_beside_the_trials(name) for name in place.beside],
                place=place.location,
            )

    def rubric_of(self, attempt: Attempt) -> Rubric:
        """Return the criteria that were saved with the attempt, or else its scenario's rubric."""
        scenario = attempt.scenario
        assert scenario is not None
        assert attempt.trial is not None
        if self._for_all:
            return self._for_all
        if self._saved:
            return self._saved[SubmissionId(attempt.agent, scenario, attempt.trial)]
        assert self._rubrics is not None
        if scenario not in self._broken_rubrics:
            try:
                return self._rubrics.load(scenario)
            except InputError as error:
                self._broken_rubrics[scenario] = error  # so as not to load it for each attempt
        raise self._broken_rubrics[scenario].with_traceback(None)

    def describe_duplicate(self, name: SubmissionId, first_place: str) -> str:
        paths = self._paths_by_id[name]
        return (
            f"{name} is in {len(paths)} places: {', '.join(paths)}. Keep one, or put the files "
            "of one submission in one folder."
        )

    def describe_problems(self, invalid: Sequence[InvalidAttempt]) -> list[str]:
        """List the problems as they are, since each already names its file."""
        return [line for attempt in invalid for line in attempt.lines]

    def announce(self, counts: Counts) -> None:
        if self._rubrics is not None and not self._saved:
            scope = ", for every scenario" if self._for_all else ""
            self.options.listener.note(f"Rubrics: {short_path(self._rubrics.root)}{scope}")
        lacking = [name for name in self._no_result if self.options.includes(name.scenario)]
        if lacking:
            self.options.listener.warn(
                f"No result, and so unresolved: {some_of(list(map(str, lacking)), 10)}. Run "
                "`judge run` again. To drop an attempt that you no longer want, delete its work "
                f"and any plan such as {executions.plan_path(self._run, lacking[0])}"
            )
        for what, heading in _CHANGED_SINCE.items():
            if names := [name for name, changed in self._changed_since.items() if changed == what]:
                scenarios = some_of(sorted({name.scenario for name in names}))
                attempts = plural(len(names), "attempt")
                self.options.listener.warn(f"{heading}: {attempts} at {scenarios}.")

    def complete(self, submission: Submission) -> Submission:
        """Add the records of `judge run` to the submission, if `judge run` produced it."""
        name = submission.id
        execution = self._executions.get(name)
        return replace(
            submission,
            outputs_only=self._outputs_only,
            execution=execution,
            given=executions.read_given(self._run, name) if execution else None,
            named=self._users_files(name) if execution else None,
            changed_since=self._changed_since.get(name),
        )

    def _users_files(self, name: SubmissionId) -> dict[str, str]:
        """Map each file that the command line mentions, and no agent wrote, to its fingerprint."""
        named = executions.read_named(self._run, name)
        files = named.files.items() if named else ()
        return {path: mark for path, mark in files if mark and path not in self._written}

    @cached_property
    def _written(self) -> set[str]:
        return {path for one in executions.read_plan(self._run).values() for path in one.written}

    def _find_attempts_at_other_tasks(self) -> Iterator[tuple[SubmissionId, ChangedSince]]:
        """Yield (id, what changed) for each attempt whose task or inputs have since changed."""
        for scenario, names in groupby(self._executions, lambda name: name.scenario):
            task = self._task_of(scenario)
            for name in names:
                if task and (what := task.changed_since(self._executions[name])):
                    yield name, what

    def _task_of(self, scenario: str) -> Task | None:
        """Return the task that goes with a scenario's rubric, or None if it has none of its own."""
        if self._rubrics is None or self._saved or scenario not in self._rubrics:
            return None
        rubric = self._rubrics.root if self._for_all else self._rubrics.path_of(scenario)
        return read_task(rubric)

    @cached_property
    def _paths_by_id(self) -> dict[SubmissionId, list[str]]:
        paths = defaultdict(list)
        for place in self._places:
            paths[place.id].append(place.location)
        return paths

    def _has_rubric(self, scenario: str) -> bool:
        return self._rubrics is not None and scenario in self._rubrics

    def _find_places(self) -> list[SubmissionPlace]:
        run, layout, listener = self._run, self.options.settings.layout, self.options.listener
        places = find_places(
            run, layout, self._has_rubric, lambda notice: listener.warn(str(notice))
        )
        if self._rubrics is not None:
            places = _outside_the_rubrics(run, places, self._rubrics.root)
        return places

    def _find_attempts_without_result(
        self, places: list[SubmissionPlace]
    ) -> dict[SubmissionId, str]:
        """Map each attempt of `judge run` that has no result to the reason why."""
        reasons = attempts_without_result(self._run, places)
        planned, found = {name.scenario for name in reasons}, {p.id.scenario for p in places}
        # A scenario whose rubric was deleted is no longer wanted, and could not be scored.
        gone = {scenario for scenario in planned - found if not self._has_rubric(scenario)}
        if gone and gone != planned | found and not self._for_all:
            self.options.listener.warn(
                f"Planned, but left out for having no work and no rubric: {some_of(sorted(gone))}"
            )
            return {name: why for name, why in reasons.items() if name.scenario not in gone}
        return reasons

    def _choose_rubrics(self, places: list[SubmissionPlace]) -> dict[SubmissionId, Rubric]:
        """Return each submission's saved rubric, or {} if a rubric file or folder is used."""
        if self._for_all:
            self._refuse_other_scenarios_task({place.id.scenario for place in places})
            return {}
        settings = self.options.settings
        any_has_rubric = any(self._has_rubric(place.id.scenario) for place in places)
        may_have_saved = settings.layout or places[0].outputs_only
        if may_have_saved and not (settings.rubrics or any_has_rubric):
            saved = _saved_rubrics(self._run, places, self.options.listener)
            if saved:
                return saved
        if self._rubrics is None or not (any_has_rubric or self.options.scenarios):
            _refuse_scenarios(self._run)
            raise _nothing_matches(self._run, self._rubrics, places)
        return {}

    def _refuse_other_scenarios_task(self, scenarios: set[str]) -> None:
        """Raise an InputError if the one rubric for all scenarios has one scenario's task."""
        assert self._rubrics is not None
        assert self._for_all is not None
        own = sorted(filter(self._has_rubric, scenarios))
        if self._for_all.task and own and (others := sorted(scenarios - set(own))):
            raise InputError(
                f"{self._rubrics.root} comes with the task of {own[0]!r}, and so can't judge "
                f"{some_of(others)}. Add --scenario {shlex.quote(own[0])}, or give --rubrics a "
                "copy of the rubric that has no task beside it."
            )


def _beside_the_trials(name: str) -> Gap:
    return Gap(file=f"../{name}", reason="beside the trials", code=Code.NOT_HANDED_IN, told="user")


def _outside_the_rubrics(
    run: Path, places: list[SubmissionPlace], rubrics: Path
) -> list[SubmissionPlace]:
    """Drop the submissions that are inside the rubrics folder, if that folder is in the run."""
    if not rubrics.resolve().is_relative_to(run.resolve()) or rubrics.samefile(run):
        return places
    return [place for place in places if not place.path.resolve().is_relative_to(rubrics.resolve())]


def _refuse_scenarios(run: Path) -> None:
    """Raise a helpful error if the user gave the folder of rubrics as the run."""
    if is_folder_of_scenarios(run):
        raise InputError(
            f"{run} holds rubrics and tasks, not agents' work. To have your agent do them:\n"
            f"    judge run runs/first --rubrics {shlex.quote(str(run))} --agent NAME=COMMAND\n"
            "To score work that you have, give its folder, and this one as --rubrics."
        )


def _executions(run: Path, places: list[SubmissionPlace]) -> dict[SubmissionId, Execution]:
    """Read the records of the submissions that `judge run` made."""
    agents = {place.id.agent for place in places}
    recorded = {agent for agent in agents if (run / agent / executions.FOLDER).is_dir()}
    names = [place.id for place in places if place.id.agent in recorded]
    return {name: found for name in names if (found := executions.read_execution(run, name))}


def _output(place: SubmissionPlace) -> OnDisk:
    """Return a submission's folder, or its one file under a name that hides the agent's."""
    path = place.path
    if path.is_dir() and not path.is_symlink():
        return OnDisk(path)
    name, (agent, scenario, _) = file_name(path.name), place.id
    if re.search(rf"(?<![^\W_]){re.escape(agent)}(?![^\W_])", name.replace(scenario, "", 1)):
        name = "output" + path.suffix  # judging is blind
    return OnDisk(path, name)


def _saved_rubrics(
    run: Path, places: list[SubmissionPlace], listener: Listener
) -> dict[SubmissionId, Rubric]:
    """Map each submission to the rubric that was saved with it, or return {} if none has one.

    A submission without its own rubric gets the first one that was found for its scenario.
    """
    saved, rubrics, kinds, problems = SavedCriteria(run), {}, set(), []
    for place in places:
        try:
            if result := saved.find(place):
                rubrics[place.id] = result[0]
                kinds.add(result[1])
        except RubricError as error:
            problems += error.lines
    if not problems and (rubrics or places[0].outputs_only):
        problems = [
            f"{run}: no criteria for {scenario!r} in an eval_metadata.json, a grading.json, or an "
            "evals.json with the same prompt. Add `assertions` to its eval_metadata.json, or "
            "use --rubrics."
            for scenario in sorted({p.id.scenario for p in places} - {n.scenario for n in rubrics})
        ]
    if problems:
        raise InputError.listing(problems)
    if not rubrics:
        return {}
    listener.note(f"Rubrics: saved with the run, in {' and '.join(sorted(kinds))}")
    first: dict[str, Rubric] = {}
    uneven = set()
    for name, rubric in rubrics.items():
        if first.setdefault(name.scenario, rubric).criteria != rubric.criteria:
            uneven.add(name.scenario)
    if uneven:
        listener.warn(
            f"The saved criteria differ between submissions in {some_of(sorted(uneven))}. "
            "Each is judged by its own; --rubrics gives all the same."
        )
    return {place.id: rubrics.get(place.id) or first[place.id.scenario] for place in places}


def _nothing_matches(
    run: Path, folder: RubricFolder | None, places: list[SubmissionPlace]
) -> InputError:
    """Return the error for a run in which no scenario has a rubric, with the likely cause."""
    agents = sorted({place.id.agent for place in places})
    scenarios = sorted({place.id.scenario for place in places})
    seen = (
        f"{run} reads as {plural(len(agents), 'agent')} ({some_of(agents)}) on "
        f"{plural(len(scenarios), 'scenario')} ({some_of(scenarios)})"
    )
    if folder is None:
        cause = "but no rubrics/ or evals/ is above it or in the working folder. Use --rubrics."
    else:
        cause = "but no scenario has a rubric."
        if any(agent in folder for agent in agents):
            cause += f" The folder is one level too low: try {run.absolute().parent}"
        elif inner := [
            place.path.parent
            for place in places
            if place.path.is_dir()
            if any(p.stem in folder or p.name in folder for p in place.path.iterdir())
        ]:
            cause += f" The folder is one level too high: try {inner[0]}"
        else:
            try:
                folder.load(scenarios[0])
            except InputError as error:
                cause += f"\nFor example, {error}"
    return InputError(f"{seen}, {cause}\n{EXPECTED}")
