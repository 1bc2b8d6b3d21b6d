"""Which submissions the embedded judge is fitted on, and which are held out to measure it.

The rule was fixed before any score was seen. Scenarios are sorted by name and shuffled with SEED.
The first ones are held out, and no fitting or choice may look at them.
"""

import random
from itertools import cycle
from pathlib import Path

SEED = 13
HELD_OUT = {"realsumm": 30, "gke-upgrades": 9}  # scenarios, for 300 labels or a few more

Name = tuple[str, str]
"""An agent and a scenario."""


def held_out(folder: Path) -> list[Name]:
    """A summary of each article; but every gke agent's answer, so that their gains are paired."""
    agents, scenarios = _agents(folder), _shuffled(folder)[: HELD_OUT[folder.name]]
    if folder.name == "realsumm":
        return list(zip(cycle(agents), scenarios))
    return [(agent, scenario) for scenario in scenarios for agent in agents]


def for_fitting(folder: Path) -> list[Name]:
    """Each other scenario, with the agents in turn; then all of them again with the next agent."""
    agents, scenarios = _agents(folder), _shuffled(folder)[HELD_OUT[folder.name] :]
    return [
        (agents[(number + shift) % len(agents)], scenario)
        for shift in range(len(agents))
        for number, scenario in enumerate(scenarios)
    ]


def _agents(folder: Path) -> list[str]:
    return sorted(path.name for path in (folder / "run").iterdir() if path.is_dir())


def _shuffled(folder: Path) -> list[str]:
    scenarios = sorted(path.stem for path in (folder / "rubrics").iterdir())
    random.Random(SEED).shuffle(scenarios)
    return scenarios
