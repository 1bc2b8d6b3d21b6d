"""Make one attempt: run the agent in a fresh folder, and store its work with API keys masked."""

import mmap
import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from judge.core.errors import StorageError
from judge.core.secrets import is_key, key_values, longest_first, mask_keys
from judge.core.submission import LOG_NAMES, Execution, Given, Named, Planned, State, SubmissionId
from judge.core.transcript import Spending
from judge.evidence.inputs import fingerprints, untouched
from judge.evidence.workspaces import FolderWorkspace
from judge.features.agents.ending import why_it_gave_no_result
from judge.features.agents.named_files import differences
from judge.features.agents.plan import (
    AgentJob,
    AttemptPlan,
    command_hash,
    stale_error,
    update_plan,
    write_record,
)
from judge.features.agents.process import Ended, Streams, Watchdog, run_command
from judge.formats.file_text import MAX_FILE_BYTES
from judge.formats.logs.spending import spending_in
from judge.sources.folders import executions
from judge.sources.folders.layouts import reads_as_one_submission, trials_of

_ASSIGNMENT = re.compile(r"""(\w+)=["']?([^\s"'$`;]+)""")

# Agents don't get these variables, which lead back to the project or hold the judge's key.
_NOT_INHERITED = ("OLDPWD", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "JUDGE_API_KEY")
_SECONDS_FOR_A_LOCK = 0.1


def keys_for(commands: Iterable[str], key_variable: str | None) -> dict[str, str]:
    """Map each API key that agents can see to the name of its environment variable.

    This includes keys that a command assigns itself.
    """
    keys = key_values([key_variable])
    for command in commands:
        for name, value in _ASSIGNMENT.findall(command):
            if name.isupper() and is_key(name, value):
                keys[value] = name
    return longest_first(keys)


def make_readable(work: Path) -> None:
    """Make sure that the folder exists and can be read, whatever the agent did to it."""
    if work.is_symlink() or not work.is_dir():
        work.unlink(missing_ok=True)
        work.mkdir(parents=True)
    work.chmod(0o755)
    for folder, folders, files in os.walk(work):
        for path in (Path(folder, name) for name in (*folders, *files)):
            needed = os.R_OK | os.X_OK if path.is_dir() else os.R_OK
            if not path.is_symlink() and not os.access(path, needed):
                path.chmod(path.stat().st_mode | stat.S_IRWXU)


def copy_masked(source: Path, target: Path, keys: dict[str, str]) -> None:
    """Copy a file, a link or a folder, and mask the API keys in its contents and names.

    A pipe or a socket has no content, and is skipped.
    """
    if source.is_symlink():
        target.symlink_to(mask_keys(os.readlink(source), keys))
    elif source.is_dir():
        target.mkdir()
        for path in source.iterdir():
            copy_masked(path, target / mask_keys(path.name, keys), keys)
    elif source.is_file():
        if _holds_any(source, keys):
            target.write_bytes(_masked(source.read_bytes(), keys))
        else:
            shutil.copyfile(source, target)
        shutil.copystat(source, target)


def _spellings(keys: Iterable[str]) -> list[bytes]:
    return [spelling for key in keys for spelling in (os.fsencode(key), _as_utf_16(key))]


def _as_utf_16(key: str) -> bytes:
    """Encode an API key as bytes that match it in UTF-16 text of either byte order."""
    return key.encode("utf-16-le", errors="replace")[:-1]


def _holds_any(file: Path, keys: Iterable[str]) -> bool:
    if not file.stat().st_size:
        return False
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(spelling) >= 0 for spelling in _spellings(keys))


def _masked(data: bytes, keys: dict[str, str]) -> bytes:
    if b"\0" not in data:
        return mask_keys(data, keys)
    # A mask of another length would break a database, or any file that holds offsets.
    for spelling in _spellings(keys):
        data = data.replace(spelling, re.sub(rb"[^\0]", b"*", spelling))
    return data


def place_for(scenario: Path, trial: int, trials: int, work: Path) -> Path:
    """Return the folder for a trial's work.

    A single attempt is stored directly in `scenario`, and is moved to `trial-1` when more trials
    are added.
    """
    present = trials_of(scenario)
    is_alone = trials == trial == 1 and present.keys() <= {1}
    if is_alone and present.get(1, scenario) == scenario and reads_as_one_submission(work):
        return scenario
    if present.get(1) == scenario:
        holder = Path(tempfile.mkdtemp(prefix=".nesting-", dir=scenario.parent))
        holder.chmod(scenario.stat().st_mode)
        scenario.rename(holder / "trial-1")
        holder.rename(scenario)
        present[1] = scenario / "trial-1"
    scenario.mkdir(exist_ok=True)
    return present.get(trial, scenario / f"trial-{trial}")


def move_in(moves: Mapping[Path, Path], aside: Path) -> None:
    """Move each staged path to its target, and any old target into `aside`. Undo all on failure.

    The last target is the work. It is removed first and added last, so that it never lies beside
    the records of another attempt.
    """
    old = [target for target in reversed(list(moves.values())) if os.path.lexists(target)]
    renames = [(target, aside / f"replaced-{target.name}") for target in old] + [*moves.items()]
    done = []
    try:
        for source, target in renames:
            source.rename(target)
            done.append((source, target))
    except OSError:
        for source, target in reversed(done):
            target.rename(source)
        raise


@dataclass(frozen=True)
class NoResult:
    """An attempt that shows nothing about the agent's ability. Its files are stored separately."""

    reason: str
    kept_in: Path


Outcome = Execution | NoResult | None
"""How an attempt ended, or None if another `judge run` process made the attempt."""


class _BusyError(Exception):
    """Another `judge run` is making the attempt."""


@dataclass(frozen=True)
class _Attempted:
    """The work that an agent left in its temporary folder, and the records of the attempt."""

    work: Path
    stderr: Path
    execution: Execution
    given: dict[str, str]
    named: Named


class Runner:
    """Runs a plan's attempts. Each has a lock, so two processes on one folder share the work."""

    def __init__(self, plan: AttemptPlan, keys: dict[str, str], timeout: float) -> None:
        self._plan, self._keys, self._timeout = plan, keys, timeout
        self._request, self._run = plan.request, plan.request.run
        self._stop, self._watchdog = threading.Event(), Watchdog()
        self.written: set[str] = set()
        """The files that a command names and that changed while agents ran."""

    def close(self) -> None:
        """End the watchdog."""
        self._watchdog.close()

    def make_all(self, at_once: int) -> Generator[tuple[SubmissionId, Outcome], None, None]:
        """Yield (submission id, outcome) as each attempt ends.

        Closing the generator stops the attempts that are still running.
        """
        pool = ThreadPoolExecutor(at_once)
        try:
            pending = {pool.submit(self._make, job): job for job in self._plan.jobs}
            while pending:
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    job = pending.pop(future)
                    if isinstance(future.exception(), _BusyError):
                        pending[pool.submit(self._make, job)] = job
                    else:
                        yield job.name, future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self._stop.set()
            pool.shutdown()

    def _make(self, job: AgentJob) -> Outcome:
        name = job.name
        lock = executions.record_path(self._run, name).with_name(f".trial-{name.trial}.lock")
        try:
            with FileLock(lock, timeout=_SECONDS_FOR_A_LOCK):
                if not self._was_made_meanwhile(job):
                    return self._execute(name)
                update_plan(self._run, name, outdated=False, no_result=None)
                return None
        except Timeout:
            raise _BusyError from None
        except OSError as error:
            raise StorageError(f"{name} could not be started: {error}.") from None

    def _was_made_meanwhile(self, job: AgentJob) -> bool:
        name = job.name
        with self._layout_lock(name):
            is_there = name.trial in trials_of(self._run / name.agent / name.scenario)
        if not is_there:
            return False
        execution = executions.read_execution(self._run, name)
        if execution is None or execution == job.replaces:
            return execution is None
        change = self._plan.what_changed(name, execution)
        if change and not self._request.again:
            raise stale_error({name: change})
        return not change

    def _layout_lock(self, name: SubmissionId) -> FileLock:
        """Return the lock that is held while the trials of a scenario are moved."""
        return FileLock(executions.record_path(self._run, name).with_name(".trials.lock"))

    def _execute(self, name: SubmissionId) -> Execution | NoResult:
        """Run the agent in a temporary folder, and then copy its work into the run."""
        with tempfile.TemporaryDirectory(prefix="agent-", ignore_cleanup_errors=True) as scratch:
            root = Path(scratch).resolve()
            streams = Streams(task=root / "task.md", stdout=root / "out", stderr=root / "err")
            try:
                attempt = self._run_agent(name, root / "work", streams)
                try:
                    return self._keep(name, attempt)
                except (OSError, StorageError) as error:
                    rescued = root.rename(root.with_name(f"{root.name}-kept"))
                    raise StorageError(
                        f"The work of {name} could not be put in {self._run}: {error}\n"
                        f"It is in {rescued}."
                    ) from None
            finally:
                self._watchdog.forget(str(streams.task))

    def _run_agent(self, name: SubmissionId, work: Path, streams: Streams) -> _Attempted:
        command, task = self._request.commands[name.agent], self._request.tasks[name.scenario]
        work.mkdir()
        task.put_inputs_in(work)
        given = fingerprints(FolderWorkspace(work))
        streams.task.write_text(task.text, encoding="utf-8", newline="")
        variables = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
        variables |= {"PWD": str(work), "JUDGE_TRIAL": str(name.trial)}
        started = datetime.now(UTC).isoformat(timespec="seconds")
        with self._noting_writes(name) as named:
            ended = run_command(
                command, work, streams, variables, self._timeout, self._stop, self._watchdog
            )
        make_readable(work)
        streams.stdout.touch()  # the agent may have removed them
        streams.stderr.touch()
        free_names = [log for log in LOG_NAMES if not os.path.lexists(work / log)]
        execution = Execution(
            **_spending(streams.stdout).model_dump(),
            state=_state_of(ended),
            exit_code=ended.exit_code,
            seconds=round(ended.seconds, 2),
            started=started,
            log=free_names[0] if free_names else f"log-{os.getpid()}.txt",
            command_hash=command_hash(command),
            task_hash=task.hash,
            text_hash=task.text_hash,
        )
        shutil.move(streams.stdout, work / execution.log)
        return _Attempted(work, streams.stderr, execution, given, named)

    @contextmanager
    def _noting_writes(self, name: SubmissionId) -> Iterator[Named]:
        """Fingerprint the files that commands name, and record which change during the block."""
        before = self._plan.named.of_all()
        named = Named(files={**before[name.agent]})
        update_plan(self._run, name, running=True)
        try:
            yield named
        finally:
            written: dict[str, str] = {}
            for agent, after in self._plan.named.of_all().items():
                written |= differences(before[agent], after)
            named.files |= dict.fromkeys(written)
            self.written.update(written)
            earlier = (executions.read_planned(self._run, name) or Planned()).written
            update_plan(self._run, name, running=False, written=earlier | written)

    def _keep(self, name: SubmissionId, attempt: _Attempted) -> Execution | NoResult:
        """Copy the work and its records to a temporary folder in the run, then move them in."""
        run, record = self._run, executions.record_path(self._run, name)
        with tempfile.TemporaryDirectory(
            prefix=".incoming-", dir=record.parent, ignore_cleanup_errors=True
        ) as incoming:
            aside, staged = Path(incoming), Path(incoming, "staged")
            work, stderr = staged / "work", staged / "stderr"
            staged.mkdir()
            copy_masked(attempt.work, work, self._keys)
            copy_masked(attempt.stderr, stderr, self._keys)
            given = _given_after_masking(attempt, work)
            command = self._request.commands[name.agent]
            task = self._request.tasks[name.scenario].text
            if reason := why_it_gave_no_result(
                command, task, attempt.execution, work, stderr, given, attempt.named
            ):
                move_in({staged: record.with_suffix(".no-result")}, aside)
                update_plan(run, name, no_result=reason)
                return NoResult(reason, record.with_suffix(".no-result"))
            moves = {stderr: executions.stderr_path(run, name)}
            for path, content in (
                (record, attempt.execution),
                (executions.given_path(run, name), Given(files=given)),
                (executions.named_path(run, name), attempt.named),
            ):
                write_record(staged / path.name, content)
                moves[staged / path.name] = path
            with self._layout_lock(name):
                scenario = run / name.agent / name.scenario
                moves[work] = place_for(scenario, name.trial, self._request.trials, work)
                move_in(moves, aside)
        update_plan(run, name, outdated=False, no_result=None)
        return attempt.execution


def _given_after_masking(attempt: _Attempted, masked: Path) -> dict[str, str]:
    """Fingerprint the inputs after masking, so that a masked key is not taken for an edit."""
    unchanged = untouched(FolderWorkspace(attempt.work), attempt.given)
    now = fingerprints(FolderWorkspace(masked)) if unchanged else {}
    return attempt.given | {path: now[path] for path in unchanged if path in now}


def _state_of(ended: Ended) -> State:
    if ended.timed_out:
        return "timed_out"
    return "finished" if ended.exit_code == 0 else "crashed"


def _spending(log: Path) -> Spending:
    if log.stat().st_size > MAX_FILE_BYTES:
        return Spending()
    return spending_in(log.read_text(encoding="utf-8", errors="replace"))
