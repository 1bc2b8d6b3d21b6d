"""Grade without sending calls, and forecast from that what a real run would send and cost."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from judge.core.errors import InputError
from judge.core.estimate import Estimate
from judge.core.notices import Listener
from judge.core.submission import Submission
from judge.core.text import duration, plural
from judge.engine.budget import worst_case
from judge.engine.grading_run import GradingRun, Outcome, Sink
from judge.engine.setup import Setup
from judge.engine.streaming import Admission
from judge.llm.batch_jobs import JobBook
from judge.llm.calls import Call, Fault, Reply, Sender, Usage
from judge.llm.client import MAX_ASKS, ReplyStore
from judge.llm.ledger import Account, Halt, Pricing, add_costs
from judge.llm.local import download
from judge.llm.models import Model
from judge.llm.replay import Replay

WIDTH = 2  # one submission is read while the other is worked on

PENDING = Reply(fault=Fault.PENDING, detail="Not sent yet.")

# The default embedded judge on two slow cores; see docs/performance.md.
LOCAL_TOKENS_READ_PER_SECOND = 45
LOCAL_SECONDS_PER_SMALL_CALL = 0.8
LOCAL_SECONDS_PER_REPLY = 9

LONG_RUN_SECONDS = 120


def dry_run(
    setup: Setup, senders: Mapping[Model, Sender], accounts: dict[Model, Account] | None = None
) -> GradingRun:
    """Return a run with no pacing or budget, for senders that answer without calling a model."""
    accounts = accounts or setup.new_accounts()
    return GradingRun(setup, senders, accounts=accounts, halt=Halt(), gate=Admission(WIDTH))


def offline_run(setup: Setup, accounts: dict[Model, Account] | None = None) -> GradingRun:
    """Return a run that uses only the replay and the cache. Any other call is an error."""
    return dry_run(setup, dict.fromkeys(setup.judges.models, _Offline()), accounts)


async def find_first_prompt(setup: Setup, submissions: Iterable[Submission]) -> str | None:
    """Return the first prompt with no stored reply or, if all have one, the first prompt."""
    nothing_kept = ReplyStore(cache=None, replay=Replay(None, record=False), offline=False)
    for store in (setup.store, nothing_kept):
        sender = _FirstCall()
        run = dry_run(replace(setup, store=store), dict.fromkeys(setup.judges.models, sender))
        for submission in submissions:
            await run.grade(submission)
            if call := sender.call:
                prefix = call.request.prefix
                images = "".join(f"{caption}\n" for caption, _ in prefix.shown_images)
                return f"{prefix.system}\n\n{prefix.text}{images}{call.question}".lstrip()
    return None


class _FirstCall:
    call: Call | None = None

    async def send(self, call: Call) -> Reply:
        self.call = self.call or call
        return PENDING


class _Offline:
    async def send(self, call: Call) -> Reply:
        detail = "Not in the replay or the cache. Run without --offline; --record keeps the reply."
        return Reply(fault=Fault.NOT_RECORDED, detail=detail)


@dataclass
class Forecast:
    """The number of calls that would be made, with their tokens and cost."""

    calls: int = 0
    written_replies: int = 0
    """Verdicts to be written out. One reply may hold several; a one-token reply holds none."""
    small_calls: int = 0
    """The calls that go to the embedded judge's small model."""
    input_tokens: int = 0
    fresh_tokens: int = 0
    """Input tokens that will not be read from a prompt cache, apart from the small model's."""
    output_tokens: int = 0
    live_cost: float | None = 0.0
    batch_cost: float | None = 0.0
    worst_batch_cost: float = 0.0
    """The worst-case cost that a batch job reserves under the cost cap for these calls."""

    def add(self, other: "Forecast", times: int = 1) -> None:
        """Add another forecast to this one, `times` times over."""
        self.calls += other.calls * times
        self.written_replies += other.written_replies * times
        self.small_calls += other.small_calls * times
        self.input_tokens += other.input_tokens * times
        self.fresh_tokens += other.fresh_tokens * times
        self.output_tokens += other.output_tokens * times
        self.live_cost = add_costs(self.live_cost, *[other.live_cost] * times)
        self.batch_cost = add_costs(self.batch_cost, *[other.batch_cost] * times)
        self.worst_batch_cost += other.worst_batch_cost * times

    def sources_of(self, model: Model) -> list[str]:
        """Return the sources of the embedded models' weights that these calls need."""
        calls = {model.small_source: self.small_calls, model.source: self.calls - self.small_calls}
        return [source for source, count in calls.items() if source and count]


@dataclass(frozen=True, kw_only=True)
class Forecasts:
    """A dry run's lower and upper forecasts for each judge."""

    outcome: Outcome
    least: dict[Model, Forecast]
    """The calls that are certain to be made."""
    most: dict[Model, Forecast]
    """The calls in `least`, plus those that depend on what earlier replies say."""
    with_reasks: Forecast
    """`most`, if every reply had to be asked for again as often as is allowed."""
    in_jobs: int
    """The number of calls left out of the forecasts because a batch job already has them."""

    @property
    def local_seconds(self) -> float:
        """Roughly how long the embedded judge's calls would take, at the most."""
        return sum(
            f.fresh_tokens / LOCAL_TOKENS_READ_PER_SECOND
            + f.small_calls * LOCAL_SECONDS_PER_SMALL_CALL
            + f.written_replies * LOCAL_SECONDS_PER_REPLY
            for model, f in self.most.items()
            if model.is_local
        )


async def forecast(
    setup: Setup, submissions: Iterable[Submission], sink: Sink | None = None
) -> Forecasts:
    """Forecast the calls that grading these submissions would send."""
    return await forecast_of(setup, lambda run: run.grade_all(submissions, sink))


async def forecast_of(
    setup: Setup, job: Callable[[GradingRun], Awaitable[Outcome]], counted: set[str] | None = None
) -> Forecasts:
    """Forecast the calls that `job` makes, by giving it a run that sends nothing.

    `counted` holds the ids of the calls already counted. Pass the same set to several forecasts to
    count each call only once among them.
    """
    counted = set() if counted is None else counted
    prices, output_tokens = setup.settings.prices, setup.settings.expected_output_tokens
    submitted = JobBook(setup.cache_folder).awaited_keys()
    senders = {
        model: _Forecaster(model, Pricing(model, prices), output_tokens, submitted, counted)
        for model in setup.judges.models
    }
    return Forecasts(
        outcome=await job(dry_run(setup, senders)),
        least={model: sender.least for model, sender in senders.items()},
        most={model: sender.most for model, sender in senders.items()},
        with_reasks=total({model: sender.with_reasks for model, sender in senders.items()}),
        in_jobs=sum(sender.in_jobs for sender in senders.values()),
    )


def total(forecasts: dict[Model, Forecast]) -> Forecast:
    """Add up the judges' forecasts."""
    whole = Forecast()
    for part in forecasts.values():
        whole.add(part)
    return whole


@dataclass
class _Forecaster:
    """A sender that sends nothing, and adds up what the calls would use."""

    model: Model
    pricing: Pricing
    output_tokens: int
    submitted: set[str]
    counted: set[str]
    in_jobs: int = 0
    least: Forecast = field(default_factory=Forecast)
    most: Forecast = field(default_factory=Forecast)
    with_reasks: Forecast = field(default_factory=Forecast)
    _prefixes: set[str] = field(default_factory=set)

    async def send(self, call: Call) -> Reply:
        if call.id in self.counted:
            return PENDING
        self.counted.add(call.id)
        if call.key in self.submitted:
            self.in_jobs += 1
            return PENDING
        prefix = call.request.prefix
        warm = prefix.digest in self._prefixes
        self._prefixes.add(prefix.digest)
        one = self._one(call, warm=warm)
        self.most.add(one)
        if not call.request.speculative:
            self.least.add(one)
        self.with_reasks.add(one)
        self.with_reasks.add(one if warm else self._one(call, warm=True), _most_calls(call) - 1)
        return PENDING

    def _one(self, call: Call, *, warm: bool) -> Forecast:
        """Forecast one call. `warm` says that an earlier call had the same prefix."""
        prefix = call.request.prefix
        tokens, output = call.estimated_tokens, expected_output(call, self.output_tokens)
        shortest = self.model.traits.shortest_cached_prefix
        cached = prefix.estimated_tokens
        if shortest is None or cached < shortest:
            cached = 0
        read, written = (cached, 0) if warm else (0, cached)
        live = Usage(input=tokens, cache_read=read, cache_write=written, output=output)
        uncached = self.pricing.cost(Usage(input=tokens, output=output))
        return Forecast(
            calls=1,
            written_replies=0 if call.request.choices else call.request.answers,
            small_calls=int(call.request.to_small_model),
            input_tokens=tokens,
            fresh_tokens=0 if call.request.to_small_model else tokens - read,
            output_tokens=output,
            live_cost=self.pricing.cost(live),
            batch_cost=None if uncached is None else uncached / 2,
            worst_batch_cost=worst_case(call, self.pricing) / 2,
        )


def expected_output(call: Call, tokens_per_answer: int) -> int:
    """Return how many tokens a call's reply is expected to have."""
    return call.max_tokens if call.request.choices else tokens_per_answer * call.request.answers


def _most_calls(call: Call) -> int:
    """Return the most calls that a request can lead to, if every reply is unusable.

    A criterion may be asked a second time about its quotes, and each criterion of a group may need
    to be asked alone.
    """
    if call.request.choices:
        return 1
    if call.request.subject.get("ask") == "draft":
        return MAX_ASKS
    alone = 2 * MAX_ASKS
    if call.request.subject.get("ask") == "grouped":
        return MAX_ASKS + alone * call.request.answers
    return alone


def to_estimate(
    setup: Setup,
    found: Forecasts,
    *,
    submissions: int,
    verdicts: int,
    without_model: int = 0,
    in_batch: bool = False,
) -> Estimate:
    """Turn forecasts into the `Estimate` that users see."""
    least, most, accounts = total(found.least), total(found.most), found.outcome.accounts.values()
    has_batch_api = all(model.traits.batch_api for model in setup.judges.models)
    return Estimate(
        judge=setup.judges.name,
        submissions=submissions,
        verdicts=verdicts,
        without_model=without_model,
        cached=sum(account.cached for account in accounts),
        replayed=sum(account.replayed for account in accounts),
        calls=most.calls,
        calls_min=least.calls,
        calls_max=found.with_reasks.calls,
        input_tokens=most.input_tokens,
        output_tokens=most.output_tokens,
        cost_usd=most.batch_cost if in_batch else most.live_cost,
        cost_usd_min=least.batch_cost if in_batch else least.live_cost,
        cost_usd_max=found.with_reasks.batch_cost if in_batch else found.with_reasks.live_cost,
        live_cost_usd=most.live_cost,
        batch_cost_usd=most.batch_cost if has_batch_api else None,
        local_seconds=round(found.local_seconds),
        max_cost=setup.settings.max_cost,
    )


def prepare_embedded(forecasts: Forecasts, listener: Listener, *, fetch: bool) -> None:
    """Ask the user to confirm a download or a long run of the embedded judge.

    With `fetch`, also download the models that are certain to be needed.
    """
    needed = {m: f for m, f in forecasts.most.items() if m.is_local and f.calls}
    if not needed:
        return
    for model in needed:
        _refuse_if_retired(model)
    likely = {s for model, most in needed.items() for s in most.sources_of(model)}
    certain = {s for model in needed for s in forecasts.least[model].sources_of(model)}
    notices = _download_notices(certain, likely - certain)
    if notices or forecasts.local_seconds > LONG_RUN_SECONDS:
        how_long = (
            f"{plural(sum(most.calls for most in needed.values()), 'call')} at the most may take "
            f"about {duration(forecasts.local_seconds)} on two cores, and under 6 GB of memory."
        )
        _confirm([*notices, how_long], next(iter(needed)), listener)
    for source in sorted(certain) if fetch else ():  # else Ray's nodes each fetch their own
        if not download.is_ready(source):
            listener.note(f"Fetching and preparing {download.describe(source)}...")
            download.prepare(source)


def confirm_embedded(model: Model, listener: Listener) -> None:
    """Ask the user to confirm the embedded judge's download, for work with no forecast."""
    _refuse_if_retired(model)
    if notices := _download_notices((), filter(None, (model.small_source, model.source))):
        _confirm(notices, model, listener)


def _refuse_if_retired(model: Model) -> None:
    if model.is_retired:
        raise InputError(
            f"The replay lacks some replies, and its judge, {model}, can no longer be run. Judge "
            "everything with today's: add --record, or use --model local:cascade."
        )


def _download_notices(certain: Iterable[str], possible: Iterable[str]) -> list[str]:
    notices = []
    for sources, when in ((certain, "now"), (possible, "when a verdict first needs it")):
        for source in sorted(sources):
            download.require_extra(source)
            if not download.is_ready(source):
                notices.append(
                    f"The embedded judge downloads {download.describe(source)} from Hugging Face "
                    f"{when}."
                )
    return notices


def _confirm(lines: list[str], model: Model, listener: Listener) -> None:
    if not listener.confirm("\n".join(filter(None, [*lines, model.caveat]))):
        raise InputError("Stopped, with nothing fetched or judged.")
