"""choice.json: the last result of `judge choose`, kept so that the report can show it."""

from pydantic import BaseModel, ConfigDict

from judge.results.summary import Calls

FORMAT = 1


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class AgentBias(_Part):
    """How a judge errs on one agent's work."""

    agent: str
    labels: int
    bias: float
    """The judge's points minus people's, per 100 labelled points. Above 0, the judge is lenient."""


class ComparedJudge(_Part):
    """One candidate's agreement with people, and its cost."""

    judge: str
    """The candidate, as it was given."""
    models: str | None
    """The name that `batch` gives this judge. It is null for saved verdicts."""
    labels: int
    """The number of labelled verdicts that it answered. Its figures cover only these."""
    accuracy: float | None
    kappa: float | None
    kappa_low: float | None
    kappa_high: float | None
    beats_chance: bool
    """Whether its kappa is clearly above 0.1."""
    false_passes: int
    false_fails: int
    failed: int
    """How many verdicts it lacks because a call failed or was not sent."""
    unanswered: int
    """How many other verdicts it left unresolved, or lacks in its file of saved verdicts."""
    answered_enough: bool
    """False if it lacks so many verdicts that it can be neither the best nor recommended."""
    agents: list[AgentBias]
    cost_per_1000: float | None
    """US dollars for 1,000 verdicts, or null if that is not known."""
    cost_is_estimate: bool


class JudgePair(_Part):
    """Two judges' kappas, compared on the labels that both answered."""

    a: str
    b: str
    labels: int
    difference: float | None
    """The kappa of `a` minus that of `b`."""
    low: float | None
    high: float | None


class Choice(_Part):
    """How well each candidate agrees with people, and which one to use.

    >>> import judge
    >>> verdicts = judge.batch("runs/2024-06", offline=True).verdicts
    >>> verdicts[["agent", "scenario", "criterion", "verdict"]].to_csv("labels.csv")
    >>> found = judge.choose("runs/2024-06", labels="labels.csv", verdicts={"same": "labels.csv"})
    >>> found.judges[0].kappa, found.recommended
    (1.0, 'same')
    """

    format: int = FORMAT
    created: str
    labels: int
    scenarios: int
    judges: list[ComparedJudge]
    """The best comes first, and the rest follow by kappa."""
    pairs: list[JudgePair]
    best: str | None
    recommended: str | None
    advice: list[str]
    """Sentences, of which the first gives the recommendation or says why there is none."""
    labels_needed: int | None
    """Roughly how many labels in all would settle the choice, if these do not."""
    config: str | None = None
    """The YAML that makes the recommended judge the usual one. It is never stored."""
    notes: list[str]
    calls: Calls
    cost_usd: float | None

    @property
    def errors(self) -> int:
        """Count the verdicts that are lacking because a call failed or was not sent."""
        return sum(judge.failed for judge in self.judges)
