"""Have a model name themes from a sample of the point losses, and assign each loss to one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from judge.core.errors import JudgeError
from judge.core.text import byte_size, digest, short_name, well_formed
from judge.engine.grading_run import GradingRun, Outcome, Progress
from judge.engine.streaming import stream
from judge.features.why.losses import MOST_REASON_CHARACTERS, Loss
from judge.features.why.themes import MOST_THEMES, OTHER
from judge.grading.asker import failure
from judge.grading.prompts import Template
from judge.grading.replies import object_schema, one_object
from judge.llm.calls import BYTES_PER_TOKEN, Fault, Prefix, Reply, Request, Schema
from judge.llm.client import InvalidReplyError
from judge.llm.models import Model

MOST_SAMPLED = 150
MOST_IN_A_CALL = 25

_STAND_INS = [f"A theme that is yet to be named, number {n}" for n in range(MOST_THEMES)]
_NUMBER = re.compile(r"\d{1,9}")


class Sorting:
    """Asks a model to sort losses into themes, and holds the results."""

    def __init__(self, losses: Sequence[Loss], model: Model, template: Template) -> None:
        self._model, self._template = model, template
        self._lines = list(map(_line, losses))
        # Sorting by hash mixes the agents, and makes the first lines a random sample.
        self._distinct = sorted(set(self._lines), key=digest)
        self._titles: dict[str, str | None] = {}
        self._failures: dict[str, str] = {}

    @property
    def size(self) -> int:
        """The number of losses to ask about. Losses with identical text count once."""
        return len(self._distinct)

    @property
    def titles(self) -> list[str | None]:
        """The title of each loss's theme, or None for a loss that has no theme."""
        return [self._titles.get(line) for line in self._lines]

    @property
    def failures(self) -> Counter[str]:
        """The number of losses that were not assigned to a theme, counted by error message."""
        return Counter(self._failures[line] for line in self._lines if line in self._failures)

    async def run(self, run: GradingRun, progress: Progress | None = None) -> Outcome:
        """Make the calls. This replaces the results of any earlier run, such as a dry run."""
        self._titles, self._failures = {}, {}
        if not self._distinct:
            return run.outcome
        client = run.clients[self._model]
        titles = await client.ask(
            self._request(next(self._groups_of_lines(MOST_SAMPLED)), []), _parse_titles
        )
        if isinstance(titles, Reply) and titles.fault is not Fault.PENDING:
            raise JudgeError(f"No themes were named. {self._cause(titles)}")
        themes = _STAND_INS if isinstance(titles, Reply) else titles

        async def sort(lines: list[str]) -> None:
            parse = partial(_parse_sorting, items=len(lines), themes=themes)
            found = await client.ask(self._request(lines, themes), parse)
            if isinstance(found, Reply):
                self._failures |= dict.fromkeys(lines, self._cause(found))
            else:
                self._titles.update(zip(lines, found, strict=True))

        calls = stream(self._groups_of_lines(MOST_IN_A_CALL), sort, run.width, ordered=False)
        async with aclosing(calls):
            async for _ in calls:
                if progress:
                    progress(len(self._titles) + len(self._failures))
        return run.outcome

    def _cause(self, reply: Reply) -> str:
        if reply.fault is Fault.NOT_RECORDED:
            return "The reply is not in the cache. Run without --offline."
        return failure(reply, str(self._model)).error or ""

    def _groups_of_lines(self, most: int) -> Iterator[list[str]]:
        """Yield the lines in groups that each fit in one call and have at most `most` lines."""
        room, lines, used = self._model.evidence_tokens * BYTES_PER_TOKEN, list[str](), 0
        for line in self._distinct:
            if lines and (len(lines) == most or used + byte_size(line) > room):
                yield lines
                lines, used = [], 0
            lines.append(line)
            used += byte_size(line)
        yield lines

    def _request(self, lines: list[str], themes: list[str]) -> Request:
        """Build a request to sort the lines into `themes`, or to name themes if none are given."""
        # The fence is a hash of the text that it encloses, so that text can't contain it.
        fence = "===== " + digest(*lines, *themes)[:12]
        text = self._template.render(items=lines, themes=themes, fence=fence, most=MOST_THEMES)
        return Request(
            prefix=Prefix(system="", text=text + "\n\n"),
            question="Sort the items." if themes else "Name the themes.",
            schema=_sorting_schema(len(lines), len(themes)) if themes else _naming_schema(),
            subject={"ask": "themes"},
        )


def _line(loss: Loss) -> str:
    """Describe a loss in one line, which names no agent and gives no weight."""
    wording = " ".join(": ".join(dict.fromkeys(filter(None, loss.wording))).split())
    line = f"{'Has the fault' if loss.is_fault else 'Fell short of'}: "
    line += wording[:MOST_REASON_CHARACTERS]
    return f"{line} | Grader: {loss.reason}" if loss.reason else line


def _naming_schema() -> Schema:
    titles = {"type": "array", "items": {"type": "string"}}
    title = {"type": "string", "pattern": r'^[^\n"\\]{3,80}$'}
    bounded = titles | {"items": title, "minItems": 1, "maxItems": MOST_THEMES}
    return Schema(
        name="themes", portable=object_schema(themes=titles), bounded=object_schema(themes=bounded)
    )


def _sorting_schema(items: int, themes: int) -> Schema:
    theme = {"type": "integer", "enum": list(range(themes + 1))}
    schema = object_schema(**{str(number): theme for number in range(1, items + 1)})
    return Schema(name="sorted", portable=schema, bounded=schema)


def _parse_titles(text: str) -> list[str]:
    given = one_object(text).get("themes")
    if not isinstance(given, list) or not all(isinstance(title, str) for title in given):
        raise InvalidReplyError('it has no list of titles called "themes"')
    tidy = (short_name(" ".join(well_formed(title).split()).rstrip(".")) for title in given)
    titles = {title.casefold(): title for title in tidy if title.casefold() not in ("", OTHER)}
    if not titles:
        raise InvalidReplyError("it names no theme")
    return list(titles.values())[:MOST_THEMES]


def _parse_sorting(text: str, items: int, themes: list[str]) -> list[str | None]:
    """Return each item's theme title or None. Reject a skipped item or an unknown theme."""
    given: dict[str, Any] = one_object(text)
    titles = []
    for item in range(1, items + 1):
        number = str(given.get(str(item)))
        if not _NUMBER.fullmatch(number) or int(number) > len(themes):
            raise InvalidReplyError(f"item {item} needs a theme's number, from 0 to {len(themes)}")
        titles.append([None, *themes][int(number)])
    return titles
