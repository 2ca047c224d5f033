"""Makes and grades the planned trials."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from mcp_qa_eval.agents.defences import DATA_NOTICE, Approver, defend
from mcp_qa_eval.agents.loop import ToolLoop
from mcp_qa_eval.agents.skills import WithSkills, loaded_skill, offers_skills
from mcp_qa_eval.agents.without_model import ProofAgent, ScriptAgent
from mcp_qa_eval.checks.grading import grade, judge_trial, regrade_answer, unjudged
from mcp_qa_eval.client.wrappers import Capped, ReadOnly
from mcp_qa_eval.core.concurrency import for_each
from mcp_qa_eval.core.errors import OutageError, ServerError
from mcp_qa_eval.core.question import Proof, Question, State
from mcp_qa_eval.core.run import Header, Run, Variant
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import ERROR_ENDINGS, Agent, Derivation, GradedTrial, Model, Task, Trial, TrialKey
from mcp_qa_eval.core.variables import fill, without_secrets
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.proofs.verification import live_answer
from mcp_qa_eval.runner.budget import Budget
from mcp_qa_eval.runner.replay import ReplayCache
from mcp_qa_eval.runner.servers import ServerPool


@dataclass(frozen=True)
class Runner:
    header: Header
    pools: Mapping[str, ServerPool]
    """By the target's name."""
    models: Mapping[str, Model]
    """By name. The judge is among them."""
    outside: Mapping[int, Agent]
    """By the variant's position."""
    resumed: Run | None = None
    ask_user: Approver | None = None

    def metered(self, budget: Budget) -> "Runner":
        return replace(
            self,
            models={name: budget.metered(model) for name, model in self.models.items()},
            outside={position: budget.charging(agent) for position, agent in self.outside.items()},
        )

    async def run(
        self,
        keys: Sequence[TrialKey],
        record: Callable[[GradedTrial], None],
        *,
        concurrency: int,
        budget: Budget | None,
    ) -> None:
        """Raises an `OutageError` if going on is pointless: a fatal model error, the budget, a full disk."""

        stops: list[OutageError] = []

        async def run_one(key: TrialKey) -> None:
            async with budget.admission() if budget else nullcontext():
                if stops:
                    return
                question = self.header.questions[key.question]
                graded = self._awaiting_judge(key) or await self._trial(key)
                try:
                    if unjudged(question, graded):
                        judge = self.models[self.header.conditions.judge or ""]
                        async for judged in judge_trial(
                            fill(question, graded.trial.variables), graded, judge
                        ):
                            graded = judged
                except OutageError as error:
                    stops.append(error)  # The trials under way are half paid for, so they may finish.
                finally:
                    record(graded)

        def runs_alone(key: TrialKey) -> bool:
            pool = self.pools[self.header.variants[key.variant].target]
            return pool.must_run_alone(self.header.questions[key.question])

        # Writes to a shared server come last, so that they can't spoil the answers to the reads.
        await for_each((key for key in keys if not runs_alone(key)), run_one, concurrency)
        await for_each(filter(runs_alone, keys), run_one, 1)
        if stops:
            raise stops[0]

    async def reuse(
        self, keys: Sequence[TrialKey], record: Callable[[GradedTrial], None], earlier: Run, concurrency: int
    ) -> list[TrialKey]:
        """Record the trials that the earlier run can stand in for. Returns the others."""
        questions, variants, cache = (
            self.header.questions,
            self.header.variants,
            ReplayCache(earlier, self.header),
        )

        def guard(key: TrialKey, server: Toolbox) -> Toolbox:
            return self._guarded(questions[key.question], variants[key.variant], server)

        asked = [
            key for key in keys if variants[key.variant].uses_model and not questions[key.question].script
        ]
        reused = set()
        for target, pool in self.pools.items():
            own = [key for key in asked if variants[key.variant].target == target]
            for graded in filter(None, map(cache.trial, await cache.reusable(own, pool, guard, concurrency))):
                record(regrade_answer(questions[graded.key.question], graded, self.header.match))
                reused.add(graded.key)
        return [key for key in keys if key not in reused]

    async def confirm(
        self,
        keys: Sequence[TrialKey],
        record: Callable[[GradedTrial], None],
        *,
        concurrency: int,
        budget: Budget | None,
    ) -> None:
        """These confirmations, then the next of each that fails: one pass shows a question to be flaky."""
        most = self.header.gate.confirm if self.header.gate else 0
        following: list[TrialKey] = []

        def record_and_follow(graded: GradedTrial) -> None:
            record(graded)
            if graded.outcome == "fail" and graded.key.confirmation < most:
                following.append(graded.key.confirming(graded.key.confirmation + 1))

        while keys:
            await self.run(keys, record_and_follow, concurrency=concurrency, budget=budget)
            keys, following = following, []

    def _awaiting_judge(self, key: TrialKey) -> GradedTrial | None:
        """A trial of the resumed run that lacks only the judge's verdicts."""
        graded = self.resumed.trial(key) if self.resumed else None
        if graded is None:
            return None
        errors = sum(verdict.outcome == "error" for verdict in graded.verdicts)
        return graded if 0 < len(unjudged(self.header.questions[key.question], graded)) == errors else None

    async def _trial(self, key: TrialKey) -> GradedTrial:
        """Graded by all but the judge."""
        header = self.header
        question, variant = header.questions[key.question], header.variants[key.variant]
        variables = variant.variables
        try:
            async with self.pools[variant.target].acquire(question) as server:
                variables = without_secrets(server.server.variables)
                trial = await self._attempt(key, fill(question, variables), server)
        except ServerError as error:
            trial = Trial(ending="server_error", detail=str(error))
        trial = trial.but(variables=variables)
        verdicts = grade(fill(question, variables), trial, match=header.match, server=variant.server)
        return GradedTrial(key=key, trial=trial, verdicts=verdicts)

    async def _attempt(self, key: TrialKey, question: Question, server: Toolbox) -> Trial:
        proof = question.proof if question.live else None
        live = [await live_answer(proof, server)] if proof else []
        if live and live[0].error:
            return Trial(ending="proof_error", detail=f"Its proof gave no answer: {live[0].error}")
        agent, toolbox = self._agent(key, question, server)
        trial = await agent.attempt(self._task(question, self.header.variants[key.variant]), toolbox)
        if proof and trial.ending == "finished":
            try:
                live.append(await live_answer(proof, server))
            except ServerError as error:  # The trial is paid for, and may pass by the first value.
                live.append(Derivation(error=str(error)))
        return await _with_states(trial.but(live=tuple(live)), question, server)

    def _agent(self, key: TrialKey, question: Question, server: Toolbox) -> tuple[Agent, Toolbox]:
        """Who attempts the question, and with what. Only an agent that is being measured is guarded."""
        variant = self.header.variants[key.variant]
        if question.script:
            return ScriptAgent(question.script), server
        if not variant.uses_model:
            assert question.proof, "the plan marks a question with no proof as unscorable"
            return ProofAgent(question.proof), server
        agent = self.outside[key.variant] if variant.is_outside else ToolLoop(self.models[variant.model_name])
        return agent, self._guarded(question, variant, server)

    def _guarded(self, question: Question, variant: Variant, server: Toolbox) -> Toolbox:
        conditions = self.header.conditions
        # How a client treats a large result is part of what is measured.
        capped = server if variant.is_outside else Capped(server, conditions.max_result_chars)
        defended = defend(capped, question, variant.defences, self.ask_user)
        # Outermost, so that nobody is asked to approve a call that would be refused anyway.
        permitted = ReadOnly(defended, ("*",) if question.writes else conditions.allow_tools)
        return WithSkills(permitted, conditions.skills) if offers_skills(question) else permitted

    def _task(self, question: Question, variant: Variant) -> Task:
        conditions = self.header.conditions
        system = [conditions.system_prompt]
        system += [DATA_NOTICE] if "mark-data" in variant.defences else []
        system += [loaded_skill(skill) for skill in conditions.skills if skill.name == question.skill]
        max_steps = question.max_steps or (None if variant.is_outside else conditions.max_steps)
        return Task(question.prompt, "\n\n".join(system), max_steps)


async def _with_states(trial: Trial, question: Question, toolbox: Toolbox) -> Trial:
    """Read what the `state` checks need, while the trial's server is still there."""
    proofs = {n: check.proof for n, check in enumerate(question.checks) if isinstance(check, State)}
    if not proofs or trial.ending in ERROR_ENDINGS:
        return trial
    return trial.but(states={n: await _state(proof, toolbox) for n, proof in proofs.items()})


async def _state(proof: Proof, toolbox: Toolbox) -> Derivation:
    """An outage fails only this check, so that the trial, which was paid for, is still logged."""
    try:
        return await derive(proof, toolbox)
    except ServerError as error:
        return Derivation(error=str(error))
