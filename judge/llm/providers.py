"""The adapter for a model. Each imports its SDK only when it is made."""

from judge.llm.anthropic_messages import AnthropicMessages
from judge.llm.calls import Provider
from judge.llm.local.provider import EmbeddedModel
from judge.llm.models import Model
from judge.llm.openai_chat import OpenAIChat


def connect(model: Model, key: str) -> Provider:
    if model.is_local:
        return EmbeddedModel(model)
    return (AnthropicMessages if model.provider == "anthropic" else OpenAIChat)(model, key)
