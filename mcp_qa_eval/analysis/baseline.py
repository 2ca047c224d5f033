"""A run boiled down to each question's passes and failures, in a file that is fit to commit."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from mcp_qa_eval.analysis.atomic_file import write_whole
from mcp_qa_eval.analysis.pairing import pair
from mcp_qa_eval.analysis.results import gather
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Baseline, Run, Tally
from mcp_qa_eval.core.text import count, read_text

FORMAT = 1

log = logging.getLogger(__name__)


def make_baseline(run: Run) -> Baseline:
    """From the run's first variant."""
    variant = run.header.variants[0]
    if variant.model is None:
        raise SetupError(
            f"No model took part in {run.path}, so it cannot be a baseline. Use a run with a model."
        )
    if run.header.shard[1] > 1:
        raise SetupError(f"{run.path} is one shard, so it cannot be a baseline. Merge all the shards first.")
    result = gather(run)[0]
    if result.totals.score is None:
        raise SetupError(
            f"{run.path} has no graded trial, so it cannot be a baseline. Finish it with --resume."
        )
    if len(run.header.variants) > 1:
        log.warning("%s has several variants. The baseline is the first, %s.", run.path, variant.name)
    if ungraded := result.totals.errors + result.totals.missing:
        log.warning("The baseline leaves out %s that %s did not grade.", count(ungraded, "trial"), run.path)
    tallies = tuple(
        Tally(
            identity=each.question.identity,
            file=each.question.file,
            id=each.question.id,
            passed=each.share.hits,
            failed=each.share.total - each.share.hits,
        )
        for each in result.questions
    )
    return Baseline(format=FORMAT, model=variant.model, target=variant.target, questions=tallies)


def check_baseline(baseline: Baseline, questions: Sequence[Question]) -> None:
    """Refuse, before anything is spent, a baseline that could never pass these questions."""
    shared = (baseline.questions[position] for position, _ in pair(baseline.questions, questions))
    if not any(tally.passed + tally.failed for tally in shared):
        raise SetupError(
            "The baseline shares no graded question with this run. Make one from these questions."
        )


def write_baseline(baseline: Baseline, path: Path) -> None:
    """One line a question, so that a change reads well in a diff."""
    fields = baseline.model_dump(exclude={"questions"})
    head = "".join(f'  "{name}": {json.dumps(value)},\n' for name, value in fields.items())
    rows = ",\n".join(f"    {json.dumps(tally.model_dump())}" for tally in baseline.questions)
    write_whole(path, f'{{\n{head}  "questions": [\n{rows}\n  ]\n}}\n')


def read_baseline(path: Path) -> Baseline:
    def damaged(why: str) -> SetupError:
        return SetupError(f"{path} is damaged, or is not a baseline: {why}. Restore it, or save it again.")

    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise damaged(f"it is not JSON ({error})") from error
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int) or version < 1:
        raise damaged('it has no "format" number')
    if version > FORMAT:
        raise SetupError(
            f"{path} has format {version}, which is newer than this release. Upgrade mcp-qa-eval."
        )
    if "verdict" in data:
        raise SetupError(f"{path} is a JSON report, not a baseline. Give the run's log, or a saved baseline.")
    if not data.get("model"):
        raise damaged("it names no model")
    try:
        baseline = Baseline.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise damaged(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error
    if not all(
        0 <= number <= 10**6 for tally in baseline.questions for number in (tally.passed, tally.failed)
    ):
        raise damaged("a count of trials is out of range")
    if not any(tally.passed + tally.failed for tally in baseline.questions):
        raise damaged("it holds no graded trial")
    return baseline
