"""A plug-in whose code has changed is not taken for the one that made earlier results."""

import importlib
import json
import sys

import pytest

import judge
from judge.plugins import plugin_versions

PLUGINS = """
import json
import judge
from . import limits

@judge.register_check("short")
def short(files):
    return sum(len(text.split()) for text in files.values()) * 1 <= limits.MOST

@judge.register_reader("zz")
def read(data):
    return data.decode("utf-8")

@judge.register_provider("mine", default_model="small")
def ask(request):
    quote = {"file": "r.zz", "quote": "It is Paris."}
    return json.dumps({"evidence": [quote], "explanation": "x", "verdict": "pass"})
"""
SHORT = {"name": "Is short", "check": {"type": "short"}}
LOOSER, OTHER_READER, STRICTER_JUDGE = ("* 1", "* 0"), ("utf-8", "ascii"), ('"pass"', '"fail"')


@pytest.fixture
def install(project, monkeypatch):
    """Write the package `edplug` with one edit, and import it afresh."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(project.root / "site-packages")

    def forget():
        for name in ("edplug", "edplug.limits"):
            sys.modules.pop(name, None)

    def install(old="", new="", limits="MOST = 5"):
        project.write("site-packages/edplug/__init__.py", PLUGINS.replace(old, new))
        project.write("site-packages/edplug/limits.py", limits)
        forget()
        importlib.invalidate_caches()
        importlib.import_module("edplug")

    project.configure(model="mine")
    for scenario in "stuvwx":
        project.rubric(scenario, SHORT, {"name": "Names Paris"})
        project.submit(f"a/{scenario}", "It is Paris.", "r.zz")
    install()
    yield install
    forget()


def test_a_changed_provider_is_asked_again_and_the_old_replies_are_kept(project, install):
    project.batch()
    install(*STRICTER_JUDGE)
    assert (project.batch().code, project.ranges) == (0, {"a": (50, 50)})
    install()
    assert project.batch("--offline").code == 0
    assert project.ranges == {"a": (100, 100)}


@pytest.mark.parametrize(
    "edit",
    [LOOSER, ("import json", "import json  # for replies\n\n__version__ = '2'"), ('"x"', "'x'")],
)
def test_edits_that_leave_a_provider_alone_cost_no_reply(project, install, edit):
    project.batch()
    install(*edit)
    assert project.batch("--offline").code == 0


def test_a_provider_may_name_its_own_version(project, install):
    install('"small"', '"small", version="1"')
    project.batch()
    install('"small"', '"small", version="1"', limits="MOST = 6")
    assert project.batch("--offline").code == 0
    assert project.summary["judge"] == "mine:small (version 1)"
    install('"small"', '"small", version="2"')
    assert project.batch("--offline").code != 0


def test_a_replay_of_an_older_provider_answers_only_offline(project, install):
    project.batch("--record")
    install(*STRICTER_JUDGE)
    ran = project.batch("--offline", "--cache-dir", "empty")
    assert (ran.code, project.ranges) == (0, {"a": (100, 100)})
    assert "earlier version of the provider's plug-in" in " ".join(ran.err.split())
    assert (project.batch().code, project.ranges) == (0, {"a": (50, 50)})


@pytest.mark.parametrize("edit", [LOOSER, OTHER_READER, ('"x"', '"y"')])
def test_a_gate_is_undecided_until_both_runs_have_the_same_plug_ins(project, cli, install, edit):
    gate = ("compare", "run", "--against", "main", "--fail-on-regression")
    project.batch("--out", "main")
    install(*edit)
    project.batch()
    ran = cli(*gate)
    assert ran.code == 3
    assert ("changed: reader zz" in " ".join((ran.out + ran.err).split())) == (edit == OTHER_READER)
    project.batch("--out", "main")
    assert cli(*gate).code == 0


@pytest.mark.parametrize("edit", [LOOSER, OTHER_READER, STRICTER_JUDGE])
def test_part_of_a_run_cannot_join_another_versions_results(project, install, edit):
    project.batch()
    assert project.batch("--scenario", "s").code == 0
    before = project.verdicts
    install(*edit)
    ran = project.batch("--scenario", "s")
    assert (ran.code, project.verdicts) == (2, before)
    assert "never mixed" in " ".join(ran.err.split())
    assert project.batch().code == 0


def test_an_old_checks_verdict_does_not_stand_in_for_a_new_ones_error(project, install):
    project.batch()
    install("* 1", "/ 0")
    assert (project.batch().code, project.ranges) == (3, {"a": (50, 100)})


def test_the_version_covers_imported_modules_and_installed_data(project, install):
    project.batch()
    seen = [project.summary["hashes"]["plugins"]["check short"]]
    install(limits="MOST = 500")
    seen.append(plugin_versions()["check short"])
    for number, data in [(1, "a"), (2, "b"), (3, "b")]:
        info = "site-packages/ed-1.dist-info"
        project.write("site-packages/edplug/words.txt", data)
        project.write(f"{info}/METADATA", f"Name: ed\nVersion: {number}\n")
        project.write(f"{info}/entry_points.txt", "[judge.plugins]\ned = edplug\n")
        project.write(f"{info}/RECORD", f"edplug/words.txt,sha256={data},1\n")
        install()
        seen.append(plugin_versions()["check short"])
    assert len(set(seen)) == 4
    assert seen[-1] == seen[-2]


def test_a_function_with_no_file_is_known_by_its_code():
    def name_with(verdict):
        reply = json.dumps({"verdict": verdict})
        cell = f"judge.register_provider('mine')(lambda request: {reply!r})"
        exec(cell, {"judge": judge, "__name__": "__main__"})
        return judge.Judge("mine:m").name

    assert name_with("pass") == name_with("pass") != name_with("fail")
