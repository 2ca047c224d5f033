import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt

from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.reports.markdown import comparison_markdown, escape, run_markdown
from tests.reports.examples import everywhere, mixed, spoilt, words
from tests.support.runs import make_run

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def page(markdown):
    return html.fragment_fromstring(PARSER.render(markdown), create_parent=True)


def structure(markdown):
    return [element.tag for element in page(markdown).iter() if element.tag not in ("code", "br")]


def test_the_report_has_the_totals_and_each_questions_detail():
    markdown = run_markdown(mixed())
    assert markdown.startswith("## INCOMPLETE: eval.xml on demo, with claude-test\n")
    text = words(page(markdown).text_content())
    for expected in (
        "Score (accuracy): 2 of 4, 50%",
        "Mean: 2.0s and 1.2 tool calls a trial; 6 calls in all",
        "FAIL (near miss) 3 Where was trip 3? Lisbon lisbon",
        "Expected: Lisbon Trial 1: fail Answer: Porto",
        "Calls: search_memos: 2 calls (250ms, 250ms) Summary: I searched. Feedback: search_memos is vague.",
        "reused from an earlier run",
    ):
        assert expected in text


def test_a_comparison_leads_with_its_conclusion():
    markdown = comparison_markdown(spoilt())
    assert markdown.startswith("## The second is worse, and the difference is real.")
    assert "| Score | 100% | 40% | -60 points |" in markdown


def test_a_large_run_fits_a_job_summary():
    markdown = run_markdown(summarise(make_run("PPP " * 600 + "PPF " * 400)))
    assert len(markdown.encode()) < 2**20
    assert "500 more questions left out (500 pass)" in markdown


@pytest.mark.parametrize(
    "text",
    [
        "</details><img src=x> <!--",
        "![a](http://x.test) [b]: c",
        "a|b\\|c `d ``` **e** _f_ ~~g~~",
        "a\n\n# b\n- c\n```\n---\n",
        "@team #12 `@a|b` :smile: www.x.test",
    ],
)
def test_the_text_of_others_adds_no_markup_mention_or_link(text):
    summary, tame = everywhere(text), everywhere("plain words")
    for markdown, reference in [
        (run_markdown(summary), run_markdown(tame)),
        (comparison_markdown(summary.comparisons[0]), comparison_markdown(tame.comparisons[0])),
    ]:
        assert structure(markdown) == structure(reference)
        prose = " ".join(page(markdown).xpath("//text()[not(parent::code)]"))
        assert not re.search(r"@|#\d|://|www\.|:smile:", prose)


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(st.text("\\`*_[]()<>&#;!|~$@:/ a1é", max_size=12))
def test_escaped_text_shows_as_it_was_written(text):
    cell = page(f"| a | b |\n|---|---|\n| {escape(text)} | c |").find(".//td")
    assert cell.text_content() == words(text)
    assert {child.tag for child in cell} <= {"code"}
