import pytest

from tests.suite.files import evaluation, lines, only_error, pair, read, texts

TWO = [("One?", "1"), ("Two?", "2")]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    text = '<?xml version="1.0" encoding="UTF-8"?>\n' + evaluation(pair("Café\n“open”?", "5 €"), pair())
    file = read(text.replace("\n", newline).encode(encoding))
    assert texts(file) == [("Café\n“open”?", "5 €"), ("Q?", "A")]
    assert [question.line for question in file.questions] == [3, 5]
    assert ["read as cp1252" in each.message for each in file.problems] == [True] * (encoding == "cp1252")


@pytest.mark.parametrize(
    ("question", "answer", "encoding"),
    [
        ("Какой город является столицей?", "Москва", "cp1251"),
        ("Które miasto jest największe?", "Łódź", "cp1250"),
        ("首都はどこですか", "東京", "cp932"),
    ],
)
def test_a_windows_code_page_is_read_and_named(question, answer, encoding):
    file = read(evaluation(pair(question, answer)).encode(encoding))
    assert texts(file) == [(question, answer)]
    assert [each.severity for each in file.problems if encoding in each.message] == ["warning"]


@pytest.mark.parametrize("answer", ["a ~{Ky~} b", "b+AGE-x", "é"])
def test_utf_8_is_never_taken_for_another_encoding(answer):
    file = read(evaluation(pair(answer=answer)).encode())
    assert (texts(file), file.problems) == ([("Q?", answer)], ())


def test_a_declared_legacy_encoding_is_believed():
    text = '<?xml version="1.0" encoding="windows-1251"?>' + evaluation(pair(answer="Москва"))
    assert texts(read(text.encode("cp1251"))) == [("Q?", "Москва")]


def test_mixed_encodings_are_pointed_out():
    file = read(evaluation(pair("é", "@")).encode().replace(b"@", b"\xe9"))
    assert "not UTF-8" in file.problems[0].message


@pytest.mark.parametrize(
    "layout",
    [
        "<QA_Pair><Question>{q}</QUESTION><ANSWER>{a}</answer></qa_pair>",
        '<qa_pair xmlns="urn:x" xml:lang="en"><question>{q}</question><answer>{a}</answer></qa_pair>',
        '<e:qa_pair xmlns:e="urn:x"><e:question>{q}</e:question><e:answer>{a}</e:answer></e:qa_pair>',
        "<group><name>g</name><qa-pair><answer>{a}</answer><question>{q}</question></qa-pair></group>",
        "<evaluation><question>{q}</question><answer>{a}</answer></evaluation>",
        "<test_case><prompt>{q}</prompt><expected_answer>{a}</expected_answer></test_case>",
        "<item><q>{q}</q><a>{a}</a></item>",
        "<question><text>{q}</text><answer>{a}</answer></question>",
        "<question>{q}<answer>{a}</answer></question>",
        '<question answer="{a}">{q}</question>',
        '<qa_pair question="{q}" answer="{a}"/>',
        "<question>{q}</question><answer>{a}</answer>",
        "<qa_pair><question><text>{q}</text></question><answer><value>{a}</value></answer></qa_pair>",
        "<qa_pair><question><![CDATA[{q}]]></question><answer><!-- sure -->{a}</answer></qa_pair>",
        '<qa_pair level="hard"><question_id>7</question_id><question>{q}</question>'
        '<answer type="n">{a}</answer><tools><tool name="t"/></tools>'
        "<expected_tools><tool>t</tool></expected_tools><intent>Tests a search</intent>"
        "<tool>t</tool></qa_pair>",
    ],
)
def test_layouts_whose_meaning_is_plain(layout):
    body = "".join(layout.format(q=question, a=answer) for question, answer in TWO)
    file = read(f"<suite><metadata><description>d</description></metadata>{body}</suite>")
    assert (texts(file), file.problems) == (TWO, ())


@pytest.mark.parametrize(
    "typed",
    [
        "Answer as <name> | <count>.",
        "Is a<b && c>d?",
        "Use <b>bold</b>",
        "In <answer> tags",
        "x]]>y",
        "R&D; <3",
    ],
)
def test_bare_markup_is_read_as_typed_with_a_warning(typed):
    file = read(evaluation(pair(), pair(typed, typed)))
    assert texts(file) == [("Q?", "A"), (typed, typed)]
    assert set(lines(file, "warning")) == {3}
    assert not lines(file, "error")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (evaluation("<!-- run\nwith --fast -->", pair()), 3),
        (evaluation("<!-- ends badly --->", pair()), 2),
        ("Each <qa_pair> is a test.\n<?xml version='1.0'?>\n" + evaluation(pair()), 1),
        (evaluation(pair()) + "\n```", 4),
        (evaluation(pair(attributes=" id=7")), 2),
        (evaluation(pair(answer="A&nbsp;")), 2),
    ],
)
def test_other_slips_are_read_with_a_warning(text, line):
    file = read(text, "q.xml")
    assert (texts(file), lines(file, "warning"), lines(file, "error")) == ([("Q?", "A")], [line], [])


def test_entities_and_comments():
    doctype = '<!DOCTYPE evaluation [\n<!ENTITY who "Ann">\n]>\n'
    file = read(doctype + evaluation(f"<!-- {pair()} -->", pair("&who; &lt;&#233;&#x41;&gt; &amp;lt;")))
    assert (texts(file), file.problems) == ([("Ann <éA> &lt;", "A")], ())
    assert file.questions[0].line == 6


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("\n    One\n      two\n    three\n  ", "One\n  two\nthree"),
        ("One\n      two\n      three", "One\ntwo\nthree"),
        ("<![CDATA[def f():\n    pass]]>", "def f():\n    pass"),
    ],
)
def test_indented_text_is_dedented(typed, meant):
    assert read(evaluation(pair(typed))).questions[0].prompt == meant


def test_ids_and_categories():
    inner = pair("b", more="<category>own</category>") + pair("c")
    file = read(
        evaluation(pair(attributes=' ID="x" category="k"'), f'<category name="outer">{inner}</category>')
    )
    assert [(q.id, q.named, q.category) for q in file.questions] == [
        ("x", True, "k"),
        ("2", False, "own"),
        ("3", False, "outer"),
    ]


@pytest.mark.parametrize(
    ("broken", "says"),
    [
        ("<qa_pair><question>Q<answer>A</answer></qa_pair>", "<question> is never closed"),
        ("<qa_pair><question>Q</question><answer>A</answer>", "<qa_pair> is never closed"),
        ("<qa_pair><question>Q</question><answer>A</anwser></qa_pair>", "</anwser> closes nothing"),
        ("<qa_pair><question>Q</question><anwser>A</anwser></qa_pair>", "Did you mean answer?"),
        ("<qa_pair><answer>A</answer></qa_pair>", "has <answer> but no <question>"),
        ("<qa_pair><question>Q</question><facts>f</facts></qa_pair>", "<facts> but no <answer>"),
        (pair(more="<question>Again?</question>"), "given twice"),
        (pair(attributes=' catagory="x"'), "Did you mean category?"),
        (pair(attributes=' id="a" id="b"'), "not well-formed"),
        (pair(attributes=' id="a'), "Check its quotes"),
        (pair(attributes=' id="1"'), 'Duplicate id "1": it is on line 2 too'),
        (pair(more="<judge>Kind</judge>"), "Put it in the case's checks"),
        (pair("\x01"), "not well-formed"),
    ],
)
def test_a_broken_pair_is_reported_and_its_neighbours_are_kept(broken, says):
    file = read(evaluation(pair(*TWO[0]), broken, pair(*TWO[1])))
    assert any(says in problem.message and problem.line == 3 for problem in file.problems), file.problems
    assert set(lines(file, "error")) == {3}
    assert [texts(file)[0], texts(file)[-1]] == TWO


@pytest.mark.parametrize("rest", ["<qa_pair><question>Cut sh", f"<!-- {pair()}</evaluation>"])
def test_a_file_cut_short_says_so(rest):
    file = read(f"<evaluation>\n{pair()}\n{rest}")
    assert texts(file)[0] == ("Q?", "A")
    assert 3 in lines(file, "error")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "no questions"),
        ("<project><name>x</name></project>", "Found <project>, <name>, but no <qa_pair>"),
    ],
)
def test_a_file_with_no_questions_is_an_error(text, says):
    assert says in only_error(read(text, "q.xml")).message
