"""Parse a rubric that is given as a string, such as a table's cell.

It may hold JSON, YAML, a CSV or Markdown table, or one criterion on each line.
"""

import os
import re
from typing import Any

from judge.core.notices import Notify, guessed
from judge.core.text import with_plain_newlines
from judge.formats.json_syntax import without_fence
from judge.formats.plain_data import parse_literal
from judge.formats.yaml_syntax import parse_yaml
from judge.rubrics.checklists import MAX_RUBRIC_BYTES, SUFFIXES
from judge.rubrics.keys import LIST, Leaf
from judge.rubrics.sheets import from_sheet, is_header
from judge.rubrics.signs import is_mark
from judge.rubrics.weights import split_weight

_LITERAL = re.compile(r"""\{|(array\()?\[\s*([\[{"']|\]$|(np\.\w+|array|list)\()|\('[^']*', *'""")
_FLOW_LIST = re.compile(r"\[[^\[\]]*\]")
_YAML_KEY = re.compile(
    rf"(?im)^[ \t-]*+({'|'.join(LIST)}|name|description|criterion|weight|points|max_score):"
)
_KEY_AS_TITLE = re.compile(rf"(?i)\A\s*+({'|'.join(LIST)}): *\n++(?=\d+[.)] |[*\u2022] )")
_LAST_NUMBER = re.compile(r"[\s,;|(]([+-]?\d{1,3}(?:\.\d+)?)\)?$")
_BULLET = re.compile(r"(?:(?:[-*+\u2022]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?|\[[ xX]\]\s+)")
# A title such as "Avoid these:" changes what the lines mean, and the judge sees each line alone.
_CHANGES_THE_LIST = re.compile(
    r"(?i)\b(no|not|never|none|neither|without|cannot|avoid\w*|fails?|penal\w+|deduct\w*|forbid\w*"
    r"|prohibit\w*|pitfalls?|mistakes?|errors?|negative|bad|any|either|one of|at least|optional)\b"
    r"|n['\u2019]t\b"
)
_AS_DATA = "Give the rubric as JSON, YAML or a list"


def parse_rubric_text(text: str, notify: Notify) -> Any:
    """Parse rubric text into data for `to_rubric`. Raise a ValueError if the text is ambiguous."""
    if len(text) > MAX_RUBRIC_BYTES:
        raise ValueError("larger than the limit of 10 MB. Split it")
    text = without_fence(with_plain_newlines(text))
    if re.search(r"(?m)^```(json|ya?ml)", text) and not _LITERAL.match(text.strip()):
        raise ValueError("it has words around a block of code. Give only what is in the block")
    if _LITERAL.match(text.strip()):
        return parse_literal(text, as_typed=True)
    if _is_a_path(text.strip()):
        raise ValueError(f"{text!r} would be a criterion. For a file, give a Path, or --rubrics")
    if is_header(text.strip().partition("\n")[0]) and not _YAML_KEY.search(text):
        return from_sheet(text, notify)
    text = _KEY_AS_TITLE.sub("", text, count=1)
    if _YAML_KEY.search(text) or _FLOW_LIST.fullmatch(text.strip()):
        return parse_yaml(text, as_typed=True)
    title, sentences = _title_and_sentences([line for line in text.split("\n") if line.strip()])
    if _CHANGES_THE_LIST.search(title) or is_mark(Leaf(("title",), title)):
        raise ValueError(
            f"the title {title!r:.60} may change how the lines under it count. Remove it, and "
            "word each line so that it stands alone"
        )
    if title:
        notify(guessed(f"{title!r:.60} is taken for a title, and not for a criterion"))
    return {"context": title, "checklist": _weighted(sentences, notify)}


def _is_a_path(text: str) -> bool:
    """Tell whether the text was probably meant as a file's name."""
    if re.fullmatch(r"\S+", text) and text.lower().endswith((*SUFFIXES, ".md", ".txt", ".xlsx")):
        return True
    path = os.path.expanduser(text) if text.startswith("~/") else text
    return os.path.isfile(path) or (os.sep in text and os.path.isdir(path))


def _title_and_sentences(lines: list[str]) -> tuple[str, list[str]]:
    """Split lines, with or without bullets, into a title and one sentence for each criterion."""
    first = next((n for n, line in enumerate(lines) if _BULLET.match(line.lstrip())), None)
    if first is None:
        lines = [line.strip() for line in lines]
        headings = [line for line in lines[:-1] if line.endswith(":") or re.match("#+ ", line)]
        if headings not in ([], lines[:1]):
            raise ValueError(f"{headings[-1]!r:.60} looks like a heading. Remove it")
        return "".join(headings), lines[len(headings) :]
    sentences: list[list[str]] = []
    depth = _indent(lines[first])
    for line in lines[first:]:
        bullet = _BULLET.match(line.lstrip())
        if bullet and _indent(line) > depth + 1:
            raise ValueError(
                f"{line.strip()!r:.60} is nested, so it is unclear what counts as one criterion. "
                "Put all bullets on one level"
            )
        if not bullet and _indent(line) > depth:
            sentences[-1].append(line.strip())
        elif bullet:
            sentences.append([line.lstrip()[bullet.end() :].strip()])
        else:
            raise ValueError(
                f"{line.strip()!r:.60} has no bullet, though other lines do. Give it one, indent "
                "it if it goes on from the line above, or remove it"
            )
    return "\n".join(line.strip() for line in lines[:first]), ["\n".join(s) for s in sentences]


def _indent(line: str) -> int:
    line = line.expandtabs()
    return len(line) - len(line.lstrip())


def _weighted(sentences: list[str], notify: Notify) -> list[Any]:
    """Turn sentences into checklist items, splitting off weights if every sentence has one.

    Raise a ValueError if only some seem to have one, since a sentence may just start with "-3".
    """
    found = [split_weight(sentence) for sentence in sentences]
    if len(found) > 1 and all(found):
        return [{"text": text, "weight": weight} for text, weight in filter(None, found)]
    for sentence, weighted in zip(sentences, found, strict=True):
        if weighted:
            raise ValueError(f"is {weighted[1]!r} in {sentence!r:.60} a weight? {_AS_DATA}")
    ends = [end for sentence in sentences if (end := _LAST_NUMBER.search(sentence))]
    if len(ends) == len(sentences) > 1:
        signs = {end[1][0] for end in ends}
        if signs in ({"+"}, {"+", "-"}):
            return [{"text": end.string[: end.start()], "weight": end[1]} for end in ends]
        notify(
            guessed("each line ends in a number, which is read as its words and not as its weight")
        )
    return sentences
