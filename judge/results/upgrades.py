"""Read results that earlier releases stored. No other module knows how their formats differ.

| Stored by | What it lacks | What is done about it |
|---|---|---|
| 0.1 | A verdict's `error_kind` | `upgrade_verdict` derives it from the error's text |
| 0.1, 0.2 | The `code` of a `left_out` entry | `upgrade_verdict` derives it from the reason |
| 0.2 | The file's own line in a quote from a diff | `upgrade_quotes` finds it in the stored diff |
| 0.1 | The settings, and so the run's layout | `possible_layouts` guesses the layout |
| 0.1 | Dates, a verdict's `method`, a file's `form` | The fields' defaults apply |

This is the only module that may match the text of our own messages. The texts below are those
that were released, so they stay as they are when today's messages change.
"""

from collections.abc import Iterable
from dataclasses import replace

from judge.core.labels import judges_own
from judge.core.notices import Code
from judge.core.scoring import Floor
from judge.core.verdict import Omission, Verdict
from judge.results.snapshots import diffs_in
from judge.results.spool import VerdictLog
from judge.results.summary import Summary

SAMPLE_FORMAT = 3
"""Version 0.2 would take a sample for the whole run, so a sample gets a format that it refuses."""

_NOT_SENT = "Not sent"
_UNREAD = "characters unread"
_CODES_BY_REASON = {
    "an image, and this judge takes none": Code.IMAGE,
    "the pictures in it": Code.IMAGE,
    "how it looks": Code.LOOKS,
    "what the agent may have changed in it; the rubric has no inputs/ to compare with": (
        Code.INPUT_EDITED
    ),
}


def upgrade_verdict(stored: Verdict) -> Verdict:
    """Fill in a stored verdict's missing `error_kind` and omission codes.

    If none is missing, the same object is returned.

    Nothing that the checksum covers is changed.
    """
    verdict = stored
    if verdict.error_kind is None and (judges_own(verdict).error or "").startswith(_NOT_SENT):
        verdict = replace(verdict, error_kind="not_sent")
    if any(_code_of(omission) != omission.code for omission in verdict.left_out):
        left_out = (replace(omission, code=_code_of(omission)) for omission in verdict.left_out)
        verdict = replace(verdict, left_out=tuple(left_out))
    return verdict


def upgrade_quotes(summary: Summary, log: VerdictLog, snapshots: Iterable[bytes]) -> None:
    """Convert quotes' line numbers from the diff's, as stored before format 3, to the file's."""
    if summary.format >= 3:
        return
    for name, diffs in diffs_in(snapshots):
        stored = log.get(name, [])
        if (verdicts := [verdict.in_diffs(diffs) for verdict in stored]) != stored:
            log[name] = verdicts


def possible_layouts(summary: Summary) -> list[str]:
    """Return the `layout` that a run was read with, or the likely ones if it was not recorded."""
    if not summary.settings:
        return ["*{agent}*{scenario}*", "*{scenario}*{agent}*"]
    layout = summary.settings.get("layout")
    return [layout] if layout else []


def format_number(floor: Floor) -> int:
    """Return the oldest format that can hold results with this floor.

    Version 0.1 knows only the default floor. It would score any other wrongly, so those results
    get a format that it refuses to read.
    """
    return 1 if floor == "submission" else 2


def needs_format_3(verdict: Verdict) -> bool:
    """Return whether a version that knows only format 2 would misread this verdict."""
    return verdict.negate or bool(verdict.branches) or any(q.diff_line for q in verdict.evidence)


def _code_of(omission: Omission) -> str | None:
    if omission.code is not None:
        return omission.code
    if _UNREAD in omission.reason:
        return Code.READ_LIMIT.value
    code = _CODES_BY_REASON.get(omission.reason)
    return code.value if code else None
