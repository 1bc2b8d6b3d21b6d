"""--sample, the estimate under --max-cost, and --until-decided."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from batch_server import BatchServer
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from loopback import Says, error
from marks import by_marks

import judge
from benchmarks.until_decided import WORLDS, checklists, measure, play
from judge.results.looks import Rounds, look_between
from judge.results.samples import in_sample_order

NAMES = [f"s{number}" for number in range(100)]
ORDER = in_sample_order(NAMES, 0)
RUN, OUT = "rows.jsonl", Path("rows.jsonl.judge/_judge")
PRICED = {"model": "openai:m", "prices": {"m": {"input": 0, "output": 20}}, "max_output_tokens": 50}
"""Each call costs $0.001."""


@pytest.fixture
def table(project, server):
    """Writes a table, an agent at a time, from a function of each scenario's place in the order."""
    server.answer = by_marks
    project.configure(**PRICED, poll_seconds=0.01)

    def write(path=RUN, trials=1, names=NAMES, **agents):
        rows = (
            {
                "agent": agent,
                "scenario": name,
                "trial": trial + 1,
                "output": f"{agent} {name} {trial} marks:{mark(ORDER.index(name))}",
                "rubric": [{"name": "c0", "description": "It is good."}],
            }
            for agent, mark in agents.items()
            for name in names
            for trial in range(trials)
        )
        project.write(path, "".join(json.dumps(row) + "\n" for row in rows))

    write(good=lambda n: "P", poor=lambda n: "PFFF"[n % 4])
    return write


def three_agents(table):
    """`bad` is soon known to be last, and the other two take longer to tell apart."""
    table(good=lambda n: "P", fair=lambda n: "PPPF"[n % 4], bad=lambda n: "F")


def judged(folder=OUT):
    return {(v.agent, v.scenario, v.trial) for v in judge.load(folder).records}


def test_a_sample_is_the_same_for_every_agent_and_a_larger_one_extends_it(table, cli, server):
    table(trials=2, good=lambda n: "P", poor=lambda n: "F")
    ran = cli("batch", RUN, "--sample", 5, "--json")
    assert (ran.code, ran.json["sample"]) == (0, {"scenarios": 5, "of": 100, "seed": 0})
    assert judged() == {(a, s, t) for a in ("good", "poor") for s in ORDER[:5] for t in (1, 2)}
    assert cli("batch", RUN, "--sample", 8, "--dry-run", "--json").json["calls"] == 12
    assert cli("batch", RUN, "--sample", 8, "--json").json["calls"]["sent"] == 12
    cli("batch", RUN, "--sample", 8, "--seed", 1)
    assert {scenario for _, scenario, _ in judged()} != set(ORDER[:8])


def test_the_order_never_changes_between_versions():
    assert ORDER[:3] == ["s8", "s84", "s12"]


def test_a_sample_of_everything_is_the_whole_run(table, cli):
    ran = cli("batch", RUN, "--sample", 500)
    assert ("sample" in ran.out + ran.err, len(judged())) == (False, 200)


def test_every_output_says_that_it_is_a_sample(table, cli):
    assert "sample" in cli("batch", RUN, "--sample", 10).out
    assert "10 of 100 scenarios" in str(judge.load(RUN))
    for form in ("markdown", "junit"):
        assert "10 of 100 scenarios" in cli("report", RUN, "--format", form).out
    assert "10 of 100 scenarios" in cli("show", RUN).err
    gated = cli("compare", RUN, "--min-score", 50, "--agent", "good")
    assert ("sample" in gated.out, "Gates passed on a sample." in gated.err) == (True, True)
    assert cli("compare", RUN, "--json").json["sample"]["scenarios"] == 10
    cli("batch", RUN, "--sample", 20, "--out", "later")
    assert "Only a sample" in cli("trend", RUN, "later").out
    runs = cli("trend", RUN, "later", "--json").json["runs"]
    assert [run["sample"]["scenarios"] for run in runs] == [10, 20]
    assert "In the earlier run: This is a random" in cli("compare", "later", RUN).err


def test_a_minimum_that_the_rest_of_the_run_could_miss_is_undecided(table, cli):
    cli("batch", RUN, "--sample", 10)
    assert cli("compare", RUN, "--min-score", 20).code == 3  # poor has 30 here, and 25 in all


def test_a_gate_excuses_what_was_not_sampled_but_not_what_is_missing(table, cli):
    cli("batch", RUN, "--out", "whole")
    gate = ("compare", RUN, "--against", "whole", "--fail-on-regression")
    cli("batch", RUN, "--sample", 10)
    assert cli(*gate).code == 0
    kept = [name for name in NAMES if name not in ORDER[:6]]
    table(names=kept, good=lambda n: "P", poor=lambda n: "PFFF"[n % 4])
    cli("batch", RUN, "--sample", 10)
    assert cli(*gate).code == 3


@pytest.mark.parametrize(
    "flags", [("--sample", 5), ("--until-decided",), ("--sample", 90, "--agent", "good")]
)
def test_a_sample_never_replaces_fuller_results(table, cli, flags):
    cli("batch", RUN, "--sample", 40)
    before = {path: path.read_bytes() for path in OUT.glob("*.*")}
    ran = cli("batch", RUN, *flags)
    assert (ran.code, "holds fuller results" in ran.err) == (0, True)
    assert before == {path: path.read_bytes() for path in OUT.glob("*.*")}
    (aside,) = OUT.glob("_sample-*")
    assert judge.load(aside).summary.sample.scenarios == int(aside.name.removeprefix("_sample-"))


def test_a_sample_that_failed_is_not_as_full_as_one_that_did_not(table, cli, server):
    cli("batch", RUN, "--sample", 8)
    before = judged()
    server.answer = lambda asked: error(401, "bad key")
    assert cli("batch", RUN, "--sample", 8, "--seed", 1).code == 3
    assert (judged(), judge.load(OUT).errors) == (before, 0)


def test_no_agent_loses_scenarios_to_a_sample_that_is_larger_in_all(table, cli):
    three_agents(table)
    taken = cli("batch", RUN, "--until-decided", "--json").json["sample"]["scenarios"]
    before = judged()
    assert 3 * (taken - 1) > len(before)
    cli("batch", RUN, "--sample", taken - 1)
    assert judged() == before


def test_a_sample_that_was_set_aside_is_not_replaced_by_a_thinner_one(table, cli):
    for flags in ([8], [4], [4, "--agent", "good"], [4, "--agent", "good"]):
        cli("batch", RUN, "--sample", *flags)
    sizes = {path.name: len(judged(path)) for path in OUT.glob("_sample-*")}
    assert sizes == {"_sample-4": 8, "_sample-4-2": 4}


def test_the_same_sample_replaces_itself_when_a_criterion_or_an_agent_has_gone(table, cli):
    three_agents(table)
    rows = [json.loads(line) for line in Path(RUN).read_text().splitlines()]
    more = [{"name": "long", "check": {"type": "contains", "text": "marks"}}]
    judge.batch([row | {"rubric": row["rubric"] + more} for row in rows], sample=5, out=OUT)
    table(good=lambda n: "P", fair=lambda n: "F")
    assert len(judge.batch(RUN, sample=5).records) == len(judge.load(OUT).records) == 10


def test_a_gate_does_not_pass_on_results_that_a_later_sample_shows_to_be_old(table, cli):
    gate = ["--fail-on-regression", "--baseline", "poor"]
    cli("batch", RUN, "--sample", 30)
    cli("batch", RUN, "--sample", 5, "--votes", 3)
    assert cli("compare", RUN, *gate).code == 0
    table(good=lambda n: "F", poor=lambda n: "P")
    cli("batch", RUN, "--until-decided")
    ran = cli("compare", RUN, *gate)
    assert (ran.code, ran.err.count("out of date"), "_sample-20" in ran.err) == (3, 1, True)
    assert "out of date" in cli("report", RUN, "--format", "markdown").out
    assert "out of date" in cli("why", RUN).err
    assert cli("compare", OUT / "_sample-20", *gate).code == 1
    cli("batch", RUN, "--sample", 30)
    ran = cli("compare", RUN, *gate)
    assert (ran.code, "out of date" in ran.err) == (1, False)


def test_a_cap_too_small_for_any_call_gives_the_estimate_from_the_cache(table, cli):
    cli("batch", RUN, "--sample", 12)
    ran = cli("batch", RUN, "--max-cost", 0, "--json")
    assert (ran.code, ran.json["sample"]["scenarios"]) == (3, 12)
    assert [row["score"] for row in ran.json["estimate"]["agents"]] == [100, 25]


def test_rounds_are_not_paid_for_against_a_baseline_that_is_misspelt(table, cli, server):
    ran = cli("batch", RUN, "--until-decided", "--baseline", "pour")
    assert (ran.code, "no agent called 'pour'" in ran.err, server.calls) == (2, True, [])


def test_part_of_a_run_does_not_join_a_sample(table, cli, server):
    cli("batch", RUN, "--sample", 5)
    ran = cli("batch", RUN, "--agent", "good")
    assert (ran.code, "are of a sample" in ran.err, len(server.calls)) == (2, True, 10)
    assert cli("batch", RUN, "--json").json["sample"] is None


def test_recording_a_sample_drops_no_reply(table, cli):
    cli("batch", RUN, "--sample", 10, "--record")
    cli("batch", RUN, "--sample", 2, "--record")
    assert cli("batch", RUN, "--sample", 10, "--offline", "--cache-dir", "empty").code == 0


def test_a_folder_and_an_agent_that_lacks_a_sampled_scenario(cli):
    for folder in ("runs", "rubrics"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("_judge"))
    whole = judge.batch("runs/2024-06", offline=True, out="whole").records
    first, second, *_ = in_sample_order((v.scenario for v in whole), 0)
    part = judge.batch("runs/2024-06", offline=True, sample=2)
    assert part.records == [v for v in whole if v.scenario in (first, second)]
    shutil.rmtree(f"runs/2024-06/baseline/{first}")
    scores = judge.batch("runs/2024-06", offline=True, sample=2).scored.standings.scenarios
    assert scores["baseline"][first] == (0, 100)


@pytest.mark.parametrize("via", ["live", "batch-api"])
def test_a_budget_buys_whole_scenarios_and_an_estimate(table, cli, server, via):
    table(good=lambda n: "E" if n == 2 else "P", poor=lambda n: "PFFF"[n % 4])
    BatchServer(server)
    cap = 0.0415 if via == "live" else 0.02075
    ran = cli("batch", RUN, "--max-cost", cap, "--via", via)
    summary = judge.load(RUN).summary
    assert (ran.code, summary.sample.scenarios, summary.sample.of) == (3, 20, 100)
    assert [(a.score_min, a.score_max) for a in summary.estimate.agents] == [(95, 100), (25, 25)]
    assert summary.agents[0].score_max - summary.agents[0].score_min > 75
    markdown = cli("report", RUN, "--format", "markdown").out
    for text in (ran.out, cli("compare", RUN).out, markdown):
        assert "20 of 100 scenarios complete" in text
        assert "good is better than poor by 70.0 to 75.0 points over 20 scenarios" in text
    assert cli("compare", RUN, "--min-score", 50, "--agent", "good").code == 1
    assert cli("batch", RUN, "--agent", "poor", "--json").json["calls"]["sent"] in (79, 80)


def test_cached_scenarios_later_in_the_order_stay_out_of_the_estimate(table, cli):
    cli("batch", RUN, "--scenario", ORDER[50], "--out", "other")
    assert cli("batch", RUN, "--max-cost", 0.0105, "--json").json["sample"]["scenarios"] == 5


def test_rounds_drop_a_settled_agent_and_stop_when_all_are_ordered(table, cli, server):
    three_agents(table)
    ran = cli("batch", RUN, "--until-decided", "--json")
    sizes = {row["agent"]: row["scenarios"] for row in ran.json["agents"]}
    assert (ran.code, list(sizes)) == (0, ["good", "fair", "bad"])
    assert (
        20 == sizes["bad"] < sizes["fair"] == sizes["good"] == ran.json["sample"]["scenarios"] < 50
    )
    assert len(server.calls) == sum(sizes.values())
    assert "Round 1: 3 agents on 20 scenarios; 2 of 3 pairs decided." in ran.err
    pairs = cli("compare", RUN, "--json").json["pairs"]
    assert [(p["significant"], p["scenarios"]) for p in pairs] == [
        (True, sizes["good"]),
        (True, 20),
        (True, 20),
    ]
    plain = judge.batch(RUN, sample=sizes["good"], out="plain").comparison().pairs[0]
    assert 0 < pairs[0]["ci_low"] < plain.ci_low
    again = cli("batch", RUN, "--until-decided", "--offline", "--json")
    assert (again.code, again.json["agents"]) == (0, ran.json["agents"])
    assert (
        cli("compare", RUN, "--baseline", "fair", "--fail-on-regression", "--agent", "good").code
        == 0
    )
    changes = judge.trend(RUN, "plain").changes
    assert [(p.scenarios, p.difference) for p in changes.values()][-1] == (20, 0)


def said(ran):
    return " ".join((ran.out + ran.err).split())


def test_rounds_that_reach_everything_are_no_sample_and_keep_their_allowance(table, cli):
    table(names=NAMES[:30], a=lambda n: "PF"[n % 2], b=lambda n: "PFF"[n % 3])
    outputs = [
        cli("batch", RUN, "--until-decided"),
        cli("compare", RUN, "--min-score", 1),
        cli("show", RUN),
        *(cli("report", RUN, "--format", form) for form in ("markdown", "junit")),
    ]
    for text in map(said, outputs):
        assert "sample" not in text.lower()
        assert "All 30 scenarios were reached in 3 rounds, and the intervals allow" in text
    page = (OUT / "report.html").read_text()
    assert ("All 30 scenarios were reached" in page, '"Sample"' in page) == (True, False)
    plain = judge.batch(RUN, out="plain").summary.agents[0]
    assert judge.load(RUN).summary.agents[0].ci_low < plain.ci_low
    assert "Only a sample" not in said(cli("trend", RUN, "plain"))
    assert "are of --until-decided" in said(cli("batch", RUN, "--agent", "a"))


def test_a_run_that_fits_in_one_round_claims_no_allowance(table, cli):
    table(names=NAMES[:10], a=lambda n: "P", b=lambda n: "PF"[n % 2])
    assert not re.search("sample|allow for", said(cli("batch", RUN, "--until-decided")))


def test_a_heading_names_the_agents_that_were_dropped_early(table, cli):
    table(names=NAMES[:30], a=lambda n: "PPPPPF"[n % 6], b=lambda n: "P", bad=lambda n: "F")
    text = said(cli("batch", RUN, "--until-decided"))
    assert "Leaderboard, on a random sample for bad" in text
    assert re.search(r"Sample 2\d to 30 of 30 scenarios", text)
    assert "on a random sample for bad" in cli("report", RUN, "--format", "markdown").out


def label(project, *rows):
    lines = ["agent,scenario,criterion,trial,verdict", *(f"{row},fail" for row in rows)]
    project.write(f"{RUN}.judge/_labels.csv", "\n".join(lines) + "\n")


@pytest.mark.parametrize("how", [("--sample", 5), ("--until-decided",)])
def test_labels_outside_a_sample_are_counted_and_kept(table, project, cli, how):
    first, last = ORDER[0], ORDER[-1]
    label(project, f"good,{first},c0,", f"good,{last},c0,1", f"POOR,{last},c0,")
    for command in (("batch", RUN, *how), ("compare", RUN), ("calibrate", RUN)):
        text = said(cli(*command))
        assert text.count("2 labels are on work outside this sample") == 1
        assert not re.search("not in the run|match no|unmatched|gone from", text)
    cli("report", RUN)
    assert judge.load(RUN).labels.unmatched == []
    assert "label" not in cli("batch", RUN).err
    assert sum(v.decided_by == "person" for v in judge.load(RUN).records) == 3
    assert not (OUT / "unsampled.json").exists()


def test_a_label_that_names_nothing_is_named_after_a_sample(table, project, cli):
    cli("batch", RUN, "--sample", 5)
    last = ORDER[-1]
    wrong = ["good,typo,c0,", f"typo,{last},c0,", f"good,{last},typo,", f"good,{last},c0,2"]
    label(project, f"good,{last},c0,", *wrong)
    assert [notice.place for notice in judge.load(RUN).labels.unmatched] == [
        f"line {line}" for line in (3, 4, 5, 6)
    ]
    assert "good / typo / c0 is not in the run" in said(cli("compare", RUN))
    assert "no label is on this sample" in said(cli("calibrate", RUN))
    (OUT / "unsampled.json").write_text("{")
    assert cli("compare", RUN).code == 0


def test_labels_on_what_a_sample_was_not_drawn_from_are_counted(table, project, cli):
    label(project, "poor,s1,c0,", "good,s3,c0,", "good,s1,typo,")
    chosen = ("--agent", "good", "--scenario", "s1", "--scenario", "s2")
    text = said(cli("batch", RUN, "--sample", 1, *chosen))
    assert ("2 labels are on work outside" in text, text.count("is not in the run")) == (True, 1)


def test_with_a_baseline_only_its_pairs_matter(table, cli):
    three_agents(table)
    summary = cli("batch", RUN, "--until-decided", "--baseline", "bad", "--json").json
    assert summary["until_decided"]["rounds"] == 1


def test_equal_agents_stop_within_the_margin(table, cli):
    table(a=lambda n: "PF"[n % 2], b=lambda n: "PF"[n % 2])
    ran = cli("batch", RUN, "--until-decided", "--margin", 15)
    assert "a and b are within 15 points of each other over 32 scenarios" in ran.out


def test_an_agent_that_was_dropped_is_ranked_on_shared_scenarios(table):
    def hard_later(n):
        return "P" if n < 25 else "F"

    table(a=hard_later, b=hard_later, early=lambda n: "PF"[n % 2])
    *level, last = judge.batch(RUN, until_decided=True).summary.agents
    assert (last.agent, last.score > level[0].score) == ("early", True)


def test_rounds_through_the_batch_api_give_the_live_answer(table, cli, server):
    three_agents(table)
    live = cli("batch", RUN, "--until-decided", "--json", "--cache-dir", "other", "--out", "o").json
    batches = BatchServer(server)
    for _ in range(12):
        batches.finished, batches.finished_jobs = False, set(batches.jobs)
        found = cli(
            "batch", RUN, "--until-decided", "--via", "batch-api", "--no-wait", "--json"
        ).json
        if "jobs" not in found:
            break
    assert (found["agents"], batches.sizes[:2]) == (live["agents"], [60, 10])
    assert sum(batches.sizes) == live["calls"]["sent"]


@pytest.mark.parametrize(("via", "cap"), [("live", 0.0665), ("batch-api", 0.03325)])
def test_the_cap_covers_all_rounds(table, cli, server, via, cap):
    three_agents(table)
    BatchServer(server)
    ran = cli("batch", RUN, "--until-decided", "--max-cost", cap, "--via", via, "--json")
    assert (ran.code, ran.json["calls"]["sent"], ran.json["sample"]["scenarios"]) == (3, 66, 23)


def test_a_dry_run_gives_the_first_round_and_the_most(table, cli, server):
    three_agents(table)
    dry = ("batch", RUN, "--until-decided", "--dry-run")
    found = cli(*dry, "--json").json
    assert (found["first_round"]["calls"], found["calls"], server.calls) == (60, 300, [])
    assert re.search(r"First round +60 calls .* 20 scenarios", cli(*dry).out)
    cli("batch", RUN, "--sample", 20)
    found = cli(*dry, "--json").json
    assert (found["first_round"]["scenarios"], found["calls_min"]) == (25, 10)
    cli("batch", RUN, "--until-decided")
    assert cli(*dry, "--json").json["calls"] == 0


def test_no_round_follows_one_that_mostly_failed(table, cli, server):
    server.answer = lambda asked: Says("No.", ending="refusal")
    ran = cli("batch", RUN, "--until-decided", "--json")
    assert (ran.code, ran.json["sample"]["scenarios"]) == (3, 20)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--sample", 0), "from 1"),
        (("--seed", 1), "--seed goes with"),
        (("--margin", 1), "--margin goes with"),
        (("--until-decided", "--margin", "nan"), "number of points"),
        (("--until-decided", "--agent", "good"), "there is only one"),
    ],
)
def test_flags_that_make_no_sense_are_refused(table, cli, server, flags, message):
    ran = cli("batch", RUN, *flags)
    assert (ran.code, message in ran.err, server.calls) == (2, True, [])


@pytest.mark.parametrize("seed", range(3))
def test_the_simulation_stops_where_the_product_does(seed):
    scores = checklists([75, 55, 45, 25], 100, 4, np.random.default_rng(seed), 1)
    rubric = [{"name": f"c{n}", "check": {"type": "contains", "text": f"x{n}"}} for n in range(4)]
    rows = [
        {
            "agent": f"a{agent}",
            "scenario": name,
            "output": "- x0 x1 x2 x3"[: 1 + 3 * int(score / 25)],
        }
        | {"rubric": rubric}
        for agent, own in enumerate(scores[0])
        for name, score in zip(ORDER, own, strict=True)
    ]
    results, played = judge.batch(rows, until_decided=True, margin=20), play(scores, 20)
    assert {row.agent: row.scenarios for row in results.summary.agents} == {
        f"a{agent}": count for agent, count in enumerate(played.judged[0])
    }
    assert sum(pair.significant for pair in results.comparison().pairs) == abs(played.winners).sum()


def test_equal_agents_whose_scores_differ_in_shape_seldom_get_a_winner():
    assert measure(*WORLDS["2 equal agents: always 95, and mostly 100"])["false winner"] <= 0.05


@given(st.lists(st.integers(-100, 100), min_size=2, max_size=40), st.floats(0, 20), st.booleans())
def test_p_and_the_interval_agree_at_any_look(differences, judge_error, is_whole):
    look = look_between(Rounds(3, 0, is_whole), None)
    if ends := look.interval(differences, differences, judge_error=judge_error):
        assert ends[0] <= np.mean(differences) <= ends[1]
        assert (look.p_value(differences, judge_error) < 0.05) == (ends[0] > 0 or ends[1] < 0)


def test_stored_rounds_open_with_the_intervals_that_they_had():
    shutil.copytree(ROOT / "tests/stored/format-3/sample", "results")
    stored, results = json.loads(Path("results/summary.json").read_bytes()), judge.load("results")
    assert results.summary.sample.model_dump() == {"scenarios": 20, "of": 100, "seed": 0}
    for then, now in zip(stored["agents"], results.summary.agents, strict=True):
        assert (now.ci_low, now.ci_high) == pytest.approx((then["ci_low"], then["ci_high"]))


@pytest.mark.slow
def test_the_page_shows_a_sample_its_estimate_and_a_dropped_agent(table, cli, page, expect):
    three_agents(table)
    cli("batch", RUN, "--until-decided", "--max-cost", 0.0665)
    address = (OUT / "report.html").resolve().as_uri()
    page.goto(address)
    expect(page.locator(".notices")).to_contain_text("20 to 25 of 100 scenarios")
    expect(page.locator("table.estimate tbody tr").first).to_contain_text("good100.0")
    page.goto(f"{address}#/pair?a=good&b=bad")
    expect(page.locator("h1")).to_contain_text("over 20 scenarios")
    page.goto(address)
    page.get_by_role("link", name=ORDER[21], exact=True).first.click()
    expect(page.locator("main")).to_contain_text("It is good.")


def test_rounds_follow_the_metric():
    rubric = [{"name": word, "check": {"type": "contains", "text": word}} for word in "wxyz"]
    outputs = {"steady": ["w x y"], "all-or-nothing": ["w x y z", "w x y z", "w x y z", "-"]}
    rows = [
        {"agent": agent, "scenario": name, "output": own[n % len(own)], "rubric": rubric}
        for agent, own in outputs.items()
        for n, name in enumerate(ORDER)
    ]
    by_score, by_passing = (
        judge.batch(rows, until_decided=True, metric=metric).comparison().pairs[0]
        for metric in ("score", "pass_rate")
    )
    assert (by_score.significant, by_score.scenarios) == (False, 100)
    assert (by_passing.significant, by_passing.scenarios) == (True, 20)


def test_rounds_that_the_replay_covers_start_no_embedded_model(cli, monkeypatch):
    monkeypatch.setattr("judge.llm.local.download.require_extra", lambda *_: 1 / 0)
    ran = cli("batch", ROOT / "runs/2024-06", "--until-decided", "--out", "out", "--json")
    whole = judge.batch(ROOT / "runs/2024-06", offline=True, out="whole").summary
    assert (ran.code, ran.json["agents"]) == (0, whole.model_dump(mode="json")["agents"])
