import logging
from pathlib import Path

import pytest

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.suite.files import find_files, select
from mcp_qa_eval.suite.reader import read_file
from tests.suite.files import evaluation, pair, read, saved
from tests.support.cli import cli

ONE = evaluation(pair())


def test_a_name_is_looked_up_here_then_in_questions_then_among_the_bundled():
    def found(name="memos_eval.xml"):
        (path,) = find_files([name])
        return read_file(path)

    assert (found().name, len(found().questions)) == ("memos_eval.xml", 10)
    assert found("questions/memos_eval.xml") == found()
    saved(ONE, "questions/memos_eval.xml")
    assert found().name == "questions/memos_eval.xml"
    saved(ONE, "memos_eval.xml")
    assert found().path == Path("memos_eval.xml")


def test_a_folder_gives_its_question_files_once_each(caplog):
    for name in ("e/b.xml", "e/sub/c.XML", "e/.hidden/d.xml", "e/b.xml.lock"):
        saved(ONE, name)
    saved("cases: [", "e/a.yaml")
    saved("<project/>", "e/pom.xml")
    saved("services: {}", "e/compose.yaml")
    with caplog.at_level(logging.INFO):
        found = find_files(["e", Path("e/b.xml").absolute()])
    assert found == [Path("e/a.yaml"), Path("e/b.xml"), Path("e/sub/c.XML")]
    assert "pom.xml" in caplog.text
    assert "compose.yaml" in caplog.text


@pytest.mark.parametrize(
    ("name", "says"),
    [("memo_eval.xml", "Did you mean memos_eval.xml"), (".", "no question files")],
    ids=["misspelt", "empty folder"],
)
def test_a_name_that_gives_no_file(name, says):
    with pytest.raises(SetupError, match=says):
        find_files([name])


@pytest.fixture
def questions():
    labels = (' id="a" category="Admin, Spaces"', ' id="b" category="search"', "")
    return read(evaluation(*(pair(attributes=label) for label in labels))).questions


@pytest.mark.parametrize(
    ("only", "ids"),
    [([], "ab3"), (["3", "a"], "a3"), (["search", "b"], "b"), (["spaces"], "a"), (["b,3"], "b3")],
)
def test_select_by_id_or_category(questions, only, ids):
    assert [question.id for question in select(questions, only)] == list(ids)


def test_a_word_that_selects_nothing_is_an_error(questions):
    with pytest.raises(SetupError, match="Did you mean search"):
        select(questions, ["a", "serch"])


@pytest.mark.parametrize("command", ["validate", "run", "verify", "audit", "score", "lint", "report"])
@pytest.mark.parametrize("name", ["x" * 999, "~no-such-user/q.xml"], ids=["too long", "unknown user"])
def test_a_name_that_the_system_refuses_is_bad_input(command, name):
    done = cli(command, name)
    assert done.status == 2
    assert name[:20] in done.said
