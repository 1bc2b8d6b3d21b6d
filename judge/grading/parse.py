"""The shape of a reply, and its strict reading."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from judge.core.syntax import describe
from judge.core.text import well_formed
from judge.core.verdict import ANSWERS, Answer
from judge.llm.calls import Schema
from judge.llm.client import InvalidReplyError

_Text = Annotated[str, AfterValidator(well_formed)]
_FENCED = re.compile(r"(?s)[^{}`<]*```(?:json|JSON)?(.*)```[^{}`<]*")
_STRING = {"type": "string"}
_ABOUT_THE_WORK = r"^The (output|transcript) [^\n]{5,300}$"  # or it restates the criterion


class Cited(BaseModel):
    model_config = ConfigDict(strict=True)

    file: _Text
    quote: _Text


class ParsedReply(BaseModel):
    model_config = ConfigDict(strict=True)

    evidence: list[Cited]
    explanation: _Text
    # Claude can change an enum's capitalisation.
    verdict: Annotated[
        Answer, BeforeValidator(lambda v: v.strip().lower() if type(v) is str else v)
    ]
    level: int | None = None


class ReplyFormat:
    def __init__(self, *, partial: bool, group: int = 1, levels: int = 0) -> None:
        """With `levels`, a reply also gives the number of one, from 1."""
        self._answers = [a for a in ANSWERS if partial or levels or a != "partial"]
        self._levels = levels
        level = {"level": {"type": "integer", "enum": list(range(levels + 1))}} if levels else {}
        self.single = Schema(portable=self._portable({}, level), bounded=self._bounded(level))
        number = {"criterion": {"type": "integer"}}
        self.grouped = Schema(
            portable=_object(verdicts={"type": "array", "items": self._portable(number, {})}),
            bounded=_object(
                verdicts={"type": "array", "items": self._bounded(number), "maxItems": group}
            ),
        )

    def parse(self, text: str) -> ParsedReply:
        return self._parsed(_one_object(text))

    def parse_group(self, text: str) -> dict[int, ParsedReply]:
        """By criterion number. An entry that is invalid, or given twice, counts as missing."""
        entries = _one_object(text).get("verdicts")
        if not isinstance(entries, list):
            raise InvalidReplyError('it has no list called "verdicts"')
        numbered = [e for e in entries if isinstance(e, dict) and type(e.get("criterion")) is int]
        numbers = [entry["criterion"] for entry in numbered]
        replies = {}
        for number, entry in zip(numbers, numbered, strict=True):
            try:
                if numbers.count(number) == 1:
                    replies[number] = self._parsed(entry)
            except InvalidReplyError:
                continue
        return replies

    def _parsed(self, entry: dict[str, Any]) -> ParsedReply:
        if not self._levels:
            entry.pop("level", None)
        try:
            reply = ParsedReply.model_validate(entry)
        except ValidationError as error:
            raise InvalidReplyError(well_formed("; ".join(describe(error)[:3]))) from None
        if reply.verdict not in self._answers:
            raise InvalidReplyError(f"the verdict must be one of {', '.join(self._answers)}")
        if not 0 <= (reply.level or 0) <= self._levels:
            raise InvalidReplyError(f"the level must be a number from 1 to {self._levels}")
        return reply

    def _portable(self, first: dict[str, Any], after_reasons: dict[str, Any]) -> dict[str, Any]:
        return _object(
            **first,
            evidence={"type": "array", "items": _object(file=_STRING, quote=_STRING)},
            explanation=_STRING,
            **after_reasons,
            verdict={**_STRING, "enum": self._answers},
        )

    def _bounded(self, first: dict[str, Any]) -> dict[str, Any]:
        """For a small model on a CPU, where each token takes time.

        The verdict comes first, since such a model talks itself into a pass, and only credit
        takes a quote, since for a fail it quotes at random.
        """
        cited = _object(file={**_STRING, "maxLength": 80}, quote={**_STRING, "maxLength": 120})
        sentence = {**_STRING, "pattern": _ABOUT_THE_WORK}
        with_credit = [answer for answer in self._answers if answer in ("pass", "partial")]
        without = [answer for answer in self._answers if answer not in with_credit]
        quotes = {"type": "array", "items": cited, "maxItems": 1}
        return {
            "anyOf": [
                _object(**first, verdict={"enum": answers}, evidence=evidence, explanation=sentence)
                for answers, evidence in ((with_credit, quotes), (without, {"const": []}))
            ]
        }


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _one_object(text: str) -> dict[str, Any]:
    for answer in _after_thinking(text.strip()):
        fenced = None if answer.startswith("{") else _FENCED.fullmatch(answer)
        try:
            value = json.loads(fenced[1] if fenced else answer, object_pairs_hook=_no_repeats)
        except InvalidReplyError:
            raise
        except (ValueError, RecursionError):
            continue
        if isinstance(value, dict):
            return value
    raise InvalidReplyError("it is not one JSON object")


def _after_thinking(text: str) -> Iterator[str]:
    """Each place where the answer could start. A draft inside <think> is never one."""
    rests = [
        text,
        *(text[end.end() :].strip() for end in islice(re.finditer("</think>", text), 20)),
    ]
    return (rest for rest in rests if "<think>" not in rest.partition("{")[0])


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len({key.strip().lower() for key, _ in pairs}) < len(pairs):
        raise InvalidReplyError("it gives the same key twice")
    return dict(pairs)
