"""Run a shell command, and make sure that no process which it started outlives it.

This file is also run as the watchdog's script, so it imports nothing from `judge`.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MOST_OUTPUT_BYTES = 500_000_000
SECONDS_TO_CLEAN_UP = 2
"""The time that a process gets between SIGTERM and SIGKILL."""

SHELL_NAME = "judge-run"
"""The shell starts its error messages with this name, which sets them apart from the agent's."""

_IS_WINDOWS = sys.platform == "win32"
_POLL_SECONDS = 0.05
_MOST_SWEEPS = 50


class StoppedError(Exception):
    """The user stopped the run, so the command's outcome shows nothing about the agent."""


@dataclass(frozen=True, kw_only=True)
class Streams:
    """The files that serve as a command's standard input, output and error."""

    task: Path
    stdout: Path
    stderr: Path


@dataclass(frozen=True, kw_only=True)
class Ended:
    """How a command ended."""

    exit_code: int | None
    """The command's exit code, or None if we ended it."""
    seconds: float
    timed_out: bool = False


class Watchdog:
    """A subprocess that stops the agents and deletes their folders if `judge run` is killed.

    It detects the kill when its standard input closes, which happens even after SIGKILL.
    """

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, __file__, str(psutil.Process().create_time())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def watch(self, mark: str, shell: int | None = None) -> None:
        """Register a command to be stopped if this process dies.

        `mark` is the command's JUDGE_TASK value, and `shell` is the pid of its shell.
        """
        self._tell({"mark": mark, "shell": shell})

    def forget(self, mark: str) -> None:
        """Tell the watchdog that a command has ended and that its folder needs no cleanup."""
        self._tell({"mark": mark})

    def close(self) -> None:
        """End the watchdog."""
        self._process.communicate()

    def _tell(self, message: Mapping[str, object]) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):  # the agents can run without a watchdog
            self._process.stdin.write(json.dumps(message).encode() + b"\n")


def _keep_watch(since: float) -> None:
    """Run the watchdog: when standard input closes, clean up the commands still registered."""
    shells: dict[str, int | None] = {}
    for message in map(json.loads, sys.stdin):
        if "shell" in message:
            shells[message["mark"]] = message["shell"]
        else:
            shells.pop(message["mark"], None)
    if shells:
        _end_trees(shells, since)
    for mark in shells:
        shutil.rmtree(Path(mark).parent, ignore_errors=True)


def run_command(
    command: str,
    folder: Path,
    streams: Streams,
    variables: Mapping[str, str],
    timeout: float,
    stop: threading.Event,
    watchdog: Watchdog,
) -> Ended:
    """Run `command` in `folder` until it exits, times out, prints too much or is told to stop."""
    mark = str(streams.task)
    with (
        streams.task.open("rb") as stdin,
        streams.stdout.open("ab") as stdout,
        streams.stderr.open("ab") as stderr,
    ):
        watchdog.watch(mark)
        process = subprocess.Popen(
            command if _IS_WINDOWS else ["/bin/sh", "-c", command, SHELL_NAME],
            shell=_IS_WINDOWS,
            cwd=folder,
            env={**variables, "JUDGE_TASK": mark},
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        watchdog.watch(mark, process.pid)
        began = time.monotonic()
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
                seconds = time.monotonic() - began
                if process.returncode is not None:
                    return Ended(exit_code=process.returncode, seconds=seconds)
                if stop.is_set():
                    raise StoppedError
                if seconds >= timeout:
                    return Ended(exit_code=None, seconds=seconds, timed_out=True)
                printed = sum(os.fstat(file.fileno()).st_size for file in (stdout, stderr))
                if printed > MOST_OUTPUT_BYTES:
                    stderr.write(b"\njudge ended the command: it printed more than 500 MB.\n")
                    return Ended(exit_code=None, seconds=seconds)
        finally:
            _end_trees({mark: process.pid}, psutil.Process().create_time())
            process.wait()


def _end_trees(shells: Mapping[str, int | None], since: float) -> None:
    """Terminate the commands' processes, and kill any that are still alive after a short wait."""
    doomed = _trees_of(shells, since)
    for process in _parents_first(doomed):
        with suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + SECONDS_TO_CLEAN_UP
    while any(map(_is_alive, doomed)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    for _ in range(_MOST_SWEEPS if doomed else 0):  # a dying process may start another
        doomed = set(filter(_is_alive, doomed)) | _trees_of(shells, since)
        if not doomed:
            break
        for process in _parents_first(doomed):
            with suppress(psutil.Error):
                process.kill()
        time.sleep(_POLL_SECONDS)


def _parents_first(processes: set[psutil.Process]) -> list[psutil.Process]:
    """Sort processes oldest first, since a shell whose child dies first runs its next command."""
    started = {}
    for process in processes:
        with suppress(psutil.Error):
            started[process] = (process.create_time(), process.pid)
    return sorted(started, key=started.__getitem__)


def _trees_of(shells: Mapping[str, int | None], since: float) -> set[psutil.Process]:
    """Find the live processes of some commands. `shells` maps each JUDGE_TASK to its shell's pid.

    A daemon leaves its parent and its session, so it is recognised by its JUDGE_TASK variable.
    """
    found = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.create_time() < since:
                continue
            if _session_of(pid) in shells.values() or process.environ().get("JUDGE_TASK") in shells:
                found |= {process, *process.children(recursive=True)}
    return set(filter(_is_alive, found))


def _session_of(pid: int) -> int:
    if sys.platform == "win32":
        return pid
    return os.getsid(pid)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    _keep_watch(float(sys.argv[1]))
