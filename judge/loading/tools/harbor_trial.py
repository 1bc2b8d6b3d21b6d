"""One Harbor trial: who ran what, what the agent left, and whether it can be judged."""

import os
import re
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import Field

from judge.core.text import some_of
from judge.loading.tools.attempt import Attempt
from judge.loading.tools.naming import shortened
from judge.loading.tools.reading import (
    Record,
    has_keys,
    is_file,
    is_folder,
    load,
    opening,
    validated,
)

# Endings that are the agent's own doing, so what it left is its answer.
_AGENTS_OWN_ERRORS = {
    *("AgentTimeoutError", "NonZeroAgentExitCodeError"),
    *("ContextWindowExceededError", "ContextLengthExceededError"),
    *("OutputTokenExceededError", "OutputLengthExceededError"),
    *("AgentSafetyRefusalError", "ContentPolicyViolationError"),
}
_VERIFIER_ERROR = re.compile(r"Verifier|RewardFile|AddTestsDir")


class _Error(Record):
    exception_type: str
    exception_message: str = ""
    occurred_at: datetime | None = None


class _Timing(Record):
    started_at: datetime | None = None


class _Outcome(Record):
    step_name: str = ""
    exception_info: _Error | None = None
    verifier: _Timing = Field(default_factory=_Timing)


class _Task(Record):
    name: str = ""
    path: str = ""
    source: str = ""


class _Config(Record):
    task: _Task = Field(default_factory=_Task)
    agent: dict[str, Any] = Field(default_factory=dict)
    extra_instructions: list[Any] = Field(default_factory=list)
    extra_instruction_paths: list[Any] = Field(default_factory=list)


class _Model(Record):
    name: str = ""
    provider: str = ""


class _Agent(Record):
    name: str = ""
    model_info: _Model = Field(default_factory=_Model)


class _Result(_Outcome):
    task_name: str = ""
    started_at: str = ""
    config: _Config = Field(default_factory=_Config)
    agent_info: _Agent = Field(default_factory=_Agent)
    step_results: list[_Outcome] = Field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    folder: Path
    config: _Config
    result: _Result | None  # Harbor writes it when the trial ends


def is_trial(folder: Path) -> bool:
    if not is_folder(folder):
        return False
    config, result = folder / "config.json", folder / "result.json"
    if is_file(config) and has_keys(opening(config), "task", "trial_name"):
        return True
    return is_file(result) and has_keys(opening(result), "task_name", "trial_name")


def read_trial(folder: Path) -> Trial:
    config_file, result_file = folder / "config.json", folder / "result.json"
    result = validated(_Result, load(result_file), result_file) if is_file(result_file) else None
    if is_file(config_file):
        return Trial(folder, validated(_Config, load(config_file), config_file), result)
    return Trial(folder, result.config if result else _Config(), result)


def to_attempt(trial: Trial, step: str, agent: str, scenario: str, tags: dict[str, str]) -> Attempt:
    """`step` names a folder in `steps/`, or is empty for a task of one step."""
    root = trial.folder / "steps" / step if step else trial.folder
    notes: list[str] = []
    log, artifacts = None, None
    not_work: tuple[str, ...] = ()
    if not step or (is_folder(root.parent) and is_folder(root)):
        log = _log(root / "agent", trial, notes)
        artifacts, not_work = _artifacts(root / "artifacts", notes)
    failure = _failure(trial, step, bool(log or artifacts), notes)
    return Attempt(
        place=str(root),
        agent=agent,
        scenario=scenario,
        folder=artifacts,
        not_work=not_work,
        log=log,
        tags=tags,
        failure=failure,
        notes=tuple(notes),
    )


def _failure(trial: Trial, step: str, left_work: bool, notes: list[str]) -> str | None:
    if trial.result is None:
        return "The trial has no result.json, so it did not finish."
    steps = {outcome.step_name: outcome for outcome in trial.result.step_results}
    outcome = steps.get(step, trial.result)
    if steps and step == list(steps)[-1] and outcome.exception_info is None:
        outcome = trial.result  # what ended the whole trial struck in its last step
    error = outcome.exception_info
    if error and not _struck_the_verifier(error, outcome):
        if error.exception_type not in _AGENTS_OWN_ERRORS or not left_work:
            return shortened(f"{error.exception_type}: {error.exception_message}", 200)
        notes.append(f"The agent ended with {error.exception_type}; what it left is judged.")
    if not left_work:
        # The work was done in a container, so an empty folder doesn't show that there was none.
        return "Harbor kept neither a log nor artifacts of this attempt."
    return None


def _struck_the_verifier(error: _Error, outcome: _Outcome) -> bool:
    if _VERIFIER_ERROR.search(error.exception_type):
        return True
    struck, started = error.occurred_at, outcome.verifier.started_at
    if not struck or not started or bool(struck.tzinfo) != bool(started.tzinfo):
        return False
    return struck >= started


def _files(folder: Path) -> list[str]:
    """Relative paths of everything below `folder` but folders. Links are listed, not entered."""
    found = []
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [Path(parent, name).relative_to(folder).as_posix() for name in files + links]
    return sorted(found)


def _log(folder: Path, trial: Trial, notes: list[str]) -> Path | None:
    trajectory = folder / "trajectory.json"
    for path in (folder, trajectory):
        if path.is_symlink():
            notes.append(f"{path} is left out: it is a link, which is never followed.")
    if not is_folder(folder):
        return None
    if is_file(trajectory):
        if others := sorted(path.name for path in folder.glob("trajectory.*.json")):
            notes.append(f"Only trajectory.json is read, not {some_of(others)}.")
        return trajectory
    names = [n for n in _files(folder) if is_file(folder / n) and (folder / n).stat().st_size]
    agent = trial.result.agent_info.name if trial.result else ""
    # Structured logs first, then what the agent printed.
    for pattern in ("*.trajectory.json*", "*.traj", f"{agent}.*", "*.jsonl", "*.txt"):
        matches = [n for n in names if fnmatchcase(n, pattern) and not _is_bookkeeping(n)]
        if matches:
            name = max(matches, key=lambda name: (folder / name).stat().st_size)
            notes.append(f"There is no agent/trajectory.json, so agent/{name} is taken as the log.")
            return folder / name
    return None


def _is_bookkeeping(name: str) -> bool:
    own_files = ("command.txt", "return-code.txt", "exit-code.txt", "instruction.txt")
    return name.startswith("setup/") or name.rpartition("/")[2] in own_files


def _artifacts(folder: Path, notes: list[str]) -> tuple[Path | None, tuple[str, ...]]:
    """The folder if it holds any work, and the files in it that are Harbor's own."""
    if folder.is_symlink():
        notes.append(f"{folder} is left out: it is a link, which is never followed.")
    if not is_folder(folder):
        return None, ()
    names = _files(folder)
    not_work = [name for name in names if name.startswith("logs/verifier/")]
    manifest = opening(folder / "manifest.json") if is_file(folder / "manifest.json") else None
    if isinstance(manifest, list) and all(has_keys(row, "source", "status") for row in manifest):
        not_work.append("manifest.json")
        if failed := [str(row["source"]) for row in manifest if row["status"] == "failed"]:
            notes.append(f"Harbor could not collect {some_of(failed)}.")
    if len(not_work) == len(names):
        return None, ()
    return folder, tuple(not_work)
