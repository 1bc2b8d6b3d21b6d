"""Text in a message is never lost, thinking is never the answer, and a log may end anywhere."""

import json

import pytest
from log_samples import OPENAI, said
from loopback import verdict

import judge

SAID = "It has alpha."
RUBRIC = [{"name": w, "check": {"type": "contains", "text": w}} for w in ("alpha", "beta")]


def parts(*given):
    return [{"role": "assistant", "parts": list(given)}]


@pytest.mark.parametrize(
    "messages",
    [
        parts({"type": "reasoning", "content": "beta"}, {"type": "text", "content": SAID}),
        parts({"type": "reasoning", "text": "beta"}, {"type": "text", "text": SAID}),
        parts({"type": "text", "text": {"value": SAID}}),
        parts({"type": "text", "body": SAID}),
        parts({"type": "markdown", "text": SAID}),
        parts({"reasoningContent": {"reasoningText": {"text": "beta"}}}, {"text": SAID}),
        parts({"functionCall": {"name": "beta", "args": {}}}, {"text": SAID}),
        [said("assistant", "", parts=[{"type": "text", "text": SAID}])],
        [said("assistant", SAID, thinking="beta")],
        [{"role": "assistant", "reply": SAID, "thinking": "beta"}],
        [{"type": "human", "content": "beta"}, {"type": "ai", "content": SAID}],
        {"model": "m", "messages": [said("system", "beta"), said("assistant", SAID)]},
        [said("system", "beta"), said("assistant", SAID), {"type": "end"}],
        [said("assistant", SAID), said("user", "Now beta.")],
    ],
    ids=range(14),
)
def test_the_answer_is_read_in_every_source(messages):
    with judge.Judge("openai") as scorer:
        assert [v.verdict for v in scorer.score(messages, RUBRIC).verdicts] == ["pass", "fail"]
        as_file = scorer.score({"transcript.json": json.dumps(messages)}, RUBRIC)
        assert [v.verdict for v in as_file.verdicts] == ["pass", "fail"]
        assert scorer.reward(RUBRIC[:1])(completions=[messages]) == [1]
    table = judge.batch([{"output": messages, "rubric": RUBRIC}], model="openai")
    assert table.summary.agents[0].score == 50


def test_a_part_that_cannot_be_read_is_not_taken_for_no_answer():
    graded = judge.Judge("openai").score(parts({"type": "card", "rows": [SAID]}), RUBRIC)
    assert graded.score is None


@pytest.mark.parametrize("as_file", [False, True])
def test_a_log_that_ends_on_a_result_is_a_log(server, as_file):
    server.answer = lambda _: verdict("fail")
    log = {"model": "m", "tools": [], "messages": OPENAI[:-1]}
    judge.Judge("openai").score({"run.json": json.dumps(log)} if as_file else log, ["Is right"])
    assert "[call 1: bash]" in server.calls[0].text
    assert "BOILERPLATE" not in server.calls[0].text


QUERY = {"q": "France"}
CALL = {"id": "c", "name": "look"}
STEP = {"id": "item", "call_id": "c", "name": "look"}


@pytest.mark.parametrize(
    "message",
    [
        said("assistant", None, tool_calls=[{"id": "c", "function": CALL | {"arguments": QUERY}}]),
        said("assistant", [{"type": "tool_use", **CALL, "input": QUERY}]),
        said("assistant", [{"type": "mcp_tool_use", **CALL, "input": QUERY}]),
        said("assistant", [{"toolUse": {"toolUseId": "c", "name": "look", "input": QUERY}}]),
        {"role": "model", "parts": [{"text": None, "function_call": CALL | {"args": QUERY}}]},
        {"type": "function_call", **STEP, "arguments": QUERY},
        {"type": "custom_tool_call", **STEP, "input": QUERY},
        {
            "type": "ai",
            "content": [{"type": "function_call", **STEP, "arguments": QUERY}],
            "tool_calls": [CALL | {"args": QUERY}],
        },
    ],
)
def test_parse_chat_gives_each_apis_call_once(message):
    _, parsed = judge.parse_chat([said("user", "Look."), message])
    assert parsed == judge.ChatMessage("assistant", calls=[judge.ToolUse("c", "look", QUERY)])


@pytest.mark.parametrize(
    "message",
    [
        said("tool", "Hit", tool_call_id="c", name="look"),
        {"type": "tool", "content": "Hit", "tool_call_id": "c", "name": "look"},
        {"role": "user", "parts": [{"functionResponse": CALL | {"response": "Hit"}}]},
        {"type": "function_call_output", **STEP, "output": "Hit"},
    ],
)
def test_parse_chat_keeps_what_pairs_a_result_with_its_call(message):
    (parsed,) = judge.parse_chat([message])
    assert (parsed.text, parsed.results) == ("", [judge.ToolUse("c", "look", "Hit")])


@pytest.mark.parametrize(
    "items",
    [
        ["Paris"],
        [{"role": "user", "name": "Ann"}],
        [{"role": "admin", "content": "Hi"}],
        [{"type": "phone_call", "status": "done"}],
    ],
)
def test_parse_chat_declines_other_data(items):
    assert judge.parse_chat(items) is None


def test_parse_chat_refuses_a_call_that_it_cannot_read():
    with pytest.raises(ValueError, match="not an object"):
        judge.parse_chat([said("assistant", "", tool_calls=["look"])])
