"""Holds one variant's results against the gates that were set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Literal

from mcp_qa_eval.analysis.difference_statistics import ALPHA, ROUNDING, chance_of_drop
from mcp_qa_eval.analysis.pairing import pair
from mcp_qa_eval.analysis.results import VariantResult
from mcp_qa_eval.analysis.score_statistics import Share, flakiness, pooled
from mcp_qa_eval.core.run import Baseline, Gate
from mcp_qa_eval.core.text import count

MOST_REPEATS = 500

GateName = Literal["min-score", "max-drop", "min-held-out", "complete"]


@dataclass(frozen=True, slots=True)
class FalseAlarm:
    rate: float
    """How often the gate would fail with nothing changed."""
    repeats_needed: int | None
    """In both runs, to bring that under 5%. None if it is there already, or if no number would do."""


@dataclass(frozen=True, slots=True)
class GateResult:
    name: GateName
    variant: str
    passed: bool
    reason: str
    value: float | None = None
    limit: float | None = None
    false_alarm: FalseAlarm | None = None


def apply_gate(gate: Gate, result: VariantResult) -> tuple[GateResult, ...]:
    """Nothing when the gate sets no limit."""
    limits = tuple(_limits(gate, result))
    totals = result.totals
    gaps = (
        (totals.errors, "errored trial"),
        (totals.missing, "missing trial"),
        (totals.stale, "stale question"),
        (totals.unscorable, "unscorable question"),
    )
    found = ", ".join(count(number, noun) for number, noun in gaps if number)
    if not limits or not found:
        return limits
    return (
        *limits,
        GateResult("complete", result.variant.name, False, f"No gate passes a run with {found}."),
    )


def _limits(gate: Gate, result: VariantResult) -> Iterator[GateResult]:
    name = result.variant.name
    if gate.min_score is not None:
        yield _at_least("min-score", name, "score", result.totals.score, gate.min_score)
    if gate.baseline is not None:
        yield _against_baseline(gate.baseline, gate.max_drop, result)
    if gate.min_held_out is not None:
        held_out = [q.share for q in result.questions if q.question.intent and q.question.intent.held_out]
        yield _at_least("min-held-out", name, "held-out score", pooled(held_out).rate, gate.min_held_out)


def _at_least(name: GateName, variant: str, what: str, value: float | None, limit: float) -> GateResult:
    if value is None:
        return GateResult(name, variant, False, f"There is no {what}: no such trial was graded.", None, limit)
    passed = value >= limit - ROUNDING
    shown, minimum = _told_apart(value, limit)
    reason = f"The {what}, {shown}%, {'meets' if passed else 'is under'} the minimum of {minimum}%."
    return GateResult(name, variant, passed, reason, value, limit)


def _against_baseline(baseline: Baseline, max_drop: float, result: VariantResult) -> GateResult:
    before, after = [], []
    for old, new in pair(baseline.questions, [each.question for each in result.questions]):
        tally, share = baseline.questions[old], result.questions[new].share
        if tally.passed + tally.failed and share.total:
            before.append(Share(tally.passed, tally.passed + tally.failed))
            after.append(share)
    then, now, variant = pooled(before).rate, pooled(after).rate, result.variant.name
    if then is None or now is None:
        reason = "This run and the baseline share no graded question."
        return GateResult("max-drop", variant, False, reason, None, max_drop)
    drop = then - now
    passed = drop <= max_drop + ROUNDING
    shown, allowed = _told_apart(drop, max_drop)
    change = f"a drop of {shown} points, where {allowed} are allowed" if drop > ROUNDING else "no drop"
    reason = (
        f"On {count(len(before), 'shared question')}, the baseline scored {100 * then:.3g}% "
        f"and this run {100 * now:.3g}%: {change}."
    )
    if baseline.model != result.variant.model:
        reason += f" The baseline's model was {baseline.model}."
    if unshared := len(result.questions) - len(after):
        reason += f" That leaves out {count(unshared, 'question')} of this run."
    return GateResult(
        "max-drop", variant, passed, reason, drop, max_drop, false_alarm(before, after, max_drop)
    )


def false_alarm(before: Sequence[Share], after: Sequence[Share], max_drop: float) -> FalseAlarm:
    """From the baseline's results alone, since the run's may hold a real regression."""
    passed, trials = pooled(before)
    rate = passed / trials
    if (variance := flakiness(before)) is not None:
        # Only flaky questions raise false alarms: take the pass rate whose trials vary as much.
        lean = sqrt(max(0, 0.25 - variance))
        rate = 0.5 + lean if rate >= 0.5 else 0.5 - lean
    # A perfect record over a few trials does not show that the next will be perfect too.
    rate = min(max(rate, 0.5 / trials), 1 - 0.5 / trials)
    chance = chance_of_drop(rate, trials, pooled(after).total, max_drop)
    if chance < ALPHA or not max_drop:
        return FalseAlarm(chance, None)
    questions = len(before)
    candidates = range(ceil(pooled(after).total / questions), MOST_REPEATS + 1)
    enough = (n for n in candidates if chance_of_drop(rate, n * questions, n * questions, max_drop) < ALPHA)
    return FalseAlarm(chance, next(enough, None))


def _told_apart(value: float, limit: float) -> tuple[str, str]:
    """Both as percentages, with enough digits that a narrow miss does not look like a tie."""
    for digits in range(3, 10):
        shown = f"{100 * value:.{digits}g}", f"{100 * limit:.{digits}g}"
        if shown[0] != shown[1] or abs(value - limit) <= ROUNDING:
            break
    return shown
