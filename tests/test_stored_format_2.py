"""Format 2, and the kinds of file that format 1 did not have. Never regenerate tests/stored."""

import shutil

import pytest
from conftest import ROOT

import judge
from judge.llm.jobs import JobBook
from judge.store.folder import ResultsFolder


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(ROOT / "tests/stored/format-2", tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_results_open_with_the_floor_that_they_were_scored_by(cli):
    summary = judge.load("results").summary
    assert (summary.format, summary.settings["floor"], summary.agents[0].score) == (2, "mean", 56)
    assert cli("report", "results").code == 0


def test_a_saved_job_keeps_its_queues_limit(stored):
    (job,) = JobBook(stored / "cache").read()
    assert (job.id, job.calls, job.queue_tokens) == ("job0", ["a", "b"], 3000)


@pytest.fixture
def by_smollm3(stored, monkeypatch):
    """The example, with the replay that an earlier default model recorded."""
    monkeypatch.setattr("judge.llm.local.weights.require_extra", lambda: 1 / 0)
    shutil.copytree(ROOT / "runs/2024-06", "run", ignore=shutil.ignore_patterns("_*"))
    shutil.copy("smollm3-example/_replay.jsonl", "run")
    return ("batch", "run", "--rubrics", ROOT / "rubrics", "--json")


@pytest.mark.parametrize("flags", [[], ["--offline"], ["--probability"], ["--model", "Local:"]])
def test_a_replay_by_an_earlier_default_model_gives_its_scores(cli, by_smollm3, flags):
    ran = cli(*by_smollm3, *flags)
    assert [round(agent["score"], 1) for agent in ran.json["agents"]] == [77, 40]
    assert (ran.code, "replies by SmolLM3" in ran.err) == (0, True)


def test_naming_that_model_needs_no_remark(cli, by_smollm3):
    ran = cli(*by_smollm3, "--model", "local:HuggingFaceTB/SmolLM3-3B")
    assert (ran.code, "replies by SmolLM3" in ran.err) == (0, False)


@pytest.mark.parametrize(
    "flags",
    [["--record"], ["--no-probability"], ["--model", "local:ibm-granite/granite-3.3-2b-instruct"]],
)
def test_where_that_replay_is_of_no_use_the_default_model_judges(cli, by_smollm3, flags):
    assert "granite" in cli(*by_smollm3, "--dry-run", *flags).json["judge"]


def test_a_run_that_it_scored_or_has_a_threshold_for_keeps_that_model(cli, by_smollm3, stored):
    cli(*by_smollm3)
    (stored / "run/_replay.jsonl").unlink()
    assert "SmolLM3" in cli(*by_smollm3, "--dry-run").json["judge"]
    shutil.rmtree("run/_judge")
    assert "granite" in cli(*by_smollm3, "--dry-run").json["judge"]
    shutil.copy("fitted/_threshold.json", "run")
    assert "SmolLM3" in cli(*by_smollm3, "--dry-run").json["judge"]


def test_a_saved_threshold_still_decides(by_smollm3):
    shutil.copy("fitted/_threshold.json", "run")
    results = judge.batch("run", rubrics=ROOT / "rubrics", offline=True)
    assert {v.threshold for v in results.records if v.probability is not None} == {0.8}


def test_an_agents_crash_is_still_shown_and_not_run_again(cli):
    summary = cli("batch", "executed", "--rubrics", "evals", "--json").json
    assert [(e["state"], e["exit_code"]) for e in summary["executions"]] == [("crashed", 3)]
    assert summary["agents"][0]["score"] == 100
    again = cli("run", "executed", "--rubrics", "evals", "--agent", "a=true", "--json").json
    assert (again["skipped"], again["finished"]) == (1, 0)


def test_an_audit_opens(stored):
    audit = ResultsFolder(stored / "audited").read_audit()
    assert [probe.held for probe in audit.probes] == [5, 5, 5, 2, 4, 4]
