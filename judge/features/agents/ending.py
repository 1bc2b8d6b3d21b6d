"""Decide whether an agent's finished command produced a result that should be judged."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from judge.core.rubric import Rubric
from judge.core.submission import Execution, Named
from judge.evidence.inputs import fingerprints, untouched
from judge.evidence.origin import Origins
from judge.evidence.transcripts import with_logs_placed
from judge.evidence.walk import FileRules, RefusedError, TooLargeError, read_workspace
from judge.evidence.workspaces import FolderWorkspace, Without
from judge.features.agents.named_files import INTERPRETER, words_of
from judge.features.agents.process import SHELL_NAME
from judge.sources.folders.no_result import (
    LACKS,
    files_made,
    last_lines,
    names,
    quoting,
    why_no_result,
)

_SHELL_REFUSED = re.compile(rf"(?i){SHELL_NAME}: .*(not found|syntax error|unexpected EOF)")
_PROGRAM = re.compile(r"[a-z][\w-]+")
_OPTION = re.compile(r"--?[a-zA-Z][\w-]*")
_FIRST_BYTES = 16_000


def why_it_gave_no_result(
    command: str,
    task: str,
    execution: Execution,
    work: Path,
    stderr: Path,
    given: dict[str, str],
    named: Named,
) -> str | None:
    """Say why an attempt does not count as a result, or return None if it should be judged."""
    not_own = given | _copies_of(named, execution, work)
    if line := _complaint_about(command, execution, work, stderr, not_own):
        return quoting("the agent's command could not be started", [line])
    return why_no_result(execution, work, stderr, not_own, task) or outage_in_logs(work, given)


def _copies_of(named: Named, execution: Execution, work: Path) -> dict[str, str]:
    """Map each copy in `work` of a file that the command names to the copy's fingerprint.

    Such copies are no evidence that an agent ran.
    """
    originals = set(named.files.values())
    marks = fingerprints(FolderWorkspace(work)) if originals else {}
    marks.pop(execution.log, None)
    return {path: mark for path, mark in marks.items() if mark.partition(" ")[0] in originals}


def outage_in_logs(work: Path, given: dict[str, str]) -> str | None:
    """Describe the provider outage that one of the agent's logs ends in, or return None."""
    folder = FolderWorkspace(work)
    with suppress(RefusedError, TooLargeError):  # `batch` reports unreadable work
        own = Without(folder, untouched(folder, given))
        rules = FileRules(images=False, origins=Origins(Rubric(criteria=())))
        read = with_logs_placed(read_workspace(own, rules, find_logs=True))
        return next((file.log.outage for file in read.files if file.log and file.log.outage), None)
    return None


def _complaint_about(
    command: str, execution: Execution, work: Path, stderr: Path, given: dict[str, str]
) -> str | None:
    """Return a line of output which shows that the command itself is wrong, if there is one.

    The exit code may hide such a mistake, as in `my-agnet | tee answer.md`.
    """
    with stderr.open("rb") as opened:
        lines = opened.read(_FIRST_BYTES).decode(errors="replace").splitlines()
    lines += last_lines(stderr)
    printed = last_lines(work / execution.log)
    is_idle = not (printed or any(files_made(execution, work, given)))
    refused = next(filter(_SHELL_REFUSED.match, lines + printed[-1:]), None)
    if refused and ("||" not in command or is_idle):
        return refused
    words = words_of(command)
    suspects: list[str] = []
    if execution.state == "crashed":
        # An interpreter that can't find its script exits with 1 or 2, as if the script had crashed.
        pairs = pairwise(word for word in words if word == "-c" or not word.startswith("-"))
        scripts = (word for before, word in pairs if INTERPRETER.fullmatch(before) and word != "-c")
        suspects += [script for script in scripts if not os.path.exists(work / script)]
    if is_idle:
        suspects += _options_and_missing_paths(words, work)
    if is_idle and execution.exit_code == 0:
        # A pipe hides the exit code of `timeout` or `bash -c`, when they can't start the agent.
        pieces = (piece for word in words for piece in word.split())
        suspects += [p for p in pieces if _PROGRAM.fullmatch(p) and not shutil.which(p)]
    complaints = filter(LACKS.search, lines)
    return next((line for line in complaints if any(names(line, s) for s in suspects)), None)


def _options_and_missing_paths(words: list[str], work: Path) -> Iterator[str]:
    """Yield a command's options, and the paths of the user's files that the agent can't reach."""
    for word in words:
        for part in os.path.expandvars(word).split("=", 1):
            path = os.path.expanduser(part)
            # Any other relative path may be a file that the agent failed to write.
            is_users = os.path.isabs(path) or os.path.exists(path)
            if _OPTION.fullmatch(part) or (is_users and not os.path.exists(work / path)):
                yield path
