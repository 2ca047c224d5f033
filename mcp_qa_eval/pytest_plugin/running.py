"""Runs the selected questions, and words each result for pytest."""

import io
import os
import traceback
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest
from rich.console import Console

from mcp_qa_eval.analysis.summary import Summary
from mcp_qa_eval.commands.run import run_files
from mcp_qa_eval.config.loading import load_settings
from mcp_qa_eval.core.concurrency import wait_for
from mcp_qa_eval.core.errors import EvalError
from mcp_qa_eval.core.files import explaining_paths
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import printable, shorten
from mcp_qa_eval.pytest_plugin.collection import Finding, Measured, Selection
from mcp_qa_eval.reports.screen import print_facts
from mcp_qa_eval.reports.sections import headline
from mcp_qa_eval.reports.wording import Fact, findings, shown_answer, subject
from mcp_qa_eval.results.run import QuestionResult
from mcp_qa_eval.suite.reader import read_file

_NEVER_WRAPS = 1000
_LONGEST_REASON = 200


def measure(selected: Selection) -> Measured:
    """A failure is returned too, so that no later test starts the run again."""
    try:
        # `.env` is for this run, not for the session's other tests.
        with patch.dict(os.environ), explaining_paths():
            return _measure(selected)
    except EvalError as error:
        text = str(error)
    except (Exception, pytest.fail.Exception):  # A bug of ours, or a time limit on the test.
        text = traceback.format_exc()
    return Measured(otherwise=Finding(outcome="error", text=printable(redact(text))))


def _measure(selected: Selection) -> Measured:
    settings = load_settings()
    found: dict[Path, dict[str, Finding]] = {path: {} for path in selected}
    files = [read_file(path) for path in selected]
    paths = {file.name: file.path for file in files}
    only = tuple(f"{file.name}:{each}" for file in files for each in sorted(selected[file.path]))
    summary = wait_for(partial(run_files, list(selected), settings.but(only=only)))
    for result in summary.questions:
        found[paths[result.question.file]][result.question.id] = _finding(result, summary)
    elsewhere = Finding(outcome="skip", text="It was dealt to another shard.")
    absent = Finding(outcome="error", text="Its file changed after it was collected. Run pytest again.")
    return Measured(
        findings=found,
        otherwise=elsewhere if settings.shard[1] > 1 else absent,
        overview=_lines(_overview(summary, files)),
    )


def _finding(result: QuestionResult, summary: Summary) -> Finding:
    question = result.question
    if result.status == "pass":
        return Finding(outcome="pass")
    if question.unscorable:
        return Finding(outcome="skip", text=printable(shorten(question.unscorable, _LONGEST_REASON)))
    facts = list(findings(result))
    if result.missing and summary.run.stopped:
        facts.insert(0, Fact("Stopped", summary.run.stopped))
    facts.append(Fact("Question", question.prompt))
    if result.status == "error":
        return Finding(outcome="error", text=_lines(facts))
    if question.expected is not None:
        facts += [Fact("Expected", question.expected), Fact("Got", shown_answer(result))]
    return Finding(outcome="fail", text=_lines(facts))


def _overview(summary: Summary, files: Iterable[QuestionFile]) -> Iterator[Fact]:
    yield Fact("Ran", subject(summary))
    yield from headline(summary)
    if summary.gates:
        yield Fact("Note", "Under pytest each question decides its own test, and a gate decides nothing.")
    yield from (Fact("Warning", f"{file.name}: {p.message}") for file in files for p in file.problems)
    yield Fact("Report", f"mcp-qa-eval report {summary.run.path}")


def _lines(facts: Iterable[Fact]) -> str:
    text = io.StringIO()
    console = Console(file=text, width=_NEVER_WRAPS, color_system=None, force_jupyter=False)
    print_facts(console, (Fact(label, redact(words)) for label, words in facts))
    return text.getvalue().rstrip()
