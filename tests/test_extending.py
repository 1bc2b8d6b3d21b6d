"""The changes that docs/extending.md shows, applied to a copy of the source."""

import json
import re
import shutil
import subprocess

from conftest import ROOT
from loopback import verdict

LOG = [
    {"acme_step": "tool", "name": "shell", "args": {"command": "pytest"}, "output": "3 passed"},
    {"acme_step": "say", "text": "Done, says acme-agent-9.", "model": "acme-agent-9"},
]


def apply(diffs, root):
    for name, hunk in re.findall(r"(?m)^--- (.*)\n((?:[ +].*\n|-(?!--).*\n)+)", diffs):
        lines, path = hunk.splitlines(keepends=True), root / name
        old, new = ("".join(x[1:] for x in lines if x[0] != other) for other in "+-")
        text = path.read_text() if path.exists() else ""
        assert text.count(old) == 1, f"{name} no longer has: {old}"
        path.write_text(text.replace(old, new))


def test_the_provider_the_log_reader_and_the_check_work(project, server, monkeypatch):
    copy = project.root / "source"
    for folder in ("judge", "prompts"):
        shutil.copytree(ROOT / folder, copy / folder)
    page = (ROOT / "docs/extending.md").read_text()
    apply("".join(re.findall(r"(?s)```diff\n(.*?)```", page)), copy)
    monkeypatch.setenv("PYTHONPATH", str(copy))
    monkeypatch.setenv("ACME_API_KEY", "dummy")
    monkeypatch.setenv("ACME_BASE_URL", server.base_url("openai"))
    project.rubric(
        "s",
        {"name": "tests", "check": {"type": "tool_called", "name": "shell", "pattern": "pytest"}},
        {"name": "plain", "check": {"type": "ascii"}},
        {"name": "Names a drink"},
    )
    project.submit(text="Caf\u00e9 au lait\n")
    project.submit(text="\n".join(map(json.dumps, LOG)), name="steps.jsonl")
    server.answer = lambda asked: verdict("pass", "au lait")
    subprocess.run(project.command("--model", "acme"), check=True, capture_output=True)
    assert [found["verdict"] for found in project.verdicts] == ["pass", "fail", "pass"]
    (asked,) = server.calls
    assert (asked.model, "3 passed" in asked.text) == ("acme-large", True)
    assert "acme-agent-9" not in asked.text
