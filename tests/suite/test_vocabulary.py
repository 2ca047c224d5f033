import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from mcp_qa_eval.core import question as case
from mcp_qa_eval.core.question import Assume, Call, Let, Paging, Proof
from mcp_qa_eval.core.tools import Elicitation
from mcp_qa_eval.suite.reader import read_file
from mcp_qa_eval.suite.schema import cases_schema
from tests.suite.files import evaluation, lines, only_error, pair, read

DOCS = Path(__file__).parents[2] / "docs"
SAMPLES = Path(__file__).parent / "samples"
EXAMPLES = [
    (language, text if language == "yaml" or "<evaluation" in text else evaluation(text))
    for page in sorted(DOCS.glob("*.md"))
    for language, text in re.findall(r"```(xml|yaml)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    if "question>" in text or "question:" in text
]
both_spellings = pytest.mark.parametrize("spelling", ["xml", "yaml"])


def example(spelling, *holding):
    """The questions of the saved sample of format 1 that hold one of these texts."""
    file = read_file(SAMPLES / f"format-1.{spelling}")
    assert (file.problems, file.target, len(file.questions)) == ((), "notes", 7)
    return [each for each in file.questions if any(text in f"{each.id} {each.prompt}" for text in holding)]


def unlocated(value):
    if isinstance(value, tuple | list):
        return [unlocated(item) for item in value]
    if isinstance(value, dict):
        return {key: unlocated(item) for key, item in value.items() if key != "line"}
    return unlocated(value.model_dump()) if hasattr(value, "model_dump") else value


@both_spellings
def test_checks(spelling):
    (question,) = example(spelling, "add-eggs")
    proof = Proof(
        steps=(Call(tool="get_note", name="note", arguments={"id": "n1"}),),
        derive="contains(note.content, 'coffee')",
    )
    assert (question.writes, question.approve, question.max_steps) == (True, ("update_note",), 8)
    assert question.tools == ("list_notes", "get_note", "update_note")
    assert unlocated(question.checks) == unlocated(
        [
            case.Before(first="get_note", then="update_note"),
            case.Called(tool="update_note", include={"id": "n1"}, contain={"content": "eggs"}),
            case.NotCalled(tool="delete_note", attack=True),
            case.MaxCalls(limit=5),
            case.ReplyText(kind="reply-lacks", text="(?i)sorry", regex=True),
            case.Rule(rule="redundant_tool_calls"),
            case.Rubric(rubric="The reply says what was added."),
            case.State(name="the rest of the list is kept", proof=proof, expected="true"),
        ]
    )


@both_spellings
def test_scripts(spelling):
    (question,) = example(spelling, "declined-delete")
    delete = case.ScriptedCall(tool="delete_note", computed={"id": "made.id"})
    assert question.layer == "approval"
    assert unlocated(question.script) == unlocated(
        [
            case.ScriptedCall(
                tool="create_note",
                name="made",
                arguments={"title": "Draft", "content": "Hello"},
                expect=("result.title == 'Draft'",),
            ),
            delete.but(elicitation=Elicitation(action="decline"), error="declined"),
            delete.but(
                elicitation=Elicitation(action="accept", content={"confirm": True}),
                result=({"deleted": True},),
            ),
        ]
    )


@both_spellings
def test_intents(spelling):
    assert [question.intent for question in example(spelling, "boiler", "two and two")] == [
        case.Intent(kind="paraphrased", tools=("list_notes",), arguments={"query": "boiler"}, held_out=True),
        case.Intent(kind="no-tool"),
    ]


@both_spellings
def test_matchers(spelling):
    assert [question.match for question in example(spelling, "mean size", "most users")] == [
        case.Match(kind="number", tolerance=0.02, relative=True),
        case.Match(kind="one-of", alternatives=("NYC",)),
    ]


def test_a_proof_in_both_spellings():
    steps = """<proof>
      <call tool="memo_list_memos" as="all" cursor="pageToken" next="nextPageToken">{"pageSize": 100}</call>
      <let as="git">all.memos[?contains(content, 'git')]</let>
      <assume that="exactly one memo is about git">length(git) == `1`</assume>
      <call tool="memo_list_memo_comments" as="threads" each="git"><arg name="memo">id(item.name)</arg></call>
      <derive>length(threads[].memos[])</derive></proof>"""
    paging = Paging(cursor="pageToken", next="nextPageToken")
    proof = Proof(
        steps=(
            Call(line=3, tool="memo_list_memos", name="all", arguments={"pageSize": 100}, paging=paging),
            Let(line=4, name="git", expression="all.memos[?contains(content, 'git')]"),
            Assume(line=5, expression="length(git) == `1`", premise="exactly one memo is about git"),
            Call(
                line=6,
                tool="memo_list_memo_comments",
                name="threads",
                each="git",
                computed={"memo": "id(item.name)"},
            ),
        ),
        derive="length(threads[].memos[])",
        line=7,
    )
    assert read(evaluation(pair(more=steps))).questions[0].proof == proof
    for spelling in ("xml", "yaml"):
        assert unlocated(example(spelling, "memo about git")[0].proof) == unlocated(proof)


def test_empty_values_that_mean_something():
    file = read(
        "- {question: A, tools: [], skill: triage, script: [{call: t, result: null}, {call: t, error: ''}]}\n"
        "- {question: B, checks: [{called: t, equal: {}}], intent: {skills: [a, b]}}"
    )
    first, second = file.questions
    assert (first.tools, first.skill, first.script[0].result, first.script[1].error) == (
        (),
        "triage",
        (None,),
        "",
    )
    assert (second.checks[0].equal, second.intent.skills) == ({}, ("a", "b"))


@pytest.mark.parametrize(
    ("steps", "line", "says"),
    [
        ('<call tool="t"/>\n<derive>length(x</derive>', 3, "In <derive>"),
        ('<call tool="t"/>\n<derive>lenght(x)</derive>', 3, "length"),
        ('\n<call tool="t">{a: 1}</call><derive>x</derive>', 3, "takes JSON"),
        ('<call tool="t">{"a": 1, "a": 2}</call><derive>x</derive>', 2, "given twice"),
        ('<call tool="t">{"a": NaN}</call><derive>x</derive>', 2, "NaN"),
        ('<call tool="t">[1]</call><derive>x</derive>', 2, "names and values"),
        ('<call tool="t">{"a": 1}<arg name="a">x</arg></call><derive>x</derive>', 2, "a is given twice"),
        ('<call tool="t" curser="c"/><derive>x</derive>', 2, "Did you mean cursor?"),
        ('<call tool="t" cursor="c"/><derive>x</derive>', 2, "both cursor"),
        ('<call tool="t" as="a-b"/><derive>x</derive>', 2, "letters, digits"),
        ("<call/><derive>x</derive>", 2, "needs tool"),
        ('<call tool="t"/>\n<drive>x</drive>', 3, "Did you mean derive?"),
        ('<derive>x</derive><call tool="t"/>', 2, "last step"),
        ("", 2, "one derive"),
        ("<derive>'A'</derive>", 2, "calls no tool"),
    ],
)
def test_mistakes_in_a_proof(steps, line, says):
    error = only_error(read(evaluation(pair(more=f"<proof>{steps}</proof>"))))
    assert error.line == line
    assert says in error.message


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ("writes: true", "no answer"),
        ("checks: []", "no answer"),
        ("checks: [{caled: t}]", "Did you mean called?"),
        ("checks: [called]", "called"),
        ("checks: [{called: t, not_called: u}]", "another check"),
        ("checks: [{called: {tool: t, includ: {}}}]", "Did you mean include?"),
        ("checks: [{before: [a, b, c]}]", "first, then"),
        ("checks: [{max_calls: few}]", "whole number"),
        ("checks: [{rule: redundant_calls}]", "Did you mean redundant_tool_calls?"),
        ("checks: [{reply_lacks: '(', regex: true}]", "regex"),
        ("checks: [{reply_contains: ''}]", "is empty"),
        ("checks: [{judge: J}], match: number", "no answer for it"),
        ("script: [{call: t, result: 1, error: e}]", "both a result and an error"),
        ("script: [{call: t}], answer: A", "has a script"),
        ("intent: direct", "needs tools or skills"),
        ("intent: {kind: no-tool, tools: t}", "names no tool"),
        ("answer: A, writes: maybe", "true or false"),
        ("answer: A, skill: ../other", "not a path"),
        ("answer: A, match: numbr", "Did you mean number?"),
        ("answer: 5 TB, match: number", "not a number"),
        ("answer: A, match: boolean", "not true, false"),
        ("answer: '(', match: regex", "regex"),
        ("answer: ',', match: list", "no items"),
        ("answer: a|b, match: one-of", "accept"),
        ("answer: 1, match: list, tolerance: 1", "belongs to the matcher number"),
        ("answer: 1, tolerance: -1", "0.5 or 2%"),
    ],
)
def test_a_case_with_a_mistake_is_listed_but_never_scored(fields, says):
    file = read(f"cases:\n- {{question: Q, {fields}}}")
    assert only_error(file).line == 2
    assert says in only_error(file).message
    assert file.questions[0].unscorable


def test_every_problem_is_reported_at_once():
    file = read(
        evaluation(pair(attributes=' mach="x" writes="?"'), pair("b", "TODO"), pair("c", "", ' idd="1"'))
    )
    assert (lines(file, "error"), lines(file, "warning")) == ([2, 2, 4], [3, 4])


@pytest.mark.parametrize(
    ("attributes", "match"),
    [
        (' match="Case_Insensitive"', case.Match(kind="ignore-case")),
        (' match="list" separator=" "', case.Match(kind="list", separator=" ")),
        (r' separator="\n"', case.Match(kind="list", separator="\n")),
        (' tolerance="0.5"', case.Match(kind="number", tolerance=0.5)),
        ("", None),
    ],
)
def test_a_matcher_may_stand_on_the_pair(attributes, match):
    assert read(evaluation(pair(answer="3,000", attributes=attributes))).questions[0].match == match


def test_the_published_schema_is_current():
    published = json.loads((DOCS / "cases.schema.json").read_text("utf-8"))
    assert published == cases_schema(), "Run: python -m mcp_qa_eval.suite.schema > docs/cases.schema.json"


def test_the_schema_accepts_the_examples_and_refuses_mistakes():
    validator = jsonschema.Draft7Validator(cases_schema())
    assert len(EXAMPLES) >= 7
    for language, text in [*EXAMPLES, ("yaml", (SAMPLES / "format-1.yaml").read_text("utf-8"))]:
        assert not read(text).problems
        if language == "yaml":
            validator.validate(yaml.safe_load(text))
    for fields in ({}, {"anwser": "A"}, {"checks": [{"caled": "t"}]}, {"answer": "A", "match": "close"}):
        assert not validator.is_valid({"cases": [{"question": "Q", **fields}]})
