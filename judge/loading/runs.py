"""Pair each submission of a run with its rubric, and report every problem at once."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from judge.config import Settings, folders_near
from judge.core.errors import InputError, check_names
from judge.core.listener import Listener
from judge.core.rubric import Rubric
from judge.core.submission import Submission, SubmissionId
from judge.core.text import plural, some_of
from judge.loading.checklists import RubricError
from judge.loading.files import FileRules
from judge.loading.layouts import EXPECTED, find_submissions
from judge.loading.rubrics import RubricFolder
from judge.loading.workspaces import SavedCriteria


@dataclass(frozen=True, kw_only=True)
class Job:
    submission: Submission
    rubric: Rubric


def load_run(
    run: Path,
    settings: Settings,
    rules: FileRules,
    agents: Collection[str],
    scenarios: Collection[str],
    listener: Listener,
) -> list[Job]:
    root = settings.rubrics or _nearest_rubrics(run)
    folder = RubricFolder(root, rules) if root else None
    found = find_submissions(
        run, settings.layout, lambda name: folder is not None and name in folder, listener.warn
    )
    if not found:
        match = f" that match {settings.layout!r}" if settings.layout else ""
        raise InputError(f"{run}: no submissions found{match}. {EXPECTED}")
    all_agents = sorted({submission.id.agent for submission in found})
    check_names("agent", agents, all_agents)
    check_names("scenario", scenarios, {submission.id.scenario for submission in found})
    found = [s for s in found if not scenarios or s.id.scenario in scenarios]

    saved: dict[SubmissionId, Rubric] = {}
    named = folder is not None and any(s.id.scenario in folder for s in found)
    if not (settings.rubrics or named) and (settings.layout or found[0].in_workspace):
        saved = _saved_rubrics(run, found, listener)
    if saved:
        by_scenario = {name.scenario: rubric for name, rubric in reversed(saved.items())}
    elif folder is not None and (named or scenarios):
        by_scenario = _folder_rubrics(folder, found)
        listener.note(f"Rubrics: {shown(folder.root)}")
    else:
        raise _nothing_matches(run, folder, found)

    present = {submission.id[:2] for submission in found}
    found += [
        Submission(id=SubmissionId(agent, scenario, 1), path=None)
        for agent in all_agents
        for scenario in by_scenario
        if (agent, scenario) not in present
    ]
    return [
        Job(submission=s, rubric=saved.get(s.id) or by_scenario[s.id.scenario])
        for s in sorted(found, key=lambda submission: submission.id)
        if not agents or s.id.agent in agents
    ]


def shown(path: Path) -> Path:
    """`path` as short as it can be written from the working folder."""
    path = path.absolute()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _nearest_rubrics(run: Path) -> Path | None:
    return next((f / "rubrics" for f in folders_near(run) if (f / "rubrics").is_dir()), None)


def _folder_rubrics(folder: RubricFolder, found: Iterable[Submission]) -> dict[str, Rubric]:
    rubrics, problems = {}, []
    for scenario in sorted({submission.id.scenario for submission in found}):
        try:
            rubrics[scenario] = folder.load(scenario)
        except InputError as error:
            problems += error.lines if isinstance(error, RubricError) else [str(error)]
    if problems:
        raise InputError.listing(problems)
    return rubrics


def _saved_rubrics(
    run: Path, found: list[Submission], listener: Listener
) -> dict[SubmissionId, Rubric]:
    saved, rubrics, kinds, problems = SavedCriteria(run), {}, set(), []
    for submission in found:
        try:
            if result := saved.find(submission):
                rubrics[submission.id] = result[0]
                kinds.add(result[1])
        except RubricError as error:
            problems += error.lines
    if not problems and (rubrics or found[0].in_workspace):
        problems = [
            f"{run}: no criteria for {scenario!r} in an eval_metadata.json, a grading.json, or an "
            "evals.json with the same prompt. Add `assertions` to its eval_metadata.json, or "
            "use --rubrics."
            for scenario in sorted({s.id.scenario for s in found} - {n.scenario for n in rubrics})
        ]
    if problems:
        raise InputError.listing(problems)
    if rubrics:
        listener.note(f"Rubrics: saved with the run, in {' and '.join(sorted(kinds))}")
    first: dict[str, Rubric] = {}
    if uneven := {
        name.scenario
        for name, rubric in rubrics.items()
        if first.setdefault(name.scenario, rubric).criteria != rubric.criteria
    }:
        listener.warn(
            f"The saved criteria differ between submissions in {some_of(sorted(uneven))}. "
            "Each is judged by its own; --rubrics gives all the same."
        )
    return rubrics


def _nothing_matches(run: Path, folder: RubricFolder | None, found: list[Submission]) -> InputError:
    agents = sorted({submission.id.agent for submission in found})
    scenarios = sorted({submission.id.scenario for submission in found})
    seen = (
        f"{run} reads as {plural(len(agents), 'agent')} ({some_of(agents)}) on "
        f"{plural(len(scenarios), 'scenario')} ({some_of(scenarios)})"
    )
    if folder is None:
        cause = "but no rubrics/ folder is above it or in the working folder. Use --rubrics."
    else:
        cause = "but no scenario has a rubric."
        if any(agent in folder for agent in agents):
            cause += f" The folder is one level too low: try {run.absolute().parent}"
        elif inner := [
            s.path.parent
            for s in found
            if s.path and s.path.is_dir()
            if any(p.stem in folder or p.name in folder for p in s.path.iterdir())
        ]:
            cause += f" The folder is one level too high: try {inner[0]}"
        else:
            try:
                folder.load(scenarios[0])
            except InputError as error:
                cause += f"\nFor example, {error}"
    return InputError(f"{seen}, {cause}\n{EXPECTED}")
