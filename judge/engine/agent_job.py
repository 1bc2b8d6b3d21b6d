"""One agent's attempt at one scenario: from a fresh folder to its place in the run."""

import os
import shutil
import stat
import tempfile
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from judge.atomic import write_text
from judge.core.errors import StorageError
from judge.core.execution import LOG_NAMES, Execution, Given, Spending, State
from judge.core.submission import SubmissionId
from judge.core.text import digest
from judge.engine.agent_process import Ended, Streams, run_command
from judge.loading.executions import given_path, record_path, stderr_path
from judge.loading.given import fingerprints
from judge.loading.layouts import reads_as_one_submission
from judge.loading.logs.spending import spending_in
from judge.loading.readers import MAX_FILE_BYTES
from judge.loading.tasks import Task
from judge.loading.workspaces import FolderWorkspace

# They lead back to the project, or are the judge's own.
_NOT_INHERITED = ("OLDPWD", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "JUDGE_API_KEY")


def command_hash(command: str) -> str:
    return digest(command)[:8]


@dataclass(frozen=True, kw_only=True)
class AgentJob:
    run: Path
    name: SubmissionId
    command: str
    task: Task
    place: Path
    """Where the work goes: the scenario's folder, or a trial's in it."""
    replaces: bool = False

    def execute(self, timeout: float, stop: threading.Event) -> Execution:
        scratch = tempfile.TemporaryDirectory(prefix="agent-", ignore_cleanup_errors=True)
        with scratch:
            root = Path(scratch.name).resolve()
            work = root / "work"
            streams = Streams(task=root / "task.md", stdout=root / "out", stderr=root / "err")
            try:
                work.mkdir()
                self.task.put_inputs_in(work)
                given = Given(files=fingerprints(FolderWorkspace(work)))
                streams.task.write_text(self.task.text, encoding="utf-8", newline="")
                started = datetime.now(UTC).isoformat(timespec="seconds")
                variables = self._variables(work)
                ended = run_command(self.command, work, streams, variables, timeout, stop)
            except OSError as error:
                raise StorageError(f"{self.name} could not be started: {error}.") from None
            try:
                return self._keep(work, streams, ended, started, given)
            except (OSError, StorageError) as error:
                rescued = root.rename(root.with_name(f"{root.name}-kept"))
                raise StorageError(
                    f"The work of {self.name} could not be put in {self.place}: {error}\n"
                    f"It is in {rescued}."
                ) from None

    def _variables(self, work: Path) -> dict[str, str]:
        inherited = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
        return inherited | {"PWD": str(work), "JUDGE_TRIAL": str(self.name.trial)}

    def _keep(
        self, work: Path, streams: Streams, ended: Ended, started: str, given: Given
    ) -> Execution:
        """The work takes its place last and at once, so a place that is there is complete."""
        _make_readable(work)
        streams.stdout.touch()  # the agent may have removed them
        streams.stderr.touch()
        free = [name for name in LOG_NAMES if not os.path.lexists(work / name)]
        execution = Execution(
            **_spending(streams.stdout).model_dump(),
            state=_state_of(ended),
            exit_code=ended.exit_code,
            seconds=round(ended.seconds, 2),
            started=started,
            log=free[0] if free else f"log-{os.getpid()}.txt",
            command_hash=command_hash(self.command),
            task_hash=self.task.hash,
        )
        shutil.move(streams.stdout, work / execution.log)
        place, folder = self.place, self.run / self.name.agent
        if place.parent == folder and not reads_as_one_submission(work):
            place = place / "trial-1"
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=".incoming-", dir=folder, ignore_cleanup_errors=True
        ) as incoming:
            staged = Path(incoming, "work")
            shutil.copytree(work, staged, symlinks=True, copy_function=_copy_regular_file)
            if self.replaces:
                self.place.rename(Path(incoming, "replaced"))
            write_text(record_path(self.run, self.name), execution.model_dump_json(indent=2) + "\n")
            write_text(given_path(self.run, self.name), given.model_dump_json(indent=2) + "\n")
            shutil.copyfile(streams.stderr, stderr_path(self.run, self.name))
            place.parent.mkdir(exist_ok=True)
            staged.rename(place)
        return execution


def _state_of(ended: Ended) -> State:
    if ended.timed_out:
        return "timed_out"
    return "finished" if ended.exit_code == 0 else "crashed"


def _spending(log: Path) -> Spending:
    if log.stat().st_size > MAX_FILE_BYTES:
        return Spending()
    return spending_in(log.read_text(encoding="utf-8", errors="replace"))


def _make_readable(work: Path) -> None:
    """Whatever the agent did to its folder, or to the permissions in it."""
    if work.is_symlink() or not work.is_dir():
        work.unlink(missing_ok=True)
        work.mkdir(parents=True)
    work.chmod(0o755)
    for folder, folders, files in os.walk(work):
        for path in (Path(folder, name) for name in (*folders, *files)):
            needed = os.R_OK | os.X_OK if path.is_dir() else os.R_OK
            if not path.is_symlink() and not os.access(path, needed):
                path.chmod(path.stat().st_mode | stat.S_IRWXU)


def _copy_regular_file(source: str, target: str) -> None:
    """A pipe or a socket holds nothing."""
    if Path(source).is_file():
        shutil.copy2(source, target)
