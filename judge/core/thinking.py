"""Separate the thinking that a model wrote inline, as in `<think>...</think>`, from its answer."""

import re
from collections.abc import Iterator

_NAME = r"(?:seed:)?think|thinking|thought"
_HARMONY = r"(?:<\|start\|>assistant)?<\|channel\|>"
_OPENS = rf"<(?:{_NAME})>|\[THINK\]|\u25c1think\u25b7|{_HARMONY}analysis<\|message\|>"
_CLOSES = (
    rf"</(?:{_NAME})>|\[/THINK\]|\u25c1/think\u25b7|(?:<\|end\|>)?{_HARMONY}final<\|message\|>"
)
TAG = re.compile(rf"(?i)(?P<opens>{_OPENS})|{_CLOSES}")
"""Finds a tag that opens or closes thinking."""

_HINT = re.compile(r"[<\[\u25c1]")  # much quicker to search for, and most answers have none
_CLOSING = re.compile(rf"(?i){_CLOSES}")
_CODE_OR_TAG = re.compile(
    rf"(?ims)(?P<code>^[ ]*```.*?^[ ]*```|^~~~.*?^~~~|`[^`\n]+`)|(?P<opens>{_OPENS})|{_CLOSES}"
)
# This is matched against the two characters before a tag, followed by the two after it.
_IN_A_SENTENCE = re.compile(r"""(?s)[\w,] (?: [a-z]|[.,;:)])|.["'(]["').]|\*\*\*\*|\|  \|""")
_AT_A_BREAK = re.compile(r"(?:\A|[\n.!?>\u3002])[ \t]*\Z")
_LONGEST_MENTION = 10
"""The most characters between two tags that are only mentioned, as in `<think>.*?</think>`."""


def split_thinking(text: str, *, anywhere: bool = True) -> tuple[str, str]:
    """Split a model's text into (thinking, answer). With no thinking, return ("", text).

    A tag may lack its partner, since a reply can be cut off, and a chat template can supply the
    opening tag. A tag in code, in quotes or in mid-sentence is taken as a mention, and not as
    thinking. Without `anywhere`, only thinking at the start of the text counts.
    """
    if not _HINT.search(text) or not TAG.search(text):
        return "", text
    thoughts, answer, done = [], [], 0
    for start, end in _thoughts(text):
        if not anywhere and text[done:start].strip():
            break
        answer.append(text[done:start])
        thoughts.append(TAG.sub("", text[start:end]).strip())
        done = end
    if not done:
        return "", text
    rest = "".join(answer) + text[done:]
    return "\n\n".join(filter(None, thoughts)), rest if answer[0].strip() else rest.lstrip()


def _thoughts(text: str) -> Iterator[tuple[int, int]]:
    """Yield the (start, end) offsets of each passage of thinking, including its tags."""
    position = done = 0
    closing = _CLOSING.search(text)
    while found := _CODE_OR_TAG.search(text, position):
        start, position = found.span()
        around = text[max(start - 2, 0) : start] + text[position : position + 2]
        if found["code"]:
            continue
        if closing and closing.start() < position:
            closing = _CLOSING.search(text, position)
        if start > 1 and _IN_A_SENTENCE.match(around):
            if found["opens"] and closing and closing.start() - position <= _LONGEST_MENTION:
                position = closing.end()  # its partner is only mentioned too
            continue
        if not found["opens"]:
            start = done
        elif closing:
            position = closing.end()
        elif start == done or _AT_A_BREAK.search(text, max(start - 40, 0), start):
            position = len(text)
        else:
            continue
        yield start, position
        done = position
