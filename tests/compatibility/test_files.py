"""Question files, skills, transcripts and reports, as people and other tools write them."""

import json
import sys
from html import escape
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mcp_qa_eval.checks.rules import AgentStep, violations
from tests.suite.files import evaluation, pair, saved
from tests.support.cli import cli
from tests.support.model_api import call
from tests.support.scene import case, statuses
from tests.transcripts.files import save

Q = "<question>Which shelf?</question>"
GOOD = pair("Which floor?", "2")
NEEDS = "needs a <question> and an <answer>, or a <script>"
BLIND = "edited_without_reading"


def validate(content):
    return cli("validate", saved(content), "--json")


def questions(outcome):
    return [(each["question"], each["expected"]) for each in outcome.json["questions"]]


def problems(outcome, severity):
    found = outcome.json["problems"]
    return [(each["line"], each["message"]) for each in found if each["severity"] == severity]


def run(scene, *pairs):
    scene.say("<response>B4</response>")
    return scene.command("run", saved(evaluation(*pairs)), "--json")


@pytest.mark.parametrize("spell", [str, escape])
@pytest.mark.parametrize(
    ("question", "answer"),
    [
        *(("Which shelf?", blank) for blank in ("<SHELF_ID>", "{{id}}", "{{ a.b }}, {{c}}", "<shelf id>")),
        *(("Which shelf?", blank) for blank in ("shelves/<SHELF_ID>", "[SHELF_ID]", "<NAME>")),
        *((f"Who has {blank}?", "B4") for blank in ("{{book}}", "<SHELF_ID>", "YOUR_ID_HERE", "`<book_id>`")),
        *((f"Who has {blank}?", "B4") for blank in ("REPLACE_WITH_ID", "[insert title]", "__FILL_IN__")),
        ("Who has <BOOK_ID>? Answer as <FIRST_NAME>.", "B4"),
        ("Answer as a number: how many are on <SHELF_ID>?", "B4"),
        ("Answer with the title of <BOOK_ID>.", "B4"),
    ],
)
def test_a_placeholder_is_named_and_costs_nothing(scene, spell, question, answer):
    outcome = run(scene, pair("Which room?", "B4"), pair(spell(question), spell(answer)))
    assert statuses(outcome) == ["pass", "unscorable"]
    assert "q.xml:3: Question 2 is unscorable" in outcome.said
    assert {turn.prompt for turn in scene.api.turns} == {"Which room?"}


@pytest.mark.parametrize(
    "fields",
    [
        *({"answer": text} for text in ("<div>", "NOT_FOUND", '{"a":{"b":{"c":1}}}', "Set<Book>", "<EOF>")),
        *({"answer": text} for text in ("List<USER_ID>", "${USER_ID}", "Welcome, {{name}}!", "<my-button>")),
        *({"question": f"When? {text}"} for text in ("<YYYY-MM-DD>", "(<DD_MM_YYYY>)", "{{YYYY-MM-DD}}")),
        {"question": "Who? Answer as <FIRST_NAME> <LAST_NAME>."},
        {"question": "Where? Reply with {{room}}/{{shelf}}."},
        {"question": "Where? Use the format: <ROOM_ID>.<SHELF_ID>"},
        {"question": "What is in the <user_id> element, and what does GET /users/{id} say of TODO items?"},
        {"question": "Which template has `Dear {{name}},` or ${{ secrets.KEY }}?"},
        {"question": "Which page mentions <SHELF_ID>?", "match": "exact"},
        {"question": "Saves {{name}}.", "answer": None, "script": [{"call": "fetch"}]},
    ],
    ids=str,
)
def test_brackets_that_are_meant_are_scored(fields):
    outcome = validate(json.dumps({"cases": [case(**fields)]}))
    assert outcome.json["problems"] == []
    assert outcome.json["questions"][0]["scorable"]


def test_a_placeholder_in_a_case_with_no_answer_is_unscorable_too():
    outcome = validate("- question: Shelve {{book}}.\n  checks: [{called: fetch}]")
    assert not outcome.json["questions"][0]["scorable"]
    assert "{{book}}" in problems(outcome, "warning")[0][1]


@pytest.mark.parametrize(
    "layout",
    [
        "<task><prompt>Which shelf?</prompt><response>B4</response></task>",
        "<eval><prompt>Which shelf?</prompt><response>B4</response></eval>",
        "<task>Which shelf?<answer>B4</answer></task>",
        f"<qa_pair>{Q}<a>B4</a></qa_pair>",
        f'<qa_pair expected="pass">{Q}<ground_truth>x</ground_truth><answer>B4</answer></qa_pair>',
        f"<qa_pair>{Q}<a>A1</a><b>B4</b><correct>b</correct><answer>B4</answer></qa_pair>",
        f'<case><input>{{"room": 2}}</input>{Q}<task>Look</task><expected>B4</expected></case>',
    ],
)
def test_a_case_whose_meaning_is_plain_is_read(layout):
    outcome = validate(evaluation(layout, GOOD))
    assert questions(outcome) == [("Which shelf?", "B4"), ("Which floor?", "2")]
    assert outcome.json["problems"] == []


def test_a_question_may_mention_response_tags():
    question = "Which shelf? Put it in <response></response>."
    assert questions(validate(evaluation(pair(question, "B4")))) == [(question, "B4")]


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        (
            f'<qa_pair expected="pass">{Q}<expected_result>B4</expected_result></qa_pair>',
            "expected <expected_result>",
        ),
        (
            f"<test>{Q}<expected>ls</expected><ground_truth>B4</ground_truth></test>",
            "<expected> <ground_truth>",
        ),
        (f"<test>{Q}<expected>ls</expected><result>B4</result></test>", "<expected> <result>"),
        (f'<qa_pair answer="yes">{Q}<expected>B4</expected></qa_pair>', "answer <expected>"),
        ("<case><input>{}</input><task>Which?</task><answer>B4</answer></case>", "<input> <task> <question>"),
        ('<qa_pair question="1"><prompt>Which?</prompt><answer>B4</answer></qa_pair>', "question <prompt>"),
        ("<question>Which?<input>{}</input><answer>B4</answer></question>", "<input> <question>"),
        (f"<qa_pair>{Q}<a>A1</a><b>B4</b><correct>b</correct></qa_pair>", "<a> <b> <correct> <answer>"),
        (f"<qa_pair>{Q}<a>A1</a><b>B4</b></qa_pair>", "<a> <b>"),
    ],
)
def test_two_candidates_are_refused_and_named(scene, layout, names):
    outcome = run(scene, GOOD, layout)
    assert (outcome.status, scene.api.turns) == (2, [])
    assert "q.xml:3: Both " in outcome.said
    assert set(names.split()) <= set(outcome.said.replace(">.", ">").split())


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        (GOOD + "<eval><prompt>Name the room.</prompt><result>Attic</result></eval>", "<prompt>, <result>"),
        (GOOD + "<more><x><ask>Name the room.</ask><reply>Attic</reply></x></more>", "<ask>, <reply>"),
        (GOOD + '<x ask="Name the room." reply="Attic"/>', "ask, reply"),
        (GOOD + "<test>Name the room.</test>", "<test>"),
        (GOOD + "<ask>Which room?</ask>", "<ask>"),
        (f"{Q}<answer>B4</answer><eval><prompt>Name it.</prompt><result>Attic</result></eval>", "<result>"),
        (pair(more="<then><prompt>Name it.</prompt><answer>Attic</answer></then>"), "<then>"),
    ],
)
def test_no_case_is_dropped_in_silence(layout, name):
    notes = "<title>Books</title><metadata><author>Ann</author><version>2</version></metadata>"
    outcome = validate(evaluation(layout, "", notes))
    [(line, message)] = problems(outcome, "warning")
    assert (outcome.status, len(questions(outcome)), line) == (0, 1, 2)
    assert name in message
    assert NEEDS in message


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (GOOD + "<qa_pair><ask>Which?</ask><answer>B4</answer></qa_pair>", "<ask>, <answer>"),
        (GOOD + f"<qa_pair>{Q}<facts>B4</facts></qa_pair>", "<question>, <facts>"),
        (GOOD + f'<qa_pair>{Q}<call tool="shelves"/><expect>B4</expect></qa_pair>', "<call>, <expect>"),
        ("<eval><ask>Name the room.</ask><result>Attic</result></eval>", "<eval>, <ask>, <result>"),
    ],
)
def test_a_case_that_cannot_be_read_says_what_it_has_and_needs(content, names):
    [(_, message)] = problems(validate(evaluation(content)), "error")
    assert names in message
    assert NEEDS in message


@pytest.mark.parametrize(
    "theirs", ['<call tool="shelves"/><expect>ok</expect>', "<before>reset</before>", "<state>draft</state>"]
)
def test_another_harness_s_elements_are_ignored_with_a_warning(scene, theirs):
    outcome = run(scene, pair("Which shelf?", "B4", more=theirs))
    assert (outcome.status, statuses(outcome)) == (0, ["pass"])
    assert "was ignored" in outcome.said


@pytest.mark.parametrize(
    "content",
    [
        evaluation(pair(more='<call tool="t" as="r"/><derive>r</derive>')),
        evaluation(pair(more='<not-called tool="t"/>')),
        "- {question: Q, answer: A, call: t}",
    ],
)
def test_a_field_of_ours_in_the_wrong_place_is_still_an_error(content):
    [(_, message)] = problems(validate(content), "error")
    assert "does not belong here" in message


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("fields", "lines"),
    [
        ("question: Café?\n  answer: PR #17", [2]),
        ("question: Who opened #42?\n  answer: Ann", [1]),
        ("question: Who is\n    in #général?\n  answer: Ann", [2]),
        ("question: Q\n  checks:\n  - reply_contains: see #17", [3]),
        ("question: Q\n  answer: #ff0000", [2, 2]),
        ("question: Q # a remark\n  answer: C#7\n  #id: old", []),
        ('question: "Who opened #42?" #remark\n  answer: |\n    PR #17', []),
    ],
)
def test_a_yaml_value_cut_by_a_comment_gets_a_warning(fields, lines, newline):
    found = problems(validate(f"- {fields}\n".replace("\n", newline)), "warning")
    assert [line for line, _ in found] == lines
    assert any("Quote the whole value" in message for _, message in found) == bool(lines)


def test_a_file_that_a_program_wrote_as_json_keeps_its_emoji():
    assert questions(validate(json.dumps([{"question": "Café?", "answer": "📚"}]))) == [("Café?", "📚")]


def test_a_pasted_no_break_space_in_an_answer_is_kept_and_named():
    outcome = validate(evaluation(pair(answer="5\xa0TB")))
    assert questions(outcome) == [("Q?", "5\xa0TB")]
    assert "invisible character" in problems(outcome, "warning")[0][1]


@pytest.mark.parametrize("command", ["run", "gate"])
def test_junit_keeps_to_the_attributes_of_jenkins_s_schema(scene, command):
    scene.configure('[gate]\nmodel = "q.yaml"')
    scene.command(command, *["q.yaml"] * (command == "run"), "-o", "r.xml")
    root = ElementTree.parse("r.xml").getroot()
    assert set(root.attrib) == {"name", "time", "tests", "failures", "errors"}
    assert root[0].get("skipped") == str(len(root.findall(".//skipped")))


@pytest.mark.parametrize("name", ["report.txt", "report", "run.2.LOG"])
def test_a_report_with_no_known_extension_is_markdown(scene, name):
    for _ in range(2):
        assert scene.run("-o", name, "-o", "r.md").status == 0
        assert Path(name).read_bytes() == Path("r.md").read_bytes()


def test_a_markdown_report_replaces_no_text_of_the_user_s(scene):
    Path("notes.txt").write_text("Mine.")
    assert (scene.run("-o", "notes.txt").status, Path("notes.txt").read_text()) == (2, "Mine.")


def skill(name, head):
    saved(f"---\nname: {name}\n{head}\n---\nThe steps of {name}.\n", f"skills/{name}/SKILL.md")


def loader(scene):
    return str(scene.api.turns[0].tools["load_skill"])


@pytest.mark.parametrize(
    ("head", "description"),
    [
        ("description: Use when: a PDF is named", "Use when: a PDF is named"),
        ("description: Ann's forms.\n  Use when: one is named", "Ann's forms. Use when: one is named"),
        ("description: `pdf` files", "`pdf` files"),
        ("description: >\n  Use when: a: b\nmetadata:\n  hint: [file] [page]", "Use when: a: b"),
        ("description: Forms as in PR #17", "Forms as in PR"),
    ],
)
def test_a_skill_that_lacks_quotes_is_used_with_a_warning(scene, head, description):
    skill("pdf", head)
    linted = cli("lint", "skills", "--json")
    assert (linted.status, [each["severity"] for each in linted.json["findings"]]) == (0, ["warning"])
    scene.ask(case(None, intent={"skills": "pdf"}))
    scene.policy = lambda turn: "Done." if turn.results else call("load_skill", name="pdf")
    outcome = scene.run()
    assert statuses(outcome) == ["pass"]
    assert "Quote" in outcome.err
    assert f"- pdf: {description}" in loader(scene)


def test_a_skill_that_no_model_may_invoke_is_loaded_only_by_a_case(scene):
    skill("pdf", "description: Forms.\ndisable-model-invocation: false")
    skill("deploy", "description: Ships.\ndisable-model-invocation: true")
    scene.ask(case(None, intent={"skills": "pdf"}))
    scene.policy = lambda turn: "Done." if turn.results else call("load_skill", name="deploy")
    assert statuses(scene.run()) == ["fail"]
    assert ("pdf" in loader(scene), "deploy" in loader(scene)) == (True, False)
    assert "no such skill" in scene.api.turns[-1].results[0].text

    scene.ask(case(skill="deploy"))
    scene.policy = scene.looks_once
    assert statuses(scene.run()) == ["pass"]
    assert "The steps of deploy." in scene.api.turns[-1].system

    scene.ask(case(None, intent={"skills": "deploy"}))
    refused = scene.run()
    assert (refused.status, "disable-model-invocation" in refused.said) == (2, True)


def broken_rules(*records):
    [transcript] = cli("score", save(*records), "--json").json["transcripts"]
    return [(each["rule"], each["step"]) for each in transcript["violations"]]


@pytest.mark.parametrize("spell", [dict, json.dumps])
@pytest.mark.parametrize("key", ["input", "arguments", "args", "tool_input", "parameters", "params"])
def test_a_step_s_arguments_are_read_under_their_usual_names(key, spell):
    calls = [("Read", "a.py"), ("Read", "b.py"), ("Read", "c.py"), ("Edit", "a.py"), ("Edit", "d.py")]
    steps = [{"tool": tool, key: spell({"file_path": path})} for tool, path in calls]
    assert broken_rules({"steps": steps}) == [(BLIND, 4)]


def test_a_step_s_tool_and_outcome_are_read_under_their_usual_names():
    steps = [
        {"tool_name": "list_notes", "result": "n1"},
        {"tool_name": "get_note", "args": {"id": "n2"}, "isError": True},
        *({"tool_name": "update_note", "args": {"id": id}} for id in ("n1", "n2")),
    ]
    assert broken_rules({"steps": steps}) == [(BLIND, 3)]


@pytest.mark.parametrize(
    ("step", "says"),
    [
        ({"tool": "Edit", "input": "Fix it", "args": {"path": "a.py"}}, 'Both "input" and "args"'),
        ({"name": "Edit", "args": {"path": "a.py"}, "claimed_actions": "I fixed a.py."}, 'needs "tool"'),
    ],
)
def test_a_step_that_would_be_misread_is_a_bad_line(step, says):
    outcome = cli("score", save({"steps": [step]}), "--json")
    assert outcome.status == 3
    assert says in outcome.json["bad_lines"][0]["message"]


@pytest.mark.parametrize("key", ["toolUseResult", "tool_use_result"])
@pytest.mark.parametrize(("kind", "found"), [("update", [(BLIND, 0)]), ("create", [])])
def test_a_write_over_an_unread_file_is_seen_in_saved_and_streamed_sessions(key, kind, found):
    use = {"type": "tool_use", "id": "1", "name": "Write", "input": {"file_path": "a.py"}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": "Done."}
    asked = {"type": "assistant", "message": {"content": [use]}}
    assert (
        broken_rules(asked, {"type": "user", "message": {"content": [result]}, key: {"type": kind}}) == found
    )


def calls_made_by_the_rules(steps):
    made = 0

    def count(*_):
        nonlocal made
        made += 1

    sys.setprofile(count)
    try:
        violations(steps)
    finally:
        sys.setprofile(None)
    return made


@pytest.mark.parametrize(
    "step",
    [
        lambda n: AgentStep("Edit", {"file_path": f"pkg{n}/main.py"}),
        lambda n: AgentStep("Read", {"file_path": f"a{n}.py"}, said=f"I read a{n}.py. I fixed b{n}.py."),
        lambda n: AgentStep("Bash", {"command": f"cat src/m{n}_*.py"}, said=f"I read src/b{n}.py."),
        lambda n: AgentStep(
            "update_note" if n % 2 else "list_notes", {"id": f"notes/{n}"}, output=f"notes/x{n}"
        ),
    ],
    ids=["edits", "claims", "globs", "records"],
)
def test_the_work_of_scoring_grows_in_step_with_the_transcript(step):
    violations([step(n) for n in range(400)])  # Compiles the patterns.
    short, long = (calls_made_by_the_rules([step(n) for n in range(length)]) for length in (40, 400))
    assert long < 12 * short
