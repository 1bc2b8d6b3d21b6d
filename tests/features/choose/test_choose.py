"""`judge choose` measures judges on the labelled verdicts alone, and recommends one."""

import json
import random
import re
import shutil

import numpy as np
import pytest
import yaml
from loopback import Says, error, ruling

import judge
from judge.features.choose.kappas import measure

SCENARIOS, CRITERIA, LABELLED = 30, 6, 5
PRICES = {"dear": 10, "cheap": 1, "poor": 0.1, "lenient": 0.1}
THREE = ("--model", "openai:dear", "--model", "openai:cheap", "--model", "openai:poor")


def truth(agent, scenario, criterion):
    return random.Random(f"{agent}{scenario}{criterion}").random() < 0.5


def opinion(model, agent, scenario, criterion):
    if model == "lenient" and agent == "b":
        return True
    errs = random.Random(f"errs{agent}{scenario}{criterion}").random()
    return truth(agent, scenario, criterion) != (errs < {"poor": 0.35}.get(model, 0.05))


def answer(asked):
    work = re.search(r"Work of (\w+) on (\w+)\.", asked.prefix)
    passes = opinion(asked.model, *work.groups(), asked.criterion)
    said = ruling("pass", work[0]) if passes else ruling("fail")
    return Says(json.dumps(said), fresh=1000, output=0)


def sheet(says, scenarios=SCENARIOS):
    rows = (
        f"{agent},s{s},c{c},{says(agent, f's{s}', f'c{c}'):d}\n"
        for agent in "ab"
        for s in range(scenarios)
        for c in range(LABELLED)
    )
    return "agent,scenario,criterion,verdict\n" + "".join(rows)


def configure(project, **settings):
    prices = {name: {"input": price, "output": 0} for name, price in PRICES.items()}
    project.configure(**{"model": "openai:dear", "prices": prices, "retries": 0, **settings})


@pytest.fixture
def labelled(project, server):
    """A run that has 300 labels, and has not been scored."""
    server.answer = answer
    configure(project)
    for s in range(SCENARIOS):
        project.rubric(f"s{s}", **{f"c{c}": 1 for c in range(CRITERIA)})
        for agent in "ab":
            project.submit(f"{agent}/s{s}", f"Work of {agent} on s{s}.\n")
    project.write("run/_labels.csv", sheet(truth))
    return project


@pytest.fixture
def few(labelled):
    """The same run, with 40 labels."""
    labelled.write("run/_labels.csv", sheet(truth, scenarios=4))
    return labelled


def by_name(found):
    return {one["judge"]: one for one in found["judges"]}


def test_three_candidates_take_a_call_for_each_label_and_only_once(labelled, cli, server):
    estimate = cli("choose", "run", *THREE, "--dry-run", "--json").json
    assert (estimate["calls"], len(server.calls)) == (900, 0)

    ran = cli("choose", "run", *THREE, "--json")
    assert (ran.code, len(server.calls)) == (0, 900)
    found, judges = ran.json, by_name(ran.json)
    assert (found["best"], found["recommended"]) == ("openai:dear", "openai:cheap")
    assert [one["cost_per_1000"] for one in judges.values()] == [10, 1, 0.1]
    assert judges["openai:poor"]["kappa_high"] < judges["openai:cheap"]["kappa_low"]
    assert yaml.safe_load(found["config"]) == {"judge": {"model": "openai:cheap"}}
    assert found["labels_needed"] is None

    assert cli("choose", "run", *THREE, "--json").json["judges"] == found["judges"]
    assert "Use openai:cheap." in cli("choose", "run", *THREE).out
    assert len(server.calls) == 900

    labelled.batch("--model", "openai:cheap")
    assert len(server.calls) == 900 + 2 * SCENARIOS * (CRITERIA - LABELLED)
    calibration = judge.calibrate("run")
    assert judges["openai:cheap"]["kappa"] == pytest.approx(calibration.kappa)
    assert judges["openai:cheap"]["false_passes"] == sum(a.false_passes for a in calibration.agents)


def test_only_the_report_changes(few, cli):
    labels = (few.run / "_labels.csv").rename("aside.csv")
    few.batch()
    labels.rename(few.run / "_labels.csv")
    before = {path.name: path.read_bytes() for path in (few.run / "_judge").iterdir()}
    assert cli("choose", "run/_judge", "--model", "openai:cheap").code == 0
    changed = [
        name for name, data in before.items() if (few.run / "_judge" / name).read_bytes() != data
    ]
    assert changed == ["report.html"]


def test_bias_shows_a_judge_that_favours_one_agent(few):
    (one,) = judge.choose("run", model="openai:lenient").judges
    failing = sum(not truth("b", f"s{s}", f"c{c}") for s in range(4) for c in range(LABELLED))
    biases = {row.agent: row.bias for row in one.agents}
    assert biases["b"] == 100 * failing / 20
    assert abs(biases["a"]) <= 10


def test_a_config_file_compares_prompts_and_panels(few, cli, server):
    few.write("tries/panel.yaml", "judge: {panel: [openai:cheap, openai:poor], layout: '{agent}'}")
    few.write("tries/strict.yaml", "judge: {model: 'openai:cheap', prompts: strict}")
    few.write("tries/strict/judge-instructions.md", "Be very strict.")
    given = ("--model", "tries/panel.yaml", "--model", "tries/strict.yaml")
    assert (
        cli("choose", "run", *given, "--model", "openai:cheap", "--dry-run", "--json").json["calls"]
        == 3 * 40
    )
    ran = cli("choose", "run", *given, "--json")
    judges = by_name(ran.json)
    assert judges["tries/panel.yaml"]["models"] == "openai:cheap + openai:poor"
    assert judges["tries/panel.yaml"]["cost_per_1000"] == 1.1
    assert sum("Be very strict." in json.dumps(call.body) for call in server.calls) == 40
    assert "`layout`" in ran.err
    lines = yaml.safe_load(ran.json["config"])["judge"]
    assert lines == {"model": "openai:cheap", "prompts": "tries/strict"}


def test_the_lines_for_the_config_undo_its_panel(few, server):
    configure(few, panel=["openai:dear", "openai:poor"])
    lines = yaml.safe_load(judge.choose("run", model="openai:cheap").config)["judge"]
    configure(few, **{"panel": ["openai:dear", "openai:poor"], **lines})
    assert judge.estimate("run").judge == "openai:cheap"


def test_the_judge_that_the_config_escalates_to_can_be_a_candidate(few):
    configure(few, model="openai:cheap", escalate="openai:dear")
    assert judge.choose("run", model="openai:dear").judges[0].models == "openai:dear"


def test_candidates_share_one_cost_cap(few, cli, server):
    ran = cli("choose", "run", *THREE, "--max-cost", 0.42, "--json")
    spent = sum(PRICES[call.model] for call in server.calls) / 1000
    assert 0.3 < spent <= 0.42
    assert (ran.code, ran.json["recommended"]) == (3, None)
    assert "The cost cap of $0.42 was reached" in ran.err
    assert cli("choose", "run", *THREE, "--max-cost", 0.42).code == 0
    assert len(server.calls) == 120


def test_a_judge_that_fails_on_the_hard_ones_does_not_win(few, cli, server):
    def fails_when_wrong(asked):
        key = (*re.search(r"Work of (\w+) on (\w+)\.", asked.prefix).groups(), asked.criterion)
        if asked.model == "poor" and opinion("poor", *key) != truth(*key):
            return Says("I can't.", ending="refusal")
        return answer(asked)

    server.answer = fails_when_wrong
    ran = cli("choose", "run", "--model", "openai:poor", "--model", "openai:dear", "--json")
    poor = by_name(ran.json)["openai:poor"]
    assert (poor["kappa"], poor["labels"] + poor["failed"]) == (1, 40)
    assert (ran.code, ran.json["best"], ran.json["recommended"]) == (3, *["openai:dear"] * 2)


def test_a_judge_is_not_excused_by_its_own_abstentions(labelled, cli, server):
    labelled.write("run/_labels.csv", sheet(truth, scenarios=10))
    abstains = Says(json.dumps(ruling("cannot_assess")))
    server.answer = lambda asked: abstains if asked.criterion == "c0" else answer(asked)
    alone = cli("choose", "run", "--model", "openai:dear").out
    assert ("Use " in alone, "answered only 80 of the 100 labels" in alone) == (False, True)
    both = cli("choose", "run", "--model", "openai:dear", "--model", "openai:cheap").out
    assert ("Use openai:cheap" in both, "No judge answered 20 of the 100" in both) == (True, True)


def test_a_dead_candidate_leaves_the_others_to_be_compared(few, cli, server):
    server.answer = lambda a: error(404, "no such model") if a.model == "poor" else answer(a)
    ran = cli("choose", "run", "--model", "openai:poor", "--model", "openai:dear")
    assert ran.code == 3
    assert "Use openai:dear." in ran.out
    assert "openai:poor answered only 0 of the 40 labels" in ran.out


def test_a_missing_key_is_found_before_any_call(few, cli, server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    ran = cli("choose", "run", "--model", "openai:dear", "--model", "anthropic")
    assert (ran.code, server.calls) == (2, [])
    assert "ANTHROPIC_API_KEY" in ran.err


def test_base_url_goes_only_to_the_candidates_that_it_is_for(few, cli, server):
    given = ("--model", "compatible:cheap", "--model", "anthropic:poor")
    ran = cli("choose", "run", *given, "--base-url", f"{server.url}/own/v1")
    assert {call.model for call in server.calls if "/own/" in call.path} == {"cheap"}
    assert "/own/v1" in ran.out
    assert "/own/v1" not in (few.run / "_judge/choice.json").read_text()


def test_one_key_is_never_sent_to_two_providers(few, cli, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "mine")
    both = ["openai:cheap", "anthropic:poor"]
    with pytest.raises(judge.InputError, match="of a single provider"):
        judge.choose("run", model=both, api_key_env="MY_KEY")
    few.write("config.yaml", "judge: {api_key_env: MY_KEY}")
    ran = cli("choose", "run", "--model", both[0], "--model", both[1])
    assert (ran.code, server.calls) == (2, [])
    cli(
        "choose",
        "run",
        "--model",
        "compatible:cheap",
        "--model",
        both[1],
        "--base-url",
        server.url + "/v1",
    )
    assert {call.model for call in server.calls if "mine" in str(call.headers)} == {"cheap"}
    assert {call.model for call in server.calls} == {"cheap", "poor"}


def test_a_key_alone_goes_to_the_one_server_that_lacks_one(few, cli, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "mine")
    few.write("config.yaml", "judge: {api_key_env: MY_KEY}")
    few.write("own.yaml", f"judge: {{model: 'compatible:cheap', base_url: '{server.url}/v1'}}")
    assert cli("choose", "run", "--model", "own.yaml", "--model", "anthropic:poor").code == 2
    cli("choose", "run", "--model", "own.yaml")
    assert {"mine" in str(call.headers) for call in server.calls} == {True}


def test_a_reply_bought_at_an_unknown_price_is_not_free(few):
    configure(few, prices={})
    assert judge.choose("run", model="openai:cheap").judges[0].cost_per_1000 is None
    configure(few)
    (one,) = judge.choose("run", model="openai:cheap").judges
    assert one.cost_is_estimate
    assert one.cost_per_1000 > 0.1


def test_stale_labels_and_those_on_checks_are_not_asked(few, cli, server):
    check = {"name": "c0", "max_score": 1, "check": {"type": "contains", "text": "Work"}}
    few.rubric("s1", check, **{f"c{c}": 1 for c in range(1, CRITERIA)})
    few.batch("--scenario", "s0")
    few.submit("a/s0", "Work of a on s0. And more.\n")
    ran = cli("choose", "run", "--model", "openai:cheap", "--json")
    assert ran.json["labels"] == sum(call.model == "cheap" for call in server.calls) == 40 - 5 - 2
    assert "5 labels left out: the work" in ran.err
    assert "2 labels left out: a check" in ran.err


def test_results_folders_and_sheets_are_candidates(few, cli, server):
    few.batch("--model", "openai:poor", "--scenario", "s0", "--scenario", "s1", "--out", "poor")
    few.write("same.csv", sheet(lambda *key: opinion("poor", *key)))
    given = ("--verdicts", "folder=poor", "--verdicts", "sheet=same.csv", "--json")
    server.calls.clear()
    found = cli("choose", "run", *given).json
    assert (by_name(found)["folder"]["unanswered"], server.calls) == (20, [])
    assert [(p["labels"], p["difference"]) for p in found["pairs"]] == [(20, 0)]


def test_several_people_decide_by_majority(few, cli):
    few.write("ann.csv", sheet(truth, scenarios=4))
    few.write("bob.csv", sheet(lambda a, s, c: truth(a, s, c) != (s == "s0"), scenarios=4))
    given = ("--verdicts", "same=ann.csv", "--labels", "ann.csv", "--labels", "bob.csv", "--json")
    ran = cli("choose", "run", *given)
    assert ran.json["labels"] == 30
    assert "10 labels left out: people disagree" in ran.err
    found = cli("choose", "run", *given, "--labels", "run/_labels.csv").json
    assert (found["labels"], found["judges"][0]["kappa"]) == (40, 1)


def test_few_labels_ask_for_more(few):
    few.write("near.csv", sheet(lambda a, s, c: truth(a, s, c) != ((a, s, c) == ("a", "s0", "c0"))))
    found = judge.choose("run", verdicts={"near": "near.csv", "right": "run/_labels.csv"})
    assert (found.recommended, found.config) == ("right", None)
    assert found.labels_needed > 40
    assert "More labels are needed: near" in found.advice[1]


def test_labels_that_all_pass_recommend_nobody(few):
    few.write("all.csv", sheet(lambda *_: True))
    found = judge.choose("run", labels="all.csv", verdicts={"yes": "all.csv"})
    assert (found.recommended, found.judges[0].kappa) == (None, None)
    assert "every label is pass" in found.advice[0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "Name the judges"),
        (("--verdicts", "a.csv"), "give a name and a file"),
        (("--verdicts", "a=none.csv"), "none.csv: No such file"),
        (("--verdicts", "a=other.csv"), "no verdict on anything that is labelled"),
        (("--model", "openai", "--model", "openai"), "Two candidates are called openai"),
        (("--model", "none.yaml"), "none.yaml: No such file"),
        (("--model", "opnai"), "Unknown judge"),
        (("--model", "openai", "--labels", "other.csv"), "no label matches the run"),
    ],
)
def test_bad_input_is_refused(few, cli, server, flags, message):
    few.write("other.csv", "agent,scenario,criterion,verdict\nx,y,z,pass\n")
    ran = cli("choose", "run", *flags)
    assert (ran.code, server.calls) == (2, [])
    assert message in ran.err


@pytest.mark.parametrize(("scenarios", "size"), [(3, 30), (8, 10), (40, 1)])
def test_intervals_hold_when_errors_go_together_in_a_scenario(scenarios, size):
    rng, names = np.random.default_rng(0), np.repeat(np.arange(scenarios), size).tolist()
    held = told_apart = 0
    for _ in range(300):
        people = rng.random(scenarios * size) < 0.5
        a, b = (
            people ^ (rng.random(len(people)) < np.repeat(rng.beta(1, 4, scenarios), size))
            for _ in "ab"
        )
        people, a, b = (np.where(x, "pass", "fail").tolist() for x in (people, a, b))
        kappa, gap = measure(names, people, a), measure(names, people, a, b)
        held += kappa.lowest_kappa() <= 0.6 <= kappa.value + kappa.reach()
        told_apart += abs(gap.value) > gap.reach()
    assert held >= 0.9 * 300
    assert told_apart <= 0.07 * 300


def saved_judges(data, name):
    folder = shutil.copytree(data / "labelled" / name, name, copy_function=shutil.copyfile)
    files = {path.stem: path for path in sorted((data / "labelled" / name / "judges").iterdir())}
    return judge.choose(f"{folder}/rows.jsonl", labels=f"{folder}/human-labels.csv", verdicts=files)


def test_the_published_judges_of_summhay(data):
    found = saved_judges(data, "summhay")
    kappas = {one.judge: round(one.kappa, 2) for one in found.judges}
    known = {"gpt-4o": 0.58, "claude3-opus": 0.53, "gpt3.5": 0.43, "claude3-haiku": 0.05}
    assert (known | {"gemini-1.5-pro": 0.67}).items() <= kappas.items()
    assert found.judges[0].judge == found.best == found.recommended == "gemini-1.5-pro"


def test_no_judge_of_creative_writing_is_recommended(data):
    found = saved_judges(data, "ttcw")
    assert (found.recommended, found.labels_needed) == (None, None)


@pytest.mark.slow
def test_the_report_draws_agreement_against_cost(few, cli, page, expect):
    few.write("run/_labels.csv", sheet(truth, scenarios=10))
    few.write("saved.csv", sheet(lambda *key: opinion("lenient", *key)))
    few.batch()
    cli("choose", "run", *THREE, "--verdicts", "<b>saved=saved.csv")
    page.goto((few.run / "_judge/report.html").as_uri())
    expect(page.locator(".choice li")).to_have_count(4)
    expect(page.locator(".choice li", has_text="<b>saved")).to_contain_text("cost unknown")
    expect(page.locator(".choice li.chosen")).to_contain_text("openai:cheap")
    at = {
        n: page.locator(f".mark [title='openai:{n}']").bounding_box()
        for n in ("dear", "cheap", "poor")
    }
    assert at["poor"]["x"] < at["cheap"]["x"] < at["dear"]["x"]
    assert at["poor"]["y"] > at["cheap"]["y"] == at["dear"]["y"]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
