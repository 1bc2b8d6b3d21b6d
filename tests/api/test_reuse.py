"""Nothing is paid for twice: the cache, the replay, and runs that are cut short."""

import errno
import json
import pickle
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial

import diskcache
import pytest
from conftest import ROOT
from loopback import PATIENCE, Says, verdict, wait_until

import judge
from judge.engine.grading_run import GradingRun
from judge.llm.cache import ReplyCache
from judge.llm.ledger import Halt


def sent(project, *flags):
    return project.batch("--json", *flags).json["calls"]["sent"]


def test_only_what_a_change_affects_is_asked_again(simple, server):
    simple.submit("b/s", "Another.")
    assert (sent(simple), sent(simple)) == (4, 0)
    simple.submit("b/s", "Another!")
    assert sent(simple) == 2
    simple.rubric(alpha=30, beta=0.5)
    assert sent(simple) == 0
    simple.rubric("s", {"name": "beta", "description": "Reworded.", "max_score": 1}, alpha=3)
    assert sent(simple) == 2
    assert sent(simple, "--model", "openai:gpt-6.2-sol") == 4
    assert sent(simple, "--base-url", server.url.replace("127.0.0.1", "localhost") + "/v1") == 4
    simple.configure(effort="low")
    assert sent(simple) == 4
    simple.write("prompts/judge-instructions.md", "Be strict.")
    assert sent(simple) == 4
    assert server.calls[-1].body["messages"][0]["content"] == "Be strict."
    shutil.move(simple.run, simple.root / "moved")
    assert judge.batch("moved").summary.calls.sent == 0


def test_cold_cached_and_replayed_runs_give_the_same_verdicts(simple, server):
    server.answer = lambda asked: verdict("partial", "The report")
    cold, verdicts = simple.batch("--json").json, simple.verdicts
    cached = simple.batch("--json", "--record").json
    assert simple.verdicts == verdicts
    elsewhere = ("--cache-dir", "empty", "--base-url", server.url + "/elsewhere")
    replayed = simple.batch("--json", "--offline", *elsewhere).json
    assert simple.verdicts == verdicts
    assert cold["agents"] == cached["agents"] == replayed["agents"]
    assert (cached["calls"]["cached"], replayed["calls"]["replayed"]) == (2, 2)
    assert cold["cost_usd"] > cached["cost_usd"] == replayed["cost_usd"] == 0
    assert cached["saved"]["reuse_usd"] == pytest.approx(cold["cost_usd"])


def test_a_failure_is_not_cached(simple, server):
    server.answer = lambda asked: Says("?") if asked.criterion == "beta" else verdict()
    simple.batch()
    server.answer = lambda asked: verdict()
    assert sent(simple) == 1


def test_identical_requests_are_sent_once(simple, server):
    simple.submit("twin/s")
    assert sent(simple) == 2
    assert simple.ranges == {"a": (100, 100), "twin": (100, 100)}


def test_offline_a_replay_outlasts_our_prompt_but_not_the_users_changes(simple, monkeypatch):
    simple.batch("--record")
    shutil.copytree(ROOT / "prompts", simple.root / "upgraded/prompts")
    simple.write("upgraded/prompts/judge-instructions.md", "A later release's wording.")
    monkeypatch.setattr("judge.resources._PACKAGE", simple.root / "upgraded/judge")
    ran = simple.batch("--offline")
    assert ran.code == 0
    assert "earlier version of the bundled prompt" in ran.err

    own = simple.write("prompts/judge-instructions.md", "The user's wording.")
    assert simple.batch("--offline").code == 3
    own.unlink()
    simple.submit(text="Changed.")
    assert simple.batch("--offline").code == 3


def test_recording_again_drops_what_is_out_of_date_and_a_narrowed_run_drops_nothing(simple):
    replay = simple.run / "_replay.jsonl"
    simple.submit("b/s", "Another.")
    simple.batch("--record")
    first = replay.read_text()
    simple.batch("--record", "--agent", "a")
    assert replay.read_text() == first
    simple.submit("b/s", "Changed.")
    simple.batch("--record")
    assert len(replay.read_text().splitlines()) == 4


def test_a_damaged_replay_is_refused_by_line(simple):
    simple.write("run/_replay.jsonl", "\n<<<<<<< HEAD\n")
    ran = simple.batch()
    assert ran.code == 2
    assert "_replay.jsonl: line 2" in ran.err


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_run_cut_short_keeps_its_replies_and_the_earlier_results(
    project, server, cli, stop, code
):
    project.rubric(**{f"c{n}": 1 for n in range(8)})
    project.submit()
    project.batch()
    earlier = project.verdicts
    project.submit(text="Changed.")
    server.calls.clear()
    stuck = threading.Event()

    def answer(asked):
        if len(server.calls) <= 4:
            return verdict("fail")
        stuck.set()
        return server.hang()

    server.answer = answer
    process = project.start(
        "--concurrency", 1, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    assert stuck.wait(PATIENCE)
    wait_until(lambda: cli("cache", "--json").json["replies"] == 8 + 4)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate(timeout=PATIENCE)[1]
    assert (process.returncode, project.verdicts) == (code, earlier)
    server.answer = lambda asked: verdict("fail")
    assert sent(project) == 4


def test_a_full_disk_leaves_the_earlier_results_whole(simple, server, monkeypatch):
    simple.batch()
    before = {path.name: path.read_bytes() for path in (simple.run / "_judge").iterdir()}
    simple.submit(text="Changed.")
    writes = iter([True, True, False])

    def fsync(descriptor):
        if not next(writes):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fsync)
        ran = simple.batch()
    assert ran.code == 3
    assert "No space left" in ran.err
    assert {path.name: path.read_bytes() for path in (simple.run / "_judge").iterdir()} == before
    assert sent(simple) == 0


def test_a_cache_that_cannot_be_written_stops_the_spending(project, server, monkeypatch):
    class Full(sqlite3.Connection):
        def execute(self, statement, *args):
            if "INSERT INTO Cache" in statement:
                raise sqlite3.OperationalError("database or disk is full")
            return super().execute(statement, *args)

    halted, halt = threading.Event(), Halt.set

    def answer(asked):
        if len(server.calls) == 2:  # don't race the thread that writes the first reply
            halted.wait(PATIENCE)
        return verdict()

    server.answer = answer
    monkeypatch.setattr(Halt, "set", lambda self, reason: (halt(self, reason), halted.set()))
    project.rubric(**{f"c{n}": 1 for n in range(50)})
    project.submit()
    monkeypatch.setattr("sqlite3.connect", partial(sqlite3.connect, factory=Full))
    ran = project.batch("--concurrency", 1)
    assert ran.code == 3
    assert "disk is full" in ran.err
    assert len(server.calls) < 25


def test_two_processes_share_a_cache(project):
    project.rubric(**{f"c{n}": 1 for n in range(20)})
    for agent in "ab":
        project.submit(f"{agent}/s", agent)
    processes = [project.start("--agent", agent, "--out", f"out-{agent}") for agent in "ab"]
    assert [(p.communicate(), p.returncode)[1] for p in processes] == [0, 0]
    assert sent(project) == 0


def test_the_cache_holds_json_and_never_unpickles(simple):
    class Trap:
        def __reduce__(self):
            return (open, (str(simple.root / "sprung"), "w"))

    simple.batch("--cache-dir", "c")
    with closing(sqlite3.connect("c/cache.db")) as database, database:
        assert {
            json.loads(v)["format"] for (v,) in database.execute("SELECT value FROM Cache")
        } == {1}
        database.execute("UPDATE Cache SET mode = 4, value = ?", (pickle.dumps(Trap()),))
    assert sent(simple, "--cache-dir", "c") == 2
    assert not (simple.root / "sprung").exists()


def test_an_unusable_entry_is_replaced_by_one_that_diskcache_reads(simple):
    simple.batch("--cache-dir", "c")
    with diskcache.Cache("c") as cache:
        for key in cache:
            cache[key] = ["no reply"]
    assert [sent(simple, "--cache-dir", "c") for _ in range(2)] == [2, 0]
    with diskcache.Cache("c") as cache:
        assert cache.check() == []
        assert [json.loads(cache[key])["format"] for key in cache] == [1, 1]


def test_a_damaged_cache_is_reported_and_left_alone(simple):
    damaged = simple.write("c/cache.db", "not a database" * 100)
    ran = simple.batch("--cache-dir", "c")
    assert ran.code == 2
    assert "is damaged" in ran.err
    assert damaged.read_text().startswith("not a database")


def test_the_cache_command_counts_and_prunes(simple, cli):
    simple.batch()
    assert cli("cache", "--json").json["replies"] == 2
    assert cli("cache", "--prune", 30, "--json").json["pruned"] == 0
    assert "Pruned 2 replies" in cli("cache", "--prune", 0).out
    assert sent(simple) == 2


def test_pruning_a_locked_cache_says_so_and_loses_nothing(simple, cli, monkeypatch):
    simple.batch("--cache-dir", "c")
    prune = ReplyCache.prune

    def while_locked(cache, days):
        with closing(sqlite3.connect(cache.folder / "cache.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            return prune(cache, days)

    with monkeypatch.context() as patch:
        patch.setattr(diskcache, "Cache", partial(diskcache.Cache, timeout=0))
        patch.setattr(ReplyCache, "prune", while_locked)
        ran = cli("cache", "--prune", 0, "--cache-dir", "c")
    assert ran.code == 2
    assert "is locked by another process" in ran.err
    assert sent(simple, "--cache-dir", "c") == 0


def test_a_cached_run_imports_no_sdk_and_help_imports_no_pandas(simple):
    simple.batch()

    def imported(*args):
        command = [sys.executable, "-X", "importtime", "-m", "judge", *args]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in lines.splitlines()}

    cached = imported("batch", "run")
    assert not cached & {"openai", "anthropic", "genai_prices", "xllamacpp"}
    assert not cached & {
        "judge.sources.tables.table",
        "judge.grading.probability.probability_grader",
    }
    assert "rich.progress" not in cached
    assert not imported("--help") & {"pandas", "pydantic"}


def test_a_slow_read_holds_up_no_call_of_an_earlier_submission(simple, server, monkeypatch):
    simple.submit("b/s", "Another report.")
    both_asked, waits, prepare = threading.Event(), [], GradingRun._prepare

    def answer(asked):
        if len(server.calls) >= 2:
            both_asked.set()
        return verdict("fail")

    def slowly(self, submission, *others):
        if submission.id.agent == "b":
            waits.append(both_asked.wait(PATIENCE))
        return prepare(self, submission, *others)

    server.answer = answer
    monkeypatch.setattr(GradingRun, "_prepare", slowly)
    assert (simple.batch().code, waits) == (0, [True])
