"""What each provider, and each embedded model, can do. No other module tests their names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from judge.core.caveats import WEAK_JUDGE


@dataclass(frozen=True, kw_only=True)
class Traits:
    wire: Literal["chat_completions", "messages", "embedded"]
    default_model: str | None = None
    key_variables: tuple[str, ...] = ()
    needs_key: bool = True
    url_variable: str | None = None
    """Names the server where no setting does."""
    any_server: bool = False
    """It stands for many servers, so the user names one, and its price goes by that."""
    evidence_tokens: int = 80_000
    timeout: float = 120
    images: bool = False
    temperature: bool = True
    batch_api: bool = False
    openai_fields: bool = False
    """It takes OpenAI's newer fields, which servers that imitate it reject."""
    shortest_cached_prefix: int | None = None
    """In tokens. None where no prompt cache can be counted on."""
    caveat: str | None = None
    """Printed with its scores."""


PROVIDERS = {
    "local": Traits(
        wire="embedded",
        needs_key=False,
        evidence_tokens=8_000,
        timeout=3_600,
        shortest_cached_prefix=0,
        caveat=WEAK_JUDGE,
    ),
    "openai": Traits(
        wire="chat_completions",
        default_model="gpt-6-luna",
        key_variables=("OPENAI_API_KEY",),
        url_variable="OPENAI_BASE_URL",
        images=True,
        batch_api=True,
        openai_fields=True,
        shortest_cached_prefix=1_024,
    ),
    "anthropic": Traits(
        wire="messages",
        default_model="claude-haiku-5-5",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        url_variable="ANTHROPIC_BASE_URL",
        images=True,
        temperature=False,
        batch_api=True,
        shortest_cached_prefix=1_024,
    ),
    "compatible": Traits(
        wire="chat_completions",
        key_variables=("OPENAI_API_KEY",),
        needs_key=False,
        any_server=True,
        evidence_tokens=24_000,
    ),
}

DEFAULT_EMBEDDED = "HuggingFaceTB/SmolLM3-3B@fcdab600285a1a9288ed2b08a38e2499bb9cca79"

# By the weights' source, which is in the cache key: other biases need another name there.
# Asked for its verdict first, SmolLM3 fails too readily, and says not_applicable when it means
# "not there" (see docs/accuracy.md). The last bias ends each string at its first stop.
LOGIT_BIASES: Mapping[str, Mapping[str, float]] = {
    DEFAULT_EMBEDDED: {"pass": 0.5, "not": -2.0, '."': 7.0},
}
