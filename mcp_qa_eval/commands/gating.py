"""Decides which gate holds a run: the one that it recorded, and what flags and the config add."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mcp_qa_eval.analysis.baselines import make_baseline, read_baseline
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.config.settings import DEFAULT_CONFIRM, NAMED_RUNS, GateSettings, flag_of
from mcp_qa_eval.core.baseline import Baseline, Contract
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Gate, Header
from mcp_qa_eval.core.trial import ListSizes
from mcp_qa_eval.proofs.sizes import sizes_in
from mcp_qa_eval.runlog.identity import merge
from mcp_qa_eval.runlog.storage import is_log, load_run, logs_in, recent_logs, recent_runs

log = logging.getLogger(__name__)

_STRICTER = {"min_score": max, "min_held_out": max, "max_drop": min, "max_growth": min}
_NEED_A_BASELINE = ("max_drop", "max_growth", "confirm")
_SOURCES = {"flag": "a flag", "shell": "a variable", ".env": ".env", "config": "the config"}


def gate_for(
    settings: GateSettings, recorded: Gate | None, own_logs: Sequence[Path], *, flags_loosen: bool = False
) -> Gate | None:
    """`own_logs` are the run's, which is never its own baseline."""
    limits = dict(recorded or ())
    if limits.get("baseline") is None:
        limits = {name: value for name, value in limits.items() if name not in _NEED_A_BASELINE}
    for name, given in settings.limits.items():
        own, is_flag = limits.get(name), settings.source(name) == "flag"
        if own is None or (is_flag and (flags_loosen or name == "confirm")):
            is_saved = name == "baseline" and given != "first"
            limits[name] = _open_baseline(given, own_logs) if is_saved else given
        elif name in _STRICTER and _STRICTER[name](own, given) == given:
            limits[name] = given
        elif given not in (own, "last") and not (name == "baseline" and _is_saved_as(own, given)):
            log.info(
                "The run keeps the %s that it recorded. Only that flag on `report` replaces it.",
                flag_of(name),
            )
    if limits.get("baseline") is not None:
        limits.setdefault("confirm", DEFAULT_CONFIRM)
    elif idle := next((name for name in _NEED_A_BASELINE if name in settings.limits), None):
        raise SetupError(f"{flag_of(idle)} is measured from a baseline. Give one with --baseline RUN.")
    return Gate(**limits) if limits else None


def _is_saved_as(baseline: object, name: str) -> bool:
    with suppress(SetupError):
        return baseline == _open_baseline(name, [])
    return False


def check_first(header: Header) -> None:
    if header.is_gated_on_first and len(header.variants) < 2:
        raise SetupError(
            "--baseline first holds later variants against the first, and there is only one. "
            "Give two, as in --image app:main --image app:branch."
        )
    if header.is_gated_on_first and header.is_shard:
        raise SetupError("--baseline first needs the whole run. Give it to `report`, with every shard's log.")


def without_model(settings: GateSettings, questions: Sequence[Question]) -> GateSettings:
    """No gate passes on a run with no model. One in the config is not meant for scripts, which need none."""
    only_scripts = all(question.script for question in questions if not question.unscorable)
    only_tools = settings.baseline if _holds_only_tools(settings.baseline) else None
    for name in settings.limits:
        if (not only_scripts or settings.source(name) == "flag") and not (name == "baseline" and only_tools):
            raise SetupError(
                f"{flag_of(name)} (from {_SOURCES[settings.source(name)]}) is a limit on a "
                "model's score, and no model takes part in this run. Drop it, and every case must pass. "
                "With no model, `verify` checks the pinned answers, and `lint --baseline` the tools."
            )
    return settings.ungated().but(baseline=only_tools)


def _holds_only_tools(name: str | None) -> bool:
    with suppress(SetupError):
        return name is not None and name not in NAMED_RUNS and not _open_baseline(name, []).questions
    return False


def saved_contract(settings: GateSettings) -> Contract | str | None:
    """The baseline's tools, or why it gives none. None if there is no baseline."""
    name = settings.baseline
    if name is None:
        return None
    try:
        if name == "first":
            raise SetupError("--baseline first is for a run of several variants. Name a saved baseline.")
        contract = _open_baseline(name, []).contract
    except SetupError as error:
        if name not in NAMED_RUNS or settings.source("baseline") == "flag":
            raise
        return str(error)  # The config's is meant for `run` too.
    return contract or f"The baseline holds no tools. Add them with `tools --save-baseline {name}`."


def earlier_sizes(target: str, baseline: str | None) -> ListSizes:
    """What the proofs' calls gave when they held: in the baseline, or else in this folder's recent runs."""
    sizes: ListSizes = {}
    for run in recent_runs():
        sizes = (
            sizes_in(*(each.verifications for each in run.header.variants if each.target == target)) | sizes
        )
    with suppress(SetupError):
        sizes |= _open_baseline(baseline, []).sizes if baseline and baseline not in NAMED_RUNS else {}
    return sizes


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
