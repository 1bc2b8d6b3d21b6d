"""Gather what a user should know about a run beyond its scores, and put it into sentences."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator

from judge.api.session import Session
from judge.core.submission import SubmissionId
from judge.core.text import plural, short_name, some_of
from judge.core.verdict import EMPTY_SUBMISSION, MISSING_SUBMISSION, Verdict, VerdictKey
from judge.engine.grading_run import Judged, Outcome
from judge.results.run_results import Results
from judge.results.summary import Summary
from judge.results.unresolved import advice_on

MOST_CAUSES = 5


class _Examples:
    """Counts names, and keeps the first few in sorted order to show as examples."""

    def __init__(self, most: int = 3) -> None:
        self.count = 0
        self._most, self._first = most, list[str]()

    def add(self, name: str) -> None:
        self.count += 1
        insort(self._first, name)
        del self._first[self._most :]

    def __str__(self) -> str:
        rest = self.count - len(self._first)
        return ", ".join(self._first) + (f" and {rest:,} more" if rest else "")


class FileNotices:
    """Collects warnings about submissions' files, such as omissions. Iterate to get the text."""

    def __init__(self) -> None:
        self._left_out: dict[str, _Examples] = defaultdict(_Examples)
        self._noted: dict[str, _Examples] = defaultdict(_Examples)
        self._empty, self._unchanged, self._injections = _Examples(5), _Examples(5), _Examples()
        self._unquoted = 0
        self.with_unseen_work: set[SubmissionId] = set()

    def add(self, judged: Judged) -> None:
        """Collect the gaps and notices of one judged submission."""
        name = judged.submission.id
        for item in judged.contents.left_out:
            if item.is_work:
                self.with_unseen_work.add(name)
            if item.told != "nobody":
                self._left_out[item.reason].add(f"{name}/{item.file}")
        for notice in judged.contents.notices:
            self._noted[notice.text.removesuffix(".")].add(str(name))
        for file in judged.contents.files:
            place = f"{name}/{file.saved_as or file.path}"
            for notice in file.notices:
                self._noted[notice.text].add(place)
            if file.log and file.saved_as:
                self._noted[f"read as a log, in the form of {file.log.source}"].add(place)
        if EMPTY_SUBMISSION in judged.verdicts[0].flags:
            (self._unchanged if judged.contents.change_set else self._empty).add(str(name))
        self._unquoted += sum(bool(v.unproven and v.credit) for v in judged.verdicts)
        if quote := judged.injection:
            self._injections.add(f"{name}/{quote.place}")

    def __iter__(self) -> Iterator[str]:
        for reason in sorted(self._left_out):
            yield f"Left out ({reason}): {self._left_out[reason]}"
        for text in sorted(self._noted):
            yield f"Note ({text}): {self._noted[text]}"
        if self._empty.count:
            yield f"No output, and so scored 0: {self._empty}"
        if self._unchanged.count:
            yield f"No change, and so scored 0: {self._unchanged}"
        if self._unquoted:
            yield f"Credit that counts without a real quote: {plural(self._unquoted, 'verdict')}."
        if self._injections.count:
            yield f"Text that addresses the judge, so its verdicts are flagged: {self._injections}"


def about_run(
    session: Session,
    earlier: Summary | None,
    outcome: Outcome,
    results: Results,
    with_unseen_work: Container[SubmissionId],
) -> Iterator[str]:
    """Yield the warnings for the end of a batch, apart from those about files."""
    summary = results.summary
    yield from session.folder.warnings
    if earlier and earlier.judge != summary.judge:
        yield f"These results replace those by {earlier.judge}, whose replies stay cached."
    yield from results.warnings
    if count := sum(account.replayed_by_subject for account in outcome.accounts.values()):
        changed = "the bundled prompt"
        if any(model.plugin.version for model in outcome.accounts):
            changed = f"the provider's plug-in or of {changed}"
        yield (
            f"{plural(count, 'replayed reply', 'replayed replies')} came from an earlier version "
            f"of {changed}. To bring the replay up to date, run with --record."
        )
    yield from about_labels(results)
    everything_counts = set(summary.verdicts) == {"scored"}
    if not everything_counts or session.setup.settings.cannot_assess == "fail":
        yield from about_unresolved(results.scored.verdicts(), outcome.stopped, with_unseen_work)
    elif outcome.stopped:
        yield outcome.stopped


def about_labels(results: Results) -> Iterator[str]:
    """Yield warnings about labels that are stale, were not read, or match no verdict."""
    if stale := [_place(key) for key in sorted(results.scored.stale)]:
        yield (
            f"{plural(len(stale), 'label is', 'labels are')} stale and not counted, since the "
            f"work, the task or the criterion changed: {some_of(stale, 3)}"
        )
    yield from (f"{notice}." for notice in results.labels.notices)
    if unmatched := [str(notice) for notice in results.labels.unmatched]:
        yield f"Labels that match no verdict: {some_of(unmatched, 3)}"


def about_unresolved(
    verdicts: Iterable[Verdict], stopped: str | None, with_unseen_work: Container[SubmissionId] = ()
) -> Iterator[str]:
    """Yield warnings that group the unresolved verdicts by cause, with advice.

    `stopped` is the reason why the run ended early, if it did.
    """
    absent, not_sent, unproven = set(), 0, 0
    by_advice: dict[str, Counter[str]] = defaultdict(Counter)
    by_cause: dict[str, _Examples] = defaultdict(_Examples)
    for verdict in verdicts:
        if MISSING_SUBMISSION in verdict.flags:
            absent.add(str(verdict.submission))
        elif verdict.verdict == "cannot_assess":
            advice = advice_on(verdict, has_unseen_work=verdict.submission in with_unseen_work)
            by_advice[advice][f"{verdict.scenario}: {short_name(verdict.criterion)}"] += 1
        elif verdict.status == "cannot_assess":
            unproven += 1
        elif verdict.error and verdict.error_kind == "not_sent" and stopped:
            not_sent += 1
        elif verdict.error:
            by_cause[verdict.error].add(_place(verdict.key))
    if absent:
        yield (
            f"Missing, and so scored 0 to 100: {some_of(sorted(absent))}. "
            "--scenario narrows a comparison to the scenarios that all agents have."
        )
    for advice, criteria in by_advice.items():
        names = some_of([name for name, _ in criteria.most_common()])
        yield f"Could not be assessed: {names}. {advice}; `judge show` gives each reason."
    if unproven:
        yield f"Unresolved, since no quote shows the agent's work: {plural(unproven, 'verdict')}."
    causes = sorted(by_cause.items(), key=lambda item: -item[1].count)
    for cause, places in causes[:MOST_CAUSES]:
        yield f"{plural(places.count, 'error')}: {cause}\n  {places}"
    if rest := sum(places.count for _, places in causes[MOST_CAUSES:]):
        yield f"{plural(rest, 'more error')}; `judge show` lists them."
    if stopped and not_sent:
        yield f"{stopped}\n  {plural(not_sent, 'verdict')} not asked for."
    elif stopped:
        yield stopped


def _place(key: VerdictKey) -> str:
    return f"{key.submission}: {short_name(key.criterion)}"
