"""The one place where every shape of checklist becomes a `Checklist`."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from judge.core.errors import InputError
from judge.core.rubric import MAX_CRITERIA, Checklist, Criterion
from judge.core.syntax import describe, parse_json, parse_table, parse_yaml, plain_key, plain_keys
from judge.core.text import decode
from judge.loading.levels import read_levels

MAX_RUBRIC_BYTES = 1_000_000
SUFFIXES = (".json", ".yaml", ".yml", ".csv", ".tsv")

# In each group, the first key present wins.
_LIST = (
    *("checklist", "criteria", "dimensions", "assertions", "expectations", "items", "rubric"),
    "rubrics",
)
_NAME = ("name", "id", "title")
_DESCRIPTION = ("description", "requirement", "expectation", "assertion")
_EITHER = ("criterion", "criteria", "item", "text")
_WEIGHT = ("max_score", "weight", "points", "max_points", "maxscore", "score", "marks", "pts")
_TOTAL = ("total", "total_points", "total_score", "max_score", "max_points")


class RubricError(InputError):
    def __init__(self, path: Path | str, problems: list[str]) -> None:
        self.problems = problems
        self.lines = [f"{path}: {problem}" for problem in problems]
        super().__init__(str(InputError.listing(self.lines)))


def read_text(path: Path, limit: int = MAX_RUBRIC_BYTES) -> str:
    try:
        if not path.is_file():
            raise RubricError(path, ["no such file. Check the path"])
        if path.stat().st_size > limit:
            raise RubricError(path, [f"larger than the limit of {limit // 10**6} MB. Split it"])
        text = decode(path.read_bytes())
    except OSError as error:
        raise RubricError(path, [str(error.strerror)]) from None
    if text is None:
        raise RubricError(path, ["not a text file. Save it as JSON, YAML or CSV"])
    return text


def read_document(path: Path) -> Any:
    text = read_text(path)
    try:
        if path.suffix.lower() in (".csv", ".tsv"):
            return _from_table(text)
        return parse_json(text) if path.suffix.lower() == ".json" else parse_yaml(text)
    except ValueError as error:
        raise RubricError(path, [str(error)]) from None


def to_checklist(document: Any, path: Path | str, *, number_repeats: bool = False) -> Checklist:
    """Raises a RubricError with every problem in the document.

    `number_repeats` is for data sets, where a sentence that stands twice is meant to count twice.
    """
    try:
        top, items = _top_and_items(document)
    except ValueError as error:
        raise RubricError(path, [str(error)]) from None
    weighted = any(_has_weight(item) for item in items)
    criteria, problems = [], []
    sentences: Counter[str] = Counter()
    for number, item in enumerate(items, 1):
        fields: dict[str, Any] = {}
        try:
            fields = _fields(item)
            weight = _weight(fields.pop("max_score")) if "max_score" in fields else None
            if weight is None and weighted:
                raise ValueError("it has no weight, though others do. Give it a `max_score`")
            fields["max_score"] = 1 if weight is None else weight
            if "levels" in fields:
                fields["levels"] = read_levels(fields["levels"], fields["max_score"])
            if number_repeats and isinstance(name := fields["name"], str):
                sentences[name] += 1
                if sentences[name] > 1 and name == fields.get("description"):
                    fields["name"] = f"{name} ({sentences[name]})"
            criteria.append(Criterion(**fields))
        except ValueError as error:
            which = f"criterion {number}" + (f" ({fields['name']!r:.80})" if fields else "")
            found = describe(error) if isinstance(error, ValidationError) else [str(error)]
            problems += [f"{which}: {line}" for line in found]
    names = Counter(criterion.name for criterion in criteria)
    problems += [
        f"duplicate name: {count} criteria are called {name!r}. Rename one"
        for name, count in names.items()
        if count > 1
    ]
    if not problems and not any(criterion.max_score > 0 for criterion in criteria):
        listed = ", ".join(map(repr, list(names)[:3]))
        problems.append(f"no criterion ({listed}) has a weight above 0. Give one a `max_score`")
    if problems:
        raise RubricError(path, problems)
    context = _first(top, ("context", "description"))
    return Checklist(
        context="\n".join(map(str, context)) if isinstance(context, list) else str(context or ""),
        checklist=tuple(criteria),
        total=_declared_total(top),
    )


def _top_and_items(document: Any) -> tuple[dict[str, Any], list[Any]]:
    top = plain_keys(document) if isinstance(document, dict) else {}
    items = document if isinstance(document, list) else _first(top, _LIST)
    if isinstance(items, dict):
        if any(key in _LIST for key in plain_keys(items)):
            inner, items = _top_and_items(items)
            return {**top, **inner}, items
        items = [_named(name, value) for name, value in items.items()]
    if not isinstance(items, list):
        raise ValueError("no list of criteria found. Put them under a `checklist` key")
    if not items:
        raise ValueError("the checklist is empty. Add a criterion")
    if len(items) > MAX_CRITERIA:
        raise ValueError(f"{len(items):,} criteria, past the limit of {MAX_CRITERIA:,}. Split it")
    return top, items


def _named(name: Any, value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {"name": name, **plain_keys(value)}
    return {"name": name, "description" if isinstance(value, str) else "max_score": value}


def _first(mapping: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((mapping[key] for key in keys if mapping.get(key) not in (None, "")), None)


def _has_weight(item: Any) -> bool:
    return isinstance(item, dict) and any(plain_key(key) in _WEIGHT for key in item)


def _fields(item: Any) -> dict[str, Any]:
    if isinstance(item, str):
        item = {"text": item}
    if not isinstance(item, dict):
        raise ValueError("expected a sentence, or an object with a name and a description")
    item = plain_keys(item)
    name, description, either = (_first(item, keys) for keys in (_NAME, _DESCRIPTION, _EITHER))
    if description is None:
        description = either
    elif either is not None and _first(item, ("name",)) is None:
        name = either if name is None or str(name).isdigit() else name
    elif either is not None and name is not None and either not in (name, description):
        description = f"{either}\n{description}"
    check = item.get("check") or None
    if isinstance(check, str):  # someone else's "check": words for the judge
        description, check = f"{description or ''}\n{check}".strip(), None
    elif isinstance(check, dict):
        check = plain_keys(check)
        check |= {"type": plain_key(check["type"])} if "type" in check else {}
    if name is None and description is None:
        raise ValueError("it has no name or description. Add a `name`")
    fields = {
        "name": description if name is None else name,
        "description": description,
        "max_score": _first(item, _WEIGHT),
        "category": item.get("category") if isinstance(item.get("category"), str) else None,
        "files": item.get("files") or None,
        "check": check,
        "tags": _tags(item.get("tags")),
        "levels": item.get("levels") or None,
    }
    return {key: value for key, value in fields.items() if value is not None}


def _tags(value: Any) -> tuple[str, ...]:
    if isinstance(value, dict):
        value = [f"{name}:{item}" for name, item in value.items()]
    elif not isinstance(value, list):
        value = re.split(r"[,;]", "" if value is None else str(value))
    return tuple(filter(None, (str(tag).strip() for tag in value)))


def _weight(value: Any) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
        return float(value)
    text = re.sub(r"(?i)\s*(points?|pts?\.?|%)$", "", str(value).strip()).replace("\u2212", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"the weight {value!r} is ambiguous. Write it without the comma")
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", text):
        raise ValueError(f"the weight {value!r:.40} is not a number. Give one such as 10 or -2.5")
    return float(text.replace(",", "."))


def _declared_total(top: dict[str, Any]) -> float | None:
    try:
        return _weight(_first(top, _TOTAL))
    except ValueError:
        return None


def _from_table(text: str) -> dict[str, Any]:
    texts = {*_NAME, *_DESCRIPTION, *_EITHER, "check"}

    def is_header(keys: list[str], fewest: int) -> bool:
        columns = set(map(_column, keys))
        return bool(texts & columns) and len(columns & {*texts, *_WEIGHT, "category"}) >= fewest

    # A title row can be the one word "Criteria", so a header with two known columns goes first.
    rows = parse_table(text, lambda keys: is_header(keys, 2))
    if rows is None:
        rows = parse_table(text, lambda keys: is_header(keys, 1))
    if rows is None:
        raise ValueError("no header row found. Name the columns name, description and max_score")
    items = [{_column(key): cell for key, cell in row.items()} | row for _, row in rows]
    for key in items[0].keys() - texts - {"", "category", "tags"} if items else ():
        cells = [item.get(key, "") for item in items]
        numbered = cells == [str(number + 1) for number in range(len(cells))]
        numeric = all(re.fullmatch(r"[+-]?[\d.,]+%?", cell) for cell in cells)
        if numeric and not numbered and not _has_weight(items[0]):
            raise ValueError(f"is the column {key!r} the weight? Call it max_score, or remove it")
    last = (
        [cell.lower() for key, cell in items[-1].items() if cell and key in texts] if rows else []
    )
    if len(last) == 1 and re.fullmatch(r"(grand )?(totals?|sum)( points| score)?:?", last[0]):
        return {"checklist": items[:-1], "total": _first(items[-1], _WEIGHT)}
    return {"checklist": items}


def _column(key: str) -> str:
    """`Weight (%)`, `Max. Points` and `Criterion name` stand for keys that we know."""
    words = set(re.findall(r"[a-z]+", key))
    if words & {"weight", "weighting", "points", "pts", "marks"} or {"max", "score"} <= words:
        return "weight"
    return next((known for known in ("description", "name") if known in words), key)
