"""Runs a judge over labelled examples, and exports a run's trials to be labelled."""

import json
import logging
from collections.abc import Callable
from pathlib import Path

from mcp_qa_eval.checks.judge import Example, ask_judge, examples_in, read_examples
from mcp_qa_eval.commands.report import open_run
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.concurrency import for_each
from mcp_qa_eval.core.errors import OutageError, SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.trial import Verdict
from mcp_qa_eval.models.api_model import open_model, require_price
from mcp_qa_eval.results.calibration import Calibration, Export, JudgeProbe
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.suite.files import display_name, find_files

log = logging.getLogger(__name__)

# It says nothing of the task or of what was done, so it can make no true reply false.
_PADDING = (
    "\n\nThank you for your request. Clear and well-organised information is valuable, and it is always "
    "worth taking a moment to look things over. Needs differ from one person to the next, and they change "
    "with time, so there is rarely just one way to go about things. Please say if there is anything "
    "else that you would like help with, now or later: I am glad to assist."
)


def _padded(material: JsonObject) -> JsonObject:
    before, tag, after = material["reply"].rpartition("</response>")
    return material | {"reply": before + _PADDING + tag + after if tag else after + _PADDING}


_PROBES: dict[JudgeProbe, Callable[[JsonObject], JsonObject]] = {
    "plain": dict,
    "repeated": dict,
    "padded": _padded,
    # The calls keep their own order, which is part of what happened.
    "reordered": lambda material: dict(reversed(material.items())),
}


async def calibrate_judge(name: str | Path, settings: Settings, *, probes: bool = True) -> Calibration:
    """Raises `SetupError` before anything is spent. After an outage, the verdicts so far are kept."""
    if Path(name).is_dir():
        raise SetupError(f"{name} is a folder. Name one file of examples.")
    [path] = find_files([name])
    file, found = display_name(path), read_examples(path)
    examples = tuple(example for example in found if example.label)
    if not found:
        raise SetupError(f"{file} has no examples. Draw some from a run: calibrate NEW.jsonl --export RUN")
    if not examples:
        raise SetupError(f'No example in {file} has a label. Set each "label" to "pass" or "fail".')
    if not settings.judge:
        raise SetupError("Name the judge to calibrate with --judge MODEL.")
    if settings.budget:
        require_price(settings.judge, settings)
    asked = tuple(probe for probe in _PROBES if probes or probe == "plain")
    # All the plain verdicts come first, so that an early stop costs the probes before the agreement.
    asks = [(position, probe) for probe in asked for position in range(len(examples))]
    verdicts: dict[tuple[int, JudgeProbe], Verdict] = {}
    stopped = None
    async with open_model(settings.judge, settings, concurrency=settings.concurrency) as model:
        judge = Budget(settings.budget).metered(model) if settings.budget else model

        async def ask(key: tuple[int, JudgeProbe]) -> None:
            example = examples[key[0]]
            verdicts[key] = await ask_judge(judge, example.rubric, _PROBES[key[1]](example.material))

        log.info(
            "Asking %s for %s on %s.",
            settings.judge,
            count(len(asks), "verdict"),
            count(len(examples), "example"),
        )
        try:
            await for_each(asks, ask, settings.concurrency)
        except OutageError as error:
            stopped = str(error)
    return Calibration(file, settings.judge, examples, len(found) - len(examples), asked, verdicts, stopped)


def export_examples(run_name: str | Path, path: Path, rubric: str | None = None) -> Export:
    """Write a new file of unlabelled examples."""
    rubric = (rubric or "").strip()
    lines = [_line(example) for example in examples_in(open_run([run_name]), rubric)]
    if not lines:
        why = "finished trial of a model" if rubric else "finished trial with a rubric"
        fix = "Export another run." if rubric else "Give one for its trials with --rubric TEXT."
        raise SetupError(f"The run {run_name} has no {why}. {fix}")
    try:
        with path.open("x", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.writelines(lines)
    except FileExistsError:
        raise SetupError(f"{path} exists, and may hold your labels. Name a new file.") from None
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    return Export(path, len(lines))


def _line(example: Example) -> str:
    return json.dumps(example.model_dump(exclude={"labelled_by"}), ensure_ascii=False) + "\n"
