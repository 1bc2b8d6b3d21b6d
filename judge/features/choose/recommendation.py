"""Compare the candidates' answers with people's, and decide which judge to recommend."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from math import ceil, floor, inf, log10

from judge.core.scoring import points
from judge.core.text import some_of
from judge.core.verdict import CREDIT, Verdict, VerdictKey
from judge.features.calibrate.agreement import judges_answer
from judge.features.choose.candidate_answers import Answers
from judge.features.choose.choice_file import AgentBias, ComparedJudge, JudgePair
from judge.features.choose.kappas import KappaEstimate, measure
from judge.report.figures import dollars
from judge.results.intervals import ALPHA

LEAST_SHARE_ANSWERED = 0.9
"""A judge that answered fewer of the labels is not ranked: it may have missed the hard ones."""
MARGIN = 0.1
"""The smallest difference in kappa that matters, between two judges or a judge and chance."""
WEAK_KAPPA = 0.4


class Contest:
    """Ranks candidate judges by their agreement with people, and picks one to recommend."""

    def __init__(self, people: Mapping[VerdictKey, Verdict], candidates: Sequence[Answers]) -> None:
        self._people, self._scenarios = people, [key.scenario for key in people]
        self._truth = [judges_answer(verdict) for verdict in people.values()]
        self._ran_out = any(one.ran_out for one in candidates)
        self._can_decide = len(set(self._truth)) > 1 and not self._ran_out
        self._answers = {
            one.name: [
                judges_answer(v) if (v := one.verdicts.get(key)) and not v.unresolved else None
                for key in people
            ]
            for one in candidates
        }
        # With several candidates, a label that none of them could assess, or that none has a
        # verdict on, counts against none of them. A single candidate is expected to answer every
        # label, since no other candidate can show that a label is unanswerable.
        given = (verdict for one in candidates for verdict in one.verdicts.values())
        answerable = {v.key for v in given if v.error or not v.unresolved}
        self._answerable = len(answerable if len(candidates) > 1 else people)
        # This corrects for multiple comparisons. Without it, one of many judges that only guess
        # would look better than chance.
        self._strict_level = ALPHA / len(candidates)
        self._differences: dict[tuple[str, str], KappaEstimate | None] = {}
        for a, b in combinations(self._answers, 2):
            gap = self._differences[a, b] = self._measure(a, b)
            self._differences[b, a] = gap and gap._replace(value=-gap.value)

        judges = sorted(map(self._compared, candidates), key=_by_kappa)
        self._eligible = [one for one in judges if one.answered_enough and one.kappa is not None]
        self.best = max(self._eligible, key=self._wins, default=None)
        self.judges = sorted(judges, key=lambda one: one is not self.best)
        self.recommended = self._cheapest_as_good() if self._can_decide else None

    def pairs(self) -> Iterator[JudgePair]:
        """Yield each pair of judges, with the one that ranks higher first."""
        for a, b in combinations((one.judge for one in self.judges), 2):
            gap = self._differences[a, b]
            low, high = (gap.value - gap.reach(), gap.value + gap.reach()) if gap else (None, None)
            labels, difference = (gap.labels, gap.value) if gap else (0, None)
            yield JudgePair(a=a, b=b, labels=labels, difference=difference, low=low, high=high)

    def labels_needed(self) -> int | None:
        """Estimate how many labels would settle the choice. Return None if no more are needed."""
        growth = [shrinking**2 for _, shrinking in self._undecided()]
        if not growth:
            return None
        needed = len(self._people) * max(growth)
        step = 10 ** max(1, floor(log10(needed)) - 1)
        return int(ceil(needed / step) * step)

    def advice(self) -> Iterator[str]:
        """Yield the recommendation or the reason why there is none, and then what to do next."""
        yield self._reason(self.recommended) if self.recommended else self._why_none()
        if needed := self.labels_needed():
            rivals = some_of([name for name, _ in self._undecided()], 3)
            might = f"beat it by more than {MARGIN}" if self.recommended else "yet prove useful"
            yield (
                f"More labels are needed: {rivals} might {might}. About {needed:,} in all would "
                "tell, spread over more scenarios. Draw them from the random queue of "
                "`judge review`."
            )
        elif self.best and self._can_decide and (self.best.kappa or 0) < WEAK_KAPPA:
            yield (
                f"The best kappa is under {WEAK_KAPPA}, so scores by these judges would say "
                "little. Try a stronger judge, or criteria that are easier to check."
            )
        for one in self.judges:
            if not (one.answered_enough or self._ran_out):
                yield (
                    f"{one.judge} answered only {one.labels:,} of the {self._answerable:,} labels, "
                    "so it is not ranked: those that it lacks may be the hard ones."
                )
        if self._answerable < LEAST_SHARE_ANSWERED * len(self._people):
            yield (
                f"No judge answered {len(self._people) - self._answerable:,} of the "
                f"{len(self._people):,} labels, so these figures say nothing about those."
            )
        unpriced = [one.judge for one in self._eligible if one.models and one.cost_per_1000 is None]
        if unpriced and len(self._eligible) > 1:
            yield (
                f"No price is known for {some_of(unpriced)}, which counts as the dearest. Give "
                "`prices` in the config, and run this again for free."
            )
        if self.recommended and len(set(self._scenarios)) == 1:
            yield "All these labels are from one scenario, so they say little about any other."

    def _measure(self, *names: str) -> KappaEstimate | None:
        return measure(self._scenarios, self._truth, *(self._answers[name] for name in names))

    def _compared(self, candidate: Answers) -> ComparedJudge:
        given = zip(self._answers[candidate.name], self._truth, strict=True)
        both = [(answer, truth) for answer, truth in given if answer]
        gaps = [CREDIT[a] - CREDIT[b] for a, b in both if a in CREDIT and b in CREDIT]
        failed = sum(bool(verdict.error) for verdict in candidate.verdicts.values())
        kappa = self._measure(candidate.name)
        return ComparedJudge(
            judge=candidate.name,
            models=candidate.models,
            labels=len(both),
            accuracy=sum(a == b for a, b in both) / len(both) if both else None,
            kappa=kappa.value if kappa else None,
            kappa_low=kappa.lowest_kappa() if kappa else None,
            kappa_high=min(1, kappa.value + kappa.reach()) if kappa else None,
            beats_chance=kappa is not None and kappa.lowest_kappa(self._strict_level) > MARGIN,
            false_passes=sum(gap > 0 for gap in gaps),
            false_fails=sum(gap < 0 for gap in gaps),
            failed=failed,
            unanswered=len(self._people) - len(both) - failed,
            answered_enough=len(both) >= max(1, LEAST_SHARE_ANSWERED * self._answerable),
            agents=list(_biases(candidate, self._people)),
            cost_per_1000=candidate.cost_per_1000,
            cost_is_estimate=candidate.cost_is_estimate,
        )

    def _wins(self, judge: ComparedJudge) -> int:
        """Count the judges whose kappa is below this one's, on the labels that both answered."""
        gaps = (self._differences.get((judge.judge, other.judge)) for other in self._eligible)
        return sum(gap.value > 0 for gap in gaps if gap)

    def _is_as_good(self, judge: ComparedJudge) -> bool:
        """Return whether a judge is not clearly worse than the best."""
        gap = self._differences.get((self.best.judge, judge.judge)) if self.best else None
        return judge is self.best or (gap is not None and gap.value <= gap.reach())

    def _cheapest_as_good(self) -> ComparedJudge | None:
        good = [one for one in self._eligible if one.beats_chance and self._is_as_good(one)]
        return min(good, key=lambda one: (_price(one), one is not self.best), default=None)

    def _undecided(self) -> Iterator[tuple[str, float]]:
        """Yield (name, factor) for each judge that more labels might favour.

        The factor is how many times narrower the judge's interval must become to settle the choice.

        If a judge is recommended, the interval is for a rival's lead over it, and must end up
        wholly above 0 or wholly below `MARGIN`. Otherwise it is for the judge's own kappa, and must
        end up wholly above `MARGIN` or wholly below `WEAK_KAPPA`.
        """
        for one in filter(self._is_as_good, self._eligible if self._can_decide else ()):
            if self.recommended:
                if not (found := self._differences.get((one.judge, self.recommended.judge))):
                    continue
                above, below, down = 0.0, MARGIN, found.reach()
            elif found := self._measure(one.judge):
                above, below = MARGIN, WEAK_KAPPA
                down = max(found.reach(), found.value - found.lowest_kappa(self._strict_level))
            else:
                continue
            share = max((found.value - above) / down, (below - found.value) / found.reach())
            if share < 1:
                yield one.judge, 1 / share

    def _reason(self, chosen: ComparedJudge) -> str:
        best = self.best or chosen
        if chosen is not best:
            cost = f"{dollars(chosen.cost_per_1000)} for 1,000 verdicts"
            if best.cost_per_1000 is not None:
                cost += f" against {dollars(best.cost_per_1000)}"
            return (
                f"Use {chosen.judge}. It is the cheapest that is not clearly worse than the best, "
                f"{best.judge}, at {cost}."
            )
        if len(self._eligible) == 1:
            return f"Use {chosen.judge}. It agrees with people clearly better than chance."
        reason = f"Use {chosen.judge}. It agrees with people best"
        if any(_price(one) < _price(chosen) for one in self._eligible):
            return f"{reason}, and each cheaper judge is clearly worse, or may be only guessing."
        return f"{reason}, and no other is known to cost less."

    def _why_none(self) -> str:
        if self._ran_out:
            why = "the cost cap was reached before all had answered. Run again to go on"
        elif len(set(self._truth)) == 1:
            why = f"every label is {self._truth[0]}. More labels are needed, of both pass and fail"
        elif not self._eligible:
            why = "none answered enough of the labels"
        elif any(one.beats_chance for one in self._eligible):
            why = "the best one is not clearly better than chance, and the others are worse"
        else:
            why = "none agrees with people clearly better than chance"
        return f"No judge is recommended, since {why}."


def _by_kappa(judge: ComparedJudge) -> tuple[bool, float]:
    return not judge.answered_enough, inf if judge.kappa is None else -judge.kappa


def _price(judge: ComparedJudge) -> float:
    return inf if judge.cost_per_1000 is None else judge.cost_per_1000


def _biases(candidate: Answers, people: Mapping[VerdictKey, Verdict]) -> Iterator[AgentBias]:
    """Yield the judge's bias for each agent: its points minus people's, per 100 points."""
    by_agent: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for key, persons in people.items():
        own = candidate.verdicts.get(key)
        if own and own.status == persons.status == "scored" and persons.max_score:
            # Saved results may have been scored with other weights.
            gap = points(replace(own, max_score=persons.max_score))[0] - points(persons)[0]
            by_agent[key.agent].append((gap, abs(persons.max_score)))
    for agent, rows in by_agent.items():
        gaps, stakes = zip(*rows, strict=True)
        yield AgentBias(agent=agent, labels=len(rows), bias=100 * sum(gaps) / sum(stakes))
