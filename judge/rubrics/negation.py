"""Read whether a criterion earns its points by not being met: `negate`, or a negative `type`."""

import re

from judge.formats.json_syntax import plain_key
from judge.rubrics.keys import FREE_FORM, Keys, Leaf, is_off, is_on, leaves_of
from judge.rubrics.wording import is_worded_as_absence

# With any other word, "negative" may be the topic, as in "negative numbers".
_SIGNED_TYPE = re.compile(
    r"(positive|negative)(_(criterion|rubric|check|assertion|(\w+_)?verifier))?"
)


def read_negate(keys: Keys, wording: str) -> bool:
    """Return whether `negate` or a negative `type` negates the criterion.

    A true `negate` is marked as read. Raise a ValueError if the two disagree.
    """
    marks = {sign: leaf for leaf in leaves_of(keys.left) if (sign := sign_of(leaf))}
    if len(marks) > 1:
        raise ValueError(f"`{marks['negative']}` and `{marks['positive']}` disagree. Keep one")
    if "negative" not in marks:
        return False
    if keys.take("negate") is None:
        mark = marks["negative"]
        # Some authors give "Does not swear" a negative type only to say how it is worded.
        if len(mark.path) == 1 and is_worded_as_absence(wording):
            raise ValueError(
                f"`{mark}` would give the points to work that does not meet these words, which "
                "already say what must be absent. Remove it, or add `negate: true` to confirm it"
            )
    return True


def sign_of(leaf: Leaf) -> str | None:
    """Return "positive" or "negative" for a `negate` or `type` value that says so, else None."""
    if leaf.path == ("negate",) and not leaf.is_listed:
        return "negative" if is_on(leaf.value) else "positive" if is_off(leaf.value) else None
    if leaf.path[-1] != "type" or not (len(leaf.path) == 1 or leaf.path[0] in FREE_FORM):
        return None
    found = _SIGNED_TYPE.fullmatch(plain_key(str(leaf.value)[:60]))
    return found[1] if found else None
