"""Draws what `verify` found."""

import json
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.screen import plain, print_facts, print_hanging, print_heading
from mcp_qa_eval.reports.wording import Fact
from mcp_qa_eval.results.verify import Verified, VerifiedQuestion

_STYLES = {"holds": "green", "stale": "magenta", "unproven": "dim", "error": "yellow"}
_MOST_CALLS = 5


def verified_json(verified: Verified) -> JsonObject:
    questions = [
        {
            "file": each.question.file,
            "id": each.question.id,
            "question": each.question.prompt,
            "expected": each.question.expected,
            "derived": each.verification.derived,
            "status": each.verification.status,
            "by": each.verification.by,
            "reason": each.verification.reason,
            "calls": [
                {"tool": e.call.name, "arguments": e.call.arguments} for e in each.verification.exchanges
            ],
        }
        for each in verified.questions
    ]
    return {"format": 1, "target": verified.target, "questions": questions}


def print_verified(verified: Verified, console: Console) -> None:
    for file in verified.files:
        print_heading(console, f"{file.name} on {verified.target}")
        for each in verified.questions:
            if each.question.file == file.name:
                status = each.verification.status
                title = shorten(f"{each.question.id}: {each.question.prompt}", console.width - 11)
                print_hanging(console, Text().append(f"  {status:<9}", _STYLES[status]), plain(title))
                print_facts(console, _facts(each), indent=11, width=7)
        console.print()
    print_heading(console, f"{verified.tally}.")
    print_facts(console, _advice(verified), width=3)


def _facts(each: VerifiedQuestion) -> Iterator[Fact]:
    found = each.verification
    if found.status == "holds":
        return
    if found.status == "stale":
        yield Fact("Pinned", each.question.expected or "")
    if found.status == "stale" and found.derived is not None:
        yield Fact("Now", found.derived)
    if found.by == "lock" or found.status != "stale" or found.derived is None:
        yield Fact("Why", found.reason)
    if found.status == "stale":
        for made in found.exchanges[:_MOST_CALLS]:
            yield Fact("Call", f"{made.call.name} {json.dumps(made.call.arguments, ensure_ascii=False)}")
        if (more := len(found.exchanges) - _MOST_CALLS) > 0:
            yield Fact("", f"and {count(more, 'more call')}")


def _advice(verified: Verified) -> Iterator[Fact]:
    if any(each.updatable for each in verified.questions):
        yield Fact("Fix", "The data changed, or the server broke. If the new values are right, add --update.")
    elif verified.having("stale"):
        yield Fact("Fix", "The data changed, or the server broke. Restore it, or reword the stale questions.")
    if verified.having("unproven"):
        yield Fact("Fix", "Give the unproven a <proof>, or keep a passing run's evidence with `run --pin`.")
