"""Read whether a criterion is required, from `required: true` or `importance: must have`."""

import re

from judge.formats.json_syntax import plain_key
from judge.rubrics.keys import FREE_FORM, Keys, Leaf, is_off, is_on, leaves_of

_MUST = re.compile(r"must(_?have)?|required")
_MAY = re.compile(r"(should|could|(nice|good)_to)_have|optional")


def says_required(leaf: Leaf) -> bool | None:
    """Return whether a value makes its criterion required, or None if it does not say."""
    key = leaf.path[-1]
    if key == "required" and (len(leaf.path) == 1 or leaf.path[0] in FREE_FORM):
        if not leaf.is_listed and (is_on(leaf.value) or is_off(leaf.value)):
            return is_on(leaf.value)
    elif key != "importance":
        return None
    value = plain_key(str(leaf.value)[:40])
    return True if _MUST.fullmatch(value) else False if _MAY.fullmatch(value) else None


def read_required(keys: Keys) -> bool:
    """Return whether the keys mark a criterion as required. Raise a ValueError if two disagree."""
    marks = {}
    for leaf in list(leaves_of(keys.left)):
        if (said := says_required(leaf)) is not None:
            marks[said] = leaf
            if len(leaf.path) == 1:
                keys.left.pop(leaf.path[0], None)
    if len(marks) > 1:
        raise ValueError(f"`{marks[True]}` and `{marks[False]}` disagree. Keep one")
    return True in marks
