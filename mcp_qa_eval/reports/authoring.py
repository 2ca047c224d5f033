"""What `prove`, `draft` and `improve` print in a terminal."""

import shlex
from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.changes import effort_text, loss_text
from mcp_qa_eval.reports.comparison import p_text
from mcp_qa_eval.reports.listings import call_facts
from mcp_qa_eval.reports.screen import (
    STYLES,
    plain,
    print_facts,
    print_hanging,
    print_heading,
    print_unwrapped,
)
from mcp_qa_eval.reports.wording import Fact, cost_text, dollars, percent
from mcp_qa_eval.results.authoring import (
    DraftedQuestion,
    DraftResult,
    ImproveResult,
    ProvedQuestion,
    ProveResult,
)
from mcp_qa_eval.results.questions import Cost

_INDENT = 11


def spent(cost: Cost) -> str:
    """To end a line of progress with."""
    if not (cost.dollars or cost.tokens):
        return ""
    return f" ({dollars(cost.dollars) if cost.dollars else count(cost.tokens, 'token')} so far)"


def _print_title(console: Console, status: str, title: str) -> None:
    print_hanging(console, Text().append(f"  {status:<9}", STYLES[status]), plain(shorten(title, 400)))


def _print_proof(console: Console, proof: str | None) -> None:
    print_unwrapped(console, proof or "", label=" " * _INDENT)


def print_proved(result: ProveResult, console: Console) -> None:
    print_heading(console, result.file)
    for each in result.questions:
        if each.status != "kept":
            _print_title(console, each.status, f"{each.id}: {each.question}")
            print_facts(console, _about_proof(each), indent=_INDENT, width=7)
            if each.status in ("proved", "disputed"):
                _print_proof(console, each.proof)
            console.print()
    found = Counter(each.status for each in result.questions)
    print_heading(
        console,
        f"{found['proved']:,} proved, {found['disputed']:,} disputed, {found['unproven']:,} unproven, "
        f"{count(found['error'], 'error')}, {found['kept']:,} kept as they were.",
    )
    facts = [Fact("Cost", cost_text(result.cost))] * (found["kept"] < len(result.questions))
    if found["disputed"]:
        fix = "Read each disputed proof. If it is right, correct the answer or the question."
        facts.append(Fact("Fix", f"{fix} Then prove again."))
    print_facts(console, facts, width=4)


def _about_proof(each: ProvedQuestion) -> Iterator[Fact]:
    if each.status == "disputed":
        yield Fact("Pinned", each.expected or "")
    if each.derived is not None:
        yield Fact("Derived", each.derived)
    if each.reason:
        yield Fact("Why" if each.status != "proved" else "Note", each.reason)
    if each.status == "disputed":
        yield from call_facts(each.calls)


def print_draft(each: DraftedQuestion, console: Console) -> None:
    _print_title(console, each.status, each.question)
    facts = {
        "kept": [Fact("Answer", each.expected or "")],
        "rejected": [Fact("Why", each.reason)],
        "disputed": [Fact("Proof", each.expected or ""), Fact("Agent", each.answer or "(no answer)")],
    }
    print_facts(console, facts[each.status], indent=_INDENT, width=6)
    if each.status == "disputed":
        _print_proof(console, each.proof)


def print_drafted(result: DraftResult, console: Console) -> None:
    print_heading(console, result.file)
    for each in result.questions:
        print_draft(each, console)
    console.print()
    found = result.counts
    print_heading(
        console,
        f"{result.kept:,} of {result.wanted:,} kept, {found['disputed']:,} disputed, "
        f"{found['rejected']:,} rejected.",
    )
    facts = [Fact("Cost", cost_text(result.cost))]
    facts += [Fact("Why", result.stopped)] if result.stopped else []
    if found["disputed"]:
        facts.append(
            Fact("Note", "A disputed question is unclear, or has found a fault. It is not in the file.")
        )
    if result.kept:
        facts.append(Fact("Next", f"Read them, then: mcp-qa-eval run {shlex.quote(result.file)}"))
    print_facts(console, facts, width=4)


def print_improved(result: ImproveResult, console: Console) -> None:
    if result.changes:
        headings = {"improved": "The new descriptions", "incomplete": "The last try, which was not judged"}
        print_heading(console, headings.get(result.outcome, "The best try, which is not advised"))
    for change in result.changes:
        argument = (
            change.part.removeprefix("input_schema").removesuffix("description").replace(".properties", "")
        )
        print_hanging(console, Text("  "), plain(f"{change.tool}{argument.rstrip('.')}", "bold"))
        for sign, text, style in (("-", change.before, "red"), ("+", change.after, "green")):
            if text:
                print_hanging(console, Text(f"  {sign} ", style), plain(text, style))
        console.print()
    title = result.outcome.upper().replace("_", " ")
    print_hanging(
        console,
        Text(f"{title}  ", f"bold {STYLES[result.verdict]}"),
        plain("" if result.outages else result.reason),
    )
    print_facts(console, _figures(result))


def _figures(result: ImproveResult) -> Iterator[Fact]:
    if comparison := result.comparison:
        yield Fact(
            "Score",
            f"{percent(result.before)} → {percent(result.after)} "
            f"on {count(comparison.shared, 'held-out question')} "
            f"({p_text(comparison.on_these_questions.p_value)})",
        )
        if effort := effort_text(result.effort):
            yield Fact("Effort", effort)
    yield from (Fact("Lost", loss_text(loss)) for loss in result.lost)
    if result.held_out:
        yield Fact("Split", f"Tuned on {', '.join(result.tuned_on)}. Held out {', '.join(result.held_out)}.")
    yield Fact("Cost", cost_text(result.cost))
    yield from (Fact("" if position else "Logs", str(path)) for position, path in enumerate(result.logs))
    if result.overlay:
        path = shlex.quote(str(result.overlay))
        yield Fact(
            "Next",
            f"Check that they are true, and paste them into the server. Until then: --describe {path}",
        )
    elif result.outcome == "improved":
        yield Fact(
            "Next",
            "Check that they are true, and paste them into the server. --write saves them as an overlay.",
        )
