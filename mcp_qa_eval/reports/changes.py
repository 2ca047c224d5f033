"""What differs from a baseline or another run, in words: lost questions, the tools, and effort."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from operator import eq

from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.reports.wording import Fact, fraction, value_text
from mcp_qa_eval.results.comparison import ALPHA, NOTABLE_GROWTH, ContractDiff, Growth, ToolChange
from mcp_qa_eval.results.questions import Detour
from mcp_qa_eval.results.run import FalseAlarm, Loss, RunResult

MOST_CHANGES = 15
MOST_OF_A_KIND = 5
LONGEST_EXCERPT = 200


def regressions(summary: RunResult) -> Iterator[Fact]:
    """What a reviewer wants first: what was lost, what changed in the contract, and what got dearer."""
    several, gate = len(summary.variants) > 1, summary.run.header.gate

    def on(name: str) -> str:
        return f"On {name}: " * several

    for status in ("broken", "stale"):
        refuted = [
            f"{on(result.variant.name)}Question {each.label}: {each.verification.reason}"
            for result in summary.variants[summary.run.header.is_gated_on_first :]
            for each in result.questions
            if each.status == status and each.verification
        ]
        yield from a_few(status.capitalize(), refuted)
    lost = [on(each.variant) + loss_text(loss) for each in summary.gates for loss in each.lost]
    yield from a_few("Lost" if gate and gate.confirm else "Worse", lost)
    for diff in summary.contract:
        yield from contract_facts(diff, on(diff.target))
    for each in summary.gates:
        if more := effort_text(grown for grown in each.effort if grown.growth >= NOTABLE_GROWTH):
            most = f" Most in: {shorten(', '.join(each.dearest), 120)}." * bool(each.dearest)
            yield Fact("Dearer", f"{on(each.variant)}A right answer takes {more}.{most}")
    detours = [
        on(each.variant.name) + _detour_text(found) for each in summary.variants for found in each.detours
    ]
    yield from a_few("Detour", detours)


def a_few(label: str, texts: Sequence[str]) -> Iterator[Fact]:
    yield from (Fact(label, text) for text in texts[:MOST_OF_A_KIND])
    if more := len(texts[MOST_OF_A_KIND:]):
        yield Fact(label, f"and {more:,} more")


def loss_text(loss: Loss) -> str:
    passes = f"passed {fraction(loss.before)}, and now {fraction(loss.after)}"
    return f"Question {loss.id} {passes}: {shorten(loss.question, 160)}"


def contract_facts(diff: ContractDiff, where: str = "") -> Iterator[Fact]:
    yield from a_few(
        "Contract", [f"{where}{tool}: {message} That breaks callers." for tool, message, _ in diff.breaks]
    )
    broken = {name for each in diff.breaks for name in (each.tool, each.renamed_to) if name}
    if others := dict.fromkeys(_what(each) for each in diff.changes if each.tool not in broken):
        yield Fact("Contract", f"{where}Changed, and breaks no caller: {shorten(', '.join(others), 300)}.")


def _what(change: ToolChange) -> str:
    if change.part == "tool":
        return f"{change.tool} ({'added' if change.before is None else 'removed'})"
    return f"{change.tool or 'the server'} ({change.part.partition('.')[0].replace('_', ' ')})"


def effort_text(effort: Iterable[Growth]) -> str:
    """Empty if it hardly changed."""
    notable = [each for each in effort if each.is_notable]
    changes = (
        f"{abs(each.growth):.0%} {'more' if each.growth > 0 else 'fewer'} {each.measure}" for each in notable
    )
    is_in_doubt = bool(notable) and not any(each.beyond_noise for each in notable)
    return " and ".join(changes) + ", which could be noise" * is_in_doubt


def _detour_text(detour: Detour) -> str:
    ways = (("found nothing", detour.empty), ("failed", detour.failed))
    what = " and ".join(f"{way} {count(number, 'time')}" for way, number in ways if number)
    then = "tried it again" if detour.then == detour.tool else f"used `{detour.then}`"
    return f"`{detour.tool}` {what} in {detour.calls:,}; the model then {then}."


def false_alarm_text(alarm: FalseAlarm) -> str:
    rate = "under 1%" if alarm.rate < 0.01 else f"about {alarm.rate:.0%}"
    text = f"With nothing changed, max-drop fails {rate} of the time (its false-alarm rate)."
    cures = [f"run with --confirm {alarm.confirm_needed}"] * bool(alarm.confirm_needed)
    cures += [f"give both runs --repeat {alarm.repeats_needed}"] * bool(alarm.repeats_needed)
    cure = ", or ".join(cures) or "allow a larger --max-drop"
    return f"{text} To bring that under 5%, {cure}." if alarm.rate >= ALPHA else text


def change_facts(changes: Sequence[ToolChange], limit: int = MOST_CHANGES) -> Iterator[Fact]:
    for change in changes[:limit]:
        if change.part == "tool":
            yield Fact("Added" if change.before is None else "Removed", change.tool or "")
            continue
        yield Fact("Changed", f"{change.tool or 'the server'}: {change.part}")
        yield from map(Fact, ("  was", "  now"), _excerpts(change))
    if more := len(changes[limit:]):
        yield Fact("Also", f"{count(more, 'more change')}, in the JSON report")


def change_text(change: ToolChange) -> str:
    if change.part == "tool":
        return _what(change)
    old, new = _excerpts(change)
    return f"{change.tool or 'the server'}, {change.part}: {old} → {new}"


def _excerpts(change: ToolChange) -> tuple[str, str]:
    """Long texts are shown from just before where they part."""
    old, new = ("(none)" if value is None else value_text(value) for value in (change.before, change.after))
    if max(len(old), len(new)) <= LONGEST_EXCERPT:
        return old, new
    alike = sum(1 for _ in takewhile(bool, map(eq, old, new)))
    start = old.rfind(" ", 0, max(0, alike - 30)) + 1
    lead = "…" * bool(start)
    return shorten(lead + old[start:], LONGEST_EXCERPT), shorten(lead + new[start:], LONGEST_EXCERPT)
