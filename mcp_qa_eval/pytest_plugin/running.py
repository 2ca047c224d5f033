"""Runs the selected questions, and words each result for pytest."""

import io
import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal
from unittest.mock import patch

import pytest
from filelock import FileLock
from rich.console import Console

from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.commands.run import run_files
from mcp_qa_eval.config.loading import load_settings
from mcp_qa_eval.core.concurrency import wait_for
from mcp_qa_eval.core.errors import EvalError
from mcp_qa_eval.core.files import explaining_paths, read_text, write_whole
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import printable, shorten
from mcp_qa_eval.reports.screen import print_facts
from mcp_qa_eval.reports.sections import headline
from mcp_qa_eval.reports.wording import Fact, findings, shown_answer, subject
from mcp_qa_eval.results.questions import QuestionResult
from mcp_qa_eval.results.run import RunResult
from mcp_qa_eval.runlog.storage import load_run
from mcp_qa_eval.suite.reader import read_file

_NEVER_WRAPS = 1000
_LONGEST_REASON = 200


Selection = Mapping[Path, set[str]]
"""The ids of the questions to ask, by their file."""
TestOutcome = tuple[Literal["pass", "fail", "error", "skip"], str]


class SessionRun:
    """The one run behind all the selected tests. A failure is kept too, so that no test starts another."""

    def __init__(self, selected: Selection, shared_folder: Path | None) -> None:
        self.overview = ""
        self._error = ""
        try:
            # `.env` is for this run, not for the session's other tests.
            with patch.dict(os.environ), explaining_paths():
                files = [read_file(path) for path in selected]
                start = partial(_run, files, selected)
                self._result = _run_once(start, shared_folder) if shared_folder else start()
        except (Exception, pytest.fail.Exception) as error:  # The latter is a time limit on the test.
            self._error = _explained(error)
            return
        paths = {file.name: file.path for file in files}
        self._questions = {(paths[each.file], each.id): each for each in self._result.questions}
        self.overview = _lines(_overview(self._result, files))

    def outcome(self, path: Path, question_id: str) -> TestOutcome:
        if self._error:
            return "error", self._error
        if question := self._questions.get((path, question_id)):
            return _outcome(question, self._result.run.stopped)
        if self._result.run.header.is_shard:
            return "skip", "It was assigned to another shard."
        return "error", "Its file changed after it was collected. Run pytest again."


def _explained(error: BaseException) -> str:
    return printable(redact(str(error) if isinstance(error, EvalError) else traceback.format_exc()))


def _run(files: Sequence[QuestionFile], selected: Selection) -> RunResult:
    only = tuple(f"{file.name}:{each}" for file in files for each in sorted(selected[file.path]))
    settings = load_settings().but(only=only)
    return wait_for(partial(run_files, list(selected), settings.ungated() if settings.no_model else settings))


def _run_once(start: Callable[[], RunResult], folder: Path) -> RunResult:
    """Of the xdist workers that share the folder, the first makes the run, and the others read its log."""
    folder.mkdir(parents=True, exist_ok=True)  # A remote worker has none yet.
    log, failure = folder / "log", folder / "failure"
    with FileLock(folder / "lock"):
        if failure.exists():
            raise EvalError(read_text(failure))
        if not log.exists():
            try:
                write_whole(log, str(start().log))
            except (Exception, pytest.fail.Exception) as error:
                write_whole(failure, _explained(error))
                raise
    return summarise(load_run(Path(read_text(log))))


def _outcome(result: QuestionResult, stopped: str | None) -> TestOutcome:
    if result.status == "pass":
        return "pass", ""
    if result.case.unscorable:
        return "skip", printable(shorten(result.case.unscorable, _LONGEST_REASON))
    facts = [Fact("Stopped", stopped)] if result.missing and stopped else []
    facts += [*findings(result), Fact("Question", result.question)]
    if result.status == "error":
        return "error", _lines(facts)
    if result.expected is not None:
        facts += [Fact("Expected", result.expected), Fact("Got", shown_answer(result))]
    return "fail", _lines(facts)


def _overview(summary: RunResult, files: Iterable[QuestionFile]) -> Iterator[Fact]:
    yield Fact("Ran", subject(summary))
    yield from headline(summary)
    if summary.gates:
        yield Fact("Note", "Under pytest each question decides its own test, and a gate decides nothing.")
    yield from (Fact("Warning", f"{file.name}: {p.message}") for file in files for p in file.problems)
    yield Fact("Report", f"mcp-qa-eval report {summary.log}")


def _lines(facts: Iterable[Fact]) -> str:
    text = io.StringIO()
    console = Console(file=text, width=_NEVER_WRAPS, color_system=None, force_jupyter=False)
    print_facts(console, facts)
    return text.getvalue().rstrip()
