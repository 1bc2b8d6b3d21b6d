"""What a user should know about a run, beyond its scores."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from judge.analysis.results import Results
from judge.api.session import Session
from judge.core.text import plural, some_of
from judge.core.verdict import EMPTY_SUBMISSION, MISSING_SUBMISSION, STALE_LABEL, Verdict
from judge.engine.plan import Outcome

MOST_CAUSES = 5


def about_files(outcome: Outcome) -> Iterator[str]:
    for reason, files in sorted(outcome.left_out.items()):
        yield f"Left out ({reason}): {some_of(sorted(files), 3)}"
    if empty := {str(v.submission) for v in outcome.verdicts if EMPTY_SUBMISSION in v.flags}:
        yield f"No output, and so scored 0: {some_of(sorted(empty))}"
    if outcome.appeals:
        places = [f"{name}/{q.file}:{q.line}" for name, q in sorted(outcome.appeals.items())]
        yield f"Text that addresses the judge, so its verdicts are flagged: {some_of(places, 3)}"


def about_run(session: Session, outcome: Outcome, results: Results) -> Iterator[str]:
    yield from about_files(outcome)
    earlier, summary = session.earlier, results.summary
    if earlier and earlier.judge != summary.judge:
        yield f"These results replace those by {earlier.judge}, whose replies stay cached."
    elif earlier and session.narrowed and earlier.hashes.prompts != summary.hashes.prompts:
        yield "The results that were kept came from other prompts. Judge the whole run to match."
    if earlier and session.agents:
        kept = {v.scenario for v in results.records if not session.covers(v.submission)}
        now, then = summary.hashes.rubrics, earlier.hashes.rubrics
        if edited := [name for name in sorted(kept) if then.get(name) not in (None, now.get(name))]:
            yield (
                f"The rubrics of {some_of(edited)} have changed, and the other agents' results are "
                "from the old ones, so their scores don't compare. Run again without --agent."
            )
    if count := sum(account.replayed_by_subject for account in outcome.accounts.values()):
        yield (
            f"{plural(count, 'replayed reply', 'replayed replies')} came from an earlier version "
            "of the bundled prompt. To bring the replay up to date, run with --record."
        )
    yield from about_labels(results)
    yield from _about_unresolved(results.records, outcome.stopped)


def about_labels(results: Results) -> Iterator[str]:
    if stale := [_place(verdict) for verdict in results.records if STALE_LABEL in verdict.flags]:
        yield (
            f"{plural(len(stale), 'label is', 'labels are')} stale and not counted, since the "
            f"criterion or the files changed: {some_of(stale, 3)}"
        )
    if unmatched := results.labels.unmatched:
        yield f"Labels that match no verdict: {some_of(unmatched, 3)}"


def _about_unresolved(verdicts: list[Verdict], stopped: str | None) -> Iterator[str]:
    absent = {str(v.submission) for v in verdicts if MISSING_SUBMISSION in v.flags}
    if absent:
        yield (
            f"Missing, and so scored 0 to 100: {some_of(sorted(absent))}. "
            "--scenario narrows a comparison to the scenarios that all agents have."
        )
    unassessed = Counter(
        f"{v.scenario}: {v.criterion}"
        for v in verdicts
        if v.verdict == "cannot_assess" and MISSING_SUBMISSION not in v.flags
    )
    if unassessed:
        yield (
            f"Could not be assessed: {some_of([name for name, _ in unassessed.most_common()])}. "
            "If a criterion is about what the agent did, add a transcript.md to each submission; "
            "`judge show` gives each reason."
        )
    by_cause = defaultdict(list)
    for verdict in verdicts:
        if verdict.error:
            by_cause[verdict.error].append(_place(verdict))
    unsent = by_cause.pop(f"Not sent. {stopped}", [])
    causes = sorted(by_cause.items(), key=lambda item: -len(item[1]))
    for cause, places in causes[:MOST_CAUSES]:
        yield f"{plural(len(places), 'error')}: {cause}\n  {some_of(places, 3)}"
    if rest := sum(len(places) for _, places in causes[MOST_CAUSES:]):
        yield f"{plural(rest, 'more error')}; `judge show` lists them."
    if stopped:
        yield stopped + f"\n  {plural(len(unsent), 'verdict')} not asked for." * bool(unsent)


def _place(verdict: Verdict) -> str:
    return f"{verdict.submission}: {verdict.criterion}"
