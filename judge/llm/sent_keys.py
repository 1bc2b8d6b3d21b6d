"""Mask API keys in what providers send back, since an error may repeat the key it was given."""

from judge.core.secrets import key_values, looks_like_a_key, mask_keys
from judge.llm.models import Key

_keys: dict[str, str] = {}


def remember_key(key: Key) -> None:
    """Add this API key, and those now in the environment, to the keys that are masked.

    They are stored because reading the environment for each reply would be slow, and a Ray worker's
    key is not in its environment.
    """
    global _keys
    sent = {key.value: key.variable} if key.variable and looks_like_a_key(key.value) else {}
    found = _keys | key_values([key.variable]) | sent
    _keys = dict(sorted(found.items(), key=lambda item: -len(item[0])))


def without_keys(text: str) -> str:
    """Return a provider's text with each API key replaced by a mask."""
    return mask_keys(text, _keys)
