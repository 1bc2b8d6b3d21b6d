"""Which model a name such as `anthropic:claude-haiku-5-5` stands for."""

import json
import os
from dataclasses import dataclass
from functools import cached_property

from judge.config import Panelist, Settings
from judge.core.errors import InputError
from judge.llm.local.weights import identify

_DEFAULT_MODELS = {"openai": "gpt-6-luna", "anthropic": "claude-haiku-5-5"}
_EVIDENCE_TOKENS = {"openai": 80_000, "anthropic": 80_000, "compatible": 24_000, "local": 8_000}
_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "compatible": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
}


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
    def is_local(self) -> bool:
        return self.provider == "local"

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
        variables = (self.api_key_env,) if self.api_key_env else _KEY_VARIABLES[self.provider]
        for variable in variables:
            if key := os.environ.get(variable, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise InputError(f"{variable} holds a character that no key has. Set it again.")
                return key
        if self.provider == "compatible" and not self.api_key_env:
            return "none"  # the SDK refuses an empty key
        raise InputError(f"The judge {self} needs a key. Set the variable {variables[0]}.")


def resolve(judge: Panelist, settings: Settings) -> Model:
    provider, _, name = judge.model.strip().partition(":")
    provider, source, base_url = provider.lower(), "", judge.base_url
    if provider not in _EVIDENCE_TOKENS:
        raise InputError(
            f"Unknown judge {judge.model!r}. Name one as local, openai[:MODEL], "
            "anthropic[:MODEL], or compatible:MODEL with --base-url."
        )
    local = provider == "local"
    if local:
        if base_url:
            raise InputError(
                "The local judge has no server. For one, use --model compatible:MODEL."
            )
        source, name = identify(name)
    elif provider == "compatible":
        if not (name and base_url):
            raise InputError(
                "A compatible judge needs a model and a server, as in "
                "--model compatible:qwen3 --base-url http://localhost:11434/v1"
            )
    else:
        name = name or _DEFAULT_MODELS[provider]
        # The SDKs read this variable too; we need it for the cache key.
        base_url = base_url or os.environ.get(f"{provider.upper()}_BASE_URL", "").rstrip("/")
    takes_images = provider in _DEFAULT_MODELS if settings.images is None else settings.images
    return Model(
        provider=provider,
        name=name,
        source=source,
        base_url=base_url or None,
        api_key_env=judge.api_key_env,
        effort=None if local else settings.effort,
        temperature=None if provider == "anthropic" else settings.temperature,
        structured_output=settings.structured_output or local,
        max_output_tokens=settings.max_output_tokens,
        evidence_tokens=settings.evidence_tokens or _EVIDENCE_TOKENS[provider],
        images=takes_images and not local,
        timeout=settings.timeout or (3600 if local else 120),
    )
