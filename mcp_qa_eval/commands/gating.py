"""Decides which gate holds a run: the one that it recorded, and what flags and the config add."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mcp_qa_eval.analysis.gates import make_baseline, read_baseline
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.config.settings import GateSettings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Baseline, Gate
from mcp_qa_eval.runlog.identity import merge
from mcp_qa_eval.runlog.storage import is_log, load_run, logs_in, recent_logs

log = logging.getLogger(__name__)

_STRICTER = {"min_score": max, "min_held_out": max, "max_drop": min}
_SOURCES = {"flag": "a flag", "shell": "a variable", ".env": ".env", "config": "the config"}


def gate_for(
    settings: GateSettings, recorded: Gate | None, own_logs: Sequence[Path], *, flags_loosen: bool = False
) -> Gate | None:
    """`own_logs` are the run's, which is never its own baseline."""
    limits = dict(recorded or ())
    if limits.get("baseline") is None:
        limits.pop("max_drop", None)
    for name, given in settings.limits.items():
        own, option = limits.get(name), "--" + name.replace("_", "-")
        if own is None or (flags_loosen and settings.source(name) == "flag"):
            limits[name] = _open_baseline(given, own_logs) if name == "baseline" else given
        elif name != "baseline" and _STRICTER[name](own, given) == given:
            limits[name] = given
        elif name != "baseline" or given != "last":
            log.info("The run keeps the %s that it recorded. Only that flag on `report` replaces it.", option)
    if settings.max_drop is not None and limits.get("baseline") is None:
        raise SetupError("--max-drop is measured from a baseline. Give one with --baseline RUN.")
    return Gate(**limits) if limits else None


def without_model(settings: GateSettings, questions: Sequence[Question]) -> GateSettings:
    """No gate passes on a run with no model. One in the config is not meant for scripts, which need none."""
    only_scripts = all(question.script for question in questions if not question.unscorable)
    for name in settings.limits:
        if not only_scripts or settings.source(name) == "flag":
            raise SetupError(
                f"--{name.replace('_', '-')} (from {_SOURCES[settings.source(name)]}) is a limit on a "
                "model's score, and no model takes part in this run. Drop it, and every case must pass. "
                "`verify` checks the pinned answers with no model."
            )
    return settings.ungated()


def _open_baseline(name: str, own_logs: Sequence[Path]) -> Baseline:
    own = {path.resolve() for path in own_logs}
    if name == "last":
        return _last_accepted(own)
    path = Path(name)
    if not (path.is_dir() or is_log(path)):
        return read_baseline(path)
    logs = logs_in([path])
    if any(each.resolve() in own for each in logs):
        raise SetupError(f"{name} is this very run, which can't be its own baseline. Name an earlier one.")
    return make_baseline(merge([load_run(each) for each in logs]))


def _last_accepted(own: set[Path]) -> Baseline:
    """If a run that failed its gate counted, running twice would turn any drop into a pass."""
    found = None
    for path in recent_logs():
        with suppress(SetupError):  # It is gone, or can't be a baseline.
            if path.resolve() in own:
                continue
            run = load_run(path)
            # A quick look at one question must not displace the last whole run.
            if run.header.is_selection and found:
                continue
            if run.header.gate is None or summarise(run).verdict == "pass":
                found = path, make_baseline(run)
                if not run.header.is_selection:
                    break
    if found is None:
        raise SetupError(
            "There is no last run in this folder that can be a baseline: an earlier, whole run of a model "
            "that did not fail its gate. Make one without --baseline, or name a log or a saved baseline."
        )
    log.info("The baseline is %s.", found[0])
    return found[1]
