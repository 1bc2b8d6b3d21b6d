"""Lay out the scores of a rubric tree's branches as an outline, for the terminal and Markdown."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from judge.core.text import plural
from judge.report.figures import leaf_points, span
from judge.report.terminal import Screen
from judge.results.branches import ScoredBranch

MOST_BRANCHES = 40
MOST_CHARACTERS = 200
"""The limit on a branch's text. It is high because siblings often differ only at the end."""


def upper_levels(branches: Sequence[ScoredBranch]) -> list[ScoredBranch]:
    """Return the branches in as many top levels of the tree as fit in `MOST_BRANCHES` rows."""
    by_depth, depth = Counter(len(one.path) for one in branches), 1
    while by_depth[depth + 1] and sum(by_depth[d + 1] for d in range(depth + 1)) <= MOST_BRANCHES:
        depth += 1
    return [one for one in branches if len(one.path) <= depth][:MOST_BRANCHES]


def branch_rows(branches: Sequence[ScoredBranch], agents: Sequence[str]) -> Iterator[list[str]]:
    """Yield a row for each branch: its text, indented by depth, its points and the scores."""
    for one in branches:
        indent = "\N{MIDDLE DOT} " * (len(one.path) - 1)
        scores = (span(*(one.score_of(agent) or (None, None))) for agent in agents)
        words = " ".join(one.branch.words.split())
        if len(words) > MOST_CHARACTERS:
            words = words[: MOST_CHARACTERS - 3] + "..."
        yield [indent + words, leaf_points(one.branch.points), *scores]


def print_branches(
    screen: Screen, branches: Sequence[ScoredBranch], agents: Sequence[str], *, everything: bool
) -> None:
    """Print a table of branches for each scenario. Without `everything`, only the top ones."""
    shown = branches if everything else upper_levels(branches)
    for scenario, own in groupby(shown, lambda one: one.scenario):
        screen.heading(f"By branch: {scenario}")
        screen.table(["Branch", "Points", *agents], branch_rows(list(own), agents))
    if rest := len(branches) - len(shown):
        screen.say((f"and {plural(rest, 'more branch', 'more branches')}; --all lists them", "dim"))
