"""Apply people's labels to a run's verdicts, and tally each submission."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from judge.core.labels import Label, judges_own, labelled
from judge.core.odds import DEFAULT_THRESHOLD, at_threshold
from judge.core.scoring import Floor, Metric
from judge.core.submission import SubmissionId
from judge.core.verdict import STALE_LABEL, Verdict, VerdictKey
from judge.results.correction import measured_errors
from judge.results.folder import Checksum
from judge.results.looks import FIRST_ROUND, Rounds
from judge.results.spool import VerdictLog
from judge.results.standings import Standings, Tally, mark_dodged
from judge.results.summary import UntilDecided
from judge.results.upgrades import needs_format_3


class ScoredRun:
    """A run's verdicts with labels applied, and the tallies and standings that follow.

    The verdicts stay in the log on disk, so memory grows only with submissions and labels.
    """

    def __init__(
        self,
        log: VerdictLog,
        labels: Iterable[Label],
        floor: Floor,
        split: Iterable[Label] = (),
        until_decided: UntilDecided | None = None,
        metric: Metric = "score",
    ) -> None:
        self.log, self.floor, self._until_decided = log, floor, until_decided
        self.metric = metric
        self.labels = {label.key: label for label in labels}
        self.split = {label.key: label for label in split}
        """The verdicts on which people have no majority, each with the compromise between them."""
        self.tallies: dict[SubmissionId, Tally] = {}
        """Each submission's tally in points, whatever the metric. `standings` uses the metric."""
        self.statuses: Counter[str] = Counter()
        self.stale: set[VerdictKey] = set()
        self.has_categories = self.has_branches = False
        self.needs_format_3 = metric != "score"
        self.thresholds: set[float] = set()
        self._judges_tallies: dict[SubmissionId, Tally] = {}
        self._judges_verdicts: dict[VerdictKey, Verdict] = {}
        self.checksum = Checksum()
        for name, verdicts in log.items():
            self._take(name, verdicts)
            for verdict in verdicts:
                self.checksum.add(verdict)
        self.standings = self._labelled_standings()

    def relabel(self, labels: Mapping[VerdictKey, Label | None]) -> None:
        """Set or remove these labels, and read only their submissions again."""
        for key, label in labels.items():
            self.labels.pop(key, None)
            self.stale.discard(key)
            if label:
                self.labels[key] = label
        for name in {key.submission for key in labels}:
            verdicts = self.log[name]
            self.statuses -= Counter(verdict.status for verdict in verdicts)
            self._take(name, verdicts)
        self.standings = self._labelled_standings()

    @property
    def answers(self) -> list[Label]:
        """Return the labels for correcting scores: each verdict's majority or compromise label."""
        return [*self.labels.values(), *self.split.values()]

    def verdicts(self) -> Iterator[Verdict]:
        """Yield every verdict, with labels applied."""
        for verdicts in self.log.values():
            yield from verdicts

    def judges_verdict(self, key: VerdictKey) -> Verdict:
        """Return one verdict as the judge gave it, without any label."""
        if key not in self._judges_verdicts:
            (found,) = (v for v in self.log[key.submission] if v.criterion == key.criterion)
            self._judges_verdicts[key] = judges_own(found)
        return self._judges_verdicts[key]

    def judges_tallies(self) -> dict[SubmissionId, Tally]:
        """Return each submission's tally from the judge's verdicts alone, without labels."""
        return self.tallies | self._judges_tallies

    @cached_property
    def unfitted_tallies(self) -> dict[SubmissionId, Tally]:
        """Return the judge's tallies as they would be at the default probability threshold."""
        return {
            name: Tally.of(
                [at_threshold(judges_own(v), DEFAULT_THRESHOLD) for v in own], self.floor
            )
            for name, own in self.log.items()
        }

    def judges_standings(self) -> Standings:
        """Return the standings from the judge's verdicts alone, without labels."""
        return self._standings(self.judges_tallies())

    def _labelled_standings(self) -> Standings:
        standings = self.in_points = self._standings(self.tallies)
        measured = measured_errors(self, standings)
        if self.metric != "score":
            standings = self._standings({n: t.under(self.metric) for n, t in self.tallies.items()})
        standings.measured = measured
        if (plan := self._until_decided) and plan.limit > FIRST_ROUND:
            standings.rounds = {
                agent: Rounds(plan.margin, standings.least_possible, len(own) >= plan.limit)
                for agent, own in standings.scenarios.items()
            }
        return standings

    def _standings(self, tallies: dict[SubmissionId, Tally]) -> Standings:
        return Standings(mark_dodged(tallies), self.floor)

    def _take(self, name: SubmissionId, stored: list[Verdict]) -> None:
        """Apply the labels to one submission's verdicts, and add them to the counts."""
        verdicts = [
            labelled(v, self.labels.get(v.key), is_split=v.key in self.split) for v in stored
        ]
        if verdicts != stored:
            self.log[name] = verdicts
        self.tallies[name] = Tally.of(verdicts, self.floor)
        if any(verdict.overruled for verdict in verdicts):
            self._judges_tallies[name] = Tally.of(list(map(judges_own, verdicts)), self.floor)
        for verdict in verdicts:
            self.statuses[verdict.status] += 1
            self.has_categories |= bool(verdict.category)
            self.has_branches |= bool(verdict.branches)
            self.needs_format_3 |= needs_format_3(verdict)
            if verdict.threshold is not None:
                self.thresholds.add(verdict.threshold)
            if STALE_LABEL in verdict.flags:
                self.stale.add(verdict.key)
