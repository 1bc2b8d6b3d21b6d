"""The difference between two texts, in hunks as git prints them.

difflib takes minutes on a long file of similar lines, and calls common lines changed.
"""

import re
from collections.abc import Iterator, Sequence

CONTEXT_LINES = 8
UNKNOWN = "\0unknown "
"""Starts a stand-in for a line that a patch does not show."""

# The first search is thorough. Later ones are short, so that time grows with the file's length.
_FIRST_SEARCH, _LATER_SEARCHES = 1_000, 40
_HEADING = re.compile(r"[A-Za-z_$]")

Match = tuple[int, int]
Edit = tuple[int, int, int, int]
"""A range of old lines, and the range of new lines that replaces it."""


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def diff(old: Sequence[str], new: Sequence[str]) -> str:
    lines: list[str] = []
    heading, searched = "", 0
    for edits in _hunks(old, new):
        first, last = edits[0], edits[-1]
        before = _known(old, range(first[0] - 1, -1, -1))
        after = _known(old, range(last[1], len(old)))
        start, end = first[0] - before, last[1] + after
        heading = next((x for x in reversed(old[searched:start]) if _HEADING.match(x)), heading)
        searched = start
        spans = f"-{_span(start, end)} +{_span(first[2] - before, last[3] + after)}"
        lines.append(f"@@ {spans} @@ {heading[:80]}".rstrip())
        for old_start, old_end, new_start, new_end in edits:
            lines += [" " + line for line in old[start:old_start]]
            lines += ["-" + line for line in old[old_start:old_end]]
            lines += ["+" + line for line in new[new_start:new_end]]
            start = old_end
        lines += [" " + line for line in old[start:end]]
    return "".join(line + "\n" for line in lines if not line.startswith(UNKNOWN, 1))


def _known(lines: Sequence[str], places: range) -> int:
    """How many lines of context there are to show."""
    near = places[:CONTEXT_LINES]
    return next((n for n, at in enumerate(near) if lines[at].startswith(UNKNOWN)), len(near))


def _span(start: int, end: int) -> str:
    if end - start == 1:
        return str(end)
    return f"{start + 1 if end > start else start},{end - start}"


def _hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[list[Edit]]:
    edits: list[Edit] = []
    old_at = new_at = 0
    for old_next, new_next in (*_matches(old, new), (len(old), len(new))):
        if (old_next, new_next) != (old_at, new_at):
            if edits and old_at - edits[-1][1] > 2 * CONTEXT_LINES:
                yield edits
                edits = []
            edits.append((old_at, old_next, new_at, new_next))
        old_at, new_at = old_next + 1, new_next + 1
    if edits:
        yield edits


def _matches(old: Sequence[str], new: Sequence[str]) -> Iterator[Match]:
    """The lines that stay. Those that one side lacks can't, so the search leaves them out."""
    same, shorter = 0, min(len(old), len(new))
    while same < shorter and old[same] == new[same]:
        yield same, same
        same += 1
    shared = set(old[same:]).intersection(new[same:])
    old_places = [n for n in range(same, len(old)) if old[n] in shared]
    new_places = [n for n in range(same, len(new)) if new[n] in shared]
    a, b = [old[n] for n in old_places], [new[n] for n in new_places]
    x, y, most_edits = 0, 0, _FIRST_SEARCH
    while x < len(a) and y < len(b):
        found, x, y = _furthest(a, b, x, y, most_edits)
        yield from ((old_places[i], new_places[j]) for i, j in found)
        most_edits = _LATER_SEARCHES


def _furthest(
    a: list[str], b: list[str], x: int, y: int, most_edits: int
) -> tuple[list[Match], int, int]:
    """Myers's search from (x, y): the matches on its best path, and where that path ends."""
    # By diagonal: how far along `a` the best path is, and its runs of matches as a linked list.
    paths: dict[int, tuple[int, _Runs | None]] = {x - y: (x, None)}
    for _ in range(most_edits):
        for diagonal, (x, runs) in paths.items():
            start = x
            while x < len(a) and x - diagonal < len(b) and a[x] == b[x - diagonal]:
                x += 1
            if x > start:
                runs = (range(start, x), diagonal, runs)
                paths[diagonal] = (x, runs)
            if (x, x - diagonal) == (len(a), len(b)):
                return _listed(runs), len(a), len(b)
        longer: dict[int, tuple[int, _Runs | None]] = {}
        for diagonal, (x, runs) in paths.items():
            for to, reach in ((diagonal + 1, x + 1), (diagonal - 1, x)):
                inside = reach <= len(a) and reach - to <= len(b)
                if inside and (to not in longer or reach > longer[to][0]):
                    longer[to] = (reach, runs)
        paths = longer
    # Of paths that got as far, the one that heads for the end of both.
    best = max(paths, key=lambda d: (2 * paths[d][0] - d, -abs(len(a) - len(b) - d)))
    x, runs = paths[best]
    return _listed(runs), x, x - best


_Runs = tuple[range, int, "_Runs | None"]


def _listed(runs: _Runs | None) -> list[Match]:
    matches: list[Match] = []
    while runs:
        places, diagonal, runs = runs
        matches += [(x, x - diagonal) for x in reversed(places)]
    return matches[::-1]
