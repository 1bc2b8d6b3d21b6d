"""The types that `draft` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from judge.api.graded import Graded
from judge.core.rubric import Criterion, Rubric

SeparationOutcome = Literal["separates", "reversed", "all_pass", "all_fail", "mixed", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Example:
    """A piece of work that the user gave as good or bad, and how the draft scored it."""

    kind: Literal["good", "bad"]
    name: str
    graded: Graded


@dataclass(frozen=True, kw_only=True)
class Separation:
    """Whether one criterion tells the good examples from the bad. An avoided penalty is a pass."""

    criterion: str
    outcome: SeparationOutcome
    good: list[float | None]
    """The credit of each example, from 0 to 1. None where it is unresolved or not applicable."""
    bad: list[float | None]


@dataclass(frozen=True, kw_only=True)
class Draft(Rubric):
    """A rubric that a model wrote, with its task. It can be used wherever a `Rubric` can.

    >>> import judge
    >>> rubric = judge.draft("Name the capital of France.", model="openai")
    >>> judge.Judge("openai").score("It is Paris.", rubric).score
    100.0
    """

    model: str
    remarks: tuple[str, ...] = ()
    """Notes on what was dropped or changed in the model's reply, or not shown to the model."""
    path: Path | None = None
    examples: tuple[Example, ...] = ()
    separation: tuple[Separation, ...] = ()
    calls: int = 0
    """The number of calls that were sent."""
    cost_usd: float | None = 0.0

    @property
    def document(self) -> dict[str, Any]:
        """The rubric as it is written to its file."""
        return {"checklist": [_as_written(criterion) for criterion in self.criteria]}

    @property
    def errors(self) -> int:
        """The number of verdicts on the examples that the judge failed to give."""
        return sum(example.graded.errors for example in self.examples)


def _as_written(criterion: Criterion) -> dict[str, Any]:
    weight = criterion.max_score
    first = {"name": criterion.name, "description": criterion.description}
    rest = criterion.model_dump(
        mode="json", by_alias=True, exclude_defaults=True, exclude={*first, "max_score"}
    )
    return {**first, "max_score": int(weight) if weight.is_integer() else weight, **rest}
