"""The release gate's checklist, for a terminal and as Markdown."""

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.reports.markdown import escape
from mcp_qa_eval.reports.screen import LONGEST_FACT, STYLES, plain, print_hanging, print_line
from mcp_qa_eval.results.gate import Checklist, LayerResult

_MOST_DETAILS = 20
_MARGIN = " " * 17


def print_checklist(checklist: Checklist, console: Console) -> None:
    for layer in checklist.layers:
        label = Text().append(f"{layer.status:<9}", STYLES[layer.status]).append(f"{layer.name:<8}")
        print_hanging(console, label, plain(layer.summary, "dim" if layer.status == "skipped" else ""))
        for detail in _details(layer):
            print_hanging(console, Text(f"{_MARGIN}- "), plain(detail))
        if layer.look:
            print_line(console, Text(_MARGIN).append("See: ", "cyan") + plain(shorten(layer.look, 2000)))
    console.print()
    verdict = Text().append(checklist.verdict.upper().ljust(8) + " ", f"bold {STYLES[checklist.verdict]}")
    print_hanging(console, verdict, plain(checklist.reason))


def checklist_markdown(checklist: Checklist) -> str:
    lines = [f"## {checklist.verdict.upper()}: release gate", "", checklist.reason, ""]
    for layer in checklist.layers:
        tick = "x" if layer.status == "pass" else " "
        lines.append(f"- [{tick}] **{layer.name}: {layer.status}.** {escape(layer.summary)}")
        # The entity keeps a detail's first characters from being read as a list or a rule.
        lines += [f"  - &#8203;{escape(detail)}" for detail in _details(layer)]
        lines += [f"  - See: {escape(layer.look)}"] if layer.look else []
    return "\n".join([*lines, ""])


def _details(layer: LayerResult) -> list[str]:
    shown = [shorten(detail, LONGEST_FACT) for detail in layer.details[:_MOST_DETAILS] if detail.strip()]
    more = len(layer.details) - _MOST_DETAILS
    return [*shown, f"and {more:,} more"] if more > 0 else shown
