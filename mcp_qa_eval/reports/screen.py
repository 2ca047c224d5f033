"""Draws plain text on a console. Only `Text` reaches rich, so nothing is read as markup or an emoji code."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import printable, shorten
from mcp_qa_eval.reports.sections import Section
from mcp_qa_eval.reports.wording import Fact

STYLES = {
    "pass": "green",
    "fail": "red",
    "error": "yellow",
    "incomplete": "yellow",
    "stale": "magenta",
    "unscorable": "dim",
}
LONGEST_FACT = 600

_LABEL_STYLES = {"Fix": "cyan", "Note": "yellow", "Warning": "yellow", "Worse": "red", "Better": "green"}


def plain(text: str, style: str = "") -> Text:
    return Text(printable(redact(text)).expandtabs(4), style=style)


def print_hanging(console: Console, label: Text, text: Text) -> None:
    """Wraps `text` beside `label`, so that no line of it can pass for one of ours."""
    margin = label
    for line in text.wrap(console, max(20, console.width - label.cell_len)):
        row = margin + line
        row.rstrip()
        console.print(row, soft_wrap=True)
        margin = Text(" " * label.cell_len)


def print_facts(console: Console, facts: Iterable[Fact], *, indent: int = 0, width: int = 8) -> None:
    for label, text in facts:
        margin = Text(" " * indent).append(label.ljust(width) + " ", _LABEL_STYLES.get(label, "dim"))
        print_hanging(console, margin, plain(shorten(redact(text), LONGEST_FACT)))


def print_heading(console: Console, title: str) -> None:
    print_hanging(console, Text(), plain(" ".join(title.split()), "bold"))


def print_section(console: Console, section: Section) -> None:
    console.print()
    print_heading(console, section.title)
    if section.rows:
        table = Table(box=None, padding=(0, 0, 0, 2), header_style="dim")
        for position, name in enumerate(section.columns):
            table.add_column(plain(name), justify="right" if position else "left", overflow="fold")
        for row in section.rows:
            table.add_row(*(plain(shorten(cell, 120)) for cell in row))
        console.print(table)
        if section.facts:
            console.print()
    print_facts(console, section.facts, indent=2)
