"""Draws the gate's checklist: in a terminal, and as JSON, Markdown and JUnit."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import write_whole
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import printable, shorten
from mcp_qa_eval.reports.files import check_report_path
from mcp_qa_eval.reports.markdown import escape
from mcp_qa_eval.reports.screen import LONGEST_FACT, STYLES, plain, print_hanging, print_line
from mcp_qa_eval.results.gate import Checklist, LayerResult

_MOST_DETAILS = 20
_MARGIN = " " * 17
_JUNIT = {"fail": ("failure", "failures"), "error": ("error", "errors"), "skipped": ("skipped", "skipped")}


def _details(layer: LayerResult) -> list[str]:
    shown = [shorten(detail, LONGEST_FACT) for detail in layer.details[:_MOST_DETAILS] if detail.strip()]
    more = len(layer.details) - _MOST_DETAILS
    return [*shown, f"and {more:,} more"] if more > 0 else shown


def print_checklist(checklist: Checklist, console: Console) -> None:
    for layer in checklist.layers:
        label = (
            Text().append(f"{layer.status:<9}", STYLES.get(layer.status, "dim")).append(f"{layer.name:<8}")
        )
        print_hanging(console, label, plain(layer.summary, "dim" if layer.status == "skipped" else ""))
        for detail in _details(layer):
            print_hanging(console, Text(f"{_MARGIN}- "), plain(detail))
        if layer.look:
            print_line(console, Text(_MARGIN).append("See: ", "cyan") + plain(shorten(layer.look, 2000)))
    console.print()
    verdict = Text().append(checklist.verdict.upper().ljust(8) + " ", f"bold {STYLES[checklist.verdict]}")
    print_hanging(console, verdict, plain(checklist.reason))


def checklist_json(checklist: Checklist) -> JsonObject:
    layers = [asdict(layer) | {"log": layer.log and str(layer.log)} for layer in checklist.layers]
    return {"format": 1, "verdict": checklist.verdict, "reason": checklist.reason, "layers": layers}


def _markdown(checklist: Checklist) -> str:
    lines = [f"## {checklist.verdict.upper()}: release gate", "", checklist.reason, ""]
    for layer in checklist.layers:
        tick = "x" if layer.status == "pass" else " "
        lines.append(f"- [{tick}] **{layer.name}: {layer.status}.** {escape(layer.summary)}")
        # The entity keeps a detail's first characters from being read as a list or a rule.
        lines += [f"  - &#8203;{escape(detail)}" for detail in _details(layer)]
        lines += [f"  - See: {escape(layer.look)}"] if layer.look else []
    return "\n".join([*lines, ""])


def _junit(checklist: Checklist) -> str:
    statuses: list[str] = [layer.status for layer in checklist.layers]
    counts = {"tests": str(len(statuses))} | {name: str(statuses.count(s)) for s, (_, name) in _JUNIT.items()}
    root = Element("testsuites", counts, name="mcp-qa-eval")
    suite = SubElement(root, "testsuite", counts, name="gate")
    for layer in checklist.layers:
        case = SubElement(suite, "testcase", classname="gate", name=layer.name, time=f"{layer.seconds:.3f}")
        if layer.status in _JUNIT:
            fault = SubElement(case, _JUNIT[layer.status][0], message=printable(shorten(layer.summary, 300)))
            look = [f"See: {layer.look}"] if layer.look else []
            fault.text = printable("\n".join([layer.summary, *layer.details, *look]))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


_FORMATS: dict[str, Callable[[Checklist], str]] = {
    ".md": _markdown,
    ".xml": _junit,
    ".json": lambda checklist: json.dumps(checklist_json(checklist)) + "\n",
}


def check_output(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise SetupError(f"The checklist can't be written as {path}. End its name with .md, .xml or .json.")
    check_report_path(path)


def write_checklist(checklist: Checklist, path: Path) -> None:
    write_whole(path, _FORMATS[path.suffix.lower()](checklist))
