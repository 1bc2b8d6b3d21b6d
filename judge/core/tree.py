"""The arithmetic of rubric trees, in which a weight is a share among siblings.

A tree is kept as a flat list of its leaves. Each leaf names the branches above it, and its
`max_score` is its share of the tree's 100 points. So a tree is scored as a list is, except that the
points of a leaf that does not apply, or is not among those scored, go to its own siblings.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import fsum
from typing import NamedTuple

from judge.core.rubric import Branch
from judge.core.verdict import Verdict

Path = tuple[str, ...]
"""The names of the branches from the top down to one branch. `()` is the whole rubric."""


class Weighed(NamedTuple):
    """One submission's verdicts, each with its `max_score` adjusted for what applies."""

    verdicts: Sequence[Verdict]
    possible: dict[Path, float]
    """The possible points by path, for the whole rubric and each branch in which points apply."""


def branches_of(verdict: Verdict) -> Iterator[tuple[Path, Branch]]:
    """Yield each branch above a leaf with its path, from the top down."""
    path: Path = ()
    for branch in verdict.branches:
        path += (branch.name,)
        yield path, branch


def weigh(verdicts: Sequence[Verdict]) -> Weighed:
    """Redistribute each branch's points among those of its children that are applicable."""
    applying = [verdict for verdict in verdicts if verdict.status != "not_applicable"]
    if not any(verdict.branches for verdict in applying):
        return Weighed(verdicts, {(): fsum(v.max_score for v in applying if v.max_score > 0)})

    worth, inside = _what_applies(applying)
    growth: dict[Path, float] = {(): 1.0}
    possible: dict[Path, float] = {(): fsum(inside[()])}
    for path, points in worth.items():  # a branch comes after the one above it
        possible[path] = points * growth[path[:-1]]
        growth[path] = possible[path] / (fsum(inside[path]) or points)

    def grown(verdict: Verdict) -> Verdict:
        # If only penalties apply in a branch, they are scaled like the nearest branch above that
        # has points.
        rates = [1.0, *(growth[path] for path, _ in branches_of(verdict) if path in growth)]
        if abs(rates[-1] - 1) < 1e-12 or verdict.status == "not_applicable":
            return verdict
        return replace(verdict, max_score=verdict.max_score * rates[-1])

    return Weighed(list(map(grown, verdicts)), possible)


def _what_applies(leaves: Sequence[Verdict]) -> tuple[dict[Path, float], dict[Path, list[float]]]:
    """Return two mappings by path: each applicable branch's points, and its children's points.

    Children that are not applicable are left out.
    """
    worth: dict[Path, float] = {}
    inside: dict[Path, list[float]] = defaultdict(list)
    for leaf in leaves:
        if leaf.max_score <= 0 and all(branch.can_be_earned for branch in leaf.branches):
            continue
        last: Path = ()
        for path, branch in branches_of(leaf):
            if not branch.points:
                break
            if path not in worth:
                worth[path] = branch.points
                inside[last].append(branch.points)
            last = path
        inside[last].append(max(leaf.max_score, 0))
    return worth, inside
