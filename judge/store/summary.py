"""summary.json. Later versions may add fields, so unknown ones are kept."""

from collections.abc import Collection
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, field_validator

from judge.core.caveats import WEAK_JUDGE
from judge.core.scoring import Floor

FORMAT = 2
"""Format 1 with another `floor`, which version 0.1 would score wrongly, and so must refuse."""


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class AgentScore(_Part):
    agent: str
    score: float | None
    score_min: float | None
    score_max: float | None
    ci_low: float | None = None
    ci_high: float | None = None
    scenarios: int = 0


class Calls(_Part):
    sent: int = 0
    """Every try, those that failed included."""
    cached: int = 0
    replayed: int = 0
    rate_limited: int = 0

    @classmethod
    def total(cls, counts: Collection[object]) -> "Calls":
        return cls(**{name: sum(getattr(one, name) for one in counts) for name in cls.model_fields})


class Tokens(_Part):
    input: int = 0
    """The cached ones included."""
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


class Saved(_Part):
    reuse_usd: float = 0.0
    prompt_cache_usd: float = 0.0


class Escalation(_Part):
    judge: str
    verdicts: int
    calls: int
    cost_usd: float | None


class Hashes(_Part):
    prompts: str = ""
    rubrics: dict[str, str] = {}
    """By scenario."""


class Summary(_Part):
    """The manifest. Those of version 0.1 lack `created`, `version`, `commit` and `settings`.

    >>> import judge
    >>> judge.batch("runs/2024-06", offline=True).summary.settings["floor"]
    'submission'
    """

    format: int = 1
    created: str | None = None
    version: str | None = None
    commit: str | None = None
    """Of the repository that the run is in."""
    run: str
    """Relative to the results folder."""
    source: str = "folder"
    """Or `table`, `tool`, or `memory`, for rows that were never a file."""
    judge: str
    weak_judge: bool = False
    hashes: Hashes = Hashes()
    agents: list[AgentScore] = []
    verdicts: dict[str, int] = {}
    """Counts by status."""
    calls: Calls = Calls()
    tokens: Tokens = Tokens()
    cost_usd: float | None = 0.0
    saved: Saved = Saved()
    escalation: Escalation | None = None
    stopped: str | None = None
    settings: dict[str, Any] = {}

    @field_validator("settings")
    @classmethod
    def _known_floor(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if settings.get("floor", "submission") not in get_args(Floor):
            raise ValueError(f"{settings['floor']!r} is no floor")
        return settings

    @property
    def floor(self) -> Floor:
        floor: Floor = self.settings.get("floor", "submission")
        return floor

    @property
    def caveat(self) -> str | None:
        return WEAK_JUDGE if self.weak_judge else None
