"""Run the user's agents on each scenario, and leave their work where `batch` reads it."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from judge.api.options import PathLike
from judge.api.session import require_writable
from judge.config import load_settings
from judge.core.errors import InputError, check_names
from judge.core.notices import Listener
from judge.core.submission import Execution, Names, SubmissionId, as_names
from judge.core.text import duration, some_of
from judge.evidence.walk import FileRules
from judge.features.agents.job import NoResult, Runner, keys_for
from judge.features.agents.named_files import INTERPRETER, NamedFiles, relative_paths_in
from judge.features.agents.plan import AttemptPlan, RunRequest
from judge.llm.cache import default_folder
from judge.rubrics.remarks import RubricRemarks
from judge.rubrics.scenarios import RubricFolder, nearest_rubrics, scenario_folder, short_path
from judge.rubrics.tasks import Task, load_task
from judge.sources.folders.executions import stderr_path
from judge.sources.folders.no_result import names

DEFAULT_TIMEOUT = 3_600

_FOLDER_NAME = re.compile(r'[^\s._/\\:*?"<>|][^\0-\x1f/\\:*?"<>|]{0,99}')


@dataclass(frozen=True, kw_only=True)
class RunCounts:
    """Counts of how the attempts of one `run` ended. Existing attempts count as `skipped`.

    >>> import judge
    >>> judge.run("runs/june", agent={"echo": "cat"}, dry_run=True).planned
    5
    """

    finished: int = 0
    crashed: int = 0
    timed_out: int = 0
    unresolved: int = 0
    """The attempts that gave no result: the command did not start, or its provider stopped it."""
    skipped: int = 0
    planned: int = 0
    """The attempts to make or to replace. A dry run counts them, and makes none."""


def run(
    run: PathLike,
    *,
    agent: Mapping[str, str] | str | Iterable[str],
    rubrics: PathLike | None = None,
    scenario: Names = None,
    trials: int = 1,
    jobs: int = 1,
    timeout: float = DEFAULT_TIMEOUT,
    retry_failed: bool = False,
    again: bool = False,
    dry_run: bool = False,
    config: PathLike | None = None,
    listener: Listener | None = None,
) -> RunCounts:
    """Run each agent's shell command once for each scenario and trial that `run` lacks.

    `agent` maps names to commands, or lists `NAME=COMMAND`. The commands are not sandboxed. If an
    existing attempt's command, files or task have changed, this raises `InputError`, unless `again`
    is set, in which case the attempt is made again.

    >>> import judge
    >>> judge.run("runs/june", agent={"echo": "cat > answer.md"}, scenario="audit-log").finished
    1
    """
    folder, listener = Path(run).expanduser(), listener or Listener()
    for flag, value in (("--trials", trials), ("--jobs", jobs), ("--timeout", timeout)):
        if not value > 0:
            raise InputError(f"{flag} must be above 0.")
    commands = _commands(agent)
    settings = load_settings(folder, Path(config) if config else None, {"rubrics": rubrics})
    root = _rubrics_of(folder, settings.rubrics)
    scenarios = RubricFolder(root, FileRules())
    tasks = _tasks(scenarios, as_names(scenario), listener)
    _refuse_relative_scripts(commands, tasks.values())
    for name in commands:
        require_writable(folder / name, "Choose another RUN.")
    own = [scenario_folder(scenarios.path_of(name)) for name in scenarios.distinct_scenarios]
    named = NamedFiles(commands, folder, [*own, settings.cache_dir or default_folder()])
    plan = AttemptPlan(RunRequest(folder, commands, tasks, trials, retry_failed, again), named)
    listener.note(f"Rubrics: {short_path(root)}")
    relative = _about_relative_paths(commands, tasks.values())
    for warning in (*relative, *named.warnings(), *plan.warnings()):
        listener.warn(warning)
    states = Counter(skipped=len(plan.kept))
    if dry_run:
        for job in plan.jobs:
            listener.note(f"Would run {job.name}")
    else:
        plan.save()
        keys = keys_for(commands.values(), settings.api_key_env)
        states.update(_execute(plan, keys, jobs, timeout, listener))
    return RunCounts(**states, planned=len(plan.jobs))


def _commands(agents: Mapping[str, str] | str | Iterable[str]) -> dict[str, str]:
    """Map each agent's name to its command, and check that each name is a valid folder name."""
    if isinstance(agents, Mapping):
        pairs = list(agents.items())
    else:
        parts = (agent.partition("=") for agent in as_names(agents))
        pairs = [(name, command) for name, _, command in parts]
    if not pairs or not all(command.strip() for _, command in pairs):
        raise InputError("Give each agent a name and a command, as in --agent mine='my-agent -q'.")
    for name, _ in pairs:
        if not _FOLDER_NAME.fullmatch(name) or name != name.strip():
            raise InputError(
                f"An agent can't be called {name!r}, since the name is its folder's. Use letters, "
                "digits and dashes, as in --agent mine='my-agent -q'."
            )
    if len({name.casefold() for name, _ in pairs}) < len(pairs):
        raise InputError("Two agents have the same name. Give each its own.")
    return dict(pairs)


def _rubrics_of(run: Path, named: Path | None) -> Path:
    """Find the folder of scenarios."""
    root = named or nearest_rubrics(run)
    if root is None:
        raise InputError(
            f"There is no rubrics/ or evals/ above {run} or in the working folder. Give --rubrics "
            "the folder of scenarios."
        )
    if run.resolve().is_relative_to(root.resolve()):
        raise InputError(
            f"{run} is in the folder of rubrics, where an agent's file could be taken for one. "
            "RUN is the folder to be made, such as runs/first."
        )
    return root


def _tasks(folder: RubricFolder, chosen: list[str], listener: Listener) -> dict[str, Task]:
    """Load the tasks of the chosen scenarios, or of all if none is chosen."""
    if not folder.scenarios:
        raise InputError(
            f"{folder.root} holds no scenario, such as NAME/criteria.json and task.md."
        )
    check_names("scenario", chosen, folder.scenarios)
    tasks, problems, remarks = {}, [], RubricRemarks()
    for scenario in sorted(set(chosen or folder.distinct_scenarios)):
        try:
            # A broken rubric is found before any agent is paid for.
            remarks.add(scenario, folder.load(scenario))
            if scenario.startswith((".", "_")):
                raise InputError(f"A run passes over a folder called {scenario}. Rename it.")
            tasks[scenario] = load_task(folder.path_of(scenario))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError.listing(problems)
    remarks.tell(listener)
    for scenario, task in tasks.items():
        if task.not_extracted:
            files = some_of(list(task.not_extracted))
            listener.warn(f"{scenario}: in the task's text, but not made into files: {files}")
    return tasks


def _refuse_relative_scripts(commands: Mapping[str, str], tasks: Iterable[Task]) -> None:
    """Raise InputError if a command runs one of the user's scripts by a relative path.

    Agents start in another folder, so every attempt would crash.
    """
    given = {Path(name) for task in tasks for name in task.embedded}
    for name, command in commands.items():
        try:
            program, argument, *_ = [*shlex.split(command), "", ""]
        except ValueError:  # the shell will say what is wrong
            continue
        if INTERPRETER.fullmatch(program) and not Path(program).is_file():
            script = argument
        elif "/" in program:
            script = program
        else:
            continue
        path = Path(script)
        if path.is_absolute() or path in given or path.parts[:1] == ("inputs",):
            continue
        if len(script) < 255 and path.is_file():
            raise InputError(
                f"{name} starts in a fresh folder, where there is no {script}. Give its full path: "
                f"{shlex.quote(str(path.absolute()))}"
            )


def _about_relative_paths(commands: Mapping[str, str], tasks: Collection[Task]) -> Iterator[str]:
    """Yield a warning for each relative path that exists for the user but not for the agent."""
    for name, command in commands.items():
        for path in relative_paths_in(command):
            # A file that the task names may be one that the agent writes.
            is_file = Path(path).is_file()
            if not all(t.provides(path) or (is_file and names(t.text, path)) for t in tasks):
                yield (
                    f"{name} starts in a fresh folder, where there is no {path}. If its command "
                    f"means yours, give the full path: {shlex.quote(str(Path(path).resolve()))}"
                )


def _execute(
    plan: AttemptPlan, keys: dict[str, str], jobs: int, timeout: float, listener: Listener
) -> Counter[str]:
    """Make the planned attempts, `jobs` at a time, and count them by how they ended."""
    states = Counter[str]()
    if not plan.jobs:
        return states
    listener.progress("Running", 0, len(plan.jobs))
    with closing(Runner(plan, keys, timeout)) as runner, closing(runner.make_all(jobs)) as made:
        for name, outcome in made:
            if outcome is None:
                states["skipped"] += 1
            elif isinstance(outcome, NoResult):
                states["unresolved"] += 1
                listener.warn(f"{name} gave no result: {outcome.reason} See {outcome.kept_in}")
            else:
                states[outcome.state] += 1
                if outcome.state != "finished":
                    listener.warn(_about_failure(plan.request.run, name, outcome))
            listener.progress("Running", states.total(), len(plan.jobs))
    if runner.written:
        listener.note(
            "Taken as written by the agents, for having changed while they ran: "
            + some_of(sorted(runner.written))
        )
    return states


def _about_failure(run: Path, name: SubmissionId, execution: Execution) -> str:
    if execution.state == "timed_out":
        return f"{name} timed out after {duration(execution.seconds)}."
    code = "" if execution.exit_code is None else f" with exit code {execution.exit_code}"
    return f"{name} crashed{code}. Its standard error is in {stderr_path(run, name)}"
