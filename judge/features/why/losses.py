"""Attribute each agent's lost leaderboard points to the verdicts that cost them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import fsum
from typing import NamedTuple

from judge.core.scoring import Metric, deciding, is_unmet, points_lost
from judge.core.submission import SubmissionId
from judge.core.tree import weigh
from judge.core.verdict import EMPTY_SUBMISSION, Verdict, VerdictKey
from judge.results.scored import ScoredRun

MOST_REASON_CHARACTERS = 400

Place = tuple[str, str]
"""A scenario, and one of its criteria."""


class Wording(NamedTuple):
    """A criterion's name and description. Criteria in different scenarios may share a wording."""

    name: str
    description: str

    @property
    def text(self) -> str:
        """Return the name, or the description where the name is a mere id such as `check-3`."""
        is_id = " " not in self.name and any(map(str.isdigit, self.name))
        return " ".join((self.description if is_id and self.description else self.name).split())


class Loss(NamedTuple):
    """A verdict that is certain to have cost its agent points."""

    key: VerdictKey
    points: float
    """The points that it took off the agent's score on the leaderboard."""
    wording: Wording
    category: str
    is_fault: bool
    """Whether the points were lost by meeting the criterion, as with a penalty."""
    is_empty: bool
    reason: str


@dataclass(frozen=True, kw_only=True)
class Losses:
    """A run's losses, with what is needed to group them and to compare the agents on them."""

    by_agent: dict[str, list[Loss]]
    """Each agent's losses. The agents are in the leaderboard's order."""
    wordings: set[Wording]
    """The wordings of all the run's criteria, whether or not they lost points."""
    success: dict[Place, dict[str, float]]
    """How well each agent did on each criterion, from 0 to 1, as a mean over its trials."""


def losses_in(run: ScoredRun) -> Losses:
    """Find each agent's losses, which add up to 100 minus the top of its score's range."""
    standings = run.standings
    trials = Counter(name[:2] for name, found in standings.submissions.items() if found)
    by_agent: dict[str, list[Loss]] = {row.agent: [] for row in standings.leaderboard}
    wordings: dict[Wording, Wording] = {}
    success: dict[Place, dict[str, float]] = defaultdict(dict)
    counts = Counter[tuple[str, str, str]]()
    for name, verdicts in run.log.items():
        for verdict in verdicts:
            wording = Wording(verdict.criterion, verdict.description)
            wordings.setdefault(wording, wording)
            if verdict.status == "scored":
                own, key = success[name.scenario, verdict.criterion], (*name[:2], verdict.criterion)
                counts[key] += 1
                mean = own.get(name.agent, 0)
                own[name.agent] = mean + (verdict.success - mean) / counts[key]
        if (found := standings.submissions[name]) and found.high < 100:
            lost = (100 - found.high) / trials[name[:2]]
            by_agent[name.agent] += _divide_loss(lost, name, verdicts, run.metric, wordings)
    for agent, own_losses in by_agent.items():
        # The losses so far are a sum over scenarios. Scaling turns that into a mean, and allows for
        # any floor on the overall score.
        if own_losses and (overall := standings.overall(agent)):
            scale = (100 - overall.high) / fsum(loss.points for loss in own_losses)
            own_losses[:] = (loss._replace(points=loss.points * scale) for loss in own_losses)
    return Losses(by_agent=by_agent, wordings=set(wordings), success=success)


def _divide_loss(
    lost: float,
    name: SubmissionId,
    verdicts: Sequence[Verdict],
    metric: Metric,
    wordings: dict[Wording, Wording],
) -> Iterator[Loss]:
    """Divide a submission's lost points among its verdicts, in proportion to what each lost.

    For a pass rate the shares are equal, since any one unmet required criterion fails the work.
    """
    if metric == "pass_rate":
        parts = [(verdict, 1.0) for verdict in deciding(verdicts) if is_unmet(verdict)]
    else:
        scored = (verdict for verdict in weigh(verdicts).verdicts if verdict.status == "scored")
        parts = [(verdict, part) for verdict in scored if (part := points_lost(verdict)) > 0]
    whole = fsum(part for _, part in parts)
    for verdict, part in parts:
        # Where a person overruled the judge, the judge's explanation argues for something else.
        is_reversed = verdict.overruled and verdict.overruled.verdict != verdict.verdict
        reason = verdict.note or ("" if is_reversed else verdict.explanation)
        yield Loss(
            key=VerdictKey(*name, verdict.criterion),
            points=lost * part / whole,
            wording=wordings[Wording(verdict.criterion, verdict.description)],
            category=verdict.category,
            is_fault=verdict.is_fault,
            is_empty=EMPTY_SUBMISSION in verdict.flags,
            reason=" ".join(reason.split())[:MOST_REASON_CHARACTERS],
        )
