"""Make two runs comparable: choose the parts to compare, and match their agents and rubrics."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, NamedTuple, get_args

from judge.core.errors import InputError
from judge.core.scoring import Counting, Floor, Metric
from judge.core.submission import SubmissionId, as_names
from judge.core.text import short_name, some_of
from judge.core.verdict import Verdict, Worth
from judge.results.scored import ScoredRun
from judge.results.standings import Standings, Tally, mark_dodged
from judge.results.summary import RECOUNTED_SETTINGS, Summary

Renames = Mapping[str, str] | Iterable[str] | None
"""A mapping from agents' old names to their new ones, or strings of the form `OLD=NEW`."""

Edit = Literal["added", "removed", "changed", "reweighted"]
Tallies = dict[SubmissionId, Tally]


class Side:
    """One run in a comparison, narrowed to the chosen agents and scenarios, and renamed."""

    def __init__(
        self,
        run: ScoredRun,
        agents: Collection[str | None],
        scenarios: Collection[str],
        rename: Mapping[str, str] | None = None,
    ) -> None:
        self._log, self.standings = run.log, run.standings
        names = {agent: (rename or {}).get(agent, agent) for agent in run.standings.scenarios}
        self._stored_as = {new: old for old, new in names.items()}
        if agents or scenarios or rename:
            scenarios = set(scenarios)
            chosen = {
                name._replace(agent=names[name.agent]): tally
                for name, tally in run.standings.tallies.items()
                if not agents or names[name.agent] in agents
                if not scenarios or name.scenario in scenarios
            }
            self.standings = Standings(chosen, run.floor)
            self.standings.take_doubts_from(run.standings, names)

    @cached_property
    def by_scenario(self) -> dict[str, list[SubmissionId]]:
        """Return the chosen submissions for each scenario."""
        names = defaultdict(list)
        for name in self.standings.submissions:
            names[name.scenario].append(name)
        return dict(sorted(names.items()))

    def verdicts_of(self, name: SubmissionId) -> list[Verdict]:
        """Return one submission's verdicts. They keep the agent's name as it was stored."""
        return self._log[name._replace(agent=self._stored_as[name.agent])]

    def submissions(self) -> Iterator[list[Verdict]]:
        """Yield the verdicts of each chosen submission."""
        return map(self.verdicts_of, self.standings.submissions)

    def verdicts_in(self, scenario: str) -> dict[str, list[Verdict]]:
        """Return each agent's verdicts on one scenario."""
        verdicts: dict[str, list[Verdict]] = defaultdict(list)
        for name in self.by_scenario.get(scenario, ()):
            verdicts[name.agent] += self.verdicts_of(name)
        return verdicts


def read_renames(rename: Renames, agents: Collection[str]) -> dict[str, str]:
    """Return the renames as a mapping from old names to new ones.

    A name can contain `=`, so `OLD=NEW` is split at the `=` that makes OLD a known agent.
    """
    if isinstance(rename, Mapping):
        return dict(rename)
    found: dict[str, str] = {}
    for pair in as_names(rename):
        cuts = [(pair[:at], pair[at + 1 :]) for at, mark in enumerate(pair) if mark == "="]
        known = [cut for cut in reversed(cuts) if cut[0] in agents]
        old, new = next(iter(known + cuts), ("", ""))
        if not (old and new):
            raise InputError(f"--rename {pair}: give the two names as OLD=NEW.")
        if found.setdefault(old, new) != new:
            raise InputError(f"--rename gives {old} two new names, {found[old]} and {new}.")
    return found


def last_names(rename: Mapping[str, str]) -> dict[str, str]:
    """Follow chains of renames, so that each old name maps to the agent's latest name."""
    found = {}
    for old, new in rename.items():
        seen = {old}
        while new in rename and new != rename[new]:
            if new in seen:
                raise InputError(
                    f"--rename leads from {new} back to {new}. Give each OLD=NEW once."
                )
            seen.add(new)
            new = rename[new]
        found[old] = new
    return found


def check_renames(rename: Mapping[str, str], agents_by_run: Mapping[str, Collection[str]]) -> None:
    """Raise `InputError` if the renames would give two agents of one run the same name."""
    for run, agents in agents_by_run.items():
        taken: dict[str, str] = {}
        for agent in agents:
            other = taken.setdefault(rename.get(agent, agent), agent)
            if other != agent:
                raise InputError(
                    f"{run} has both {other} and {agent}, so --rename can't make them one agent."
                )


@dataclass(frozen=True, kw_only=True, order=True, slots=True)
class RubricEdit:
    """A criterion that differs between two runs' rubrics."""

    scenario: str
    criterion: str
    kind: Edit


class SharedTerms:
    """Scores runs on the criteria that they share, with the latest run's weights and settings."""

    def __init__(self, floor: Floor, counting: Counting | None, metric: Metric) -> None:
        self._floor, self._counting, self._metric = floor, counting, metric
        self.edits: set[RubricEdit] = set()

    def align(self, now: list[Verdict], then: list[Verdict]) -> tuple[list[Verdict], list[Verdict]]:
        """Reduce one agent's verdicts on one scenario, in two runs, to the shared criteria.

        The differences between the two rubrics are added to `edits`.
        """
        if not (now and then):
            return [], []
        self.edits.update(rubric_edits(now, then))
        weights = shared_weights([now, then])
        shared = [verdict for verdict in now if verdict.criterion in weights]
        return shared, self.restate(then, weights)

    def restate(self, verdicts: Iterable[Verdict], weights: Mapping[str, Worth]) -> list[Verdict]:
        """Return the verdicts on the criteria in `weights`, reweighted and recounted."""
        restated = []
        for verdict in verdicts:
            if verdict.criterion not in weights:
                continue
            if verdict.worth != weights[verdict.criterion]:
                verdict = replace(verdict, **weights[verdict.criterion]._asdict())
            restated.append(self._counting.again(verdict) if self._counting else verdict)
        return restated

    def tallies(self, sides: Sequence[tuple[str, list[Verdict]]]) -> list[Tallies]:
        """Tally one scenario for each side, given as (agent name, verdicts).

        If only some sides have a score, the other sides' scores become unresolved.
        """
        together = {}
        for side, (_, verdicts) in enumerate(sides):
            for name, own in groupby(verdicts, lambda verdict: verdict.submission):
                # The same agent is on several sides, so each side's number stands in for it.
                tally = Tally.of(list(own), self._floor).under(self._metric)
                together[name._replace(agent=str(side))] = tally
        apart: list[Tallies] = [{} for _ in sides]
        for name, tally in mark_dodged(together).items():
            side = int(name.agent)
            apart[side][name._replace(agent=sides[side][0])] = tally
        return apart

    def warnings(self) -> list[str]:
        """Return a warning that lists the edits to the rubrics, if there were any."""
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


def shared_weights(sides: Sequence[Iterable[Verdict]]) -> dict[str, Worth]:
    """Map each criterion that is the same on every side to its `Worth` on the first side."""
    first, *others = map(_by_criterion, sides)
    return {
        name: verdict.worth
        for name, verdict in first.items()
        if all(name in other for other in others)
        and _are_alike([verdict, *(other[name] for other in others)])
    }


def rubric_edits(now: Iterable[Verdict], then: Iterable[Verdict]) -> list[RubricEdit]:
    """List the edits to a rubric, given one scenario's verdicts in each of two runs."""
    ours, theirs = _by_criterion(now), _by_criterion(then)
    return [
        RubricEdit(scenario=verdict.scenario, criterion=name, kind=kind)
        for name, verdict in (ours | theirs).items()
        if (kind := _edit(ours.get(name), theirs.get(name)))
    ]


def _by_criterion(verdicts: Iterable[Verdict]) -> dict[str, Verdict]:
    return {verdict.criterion: verdict for verdict in verdicts}


def _edit(now: Verdict | None, then: Verdict | None) -> Edit | None:
    if now is None or then is None:
        return "added" if now else "removed"
    if not _are_alike([now, then]):
        return "changed"
    return None if now.worth == then.worth else "reweighted"


def _are_alike(verdicts: list[Verdict]) -> bool:
    """Return whether these verdicts are on the same criterion, whatever its weight."""
    meanings = {(v.description, v.max_score < 0, v.negate) for v in verdicts}
    methods = {verdict.method for verdict in verdicts} - {None}  # None means not known
    return len(meanings) == 1 and len(methods) <= 1


def is_reversed(now: Summary, then: Summary) -> bool:
    """Return whether the run that was given as the earlier one is in fact the newer."""
    return bool(now.dates and then.dates and now.dates < then.dates)


class SettingChange(NamedTuple):
    """A setting whose value differs between two runs."""

    name: str
    now: Any
    then: Any


def changed_settings(now: Summary, then: Summary) -> list[SettingChange]:
    """List the settings that affect scores and differ between two runs that both recorded them."""
    ours, theirs = (run.settings | run.asking_settings for run in (now, then))
    return [
        SettingChange(name, _or_unset(ours[name]), _or_unset(theirs[name]))
        for name in (*RECOUNTED_SETTINGS, *now.asking_settings)
        if name in ours and name in theirs and ours[name] != theirs[name]
    ]


def _or_unset(value: Any) -> Any:
    return "unset" if value is None else value


def changed_rubrics(now: Summary, then: Summary) -> list[str]:
    """List the scenarios whose criteria, task, inputs or reference differ."""
    rubrics = now.hashes.rubrics
    return [name for name, old in then.hashes.rubrics.items() if rubrics.get(name, old) != old]


def differences_in_method(now: Summary, then: Summary) -> list[str]:
    """Return a warning for each difference in how two runs were judged, such as their prompts."""
    warnings = []
    if now.judge != then.judge:
        warnings.append(f"The judge differs: {now.judge} now, {then.judge} earlier.")
    if now.hashes.prompts != then.hashes.prompts:
        warnings.append("The judge's prompts differ between the two runs.")
    if changed := now.hashes.other_plugins(then.hashes.plugins):
        warnings.append(f"Plug-ins that differ between the two runs: {some_of(changed)}.")
    for name, ours, theirs in changed_settings(now, then):
        line = f"The setting {name} differs: {ours} now, {theirs} earlier."
        if name in RECOUNTED_SETTINGS:
            line += f" Both runs are compared under {ours}."
        warnings.append(line)
    if edited := changed_rubrics(now, then):
        warnings.append(f"The rubrics differ between the two runs for {some_of(edited)}.")
    return warnings
