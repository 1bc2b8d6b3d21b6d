"""promptfoo's `llm-rubric` assertions as criteria."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field

from judge.core.text import some_of
from judge.loading.tools.attempt import Note
from judge.loading.tools.metadata import as_rubric
from judge.loading.tools.reading import Record

_MAX_CHARACTERS = 1_000_000
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TEMPLATE = re.compile(r"\{[{%#]")
_ELSEWHERE = ("file://", "package:")


class Assertion(Record):
    type: str = ""
    value: Any = None
    weight: float = Field(default=1, allow_inf_nan=False)
    members: list["Assertion"] = Field(default_factory=list, alias="assert")


def rubric_of(
    assertions: list[Assertion], variables: Mapping[str, Any], notes: list[Note]
) -> list[dict[str, Any]] | None:
    """None unless every criterion can be worded, as a part of a rubric would give a wrong score."""
    criteria, others = [], set()
    for assertion, weight in _flattened(assertions, 1):
        if assertion.type != "llm-rubric":
            others.add(assertion.type)
        elif weight <= 0:
            others.add("llm-rubric of weight 0")
        elif wording := _wording(assertion.value, variables):
            criteria.append((wording, weight))
        else:
            notes.append(
                "Its llm-rubric assertions are not used: one is not plain text, but needs a file, "
                "a script or a template. Give --rubrics."
            )
            return None
    if criteria and others:
        notes.append(f"These assertions are not made criteria: {some_of(sorted(others))}.")
    return as_rubric(criteria)


def _flattened(assertions: list[Assertion], scale: float) -> Iterator[tuple[Assertion, float]]:
    """An `assert-set` shares its weight among its members."""
    for assertion in assertions:
        weight = assertion.weight * scale
        if assertion.type == "assert-set":
            total = sum(member.weight for member in assertion.members)
            yield from _flattened(assertion.members, weight / total if total else 0)
        else:
            yield assertion, weight


def _wording(value: Any, variables: Mapping[str, Any]) -> str | None:
    """The text with each `{{name}}` filled in. No template is run."""
    if not isinstance(value, str) or value.startswith(_ELSEWHERE):
        return None
    if _TEMPLATE.search(_VARIABLE.sub("", value)):
        return None
    size = 0
    for name in _VARIABLE.findall(value):
        filling = variables.get(name)
        if type(filling) not in (str, int, float) or str(filling).startswith(_ELSEWHERE):
            return None
        size += len(str(filling))
        if size > _MAX_CHARACTERS or _TEMPLATE.search(str(filling)):
            return None
    return _VARIABLE.sub(lambda found: str(variables[found[1]]), value).strip()
