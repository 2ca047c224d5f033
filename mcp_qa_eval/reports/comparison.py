"""A comparison, in the parts that a terminal and Markdown both draw."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from operator import eq
from typing import Any

from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.sections import Section
from mcp_qa_eval.reports.wording import (
    NOTHING,
    Fact,
    cause_name,
    compact,
    dollars,
    duration,
    fraction,
    percent,
    value_text,
)
from mcp_qa_eval.results.comparison import Comparison, Side

MOST_FLIPS = 15
MOST_CHANGES = 15
LONGEST_EXCERPT = 200


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}".removesuffix(".0") if difference else "0"


def conclusion(comparison: Comparison) -> str:
    rose = comparison.difference > 0
    if comparison.significant:
        return f"The second is {'better' if rose else 'worse'}, and the difference is real."
    if comparison.difference:
        return f"The second scored {'higher' if rose else 'lower'}, but that could be noise."
    return "The two scored the same."


def evidence(comparison: Comparison) -> Iterator[Fact]:
    low, high = map(points, comparison.interval)
    p_value = "p < 0.001" if comparison.p_value < 0.001 else f"p = {comparison.p_value:.3f}"
    yield Fact("Change", f"{points(comparison.difference)} points (95% interval {low} to {high}), {p_value}")
    better = sum(flip.difference > 0 for flip in comparison.flips)
    worse = len(comparison.flips) - better
    yield Fact(
        "Flips",
        f"{better:,} better and {worse:,} worse, of {count(comparison.shared, 'shared question')}",
    )
    if comparison.questions_needed and comparison.questions_needed_unpaired:
        yield Fact(
            "Power",
            f"Telling a difference like this at 80% power takes about {comparison.questions_needed:,} "
            f"questions (unpaired, {comparison.questions_needed_unpaired:,} a side).",
        )
    else:
        yield Fact("Power", "With no difference seen, there is no telling how many questions would show one.")
    for warning in comparison.warnings:
        yield Fact("Warning", warning)


def sides(comparison: Comparison) -> list[Fact]:
    def describe(side: Side) -> str:
        variant = side.variant
        defences = f", defended by {', '.join(variant.defences)}" * bool(variant.defences)
        return f"{side.run.path}: {variant.model_name} on {variant.target}{defences}"

    return [Fact("First", describe(comparison.first)), Fact("Second", describe(comparison.second))]


def comparison_sections(comparison: Comparison) -> Iterator[Section]:
    yield measures(comparison)
    if comparison.flips:
        yield Section("What flipped", facts=list(_flips(comparison)))
    yield Section("What changed in the tools", facts=list(_changes(comparison)))


def variant_section(comparison: Comparison) -> Section:
    """The short form, for a run that compares its own variants."""
    table = measures(comparison)
    facts = [Fact("Result", conclusion(comparison)), *evidence(comparison), *_flips(comparison, limit=5)]
    if comparison.tool_changes:
        facts += _changes(comparison, limit=5)
    title = f"{comparison.first.variant.name} (first) against {comparison.second.variant.name} (second)"
    return Section(title, table.columns, table.rows, facts)


def measures(comparison: Comparison) -> Section:
    def row(
        name: str, before: float | None, after: float | None, show: Callable[[Any], str]
    ) -> tuple[str, ...]:
        change = f"{after / before - 1:+.0%}" if before and after is not None else NOTHING
        return name, show(before), show(after), "0%" if change in ("+0%", "-0%") else change

    first, second = comparison.first, comparison.second
    rows = [
        ("Score", percent(first.score), percent(second.score), f"{points(comparison.difference)} points"),
        row("Calls a trial", first.mean_calls, second.mean_calls, compact),
        row("Tokens a trial", first.mean_tokens, second.mean_tokens, compact),
        row("Cost a trial", first.mean_dollars, second.mean_dollars, dollars),
        row("Time a trial", first.mean_seconds, second.mean_seconds, duration),
    ]
    return Section("On the shared questions", ("Measure", "First", "Second", "Change"), rows)


def _flips(comparison: Comparison, limit: int = MOST_FLIPS) -> Iterator[Fact]:
    flips = comparison.flips
    for flip in flips[:limit]:
        change = f"{flip.second.label} ({fraction(flip.first.share)} -> {fraction(flip.second.share)})"
        yield Fact(
            "Worse" if flip.difference < 0 else "Better",
            shorten(f"{change} {flip.second.question}", 140),
        )
        if flip.difference < 0:
            failure = flip.failure
            tools = f" ({', '.join(failure.blamed_tools)})" * bool(failure.blamed_tools)
            yield Fact("", shorten(f"{cause_name(failure)}{tools}: {failure.reason}", 300))
    if more := len(flips[limit:]):
        yield Fact("Also", f"{count(more, 'more flip')}, in the JSON report")


def _changes(comparison: Comparison, limit: int = MOST_CHANGES) -> Iterator[Fact]:
    if not comparison.tool_changes:
        yield Fact("Nothing", "Both saw the same descriptions and schemas.")
    for tool, part, before, after in comparison.tool_changes[:limit]:
        if part == "tool":
            yield Fact("Added" if before is None else "Removed", tool or "")
            continue
        yield Fact("Changed", f"{tool or 'the server'}: {part}")
        old, new = _excerpts(*("(none)" if value is None else value_text(value) for value in (before, after)))
        yield Fact("  was", old)
        yield Fact("  now", new)
    if more := len(comparison.tool_changes[limit:]):
        yield Fact("Also", f"{count(more, 'more change')}, in the JSON report")


def _excerpts(old: str, new: str) -> tuple[str, str]:
    """Long texts are shown from just before where they part."""
    if max(len(old), len(new)) <= LONGEST_EXCERPT:
        return old, new
    alike = sum(1 for _ in takewhile(bool, map(eq, old, new)))
    start = old.rfind(" ", 0, max(0, alike - 30)) + 1
    lead = "…" * bool(start)
    return shorten(lead + old[start:], LONGEST_EXCERPT), shorten(lead + new[start:], LONGEST_EXCERPT)
