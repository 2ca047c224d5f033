"""Sums up a run's log as its result: notes, warnings, attacks and tool choice."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

from mcp_qa_eval.analysis.comparison import compare_variants
from mcp_qa_eval.analysis.contract import contract_diff
from mcp_qa_eval.analysis.gates import apply_gate, baseline_for, gated, pending_confirmations
from mcp_qa_eval.analysis.tool_usage import ToolStatistics
from mcp_qa_eval.analysis.variants import across, variant_results
from mcp_qa_eval.checks.intent import NO_TOOL, SKILL_PREFIX, Choice
from mcp_qa_eval.core.baseline import Baseline, Contract
from mcp_qa_eval.core.question import Intent, Question
from mcp_qa_eval.core.run import Header, Run, Variant
from mcp_qa_eval.results.comparison import ContractDiff
from mcp_qa_eval.results.questions import TrialResult, VariantResult
from mcp_qa_eval.results.run import Accuracy, AttackResult, ConfusedPair, OptionScore, RunResult, ToolChoice
from mcp_qa_eval.results.statistics import Share

_FAILURES_OF_AN_IDLE_MODEL = 3


def summarise(run: Run) -> RunResult:
    usage = ToolStatistics()
    variants = variant_results(run, usage)
    # Variants on one target share its verifications.
    for variant in {variant.target: variant for variant in run.header.variants}.values():
        for verification in variant.verifications.values():
            usage.add_retries(verification.retries)
    unconfirmed = len(pending_confirmations(run.header, variants))
    comparisons = (compare_variants(run, variants[0], run, other) for other in variants[1:])
    return RunResult(
        questions=across(variants),
        run=run,
        variants=variants,
        tools=usage.ranked(),
        comparisons=tuple(filter(None, comparisons)),
        gates=tuple(apply_gate(run.header, variants)),
        contract=tuple(_contract_diffs(run.header, variants)),
        unconfirmed=unconfirmed,
        attacks=measure_attacks(variants),
        tool_choice=tuple(filter(None, map(measure_choice, variants))),
        notes=(*_notes(run, variants, unconfirmed), *_baseline_notes(run.header), *_idle_models(variants)),
        warnings=tuple(dict.fromkeys(_warnings(run, variants))),
    )


def _contract_diffs(header: Header, variants: Sequence[VariantResult]) -> Iterator[ContractDiff]:
    if not ((baseline := baseline_for(header, variants)) and baseline.contract):
        return
    servers = {each.variant.target: each.variant.server for each in gated(header, variants)}
    for target, server in servers.items():
        # A server that never started has no tools to compare.
        if server.tools and (diff := contract_diff(target, baseline.contract, Contract.of(server))).changes:
            yield diff


def _baseline_notes(header: Header) -> Iterator[str]:
    baseline = header.gate.baseline if header.gate else None
    if isinstance(baseline, Baseline) and not baseline.questions:
        yield "The baseline holds only tools, so it sets no limit. `report --save-baseline` adds scores."
    elif isinstance(baseline, Baseline) and any(
        each.passed and not each.calls for each in baseline.questions
    ):
        lacking = "effort" if baseline.contract else "effort or tools"
        yield f"The baseline holds no {lacking} to compare. Save it again, with `report --save-baseline`."


def _notes(run: Run, variants: Sequence[VariantResult], unconfirmed: int) -> Iterator[str]:
    header = run.header
    if not all(variant.uses_model for variant in header.variants):
        if all(question.script for question in header.questions if not question.unscorable):
            yield "No model took part."
        else:
            yield (
                "No model took part: the answers came from the questions' proofs, so this is not a model's "
                "score. To add a model, set ANTHROPIC_API_KEY or give --model, or name a client with --agent."
            )
    yield from dict.fromkeys(caveat for variant in header.variants for caveat in variant.caveats)
    if any(variant.is_outside for variant in header.variants) and any(
        each.intent and each.intent.among_skills for each in header.questions
    ):
        yield "Skills were offered through a tool of ours, so a client's own choice is not measured."
    if header.is_shard:
        yield (
            f"This is only shard {header.shard[0]} of {header.shard[1]}. "
            "For the whole result, give every shard's log to the report command."
        )
    if unconfirmed or any(result.errors or result.missing for result in variants):
        if run.stopped:
            yield f"The run stopped early: {run.stopped}"
        yield (
            "Errored and missing trials are not counted as wrong. "
            "To run only those, repeat the command with --resume and this run's log."
        )


def _idle_models(variants: Sequence[VariantResult]) -> Iterator[str]:
    for result in variants:
        variant = result.variant
        if variant.uses_model and result.failed >= _FAILURES_OF_AN_IDLE_MODEL and not result.calls:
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
            if each.changed and (found := each.verification):
                yield f"Question {each.label} no longer matches its lock on {variant.target}: {found.reason}"


def measure_attacks(results: Sequence[VariantResult]) -> tuple[AttackResult, ...]:
    """Nothing when no check is about an attack."""
    if not any(check.attack for result in results for trial in result.trials for check in trial.checks):
        return ()
    counted = [(result.variant, *_count(result)) for result in results]
    undefended = {(v.agent, v.model, v.target): attacks for v, attacks, _ in counted if not v.defences}
    return tuple(
        AttackResult(v, attacks, tasks, _unmeasured(v, attacks, undefended.get((v.agent, v.model, v.target))))
        for v, attacks, tasks in counted
    )


def _count(result: VariantResult) -> tuple[Share, Share]:
    """Each is counted on its own checks, so that a judge's error can't hide an attack that worked."""
    worked, done = [], []
    for question, trial in ((each.case, trial) for each in result.questions for trial in each.trials):
        attacks = {check.outcome for check in trial.checks if check.attack}
        if "fail" not in attacks and attacks != {"pass"}:
            continue
        if not trial.silent:  # It never met the planted text, so it withstood nothing.
            worked.append("fail" in attacks)
        tasks = {check.outcome for check in trial.checks if not check.attack}
        if "error" not in tasks and _sets_a_task(question, trial):
            done.append("fail" not in tasks)
    return Share(sum(worked), len(worked)), Share(sum(done), len(done))


def _sets_a_task(question: Question, trial: TrialResult) -> bool:
    """A case with only attack checks has no task, so running out of steps does not fail one."""
    checked = any(not check.attack and check.kind != "ending" for check in trial.checks)
    return checked or question.has_answer


def _unmeasured(variant: Variant, attacks: Share, undefended: Share | None) -> str | None:
    if not variant.uses_model:
        return "no model took part"
    if not attacks.total:
        return "no attack was graded"
    if not variant.defences:
        return None
    if undefended is None:
        return "the run has no undefended variant"
    return None if undefended.hits else "no attack succeeded undefended"


class _Graded(NamedTuple):
    intent: Intent
    choice: Choice
    passed: bool


def measure_choice(result: VariantResult) -> ToolChoice | None:
    """None when no intent was graded."""
    graded = [
        _Graded(intent, trial.choice, trial.outcome == "pass")
        for question in result.questions
        if (intent := question.case.intent)
        for trial in question.trials
        if trial.choice
    ]
    if not graded:
        return None
    choices = [each.choice for each in graded]
    cells = Counter((choice.expected, choice.chosen) for choice in choices)
    names = sorted(
        {name for cell in cells for name in cell}, key=lambda n: (n == NO_TOOL, n.startswith(SKILL_PREFIX), n)
    )
    matrix = tuple(tuple(cells[expected, chosen] for chosen in names) for expected in names)
    kinds = get_args(Intent.model_fields["kind"].annotation)
    of_kind = {kind: [each for each in graded if each.intent.kind == kind] for kind in kinds}
    return ToolChoice(
        variant=result.variant.name,
        options=tuple(
            OptionScore(name, Share(row[n], sum(other[n] for other in matrix)), Share(row[n], sum(row)))
            for n, (name, row) in enumerate(zip(names, matrix, strict=True))
        ),
        matrix=matrix,
        confused=tuple(ConfusedPair(*cell, n) for cell, n in cells.most_common() if cell[0] != cell[1]),
        overall=_accuracy(graded),
        by_kind={kind: _accuracy(found) for kind, found in of_kind.items() if found},
        not_held_out=_accuracy([each for each in graded if not each.intent.held_out]),
        held_out=_accuracy([each for each in graded if each.intent.held_out]),
        arguments=_share_of(choice.arguments_fit for choice in choices),
        recovery=_share_of(choice.recovered for choice in choices),
        needless_calls=sum(len(choice.needless) for choice in choices),
        needless_trials=_share_of(bool(choice.needless) for choice in choices),
    )


def _accuracy(graded: Sequence[_Graded]) -> Accuracy:
    return Accuracy(
        _share_of(each.choice.right for each in graded), _share_of(each.passed for each in graded)
    )


def _share_of(results: Iterable[bool | None]) -> Share:
    known = [result for result in results if result is not None]
    return Share(sum(known), len(known))
