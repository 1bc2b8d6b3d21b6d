"""--via batch-api, through the real SDKs."""

import gc
import re

import pytest
from batch_server import EXPIRED, LOST, BatchServer
from loopback import PATIENCE, Says, error, verdict

from judge.engine.batch_rounds import BatchRun
from judge.llm.calls import Prefix

VIA = ("--via", "batch-api")


@pytest.fixture
def batches(project, server, provider):
    project.configure(model=provider, poll_seconds=0.05)
    project.rubric(**{f"c{n}": n + 1 for n in range(5)})
    for agent in "ab":
        project.submit(f"{agent}/s", agent)
    server.answer = lambda asked: verdict(["pass", "fail"][sum(asked.text.encode()) % 2])
    return BatchServer(server)


def test_a_batch_gives_a_live_runs_scores_at_half_the_price_and_fills_its_cache(project, batches):
    live, verdicts = project.batch("--json", "--cache-dir", "other").json, project.verdicts
    ran = project.batch(*VIA, "--json")
    assert (ran.code, project.verdicts, batches.sizes) == (0, verdicts, [10])
    assert (ran.json["calls"]["sent"], ran.json["calls"]["cached"]) == (10, 0)
    assert ran.json["cost_usd"] == pytest.approx(live["cost_usd"] / 2, rel=1e-4)
    assert project.batch("--json").json["calls"]["sent"] == 0


def test_after_kill_9_the_job_is_picked_up_and_not_submitted_again(project, batches):
    project.batch("--cache-dir", "other")
    verdicts, batches.finished = project.verdicts, False
    process = project.start(*VIA)
    assert batches.polled.wait(PATIENCE)
    process.kill()
    process.communicate()
    batches.finished = True
    assert "Picking up batch job job0" in project.batch(*VIA).err
    assert (project.verdicts, batches.sizes) == (verdicts, [10])


def test_jobs_are_split_at_the_limits(project, batches, monkeypatch):
    for api in ("OpenAIBatches", "AnthropicBatches"):
        monkeypatch.setattr(f"judge.llm.providers.batch_apis.{api}.most_requests", 4)
    assert (project.batch(*VIA).code, batches.sizes) == (0, [4, 4, 2])


def test_failed_expired_and_missing_items_are_reported_and_sent_next_time(project, server, batches):
    bad = {"c0": error(500, "It broke"), "c1": EXPIRED, "c2": LOST}
    server.answer = lambda asked: bad.get(asked.criterion) or verdict()
    ran = project.batch(*VIA)
    assert (ran.code, project.summary["verdicts"]) == (3, {"error": 6, "scored": 4})
    assert all(words in ran.err for words in ("It broke", "expired", "no result"))
    bad.clear()
    assert (project.batch(*VIA).code, batches.sizes) == (0, [10, 6])


def test_a_completed_job_with_only_errors_scores_nothing(project, server, batches):
    server.answer = lambda asked: error(400, "Bad request")
    assert project.batch(*VIA).code == 3
    assert project.ranges == {"a": (0, 100), "b": (0, 100)}


def test_repairs_and_escalation_take_further_rounds(project, server, batches, provider):
    def answer(asked):
        if asked.criterion == "c0" and asked.model != "strong":
            return verdict("cannot_assess") if "unusable" in asked.question else Says("?")
        return verdict()

    server.answer = answer
    assert project.batch(*VIA, "--escalate", f"{provider}:strong").code == 0
    assert (batches.sizes, project.ranges["a"]) == ([10, 2, 2], (100, 100))


def test_submit_without_waiting_then_collect(project, batches):
    batches.finished = False
    for _ in range(2):
        assert project.batch(*VIA, "--no-wait", "--json").json == {"jobs": ["job0"]}
    batches.finished = True
    assert "Leaderboard" in project.batch(*VIA, "--no-wait").out
    assert batches.sizes == [10]


def test_a_narrowed_run_does_not_lose_the_rest_of_a_job(project, batches):
    batches.finished = False
    project.batch(*VIA, "--no-wait")
    batches.finished = True
    project.batch(*VIA, "--agent", "a")
    assert (project.batch(*VIA).code, batches.sizes) == (0, [10])


def test_after_cancelling_the_next_run_submits_what_was_left(project, batches):
    batches.finished = False
    project.batch(*VIA, "--no-wait")
    assert project.batch(*VIA, "--cancel", "--json").json == {"jobs": ["job0"]}
    batches.finished = True
    assert (project.batch(*VIA).code, batches.sizes) == (0, [10, 10])


def test_the_cap_holds(project, batches):
    ran = project.batch(*VIA, "--max-cost", 0.0008, "--json")
    assert ran.code == 3
    assert 0 < ran.json["cost_usd"] <= 0.0008


@pytest.fixture
def tight(project, batches, server, provider):
    """120 calls that cost $0.05 each, and whose worst case is $1."""
    prices = {name: {"input": 0, "output": 1000} for name in ("m", "n")}
    project.configure(
        model=f"{provider}:m", prices=prices, max_output_tokens=2000, poll_seconds=0.01
    )
    for number in range(22):
        project.submit(f"agent{number}/s", f"Work {number}")
    server.answer = lambda asked: Says(verdict("fail").text, output=100)
    return project


def to_the_end(project, batches, *flags, wait):
    """Run a batch. Without `wait`, each job is seen open by two commands before it finishes."""
    if wait:
        return project.batch(*VIA, *flags, "--json")
    batches.finished = False
    for number in range(200):
        if number % 2 == 0:
            batches.finished_jobs = set(batches.jobs)
        if "jobs" not in (ran := project.batch(*VIA, *flags, "--no-wait", "--json")).json:
            break
    batches.finished = True
    return ran


@pytest.mark.parametrize("wait", [True, False])
def test_a_tight_cap_takes_three_jobs_and_names_the_cap_that_finishes(tight, batches, wait):
    ran = to_the_end(tight, batches, "--max-cost", 6.5, wait=wait)
    assert (ran.code, batches.sizes) == (3, [6, 6, 5])
    assert tight.summary["verdicts"] == {"error": 103, "scored": 17}
    said = " ".join(ran.err.split())
    assert all(words in said for words in ("103 more calls", "103 verdicts not asked", "$15.45"))
    cap = re.search(r"--max-cost (\d+\.\d+)", ran.json["stopped"])[1]
    assert (cap, tight.batch(*VIA, "--max-cost", cap).code) == ("103.01", 0)
    assert batches.sizes[3:] == [103]


def test_a_tight_cap_is_warned_of_before_any_wait(tight, batches):
    batches.finished = False
    for flag in ("--dry-run", "--no-wait"):
        assert "--max-cost 120.01" in " ".join(tight.batch(*VIA, "--max-cost", 7, flag).err.split())
    for flag in ("--dry-run", "--no-wait"):
        assert "worst case" not in tight.batch(*VIA, "--max-cost", 120.01, flag).err
    assert batches.sizes == [7, 113]


def test_what_fits_after_three_short_rounds_is_sent(tight, batches):
    assert (tight.batch(*VIA, "--max-cost", 35.1).code, batches.sizes) == (0, [35, 33, 31, 21])


@pytest.mark.parametrize("wait", [True, False])
def test_submissions_that_a_tight_cap_began_get_their_repairs(tight, batches, server, wait):
    def answer(asked):
        is_bad = asked.criterion == "c0" and "unusable" not in asked.question
        return Says("?" if is_bad else verdict("fail").text, output=100)

    server.answer = answer
    assert to_the_end(tight, batches, "--max-cost", 11.6, wait=wait).code == 3
    assert batches.sizes == [11, 11, 10, 1]
    assert sum(low == high for low, high in tight.ranges.values()) == 5


def test_a_tight_cap_buys_whole_submissions_from_a_panel(tight, batches, provider):
    prices = {name: {"input": 0, "output": 1000} for name in ("m", "n")}
    panel = [f"{provider}:m", f"{provider}:n"]
    tight.configure(panel=panel, prices=prices, max_output_tokens=2000, poll_seconds=0.01)
    assert tight.batch(*VIA, "--max-cost", 11.2).code == 3
    assert (sum(batches.sizes), tight.summary["verdicts"]["scored"]) == (31, 15)


@pytest.mark.parametrize("provider", ["openai"])
def test_rounds_that_the_queue_cuts_short_are_not_held_against_the_cap(tight, batches):
    batches.queue_takes = 12
    ran = tight.batch(*VIA, "--max-cost", 20, "--json")
    assert (ran.code, ran.json["calls"]["sent"]) == (0, 120)


def test_a_judge_without_a_batch_api_is_refused(simple, server):
    ran = simple.batch(*VIA, "--model", "compatible:m", "--base-url", server.url)
    assert ran.code == 2
    assert "has no Batch API" in ran.err


def test_the_cap_holds_across_submissions_that_do_not_wait(project, batches, server, provider):
    project.configure(model=f"{provider}:m", prices={"m": {"input": 0, "output": 1000}})
    server.answer = lambda asked: Says(verdict().text, output=1000)
    for _ in range(12):
        batches.finished, submitted = False, len(batches.jobs)
        batches.finished_jobs = set(batches.jobs)
        if project.batch(*VIA, "--no-wait", "--max-cost", 3).code == 3:
            break
    assert len(batches.jobs) == submitted > 1
    assert sum(batches.sizes) * 0.5 <= 3


@pytest.mark.parametrize("provider", ["openai"])
def test_what_the_queue_turns_away_is_split_and_sent_in_turn(project, batches):
    batches.queue_takes = 3
    ran = project.batch(*VIA, "--json")
    assert (ran.code, ran.json["calls"]["sent"]) == (0, 10)
    assert sum(size for size in batches.sizes if size <= 3) == 10


@pytest.mark.parametrize("provider", ["openai"])
def test_the_queues_limit_is_remembered_between_runs_that_do_not_wait(project, batches):
    batches.queue_takes, batches.finished = 3, False
    for _ in range(10):
        batches.finished_jobs = set(batches.jobs)
        if "Leaderboard" in project.batch(*VIA, "--no-wait").out:
            break
        assert len(batches.jobs.keys() - batches.finished_jobs) == 1
    assert project.summary["verdicts"] == {"scored": 10}
    assert sum(size > 3 for size in batches.sizes) == 2


@pytest.mark.parametrize("provider", ["openai"])
def test_a_queue_that_takes_nothing_stops_the_run(project, batches):
    batches.queue_takes = 0
    assert "Enqueued" in project.batch(*VIA, "--json").json["stopped"]
    assert batches.sizes.count(1) == 3


def test_calls_whose_results_have_expired_are_sent_again(project, batches, monkeypatch):
    monkeypatch.setattr("judge.llm.batch_jobs.DAYS_KEPT", 0)
    batches.finished = False
    project.batch(*VIA, "--no-wait")
    batches.finished, batches.results_gone = True, {"job0"}
    ran = project.batch(*VIA)
    assert (ran.code, batches.sizes) == (0, [10, 10])
    assert "have expired" in ran.err


def test_a_rounds_prompts_are_not_held_in_memory(project, batches, monkeypatch):
    for number in range(40):
        project.submit(f"agent{number}/s", f"Work {number}")
    held, submit = [], BatchRun._submit

    async def counting(*args):
        gc.collect()
        held.append(sum(type(value) is Prefix for value in gc.get_objects()))
        return await submit(*args)

    monkeypatch.setattr(BatchRun, "_submit", counting)
    gc.collect()
    before = sum(type(value) is Prefix for value in gc.get_objects())
    assert project.batch(*VIA).code == 0
    assert max(held) - before < 5
