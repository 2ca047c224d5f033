"""Makes and grades the planned trials."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

from mcp_qa_eval.agents.defences import DATA_NOTICE, Approver, defend
from mcp_qa_eval.agents.loop import converse, system_for
from mcp_qa_eval.agents.skills import WithSkills, offers_skills, skill_loader, with_skill_loaded
from mcp_qa_eval.agents.without_model import answer_by_proof, follow_script
from mcp_qa_eval.checks.grading import grade, regrade_answer
from mcp_qa_eval.client.wrappers import Capped, ReadOnly
from mcp_qa_eval.core.concurrency import for_each
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.question import Question, State
from mcp_qa_eval.core.run import Header, Run, Variant
from mcp_qa_eval.core.tools import Tool, Toolbox
from mcp_qa_eval.core.trial import ERROR_ENDINGS, Conversation, GradedTrial, Model, Trial, TrialKey
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.runlog.identity import meaning, surface
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.runner.servers import Lender

log = logging.getLogger(__name__)


def _as_put(question: Question) -> str:
    """A new pinned answer changes nothing that the model sees, so its trial can be graded anew."""
    return meaning(question, "file", "id", "named", "category", "expected", "match", "proof")


def _as_set_up(variant: Variant) -> object:
    return variant.model, variant.defences, surface(variant.server)


class Recordings:
    def __init__(self, earlier: Run, header: Header) -> None:
        self._earlier = earlier
        questions = {_as_put(question): n for n, question in enumerate(earlier.header.questions)}
        self._questions = [questions.get(_as_put(question)) for question in header.questions]
        variants = {_as_set_up(variant): n for n, variant in enumerate(earlier.header.variants)}
        comparable = earlier.header.conditions == header.conditions
        self._variants = [variants.get(_as_set_up(v)) if comparable else None for v in header.variants]
        if all(variant is None for variant in self._variants):
            log.warning(
                "Nothing in %s can be reused: the model, its settings or the tools differ.", earlier.path
            )

    async def reuse(self, key: TrialKey, toolbox: Toolbox) -> GradedTrial | None:
        question, variant = self._questions[key.question], self._variants[key.variant]
        if question is None or variant is None:
            return None
        recorded = self._earlier.trial(TrialKey(question, variant, key.repeat))
        if recorded is None or recorded.outcome == "error" or recorded.trial.states:
            return None
        sent = [made for made in recorded.trial.exchanges if made.sent]
        if any((tool := toolbox.server.tool(made.call.name)) and not tool.read_only for made in sent):
            return None
        for made in sent:
            result = await toolbox.call(made.call)
            if (result.text, result.images, result.is_error) != (
                made.result.text,
                made.result.images,
                made.result.is_error,
            ):
                return None
        verdicts = tuple(verdict.but(usage=None) for verdict in recorded.verdicts)
        return GradedTrial(key=key, trial=recorded.trial.but(reused=True), verdicts=verdicts)


@dataclass(frozen=True)
class Bench:
    """The live parts of one variant."""

    header: Header
    variant: Variant
    lender: Lender
    model: Model | None
    judge: Model | None = None
    recordings: Recordings | None = None
    ask_user: Approver | None = None

    async def attempt(self, key: TrialKey) -> GradedTrial:
        question = self.header.questions[key.question]
        try:
            async with self.lender.lend(question) as toolbox:
                if reused := await self._reuse(key, question, toolbox):
                    return regrade_answer(question, reused, self.header.match)
                trial = await _with_states(await self._try(question, toolbox), question, toolbox)
        except ServerError as error:
            trial = Trial(ending="server_error", detail=str(error))
        verdicts = await grade(
            question, trial, match=self.header.match, judge=self.judge, server=self.variant.server
        )
        return GradedTrial(key=key, trial=trial, verdicts=verdicts)

    async def _reuse(self, key: TrialKey, question: Question, toolbox: Toolbox) -> GradedTrial | None:
        if self.recordings is None or self.model is None or question.script:
            return None
        return await self.recordings.reuse(key, self._guarded(question, toolbox))

    async def _try(self, question: Question, toolbox: Toolbox) -> Trial:
        if question.script:
            return await follow_script(question.script, toolbox)
        if self.model is None:
            assert question.proof, "without a model, a question with no proof is unscorable"
            return await answer_by_proof(question.proof, toolbox)
        max_steps = question.max_steps or self.header.conditions.max_steps
        return await converse(
            self._opening(question), self.model, self._guarded(question, toolbox), max_steps
        )

    def _opening(self, question: Question) -> Conversation:
        system = self._system
        for skill in self.header.conditions.skills:
            if skill.name == question.skill:
                system = with_skill_loaded(system, skill)
        tools = self._tools_and_skills if offers_skills(question) else self.variant.server.tools
        return Conversation(system, tools, question.prompt)

    @cached_property
    def _tools_and_skills(self) -> tuple[Tool, ...]:
        return (*self.variant.server.tools, skill_loader(self.header.conditions.skills))

    @cached_property
    def _system(self) -> str:
        notice = f"\n\n{DATA_NOTICE}" if "mark-data" in self.variant.defences else ""
        return system_for(self.header.conditions.system_prompt + notice, self.variant.server.instructions)

    def _guarded(self, question: Question, toolbox: Toolbox) -> Toolbox:
        conditions = self.header.conditions
        defended = defend(
            Capped(toolbox, conditions.max_result_chars), question, self.variant.defences, self.ask_user
        )
        # Outermost, so that nobody is asked to approve a call that would be refused anyway.
        permitted = ReadOnly(defended, ("*",) if question.writes else conditions.allow_tools)
        return WithSkills(permitted, conditions.skills) if offers_skills(question) else permitted


async def _with_states(trial: Trial, question: Question, toolbox: Toolbox) -> Trial:
    """Read what the `state` checks need, while the trial's server is still there."""
    proofs = {n: check.proof for n, check in enumerate(question.checks) if isinstance(check, State)}
    if not proofs or trial.ending in ERROR_ENDINGS:
        return trial
    return trial.but(states={n: await derive(proof, toolbox) for n, proof in proofs.items()})


async def run_trials(
    keys: Sequence[TrialKey],
    benches: Sequence[Bench],
    record: Callable[[GradedTrial], None],
    *,
    concurrency: int,
    budget: Budget | None,
) -> None:
    """Raises an `OutageError` when going on is pointless: a fatal model error, the budget, a full disk."""

    async def run_one(key: TrialKey) -> None:
        async with budget.admission() if budget else nullcontext():
            record(await benches[key.variant].attempt(key))

    def runs_alone(key: TrialKey) -> bool:
        bench = benches[key.variant]
        return bench.lender.disturbs_others(bench.header.questions[key.question])

    # Writes to a shared server come last, so that they can't spoil the answers to the reads.
    await for_each((key for key in keys if not runs_alone(key)), run_one, concurrency)
    await for_each(filter(runs_alone, keys), run_one, 1)
