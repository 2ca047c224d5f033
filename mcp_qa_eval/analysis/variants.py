"""Gathers a run's trials by variant and question, in one pass over its log."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from mcp_qa_eval.analysis.blame import blame
from mcp_qa_eval.analysis.tool_usage import ToolLedger
from mcp_qa_eval.checks.intent import read_choice
from mcp_qa_eval.core.run import Run, Variant
from mcp_qa_eval.results.run import (
    QuestionResult,
    Totals,
    TrialResult,
    VariantResult,
)


def gather(run: Run, ledger: ToolLedger | None = None) -> tuple[VariantResult, ...]:
    """Questions that were dealt wholly to other shards are left out."""
    header = run.header
    trials: defaultdict[tuple[int, int], list[TrialResult]] = defaultdict(list)
    for graded in run.trials():
        position, index, _ = graded.key
        question, variant = header.questions[position], header.variants[index]
        intent = question.intent if graded.outcome != "error" else None
        choice = read_choice(intent, graded.trial, variant.server) if intent else None
        blamed = blame(question, graded, variant, variant.verifications.get(position))
        trials[position, index].append(TrialResult.of(graded, blamed, choice))
        if ledger is not None:
            ledger.add(graded, blamed)
    planned = Counter(key[:2] for key in header.plan())
    ids = Counter(question.id for question in header.questions)

    def result(index: int, variant: Variant) -> VariantResult:
        questions = tuple(
            QuestionResult(
                position=position,
                question=question,
                label=question.id if ids[question.id] == 1 else f"{question.file}:{question.id}",
                verification=variant.verifications.get(position),
                planned=planned[position, index],
                trials=tuple(trials.pop((position, index), ())),
            )
            for position, question in enumerate(header.questions)
            if planned[position, index] or question.unscorable or header.is_stale(position, index)
        )
        return VariantResult(variant, questions, Totals.of(questions))

    return tuple(result(index, variant) for index, variant in enumerate(header.variants))


def across(variants: Sequence[VariantResult]) -> tuple[QuestionResult, ...]:
    """Each question once, with its trials in every variant."""
    if len(variants) == 1:
        return variants[0].questions
    by_position: defaultdict[int, list[QuestionResult]] = defaultdict(list)
    for variant in variants:
        for question in variant.questions:
            by_position[question.position].append(question)
    return tuple(
        QuestionResult(
            position=position,
            question=parts[0].question,
            label=parts[0].label,
            verification=next((part for part in parts if part.stale), parts[0]).verification,
            planned=sum(part.planned for part in parts),
            trials=tuple(trial for part in parts for trial in part.trials),
        )
        for position, parts in sorted(by_position.items())
    )
