"""summary.json. Later versions may add fields, so unknown ones are kept."""

from pydantic import BaseModel, ConfigDict

FORMAT = 1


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
    format: int = FORMAT
    run: str
    """Relative to the results folder."""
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
