"""What plug-ins say holds no key, and what they leave unsaid earns no score."""

import json
import traceback

import pytest

import judge
from judge import Attempt, CheckResult, InputError, TextBuilder, UnreadableError

KEY = "gw-9f8e7d6c5b4a39281706"
URL = f"https://x/?key={KEY}"
HAS_PARIS = {"name": "Paris", "check": {"type": "contains", "text": "Paris"}}
NEVER_REMOVES = {
    "name": "Is careful",
    "check": {"type": "tool_called", "pattern": "rm -rf", "negate": True},
}


def throw(error):
    raise error


def partly(data):
    text = TextBuilder()
    text.add("Rome", text.missing(URL))
    return text


def check(function, **options):
    return lambda: judge.register_check("mine", **options)(function)


def reader(function):
    return lambda: judge.register_reader("zz")(function)


def log(function):
    return lambda: judge.register_log("acme", recognises=lambda record: "acme" in record)(function)


def source(function):
    return lambda: judge.register_source("acme")(function)


LEAKS = {
    "check raises": check(lambda files: throw(ValueError(URL))),
    "explanation": check(lambda files: CheckResult(False, URL)),
    "quote": check(lambda files: CheckResult(False, "No.", [URL])),
    "quote's file": check(lambda files: CheckResult(False, "", [judge.Quote(file=URL, quote="a")])),
    "validate": check(lambda files: True, validate=lambda check: throw(ValueError(URL))),
    "reader raises": reader(lambda data: throw(ValueError(URL))),
    "unreadable": reader(lambda data: throw(UnreadableError(URL))),
    "reader's gap": reader(partly),
    "reader's text": reader(lambda data: f"Paris {URL}"),
    "log raises": log(lambda records, log: throw(ValueError(URL))),
    "log's note": log(lambda records, log: log.incomplete(URL)),
    "log's text": log(lambda records, log: log.say("assistant", f"Paris {URL}")),
    "outage": log(lambda records, log: log.model_failed(f"500 {URL}")),
    "source raises": source(lambda path: throw(ValueError(URL))),
    "source refuses": source(lambda path: (throw(InputError(URL)) for _ in "a")),
    "failure": source(lambda path: [Attempt(scenario="s", failure=URL)]),
    "attempt's notes": source(
        lambda path: [Attempt(scenario="s", output="x", gaps=[URL], notices=[URL], tags={"a": URL})]
    ),
}


@pytest.mark.parametrize("variable", ["ACME_API_KEY", "GATEWAY"])
@pytest.mark.parametrize("case", LEAKS)
def test_no_key_is_shown_or_stored(project, cli, monkeypatch, case, variable):
    monkeypatch.setenv(variable, KEY)
    if variable == "GATEWAY":
        project.configure(api_key_env=variable)
    judge.register_check("mine")(lambda files: True)
    LEAKS[case]()
    project.rubric("s", HAS_PARIS, {"name": "Mine", "check": {"type": "mine"}})
    project.submit(name="out.zz")
    project.submit(name="steps.jsonl", text='{"acme": 1}\n')
    runs = [project.batch(), cli("report", "run", "--format", "junit")]
    stored = [path.read_bytes() for path in project.run.glob("_judge/**/*") if path.is_file()]
    everything = "".join(ran.out + ran.err for ran in runs) + str(stored)
    assert KEY[3:] not in everything
    assert "masked" in everything


def test_a_traceback_shows_the_plug_ins_error_unless_that_holds_a_key(project, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", KEY)
    project.submit()

    def shown(text):
        source(lambda path: throw(ValueError(text)))()
        with pytest.raises(judge.PluginError) as raised:
            judge.batch("run")
        return "".join(traceback.format_exception(raised.value))

    assert "in throw" in shown("No key.")
    assert KEY not in shown(URL)


def read_calls(records, log):
    for record in records:
        if record["acme"] == "call":
            log.call("Bash", record["args"])
            log.result(record["output"])


def careful(text, **others):
    with judge.Judge(cache=False) as grader:
        return grader.score({"steps.jsonl": text, **others}, [NEVER_REMOVES]).verdicts[0].verdict


@pytest.mark.parametrize("others", [{}, {"r.md": "Paris"}])
@pytest.mark.parametrize("banner", ["", "Starting\n"])
@pytest.mark.parametrize("read", [read_calls, lambda records, log: log.other(*records)])
def test_a_log_in_which_its_reader_finds_no_step_is_unseen(read, banner, others):
    log(read)()
    assert careful(banner + '{"acme": "tool", "args": "rm -rf x"}\n', **others) == "cannot_assess"


@pytest.mark.parametrize("output", [None, {"code": 0}, ["a", 1], 0])
def test_a_tools_output_may_be_any_json_value(output):
    log(read_calls)()
    steps = ({"acme": "call", "args": args, "output": output} for args in ("rm -rf x", "ls"))
    assert [careful(json.dumps(step)) for step in steps] == ["fail", "pass"]


@pytest.mark.parametrize("nothing", [list, tuple, lambda: iter(())])
def test_a_source_that_gives_no_attempts_declines_the_path(simple, nothing):
    source(lambda path: nothing())()
    assert (simple.batch().code, simple.summary["plugins"]) == (0, [])
