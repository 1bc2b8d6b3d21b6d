"""`judge run`, with shell scripts as the agents."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from loopback import by_words

import judge
from judge.core.text import digest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the agents are sh scripts")

SAYS_PARIS = {"name": "paris", "check": {"type": "contains", "text": "Paris"}}
GOOD = "a=echo Paris > answer.md"


@pytest.fixture(autouse=True)
def evals(project):
    for scenario in ("one", "two"):
        project.write(f"evals/{scenario}/criteria.json", json.dumps({"checklist": [SAYS_PARIS]}))
        project.write(f"evals/{scenario}/task.md", f"Name a capital, {scenario}.\n")


@pytest.fixture
def run(cli):
    def call(*agents, flags=()):
        named = [word for agent in agents for word in ("--agent", agent)]
        return cli("run", "run", *named, *flags, "--json")

    return call


def counts(ran):
    assert ran.code == 0, ran.err
    return [ran.json[key] for key in ("finished", "crashed", "timed_out", "skipped")]


def wait_for(*files):
    deadline = time.monotonic() + 60
    while not all(file.exists() and file.read_text() for file in files):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_from_tasks_to_a_leaderboard(project, run):
    assert counts(run(GOOD, "b=echo Lyon > answer.md; echo Paris")) == [4, 0, 0, 0]
    assert (project.run / "b/one/transcript.log").read_text() == "Paris\n"
    ran = project.batch()
    assert (ran.code, project.ranges) == (0, {"a": (100, 100), "b": (0, 0)})
    assert "Mean time" in ran.out
    assert "Crashed" not in ran.out


def test_the_task_is_only_ever_data(project, run, tmp_path):
    task = f"$(touch {tmp_path}/x) `touch {tmp_path}/x` '; {{task}} %s \u00e9\n" + "word " * 50_000
    project.write("evals/one/task.md", task)
    run('a=cat > stdin; cp "$JUDGE_TASK" file; echo "{task} a=b" > typed', "deaf=true")
    left = {path.name: path.read_text() for path in (project.run / "a/one").iterdir()}
    assert left == {"stdin": task, "file": task, "typed": "{task} a=b\n", "transcript.log": ""}
    assert not (tmp_path / "x").exists()


def test_the_agent_has_the_inputs_and_nothing_that_it_is_judged_by(project, run, monkeypatch):
    monkeypatch.setenv("JUDGE_API_KEY", "for-the-judge")
    project.write("evals/one/reference.md", "Paris")
    given = project.write("evals/one/inputs/data.txt", "given")
    files = "=== FILE: src/a.py (excerpt) ===\nx = 1\n=== FILE: ../../out.txt ===\nescaped\n"
    project.write("evals/one/task.md", f"Do it.\n{files}")
    look = 'a=pwd; echo "$JUDGE_API_KEY$OLDPWD"; find .. -type f | sort; echo x > inputs/data.txt'
    ran = run(look, flags=["--scenario", "one"])
    where, leaked, *found = (project.run / "a/one/transcript.log").read_text().splitlines()
    inputs = ["../work/inputs/data.txt", "../work/src/a.py"]
    assert (leaked, found) == ("", ["../err", "../out", "../task.md", *inputs])
    assert not where.startswith(str(project.root))
    assert not os.path.exists(where)
    assert given.read_text() == "given"
    assert "../../out.txt" in ran.err


def test_an_idle_agent_earns_nothing_from_its_inputs(project, run):
    project.write("evals/one/inputs/cities.txt", "Paris")
    project.write("evals/two/task.md", "Do it.\n=== FILE: data/cities.txt ===\nParis\n")
    run("idle=true", "editor=echo Paris, France | tee inputs/cities.txt data/cities.txt >&2; true")
    assert project.batch().code == 0
    assert project.ranges == {"idle": (0, 0), "editor": (100, 100)}


NOTEBOOK = {"nbformat": 4, "cells": [{"cell_type": "markdown", "source": ["Paris"]}]}
CHAT = [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": "Paris"}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "CITY=Paris"),
        ("notes.ipynb", json.dumps(NOTEBOOK)),
        ("session.json", json.dumps(CHAT)),
        ("report.pdf", "Paris"),
    ],
)
@pytest.mark.parametrize("embedded", [True, False])
def test_no_kind_of_given_file_is_taken_for_work(project, run, name, text, embedded):
    if embedded:
        project.write("evals/one/task.md", f"Do it.\n=== FILE: {name} ===\n{text}\n")
    else:
        project.write(f"evals/one/inputs/{name}", text)
    run("idle=true", "right=echo Paris", "wrong=echo Lyon", flags=["--scenario", "one"])
    assert project.batch().code == 0
    assert project.ranges == {"idle": (0, 0), "right": (100, 100), "wrong": (0, 0)}


@pytest.mark.parametrize("files", ["", "=== FILE: inputs/a.py ===\nx = 1\n"])
def test_a_file_added_to_inputs_is_work(project, run, files):
    project.write("evals/one/task.md", f"Do it.\n{files}")
    run("a=mkdir -p inputs; echo Paris > inputs/b.py", flags=["--scenario", "one"])
    project.batch()
    assert project.ranges == {"a": (100, 100)}


@pytest.mark.parametrize("base", ["none", "inputs"])
def test_inputs_that_changed_since_are_no_work_of_the_agents(project, run, base):
    project.write("evals/one/inputs/a.txt", "Paris\n")
    project.write("evals/one/inputs/b.txt", "b\n")
    run("idle=true", "a=echo Paris >> inputs/b.txt", flags=["--scenario", "one"])
    project.write("evals/one/inputs/a.txt", "Rome\n")
    project.write("evals/one/inputs/c.txt", "new\n")
    assert "No " in project.batch("--base", base).err
    assert project.ranges == {"idle": (0, 0), "a": (100, 100)}
    assert "its inputs changed" in run("idle=true", flags=["--scenario", "one"]).err


def huge(path, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(50_000_001)


@pytest.mark.parametrize("base", ["none", "inputs"])
def test_an_edit_that_keeps_a_huge_inputs_size_is_unseen_work(project, run, base):
    given = project.write("evals/one/inputs/a.txt", "")
    huge(given)
    edit = "a=echo Paris | dd of=inputs/a.txt conv=notrunc 2>/dev/null"
    run("idle=true", edit, flags=["--scenario", "one"])
    project.batch("--base", base)
    assert project.ranges == {"idle": (0, 0), "a": (0, 100)}
    huge(given, b"Rome")
    assert "its inputs changed" in run("idle=true", flags=["--scenario", "one"]).err


def test_so_is_such_an_edit_in_a_folder_with_no_record(project):
    huge(project.write("evals/one/inputs/a.txt", ""))
    huge(project.submit("idle/one", name="inputs/a.txt"))
    huge(project.submit("a/one", name="inputs/a.txt"), b"Paris")
    project.batch("--base", "none")
    assert project.ranges == {"idle": (0, 0), "a": (0, 100)}


def test_a_record_with_only_a_huge_inputs_size_still_stands(project, run):
    huge(project.write("evals/one/inputs/a.txt", ""))
    run("idle=true", flags=["--scenario", "one"])
    path = project.run / "idle/_executions/one/trial-1.json"
    as_in_0_2 = {
        "given": {"inputs/a.txt": "50000001 bytes"},
        "task_hash": digest("Name a capital, one.\n", "a.txt 50000001 bytes")[:16],
    }
    path.write_text(json.dumps(json.loads(path.read_text()) | as_in_0_2))
    assert counts(run("idle=true", flags=["--scenario", "one"])) == [0, 0, 0, 1]
    project.batch()
    assert project.ranges == {"idle": (0, 0)}


def test_files_embedded_in_and_beside_inputs_are_no_change(project, run):
    files = "=== FILE: a.py ===\nx = 1\n=== FILE: inputs/b.py ===\nParis\n"
    project.write("evals/one/task.md", f"Do it.\n{files}")
    run("idle=true", flags=["--scenario", "one"])
    assert "No change, and so scored 0: idle/one" in project.batch("--base", "inputs").err


def test_uncommitted_work_in_the_inputs_is_not_the_agents(project, run):
    inputs = project.write("evals/one/inputs/a.txt", "a\n").parent
    project.write("evals/one/inputs/gone.txt", "gone\n")
    commit = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm first"
    dirty = "echo Paris | tee -a a.txt > new.txt; rm gone.txt"
    subprocess.run(f"{commit}; {dirty}", shell=True, cwd=inputs, check=True)
    agents = ["idle=true", "a=echo Paris > inputs/b.txt", "deletes=rm inputs/a.txt"]
    run(*agents, flags=["--scenario", "one"])
    assert "No change, and so scored 0: idle/one\n" in project.batch().err
    assert project.ranges == {"idle": (0, 0), "a": (100, 100), "deletes": (0, 0)}


@pytest.mark.parametrize("rubrics", ["evals/one", "evals/one/criteria.json"])
def test_a_scenarios_own_folder_is_one_scenario(project, run, rubrics):
    project.write("evals/one/scenario.json", "{}")
    assert counts(run(GOOD, flags=["--rubrics", rubrics])) == [1, 0, 0, 0]
    assert (project.run / "a/one").is_dir()


def test_an_agent_that_only_prints_has_answered(project, run):
    run("a=echo Paris")
    project.batch()
    assert project.ranges == {"a": (100, 100)}


def test_a_crash_is_judged_on_what_it_left_and_counted(project, cli, run):
    ran = run(f"{GOOD}; echo boom >&2; grep -q two || exit 7")
    assert counts(ran) == [1, 1, 0, 0]
    assert "a/one crashed with exit code 7" in ran.err
    assert (project.run / "a/_executions/one/trial-1.stderr").read_text() == "boom\n"
    assert "Crashed" in project.batch().out
    assert project.ranges == {"a": (100, 100)}
    project.batch("--scenario", "two")
    assert [one["exit_code"] for one in project.summary["executions"]] == [7, 0]
    assert "exit code 7" in cli("show", "run").out
    assert "| Crashed |" in cli("report", "run", "--format", "markdown").out
    assert "1 crashed" in cli("compare", "run").err


def test_no_record_reaches_the_judge(project, run, server):
    project.write("evals/one/criteria.json", '["Names Paris"]')
    run(f"secret-name={GOOD[2:]}; echo model-name >&2; exit 3")
    server.answer = by_words
    project.batch()
    (asked,) = server.calls
    assert not any(word in asked.text for word in ("secret-name", "model-name", "crash", "exit_"))


def spawner(folder):
    """Leaves a child that ignores SIGTERM, a daemon, and an orphan with no environment."""
    daemon = "import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(99)"
    return (
        f"{GOOD}; (trap '' TERM; sleep 99) & echo $! > {folder}/deaf; "
        f"({sys.executable} -S -c '{daemon}' > {folder}/daemon &); "
        f"(env -i sleep 99 & echo $! > {folder}/bare); "
        f"until [ -s {folder}/daemon ]; do sleep 0.05; done"
    ), [folder / name for name in ("deaf", "daemon", "bare")]


@pytest.mark.parametrize(("end", "expected"), [("sleep 99", [0, 0, 1, 0]), ("", [1, 0, 0, 0])])
def test_nothing_outlives_an_attempt(project, run, tmp_path, end, expected):
    command, pids = spawner(tmp_path)
    flags = ["--scenario", "one", "--timeout", "4" if end else "60"]
    assert counts(run(f"{command}; {end}", flags=flags)) == expected
    assert not any(map(is_alive, pids))
    assert ("Timed out" in project.batch().out) == bool(end)
    assert project.ranges == {"a": (100, 100)}


def test_a_shell_that_is_ended_starts_no_further_command(run, tmp_path):
    shells = f"for n in $(seq 20); do (sleep 99; echo late >> {tmp_path}/late) & done; wait"
    assert counts(run(f"a={shells}", flags=["--timeout", "1"])) == [0, 0, 2, 0]
    assert not (tmp_path / "late").exists()


@pytest.mark.parametrize("number", ["SIGINT", "SIGTERM"])
def test_an_interruption_ends_the_agents_and_keeps_no_half_attempt(project, run, tmp_path, number):
    command, pids = spawner(tmp_path)
    arguments = [sys.executable, "-m", "judge", "run", "run", "--agent", "quick=true"]
    with subprocess.Popen(
        [*arguments, "--agent", f"{command}; sleep 99"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(*pids)
        process.send_signal(getattr(signal, number))
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert not any(map(is_alive, pids))
    assert counts(run("quick=true", GOOD)) == [3, 0, 0, 1]


def test_a_rerun_does_only_what_is_missing(project, run):
    agent = "a=echo $JUDGE_TRIAL > n.md"
    run(agent)
    assert counts(run(agent)) == [0, 0, 0, 2]
    assert counts(run(agent, flags=["--trials", "3", "--jobs", "4"])) == [4, 0, 0, 2]
    made = {p.parent.name: p.read_text() for p in project.run.glob("a/one/*/n.md")}
    assert made == {"trial-1": "1\n", "trial-2": "2\n", "trial-3": "3\n"}
    assert counts(run(agent)) == [0, 0, 0, 2]
    project.batch()
    assert len(project.summary["executions"]) == 6


def test_a_rerun_refuses_to_mix_commands_or_tasks(project, run):
    run(GOOD)
    ran = run("a=true")
    assert (ran.code, "the command changed: a/one, a/two" in ran.err) == (2, True)
    project.write("evals/two/task.md", "Another.")
    ran = run(GOOD)
    assert (ran.code, "the task or its inputs changed: a/two" in ran.err) == (2, True)


@pytest.mark.parametrize("trials", ["1", "2"])
def test_failures_are_replaced_only_on_request(project, run, trials, monkeypatch):
    agent = 'a=touch "$MADE"; grep -q one'
    monkeypatch.setenv("MADE", "old")
    run(agent)
    monkeypatch.setenv("MADE", "new")
    assert "--retry-failed" in run(agent).err
    assert counts(run(agent, flags=["--retry-failed", "--trials", trials]))[3] == 1
    assert [path.relative_to(project.run).parts[1] for path in project.run.rglob("old")] == ["one"]


def test_work_that_was_put_there_by_hand_is_kept(project, run):
    mine = project.write("run/a/one.md", "Mine")
    assert counts(run(GOOD)) == [1, 0, 0, 1]
    assert mine.read_text() == "Mine"
    assert "move" in run(GOOD, flags=["--trials", "2"]).err


@pytest.mark.parametrize(
    "mess",
    [
        "mkdir trial-1 trial-2; echo x | tee trial-1/a.md trial-2/a.md",
        "echo mine > transcript.log",
        "mkfifo pipe",
        'rm "$JUDGE_TASK" ../out ../err',
        "chmod 000 answer.md .",
    ],
)
def test_whatever_it_leaves_is_one_submission(project, run, mess):
    assert counts(run(f"{GOOD}; {mess}")) == [2, 0, 0, 0]
    assert project.batch().code == 0
    assert (len(project.verdicts), project.ranges) == (2, {"a": (100, 100)})
    assert counts(run(f"{GOOD}; {mess}"))[3] == 2


def test_a_folder_swapped_for_a_link_is_not_followed(project, run):
    run(f"a=cd ..; rm -r work; ln -s {project.root}/evals work")
    assert os.listdir(project.run / "a/one") == ["transcript.log"]


def test_a_dry_run_runs_and_writes_nothing(project, run):
    ran = run(GOOD, flags=["--dry-run", "--trials", "2"])
    assert (counts(ran), ran.json["planned"]) == ([0, 0, 0, 0], 4)
    assert "a/two/trial-2" in ran.err
    assert not project.run.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--agent", "echo hi"], "a name and a command"),
        (["--agent", "../a=true"], "can't be called"),
        (["--agent", "_a=true"], "can't be called"),
        (["--agent", "a=true", "--agent", "A=true"], "same name"),
        (["--agent", "a=./agent.sh -q"], "full path"),
        (["--agent", "a=sh agent.sh"], "full path"),
        (["--agent", "a=true", "--trials", "0"], "above 0"),
        (["--agent", "a=true", "--scenario", "on"], "Did you mean 'one'"),
        (["--agent", "a=true", "--rubrics", "."], "in the folder of rubrics"),
    ],
)
def test_bad_usage_runs_nothing(project, cli, arguments, message):
    project.write("agent.sh", "true")
    ran = cli("run", "run", *arguments)
    assert (ran.code, message in ran.err, project.run.exists()) == (2, True, False)


def test_every_broken_scenario_is_named_before_any_agent_starts(project, run):
    (project.root / "evals/one/task.md").unlink()
    project.write("evals/two/inputs/a.txt", "")
    (project.root / "evals/two/inputs/key").symlink_to("../criteria.json")
    project.write("evals/three/criteria.json", "{")
    ran = run(GOOD)
    assert (ran.code, "3 problems" in ran.err, project.run.exists()) == (2, True, False)


@pytest.mark.parametrize("folder", ["evals", "."])
def test_batch_on_scenarios_points_to_run(cli, folder):
    ran = cli("batch", folder)
    assert (ran.code, "judge run" in ran.err) == (2, True)


CLAUDE_RESULT = {
    "type": "result",
    "total_cost_usd": 0.25,
    "usage": {"input_tokens": 10, "cache_read_input_tokens": 990, "output_tokens": 50},
}
CODEX_TURN = {
    "type": "turn.completed",
    "usage": {"input_tokens": 1000, "cached_input_tokens": 990, "output_tokens": 50},
}


def spent(project, log):
    judge.run("run", agent={"a": f"cat {log}"}, scenario="one")
    record = json.loads((project.run / "a/_executions/one/trial-1.json").read_bytes())
    return record["input_tokens"], record["output_tokens"], record["cost_usd"]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (CLAUDE_RESULT, (1000, 50, 0.25)),
        (CODEX_TURN, (1000, 50, None)),
        ({"type": "result", "total_cost_usd": 1e999, "usage": {"output_tokens": "x"}}, (None,) * 3),
    ],
)
def test_tokens_and_cost_come_from_the_log(project, record, expected):
    assert spent(project, project.write("log", "Starting\n" + json.dumps(record))) == expected
    shown = project.batch().out
    assert ("1,050" in shown, "$0.25" in shown) == (bool(expected[0]), bool(expected[2]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("codex-rollout.jsonl", (26_740, 408, None)),
        ("atif-openhands.trajectory.json", (220, 80, 0.00135)),
        ("swe-agent-pydicom-1458.traj", (122_612, 1_369, 1.26719)),
        ("openhands-events.json", (3439 + 3601 + 4769 + 5488, 104 + 1142 + 693 + 85, None)),
    ],
)
def test_real_logs_give_what_they_spent(project, data, name, expected):
    assert spent(project, data / "agent-logs" / name) == expected
