"""Read Inspect logs, as JSON or as `.eval` zips, and sort them by agent and scenario."""

import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from judge.core.errors import InputError
from judge.core.notices import Notice, how_judged, not_read
from judge.sources.attempt import Attempt
from judge.sources.importers.inspect_sample import question_hash, read_sample, to_attempt
from judge.sources.importers.metadata import canonical, differing_keys, with_settings
from judge.sources.importers.result_files import (
    ToolRecord,
    has_keys,
    is_file,
    left_out_notice,
    load,
    parse,
    parse_start,
    validated,
)
from judge.sources.importers.tool_results import ToolResults

MAX_ENTRY_BYTES = 250_000_000
MAX_UNPACKED_BYTES = 20_000_000_000

_ZSTANDARD = 93  # zipfile reads this method only from Python 3.14
_HEADERS = ("header.json", "_journal/start.json")  # the first is written when the run ends
_SAMPLE = re.compile(r"samples/(.*)_epoch_([0-9]{1,9})\.json", re.DOTALL)
# What zipfile raises on damage depends on where the damage is.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)

# Logs that differ only in these are repeats of one agent.
_NOT_SETTINGS = {
    *("max_connections", "adaptive_connections", "max_retries", "timeout", "attempt_timeout"),
    *("batch", "cache", "cache_prompt", "seed", "api_key"),
}


def is_log(path: Path) -> bool:
    """Return whether a file is an Inspect log, going by its start."""
    if _is_zip(path):
        return path.suffix.lower() == ".eval" or _has_header(path)
    start = parse_start(path)
    return has_keys(start, "eval") and has_keys(start["eval"], "task", "model", "created")


def read_header(path: Path) -> Any:
    """Read the part of a log that describes the run."""
    if not _is_zip(path):
        start = parse_start(path)
        return start if has_keys(start, "eval", "plan", "samples") else load(path)
    with _opened(path) as archive:
        for name in _HEADERS:
            if name in archive.namelist():
                return _read(archive, archive.getinfo(name), path)
    raise InputError(f"{path}: not an Inspect log, as it has no header.json. Check the path.")


def read_samples(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield (location for error messages, data) for each sample in a log."""
    if not _is_zip(path):
        log = load(path)
        samples = log.get("samples") if isinstance(log, dict) else None
        for number, sample in enumerate(samples if isinstance(samples, list) else [], 1):
            yield f"{path}, entry {number} of samples", sample
        return
    with _opened(path) as archive:
        # A sample that was run again is appended under the same name, and the last one counts.
        names = {name for name in archive.namelist() if name.startswith("samples/")}
        for name in sorted((name for name in names if name[-1] != "/"), key=_by_id_and_epoch):
            if not _SAMPLE.fullmatch(name):
                raise InputError(
                    f"{path}: {name} is stored in a form that judge can't read. "
                    "Convert the log with `inspect log convert --to json`."
                )
            yield f"{path}, {name}", _read(archive, archive.getinfo(name), path)


def _by_id_and_epoch(name: str) -> tuple[str, int]:
    match = _SAMPLE.fullmatch(name)
    if not match:
        return name, 0
    return match[1].zfill(20) if match[1].isdigit() else match[1], int(match[2])


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _has_header(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "_journal/start.json" in archive.namelist()
    except _DAMAGE:
        return False


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path}: over the limit of {MAX_UNPACKED_BYTES // 10**9} GB when unpacked. "
                    "Run the task in parts."
                )
            yield archive
    except _DAMAGE as error:
        raise InputError(
            f"{path}: a damaged .eval file ({error}). Copy it again, once Inspect has finished."
        ) from None


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, path: Path) -> Any:
    """Parse one zip entry as JSON. Its declared size may be false, so unpack no more than that."""
    place = f"{path}, {entry.filename}"
    if entry.file_size > MAX_ENTRY_BYTES:
        raise InputError(
            f"{place}: over the limit of {MAX_ENTRY_BYTES // 10**6} MB when unpacked. "
            "Run the task again without that sample, or with --no-log-images."
        )
    if entry.compress_type == _ZSTANDARD:
        data = _unpack_zstandard(archive, entry)
    elif entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(entry) as file:
            data = file.read(entry.file_size)
    else:
        raise zipfile.BadZipFile(f"{entry.filename} is not compressed as Inspect does it")
    return parse(data.decode(errors="replace"), place)


def _unpack_zstandard(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    import zstandard

    # Describing the entry as uncompressed and without a checksum makes zipfile return its raw
    # bytes.
    packed = zipfile.ZipInfo(entry.orig_filename)
    packed.header_offset = entry.header_offset
    packed.file_size = packed.compress_size = entry.compress_size
    try:
        with archive.open(packed) as file:
            reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            data = reader.read(entry.file_size)
    except zstandard.ZstdError as error:
        raise zipfile.BadZipFile(str(error)) from None
    if zlib.crc32(data) != entry.CRC:
        raise zipfile.BadZipFile(f"{entry.filename} fails its checksum")
    return data


class _Dataset(ToolRecord):
    sample_ids: list[str] = Field(default_factory=list)


class _Config(ToolRecord):
    epochs: int = Field(default=1, le=10_000)


class _Spec(ToolRecord):
    task: str = Field(min_length=1)
    model: str = Field(min_length=1)
    created: str = ""
    task_id: str = ""
    task_args: dict[str, Any] = Field(default_factory=dict)
    model_args: dict[str, Any] = Field(default_factory=dict)
    model_generate_config: dict[str, Any] = Field(default_factory=dict)
    dataset: _Dataset = Field(default_factory=_Dataset)
    config: _Config = Field(default_factory=_Config)


class _Step(ToolRecord):
    solver: str = ""
    params: dict[str, Any] = Field(default_factory=dict)


class _Plan(ToolRecord):
    steps: list[_Step] = Field(default_factory=list)
    config: dict[str, Any] = Field(default_factory=dict)


class _Header(ToolRecord):
    status: str = "started"
    eval: _Spec
    plan: _Plan = Field(default_factory=_Plan)


@dataclass(frozen=True, eq=False)
class _Log:
    path: Path
    header: _Header


def recognise(path: Path, files: list[Path], named_as_logs: set[Path]) -> ToolResults | None:
    """Return the results if any of `files` is an Inspect log, and else None.

    `files` is either `[path]` or the files in the folder `path`.
    """
    found = {file for file in files if (file == path or is_file(file)) and is_log(file)}
    if not found:
        return None
    # A damaged log is kept, so that reading it raises an error that names it.
    logs = [file for file in files if file in found or (file in named_as_logs and is_file(file))]
    return Logs(path, logs, sorted(set(files) - set(logs)))


class Logs(ToolResults):
    """The samples of one or more Inspect logs."""

    tool = "Inspect"

    def __init__(self, path: Path, files: list[Path], others: list[Path]) -> None:
        super().__init__(path)
        self._files, self._others = files, others

    @cached_property
    def _logs(self) -> list[_Log]:
        """The logs, oldest first. A retry or a converted copy replaces the log with the same id."""
        logs = [_Log(file, validated(_Header, read_header(file), file)) for file in self._files]
        logs.sort(key=lambda log: (log.header.eval.created, log.header.status == "success"))
        newest = {}
        for log in logs:
            spec = log.header.eval
            samples = frozenset(spec.dataset.sample_ids)
            newest[spec.task_id or log.path, spec.task, spec.model, samples] = log
        return list(newest.values())

    def _notices(self) -> list[Notice]:
        notices = [left_out_notice(path, "an Inspect log") for path in self._others]
        used = {log.path for log in self._logs}
        notices += [
            not_read(f"{file} is left out: another log is a retry or a copy of it.")
            for file in self._files
            if file not in used
        ]
        notices += [
            not_read(
                f"{log.path} is of a run that did not finish (its status is {log.header.status!r})."
            )
            for log in self._logs
            if log.header.status != "success"
        ]
        return notices

    def _attempts(self) -> Iterator[Attempt]:
        tasks = _task_names(self._logs)
        agents = _agent_names(tasks)
        runs = Counter((agents[log], task) for log, task in tasks.items())
        several_tasks = len(set(tasks.values())) > 1
        questions: dict[str, tuple[str, Path]] = {}
        for log, task in tasks.items():
            is_repeated = runs[agents[log], task] > 1
            for attempt, asked in _read_log(log, agents[log], task):
                scenario = f"{task}/{attempt.scenario}" if several_tasks else str(attempt.scenario)
                notices = list(attempt.notices)
                if asked:
                    first, where = questions.setdefault(scenario, (asked, log.path))
                    if first != asked:
                        text = f"The sample with this id in {where} has a different input."
                        notices.append(how_judged(text))
                trial = None if is_repeated else attempt.trial
                yield replace(attempt, scenario=scenario, trial=trial, notices=notices)


def _read_log(log: _Log, agent: str, task: str) -> Iterator[tuple[Attempt, str]]:
    """Yield (attempt, hash of its question) pairs. The hash is empty if the sample never ran."""
    spec, finished = log.header.eval, log.header.status == "success"

    def blank(sample_id: str, epoch: int) -> Attempt:
        place = f"{log.path}, sample {sample_id}"
        return Attempt(
            place=f"{place}, epoch {epoch}" if spec.config.epochs > 1 else place,
            agent=agent,
            scenario=sample_id,
            trial=epoch,
            tags={"task": task},
            notices=() if finished else [how_judged("Inspect's run did not finish.")],
        )

    seen = set()
    for place, data in read_samples(log.path):
        sample = read_sample(data, place)
        seen.add((sample.id, sample.epoch))
        yield to_attempt(sample, blank(sample.id, sample.epoch), task), question_hash(sample)
    if finished and not seen:
        raise InputError(
            f"{log.path}: it holds no samples. Run the task again without --no-log-samples."
        )
    if finished:
        return
    for sample_id in spec.dataset.sample_ids:
        for epoch in range(1, spec.config.epochs + 1):
            if (sample_id, epoch) not in seen:
                failure = "Inspect's run ended before this sample did."
                yield replace(blank(sample_id, epoch), failure=failure), ""


def _task_names(logs: list[_Log]) -> dict[_Log, str]:
    """Name each log's task, adding the task's arguments if they change the questions."""
    groups = defaultdict(list)
    for log in logs:
        groups[log.header.eval.task].append(log)
    names = {}
    for task, group in groups.items():
        keys = differing_keys([log.header.eval.task_args for log in group])
        if keys and _same_questions(group):
            keys = set()
        for log in group:
            names[log] = with_settings(task, log.header.eval.task_args, keys)
    return names


def _same_questions(logs: list[_Log]) -> bool:
    """Return whether the logs share a sample, and no sample's id stands for two questions."""
    questions: dict[str, str] = {}
    holders = defaultdict(set)
    for log in logs:
        for place, data in read_samples(log.path):
            sample = read_sample(data, place)
            if questions.setdefault(sample.id, question_hash(sample)) != question_hash(sample):
                return False
            holders[sample.id].add(canonical(log.header.eval.task_args))
    return any(len(arguments) > 1 for arguments in holders.values())


def _agent_names(tasks: dict[_Log, str]) -> dict[_Log, str]:
    """Name each log's agent after its model, adding settings that differ within one task."""
    groups = defaultdict(list)
    for log, task in tasks.items():
        groups[log.header.eval.model, task].append(_settings(log.header))
    keys: dict[str, set[str]] = defaultdict(set)
    for (model, _), group in groups.items():
        differing = differing_keys(group)
        # Solvers' parameters can be shown only as a hash, so they are a last resort.
        rest = [{key: settings.get(key) for key in differing - {"params"}} for settings in group]
        if len(set(map(canonical, rest))) == len(set(map(canonical, group))):
            differing.discard("params")
        keys[model] |= differing
    names = {}
    for log in tasks:
        model = log.header.eval.model
        names[log] = with_settings(model, _settings(log.header), keys[model])
    return names


def _settings(header: _Header) -> dict[str, Any]:
    spec, plan = header.eval, header.plan
    settings = {
        **spec.task_args,
        **spec.model_args,
        **spec.model_generate_config,
        **plan.config,
        "solver": "+".join(step.solver for step in plan.steps),
        "params": [step.params for step in plan.steps],
    }
    return {key: value for key, value in settings.items() if key not in _NOT_SETTINGS}
