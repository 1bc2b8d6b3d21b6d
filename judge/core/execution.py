"""How one run of an agent's command went, as `judge run` recorded it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

FORMAT = 1
LOG_NAMES = ("transcript.log", "transcript.out", "transcript.text")
"""Its standard output takes the first that the agent has not used for a file of its own."""

State = Literal["finished", "crashed", "timed_out"]


class Spending(BaseModel):
    """The agent's own, and None where its log does not say."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    input_tokens: int | None = None
    """The cached ones included."""
    output_tokens: int | None = None
    cost_usd: float | None = None


class Execution(Spending):
    format: int = FORMAT
    state: State
    exit_code: int | None
    """None if it was ended from outside."""
    seconds: float
    started: str
    log: str
    """The file in the submission that holds its standard output."""
    command_hash: str
    """A command can hold a key, so it is not stored."""
    task_hash: str


class Given(BaseModel):
    """What its folder held at the start. Kept apart, since a repository makes it large."""

    format: int = FORMAT
    files: dict[str, str]
