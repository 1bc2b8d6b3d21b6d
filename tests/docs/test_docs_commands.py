"""Every `judge` command that the docs show runs, against loopback, in a project made to fit."""

import glob
import io
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
import repositories
import tool_files
import yaml
from batch_server import BatchServer
from conftest import ROOT
from loopback import Says, by_words, drafted, odds, verdict

SCENARIOS = ("outage", "release-notes")
AGENTS = {
    "may": ("first-prompt", "new-prompt"),
    "june": ("old-prompt", "new-prompt"),
    "week-1": ("new-prompt",),
    "week-3": ("new-prompt",),
}


def commands_in(page):
    blocks = re.findall(r"(?s)```(?:sh|console)\n(.*?)```", page.read_text(encoding="utf-8"))
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    found = [shlex.split(x, comments=True) for x in lines if re.search(r"(^|[$|] |=\S+ )judge ", x)]
    return [words for words in found if "ray" not in words]  # test_ray.py starts a cluster


PAGES = [p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if commands_in(p)]
WALK_THROUGH = ROOT / "docs/skills.md"  # It has tests of its own, below.


@pytest.fixture
def furnished(project, cli, server, monkeypatch):
    def answer(asked):
        if " ITEMS\n" in asked.text:
            return Says(json.dumps({"themes": ["No colour"], **dict.fromkeys(range(1, 26), 1)}))
        if asked.is_draft:
            return drafted({"name": "red", "description": "Names the colour red", "max_score": 1})
        return (
            odds(2 if "red sky" in asked.text else -2)
            if asked.body.get("logprobs")
            else by_words(asked)
        )

    server.answer = answer
    BatchServer(server)
    monkeypatch.setattr("socketserver.BaseServer.serve_forever", lambda *_: None)
    for program in ("my-agent", "docker"):
        project.write(f"bin/{program}", "#!/bin/sh\necho A red sky.\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for name in ("task.md", "best.md", "worst.md", "evals/outage/task.md"):
        project.write(name, "Tell of a red sky.\n")
    for scenario in SCENARIOS:
        project.write(f"rubrics/{scenario}/task.md", "Tell of the sky.\n")
        project.write(f"rubrics/{scenario}/criteria.json", '["red", "sky", "a", "A red"]')
    project.write("evals/s/task.md", "Tell of the sky.\n")
    for rubric in ("evals/s/criteria.json", "quality.yaml"):
        project.write(rubric, '["red"]')
    project.write("rows.csv", "agent,task,output,rubric\na,The sky?,Red.,Names red\n")
    table = re.search(r"(?s)```jsonl\n(.*?)```", (ROOT / "docs/tables.md").read_text())[1]
    project.write("rows.jsonl", table)
    trace = '{"id": "t", "timestamp": "", "bookmarked": false, "input": "Sky?", "output": "red"}'
    project.write("traces.json", trace)
    tool_files.inspect_log(project.root / "logs/a.eval", [tool_files.inspect_sample()])
    return project


def prepare_runs(page, project, cli):
    """As far as the page does not make them itself."""
    if page == "agents.md":
        return
    for run in ("june",) if page == "README.md" else AGENTS:
        for agent in AGENTS[run]:
            for scenario in SCENARIOS:
                text = "A red sky.\n" if agent == "new-prompt" else "Grey.\n"
                project.write(f"runs/{run}/{agent}/{scenario}/report.md", text)
        cli("batch", f"runs/{run}")
    rows = [
        f"{agent},outage,{criterion},{agent == 'new-prompt':d}"
        for agent in AGENTS["june"]
        for criterion in ("red", "sky", "a", "A red")
    ]
    project.write("runs/june/_labels.csv", "\n".join(["agent,scenario,criterion,verdict", *rows]))
    shutil.copytree("runs/june", "RUN")
    if page in ("compare.md", "review.md"):
        shutil.copytree("runs/june", "runs/2024-06")
    if page == "choose.md":
        project.write("panel.yaml", "judge: {panel: [openai, anthropic]}")
        for name in ("people.csv", "gpt.csv"):
            shutil.copy("runs/june/_labels.csv", name)
    if page == "draft.md":
        os.remove("rubrics/outage/criteria.json")
    if page == "changes.md":
        repositories.write(project.root / "starter", repositories.START)
        for folder in project.root.glob("RUN/*-prompt/*"):
            repositories.repository(folder)
            repositories.git(folder, "tag", "v1.4")
            repositories.write(folder, {"src/app.py": repositories.FIXED})


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != WALK_THROUGH], ids=lambda page: page.name
)
def test_the_commands_of_a_page_run(page, furnished, cli, server, monkeypatch):
    prepare_runs(page.name, furnished, cli)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Tell of a red sky.")))
    for words in commands_in(page):
        words = words[words.index("judge") + 1 :]
        words = words[: words.index("|")] if "|" in words else words
        if "--base-url" in words:
            words[words.index("--base-url") + 1] = server.base_url("openai")
        ran = cli(*(name for word in words for name in sorted(glob.glob(word)) or [word]))
        assert ran.code == 0, (words, ran.err)
        assert "crashed with" not in ran.err


def score_the_example(project, cli):
    project.write("config.yaml", "judge: {}")
    cli("init", ".")
    return cli("batch", "runs/2024-06", "--offline")


def first_block(page, language):
    return re.search(rf"(?s)```{language}\n(.*?)```", page.read_text(encoding="utf-8"))[1]


def test_the_sample_in_the_readme_is_what_the_demo_prints(project, cli):
    assert first_block(ROOT / "README.md", "text") in score_the_example(project, cli).out


def test_the_sample_of_compare_is_what_it_prints(project, cli):
    score_the_example(project, cli)
    printed = cli("compare", "runs/2024-06").out.splitlines()
    page = (ROOT / "docs/compare.md").read_text(encoding="utf-8")
    sample = re.search(r"(?s)```console\n.*?\n(.*?)```", page)[1].splitlines()
    assert len(sample) > 20
    assert [line for line in sample if line.strip() != "..." and line not in printed] == []


AGENT_THAT_FOLLOWS_A_SKILL = """#!/bin/sh
echo "A certificate expired." > report.md
if [ "$1" = --skill ]; then cat "$2/SKILL.md" >> report.md; fi
"""


@pytest.fixture
def walk_through(project, cli, server, monkeypatch):
    """Set up the project that skills.md describes, and return a function that runs a command."""

    def answer(asked):
        quote = "Dana renews it." if "owner" in asked.criterion else "A certificate expired."
        return verdict("pass", quote) if quote in asked.prefix else verdict("fail")

    server.answer = answer
    (project.root / "config.yaml").unlink()
    project.write("bin/my-agent", AGENT_THAT_FOLLOWS_A_SKILL).chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    project.write("skill/SKILL.md", "\n# Timeline\n\nDana renews it.\n")
    for number in range(6):
        project.write(f"evals/outage-{number}/task.md", first_block(WALK_THROUGH, "markdown"))
        project.write(f"evals/outage-{number}/criteria.yaml", first_block(WALK_THROUGH, "yaml"))
    return lambda words: cli(*(word.replace("$PWD", str(project.root)) for word in words[1:]))


def test_the_walk_through_starts_with_the_example(walk_through, server):
    *setup, gate = commands_in(WALK_THROUGH)[:3]
    assert [walk_through(words).code for words in setup] == [0, 0]
    ran = walk_through(gate)
    first, last = first_block(WALK_THROUGH, "text").splitlines()
    assert (ran.code, ran.out.splitlines()[0], ran.err.splitlines()[-1]) == (0, first, last)
    assert walk_through([*gate[:-1], "90"]).code == 1
    assert server.calls == []


def test_the_walk_through_passes_a_good_skill(walk_through):
    for words in commands_in(WALK_THROUGH)[3:]:
        ran = walk_through(words)
        assert ran.code == 0, (words, ran.err)


class Actions:
    """Runs a page's workflow as GitHub would, as far as judge and the cache of `runs/main` go."""

    def __init__(self, page, run_judge):
        (text,) = re.findall(r"(?s)```yaml\n(on:.*?)```", page.read_text(encoding="utf-8"))
        workflow = yaml.safe_load(text)
        assert workflow[True]["push"] == {"branches": ["main"]}  # YAML reads `on` as true
        (job,) = workflow["jobs"].values()
        self.steps, self.run_judge = job["steps"], run_judge

    def run(self, event):
        """Return the job's exit code, and what its last command printed."""
        for folder in ("runs/main", "runs/pr", "runs/latest/_judge"):  # a fresh clone
            shutil.rmtree(folder, ignore_errors=True)
        code, self.printed = 0, ""
        for step in self.steps:
            condition = step.get("if", "")
            wanted = re.search(r"event_name (.)= 'pull_request'", condition)
            is_skipped = wanted and (wanted[1] == "=") != (event == "pull_request")
            if not is_skipped and (not code or "cancelled()" in condition):
                outcome = self.cache(step) if "uses" in step else self.shell(step["run"], event)
                code = code or outcome
        return code, self.printed

    def cache(self, step):
        inputs = step.get("with", {})
        if "runs/main" not in inputs.get("path", ""):
            return 0
        key = inputs["key"].replace("event.pull_request.base.", "")
        if "save" in step["uses"]:
            shutil.copytree("runs/main", key)
        elif os.path.exists(key):
            shutil.copytree(key, "runs/main")
        elif inputs.get("fail-on-cache-miss"):
            return 1
        return 0

    def shell(self, script, event):
        script = script.replace("$RUN", "runs/pr" if event == "pull_request" else "runs/main")
        setup = ""
        for line in script.splitlines():
            words = shlex.split(line.partition(" > ")[0])
            if setup:  # the line uses an array, which only bash can expand
                expand = ["bash", "-ec", f"{setup}; printf '%s\\n' {line}"]
                words = subprocess.check_output(expand, text=True).splitlines()
            if words[0] == "mapfile":
                setup = line
            elif words[0] == "cp":
                shutil.copytree(*words[2:])
            elif words[0] == "judge":
                ran = self.run_judge(words)
                self.printed = ran.out
                if ran.code:
                    return ran.code
        return 0


@pytest.mark.parametrize("page", ["ci.md", "skills.md"])
def test_a_workflow_gates_a_pull_request_against_main(page, walk_through, project, server):
    def commit(skill):
        project.write("skill/SKILL.md", skill)
        for number in range(6):
            report = f"A certificate expired.\n{skill}"
            project.write(f"runs/latest/with-skill/outage-{number}/report.md", report)

    shutil.copytree("evals", "rubrics", dirs_exist_ok=True)
    actions = Actions(ROOT / "docs" / page, walk_through)
    commit("\n# Timeline\n\nDana renews it.\n")
    assert (actions.run("pull_request")[0], server.calls) == (1, [])  # main has no run yet
    assert actions.run("push")[0] == 0
    assert actions.run("pull_request")[0] == 0

    commit("\nDana renews it.\n")  # still above the baseline and the minimum
    code, comment = actions.run("pull_request")
    assert code == 1
    assert "| with-skill | 100.0 | 80.0 | -20.0 |" in comment
    assert "**Regression gate failed.** with-skill regressed." in comment
    assert "not enough" not in comment


@pytest.fixture
def pull_request(walk_through):
    """Run the skill's workflow on main, and return a function that runs it on a pull request."""
    actions = Actions(WALK_THROUGH, walk_through)
    assert actions.run("push")[0] == 0
    return lambda: actions.run("pull_request")


@pytest.mark.parametrize("edited", [1, 6])
def test_the_workflow_is_undecided_if_a_task_is_edited(pull_request, project, cli, edited):
    for number in range(edited):
        project.write(f"evals/outage-{number}/task.md", "Write a short report in report.md.")
    code, comment = pull_request()
    assert (code, "were made for another task" in comment) == (3, True)
    gate = ("compare", "runs/pr", "--against", "runs/main", "--fail-on-regression")
    ran = cli(*gate)
    assert (ran.code, "the earlier run at outage-0" in ran.err) == (3, True)
    assert cli(*gate, "--scenario", "outage-5").code == (0 if edited == 1 else 3)


def test_the_workflow_follows_edited_criteria(pull_request, project):
    for path in project.root.glob("evals/*/criteria.yaml"):
        path.write_text(path.read_text().replace("Says that", "States that"))
    assert pull_request()[0] == 0


@pytest.mark.parametrize("renamed", [False, True])
def test_the_workflow_gates_what_is_left_of_the_scenarios(pull_request, project, renamed):
    def remove(number):
        folder = "evals" if renamed else "."
        shutil.move(f"evals/outage-{number}", f"{folder}/the outage {number}")

    remove(0)
    code, comment = pull_request()
    assert (code, "outage-0" in comment) == (0, True)
    project.write("skill/SKILL.md", "\nDana renews it.\n")
    assert pull_request()[0] == 1
    project.write("skill/SKILL.md", "\n# Timeline\n\nDana renews it.\n")
    for number in range(1, 5):
        remove(number)
    code, comment = pull_request()
    assert (code, "Scenarios that only the earlier run has" in comment) == (3, True)
