"""Two runs, or two variants of one, paired by question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from mcp_qa_eval.analysis.statistics import (
    ALPHA,
    difference_interval,
    questions_needed,
    questions_needed_unpaired,
    sign_flip_p_value,
)
from mcp_qa_eval.analysis.variants import gather
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.run import Conditions, Run, Variant
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import Server, Tool
from mcp_qa_eval.results.run import Cost, QuestionResult, TrialResult, VariantResult
from mcp_qa_eval.results.scores import Interval
from mcp_qa_eval.runlog.identity import pair


class ToolChange(NamedTuple):
    tool: str | None
    """None for the server's own instructions."""
    part: str
    """`tool` for one that came or went; otherwise a path, as in `input_schema.properties.filter.type`."""
    before: Any
    after: Any


@dataclass(frozen=True, slots=True)
class Side:
    """One side, on the shared questions. The last four are means over its graded trials."""

    run: Run
    variant: Variant
    score: float
    """The mean of the questions' pass rates."""
    reused: int
    calls: float
    tokens: float
    dollars: float | None
    seconds: float

    @property
    def log(self) -> Path:
        return self.run.path


class Pair(NamedTuple):
    first: QuestionResult
    second: QuestionResult

    @property
    def difference(self) -> Fraction:
        return Fraction(*self.second.share) - Fraction(*self.first.share)

    @property
    def failure(self) -> TrialResult:
        """A failed trial of the worse side. Only a pair that differs is sure to have one."""
        worse = self.second if self.difference < 0 else self.first
        return next(trial for trial in worse.trials if trial.outcome == "fail")


@dataclass(frozen=True, slots=True)
class Comparison:
    first: Side
    second: Side
    pairs: tuple[Pair, ...]
    """The questions that both sides graded."""
    difference: float
    """Second minus first."""
    interval: Interval
    p_value: float
    questions_needed: int | None
    """To detect this difference with 80% power; None when there is none."""
    questions_needed_unpaired: int | None
    tool_changes: tuple[ToolChange, ...]
    warnings: tuple[str, ...]

    @property
    def significant(self) -> bool:
        return self.p_value < ALPHA

    @property
    def flips(self) -> list[Pair]:
        """The questions whose pass rate changed, from the largest fall to the largest rise."""
        return sorted((each for each in self.pairs if each.difference), key=lambda each: each.difference)


def compare(first: Run, second: Run) -> Comparison:
    """Of each run's first variant."""
    comparison = compare_variants(first, gather(first)[0], second, gather(second)[0])
    if comparison is None:
        raise SetupError(
            f"{first.path} and {second.path} share no graded question, so there is nothing to compare. "
            "Run the same question file for both."
        )
    return replace(comparison, warnings=(*comparison.warnings, *_run_warnings(first, second)))


def compare_variants(
    first_run: Run, first: VariantResult, second_run: Run, second: VariantResult
) -> Comparison | None:
    """None when they share no graded question."""
    positions = pair([q.question for q in first.questions], [q.question for q in second.questions])
    shared = [Pair(first.questions[old], second.questions[new]) for old, new in positions]
    pairs = tuple(each for each in shared if each.first.share.total and each.second.share.total)
    if not pairs:
        return None
    differences = [each.difference for each in pairs]
    before = _side(first_run, first.variant, [each.first for each in pairs])
    after = _side(second_run, second.variant, [each.second for each in pairs])
    return Comparison(
        first=before,
        second=after,
        pairs=pairs,
        difference=float(sum(differences) / len(pairs)),
        interval=difference_interval(differences),
        p_value=sign_flip_p_value(differences),
        questions_needed=questions_needed(differences),
        questions_needed_unpaired=questions_needed_unpaired(before.score, after.score),
        tool_changes=tool_changes(first.variant.server, second.variant.server),
        warnings=tuple(_warnings(first, second, len(shared), pairs)),
    )


def _side(run: Run, variant: Variant, questions: Sequence[QuestionResult]) -> Side:
    trials = [trial for question in questions for trial in question.trials if trial.outcome != "error"]
    # As recorded: that a replay was free says nothing about what the change costs users.
    cost = Cost.total(trial.recorded_cost for trial in trials)
    return Side(
        run=run,
        variant=variant,
        score=fmean(question.share.hits / question.share.total for question in questions),
        reused=sum(trial.reused for trial in trials),
        calls=fmean(len(trial.called) for trial in trials),
        tokens=cost.tokens / len(trials),
        dollars=None if cost.dollars is None else cost.dollars / len(trials),
        seconds=fmean(trial.seconds for trial in trials),
    )


def _warnings(
    first: VariantResult, second: VariantResult, shared: int, pairs: Sequence[Pair]
) -> Iterator[str]:
    if not len(first.questions) == len(second.questions) == shared:
        yield (
            f"The questions differ: {len(first.questions) - shared:,} only in the first, and "
            f"{len(second.questions) - shared:,} only in the second. They are compared on what they share."
        )
    if ungraded := shared - len(pairs):
        yield f"Left out: {count(ungraded, 'shared question')} with no graded trial on one side or both."
    both = [(old.question, new.question) for old, new in pairs]
    if edited := sum(
        (old.prompt.split(), old.expected) != (new.prompt.split(), new.expected) for old, new in both
    ):
        yield f"The wording or the pinned answer differs in {count(edited, 'shared question')}."
    for name, result in (("first", first), ("second", second)):
        if lost := result.totals.errors + result.totals.missing:
            yield f"The {name} has {count(lost, 'errored or missing trial')}, not counted as wrong."
        if reused := result.totals.reused:
            yield f"The {name} has {count(reused, 'reused trial')}, with tokens and cost as first recorded."
        if result.variant.model is None and not all(each.question.script for each in result.questions):
            yield f"No model took part in the {name}. To add one, set ANTHROPIC_API_KEY or give --model."


def _run_warnings(first: Run, second: Run) -> Iterator[str]:
    for run in (first, second):
        if len(run.header.variants) > 1:
            yield f"{run.path} has several variants. This is its first, {run.header.variants[0].name}."
        if run.header.shard[1] > 1:
            yield f"{run.path} is only shard {run.header.shard[0]} of {run.header.shard[1]}."
    old, new = first.header, second.header
    changed = [n for n in Conditions.model_fields if getattr(old.conditions, n) != getattr(new.conditions, n)]
    changed += ["match"] * (old.match != new.match)
    if changed:
        yield f"These settings differ too: {', '.join(name.replace('_', '-') for name in changed)}."


def tool_changes(first: Server, second: Server) -> tuple[ToolChange, ...]:
    changes = []
    if first.instructions != second.instructions:
        changes.append(ToolChange(None, "instructions", first.instructions, second.instructions))
    before, after = ({tool.name: tool for tool in server.tools} for server in (first, second))
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if old and new:
            changes += [ToolChange(name, *found) for found in _differences((), _parts(old), _parts(new))]
        else:
            changes.append(
                ToolChange(name, "tool", old.description if old else None, new.description if new else None)
            )
    return tuple(changes)


def _parts(tool: Tool) -> dict[str, Any]:
    return {
        part: getattr(tool, part) for part in ("description", "input_schema", "output_schema", "annotations")
    }


def _differences(path: tuple[str, ...], before: Any, after: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences((*path, key), before.get(key), after.get(key))
    elif before != after:
        yield ".".join(path), before, after
