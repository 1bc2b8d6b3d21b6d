"""The keys under which replies are kept. When they change, users pay for every reply again."""

import json

import diskcache
import pytest
from loopback import verdict

import judge

# For each judge, the replay's key by ask.
KEYS = {
    "openai": {
        "first": "4aed92935a164f3bdde519fc61229177f3d156ef94c77db2f2c71fc0e38bc181",
        "again": "c7383b52160ec433a63410af3e6b8ee60700ae4080616a1da46bfd8062f14d3d",
    },
    "anthropic": {
        "first": "70933d7c105a51381e75f7380acd5e26b3181fd0ab41f4ddc1aa6d737798ff03",
        "again": "40a8f437f522efb8f2321c8a77609a3491d6a73d9f0d67d710132f116b9eff55",
    },
}
CACHE_KEY = "cefda84203963cd12626e95ba3637bbaa38e1780996fcefbeb5dc0aa06712f42"
SUBJECT = {
    "judge": "openai:gpt-6-luna",
    "criterion": "alpha",
    "description": "8cddae5d96dc",
    "task": "e025df6d2af9",
    "files": "fb0a66e1a8f48b31",
    "own_prompts": "6f6d8f136378",
    "vote": 1,
    "ask": "first",
}


@pytest.fixture
def folder_run(project):
    project.write("rubrics/s/task.md", "Write a report.\n=== FILE: notes.txt ===\nGiven.\n")
    checklist = [{"name": "alpha", "description": "It has alpha.", "max_score": 2}]
    project.write("rubrics/s/criteria.json", json.dumps({"context": "C.", "checklist": checklist}))
    project.submit(text="The report.\r\nCaf\u00e9.\n")
    project.submit(text="$ ls\n", name="transcript.md")
    project.submit(text="TOKEN=1\n", name=".env")
    return project


def recorded(project, server, model):
    server.answer = lambda asked: verdict("pass", "Not in the file.")
    judge.batch("run", model=model, record=True, cache_dir="cache")
    lines = (project.run / "_replay.jsonl").read_text().splitlines()
    return {entry["subject"]["ask"]: entry for entry in map(json.loads, lines)}


def test_a_folder_run_has_the_pinned_keys(folder_run, server, provider):
    entries = recorded(folder_run, server, provider)
    assert {ask: entry["key"] for ask, entry in entries.items()} == KEYS[provider]


def test_the_cache_has_the_pinned_keys(folder_run, server, monkeypatch):
    """Those of the default server, so the replies are put there by hand."""
    reply = {"format": 1, "reply": verdict("fail").text}
    with diskcache.Cache("cache") as cache:
        cache.set(CACHE_KEY, json.dumps(reply))
    monkeypatch.delenv("OPENAI_BASE_URL")
    results = judge.batch("run", offline=True, cache_dir="cache")
    assert (results.errors, results.summary.calls.cached) == (0, 1)


def test_a_replay_is_matched_by_the_pinned_subject(folder_run, server):
    assert recorded(folder_run, server, "openai")["first"]["subject"] == SUBJECT
    entry = {"format": 1, "key": "of another prompt", "subject": SUBJECT}
    folder_run.write("run/_replay.jsonl", json.dumps(entry | {"reply": verdict("fail").text}))
    results = judge.batch("run", offline=True, cache_dir="empty")
    assert (results.errors, results.summary.calls.replayed) == (0, 1)
