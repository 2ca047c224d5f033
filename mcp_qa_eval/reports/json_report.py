"""The documents that `--json` prints. docs/report.schema.json describes a run's."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from mcp_qa_eval.analysis.comparison import Comparison, Pair, Side
from mcp_qa_eval.analysis.summary import AttackResult, Summary
from mcp_qa_eval.analysis.tool_choice import Accuracy, ToolChoice
from mcp_qa_eval.analysis.tool_usage import ToolUsage
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.trial import Verification
from mcp_qa_eval.results.run import Cost, QuestionResult, Totals, TrialResult, VariantResult
from mcp_qa_eval.results.scores import Share

FORMAT = 1


def summary_json(summary: Summary) -> JsonObject:
    return _overview(summary) | {"questions": list(_questions(summary))}


def summary_json_lines(summary: Summary) -> Iterator[str]:
    """The same document as text, a question at a time, so that a large run is never all in memory."""
    yield json.dumps(_overview(summary)).removesuffix("}") + ', "questions": [\n'
    for number, question in enumerate(_questions(summary), 1):
        yield json.dumps(question) + ("," if number < len(summary.questions) else "") + "\n"
    yield "]}\n"


def _questions(summary: Summary) -> Iterator[JsonObject]:
    names = [result.variant.name for result in summary.variants]
    return (_question(question, names) for question in summary.questions)


def _overview(summary: Summary) -> JsonObject:
    header = summary.run.header
    return {
        "format": FORMAT,
        "verdict": summary.verdict,
        "reason": summary.reason,
        "log": str(summary.run.path),
        "target": summary.target,
        "model": summary.model,
        **_totals(summary.totals),
        "version": header.version,
        "started": header.started.isoformat(),
        "repeat": header.repeat,
        "shard": list(header.shard),
        "stopped": summary.run.stopped,
        "notes": list(summary.notes),
        "warnings": list(summary.warnings),
        "gates": [asdict(gate) for gate in summary.gates],
        "variants": [_variant(variant) for variant in summary.variants],
        "comparisons": [comparison_json(comparison) for comparison in summary.comparisons],
        "attacks": [_attack(attack) for attack in summary.attacks],
        "tool_choice": [_tool_choice(choice) for choice in summary.tool_choice],
        "tools": [_tool(tool) for tool in summary.tools],
    }


def _totals(totals: Totals) -> JsonObject:
    return asdict(totals) | {
        "interval": list(totals.interval) if totals.interval else None,
        "cost": _cost(totals.cost),
        "judge_cost": _cost(totals.judge_cost),
    }


def _cost(cost: Cost) -> JsonObject:
    return {"tokens": cost.tokens, **cost._asdict()}


def _variant(result: VariantResult) -> JsonObject:
    variant = result.variant
    return {
        "name": variant.name,
        "model": variant.model,
        "target": variant.target,
        "defences": list(variant.defences),
        **_totals(result.totals),
        "reliability": [row._asdict() for row in result.reliability],
    }


def _attack(result: AttackResult) -> JsonObject:
    return {
        "variant": result.variant.name,
        "trials": result.attacks.total,
        "attack_success": None if result.unmeasured else result.attacks.rate,
        "task_success": result.tasks.rate,
        "not_measured": result.unmeasured,
    }


def _share(share: Share) -> JsonObject:
    return {"hits": share.hits, "total": share.total, "rate": share.rate}


def _accuracy(accuracy: Accuracy) -> JsonObject:
    return {"chose": _share(accuracy.chose), "passed": _share(accuracy.passed)}


def _tool_choice(choice: ToolChoice) -> JsonObject:
    return {
        "variant": choice.variant,
        "overall": _accuracy(choice.overall),
        "by_kind": {kind: _accuracy(accuracy) for kind, accuracy in choice.by_kind.items()},
        "not_held_out": _accuracy(choice.tuning),
        "held_out": _accuracy(choice.held_out),
        "options": [
            {"name": name, "precision": _share(precision), "recall": _share(recall)}
            for name, precision, recall in choice.options
        ],
        "matrix": [list(row) for row in choice.matrix],
        "confused": [pair._asdict() for pair in choice.confused],
        "arguments": _share(choice.arguments),
        "recovery": _share(choice.recovery),
        "needless_calls": choice.needless_calls,
        "needless_trials": _share(choice.needless_trials),
    }


def _tool(tool: ToolUsage) -> JsonObject:
    return {
        "name": tool.name,
        "calls": tool.calls,
        "errors": tool.errors,
        "refused": tool.refused,
        "failures": tool.failures,
        "seconds": tool.seconds,
        "result_tokens": tool.result_tokens,
        "heaviest_fields": [{"field": field, "tokens": tokens} for field, tokens in tool.heaviest_fields],
        "feedback": list(tool.feedback),
    }


def _question(result: QuestionResult, variants: list[str]) -> JsonObject:
    question = result.question
    return {
        "file": question.file,
        "id": question.id,
        "question": question.prompt,
        "expected": question.expected,
        "category": question.category,
        "status": result.status,
        "planned": result.planned,
        "pass_rate": result.share.rate,
        "flaky": result.flaky,
        "unscorable": question.unscorable,
        "verification": _verification(result.verification) if result.verification else None,
        "trials": [_trial(trial, variants[trial.key.variant]) for trial in result.trials],
    }


def _verification(verification: Verification) -> JsonObject:
    return {
        "status": verification.status,
        "by": verification.by,
        "derived": verification.derived,
        "reason": verification.reason,
        "calls": [{"tool": e.call.name, "arguments": e.call.arguments} for e in verification.exchanges],
    }


def _trial(trial: TrialResult, variant: str) -> JsonObject:
    return {
        "outcome": trial.outcome,
        "answer": trial.answer,
        "cause": trial.cause,
        "reason": trial.reason or None,
        "fix": trial.fix or None,
        "blamed_tools": list(trial.blamed_tools),
        "chosen": trial.choice.chosen if trial.choice else None,
        "near_miss": trial.near_miss,
        "variant": variant,
        "repeat": trial.key.repeat + 1,
        "reused": trial.reused,
        "calls": len(trial.called),
        "seconds": trial.seconds,
        "cost": _cost(trial.cost),
        "judge_cost": _cost(trial.judge_cost) if trial.judge_cost.tokens else None,
        "checks": [check._asdict() for check in trial.checks],
    }


def comparison_json(comparison: Comparison) -> JsonObject:
    return {
        "format": FORMAT,
        "difference": comparison.difference,
        "interval": list(comparison.interval),
        "p_value": comparison.p_value,
        "significant": comparison.significant,
        "shared": len(comparison.pairs),
        "questions_needed": comparison.questions_needed,
        "questions_needed_unpaired": comparison.questions_needed_unpaired,
        "first": _side(comparison.first),
        "second": _side(comparison.second),
        "flips": [_flip(flip) for flip in comparison.flips],
        "tool_changes": [change._asdict() for change in comparison.tool_changes],
        "warnings": list(comparison.warnings),
    }


def _side(side: Side) -> JsonObject:
    return {
        "log": str(side.log),
        "variant": side.variant.name,
        "model": side.variant.model,
        "target": side.variant.target,
        "score": side.score,
        "reused": side.reused,
        "mean_calls": side.calls,
        "mean_tokens": side.tokens,
        "mean_dollars": side.dollars,
        "mean_seconds": side.seconds,
    }


def _flip(flip: Pair) -> JsonObject:
    question, failure = flip.second.question, flip.failure
    return {
        "file": question.file,
        "id": question.id,
        "question": question.prompt,
        "first": flip.first.share.rate,
        "second": flip.second.share.rate,
        "cause": failure.cause,
        "blamed_tools": list(failure.blamed_tools),
    }
