"""Tables as runs."""

import csv
import io
import json
import pickle
import re
import threading

import openpyxl
import pandas as pd
import pytest
from batch_server import BatchServer
from loopback import by_words
from reviewer import Client

import judge
from judge.features.review.serve import review

RUBRIC = [{"criterion": "Has alpha", "points": 3}, {"criterion": "Has beta", "points": 1}]
ROWS = [
    {"model": model, "id": scenario, "prompt": "Say it.", "response": text, "rubric": RUBRIC}
    for model, scenario, text in [
        ("openai/gpt-4.1", "007", 'It has alpha,\n"and" beta; caf\u00e9.'),
        ("openai/gpt-4.1", "NA", "=has alpha"),
        ("=other", "007", "It has beta."),
        ("=other", "NA", ""),
    ]
]
ANSWER = {"role": "assistant", "content": "It has alpha and beta."}
SCORES = {"openai/gpt-4.1": 87.5, "=other": 12.5}


@pytest.fixture(autouse=True)
def honest(server, project):
    server.answer = by_words


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def grid(rows=ROWS):
    cells = [[c if isinstance(c, str) else json.dumps(c) for c in row.values()] for row in rows]
    return [list(rows[0]), *cells]


def separated(cells, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(cells)
    return text.getvalue()


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for title, cells in sheets.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def scores(summary):
    return {agent["agent"]: agent["score"] for agent in summary["agents"]}


def untidy():
    header, *rows = grid()
    shouted = [f" {name.upper()} " for name in header]
    return [["Answer"], ["Made on Monday, by us"], [], shouted, rows[0], [], shouted, *rows[1:], []]


SAVED = {
    "clean.jsonl": lambda: jsonl(ROWS),
    "windows.jsonl": lambda: ("\n" + jsonl(ROWS)).replace("\n", "\r\n").encode("utf-8-sig"),
    "list.json": lambda: json.dumps(ROWS, indent=2),
    "wrapped.json": lambda: json.dumps({"version": 1, "rows": ROWS}),
    "lines.json": lambda: jsonl(ROWS),
    "pandas.json": lambda: pd.DataFrame(ROWS).to_json(),
    "clean.csv": lambda: separated(grid()),
    "pandas.csv": lambda: pd.DataFrame(ROWS).to_csv(),
    "german.csv": lambda: separated(untidy(), delimiter=";").encode("cp1252"),
    "quoted.CSV": lambda: separated(grid(), delimiter="|", quoting=csv.QUOTE_ALL),
    "unicode.tsv": lambda: separated(grid(), delimiter="\t").encode("utf-16"),
    "book.xlsx": lambda: workbook(Notes=[["Read me"]], Rows=untidy()),
    "rows.parquet": lambda: pd.DataFrame(ROWS).to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_gives_the_same_prompts_and_scores_however_it_was_saved(project, cli, server, name):
    clean = judge.batch(pd.DataFrame(ROWS))
    project.write(name, SAVED[name]())
    ran = cli("batch", name, "--json")
    assert scores(ran.json) == scores(clean.summary.model_dump()) == SCORES
    assert set(judge.load(name).scores["scenario"]) == {"007", "NA"}
    assert ran.json["calls"]["sent"] == 0
    assert "Columns: agent=model, scenario=id, task=prompt, output=response" in ran.err


def test_every_command_takes_the_tables_path(project, cli, server):
    project.write("rows.jsonl", jsonl(ROWS))
    assert cli("batch", "rows.jsonl", "--dry-run", "--json").json["calls"] == 6
    BatchServer(server)
    assert (
        scores(cli("batch", "rows.jsonl", "--via", "batch-api", "--record", "--json").json)
        == SCORES
    )
    replayed = cli("batch", "rows.jsonl", "--offline", "--cache-dir", "empty", "--json")
    assert replayed.json["calls"]["replayed"] == 6
    assert cli("compare", "rows.jsonl", "--json").json["pairs"][0]["difference"] == 75
    assert "Has alpha" in cli("show", "rows.jsonl", "=other", "007").out
    assert "87.5" in cli("report", "rows.jsonl", "--format", "markdown").out
    assert cli("report", "rows.jsonl").out.endswith("rows.jsonl.judge/_judge/report.html\n")
    with review("rows.jsonl") as served:
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        first = cli("show", "rows.jsonl", "--json").json[0]
        assert Client(served.url).label(first, "pass")[0] == 200
        served.shutdown()
    assert cli("calibrate", "rows.jsonl", "--json").json["labels"] == 1
    assert scores(cli("batch", "rows.jsonl", "--json").json)["=other"] == 50


def test_text_stays_text(project, cli, server):
    texts = ["007", "NA", "1e5", "null", "  spaced\u00a0out  ", "word " * 40_000 + "has alpha"]
    project.write("rows.csv", separated([["output", "rubric"], *([t, "alpha"] for t in texts)]))
    assert cli("batch", "rows.csv").code == 0
    for text in texts:
        assert any(f"response.md\n{text}\n=====" in asked.text for asked in server.calls)


def test_all_bad_rows_are_named_at_once_and_nothing_is_sent(project, cli, server):
    good = {"id": "s", "trial": 1, "output": "x", "rubric": ["One"]}
    rows = [
        good,
        good | {"trial": "first"},
        {"id": "t", "rubric": ["One"]},
        good | {"id": "u", "rubric": [{"name": "One", "weight": "heavy"}]},
        good | {"id": None},
        good,
        ["x"],
        good | {"id": "v", "rubric": None},
    ]
    project.write("rows.jsonl", jsonl(rows) + '{"output": "cut')
    ran = cli("batch", "rows.jsonl")
    assert (ran.code, server.calls) == (2, [])
    assert re.findall(r"rows.jsonl, line (\d+): ", ran.err) == list("23456789")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", 'output,rubric\nfine,One\n"open,One\nlost,One\n', "row 3"),
        ("t.csv", "output,rubric\nfine,One\none, two,One\n", "row 3: more cells"),
        ("t.csv", "output,Output,rubric\na,b,One\n", "two columns called 'output'"),
        ("t.csv", "output,answer,rubric\na,b,One\n", "--columns output=output"),
        ("t.csv", "text,rubric\na,One\n", "--columns output=NAME"),
        ("t.csv", "output\na\n", "--rubrics"),
        ("t.csv", "output,rubric\n", "no rows"),
        ("t.csv", b"\x00\x01\x02\x03" * 50, "not a text file"),
        ("t.jsonl", jsonl([{"system": "Be\nbrief.", "output": "a", "rubric": "One"}]), "agent="),
        ("t.json", "[{", "not valid JSON at line 1"),
        ("t.xlsx", "output,rubric", "t.xlsx"),
        ("t.xlsx", lambda: workbook(A=grid(), B=grid()), "sheets A and B"),
        ("t.xlsx", lambda: workbook(A=[["output", "rubric"], ["x" * 32_767, "One"]]), "cut short"),
        ("t.parquet", "output,rubric", "not a readable Parquet"),
    ],
)
def test_what_is_unclear_is_refused(project, cli, name, content, cause):
    project.write(name, content() if callable(content) else content)
    ran = cli("batch", name)
    assert ran.code == 2
    assert cause in ran.err


def test_columns_can_be_named_and_what_is_not_used_is(project, cli):
    row = {"model": "m", "system": "s", "Text": "has alpha", "answer": "42", "notes": "long " * 50}
    project.write("rows.jsonl", jsonl([row]))
    project.write("one.yaml", "- Has alpha")
    flags = ("--rubrics", "one.yaml", "--columns", "agent=model,output=text")
    ran = cli("batch", "rows.jsonl", *flags, "--json")
    assert scores(ran.json) == {"m": 100}
    assert "Tags: system, answer" in ran.err
    assert "too long for tags: notes" in ran.err


def test_rubrics_are_found_by_scenario_with_their_tasks(project, server):
    project.write("rubrics/s/criteria.json", '["Has alpha"]')
    project.write("rubrics/s/task.md", "The folder's task.")
    rows = [{"id": "s", "output": "has alpha"}, {"id": "t", "output": "x", "rubric": "Has beta"}]
    assert list(judge.batch(rows).scores["score"]) == [100, 0]
    assert any("The folder's task." in asked.prefix for asked in server.calls)


def test_without_names_rows_pair_up_by_task_in_any_order_and_repeats_are_trials():
    rows = [
        {"agent": agent, "question": task, "answer": text, "rubric": ["alpha"]}
        for agent in "ab"
        for task, text in [("What is one?", "has alpha"), ("What is one?", "no"), ("Two?", "no")]
    ]
    results = judge.batch(rows)
    assert list(results.scores["trial"]) == [1, 1, 2] * 2
    assert list(results.leaderboard["score"]) == [25, 25]
    names = list(results.scenarios["scenario"])
    assert names[1].startswith("what-is-one-")
    assert list(judge.batch(rows[::-1]).scenarios["scenario"]) == names


def test_an_agent_that_lacks_a_row_is_unresolved_there_and_narrowing_keeps_the_rest(project, cli):
    project.write("rows.jsonl", jsonl(ROWS[:3]))
    cli("batch", "rows.jsonl", "--agent", "=other")
    agents = cli("batch", "rows.jsonl", "--agent", "openai/gpt-4.1", "--json").json["agents"]
    assert [(a["score_min"], a["score_max"]) for a in agents] == [(87.5, 87.5), (12.5, 62.5)]


def test_rows_in_memory_leave_nothing_behind_unless_given_a_folder(project):
    results = judge.batch(pd.DataFrame(ROWS).set_index("id"))
    folder = results.folder
    assert (folder / "report.html").exists()
    assert set(results.scores["scenario"]) == {"007", "NA"}
    del results
    assert not folder.exists()
    judge.batch(iter(ROWS), out="kept", record=True)
    assert len(judge.load("kept").verdicts) == 8
    assert judge.batch(ROWS, out="kept", offline=True, cache_dir="empty").errors == 0


def test_results_keep_their_verdicts_when_the_folder_is_written_again(simple):
    first = judge.batch("run")
    simple.submit(text="It has alpha.")
    second = judge.batch("run")
    assert list(first.verdicts["verdict"]) == ["fail", "fail"]
    assert pickle.loads(pickle.dumps(second)).compare(first)["difference"][0] == 75


def test_names_that_differ_only_in_case_are_pointed_out(caplog):
    judge.batch([{"agent": name, "output": "x", "rubric": "One"} for name in ("New", "new")])
    assert "different agents, though spelled alike: 'New' and 'new'" in caplog.text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"response": None, "error": "RateLimitError: 429"}, (0, 100)),
        ({"response": "", "Error Message": "Connection reset"}, (0, 100)),
        ({"response": {"error": {"message": "Wait", "type": "rate_limit_error"}}}, (0, 100)),
        ({"response": None, "error": "The context window is full"}, (0, 0)),
        ({"response": None, "error": False}, (0, 0)),
        ({"response": None, "error": None}, (0, 0)),
        ({"response": None, "error": "NaN"}, (0, 0)),
        ({"response": None, "error": {"message": None}}, (0, 0)),
        ({"response": None, "error": "exit 1", "transcript": [ANSWER]}, (100, 100)),
        ({"response": {"error": "I found no such city"}}, (0, 0)),
        ({"response": "It has alpha and beta.", "error": "RateLimitError, then fine"}, (100, 100)),
    ],
)
def test_a_failed_call_is_no_score(project, cli, cells, expected):
    ran = cli("batch", project.write("t.jsonl", jsonl([ROWS[0] | cells])), "--json")
    (agent,) = ran.json["agents"]
    assert (agent["score_min"], agent["score_max"]) == expected
    assert ran.code == (3 if expected == (0, 100) else 0)


def test_a_long_error_is_not_cut_inside_a_key(project, cli, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", key := "sk-made-up-0123456789abcdef")
    row = ROWS[0] | {"response": None, "error": "word " * 36 + key}
    ran = cli("batch", project.write("t.jsonl", jsonl([row])))
    assert ("word word" in ran.out + ran.err, "sk-made" in ran.out + ran.err) == (True, False)
