"""Names for agents and scenarios that are short, stable and distinct."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from judge.core.text import digest

Settings = Mapping[str, Any]

_PLAIN_VALUE = re.compile(r"[\w.+/ -]{1,40}")
_SECRET_KEY = re.compile(r"(?i)key|secret|password|credential|auth|token(?!s)")


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def fingerprint(value: Any) -> str:
    return digest(canonical(value))[:8]


def shortened(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."


def differing_keys(group: Sequence[Settings]) -> set[str]:
    keys = {key for settings in group for key in settings}
    return {key for key in keys if len({canonical(settings.get(key)) for settings in group}) > 1}


def with_settings(name: str, settings: Settings, keys: Iterable[str]) -> str:
    """As in `gpt-5 (effort=high)`. A value that is long or may be secret is given as a hash."""
    shown = []
    for key in sorted(keys):
        value = settings.get(key)
        if value is None or value in ([], {}):
            continue
        is_plain = _PLAIN_VALUE.fullmatch(str(value)) and not _SECRET_KEY.search(key)
        shown.append(f"{key}={value if is_plain else fingerprint(value)}")
    return f"{name} ({', '.join(shown)})" if shown else name
