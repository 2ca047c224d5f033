from pathlib import Path

import pytest

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.suite.reader import read_file
from mcp_qa_eval.suite.writing import rewrite_answers
from tests.suite.files import evaluation, pair, saved

XML = """Notes above the root
<evaluation> <!-- café -- <answer>old</answer> -->
  <qa_pair><question>As <name> é?</question><answer>old</answer></qa_pair>
  <qa_pair id='b'><question>old</question><Answer  match="exact" >
     @ <!-- checked -->
  </Answer></qa_pair>
</evaluation>"""
YAML = """# café “old”
cases:
  - {question: é, answer: old}
  - id: b
    answer:   @  # checked
    question: old
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(("name", "template"), [("q.xml", XML), ("q.yaml", YAML)], ids=["xml", "yaml"])
def test_every_other_byte_is_kept(name, template, encoding, newline):
    def spelt(answer):
        return template.replace("@", answer).replace("\n", newline).encode(encoding)

    path = saved(spelt("old"), name)
    rewrite_answers(path, {"b": "née"})
    assert path.read_bytes() == spelt("née")


@pytest.mark.parametrize(
    ("old", "answer", "new"),
    [
        ("<answer>1</answer>", "a < b & c", "<answer>a &lt; b &amp; c</answer>"),
        ("<answer> <![CDATA[<1>]]> </answer>", "<2>", "<answer> <![CDATA[<2>]]> </answer>"),
        ("<answer>a<!-- c -->b</answer>", "2", "<answer>2<!-- c --></answer>"),
        ("<answer>1</answer>", "a\n  b", "<answer><![CDATA[a\n  b]]></answer>"),
        ("<Answer />", "2", "<Answer >2</Answer>"),
        ("<expected_answer></expected_answer>", "2", "<expected_answer>2</expected_answer>"),
    ],
)
def test_xml_styles(old, answer, new):
    template = "<e><qa_pair><question>Q</question>{}</qa_pair></e>"
    rewrite_answers(path := saved(template.format(old)), {"1": answer})
    assert path.read_text() == template.format(new)


def test_an_answer_in_an_attribute():
    rewrite_answers(path := saved("<e><qa_pair question='answer=\"1\"' answer = '1'/></e>"), {"1": "it's"})
    assert path.read_text() == "<e><qa_pair question='answer=\"1\"' answer = 'it&#39;s'/></e>"


@pytest.mark.parametrize(
    ("old", "answer", "new"),
    [
        (" 1", "a: b", ' "a: b"'),
        (" '1'", "it's", " 'it''s'"),
        (' "1"', "2", ' "2"'),
        ("", "2", " 2"),
        (" |- # why\n    a\n    b\n", "c\nd", " |- # why\n    c\n    d\n"),
        (" > # why\n    a", "c\nd", ' "c\\nd" # why'),
    ],
)
def test_yaml_styles(old, answer, new):
    template = "- id: 😀\n  answer:{}\n  question: Q\n"
    rewrite_answers(path := saved(template.format(old)), {"😀": answer})
    assert path.read_text("utf-8") == template.format(new)


@pytest.mark.parametrize(("name", "template"), [("q.xml", XML), ("q.yaml", YAML)], ids=["xml", "yaml"])
def test_an_answer_beyond_the_files_encoding_is_escaped(name, template):
    rewrite_answers(path := saved(template.replace("@", "x").encode("cp1252"), name), {"b": "日本\n語"})
    assert read_file(path).questions[1].expected == "日本\n語"
    assert b"caf\xe9" in path.read_bytes()


@pytest.mark.parametrize(
    ("text", "answers", "says"),
    [
        (evaluation(pair()), {"1": "B", "9": "C"}, 'id "9"'),
        (evaluation(pair()), {"1": "\x00"}, "would have an error"),
        (evaluation(pair(answer="1", attributes=' match="number"')), {"1": "many"}, "not a number"),
        (evaluation(pair(), "<qa_pair>"), {"1": "B"}, "never closed"),
        ("- {question: A, answer: &x 1}\n- {question: B, answer: *x}", {"1": "2"}, "by hand"),
        ("- &x {question: A, answer: 1}\n- {<<: *x, question: B}", {"1": "2"}, "by hand"),
    ],
)
def test_a_refused_update_changes_nothing(text, answers, says):
    with pytest.raises(SetupError, match=says):
        rewrite_answers(path := saved(text), answers)
    assert path.read_text() == text


def test_a_link_and_the_files_mode_are_kept():
    real = saved(evaluation(pair()))
    real.chmod(0o640)
    (link := Path("link.xml")).symlink_to(real)
    rewrite_answers(link, {"1": "B"})
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert real.read_text() == evaluation(pair(answer="B"))


def test_a_full_disk_leaves_the_old_file_and_nothing_else(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(SetupError, match="No space"):
        rewrite_answers(path := saved(evaluation(pair())), {"1": "B"})
    assert (path.read_text(), list(Path().iterdir())) == (evaluation(pair()), [path])
