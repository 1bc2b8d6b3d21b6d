"""Keys by which other tools turn a criterion round. To pass over one would reward the guilty."""

import re
from typing import Any

from judge.core.syntax import plain_key
from judge.loading.keys import EXPECTED, Keys, is_off

_PENALTY = r"penal(ty|ties|i[sz]e)|deduct(ions?)?|pitfalls?|negative"
_NOT = r"not|never|negated?|negation|invert(ed)?|inverse|forbid(den)?|prohibited|absen(t|ce)|avoid"
_MATCHING = r"i?contains?|includes?|regex|match(es)?|equals?"
_MEANS_PENALTY = re.compile(rf"(is_)?({_PENALTY})(_(points|weight|score|criteria))?")
_MEANS_NOT = re.compile(
    rf"((is|must|should|does|do|expect)_)?({_NOT})(_({_MATCHING}|have|appear|exists?|criteria))?"
)
_MEANS_WANTED = re.compile(
    r"should_pass|(is_)?(positive|desired)|(should|must)_(match|exist|appear|contain|be_present)|expect"
)
_NAMES_A_KIND = re.compile(
    r"(\w+_)?(type|kind|polarity|sign|mode|operator|op|direction)|pass_(if|when)|.*/negative"
)
_OPPOSITE_KIND = re.compile(rf"(^|_)({_PENALTY}|{_NOT}|no|excludes?|contradiction)(_|$)|^[-!]")
_SAYS_NOT = re.compile(r"(?i)\b(no|not|never|without|avoids?|omits?)\b|n['\u2019]t\b")
_FIX = (
    'Word the criterion as what good work does ("Does not ..."), or as the fault, with a '
    "negative weight; or give it a `check` with `negate: true`. Then remove the key"
)


def refuse_signs(keys: Keys, *, is_penalty: bool = False, wording: str = "") -> list[str]:
    """Raises for a sign among the keys that were not read. Returns remarks on doubtful kinds."""
    remarks = []
    for key, value in list(keys.left.items()):
        kind = _kind(key, value)
        if _MEANS_PENALTY.fullmatch(key) or _MEANS_NOT.fullmatch(key):
            agrees = is_penalty and _MEANS_PENALTY.fullmatch(key) and _is_on(value)
            if not (is_off(value) or agrees):
                raise _refusal(key, value)
            del keys.left[key]
        elif is_unwanted(key, value):
            raise _refusal(key, value)
        elif _OPPOSITE_KIND.search(kind) or (kind == "_" and not is_penalty):  # "_" was a minus
            if is_penalty and _MEANS_PENALTY.fullmatch(kind):
                del keys.left[key]
            elif _SAYS_NOT.search(wording) and not re.search(f"{_MATCHING}|penal|deduct", kind):
                remarks.append(f"`{key}: {kind:.40}` is not read, as the wording says so already")
                del keys.left[key]
            else:
                raise _refusal(key, value)
        elif re.fullmatch(_MATCHING, kind):
            remarks.append(f"`{key}: {kind}` is not read, so a model decides; a `check` is exact")
    return remarks


def _kind(key: str, value: Any) -> str:
    if key in ("sign", "polarity", "direction") and str(value) in ("-1", "-1.0"):
        return "negative"
    return plain_key(value) if _NAMES_A_KIND.fullmatch(key) and isinstance(value, str) else ""


def doubts_about_sign(category: str, metadata: Any) -> list[str]:
    """For a positive weight. These may as well be about the subject, so they are not refused."""
    places = (
        [f"`category: {category:.40}`"] if _MEANS_PENALTY.fullmatch(plain_key(category)) else []
    )
    for key, value in metadata.items() if isinstance(metadata, dict) else ():
        name = plain_key(str(key))
        if (_MEANS_PENALTY.fullmatch(name) or _MEANS_NOT.fullmatch(name)) and _is_on(value):
            places.append(f"`metadata.{name}`")
    return [f"{place} makes no penalty: only a negative weight does" for place in places]


def is_unwanted(key: str, value: Any) -> bool:
    """As in `should_pass: false` or `expected: absent`."""
    if _MEANS_WANTED.fullmatch(key):
        return value not in (None, "", []) and (is_off(value) or str(value).lower() == "fail")
    return key in EXPECTED and str(value).lower() in ("false", "fail", "absent")


def _is_on(value: Any) -> bool:
    return str(value).lower() in ("true", "yes", "y", "x", "1")


def _refusal(key: str, value: Any) -> ValueError:
    shown = f"{key}: {value!s:.40}" if isinstance(value, str | bool) else key
    return ValueError(f"`{shown}` may turn a score round, and is not read. {_FIX}")
