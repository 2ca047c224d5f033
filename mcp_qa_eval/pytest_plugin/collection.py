"""Collects a question file, and makes each question a test."""

import re
from collections.abc import Generator, Iterator
from contextlib import chdir, suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pytest

from mcp_qa_eval.config.settings import CONFIG_FILE
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import SKIPPED_FOLDERS
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import printable
from mcp_qa_eval.suite.files import QUESTION_SUFFIXES, find_files
from mcp_qa_eval.suite.reader import read_file

if TYPE_CHECKING:
    from mcp_qa_eval.pytest_plugin.running import SessionRun

SHARED_FOLDER = "mcp_qa_eval_folder"

_WORDS_IN_A_NAME = 6


RUN = pytest.StashKey["SessionRun"]()


# A Module and Functions, since a plain File and Items get no fixtures.
class QuestionsFile(pytest.Module):
    obj = None  # There is nothing to import.

    def collect(self) -> Iterator[pytest.Item]:
        try:
            file = read_file(self.path)
        except SetupError as error:
            raise self.CollectError(printable(str(error))) from None
        if errors := [str(problem) for problem in file.problems if problem.severity == "error"]:
            raise self.CollectError(printable("\n".join(errors)))
        for question in file.questions:
            yield QuestionItem.from_parent(self, name=_name(question), question=question)


def _name(question: Question) -> str:
    if question.named:
        return re.sub(r"[^\w.-]", "_", question.id)
    return "-".join([question.id, *re.findall(r"\w+", question.prompt.lower())[:_WORDS_IN_A_NAME]])


class QuestionItem(pytest.Function):
    def __init__(self, *, question: Question, **given: Any) -> None:
        super().__init__(callobj=lambda: None, **given)
        self.question = question
        self.add_marker("mcp_qa_eval")
        if question.category:
            self.extra_keyword_matches.add(question.category)

    def setup(self) -> None:
        """Whatever could not be measured is raised here, because pytest calls that an error."""
        super().setup()
        if self.config.getoption("setuponly", False):
            return
        outcome, text = self._outcome()
        if outcome == "error":
            pytest.fail(text, pytrace=False)
        if outcome == "skip":
            # pytest's own skip mark does the same, so that the question's line is shown rather than this one.
            raise pytest.skip.Exception(text, _use_item_location=True)

    def runtest(self) -> None:
        outcome, text = self._outcome()
        if outcome != "pass":
            pytest.fail(text, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, max(self.question.line - 1, 0), f"question {self.name}"

    def _outcome(self) -> tuple[str, str]:
        if RUN not in self.config.stash:
            self.config.stash[RUN] = _run_selected(self.session)
        return self.config.stash[RUN].outcome(self.path, self.question.id)


def _run_selected(session: pytest.Session) -> "SessionRun":
    # Collection has no need of the runner, which is slow to import.
    from mcp_qa_eval.pytest_plugin.running import SessionRun

    selected: dict[Path, set[str]] = {}
    for item in session.items:
        if isinstance(item, QuestionItem) and not item.get_closest_marker("skip"):
            selected.setdefault(item.path, set()).add(item.question.id)
    shared = getattr(session.config, "workerinput", {}).get(SHARED_FOLDER)
    with chdir(_project_folder(session.config)):
        return SessionRun(selected, Path(shared) if shared else None)


def _project_folder(config: pytest.Config) -> Path:
    started_in = config.invocation_params.dir
    return next((each for each in (started_in, config.rootpath) if (each / CONFIG_FILE).exists()), started_in)


class Hooks:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._listed = {
            file
            for pattern in config.getini("mcp_qa_eval_files")
            for file in _files_matching(pattern, config.rootpath)
        }
        self._found_in = cache(_question_files_in)
        self._shared_folder: str | None = None
        self._overview = ""

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path.suffix.lower() in QUESTION_SUFFIXES and self._is_asked_for(file_path, parent.session):
            return QuestionsFile.from_parent(parent, path=file_path)
        return None

    def _is_asked_for(self, path: Path, session: pytest.Session) -> bool:
        if path in self._listed:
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

    @pytest.hookimpl(hookwrapper=True)  # pytest 7 may have a pluggy that lacks `wrapper`.
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        # A report's attributes are all that reaches the terminal from an xdist worker.
        if isinstance(item, QuestionItem) and report.when == "setup" and RUN in item.config.stash:
            vars(report)["mcp_qa_eval_overview"] = item.config.stash[RUN].overview

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._overview = getattr(report, "mcp_qa_eval_overview", self._overview)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        lines = [self._overview] if self._overview else []
        for file in sorted(self._listed):
            if reason := _why_not_collected(file, self._config):
                lines.append(f"Not collected: {file.relative_to(self._config.rootpath)}, since {reason}.")
        if lines:
            terminalreporter.section("mcp-qa-eval")
            terminalreporter.line("\n".join(lines))


def _why_not_collected(file: Path, config: pytest.Config) -> str | None:
    if config.args_source is pytest.Config.ArgsSource.ARGS:
        return None  # The user chose the paths.
    testpaths = config.args if config.args_source is pytest.Config.ArgsSource.TESTPATHS else ["."]
    starts = [config.rootpath / name for name in testpaths if file.is_relative_to(config.rootpath / name)]
    if not starts:
        return "it is outside testpaths"
    folders = file.relative_to(max(starts)).parent.parts
    if any(fnmatch(folder, pattern) for folder in folders for pattern in config.getini("norecursedirs")):
        return "norecursedirs excludes its folder"
    return None


def _files_matching(pattern: str, root: Path) -> list[Path]:
    """A pattern may start in any folder under the root, and a folder stands for its question files."""
    try:
        matches = list(root.rglob(pattern))
    except (ValueError, NotImplementedError):  # `a**`, or an absolute path.
        matches = []
    files = [
        file
        for match in matches
        if SKIPPED_FOLDERS.isdisjoint(match.relative_to(root).parts)
        for file in (_question_files_in(match) if match.is_dir() else [match])
        if file.suffix.lower() in QUESTION_SUFFIXES
    ]
    if not files:
        raise pytest.UsageError(
            f'mcp_qa_eval_files: "{pattern}" matches no question file under {root}. '
            "Give a relative path or pattern, such as evals/ or evals/**/*.xml."
        )
    return files


def _question_files_in(folder: Path) -> list[Path]:
    with suppress(SetupError):  # It has none.
        return find_files([folder])
    return []
