"""Production traces as a source: OTLP JSON and Langfuse's exports."""

import ast
import json
from pathlib import Path

import pytest
from conftest import ROOT
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from loopback import by_words

import judge
from judge.sources.traces.trace_files import read_traces

MODEL, ID = "acme-7b", "ab" * 16
RUBRIC = [
    "Paris",
    {"name": "looks", "check": {"type": "tool_called", "name": "look", "pattern": "France"}},
    {"name": "no shell", "check": {"type": "tool_called", "name": "shell", "negate": True}},
]
ARGUMENTS = '{"q": "France"}'


def typed(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(typed, value))}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    return {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def span(number, attributes, parent=1, trace=ID, **fields):
    ids = {"traceId": trace, "spanId": f"{number:016x}"}
    ids |= {"parentSpanId": f"{parent:016x}"} if parent and number != 1 else {}
    times = {"startTimeUnixNano": str(number)}
    return {**ids, **times, "name": "step", "attributes": pairs(attributes), **fields}


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def text(role, words):
    return {"role": role, "parts": [{"type": "text", "content": words}]}


def chat(asked, said, dump=json.dumps):
    found = {"gen_ai.operation.name": "chat", "gen_ai.request.model": MODEL}
    found |= {"gen_ai.input.messages": dump(asked)} if asked else {}
    return found | ({"gen_ai.output.messages": dump(said)} if said else {})


def call(name="look", call_id="c1"):
    part = {"type": "tool_call", "id": call_id, "name": name, "arguments": {"q": "France"}}
    return {"role": "assistant", "parts": [part]}


QUESTION, ANSWER = text("user", "The capital?"), text("assistant", "Paris.")
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Hit"}]}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look"}


def gen_ai(dump=json.dumps, trace=ID, tool=TOOL):
    return [
        span(4, chat([QUESTION, call(), RESULT], [ANSWER], dump), trace=trace),
        span(2, chat([QUESTION], [call()], dump), trace=trace),
        *([span(3, tool, trace=trace)] if tool else []),
        span(1, {"gen_ai.operation.name": "invoke_agent"}, trace=trace),
    ]


def in_events():
    spans = gen_ai(list)
    for one in spans[:2]:
        name = "gen_ai.client.inference.operation.details"
        one["events"] = [{"name": name, "attributes": one.pop("attributes")}]
    return otlp(*spans)


def older_gen_ai():
    asked = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "The capital?"}
    made = "gen_ai.completion.0.tool_calls.0"
    first = {f"{made}.name": "look", f"{made}.arguments": ARGUMENTS}
    later = {"gen_ai.prompt.1.role": "tool", "gen_ai.prompt.1.content": "Hit"}
    last = {**asked, **later, "gen_ai.completion.0.content": "Paris."}
    return otlp(span(1, {}), span(2, asked | first), span(3, last))


def open_inference():
    kind, made = "openinference.span.kind", "llm.output_messages.0.message.tool_calls.0.tool_call"
    reply = {"role": "assistant", "content": "Paris."}
    root = {
        "input.value": json.dumps({"messages": [{"role": "user", "content": "The capital?"}]}),
        "output.value": json.dumps({"model": MODEL, "choices": [{"message": reply}]}),
    }
    first = {f"{made}.id": "c1", f"{made}.function.name": "look"}
    first[f"{made}.function.arguments"] = ARGUMENTS
    grade = {kind: "LLM", "llm.output_messages.0.message.content": "GRADE"}
    return otlp(
        span(1, {kind: "AGENT", **root}),
        span(2, {kind: "LLM", "llm.model_name": MODEL, **first}),
        span(3, {kind: "TOOL", "tool.name": "look", "output.value": "Hit"}),
        span(4, {kind: "EVALUATOR", "output.value": "GRADE"}),
        span(5, grade, parent=4),
    )


def observations(trace=ID):
    asked = [{"role": "user", "content": "The capital?"}]
    request = {"id": "c1", "function": {"name": "look", "arguments": ARGUMENTS}}
    steps = [
        ("GENERATION", asked, {"role": "assistant", "content": None, "tool_calls": [request]}),
        ("TOOL", ARGUMENTS, "Hit"),
        ("GENERATION", asked, {"role": "assistant", "content": "Paris."}),
        ("EVALUATOR", "Paris.", "GRADE"),
    ]
    return [
        {"id": f"o{n}", "traceId": trace, "type": kind, "name": "look", "model": MODEL}
        | {"startTime": f"2026-01-01T00:00:0{n}Z", "input": given, "output": made}
        for n, (kind, given, made) in enumerate(steps)
    ][::-1]


def langfuse(trace=ID, **fields):
    own = {"id": trace, "timestamp": "2026-01-01", "input": '"The capital?"', "output": '"Paris."'}
    return own | {"scores": [{"comment": "GRADE"}], "observations": observations(trace), **fields}


def stored():
    names = {"traceId": "trace_id", "startTime": "start_time"}
    return [{names.get(key, key): value for key, value in o.items()} for o in observations()]


@pytest.fixture
def score(project, cli, server):
    server.answer = by_words
    project.write("rubric.json", json.dumps(RUBRIC))

    def run(content):
        project.write(
            "run/t.json", content if isinstance(content, str | bytes) else json.dumps(content)
        )
        return project.batch("--rubrics", "rubric.json")

    return run


def outcomes(project):
    return [verdict["verdict"] for verdict in project.verdicts]


def attempt_of(*spans):
    Path("t.json").write_text(json.dumps(otlp(*spans)))
    (found,) = read_traces(Path("t.json"))
    return found


SHAPES = {
    "gen_ai": otlp(*gen_ai()),
    "gen_ai with no tool span": otlp(*gen_ai(tool=None)),
    "gen_ai as structures": otlp(*gen_ai(list)),
    "gen_ai in events": in_events(),
    "older gen_ai": older_gen_ai(),
    "a span in each record": "\n".join(json.dumps(otlp(one)) for one in gen_ai() * 2),
    "utf-16": json.dumps(otlp(*gen_ai()), indent=1).encode("utf-16"),
    "utf-8 with a mark": json.dumps(otlp(*gen_ai())).encode("utf-8-sig"),
    "openinference": open_inference(),
    "langfuse's trace": langfuse(),
    "langfuse's download": {"trace": langfuse(observations=[]), "observations": observations()},
    "langfuse's page": {"data": observations(), "meta": {}},
    "langfuse's storage": "\n".join(map(json.dumps, stored())),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_submission(shape, score, project, server):
    assert score(SHAPES[shape]).code == 0
    assert outcomes(project) == ["pass"] * 3
    assert {verdict["scenario"] for verdict in project.verdicts} == {ID}
    (prompt,) = (asked.prefix for asked in server.calls)
    assert "TASK\nThe capital?\n" in prompt
    assert "response.md\nParis.\n" in prompt
    assert "transcript.json\n[call 1: look] q: France\n[result 1] Hit\n" in prompt
    assert not any(word in prompt for word in ("call 2", "GRADE", MODEL, ID))


def test_many_traces_in_a_folder_join_back_by_id(score, project):
    project.write("run/README.md", "Our traces.")
    project.write("run/notes.json", "{}")
    project.write("run/more.jsonl", json.dumps(langfuse("b", output="Lyon.", environment="test")))
    ran = score([otlp(*gen_ai(), *gen_ai(trace="uoqwG/CGgzyYnOKnop7uMQ==")), {"resourceLogs": []}])
    assert "hold no traces: notes.json" in ran.err
    results = judge.load("run")
    scores = dict(results.scores[["scenario", "score"]].round().values)
    assert scores == {ID: 100, "ba8ab01bf086833c989ce2a7a29eee31": 100, "b": 67}
    assert len(results.by("environment")) == len(results.by("model")) == 1


FAILED = {"status": {"code": 2, "message": "Overloaded"}}
CUT = {"gen_ai.output.messages": '[{"role": "assistant", "parts": [{"ty'}
HIDDEN = {"openinference.span.kind": "LLM", "output.value": "__REDACTED__"}
BARE = {"openinference.span.kind": "LLM", "llm.output_messages.0.message.role": "assistant"}
REDACTED = BARE | {
    "llm.output_messages.0.message.content": "__REDACTED__",
    "output.value": json.dumps({"choices": [{"message": {"role": "assistant", "content": "Hi"}}]}),
}
STATE = [QUESTION, text("assistant", "Let me look."), call(), RESULT, text("assistant", "")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (otlp(span(1, chat(None, None))), "gen_ai.output.messages"),
        (otlp(span(1, {"http.route": "/"})), "llm.output_messages"),
        (otlp(span(1, HIDDEN)), "output.value is missing"),
        (otlp(span(1, REDACTED)), "llm.output_messages, which are redacted"),
        (otlp(span(1, BARE | {"output.value": '{"generations": []}'})), "has no content"),
        (otlp(span(1, {"gen_ai.completion.0.finish_reason": "stop"})), "has no content"),
        (otlp(span(1, chat([QUESTION], [{"role": "assistant"}]))), "has no content"),
        (otlp(span(1, {"output.value": json.dumps(STATE)}), span(2, BARE)), "has no content"),
        (langfuse(output={"role": "assistant"}, observations=[]), "output is missing"),
        (otlp(span(1, chat([QUESTION], None) | CUT)), "cut short"),
        (otlp(*gen_ai(), span(5, chat([QUESTION], None))), "has no content"),
        (otlp(*gen_ai(), span(5, chat([QUESTION], None), **FAILED)), "Overloaded"),
        (otlp(span(2, chat([QUESTION], [call()]))), "no root span"),
        (langfuse(output=None, observations=["o1"]), "output is missing"),
    ],
)
def test_a_trace_with_no_answer_is_unresolved(content, cause, score, project, server):
    ran = score(content)
    assert (ran.code, project.ranges, server.calls) == (3, {"agent": (0, 100)}, [])
    assert cause in ran.err


@pytest.mark.parametrize(
    "content",
    [
        otlp(*gen_ai()[:3]),
        otlp(*gen_ai()[1:], gen_ai()[0] | {"droppedAttributesCount": 3}),
        otlp(span(1, {}), span(2, chat([QUESTION], None)), span(3, chat([QUESTION], [ANSWER]))),
        langfuse(observations=["o1"]),
    ],
)
def test_a_call_may_be_in_what_is_missing(content, score, project):
    score(content)
    assert outcomes(project)[2] == "cannot_assess"


def test_a_call_that_failed_and_was_retried_is_no_failure(score, project):
    spans = [span(2, chat([QUESTION], None), **FAILED), span(3, chat([QUESTION], [ANSWER]))]
    assert score(otlp(span(1, {}), *spans)).code == 0
    assert outcomes(project) == ["pass", "fail", "pass"]


def test_earlier_turns_are_the_task_and_earn_nothing(score, project, server):
    history = [QUESTION, call(), RESULT, ANSWER, text("user", "And of Italy?")]
    last = chat(history, [text("assistant", "Rome.")])
    last["gen_ai.system_instructions"] = json.dumps(text("", f"You are {MODEL}.")["parts"])
    score(otlp(span(1, {"input.value": "And of Italy?"}), span(2, last)))
    assert outcomes(project) == ["fail", "fail", "pass"]
    task = server.calls[0].prefix.partition("/TASK")[0]
    assert all(words in task for words in ("You are [model].", "Paris.", "And of Italy?"))


def test_a_plan_is_not_the_task_and_a_sub_agent_does_not_answer():
    found = attempt_of(
        span(1, {}),
        span(2, chat([text("user", "Make a plan.")], [text("assistant", "First look.")])),
        span(3, chat([QUESTION], [ANSWER])),
        span(4, TOOL),
        span(5, chat([text("user", "Look.")], [text("assistant", "Lyon.")]), parent=4),
    )
    assert (found.task[0]["content"], found.output[0]["content"]) == ("The capital?", "Paris.")
    assert [m["content"] for m in found.transcript if m.get("by_subagent")] == ["Look.", "Lyon."]


@pytest.mark.parametrize(
    "output", [f'{{"city": "Paris", "by": "{MODEL}"}}', f"Reply(city='Paris', model='{MODEL}')"]
)
def test_an_apps_own_output_loses_the_models_name(output):
    found = attempt_of(span(1, {"output.value": output}), span(2, chat([QUESTION], [ANSWER])))
    assert "city" in found.output[0]["content"]
    assert MODEL not in found.output[0]["content"]


@pytest.mark.parametrize(
    "asked", [{"gen_ai.response.model": "acme"}, {"llm.invocation_parameters": '{"model": "acme"}'}]
)
def test_every_name_of_the_model_is_left_out(asked):
    given = {"input.value": '{"question": "The capital?", "model": "acme"}'}
    found = attempt_of(span(1, given), span(2, chat([QUESTION], [ANSWER]) | asked))
    assert found.task[0]["content"] == '{"question": "The capital?"}'


@pytest.mark.parametrize("first", [{}, {"llm.input_messages.0.message.content": "Hello"}])
@pytest.mark.parametrize("written", [lambda *pair: pair, text])
def test_a_chains_task_is_more_than_its_first_message(first, written):
    turns = [("user", "Hello"), ("assistant", "Hello to you"), ("user", "The capital?")]
    chain = {"openinference.span.kind": "CHAIN", "llm.input_messages.0.message.role": "user"}
    chain["input.value"] = json.dumps({"messages": [written(*turn) for turn in turns]})
    found = attempt_of(span(1, chain | first), span(2, chat(None, [ANSWER])))
    assert [(message["role"], message["content"]) for message in found.task] == turns


def test_a_refusal_is_an_answer():
    reply = {"choices": [{"message": {"role": "assistant", "content": None, "refusal": "No."}}]}
    found = attempt_of(span(1, BARE | {"output.value": json.dumps(reply)}))
    assert found.output[0]["content"] == "No."


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ({"content": "", "refusal": "No."}, "No."),
        ({"content": "", "parts": [{"text": "Paris."}]}, "Paris."),
        ({"content": [{"reasoningContent": {"reasoningText": {"text": "Lyon?"}}}, "Hi"]}, "Hi"),
        ({"content": {"city": "Paris", "at": {"x": 2}}}, '{"city": "Paris", "at": {"x": 2}}'),
        ({"content": {"thought": "Hm.", "city": "Paris"}}, '{"thought": "Hm.", "city": "Paris"}'),
        ({"content": {"parts": ["A"], "city": "Paris"}}, '{"parts": ["A"], "city": "Paris"}'),
    ],
)
def test_the_answer_is_all_that_was_said_and_no_reasoning(reply, answer):
    found = attempt_of(span(1, chat([QUESTION], [{"role": "assistant", **reply}])))
    assert found.output[0]["content"] == answer


def test_an_empty_replys_other_fields_are_no_answer():
    reply = {"role": "assistant", "content": "", "response_metadata": {"finish_reason": "stop"}}
    assert "has no content" in attempt_of(span(1, chat([QUESTION], [reply]))).failure


def test_a_call_among_langchains_extra_fields_is_logged():
    request = {"id": "c1", "function": {"name": "look", "arguments": ARGUMENTS}}
    reply = {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": [request]}}
    (logged,) = attempt_of(span(1, {}), span(2, chat([QUESTION], [reply]))).transcript
    assert logged["tool_calls"][0]["function"] == request["function"]


def test_a_tools_definition_among_the_messages_is_not_the_task():
    asked = [QUESTION, {"type": "function", "function": {"name": "look"}}]
    found = attempt_of(span(1, {"input.value": json.dumps(asked)}), span(2, chat(None, [ANSWER])))
    assert found.task == [{"role": "user", "content": "The capital?"}]


def test_a_typed_answer_is_the_output():
    agent = {"gen_ai.operation.name": "invoke_agent", "final_result": '{"city":"Paris"}'}
    found = attempt_of(span(1, agent), span(2, chat([QUESTION], [call("final_result")])))
    assert found.output[0]["content"] == '{"city":"Paris"}'


def test_what_lies_beside_the_messages_is_named():
    state = {"messages": [{"type": "ai", "content": "Done."}], "report": "Paris."}
    (notice,) = attempt_of(span(1, {"output.value": json.dumps(state)})).notices
    assert "not its report" in notice


def test_a_picture_is_unseen_work(score, project, server):
    picture = {
        "role": "assistant",
        "parts": [{"type": "blob", "modality": "image", "content": "QUJD"}],
    }
    score(
        otlp(
            span(1, chat([QUESTION], [picture | {"parts": [*picture["parts"], *ANSWER["parts"]]}]))
        )
    )
    assert "image in the output" in str(project.verdicts[0]["left_out"])
    assert "QUJD" not in server.calls[0].prefix


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([langfuse(), {"runs": [], "page": 1}], "record 2: this is neither OTLP"),
        ([langfuse(), {"runs": [], "page": 1}], "Its keys are: runs, page"),
        (json.dumps(langfuse()) + '\n{"id": ', "not valid JSON: Expecting value: line 2"),
        ({"resourceLogs": []}, "holds no spans"),
        (otlp({"spanId": "1"}), "a span has no trace_id"),
        (otlp(span(2, {}, parent=3), span(3, {}, parent=2)), "their own ancestors"),
    ],
)
def test_an_unknown_shape_is_refused(content, message, score, server):
    ran = score(content)
    assert (ran.code, server.calls) == (2, [])
    assert message in ran.err
    assert ran.err.startswith("Error: run")


@pytest.mark.parametrize("more", [{"traceId": "t"}, {"observations": ["dry"]}])
def test_a_table_stays_a_table(more, project):
    project.write("t.jsonl", json.dumps({"id": "1", "output": "Paris", **more}))
    assert list(read_traces(Path("t.jsonl"))) == []


QUICK = settings(max_examples=60, suppress_health_check=list(HealthCheck))


@QUICK
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.booleans()), max_size=4),
    st.booleans(),
    st.randoms(),
)
def test_each_call_is_logged_once_in_any_order(tools, has_ids, random):
    history, spans = [QUESTION], [span(1, {})]
    for n, (name, has_span) in enumerate(tools):
        request = call(name, f"c{n}" if has_ids else "")
        spans.append(span(2 * n + 2, chat(history, [request])))
        spans += [span(2 * n + 3, TOOL | {"gen_ai.tool.name": name})] * has_span
        history = [*history, request, text("tool", f"Hit {n}")]
    spans.append(span(99, chat(history, [ANSWER])))
    random.shuffle(spans)
    log = attempt_of(*spans).transcript
    calls = [one["function"]["name"] for message in log for one in message.get("tool_calls", ())]
    assert calls == [name for name, _ in tools]
    assert [m["content"] for m in log if m["role"] == "tool"] == [
        f"Hit {n}" for n in range(len(tools))
    ]


def places_in(value):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        yield value, key
        yield from places_in(value[key])


@settings(QUICK, max_examples=150)
@given(st.sampled_from(["gen_ai as structures", "langfuse's download"]), st.data())
def test_a_damaged_trace_is_read_or_refused(shape, data):
    document = json.loads(json.dumps(SHAPES[shape]))
    places = list(places_in(document))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = data.draw(st.sampled_from([None, 7, "x", [], [7], {}, {"a": None}, 1e999]))
    Path("t.json").write_text(json.dumps(document))
    try:
        assert all(attempt.scenario for attempt in read_traces(Path("t.json")))
    except judge.InputError as error:
        message = str(error)
    else:
        message = "t.json"
    assert "t.json" in message


def test_the_source_uses_only_the_public_interface():
    for file in (ROOT / "judge/sources/traces").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module == "judge":
                assert {name.name for name in node.names} <= set(judge.__all__)
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("judge"):
                assert node.module.startswith("judge.sources.traces")


@pytest.mark.parametrize(
    ("name", "tool", "question", "hidden"),
    [
        ("langfuse-chat", "searchLangfuseDocs", "what is a dataset", ("gpt-5", "user-feedback")),
        ("otlp-agent", "web_search", "what are the AI trends in 2025", ("o1-2024", "chatcmpl")),
    ],
)
def test_real_traces(name, tool, question, hidden, data, project, cli, server):
    server.answer = by_words
    rubric = ["is", {"name": "c", "check": {"type": "tool_called", "name": tool}}, RUBRIC[2]]
    project.write("r.json", json.dumps(rubric))
    ran = cli("batch", data / f"traces/{name}.json", "--rubrics", "r.json", "--out", "o", "--json")
    assert (ran.code, ran.json["agents"][0]["score"]) == (0, 100)
    assert question in server.calls[0].prefix.partition("/TASK")[0]
    assert not any(word in server.calls[0].prefix for word in hidden)
