import pytest

from mcp_qa_eval.checks.matchers import match_answer
from mcp_qa_eval.core.question import Match


@pytest.mark.parametrize(
    ("expected", "got"), [("12", " 12\n"), ("a\nb", "a\r\nb"), ("caf\u00e9", "cafe\u0301"), (";", ";")]
)
def test_exact_passes_after_trimming(expected, got):
    assert match_answer(expected, got, Match()).outcome == "pass"


@pytest.mark.parametrize(
    ("expected", "got"),
    [
        ("01400513", "1400513"),
        ("495,178", "178,495"),
        (";", "."),
        ("[]", ""),
        ("a | b", "a"),
        ("12", "1 2"),
        ("5", ".5"),
        ("5", "-5"),
        ("*", "**"),
    ],
)
def test_a_different_value_is_no_near_miss(expected, got):
    verdict = match_answer(expected, got, Match())
    assert (verdict.outcome, verdict.near_miss) == ("fail", False)


@pytest.mark.parametrize(
    ("match", "expected", "right", "wrong"),
    [
        (Match(kind="ignore-case"), "Straße", "STRASSE", "Strase"),
        (Match(kind="number"), "3000", "3,000.0", "30,00"),
        (Match(kind="number"), "01400513", "01400513", "1400513"),
        (Match(kind="number", tolerance=0.1), "0.3", "0.4", "0.41"),
        (Match(kind="number", tolerance=0.02, relative=True), "-200", "-204", "-205"),
        (Match(kind="boolean"), "True", "yes", "no"),
        (Match(kind="boolean"), "maybe", "maybe", "perhaps"),
        (Match(kind="list"), "a, b, b", "b,a,b", "a, b"),
        (Match(kind="list", separator=";"), ";", ";", ""),
        (Match(kind="contains"), "2", "There are 2.", "12, or 2.5, or 1,2"),
        (Match(kind="contains"), "2", "It is item-2.", "-2, or .2"),
        (Match(kind="contains"), "Ann", "C'est Ann.", "Année"),
        (Match(kind="contains"), "Иван", "Это Иван.", "Иванов"),
        (Match(kind="contains"), "東京", "それは東京です", "京都"),
        (Match(kind="regex"), r"v\d+", "v12", "v12-rc"),
        (Match(kind="one-of", alternatives=("UK",)), "Britain", "UK", "France"),
    ],
)
def test_matchers(match, expected, right, wrong):
    assert match_answer(expected, right, match).outcome == "pass"
    assert match_answer(expected, wrong, match).outcome == "fail"


def test_a_regex_that_cannot_be_applied_is_an_error_and_not_a_wrong_answer():
    assert match_answer("(", "x", Match(kind="regex")).outcome == "error"
