"""A question file as a collector, and a question as a test."""

import re
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import pytest

from mcp_qa_eval.api.questions import locate
from mcp_qa_eval.api.settings import CONFIG_FILE
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import printable
from mcp_qa_eval.pytest_plugin.measured import Finding, Measured, measure_once
from mcp_qa_eval.suite import read_file

MEASURED = pytest.StashKey[Measured]()
SHARED_FOLDER = "mcp_qa_eval_folder"

_WORDS_IN_A_NAME = 6


class QuestionsFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            file = read_file(self.path)
        except SetupError as error:
            raise self.CollectError(printable(str(error))) from None
        if errors := [f"{locate(file, p)}: {p.message}" for p in file.problems if p.severity == "error"]:
            raise self.CollectError(printable("\n".join(errors)))
        for question in file.questions:
            yield QuestionItem.from_parent(self, name=_name(question), question=question)


def _name(question: Question) -> str:
    if question.named:
        return re.sub(r"[^\w.-]", "_", question.id)
    return "-".join([question.id, *re.findall(r"\w+", question.prompt.lower())[:_WORDS_IN_A_NAME]])


class QuestionItem(pytest.Item):
    def __init__(self, *, question: Question, **given: Any) -> None:
        super().__init__(**given)
        self.question = question
        self.add_marker("mcp_qa_eval")
        if question.category:
            self.extra_keyword_matches.add(question.category)

    def setup(self) -> None:
        """Whatever could not be measured is raised here, because pytest calls that an error."""
        if self.config.getoption("setuponly", False):
            return
        finding = self._finding()
        if finding.outcome == "error":
            pytest.fail(finding.text, pytrace=False)
        if finding.outcome == "skip":
            # pytest's own skip mark does the same, so that the question's line is shown rather than this one.
            raise pytest.skip.Exception(finding.text, _use_item_location=True)

    def runtest(self) -> None:
        finding = self._finding()
        if finding.outcome != "pass":
            pytest.fail(finding.text, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, max(self.question.line - 1, 0), f"question {self.name}"

    def _finding(self) -> Finding:
        if MEASURED not in self.config.stash:
            self.config.stash[MEASURED] = _measure_selected(self.session)
        return self.config.stash[MEASURED].finding(self.path, self.question.id)


def _measure_selected(session: pytest.Session) -> Measured:
    selected: dict[Path, set[str]] = {}
    for item in session.items:
        if isinstance(item, QuestionItem) and not item.get_closest_marker("skip"):
            selected.setdefault(item.path, set()).add(item.question.id)
    shared = getattr(session.config, "workerinput", {}).get(SHARED_FOLDER)
    with chdir(_project_folder(session.config)):
        return measure_once(selected, Path(shared) if shared else None)


def _project_folder(config: pytest.Config) -> Path:
    started_in = config.invocation_params.dir
    return next((each for each in (started_in, config.rootpath) if (each / CONFIG_FILE).exists()), started_in)
