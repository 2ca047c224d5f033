"""Writes a report in the format that its file's extension names, or else in Markdown."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import write_whole
from mcp_qa_eval.core.outputs import check_output
from mcp_qa_eval.reports.html import comparison_html, run_html
from mcp_qa_eval.reports.junit import checklist_junit, run_junit
from mcp_qa_eval.reports.markdown import checklist_markdown, comparison_markdown, run_markdown
from mcp_qa_eval.results import Document, json_text
from mcp_qa_eval.results.comparison import Comparison
from mcp_qa_eval.results.gate import Checklist
from mcp_qa_eval.results.run import RunResult

_OPENINGS = {
    ".md": r"## (?:(?:PASS|FAIL|INCOMPLETE): (?:release gate|[^\n]* on [^\n]* with )"
    r"|The (?:second|two) (?:is|scored) )",
    ".html": r"<!doctype html>.* · mcp-qa-eval</title>",
    ".xml": r'<\?xml [^>]*>\s*<testsuites name="mcp-qa-eval"',
    ".json": r'\{\s*"format":\s*\d+,\s*"(?:verdict|difference)"',
}
# Markdown under one of these names would pass for a broken file.
_OTHER_FORMATS = (".htm", ".pdf", ".docx", ".xlsx", ".csv", ".tsv", ".jsonl", ".yaml", ".yml", ".toml")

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
    check_output(path, "report", _OPENINGS[_format(path)])


def _renderer(kind: type[Document], path: Path) -> _Renderer:
    formats = next(formats for base, formats in _FORMATS.items() if issubclass(kind, base))
    if _format(path) not in formats:
        raise SetupError(
            f"Cannot write {path} as {path.suffix}. End its name with one of: {', '.join(formats)}."
        )
    return formats[_format(path)]


def _format(path: Path) -> str:
    suffix = path.suffix.lower()
    return suffix if suffix in (*_OPENINGS, *_OTHER_FORMATS) else ".md"
