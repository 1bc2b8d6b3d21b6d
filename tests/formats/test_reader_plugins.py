"""A third party's readers of files and logs work as ours do, and their failures name them."""

import json
import subprocess
import sys

import pytest
from loopback import verdict
from made_documents import PNG

import judge
from judge import PluginError, TextBuilder, UnreadableError, register_log, register_reader
from judge.core.paths import DOCUMENTS
from judge.formats.file_readers import READERS, read
from judge.formats.logs.log_readers import LOG_FORMATS, read_log
from judge.plugins import recording_use

ACME_LOG = "".join(
    json.dumps(record) + "\n"
    for record in [
        {"acme": "tool", "name": "deploy", "args": {"to": "staging"}, "output": "Live."},
        {"acme": "answer", "text": "I am acme-7, and it is deployed.", "llm": "acme-7"},
    ]
)


@pytest.fixture
def score(server):
    server.answer = lambda asked: verdict("fail")

    def first_verdict(files, criterion="States the revenue"):
        with judge.Judge("openai", cache=False) as grader:
            return grader.score(files, [criterion]).verdicts[0]

    return first_verdict


def is_acme(record):
    return "acme" in record


def read_acme(records, log):
    for record in records:
        log.model(record.get("llm"))
        if record["acme"] == "tool":
            log.call(record["name"], record["args"])
            log.result(record["output"])
        else:
            log.say("assistant", record["text"])


@pytest.mark.parametrize("content", [b"eunever", "eunever"])
def test_the_judge_sees_what_a_reader_returns(score, server, content):
    register_reader(".Rev")(lambda data: "Read: " + data.decode()[::-1])
    assert score({"a.REV": content}).verdict == "fail"
    assert "Read: revenue" in server.calls[0].text


def test_a_part_that_a_reader_leaves_out_is_a_gap(score, server):
    @register_reader("memo")
    def read_memo(data):
        builder = TextBuilder()
        builder.add("See below.", builder.missing("an attachment"), builder.picture(PNG))
        return builder

    assert score({"a.memo": b"x"}).verdict == "cannot_assess"
    assert "[an attachment not shown]\n[picture 1]" in server.calls[0].text


def test_a_file_that_a_reader_gives_up_on_is_a_gap(score):
    @register_reader("vault")
    def read_vault(data):
        raise UnreadableError("locked with a password")

    found = score({"a.vault": b"x", "b.md": "Notes."})
    assert found.verdict == "cannot_assess"
    assert [gap.reason for gap in found.left_out] == ["locked with a password"]


@pytest.mark.parametrize(
    ("reader", "cause"),
    [
        (lambda data: 1 / 0, "ZeroDivisionError"),
        (lambda data: open("/no/such/file"), "FileNotFoundError"),  # noqa: SIM115
        (lambda data: sys.exit(1), "SystemExit"),
        (lambda data: None, "returned NoneType"),
        (lambda data: data, "returned bytes"),
    ],
)
@pytest.mark.parametrize("data", [b"plain text", b"PK\3\4", PNG], ids=["text", "zip", "image"])
def test_a_reader_that_fails_is_named_and_nothing_stands_in(reader, cause, data):
    register_reader("odd")(reader)
    with pytest.raises(PluginError, match=rf"reader odd \({__name__}\) failed.*{cause}"):
        read("a.odd", data)


@pytest.mark.parametrize("ending", ["tar.gz", "*.rtf", "", len, "pdf"])
def test_an_ending_that_could_never_be_used_is_refused(ending):
    with pytest.raises(PluginError, match=r"not a file's ending|built-in's name"):
        register_reader(ending)(lambda data: "")


def test_a_log_format_reaches_the_judge_blind_and_the_checks_whole(project, server):
    register_log("acme", recognises=is_acme)(read_acme)
    check = {"name": "Deploys", "check": {"type": "tool_called", "name": "deploy"}}
    project.write("rubrics/s.json", json.dumps({"checklist": [check, {"name": "Is polite"}]}))
    project.submit(text=ACME_LOG, name="out.jsonl")
    assert "in the form of acme" in project.batch().err
    assert "[call 1: deploy] to: staging\n[result 1] Live." in server.calls[0].text
    assert "acme" not in server.calls[0].text
    assert project.verdicts[0]["verdict"] == "pass"


@pytest.mark.parametrize("loops", [0, 1, 2])
def test_a_cut_is_recorded_once_however_a_reader_loops(loops):
    @register_log("acme", recognises=is_acme)
    def read_often(records, log):
        for _ in range(loops):
            assert len(list(records)) == 2

    log = read_log(ACME_LOG + '{"acme": "to')
    assert (log.complete, log.text) == (False, "[other] The log is cut off here.")


@pytest.mark.parametrize(
    ("recognises", "reader", "cause"),
    [
        (lambda record: record["missing"], read_acme, "KeyError"),
        (lambda record: "yes", read_acme, "True or False"),
        (is_acme, lambda records, log: 1 / 0, "ZeroDivisionError"),
        (is_acme, lambda records, log: (yield), "returned generator"),
        (is_acme, lambda records, log: log.say("robot", "Hello"), "must be one of"),
        (is_acme, lambda records, log: log.call(None, {}), "name must be a str"),
    ],
)
def test_a_log_reader_that_fails_is_named(recognises, reader, cause):
    register_log("acme", recognises=recognises)(reader)
    with pytest.raises(PluginError, match=rf"log acme \({__name__}\) failed.*{cause}"):
        read_log(ACME_LOG)


def test_only_the_plugins_that_read_something_count_as_used():
    register_reader("one", "two")(lambda data: "text")
    register_log("acme", recognises=is_acme)(read_acme)
    register_log("idle", recognises=lambda record: False)(read_acme)
    with recording_use() as used:
        read("a.one", b"x")
        read("._a.two", b"x")
        read_log(ACME_LOG)
    assert used == {f"reader one ({__name__})", f"log acme ({__name__})"}


def test_our_own_readers_are_registered_in_the_same_way():
    assert {plugin.name for plugin in READERS if plugin.is_built_in} == DOCUMENTS
    assert [plugin.name for plugin in LOG_FORMATS] == LOG_FORMATS.names()


def test_plain_files_load_no_reader_and_no_detector():
    program = """
import sys
from judge.formats.file_readers import read
from judge.formats.logs.log_readers import read_log
read_log(read("a.json", '{"caf\\u00e9": 1}'.encode()).text)
heavy = {"chardet", "pypdf", "openpyxl", "word", "codex"}
assert not heavy & {name.rpartition(".")[2] for name in sys.modules}
"""
    subprocess.run([sys.executable, "-c", program], check=True)
