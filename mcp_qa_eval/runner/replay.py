"""Reuses an earlier run's trials for as long as nothing that the model saw has changed."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import anyio

from mcp_qa_eval.core.concurrency import for_each
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header, Run
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import GradedTrial, Trial, TrialKey
from mcp_qa_eval.core.variables import Variables, filled, names_in, unfilled
from mcp_qa_eval.proofs.derivation import ReadError
from mcp_qa_eval.proofs.replaying import SECONDS_APART, Replayed, answer_of, replay, saw_the_same, values_at
from mcp_qa_eval.runlog.identity import FOR_REPLAY, RunIdentity, question_digest
from mcp_qa_eval.runner.servers import ServerPool

log = logging.getLogger(__name__)

Guard = Callable[[TrialKey, Toolbox], Toolbox]
"""Gives a server as that trial's agent would see it."""


class ReplayCache:
    def __init__(self, earlier: Run, header: Header) -> None:
        self._earlier = earlier
        self._header = header
        positions = {_as_asked(question): n for n, question in enumerate(earlier.header.questions)}
        self._questions = [positions.get(_as_asked(question)) for question in header.questions]
        self._variants = [self._same_variant(RunIdentity(header, [each])) for each in header.variants]
        if all(variant is None for variant in self._variants):
            log.warning(
                "Nothing in %s can be reused: the model, its settings or the tools differ.", earlier.path
            )

    def _same_variant(self, identity: RunIdentity) -> int | None:
        header = self._earlier.header
        for position, variant in enumerate(header.variants):
            if not identity.differences(RunIdentity(header, [variant]), FOR_REPLAY):
                return position
        return None

    async def reusable(
        self, keys: Sequence[TrialKey], pool: ServerPool, guard: Guard, concurrency: int
    ) -> list[TrialKey]:
        """Which of these trials, all on the pool's target, would see what they saw before."""
        same: list[TrialKey] = []
        in_doubt: dict[TrialKey, list[Replayed]] = {}

        async def on_this_start(key: TrialKey) -> None:
            toolbox = guard(key, pool.shared)
            if (recorded := self.trial(key)) and _only_reads(recorded.trial, toolbox):
                with suppress(ServerError, ReadError, RecursionError):
                    moving = self._moving(key, recorded.trial)
                    if await _is_identical(recorded.trial, toolbox, moving):
                        same.append(key)
                    else:
                        in_doubt[key] = await replay(recorded.trial, toolbox, moving, with_failures=True)

        async def on_another(server: Toolbox, key: TrialKey) -> None:
            recorded = self.trial(key)
            assert recorded, "it was replayed once"
            moving = self._moving(key, recorded.trial)
            answer = answer_of(self._header.questions[key.question], recorded.trial, moving)
            with suppress(ServerError, ReadError, RecursionError):
                again = await replay(recorded.trial, guard(key, server), moving, with_failures=True)
                seen_on = self._earlier.header.started.date()
                if saw_the_same(answer, in_doubt[key], again, pool.target.lock_ignore, seen_on):
                    same.append(key)

        await for_each(keys, on_this_start, concurrency)
        if in_doubt:
            await anyio.sleep(SECONDS_APART)
            try:
                async with pool.another() as server:
                    await for_each(in_doubt, partial(on_another, server), concurrency)
            except ServerError as error:
                log.warning("A second start would show what varies by itself, but failed: %s", error.cause)
        return sorted(same)

    def trial(self, key: TrialKey) -> GradedTrial | None:
        """The earlier run's, as this run would log it."""
        question, variant = self._questions[key.question], self._variants[key.variant]
        if question is None or variant is None:
            return None
        recorded = self._earlier.trial(TrialKey(question, variant, key.repeat))
        if recorded is None or recorded.outcome == "error" or recorded.trial.states or recorded.trial.live:
            return None
        then, now = self._earlier.header.variants[variant], self._header.variants[key.variant]
        names = names_in(self._header.questions[key.question])
        if any(then.variables.get(name) != now.variables.get(name) for name in names):
            return None
        variables = now.variables | {
            name: value
            for name, value in recorded.trial.variables.items()
            if then.variables.get(name) == now.variables.get(name)
        }
        verdicts = tuple(verdict.but(usage=None) for verdict in recorded.verdicts)
        trial = recorded.trial.but(reused=True, variables=variables)
        return GradedTrial(key=key, trial=trial, verdicts=verdicts)

    def _moving(self, key: TrialKey, trial: Trial) -> dict[str, str]:
        """The trial's variables that hold its start's `{scratch}`."""
        return dict(trial.variables.items() - self._header.variants[key.variant].variables.items())


def _only_reads(trial: Trial, toolbox: Toolbox) -> bool:
    tools = (toolbox.server.tool(made.call.name) for made in trial.exchanges if made.sent)
    return all(tool is None or tool.read_only for tool in tools)


async def _is_identical(trial: Trial, toolbox: Toolbox, moving: Variables) -> bool:
    def at_this_start(value: Any) -> Any:
        return filled(unfilled(value, moving), values_at(toolbox, moving))

    for made in trial.exchanges:
        if made.sent:
            call = made.call.but(arguments=at_this_start(made.call.arguments))
            now, then = await toolbox.call(call), made.result
            if (now.text, now.images, now.is_error) != (at_this_start(then.text), then.images, then.is_error):
                return False
    return True


def _as_asked(question: Question) -> str:
    """A new pinned answer changes nothing that the model sees, so its trial can be graded anew."""
    return question_digest(question, "file", "id", "named", "category", "expected", "match", "proof")
