"""Find marks, such as `polarity: negative`, that say that a criterion describes a fault.

Only a negative weight, `negate` or a negative `type` makes a criterion count against the work.
Passing over any other mark would reward the fault, so the rubric is refused. A mark is known by its
words and not by its place, so the same test serves for every key and value at any depth.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from judge.core.errors import InputError
from judge.core.rubric import Rubric
from judge.formats.json_syntax import plain_key
from judge.rubrics.keys import (
    EXPECTED,
    FREE_FORM,
    Leaf,
    is_off,
    is_on,
    leaves_of,
    unpacked,
    words_in,
)
from judge.rubrics.weights import weight_or_none

MATCHING = r"i?contains?|includes?|regex|match(es)?|equals?"

_PENALTY = re.compile(
    r"neg|n[eé]gati[efvw]\w*|penal(t|i[sztd]|ità)\w*|pénal\w+|deduct(s|ions?)?|pitfalls?|malus"
    r"|minus(punkte?)?|(punkt)?abzug|straf(e|punkte?)|(негатив|отрицат|штраф)\w*"
    r"|([负負][面向分]|扣分|[减減][分点]|惩罚|否定|ネガティブ|감점|부정)\w{0,3}"
)
_NOT = re.compile(
    r"not|never|dont|negat(ed?|ion)|invert(ed)?|inverse|forbid(den)?|prohibited|disallowed|banned"
    r"|absen(t|ce)|avoid|undesir(ed|able)|unwanted"
)
# These words are common in topics and grades, so they count only as a boolean key or as the value
# of a key such as `type`.
_BAD = re.compile(
    r"bad|wrong|fail|fault|harmful|violation|anti(pattern)?|reversed?|flip(ped)?|subtract"
    r"|excluded?|excludes|contradiction"
)
_GOOD = re.compile(r"positive?|desired|desirable|wanted|good|allowed")
_WANTED = re.compile(
    r"(should|must)_(pass|match|exist|appear|contain|occur|happen|hold|be_(present|true|met))"
    rf"|(is_)?({_GOOD.pattern})(_criterion)?|expect(_present)?"
    r"|expected_(verdict|pass|met)"
)
# Words that a mark may have besides its sign word. With any other word, the text is a topic, as in
# "negative numbers".
_FILLER = re.compile(
    r"is|it|this|an?|as|be|to|if|when|do|does|must|should|expect(ed)?|has|have|appear|exists?|met"
    r"|present|occur|mention|say|criteri\w+|crit[eè]res?|kriteri\w+|критери\w+|rubrics?|verifiers?"
    r"|checks?|checklist|items?|assertions?|expectations?|constraints?|requirements?|rules?"
    r"|behaviou?rs?|signals?|indicators?|markers?|flag|list|points?|punkte|pts|marks?|weight(ed)?"
    rf"|scor(e|ed|ing)|type|kind|polarity|sign|pattern|hard|soft|major|minor|critical|{MATCHING}|\d+"
)
_KIND = re.compile(
    r"(\w+_)?(type|kind|polarity|sign|valence|effect|mode|operator|op|direction)|pass_(if|when)"
)
_OUTCOME_IF_MET = re.compile(r"(on|if|when)_(match(ed)?|met|present|found|true)")
_MAY_BE_BELOW_ZERO = re.compile(r"(\w+_)?(id|index)|min(imum)?(_\w+)?|floor")
_CLAUSE_END = re.compile(r"""[,;:/|=()\[\]{}"\n]|\. |\s[-\u2013\u2014]\s""")
_FIX = (
    'Word the criterion as what good work does ("Does not ..."), or as the fault, with a '
    "negative weight or `negate: true`. Then remove or reword that mark"
)


def refuse_signs(leaves: Iterable[Leaf], *, is_turned: bool = False) -> None:
    """Raise a ValueError for the first value that may mark its criterion as a fault.

    `is_turned` says that the criterion already counts against the work, so such marks are allowed.
    A top-level key such as `negate` could invert it a second time, and is still refused.
    """
    for leaf in leaves:
        if (len(leaf.path) == 1 and _inverts(leaf)) if is_turned else is_mark(leaf):
            raise ValueError(f"`{leaf}` may turn a score round, and is not read. {_FIX}")


def refuse_marked(rubric: Rubric) -> None:
    """Raise an InputError if a category or tag marks a fault, in a rubric built in Python."""
    for one in rubric.criteria:
        if (one.category or one.tags) and not one.is_fault and not (one.check and one.check.negate):
            try:
                refuse_signs([Leaf(("category",), one.category), *tag_leaves(one.tags)])
            except ValueError as error:
                raise InputError(f"the rubric: criterion {one.name!r:.80}: {error}") from None


def tag_leaves(tags: object) -> Iterator[Leaf]:
    """Yield a `Leaf` for each tag. A `name:value` tag is treated as a key with that value."""
    for leaf in leaves_of({"tags": tags}):
        name, colon, value = str(leaf.value).partition(":")
        yield Leaf((*leaf.path, plain_key(name)), value.strip()) if colon else leaf


def is_mark(leaf: Leaf) -> bool:
    """Tell whether a value, or a key above it, may say that the criterion is a fault."""
    return _is_mark(*leaf)


# Every row of a data set has much the same tags and bookkeeping.
@lru_cache(maxsize=4096, typed=True)
def _is_mark(path: tuple[str, ...], value: object, is_listed: bool) -> bool:
    leaf, key = Leaf(path, value, is_listed), path[-1]
    if leaf.is_listed and {key, str(value)} & {"good", "bad"} and leaf.path[0] in FREE_FORM:
        return False  # examples and their scores, as `draft` lists them
    if path[-2:] == ("examples", "negative") and not is_on(value):
        return False  # an example of work that fails the criterion
    if is_unwanted(key, value) or (_OUTCOME_IF_MET.fullmatch(key) and _has(str(value), _BAD)):
        return True
    if (held := unpacked(value)) is not value and any(map(is_mark, leaves_of({key: held}))):
        return True
    if is_off(value) and value != "-":
        return False
    if value != "-" and any(_says(name, _PENALTY, _NOT) for name in leaf.path):
        return True
    if is_on(value):
        return _has(key, _PENALTY, _NOT, _BAD)
    if (number := weight_or_none(value)) is not None:
        return number < 0 and not leaf.is_answer and not _MAY_BE_BELOW_ZERO.fullmatch(key)
    text = str(value).strip()
    if text in ("-", "\u2212"):  # under any other key, a dash stands for an empty cell
        return key in ("sign", "polarity", "direction")
    if _KIND.fullmatch(key) and len(words_in(text)) < 5:
        is_opposite = re.search(r"^[_!]|(^|_)(no|excludes?)_", plain_key(text))
        return bool(is_opposite) or _has(text, _PENALTY, _NOT) or _says(text, _BAD)
    if leaf.is_grade:
        return _says(text, _PENALTY)
    return _says(text, _NOT) or any(_says(part, _PENALTY) for part in _CLAUSE_END.split(text))


def is_unwanted(key: str, value: object) -> bool:
    """Tell whether a key and value mark the criterion as unwanted, as `should_pass: false` does."""
    if _WANTED.fullmatch(key):
        return value not in (None, "", []) and (is_off(value) or str(value).lower() == "fail")
    return key in EXPECTED and str(value).lower() in ("false", "fail", "absent")


def names_penalties(text: str) -> bool:
    """Tell whether a heading or a name says no more than "penalties" or "negative criteria"."""
    return _says(text, _PENALTY)


def is_about_sign(key: str) -> bool:
    """Tell whether a key is one that marks a fault, whatever its value."""
    return _says(key, _PENALTY, _NOT)


def _inverts(leaf: Leaf) -> bool:
    key, value = leaf.path[-1], leaf.value
    if is_unwanted(key, value):
        return not _has(key, _GOOD)
    if _KIND.fullmatch(key):
        return _has(str(value), _NOT)
    # An amount under `penalty` would be a second weight.
    return not is_off(value) and (_says(key, _NOT) or (_says(key, _PENALTY) and not is_on(value)))


@lru_cache(maxsize=4096)
def _says(text: str, *signs: re.Pattern[str]) -> bool:
    """Tell whether a word of `text` matches one of `signs`, and all its other words are filler."""
    found = False
    for word in words_in(text[:200]):
        if any(sign.fullmatch(word) for sign in signs):
            found = True
        elif not _FILLER.fullmatch(word):
            return False
    return found


def _has(text: str, *signs: re.Pattern[str]) -> bool:
    return any(sign.fullmatch(word) for word in words_in(text) for sign in signs)
