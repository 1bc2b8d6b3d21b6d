"""A reward function for reinforcement learning, which TRL, verl and verifiers can each call."""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from typing import Any, Protocol, Unpack, overload

from judge.api.graded import Graded
from judge.api.items import Extras, Item, Output, RubricLike
from judge.config import Column
from judge.core.errors import InputError
from judge.core.rubric import Rubric
from judge.core.scoring import reward
from judge.formats import chats
from judge.formats.plain_data import plain
from judge.formats.records import mapping
from judge.sources.in_memory import as_text, is_blank
from judge.sources.tables.columns import headings_for

Row = dict[str, Any]


class _Scorer(Protocol):
    def score_many(self, items: Iterable[Item]) -> list[Graded]: ...

    async def ascore(
        self, output: Output, rubric: RubricLike, **extras: Unpack[Extras]
    ) -> Graded: ...


class Reward:
    """A reward function. Give it to TRL or verl as it is, and give `.verifiers` to verifiers.

    It can be pickled. The copy has its own judge, and reads the API key from its environment.

    >>> import judge
    >>> reward = judge.Judge("openai").reward()
    >>> reward(completions=["It is Paris."], rubric=[["Names Paris"]])
    [1.0]
    >>> reward(solution_str="It is Paris.", extra_info={"rubric": ["Names Paris"]})
    1.0
    """

    def __init__(self, judge: _Scorer, rubric: Rubric | None) -> None:
        self.__name__ = "judge"  # trainers log each reward under its function's name
        self._judge, self._rubric = judge, rubric

    @overload
    def __call__(self, *, solution_str: str, **columns: Any) -> float: ...

    @overload
    def __call__(
        self, prompts: Any = None, completions: Any = None, *more: Any, **columns: Any
    ) -> list[float | None]: ...

    def __call__(
        self, prompts: Any = None, completions: Any = None, *more: Any, **columns: Any
    ) -> Any:
        """Return a number from 0 to 1 for one completion, or a list of them for several.

        The keywords say which trainer is calling. Unresolved verdicts earn nothing.
        """
        if len(more) == 2:  # verl's `prime` manager passes its four arguments by position
            return self._rewards([self._verl_item(completions, *more)])[0]
        if completions is not None and not more:
            return self._for_completions(prompts, completions, columns)
        if "solution_str" in columns:
            row = map(columns.get, ("solution_str", "ground_truth", "extra_info"))
            return self._rewards([self._verl_item(*row)])[0]
        if "solution_strs" in columns:
            rows = _rows(
                columns["solution_strs"],
                truth=columns.get("ground_truths"),
                extra=columns.get("extra_infos"),
            )
            items = [self._verl_item(r["output"], r.get("truth"), r.get("extra")) for r in rows]
            return self._rewards(items)
        if "completion" in columns or "trace" in columns:
            return self._rewards([self._verifiers_item(columns)])[0]
        given_keys = ", ".join(columns) or "no other keyword"
        raise InputError(
            f"The reward was called without `completions`, and with {given_keys}. Call it as TRL "
            "does, with prompts and completions; as verl does, with solution_str; or as "
            "verifiers does, with completion or trace."
        )

    @property
    def verifiers(self) -> Callable[..., Awaitable[float]]:
        """The reward as an async function of one rollout, for any version of verifiers."""

        # From 0.4, verifiers calls it as a method, with only the parameters that it names.
        async def judge(*_self: Any, trace: Any = None, **columns: Any) -> float:
            item = self._verifiers_item({**columns, "trace": trace})
            graded = await self._judge.ascore(**item)
            return reward(graded.verdicts, graded.metric)

        return judge

    def _rewards(self, items: Iterable[Any]) -> list[float]:
        return [reward(graded.verdicts, graded.metric) for graded in self._judge.score_many(items)]

    def _for_completions(self, prompts: Any, completions: Any, columns: Row) -> Sequence[Any]:
        """Reward a batch from TRL, or a group of rollouts from verifiers before 0.4."""
        rubrics = None if self._rubric else _column(columns, "rubric")
        if "infos" in columns and "states" in columns:
            rows = _rows(completions, prompt=prompts, answer=columns.get("answers"))
            for row, info, state in zip(rows, columns["infos"], columns["states"], strict=True):
                row |= {**mapping(state.get("input")), "info": info, "completion": row["output"]}
            return self._rewards(map(self._verifiers_item, rows))
        if rubrics is None and not self._rubric:
            raise InputError("The data has no `rubric` column. Add one, or give reward() a rubric.")
        references = _column(columns, "reference")
        items = _rows(completions, rubric=rubrics, task=prompts, reference=references)
        items = [{"rubric": self._rubric, **item} for item in items]
        # A row with no rubric gets None, which TRL ignores. That suits data sets that mix tasks.
        judged = [n for n, item in enumerate(items) if not is_blank(plain(item["rubric"]))]
        rewards = dict(zip(judged, self._rewards(items[n] for n in judged), strict=True))
        return [rewards.get(n) for n in range(len(items))]

    def _verl_item(self, solution: Any, ground_truth: Any, extra_info: Any) -> Row:
        """Convert a verl row to an item.

        verl passes no prompt, so the task comes from `extra_info`.
        """
        extra, truth = mapping(extra_info), plain(ground_truth)
        rubric = self._rubric or plain(_column(extra, "rubric"))
        if is_blank(rubric) and _is_structured(truth):
            rubric, truth = truth, None
        if is_blank(rubric):
            raise _no_rubric("`extra_info`", extra)
        return {
            "output": solution,
            "rubric": rubric,
            "task": _column(extra, "task"),
            "reference": _column(extra, "reference") if is_blank(truth) else as_text(truth),
        }

    def _verifiers_item(self, given: Row) -> Row:
        """Convert a rollout from verifiers to an item.

        Since 0.4, verifiers passes a `trace`. Earlier versions pass separate fields.
        """
        if given.get("trace") is not None:
            given = _fields_of_trace(given["trace"])
        if "completion" not in given:
            raise InputError("The reward was called with neither a `trace` nor a `completion`.")
        row = {**mapping(given.get("info")), **given}
        rubric = self._rubric or plain(_column(row, "rubric"))
        if is_blank(rubric):
            raise _no_rubric("`info`, or the task's data", row)
        answer, completion = plain(row.get("answer")), plain(row["completion"])
        is_unanswered = completion is None or (
            chats.as_chat(completion) and not chats.as_answer(completion)
        )
        return {
            "output": "" if is_unanswered else completion,
            "rubric": rubric,
            "task": row.get("prompt"),
            "reference": _column(row, "reference") if is_blank(answer) else as_text(answer),
        }


def _fields_of_trace(trace: Any) -> Row:
    """Return a trace's task data, with its messages split into `prompt` and `completion`."""
    nodes = trace.nodes
    start = next((n for n, node in enumerate(nodes) if node.sampled), len(nodes))
    messages = [plain(node.message) for node in nodes]
    completion = messages[start:]
    # With sub-agents, the last message to be stored need not be the reply.
    if trace.last_reply and chats.last_answer(completion).strip() != trace.last_reply:
        completion.append({"role": "assistant", "content": trace.last_reply})
    data = plain(trace.task.data)
    return {**data, "prompt": messages[:start] or data.get("prompt"), "completion": completion}


def _rows(completions: Any, **columns: Any) -> list[Row]:
    """Return a row for each completion, with its value from each column that is not None."""
    if isinstance(completions, str | bytes | Mapping):
        raise InputError("completions is one text or message. Give a list of them.")
    rows: list[Row] = [{"output": completion} for completion in completions]
    for key, values in columns.items():
        if values is None:
            continue
        is_list = isinstance(values, Sized) and not isinstance(values, str | Mapping)
        if not is_list or len(values) != len(rows):
            raise InputError(f"Each of the {len(rows)} completions needs its own {key}, in a list.")
        for row, value in zip(rows, values, strict=True):
            row[key] = value
    return rows


def _column(columns: Row, wanted: Column) -> Any:
    """Return the column that has one of the usual names for `wanted`, if there is one."""
    names = headings_for(wanted, [name for name, values in columns.items() if values is not None])
    if len(names) > 1:
        raise InputError(f"The columns {' and '.join(names)} could each be the {wanted}. Keep one.")
    return columns[names[0]] if names else None


def _is_structured(value: Any) -> bool:
    """Tell whether a value is a list or a mapping, or the JSON text of one."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return isinstance(value, list | dict)


def _no_rubric(where: str, row: Row) -> InputError:
    return InputError(
        f"A row has no rubric. Its keys are: {', '.join(map(str, row)) or 'none'}. Put a `rubric` "
        f"in {where}, or give reward() one for all rows."
    )
