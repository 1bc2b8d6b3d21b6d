"""Order scenarios for random sampling, and compare a sample with a run's other results."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import takewhile

from judge.core.errors import InputError
from judge.core.text import digest, plural, some_of
from judge.core.verdict import Verdict
from judge.results.folder import SAMPLE_FOLDER, ResultsFolder
from judge.results.looks import FIRST_ROUND
from judge.results.spool import VerdictLog
from judge.results.summary import Summary


def place_in_order(scenario: str, seed: int) -> str:
    """Return the key that sorts scenarios into a random order.

    It depends on no other scenario, so two runs that share scenarios sample the same ones.
    """
    return digest(str(seed), scenario)


def in_sample_order(scenarios: Iterable[str], seed: int) -> list[str]:
    """Return the scenarios in the order in which a sample takes them."""
    return sorted(set(scenarios), key=lambda scenario: place_in_order(scenario, seed))


def count_complete(log: VerdictLog, seed: int) -> int:
    """Count the scenarios, in the sample's order, before the first that has an unsent call.

    Later scenarios don't count even if they are complete, since that could be because they were
    cheap or cached. A call that was sent and failed leaves its scenario complete, with a range as
    its score. So does a call that costs more than the whole cost cap, provided that a later
    scenario is complete.
    """
    unsent: dict[str | None, set[str]] = defaultdict(set)
    for name, verdicts in log.items():
        for verdict in verdicts:
            unsent[verdict.error_kind].add(name.scenario)
    order = in_sample_order((name.scenario for name in log), seed)
    complete = list(takewhile(lambda scenario: scenario not in unsent["not_sent"], order))
    while complete and complete[-1] in unsent["too_dear"]:
        complete.pop()
    return len(complete)


def is_fuller(earlier: VerdictLog, sample: VerdictLog) -> bool:
    """Return whether `earlier` has answers on more of some agent's work than `sample` has.

    Each submission counts by the fraction of its verdicts that are not errors, so adding or
    removing a criterion changes nothing. An agent that is not in the sample is compared with the
    sampled agent that has the most answers.
    """
    then, now = defaultdict[str, Fraction](Fraction), defaultdict[str, Fraction](Fraction)
    shares = {name: _share_answered(verdicts) for name, verdicts in earlier.items()}
    for name, share in shares.items():
        then[name.agent] += share
    for name, verdicts in sample.items():  # where it failed, the earlier answers would be kept
        now[name.agent] += max(_share_answered(verdicts), shares.get(name, Fraction()))
    most = max(now.values(), default=Fraction())
    return any(answered > now.get(agent, most) for agent, answered in then.items())


def _share_answered(verdicts: Sequence[Verdict]) -> Fraction:
    return Fraction(sum(verdict.status != "error" for verdict in verdicts), len(verdicts) or 1)


def about_newer_work(folder: ResultsFolder, summary: Summary, log: VerdictLog) -> str | None:
    """Return a warning if a later sample, stored in a subfolder, shows that the work changed."""
    agents = {name.agent for name in log}
    for path in sorted(folder.path.glob(f"{SAMPLE_FOLDER}-*")):
        aside = ResultsFolder(path)
        with suppress(InputError), aside.reading():
            later = aside.read_summary()
            if not later.dates or (summary.dates and later.dates[1] <= summary.dates[1]):
                continue
            changed = [
                name
                for name, verdicts in aside.read_verdicts(later).items()
                if name.agent not in agents or (name in log and _differ(log[name], verdicts))
            ]
            if changed:
                return (
                    "These scores are out of date: the work or the rubric has changed for "
                    f"{some_of([str(name) for name in changed], 3)}. To read the later sample, "
                    f"give {path} as the run. To replace these scores, judge the whole run."
                )
    return None


def _differ(then: Sequence[Verdict], now: Sequence[Verdict]) -> bool:
    """Return whether a submission's work or criteria changed, ignoring the judge's answers."""
    has_questions = all(verdict.question for verdict in (*then, *now))
    before, after = (
        {(v.criterion, v.max_score, v.required, v.question if has_questions else v.hash) for v in x}
        for x in (then, now)
    )
    return before != after


def about_sample(summary: Summary) -> str | None:
    """Return a note that the results are a sample or were judged in rounds, or None if neither."""
    how = None
    if (plan := summary.until_decided) and plan.limit > FIRST_ROUND:  # else there is only one look
        how = f"in {plural(plan.rounds, 'round')}, and the intervals allow for a look after each."
    if not (sample := summary.sample):
        return None
    if not summary.is_sample:
        return how and f"All {plural(sample.of, 'scenario')} were reached {how}"
    size, seed = sample_size(summary), f"(seed {sample.seed})"
    if not how:
        return f"This is a random sample: {size} {seed}."
    if summary.fewest_sampled == summary.sampled:
        return f"This is a random sample: {size} {seed}. It was judged {how}"
    return (
        f"This is a random sample: {size} for each agent {seed}. It was judged {how} "
        "Agents are ranked and compared on the scenarios that they share."
    )


def sample_size(summary: Summary) -> str:
    """Return how many scenarios a sample holds for each agent, as in "20 to 40 of 90 scenarios"."""
    assert summary.sample is not None
    sizes = dict.fromkeys(f"{size:,}" for size in (summary.fewest_sampled, summary.sampled))
    return f"{' to '.join(sizes)} of {plural(summary.sample.of, 'scenario')}"
