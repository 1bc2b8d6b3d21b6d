"""Distinguish an attempt of `judge run` that gave no result from one that gave a bad result.

An attempt has no result if it was planned and not made, if its command did not start, or if its
provider stopped it. `judge run` makes such an attempt again, and `batch` leaves it unresolved.
"""

import os
import re
import sys
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path

from judge.core.errors import InputError
from judge.core.submission import Execution, Planned, SubmissionId
from judge.core.text import one_line, printable
from judge.evidence.inputs import by_size, fingerprints
from judge.evidence.origin import is_installed_or_litter
from judge.evidence.workspaces import FolderWorkspace
from judge.formats.logs.outages import is_from_provider, is_own_doing
from judge.sources.folders import executions
from judge.sources.folders.layouts import SubmissionPlace, trials_of

LACKS = re.compile(
    r"(?i)not found|no such (file|option|command)|no module named|permission denied"
    r"|can(not|'t) (find module|open|cd)"
    r"|(unknown|unrecogni[sz]ed|unexpected) (option|argument|flag)"
)
"""Matches the errors of shells and programs about a missing command, file, module or option."""

_NOT_STARTED = (126, 127)  # a shell's codes for a program that can't start or is not found
_TRY_AGAIN = 75  # EX_TEMPFAIL
_LAST_LINES = 5
_LAST_BYTES = 16_000

# How agents' commands and the providers' SDKs begin the line on which they give up.
_STATUS = r"(?:40[123]|429|50[0234]|529)\b"
_GIVES_UP = re.compile(
    rf"\W*(?:API Error: (?:{_STATUS}|Connection error|Request timed out|Rate limit|Overloaded"
    rf"|Request rejected|Repeated {_STATUS})"
    r"|Claude (?:AI )?usage limit reached|You've hit your (?:\w+ )?limit|Credit balance is too low"
    r"|Invalid API key \W|Not logged in \W"
    r"|(?:openai|anthropic|litellm)\.[\w.]*(?:RateLimit|Overloaded|InternalServer|Authentication"
    r"|ServiceUnavailable|APIConnection|APITimeout)Error:)"
)
# Plain-language forms of the errors that `is_from_provider` knows by name. An answer may contain
# them too, so they count only if the command failed.
_PROVIDER_FAULT = re.compile(
    rf"(?i)\b(?:error|status|code|http(?:/[\d.]+)?)\W{{1,4}}{_STATUS}|too many requests"
    r"|rate.?limit(?:ed\b|.?(?:exceeded|reached))|usage limit|(?:is|are) (?:currently )?overloaded"
    r"|quota exceeded|exceeded your.* quota|resource.?exhausted|service unavailable|bad gateway"
    r"|(?:invalid|incorrect).(?:x.)?api.key|stream disconnected"
)
_ERROR = re.compile(r"(?i)\W*(?:\[.*\] *)?[\w.]*(?:error|exception|fatal)\b")
_FAILED_TEST = re.compile(r"AssertionError|FAILED |E +assert")
_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception)\b")


def attempts_without_result(
    run: Path, places: Sequence[SubmissionPlace]
) -> dict[SubmissionId, str]:
    """Map each attempt of `judge run` that has no result to the reason why."""
    plan = executions.read_plan(run)
    on_disk = cache(partial(_trials_on_disk, run))
    reasons = {
        name: why_lacking(planned)
        for name, planned in plan.items()
        if planned.outdated or name.trial not in on_disk(name.agent, name.scenario)
    }
    agents = {place.id.agent for place in places}
    recorded = {agent for agent in agents if (run / agent / executions.FOLDER).is_dir()}
    for place in places:
        # Versions without a plan kept every attempt as a result.
        is_unplanned = place.id.agent in recorded and place.id not in plan
        execution = executions.read_execution(run, place.id) if is_unplanned else None
        if execution and (reason := why_kept_is_no_result(run, place.id, execution, place.path)):
            reasons[place.id] = reason
    return dict(sorted(reasons.items()))


def why_lacking(planned: Planned) -> str:
    """Return the reason why a planned attempt has no result."""
    if planned.no_result:
        return planned.no_result
    if planned.outdated:
        return "the attempt is stale, and `judge run --again` has not replaced it."
    return "the attempt was planned, and `judge run` has not made it."


def why_kept_is_no_result(
    run: Path, name: SubmissionId, execution: Execution, work: Path
) -> str | None:
    """Return why an attempt saved in the run does not count as a result, or None if it does."""
    given = executions.read_given(run, name) or {}
    stderr = executions.stderr_path(run, name)
    return why_no_result(execution, work, stderr, given)


def why_no_result(
    execution: Execution, work: Path, stderr: Path, given: dict[str, str], task: str = ""
) -> str | None:
    """Return why an attempt has no result, going by its exit code and final output, or None.

    This reads plain text only. A log in a known format records how the attempt ended.
    """
    complaints, printed = last_lines(stderr), last_lines(work / execution.log)
    code, files = execution.exit_code, files_made(execution, work, given)
    if code == _TRY_AGAIN:
        return quoting(
            f"the agent's command asked to be tried again (exit code {code})", complaints
        )
    if code in _NOT_STARTED:
        files = iter(made := list(files))
        if not _shows_work(made, complaints[-1:] + printed[-1:], task):
            return quoting(
                f"the agent's command could not be started (exit code {code})", complaints
            )
    # With `my-agent > answer.md`, the agent's final output is in a file.
    if execution.state == "finished":
        fault = None if printed else next(filter(_GIVES_UP.match, complaints[-1:]), None)
        for lines in filter(None, chain([printed], (lines for _, lines in files))):
            if len(lines) > 1 or not _GIVES_UP.match(fault := lines[0]):
                return None
    else:
        # Stdout may hold an answer about such errors, or a log that quotes its tools' errors.
        last = [line for line in printed[-1:] if not line.startswith("{")]
        last = [x for x in last if len(printed) == 1 or _ERROR.match(x) or _GIVES_UP.match(x)]
        in_files = filter(_GIVES_UP.match, (lines[-1] for _, lines in files))
        fault = _last_fault(last) or _last_fault(complaints) or next(in_files, None)
    return quoting("the agent's provider stopped it", [fault]) if fault else None


def _shows_work(files: list[tuple[str, list[str]]], last_words: list[str], task: str) -> bool:
    """Return whether the agent surely ran, although its exit code says that it could not start.

    A script may write files before it finds that the agent's program is missing. So once a program
    is reported missing, only a file that the task names shows that the agent ran.
    """
    complaints = [path for path, lines in files if LACKS.search(lines[-1])]  # as after `2> file`
    made = [path for path, _ in files if path not in complaints]
    if complaints or any(map(LACKS.search, last_words)):
        return any(names(task, path) for path in made)
    return bool(made)


def names(text: str, word: str) -> bool:
    """Return whether `text` contains `word` as a whole word or path, not inside a longer one."""
    return bool(re.search(rf"(?<![\w.-]){re.escape(word)}(?![\w-]|\.\w)", text))


def _last_fault(lines: list[str]) -> str | None:
    """Return the last line that reports a provider's error, unless another error came later."""
    without_frames = [line for line in lines if not line.startswith(("at ", 'File "'))]
    for line in reversed(without_frames[-_LAST_LINES:]):
        if is_own_doing(line) or _FAILED_TEST.match(line):
            break
        if is_from_provider(line) or _GIVES_UP.match(line) or _PROVIDER_FAULT.search(line):
            return line
        if _EXCEPTION.match(line):
            break
    return None


def files_made(
    execution: Execution, work: Path, given: dict[str, str]
) -> Iterator[tuple[str, list[str]]]:
    """Yield the path and last lines of each file that the agent wrote, unless blank or litter."""
    for path, mark in fingerprints(FolderWorkspace(work)).items():
        is_own = given.get(path) not in (mark, by_size(mark)) and not is_installed_or_litter(path)
        is_file = is_own and not (work / path).is_symlink() and (work / path).is_file()
        if is_file and path != execution.log and (lines := last_lines(work / path)):
            yield path, lines


def last_lines(file: Path) -> list[str]:
    """Return the last non-blank lines of a file, without ANSI colour codes."""
    with suppress(OSError), file.open("rb") as opened:
        opened.seek(max(0, opened.seek(0, os.SEEK_END) - _LAST_BYTES))
        text = re.sub(r"\x1b\[[0-9;]*m", "", opened.read().decode(errors="replace"))
        return [line.strip() for line in text.splitlines() if line.strip()]
    return []


def quoting(cause: str, lines: list[str]) -> str:
    """Return `cause` as a sentence, quoting the last of `lines` if there are any."""
    return f'{cause}: "{printable(one_line(lines[-1]))[:200]}".' if lines else f"{cause}."


def _trials_on_disk(run: Path, agent: str, scenario: str) -> Container[int]:
    """Return the numbers of the trials on disk in the default layout, ignoring --layout."""
    try:
        return trials_of(run / agent / scenario)
    except InputError:  # the user has added files of their own, and --layout tells them apart
        return range(sys.maxsize)
