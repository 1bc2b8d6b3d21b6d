"""Which verdicts an audit probes, and whose work it swaps in."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from judge.core.probes import PROBES, ProbeName, applies_to
from judge.core.submission import SubmissionId
from judge.core.text import digest
from judge.core.verdict import Verdict

MOST_DONORS = 60
DONORS_TRIED = 5

Verdicts = Callable[[], Iterable[Verdict]]


@dataclass(frozen=True, kw_only=True)
class Pick:
    verdict: Verdict
    probes: tuple[ProbeName, ...]
    donors: tuple[SubmissionId, ...] | None
    """Other scenarios' work that is not known to meet its criterion. None with one scenario."""


def draw(verdicts: Verdicts, size: int, seed: int) -> dict[SubmissionId, list[Pick]]:
    """By a hash of each verdict's place, so that a larger sample holds the smaller one."""

    def rank(*place: object) -> str:
        return digest(str(seed), *map(str, place))

    chosen: dict[ProbeName, list[tuple[str, Verdict]]] = {probe: [] for probe in PROBES}
    names: set[SubmissionId] = set()
    for verdict in verdicts():
        ranked = (rank(*verdict.key), verdict)
        for probe, best in chosen.items():
            if applies_to(probe, verdict):
                names.add(verdict.submission)
                best.append(ranked)
                if len(best) > 2 * size:
                    best[:] = heapq.nsmallest(size, best, key=lambda pair: pair[0])
    probes: dict[Verdict, list[ProbeName]] = defaultdict(list)
    for probe, best in chosen.items():
        for _, verdict in heapq.nsmallest(size, best, key=lambda pair: pair[0]):
            probes[verdict].append(probe)

    donors = _Donors(verdicts, names, rank)
    picks: dict[SubmissionId, list[Pick]] = defaultdict(list)
    for verdict, own in probes.items():
        others = donors.of(verdict) if "swapped" in own else ()
        picks[verdict.submission].append(Pick(verdict=verdict, probes=tuple(own), donors=others))
    return picks


class _Donors:
    def __init__(
        self, verdicts: Verdicts, names: set[SubmissionId], rank: Callable[..., str]
    ) -> None:
        self._rank = rank
        self._several_scenarios = len({name.scenario for name in names}) > 1
        pool = heapq.nsmallest(MOST_DONORS, names, key=lambda name: rank(*name))
        self._may_meet: dict[SubmissionId, set[str]] = {name: set() for name in pool}
        for verdict in verdicts():
            if verdict.submission in self._may_meet and verdict.verdict != "fail":
                self._may_meet[verdict.submission].add(_wording(verdict))

    def of(self, verdict: Verdict) -> tuple[SubmissionId, ...] | None:
        if not self._several_scenarios:
            return None
        ranked = sorted(self._unrelated(verdict), key=lambda name: self._rank(*verdict.key, *name))
        return tuple(ranked[:DONORS_TRIED])

    def _unrelated(self, verdict: Verdict) -> Iterator[SubmissionId]:
        """Where scenarios share a criterion, another's work may rightly pass it."""
        for name, met in self._may_meet.items():
            if name.scenario != verdict.scenario and _wording(verdict) not in met:
                yield name


def _wording(verdict: Verdict) -> str:
    return verdict.description or verdict.criterion
