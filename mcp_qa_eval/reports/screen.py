"""Draws plain text on a console. Only `Text` reaches rich, so nothing is read as markup or an emoji code."""

import re
from collections.abc import Iterable
from itertools import zip_longest

from rich.console import Console
from rich.table import Table
from rich.text import Text

from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import printable, shorten
from mcp_qa_eval.reports.sections import Section
from mcp_qa_eval.reports.wording import LONGEST_FACT, Fact

STYLES = {
    "pass": "green",
    "fail": "red",
    "error": "yellow",
    "incomplete": "yellow",
    "stale": "magenta",
    "broken": "red",
    "unscorable": "dim",
    "skipped": "dim",
    "holds": "green",
    "unproven": "dim",
    "proved": "green",
    "kept": "green",
    "disputed": "magenta",
    "rejected": "dim",
}
LABEL_WIDTH = 8
CI_COMMAND = re.compile(r"##(?:vso|teamcity)?(?=\[)", re.IGNORECASE)
"""CI runners obey it wherever it stands in a log."""

_BETWEEN = " | "
_NARROWEST_COLUMN = 28
_LABEL_STYLES = {
    "Fix": "cyan",
    "Top fix": "cyan",
    "Note": "yellow",
    "Warning": "yellow",
    "Worse": "red",
    "Lost": "red",
    "Contract": "yellow",
    "Dearer": "yellow",
    "Better": "green",
}


def plain(text: str, style: str = "") -> Text:
    return Text(CI_COMMAND.sub(r"\g<0>\\", printable(redact(text)).expandtabs(4)), style=style)


def _no_command(line: Text) -> Text:
    # GitHub Actions obeys a line that begins with two colons, however it is indented.
    if not (words := line.plain.lstrip()).startswith("::"):
        return line
    start = len(line) - len(words)
    return line[:start] + Text("\\") + line[start:]


def print_line(console: Console, line: Text) -> None:
    line.rstrip()
    console.print(_no_command(line), soft_wrap=True)


def print_unwrapped(console: Console, text: str, *, label: str = "", style: str = "") -> None:
    """So that it can be copied and searched."""
    for line in plain(text).plain.split("\n"):
        console.print(Text.assemble((label, style), _no_command(Text(line))), soft_wrap=True)
        label = " " * len(label)


def print_hanging(console: Console, label: Text, text: Text) -> None:
    """Wraps `text` beside `label`, so that no line of it can pass for one of ours."""
    margin = label
    for line in text.wrap(console, max(20, console.width - label.cell_len)):
        print_line(console, margin + line)
        margin = Text(" " * label.cell_len)


def print_facts(
    console: Console, facts: Iterable[Fact], *, indent: int = 0, width: int = LABEL_WIDTH
) -> None:
    for label, text in facts:
        margin = Text(" " * indent).append(label.ljust(width) + " ", _LABEL_STYLES.get(label, "dim"))
        print_hanging(console, margin, plain(shorten(text, LONGEST_FACT)))


def print_side_by_side(console: Console, left: Fact, right: Fact, *, indent: int) -> None:
    """One under the other where there is no room for both."""
    room = console.width - indent - LABEL_WIDTH - 1 - len(_BETWEEN)
    if room < 2 * _NARROWEST_COLUMN:
        print_facts(console, (left, right), indent=indent)
        return
    width = min(room // 2, max(len(left.label), plain(left.text).cell_len))
    columns = [
        [Text(fact.label, "dim"), *plain(fact.text).wrap(console, cells)]
        for fact, cells in ((left, width), (right, room - width))
    ]
    margin = Text(" " * indent).append("Calls".ljust(LABEL_WIDTH + 1), "dim")
    for first, second in zip_longest(*columns):
        line = first or Text()
        line.align("left", width)
        print_line(console, margin + line + Text().append(_BETWEEN, "dim") + (second or Text()))
        margin = Text(" " * margin.cell_len)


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
        for segments in console.render_lines(table, pad=False):
            print_line(console, Text.assemble(*((text, style or "") for text, style, _ in segments)))
        if section.facts:
            console.print()
    print_facts(console, section.facts, indent=2)
