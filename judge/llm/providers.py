"""The adapter for a model. Each imports its SDK only when it is made."""

from judge.llm.anthropic_messages import AnthropicMessages
from judge.llm.calls import Provider
from judge.llm.local.provider import EmbeddedModel
from judge.llm.models import Key, Model
from judge.llm.openai_chat import OpenAIChat


def connect(model: Model, key: Key) -> Provider:
    match model.traits.wire:
        case "embedded":
            return EmbeddedModel(model)
        case "messages":
            return AnthropicMessages(model, key)
        case "chat_completions":
            return OpenAIChat(model, key)
