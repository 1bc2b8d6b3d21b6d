"""A run's results, as the Python API returns them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from judge.core.labels import Label, LabelEntry
from judge.core.scoring import has_passed
from judge.core.submission import Names, SubmissionId, as_names
from judge.core.text import file_name, some_of
from judge.core.verdict import Verdict, VerdictKey
from judge.results import branches
from judge.results.compare.comparison import Comparison
from judge.results.compare.pairs import Pair
from judge.results.compare.sides import Renames, differences_in_method, is_reversed
from judge.results.effort import Effort, about_failed_attempts, effort_by_agent
from judge.results.folder import DEFAULT_FOLDER, SCORE_COLUMNS, home_of, verdict_json
from judge.results.labels_csv import Matched
from judge.results.samples import about_sample, in_sample_order
from judge.results.scored import ScoredRun
from judge.results.spool import VerdictLog
from judge.results.standings import SCORES, Standings, frame, score_fields
from judge.results.summary import AgentScore, PassK, Summary, Unlike

if TYPE_CHECKING:
    import pandas as pd

BASELINE_NAMES = ("baseline", "without_skill", "old_skill")

_CAUSES = {"rubric": "another rubric", "prompts": "other prompts"}


class Results:
    """A run's scores and verdicts, as `batch` and `load` return them.

    A later run in the same folder does not change this object.

    >>> import judge
    >>> results = judge.batch("runs/2024-06", offline=True)
    >>> list(results.leaderboard["agent"])
    ['with-skill', 'baseline']
    >>> len(results.verdicts), results.errors
    (120, 0)
    """

    def __init__(self, folder: Path, summary: Summary, log: VerdictLog, labels: Matched) -> None:
        self.folder, self.labels = folder, labels
        self.scored = ScoredRun(
            log,
            labels.labels,
            summary.floor,
            labels.split.values(),
            summary.until_decided,
            summary.metric,
        )
        self.summary = self._with_scores(summary)
        self.baseline_setting: str | None = summary.settings.get("baseline")
        self.kept = 0
        """How many verdicts this batch failed to get, and kept from the earlier results."""
        self.outdated: str | None = None
        """A warning that the scores are out of date, if a later sample found that work changed."""

    def __repr__(self) -> str:
        title = f"Results of {self.title}, judged by {self.summary.judge}"
        return "\n".join(
            filter(None, [title, str(self.leaderboard), *self.warnings, self.summary.caveat])
        )

    @property
    def run(self) -> Path:
        """Return the path of the run that was scored."""
        return (self.folder / self.summary.run).resolve()

    @property
    def place(self) -> Path:
        """Return the path that a user knows these results by.

        That is the run, or the results folder if it is kept somewhere else.
        """
        is_at_home = self.folder.resolve() == home_of(self.run) / DEFAULT_FOLDER
        if is_at_home:
            return self.run
        folder = self.folder.resolve()
        return folder.parent if folder.name == DEFAULT_FOLDER else folder

    @property
    def title(self) -> str:
        """Return the run's name, for headings."""
        return "a table in memory" if self.summary.source == "memory" else self.run.name

    @property
    def errors(self) -> int:
        """Count the errors, including failures for which an earlier verdict was kept."""
        return self.summary.verdicts.get("error", 0) + self.kept

    @property
    def baseline(self) -> str | None:
        """Return the agent that the others are compared with by default, if there is one."""
        names = [self.baseline_setting] if self.baseline_setting else BASELINE_NAMES
        return next((name for name in names if name in self.scored.standings.scenarios), None)

    @property
    def warnings(self) -> list[str]:
        """Return the warnings that everyone who reads these scores should see."""
        lines = [*_about_coverage(self.summary), *about_dodged(self.scored.standings)]
        lines += [*about_failed_attempts(self.effort), *filter(None, [self.outdated])]
        if self.baseline_setting and not self.baseline:
            lines.append(
                f"The setting `baseline` is {self.baseline_setting!r}, and these results have no "
                "such agent, so it is not used."
            )
        return lines

    @property
    def estimate(self) -> Comparison | None:
        """Return the comparison on the complete scenarios, if the run stopped under a cost cap."""
        return self._estimate(self.summary, self.baseline)

    def _estimate(self, summary: Summary, baseline: str | None = None) -> Comparison | None:
        if not (summary.estimate and (sample := summary.sample)):
            return None
        order = in_sample_order((name.scenario for name in self.scored.tallies), sample.seed)
        complete = order[: sample.scenarios]
        return Comparison(self.scored, baseline=baseline, scenarios=complete, sample=sample)

    @cached_property
    def effort(self) -> dict[str, Effort]:
        """Return the crashes, time, tokens and cost of each agent that `judge run` ran."""
        return effort_by_agent(self.summary.executions)

    @cached_property
    def records(self) -> list[Verdict]:
        """Return the verdicts as objects, with people's labels applied."""
        return list(self.scored.verdicts())

    @cached_property
    def verdicts(self) -> "pd.DataFrame":
        """Return a table with a row for each verdict, with people's labels applied."""
        columns = [field.name for field in fields(Verdict)]
        return frame(map(verdict_json, self.scored.verdicts()), columns).astype({"credit": float})

    @cached_property
    def scores(self) -> "pd.DataFrame":
        """Return a table with a row for each submission and its score."""
        by_name = self.scored.standings.submissions.items()
        table = frame((name._asdict() | score_fields(one) for name, one in by_name), SCORE_COLUMNS)
        if self.passed is None:
            return table
        passed = frame(({"passed": one} for one in self.passed.values()), ["passed"])
        return table.join(passed.astype("boolean"))

    @cached_property
    def passed(self) -> dict[SubmissionId, bool | None] | None:
        """Map each submission to whether it passed. None if the leaderboard shows no pass rate."""
        if not self.scored.standings.shows_passing:
            return None
        return {name: has_passed(tally.passed) for name, tally in self.scored.tallies.items()}

    @cached_property
    def pass_k(self) -> "pd.DataFrame":
        """Return a table with pass@k and pass^k for each agent that has several trials."""
        return frame(map(dict, self.summary.pass_k), list(PassK.model_fields))

    @cached_property
    def branches(self) -> "pd.DataFrame":
        """Return a table with each agent's score in each branch of a rubric tree."""
        return frame(self.comparison().branch_rows, branches.COLUMNS)

    @cached_property
    def scenarios(self) -> "pd.DataFrame":
        """Return a table with each agent's score on each scenario, averaged over trials."""
        rows = (
            {"agent": agent, "scenario": scenario, **score_fields(found)}
            for agent, own in self.scored.standings.scenarios.items()
            for scenario, found in own.items()
        )
        return frame(rows, ["agent", "scenario", *SCORES])

    @cached_property
    def leaderboard(self) -> "pd.DataFrame":
        """Return a table with a row for each agent, best first."""
        return frame(map(dict, self.summary.agents), list(AgentScore.model_fields))

    def by(self, tag: str) -> "pd.DataFrame":
        """Return each agent's score for each of a tag's values, as a table like `compare --by`."""
        columns = ["tag", "value", *AgentScore.model_fields]
        return frame(self.comparison().scores_by(tag), columns)

    def compare(
        self,
        earlier: "Results | None" = None,
        *,
        baseline: str | None = None,
        agent: Names = (),
        scenario: Names = (),
        rename: Renames = None,
    ) -> "pd.DataFrame":
        """Return a table with a row for each pair of agents that is compared.

        A row has the difference a - b, its interval, and a sentence that sums it up. With
        `earlier`, each agent is compared with itself in those results.
        """
        found = self.comparison(
            earlier, baseline=baseline, agent=agent, scenario=scenario, rename=rename
        )
        columns = [field.name for field in fields(Pair) if field.name != "lifts"]
        return frame(map(asdict, found.pairs), columns)

    def comparison(
        self,
        earlier: "Results | None" = None,
        *,
        baseline: str | None = None,
        agent: Names = (),
        scenario: Names = (),
        rename: Renames = None,
    ) -> Comparison:
        """Return everything that `judge compare` prints. The arguments are those of `compare`."""
        return Comparison(
            self.scored,
            baseline=baseline if earlier else baseline or self.baseline,
            earlier=earlier.scored if earlier else None,
            counting=self.summary.counting,
            agents=as_names(agent),
            scenarios=as_names(scenario),
            rename=rename,
            warnings=self._warnings_against(earlier) if earlier else self.warnings,
            sample=self.summary.sample if self.summary.is_sample else None,
        )

    def _warnings_against(self, earlier: "Results") -> list[str]:
        lines = self.warnings
        lines += [f"In the earlier run: {line}" for line in _about_coverage(earlier.summary)]
        if self.folder.resolve() == earlier.folder.resolve():
            lines.append(f"{self.folder} is being compared with itself.")
        if is_reversed(self.summary, earlier.summary):
            lines.append(
                f"The order may be reversed: {earlier.folder} is taken as the earlier run, but it "
                f"was scored after {self.folder}. The newer run goes first: NEW --against OLD."
            )
        return lines + differences_in_method(self.summary, earlier.summary)

    def relabel(self, labels: Mapping[VerdictKey, Label | None]) -> None:
        """Apply labels that have just been saved, which is far cheaper than loading again.

        None removes a verdict's label.
        """
        self.scored.relabel(labels)
        self.labels = replace(self.labels, labels=list(self.scored.labels.values()))
        self.summary = self._with_scores(self.summary)
        for name, member in vars(Results).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

    def take_entries(self, changed: Mapping[VerdictKey, Sequence[LabelEntry]]) -> None:
        """Replace the label entries on these verdicts, and apply each verdict's majority label."""
        self.labels = self.labels.with_entries(changed, self.scored.log)
        self.scored.split = dict(self.labels.split)
        deciding = {label.key: label for label in self.labels.labels}
        self.relabel({key: deciding.get(key) for key in changed})

    def _with_scores(self, summary: Summary) -> Summary:
        statuses = dict(sorted(self.scored.statuses.items()))
        agents = self.scored.standings.leaderboard
        scores: dict[str, object] = {
            "agents": agents,
            "verdicts": statuses,
            "checksum": str(self.scored.checksum),
        }
        scores["pass_k"] = self.scored.standings.pass_k
        scores["format"] = max(summary.format, 3 if self.scored.needs_format_3 else 1)
        unread = [f"{notice}." for notice in self.labels.notices]
        unread += map(str, self.labels.unmatched)
        if summary.estimate and (found := self._estimate(summary)):
            estimate = summary.estimate.model_copy(update={"agents": found.agents})
            summary = summary.model_copy(update={"estimate": estimate})
        return summary.model_copy(update={**scores, "labels_unread": unread})


def _about_coverage(summary: Summary) -> list[str]:
    """Return warnings if the results cover only a sample, or were not all judged the same way."""
    return [*filter(None, [about_sample(summary)]), *about_unlike(summary.unlike)]


def about_unlike(unlike: Iterable[Unlike]) -> Iterator[str]:
    """Yield warnings about results kept from a run with other rubrics, prompts or settings."""
    places = defaultdict(list)
    for kept in unlike:
        causes = (_CAUSES.get(key, f"another `{key}` setting") for key in kept.judged_with)
        places[" and ".join(causes)].append(f"{kept.agent}/{kept.scenario}")
    for cause, names in places.items():
        yield (
            f"Some results were kept from a run with {cause}, so their scores don't compare with "
            f"the rest: {some_of(names)}. Run `judge batch` without --agent or --scenario."
        )


def about_dodged(standings: Standings) -> Iterator[str]:
    """Yield a warning about scenarios where no points apply to one agent but do to others."""
    dodged = {name[:2] for name, tally in standings.tallies.items() if tally.dodged}
    if dodged:
        names = [f"{agent}/{scenario}" for agent, scenario in sorted(dodged)]
        yield (
            "Unresolved, since every point is not applicable while other agents have a score for "
            f"the scenario: {some_of(names)}. `judge show` gives the reasons."
        )


def run_names(places: Sequence[Path]) -> list[str]:
    """Name each run by the shortest suffix of its path that differs from the other runs'."""

    def ending(place: Path) -> str:
        others = [other.parts for other in places if other != place]
        length = 1
        while any(other[-length:] == place.parts[-length:] for other in others):
            length += 1
        return file_name(Path(*place.parts[-length:]).as_posix())

    names, seen = [], Counter[str]()
    for name in map(ending, places):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
