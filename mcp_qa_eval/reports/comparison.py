"""A comparison, in the parts that a terminal and Markdown both draw."""

from collections.abc import Callable, Iterator
from typing import Any

from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.changes import change_facts, effort_text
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
)
from mcp_qa_eval.results.comparison import Comparison, Side

MOST_FLIPS = 15

_NO_CHANGES = Fact("Nothing", "Both saw the same descriptions and schemas.")


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}".removesuffix(".0") if difference else "0"


def conclusion(comparison: Comparison) -> str:
    rose, effort = comparison.difference > 0, effort_text(comparison.effort)
    if comparison.significant:
        score = f"The second is {'better' if rose else 'worse'}, and the difference is real."
    elif comparison.difference and comparison.on_these_questions.significant:
        score = f"The second is {'better' if rose else 'worse'} on these questions, and that is real."
    elif comparison.difference:
        score = f"The second scored {'higher' if rose else 'lower'}, but that could be noise."
    else:
        return (
            f"The two scored alike, but the second took {effort}." if effort else "The two scored the same."
        )
    return f"{score} It took {effort}." if effort else score


def mark(comparison: Comparison) -> tuple[str, str]:
    """Its tone, and the conclusion in a word or two."""
    if comparison.difference and (comparison.significant or comparison.on_these_questions.significant):
        return ("pass", "Better") if comparison.difference > 0 else ("fail", "Worse")
    if comparison.difference:
        return "unsure", "Not proven"
    notable = next((each for each in comparison.effort if each.is_notable), None)
    if notable is None:
        return "unsure", "Same"
    tone, word = ("fail", "Dearer") if notable.growth > 0 else ("pass", "Cheaper")
    return tone if notable.beyond_noise else "unsure", word


def p_text(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _two_answers(comparison: Comparison) -> Iterator[Fact]:
    these, way = comparison.on_these_questions, "better" if comparison.difference > 0 else "worse"
    found = (
        f"Yes, they got {way}" if these.significant else "Their score moved no more than chance would move it"
    )
    yield Fact("These", f"Did these questions change? {found} ({p_text(these.p_value)}).")
    found = f"Yes, they would likely get {way} too" if comparison.significant else "These do not show that"
    yield Fact("Others", f"Would other questions like them? {found} ({p_text(comparison.p_value)}).")


def evidence(comparison: Comparison) -> Iterator[Fact]:
    low, high = map(points, comparison.interval)
    yield Fact("Change", f"{points(comparison.difference)} points (95% interval {low} to {high})")
    yield from _two_answers(comparison)
    better = sum(flip.difference > 0 for flip in comparison.flips)
    worse = len(comparison.flips) - better
    yield Fact(
        "Flips",
        f"{better:,} better and {worse:,} worse, of {count(comparison.shared, 'shared question')}",
    )
    if comparison.questions_needed and comparison.questions_needed_unpaired:
        yield Fact(
            "Power",
            f"For others, telling a difference like this at 80% power takes about "
            f"{comparison.questions_needed:,} questions "
            f"(unpaired, {comparison.questions_needed_unpaired:,} a side).",
        )
    else:
        yield Fact("Power", "With no difference seen, there is no telling how many questions would show one.")
    for warning in comparison.warnings:
        yield Fact("Warning", warning)


def sides(comparison: Comparison) -> list[Fact]:
    def describe(side: Side) -> str:
        variant = side.variant
        defences = f", defended by {', '.join(variant.defences)}" * bool(variant.defences)
        return f"{side.run.path}: {variant.answerer} on {variant.target}{defences}"

    return [Fact("First", describe(comparison.first)), Fact("Second", describe(comparison.second))]


def comparison_sections(comparison: Comparison) -> Iterator[Section]:
    yield measures(comparison)
    if comparison.flips:
        yield Section("What flipped", facts=list(_flips(comparison)))
    yield Section(
        "What changed in the tools", facts=list(change_facts(comparison.tool_changes)) or [_NO_CHANGES]
    )


def variant_section(comparison: Comparison) -> Section:
    """The short form, for a run that compares its own variants."""
    table = measures(comparison)
    facts = [Fact("Result", conclusion(comparison)), *evidence(comparison), *_flips(comparison, limit=5)]
    facts += change_facts(comparison.tool_changes, limit=5)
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
        row("Tokens a trial", first.mean_tokens or None, second.mean_tokens or None, _tokens),
        row("Cost a trial", first.mean_dollars, second.mean_dollars, dollars),
        row("Time a trial", first.mean_seconds, second.mean_seconds, duration),
    ]
    return Section("On the shared questions", ("Measure", "First", "Second", "Change"), rows)


def _tokens(mean: float | None) -> str:
    return NOTHING if mean is None else compact(mean)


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
