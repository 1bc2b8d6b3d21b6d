"""Define what summary.json holds. Later versions may add fields, so unknown ones are kept."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from operator import not_
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

from judge.core.allowances import is_measured
from judge.core.notices import WEAK_JUDGE
from judge.core.odds import DEFAULT_THRESHOLD
from judge.core.scoring import Counting, Floor, Metric
from judge.core.submission import ChangedSince, State, SubmissionId
from judge.core.verdict import CannotAssess, Unproven

FORMAT = 3
"""The newest format of results that this version can read."""

RECOUNTED_SETTINGS = {
    "floor": Floor,
    "metric": Metric,
    "cannot_assess": CannotAssess,
    "unproven": Unproven,
}
"""Stored verdicts can be scored again under any value of these settings, with no judge."""
_IN_THE_JUDGES_NAME = ("model", "panel", "escalate", "votes", "effort", "probability")
_WITH_NO_SAY_IN_A_VERDICT = (
    "api_key_env",
    "baseline",
    "cache_markers",
    "cloud_identity",
    "columns",
    "concurrency",
    "expected_output_tokens",
    "layout",
    "max_cost",
    "max_output_tokens",
    "poll_seconds",
    "prices",
    "reasons",
    "requests_per_minute",
    "retries",
    "structured_output",
    "timeout",
    "tokens_per_minute",
)

_BY_ALLOWANCE = (
    "Intervals allow for the embedded judge's error. To narrow them, label verdicts at random in "
    "`judge review`, or name a hosted judge with --model."
)
_BY_LABELS = (
    "Intervals allow for the embedded judge's error, as your random labels measure it. To narrow "
    "them, label more in `judge review`."
)


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class AgentScore(_Part):
    """One agent's row on the leaderboard. `score` is None unless it is a single sure number."""

    agent: str
    score: float | None
    score_min: float | None
    score_max: float | None
    ci_low: float | None = None
    ci_high: float | None = None
    scenarios: int = 0
    not_applicable_share: float = 0.0
    """The share of its points that did not apply, from 0 to 1, averaged as the score is."""
    judge_error: float = 0.0
    """The points that the interval allows, to each side, for an embedded judge's error."""
    label_correction: float | None = None
    """What random labels would add to the score, if they have replaced the judge's allowance."""
    pass_rate: float | None = None
    """The percentage that passed, if a criterion is required or that is the metric."""
    pass_rate_min: float | None = None
    pass_rate_max: float | None = None


class PassK(_Part):
    """The chances, in percent, that an agent passes a scenario within k trials and in all of k."""

    agent: str
    k: int
    pass_at_k: float | None
    """At least one of k trials passes. None unless it is a single sure number."""
    pass_at_k_min: float
    pass_at_k_max: float
    pass_hat_k: float | None
    """All k trials pass: pass^k."""
    pass_hat_k_min: float
    pass_hat_k_max: float


class Sample(_Part):
    """The random sample that an answer rests on: the first `scenarios` in the seed's order."""

    scenarios: int
    of: int
    seed: int


class UntilDecided(_Part):
    """How a run was judged in rounds."""

    margin: float
    rounds: int
    fewest_scenarios: int
    """How many the first agent to be dropped was judged on."""
    limit: int
    """The most scenarios that the rounds could have taken."""


class EarlyEstimate(_Part):
    """The leaderboard on the scenarios that were complete when a run under a cost cap stopped."""

    planned: int
    """The number of scenarios in the results, complete or not."""
    agents: list[AgentScore] = []


class Calls(_Part):
    """How many replies came from the judge, the cache and the replay."""

    sent: int = 0
    """Every try is counted, including those that failed."""
    cached: int = 0
    replayed: int = 0
    rate_limited: int = 0

    @classmethod
    def total(cls, counts: Collection[object]) -> "Calls":
        """Add up objects that have `sent`, `cached`, `replayed` and `rate_limited` attributes."""
        return cls(**{name: sum(getattr(one, name) for one in counts) for name in cls.model_fields})


class Tokens(_Part):
    """The tokens that the judge read and wrote."""

    input: int = 0
    """This includes the tokens that the provider had cached."""
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


class Saved(_Part):
    """The dollars saved by reusing replies, and by the provider's prompt cache."""

    reuse_usd: float = 0.0
    prompt_cache_usd: float = 0.0


class Unmetered(_Part):
    """Calls that timed out or broke off. They are not in `cost_usd`, and may be billed."""

    calls: int
    most_usd: float


class Escalation(_Part):
    """The verdicts that went to the stronger judge, and what they cost."""

    judge: str
    verdicts: int
    calls: int
    cost_usd: float | None


class Hashes(_Part):
    """Short hashes of the prompts, rubrics and plug-ins, which show whether two runs differ."""

    prompts: str = ""
    rubrics: dict[str, str] = {}
    """The hash of each scenario's rubric."""
    plugins: Annotated[dict[str, str], Field(exclude_if=not_)] = {}
    """The version of each third party's check, reader and source, by `kind name`."""

    def other_plugins(self, versions: Mapping[str, str]) -> list[str]:
        """List the recorded plug-ins that have a different version in `versions`."""
        return [name for name, own in self.plugins.items() if versions.get(name, own) != own]


class Unlike(_Part):
    """Results that a narrowed run kept, and that were not judged as its own were."""

    agent: str
    scenario: str
    judged_with: dict[str, Any]
    """What differs: the hash of the `rubric` or the `prompts`, or a setting's value."""


class Executed(_Part):
    """A submission that `judge run` made. Tokens and cost are the agent's, by its own log."""

    agent: str
    scenario: str
    trial: int
    state: State
    exit_code: int | None
    seconds: float
    started: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    changed_since: ChangedSince | None = None
    """What had changed in its scenario by the time that it was scored."""

    @property
    def name(self) -> SubmissionId:
        """Return the submission's id."""
        return SubmissionId(self.agent, self.scenario, self.trial)


class Summary(_Part):
    """What summary.json holds: a run's scores, its cost, and how it was judged.

    Results from an early release may lack `created`, `version`, `commit` and `settings`.

    >>> import judge
    >>> judge.batch("runs/2024-06", offline=True).summary.settings["floor"]
    'submission'
    """

    format: int = 1
    created: str | None = None
    """When this work was first scored, or null if that was not recorded."""
    updated: str | None = None
    """When it was last scored."""
    version: str | None = None
    commit: str | None = None
    """The commit of the repository that the run is in."""
    run: str
    """The run's path, relative to the results folder."""
    source: str = "folder"
    """One of `folder`, `table`, `tool`, and `memory` for rows that were never a file."""
    judge: str
    weak_judge: bool = False
    hashes: Hashes = Hashes()
    agents: list[AgentScore] = []
    pass_k: list[PassK] = []
    sample: Sample | None = None
    until_decided: UntilDecided | None = None
    estimate: EarlyEstimate | None = None
    verdicts: dict[str, int] = {}
    """How many verdicts have each status."""
    checksum: str | None = None
    """The checksum of the verdicts, which ties verdicts.jsonl to this summary."""
    unlike: list[Unlike] = []
    executions: list[Executed] = []
    source_unread: list[str] = []
    """What a table of outputs holds that was passed over, or read by a guess."""
    labels_unread: list[str] = []
    """What `_labels.csv` holds that was passed over, read by a guess, or matches no verdict."""
    calls: Calls = Calls()
    tokens: Tokens = Tokens()
    cost_usd: float | None = 0.0
    unmetered: Unmetered | None = None
    saved: Saved = Saved()
    escalation: Escalation | None = None
    stopped: str | None = None
    plugins: list[str] = []
    """The third parties' plug-ins that had a part in these results, as `kind name (module)`."""
    settings: dict[str, Any] = {}

    @field_validator("settings")
    @classmethod
    def _known_values(cls, settings: dict[str, Any]) -> dict[str, Any]:
        for name, values in RECOUNTED_SETTINGS.items():
            if name in settings and settings[name] not in get_args(values):
                raise ValueError(f"{settings[name]!r} is no {name}")
        return settings

    def judged_with(self, scenario: str) -> dict[str, Any]:
        """Return the recorded hashes and settings that could change a scenario's verdicts.

        The judge itself is not among them.
        """
        hashes = {"rubric": self.hashes.rubrics.get(scenario), "prompts": self.hashes.prompts}
        return {name: mark for name, mark in hashes.items() if mark} | self.asking_settings

    @property
    def is_sample(self) -> bool:
        """Return whether part of the run was left out of these results on purpose."""
        return self.sample is not None and self.fewest_sampled < self.sample.of

    @property
    def fewest_sampled(self) -> int:
        """Return how many scenarios the sample holds for the agent that has the fewest."""
        return self.until_decided.fewest_scenarios if self.until_decided else self.sampled

    @property
    def sampled(self) -> int:
        """Return how many scenarios the sample holds, complete or not, or 0 if there is none."""
        if self.estimate:
            return self.estimate.planned
        return self.sample.scenarios if self.sample else 0

    @property
    def dates(self) -> tuple[datetime, datetime] | None:
        """Return when the work was made and when it was last scored. Runs are ordered by these.

        Only `judge run` records when work was made. Other work counts as made when first scored.
        """
        if not (created := _moment(self.created)):
            return None
        starts = filter(None, (_moment(one.started) for one in self.executions))
        return min(created, max(starts, default=created)), _moment(self.updated) or created

    @property
    def asking_settings(self) -> dict[str, Any]:
        """Return the settings that can affect what a judge sees or says."""
        others = {*RECOUNTED_SETTINGS, *_IN_THE_JUDGES_NAME, *_WITH_NO_SAY_IN_A_VERDICT}
        asking = {name: value for name, value in self.settings.items() if name not in others}
        if "threshold" in asking and asking["threshold"] is None:
            asking["threshold"] = DEFAULT_THRESHOLD
        return asking

    @property
    def counting(self) -> Counting | None:
        """Return the settings that say how verdicts count, or None if they were not recorded."""
        if not self.settings.keys() >= set(Counting._fields):
            return None
        return Counting(self.settings["cannot_assess"], self.settings["unproven"])

    @property
    def floor(self) -> Floor:
        """Return the `floor` setting that the scores were made with."""
        floor: Floor = self.settings.get("floor", "submission")
        return floor

    @property
    def metric(self) -> Metric:
        """Return the `metric` setting that the scores were made with."""
        metric: Metric = self.settings.get("metric", "score")
        return metric

    @property
    def weakness(self) -> str | None:
        """Return the warning about an embedded judge whose error was never measured, if any."""
        is_weak = self.weak_judge and not all(map(is_measured, self.judge.split(" + ")))
        return WEAK_JUDGE if is_weak else None

    @property
    def caveat(self) -> str | None:
        """Return the line about an embedded judge's error that goes with the intervals, if any."""
        widened = [row for row in self.agents if row.judge_error]
        if self.weakness or not widened:
            return self.weakness
        by_labels = all(row.label_correction is not None for row in widened)
        return _BY_LABELS if by_labels else _BY_ALLOWANCE


def _moment(text: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
