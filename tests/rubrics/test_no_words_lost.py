"""A criterion's words and sign are used, shown or refused, under any key and from any source."""

import csv
import io
import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from tool_files import inspect_log, inspect_sample

import judge
from judge.core.rubric import Rubric
from judge.core.submission import SubmissionId
from judge.features.draft.repair import parse_draft
from judge.llm.client import InvalidReplyError
from judge.rubrics.checklists import to_rubric
from judge.rubrics.keys import EITHER, NAME, WEIGHT
from judge.sources.folders.layouts import SubmissionPlace
from judge.sources.folders.saved_criteria import SavedCriteria
from judge.sources.importers.metadata import rubric_in

WORDS = "States that the port is 3000"
PORT = {"name": "Port", "description": WORDS}


def as_sheet(item):
    cells = {
        k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in item.items()
    }
    text = io.StringIO()
    csv.writer(text).writerows([cells, cells.values()])
    return text.getvalue()


def saved(project, name, item):
    folder = project.root / name.partition(".")[0]
    project.write(f"{folder.name}/e/a/{name}", json.dumps({"prompt": "Go.", "assertions": [item]}))
    place = SubmissionPlace(SubmissionId("a", "e", 1), str(folder / "e/a"), outputs_only=True)
    return SavedCriteria(folder).find(place)[0]


SOURCES = {
    "python": lambda _, item: judge.load_rubric([item]),
    "cell": lambda _, item: judge.load_rubric(json.dumps([item])),
    "json": lambda project, item: judge.load_rubric(project.write("r.json", json.dumps([item]))),
    "yaml": lambda project, item: judge.load_rubric(project.write("r.yaml", yaml.dump([item]))),
    "sheet": lambda project, item: judge.load_rubric(project.write("r.csv", as_sheet(item))),
    "saved": lambda project, item: saved(project, "eval_metadata.json", item),
    "graded": lambda project, item: saved(project, "grading.json", item | {"passed": True}),
    "tool": lambda _, item: to_rubric(rubric_in({"rubric": [item]}, lambda _: None), "log"),
    "draft": lambda _, item: parse_draft(json.dumps({"checklist": [item]}), Rubric(criteria=())),
}
FAMILIAR = (
    *("title", "label", "metadata", "meta", "annotations", "tags", "category", "type", "author"),
    *("_note", "explanation", "evidence", "details", "question", "notes", "expected", "children"),
)
KEYS = st.sampled_from(FAMILIAR) | st.text("abcdefghijklmnopqrstuvwxyz_é名", min_size=1, max_size=8)
PATHS = st.lists(st.tuples(KEYS, st.booleans()), min_size=1, max_size=4).filter(
    lambda path: path[0][0] not in ("id", "name", "description", "files", *WEIGHT)
)
IDS = st.sampled_from(["C1", 7, "port-check", "Kriterium 3", "标准1"]) | st.uuids().map(str)
quick = settings(
    max_examples=25, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def under(path, value):
    for key, in_list in reversed(path):
        value = {key: [value] if in_list else value}
    return value


@pytest.mark.parametrize("source", SOURCES)
@quick
@given(
    name=IDS,
    key=st.sampled_from(["id", "name"]),
    path=PATHS,
    words=st.sampled_from([WORDS, "Nennt den richtigen Port", "说明端口是三千"]),
)
def test_moved_words_reach_the_judge_or_are_refused(project, source, name, key, path, words):
    try:
        (criterion,) = SOURCES[source](project, {key: name} | under(path, words)).criteria
    except (judge.InputError, InvalidReplyError):
        return
    assert words in criterion.description


@pytest.mark.parametrize("source", SOURCES)
@quick
@given(
    # "Negative" may well be the expected answer.
    path=PATHS.filter(lambda path: path[0][0] not in ("expected", "check")),
    sign=st.sampled_from(
        [
            *("negative", "Penalty", "negative verifier", "negativ", "负面"),
            *({"negate": True}, {"isNegative": "yes"}, {"polarity": "negative"}),
        ]
    ),
)
def test_a_moved_sign_never_rewards_the_fault(project, source, path, sign):
    # As a heading beside a description, "Penalty" may be its subject.
    assume(sign != "Penalty" or len(path) > 1 or path[0][0] not in (*NAME, *EITHER))
    with suppress(judge.InputError, InvalidReplyError):
        assert SOURCES[source](project, PORT | under(path, sign)).criteria[0].negate


def run_on(project, cli, source, item):
    if source == "table":
        return cli("batch", project.write("t.jsonl", json.dumps({"output": "A", "rubric": [item]})))
    if source == "inspect":
        sample = inspect_sample(metadata={"rubric": [item]})
        return cli("batch", inspect_log(project.root / "a.eval", [sample]))
    if source == "folder":
        project.write("rubrics/s.json", json.dumps([item]))
        project.submit()
        return project.batch()
    project.write("work/eval-0/eval_metadata.json", json.dumps({"assertions": [item]}))
    project.write("work/eval-0/with_skill/outputs/a.md", "A")
    return cli("batch", "work")


@pytest.mark.parametrize("source", ["table", "inspect", "folder", "saved"])
def test_through_the_command(project, cli, server, source):
    ran = run_on(project, cli, source, PORT | {"annotations": {"polarity": "negative"}})
    assert (ran.code, server.calls) == (2, [])
    assert "`annotations.polarity: negative`" in ran.err
    assert run_on(project, cli, source, {"id": "b3f1205", "title": WORDS}).code == 0
    assert [WORDS in call.text for call in server.calls] == [True]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.json", json.dumps([{"id": "C1", "title": WORDS}, {"id": "C2", "title": ""}])),
        ("r.yaml", f"- {{id: C1, description: {WORDS}}}\n- {{id: C2, description: }}\n"),
        ("r.csv", f"id,description\nC1,{WORDS}\nC2,\n"),
        ("r.yaml", f"- id: A\n  children:\n  - {{id: C1, title: {WORDS}}}\n  - {{id: C2}}\n"),
    ],
)
def test_a_criterion_that_lost_its_words_is_refused(project, name, text):
    with pytest.raises(judge.InputError, match="'C2' has no words, though others do"):
        judge.load_rubric(project.write(name, text))


def test_an_id_is_enough_for_a_check_or_where_the_task_may_define_it():
    check = {"id": "C2", "check": {"type": "contains", "text": "3000"}}
    assert len(judge.load_rubric([PORT, check, "1969", {"name": "R3"}]).criteria) == 4
    assert len(judge.load_rubric([{"id": "R1"}, {"id": "R2"}]).criteria) == 2


@pytest.mark.parametrize(
    "other", [{"hint": "See it"}, {"a": [{"b": "See it"}]}, {"metadata": {"c": "See it, and more"}}]
)
def test_text_beside_a_description_is_shown_too(other):
    rubric = judge.load_rubric([PORT | other])
    assert rubric.criteria[0].description.startswith(WORDS + "\n")
    assert ": See it" in rubric.criteria[0].description
    assert "is shown to the judge" in rubric.notices[0].text


@pytest.mark.parametrize(
    "other",
    [
        {"id": "c-1", "author": "Jo Ann Smith", "_note": "Ask Jo whether this is fair"},
        {"metadata": {"level": "very hard", "model": "gpt-5", "reviewed": True}},
        {"annotations": {"type": "positive hard verifier", "importance": "nice to have"}},
        {"category": "Negative numbers", "tags": ["negative:false", "no-code"]},
        {"type": "pass/fail", "negative": "no", "parent_id": -1},
        {"passed": False, "evidence": "Not found: it says 80", "comment": "Wrong port again"},
    ],
    ids=str,
)
def test_bookkeeping_and_earlier_grades_change_no_words(other):
    assert judge.load_rubric([PORT | other]).criteria[0].description == WORDS


@pytest.mark.parametrize(
    ("rubric", "cause"),
    [
        ([{"id": "C1", "passed": True, "explanation": WORDS}], "under `explanation`"),
        ([{"id": "C1", "_text": WORDS}], "under `_text`"),
        ([{"spec": {"body": WORDS}}], "`spec.body` holds its words"),
        ([{"name": "Group", "criteria": [PORT]}], "`criteria` holds criteria"),
        ([PORT | {"parts": [PORT | {"weight": 2}]}], "`parts` holds criteria"),
        ([PORT | {"scoring": {"points": 5}}], "`scoring.points` its weight"),
        ([PORT | {"weight": 5, "meta": {"points": -5}}], "`meta.points: -5`"),
        ([PORT | {"meta": {"desirable": False}}], "`meta.desirable: False`"),
        ([PORT | {"tags": ["sign:-1"]}], "`tags.sign: -1`"),
        ([PORT | {"on_match": "fail"}], "`on_match: fail`"),
        ([{"text": "Does not say that it expires", "type": "negative"}], "`type: negative`"),
        ({"criteria": [PORT], "bonus": [WORDS]}, "`bonus` is a second list"),
        ({"criteria": [PORT], "metadata": {"polarity": "negative"}}, "`metadata.polarity"),
        ({"type": "negative", "rubric": {"type": "list", "items": [PORT]}}, "type: negative"),
        ({"criteria": {"negative": "Swears at the user"}}, "`name: negative`"),
        ("Names Paris\nNegative criteria\nSwears", "Negative criteria"),
        ("name,points,negative points\nSwears,1,5", "`negative_points: 5`"),
    ],
    ids=str,
)
def test_what_can_be_neither_used_nor_shown_is_refused_by_its_key(rubric, cause):
    with pytest.raises(judge.InputError, match=cause):
        judge.load_rubric(rubric)


def test_a_sign_above_a_sheets_header_is_refused(project):
    with pytest.raises(judge.InputError, match="may turn a score round"):
        judge.load_rubric(project.write("r.csv", "Penalties,\nname,points\nSwears,5\n"))


def test_a_mark_that_agrees_with_the_weight_or_the_check_is_accepted():
    mark = {"annotations": {"type": "negative"}, "tags": "penalty"}
    check = {"type": "contains", "text": "TODO", "negate": True}
    items = [{"name": "A", "weight": -1} | mark, {"name": "B", "weight": 1, "check": check} | mark]
    assert judge.load_rubric(items).notices == ()


def test_other_words_of_the_rubric_its_levels_and_its_entries_are_shown():
    levels = [{"name": "Poor", "credit": 0, "means": "No port"}, {"name": "Fine", "credit": 1}]
    criteria = {WORDS: {"name": "C1", "levels": levels}}
    rubric = judge.load_rubric({"instructions": "Accept any base.", "criteria": criteria})
    assert rubric.context == "instructions: Accept any base."
    assert WORDS in rubric.criteria[0].description
    assert rubric.criteria[0].levels[0].description == "Poor\nmeans: No port"


def test_a_tools_criteria_may_be_named_like_a_grade():
    stored = {"rubric": {"criteria": {"evidence": "Cites a source", "result": "Gives 42"}}}
    rubric = judge.load_rubric(rubric_in(stored, lambda _: None))
    assert [criterion.name for criterion in rubric.criteria] == ["evidence", "result"]


@pytest.mark.parametrize("keyword", ["title", "invert"])
def test_a_criterion_object_refuses_other_keywords(keyword):
    with pytest.raises(ValueError, match=keyword):
        judge.Criterion(name="C1", **{keyword: "yes"})


def test_a_rubric_object_is_refused_for_a_mark_too():
    rubric = judge.Rubric(criteria=(judge.Criterion(name="Swears", tags="negative"),))
    with pytest.raises(judge.InputError, match="`tags: negative`"):
        judge.Judge("openai").score("A", rubric)


@pytest.mark.parametrize("through", ["batch", "Judge"])
def test_what_is_only_named_is_said_once_before_the_first_call(server, through):
    calls_when_told = []

    class Counting(judge.Listener):
        def warn(self, text):
            if "`strict` is not read" in text:
                calls_when_told.append(len(server.calls))

    rubric = [PORT | {"strict": True}]
    if through == "batch":
        judge.batch([{"output": "A", "rubric": rubric}], model="openai", listener=Counting())
    else:
        judge.Judge("openai", listener=Counting()).score("A", rubric)
    assert (calls_when_told, len(server.calls)) == ([0], 1)
