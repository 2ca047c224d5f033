import html
import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mcp_qa_eval.suite.reader import read_file
from mcp_qa_eval.suite.writing import rewrite_answers
from tests.suite.files import evaluation, lines, pair, read, texts
from tests.suite.test_vocabulary import EXAMPLES

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
BITS = [
    *"<>&\"'/=!-[]{}:#*|?, \n\té日😀aZ0",
    "]]>",
    "<!--",
    "-->",
    "</answer>",
    "<qa_pair>",
    "&amp;",
    ": ",
    "- ",
]
snippets = st.lists(st.sampled_from(BITS), min_size=1, max_size=8).map("".join)
values = snippets.map(str.strip).filter(bool)
one_line = values.filter(lambda text: "\n" not in text)
pairs = st.lists(st.tuples(one_line, one_line), min_size=1, max_size=3)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])


def spellings(cases, encoding):
    xml = evaluation(*(pair(html.escape(question), html.escape(answer)) for question, answer in cases))
    listed = [{"question": question, "answer": answer} for question, answer in cases]
    yield read(xml.encode(encoding), "q.xml")
    yield read(json.dumps({"cases": listed}, ensure_ascii=False).encode(encoding), "q.yaml")


@seeded
@given(pairs, encodings, values)
def test_any_text_is_read_back_and_any_answer_can_be_written(cases, encoding, answer):
    for file in spellings(cases, encoding):
        assert (texts(file), lines(file, "error")) == (cases, [])
        rewrite_answers(file.path, {"1": answer})
        assert texts(read_file(file.path)) == [(cases[0][0], answer), *cases[1:]]


@seeded
@given(st.sampled_from(EXAMPLES), st.data())
def test_damage_never_raises_and_never_loses_a_question_silently(example, data):
    language, text = example
    whole = read(text)
    at = data.draw(st.integers(0, len(text)))
    damaged = read(
        text[:at] + data.draw(snippets) + text[at + data.draw(st.integers(0, 3)) :], f"q.{language}"
    )
    assert len(damaged.questions) >= len(whole.questions) or lines(damaged, "error")
