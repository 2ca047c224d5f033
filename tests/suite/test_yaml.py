import pytest
import yaml

from mcp_qa_eval.suite import yaml_tree
from tests.suite.files import lines, only_error, read, texts

GOOD = "cases:\n  - question: Q?\n    answer: A\n"


@pytest.mark.parametrize("typed", ["No", "007", "1.10", "null", "true", "1e3", "2024-01-01", "12:30", "0x1F"])
def test_text_stays_what_was_typed(typed):
    (question,) = read(f"cases:\n- {{id: {typed}, question: Q, answer: {typed}}}").questions
    assert (question.id, question.expected) == (typed, typed)


def test_arguments_are_typed_without_losing_what_was_typed():
    values = "[No, 007, 1.10, '5', .inf, 1e999, 5, -2, 1.5, 1.0, 1e3, true, null, ~, {on: off}]"
    file = read(f"cases:\n- question: Q\n  script:\n  - call: t\n    arguments: {{My-Key: {values}}}")
    typed = ["No", "007", "1.10", "5", ".inf", "1e999", 5, -2, 1.5, 1.0, 1e3, True, None, None, {"on": "off"}]
    assert repr(file.questions[0].script[0].arguments) == repr({"My-Key": typed})
    assert lines(file, "warning") == [5]


@pytest.mark.parametrize(
    ("more", "line", "says"),
    [
        ("    anwser: B", 4, "Did you mean answer?"),
        ("    colour: red", 4, "Unknown key colour"),
        ("    answer: B", 4, "Duplicate key answer: it is on line 3"),
        ("    id: !!python/name:os.getcwd x", 4, "tag !!python/name:os.getcwd is not allowed"),
        ("    category: [a, b]", 4, "takes text, not a list"),
        ("    category: *nothing", 4, "names no anchor"),
        ("    max_steps: 2\n    max-steps: 3", 5, "given twice"),
        ("  - just text", 4, "A case takes keys"),
        ("  - question: Two: more", 4, "not valid YAML"),
        ("---\ncases: []", 5, "second YAML document"),
        ("taget: notes", 4, "Did you mean target?"),
    ],
)
def test_a_mistake_has_its_line_and_loses_no_earlier_case(more, line, says):
    file = read(GOOD + more)
    assert only_error(file).line == line
    assert says in only_error(file).message
    assert texts(file) == [("Q?", "A")]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "no questions"),
        ("words", "not a question file"),
        ("cases: 3", "takes a list"),
        ("```yaml", "Markdown fence"),
        ("é: \x01", "\\x01"),
    ],
)
def test_files_that_hold_no_cases(text, says):
    assert says in only_error(read(text)).message


def test_anchors_and_merges_share_fields():
    file = read("- &base {question: One, answer: A, writes: true}\n- {<<: *base, question: Two}")
    assert [(q.prompt, q.expected, q.writes) for q in file.questions] == [
        ("One", "A", True),
        ("Two", "A", True),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(encoding):
    text = "cases:\r\n- question: |\r\n    Café\r\n      open?\r\n  answer: A\r\n"
    assert texts(read(text.encode(encoding), "q.yml")) == [("Café\n  open?", "A")]


def test_the_pure_python_loader_reads_the_same(monkeypatch):
    with_c = read(GOOD + "    script: []\n    intent: {tools: t, arguments: {a: 1, b: '1'}}")
    monkeypatch.setattr(yaml_tree, "_LOADER", yaml.SafeLoader)
    assert read(with_c.path.read_text()) == with_c


def test_a_pasted_no_break_space_is_named():
    file = read(GOOD + "    id:\xa0x")
    assert any(problem.line == 4 and "no-break space" in problem.message for problem in file.problems)
