"""`Judge`: score outputs from Python, one at a time or as a stream."""

import asyncio
import threading
import weakref
from collections.abc import AsyncGenerator, AsyncIterable, Coroutine, Iterable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import aclosing
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack
from urllib.parse import urlsplit

from judge.api.graded import Graded
from judge.api.items import Extras, Item, Output, RubricLike, to_submission, to_submissions
from judge.api.options import JudgeOptions, PathLike, settings_from
from judge.api.rewards import Reward
from judge.api.run_notices import FileNotices, about_unresolved
from judge.core.errors import InputError
from judge.core.notices import Listener
from judge.core.submission import Submission
from judge.engine.dry_run import confirm_embedded, offline_run
from judge.engine.event_loop import BackgroundLoop
from judge.engine.grading_run import GradingRun, Judged
from judge.engine.live import LiveEngine
from judge.engine.setup import Setup, about_probability
from judge.engine.streaming import each, stream
from judge.formats.records import values_in
from judge.llm.calls import Provider
from judge.llm.ledger import add_costs
from judge.llm.models import Key, Model, connect
from judge.llm.replay import Replay
from judge.results.summary import Calls
from judge.rubrics.remarks import RubricRemarks
from judge.sources.in_memory import make_rubric

T = TypeVar("T")

CLOSED = "This Judge is closed. Make another."


class Judge:
    """Scores outputs against rubrics, with one rate limiter, budget and cache for all its calls.

    Any number of threads and event loops may share one `Judge`. It takes the settings of
    config.yaml as keywords, and reads no such file unless `config` names one. It writes only to the
    cache, which `cache=False` turns off. `replay` names a file of recorded replies to use. With
    `record=True`, new replies are added to that file.

    >>> import judge
    >>> with judge.Judge(model="openai", max_cost=5) as j:
    ...     j.score("It is Paris.", ["Names Paris"], task="What is France's capital?").score
    100.0
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        cache: bool = True,
        replay: PathLike | None = None,
        **options: Unpack[JudgeOptions],
    ) -> None:
        record = options.get("record", False)
        if record and replay is None:
            raise InputError("record=True needs a file to record in. Give one as replay=.")
        settings = settings_from(options, near=None, model=model)
        self._keywords: dict[str, Any] = {
            **{name: getattr(settings, name) for name in settings.model_fields_set},
            "cache": cache,
            "replay": replay and Path(replay).absolute(),
            "record": record,
            "offline": options.get("offline", False),
        }
        self._listener = options.get("listener") or Listener()
        self._setup = Setup.open(
            settings,
            prompts=settings.prompts,
            replay=Replay(Path(replay) if replay else None, record=record),
            offline=options.get("offline", False),
            cache=cache,
        )
        for note in about_probability(self._setup, None):
            self._listener.note(note)
        self._engine = LiveEngine(self._setup, self._listener, partial(_connect, self._listener))
        self._lock, self._closed = threading.Lock(), False
        self._gradings: set[asyncio.Task[list[Graded]]] = set()
        self._caveat = self._setup.judges.caveat
        self._remarks = RubricRemarks()
        self._loop = BackgroundLoop(partial(_shut_down, self._engine))
        weakref.finalize(self, self._loop.stop)

    def score(self, output: Output, rubric: RubricLike, **extras: Unpack[Extras]) -> Graded:
        """Score one output. A `str` is the text itself; for a file or a folder, give a `Path`.

        A call that fails raises nothing: the score becomes a range, and the next `score` tries
        again.

        >>> import judge
        >>> graded = judge.Judge("openai").score({"a.py": "def add(a, b): ..."}, ["Defines add"])
        >>> graded.score_min, graded.score_max
        (100.0, 100.0)
        """
        item = {"output": output, "rubric": rubric, **extras}
        return _wait(self._submit(self._grade_one(self._submission(item))))

    async def ascore(self, output: Output, rubric: RubricLike, **extras: Unpack[Extras]) -> Graded:
        """Do what `score` does, without blocking the event loop.

        >>> import asyncio, judge
        >>> asyncio.run(judge.Judge("openai").ascore("It is Paris.", ["Names Paris"])).score
        100.0
        """
        item = {"output": output, "rubric": rubric, **extras}
        submission = await asyncio.to_thread(self._submission, item)
        return await self._await(self._grade_one(submission))

    def score_many(self, items: Iterable[Item]) -> list[Graded]:
        """Score items concurrently, and return the results in order.

        If any item is invalid, nothing is sent.

        >>> import judge
        >>> items = [{"output": text, "rubric": ["Is polite"]} for text in ("Hello.", "")]
        >>> [graded.score for graded in judge.Judge("openai").score_many(items)]
        [100.0, 0.0]
        """
        submissions = to_submissions(items, self._setup.rules, self._setup.settings.base)
        return _wait(self._submit(self._grade_many(submissions)))

    async def stream(
        self, items: Iterable[Item] | AsyncIterable[Item], *, ordered: bool = True
    ) -> AsyncGenerator[Graded, None]:
        """Score items as the results are consumed, so that there may be any number of them.

        With `ordered=False`, each result is yielded as soon as it is ready, and its `id` identifies
        the item.

        >>> import asyncio, judge
        >>> async def main():
        ...     items = ({"output": f"Try {n}.", "rubric": ["Is short"]} for n in range(2))
        ...     async for graded in judge.Judge("openai").stream(items):
        ...         print(graded.id.scenario, graded.score)
        >>> asyncio.run(main())
        1 100.0
        2 100.0
        """
        run = await self._await(self._new_run())

        async def submissions() -> AsyncGenerator[Submission, None]:
            """Copy each item before taking the next, since a caller may reuse one dict."""
            number = 0
            async for item in each(items):
                number += 1
                yield await asyncio.to_thread(self._submission, item, number)

        async def grade(submission: Submission) -> Graded:
            return await self._await(self._grade_one(submission, run))

        results = stream(submissions(), grade, self._engine.gate.width, ordered=ordered)
        async with aclosing(results):
            async for graded in results:
                yield graded

    def reward(self, rubric: RubricLike | None = None) -> Reward:
        """Return a reward function for TRL, verl or verifiers.

        If `rubric` is None, each row's own rubric is used.

        >>> import judge
        >>> reward = judge.Judge("openai").reward(["Names Paris"])
        >>> reward(prompts=["France's capital?"] * 2, completions=["It is Paris.", ""])
        [1.0, 0.0]
        """
        shared = None if rubric is None else make_rubric(rubric, self._setup.rules)
        return Reward(self, shared)

    @property
    def name(self) -> str:
        """The judge's name, as it appears in results."""
        return self._setup.judges.name

    @property
    def calls(self) -> Calls:
        """The numbers of calls that have been sent, found in the cache and replayed so far."""
        return Calls.total(self._engine.accounts.values())

    @property
    def cost_usd(self) -> float | None:
        """The cost so far in US dollars, or None if the model's price is unknown."""
        return add_costs(*(account.cost for account in self._engine.accounts.values()))

    def close(self) -> None:
        """Stop the work in progress and close the connections. This is also done at exit."""
        with self._lock:
            self._closed = True
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the settings, which name the API key's variable but never hold the key."""
        settings = self._setup.settings
        for url in _urls_in(settings.model_dump()):
            if urlsplit(url).password or urlsplit(url).username or urlsplit(url).query:
                raise InputError(
                    "A Judge whose base_url holds a password or a query can't be pickled, as that "
                    "may be a key. Put the key in a variable, and name it in api_key_env."
                )
        return partial(type(self), **self._keywords), ()

    def __repr__(self) -> str:
        return f"<Judge {self.name}>"

    def _submission(self, item: Any, number: int | None = None) -> Submission:
        return to_submission(item, number, self._setup.rules, self._setup.settings.base)

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Start `work` on this judge's own event loop, which runs in a background thread."""
        if self._loop.is_forked:
            work.close()
            raise InputError("A Judge can't be used across a fork. Make one in each process.")
        with self._lock:
            if self._closed:
                work.close()
                raise InputError(CLOSED)
            return self._loop.submit(work)

    async def _await(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` on this judge's event loop, and await it from the caller's loop."""
        try:
            return await asyncio.wrap_future(self._submit(work))
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if self._closed and caller and not caller.cancelling():
                raise InputError(CLOSED) from None
            raise

    async def _new_run(self) -> GradingRun:
        if self._setup.store.offline:
            return offline_run(self._setup, self._engine.accounts)
        return self._engine.new_run()

    async def _grade_one(self, submission: Submission, run: GradingRun | None = None) -> Graded:
        (graded,) = await self._grade_many([submission], run)
        return graded

    async def _grade_many(
        self, submissions: Sequence[Submission], run: GradingRun | None = None
    ) -> list[Graded]:
        """Grade submissions. If the caller cancels, calls in flight finish, but no more start."""
        run = run or await self._new_run()
        grading = asyncio.create_task(self._grade(submissions, run))
        # The loop holds tasks weakly, so an abandoned one needs a reference to stay alive.
        self._gradings.add(grading)
        grading.add_done_callback(self._gradings.discard)
        try:
            return await asyncio.shield(grading)
        except asyncio.CancelledError:
            run.abandon()
            raise

    async def _grade(self, submissions: Sequence[Submission], run: GradingRun) -> list[Graded]:
        for submission in submissions:
            self._remarks.add(submission.id.scenario, submission.rubric)
        self._remarks.tell(self._listener)
        notices, settings = FileNotices(), self._setup.settings

        async def grade(numbered: tuple[int, Submission]) -> tuple[int, Judged]:
            return numbered[0], await run.grade(numbered[1])

        graded = {}
        wanted = takewhile(lambda _: not run.abandoned, enumerate(submissions))
        results = stream(wanted, grade, self._engine.gate.width, ordered=False)
        async with aclosing(results):
            async for number, judged in results:
                notices.add(judged)
                metric = settings.metric_for(judged.submission.rubric)
                graded[number] = Graded.of(judged.verdicts, settings.floor, metric)
        in_order = [graded[number] for number in sorted(graded)]
        if not run.abandoned:
            self._report(in_order, notices, run.stopped)
        self._setup.store.replay.save_additions()
        return in_order

    def _report(self, graded: list[Graded], notices: FileNotices, stopped: str | None) -> None:
        verdicts = [verdict for one in graded for verdict in one.verdicts]
        if self._caveat and any(v.decided_by == "model" and v.verdict for v in verdicts):
            self._listener.warn(self._caveat)
            self._caveat = None
        errors = [verdict for verdict in verdicts if verdict.status == "error"]
        for notice in (*notices, *about_unresolved(errors, stopped if errors else None)):
            self._listener.warn(notice)


def _urls_in(settings: dict[str, Any]) -> list[str]:
    return [value for value in values_in(settings) if value.startswith(("http://", "https://"))]


def _wait(future: Future[T]) -> T:
    try:
        return future.result()
    except CancelledError:
        raise InputError(CLOSED) from None
    finally:
        future.cancel()  # so that nothing more is paid for after Ctrl-C


def _connect(listener: Listener, model: Model, key: Key) -> Provider:
    if model.is_local:
        confirm_embedded(model, listener)
    return connect(model, key)


async def _shut_down(engine: LiveEngine) -> None:
    await engine.close()
    engine.setup.close()
