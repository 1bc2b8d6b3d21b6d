"""Read one item of a checklist into the fields of a `Criterion`."""

import math
import re
from collections.abc import Collection, Iterator
from typing import Any

from judge.core.notices import Notify, guessed, not_read
from judge.formats.decoding import NO_BREAK_SPACE, with_plain_spaces
from judge.formats.json_syntax import Unquoted, plain_key, plain_keys
from judge.rubrics import keys as known
from judge.rubrics.check_types import BUILT_IN_CHECKS
from judge.rubrics.keys import (
    Keys,
    Leaf,
    cut_in,
    cut_short,
    is_off,
    is_text,
    leaves_of,
    unpacked,
    without_prefix,
)
from judge.rubrics.negation import read_negate, sign_of
from judge.rubrics.other_text import as_lines, doubtful_grades, refuse_parts, to_show
from judge.rubrics.required import read_required, says_required
from judge.rubrics.signs import (
    MATCHING,
    is_about_sign,
    is_mark,
    is_unwanted,
    names_penalties,
    refuse_signs,
    tag_leaves,
)
from judge.rubrics.weights import read_weight, weight_or_none

_CHECK_KEYS_WITHOUT_TEXT = ("min", "max", "negate", "ignore_case", "type")
_SETTINGS = {"files", "levels", "check", *known.CONDITIONS}
_WORDING = {*known.NAME, *known.EITHER, *known.DESCRIPTION, *known.DETAILS}

# The keys under which a level may give its description, and its credit.
_WORDS = ("name", "label", "title", "description", "text")
_AMOUNTS = ("credit", "points", "score", "value", "weight")


def item_keys(item: Any, only: Collection[str] | None) -> Keys:
    """Wrap a checklist item in `Keys`. A bare sentence becomes `{"text": sentence}`."""
    if is_text(item):
        item = {"text": item}
    if not isinstance(item, dict):
        raise ValueError("expected a sentence, or an object with a name and a description")
    return Keys(without_prefix(item), only)


def read_wording(keys: Keys) -> tuple[Any, Any]:
    """Return an item's (name, description), and mark their keys as read.

    Any other text in the item that the judge should see is appended to the description.
    """
    has_name = keys.find("name") is not None
    name, either = keys.take(*known.NAME), keys.take(*known.EITHER)
    description = keys.take(*known.DESCRIPTION) or keys.take(*known.DETAILS)
    if description is None:
        description = keys.take("title") if either is None and not has_name else either
    elif either is not None and not has_name and (name is None or str(name).isdigit()):
        name = either
    elif either is not None and either not in (name, description):
        description = f"{either}\n{description}"
    more = [keys.take(*known.DETAILS)]
    if is_text(keys.left.get("check")):  # in other tools, "check" holds words for the judge
        more.append(keys.take("check"))
    if name is None and description is None and not any(more):
        raise _without_wording(keys)
    name = description if name is None and not any(more) else name
    expected = keys.find(*known.EXPECTED)
    if expected and not keys.find("check") and not is_unwanted(expected, keys.left[expected]):
        name = description if name is None else name
        more.append(f"Expected: {keys.take(expected)}")
    if any(more):
        description = _joined(description, *more)
    name = description if name is None else name
    if lines := _other_words(keys, name, description):
        # Some judges read the description in place of the name.
        description = _joined(description or name, *lines)
    return _with_spaces_mended(name), _with_spaces_mended(description)


def _joined(*parts: Any) -> str:
    return "\n".join(str(part) for part in parts if part).strip()


def _without_wording(keys: Keys) -> ValueError:
    texts = [leaf for leaf in leaves_of(keys.left) if is_text(leaf.value)]
    if not texts:
        return ValueError("it has no name or description. Add a `name`")
    longest = max(texts, key=lambda leaf: len(leaf.value))
    return ValueError(
        f"it has no name or description. If `{longest.key}` holds its words, call that "
        "`description`, and keep it beside the weight"
    )


def _other_words(keys: Keys, name: Any, description: Any) -> list[str]:
    """Return the text under an item's unknown keys, as lines to show to the judge."""
    settings = {keys.find(key) for key in _SETTINGS.intersection(keys.left)}
    settings.add(weight_key := keys.find(*known.WEIGHT))
    others = list(leaves_of({k: v for k, v in keys.left.items() if k not in settings}))
    nested = {key: keys.written[key] for key in known.EITHER if key in keys.written}
    refuse_parts([*others, *(leaf for leaf in leaves_of(nested) if len(leaf.path) > 1)])
    if "check" in settings and not is_off(keys.left["check"]):
        return []  # a check decides it, so no judge would see the text
    if not all(part is None or isinstance(part, str | int | float) for part in (name, description)):
        return []  # validation rejects a name or description of this type
    keys.shown = to_show(
        [x for x in others if x.value != name and says_required(x) is None and not sign_of(x)],
        str(description or name),
        described=bool(description),
        weight=weight_or_none(keys.left[weight_key] if weight_key else 1) or 1,
    )
    return as_lines(keys.shown)


def read_settings(keys: Keys, wording: str, *, weighted: bool, notify: Notify) -> dict[str, Any]:
    """Return a criterion's fields other than name and description. Report unread keys to `notify`.

    `weighted` says that other criteria of the rubric have weights, so this one needs one too.
    """
    written = keys.take(*known.WEIGHT)
    if written is None and weighted:
        raise ValueError("it has no weight, though others do. Give it a `max_score`")
    if written is None and (misspelt := keys.misspelt_weight()):
        raise ValueError(f"is `{misspelt:.60}` its weight? Call it `max_score`, or remove it")
    weight = 1 if written is None else read_weight(written)
    fields: dict[str, Any] = {"max_score": weight, "tags": _read_tags(keys.take("tags"))}
    if isinstance(keys.left.get("category"), str | int):
        fields["category"] = _with_spaces_mended(str(keys.take("category") or ""))
    if not is_off(files := keys.take("files")):
        fields["files"] = files
    fields |= _read_conditions(keys)
    if not is_off(levels := keys.take("levels")):
        fields["levels"] = _read_levels(levels, weight, notify)
    if not is_off(check := keys.take("check")):
        fields["check"] = _read_check(check, keys, notify) if isinstance(check, dict) else check
    fields["required"] = read_required(keys)
    check = fields.get("check")
    is_negated = isinstance(check, dict) and not is_off(check.get("negate"))
    is_turned = weight < 0 or is_negated  # a negative `type` then adds nothing
    fields["negate"] = not is_turned and read_negate(keys, wording)
    refuse_signs(_where_signs_may_be(keys), is_turned=is_turned or fields["negate"])
    if weight > 0 and not check and not fields["negate"]:
        _refuse_heading(keys)
    quiet = [key for key, value in keys.left.items() if _says_nothing_new(key, value, wording)]
    for remark in (*_about_matching(keys), *keys.unread("a criterion's {}", quiet)):
        notify(not_read(remark))
    for key in doubtful_grades(keys.left):
        notify(guessed(f"a criterion's `{key}` is taken for an earlier grade, and is not read"))
    return fields


def _where_signs_may_be(keys: Keys) -> list[Leaf]:
    """Return the values of a criterion that could mark it as a fault, such as `type: penalty`.

    That is every value except its wording and the settings that were already read.
    """
    tags = unpacked(keys.written.get("tags"))
    leaves = list(tag_leaves(_read_tags(tags) if is_text(tags) else tags)) if tags else []
    for key, value in keys.written.items():
        if key in keys.left or key == "category" or key in known.DETAILS:
            leaves += leaves_of({key: value})
        elif key in _WORDING or key in known.EXPECTED:
            leaves += (leaf for leaf in leaves_of({key: unpacked(value)}) if len(leaf.path) > 1)
    return leaves


def _refuse_heading(keys: Keys) -> None:
    """Refuse an item that is called "Negative", or that says only "Penalties", like a heading."""
    words = [
        Leaf((key,), str(value))
        for key, value in keys.written.items()
        if key in _WORDING and value and key not in keys.left
    ]
    for leaf in words:
        # If the item also has a description, "Penalties" may just be its topic.
        says_negative = re.search("(?i)neg|[负負]", text := str(leaf.value))
        if names_penalties(text) and (len(words) == 1 or says_negative):
            refuse_signs([leaf])


def _says_nothing_new(key: str, value: Any, wording: str) -> bool:
    """Tell whether a key repeats the wording, or marks a fault that the weight already marks."""
    if value == wording or is_about_sign(key):
        return True
    return isinstance(value, str | int) and is_mark(Leaf((key,), value))


def _about_matching(keys: Keys) -> Iterator[str]:
    """Yield a warning for each unread key that asks for an exact match, like `type: contains`."""
    for key in ("type", "kind", "mode", "operator", "op"):
        if key in keys.left and re.fullmatch(MATCHING, kind := str(keys.left.get(key)).lower()):
            yield f"`{key}: {kind}` is not read, so a model decides; a `check` is exact"


def _read_conditions(keys: Keys) -> dict[str, Any]:
    """Read `rests_on`, `needs` and `applies_if`. `needs` may be a list or a delimited string."""
    fields: dict[str, Any] = {}
    if (rests_on := keys.take("rests_on")) is not None:
        fields["rests_on"] = plain_key(str(rests_on))
    if needs := keys.take("needs"):
        listed = needs if isinstance(needs, list) else re.findall(r"[^\s,;]+", str(needs))
        fields["needs"] = [plain_key(str(need)) for need in listed]
    if (condition := keys.take("applies_if")) is not None:
        fields["applies_if"] = _with_spaces_mended(condition)
    return fields


def _read_check(written: dict[Any, Any], beside: Keys, notify: Notify) -> dict[str, Any]:
    """Return a check with its keys normalised. `check_types.bind` validates them later."""
    check = plain_keys(written)
    if isinstance(check.get("type"), str):
        check["type"] = plain_key(check["type"])
    if not is_off(negate := beside.take("negate")):
        if "negate" in check:
            raise ValueError("`negate` is both in the check and beside it. Keep the one in it")
        check["negate"] = negate
    # A built-in check's other keywords are all text. A plug-in's may be of any type.
    is_built_in = str(check.get("type")) in BUILT_IN_CHECKS
    for key, value in check.items():
        if not (is_built_in and key in _CHECK_KEYS_WITHOUT_TEXT):
            _require_as_typed(key, value, notify, may_be_number=not is_built_in)
    return check


def _require_as_typed(key: str, value: Any, notify: Notify, *, may_be_number: bool) -> None:
    """Refuse a check's text if the parser may have changed what its author typed."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _require_as_typed(key, item, notify, may_be_number=may_be_number)
    elif (
        may_be_number and value != "" and isinstance(value, float | Unquoted) and not is_text(value)
    ):
        return
    elif cut := cut_in(value):
        raise ValueError(f"check.{key}: {cut_short(cut[0])}")
    elif isinstance(value, float):
        raise ValueError(f"check.{key}: the number {value} may have lost digits. Put it in quotes")
    elif isinstance(value, str) and "\b" in value:
        raise ValueError(rf"check.{key}: in double quotes, \b is a backspace. Write \\b")
    elif isinstance(value, str) and NO_BREAK_SPACE in value:
        notify(guessed(f"a check's `{key}` holds a no-break space, which is kept as it is"))


def _with_spaces_mended(value: Any) -> Any:
    """Replace the no-break spaces that come with text pasted from a web page."""
    return with_plain_spaces(value) if isinstance(value, str) else value


def _read_tags(value: Any) -> tuple[str, ...]:
    if isinstance(value, dict):
        value = [f"{name}:{item}" for name, item in value.items()]
    elif not isinstance(value, list):
        value = re.split(r"[,;]", "" if value is None else str(value))
    return tuple(filter(None, (_with_spaces_mended(str(tag)).strip() for tag in value)))


def _read_levels(value: Any, weight: float, notify: Notify) -> list[dict[str, Any]]:
    """Return a criterion's levels, each with a `description` and a `credit` from 0 to 1."""
    if isinstance(value, dict):
        value = [_from_pair(key, item) for key, item in value.items()]
    if not isinstance(value, list) or len(value) < 2:
        raise ValueError("`levels` is a list of two or more, each with a description and a credit")
    if all(map(is_text, value)):
        value = [{"text": text, "credit": n / (len(value) - 1)} for n, text in enumerate(value)]
    if not all(isinstance(level, dict) for level in value):
        raise ValueError("give each of the `levels` a description and a credit")
    levels = [plain_keys(level) for level in value]
    key = next((key for key in _AMOUNTS if all(key in level for level in levels)), None)
    amounts = [_number(level.get(key or "")) for level in levels]
    if None in amounts:
        raise ValueError("give each of the `levels` a `credit` from 0 to 1")
    numbers = [amount or 0.0 for amount in amounts]
    top = max(numbers, key=abs)
    if key == "credit" or (0 <= top <= 1 and key != "points"):
        scale = 1.0
    elif top and (top == weight or (min(numbers) == 0 and weight == 1)):
        scale = top
    else:
        raise ValueError(
            f"the `levels` go up to {top:g}, and the criterion weighs {weight:g}, so what each "
            "earns is unclear. Give each a `credit` from 0 to 1"
        )
    return [
        {"description": _description(level, key or "", notify), "credit": number / scale}
        for level, number in zip(levels, numbers, strict=True)
    ]


def _from_pair(key: Any, item: Any) -> Any:
    """Read a level written as `0.5: Half right`, `Half right: 0.5` or `good: {credit: 1}`."""
    if isinstance(item, dict):
        return {"name": key, **item}
    if _number(key) is not None:
        return {"score": key, "description": item}
    return {"score": item, "description": key}


def _description(level: dict[str, Any], amount: str, notify: Notify) -> str:
    """Return all of a level's text as one description. `amount` is the key of its credit."""
    keys = Keys({key: value for key, value in level.items() if key != amount})
    words = [str(keys.take(key)) for key in _WORDS if keys.find(key)]
    others = leaves_of({key: value for key, value in keys.left.items() if key not in _AMOUNTS})
    keys.shown = to_show(others, " ".join(words), described=len(words) > 1, weight=math.inf)
    for remark in keys.unread("a level's {}", _WORDS):
        notify(not_read(remark))
    return with_plain_spaces(_joined(": ".join(words), *as_lines(keys.shown)))


def _number(value: Any) -> float | None:
    try:
        return None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
