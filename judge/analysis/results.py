"""A run's results, as the Python API returns them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path

import pandas as pd

from judge.analysis import tables
from judge.analysis.calibration import calibrate, verdicts_hash
from judge.analysis.comparison import Comparison, compare, differences_in_method
from judge.analysis.pairs import Pair
from judge.core.labels import apply_labels
from judge.core.submission import Names, as_names
from judge.core.verdict import WEAK_JUDGE, Verdict
from judge.store.calibration import Calibration, read_calibration
from judge.store.labels import Matched
from judge.store.results import verdict_json
from judge.store.summary import AgentScore, Summary


class Results:
    def __init__(
        self, folder: Path, summary: Summary, verdicts: Sequence[Verdict], labels: Matched
    ) -> None:
        self.folder = folder
        self.labels = labels
        self.records = apply_labels(verdicts, labels.labels)
        """The verdicts as objects, with people's labels in place of the judge's."""
        self.scores = tables.by_submission(self.records)
        self.scenarios = tables.by_scenario(self.scores)
        self.leaderboard = tables.by_agent(self.scenarios)
        statuses = Counter(verdict.status for verdict in self.records)
        agents = [AgentScore(**row) for row in tables.records(self.leaderboard)]
        self.summary = summary.model_copy(
            update={"agents": agents, "verdicts": dict(sorted(statuses.items()))}
        )

    def __repr__(self) -> str:
        title = f"Results of {self.run.name}, judged by {self.summary.judge}"
        return f"{title}\n{self.leaderboard}" + f"\n{WEAK_JUDGE}" * self.summary.weak_judge

    @property
    def run(self) -> Path:
        return (self.folder / self.summary.run).resolve()

    @property
    def errors(self) -> int:
        return self.summary.verdicts.get("error", 0)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        return pd.DataFrame(map(verdict_json, self.records)).astype({"credit": float})

    def compare(
        self,
        earlier: "Results | None" = None,
        *,
        baseline: str | None = None,
        agent: Names = (),
        scenario: Names = (),
    ) -> pd.DataFrame:
        """A row for each pair: the difference a - b, its interval, and a sentence."""
        found = self.comparison(earlier, baseline=baseline, agent=agent, scenario=scenario)
        columns = [field.name for field in fields(Pair) if field.name != "lifts"]
        return pd.DataFrame(map(asdict, found.pairs), columns=columns)

    def comparison(
        self,
        earlier: "Results | None" = None,
        *,
        baseline: str | None = None,
        agent: Names = (),
        scenario: Names = (),
    ) -> Comparison:
        """The pairs, and all else that `judge compare` prints."""
        return compare(
            self.records,
            baseline=baseline,
            earlier=earlier.records if earlier else None,
            agents=as_names(agent),
            scenarios=as_names(scenario),
            warnings=differences_in_method(self.summary, earlier.summary) if earlier else (),
        )

    @cached_property
    def calibration(self) -> Calibration | None:
        """The last one made, while it holds; else one from the run's own labels, if it has any."""
        saved = read_calibration(self.folder)
        if saved and saved.verdicts_hash == verdicts_hash(self.records, self.labels):
            return saved
        return (
            calibrate(self.records, self.labels, self.labels, all_random=False)
            if self.labels.labels
            else None
        )
