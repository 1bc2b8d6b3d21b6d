"""Convert values from pandas, numpy, Arrow or pydantic to the plain types that JSON has."""

import ast
import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

from judge.formats.json_syntax import MAX_DEPTH, parse_json

_STRING = re.compile(r"""('(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?)""", re.DOTALL)
_GAP_BETWEEN_ITEMS = re.compile(r"(?<=[]})])\s++(?=[\[{a-z])")
_WRAPPERS = re.compile(r"array|list|str_|bool_?|u?int\d*|float\d*")


def plain(value: Any, depth: int = 0) -> Any:
    """Convert a value to dicts, lists and scalars, at every depth. NaN becomes None."""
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
    """Drop the keys whose value is None, at every depth.

    Arrow gives each record every key that any record has, and an SDK every key that it knows.
    """
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def parse_literal(text: str, *, as_typed: bool = False) -> Any:
    """Parse JSON, or a value as Python or numpy prints it. Else raise ValueError."""
    try:
        return parse_json(text, as_typed=as_typed)
    except ValueError as not_json:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(_with_commas(text.strip()), mode="eval")
            return ast.literal_eval(_WithoutNumpy().visit(tree))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise not_json from None


def _with_commas(text: str) -> str:
    """Add the commas that numpy omits between items. Without them, Python would join `'a' 'b'`."""
    pieces = _STRING.split(text)
    for n in range(0, len(pieces), 2):
        pieces[n] = "," if pieces[n].isspace() else _GAP_BETWEEN_ITEMS.sub(",", pieces[n])
    return "".join(pieces)


class _WithoutNumpy(ast.NodeTransformer):
    """Turns `array([1], dtype=object)` into `[1]`. Any other call stays, and is refused."""

    def visit_Call(self, node: ast.Call) -> Any:
        name = getattr(node.func, "id", getattr(node.func, "attr", ""))
        is_wrapper = _WRAPPERS.fullmatch(name) and len(node.args) == 1
        return self.visit(node.args[0]) if is_wrapper else node

    def visit_Name(self, node: ast.Name) -> Any:
        return ast.Constant(None) if node.id == "nan" else node

    def visit_Constant(self, node: ast.Constant) -> Any:
        if node.value is ...:
            raise ValueError("numpy left out the middle of a long array")
        return node
