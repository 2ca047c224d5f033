"""Holds a run against its gates."""

from collections.abc import Iterator, Sequence

from mcp_qa_eval.analysis.baselines import baseline_of
from mcp_qa_eval.analysis.effort import MEASURES, Measure, growth, sample
from mcp_qa_eval.analysis.losses import Shared, false_alarm, lost_and_flaky, shared_questions
from mcp_qa_eval.core.baseline import Baseline
from mcp_qa_eval.core.run import Gate, Header, Variant
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.trial import TrialKey
from mcp_qa_eval.results.questions import VariantResult
from mcp_qa_eval.results.run import GateName, GateResult
from mcp_qa_eval.results.statistics import ROUNDING, Sample, pooled

_DEAREST_NAMED = 5


def apply_gate(header: Header, variants: Sequence[VariantResult]) -> Iterator[GateResult]:
    """Nothing when the gate sets no limit."""
    gate, baseline = header.gate or Gate(), baseline_for(header, variants)
    for result in gated(header, variants):
        limits = list(_limits(gate, baseline, result, partial=header.is_selection or header.is_shard))
        yield from limits
        if limits and (gaps := _gaps(result)):
            yield GateResult("complete", result.variant.name, False, f"No gate passes a run with {gaps}.")


def gated(header: Header, variants: Sequence[VariantResult]) -> Sequence[VariantResult]:
    return variants[1:] if header.is_gated_on_first else variants


def baseline_for(header: Header, variants: Sequence[VariantResult]) -> Baseline | None:
    baseline = header.gate.baseline if header.gate else None
    return baseline_of(variants[0]) if baseline == "first" else baseline


def pending_confirmations(header: Header, variants: Sequence[VariantResult]) -> list[TrialKey]:
    """The next trial of each question that must be asked again before the gate can decide."""
    if not (header.gate and header.gate.confirm and (baseline := baseline_for(header, variants))):
        return []
    shared = (each for result in gated(header, variants) for each in shared_questions(baseline, result))
    return [key for each in shared if (key := each.next_confirmation(header.gate.confirm))]


def _gaps(result: VariantResult) -> str:
    gaps = (
        (result.errors, "errored trial"),
        (result.missing, "missing trial"),
        (result.broken, "broken question"),
        (result.stale, "stale question"),
        (result.unverified, "unverified answer"),
        (result.unscorable, "unscorable question"),
    )
    found = [count(number, noun) for number, noun in gaps if number]
    return ", ".join(found + ["no model"] * (not result.variant.uses_model))


def _limits(
    gate: Gate, baseline: Baseline | None, result: VariantResult, *, partial: bool
) -> Iterator[GateResult]:
    name = result.variant.name
    if gate.min_score is not None:
        yield _at_least("min-score", name, "score", result.score, gate.min_score)
    if baseline and baseline.questions:
        shared = shared_questions(baseline, result)
        if reason := _too_little_shared(baseline, shared, result, partial=partial):
            yield GateResult("max-drop", name, False, reason, None, gate.max_drop)
        elif graded := [each for each in shared if each.result.share.total]:
            yield _drop(gate, baseline, graded, result)
            yield from _growth(gate.max_growth, baseline, graded, result.variant)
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


def _too_little_shared(
    baseline: Baseline, shared: Sequence[Shared], result: VariantResult, *, partial: bool
) -> str:
    # A broken or stale question is shared too: a new baseline would be no cure for it.
    number = sum(bool(each.result.share.total or each.result.refuted) for each in shared)
    if not number:
        return "This run and the baseline share no graded question."
    graded = sum(bool(tally.passed + tally.failed) for tally in baseline.questions)
    is_own_share = partial and len(result.questions) < graded
    if 2 * number >= (len(result.questions) if is_own_share else graded):
        return ""
    return (
        f"This run has {count(len(result.questions), 'question')} and the baseline {graded:,}, but they "
        f"share only {number:,}, under half of {'this run' if is_own_share else 'the baseline'}'s. "
        "That shows too little: save a new baseline."
    )


def _drop(gate: Gate, baseline: Baseline, shared: Sequence[Shared], result: VariantResult) -> GateResult:
    then = pooled([each.before for each in shared]).rate or 0
    now = pooled([each.result.share for each in shared]).rate or 0
    if gate.confirm:
        lost, flaky = lost_and_flaky(shared, gate.confirm)
        drop = sum(each.drop for each in lost) / len(shared)
    else:
        lost, flaky, drop = [each for each in shared if each.drop > ROUNDING], [], then - now
    shown, allowed = _distinct_percentages(drop, gate.max_drop)
    kind = "confirmed loss" if gate.confirm else "drop"
    change = f"a {kind} of {shown} points, where {allowed} are allowed" if drop > ROUNDING else f"no {kind}"
    sentences = [
        f"On {count(len(shared), 'shared question')}, the baseline scored {100 * then:.3g}% "
        f"and this run {100 * now:.3g}%: {change}."
    ]
    pending = [each for each in shared if each.next_confirmation(gate.confirm)]
    kinds = {"Lost" if gate.confirm else "Worse": lost, "Flaky": flaky, "Yet to be asked again": pending}
    for label, questions in kinds.items():
        if questions:
            sentences.append(f"{label}: {shorten(', '.join(each.result.label for each in questions), 120)}.")
    if not _same_agent(baseline, result.variant):
        through = f" in {baseline.agent}" * (baseline.agent != result.variant.agent)
        sentences.append(f"The baseline's model was {baseline.model}{through}, so effort is not compared.")
    if unshared := len(result.questions) - len(shared):
        sentences.append(f"That leaves out {count(unshared, 'question')} of this run.")
    is_within = drop <= gate.max_drop + ROUNDING
    return GateResult(
        name="max-drop",
        variant=result.variant.name,
        passed=is_within and not pending,
        is_undecided=is_within and bool(pending),
        reason=" ".join(sentences),
        value=drop,
        limit=gate.max_drop,
        false_alarm=false_alarm(shared, gate),
        lost=tuple(each.loss for each in lost),
        flaky=tuple(each.loss for each in flaky),
    )


def _same_agent(baseline: Baseline, variant: Variant) -> bool:
    return (baseline.agent, baseline.model) == (variant.agent, variant.model)


def _growth(
    limit: float, baseline: Baseline, shared: Sequence[Shared], variant: Variant
) -> Iterator[GateResult]:
    effort = tuple(
        filter(None, (growth(measure, list(_samples(shared, measure).values())) for measure in MEASURES))
    )
    if not effort or not _same_agent(baseline, variant):
        return
    over = [each for each in effort if each.growth > limit + ROUNDING]
    passed = not any(each.beyond_noise for each in over)
    changes = " and ".join(
        f"{each.measure} went from {each.before:,.{digits}f} to {each.after:,.{digits}f} ({each.growth:+.0%})"
        for each in effort
        for digits in [1 if each.measure == "calls" else 0]
    )
    reason = f"In a passing trial, {changes}, where {100 * limit:g}% more is allowed."
    if over and passed:
        reason += " That could be noise: --repeat 3, in the baseline too, would tell."
    value = max(each.growth for each in effort)
    measure = max(effort, key=lambda each: each.growth).measure
    rises = {
        label: new.mean - old.mean
        for label, (old, new) in _samples(shared, measure).items()
        if new.mean > old.mean * (1 + limit)
    }
    dearest = tuple(sorted(rises, key=lambda label: -rises[label])[:_DEAREST_NAMED])
    yield GateResult("max-growth", variant.name, passed, reason, value, limit, effort=effort, dearest=dearest)


def _samples(shared: Sequence[Shared], measure: Measure) -> dict[str, tuple[Sample, Sample]]:
    """By label, of the questions that passed on both sides: giving up is cheap."""
    samples = {}
    for each in shared:
        spread = each.tally.calls if measure == "calls" else each.tally.tokens
        passed = [trial for trial in each.result.trials if trial.outcome == "pass"]
        if spread and each.tally.passed and passed:
            samples[each.result.label] = (
                Sample(spread.mean, spread.sd, each.tally.passed),
                sample(passed, measure),
            )
    return samples


def _distinct_percentages(value: float, limit: float) -> tuple[str, str]:
    """Both as percentages, with enough digits that a narrow miss does not look like a tie."""
    for digits in range(3, 10):
        shown = f"{100 * value:.{digits}g}", f"{100 * limit:.{digits}g}"
        if shown[0] != shown[1] or abs(value - limit) <= ROUNDING:
            break
    return shown
