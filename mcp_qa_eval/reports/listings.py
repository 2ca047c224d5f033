"""What `validate`, `verify`, `tools` and `call` print in a terminal."""

import json
import textwrap
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import Exchange, call_text
from mcp_qa_eval.reports.screen import (
    STYLES,
    plain,
    print_facts,
    print_hanging,
    print_heading,
    print_unwrapped,
)
from mcp_qa_eval.reports.wording import Fact, fix_for_broken
from mcp_qa_eval.results.listings import (
    CallResult,
    ToolsResult,
    ValidateResult,
    VerifiedQuestion,
    VerifyResult,
)

_MOST_CALLS = 5


def print_validated(result: ValidateResult, console: Console) -> None:
    for file in result.files:
        id_width = min(24, max((len(question.id) for question in file.questions), default=0))
        width = max(20, console.width - id_width - 28)
        rows = [
            f"  {shorten(q.id, id_width):<{id_width}}  {shorten(q.prompt, width):<{width}}  "
            f"{shorten(_graded_by(q), 22)}"
            for q in file.questions
        ]
        print_unwrapped(console, "\n".join([file.name, *rows]))
        for problem in file.problems:
            style = "bold red" if problem.severity == "error" else "yellow"
            print_unwrapped(console, str(problem), label=f"{problem.severity}: ", style=style)
        console.print()

    questions = result.questions
    scorable = sum(question.scorable for question in questions)
    proven = sum(question.has_proof for question in questions)
    print_unwrapped(
        console,
        f"{count(len(questions), 'question')}: {scorable:,} scorable, {proven:,} with a proof. "
        f"{count(result.errors, 'error')}, {count(result.warnings, 'warning')}.",
    )


def _graded_by(question: Question) -> str:
    if question.unscorable:
        return "(unscorable)"
    if question.expected is not None:
        return question.expected
    if question.live:
        return "(live)"
    if question.script:
        return f"({count(len(question.script), 'scripted call')})"
    return "(intent)" if question.intent else f"({count(len(question.checks), 'check')})"


def print_verified(result: VerifyResult, console: Console) -> None:
    if result.outage:
        return
    for file in result.files:
        print_heading(console, f"{file.name} on {result.target}")
        for each in result.questions:
            if each.file == file.name:
                title = shorten(f"{each.id}: {each.question}", console.width - 11)
                print_hanging(
                    console, Text().append(f"  {each.status:<9}", STYLES[each.status]), plain(title)
                )
                print_facts(console, _why_not(each), indent=11, width=7)
        console.print()
    print_heading(console, result.summary)
    print_facts(console, _advice(result), width=3)


def _why_not(each: VerifiedQuestion) -> Iterator[Fact]:
    found = each.verification
    if found.status == "holds":
        return
    if found.is_refuted and not each.case.live:
        yield Fact("Pinned", each.expected or "")
    if found.status == "stale" and found.derived is not None:
        yield Fact("Now", found.derived)
    yield Fact("Why", found.reason)
    if found.is_refuted:
        yield from call_facts(found.exchanges)


def call_facts(exchanges: Sequence[Exchange]) -> Iterator[Fact]:
    for made in exchanges[:_MOST_CALLS]:
        yield Fact("Call", call_text(made.call))
    if (more := len(exchanges) - _MOST_CALLS) > 0:
        yield Fact("", f"and {count(more, 'more call')}")


def _advice(result: VerifyResult) -> Iterator[Fact]:
    if result.having("error"):
        yield Fact(
            "Fix", "Bring the server back, or mend what could not run. Until then, trust no new value."
        )
    elif broken := result.having("broken"):
        yield Fact("Fix", fix_for_broken(*(each.verification for each in broken)))
    elif any(each.updatable for each in result.questions):
        yield Fact("Fix", "The data changed, or the server broke. If the new values are right, add --update.")
    elif result.having("stale"):
        yield Fact("Fix", "The data changed, or the server broke. Restore it, or reword the stale questions.")
    if result.changed:
        yield Fact("Fix", "Check the answers whose evidence changed, then `run --pin` again.")
    if len(result.having("unproven")) > len(result.changed) + len(result.unfilled):
        yield Fact("Fix", "Have `prove` write proofs, or keep a passing run's evidence with `run --pin`.")


def print_tools(result: ToolsResult, console: Console) -> None:
    for tool in result.tools:
        label, style = ("read   ", "green") if tool.read_only else ("other  ", "yellow")
        lines = [
            shorten(tool.name, 200),
            *textwrap.wrap(tool.description, max(20, console.width - len(label))),
        ]
        for name, schema in (("input", tool.input_schema), ("output", tool.output_schema)):
            if schema and result.with_schemas:
                lines.append(f"{name}: {json.dumps(schema, indent=2, ensure_ascii=False)}")
        print_unwrapped(console, "\n".join(lines) + "\n", label=label, style=style)
    reads = sum(tool.read_only for tool in result.tools)
    print_unwrapped(console, f"{count(len(result.tools), 'tool')}, {reads} read-only.")


def print_call(called: CallResult, console: Console) -> None:
    result = called.result
    is_json = isinstance(result.data, dict | list) and not result.is_error
    print_unwrapped(
        console, json.dumps(result.data, indent=2, ensure_ascii=False) if is_json else result.text
    )
