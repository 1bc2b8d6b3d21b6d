"""Work out which model, server and key a name such as `anthropic:claude-haiku-5-5` stands for."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from urllib.parse import urlsplit

from judge.config import Panelist, Settings, http_url
from judge.core.allowances import is_measured
from judge.core.errors import InputError
from judge.llm.calls import Provider
from judge.llm.local.download import CANNOT_WRITE, identify
from judge.llm.providers.registry import PROVIDERS
from judge.llm.traits import Traits
from judge.plugins import Plugin, note_key_variables

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


@dataclass(frozen=True)
class Key:
    """An API key, and the environment variable that it came from."""

    value: str = field(default="none", repr=False)  # the SDK refuses an empty one
    variable: str | None = None


@dataclass(frozen=True, kw_only=True)
class Model:
    """One judge: a provider's model, with every setting that bears on calls to it."""

    provider: str
    plugin: Plugin[Traits] = field(compare=False, repr=False)
    """What the provider registered. It goes with the model to Ray's workers."""
    name: str
    source: str = ""
    """For `local`, where the weights are. `local:fast` has only the small model."""
    small_source: str = ""
    """For `local`, the weights of the small model, if one is asked first."""
    is_retired: bool = False
    """For `local`, whether this form of the model no longer runs, so only stored replies answer."""
    base_url: str | None = None
    api_key_env: str | None = None
    effort: str | None = None
    temperature: float | None = None
    structured_output: bool = True
    cache_markers: bool = False
    cloud_identity: bool = False
    probability: bool = False
    """Whether it is asked for Yes or No, and the verdict is read from their probabilities."""
    max_output_tokens: int
    evidence_tokens: int
    images: bool
    timeout: float

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    @cached_property
    def traits(self) -> Traits:
        """What this model can do at its provider."""
        return self.plugin.value.for_model(self.name)

    @property
    def is_local(self) -> bool:
        """Whether this is the embedded judge, which runs on this machine."""
        return self.traits.embedded

    @property
    def can_write(self) -> bool:
        """Whether it can write text, and not only answer Yes or No. Only `local:fast` can't."""
        return bool(self.source or not self.small_source)

    @cached_property
    def host(self) -> str | None:
        """The host in the base URL, if there is one."""
        return urlsplit(self.base_url or "").hostname

    @property
    def caveat(self) -> str | None:
        """The warning that goes with this judge's verdicts, unless its error has been measured."""
        return None if is_measured(str(self)) else self.traits.caveat

    @cached_property
    def identity(self) -> str:
        """A string for cache keys, with all that affects a reply except the prompt and server."""
        sampling = {"effort": self.effort, "temperature": self.temperature}
        sampling["structured_output"] = None if self.structured_output else "off"
        chosen = {name: value for name, value in sampling.items() if value is not None}
        return f"{self} {json.dumps(chosen)}" if chosen else str(self)

    def api_key(self) -> Key:
        """Read the key from the environment, or raise `InputError` if a needed one is not set."""
        if self.is_local:
            return Key()
        variables = (self.api_key_env,) if self.api_key_env else self.traits.key_variables
        for variable in variables:
            if key := os.environ.get(variable, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise InputError(f"{variable} holds a character that no key has. Set it again.")
                return Key(key, variable)
        if not (self.traits.needs_key or self.api_key_env):
            return Key()
        raise InputError(f"The judge {self} needs a key. Set the variable {variables[0]}.")

    def borrows(self, key: Key) -> bool:
        """Return whether the API key is another service's, used here only as a fallback."""
        return (
            bool(key.variable) and key.variable == self.traits.borrowed_key and not self.api_key_env
        )

    def key_going_astray(self) -> str | None:
        """Return the environment variable whose API key would go to the wrong host, or None."""
        traits = self.traits
        if self.api_key_env or not traits.home or self.host in (None, traits.home, *_THIS_MACHINE):
            return None
        if self.base_url == os.environ.get(traits.url_variable or "", "").rstrip("/"):
            return None
        found = next((v for v in traits.key_variables if os.environ.get(v, "").strip()), None)
        return found if traits.borrowed_key in (None, found) else None


def resolve(judge: Panelist, settings: Settings) -> Model:
    """Return the model that a judge's name and the settings describe, or raise `InputError`."""
    plugin = PROVIDERS.get(_provider(judge))
    if plugin is None:
        raise _unknown_judge(judge)
    note_key_variables([judge.api_key_env])
    provider, traits, local = plugin.name, plugin.value, plugin.value.embedded
    name, base_url = judge.model.strip().partition(":")[2], judge.base_url
    probability = traits.by_probability if judge.probability is None else judge.probability
    source = small_source = ""
    if local:
        if base_url:
            raise InputError(
                "The local judge has no server. For one, use --model compatible:MODEL."
            )
        name, source, small_source = identify(name, by_probability=probability)
        if not source and (settings.reasons or not probability):
            raise InputError(CANNOT_WRITE)
    if traits.url_variable and not base_url:
        base_url = _url_in(traits.url_variable)
    base_url = base_url or traits.default_url
    name = name or traits.default_model or ""
    if not name and (traits.function or traits.default_url):
        raise InputError(f"The {provider} judge needs a model, as in --model {provider}:MODEL")
    if not name or (traits.needs_url and not base_url):
        raise InputError(f"The {provider} judge needs a model and a server, as in {traits.example}")
    markers = settings.cache_markers
    if markers is None:
        markers = bool(traits.models_with_markers and re.search(traits.models_with_markers, name))
    schema = traits.structured_output
    if "structured_output" in settings.model_fields_set:
        schema = settings.structured_output
    takes_images = traits.images if settings.images is None else settings.images
    if probability and not traits.log_probabilities:
        raise InputError(
            f"{provider} returns no log-probabilities, which the setting `probability` needs. "
            "Use --no-probability, or a local, openai or compatible judge."
        )
    return Model(
        provider=provider,
        plugin=plugin,
        name=name,
        source=source,
        small_source=small_source,
        base_url=base_url or None,
        api_key_env=judge.api_key_env,
        effort=None if local else settings.effort,
        temperature=settings.temperature if traits.temperature else None,
        structured_output=schema or local,
        probability=probability,
        cache_markers=markers and not local,
        cloud_identity=settings.cloud_identity,
        max_output_tokens=settings.max_output_tokens,
        evidence_tokens=settings.evidence_tokens or traits.evidence_tokens,
        images=takes_images and not local,
        timeout=settings.timeout or traits.timeout,
    )


def _unknown_judge(judge: Panelist) -> InputError:
    message = (
        f"Unknown judge {judge.model!r}. Name one as local, openai[:MODEL], "
        "anthropic[:MODEL], azure:DEPLOYMENT, bedrock[:MODEL], vertex[:MODEL], or "
        "compatible:MODEL with --base-url."
    )
    if added := [plugin.name for plugin in PROVIDERS if not plugin.is_built_in]:
        message += f" Plug-ins add: {', '.join(added)}."
    return InputError(message)


def _url_in(variable: str) -> str | None:
    """Read a base URL from a variable. The SDKs would too, but the cache key needs it."""
    url = os.environ.get(variable, "").strip()
    try:
        return http_url(url) if url else None
    except ValueError as error:
        raise InputError(f"{variable}: {error}. Correct it, or unset it.") from None


def on_own_servers(own: Panelist, others: Sequence[Panelist]) -> list[Panelist]:
    """Return `others`, with `own`'s `base_url` and `api_key_env` given to those that share them.

    `own` is the judge that the `model` setting names. A judge that has a server keeps it, and no
    judge gets a server that is meant for another provider.
    """
    without_server = {
        _provider(other) for other in others if not (other.base_url or is_embedded(other))
    }

    def shares_server(other: Panelist) -> bool:
        if other.base_url or is_embedded(other):
            return False
        if (traits := _traits(other)) and traits.any_server:
            return True
        if is_embedded(own):
            # The embedded judge has no server, so the settings are for the only provider with none.
            return len(without_server) == 1
        return _provider(other) == _provider(own)

    def on_shared_server(other: Panelist) -> Panelist:
        api_key_env = other.api_key_env or own.api_key_env
        return other.model_copy(update={"base_url": own.base_url, "api_key_env": api_key_env})

    return [on_shared_server(other) if shares_server(other) else other for other in others]


def _traits(judge: Panelist) -> Traits | None:
    plugin = PROVIDERS.get(_provider(judge))
    return plugin.value if plugin else None


def is_embedded(judge: Panelist) -> bool:
    """Return whether a judge runs on this machine, and so has no server and no key."""
    traits = _traits(judge)
    return traits is not None and traits.embedded


def _provider(judge: Panelist) -> str:
    return judge.model.strip().partition(":")[0].lower()


def connect(model: Model, key: Key) -> Provider:
    """Import and make the model's adapter. A cached run never calls this, so it imports no SDK."""
    provider: Provider = resolve_name(model.traits.adapter)(model, key)
    return provider
