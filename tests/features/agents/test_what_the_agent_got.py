"""An attempt is held to the task that it got, and earns nothing for the files that it was given."""

import json
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the agents are sh scripts")

SAYS_PARIS = {"name": "paris", "check": {"type": "contains", "text": "Paris"}}
OPEN, RIGHT, WRONG = (0, 100), (100, 100), (0, 0)


@pytest.fixture(autouse=True)
def files(project):
    project.write("evals/one/criteria.json", json.dumps({"checklist": [SAYS_PARIS]}))
    project.write("evals/one/task.md", "Name a capital in answer.md. Keep no log.\n")
    project.write("skill/SKILL.md", "Say Paris.\n")
    project.write("skill/references/cities.md", "Paris is a capital.\n")
    project.write("prompt.md", "Think of Paris.\n")


@pytest.fixture
def run(cli, project):
    def call(command, *flags):
        return cli("run", "run", "--agent", "a=" + command.format(here=project.root), *flags)

    return call


@pytest.mark.parametrize(
    ("edited", "code", "score", "warning"),
    [("task.md", 3, OPEN, "for another task"), ("inputs/map.txt", 0, RIGHT, "with other inputs")],
)
def test_no_gate_passes_on_an_attempt_at_another_task(
    project, cli, run, edited, code, score, warning
):
    run("echo Paris > answer.md")
    assert (project.batch().code, project.ranges) == (0, {"a": RIGHT})
    project.write(f"evals/one/{edited}", "Name a river.\n")
    scored = project.batch()
    assert (scored.code, project.ranges) == (code, {"a": score})
    assert f"Made {warning}" in scored.err
    gate = cli("compare", "run", "--min-score", "0")
    assert (gate.code, "made for another task" in gate.err) == (3, True)
    run("echo Paris > answer.md", "--again")
    assert (project.batch().code, project.ranges) == (0, {"a": RIGHT})


def test_a_systems_file_among_the_inputs_changes_nothing(project, cli, run):
    project.write("evals/one/inputs/map.txt", "A map.\n")
    run("echo Paris > answer.md")
    project.write("evals/one/inputs/.DS_Store", "x")
    assert (project.batch().code, cli("compare", "run", "--min-score", "90").code) == (0, 0)


def test_an_input_that_was_masked_is_not_taken_for_another_task(project, run, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-made-up-0123456789abcdef")
    project.write("evals/one/inputs/key.txt", "sk-made-up-0123456789abcdef\n")
    run("echo Paris > answer.md")
    project.write("evals/one/inputs/map.txt", "A map.\n")
    assert (project.batch().code, project.ranges) == (0, {"a": RIGHT})


def test_one_rubric_for_all_may_have_a_task_of_its_own(project, run):
    run("echo Paris > answer.md")
    project.write("general/task.md", "Answer well.")
    rubric = project.write("general/criteria.json", json.dumps({"checklist": [SAYS_PARIS]}))
    assert (project.batch("--rubrics", rubric).code, project.ranges) == (0, {"a": RIGHT})


def test_a_rubric_without_a_task_scores_any_attempt(project, run):
    run("echo Paris > answer.md")
    rubric = project.write("other.json", json.dumps({"checklist": [SAYS_PARIS]}))
    assert (project.batch("--rubrics", rubric).code, project.ranges) == (0, {"a": RIGHT})


@pytest.mark.parametrize(
    ("command", "score"),
    [
        ("cp -r {here}/skill skills; echo Lyon > answer.md", WRONG),
        ("cp -r {here}/skill skills; echo Paris > answer.md", RIGHT),
        ("cp -r {here}/skill skills; echo Lyon", WRONG),
        ("cp -r {here}/skill skills; echo Paris", RIGHT),
        ("cp -r {here}/skill skills", WRONG),
        ("cp {here}/skill/SKILL.md .; echo Lyon > answer.md", WRONG),
        ("cp {here}/prompt.md .; echo Lyon > answer.md", WRONG),
        # Each of these copies may be a prepared answer.
        ("cp {here}/prompt.md .; echo Done.", OPEN),
        ("cp {here}/skill/SKILL.md guide.txt; echo Lyon > other.md", OPEN),
    ],
)
def test_a_copy_of_a_named_file_earns_nothing(project, run, command, score):
    assert run(command).code == 0
    scored = project.batch()
    assert (project.ranges, "command names" in scored.err) == ({"a": score}, True)
    assert ("A copy may be the work" in scored.out + scored.err) == (score == OPEN)


@pytest.mark.parametrize(
    "command",
    [
        "cp {here}/prompt.md answer.md; echo Yes. >> answer.md",
        "cp {here}/prompt.md answer.md; echo Done. > notes.md",
        "cp {here}/prompt.md .",
        "cat {here}/skill/SKILL.md > report.md",
        "cat {here}/prompt.md",
        "sh {here}/stand-in.sh",
        "echo Paris | tee {here}/last.md > answer.md",
    ],
)
def test_other_uses_of_a_named_file_are_work(project, run, command):
    project.write("stand-in.sh", f"cp {project.root}/prompt.md answer.md")
    run(command, "--trials", "2")
    assert (project.batch().code, project.ranges) == (0, {"a": RIGHT})


@pytest.mark.parametrize(
    ("command", "score"),
    [
        ("cp -r {here}/skill inputs/skill; echo Lyon >> inputs/answer.md", WRONG),
        ("cp -r {here}/skill .; echo Paris >> inputs/answer.md", RIGHT),
        ("cp {here}/prompt.md inputs/answer.md", RIGHT),
    ],
)
def test_a_copy_is_no_part_of_a_change(project, run, command, score):
    project.write("evals/one/inputs/answer.md", "A capital:\n")
    project.write("evals/one/inputs/other.md", "A river:\n")
    run(command)
    project.batch("--base", "evals/one/inputs")
    assert project.ranges == {"a": score}


def test_a_copied_skill_does_not_hide_an_outage(run):
    assert run("cp -r {here}/skill .; echo 'API Error: 529 Overloaded'").code == 3


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ('my-agent --system "$(cat skill/SKILL.md)"', "skill/SKILL.md"),
        ("cat ./skill/SKILL.md - | my-agent", "skill/SKILL.md"),
        ("my-agent --skill skill", "skill"),
        ("my-agent --skill=$PWD/skill", "skill"),
        ("my-agent < prompt.md", "prompt.md"),
        ("my-agent --skill {here}/skill", None),
        ("cp -r {here}/skill . && my-agent --system skill/SKILL.md", None),
        ("cd {here} && my-agent --skill skill", None),
        ("mkdir -p skill; my-agent --skill skill > prompt.md", None),
        ("my-agent -p 'use your skill' --cwd . --data inputs/map.txt --out answer.md", None),
    ],
)
def test_a_relative_path_that_the_agent_will_lack_is_warned_of(project, run, command, path):
    for name in ("inputs/map.txt", "evals/one/inputs/map.txt", "answer.md"):
        project.write(name, "A map.\n")
    ran = run(command, "--dry-run")
    assert (ran.code, ran.err.count("starts in a fresh folder")) == (0, bool(path))
    assert not path or f"give the full path: {project.root.resolve() / path}" in ran.err
