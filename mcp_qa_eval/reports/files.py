"""Writes a report in the format that its file's extension names."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

from mcp_qa_eval.analysis.comparison import Comparison
from mcp_qa_eval.analysis.summary import Summary
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text, write_whole
from mcp_qa_eval.reports.html import comparison_html, summary_html
from mcp_qa_eval.reports.json_report import comparison_json, summary_json_lines
from mcp_qa_eval.reports.junit import summary_junit
from mcp_qa_eval.reports.markdown import comparison_markdown, summary_markdown

Renderer = TypeVar("Renderer")

_QUESTION = re.compile(r"<(?:\w+:)?qa_pair\b", re.IGNORECASE)

RUN_FORMATS: dict[str, Callable[[Summary], str | Iterable[str]]] = {
    ".md": summary_markdown,
    ".html": summary_html,
    ".xml": summary_junit,
    ".json": summary_json_lines,
}
COMPARISON_FORMATS: dict[str, Callable[[Comparison], str | Iterable[str]]] = {
    ".md": comparison_markdown,
    ".html": comparison_html,
    ".json": lambda comparison: json.dumps(comparison_json(comparison)) + "\n",
}


def write_report(summary: Summary, path: Path) -> None:
    check_report_path(path)
    write_whole(path, _renderer(RUN_FORMATS, path)(summary))


def write_comparison(comparison: Comparison, path: Path) -> None:
    write_whole(path, _renderer(COMPARISON_FORMATS, path)(comparison))


def check_report_path(path: Path) -> None:
    """Refuse, before a run starts, a path that `write_report` would refuse after it. Creates nothing."""
    _renderer(RUN_FORMATS, path)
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


def _renderer(formats: Mapping[str, Renderer], path: Path) -> Renderer:
    if path.suffix.lower() not in formats:
        raise SetupError(f"Cannot tell the format of {path}. End its name with one of: {', '.join(formats)}.")
    return formats[path.suffix.lower()]
