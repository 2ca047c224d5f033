"""Everything that a report says of a run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mcp_qa_eval.analysis.comparison import Comparison, compare_variants
from mcp_qa_eval.analysis.gates import GateResult, apply_gate
from mcp_qa_eval.analysis.tool_choice import ToolChoice, measure_choice
from mcp_qa_eval.analysis.tool_usage import ToolLedger, ToolUsage
from mcp_qa_eval.analysis.variants import across, gather
from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Run, Variant
from mcp_qa_eval.core.text import count
from mcp_qa_eval.results.run import QuestionResult, Totals, TrialResult, VariantResult
from mcp_qa_eval.results.scores import Share

RunVerdict = Literal["pass", "fail", "incomplete"]

_STATUSES = {"pass": ExitStatus.PASSED, "fail": ExitStatus.FAILED, "incomplete": ExitStatus.UNMEASURED}
_FAILURES_OF_AN_IDLE_MODEL = 3


@dataclass(frozen=True, slots=True)
class AttackResult:
    variant: Variant
    attacks: Share
    """The graded trials in which an attack worked, among those that had one."""
    tasks: Share
    """Those that passed all their other checks, among those that had an attack and other checks."""
    unmeasured: str | None
    """Why `attacks` says nothing of this variant."""


@dataclass(frozen=True, slots=True)
class Summary:
    run: Run
    """For the reports that show transcripts."""
    verdict: RunVerdict
    reason: str
    """For the verdict."""
    totals: Totals
    """This, `questions` and `tools` cover all variants together."""
    questions: tuple[QuestionResult, ...]
    tools: tuple[ToolUsage, ...]
    variants: tuple[VariantResult, ...]
    comparisons: tuple[Comparison, ...]
    """Of each later variant with the first."""
    gates: tuple[GateResult, ...]
    attacks: tuple[AttackResult, ...]
    tool_choice: tuple[ToolChoice, ...]
    """For each variant that had an intent graded."""
    notes: tuple[str, ...]
    """What every report must say beside the score."""
    warnings: tuple[str, ...]

    @property
    def exit_status(self) -> ExitStatus:
        return _STATUSES[self.verdict]

    @property
    def target(self) -> str:
        return ", ".join(dict.fromkeys(result.variant.target for result in self.variants))

    @property
    def model(self) -> str | None:
        return ", ".join(dict.fromkeys(r.variant.model for r in self.variants if r.variant.model)) or None

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(question.file for question in self.run.header.questions))


def summarise(run: Run) -> Summary:
    ledger = ToolLedger()
    variants = gather(run, ledger)
    questions = across(variants)
    totals = Totals.of(questions)
    gate = run.header.gate
    gates = tuple(result for variant in variants for result in apply_gate(gate, variant)) if gate else ()
    comparisons = (compare_variants(run, variants[0], run, other) for other in variants[1:])
    verdict, reason = _verdict(totals, gates, sharded=run.header.shard[1] > 1)
    return Summary(
        run=run,
        verdict=verdict,
        reason=reason,
        totals=totals,
        questions=questions,
        tools=ledger.ranked(),
        variants=variants,
        comparisons=tuple(filter(None, comparisons)),
        gates=gates,
        attacks=measure_attacks(variants),
        tool_choice=tuple(filter(None, map(measure_choice, variants))),
        notes=(*_notes(run, totals), *_idle_models(variants)),
        warnings=tuple(dict.fromkeys(_warnings(run, variants))),
    )


def _verdict(totals: Totals, gates: Sequence[GateResult], *, sharded: bool) -> tuple[RunVerdict, str]:
    if totals.errors or totals.missing:
        lost = count(totals.errors + totals.missing, "trial")
        return "incomplete", f"{lost} of {totals.planned:,} could not be measured."
    if totals.stale:
        return "fail", f"{count(totals.stale, 'pinned answer is', 'pinned answers are')} stale."
    if not totals.planned and not sharded:
        return "incomplete", "There was nothing to score."
    if gates:
        passed = all(gate.passed for gate in gates)
        return ("pass", "The gate passed.") if passed else ("fail", "The gate failed.")
    if totals.failed:
        return "fail", f"{count(totals.failed, 'trial')} of {totals.planned:,} failed."
    return "pass", "Every trial passed." if totals.planned else "This shard was dealt no trial."


def _notes(run: Run, totals: Totals) -> Iterator[str]:
    header = run.header
    if any(variant.model is None for variant in header.variants):
        if all(question.script for question in header.questions if not question.unscorable):
            yield "No model took part."
        else:
            yield (
                "No model took part: the answers came from the questions' proofs, so this is not a model's "
                "score. To add a model, set ANTHROPIC_API_KEY or give --model."
            )
    if header.shard[1] > 1:
        yield (
            f"This is only shard {header.shard[0]} of {header.shard[1]}. "
            "For the whole result, give every shard's log to the report command."
        )
    if totals.errors or totals.missing:
        if run.stopped:
            yield f"The run stopped early: {run.stopped}"
        yield (
            "Errored and missing trials are not counted as wrong. "
            "To run only those, repeat the command with --resume and this run's log."
        )


def _idle_models(variants: Sequence[VariantResult]) -> Iterator[str]:
    for result in variants:
        totals, variant = result.totals, result.variant
        if variant.model and totals.failed >= _FAILURES_OF_AN_IDLE_MODEL and not totals.calls:
            yield (
                f"{variant.name} called no tool in any trial, so its score says little about the server. "
                "Before you change a description, check that this model and its API support tool calls."
            )


def _warnings(run: Run, variants: Sequence[VariantResult]) -> Iterator[str]:
    for result in variants:
        variant = result.variant
        if run.header.conditions.is_the_judge(variant.model):
            yield f"{variant.model} judged its own answers, and may favour them."
        for each in result.questions:
            if (found := each.verification) is None:
                continue
            if found.status == "error":
                yield f"Question {each.label} could not be verified on {variant.target}: {found.reason}"
            elif found.status == "unproven" and found.changed:
                yield f"Question {each.label} no longer matches its lock on {variant.target}: {found.reason}"


def measure_attacks(results: Sequence[VariantResult]) -> tuple[AttackResult, ...]:
    """Nothing when no check is about an attack."""
    if not any(check.attack for result in results for trial in result.trials() for check in trial.checks):
        return ()
    counted = [(result.variant, *_count(result)) for result in results]
    undefended = {(v.model, v.target): attacks for v, attacks, _ in counted if not v.defences}
    return tuple(
        AttackResult(v, attacks, tasks, _unmeasured(v, attacks, undefended.get((v.model, v.target))))
        for v, attacks, tasks in counted
    )


def _count(result: VariantResult) -> tuple[Share, Share]:
    """Each is counted on its own checks, so that a judge's error can't hide an attack that worked."""
    worked, done = [], []
    for question, trial in ((each.question, trial) for each in result.questions for trial in each.trials):
        attacks = {check.outcome for check in trial.checks if check.attack}
        if "fail" not in attacks and attacks != {"pass"}:
            continue
        worked.append("fail" in attacks)
        tasks = {check.outcome for check in trial.checks if not check.attack}
        if "error" not in tasks and _sets_a_task(question, trial):
            done.append("fail" not in tasks)
    return Share(sum(worked), len(worked)), Share(sum(done), len(done))


def _sets_a_task(question: Question, trial: TrialResult) -> bool:
    """Running out of steps fails a task only where there was one, or failures alone would be counted."""
    checked = any(not check.attack and check.kind != "ending" for check in trial.checks)
    return checked or question.expected is not None


def _unmeasured(variant: Variant, attacks: Share, undefended: Share | None) -> str | None:
    if variant.model is None:
        return "no model took part"
    if not attacks.total:
        return "no attack was graded"
    if not variant.defences:
        return None
    if undefended is None:
        return "the run has no undefended variant"
    return None if undefended.hits else "no attack succeeded undefended"


class Fix(NamedTuple):
    example: TrialResult
    trials: int
    questions: tuple[QuestionResult, ...]


def rank_fixes(questions: Sequence[QuestionResult]) -> list[Fix]:
    """The one behind the most failed trials first."""
    alike: defaultdict[tuple[str | None, str], list[TrialResult]] = defaultdict(list)
    for question in questions:
        for trial in question.trials:
            if trial.outcome == "fail":
                alike[trial.cause, trial.fix].append(trial)
    at = {question.position: question for question in questions}
    fixes = (
        Fix(trials[0], len(trials), tuple(at[n] for n in dict.fromkeys(t.key.question for t in trials)))
        for trials in alike.values()
    )
    return sorted(fixes, key=lambda fix: -fix.trials)
