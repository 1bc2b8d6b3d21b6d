"""Values from pandas, numpy, Arrow or pydantic, as JSON would give them."""

import math
from collections.abc import Mapping
from typing import Any

from judge.core.syntax import MAX_DEPTH


def plain(value: Any, depth: int = 0) -> Any:
    if value is None or isinstance(value, str | bytes | bool | int):
        return value
    if depth > MAX_DEPTH:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep, which is the limit")
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, Mapping):
        return {key: plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if hasattr(value, "model_dump"):
        return plain(value.model_dump(), depth + 1)
    return plain(value.tolist(), depth + 1) if hasattr(value, "tolist") else value


def without_nulls(value: Any) -> Any:
    """Arrow gives each record every key that any record has, and an SDK every key it knows."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value
