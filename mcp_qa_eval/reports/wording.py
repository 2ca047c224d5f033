"""Numbers and findings in the words that every report uses. All of it is plain text, not yet escaped."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcp_qa_eval.checks.intent import right_options
from mcp_qa_eval.core.good_path import SOURCE_NAMES
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import call_text
from mcp_qa_eval.core.trial import Verification
from mcp_qa_eval.results.gate import LayerResult
from mcp_qa_eval.results.questions import CheckResult, Cost, Parting, QuestionResult, Totals, TrialResult
from mcp_qa_eval.results.run import RunResult
from mcp_qa_eval.results.statistics import Interval, Share

NOTHING = "-"
MOST_EVIDENCE = 5
MOST_CAUSES = 3
MOST_DETAILS = 20
LONGEST_FACT = 600

MADE = "Made"
PATH_LABELS = {"proof": "Proof", "lock": "Lock", "trial": "Passed"}
"""A failed trial's call is labelled `MADE`, and the good path's follows it under one of these."""
NO_CALL = "(no such call)"


class Fact(NamedTuple):
    label: str
    text: str


def percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    # Never rounded to a perfect or an empty score.
    shown = share if share in (0, 1) else min(max(share, 0.001), 0.999)
    return f"{100 * shown:.1f}".removesuffix(".0") + "%"


def span(interval: Interval | None) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}" if interval else NOTHING


def fraction(share: Share) -> str:
    return f"{share.hits:,}/{share.total:,}"


def rate(share: Share) -> str:
    return f"{fraction(share)} ({percent(share.rate)})" if share.total else NOTHING


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    return f"{seconds:.1f}s" if seconds < 99.95 else f"{seconds:.0f}s"


def compact(number: float) -> str:
    if number >= 999_500:
        return f"{number / 1e6:.1f}M"
    if number >= 99_950:
        return f"{number / 1e3:.0f}k"
    return f"{number / 1e3:.1f}k" if number >= 1000 else f"{number:.1f}".removesuffix(".0")


def value_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def subject(summary: RunResult) -> str:
    files = ", ".join(summary.files) if len(summary.files) <= 3 else count(len(summary.files), "file")
    answerers = ", ".join(dict.fromkeys(result.variant.answerer for result in summary.variants))
    return f"{files} on {summary.target}, with {answerers}"


def score_text(totals: Totals) -> str:
    aside = (
        (totals.errors, count(totals.errors, "error")),
        (totals.missing, f"{totals.missing:,} not run"),
        (totals.stale, f"{totals.stale:,} stale"),
        (totals.broken, f"{totals.broken:,} broken"),
        (totals.unscorable, f"{totals.unscorable:,} unscorable"),
    )
    beside = ", ".join(text for number, text in aside if number)
    score = "none, since nothing was graded"
    if totals.score is not None:
        graded = f"{totals.passed:,} of {totals.share.total:,}"
        score = f"{graded}, {percent(totals.score)} (95% interval {span(totals.interval)})"
    return f"{score}; not counted: {beside}" if beside else score


def cost_text(cost: Cost) -> str:
    if cost.dollars is None and not cost.tokens:
        return "unknown, as no tokens were reported"
    parts = zip(cost[:4], ("in", "out", "cache read", "cache write"), strict=True)
    split = ", ".join(f"{compact(tokens)} {name}" for tokens, name in parts if tokens)
    price = "unknown price" if cost.dollars is None else dollars(cost.dollars)
    return f"{price} for {count(cost.tokens, 'token')}" + (f" ({split})" if split else "")


def findings(result: QuestionResult) -> Iterator[Fact]:
    """Why a question did not pass, and what to change."""
    if result.case.unscorable:
        yield Fact("Skipped", result.case.unscorable)
    if result.refuted and result.verification:
        yield from _refutation(result.verification)
    if result.unverified and result.verification and all(trial.outcome != "error" for trial in result.trials):
        yield Fact("Error", f"Its {result.verification.by} could not run: {result.verification.reason}")
    by_cause: dict[str | None, list[TrialResult]] = {}
    for trial in result.trials:
        if trial.outcome != "pass":
            by_cause.setdefault(trial.cause, []).append(trial)
    commonest = sorted(by_cause.values(), key=len, reverse=True)
    for alike in commonest[:MOST_CAUSES]:
        yield from trial_findings(alike[0], f" ({len(alike):,} of {result.planned:,})" * (result.planned > 1))
    if rarer := commonest[MOST_CAUSES:]:
        yield Fact("Also", ", ".join(f"{cause_name(alike[0])} ({len(alike):,})" for alike in rarer))
    if result.missing:
        yield Fact("Not run", f"{result.missing:,} of {count(result.planned, 'trial')}")


def trial_name(trial: TrialResult) -> str:
    return f"{'Confirmation' if trial.key.confirmation else 'Trial'} {trial.repeat}"


def cause_name(trial: TrialResult) -> str:
    name = (trial.cause or "unknown").replace("_", " ").replace("-", " ")
    return f"near miss, {name}" if trial.near_miss else name


def trial_findings(trial: TrialResult, how_often: str = "") -> Iterator[Fact]:
    reason = trial.reason or ""
    whose = f" [at fault: {trial.at_fault}]" if trial.at_fault not in (None, "unknown") else ""
    label = "Error" if trial.outcome == "error" else "Cause"
    yield Fact(label, f"{cause_name(trial)}{how_often}: {reason}{whose}")
    for check in trial.checks:
        quoted = check.reason in reason and (check.kind == "intent" or check.check in reason)
        told = check.kind in ("answer", "ending") or quoted
        unreached = check.outcome == "error" and trial.cause != "check_error"
        if check.outcome != "pass" and not told and not unreached:
            yield check_fact(check)
    if trial.parting:
        yield Fact(MADE, trial.parting.made or NO_CALL)
        yield Fact(PATH_LABELS[trial.parting.source], trial.parting.good)
    if trial.fix:
        yield Fact("Fix", trial.fix)
    if trial.feedback:
        yield Fact("Feedback", f'"{trial.feedback}"')


def sides_of(parting: Parting) -> tuple[Fact, Fact]:
    """For two columns, which have room for a heading."""
    good = Fact(f"{SOURCE_NAMES[parting.source]}, at step {parting.step}", parting.good)
    return Fact("This trial", parting.made or NO_CALL), good


def check_fact(check: CheckResult) -> Fact:
    return Fact(
        "Attack" if check.attack else "Check", f"{check.check}: {check.outcome}. {check.reason}".strip()
    )


def spending(trial: TrialResult) -> Iterator[Fact]:
    cost = "reused from an earlier run, at no cost" if trial.reused else cost_text(trial.cost)
    yield Fact("Took", f"{duration(trial.seconds)}, {count(trial.calls, 'call')}; {cost}")
    if trial.judge_cost and trial.judge_cost.tokens:
        yield Fact("Judge", cost_text(trial.judge_cost))


def _refutation(verification: Verification) -> Iterator[Fact]:
    reason = verification.reason
    if verification.derived is not None and verification.derived not in reason:
        reason = f'The server now gives "{verification.derived}". {reason}'
    yield Fact(verification.status.capitalize(), reason.strip())
    for exchange in verification.exchanges[:MOST_EVIDENCE]:
        yield Fact("Call", f"{shorten(call_text(exchange.call), 160)} -> {shorten(exchange.result.text, 80)}")
    if more := len(verification.exchanges[MOST_EVIDENCE:]):
        yield Fact("Call", f"and {more:,} more")
    if verification.status == "broken":
        yield Fact("Fix", fix_for_broken(verification))
    elif verification.derived is None:
        yield Fact("Fix", "Restore the server's data, or rewrite the question for today's data.")
    else:
        yield Fact("Fix", "If the data was meant to change, run verify --update. If not, the server broke.")


def fix_for_broken(*found: Verification) -> str:
    remedies = ("bring the proof up to date" if each.by == "proof" else "`run --pin` again" for each in found)
    return f"Mend the server. If its change is meant, {' or '.join(dict.fromkeys(remedies))}."


def shown_expected(question: Question) -> str:
    if question.expected is not None:
        return question.expected
    if question.live:
        return "(live)"
    return " or ".join(right_options(question.intent)) if question.intent else NOTHING


def asked_otherwise(trial: TrialResult, result: QuestionResult) -> Iterator[Fact]:
    """Where a trial's start or its live answer differs from what is shown for its question."""
    if trial.case.prompt != result.question:
        yield Fact("Question", trial.case.prompt)
    if trial.case.expected not in (None, result.expected):
        yield Fact("Expected", shown_expected(trial.case))


def shown_answer(result: QuestionResult) -> str:
    """The answer that stands for all of a question's trials: a wrong one, if there is any."""
    if result.stale and result.verification:
        return result.verification.derived or NOTHING
    graded = [trial for trial in result.trials if trial.outcome != "error"]
    if not graded:
        return NOTHING
    worst = min(graded, key=lambda trial: trial.outcome == "pass")
    if worst.choice and result.expected is None:
        return worst.choice.chosen
    answer = worst.answer
    if answer is None:
        return NOTHING if result.expected is None else "(no answer)"
    return answer or "(empty)"


def effort(result: QuestionResult) -> tuple[str, str, str]:
    """The calls, time and tokens of its mean trial."""
    trials = result.trials
    if not trials:
        return NOTHING, NOTHING, NOTHING
    fresh = [trial.cost.tokens for trial in trials if not trial.reused]
    return (
        compact(sum(trial.calls for trial in trials) / len(trials)),
        duration(sum(trial.seconds for trial in trials) / len(trials)),
        compact(round(sum(fresh) / len(fresh))) if any(fresh) else NOTHING if fresh else "reused",
    )


def layer_details(layer: LayerResult) -> list[str]:
    shown = [shorten(detail, LONGEST_FACT) for detail in layer.details[:MOST_DETAILS] if detail.strip()]
    more = len(layer.details) - MOST_DETAILS
    return [*shown, f"and {more:,} more"] if more > 0 else shown
