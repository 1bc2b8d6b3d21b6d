"""Read promptfoo's results, taking their `llm-rubric` assertions as criteria."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field
from pydantic_core import from_json

from judge.core.errors import InputError
from judge.core.notices import not_read
from judge.core.text import some_of
from judge.formats.chats import text_or_json
from judge.formats.records import field
from judge.sources.attempt import Attempt, Message
from judge.sources.importers.metadata import (
    as_rubric,
    canonical,
    differing_keys,
    fingerprint,
    shortened,
    tags_in,
)
from judge.sources.importers.promptfoo_response import Response, outage_in, read_response
from judge.sources.importers.result_files import (
    ToolRecord,
    documents,
    has_keys,
    parse_start,
    validated,
)
from judge.sources.importers.tool_results import AttemptNotes, ToolResults

_MAX_CHARACTERS = 1_000_000
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TEMPLATE = re.compile(r"\{[{%#]")
_ELSEWHERE = ("file://", "package:")

_WORDINGS = {"llm-rubric": "", "not-llm-rubric": "This is not true of the output: "}

_FAILED_AN_ASSERTION = 1


class Assertion(ToolRecord):
    """One of a test's assertions, or a set of them."""

    type: str = ""
    value: Any = None
    weight: float = Field(default=1, allow_inf_nan=False)
    members: list["Assertion"] = Field(default_factory=list, alias="assert")
    # These two are left out of dumps, whose hashes are in the names of stored scenarios.
    transform: Any = Field(default=None, exclude=True)
    rubric_prompt: Any = Field(default=None, alias="rubricPrompt", exclude=True)


def rubric_of(
    assertions: list[Assertion],
    variables: Mapping[str, Any],
    notes: AttemptNotes,
    rubric_prompt: Any = None,
) -> list[dict[str, Any]] | None:
    """Return the `llm-rubric` assertions as a rubric's data.

    Return None if any of them is not plain text, since a part of a rubric would give a wrong score.
    `rubric_prompt` is the test's own prompt for promptfoo's grader, which may change what they ask.
    """
    criteria, others = [], set()
    for assertion, weight in _flattened(assertions, 1):
        if assertion.type not in _WORDINGS:
            others.add(assertion.type)
        elif weight == 0:
            others.add("llm-rubric of weight 0")
        elif rubric_prompt or assertion.rubric_prompt:
            notes.notify(
                not_read(
                    "Its llm-rubric assertions are not used: a `rubricPrompt` may change what they "
                    "ask. Give --rubrics."
                )
            )
            return None
        elif wording := _with_transform(_wording(assertion.value, variables), assertion.transform):
            criteria.append((_WORDINGS[assertion.type] + wording, weight))
        else:
            notes.notify(
                not_read(
                    "Its llm-rubric assertions are not used: one is not plain text, but needs a "
                    "file, a script or a template. Give --rubrics."
                )
            )
            return None
    if criteria and others:
        notes.notify(
            not_read(f"These assertions are not made criteria: {some_of(sorted(others))}.")
        )
    return as_rubric(criteria)


def _flattened(assertions: list[Assertion], scale: float) -> Iterator[tuple[Assertion, float]]:
    """Yield (assertion, weight) pairs. An `assert-set` divides its weight among its members."""
    for assertion in assertions:
        weight = assertion.weight * scale
        if assertion.type == "assert-set":
            total = sum(member.weight for member in assertion.members)
            yield from _flattened(assertion.members, weight / total if total else 0)
        else:
            yield assertion, weight


def _wording(value: Any, variables: Mapping[str, Any]) -> str | None:
    """Fill in each `{{name}}` in the text. Return None if it needs a file or a template engine."""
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


def _with_transform(wording: str | None, transform: Any) -> str | None:
    """Append an assertion's `transform` to its wording. Return None unless it is inline code."""
    if not wording or not transform:
        return wording
    if not isinstance(transform, str) or transform.startswith(_ELSEWHERE):
        return None
    return f"{wording}\nThis is only about what this JavaScript gives for the output: {transform}"


class _Provider(ToolRecord):
    id: str = ""
    label: str = ""


class _Prompt(ToolRecord):
    raw: str = ""
    label: str = Field(default="", validation_alias=AliasChoices("label", "display"))


class _Test(ToolRecord):
    description: str = ""
    vars: dict[str, Any] = Field(default_factory=dict)
    assertions: list[Assertion] = Field(default_factory=list, alias="assert")
    metadata: dict[str, Any] = Field(default_factory=dict)
    options: Any = Field(default=None, exclude=True)


class _Row(ToolRecord):
    place: str
    graded: bool
    provider: _Provider
    prompt: _Prompt
    response: Response = Field(default_factory=Response)
    vars: dict[str, Any] = Field(default_factory=dict)
    test: _Test = Field(default_factory=_Test, alias="testCase")
    test_index: int = Field(default=-1, alias="testIdx")
    column: int = Field(default=-1, alias="promptIdx")
    error: Any = None  # also holds the reason for a failed assertion, which is a grade
    failure_reason: int = Field(default=0, alias="failureReason")


class _TableRow(ToolRecord):
    description: str = ""
    test: _Test | None = None


class _TableHead(ToolRecord):
    prompts: list[Any] = Field(default_factory=list)


class _Table(ToolRecord):
    head: _TableHead = Field(default_factory=_TableHead)
    body: list[_TableRow] = Field(default_factory=list)


class _Summary(ToolRecord):
    results: list[Any]
    table: _Table = Field(default_factory=_Table)


def recognise(path: Path) -> ToolResults | None:
    """Return the results if promptfoo wrote the file, and else None."""
    start = parse_start(path)
    if has_keys(start, "promptIdx", "provider", "prompt"):
        return PromptfooResults(path)
    summary = _summary_in(start)
    if not has_keys(summary, "version"):
        return None
    rows = summary.get("results")
    has_rows = isinstance(rows, list) and rows and has_keys(rows[0], "provider", "prompt", "vars")
    return PromptfooResults(path) if has_rows or has_keys(start, "evalId", "results") else None


def _summary_in(document: Any) -> Any:
    """Return the summary, which is under `results`, or in early versions is the whole file."""
    if has_keys(document, "results") and isinstance(document["results"], dict):
        return document["results"]
    return document


class PromptfooResults(ToolResults):
    """The rows of one file that promptfoo wrote."""

    tool = "promptfoo"
    usable_criteria = (
        "A test's llm-rubric assertions are used only if none needs a file, a script, a template "
        "or a rubricPrompt."
    )

    def _attempts(self) -> Iterator[Attempt]:
        # promptfoo writes rows in the order in which they finish, so sort them.
        rows = sorted(_rows(self.path), key=lambda row: (row.test_index, row.column))
        for row, agent, scenario in zip(rows, _agents(rows), _scenarios(rows), strict=True):
            notes = AttemptNotes()
            task = _task(row.prompt.raw, notes)
            output, messages = read_response(row.response, notes)
            rubric_prompt = field(row.test.options, "rubricPrompt")
            rubric = rubric_of(row.test.assertions, row.test.vars | row.vars, notes, rubric_prompt)
            yield Attempt(
                place=row.place,
                agent=agent,
                scenario=scenario,
                task=task,
                output=output or None,
                transcript=messages,
                rubric=rubric,
                tags=tags_in(row.test.metadata),
                failure=_failure(row) if output is None else outage_in(row.response),
                gaps=notes.gaps,
                notices=notes.notices,
            )


def _rows(path: Path) -> Iterator[_Row]:
    for place, document in documents(path):
        if not has_keys(document, "results"):
            yield _row(document, place)
            continue
        summary = validated(_Summary, _summary_in(document), place)
        rows = [_row(row, f"{place}, result {n}") for n, row in enumerate(summary.results, 1)]
        if summary.table.body and all(row.column < 0 for row in rows):
            _fill_from_table(rows, summary.table, place)
        yield from rows


def _row(data: Any, place: str) -> _Row:
    if isinstance(data, dict):
        data = {**data, "place": place, "graded": bool(data.get("gradingResult"))}
    return validated(_Row, data, place)


def _fill_from_table(rows: list[_Row], table: _Table, place: str) -> None:
    """Find each row's test by its variables, since before version 3 a row does not name it."""
    columns = {(row.provider.label or row.provider.id, row.prompt.label) for row in rows}
    if len(table.head.prompts) > len(columns):
        raise InputError(
            f"{place}: two providers or prompts have the same name, and this version of promptfoo "
            "doesn't say which result is whose. Give each a label, and run it again."
        )
    tests: dict[str, dict[str, _Test]] = defaultdict(dict)
    for entry in table.body:
        if test := entry.test:
            test.description = test.description or entry.description
            tests[canonical(_own(test.vars))][test.model_dump_json()] = test
    for row in rows:
        matching = list(tests[canonical(_own(row.vars))].values())
        if len(matching) > 1:
            raise InputError(
                f"{row.place}: several tests have its variables, and this version of promptfoo "
                "doesn't say which it is of. Run it again with a current version."
            )
        if matching:
            row.test = matching[0]


def _own(variables: dict[str, Any]) -> dict[str, Any]:
    """Return a test's variables without those that promptfoo adds as it runs."""
    return {k: v for k, v in variables.items() if not k.startswith("_") and k != "sessionId"}


def _agents(rows: list[_Row]) -> list[str]:
    """Name each row's agent after its provider, and its prompt if there are several."""
    several_prompts = len({row.prompt.label for row in rows}) > 1
    names = []
    columns = defaultdict(set)
    for row in rows:
        name = row.provider.label or row.provider.id or "provider"
        if several_prompts:
            label = row.prompt.label
            short = shortened(label, 40)
            name += f" ({label})" if short == label else f" ({short} {fingerprint(label)})"
        names.append(name)
        columns[name].add(row.column)
    # One provider can be listed twice, with different settings and no label.
    return [
        f"{name} #{sorted(columns[name]).index(row.column) + 1}" if len(columns[name]) > 1 else name
        for row, name in zip(rows, names, strict=True)
    ]


def _scenarios(rows: list[_Row]) -> list[str]:
    """Name each row's scenario after its test's description, or else its variables.

    Different tests that would share a name each get a hash as well.
    """
    variables = [_own(row.test.vars or row.vars) for row in rows]
    by_test = defaultdict(list)
    for row, own in zip(rows, variables, strict=True):
        if row.test_index >= 0:
            by_test[row.test_index].append(own)
    # A variable that holds an earlier answer differs between agents, which must still pair up.
    answers = {index: differing_keys(group) for index, group in by_test.items()}
    named = []
    tests = defaultdict(set)
    for row, own in zip(rows, variables, strict=True):
        fixed = {key: own[key] for key in sorted(own.keys() - answers.get(row.test_index, set()))}
        name = row.test.description.strip() or _from_variables(fixed)
        identity = fingerprint([fixed, [a.model_dump() for a in row.test.assertions]])
        named.append((name, identity))
        tests[name].add(identity)
    return [f"{name}-{identity}" if len(tests[name]) > 1 else name for name, identity in named]


def _from_variables(variables: dict[str, Any]) -> str:
    start = " ".join(text_or_json(value)[:40] for value in variables.values())
    words = "-".join(re.findall(r"\w+", start.lower()))[:40].rstrip("-")
    return f"{words or 'test'}-{fingerprint(variables)}"


def _task(prompt: str, notes: AttemptNotes) -> str | list[Message]:
    """Return the prompt, as messages if it is a chat, which promptfoo stores as JSON text."""
    try:
        messages = from_json(prompt)
    except ValueError:
        return prompt
    if not isinstance(messages, list) or not all(has_keys(m, "role", "content") for m in messages):
        return prompt
    return [
        {"role": str(message["role"]), "content": notes.text_of(message["content"])}
        for message in messages
    ]


def _failure(row: _Row) -> str:
    error = row.response.error
    if not error and not row.graded and row.failure_reason != _FAILED_AN_ASSERTION:
        error = row.error
    return shortened(text_or_json(error or ""), 200) or "promptfoo recorded no output."
