"""Makes a baseline from a run, and keeps it in a file that reads well in a review."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from mcp_qa_eval.analysis.effort import MEASURES, sample
from mcp_qa_eval.analysis.variants import variant_results
from mcp_qa_eval.core.baseline import Baseline, Contract, Spread, Tally
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import write_whole
from mcp_qa_eval.core.json_values import JsonObject, layout, nests_too_deep, objects_in
from mcp_qa_eval.core.outputs import check_output, opens_with
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Run
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.validation import read_versioned
from mcp_qa_eval.proofs.sizes import sizes_in
from mcp_qa_eval.results.questions import QuestionResult, VariantResult
from mcp_qa_eval.runlog.identity import pair

FORMAT = 2

_OF_A_SCHEMA = ("type", "$ref", "anyOf", "allOf")
_OPENING = r'\{\s*"format":\s*\d+,\s*"(?:model|contract)"'

log = logging.getLogger(__name__)


def make_baseline(run: Run) -> Baseline:
    """From the run's first variant."""
    variant = run.header.variants[0]
    if not variant.uses_model:
        raise SetupError(
            f"No model took part in {run.path}, so it cannot be a baseline. Use a run with a model, "
            "or save only the tools with `tools --save-baseline FILE`."
        )
    if run.header.is_shard:
        raise SetupError(f"{run.path} is one shard, so it cannot be a baseline. Merge all the shards first.")
    result = variant_results(run)[0]
    if result.score is None:
        raise SetupError(
            f"{run.path} has no graded trial, so it cannot be a baseline. Finish it with --resume."
        )
    if len(run.header.variants) > 1:
        log.warning("%s has several variants. The baseline is the first, %s.", run.path, variant.name)
    if ungraded := result.errors + result.missing:
        log.warning("The baseline leaves out %s that %s did not grade.", count(ungraded, "trial"), run.path)
    return baseline_of(result)


def baseline_of(result: VariantResult) -> Baseline:
    variant = result.variant
    return Baseline(
        format=FORMAT,
        model=variant.model_name,
        agent=variant.agent,
        target=variant.target,
        questions=tuple(map(_tally, result.questions)),
        sizes=dict(sorted(sizes_in(variant.verifications).items())),
        contract=Contract.of(variant.server),
    )


def _tally(question: QuestionResult) -> Tally:
    passed = [trial for trial in question.trials if trial.outcome == "pass"]
    samples = {measure: sample(passed, measure) for measure in MEASURES if passed}
    spreads = {name: Spread(mean=round(each.mean, 2), sd=round(each.sd, 2)) for name, each in samples.items()}
    return Tally(
        identity=question.case.identity,
        file=question.file,
        id=question.id,
        passed=len(passed),
        failed=question.share.total - len(passed),
        calls=spreads.get("calls"),
        tokens=spreads.get("tokens"),
    )


def check_baseline(baseline: Baseline, questions: Sequence[Question]) -> None:
    """Refuse, before anything is spent, a baseline that could never pass these questions."""
    shared = (baseline.questions[position] for position, _ in pair(baseline.questions, questions))
    if baseline.questions and not any(tally.passed + tally.failed for tally in shared):
        raise SetupError(
            "The baseline shares no graded question with this run. Make one from these questions."
        )


def check_baseline_path(path: Path) -> None:
    check_output(path, "baseline", _OPENING)


def replaced_baseline(path: Path) -> Baseline:
    """What stands at a path that is about to be saved to."""
    check_baseline_path(path)
    return read_baseline(path) if path.exists() and opens_with(path, _OPENING) else Baseline()


def write_baseline(baseline: Baseline, path: Path) -> None:
    check_baseline_path(path)
    fields = {"format": FORMAT} | baseline.model_dump(mode="json", exclude={"format"}, exclude_defaults=True)
    # A server may send half of a surrogate pair, which only an escape can hold.
    write_whole(path, (layout(fields, _is_one_field) + "\n").encode(errors="backslashreplace"))


def _is_one_field(value: Any) -> bool:
    """The schema of an argument or an output field that has no fields of its own."""
    is_schema = isinstance(value, dict) and any(
        isinstance(value.get(key), str | list) for key in _OF_A_SCHEMA
    )
    return is_schema and not any("properties" in each for each in objects_in(value))


class _SavedBaseline(Baseline):
    """What a file must hold. A log's own copy of a baseline was checked when the run began."""

    @model_validator(mode="before")
    @classmethod
    def _is_no_report(cls, data: JsonObject) -> JsonObject:
        if "verdict" in data:
            raise ValueError("it is a JSON report. Give the run's log instead")
        if nests_too_deep(data, 120):
            raise ValueError("it is nested too deeply")
        return data

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.contract and not self.questions:
            return self
        counts = [number for tally in self.questions for number in (tally.passed, tally.failed)]
        if not self.model:
            raise ValueError("it names no model")
        if not all(0 <= number <= 10**6 for number in counts):
            raise ValueError("a count of trials is out of range")
        if not any(counts):
            raise ValueError("it holds no graded trial")
        return self


def read_baseline(path: Path) -> Baseline:
    damaged = f"{path} is damaged, or is not a baseline"
    saved = read_versioned(_SavedBaseline, path, FORMAT, damaged=damaged, fix="Restore it, or save it again.")
    return Baseline(**dict(saved))
