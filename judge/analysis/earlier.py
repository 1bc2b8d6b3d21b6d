"""Put a run and an earlier one on the same terms, so that what differs is the agents' doing."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Literal, get_args

from judge.analysis.tables import Standings, Tally, open_gaps
from judge.core.counting import Counting
from judge.core.scoring import Floor, Range
from judge.core.text import short_name, some_of
from judge.core.verdict import Verdict
from judge.store.summary import RECOUNTED_SETTINGS, Summary

Edit = Literal["added", "removed", "changed", "reweighted"]


@dataclass(frozen=True, kw_only=True, order=True, slots=True)
class RubricEdit:
    scenario: str
    criterion: str
    kind: Edit


class SharedTerms:
    """The criteria that both runs have, with the later run's weights and settings."""

    def __init__(self, floor: Floor, counting: Counting | None) -> None:
        self._floor, self._counting = floor, counting
        self.edits: set[RubricEdit] = set()

    def align(self, now: list[Verdict], then: list[Verdict]) -> tuple[list[Verdict], list[Verdict]]:
        """From one agent's verdicts on one scenario in each run."""
        if not (now and then):
            return [], []
        ours, theirs = _by_criterion(now), _by_criterion(then)
        edits = {name: _edit(ours.get(name), theirs.get(name)) for name in ours | theirs}
        for name, kind in edits.items():
            if kind:
                self.edits.add(RubricEdit(scenario=now[0].scenario, criterion=name, kind=kind))
        shared = {name for name, kind in edits.items() if kind in (None, "reweighted")}
        earlier = []
        for verdict in then:
            if edits[verdict.criterion] == "reweighted":
                verdict = replace(verdict, max_score=ours[verdict.criterion].max_score)
            if verdict.criterion in shared:
                earlier.append(self._counting.again(verdict) if self._counting else verdict)
        return [verdict for verdict in now if verdict.criterion in shared], earlier

    def ranges(self, now: list[Verdict], then: list[Verdict]) -> tuple[Range, Range] | None:
        """The scenario's score in each run. With a score in one only, the other is unresolved."""
        tallies = {}
        for side, verdicts in zip(("now", "then"), self.align(now, then), strict=True):
            for name, own in groupby(verdicts, lambda verdict: verdict.submission):
                tallies[name._replace(agent=side)] = Tally.of(list(own), self._floor)
        scores = Standings(open_gaps(tallies), self._floor).scenarios
        found = [score for own in scores.values() for score in own.values() if score]
        return (found[0], found[1]) if found else None

    def warnings(self) -> list[str]:
        if not self.edits:
            return []
        names = defaultdict(list)
        for edit in sorted(self.edits):
            names[edit.kind].append(f"{edit.scenario}: {short_name(edit.criterion)}")
        lines = [
            "The runs are compared on the criteria that both rubrics have, with the later "
            "weights. Since the earlier run:"
        ]
        lines += [f"  {kind}: {some_of(names[kind])}" for kind in get_args(Edit) if kind in names]
        return ["\n".join(lines)]


def _by_criterion(verdicts: Iterable[Verdict]) -> dict[str, Verdict]:
    return {verdict.criterion: verdict for verdict in verdicts}


def _edit(now: Verdict | None, then: Verdict | None) -> Edit | None:
    if now is None or then is None:
        return "added" if now else "removed"
    if now.description != then.description or (now.max_score < 0) != (then.max_score < 0):
        return "changed"
    if None not in (now.method, then.method) and now.method != then.method:
        return "changed"
    return None if now.max_score == then.max_score else "reweighted"


def is_reversed(now: Summary, then: Summary) -> bool:
    """The run that is taken for the earlier one was scored later."""
    try:
        return datetime.fromisoformat(now.created or "") < datetime.fromisoformat(
            then.created or ""
        )
    except (ValueError, TypeError):  # version 0.1 wrote no date
        return False


def differences_in_method(now: Summary, then: Summary) -> list[str]:
    """Reasons why a change between two runs may not be the agents' doing."""
    warnings = []
    if now.judge != then.judge:
        warnings.append(f"The judge differs: {now.judge} now, {then.judge} earlier.")
    if now.hashes.prompts != then.hashes.prompts:
        warnings.append("The judge's prompts differ between the two runs.")
    for name in (*RECOUNTED_SETTINGS, *now.asking_settings):
        ours, theirs = now.settings.get(name), then.settings.get(name)
        if name in now.settings and name in then.settings and ours != theirs:
            line = f"The setting {name} differs: {ours} now, {theirs} earlier."
            if name in RECOUNTED_SETTINGS:
                line += f" Both runs are compared under {ours}."
            warnings.append(line)
    rubrics = now.hashes.rubrics
    if edited := [s for s, old in then.hashes.rubrics.items() if rubrics.get(s, old) != old]:
        warnings.append(f"The rubrics differ between the two runs for {some_of(edited)}.")
    return warnings
