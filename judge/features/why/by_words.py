"""Group the criteria that cost points into themes by their words, without a model.

Criteria with similar words are linked, and Louvain's method finds the communities among them. A
community's distinctive phrases become a theme's title. The theme then includes only criteria that
contain one of those phrases, so that its title is true of its verdicts.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import log, sqrt
from random import Random

import networkx
import numpy as np
from numpy.typing import NDArray

from judge.core.text import short_name
from judge.features.why.losses import Loss, Wording
from judge.features.why.phrases import Phrase, Phrases
from judge.features.why.themes import MOST_THEMES

MOST_SAMPLED = 1_000
"""Themes are found in a sample of this many wordings, and the rest are then assigned to them."""
MOST_COMPARED = 60
MOST_PHRASES = 600
BOILERPLATE_SHARE = 0.6
NEIGHBOURS = 10
LEAST_SIMILARITY = 0.2
FEWEST_SCENARIOS = 3
LEAST_SUPPORT = 0.2
"""The lowest value that a theme's number of scenarios times its mean similarity may have.

Below it, unrelated criteria would form a theme because they share a word.
"""
RESOLUTIONS = (1, 1.5, 2.5)
"""Communities are found at each of these resolutions, and all of them are candidate themes."""
MOST_PHRASES_IN_TITLE = 3
PREFERENCE_FOR_PAIRS = 1.3
LARGE_SHARE = 0.05
"""A criterion with this share of all lost points can be a theme even if it is in one scenario."""

Mask = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class _Candidate:
    """A theme that might be shown. Its arrays have an entry for each wording."""

    title: str
    members: Mask
    fit: NDArray[np.float32]
    """How similar each wording is to the theme's members."""
    tightness: float
    """How similar the members are to each other, from 0 to 1."""


def titles_by_words(losses: Sequence[Loss], every: Collection[Wording]) -> list[str | None]:
    """Return each loss's theme title, or None. `every` holds all of the run's criteria."""
    if not losses:
        return []
    corpus = _Corpus(losses, every)
    candidates = [*corpus.lone_criteria(), *corpus.communities()]
    chosen, left = list[_Candidate](), corpus.points.copy()
    while candidates and len(chosen) < MOST_THEMES:
        best = max(candidates, key=lambda one: left[one.members].sum() * one.tightness)
        candidates = [one for one in candidates if one.title != best.title]
        # A theme that mostly repeats earlier ones would only split them.
        if left[best.members].sum() >= corpus.points[best.members].sum() / 2:
            chosen.append(best)
            left[best.members] = 0
    titles = [None, *(one.title for one in chosen)]
    fits = [np.zeros(len(left)), *(np.where(one.members, 1 + one.fit, 0) for one in chosen)]
    closest = dict(zip(corpus.wordings, np.argmax(fits, axis=0), strict=True))
    return _with_categories(losses, [titles[closest[loss.wording]] for loss in losses])


def _with_categories(losses: Sequence[Loss], titles: list[str | None]) -> list[str | None]:
    """Return `titles`, with the criterion's category filled in for losses that have no title.

    Categories are added only up to `MOST_THEMES` themes in all, costliest first.
    """
    points: dict[str, float] = defaultdict(float)
    for loss, title in zip(losses, titles, strict=True):
        if loss.category and not title:
            points[loss.category] += loss.points
    room = MOST_THEMES - len(set(titles) - {None})
    costliest = sorted(points, key=lambda name: -points[name])[:room]
    named = {name: f"category: {short_name(name)}" for name in costliest}
    return [title or named.get(loss.category) for loss, title in zip(losses, titles, strict=True)]


class _Corpus:
    """The wordings of the criteria that cost points, and a matrix of the phrases they share."""

    def __init__(self, losses: Sequence[Loss], every: Collection[Wording]) -> None:
        points: dict[Wording, float] = defaultdict(float)
        scenarios: dict[Wording, set[str]] = defaultdict(set)
        for loss in losses:
            points[loss.wording] += loss.points
            scenarios[loss.wording].add(loss.key.scenario)
        self.wordings = sorted(points)
        self.points = np.array([points[wording] for wording in self.wordings])
        self._scenarios = [scenarios[wording] for wording in self.wordings]
        # With only one scenario, a theme has to recur across criteria instead.
        if len({loss.key.scenario for loss in losses}) == 1:
            self._scenarios = [{wording.name} for wording in self.wordings]
        self._is_large = self.points >= LARGE_SHARE * self.points.sum()
        self._fewest_scenarios = min(FEWEST_SCENARIOS, len(set().union(*self._scenarios)))
        first: dict[str, int] = {}
        self._scenario_groups = [
            first.setdefault(min(own), n) if len(own) == 1 else n
            for n, own in enumerate(self._scenarios)
        ]
        """A group number for each wording.

        Wordings that cost points only in the same single scenario share a group.
        """
        self._sample = _sampled(len(self.wordings), MOST_SAMPLED)

        self._finder, others = Phrases(), sorted(set(every) - points.keys())
        found = [set(self._phrases_of(wording)) for wording in self.wordings]
        in_lost = Counter(phrase for own in found for phrase in own)
        in_all = in_lost + Counter(p for wording in others for p in self._phrases_of(wording))
        # Words that most of the run's criteria share don't distinguish those that cost points.
        most = max(2, BOILERPLATE_SHARE * len(every))
        rarity = {p: log((1 + len(every)) / in_all[p]) for p in in_lost if in_all[p] <= most}
        shared = sorted((p for p in rarity if in_lost[p] > 1), key=lambda p: (-in_lost[p], p))
        self._phrases = shared[:MOST_PHRASES]

        column = {phrase: number for number, phrase in enumerate(self._phrases)}
        self._has = np.zeros((len(found), len(column)), dtype=bool)
        for row, own in zip(self._has, found, strict=True):
            row[[column[phrase] for phrase in own if phrase in column]] = True
        self._weights = np.array([sqrt(rarity[p]) for p in self._phrases], dtype=np.float32)
        lengths = [sqrt(sum(rarity.get(p, 0) for p in sorted(own))) or 1 for own in found]
        self._vectors = self._has * self._weights
        self._vectors /= np.array(lengths, dtype=np.float32)[:, None]

    def lone_criteria(self) -> Iterator[_Candidate]:
        """Yield one-criterion themes for the costliest criteria that recur or cost many points."""
        by_points = np.argsort(-self.points, kind="stable")
        able = [n for n in by_points if self._is_large[n] or len(self._scenarios[n]) > 1]
        for number in able[: 2 * MOST_THEMES]:
            members = np.arange(len(self.wordings)) == number
            title = short_name(self.wordings[number].text)
            yield _Candidate(
                title=title, members=members, fit=members.astype(np.float32), tightness=1
            )

    def communities(self) -> Iterator[_Candidate]:
        """Yield a theme for each community of similar wordings that spans several scenarios."""
        graph, seen = self._graph(), set()
        for resolution in RESOLUTIONS if graph else ():
            for found in networkx.community.louvain_communities(
                graph, "weight", resolution, seed=0
            ):
                if (marks := self._marks_of(sorted(found))) and marks not in seen:
                    seen.add(marks)
                    yield from self._theme_with(marks)

    def _phrases_of(self, wording: Wording) -> dict[Phrase, str]:
        return self._finder.of(f"{wording.name}. {wording.description}")

    def _graph(self) -> "networkx.Graph[int]":
        """Build a graph that links each sampled wording to its most similar wordings."""
        vectors = self._has[self._sample] * self._weights.astype(float)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        similarity = (vectors @ vectors.T).round(6)  # so ties break the same on every machine
        np.fill_diagonal(similarity, 0)
        graph: networkx.Graph[int] = networkx.Graph()
        for number, row in zip(self._sample, similarity, strict=True):
            nearest = np.argsort(-row, kind="stable")[:NEIGHBOURS]
            graph.add_weighted_edges_from(
                (number, self._sample[n], float(row[n]))
                for n in nearest
                if row[n] > LEAST_SIMILARITY
            )
        return graph

    def _marks_of(self, community: list[int]) -> tuple[int, ...]:
        """Return the columns of the phrases that are common in a community and rare outside it."""
        inside = self._has[community].sum(0)
        own_share = inside / np.maximum(1, self._has[self._sample].sum(0))
        preference = [PREFERENCE_FOR_PAIRS ** (len(phrase) - 1) for phrase in self._phrases]
        merit = inside * own_share * preference
        marks: list[int] = []
        for column in np.argsort(-merit, kind="stable")[: np.sum(merit >= merit.max() / 2)]:
            words = {word for mark in marks for word in self._phrases[mark]}
            if words.isdisjoint(self._phrases[column]) and (not marks or own_share[column] >= 0.5):
                marks.append(int(column))
        return tuple(marks[:MOST_PHRASES_IN_TITLE])

    def _theme_with(self, marks: tuple[int, ...]) -> Iterator[_Candidate]:
        """Yield the theme of all wordings with any of the phrases in `marks`, if it recurs."""
        members = np.any(self._has[:, marks], axis=1)
        numbers = np.flatnonzero(members)
        scenarios = len(set().union(*(self._scenarios[n] for n in numbers)))
        similarity = self._similarity_across_scenarios(numbers)
        # Criteria that cost enough to be themes alone are grouped only if they are very similar.
        is_of_large = self.points[members & self._is_large].sum() > self.points[members].sum() / 2
        least = LEAST_SIMILARITY if is_of_large else LEAST_SUPPORT / scenarios
        if scenarios >= self._fewest_scenarios and similarity >= least:
            total = self._vectors[members].sum(0)
            yield _Candidate(
                title=self._title(marks, numbers),
                members=members,
                fit=self._vectors @ (total / np.linalg.norm(total)),
                tightness=sqrt(similarity),
            )

    def _similarity_across_scenarios(self, members: NDArray[np.intp]) -> float:
        """Return the mean similarity of these wordings, leaving out pairs from the same scenario.

        A scenario's criteria resemble each other because they share a task, and that is no theme.
        """
        some = members[_sampled(len(members), MOST_COMPARED)]
        groups = np.array([self._scenario_groups[number] for number in some])
        similarity = (self._vectors[some] @ self._vectors[some].T)[groups[:, None] != groups]
        return float(similarity.mean()) if similarity.size else 0

    def _title(self, marks: tuple[int, ...], members: NDArray[np.intp]) -> str:
        """Make a title from the phrases, spelt as the criteria spell them.

        A single word that mostly appears in one pair of words is shown as that pair.
        """
        some = members[_sampled(len(members), MOST_COMPARED)]
        spellings: dict[Phrase, Counter[str]] = defaultdict(Counter)
        for number in some:
            for phrase, spelling in self._phrases_of(self.wordings[number]).items():
                spellings[phrase][spelling] += 1
        phrases = [self._phrases[mark] for mark in marks if self._phrases[mark] in spellings]
        shown, taken = [], {word for phrase in phrases for word in phrase}
        for phrase in sorted(phrases, key=lambda phrase: -spellings[phrase].total()):
            longer = [p for p in spellings if len(p) == 2 and taken & set(p) == set(phrase)]
            usual = max(longer, key=lambda pair: spellings[pair].total(), default=phrase)
            is_usual = spellings[usual].total() >= max(2, spellings[phrase].total() / 2)
            shown.append(usual if is_usual and len(phrase) == 1 else phrase)
            taken.update(shown[-1])
        return ", ".join(spellings[phrase].most_common(1)[0][0] for phrase in shown)


def _sampled(count: int, most: int) -> list[int]:
    """Return a repeatable, sorted sample of up to `most` numbers from `range(count)`."""
    return sorted(Random(0).sample(range(count), min(count, most)))
