"""Read Harbor's jobs: which agent ran which task, what it left, and whether it can be judged."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import compress, cycle, islice, product
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import Field

from judge.core.errors import InputError
from judge.core.notices import Notice, Notify, how_judged, not_read
from judge.core.text import file_name, some_of
from judge.formats.logs.outages import described, is_from_provider
from judge.sources.attempt import Attempt, OnDisk
from judge.sources.importers.harbor_logs import files_below, find_logs, outage_in
from judge.sources.importers.metadata import differing_keys, shortened, with_settings
from judge.sources.importers.result_files import (
    ToolRecord,
    entries,
    has_keys,
    is_file,
    is_folder,
    left_out_notice,
    load,
    parse_start,
    validated,
)
from judge.sources.importers.tool_results import ToolResults

# These errors are the agent's own doing, so what it left is its answer.
_AGENTS_OWN_ERRORS = {
    *("AgentTimeoutError", "NonZeroAgentExitCodeError"),
    *("ContextWindowExceededError", "ContextLengthExceededError"),
    *("OutputTokenExceededError", "OutputLengthExceededError"),
    *("AgentSafetyRefusalError", "ContentPolicyViolationError"),
}
_VERIFIER_ERROR = re.compile(r"Verifier|RewardFile|AddTestsDir")
_NOT_STARTED = "The job lacks a trial that it planned, which may be of another task. Resume it."
_MOST_NOT_STARTED = 100_000

# These are in the agent's name already, or don't change what it does.
_NOT_SETTINGS = {
    *("name", "model_name", "kwargs", "model_api_key_name"),
    *("n_concurrent", "concurrency_group", "include_logs", "exclude_logs"),
}


class _Error(ToolRecord):
    exception_type: str
    exception_message: str = ""
    occurred_at: datetime | None = None


class _Timing(ToolRecord):
    started_at: datetime | None = None


class _Outcome(ToolRecord):
    step_name: str = ""
    exception_info: _Error | None = None
    verifier: _Timing = Field(default_factory=_Timing)


class _Task(ToolRecord):
    name: str = ""
    path: str = ""
    source: str = ""


class _Config(ToolRecord):
    task: _Task = Field(default_factory=_Task)
    agent: dict[str, Any] = Field(default_factory=dict)
    extra_instructions: list[Any] = Field(default_factory=list)
    extra_instruction_paths: list[Any] = Field(default_factory=list)


class _Model(ToolRecord):
    name: str = ""
    provider: str = ""


class _Agent(ToolRecord):
    name: str = ""
    model_info: _Model = Field(default_factory=_Model)


class _Result(_Outcome):
    task_name: str = ""
    started_at: str = ""
    config: _Config = Field(default_factory=_Config)
    agent_info: _Agent = Field(default_factory=_Agent)
    step_results: list[_Outcome] = Field(default_factory=list)


@dataclass(frozen=True)
class HarborTrial:
    """The folder of one trial, with its configuration and its result."""

    folder: Path
    config: _Config
    result: _Result | None  # Harbor writes it when the trial ends


def is_trial(folder: Path) -> bool:
    """Return whether a folder holds a Harbor trial."""
    if not is_folder(folder):
        return False
    config, result = folder / "config.json", folder / "result.json"
    if is_file(config) and has_keys(parse_start(config), "task", "trial_name"):
        return True
    return is_file(result) and has_keys(parse_start(result), "task_name", "trial_name")


def read_trial(folder: Path) -> HarborTrial:
    """Read a trial's config.json and result.json, either of which may be missing."""
    config_file, result_file = folder / "config.json", folder / "result.json"
    result = validated(_Result, load(result_file), result_file) if is_file(result_file) else None
    if is_file(config_file):
        return HarborTrial(folder, validated(_Config, load(config_file), config_file), result)
    return HarborTrial(folder, result.config if result else _Config(), result)


def to_attempt(
    trial: HarborTrial, step: str, agent: str, scenario: str, tags: dict[str, str]
) -> Attempt:
    """Return one step of a trial as an attempt. `step` is empty for a single-step task."""
    root = trial.folder / "steps" / step if step else trial.folder
    notices: list[Notice] = []
    log, artifacts, outage = None, None, None
    if not step or (is_folder(root.parent) and is_folder(root)):
        name = trial.result.agent_info.name if trial.result else ""
        log = find_logs(root / "agent", name, notices.append)
        outage = outage_in(root / "agent", name, has_failed=bool(_error(trial, step)))
        artifacts = _artifacts(root / "artifacts", notices.append)
    failure = outage or _failure(trial, step, bool(log or artifacts), notices.append)
    return Attempt(
        place=str(root),
        agent=agent,
        scenario=scenario,
        output=artifacts,
        transcript=log,
        tags=tags,
        failure=failure,
        notices=notices,
    )


def _failure(trial: HarborTrial, step: str, left_work: bool, notify: Notify) -> str | None:
    """Return why the attempt can't be scored, or None if it can."""
    if trial.result is None:
        return "The trial has no result.json, so it did not finish."
    if error := _error(trial, step):
        # Use the last line, since the message starts with the command, which contains the task.
        last_line = error.exception_message.removesuffix("stderr: None").strip().rpartition("\n")[2]
        if is_from_provider(last_line):
            return described(last_line)
        if error.exception_type not in _AGENTS_OWN_ERRORS or not left_work:
            return shortened(f"{error.exception_type}: {error.exception_message}", 200)
        notify(how_judged(f"The agent ended with {error.exception_type}; what it left is judged."))
    if not left_work:
        # The work was done in a container, so an empty folder doesn't show that there was none.
        return "Harbor kept neither a log nor artifacts of this attempt."
    return None


def _error(trial: HarborTrial, step: str) -> _Error | None:
    """Return the error that ended the step before the agent had finished, if one did."""
    if trial.result is None:
        return None
    steps = {outcome.step_name: outcome for outcome in trial.result.step_results}
    outcome = steps.get(step, trial.result)
    if steps and step == list(steps)[-1] and outcome.exception_info is None:
        outcome = trial.result  # an error that ended the whole trial came in its last step
    error = outcome.exception_info
    return error if error and not _came_from_the_verifier(error, outcome) else None


def _came_from_the_verifier(error: _Error, outcome: _Outcome) -> bool:
    """Return whether the error came during Harbor's own grading, after the agent had finished."""
    if _VERIFIER_ERROR.search(error.exception_type):
        return True
    occurred, started = error.occurred_at, outcome.verifier.started_at
    if not occurred or not started or bool(occurred.tzinfo) != bool(started.tzinfo):
        return False
    return occurred >= started


def _artifacts(folder: Path, notify: Notify) -> OnDisk | None:
    """Return the folder of artifacts without Harbor's own files, or None if it holds no work."""
    if folder.is_symlink():
        notify(not_read(f"{folder} is left out: it is a link, which is never followed."))
    if not is_folder(folder):
        return None
    names = files_below(folder)
    not_work = [name for name in names if name.startswith("logs/verifier/")]
    manifest = parse_start(folder / "manifest.json") if is_file(folder / "manifest.json") else None
    if isinstance(manifest, list) and all(has_keys(row, "source", "status") for row in manifest):
        not_work.append("manifest.json")
        if failed := [str(row["source"]) for row in manifest if row["status"] == "failed"]:
            notify(not_read(f"Harbor could not collect {some_of(failed)}."))
    if len(not_work) == len(names):
        return None
    return OnDisk(folder, without=tuple(not_work))


def recognise(path: Path) -> ToolResults | None:
    """Return the results if the folder is a Harbor job or holds some, and else None."""
    if _holds_trials(path):
        return HarborJobs(path, [path])
    jobs = [folder for folder in entries(path) if _is_job(folder)]
    return HarborJobs(path, jobs) if jobs else None


def _holds_trials(folder: Path) -> bool:
    return any(map(is_trial, entries(folder)))


def _is_job(folder: Path) -> bool:
    described = is_file(folder / "config.json") or is_file(folder / "result.json")
    return is_folder(folder) and described and _holds_trials(folder)


class HarborJobs(ToolResults):
    """The trials of one or more Harbor jobs."""

    tool = "Harbor"

    def __init__(self, path: Path, jobs: list[Path]) -> None:
        super().__init__(path)
        self._jobs = jobs

    def _attempts(self) -> Iterator[Attempt]:
        trials = [trial for job in self._jobs for trial in _trials(job)]
        tasks = _task_names(trials)
        agents = _agent_names(trials, tasks)
        steps = defaultdict(set)
        for trial, task in zip(trials, tasks, strict=True):
            steps[task].update(_steps(trial))
        for trial, agent, task in zip(trials, agents, tasks, strict=True):
            for step in sorted(steps[task]) or [""]:
                yield to_attempt(trial, step, agent, _scenario(task, step), _tags(trial))
        for job in self._jobs:
            in_job = [trial.folder.parent == job for trial in trials]
            for agent, task in _never_started(job, list(zip(agents, tasks, strict=True)), in_job):
                for step in sorted(steps[task]) or [""]:
                    name = _scenario(task, step)
                    yield Attempt(place=str(job), agent=agent, scenario=name, failure=_NOT_STARTED)

    def _notices(self) -> list[Notice]:
        notices = []
        if self._jobs != [self.path]:
            others = [path for path in entries(self.path) if path not in self._jobs]
            notices += [
                left_out_notice(path, "a job with trials") for path in others if path.is_dir()
            ]
        for job in self._jobs:
            folders = [path for path in entries(job) if path.is_dir()]
            others = [path for path in folders if not is_trial(path)]
            notices += [left_out_notice(path, "a trial") for path in others]
            planned, found = _planned(job), len(folders) - len(others)
            if planned > found:
                notices.append(not_read(f"{job} holds only {found:,} of its {planned:,} trials."))
        return notices


def _planned(job: Path) -> int:
    """Return the number of trials that the job was to run, or 0 if it doesn't say."""
    result = parse_start(job / "result.json") if is_file(job / "result.json") else None
    planned = result.get("n_total_trials") if isinstance(result, dict) else None
    return planned if isinstance(planned, int) else 0


def _never_started(
    job: Path, names: list[tuple[str, str]], in_job: list[bool]
) -> Iterator[tuple[str, str]]:
    """Yield (agent, task) for each trial that the job planned and has no folder for.

    Harbor doesn't record which trials those were, so they are spread over the pairs that did start.
    `names` has the (agent, task) of the trials of all jobs, and `in_job` says which of them belong
    to this job.
    """
    started = list(compress(names, in_job))
    # A task that only other agents have is reported as missing anyway, so it isn't counted twice.
    expected = product({agent for agent, _ in started}, {task for _, task in names})
    count = _planned(job) - len(started) - len(set(expected) - set(names))
    return islice(cycle(dict.fromkeys(started)), max(0, min(count, _MOST_NOT_STARTED)))


def _scenario(task: str, step: str) -> str:
    return f"{task}/{file_name(step)}" if step else task


def _trials(job: Path) -> list[HarborTrial]:
    trials = [read_trial(folder) for folder in entries(job) if is_trial(folder)]
    return sorted(trials, key=lambda trial: trial.result.started_at if trial.result else "~")


def _steps(trial: HarborTrial) -> list[str]:
    folder = trial.folder / "steps"
    return [step.name for step in entries(folder) if is_folder(step)] if is_folder(folder) else []


def _job_name(trial: HarborTrial) -> str:
    return file_name(trial.folder.parent.resolve().name)


def _tags(trial: HarborTrial) -> dict[str, str]:
    tags = {"job": _job_name(trial), "dataset": trial.config.task.source}
    return {key: value for key, value in tags.items() if value}


def _task_names(trials: list[HarborTrial]) -> list[str]:
    """Name each trial's task, adding its dataset if two datasets in one job use that name."""
    # A task may name itself, which only a finished trial records.
    finished = {t.config.task.path: t.result.task_name for t in trials if t.result}
    finished.pop("", None)
    names = []
    datasets = defaultdict(set)
    for trial in trials:
        task = trial.config.task
        name = (trial.result.task_name if trial.result else "") or task.name
        name = name or finished.get(task.path) or PureWindowsPath(task.path).name
        if not name:
            raise InputError(
                f"{trial.folder}: neither config.json nor result.json names its task. "
                "Restore them, or move the folder out of the job."
            )
        names.append(name)
        datasets[trial.folder.parent, name].add(task.source)
    ambiguous = {name for (_, name), sources in datasets.items() if len(sources) > 1}
    return [
        f"{trial.config.task.source}/{name}".lstrip("/") if name in ambiguous else name
        for trial, name in zip(trials, names, strict=True)
    ]


def _agent_names(trials: list[HarborTrial], tasks: list[str]) -> list[str]:
    """Name each trial's agent after the agent and its model.

    Settings that differ between trials are added. So is the job's name, if two jobs ran the same
    agent on the same task.
    """
    finished = {_as_configured(t): _as_reported(t) for t in trials if t.result}
    plain = [
        _as_reported(t) if t.result else finished.get(_as_configured(t), _as_configured(t))
        for t in trials
    ]
    groups = defaultdict(list)
    for trial, name in zip(trials, plain, strict=True):
        groups[name].append(_settings(trial))
    keys = {name: differing_keys(group) for name, group in groups.items()}
    names = [
        with_settings(name, _settings(trial), keys[name])
        for trial, name in zip(trials, plain, strict=True)
    ]
    jobs = defaultdict(set)
    for trial, name, task in zip(trials, names, tasks, strict=True):
        jobs[name, task].add(trial.folder.parent)
    clashing = {name for (name, _), found in jobs.items() if len(found) > 1}
    return [
        f"{name} ({_job_name(trial)})" if name in clashing else name
        for trial, name in zip(trials, names, strict=True)
    ]


def _as_configured(trial: HarborTrial) -> str:
    agent = trial.config.agent
    return _joined(_configured_name(trial), agent.get("model_name"))


def _configured_name(trial: HarborTrial) -> Any:
    return trial.config.agent.get("name") or trial.config.agent.get("import_path") or "oracle"


def _as_reported(trial: HarborTrial) -> str:
    assert trial.result is not None
    info = trial.result.agent_info
    model = trial.config.agent.get("model_name")
    model = model or _joined(info.model_info.provider, info.model_info.name)
    return _joined(info.name or _configured_name(trial), model)


def _joined(*parts: Any) -> str:
    return "/".join(str(part) for part in parts if part)


def _settings(trial: HarborTrial) -> dict[str, Any]:
    config = trial.config
    settings = {
        **{key: value for key, value in config.agent.items() if key not in _NOT_SETTINGS},
        "instructions": config.extra_instruction_paths + config.extra_instructions,
    }
    # Versions of Harbor differ in which empty defaults they write.
    settings = {key: value for key, value in settings.items() if value}
    kwargs = config.agent.get("kwargs")
    return settings | kwargs if isinstance(kwargs, dict) else settings
