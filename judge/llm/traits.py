"""What differs between providers. Other modules read these traits, and never a provider's name."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

# The embedded models that have been calibrated, each at a fixed revision.
SMALL_MODEL = "google/flan-t5-large@0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a"
LARGE_MODEL = "HuggingFaceTB/SmolLM3-3B@fcdab600285a1a9288ed2b08a38e2499bb9cca79"
GRANITE = "ibm-granite/granite-3.3-2b-instruct@707f574c62054322f6b5b04b6d075f0a8f05e0f0"


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Everything that judge knows about one provider."""

    # How calls are sent. Code is named as "module:name", and is imported only to send a call.
    adapter: str
    """The class that sends calls. It is made from a `Model` and a `Key`."""
    sdk_client: str = "judge.llm.providers.sdk_clients:openai_client"
    """The function that makes the SDK's client for the adapter."""
    batch_api: str | None = None
    """The class that speaks the provider's Batch API, if it has one."""
    function: Callable[..., Any] | None = None
    """The plug-in's function that answers calls, for a provider that was registered with one."""
    client_edits_body: bool = False
    """The SDK moves the model's name from the body to the path, so we can't encode the body."""
    embedded: bool = False
    """The model runs on this machine, one call at a time, and costs nothing."""

    # Which model, server and key are used.
    default_model: str | None = None
    example: str = ""
    """The flags that name this judge, shown to a user who left out its model or server."""
    default_url: str | None = None
    url_variable: str | None = None
    """The environment variable that names the server, if no setting does."""
    needs_url: bool = False
    any_server: bool = False
    """The provider stands for whatever server the user names."""
    key_variables: tuple[str, ...] = ()
    """The environment variables that may hold the key, in the order in which they are tried."""
    borrowed_key: str | None = None
    """The one of `key_variables` that is meant for another service."""
    needs_key: bool = False
    home: str | None = None
    """The host that the key is meant for. The user is asked before it goes to another."""
    priced_as: str | None = None
    """The provider's name in genai-prices. Without one, prices are looked up by the URL."""

    # What its models and servers can take.
    may_cut_prompts: bool = False
    """The server behind a base URL may silently drop the part of a prompt that does not fit."""
    first_burst: int = 10
    """How many calls may be in flight at the start of a run."""
    evidence_tokens: int = 80_000
    timeout: float = 120
    images: bool = False
    longest_image_side: int = 2_000
    """In pixels. Claude takes no more in a call with many images; GPT bills for all it gets."""
    temperature: bool = True
    structured_output: bool = True
    log_probabilities: bool = True
    """It can return the probabilities of tokens, which the setting `probability` needs."""
    by_probability: bool = False
    """It judges better by the probability of Yes than in writing, so that is its default."""
    caveat: str | None = None
    """A warning that is printed with its scores."""

    # The fields of a request.
    openai_fields: bool = False
    """It takes OpenAI's newer fields, which servers that imitate OpenAI reject."""
    output_cap_field: str = "max_tokens"
    fields_for_a_schema: Mapping[str | None, Mapping[str, object]] = field(default_factory=dict)
    """By host, the extra fields that make a server honour the reply's schema."""
    cache_marker: Literal["breakpoint", "cache_control"] = "cache_control"
    models_with_markers: str | None = None
    """A pattern for the names of the models that take a cache marker."""
    shortest_cached_prefix: int | None = None
    """The fewest tokens that its prompt cache keeps, or None if no cache can be counted on."""
    api_version: str | None = None
    """The `anthropic_version` to send, if the SDK's own would be rejected."""

    # The fields of a request for the probabilities of a reply's first token.
    most_candidates: int = 20
    """How many of the likeliest tokens it will list."""
    tokens_for_a_choice: int = 1
    """The cap on the reply. Some models fail unless they have room for more than the one token."""
    thinking_switches: tuple[Mapping[str, object], ...] = ({},)
    """Fields that may stop a model from thinking first. They are tried in turn, until the server
    takes them, since a name does not show whether a model thinks or which server runs it."""

    by_model: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The traits that differ for some models, by a pattern for their names. The last match wins."""

    def for_model(self, name: str) -> "Traits":
        """Return the traits that hold for the model with this name."""
        traits = self
        for pattern, differences in self.by_model.items():
            if re.search(pattern, name):
                traits = replace(traits, **differences)
        return traits


CHAT_COMPLETIONS = "judge.llm.providers.openai_chat:OpenAIChat"

NO_EFFORT: dict[str, object] = {"reasoning_effort": "none"}  # OpenAI, Ollama
_NO_THINKING_IN_TEMPLATE = {"chat_template_kwargs": {"enable_thinking": False}}  # vLLM, llama.cpp

GPT_5_AND_LATER = r"gpt-[5-9](?!\d)"
GPT_5_CHOICES = {"most_candidates": 5, "tokens_for_a_choice": 16}

COMPATIBLE_SERVER = Traits(
    adapter=CHAT_COMPLETIONS,
    needs_url=True,
    may_cut_prompts=True,
    first_burst=4,  # it may well answer one call at a time
    evidence_tokens=24_000,
    # OpenRouter would otherwise choose a provider that ignores the schema.
    fields_for_a_schema={"openrouter.ai": {"provider": {"require_parameters": True}}},
    models_with_markers="^~?anthropic/",  # as OpenRouter and other gateways name Claude
    thinking_switches=(
        NO_EFFORT | _NO_THINKING_IN_TEMPLATE,
        _NO_THINKING_IN_TEMPLATE,
        NO_EFFORT,
        {},
    ),
    by_model={GPT_5_AND_LATER: GPT_5_CHOICES},
)
"""What is assumed of a server that imitates OpenAI's Chat Completions."""
