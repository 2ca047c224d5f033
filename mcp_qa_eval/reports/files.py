"""Writes a report in the format that its file's extension names."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text, write_whole
from mcp_qa_eval.reports.html import comparison_html, run_html
from mcp_qa_eval.reports.junit import checklist_junit, run_junit
from mcp_qa_eval.reports.markdown import checklist_markdown, comparison_markdown, run_markdown
from mcp_qa_eval.results import Document, json_text
from mcp_qa_eval.results.comparison import Comparison
from mcp_qa_eval.results.gate import Checklist
from mcp_qa_eval.results.run import RunResult

_QUESTION = re.compile(r"<(?:\w+:)?qa_pair\b", re.IGNORECASE)

_Renderer = Callable[[Any], str | Iterable[str]]
_FORMATS: dict[type[Document], dict[str, _Renderer]] = {
    RunResult: {".md": run_markdown, ".html": run_html, ".xml": run_junit, ".json": json_text},
    Comparison: {".md": comparison_markdown, ".html": comparison_html, ".json": json_text},
    Checklist: {".md": checklist_markdown, ".xml": checklist_junit, ".json": json_text},
}


def write_report(result: Document, path: Path) -> None:
    check_report_path(path, type(result))
    write_whole(path, _renderer(type(result), path)(result))


def check_report_path(path: Path, kind: type[Document]) -> None:
    """Refuse, before a run starts, a path that `write_report` would refuse after it. Creates nothing."""
    _renderer(kind, path)
    try:
        fault = _fault(Path(os.path.realpath(path)))
    except OSError as error:
        fault = error.strerror
    if fault:
        raise SetupError(f"Cannot write {path}: {fault}. Choose another place.")


def _fault(path: Path) -> str | None:
    if path.exists() and not path.is_file():
        return "it is not an ordinary file"
    # `-o eval.xml` is an easy slip, and would destroy the questions.
    if path.suffix.lower() == ".xml" and path.is_file() and _QUESTION.search(read_text(path)):
        return "it is a question file"
    folder = next(parent for parent in path.parents if parent.exists())
    if not folder.is_dir():
        return f"{folder} is not a folder"
    with TemporaryFile(dir=folder):
        return None


def _renderer(kind: type[Document], path: Path) -> _Renderer:
    formats = next(formats for base, formats in _FORMATS.items() if issubclass(kind, base))
    if path.suffix.lower() not in formats:
        raise SetupError(f"Cannot tell the format of {path}. End its name with one of: {', '.join(formats)}.")
    return formats[path.suffix.lower()]
