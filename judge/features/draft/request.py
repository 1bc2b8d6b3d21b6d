"""Build the request that asks a model for a rubric.

Its template is separate from the judging prompts, so editing it changes no verdict's cache key.
"""

from typing import Any

from judge.core.errors import InputError
from judge.core.files import File
from judge.core.notices import Notify, not_read
from judge.core.rubric import Rubric
from judge.core.text import byte_size, digest, one_line, some_of
from judge.grading.prompts import Template
from judge.grading.replies import object_schema
from judge.llm.calls import BYTES_PER_TOKEN, Prefix, Request, Schema
from judge.llm.models import Model

MOST_CRITERIA = 12
SIZE_IN_VERDICTS = 8
"""The rough length of a draft, in verdicts. Replies are capped and priced per verdict."""

_STRING = {"type": "string"}


def draft_request(scenario: Rubric, model: Model, template: Template, notify: Notify) -> Request:
    """Build the request, with the task and as many of its files as fit."""
    room = model.evidence_tokens * BYTES_PER_TOKEN - byte_size(scenario.task)
    if room < 0:
        raise InputError(
            f"The task is longer than the {model.evidence_tokens:,} tokens that {model} is shown. "
            "Shorten it, or raise `evidence_tokens` in the config."
        )
    shown = _files_that_fit([*scenario.references, *scenario.inputs], room, notify)
    # The fence is a hash of the text that it encloses, so that text can't contain it.
    fence = "===== " + digest(scenario.task, *(file.digest for file in shown))[:12]
    files = [
        {"role": file.role, "path": one_line(file.path), "text": file.text.removesuffix("\n")}
        for file in shown
    ]
    text = template.render(task=scenario.task, files=files, fence=fence, most=MOST_CRITERIA)
    return Request(
        prefix=Prefix(system="", text=text + "\n\n"),
        question="Write the checklist.",
        schema=Schema(
            name="rubric", portable=_schema(bounded=False), bounded=_schema(bounded=True)
        ),
        answers=SIZE_IN_VERDICTS,
        subject={"ask": "draft"},
    )


def _files_that_fit(files: list[File], room: int, notify: Notify) -> list[File]:
    """Choose whole files that fit in `room` bytes, smallest first so that the most are shown."""
    kept = set()
    for file in sorted(files, key=lambda file: len(file.text)):
        size = byte_size(file.text) + byte_size(file.path) + 40
        is_withheld = file.role == "input" and bool(file.note) and not file.text
        if size <= room and not (file.image or is_withheld):
            kept.add(file.path)
            room -= size
    if rest := [file.path for file in files if file.path not in kept]:
        notify(
            not_read(
                f"Not shown for the draft, being too long, withheld or not text: {some_of(rest)}"
            )
        )
    return [file for file in files if file.path in kept]


def _schema(*, bounded: bool) -> dict[str, Any]:
    """Return the reply's schema.

    The bounds keep a small model from looping, and keep each text to one line.
    """

    def words(least: int, most: int) -> dict[str, Any]:
        return _STRING | {"pattern": rf'^[^\n"\\]{{{least},{most}}}$'} if bounded else _STRING

    def several(item: dict[str, Any], least: int, most: int) -> dict[str, Any]:
        limits = {"minItems": least, "maxItems": most} if bounded else {}
        return {"type": "array", "items": item, **limits}

    def check(kind: str, **more: Any) -> dict[str, Any]:
        files = several(words(1, 80), 0, 2)
        return object_schema(type=_STRING | {"enum": [kind]}, files=files, **more)

    checks = [
        {"type": "null"},
        check("exists"),
        check("json"),
        check("headings", headings=several(words(1, 60), 1, 4)),
        check("contains", text=words(1, 100)),
    ]
    declared = {
        "rests_on": _STRING | {"enum": ["presence", "absence", "both"]},
        "needs": {"type": "array", "items": _STRING | {"enum": ["transcript", "images"]}},
        "applies_if": _STRING,
    }
    criterion = object_schema(
        name=words(3, 60),
        description=words(10, 240),
        max_score={"type": "integer", **({"minimum": -10, "maximum": 10} if bounded else {})},
        # These keys can settle verdicts on unseen work, so a small model may not set them.
        **({} if bounded else declared),
        check={"anyOf": checks},
    )
    return object_schema(checklist=several(criterion, 3, MOST_CRITERIA))
