"""Choose what a batch judges, and in what order: everything, a sample, or rounds until decided."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from math import isfinite
from typing import Any

from judge.api.options import SampleOptions, ScoringOptions
from judge.api.session import Session
from judge.core.errors import InputError, check_names
from judge.core.submission import Submission, SubmissionId
from judge.core.text import plural
from judge.results.compare.comparison import MOST_AGENTS_IN_ALL_PAIRS
from judge.results.looks import round_sizes
from judge.results.run_results import BASELINE_NAMES, Results
from judge.results.samples import in_sample_order
from judge.results.spool import Spool
from judge.results.summary import Sample, UntilDecided
from judge.results.unsampled import Unsampled

DEFAULT_MARGIN = 3.0


@dataclass(frozen=True)
class SubmissionGroup:
    """A group of submissions that are judged together. It can be iterated more than once."""

    read: Callable[[], Iterator[Submission]]
    title: str
    submissions: int
    verdicts: int

    def __iter__(self) -> Iterator[Submission]:
        return self.read()


class BatchPlan:
    """Splits a batch's work into parts. Each scenario in a part has all of its trials."""

    def __init__(self, session: Session, options: ScoringOptions) -> None:
        self._session, self._work = session, session.work
        has_budget = session.setup.settings.max_cost is not None
        _check(options, has_budget)
        self.seed, margin = options.get("seed") or 0, options.get("margin")
        self.margin = None
        """The score difference that is too small to matter, or None without `until_decided`."""
        if options.get("until_decided"):
            self.margin = DEFAULT_MARGIN if margin is None else float(margin)
        self.is_random = bool(options.get("sample") or options.get("until_decided") or has_budget)
        """Whether scenarios are judged in the seeded random order, instead of the source's."""
        self._sizes = self._work.sizes() if self.is_random else {}
        order = in_sample_order((name.scenario for name in self._sizes), self.seed)
        self._order, self._of = order[: options.get("sample")], len(order)
        self._reached = dict.fromkeys(sorted({name.agent for name in self._sizes}), 0)
        """How many scenarios have been scheduled so far for each agent."""
        self._rounds = 0
        self._criteria: dict[SubmissionId, tuple[str, ...]] = {}
        """The names of each submission's criteria, which are noted as the source is read."""
        if self.margin is not None:
            self._check_agents(options.get("baseline"))

    @property
    def is_sample(self) -> bool:
        """Whether some of the work may be left unjudged on purpose."""
        return self.margin is not None or len(self._order) < self._of

    @property
    def most(self) -> Sample | None:
        """The largest sample that could be taken, or None if the whole run is to be judged."""
        if not self.is_sample:
            return None
        return Sample(scenarios=len(self._order), of=self._of, seed=self.seed)

    @property
    def taken(self) -> int:
        """How many scenarios have been scheduled so far, for the agent that has the most."""
        return len(self._order) if self.margin is None else max(self._reached.values())

    def rest(self) -> SubmissionGroup:
        """Return all the work that could still be judged, as one part."""
        if self.is_random:
            return self._part("Judging", len(self._order), self._reached)
        work = self._work
        return SubmissionGroup(work.__iter__, "Judging", work.submissions, work.verdicts)

    def parts(
        self, so_far: Callable[[], Results], tell: Callable[[str], None] = lambda _: None
    ) -> Iterator[SubmissionGroup]:
        """Yield the parts to judge, starting again from the first.

        `so_far` returns the results so far, which must include a part before the next is requested.
        """
        self._reached, self._rounds = dict.fromkeys(self._reached, 0), 0
        if self.margin is None:
            yield self.rest()
            return
        active: Collection[str] = self._reached.keys()
        errors = 0
        for self._rounds, size in enumerate(round_sizes(len(self._order)), 1):  # noqa: B020
            part = self._part(f"Round {self._rounds}", size, active)
            self._reached |= dict.fromkeys(active, size)
            yield part
            results = so_far()
            if results.errors - errors > part.verdicts / 2:
                return tell(f"{part.title}: most of its verdicts failed, so no round follows.")
            pairs, errors = results.comparison().pairs, results.errors
            undecided = [pair for pair in pairs if not (pair.significant or pair.within_margin)]
            tell(
                f"{part.title}: {plural(len(active), 'agent')} on {plural(size, 'scenario')}; "
                f"{len(pairs) - len(undecided):,} of {plural(len(pairs), 'pair')} decided."
            )
            if not (active := {agent for pair in undecided for agent in (pair.a, pair.b)}):
                return

    def summary_fields(self) -> dict[str, Any]:
        """Return the fields of summary.json that describe the sample so far."""
        if not self.is_sample:
            return {}
        rounds = None
        if self.margin is not None:
            rounds = UntilDecided(
                margin=self.margin,
                rounds=self._rounds,
                fewest_scenarios=min(self._reached.values()),
                limit=len(self._order),
            )
        sample = Sample(scenarios=self.taken, of=self._of, seed=self.seed)
        return {"sample": sample, "until_decided": rounds}

    def unsampled(self, judged: Container[SubmissionId]) -> Unsampled:
        """Return a record of the submissions that are not in `judged`."""
        rest = {name: own for name, own in self._criteria.items() if name not in judged}
        return Unsampled.of(rest, self._work.agents, self._work.scenarios)

    def _part(self, title: str, size: int, agents: Collection[str]) -> SubmissionGroup:
        """Return the work that `agents` still need in order to cover the first `size` scenarios."""
        names = [
            name
            for number, scenario in enumerate(self._order[:size])
            for name in self._by_scenario[scenario]
            if name.agent in agents and number >= self._reached[name.agent]
        ]
        verdicts = sum(self._sizes[name] for name in names)
        submissions = sum(map(self._work.has, names))
        return SubmissionGroup(lambda: self._spooled.read(names), title, submissions, verdicts)

    @cached_property
    def _by_scenario(self) -> dict[str, list[SubmissionId]]:
        names = defaultdict(list)
        for name in sorted(self._sizes):
            names[name.scenario].append(name)
        return names

    @cached_property
    def _spooled(self) -> "_SpooledWork":
        return _SpooledWork(self._read_source())

    def _read_source(self) -> Iterator[Submission]:
        """Yield the chosen scenarios' submissions.

        When sampling, also record the criterion names of every submission, chosen or not.
        """
        chosen, shared = set(self._order), dict[tuple[str, ...], tuple[str, ...]]()
        for submission in self._work:
            if self.is_sample:
                names = tuple(criterion.name for criterion in submission.rubric.criteria)
                self._criteria[submission.id] = shared.setdefault(names, names)
            if submission.id.scenario in chosen:
                yield submission

    def _check_agents(self, named_baseline: str | None) -> None:
        agents, baseline = self._reached, self._session.setup.settings.baseline
        # Without its baseline, the run would pay to order every pair.
        check_names("agent", [named_baseline] if named_baseline else [], agents)
        if len(agents) < 2:
            raise InputError(
                "--until-decided compares agents, and there is only one. To estimate its score "
                "from part of the run, use --sample N."
            )
        has_baseline = any(name in agents for name in ([baseline] if baseline else BASELINE_NAMES))
        if len(agents) > MOST_AGENTS_IN_ALL_PAIRS and not has_baseline:
            raise InputError(
                f"--until-decided compares all pairs of at most {MOST_AGENTS_IN_ALL_PAIRS} agents. "
                "Name a --baseline, or choose some with --agent."
            )


def _check(options: SampleOptions, has_budget: bool) -> None:
    sample, seed, margin = options.get("sample"), options.get("seed"), options.get("margin")
    if sample is not None and (type(sample) is not int or sample < 1):
        raise InputError(f"--sample {sample}: give a whole number of scenarios, from 1.")
    if seed is not None and type(seed) is not int:
        raise InputError(f"--seed {seed}: give a whole number.")
    if seed is not None and not (sample or options.get("until_decided") or has_budget):
        raise InputError("--seed goes with --sample, --until-decided or --max-cost.")
    if margin is not None and not options.get("until_decided"):
        raise InputError("--margin goes with --until-decided.")
    if margin is not None and not (
        isinstance(margin, int | float) and isfinite(margin) and 0 <= margin < 100
    ):
        raise InputError(f"--margin {margin}: give a number of points, from 0 and below 100.")


class _SpooledWork:
    """Submissions in a temporary file, to be read in any order.

    A source can only be read from its start, and may not fit in memory.
    """

    def __init__(self, submissions: Iterable[Submission]) -> None:
        self._submissions, self._rubrics = Spool(), Spool()
        first_with: dict[bytes, SubmissionId] = {}
        for submission in submissions:
            # A rubric includes its task's files, so identical rubrics are written only once.
            rubric, name = pickle.dumps(submission.rubric), submission.id
            if (owner := first_with.setdefault(sha256(rubric).digest(), name)) == name:
                self._rubrics[name] = rubric
            self._submissions[name] = pickle.dumps((owner, vars(submission) | {"rubric": None}))

    def read(self, names: Iterable[SubmissionId]) -> Iterator[Submission]:
        """Yield the named submissions, skipping any that were no longer in the source."""
        last, rubric = None, None
        for name in filter(self._submissions.__contains__, names):
            owner, fields = pickle.loads(self._submissions[name])
            if owner != last:
                last, rubric = owner, pickle.loads(self._rubrics[owner])
            yield Submission(**fields | {"rubric": rubric})
