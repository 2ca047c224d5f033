"""Has an agent rewrite the tools' descriptions, and measures whether that helps on questions it never saw."""

import logging
import math
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mcp_qa_eval.analysis.baselines import baseline_of
from mcp_qa_eval.analysis.comparison import compare_runs
from mcp_qa_eval.analysis.experiment import (
    FEWEST_QUESTIONS,
    FEWEST_REPEATS,
    Split,
    has_room,
    is_a_gain,
    repeats_needed,
    split,
    troubled,
    without_twins,
)
from mcp_qa_eval.authoring.describing import changes_by, write_descriptions
from mcp_qa_eval.client.overlay import Overlay, check_overlay_path, described, write_overlay
from mcp_qa_eval.commands.authors import cost_of, plan_author
from mcp_qa_eval.commands.plan import plan_run
from mcp_qa_eval.commands.run import Progress, run_plan
from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.commands.validate import read_one_file
from mcp_qa_eval.config.settings import DEFAULT_CONFIRM, Settings
from mcp_qa_eval.core.errors import OutageError, SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Gate
from mcp_qa_eval.core.text import count
from mcp_qa_eval.reports.authoring import spent
from mcp_qa_eval.reports.wording import dollars
from mcp_qa_eval.results.authoring import ImproveResult
from mcp_qa_eval.results.comparison import ToolChange
from mcp_qa_eval.results.run import Loss, RunResult
from mcp_qa_eval.runlog.storage import load_run, new_log_path
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.runner.servers import open_toolbox

log = logging.getLogger(__name__)

_REPEAT = 3
_FOR_RUN_ALONE = ("shard", "pin", "log", "resume", "replay", "each_defence")


class _Try(NamedTuple):
    overlay: Overlay
    result: RunResult

    @property
    def merit(self) -> tuple[float, ...]:
        return -len(_lost(self.result)), self.result.score or 0, -(self.result.mean_calls or 0)


def _lost(result: RunResult) -> tuple[Loss, ...]:
    return tuple(loss for gate in result.gates for loss in gate.lost)


class Improving:
    def __init__(
        self,
        name: str | Path,
        settings: Settings,
        *,
        rounds: int,
        write: Path | None,
        progress: Progress | None = None,
    ) -> None:
        """Raises `SetupError`."""
        file = read_one_file(name)
        self._target = one_target(settings, [file])
        defaults = {key: Settings.model_fields[key].default for key in _FOR_RUN_ALONE}
        repeat = settings.repeat if "repeat" in settings.model_fields_set else _REPEAT
        settings = settings.ungated().but(**defaults, repeat=repeat)
        self._author = plan_author(settings, self._target)
        self._plan = plan_run([file], settings.needing_a_model())
        self._questions = without_twins([each for each in self._plan.scorable if not each.script])
        self._more = f"Add some with: mcp-qa-eval draft {shlex.quote(file.name)} --count 10"
        if len(self._questions) < FEWEST_QUESTIONS:
            raise SetupError(
                f"{file.name} is too small to tell whether a change helps: it has "
                f"{count(len(self._questions), 'different question')} for a model, "
                f"and {FEWEST_QUESTIONS} are needed, since half are held out. {self._more}"
            )
        if write:
            check_overlay_path(write)
        self._rounds, self._write, self._progress = rounds, write, progress
        self._budget = Budget(settings.budget)
        self._logs: list[Path] = []
        self._parts = Split([], [])
        self._last_try: tuple[ToolChange, ...] = ()

    async def run(self) -> ImproveResult:
        try:
            result = await self._experiment()
        except OutageError as error:
            result = ImproveResult("incomplete", str(error), unjudged=self._last_try)
        return replace(
            result,
            tuned_on=tuple(each.id for each in self._parts.tuning),
            held_out=tuple(each.id for each in self._parts.held_out),
            logs=tuple(self._logs),
            cost=cost_of(self._budget),
        )

    async def _experiment(self) -> ImproveResult:
        repeat, size = self._plan.header.repeat, len(self._questions)
        log.info(
            "It takes %s to measure. If there is something to fix, up to %s for %s, "
            "and about %d for the verdict.",
            count(size * repeat, "trial"),
            self._rounds * math.ceil(size / 2) * repeat,
            count(self._rounds, "try", "tries"),
            size * max(repeat, FEWEST_REPEATS),
        )
        first = await self._measure("the original descriptions", self._questions, repeat)
        graded, in_trouble = [each for each in first.questions if each.share.total], troubled(first)
        if len(graded) < FEWEST_QUESTIONS:
            raise OutageError("Too many answers are stale or broken to tell. `verify` shows them.")
        if not in_trouble:
            in_form = " Some failed in form alone, which `report` shows, and no description cures."
            return ImproveResult(
                "nothing_to_fix",
                "No answer was wrong, and no call was wasted." + in_form * bool(first.failed),
            )
        if len(in_trouble) == 1:
            return ImproveResult(
                "no_gain",
                f"Only question {in_trouble[0].label} failed or wasted calls, so none could be held out "
                f"to test a fix. `report` shows its cause. {self._more}",
            )
        self._parts = split(graded, in_trouble)
        return await self._fix(first, self._parts)

    async def _fix(self, first: RunResult, parts: Split) -> ImproveResult:
        repeat = max(self._plan.header.repeat, repeats_needed(parts.held_out))
        self._estimate(
            first,
            self._rounds * len(parts.tuning) * self._plan.header.repeat + 2 * len(parts.held_out) * repeat,
        )
        tries = await self._tries(first, parts)
        if isinstance(tries, str):
            return ImproveResult("no_gain", tries)
        best, held_out = max(tries, key=lambda each: each.merit), [each.case for each in parts.held_out]
        # Afresh, since these questions were dealt by how they did, and bad luck would pass for a gain.
        before = await self._measure("the original on the held-out questions", held_out, repeat)
        after = await self._measure("the best try on them", held_out, repeat, best.overlay, before)
        comparison, lost = compare_runs(before.run, after.run), (*_lost(best.result), *_lost(after))
        if lost:
            return ImproveResult(
                "no_gain", f"The best try loses {count(len(lost), 'question')}.", None, comparison, lost
            )
        if not is_a_gain(comparison):
            return ImproveResult(
                "no_gain",
                "On the held-out questions, the best try gains no more than chance would.",
                None,
                comparison,
            )
        if self._write:
            write_overlay(best.overlay.over(self._plan.overlay), self._write)
        return ImproveResult(
            "improved",
            "The new descriptions help on questions that their writer never saw.",
            self._write,
            comparison,
        )

    async def _tries(self, first: RunResult, parts: Split) -> list[_Try] | str:
        """Or why there are none."""
        tries: list[_Try] = []
        settings, tuning = self._plan.settings, [each.case for each in parts.tuning]
        for number in range(1, self._rounds + 1):
            log.info("Writing try %d of at most %d.%s", number, self._rounds, spent(cost_of(self._budget)))
            last = tries[-1] if tries else None
            run, shown = (last.result.run, last.result.questions) if last else (first.run, parts.tuning)
            async with (
                self._author.open(self._budget) as author,
                open_toolbox(self._target, settings) as server,
            ):
                server = described(server, self._plan.overlay)
                overlay = await write_descriptions(
                    author,
                    server,
                    run,
                    shown,
                    [each.case for each in first.questions],
                    last.overlay if last else None,
                )
            if isinstance(overlay, str):
                return tries or overlay
            self._last_try = changes_by(overlay, server.server)
            if any(overlay == each.overlay for each in tries):
                break
            tries.append(
                _Try(
                    overlay,
                    await self._measure(f"try {number}", tuning, self._plan.header.repeat, overlay, first),
                )
            )
            if not has_room(tries[-1].result, first):
                break
        return tries

    def _estimate(self, first: RunResult, trials: int) -> None:
        cost, share = first.cost, trials / len(first.trials)
        price = (
            f"{dollars(cost.dollars * share)}" if cost.dollars else f"{round(cost.tokens * share):,} tokens"
        )
        about = f", which is about {price}" * bool(cost.tokens or cost.dollars)
        log.info("Up to %s more%s, and the writer's own conversations.", count(trials, "trial"), about)

    async def _measure(
        self,
        what: str,
        questions: Sequence[Question],
        repeat: int,
        overlay: Overlay | None = None,
        against: RunResult | None = None,
    ) -> RunResult:
        """An ordinary run. Raises `OutageError` unless every trial was graded."""
        log.info("Measuring %s.%s", what, spent(cost_of(self._budget)))
        gate = (
            Gate(baseline=baseline_of(against.variants[0]), max_drop=0, confirm=DEFAULT_CONFIRM)
            if against is not None
            else None
        )
        is_selection = self._plan.header.is_selection or bool(self._logs)
        plan = replace(
            self._plan,
            header=self._plan.header.but(
                questions=tuple(questions), repeat=repeat, gate=gate, is_selection=is_selection
            ),
            overlay=overlay.over(self._plan.overlay) if overlay else self._plan.overlay,
            log=new_log_path(),
            is_resumable=False,
        )
        result = await run_plan(plan, progress=self._progress, budget=self._budget)
        self._logs.append(plan.log)
        if result.verdict == "incomplete" and not result.run.stopped:  # One slip must not waste all the rest.
            result = await run_plan(
                replace(plan, resumed=load_run(plan.log)), progress=self._progress, budget=self._budget
            )
        if result.verdict == "incomplete" or (against is not None and (result.stale or result.broken)):
            reasons = (trial.reason for trial in result.trials if trial.outcome == "error")
            why = result.run.stopped or next(reasons, None) or "A pinned answer could not be verified."
            raise OutageError(f"Could not measure {what}, in {plan.log}. {why}")
        return result
