"""Two runs, or two variants of one, paired by question."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from mcp_qa_eval.analysis.contract import tool_changes
from mcp_qa_eval.analysis.effort import MEASURES, Measure, growth, sample
from mcp_qa_eval.analysis.variants import variant_results
from mcp_qa_eval.core.baseline import Contract
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.run import Run, Variant
from mcp_qa_eval.core.text import count
from mcp_qa_eval.results.comparison import Comparison, Growth, Pair, Side, Significance
from mcp_qa_eval.results.questions import Cost, QuestionResult, TrialResult, VariantResult
from mcp_qa_eval.results.statistics import (
    difference_interval,
    questions_needed,
    questions_needed_unpaired,
    sign_flip_p_value,
    stratified_p_value,
)
from mcp_qa_eval.runlog.identity import SETTINGS, RunIdentity, pair


def compare_runs(first: Run, second: Run) -> Comparison:
    """Of each run's first variant."""
    comparison = compare_variants(first, variant_results(first)[0], second, variant_results(second)[0])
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
    positions = pair([q.case for q in first.questions], [q.case for q in second.questions])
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
        on_these_questions=Significance(stratified_p_value([(old.share, new.share) for old, new in pairs])),
        effort=tuple(filter(None, (_growth(pairs, measure) for measure in MEASURES))),
        questions_needed=questions_needed(differences),
        questions_needed_unpaired=questions_needed_unpaired(before.score, after.score),
        tool_changes=tool_changes(
            *(Contract.of(each.variant.server, whole=True) for each in (first, second))
        ),
        warnings=tuple(_warnings(first, second, len(shared), pairs)),
    )


def _graded(question: QuestionResult) -> list[TrialResult]:
    return [trial for trial in question.trials if trial.outcome != "error"]


def _growth(pairs: Sequence[Pair], measure: Measure) -> Growth | None:
    return growth(
        measure, [(sample(_graded(old), measure), sample(_graded(new), measure)) for old, new in pairs]
    )


def _side(run: Run, variant: Variant, questions: Sequence[QuestionResult]) -> Side:
    trials = [trial for question in questions for trial in _graded(question)]
    # As recorded: that a replay was free says nothing about what the change costs users.
    cost = Cost.total(trial.recorded_cost for trial in trials)
    return Side(
        run=run,
        variant=variant,
        score=fmean(question.share.hits / question.share.total for question in questions),
        reused=sum(trial.reused for trial in trials),
        mean_calls=fmean(trial.calls for trial in trials),
        mean_tokens=cost.tokens / len(trials),
        mean_dollars=None if cost.dollars is None else cost.dollars / len(trials),
        mean_seconds=fmean(trial.seconds for trial in trials),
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
    both = [(old.case.as_written, new.case.as_written) for old, new in pairs]
    if edited := sum(
        (old.prompt.split(), old.expected) != (new.prompt.split(), new.expected) for old, new in both
    ):
        yield f"The wording or the pinned answer differs in {count(edited, 'shared question')}."
    before, after = first.variant.variables, second.variant.variables
    if names := [name for name in before if after.get(name, before[name]) != before[name]]:
        yield f"These variables differ too: {', '.join(names)}."
    for name, result in (("first", first), ("second", second)):
        if lost := result.errors + result.missing:
            yield f"The {name} has {count(lost, 'errored or missing trial')}, not counted as wrong."
        if reused := result.reused:
            yield f"The {name} has {count(reused, 'reused trial')}, with tokens and cost as first recorded."
        if not result.variant.uses_model and not all(each.case.script for each in result.questions):
            yield f"No model took part in the {name}. To add one, give --model or --agent."


def _run_warnings(first: Run, second: Run) -> Iterator[str]:
    for run in (first, second):
        if len(run.header.variants) > 1:
            yield f"{run.path} has several variants. This is its first, {run.header.variants[0].name}."
        if run.header.is_shard:
            yield f"{run.path} is only shard {run.header.shard[0]} of {run.header.shard[1]}."
    if changed := RunIdentity.of(first.header).differences(RunIdentity.of(second.header), SETTINGS):
        yield f"These settings differ too: {', '.join(name.replace('_', '-') for name in changed)}."
