"""Which files are collected, and what the session's summary says."""

from collections.abc import Generator
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.pytest_plugin.nodes import MEASURED, SHARED_FOLDER, QuestionItem, QuestionsFile
from mcp_qa_eval.suite import find_files

_SUFFIXES = (".xml", ".yaml", ".yml")


class Hooks:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._found_in = cache(_question_files_in)
        self._shared_folder: str | None = None
        self._overview = ""

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path.suffix.lower() in _SUFFIXES and self._is_asked_for(file_path, parent.session):
            return QuestionsFile.from_parent(parent, path=file_path)
        return None

    def _is_asked_for(self, path: Path, session: pytest.Session) -> bool:
        if any(path.match(pattern) for pattern in self._config.getini("mcp_qa_eval_files")):
            return True
        return self._config.getoption("mcp_qa_eval") and (
            session.isinitpath(path) or path in self._found_in(path.parent)
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """xdist: give the workers one place to meet, so that they share one run."""
        if self._shared_folder is None:
            folder = TemporaryDirectory(prefix="mcp-qa-eval-")
            self._config.add_cleanup(folder.cleanup)
            self._shared_folder = folder.name
        node.workerinput[SHARED_FOLDER] = self._shared_folder

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # A report's attributes are all that reaches the terminal from an xdist worker.
        if isinstance(item, QuestionItem) and report.when == "setup" and MEASURED in item.config.stash:
            vars(report)["mcp_qa_eval_overview"] = item.config.stash[MEASURED].overview
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._overview = getattr(report, "mcp_qa_eval_overview", self._overview)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._overview:
            terminalreporter.section("mcp-qa-eval")
            terminalreporter.line(self._overview)


def _question_files_in(folder: Path) -> list[Path]:
    with suppress(SetupError):  # It has none.
        return find_files([folder])
    return []
