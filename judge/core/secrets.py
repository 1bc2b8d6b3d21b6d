"""Mask the API keys and other secrets in the environment, so that none is stored, sent or shown."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import AnyStr

MASK = re.compile(r"\[masked: [^]\n]{1,200}\]")
"""Matches a mask, which names the secret that it replaced, as in `[masked: OPENAI_API_KEY]`."""

_KEY_NAME = re.compile(
    r"(?i)(key|token|secret|passw(or)?d|passphrase|credential|_pass|_pat)s?(?![a-z])"
    r"(?!.*_(file|path|dir)$)"
)
# A name that ends like this surely holds a key, whereas SORT_KEY or TOKEN_MODEL may not.
_SURE_NAME = re.compile(
    r"(?i)((api|access|secret|private|master|auth)_?key|token|secret|passw(or)?d|passphrase"
    r"|_pass|_pat)_?\d*$"
)
_WORD = re.compile(
    r"([A-Z]{1,16}|[a-z]{1,16})\d{0,3}|[A-Za-z\d]{0,4}|[A-Za-z][a-z]+([A-Z][a-z]{2,})*|\d{1,8}"
)
_SHORTEST_MIXED = 8
_SHORTEST = 16


def mask(what: str) -> str:
    """Return the text that stands in for a secret value."""
    return f"[masked: {what}]"


def key_values(also: Iterable[str | None] = ()) -> dict[str, str]:
    """Map each secret value in the environment to its variable's name, longest value first.

    The variables named in `also` are treated as secrets, whatever they are called.
    """
    named = (name for name in filter(is_key_name, os.environ) if is_key(name, os.environ[name]))
    names = sorted({*named, *filter(None, also)})
    return longest_first(
        {form: name for name in names for form in _forms(os.environ.get(name, "").strip())}
    )


def longest_first(keys: dict[str, str]) -> dict[str, str]:
    """Sort secrets longest first, so that `mask_keys` wholly masks one that contains another."""
    return dict(sorted(keys.items(), key=lambda item: -len(item[0])))


def mask_keys(data: AnyStr, keys: dict[str, str] | None = None) -> AnyStr:
    """Replace each secret in text or bytes with a mask that names its environment variable.

    `keys` is what `key_values` returned. Without it, the environment is read for this call.
    """
    for value, name in (key_values() if keys is None else keys).items():
        if isinstance(data, str):
            data = data.replace(value, mask(name))
        else:
            data = data.replace(os.fsencode(value), os.fsencode(mask(name)))
    return data


def looks_like_a_key(value: str) -> bool:
    """Return whether a value looks like a secret, and not like ordinary text or a dummy value.

    A dummy such as `test` is too short and plain to count.
    """
    if len(value) >= _SHORTEST:
        return True
    is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return len(value) >= _SHORTEST_MIXED and is_mixed


@lru_cache(maxsize=256)
def is_key(name: str, value: str) -> bool:
    """Return whether an environment variable holds a secret, such as an API key.

    If the name is ambiguous, such as SORT_KEY, a value made of plain words is not a secret.
    """
    if not (is_key_name(name) and looks_like_a_key(value)):
        return False
    return bool(_SURE_NAME.search(name)) or value.startswith(("sk-", "sk_")) or not is_words(value)


def is_words(text: str) -> bool:
    """Return whether text is made of what look like words and numbers, with nothing random."""
    return all(map(_WORD.fullmatch, re.findall(r"[A-Za-z\d]+", text)))


@lru_cache(maxsize=4096)
def is_key_name(name: str) -> bool:
    """Return whether an environment variable's name suggests that it holds a secret."""
    # Git passes the names of its settings, such as `credential.helper`, in GIT_CONFIG_KEY_0.
    return bool(_KEY_NAME.search(name)) and not name.startswith("GIT_CONFIG_KEY_")


@lru_cache(maxsize=256)
def _forms(value: str) -> tuple[str, ...]:
    """Return the ways in which a value may be written: as it is, in JSON, and line by line."""

    def spellings() -> Iterator[str]:
        yield from (value, json.dumps(value)[1:-1])
        if "\n" in value:  # a diff or an indent puts something between the lines
            lines = map(str.strip, value.splitlines())
            yield from (line for line in lines if not line.startswith("-----"))

    return tuple(filter(looks_like_a_key, spellings())) if looks_like_a_key(value) else ()
