"""A Harbor job, or a folder of jobs: which trials belong to which agent and scenario."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from judge.core.errors import InputError
from judge.core.text import file_name
from judge.loading.tools.attempt import Attempt, ToolResults
from judge.loading.tools.harbor_trial import Trial, is_trial, read_trial, to_attempt
from judge.loading.tools.naming import differing_keys, with_settings
from judge.loading.tools.reading import entries, is_file, is_folder, left_out, opening

# These are in the agent's name already, or don't change what it does.
_NOT_SETTINGS = {
    *("name", "model_name", "kwargs", "model_api_key_name"),
    *("n_concurrent", "concurrency_group", "include_logs", "exclude_logs"),
}


def recognise(path: Path) -> ToolResults | None:
    if not path.is_dir():
        return None
    if _holds_trials(path):
        return Jobs(path, [path])
    jobs = [folder for folder in entries(path) if _is_job(folder)]
    return Jobs(path, jobs) if jobs else None


def _holds_trials(folder: Path) -> bool:
    return any(map(is_trial, entries(folder)))


def _is_job(folder: Path) -> bool:
    described = is_file(folder / "config.json") or is_file(folder / "result.json")
    return is_folder(folder) and described and _holds_trials(folder)


class Jobs(ToolResults):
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
                scenario = f"{task}/{file_name(step)}" if step else task
                yield to_attempt(trial, step, agent, scenario, _tags(trial))

    def _notes(self) -> list[str]:
        notes = []
        if self._jobs != [self.path]:
            others = [path for path in entries(self.path) if path not in self._jobs]
            notes += [left_out(path, "a job with trials") for path in others if path.is_dir()]
        for job in self._jobs:
            folders = [path for path in entries(job) if path.is_dir()]
            others = [path for path in folders if not is_trial(path)]
            notes += [left_out(path, "a trial") for path in others]
            result = opening(job / "result.json") if is_file(job / "result.json") else None
            planned = result.get("n_total_trials") if isinstance(result, dict) else None
            found = len(folders) - len(others)
            if isinstance(planned, int) and planned > found:
                notes.append(f"{job} holds only {found:,} of its {planned:,} trials.")
        return notes


def _trials(job: Path) -> list[Trial]:
    trials = [read_trial(folder) for folder in entries(job) if is_trial(folder)]
    return sorted(trials, key=lambda trial: trial.result.started_at if trial.result else "~")


def _steps(trial: Trial) -> list[str]:
    folder = trial.folder / "steps"
    return [step.name for step in entries(folder) if is_folder(step)] if is_folder(folder) else []


def _job_name(trial: Trial) -> str:
    return file_name(trial.folder.parent.resolve().name)


def _tags(trial: Trial) -> dict[str, str]:
    tags = {"job": _job_name(trial), "dataset": trial.config.task.source}
    return {key: value for key, value in tags.items() if value}


def _task_names(trials: list[Trial]) -> list[str]:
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


def _agent_names(trials: list[Trial], tasks: list[str]) -> list[str]:
    """Agent and model; then any settings that differ; then the job, if two ran the same task."""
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


def _as_configured(trial: Trial) -> str:
    agent = trial.config.agent
    return _joined(_configured_name(trial), agent.get("model_name"))


def _configured_name(trial: Trial) -> Any:
    return trial.config.agent.get("name") or trial.config.agent.get("import_path") or "oracle"


def _as_reported(trial: Trial) -> str:
    assert trial.result is not None
    info = trial.result.agent_info
    model = trial.config.agent.get("model_name")
    model = model or _joined(info.model_info.provider, info.model_info.name)
    return _joined(info.name or _configured_name(trial), model)


def _joined(*parts: Any) -> str:
    return "/".join(str(part) for part in parts if part)


def _settings(trial: Trial) -> dict[str, Any]:
    config = trial.config
    settings = {
        **{key: value for key, value in config.agent.items() if key not in _NOT_SETTINGS},
        "instructions": config.extra_instruction_paths + config.extra_instructions,
    }
    # Versions of Harbor differ in which empty defaults they write.
    settings = {key: value for key, value in settings.items() if value}
    kwargs = config.agent.get("kwargs")
    return settings | kwargs if isinstance(kwargs, dict) else settings
