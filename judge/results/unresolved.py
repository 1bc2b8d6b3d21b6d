"""Say why a verdict is unresolved, and what the user can do about it."""

from typing import NamedTuple

from judge.core.notices import Code
from judge.core.verdict import DISAGREEMENT, MISSING_SUBMISSION, PARTLY_READ, Verdict


class Cause(NamedTuple):
    """A reason why verdicts are unresolved, with its remedy."""

    name: str
    what: str
    """Words that follow a count, as in "3 verdicts refused by the judge"."""
    remedy: str


_AGAIN = "Run `judge batch` again: only these are asked for."
_NOT_SENT = Cause(
    "not_sent", "not asked for, as the run stopped", f"Deal with what stopped it. {_AGAIN}"
)
_NO_ANSWER = Cause("no_answer", "with no answer from the judge's server", _AGAIN)
_BAD_REPLY = Cause(
    "bad_reply", "with a reply that could not be used", f"{_AGAIN} If it recurs, change `--model`."
)
_OTHER_ERROR = Cause("error", "with an error", f"Each gives its cause. {_AGAIN}")
_ERRORS = {
    "not_sent": _NOT_SENT,
    "too_dear": _NOT_SENT._replace(
        name="too_dear",
        what="not asked for, to stay under the cost cap",
        remedy=f"Raise `--max-cost`. {_AGAIN}",
    ),
    "not_recorded": Cause(
        "not_recorded", "not in the replay or the cache", "Run `judge batch` without `--offline`."
    ),
    "transient": _NO_ANSWER,
    "unreachable": _NO_ANSWER,
    "rate_limited": _NO_ANSWER,
    "invalid": _BAD_REPLY,
    "cut_off": Cause(
        "cut_off", "with a reply that was cut off", f"Raise `max_output_tokens`. {_AGAIN}"
    ),
    "too_long": Cause(
        "too_long", "too long for the judge", "Lower `evidence_tokens`, or change `--model`."
    ),
    "refused": Cause(
        "refused", "refused by the judge", "Change `--model`, or decide in `judge review`."
    ),
    "unreadable": Cause(
        "unreadable",
        "on work that could not be read",
        "Each gives the cause. Mend the submission, and run `judge batch` again.",
    ),
    "no_result": Cause(
        "no_result",
        "on attempts that gave no result",
        "Each gives the cause. Run the agent again, and then `judge batch`.",
    ),
    "other_task": Cause(
        "other_task",
        "on attempts that were made for another task",
        "Make them anew with `judge run --again`, and then run `judge batch`.",
    ),
    "slow_pattern": Cause(
        "slow_pattern", "with a check that ran out of time", "Simplify the check's `pattern`."
    ),
    "plugin": Cause(
        "plugin",
        "on which a plug-in failed",
        "Each names the plug-in. Mend or uninstall it, and run `judge batch` again.",
    ),
}
_MISSING = Cause(
    "missing",
    "with no submission",
    "Add the work, or narrow the run with `--scenario` to what all agents have.",
)
_UNPROVEN = Cause(
    "unproven",
    "with credit whose quotes were not found",
    "Decide in `judge review`, or set `unproven` to `count` or `fail`.",
)
_NOT_THE_WORK = _UNPROVEN._replace(
    name="not_the_work", what="with credit whose quotes were found, but show no work by the agent"
)


def cause_of(verdict: Verdict) -> Cause | None:
    """Return why a verdict is unresolved, or None if it is resolved."""
    if not verdict.unresolved:
        return None
    if MISSING_SUBMISSION in verdict.flags:
        return _MISSING
    if verdict.verdict == "cannot_assess":
        advice = advice_on(verdict, has_unseen_work=bool(verdict.left_out))
        return Cause("cannot_assess", "that could not be assessed", f"{advice}.")
    if verdict.status == "cannot_assess":
        return _NOT_THE_WORK if any(quote.verified for quote in verdict.evidence) else _UNPROVEN
    return _ERRORS.get(verdict.error_kind or "", _OTHER_ERROR)


def advice_on(unassessed: Verdict, *, has_unseen_work: bool) -> str:
    """Return advice on a `cannot_assess` verdict, as a sentence with no full stop."""
    if unassessed.decided_by == "person":
        return "A person's label says so"
    codes = {item.code for item in unassessed.left_out}
    if Code.MAY_BE_GIVEN in codes:
        return "A copy may be the work. If so, name it in a criterion; if not, put it in .agents/"
    if PARTLY_READ in unassessed.flags and Code.READ_LIMIT not in codes:
        if Code.INPUT_EDITED in codes:
            return "The work may be in inputs/. Put the given files in inputs/ beside the rubric"
        if Code.LOOKS in codes:
            return "Only a document's text is read. Label what turns on its looks in `judge review`"
        if has_unseen_work or Code.IMAGE in codes:
            return (
                "Some of the work was left out. Save it as text, allow it, use a judge that takes "
                "images, or `ignore` it if it does not matter"
            )
    if unassessed.decided_by == "check":
        return "A check could not tell"
    if PARTLY_READ in unassessed.flags:
        return (
            "Not all of the files were read. Raise `max_reads` or `evidence_tokens`, `ignore` "
            "what does not matter, or give the criterion `files` or `rests_on`"
        )
    if DISAGREEMENT in unassessed.flags:
        return "The votes were split. Add `votes`, or `escalate` to a stronger judge"
    return (
        "If a criterion is about what the agent did, add a transcript.md to each submission. "
        "If it needs images, add those"
    )
