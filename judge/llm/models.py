"""Which model a name such as `anthropic:claude-haiku-5-5` stands for."""

import json
import os
from dataclasses import dataclass
from functools import cached_property

from judge.config import Panelist, Settings
from judge.core.errors import InputError
from judge.llm.local.weights import identify
from judge.llm.traits import PROVIDERS, Traits


@dataclass(frozen=True, kw_only=True)
class Model:
    provider: str
    name: str
    source: str = ""
    """For `local`, where the weights are."""
    base_url: str | None = None
    api_key_env: str | None = None
    effort: str | None = None
    temperature: float | None = None
    structured_output: bool = True
    max_output_tokens: int
    evidence_tokens: int
    images: bool
    timeout: float

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def traits(self) -> Traits:
        return PROVIDERS[self.provider]

    @property
    def is_local(self) -> bool:
        return self.traits.wire == "embedded"

    @cached_property
    def identity(self) -> str:
        """All that shapes a reply, apart from the prompt and the server's address."""
        sampling = {"effort": self.effort, "temperature": self.temperature}
        sampling["structured_output"] = None if self.structured_output else "off"
        chosen = {name: value for name, value in sampling.items() if value is not None}
        return f"{self} {json.dumps(chosen)}" if chosen else str(self)

    def api_key(self) -> str:
        if self.is_local:
            return ""
        variables = (self.api_key_env,) if self.api_key_env else self.traits.key_variables
        for variable in variables:
            if key := os.environ.get(variable, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise InputError(f"{variable} holds a character that no key has. Set it again.")
                return key
        if not (self.traits.needs_key or self.api_key_env):
            return "none"  # the SDK refuses an empty key
        raise InputError(f"The judge {self} needs a key. Set the variable {variables[0]}.")


def resolve(judge: Panelist, settings: Settings) -> Model:
    provider, _, name = judge.model.strip().partition(":")
    provider, source, base_url = provider.lower(), "", judge.base_url
    if provider not in PROVIDERS:
        raise InputError(
            f"Unknown judge {judge.model!r}. Name one as local, openai[:MODEL], "
            "anthropic[:MODEL], or compatible:MODEL with --base-url."
        )
    traits = PROVIDERS[provider]
    local = traits.wire == "embedded"
    if local:
        if base_url:
            raise InputError(
                "The local judge has no server. For one, use --model compatible:MODEL."
            )
        source, name = identify(name)
    elif traits.any_server and not (name and base_url):
        raise InputError(
            "A compatible judge needs a model and a server, as in "
            "--model compatible:qwen3 --base-url http://localhost:11434/v1"
        )
    if traits.url_variable:
        # The SDKs read this variable too; we need it for the cache key.
        base_url = base_url or os.environ.get(traits.url_variable, "").rstrip("/")
    takes_images = traits.images if settings.images is None else settings.images
    return Model(
        provider=provider,
        name=name or traits.default_model or "",
        source=source,
        base_url=base_url or None,
        api_key_env=judge.api_key_env,
        effort=None if local else settings.effort,
        temperature=settings.temperature if traits.temperature else None,
        structured_output=settings.structured_output or local,
        max_output_tokens=settings.max_output_tokens,
        evidence_tokens=settings.evidence_tokens or traits.evidence_tokens,
        images=takes_images and not local,
        timeout=settings.timeout or traits.timeout,
    )


def on_server_of(own: Panelist, other: Panelist) -> Panelist:
    """--base-url serves a further judge too, unless it belongs to another provider."""
    ours, theirs = (judge.model.partition(":")[0] for judge in (own, other))
    if other.base_url or theirs == "local":
        return other
    if ours != "local" and theirs not in (ours, "compatible"):
        return other
    key = other.api_key_env or own.api_key_env
    return Panelist(model=other.model, base_url=own.base_url, api_key_env=key)
