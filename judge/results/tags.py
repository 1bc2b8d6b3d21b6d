"""Scores by tag. Each group of verdicts is scored as if it were the whole rubric."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from judge.core.errors import InputError
from judge.core.scoring import Floor, Metric
from judge.core.submission import SubmissionId
from judge.core.text import in_natural_order, some_of
from judge.core.verdict import Verdict
from judge.formats.json_syntax import plain_key
from judge.results.standings import Standings, Tally, mark_dodged, score_fields, standings_of_each

MOST_NAMES, MOST_VALUES = 12, 100
BARE = "tags"
"""The name under which tags that are not `name:value` are grouped."""

Groups = dict[str, Standings]
"""The standings for each value of a tag."""


def by_tag(
    submissions: Iterable[Sequence[Verdict]], tag: str, floor: Floor, metric: Metric
) -> Groups:
    """Return the standings for each value of a tag.

    `tag` is a table's column, `category`, the name in `name:value` tags, one whole tag, or `tags`
    for all of them.
    """
    return _grouped(submissions, partial(_values, wanted=plain_key(tag)), floor, metric)


def by_category(submissions: Iterable[Sequence[Verdict]], floor: Floor, metric: Metric) -> Groups:
    """Return the standings for each category of criteria."""
    return _grouped(submissions, lambda verdict: filter(None, [verdict.category]), floor, metric)


def _grouped(
    submissions: Iterable[Sequence[Verdict]],
    values_of: Callable[[Verdict], Iterable[str]],
    floor: Floor,
    metric: Metric,
) -> Groups:
    tallies: dict[str, dict[SubmissionId, Tally]] = defaultdict(dict)
    for verdicts in submissions:
        groups = defaultdict(list)
        for verdict in verdicts:
            for value in values_of(verdict):
                groups[value].append(verdict)
        for value, own in groups.items():
            tallies[value][own[0].submission] = Tally.of(own, floor).under(metric)
    values = sorted(tallies)
    standings = standings_of_each((mark_dodged(tallies[value]) for value in values), floor)
    return dict(zip(values, standings, strict=True))


def named_tags(verdict: Verdict) -> tuple[tuple[str, str], ...]:
    """Return a verdict's category and tags as (name, value), with names that `by_tag` takes."""
    return _named(verdict.category, verdict.tags)


@lru_cache(maxsize=256)
def _named(category: str, tags: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    found = [("category", category)] if category else []
    for tag in tags:
        name, colon, value = tag.partition(":")
        found.append((plain_key(name), value.strip()) if colon else (BARE, tag))
    return tuple(dict.fromkeys(found))


class EveryTag:
    """Collects the scores for every tag in one pass over the verdicts.

    A tag with very many values is probably an id, so it is dropped and named in `passed_over`. Tags
    beyond the first `MOST_NAMES` are dropped and named in the same way.
    """

    def __init__(self, floor: Floor, metric: Metric) -> None:
        self._floor, self._metric = floor, metric
        self._tallies: dict[str, dict[str, dict[SubmissionId, Tally]]] = {}
        self._alike: dict[Tally, Tally] = {}
        """Equal tallies share one object, to save memory."""
        self.passed_over: set[str] = set()

    def add(self, submission: Sequence[Verdict]) -> None:
        """Tally one submission's verdicts under each of their tags."""
        groups = defaultdict(list)
        for verdict in submission:
            for tag in named_tags(verdict):
                groups[tag].append(verdict)
        whose = submission[0].submission
        for (name, value), own in groups.items():
            if name in self.passed_over:
                continue
            values = self._tallies.setdefault(name, {})
            tally = Tally.of(own, self._floor).under(self._metric)
            values.setdefault(value, {})[whose] = self._alike.setdefault(tally, tally)
            if len(values) > MOST_VALUES or len(self._tallies) > MOST_NAMES:
                self.passed_over.add(name)
                del self._tallies[name]

    def standings(self) -> Iterator[tuple[str, str, Standings]]:
        """Yield each tag's name, value and standings."""
        tags = [
            (name, value)
            for name, values in self._tallies.items()
            for value in sorted(values, key=in_natural_order)
        ]
        groups = (mark_dodged(self._tallies[name][value]) for name, value in tags)
        for tag, standings in zip(tags, standings_of_each(groups, self._floor), strict=True):
            yield *tag, standings


def group_rows(groups: Groups, heading: str) -> list[dict[str, Any]]:
    """Return a row for each group and each agent with a score. `heading` names the group's key."""
    return [
        {heading: value, "agent": agent, **score_fields(found)}
        for value, standings in groups.items()
        for agent in standings.scenarios
        if (found := standings.overall(agent))
    ]


def no_such_tag(submissions: Iterable[Sequence[Verdict]], tag: str) -> InputError:
    """Return the error for an unknown tag, with a hint about the tags that the run has."""
    names: set[str] = set()
    for verdict in (verdict for verdicts in submissions for verdict in verdicts):
        names.update(one.partition(":")[0] for one in verdict.tags)
        if verdict.category:
            names.add("category")
    if near := difflib.get_close_matches(tag, names, n=1):
        hint = f"Did you mean {near[0]!r}?"
    elif names:
        hint = f"It has: {some_of(sorted(names), 20)}."
    else:
        hint = "Tags come from a table's other columns, and a criterion's `tags` and `category`."
    return InputError(f"The run has no tag called {tag!r}. {hint}")


def _values(verdict: Verdict, wanted: str) -> set[str]:
    values = {verdict.category} if wanted == "category" and verdict.category else set()
    for tag in verdict.tags:
        name, colon, value = tag.partition(":")
        if colon and plain_key(name) == wanted:
            values.add(value.strip())
        elif plain_key(tag) == wanted:
            values.add(tag)
    if wanted in ("tag", "tags") and not values:
        return set(verdict.tags)
    return values
