"""Average the scores of a rubric tree's branches over each agent's trials."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from judge.core.rubric import Branch
from judge.core.scoring import Floor, Range, branch_scores
from judge.core.tree import Path, branches_of
from judge.core.verdict import Verdict
from judge.results.pass_rates import mean_range
from judge.results.standings import SCORES, score_fields

COLUMNS = ["scenario", "branch", "parent", "depth", "description", "points", "agent", *SCORES]


@dataclass(frozen=True)
class ScoredBranch:
    """One branch of a scenario's rubric tree, with the agents' scores in it, each out of 100."""

    scenario: str
    path: Path
    branch: Branch
    trials: dict[str, list[Range]] = field(default_factory=lambda: defaultdict(list))
    """Each agent's scores, for the trials in which some of the branch's points apply."""

    @property
    def parent(self) -> str | None:
        """Return the name of the branch above it, or None if it is at the top."""
        return self.path[-2] if len(self.path) > 1 else None

    def score_of(self, agent: str) -> Range | None:
        """Return an agent's mean over its trials, or None if none of them has a score."""
        return mean_range(own) if (own := self.trials.get(agent)) else None

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield a row with `COLUMNS` for each agent."""
        about = {
            "scenario": self.scenario,
            "branch": self.branch.name,
            "parent": self.parent,
            "depth": len(self.path),
            "description": self.branch.description,
            "points": self.branch.points,
        }
        for agent in self.trials:
            yield about | {"agent": agent} | score_fields(self.score_of(agent))


def scored_branches(submissions: Iterable[Sequence[Verdict]], floor: Floor) -> list[ScoredBranch]:
    """Return the branches of these submissions' trees, by scenario and in the rubric's order."""
    found: dict[tuple[str, Path], ScoredBranch] = {}
    for verdicts in submissions:
        agent, scenario, _ = verdicts[0].submission
        branches = dict(pair for verdict in verdicts for pair in branches_of(verdict))
        for path, score in branch_scores(verdicts, floor).items():
            if (scenario, path) not in found:
                found[scenario, path] = ScoredBranch(scenario, path, branches[path])
            found[scenario, path].trials[agent] += [score] if score else []
    return sorted(found.values(), key=lambda one: one.scenario)
