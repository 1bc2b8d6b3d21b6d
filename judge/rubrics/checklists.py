"""Turn a rubric's file or data into a `Rubric`, and report what was not read.

Every source of rubrics comes through `to_rubric`, so the same rules apply to all of them.
"""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from judge.core.errors import InputError
from judge.core.notices import Notice, Notify, guessed, not_read
from judge.core.rubric import MAX_CRITERIA, Criterion, Rubric
from judge.formats.decoding import decode, with_plain_spaces
from judge.formats.json_syntax import describe, parse_json, plain_keys, without_fence
from judge.rubrics.check_keywords import CheckError
from judge.rubrics.check_types import with_valid_check
from judge.rubrics.criteria import item_keys, read_settings, read_wording
from judge.rubrics.keys import CHILDREN, LIST, TOTAL, WEIGHT, Keys, is_text, leaves_of
from judge.rubrics.other_text import as_lines, count_words, to_show_of_rubric
from judge.rubrics.signs import is_about_sign, refuse_signs
from judge.rubrics.trees import (
    ROOT,
    Tree,
    count_leaves,
    in_our_keys,
    is_paperbenchs,
    is_tree,
    root_as_item,
)
from judge.rubrics.weights import refuse_unclear_points, split_weight, weight_or_none

MAX_RUBRIC_BYTES = 10_000_000
MAX_TASK_BYTES = 1_000_000
MOST_UNREAD = 30
SUFFIXES = (".json", ".yaml", ".yml", ".csv", ".tsv")

_TITLES = ("name", "title", "scenario")
_HEADING = "high level intent"


class RubricError(InputError):
    """A rubric can't be loaded. `problems` lists why, and `lines` prefixes each with `source`."""

    def __init__(self, source: Path | str, problems: list[str]) -> None:
        self.source, self.problems = source, problems
        self.lines = [f"{source}: {problem}" for problem in problems]
        super().__init__(str(InputError.listing(self.lines)))


def read_text(path: Path, notify: Notify | None = None, limit: int = MAX_TASK_BYTES) -> str:
    """Return the text of a rubric, task or prompt file. Report a guessed encoding to `notify`."""
    try:
        if not path.is_file():
            raise RubricError(path, ["no such file. Check the path"])
        if path.stat().st_size > limit:
            raise RubricError(path, [f"larger than the limit of {limit // 10**6} MB. Split it"])
        text = decode(path.read_bytes(), notify)
    except OSError as error:
        raise RubricError(path, [str(error.strerror)]) from None
    if text is None:
        raise RubricError(path, ["not a text file. Save it as JSON, YAML or CSV"])
    return text


def read_document(path: Path, notify: Notify) -> Any:
    """Parse a rubric's file as CSV, JSON or YAML, according to its extension."""
    text = without_fence(read_text(path, notify, MAX_RUBRIC_BYTES))
    try:
        if path.suffix.lower() in (".csv", ".tsv"):
            from judge.rubrics.sheets import from_sheet

            return from_sheet(text, notify)
        if path.suffix.lower() == ".json":
            return parse_json(text, as_typed=True)
        from judge.formats.yaml_syntax import parse_yaml

        return parse_yaml(text, as_typed=True)
    except ValueError as error:
        raise RubricError(path, [str(error)]) from None


def to_rubric(
    document: Any,
    source: Path | str,
    notices: Collection[Notice] = (),
    *,
    number_repeats: bool = False,
    only: Collection[str] | None = None,
) -> Rubric:
    """Make a rubric from parsed data, or raise a RubricError that lists all its problems.

    - `notices` are those that came up in parsing. The rubric keeps them.
    - `number_repeats` numbers a repeated sentence, which in a data set is meant to count twice.
    - `only` limits the keys that are read from a criterion, as others may hold an earlier grade.
    """
    unread = list(notices)
    try:
        top, items, is_root = _top_and_items(document)
        items = _without_headings(items, unread.append)
        penalties = _as_items(top.take("penalties") or [], "penalties")
        if (count := count_leaves([*items, *penalties])) > MAX_CRITERIA:
            raise ValueError(f"{count:,} criteria, past the limit of {MAX_CRITERIA:,}. Split it")
    except ValueError as error:
        raise RubricError(source, [str(error)]) from None
    reader = _ItemReader(penalties, unread.append, number_repeats, only)
    root_words, criteria = reader.criteria(items, is_root=is_root)
    if reader.problems:
        raise RubricError(source, reader.problems)
    total = weight_or_none(top.left.get(top.find(*TOTAL) or ""))
    if total is not None:
        top.take(*TOTAL)
    try:
        context = f"{_read_context(top, criteria)}\n{root_words}"
    except ValueError as error:
        raise RubricError(source, [str(error)]) from None
    unread += map(not_read, top.unread("the key {}", [*_TITLES, *filter(is_about_sign, top.left)]))
    unread = list(dict.fromkeys(unread))
    if rest := unread[MOST_UNREAD:]:
        unread[MOST_UNREAD:] = [not_read(f"{len(rest):,} more things are not read")]
    return Rubric(
        criteria=criteria,
        context=with_plain_spaces(context).strip(),
        declared_total=total,
        notices=tuple(unread),
    )


def _read_context(top: Keys, criteria: tuple[Criterion, ...]) -> str:
    """Return the rubric's context, followed by the text under its unknown top-level keys.

    Raise a ValueError if a top-level value may mark criteria as faults.
    """
    given = top.take("context", "description") or ""
    places = top.left | ({"context": given} if isinstance(given, dict) else {})
    names = {criterion.name for criterion in criteria if criterion.is_fault}
    refuse_signs(leaf for leaf in leaves_of(places) if str(leaf.value) not in names)
    if others := {key: value for key, value in top.left.items() if key not in _TITLES}:
        wordings = [f"{c.name} {c.description}" for c in criteria if not c.check]
        top.shown = to_show_of_rubric(others, wordings)
    lines = given if isinstance(given, list) else [given]
    return "\n".join(map(str, (*lines, *as_lines(top.shown))))


class _ItemReader:
    """Reads every item of a checklist or tree, collecting all problems to report in one error."""

    def __init__(
        self,
        penalties: list[Any],
        notify: Notify,
        number_repeats: bool,
        only: Collection[str] | None,
    ) -> None:
        self._penalties, self._notify = penalties, notify
        self._number_repeats, self._only = number_repeats, only
        self._sentences: Counter[str] = Counter()
        self._ids: set[str] = set()
        self.problems: list[str] = []

    def criteria(self, items: list[Any], *, is_root: bool) -> tuple[str, tuple[Criterion, ...]]:
        """Return (the text of the tree's root, all criteria). Without a root, the text is ""."""
        tree, words = Tree(self._siblings, self.problems, self._notify), ""
        if is_tree(self._penalties):
            self.problems.append("`penalties` is a plain list. Put a penalty in the tree itself")
            return "", ()
        if not is_tree(items):
            items = [in_our_keys(x) if is_root or is_paperbenchs(x) else x for x in items]
            criteria = list(filter(None, self._siblings([*items, *self._penalties], "")))
        else:
            self._number_repeats = False  # `Tree` numbers repeated names itself
            if is_root:
                words, criteria = tree.under_root(items[0], self._penalties)
            else:
                criteria = tree.leaves([*items, *self._penalties])
        self.problems += _problems_of_whole(criteria, complete=not self.problems)
        self.problems += _without_words(criteria, self._ids)
        return words, tuple(criteria)

    def _siblings(self, items: list[Any], above: str) -> list[Criterion | None]:
        """Read one list of sibling items into criteria, with None for each invalid item.

        `above` is the number of their branch, such as "2.1.", and is empty at the top level.
        """
        first_penalty = len(items) - (0 if above else len(self._penalties))
        weighted = any(_has_weight(item, self._only) for item in items[:first_penalty])
        criteria: list[Criterion | None] = []
        weights = []
        for count, item in enumerate(items):
            which = above if above == ROOT else f"criterion {above}{count + 1}"
            try:
                keys = item_keys(item, self._only)
                name, description = read_wording(keys)
                which += "" if above == ROOT else f" ({name!r:.80})"
                weights.append(keys.left.get(keys.find(*WEIGHT) or ""))
                criteria.append(
                    self._criterion(keys, name, description, weighted, count >= first_penalty)
                )
            except ValueError as error:
                self.problems += [f"{which}: {line}" for line in _problems_in(error)]
                criteria.append(None)
        try:
            refuse_unclear_points(weights if all(criteria) else ())
        except ValueError as error:
            self.problems.append(str(error))
        return criteria

    def _criterion(
        self, keys: Keys, name: Any, description: Any, weighted: bool, is_penalty: bool
    ) -> Criterion:
        wording = str(description or name)
        if "id" in keys.written:
            self._ids.add(str(keys.written["id"]))
        if not weighted and (split := split_weight(wording)):
            self._notify(guessed(f"{split[1]!r} in {wording!r:.60} is not read as a weight"))
        fields = read_settings(keys, wording, weighted=weighted, notify=self._notify)
        if is_penalty and fields["max_score"] > 0:
            raise ValueError("word a penalty as the fault, and give it a negative weight")
        if self._number_repeats and isinstance(name, str):
            self._sentences[name] += 1
            if self._sentences[name] > 1 and name == description:
                name = f"{name} ({self._sentences[name]})"
        description = "" if description is None else description
        return with_valid_check(Criterion(name=name, description=description, **fields))


def _problems_in(error: ValueError) -> list[str]:
    if isinstance(error, ValidationError):
        return describe(error)
    return error.problems if isinstance(error, CheckError) else [str(error)]


def _problems_of_whole(criteria: list[Criterion], *, complete: bool) -> list[str]:
    """Return the problems of the rubric as a whole. `complete` says that every item was read."""
    names = Counter(criterion.name for criterion in criteria)
    problems = [
        f"duplicate name: {count} criteria are called {name!r}. Rename one"
        for name, count in names.items()
        if count > 1
    ]
    if complete and not any(criterion.max_score > 0 for criterion in criteria):
        listed = ", ".join(map(repr, list(names)[:3]))
        problems.append(f"no criterion ({listed}) has a weight above 0. Give one a `max_score`")
    return problems


def _without_words(criteria: list[Criterion], ids: Collection[str]) -> list[str]:
    """Return a problem for each criterion that is only an id such as `C3`.

    Bare ids are accepted if no criterion has a description.
    """
    if not any(criterion.description for criterion in criteria):
        return []  # the task may say what the ids stand for
    return [
        f"{criterion.name!r:.80} has no words, though others do. Give it a `description`"
        for criterion in criteria
        if criterion.name in ids and not count_words(criterion.name)
        if not (criterion.description or criterion.check or criterion.levels)
    ]


def _top_and_items(document: Any) -> tuple[Keys, list[Any], bool]:
    """Split a parsed rubric into (other top-level keys, checklist items, is_root).

    `is_root` is True if the only item is the root of a tree.
    """
    if rooted := root_as_item(document):
        return (top := Keys(rooted)), top.take("checklist"), True
    top = Keys(document if isinstance(document, dict) else {})
    items = document if isinstance(document, list) else top.take(*LIST)
    if (
        items is None
        and isinstance(listed := top.left.get("requirements"), list)
        and any(map(is_paperbenchs, listed))
    ):
        items = top.take("requirements")
    top.cut.clear()  # each criterion reports its own truncated text
    if isinstance(items, dict) and any(key in (*LIST, *CHILDREN) for key in plain_keys(items)):
        inner, items, is_root = _top_and_items(items)
        for key, value in top.left.items():
            if inner.left.setdefault(key, value) == value:
                continue
            if key in _TITLES:
                refuse_signs(leaves_of({key: value}))
            else:
                inner.left[f"outer_{key}"] = {key: value}
        return inner, items, is_root
    if not (items := _as_items(items, "checklist")):
        raise ValueError("the checklist is empty. Add a criterion")
    return top, items, False


def _without_headings(items: list[Any], notify: Notify) -> list[Any]:
    """Drop the items that SWE-Atlas marks as headings, which its own grader skips."""

    def is_heading(item: Any) -> bool:
        notes = item.get("annotations") if isinstance(item, dict) else None
        kinds = (
            leaf.value for leaf in leaves_of({"annotations": notes}) if leaf.path[-1] == "type"
        )
        return _HEADING in kinds

    kept = [item for item in items if not is_heading(item)]
    if not kept:
        raise ValueError(f"every item has the type `{_HEADING}`, a heading. Add a criterion")
    if len(kept) < len(items):
        notify(not_read(f"an item of the type `{_HEADING}` is a heading, and is not scored"))
    return kept


def _as_items(value: Any, key: str) -> list[Any]:
    if isinstance(value, dict):
        return [_named(name, item) for name, item in value.items()]
    if not isinstance(value, list):
        raise ValueError(f"no list of criteria found. Put them under a `{key}` key")
    return value


def _named(name: Any, value: Any) -> dict[str, Any]:
    """Turn one entry of a mapping from names to criteria into an item of a list."""
    if isinstance(value, dict):
        item = {"name": name, **plain_keys(value)}
        return item if item["name"] == name else {"entry_id": name, **item}
    return {"name": name, "description" if is_text(value) else "max_score": value}


def _has_weight(item: Any, only: Collection[str] | None) -> bool:
    try:
        keys = item_keys(item, only).left
    except ValueError:
        return False
    return any(key in keys for key in WEIGHT if only is None or key in only)
