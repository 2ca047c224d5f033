import pytest

from mcp_qa_eval.agents.loop import with_answer
from mcp_qa_eval.analysis.feedback import complaints
from mcp_qa_eval.core.replies import told_to_user
from mcp_qa_eval.core.trial import Step, Trial


def doubt_of(text):
    return with_answer(Trial(steps=(Step(text=f"<doubt>{text}</doubt><response>3</response>"),))).doubt


@pytest.mark.parametrize(
    "text",
    [
        "",
        "None",
        "none.",
        "N/A",
        "No doubt",
        "No real ambiguity here.",
        "The question is clear.",
        "No, it isn't.",
    ],
)
def test_no_doubt_is_none(text):
    assert doubt_of(text) is None


@pytest.mark.parametrize(
    "text",
    ["Latest may mean shipped last.", "No year is given.", "None of the two Bens is named.", "Clear, but…"],
)
def test_a_doubt_is_kept_and_is_not_told_to_the_user(text):
    assert doubt_of(text) == text
    assert told_to_user(f"<doubt>{text}</doubt><response>3</response>") == "3"


@pytest.mark.parametrize(
    ("sentence", "is_kept"),
    [
        ("get_note: nothing unclear.", False),
        ("Nothing was really unclear about list_notes.", False),
        ("- search: None.", False),
        ("Both tools were clear and worked well.", False),
        ("No issues with get_note.", False),
        ("get_note was clear, but list_notes hides a page.", True),
        ("It is not clear what Total includes.", True),
        ("A clear error would help.", True),
        ("The status has no list of values.", True),
    ],
)
def test_feedback_keeps_only_complaints(sentence, is_kept):
    assert complaints(sentence) == [sentence] * is_kept
