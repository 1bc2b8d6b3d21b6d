"""The registry of providers, and `register_provider`, which adds one to it."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import urlsplit

from judge.config import http_url
from judge.core.errors import PluginError
from judge.llm.traits import COMPATIBLE_SERVER, Traits
from judge.plugins import Registry, note_key_variables, version_of

Function = TypeVar("Function", bound=Callable[..., Any])

_BUILT_IN = ("local", "openai", "anthropic", "azure", "bedrock", "vertex", "compatible")

PROVIDERS: Registry[Traits] = Registry(
    "provider", dict.fromkeys(_BUILT_IN, "judge.llm.providers.built_in_providers")
)


def register_provider(
    name: str,
    *,
    default_model: str | None = None,
    base_url: str | None = None,
    base_url_env: str | None = None,
    api_key_env: str | Sequence[str] = (),
    key_optional: bool = False,
    images: bool = False,
    structured_output: bool = True,
    evidence_tokens: int | None = None,
    version: str | None = None,
    traits: Traits = COMPATIBLE_SERVER,
) -> Callable[[Function], Function]:
    """Add a provider, so that `--model NAME:MODEL` uses it as the judge.

    Called by itself, it names a service that speaks OpenAI's Chat Completions:

    >>> import judge
    >>> _ = judge.register_provider(
    ...     "our-gateway",
    ...     base_url="https://llm.example.com/v1",
    ...     api_key_env="GATEWAY_API_KEY",
    ...     default_model="large",
    ... )
    >>> judge.Judge("our-gateway").name
    'our-gateway:large'

    As a decorator, it makes a function the provider. The function, which may be `async`, gets a
    `ModelRequest`, and returns the model's text or a `ModelReply`:

    >>> @judge.register_provider("strict")
    ... def ask(request):
    ...     return '{"evidence": [], "explanation": "It is not there.", "verdict": "fail"}'
    >>> judge.Judge("strict:v1").score("It is Rome.", ["Names Paris"]).score
    0.0

    Calls are cached, retried, capped and replayed as with any judge. Several are made at once,
    each in a thread of its own unless the function is `async`. If the function raises, the call
    is retried, and then its verdict is an error that names the plug-in.

    Args:
        name: What comes before the colon in `--model`.
        default_model: The model to use when none comes after the colon.
        base_url: The server to use when no setting or variable names one.
        base_url_env: An environment variable that may name the server.
        api_key_env: The environment variable that holds the key, or several to try in order.
        key_optional: Whether a run may go on when none of those variables is set.
        images: Whether the models can be shown images.
        structured_output: Whether a request carries the JSON schema of its reply.
        evidence_tokens: How much of the work fits in one prompt. The default is 24,000.
        version: Replies are reused while this stays the same. The default is a hash of the
            function's code.
        traits: The finer details that judge's own providers set. It is not a public interface.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[a-z0-9][a-z0-9_.-]*", name)):
        raise PluginError(
            f"{name!r} can't name a provider. Use lower-case letters, digits and dashes, as in "
            'register_provider("acme").'
        )
    if not (version is None or (isinstance(version, str) and re.fullmatch(r"\S{1,64}", version))):
        raise PluginError(f'The version of the provider {name} must be one word, such as "2".')
    try:
        default_url = http_url(base_url) if base_url else None
    except ValueError as error:
        raise PluginError(f"The base_url of the provider {name} is wrong: {error}.") from None
    key_variables = (api_key_env,) if isinstance(api_key_env, str) else tuple(api_key_env)
    note_key_variables(key_variables)
    service = replace(
        traits,
        default_model=default_model,
        example=traits.example or f"--model {name}:MODEL --base-url URL",
        default_url=default_url,
        url_variable=base_url_env,
        key_variables=key_variables,
        needs_key=bool(key_variables) and not key_optional,
        home=urlsplit(default_url).hostname if default_url else traits.home,
        images=images,
        structured_output=structured_output,
        evidence_tokens=evidence_tokens or traits.evidence_tokens,
    )

    def answer_with(function: Function) -> Function:
        PROVIDERS.add(
            name, _answered_by(function, service), answer_with, version or version_of(function)
        )
        return function

    # A service has no function to tell which module it comes from, so the caller's is recorded.
    answer_with.__module__ = sys._getframe(1).f_globals.get("__name__", "unknown")
    # A service needs no code hash: it runs no plug-in code, and the cache key already has its
    # server and model.
    PROVIDERS.add(name, service, answer_with, version or "")
    return answer_with


def _answered_by(function: Callable[..., Any], service: Traits) -> Traits:
    """Return the traits of a provider whose calls go to a function, and not to a server."""
    return replace(
        service,
        adapter="judge.llm.providers.function_provider:FunctionProvider",
        function=function,
        needs_url=False,
        may_cut_prompts=False,
        log_probabilities=False,
    )
