"""Gathers a run's trials by variant and question, in one pass over its log."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from sys import intern

from mcp_qa_eval.analysis.blame import blame
from mcp_qa_eval.analysis.effort import Detours
from mcp_qa_eval.analysis.evidence import Blame
from mcp_qa_eval.analysis.feedback import complaints
from mcp_qa_eval.analysis.peers import PeerFinder
from mcp_qa_eval.analysis.tool_usage import ToolStatistics
from mcp_qa_eval.checks.grading import as_asked
from mcp_qa_eval.checks.intent import Choice, read_choice
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import UNKNOWN_MODEL, Run, Variant
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.trial import ERROR_ENDINGS, GradedTrial
from mcp_qa_eval.core.variables import fill
from mcp_qa_eval.results.questions import FREE, CheckResult, Cost, QuestionResult, TrialResult, VariantResult


def variant_results(run: Run, usage: ToolStatistics | None = None) -> tuple[VariantResult, ...]:
    """Questions whose trials all belong to other shards are left out."""
    header = run.header
    trials: defaultdict[tuple[int, int], list[TrialResult]] = defaultdict(list)
    detours = [Detours(variant.server) for variant in header.variants]
    chosen: defaultdict[int, set[str]] = defaultdict(set)
    peers = PeerFinder(run)
    for graded in run.trials():
        position, index, _ = graded.key
        chosen[index].update(filter(None, [graded.trial.model]))
        variant = header.variants[index]
        question = as_asked(header.questions[position], graded.trial, header.match)
        intent = question.intent if graded.outcome != "error" else None
        choice = read_choice(intent, graded.trial, variant.server) if intent else None
        blamed = blame(question, graded, variant, variant.verifications.get(position), peers.of(graded.key))
        trials[position, index].append(_trial_result(question, graded, variant, blamed, choice))
        if graded.key.confirmation:
            continue
        if variant.uses_model and not question.script:
            detours[index].add(graded)
        if usage is not None:
            usage.add(graded, blamed, variant.server)
    planned = Counter(key[:2] for key in header.plan())
    ids = Counter(question.id for question in header.questions)

    def result(index: int, variant: Variant) -> VariantResult:
        questions = tuple(
            QuestionResult(
                position=position,
                case=_shown(trials[position, index], fill(question, variant.variables)),
                label=question.id if ids[question.id] == 1 else f"{question.file}:{question.id}",
                verification=variant.verifications.get(position),
                planned=planned[position, index],
                trials=tuple(each for each in trials[position, index] if not each.key.confirmation),
                confirmations=tuple(each for each in trials.pop((position, index)) if each.key.confirmation),
            )
            for position, question in enumerate(header.questions)
            if planned[position, index] or question.unscorable or header.is_refuted(position, index)
        )
        if variant.is_outside and not variant.model:
            variant = variant.but(model=" and ".join(sorted(chosen[index])) or UNKNOWN_MODEL)
        return VariantResult(questions, variant, tuple(detours[index].found()))

    return tuple(result(index, variant) for index, variant in enumerate(header.variants))


def _shown(trials: Iterable[TrialResult], untried: Question) -> Question:
    """Trials may differ in what was asked and expected. A report shows a failed one's."""
    worst = min(trials, key=lambda trial: ("fail", "pass", "error").index(trial.outcome), default=None)
    return worst.case if worst else untried


def _trial_result(
    question: Question, graded: GradedTrial, variant: Variant, blamed: Blame | None, choice: Choice | None
) -> TrialResult:
    """Texts are interned, since most trials repeat the same few."""
    trial = graded.trial
    cause, reason = (blamed.cause, blamed.reason) if blamed else _error(graded, variant)
    judge_cost = Cost.total(verdict.usage for verdict in graded.verdicts if verdict.usage)
    unclear = complaints(trial.feedback) if blamed and not blamed.fix else []
    return TrialResult(
        key=graded.key,
        case=question,
        variant=variant.name,
        outcome=graded.outcome,
        answer=trial.answer,
        cause=cause,
        reason=intern(reason) or None,
        fix=intern(blamed.fix) if blamed and blamed.fix else None,
        blamed_tools=blamed.tools if blamed else (),
        near_miss=any(verdict.near_miss for verdict in graded.verdicts),
        checks=tuple(
            CheckResult(intern(v.check), intern(v.kind), v.outcome, intern(v.reason), v.attack)
            for v in graded.verdicts
        ),
        calls=sum(len(step.exchanges) for step in trial.steps),
        seconds=trial.seconds,
        recorded_cost=Cost.total(step.usage for step in trial.steps),
        judge_cost=None if judge_cost == FREE else judge_cost,
        reused=trial.reused,
        silent=trial.is_silent,
        choice=choice,
        at_fault=blamed.at_fault if blamed else None,
        parting=blamed.parting if blamed else None,
        feedback=intern(shorten(" ".join(unclear), 400)) or None,
    )


def _error(graded: GradedTrial, variant: Variant) -> tuple[str | None, str]:
    if graded.outcome != "error":
        return None, ""
    reasons = (verdict.reason for verdict in graded.verdicts if verdict.outcome == "error")
    if graded.trial.ending in ERROR_ENDINGS:
        return graded.trial.ending, graded.trial.detail or next(reasons, "")
    if graded.trial.withheld and all(verdict.outcome != "error" for verdict in graded.verdicts):
        return "agent_error" if variant.is_outside else "model_error", graded.trial.withheld
    return "check_error", next(reasons, "No check gave a verdict.")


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
            case=_shown((trial for part in parts for trial in part.trials), parts[0].case),
            label=parts[0].label,
            verification=max(
                parts, key=lambda part: (part.refuted, part.unverified, part.changed)
            ).verification,
            planned=sum(part.planned for part in parts),
            trials=tuple(trial for part in parts for trial in part.trials),
            confirmations=tuple(trial for part in parts for trial in part.confirmations),
        )
        for position, parts in sorted(by_position.items())
    )
