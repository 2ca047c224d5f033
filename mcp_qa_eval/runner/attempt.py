"""Makes and grades one trial."""

from dataclasses import dataclass
from functools import cached_property

from mcp_qa_eval.agent import answer_by_proof, converse, follow_script, system_for
from mcp_qa_eval.agent.defences import DATA_NOTICE, Approver, defend
from mcp_qa_eval.agent.skills import WithSkills, offers_skills, skill_loader, with_skill_loaded
from mcp_qa_eval.checks import grade, regrade_answer
from mcp_qa_eval.core.case import State
from mcp_qa_eval.core.conversation import Conversation, Model
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header, Variant
from mcp_qa_eval.core.tools import Tool, Toolbox
from mcp_qa_eval.core.trial import ERROR_ENDINGS, GradedTrial, Trial, TrialKey
from mcp_qa_eval.proofs import derive
from mcp_qa_eval.runner.lender import Lender
from mcp_qa_eval.runner.replay import Recordings
from mcp_qa_eval.toolbox import Capped, ReadOnly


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
