"""Whether each criterion tells good examples from bad ones."""

from collections.abc import Sequence

from judge.analysis.criteria import success
from judge.analysis.intervals import mean
from judge.core.draft import Example, Outcome, Separation
from judge.core.verdict import Verdict


def separation(examples: Sequence[Example]) -> tuple[Separation, ...]:
    good, bad = (
        zip(*(one.graded.verdicts for one in examples if one.kind == kind), strict=True)
        for kind in ("good", "bad")
    )
    return tuple(
        Separation(
            criterion=ours[0].criterion,
            outcome=_outcome(ours, theirs),
            good=list(map(_success, ours)),
            bad=list(map(_success, theirs)),
        )
        for ours, theirs in zip(good, bad, strict=True)
    )


def _success(verdict: Verdict) -> float | None:
    return None if verdict.status == "not_applicable" else success([verdict])


def _outcome(on_good: Sequence[Verdict], on_bad: Sequence[Verdict]) -> Outcome:
    """Bad examples are bad in different ways, so it is enough to catch one of them."""
    good, bad = (
        [share for share in map(_success, verdicts) if share is not None]
        for verdicts in (on_good, on_bad)
    )
    if not (good and bad) or any(verdict.unresolved for verdict in on_good):
        return "unknown"
    if min(good) > min(bad):
        return "separates"
    if any(verdict.unresolved for verdict in on_bad):
        return "unknown"
    if mean(good) < mean(bad):
        return "reversed"
    if {*good, *bad} == {1}:
        return "all_pass"
    return "all_fail" if {*good, *bad} == {0} else "mixed"
