"""Run a criterion's check, and handle what all types share: `files`, `negate` and gaps.

An agent's files are searched, and never run.
"""

from contextlib import suppress
from dataclasses import replace

from judge.core.errors import PluginError
from judge.core.files import Contents, Gap
from judge.core.rubric import Criterion
from judge.core.text import some_of, well_formed
from judge.core.verdict import PARTLY_READ, UNVERIFIED_QUOTE, Decision, Quote
from judge.grading.checks.as_read import with_changes_accepted
from judge.grading.checks.chosen_files import (
    MOST_QUOTES,
    QUOTED_CHARACTERS,
    ChosenFiles,
    PartlyRead,
    Passage,
    SlowPatternError,
)
from judge.grading.checks.scope import choose_files, summaries
from judge.rubrics.check_keywords import CheckError
from judge.rubrics.check_types import BoundCheck, CheckResult, bind

NO_BASE = "The check is about a change, and there is no base to compare with. Give --base."


def run_check(criterion: Criterion, contents: Contents) -> Decision:
    """Decide a criterion by its check. A check that fails to run gives an error, not a score."""
    assert criterion.check is not None
    try:
        bound = bind(criterion.check)
        bound.plugin.mark_used()
        decision = _decide(bound, criterion, contents)
        return _reopen_if_summary_decides(decision, bound, criterion, contents)
    except SlowPatternError as error:
        return Decision(error=str(error), error_kind="slow_pattern", decided_by="check")
    except (PluginError, CheckError) as error:
        return Decision(error=well_formed(str(error)), error_kind="plugin", decided_by="check")


def _decide(bound: BoundCheck, criterion: Criterion, contents: Contents) -> Decision:
    check, conclusive = bound.check, bound.plugin.value.conclusive
    if contents.change_set is None and (check.reads == "changes" or check.in_ == "removed"):
        return _cannot_assess(NO_BASE)
    files = choose_files(check, criterion, contents, is_built_in=bound.plugin.is_built_in)
    if files.unseen and not conclusive:
        return _could_not_read(files.unseen)
    result = _call_as_read(bound, files) if files.has_target else None
    # An unread file can't undo a conclusive match, but it could change any other result.
    if files.unseen and not (conclusive and result and result.passed):
        return _could_not_read(files.unseen)
    if result is None:
        return _without_a_file(bound, criterion, files)
    evidence = tuple(quote for quote in result.quotes if isinstance(quote, Quote))
    decision = replace(_cannot_assess(result.explanation), evidence=evidence)
    if not all(quote.verified for quote in evidence):
        decision = decision.flagged(UNVERIFIED_QUOTE)
    if result.passed is None:
        return decision.flagged(PARTLY_READ) if isinstance(result, PartlyRead) else decision
    return replace(decision, verdict="pass" if result.passed != check.negate else "fail")


def _without_a_file(bound: BoundCheck, criterion: Criterion, files: ChosenFiles) -> Decision:
    """Decide a check whose file is missing. It earns nothing, even if it is negated.

    It also gets any penalty that an empty file would get, so that doing less never scores more.
    """
    globs = files.chooser.globs
    explanation = f"There is no {' or '.join(globs) or 'output'} to check."
    is_penalised = False
    if criterion.max_score < 0:
        empty = Passage(globs[0] if globs else "response.md", "")
        holds = _call(bound, replace(files, passages=[empty])).passed
        if holds is None:
            return _cannot_assess(explanation)
        is_penalised = holds != bound.check.negate
    return Decision(
        verdict="pass" if is_penalised else "fail", explanation=explanation, decided_by="check"
    )


def _call_as_read(bound: BoundCheck, files: ChosenFiles) -> CheckResult:
    """Call the check on the documents without their deleted, struck-out or hidden text.

    That text is still in the file, so a result that depends on it is left open.
    """
    final = [with_changes_accepted(passage) for passage in files.passages]
    if final == files.passages:
        return _call(bound, files)
    result = _call(bound, replace(files, passages=final))
    if result.passed and bound.plugin.value.conclusive:
        return result
    if _call(bound, files).passed == result.passed:
        return result
    return CheckResult(
        None, f"The result turns on text in {files.where} that is deleted, struck out or hidden."
    )


def _call(bound: BoundCheck, files: ChosenFiles) -> CheckResult:
    """Call the check's function. Every quote in the result is a `Quote`."""
    plugin = bound.plugin
    with plugin.guarded():
        given = files if plugin.is_built_in else dict(files)
        answer: object = plugin.value.function(given, **bound.arguments)
        is_bool = type(answer).__name__ in ("bool", "bool_")  # numpy has one of its own
        result = CheckResult(bool(answer)) if is_bool else answer
        if isinstance(result, CheckResult):
            if plugin.is_built_in:
                return result
            return _completed(plugin.masked(result), plugin.name, files)
    raise PluginError(
        f"The plug-in {plugin} returned a value of type {type(answer).__name__}. "
        "It must return True, False or a judge.CheckResult."
    )


def _completed(result: CheckResult, type_name: str, files: ChosenFiles) -> CheckResult:
    """Give a plug-in's result a default explanation, and locate its quotes in the files."""
    outcome = {True: "holds", False: "does not hold", None: "can't tell"}[result.passed]
    explanation = result.explanation or f"The check {type_name} {outcome} for {files.where}."
    quotes = [_look_up(quote, files) for quote in result.quotes[:MOST_QUOTES]]
    return CheckResult(result.passed, well_formed(explanation), quotes)


def _look_up(quote: str | Quote, files: ChosenFiles) -> Quote:
    """Return the quote with its file and line number. It is verified only if it is found."""
    path, words = ("", quote) if isinstance(quote, str) else (quote.file, quote.quote)
    shown = well_formed(words[:QUOTED_CHARACTERS])
    for passage in files.passages:
        start = passage.text.find(words)
        if start >= 0 and path in ("", passage.path):
            return Quote(file=passage.path, quote=shown, line=passage.line_at(start), verified=True)
    return Quote(file=well_formed(path), quote=shown)


def _reopen_if_summary_decides(
    decision: Decision, bound: BoundCheck, criterion: Criterion, contents: Contents
) -> Decision:
    """Leave the verdict on a change open if it would differ without the agent's summary.

    A summary that says "I removed print(" must not settle a check on the code.
    """
    said = summaries(contents)
    if not said or bound.check.files or criterion.files or bound.check.reads != "text":
        return decision
    change = replace(contents, files=tuple(file for file in contents.files if file not in said))
    with suppress(PluginError):  # a function that fails without the summary depends on it too
        if _decide(bound, criterion, change).verdict == decision.verdict:
            return decision
    return _cannot_assess(
        f"The result turns on {some_of([file.path for file in said])}, which is no part of the "
        "change. Give the check `files`, to say what it reads."
    )


def _could_not_read(unseen: list[Gap]) -> Decision:
    names = some_of([f"{gap.file} ({gap.reason})" for gap in unseen], 3)
    return _cannot_assess(f"The check could not read {names}.").flagged(PARTLY_READ)


def _cannot_assess(explanation: str) -> Decision:
    return Decision(verdict="cannot_assess", explanation=explanation, decided_by="check")
