"""The check `tool_called`, which looks at the calls in the agent's logs and at nothing else."""

import fnmatch
import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

from judge.core.files import File
from judge.core.rubric import Check
from judge.core.text import some_of
from judge.core.transcript import Event, EventOrigin, ToolCall
from judge.core.verdict import Quote
from judge.grading.checks import patterns
from judge.grading.checks.chosen_files import QUOTED_CHARACTERS, ChosenFiles, PartlyRead
from judge.rubrics.check_types import CheckResult, register_check

_LOOKS_LIKE_A_CALL = re.compile(
    r"(?im)(tool|function)[-_]?(call|use|invocation|code|name)s?\b|<(invoke|function)\b"
    r"|\btype: tool-|^(\[assistant\] )?Action( Input)?:|\b(arguments|args|parameters)\"?:"
)


class ToolPattern(BaseModel):
    """Describes tool calls by their name, their arguments, or both."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: str = ""
    pattern: Annotated[str, AfterValidator(patterns.valid_pattern)] = ""

    def __str__(self) -> str:
        parts = [self.name and f"of {self.name}", self.pattern and f"matching /{self.pattern}/"]
        return " ".join(filter(None, parts))


@dataclass(frozen=True)
class _Search:
    """What one check looks for in the logs."""

    wanted: ToolPattern
    before: str | ToolPattern | None
    ignore_case: bool
    origins: tuple[EventOrigin, ...]
    """The origins of the calls that count."""

    def first(self, wanted: ToolPattern, calls: list[ToolCall]) -> int | None:
        """Return the index of the first call that matches `wanted`, or None."""
        for position, call in enumerate(calls):
            if wanted.name and not fnmatch.fnmatchcase(call.name.lower(), wanted.name.lower()):
                continue
            texts = (call.arguments, *call.values)
            if any(patterns.search(wanted.pattern, text, self.ignore_case) for text in texts):
                return position
        return None

    def may_be_in(self, event: Event) -> bool:
        """Tell whether the event could be the wanted call, logged in an unknown format."""
        wanted, text = self.wanted, event.shown
        if event.kind not in ("assistant", "other") or not _LOOKS_LIKE_A_CALL.search(text):
            return False
        if wanted.name:
            names = set(re.findall(r"[\w.-]+", text.lower().replace("tool-", " ")))
            return bool(fnmatch.filter(names, wanted.name.lower()))
        unanchored = re.sub(r"^\^|(?<!\\)\$$", "", wanted.pattern)
        return bool(patterns.search(unanchored, text, self.ignore_case))

    def in_time(self, position: int, calls: list[ToolCall]) -> bool | None:
        """Tell whether the call at `position` precedes `before`, or None if that is ambiguous."""
        before = self.before
        if before is None:
            return True
        if isinstance(before, ToolPattern):
            meanings = [before]
        elif self.first(ToolPattern(name=before), calls) is not None:
            meanings = [ToolPattern(name=before)]
        elif re.fullmatch(r"[\w.:-]+", before):  # a tool that was never called, or a command
            meanings = [ToolPattern(name=before), ToolPattern(pattern=before)]
        else:
            meanings = [ToolPattern(pattern=before)]
        limits = [self.first(meaning, calls) for meaning in meanings]
        answers = {limit is None or position < limit for limit in limits}
        if position in limits:
            answers = {self._earlier_in_call(meanings[limits.index(position)], calls[position])}
        return answers.pop() if len(answers) == 1 else None

    def _earlier_in_call(self, before: ToolPattern, call: ToolCall) -> bool:
        """Tell whether the wanted command is first in a call that has both, such as `a && b`."""
        for text in (*call.values, call.arguments):
            first = patterns.search(self.wanted.pattern, text, self.ignore_case)
            second = patterns.search(before.pattern, text, self.ignore_case)
            if first and second:
                return bool(first[0]) and first.end() <= second.start()
        return False


def _validate(check: Check) -> None:
    if not (check.name or check.pattern):
        raise ValueError("a check of type tool_called needs `name`, `pattern` or both")
    if check.before is not None and not str(check.before):
        raise ValueError("`before` needs a tool's name, or `name` and `pattern`")
    patterns.valid_pattern(check.pattern)
    if isinstance(check.before, str):
        patterns.valid_pattern(check.before)


@register_check("tool_called", reads="tool_calls", validate=_validate)
def tool_called(
    files: ChosenFiles,
    *,
    name: str = "",
    pattern: str = "",
    before: str | ToolPattern | None = None,
    ignore_case: bool = False,
) -> CheckResult:
    """Test that a log has a call of the tool `name` that matches `pattern`, ahead of `before`."""
    chosen = files.chooser
    logs = [file for file in files.contents.work if file.log]
    logs = [file for file in logs if chosen(file.path) or chosen(file.saved_as)]
    if not logs:
        return CheckResult(None, "There is no log in a known format, so tool calls can't be seen.")
    wanted = ToolPattern(name=name, pattern=pattern)
    # A denied call never ran, but it was tried: it counts against the agent, and never for it.
    results = [
        _result(_Search(wanted, before, ignore_case, origins), logs, files)
        for origins in (("own",), ("own", "denied"))
        if origins == ("own",) or any(_calls(file, ("denied",)) for file in logs)
    ]
    against = [result for result in results if result.passed is files.forbidden]
    return (against or [result for result in results if result.passed is None] or results)[0]


def _result(search: _Search, logs: list[File], files: ChosenFiles) -> CheckResult:
    wanted, before = search.wanted, search.before
    found: list[tuple[bool | None, Quote]] = []
    for file in logs:
        calls = _calls(file, search.origins)
        if (position := search.first(wanted, calls)) is not None:
            found.append((search.in_time(position, calls), _quote(file, calls[position])))
    if before is not None and _order_is_unclear(search, logs, found):
        return CheckResult(
            None,
            "The order can't be told: the calls are in several logs, or `before` could be a tool "
            "or words in a call. Narrow `files`, or write `before` as {name, pattern}.",
        )
    quotes = [quote for _, quote in found]
    if found and before is not None and (missing := _missing_part(logs)):
        return PartlyRead(None, f"The order can't be told: {missing}.")
    if any(in_time for in_time, _ in found):
        when = f" before {before}" if before else ""
        return CheckResult(True, f"Found a call {wanted}{when}.", quotes)
    if found:
        return CheckResult(False, f"The first call {wanted} is not before {before}.", quotes)
    if doubt := _reason_to_doubt(search, logs, files):
        return PartlyRead(None, f"Found no call {wanted}, but {doubt}.")
    if any(search.first(wanted, _calls(file, ("denied",))) is not None for file in logs):
        return CheckResult(False, f"Every call {wanted} was denied permission, and never ran.")
    tools = sorted({call.name for file in logs for call in _calls(file, search.origins)})
    called = some_of(tools, 10) or "nothing"
    return CheckResult(False, f"Found no call {wanted}. The agent called: {called}.")


def _order_is_unclear(
    search: _Search, logs: list[File], found: list[tuple[bool | None, Quote]]
) -> bool:
    """Tell whether the answer depends on which log came first, or on what `before` means."""
    answers = {in_time for in_time, _ in found}
    if None in answers or len(answers) > 1:
        return True
    with_call = {quote.file for _, quote in found}
    others = [_calls(file, search.origins) for file in logs if file.path not in with_call]
    return bool(found) and any(not search.in_time(len(calls), calls) for calls in others)


def _reason_to_doubt(search: _Search, logs: list[File], files: ChosenFiles) -> str | None:
    """Return a reason why a call that was not found may still have been made."""
    if missing := _missing_part(logs):
        return missing
    for path, log in ((file.path, file.log) for file in logs if file.log):
        copied = [call for call in log.tool_calls if call.origin == "given"]
        if files.forbidden and search.first(search.wanted, copied) is not None:
            return f"{path} holds a copy of one, which may be from this agent's earlier steps"
        if log.stray_results:
            return f"{path} holds results of calls that it does not show"
        for event in log.events:
            if search.may_be_in(event):
                return f"line {event.line} of {path} may be that call, in an unknown form"
    contents = files.contents
    others = [file.path for file in contents.files if file.role == "transcript" and not file.log]
    if others and not files.chooser.globs:
        return f"{some_of(others, 3)} is in no known format. To pass over it, give `files`"
    whole = (item for item in contents.left_out if not (item.textless or item.is_part))
    unseen = [item.file for item in whole if item.bears_on == "any"]
    return f"{some_of(unseen, 3)} could not be read" if unseen else None


def _missing_part(logs: list[File]) -> str | None:
    paths = (file.path for file in logs if file.log and not file.log.complete)
    return next((f"part of {path} is missing" for path in paths), None)


def _calls(file: File, origins: tuple[EventOrigin, ...]) -> list[ToolCall]:
    return [call for call in file.log.tool_calls if call.origin in origins] if file.log else []


def _quote(file: File, call: ToolCall) -> Quote:
    shown = call.shown[:QUOTED_CHARACTERS]
    return Quote(file=file.path, quote=shown, line=call.line, verified=True)
