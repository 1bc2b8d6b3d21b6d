"""Validate the keywords of a check against the signature of its type's function."""

import inspect
import json
from collections.abc import Callable, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from judge.core.errors import PluginError
from judge.core.rubric import BUILT_IN_KEYWORDS, Check, Strings
from judge.formats.json_syntax import Unquoted, describe, plain_key

Count = Annotated[int | None, Field(ge=0)]

# Every built-in type accepts these, even if it has no use for them, because rubrics that were
# written that way must keep loading. They stay in the check, since they are part of its hash.
_ACCEPTED_BY_ALL_BUILT_INS: dict[str, Any] = {
    "text": str,
    "pattern": str,
    "patterns": Strings,
    "headings": Strings,
    "min": Count,
    "max": Count,
    "ignore_case": bool,
}
_MISPLACED = {
    "name": "`name` and `before` go with the type tool_called",
    "before": "`name` and `before` go with the type tool_called",
    "how": "`how` goes with the type changed",
}


class CheckError(ValueError):
    """A check does not fit its type. Each of `problems` names a key and what is wrong with it."""

    def __init__(self, *problems: str) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(". ".join(self.problems))


class Keywords:
    """The keywords that one type of check takes: its function's parameters after the first."""

    def __init__(self, type_name: str, function: Callable[..., Any], *, is_built_in: bool) -> None:
        self._type_name, self._function, self._is_built_in = type_name, function, is_built_in
        self._parameters = _keyword_parameters(type_name, function)

    def read(self, written: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Validate a check's keywords, and return (the function's arguments, keywords to store).

        The stored keywords leave out defaults, so that two spellings of one check have one hash.
        """
        try:
            if self._is_built_in:
                values, to_store = self._read_built_in(written)
            else:
                values, to_store = self._read_third_party(written)
        except ValidationError as error:
            raise CheckError(*self._problems(error)) from None
        return {name: values[name] for name in self._parameters}, to_store

    @cached_property
    def model(self) -> type[BaseModel]:
        """Return a pydantic model of the keywords. It is built at first use, which takes time."""
        declared = {}
        if self._is_built_in:
            for name, hint in _ACCEPTED_BY_ALL_BUILT_INS.items():
                declared[name] = (hint, BUILT_IN_KEYWORDS[name])
        hints = self._hints()
        for name, parameter in self._parameters.items():
            default = ... if parameter.default is parameter.empty else parameter.default
            declared[name] = (hints.get(name, Any), default)
        # Under their own names, keywords such as `schema` would hide the model's methods.
        fields: dict[str, Any] = {
            f"keyword_{name}": (Annotated[hint, Field(alias=name)], default)
            for name, (hint, default) in declared.items()
        }
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=self._is_built_in)
        return create_model(self._type_name, __config__=config, **fields)

    @property
    def names(self) -> list[str]:
        """List the keywords that the function takes."""
        return list(self._parameters)

    def _hints(self) -> dict[str, Any]:
        """Return the keywords' type hints. Other annotations may use names that aren't imported."""
        annotations = {
            name: parameter.annotation
            for name, parameter in self._parameters.items()
            if parameter.annotation is not parameter.empty
        }
        namespace = getattr(inspect.unwrap(self._function), "__globals__", {})
        holder = SimpleNamespace(__annotations__=annotations)
        return get_type_hints(holder, namespace, include_extras=True)

    def _read_built_in(self, written: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        given = {name: value for name, value in written.items() if not _is_blank(name, value)}
        for name, problem in _MISPLACED.items():
            if name in given and name not in self._parameters:
                raise CheckError(f"check: {problem}")
        values = _by_keyword(self.model.model_validate(given))
        return values, {name: values[name] for name in given if not _is_blank(name, values[name])}

    def _read_third_party(
        self, written: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        spellings = {plain_key(name): name for name in self._parameters}
        typed = {spellings.get(key, key): value for key, value in written.items()}
        given = {name: _as_data(value) for name, value in typed.items()}
        try:
            validated = self.model.model_validate(given)
        except ValidationError as error:
            # An unquoted `3.10` is a number, unless the keyword wants text.
            refused = {problem["loc"][0] for problem in error.errors()}
            as_text = {name: value for name, value in typed.items() if name in refused}
            validated = self.model.model_validate(given | as_text)
        values = _by_keyword(validated)
        to_store = validated.model_dump(
            mode="json", by_alias=True, exclude_defaults=True, round_trip=True
        )
        for name, value in values.items():
            if isinstance(given.get(name), bool) and type(value) in (int, float):
                raise CheckError(f"check.{name}: Input should be a number, not {given[name]}")
            if isinstance(value, set | frozenset) and name in to_store:
                to_store[name] = sorted(to_store[name], key=repr)  # keeps the check's hash stable
        return values, to_store

    def _problems(self, error: ValidationError) -> list[str]:
        problems = []
        for found, line in zip(error.errors(), describe(error), strict=True):
            name, *inside = found["loc"]
            if found["type"] == "missing" and not inside:
                problems.append(f"check: a check of type {self._type_name} needs `{name}`")
            elif found["type"] == "extra_forbidden" and not inside:
                keys = ", ".join(f"`{key}`" for key in [*self._parameters, "files", "negate"])
                problems.append(f"check.{line}. A check of type {self._type_name} takes {keys}")
            else:
                problems.append(f"check.{line}")
        return problems


def _keyword_parameters(
    type_name: str, function: Callable[..., Any]
) -> dict[str, inspect.Parameter]:
    """Return the parameters after the first. Raise a PluginError if the signature is unusable."""

    def refusal(fix: str) -> PluginError:
        return PluginError(f"The check {type_name} can't be registered. {fix}.")

    if not callable(function) or inspect.iscoroutinefunction(function):
        raise refusal("Make it a plain function")
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters or parameters[0].kind is inspect.Parameter.KEYWORD_ONLY:
        raise refusal("Give it a first parameter, for the files")
    for parameter in parameters[1:]:
        if parameter.kind not in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            raise refusal(f"Replace `{parameter}` with keywords that each have a name")
        if parameter.name in Check.model_fields:
            raise refusal(f"Rename `{parameter.name}`, which judge itself handles for every check")
    return {parameter.name: parameter for parameter in parameters[1:]}


def _by_keyword(validated: BaseModel) -> dict[str, Any]:
    return {field.removeprefix("keyword_"): value for field, value in vars(validated).items()}


def _is_blank(name: str, value: Any) -> bool:
    """Tell whether a built-in check's keyword has the value that means "not given"."""
    if name not in BUILT_IN_KEYWORDS:
        return False
    return bool(BUILT_IN_KEYWORDS[name] == (tuple(value) if isinstance(value, list) else value))


def _as_data(value: Any) -> Any:
    """Convert the unquoted numbers and booleans that the parser kept as text to Python values."""
    if isinstance(value, dict):
        return {str(k) if isinstance(k, Unquoted) else k: _as_data(v) for k, v in value.items()}
    if isinstance(value, list):
        return [_as_data(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    try:
        return str(value) if value.is_text else json.loads(value.lower())
    except ValueError:
        return str(value)
