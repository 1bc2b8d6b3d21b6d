"""Which agent is better, the gates, and the reports for CI."""

import csv
import random
import re
import shutil
from xml.etree import ElementTree

import pytest
from loopback import Says, verdict

import judge
from judge.analysis.pairs import compare_pairs

CRITERIA = {f"c{n}": 1 for n in range(4)}
WORDS = {"P": "pass", "F": "fail", "C": "cannot_assess"}


@pytest.fixture
def scored(project, server):
    """Each agent is a list with a string per scenario: P passes, F fails, E is an error."""

    def answer(asked):
        letter = re.search(r"marks:(\w+)", asked.prefix)[1][int(asked.criterion[1])]
        return Says("No.", ending="refusal") if letter == "E" else verdict(WORDS[letter])

    def run(**agents):
        server.answer = answer
        shutil.rmtree(project.run, ignore_errors=True)
        for agent, scenarios in agents.items():
            for number, marks in enumerate(scenarios):
                project.rubric(f"s{number}", **CRITERIA)
                project.submit(f"{agent}/s{number}", f"marks:{marks}")
        return project.batch()

    return run


GOOD = ["PPPP", "PPPF", "PPPP", "PPPF", "PPPP", "PPPP"]
POOR = ["PFFF", "PFFF", "PPFF", "FFFF", "PFFF", "PPFF"]


def test_a_pair_gets_a_t_interval_and_a_sentence(scored, cli):
    scored(new=GOOD, baseline=POOR)
    (pair,) = cli("compare", "run", "--json").json["pairs"]
    assert (pair["a"], pair["b"], pair["scenarios"], pair["wins"]) == ("new", "baseline", 6, 6)
    figures = [pair[key] for key in ("difference", "ci_low", "ci_high", "p")]
    assert figures == pytest.approx([62.5, 48.130, 76.870, 0.0001], abs=1e-3)
    assert "new is better than baseline by 62.5 points" in cli("compare", "run").out
    assert judge.load("run").compare().loc[0, "significant"]


@pytest.mark.parametrize(("baseline", "other"), [("aaa", "zzz"), ("zzz", "aaa")])
def test_the_lift_is_the_same_wherever_the_baseline_sorts(scored, cli, baseline, other):
    scored(**{baseline: GOOD, other: POOR})
    (pair,) = cli("compare", "run", "--baseline", baseline, "--json").json["pairs"]
    assert (pair["b"], pair["difference"]) == (baseline, -62.5)


def test_a_close_run_says_how_many_scenarios_would_tell(scored):
    out = scored(a=["PPPF", "PFFF", "PPPP"], b=["PPFF", "PPFF", "PPFF"]).out
    assert re.search(r"can't tell a and b apart.*about \d+ scenarios", out)


@pytest.mark.parametrize(("count", "p"), [(1, None), (5, 0.0625), (6, 0.03125)])
def test_equal_differences_use_the_sign_test(scored, cli, count, p):
    scored(a=["PPPP"] * count, b=["PPPF"] * count)
    (pair,) = cli("compare", "run", "--json").json["pairs"]
    assert (pair["p"], pair["significant"], pair["ci_low"] is None) == (p, count == 6, count == 1)


def test_holm_corrects_over_all_pairs(scored, cli):
    scored(a=["PPPP"] * 6, b=["PPPF"] * 6, c=["PPFF"] * 6)
    pairs = cli("compare", "run", "--json").json["pairs"]
    assert [(pair["p_adjusted"], pair["significant"]) for pair in pairs] == [(0.09375, False)] * 3


def test_unresolved_verdicts_count_against_the_leader(scored, cli):
    scored(a=GOOD, b=[marks.replace("F", "E") for marks in POOR])
    (pair,) = cli("compare", "run", "--json").json["pairs"]
    assert (pair["difference"], pair["p"], pair["significant"]) == (62.5, 1, False)
    assert pair["ci_low"] < 0 < pair["ci_high"] == pytest.approx(76.87, abs=0.01)


@pytest.mark.parametrize("scenarios", [5, 10, 40])
def test_equal_agents_rarely_have_a_winner(scenarios):
    chance = random.Random(scenarios)

    def attempt(difficulties):
        marks = [sum(chance.random() < ease for _ in range(8)) * 12.5 for ease in difficulties]
        return {str(number): (mark, mark) for number, mark in enumerate(marks)}

    winners = 0
    for _ in range(2000):
        difficulties = [chance.betavariate(3, 2) for _ in range(scenarios)]
        winners += compare_pairs([("a", attempt(difficulties), "b", attempt(difficulties))])[
            0
        ].significant
    assert winners / 2000 <= 0.07


def test_criteria_are_sorted_against_the_baseline(scored, cli):
    scored(with_skill=["PPFF"], without_skill=["PFPF"])
    found = cli("compare", "run", "--json").json
    kinds = {change["criterion"]: change["kind"] for change in found["criteria"]}
    assert kinds == {
        "c0": "passed_anyway",
        "c1": "helped",
        "c2": "regressed",
        "c3": "still_failing",
    }
    assert [(one["criterion"], one["passed"]) for one in found["unanimous"]] == [
        ("c0", True),
        ("c3", False),
    ]
    assert "Lift over without_skill" in cli("compare", "run").out


def test_categories_and_the_spread_between_trials(project, server, cli):
    project.rubric("s", {"name": "x", "category": "style"}, {"name": "y", "category": "logic"})
    project.submit("a/s/trial-1", "good")
    project.submit("a/s/trial-2", "bad")
    server.answer = lambda asked: verdict(
        "fail" if "bad" in asked.prefix and asked.criterion == "y" else "pass"
    )
    project.batch()
    found = cli("compare", "run", "--json").json
    assert {row["category"]: row["score"] for row in found["categories"]} == {
        "logic": 50,
        "style": 100,
    }
    assert found["trial_spread"] == {"a": pytest.approx(35.355, abs=1e-3)}


def test_two_runs_are_compared_down_to_the_flips(scored, project, cli):
    scored(a=GOOD)
    project.run.rename("earlier")
    project.configure(model="anthropic")
    scored(a=POOR)
    ran = cli("compare", "run", "earlier", "--fail-on-regression")
    assert ran.code == 1
    assert "Regressed (15)" in ran.out
    assert "s3: c0" in ran.out
    assert "The judge differs" in ran.err
    assert cli("compare", "earlier", "run", "--fail-on-regression").code == 0


def test_min_score_goes_by_what_is_certain(scored, cli):
    scored(a=["PPPE"], baseline=["PFFF"])
    assert cli("compare", "run", "--min-score", 50).code == 1
    assert cli("compare", "run", "--min-score", 75, "--agent", "a").code == 0
    assert cli("compare", "run", "--min-score", 76, "--agent", "a").code == 1


@pytest.mark.parametrize(
    ("new", "code"),
    [
        (["PPPP"] * 6, 0),
        (["PPPP"] * 5 + ["PPPE"], 0),
        (POOR, 1),
        ([marks.replace("F", "E") for marks in POOR], 3),
        ([marks.replace("F", "C") for marks in POOR], 3),
        (["PPPF"] * 3 + ["PPPP"] * 2 + ["EEEE"], 3),
    ],
)
def test_unresolved_verdicts_never_help_the_regression_gate(scored, cli, new, code):
    scored(new=new, baseline=["PPPP"] * 6)
    assert cli("compare", "run", "--fail-on-regression").code == code


def test_the_regression_gate_needs_something_to_compare_with(scored, cli):
    scored(a=GOOD, b=POOR)
    assert cli("compare", "run", "--fail-on-regression").code == 2


def test_markdown_leads_with_the_answer_and_junit_has_a_case_per_verdict(scored, cli):
    scored(new=GOOD, baseline=[*POOR[:5], "PPFE"])
    text = cli("report", "run", "--format", "markdown").out
    assert text.index("new is better than baseline") < text.index("| new | 91.7 |")
    root = ElementTree.fromstring(cli("report", "run", "--format", "junit").out)
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["48", "18", "1"]


def test_hostile_text_stays_text_everywhere(project, server, cli):
    hostile = "=1+1 <script> ]]> \x1b[31m\x07 | [x](y) @all"
    project.rubric(
        hostile, {"name": hostile + " </script>", "description": hostile, "category": hostile}
    )
    for agent in (hostile, "baseline"):
        project.submit(f"{agent}/{hostile}", hostile + agent, name=hostile)
    server.answer = lambda asked: verdict("fail", hostile, hostile, hostile)
    ran = [project.batch(), cli("show", "run"), cli("compare", "run"), cli("show", "run", "\x1b")]
    markdown, junit = (cli("report", "run", "--format", form).out for form in ("markdown", "junit"))
    table = (project.run / "_judge/scores.csv").read_text()
    for text in (*(r.out + r.err for r in ran), markdown, junit, table):
        assert not {"\x1b", "\x07"} & set(text)
    assert r"\x1b[31m" in ran[1].out
    assert not re.search(r"<script|</script|(?<!\\)\[x|@all|\x07 \|", markdown)
    assert "]]>" in ElementTree.fromstring(junit).find(".//failure").text
    assert not any(cell.startswith("=") for row in csv.reader(table.splitlines()) for cell in row)


def test_a_small_run_of_errors_does_not_pass_the_regression_gate(scored, cli):
    scored(new=["EEEE"] * 5, baseline=["PPPP"] * 5)
    assert cli("compare", "run", "--fail-on-regression").code == 3
    scored(new=["FFFF"] * 5, baseline=["PPPP"] * 5)
    assert "too few scenarios" in cli("compare", "run", "--fail-on-regression").err
