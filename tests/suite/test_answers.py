import pytest

from tests.suite.files import evaluation, lines, pair, read


def with_answer(answer, attributes=""):
    return read(evaluation(pair(answer=f"<![CDATA[{answer}]]>", attributes=attributes)))


@pytest.mark.parametrize(
    "answer",
    [
        *("", "TODO", "TODO: run it", "TBD", "???", "REPLACE_WITH_ID", "PLACEHOLDER", "__FILL_IN_LATER__"),
        *(
            "__VERIFY_BY_HAND__",
            "[depends on the data]",
            "[live count — depends on the day]",
            "<expected id>",
        ),
        *(
            "[ANSWER]",
            "<answer>",
            "YOUR_ANSWER",
            "ANSWER_HERE",
            "EXPECTED_VALUE",
            "Variable - depends on data",
        ),
        *("{{your name}}", "[To be filled in]", "The answer depends on stock", "Varies by account"),
    ],
)
def test_a_placeholder_is_unscorable(answer):
    file = with_answer(answer)
    assert file.questions[0].unscorable
    assert (lines(file, "warning"), lines(file, "error")) == ([2], [])


@pytest.mark.parametrize(
    "answer",
    [
        *("NOT_IMPLEMENTED", "NOT_FOUND", ";", "[]", "495,178", "01400513", "a | b", "__init__", "Todo"),
        *(
            "REPLACE",
            "dynamic",
            "[1, 2]",
            '["todo"]',
            "[todo, done]",
            "<div>",
            "N/A",
            "None",
            "Two Factor Login",
        ),
    ],
)
def test_odd_answers_are_real(answer):
    file = with_answer(answer)
    assert (file.questions[0].expected, file.questions[0].unscorable, file.problems) == (answer, None, ())


def test_an_exact_matcher_pins_what_looks_like_a_placeholder():
    assert with_answer("TODO", ' match="exact"').questions[0].unscorable is None


@pytest.mark.parametrize(
    "answer", ["Call the list tool and then read each of the results.", "Should list every tag"]
)
def test_prose_is_asked_but_the_judge_is_suggested(answer):
    file = with_answer(answer)
    assert file.questions[0].unscorable is None
    assert [(problem.severity, "judge" in problem.message) for problem in file.problems] == [
        ("warning", True)
    ]


def test_the_same_unnamed_question_twice_is_pointed_out():
    assert lines(read(evaluation(pair(), pair())), "warning") == [3]
