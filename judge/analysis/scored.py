"""A run's verdicts under people's labels, with the tallies that its scores are made from."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from judge.analysis.tables import Standings, Tally, open_gaps
from judge.core.labels import Label, judges_own, labelled
from judge.core.scoring import Floor
from judge.core.submission import SubmissionId
from judge.core.verdict import STALE_LABEL, Verdict, VerdictKey
from judge.store.checksum import Checksum
from judge.store.spool import VerdictLog


class ScoredRun:
    """Memory grows with submissions and labels. The verdicts themselves stay in the log."""

    def __init__(self, log: VerdictLog, labels: Iterable[Label], floor: Floor) -> None:
        self.log, self.floor = log, floor
        self.labels = {label.key: label for label in labels}
        self.tallies: dict[SubmissionId, Tally] = {}
        self.statuses: Counter[str] = Counter()
        self.stale: set[VerdictKey] = set()
        self.has_categories = False
        self.thresholds: set[float] = set()
        self._judges_tallies: dict[SubmissionId, Tally] = {}
        self._judges_verdicts: dict[VerdictKey, Verdict] = {}
        self.checksum = Checksum()
        for name, verdicts in log.items():
            self._take(name, verdicts)
            for verdict in verdicts:
                self.checksum.add(verdict)
        self.standings = self._standings(self.tallies)

    def relabel(self, key: VerdictKey, label: Label | None) -> None:
        """Only this verdict's submission is read again."""
        self.labels.pop(key, None)
        self.stale.discard(key)
        if label:
            self.labels[key] = label
        verdicts = self.log[key.submission]
        self.statuses -= Counter(verdict.status for verdict in verdicts)
        self._take(key.submission, verdicts)
        self.standings = self._standings(self.tallies)

    def verdicts(self) -> Iterator[Verdict]:
        for verdicts in self.log.values():
            yield from verdicts

    def judges_verdict(self, key: VerdictKey) -> Verdict:
        """As it stood before any label."""
        if key not in self._judges_verdicts:
            (found,) = (v for v in self.log[key.submission] if v.criterion == key.criterion)
            self._judges_verdicts[key] = judges_own(found)
        return self._judges_verdicts[key]

    def judges_tallies(self) -> dict[str, dict[SubmissionId, Tally]]:
        """By agent, and without any label."""
        return _by_agent(self.tallies | self._judges_tallies)

    def tallies_if(
        self, change: Callable[[Verdict], Verdict]
    ) -> dict[str, dict[SubmissionId, Tally]]:
        """Like `judges_tallies`, with each verdict changed."""
        return _by_agent(
            {
                name: Tally.of([change(judges_own(verdict)) for verdict in verdicts], self.floor)
                for name, verdicts in self.log.items()
            }
        )

    def judges_standings(self) -> Standings:
        return self._standings(self.tallies | self._judges_tallies)

    def _standings(self, tallies: dict[SubmissionId, Tally]) -> Standings:
        return Standings(open_gaps(tallies), self.floor)

    def _take(self, name: SubmissionId, stored: list[Verdict]) -> None:
        verdicts = [labelled(verdict, self.labels.get(verdict.key)) for verdict in stored]
        if verdicts != stored:
            self.log[name] = verdicts
        self.tallies[name] = Tally.of(verdicts, self.floor)
        if any(verdict.overruled for verdict in verdicts):
            self._judges_tallies[name] = Tally.of(list(map(judges_own, verdicts)), self.floor)
        for verdict in verdicts:
            self.statuses[verdict.status] += 1
            self.has_categories |= bool(verdict.category)
            if verdict.threshold is not None:
                self.thresholds.add(verdict.threshold)
            if STALE_LABEL in verdict.flags:
                self.stale.add(verdict.key)


def _by_agent(tallies: dict[SubmissionId, Tally]) -> dict[str, dict[SubmissionId, Tally]]:
    by_agent: dict[str, dict[SubmissionId, Tally]] = defaultdict(dict)
    for name, tally in open_gaps(tallies).items():
        by_agent[name.agent][name] = tally
    return by_agent
