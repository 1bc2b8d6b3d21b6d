"""Define the JSON that a judge must reply with, and parse replies strictly."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from judge.core.text import well_formed
from judge.core.verdict import ANSWERS, Answer
from judge.formats.json_syntax import describe
from judge.grading.prompts import Stage
from judge.llm.calls import Schema
from judge.llm.client import InvalidReplyError

Basis = Literal["presence", "absence"]

_Text = Annotated[str, AfterValidator(well_formed)]
_FENCED = re.compile(r"(?s)[^{}`<]*```(?:json|JSON)?(.*)```[^{}`<]*")
_THINKING = "think|thinking|thought|thoughts|reasoning|seed:think"
_THINKING_STARTS = re.compile(rf"(?i)[<\[\u25c1]({_THINKING})[>\]\u25b7]")
_THINKING_ENDS = re.compile(rf"(?i)[<\[\u25c1]/({_THINKING})[>\]\u25b7]")
_STRING = {"type": "string"}
# Without this opening, a small model restates the criterion.
_ABOUT_THE_WORK = r"^The (output|transcript) [^\n]{5,300}$"


class Cited(BaseModel):
    """A quote as the judge gave it, before it has been looked for in the files."""

    model_config = ConfigDict(strict=True)

    file: _Text
    quote: _Text


def _known_basis(value: object) -> object:
    """Read an unknown `rests_on` as None. The field is optional, so it is not worth a retry."""
    said = value.strip().lower() if isinstance(value, str) else None
    return said if said in get_args(Basis) else None


class ParsedReply(BaseModel):
    """A valid reply about one criterion."""

    model_config = ConfigDict(strict=True)

    evidence: list[Cited]
    explanation: _Text
    # Claude can change an enum's capitalisation.
    verdict: Annotated[
        Answer, BeforeValidator(lambda v: v.strip().lower() if type(v) is str else v)
    ]
    level: int | None = None
    rests_on: Annotated[Basis | None, BeforeValidator(_known_basis)] = None


class ReplyFormat:
    """The schemas that replies must follow, and the parsers that enforce them."""

    def __init__(self, *, partial: bool, group: int = 1, levels: int = 0) -> None:
        """With `levels`, a reply also gives the number of a level, counted from 1."""
        self._answers = [a for a in ANSWERS if partial or levels or a != "partial"]
        self._levels = levels
        level = {"level": {"type": "integer", "enum": list(range(levels + 1))}} if levels else {}
        basis = {"rests_on": {**_STRING, "enum": list(get_args(Basis))}}
        self._single = Schema(
            portable=self._portable({}, level, {}), bounded=self._bounded(level, {})
        )
        of_part = self._portable({}, level, basis)
        self._of_part = Schema(portable=of_part, bounded=self._bounded(level, basis))
        # The deciding call sees only what the parts quote, so here a fail may have a quote too.
        self._gathering = Schema(
            portable=of_part, bounded=self._bounded(level, basis, quote_any=True)
        )
        self._grouped, self._grouped_with_gap = self._group(group, {}), self._group(group, basis)

    def schema_for(self, stage: Stage, *, has_gap: bool) -> Schema:
        """Return the schema of a reply about one criterion at this stage of reading."""
        if stage == "whole" and not has_gap:
            return self._single
        return self._gathering if stage == "gather" else self._of_part

    def group_schema(self, *, has_gap: bool) -> Schema:
        """Return the schema of a reply about several criteria."""
        return self._grouped_with_gap if has_gap else self._grouped

    def parse(self, text: str) -> ParsedReply:
        """Parse a reply about one criterion, or raise InvalidReplyError."""
        return self._parsed(one_object(text))

    def parse_group(self, text: str, count: int) -> dict[int, ParsedReply]:
        """Parse a reply about `count` criteria, and return its entries by criterion number.

        An entry that is invalid or given twice is left out. If any number is out of range, all are
        left out: the model may have counted from 0, which would shift every verdict.
        """
        entries = one_object(text).get("verdicts")
        if not isinstance(entries, list):
            raise InvalidReplyError('it has no list called "verdicts"')
        numbered = [e for e in entries if isinstance(e, dict) and type(e.get("criterion")) is int]
        times_given = Counter(entry["criterion"] for entry in numbered)
        if not all(1 <= number <= count for number in times_given):
            return {}
        replies = {}
        for entry in numbered:
            try:
                if times_given[entry["criterion"]] == 1:
                    replies[entry["criterion"]] = self._parsed(entry)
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

    def _group(self, most: int, last: dict[str, Any]) -> Schema:
        number = {"criterion": {"type": "integer"}}
        bounded = {"type": "array", "items": self._bounded(number, last), "maxItems": most}
        return Schema(
            portable=object_schema(
                verdicts={"type": "array", "items": self._portable(number, {}, last)}
            ),
            bounded=object_schema(verdicts=bounded),
        )

    def _portable(
        self, first: dict[str, Any], after_reasons: dict[str, Any], last: dict[str, Any]
    ) -> dict[str, Any]:
        """Build the schema for hosted models.

        Extra fields go at the start (`first`), after the explanation (`after_reasons`) and at the
        end (`last`).
        """
        return object_schema(
            **first,
            evidence={"type": "array", "items": object_schema(file=_STRING, quote=_STRING)},
            explanation=_STRING,
            **after_reasons,
            verdict={**_STRING, "enum": self._answers},
            **last,
        )

    def _bounded(
        self, first: dict[str, Any], last: dict[str, Any], *, quote_any: bool = False
    ) -> dict[str, Any]:
        """Build the schema for a small model on a CPU, where every token takes time.

        The verdict comes first, because such a model talks itself into a pass if it explains first.
        Only a pass or a partial may have a quote, because for a fail it quotes at random.
        """
        cited = object_schema(
            file={**_STRING, "maxLength": 80}, quote={**_STRING, "maxLength": 120}
        )
        sentence = {**_STRING, "pattern": _ABOUT_THE_WORK}
        with_credit = [answer for answer in self._answers if answer in ("pass", "partial")]
        without = [answer for answer in self._answers if answer not in with_credit]
        quotes = {"type": "array", "items": cited, "maxItems": 1}
        if quote_any:
            verdict = {"enum": self._answers}
            return object_schema(
                **first, verdict=verdict, evidence=quotes, explanation=sentence, **last
            )
        return {
            "anyOf": [
                object_schema(
                    **first,
                    verdict={"enum": answers},
                    evidence=evidence,
                    explanation=sentence,
                    **last,
                )
                for answers, evidence in ((with_credit, quotes), (without, {"const": []}))
            ]
        }


def object_schema(**properties: Any) -> dict[str, Any]:
    """Return the JSON Schema of an object that has exactly these properties."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def one_object(text: str) -> dict[str, Any]:
    """Return the JSON object in a reply, which may follow thinking or be in a code fence."""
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
    """Yield each suffix of the text that could be the answer, skipping thinking blocks."""
    opened = _thinking_at_start(text)
    if not opened:
        yield text
    for end in islice(_THINKING_ENDS.finditer(text), 20):
        if opened in (None, end[1].lower()):  # some chat templates open the block in the prompt
            rest = text[end.end() :].strip()
            opened = _thinking_at_start(rest)
            if not opened:
                yield rest


def _thinking_at_start(text: str) -> str | None:
    tag = _THINKING_STARTS.search(text.partition("{")[0])
    return tag[1].lower() if tag else None


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len({key.strip().lower() for key, _ in pairs}) < len(pairs):
        raise InvalidReplyError("it gives the same key twice")
    return dict(pairs)
