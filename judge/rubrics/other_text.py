"""Decide which values under a rubric's unknown keys are shown to the judge.

Text and numbers are shown, whatever the key and however deeply nested. The exceptions are values
that the judge must not see, such as earlier grades, and labels that only classify a criterion. If
such text may be the criterion's real wording, it is shown after all, or the rubric is refused.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from judge.formats.json_syntax import plain_key
from judge.rubrics import keys as known
from judge.rubrics.keys import FREE_FORM, Leaf, is_off, is_on, is_text, leaves_of, words_in
from judge.rubrics.weights import weight_or_none

SENTENCE = 3
"""The fewest words that count as a sentence. Shorter text may be an id, a label or a heading."""

_BOOKKEEPING = re.compile(
    rf"{known.BOOKKEEPING.pattern}|category|tags|importance|priority|severity|difficulty"
    r"|(\w+_)?(model|agent|author|owner|reviewer|annotator|rater|grader|judge)s?(_name|_type|_email)?"
    r"|\w+ed_(by|at|on|with)|last_(modified|updated)|timestamp|changelog|(\w+_)?weight_\w+"
)
# These usually classify a criterion, but may be its subject, as in "Returns the right status".
_LABEL = re.compile(
    r"(\w+_)?(url|link|order)s?|position|rank|seq|row|line|step|level|axis|dimension|group|status"
)
_BOUND = re.compile(r"(min|max|expected)(imum)?(_\w+)?|(\w+_)?(tolerance|limit)")
_WEIGHT_WORDS = {*known.WEIGHT, "threshold"}
_BACKGROUND = re.compile(
    r"(\w+_)?(note|instruction|guideline|hint|example|reference|source|message)s|guidance|prompt"
)
_PRIVATE = re.compile(r"_.*|\$comment")
_PARTS = {*known.LIST, "children", "sub_tasks", "subtasks", "sub_criteria", "subcriteria"}
_VERDICT = re.compile(
    r"(?i)pass(ed)?|fail(ed)?|(un|not[ _]|partially[ _])?(met|satisfied)|(in)?correct"
)
_HOLDS_OUTCOME = re.compile(
    r"(?!(min|max|pass|passing|target|should|must|expected)_)"
    r"(\w+_)?(pass(ed)?|met|verdict|score|grade|result|rating|judge?ment|awarded|earned|satisfied)"
)
_UNSPACED = ("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "CJK", "HIRAGANA", "KATAKANA")


def to_show(leaves: Iterable[Leaf], own: str, *, described: bool, weight: float) -> list[Leaf]:
    """Return the values under a criterion's unknown keys that the judge should see.

    `own` is the wording from the known keys, and `described` says that it is more than a name.
    `weight` is the criterion's weight: a number no larger may be points from an earlier grade.
    Raise a ValueError if a value that must stay hidden may be the criterion's real wording.
    """
    leaves = list(leaves)
    if not leaves:
        return []
    length, shown = count_words(own), []
    if described and length >= SENTENCE:
        leaves = [leaf for leaf in leaves if not _is_bookkeeping(leaf.path)]
    is_graded = any(map(_is_outcome, leaves))
    for leaf in leaves:
        if not _has_content(leaf) or _is_outcome(leaf) or leaf.value == own:
            continue
        words = count_words(str(leaf.value))
        says_more = words > length and (length < SENTENCE or not described)
        if leaf.is_set_aside or (leaf.is_grade and is_graded):
            # Beside a verdict the text is surely the grader's, so even a two-word name is trusted.
            if says_more and (length <= 1 or not is_graded):
                raise _hidden_wording(leaf, "may be an earlier grade")
        elif any(map(_PRIVATE.fullmatch, leaf.path)):
            if says_more and words > 1:
                raise _hidden_wording(leaf, "is a private note")
        elif _is_bookkeeping(leaf.path):
            if (says_more and words > 1) or (words >= SENTENCE and not described):
                shown.append(leaf)
        elif is_graded:  # any key may hold the grader's remarks
            if says_more:
                raise _hidden_wording(leaf, "stands beside an earlier grade")
        elif _may_be_label(leaf) or _may_be_points(leaf, weight):
            if words >= SENTENCE or (words and length < SENTENCE) or _is_asked_for(leaf, [own]):
                shown.append(leaf)
        else:
            shown.append(leaf)
    return shown


def to_show_of_rubric(others: Mapping[str, Any], wordings: Sequence[str]) -> list[Leaf]:
    """Return the values under a rubric's unknown keys that should be added to its context.

    These are sentences, and any shorter value that one of the criteria's `wordings` asks for. Raise
    a ValueError for a list of sentences, since those may be criteria that would go unscored.
    """
    shown = []
    for leaf in leaves_of(others):
        if not _has_content(leaf) or leaf.is_grade or _is_bookkeeping(leaf.path):
            continue
        if any(map(_PRIVATE.fullmatch, leaf.path)):
            continue
        is_sentence = count_words(str(leaf.value)) >= SENTENCE
        if FREE_FORM.intersection(leaf.path):
            # A sentence in the metadata may say what the criteria's bare names stand for.
            has_bare_names = any(count_words(wording) < SENTENCE for wording in wordings)
            if leaf.is_answer or (is_sentence and has_bare_names):
                shown.append(leaf)
        elif not is_sentence:
            if not _is_outcome(leaf) and _is_asked_for(leaf, wordings):
                shown.append(leaf)
        elif leaf.is_listed and not (leaf.is_answer or _BACKGROUND.fullmatch(leaf.path[0])):
            raise ValueError(
                f"`{leaf.key}` is a second list, and may hold criteria. Move them to the "
                "checklist, or to `context` if they are only for the judge to know"
            )
        else:
            shown.append(leaf)
    return shown


def refuse_parts(leaves: Iterable[Leaf]) -> None:
    """Raise a ValueError if a criterion has criteria inside it, as a group or a tree does."""
    for leaf in leaves:
        is_inside = leaf.is_listed or len(leaf.path) > 1
        is_weighted = leaf.is_listed and len(leaf.path) > 1 and leaf.path[-1] in known.WEIGHT
        if leaf.path[0] in FREE_FORM or leaf.path[0] == "levels" or leaf.is_set_aside:
            continue
        if is_weighted or (is_inside and leaf.path[0] in _PARTS):
            raise ValueError(
                f"`{leaf.path[0]:.60}` holds criteria of its own, and is not read. "
                "For a tree, call that list `children`"
            )


def as_lines(leaves: Iterable[Leaf]) -> list[str]:
    """Format each value as a `key: value` line, since the key may say what the text is for."""
    return [f"{'.'.join(leaf.path)}: {str(leaf.value).strip()}" for leaf in leaves]


def with_grade_set_aside(item: Any) -> Any:
    """Move the earlier grade in another tool's criterion under the `SET_ASIDE` key.

    The grade is then neither read as a weight nor shown to the judge. It is still searched for text
    that may be the criterion's real wording.
    """
    if not isinstance(item, dict):
        return item
    grade = {key: value for key, value in item.items() if plain_key(key) in known.GRADE}
    rest = {key: value for key, value in item.items() if key not in grade}
    return rest | {known.SET_ASIDE: grade} if grade else item


def doubtful_grades(left: Mapping[str, Any]) -> list[str]:
    """Return the keys of text that was set aside as an earlier grade but has no verdict with it."""
    leaves = list(leaves_of(left)) if known.SET_ASIDE in left else []
    if any(map(_is_outcome, leaves)):
        return []
    return [leaf.key for leaf in leaves if leaf.is_set_aside and _is_words(leaf)]


def count_words(text: str) -> float:
    """Count the words without digits. In a script without spaces, two letters make a word."""
    count = 0.0
    for token in text.split():
        if token.isascii() and token.isalpha():
            count += 1
        elif not token.isascii() and (letters := sum(map(_is_unspaced, token))):
            count += letters / 2
        elif any(map(str.isalpha, token)) and not any(map(str.isdigit, token)):
            count += 1
    return count


def _is_unspaced(letter: str) -> bool:
    return unicodedata.name(letter, "").startswith(_UNSPACED)


def _is_words(leaf: Leaf) -> bool:
    """Tell whether a value is real text, and not a number or boolean written as a string."""
    value = leaf.value
    if not is_text(value) or not value.strip() or is_off(value) or is_on(value):
        return False
    return weight_or_none(value) is None


def _has_content(leaf: Leaf) -> bool:
    """Tell whether a value is worth showing to the judge. Booleans and weights are not."""
    if leaf.is_answer or _is_words(leaf):
        return bool(str(leaf.value).strip())
    is_flag = is_off(leaf.value) or is_on(leaf.value)
    if weight_or_none(leaf.value) is None or (is_flag and not _BOUND.fullmatch(leaf.path[-1])):
        return False
    return _WEIGHT_WORDS.isdisjoint(words_in(" ".join(leaf.path)))


def _may_be_label(leaf: Leaf) -> bool:
    return leaf.path[0] in FREE_FORM or bool(_LABEL.fullmatch(leaf.path[-1]))


def _may_be_points(leaf: Leaf, weight: float) -> bool:
    """Tell whether a number could be points already awarded, as in a column of a pupil's marks."""
    number = weight_or_none(leaf.value)
    return number is not None and abs(number) <= abs(weight) and not _BOUND.fullmatch(leaf.path[-1])


def _is_asked_for(leaf: Leaf, wordings: Iterable[str]) -> bool:
    """Tell whether a value is the right answer, or one of the wordings names its key."""
    key = set(words_in(leaf.path[-1]))
    return leaf.is_answer or any(key <= set(words_in(wording)) for wording in wordings)


@lru_cache(maxsize=1024)
def _is_bookkeeping(path: tuple[str, ...]) -> bool:
    """Tell whether a key path only classifies or ranks a criterion, or records authorship."""
    if path[0] in FREE_FORM and len(path) == 1:
        return False
    return path[0] in ("tags", "changelog") or bool(_BOOKKEEPING.fullmatch(path[-1]))


def _is_outcome(leaf: Leaf) -> bool:
    """Tell whether a value says how the criterion was graded before."""
    if _is_bookkeeping(leaf.path):
        return False
    if _is_words(leaf):
        return bool(_VERDICT.fullmatch(leaf.value.strip()))
    return not leaf.is_answer and bool(_HOLDS_OUTCOME.fullmatch(leaf.path[-1]))


def _hidden_wording(leaf: Leaf, why: str) -> ValueError:
    return ValueError(
        f"its words may be those under `{leaf.key}`, but that {why}, so the judge is not shown it. "
        "Give the criterion a `description` that says what must be true"
    )
