"""Holds a run against its gates, and makes the baselines that they compare with."""

import json
import logging
from collections.abc import Iterator, Sequence
from math import ceil, sqrt
from pathlib import Path
from typing import Self

from pydantic import model_validator

from mcp_qa_eval.analysis.variants import variant_results
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import write_whole
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.outputs import check_output
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Baseline, Gate, Run, Tally
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.validation import read_versioned
from mcp_qa_eval.results.comparison import ALPHA
from mcp_qa_eval.results.questions import VariantResult
from mcp_qa_eval.results.run import FalseAlarm, GateName, GateResult
from mcp_qa_eval.results.statistics import ROUNDING, Share, chance_of_drop, flakiness, pooled
from mcp_qa_eval.runlog.identity import pair

MOST_REPEATS = 500


FORMAT = 1

log = logging.getLogger(__name__)


def apply_gate(gate: Gate, result: VariantResult, *, partial: bool = False) -> tuple[GateResult, ...]:
    """Nothing when the gate sets no limit. A `partial` run was given only some of its files' questions."""
    limits = tuple(_limits(gate, result, partial))
    gaps = (
        (result.errors, "errored trial"),
        (result.missing, "missing trial"),
        (result.stale, "stale question"),
        (result.unverified, "unverified answer"),
        (result.unscorable, "unscorable question"),
    )
    found = ", ".join(
        [
            *(count(number, noun) for number, noun in gaps if number),
            *["no model"] * (not result.variant.uses_model),
        ]
    )
    if not limits or not found:
        return limits
    return (
        *limits,
        GateResult("complete", result.variant.name, False, f"No gate passes a run with {found}."),
    )


def _limits(gate: Gate, result: VariantResult, partial: bool) -> Iterator[GateResult]:
    name = result.variant.name
    if gate.min_score is not None:
        yield _at_least("min-score", name, "score", result.score, gate.min_score)
    if gate.baseline is not None:
        yield _against_baseline(gate.baseline, gate.max_drop, result, partial)
    if gate.min_held_out is not None:
        held_out = [q.share for q in result.questions if q.case.intent and q.case.intent.held_out]
        yield _at_least("min-held-out", name, "held-out score", pooled(held_out).rate, gate.min_held_out)


def _at_least(name: GateName, variant: str, what: str, value: float | None, limit: float) -> GateResult:
    if value is None:
        return GateResult(name, variant, False, f"There is no {what}: no such trial was graded.", None, limit)
    passed = value >= limit - ROUNDING
    shown, minimum = _distinct_percentages(value, limit)
    reason = f"The {what}, {shown}%, {'meets' if passed else 'is under'} the minimum of {minimum}%."
    return GateResult(name, variant, passed, reason, value, limit)


def _against_baseline(
    baseline: Baseline, max_drop: float, result: VariantResult, partial: bool
) -> GateResult:
    before, after = [], []
    for old, new in pair(baseline.questions, [each.case for each in result.questions]):
        tally, share = baseline.questions[old], result.questions[new].share
        if tally.passed + tally.failed and share.total:
            before.append(Share(tally.passed, tally.passed + tally.failed))
            after.append(share)
    then, now, variant = pooled(before).rate, pooled(after).rate, result.variant.name
    if then is None or now is None:
        reason = "This run and the baseline share no graded question."
        return GateResult("max-drop", variant, False, reason, None, max_drop)
    graded = sum(bool(tally.passed + tally.failed) for tally in baseline.questions)
    is_own_share = partial and len(result.questions) < graded
    if 2 * len(before) < (len(result.questions) if is_own_share else graded):
        reason = (
            f"This run has {count(len(result.questions), 'question')} and the baseline {graded:,}, but they "
            f"share only {len(before):,}, under half of {'this run' if is_own_share else 'the baseline'}'s. "
            "That shows too little: save a new baseline."
        )
        return GateResult("max-drop", variant, False, reason, None, max_drop)
    drop = then - now
    passed = drop <= max_drop + ROUNDING
    shown, allowed = _distinct_percentages(drop, max_drop)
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


def _distinct_percentages(value: float, limit: float) -> tuple[str, str]:
    """Both as percentages, with enough digits that a narrow miss does not look like a tie."""
    for digits in range(3, 10):
        shown = f"{100 * value:.{digits}g}", f"{100 * limit:.{digits}g}"
        if shown[0] != shown[1] or abs(value - limit) <= ROUNDING:
            break
    return shown


def make_baseline(run: Run) -> Baseline:
    """From the run's first variant."""
    variant = run.header.variants[0]
    if not variant.uses_model:
        raise SetupError(
            f"No model took part in {run.path}, so it cannot be a baseline. Use a run with a model."
        )
    if run.header.is_shard:
        raise SetupError(f"{run.path} is one shard, so it cannot be a baseline. Merge all the shards first.")
    result = variant_results(run)[0]
    if result.score is None:
        raise SetupError(
            f"{run.path} has no graded trial, so it cannot be a baseline. Finish it with --resume."
        )
    if len(run.header.variants) > 1:
        log.warning("%s has several variants. The baseline is the first, %s.", run.path, variant.name)
    if ungraded := result.errors + result.missing:
        log.warning("The baseline leaves out %s that %s did not grade.", count(ungraded, "trial"), run.path)
    tallies = tuple(
        Tally(
            identity=each.case.identity,
            file=each.case.file,
            id=each.case.id,
            passed=each.share.hits,
            failed=each.share.total - each.share.hits,
        )
        for each in result.questions
    )
    return Baseline(format=FORMAT, model=variant.model_name, target=variant.target, questions=tallies)


def check_baseline(baseline: Baseline, questions: Sequence[Question]) -> None:
    """Refuse, before anything is spent, a baseline that could never pass these questions."""
    shared = (baseline.questions[position] for position, _ in pair(baseline.questions, questions))
    if not any(tally.passed + tally.failed for tally in shared):
        raise SetupError(
            "The baseline shares no graded question with this run. Make one from these questions."
        )


def check_baseline_path(path: Path) -> None:
    check_output(path, "baseline", r'\{\s*"format":\s*\d+,\s*"model"')


def write_baseline(baseline: Baseline, path: Path) -> None:
    """One line a question, so that a change reads well in a diff."""
    check_baseline_path(path)
    fields = baseline.model_dump(exclude={"questions"})
    head = "".join(f'  "{name}": {json.dumps(value)},\n' for name, value in fields.items())
    rows = ",\n".join(f"    {json.dumps(tally.model_dump())}" for tally in baseline.questions)
    write_whole(path, f'{{\n{head}  "questions": [\n{rows}\n  ]\n}}\n')


class _SavedBaseline(Baseline):
    """What a file must hold. A log's own copy of a baseline was checked when the run began."""

    @model_validator(mode="before")
    @classmethod
    def _is_no_report(cls, data: JsonObject) -> JsonObject:
        if "verdict" in data:
            raise ValueError("it is a JSON report. Give the run's log instead")
        return data

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        counts = [number for tally in self.questions for number in (tally.passed, tally.failed)]
        if not self.model:
            raise ValueError("it names no model")
        if not all(0 <= number <= 10**6 for number in counts):
            raise ValueError("a count of trials is out of range")
        if not any(counts):
            raise ValueError("it holds no graded trial")
        return self


def read_baseline(path: Path) -> Baseline:
    damaged = f"{path} is damaged, or is not a baseline"
    saved = read_versioned(_SavedBaseline, path, FORMAT, damaged=damaged, fix="Restore it, or save it again.")
    return Baseline(**dict(saved))
