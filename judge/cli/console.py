"""The commands' output: exit codes, JSON on stdout, and progress and notices on stderr."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import IntEnum
from time import monotonic
from types import TracebackType
from typing import TYPE_CHECKING, Any

from judge.core.notices import Listener
from judge.core.text import duration

if TYPE_CHECKING:
    from rich.progress import Progress

    from judge.core.estimate import Estimate

SECONDS_BETWEEN_LINES = 10


class ExitCode(IntEnum):
    """The exit codes of a command that fails."""

    GATE_FAILED = 1
    BAD_INPUT = 2
    UNRESOLVED = 3
    INTERRUPTED = 130


@contextmanager
def kill_signals_as_ctrl_c() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that the command can tidy up before it exits."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    taken = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def print_json(value: Any) -> None:
    """Print a value on stdout, as strict JSON."""
    print(json.dumps(value, indent=2, allow_nan=False))


def print_estimate(estimate: "Estimate", *, as_json: bool) -> None:
    """Print a dry run's estimate of calls and cost."""
    if as_json:
        return print_json(asdict(estimate))
    from judge.report import scoreboard
    from judge.report.terminal import Screen

    scoreboard.print_estimate(Screen(), estimate)


class ConsoleListener(Listener):
    """Shows notices and progress on stderr. With `yes`, it never asks for confirmation."""

    def __init__(self, *, yes: bool = False) -> None:
        from judge.report.terminal import Screen

        self._screen, self._yes = Screen(stderr=True), yes
        self._bar: Progress | None = None
        self._what = ""
        self._began = self._last_line = 0.0

    def __enter__(self) -> "ConsoleListener":
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._stop_bar()

    def note(self, text: str) -> None:
        """Print a remark, dimmed."""
        self._screen.say((text, "dim"))

    def warn(self, text: str) -> None:
        """Print a warning, in yellow."""
        self._screen.say((text, "yellow"))

    def confirm(self, text: str) -> bool:
        """Ask whether to go on. If there is no terminal to ask at, the answer is yes."""
        self.warn(text)
        if self._yes or not (sys.stdin and sys.stdin.isatty() and self._screen.is_terminal):
            return True
        try:
            answer = self._screen.console.input("Go on? [y/N] ", markup=False)
        except EOFError:
            return False
        return answer.strip().lower() in ("y", "yes")

    def progress(self, what: str, done: int, total: int) -> None:
        """Draw a progress bar on a terminal. Elsewhere, print a line from time to time."""
        now = monotonic()
        if what != self._what:
            self._stop_bar()
            self._what, self._began, self._last_line = what, now, now
        if self._screen.is_terminal:
            self._draw(done, total)
        elif now - self._last_line > SECONDS_BETWEEN_LINES or done == total:
            self._last_line = now
            left = (now - self._began) * (total - done) / done if done else 0
            time_left = f", about {duration(left)} left" if left > 0 else ""
            self.note(f"{what}: {done:,} of {total:,}{time_left}")

    def _draw(self, done: int, total: int) -> None:
        if self._bar is None:
            from rich import progress

            self._bar = progress.Progress(
                progress.TextColumn(self._what, markup=False),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(),
                progress.TextColumn("left"),
                console=self._screen.console,
                transient=True,
                speed_estimate_period=600,
            )
            self._bar.add_task("", total=total, completed=done)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        if done == total:
            self._stop_bar()

    def _stop_bar(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
