"""Criteria decided without a model."""

import pytest

REPORT = "# Plan\n\n```\n# Risks\n```\n**Summary**\nSTART one\nSTART two\nDONE\n"


@pytest.fixture
def decide(project, server):
    project.submit(text=REPORT)
    project.submit(text='{"a": 1}', name="data/good.json")
    project.submit(text='{"a": NaN}', name="data/bad.json")
    project.submit(text="GIVEN", name="inputs/given.md")

    def run(**check):
        project.rubric("s", {"name": "x", "check": check})
        project.batch()
        assert server.calls == []
        assert project.verdicts[0]["decided_by"] == "check"
        return project.verdicts[0]

    return run


@pytest.mark.parametrize(
    ("check", "holds"),
    [
        ({"type": "exists", "files": "*.json"}, True),
        ({"type": "exists", "files": ["*.py", "given.md"]}, False),
        ({"type": "contains", "text": "START two"}, True),
        ({"type": "contains", "text": "start TWO", "ignore_case": True}, True),
        ({"type": "contains", "text": "GIVEN"}, False),
        ({"type": "regex", "pattern": "^DONE$"}, True),
        ({"type": "regex", "pattern": "DONE", "files": "*.json"}, False),
        ({"type": "headings", "headings": ["plan", "Summary"]}, True),
        ({"type": "headings", "headings": ["Plan", "Risks"]}, False),
        ({"type": "count", "pattern": "START", "min": 2, "max": 2}, True),
        ({"type": "count", "pattern": "START", "max": 1}, False),
        ({"type": "order", "patterns": ["START", "DONE"]}, True),
        ({"type": "order", "patterns": ["DONE", "START"]}, False),
        ({"type": "json", "files": "good.json"}, True),
        ({"type": "json", "files": "data/*"}, False),
    ],
)
def test_each_check_decides_and_can_be_negated(decide, check, holds):
    assert decide(**check)["credit"] == holds
    assert decide(**check, negate=True)["credit"] == (not holds)


def test_a_check_gives_the_line_as_evidence(decide):
    (quote,) = decide(type="regex", pattern="t.o")["evidence"]
    assert (quote["file"], quote["quote"], quote["line"]) == ("report.md", "START two", 8)


def test_missing_output_fails_even_a_negated_check(decide):
    assert decide(type="contains", text="TODO", files="absent.md", negate=True)["credit"] == 0


def test_a_runaway_pattern_is_an_error_and_not_a_score(decide, project, monkeypatch):
    monkeypatch.setattr("judge.grading.checks.TIME_LIMIT_SECONDS", 0.1)
    project.submit(text="a" * 5000 + "!")
    assert decide(type="regex", pattern="^(a|aa)+$")["status"] == "error"


def test_a_notebook_is_valid_json_though_the_judge_reads_it_as_text(decide, project):
    project.submit(text='{"cells": []}', name="work.ipynb")
    assert decide(type="json", files="*.ipynb")["credit"] == 1


def test_files_that_were_left_out_leave_a_check_open(decide, project):
    project.configure(ignore=["dist/"])
    for name in ("dist/app.js", ".env", "inputs/x.db"):
        project.submit(text=b"sk-1" + bytes(range(8)), name=name)
    assert decide(type="exists", files="dist/app.js")["status"] == "cannot_assess"
    assert decide(type="regex", pattern="sk-", negate=True)["status"] == "cannot_assess"
    assert decide(type="exists", files="*.db")["credit"] == 0
