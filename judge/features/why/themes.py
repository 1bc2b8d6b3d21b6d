"""The format of themes.json, which stores `judge why`'s last result, and code to build it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import fsum

from pydantic import BaseModel, ConfigDict

from judge.core.scoring import DECIMALS
from judge.core.text import digest
from judge.core.verdict import VerdictKey
from judge.features.why.losses import Loss, Losses
from judge.results.run_results import Results
from judge.results.summary import Calls

FORMAT = 1
MOST_THEMES = 8
OTHER = "other"
NO_OUTPUT = "No output was handed in"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


@dataclass(frozen=True, slots=True)  # lighter than a model, since there may be very many
class LostVerdict:
    """One of a theme's verdicts, with the points that it cost on the leaderboard."""

    scenario: str
    trial: int
    criterion: str
    points: float


@dataclass(frozen=True, slots=True)
class ThemeExample(LostVerdict):
    """A verdict that is shown as an example of its theme."""

    text: str
    """What the criterion says."""
    explanation: str


class OtherAgent(_Part):
    """How another agent did on the criteria of a theme's verdicts."""

    agent: str
    met: float
    """The share of them on which it did well, from 0 to 1."""


class Theme(_Part):
    """A group of verdicts that cost points and have something in common."""

    title: str
    points: float
    verdicts: list[LostVerdict]
    examples: list[ThemeExample]
    others: list[OtherAgent]

    @property
    def scenarios(self) -> int:
        """Count the scenarios in which the theme occurs."""
        return len({verdict.scenario for verdict in self.verdicts})


class AgentThemes(_Part):
    """Where one agent's points went."""

    agent: str
    lost: float
    """The points that it surely lost, which its themes add up to."""
    unresolved: float
    """The points that it may also have lost, which are in no theme."""
    named_by: str | None
    """The model that named the themes, or null if they come from the criteria's words."""
    themes: list[Theme]
    """The largest comes first."""


class Themes(_Part):
    """Each agent's lost points, as a few themes that recur across scenarios.

    >>> import judge
    >>> results = judge.batch("runs/2024-06", offline=True)
    >>> (found,) = judge.why("runs/2024-06", "with-skill").agents
    >>> round(sum(theme.points for theme in found.themes) + results.summary.agents[0].score_max)
    100
    """

    format: int = FORMAT
    agents: list[AgentThemes]
    errors: int = 0
    """How many verdicts are under "other" only because a call failed or was not sent."""
    calls: Calls | None = None
    cost_usd: float | None = 0.0
    results_hash: str = ""


def results_hash(results: Results) -> str:
    """Hash the verdicts, labels and scores, to tell whether saved themes are still up to date."""
    labels = sorted(f"{tuple(x.key)}{x.verdict}{x.credit}" for x in results.labels.labels)
    scores = (f"{row.agent}{row.score_min}{row.score_max}" for row in results.summary.agents)
    return digest(results.summary.checksum or "", results.scored.metric, *labels, *scores)[:16]


def count_themes(
    results: Results,
    losses: Losses,
    agent: str,
    titles: Mapping[VerdictKey, str | None],
    named_by: str | None,
) -> AgentThemes:
    """Group an agent's losses into themes by title. A loss with no title goes under "other"."""
    groups: dict[str, list[Loss]] = defaultdict(list)
    for loss in losses.by_agent[agent]:
        groups[NO_OUTPUT if loss.is_empty else titles.get(loss.key) or OTHER].append(loss)
    themes = (_theme(title, own, losses) for title, own in groups.items())
    low, high = results.scored.standings.overall(agent) or (100, 100)
    return AgentThemes(
        agent=agent,
        lost=round(100 - high, DECIMALS),
        unresolved=round(high - low, DECIMALS),
        named_by=named_by,
        themes=sorted(themes, key=lambda theme: (-theme.points, theme.title)),
    )


def _theme(title: str, own: Sequence[Loss], losses: Losses) -> Theme:
    theirs: dict[str, list[float]] = {agent: [] for agent in losses.by_agent}
    for place in {(loss.key.scenario, loss.key.criterion) for loss in own}:
        for agent, success in losses.success[place].items():
            theirs[agent].append(success)
    del theirs[own[0].key.agent]
    return Theme(
        title=title,
        points=round(fsum(loss.points for loss in own), DECIMALS),
        verdicts=list(map(_lost, own)),
        examples=[
            ThemeExample(**asdict(_lost(loss)), text=_text(loss), explanation=loss.reason)
            for loss in _examples(title, own)
        ],
        others=[OtherAgent(agent=a, met=fsum(met) / len(met)) for a, met in theirs.items() if met],
    )


def _lost(loss: Loss) -> LostVerdict:
    _, scenario, trial, criterion = loss.key
    points = round(loss.points, DECIMALS)
    return LostVerdict(scenario=scenario, trial=trial, criterion=criterion, points=points)


def _text(loss: Loss) -> str:
    name, description = loss.wording
    text = loss.wording.text
    if text == name and description not in ("", name):
        text += ": " + " ".join(description.split())
    return f"(a fault) {text}" if loss.is_fault else text


def _examples(title: str, own: Sequence[Loss]) -> list[Loss]:
    """Pick up to two losses as examples, from different scenarios if possible.

    Losses whose text has the title's words near its start are preferred.
    """
    words = title.casefold().replace(",", " ").split() if title != OTHER else []

    def merit(loss: Loss) -> tuple[int, float]:
        start = _text(loss)[:80].casefold()
        return sum(word in start for word in words), loss.points

    first, *rest = sorted(own, key=merit, reverse=True)
    rest.sort(key=lambda x: (x.key.scenario == first.key.scenario, x.wording == first.wording))
    return [first, *rest[:1]]
