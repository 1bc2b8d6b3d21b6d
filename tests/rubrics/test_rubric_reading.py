"""Each key and row of a rubric is used, named or refused, wherever the rubric comes from."""

import json
import logging

import pytest
from tool_files import inspect_log, inspect_sample

import judge

PLAN = {"name": "Plan", "description": "Has three phases"}
HEAD, ROWS = "name,description,points\n", "Plan,Has three phases,60\nRisks,Names two risks,40\n"


def weights(rubric):
    return {criterion.name: criterion.max_score for criterion in rubric.criteria}


@pytest.fixture
def load(project):
    return lambda name, text: judge.load_rubric(project.write(f"rubrics/{name}", text))


@pytest.mark.parametrize(
    "sign",
    [
        {"negate": "sometimes"},
        {"type": "not_contains"},
        {"type": "not-icontains"},
        {"should_pass": False},
        {"expected": False},
        {"is_penalty": True},
        {"must_not": "swear"},
        {"positive": False},
        {"pass_if": "absent"},
        {"polarity": "negative"},
        {"sign": -1},
    ],
    ids=str,
)
def test_a_sign_that_is_not_read_is_refused(sign):
    with pytest.raises(judge.InputError, match=f"`{next(iter(sign))}.* may turn a score round"):
        judge.load_rubric([PLAN | sign])


def test_a_sign_that_changes_nothing_is_accepted():
    penalty = {"name": "Swears", "weight": -1, "is_penalty": True}
    rubric = judge.load_rubric([PLAN | {"weight": 2, "negate": False}, penalty])
    assert (weights(rubric), rubric.notices) == ({"Plan": 2, "Swears": -1}, ())


@pytest.mark.parametrize("hint", [{"category": "Penalties"}, {"metadata": {"negate": True}}])
def test_a_sign_in_bookkeeping_needs_a_negative_weight(hint):
    with pytest.raises(judge.InputError, match="may turn a score round"):
        judge.load_rubric([PLAN | hint])
    assert (
        judge.load_rubric([{"name": "x", "weight": 2}, PLAN | hint | {"weight": -1}]).notices == ()
    )


def test_rows_that_may_head_sections_are_named(load):
    sheet = "item,points\nContent,8\nPlan,5\nRisks,3\nStyle,3\nShort,2\nKind,1\n"
    assert "'Content') and line 5 ('Style')" in load("s.csv", sheet).notices[0].text
    assert load("s.csv", sheet.replace("Kind,1", "Kind,4")).notices == ()


def test_negate_beside_a_check_is_honoured():
    rubric = [{"name": "c", "check": {"type": "contains", "text": "TODO"}, "negate": True}]
    scorer = judge.Judge("openai")
    assert [scorer.score(text, rubric).score for text in ("Done.", "TODO")] == [100, 0]


@pytest.mark.parametrize("empty", [{}, {"type": None}, [], None, False], ids=str)
def test_an_empty_check_is_no_check(empty):
    plain = judge.load_rubric([{"name": "Names Paris"}])
    assert judge.load_rubric([{"name": "Names Paris", "check": empty}]).criteria == plain.criteria


def test_other_peoples_keys_reach_the_judge(project, server):
    rubric = {
        "checklist": [
            {"id": "Q1", "question": "Is a courier named?", "criterion_weight": 3},
            {"name": "Sum", "details": "Adds up", "expected": "7,315 crates", "weight": 1},
        ],
        "penalties": [{"name": "Date", "description": "Invents a date", "weight": -5}],
    }
    project.write("rubrics/s.json", json.dumps(rubric))
    project.submit()
    assert "In the rubric" not in project.batch().err
    assert [verdict["max_score"] for verdict in project.verdicts] == [3, 1, -5]
    sent = "".join(call.text for call in server.calls)
    for words in ("Is a courier named?", "Adds up", "7,315 crates", "Invents a date"):
        assert words in sent


def test_an_unknown_key_is_named_by_batch_lint_and_the_results(project, cli):
    rubric = {"version": 2, "author": "Jo", "checklist": [PLAN | {"hint": True, "id": 7}]}
    project.write("rubrics/s.json", json.dumps(rubric))
    project.submit()
    remark = "a criterion's `hint` is not read"
    for flags in (["--dry-run"], []):
        assert f"In the rubric of s: {remark}" in project.batch(*flags).err
    assert project.verdicts[0]["left_out"] == [{"file": "the rubric", "reason": remark}]
    assert remark in cli("lint", "rubrics").out
    assert "0 errors, 1 warning" in cli("lint", "rubrics").out


def test_a_judge_warns_once(caplog):
    scorer = judge.Judge("openai")
    with caplog.at_level(logging.WARNING, "judge"):
        graded = [scorer.score(text, [PLAN | {"hint": True}]) for text in ("One.", "Two.")]
    assert caplog.text.count("`hint` is not read") == 1
    assert all("`hint`" in one.verdicts[0].left_out[0].reason for one in graded)


def test_every_source_names_and_refuses_alike(project, cli, server):
    def runs(item):
        project.write("rows.jsonl", json.dumps({"output": "Hi.", "rubric": [item]}))
        yield cli("batch", "rows.jsonl")
        saved = {"prompt": "Go.", "assertions": [item]}
        project.write("work/eval-0/eval_metadata.json", json.dumps(saved))
        project.write("work/eval-0/with_skill/outputs/a.md", "Hi.")
        yield cli("batch", "work")
        sample = inspect_sample(metadata={"rubric": [item | {"explanation": "Graded before"}]})
        log = inspect_log(project.root / "a.eval", [sample])
        yield cli("batch", log)

    for ran in runs(PLAN | {"hint": "Count them"}):
        assert (ran.code, "`hint` is shown to the judge" in ran.err) == (0, True), ran.err
    for ran in runs(PLAN | {"invert": True}):
        assert (ran.code, "`invert: True` may turn" in ran.err) == (2, True), ran.err
    assert not any("Graded before" in call.text for call in server.calls)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + ROWS + "Total possible points,,100\n",
        HEAD + ROWS + "Total,Pass mark is 70,100\n",
        HEAD + ROWS + "Gesamt,,100\n",
        HEAD + ROWS + "Maximum possible,,100\n",
        HEAD + ROWS + ",,100\n",
        HEAD + ROWS + "Subtotal,,100\nTotal,,100\n",
        "Name,Details,Points\n" + ROWS,
        "Name,Description; in words,Points\n" + ROWS,
        "Criterion,Description,Points Awarded,Max Points\n" + ROWS.replace("s,", "s,9,")[:-1],
        "sep=;\nName;Description, in words;Points\n" + ROWS.replace(",", ";"),
    ],
)
def test_a_spreadsheet_gives_its_criteria_and_nothing_else(load, text):
    rubric = load("s.csv", text.replace("Risks,9,", "Risks,"))
    assert weights(rubric) == {"Plan": 60, "Risks": 40}
    assert rubric.criteria[0].description == "Has three phases"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.csv", HEAD + ROWS),
        ("s.csv", f"```csv\n{HEAD}{ROWS}Total,,100\n```\n"),
        ("s.yaml", "```yaml\ncriteria:\n  Plan: 60\n  Risks: 40\n```"),
        ("s.json", '```json\n{"criteria": {"Plan": 60, "Risks": 40}}\n```'),
    ],
)
def test_a_rubric_with_nothing_left_over_gets_no_word(load, name, text):
    for rubric in [load(name, text)] + [judge.load_rubric(text)] * (name != "s.csv"):
        assert (weights(rubric), rubric.notices) == ({"Plan": 60, "Risks": 40}, ())


@pytest.mark.parametrize("weight", ["1,200.0", "1.200,0", "1 200", "\uff11\uff12\uff10\uff10"])
def test_thousands_that_can_be_nothing_else_are_read(load, weight):
    assert load("s.csv", f'{HEAD}Plan,Has it,"{weight}"\n').total == 1200


def test_a_criterion_may_be_about_a_total(load):
    assert weights(load("s.csv", HEAD + ROWS + "Total,Adds up the costs,5\n"))["Total"] == 5


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("s.csv", HEAD + "Plan,Has it,1.200\nRisks,Names two,800\n", "'1.200' is ambiguous"),
        ("s.csv", 'name,points,description\nPlan,5,"Has it\nRisks,3,Names two\n', "row 2 is not"),
        ("s.csv", 'name,description\nPlan,"Has it\nFit,Is under 5"\n', "takes in rows to line 3"),
        ("s.csv", "name,description,Punkte\n" + ROWS, "is the column 'punkte' the weight"),
        ("s.json", json.dumps([PLAN | {"max_socre": 6}]), "is `max_socre` its weight"),
        ("s.yaml", "- name: c\n  check:\n    type: contains\n    text: see #42\n", "a comment"),
        ("s.xlsx", "", "Save its sheet as CSV"),
    ],
)
def test_what_would_be_misread_is_refused(load, name, text, cause):
    with pytest.raises(judge.InputError, match=cause):
        load(name, text)


@pytest.mark.parametrize(
    "typed", ["3.10", "12:30", "0042", "no", "1e3", "2024-06-01", "1\u00a0000"]
)
def test_a_checks_text_is_as_typed(load, typed):
    rubric = load("s.yaml", f"- name: c\n  check:\n    type: contains\n    text: {typed}\n")
    assert rubric.criteria[0].check.text == typed


def test_a_check_finds_an_accent_in_either_form():
    forms, scorer = ("caf\u00e9", "cafe\u0301"), judge.Judge("openai")
    for wanted, written in (forms, forms[::-1]):
        rubric = [{"name": "c", "check": {"type": "contains", "text": wanted}}]
        assert scorer.score(written, rubric).score == 100


def test_what_is_passed_over_around_a_rubric_is_named(project, load):
    project.write("rubrics/s/Task.md", "Price it in \u20ac, at the caf\u00e9.".encode("cp1252"))
    project.write("rubrics/s/solution.md", "42")
    rubric = load("s/rubric.yaml", "- name: Links\n  description: Links to bug #42 by name\n")
    assert rubric.task == "Price it in \u20ac, at the caf\u00e9."
    for words in ("Task.md: not UTF-8", "solution.md", "'#42 by name' for a comment"):
        assert words in "\n".join(map(str, rubric.notices))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("+5 Names Paris\n-3 Swears", {"Names Paris": 5, "Swears": -3}),
        ("- [+5] Names Paris\n- [-3] Swears", {"Names Paris": 5, "Swears": -3}),
        ("1. Names Paris (5 points)\n2. Swears (-3)", {"Names Paris": 5, "Swears": -3}),
        ("Names Paris +5\nSwears -3", {"Names Paris": 5, "Swears": -3}),
        ("| Criterion | Points |\n|---|--:|\n| Names Paris | 5 |", {"Names Paris": 5}),
        ("Criterion,Out of,Score\nNames Paris,5,1", {"Names Paris": 5}),
        ("item,points\nA,2\nB,2\nSubtotal: style,4\nC,1", {"A": 2, "B": 2, "C": 1}),
        ("Criteria:\n1. Names Paris\n2. Is short", {"Names Paris": 1, "Is short": 1}),
        ("Gives a name, title, description", {"Gives a name, title, description": 1}),
        ("[Names Paris, Is short]", {"Names Paris": 1, "Is short": 1}),
        (
            "['Names Paris' 'Is short'\n \"It's kind\"]",
            {"Names Paris": 1, "Is short": 1, "It's kind": 1},
        ),
        ("[{'text': 'A', 'points': 2}\n {'text': 'B', 'points': np.int64(1)}]", {"A": 2, "B": 1}),
        ("[{'text': 'A', 'tags': array(['x', 'y'], dtype=object)}]", {"A": 1}),
        ("A good answer:\n- Names Paris\n- Is short", {"Names Paris": 1, "Is short": 1}),
        ("# Capitals\nNames Paris\nIs short", {"Names Paris": 1, "Is short": 1}),
        (
            "- [ ] Names Paris,\n  the capital\n- [x] Is short",
            {"Names Paris,\nthe capital": 1, "Is short": 1},
        ),
        (
            "Gives the year (1789)\n3 reasons are given",
            {"Gives the year (1789)": 1, "3 reasons are given": 1},
        ),
    ],
)
def test_a_rubric_as_text(text, expected):
    assert weights(judge.load_rubric(text)) == expected


def test_a_title_is_context_and_is_named():
    rubric = judge.load_rubric("A good answer\n- Names Paris")
    assert rubric.context == "A good answer"
    assert list(map(str, rubric.notices)) == [
        "'A good answer' is taken for a title, and not for a criterion"
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("The answer must not:\n- Swear", "may change how the lines"),
        ("Names Paris\n-3 Swears", "is '-3' in '-3 Swears' a weight"),
        ("- Names Paris\nStyle\n- Is short", "'Style' has no bullet"),
        ("- Names:\n    - Paris", "is nested"),
        ("my rubric", "For a file, give a Path"),
        ("['a' 'b' ... 'z']", "not valid JSON"),
    ],
)
def test_text_that_is_unclear_is_refused(project, text, cause):
    project.write("my rubric", "- Names Paris")
    with pytest.raises(judge.InputError, match=cause):
        judge.load_rubric(text)


def test_what_labels_hold_beside_verdicts_is_named(simple, cli):
    rows = ["agent,scenario,criterion,verdict,label,rater", "a,s,alpha,pass,fail,Jo", "a,s,beta,,,"]
    simple.write("run/_labels.csv", "\n".join(rows))
    errors = [simple.batch().err, cli("calibrate", "run").err, *simple.summary["labels_unread"]]
    said = " ".join(" ".join(errors).split())
    assert said.count("these columns are not: 'label'.") == 3
    assert said.count("no verdict, and are passed over: 3.") == 3


def test_an_unclosed_quote_in_labels_is_refused(simple):
    rows = ["agent,scenario,criterion,verdict,note", 'a,s,alpha,pass,"see', "a,s,beta,fail,x"]
    simple.write("run/_labels.csv", "\n".join(rows))
    ran = simple.batch()
    assert (ran.code, "row 2 is not valid CSV" in ran.err) == (2, True)
