import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Assume, Call, Let, Match, Paging, Proof, Question
from mcp_qa_eval.suite.reader import read_file, read_proof
from mcp_qa_eval.suite.rendering import render_file, render_proof
from mcp_qa_eval.suite.writing import add_proofs, add_questions
from tests.suite.files import evaluation, pair, read, saved, texts
from tests.suite.test_properties import seeded, values

PROOF = Proof(steps=(Call(tool="t", name="r"),), derive="r.n")
STEPS = '<call tool="t" as="r"/><derive>r.n</derive>'
FLOW = "proof: [{call: t, as: r}, {derive: r.n}]"
NEW = Question(file="", id="", prompt="New?", expected="7")
PAIR = pair("New?", "7")
CASE = "- question: Q?\n  answer: A\n"


def prove(path, match=None, **options):
    add_proofs(path, [read_file(path).questions[0].but(proof=PROOF, match=match)], **options)


def before_and_after(marked):
    """What stands between « and » is to be inserted."""
    pieces = marked.replace("»", "«").split("«")
    return "".join(pieces[::2]), "".join(pieces)


def test_a_proof_is_rendered_one_step_a_line():
    steps = (
        Call(tool="list", name="all", arguments={"q": "é"}, paging=Paging(cursor="page", next="more")),
        Let(name="big", expression="all[?n > `1` && n < `9`]"),
        Assume(expression="big", premise="some are big"),
        Call(tool="get", name="got", each="big", computed={"id": "item.id"}),
    )
    assert render_proof(Proof(steps=steps, derive="length(got)")).splitlines() == [
        "<proof>",
        '  <call tool="list" as="all" cursor="page" next="more">{"q": "é"}</call>',
        '  <let as="big">all[?n > `1` &amp;&amp; n &lt; `9`]</let>',
        '  <assume that="some are big">big</assume>',
        '  <call tool="get" as="got" each="big"><arg name="id">item.id</arg></call>',
        "  <derive>length(got)</derive>",
        "</proof>",
    ]


def test_a_rendered_file_reads_back():
    proof = Proof(steps=(Call(tool='a"b', arguments={"q": "<b> & \x1b\uffff"}),), derive="a")
    file = read(render_file([NEW.but(expected="x]]>\n  y", proof=proof)], "mine"))
    assert (texts(file), file.target, file.problems) == ([("New?", "x]]>\n  y")], "mine", ())
    assert file.questions[0].proof.steps[0].but(line=0) == proof.steps[0]


@pytest.mark.parametrize(
    "around",
    [
        "<proof>{}</proof>",
        "Here is the <proof> for a < b:\n```xml\n<proof>\n{}\n</proof>\n```\nIts <derive> counts.",
        "{}",
        "One <call> does it:\n```\n{}\n```",
        "<proof>{}",
    ],
)
def test_a_models_proof_is_found_and_repaired(around):
    proof = read_proof(around.format('<call tool="t" as="r"/>\n<derive>r[?a<b && c]</derive>'))
    assert (proof.tools, proof.derive) == (("t",), "r[?a<b && c]")


@pytest.mark.parametrize(
    ("xml", "says"),
    [
        ("I could not.", "no complete <proof>"),
        (f"<proof>{STEPS}</proof>" * 2, "Found 2"),
        (
            'So:\n<proof><call as="r"/>\n<derive>r[</derive></proof>',
            "Line 2: <call> needs tool.*\nLine 3: In",
        ),
        ('<cal tool="t"/><derive>r</derive>', "Did you mean call"),
        ('<proof><call tool="t"/></proof>', "one derive"),
        ('<proof><call tool="t"/><derive>r</proof>', "never closed"),
        (STEPS + "\ud800", "can't hold"),
    ],
)
def test_a_faulty_proof_says_what_to_fix(xml, says):
    with pytest.raises(SetupError, match=says):
        read_proof(xml)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "marked"),
    [
        (
            "q.xml",
            '<e>\n\n\t<qa_pair>\n\t\t<question>é & “co”?</question>\n\t\t<answer« match="loose"»>A</answer>'
            ' <!-- sure -->«\n\t\t<proof>\n\t\t\t<call tool="t" as="r"/>\n\t\t\t<derive>r.n</derive>'
            "\n\t\t</proof>»\n\t</qa_pair>«\n\n\t<qa_pair>\n\t\t<question>New?</question>"
            "\n\t\t<answer>7</answer>\n\t</qa_pair>»\n</e>",
        ),
        (
            "q.yaml",
            "cases:\n\n-   question: Café “co”?\n    answer: |\n      A«\n    match: loose\n    proof:"
            '\n    -   call: t\n        as: r\n    -   derive: r.n\n\n-   question: New?\n    answer: "7"»'
            "\n\n# end\n...",
        ),
    ],
    ids=["xml", "yaml"],
)
def test_new_text_follows_the_file_and_every_other_byte_stays(name, marked, encoding, newline):
    before, after = (text.replace("\n", newline).encode(encoding) for text in before_and_after(marked))
    prove(path := saved(before, name), Match(kind="loose"))
    add_questions(path, [NEW], target="unused")
    assert path.read_bytes() == after


@pytest.mark.parametrize(
    "marked",
    [
        f'<e><x:case« match="loose"» q="Q" a="A"«><proof>{STEPS}</proof><»/«x:case»></e>',
        f'<e><question« match="loose"» answer="A">Q«<proof>{STEPS}</proof>»</question>{pair()}</e>',
        f'<e><question>Q</question><answer« match="loose"»>A</answer>«<proof>{STEPS}</proof>»{pair()}</e>',
        f'<e><qa><q>Q</q><answer match="exact"><value>A</value></answer>«<proof>{STEPS}</proof>»</qa></e>',
        f"- {{question: Q, answer: &a A«, match: loose, {FLOW}», }} # c\n- {{question: R, answer: *a}}",
        "- &x\n  question: Q\n  answer: A # c«\n  match: loose\n  proof:"
        "\n  - call: t\n    as: r\n  - derive: r.n»",
    ],
)
def test_where_a_proof_goes(marked):
    before, after = before_and_after(marked)
    prove(path := saved(before), Match(kind="loose"))
    assert path.read_text() == after


@pytest.mark.parametrize(
    "marked",
    [
        f"<e><all>{pair()}«{PAIR}»</all><notes/></e>",
        f'<e><group name="g">{pair()}</group>«{PAIR}»</e>',
        f"<e><question>Q</question><answer>A</answer>«{PAIR}»</e>",
        f"<e><title>T</title>«{PAIR}»</e>",
        f'<e category="c">{pair()}«' + pair("New?", "7", ' category=""') + "»</e>",
        f'<e xmlns="urn:x">{pair()}«' + pair("New?", "7", ' xmlns=""') + "»</e>",
        "<e>" + pair(attributes=' id="2"') + "«" + pair("New?", "7", ' id="q2"') + "»</e>",
        "<e«>\n  <qa_pair>\n    <question>New?</question>\n    <answer>7</answer>\n  </qa_pair>\n<»/«e»>",
        f'{CASE}  # about A«\n- question: New?\n  answer: "7"»\n# end\n',
        'cases: # none«\n  - question: New?\n    answer: "7"»\ntarget: t\n',
        'target: t«\ncases:\n  - question: New?\n    answer: "7"»\n',
        '# to do\n«cases:\n  - question: New?\n    answer: "7"\n»',
        'cases: [«\n  {question: "New?", answer: "7"}»]\n',
        '[{question: Q, answer: A}«, {question: "New?", answer: "7"}»]',
    ],
)
def test_where_a_question_goes(marked):
    before, after = before_and_after(marked)
    add_questions(path := saved(before), [NEW], target="unused")
    assert path.read_text() == after


@pytest.mark.parametrize("indent", [None, 4, "\t"])
def test_json_stays_json(indent):
    case = {"question": "Q", "answer": "A"}
    prove(path := saved(json.dumps({"cases": [case]}, indent=indent)))
    add_questions(path, [NEW])
    proven = {**case, "proof": [{"call": "t", "as": "r"}, {"derive": "r.n"}]}
    assert path.read_text() == json.dumps(
        {"cases": [proven, {"question": "New?", "answer": "7"}]}, indent=indent
    )


@pytest.mark.parametrize(("name", "opening"), [("a/q.xml", "<?xml"), ("q", "<?xml"), ("q.YML", "target: t")])
def test_a_new_file_gets_the_target(name, opening):
    add_questions(path := Path(name), [NEW.but(category="drafted")], target="t", dry_run=True)
    assert not list(Path().iterdir())
    add_questions(path, [NEW.but(category="drafted")], target="t")
    file = read_file(path)
    assert (file.target, file.questions[0].category, file.questions[0].named) == ("t", "drafted", False)
    assert path.read_text().startswith(opening)


def test_a_file_that_declares_ascii_stays_ascii():
    path = saved("<?xml version='1.0' encoding='us-ascii'?>" + evaluation(pair()))
    add_questions(path, [NEW.but(expected="é")])
    assert ElementTree.parse(path).findall(".//answer")[-1].text == "é"


def reads_back(text):
    arguments = {text: [text, 1.0, 1, True, None, 1e30, {"line": text}]}
    expression = "'" + text.replace("'", "") + "'"
    steps = (
        Call(tool=text, arguments=arguments, computed={"_": expression}),
        Assume(expression="a", premise=text),
    )
    new = NEW.but(prompt=text, expected=text, category=text, proof=Proof(steps=steps, derive=expression))
    latin = '<?xml version="1.0" encoding="ISO-8859-1"?>' + evaluation(pair("Café?"))
    for content in (latin.encode("latin-1"), CASE, "[{question: Q, answer: A}]", '{"cases": []}'):
        add_questions(path := saved(content), [new])
        got = read_file(path).questions[-1]
        assert (got.prompt, got.expected, got.proof.derive) == (text, text, expression)
        assert repr(got.proof.steps[0].arguments) == repr(arguments)
    assert ElementTree.parse("q.xml").findall(".//qa_pair")[-1].findtext("answer") == text


@pytest.mark.parametrize(
    "text", ["007", "yes", "null", "1.0", "{{NAME}}", "a\r\n  日\n\nb", "a\x85\u2028b", "a #b"]
)
def test_text_that_looks_like_something_else_reads_back(text):
    reads_back(text)


@seeded
@given(values)
def test_any_text_reads_back(text):
    reads_back(text)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (evaluation(pair(answer="B")), "edited meanwhile"),
        (evaluation(pair("Other?")), "edited meanwhile"),
        (evaluation(pair(more=f"<proof>{STEPS}</proof>")), "has a proof by now"),
        (evaluation(pair(attributes=' id="x"')), 'id "1"'),
        ("- &x {question: 'Q?', answer: A}\n- {<<: *x, question: B}", "how question 2 reads"),
    ],
)
def test_a_refused_proof_changes_nothing(text, says):
    with pytest.raises(SetupError, match=says):
        add_proofs(path := saved(text), [NEW.but(id="1", prompt="Q?", expected="A", proof=PROOF)])
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("text", "new", "says"),
    [
        (evaluation(pair()), [NEW.but(expected="\x1b")], "x1b"),
        (evaluation(pair()), [NEW.but(expected="many", match=Match(kind="number"))], "not a number"),
        (evaluation(pair()), [NEW.but(writes=True)], "how question 2 reads"),
        ("<project><name>x</name></project>", [NEW], "no <qa_pair>"),
        (pair(), [], "no root element"),
    ],
)
def test_a_refused_question_changes_nothing(text, new, says):
    with pytest.raises(SetupError, match=says):
        add_questions(path := saved(text), new)
    assert path.read_text() == text


def test_a_dry_run_finds_what_cannot_be_written(monkeypatch):
    prove(path := saved(CASE), dry_run=True)
    assert path.read_text() == CASE
    with pytest.raises(SetupError, match="not a folder"):
        add_questions(path / "q.xml", [], dry_run=True)
    monkeypatch.setattr("os.access", lambda *_: False)
    with pytest.raises(SetupError, match="read-only"):
        add_proofs(path, [], dry_run=True)
