"""calibration.json: the last result of `judge calibrate`, kept so that the report can show it."""

from pydantic import BaseModel, ConfigDict

FORMAT = 1


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class CalibratedAgent(_Part):
    """One agent's score by the judge, and that score corrected with people's labels."""

    agent: str
    score: float | None
    """The score by the judge alone. It is null while any of the agent's verdicts is unresolved."""
    score_min: float | None
    score_max: float | None
    corrected: float | None
    ci_low: float | None
    ci_high: float | None
    labels: int
    random_labels: int
    false_passes: int
    false_fails: int


class Dispute(_Part):
    """A criterion on which the judge and people disagree."""

    scenario: str
    criterion: str
    title: str = ""
    """The name to show. For a criterion that is named by a hash, it is the start of its text."""
    disagreements: int
    labels: int


class FittedThreshold(_Part):
    """The threshold that best fits the labels, and how much it gains over the default."""

    value: float
    labels: int
    kappa_default: float
    """Kappa on these labels at the default threshold of 0.5."""
    kappa_cross_validated: float
    """Kappa when each label is judged at a threshold that was fitted without it."""
    gain: float


class ReviewerPair(_Part):
    """Two people's agreement on the verdicts that both labelled. Either name may be empty."""

    a: str
    b: str
    labels: int
    kappa: float | None


class UnclearCriterion(_Part):
    """A criterion on which people disagree with each other, and the scenarios where they do."""

    criterion: str
    description: str
    scenarios: list[str]
    disagreements: int
    labels: int


class Reviewers(_Part):
    """How far people agree with each other, on the verdicts that several of them labelled."""

    kappa: float | None
    """The mean of the pairs' kappas."""
    kappa_low: float | None
    kappa_high: float | None
    judge_kappa: float | None
    """The mean of the judge's kappa with each person, on the same verdicts."""
    verdicts: int
    blind: bool
    """False if the only labels to compare came from people who could see each other's labels."""
    ties: int
    """How many verdicts have no majority."""
    pairs: list[ReviewerPair]
    disputes: list[UnclearCriterion]


class Calibration(_Part):
    """A judge's agreement with people's labels. It also holds scores corrected for its errors.

    The labels in this example are the judge's own verdicts, so the accuracy is 1.

    >>> import judge
    >>> verdicts = judge.batch("runs/2024-06", offline=True).verdicts
    >>> verdicts[["agent", "scenario", "criterion", "verdict"]].to_csv("labels.csv")
    >>> judge.calibrate("runs/2024-06", labels="labels.csv").accuracy
    1.0
    """

    format: int = FORMAT
    source: str | None = None
    """The name of the file that the labels were in, unless they are the run's own."""
    labels: int
    accuracy: float | None
    kappa: float | None
    kappa_low: float | None
    kappa_high: float | None
    confusion: dict[str, dict[str, int]]
    """Counts of labels, keyed by the judge's answer and then by the person's."""
    agents: list[CalibratedAgent]
    disputes: list[Dispute]
    unresolved: int
    """How many labels can't be compared, since the judge or the person gave no answer."""
    on_checks: int = 0
    """How many labels are on verdicts that no model gave. They are not counted in `labels`."""
    threshold: FittedThreshold | None = None
    """Set only for a probability judge, when the labels are enough to fit one."""
    reviewers: Reviewers | None = None
    """Set only if two people have labelled the same verdict."""
    stale: int
    unmatched: list[str]
    notes: list[str]
    verdicts_hash: str = ""
