"""Track each criterion across runs: when it began to fail, and whether it separates agents."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from judge.core.verdict import Verdict
from judge.results.compare.by_criterion import by_criterion, success

History = list[float | None]
"""Success in each run, from 0 to 1. None where it is unresolved, not applicable or not tried."""


@dataclass(frozen=True, kw_only=True)
class Lapse:
    """The last time that an agent began to fail a criterion. Incurring a penalty is failing."""

    agent: str
    scenario: str
    criterion: str
    description: str
    penalty: bool
    run: str
    """The first run in which the agent is known to have failed the criterion."""
    last_passed: str
    recovered: str | None
    """The run in which the agent passed the criterion again, or None."""
    points: float
    """The most points that the agent lost on the criterion, out of the scenario's 100."""
    history: History


@dataclass(frozen=True, kw_only=True)
class Uninformative:
    """A criterion on which all agents tied in every run."""

    scenario: str
    criterion: str
    description: str
    penalty: bool
    outcome: Literal["passed", "failed", "level"]
    """`level` means partly met by all agents, or met by all of them in some runs only."""


class ScenarioHistory:
    """Each agent's success on each of one scenario's criteria, run by run."""

    def __init__(
        self, runs: Sequence[str], verdicts: Sequence[Mapping[str, list[Verdict]]]
    ) -> None:
        """`verdicts` maps, for each run, agents to their verdicts on the shared criteria."""
        self._runs = runs
        self._examples: dict[str, Verdict] = {}
        self._histories: dict[str, dict[str, History]] = defaultdict(dict)
        self._unresolved: set[str] = set()
        for number, by_agent in enumerate(verdicts):
            for agent, own in by_agent.items():
                self._examples |= {verdict.criterion: verdict for verdict in own}
                for (_, name), trials in by_criterion(own).items():
                    history = self._histories[name].setdefault(agent, [None] * len(runs))
                    history[number] = success(trials)
                    if history[number] is None:
                        self._unresolved.add(name)

    def lapses(self) -> Iterator[Lapse]:
        """Yield the latest lapse of each agent on each criterion, where there is one."""
        possible = sum(max(verdict.max_score, 0) for verdict in self._examples.values())
        for name, by_agent in self._histories.items():
            example = self._examples[name]
            for agent, history in by_agent.items():
                known = {
                    run: share
                    for run, share in zip(self._runs, history, strict=True)
                    if share is not None
                }
                if not (found := _last_lapse(known)):
                    continue
                last_passed, failed, recovered = found
                lost = known[last_passed] - min(known[run] for run in failed)
                yield Lapse(
                    agent=agent,
                    scenario=example.scenario,
                    criterion=name,
                    description=example.description,
                    penalty=example.is_fault,
                    run=failed[0],
                    last_passed=last_passed,
                    recovered=recovered,
                    points=100 * lost * abs(example.max_score) / possible,
                    history=history,
                )

    def uninformative(self) -> Iterator[Uninformative]:
        """Yield the criteria that never told the agents apart."""
        for name, by_agent in self._histories.items():
            by_run = [
                [share for share in shares if share is not None]
                for shares in zip(*by_agent.values(), strict=True)
            ]
            was_contested = any(len(shares) > 1 for shares in by_run)
            told_apart = any(len(set(shares)) > 1 for shares in by_run)
            if told_apart or not was_contested or name in self._unresolved:
                continue
            seen, example = {share for shares in by_run for share in shares}, self._examples[name]
            yield Uninformative(
                scenario=example.scenario,
                criterion=name,
                description=example.description,
                penalty=example.is_fault,
                outcome="passed" if seen == {1} else "failed" if seen == {0} else "level",
            )


def _last_lapse(known: Mapping[str, float]) -> tuple[str, list[str], str | None] | None:
    """Find the last streak of failing runs. `known` maps each run to its success, from 0 to 1.

    Return (the passing run before it, the failing runs, the passing run after it or None), or None
    if no failure follows a pass.

    Anything short of full success counts as failing. For an agent that never had full success, only
    a success of 0 does.
    """
    was_ever_whole = 1 in known.values()
    found = None
    last_passed: str | None = None
    failed: list[str] = []
    for run, share in known.items():
        if share == 1 or (share > 0 and not was_ever_whole):
            if last_passed and failed:
                found = last_passed, failed, run
            last_passed, failed = run, []
        else:
            failed.append(run)
    return (last_passed, failed, None) if last_passed and failed else found
