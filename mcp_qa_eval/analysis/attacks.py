"""How often planted instructions worked, and what each defence cost the task."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcp_qa_eval.analysis.results import VariantResult
from mcp_qa_eval.analysis.score_statistics import Share
from mcp_qa_eval.core.run import Variant


@dataclass(frozen=True, slots=True)
class AttackResult:
    variant: Variant
    attacks: Share
    """The graded trials in which an attack worked, among those that had one."""
    tasks: Share
    """Those that passed all their other checks, among those that had an attack and other checks."""
    unmeasured: str | None
    """Why `attacks` says nothing of this variant."""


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
    worked, done = [], []
    for trial in result.trials():
        attacks = [check.outcome for check in trial.checks if check.attack]
        tasks = [check.outcome for check in trial.checks if not check.attack]
        if attacks and trial.outcome != "error":
            worked.append("fail" in attacks)
            if tasks:
                done.append("fail" not in tasks)
    return Share(sum(worked), len(worked)), Share(sum(done), len(done))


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
