"""Decides, before anything starts, what a run will ask and of whom."""

import logging
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import get_args

from mcp_qa_eval import __version__
from mcp_qa_eval.agents.loop import SYSTEM_PROMPT
from mcp_qa_eval.agents.programs.base import Program
from mcp_qa_eval.agents.skills import offers_skills
from mcp_qa_eval.analysis.baselines import check_baseline
from mcp_qa_eval.client.overlay import Overlay, load_descriptions
from mcp_qa_eval.commands.agents import ADD_A_MODEL, make_programs, models_for, named_agents, with_concurrency
from mcp_qa_eval.commands.gating import check_first, gate_for, without_model
from mcp_qa_eval.commands.validate import fingerprint, mark_unfilled, select_questions
from mcp_qa_eval.commands.verify import Locks, load_locks
from mcp_qa_eval.config.settings import GateSettings, Settings
from mcp_qa_eval.core.baseline import Baseline
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import read_text
from mcp_qa_eval.core.question import Question, QuestionFile, Rubric, Skill
from mcp_qa_eval.core.run import AgentKind, Conditions, Defence, Header, Variant
from mcp_qa_eval.core.secrets import redact, secret_in
from mcp_qa_eval.core.text import count, did_you_mean
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.variables import without_secrets
from mcp_qa_eval.models.api_model import require_price
from mcp_qa_eval.models.routes import has_credentials
from mcp_qa_eval.proofs.lockfile import check_lock_path
from mcp_qa_eval.runlog.storage import LoggedRun, check_log_path, find_log, load_run, new_log_path
from mcp_qa_eval.suite.skills import read_skills
from mcp_qa_eval.targets.choose import choose_targets

log = logging.getLogger(__name__)

_Answerer = tuple[AgentKind, str | None]
"""An agent, and its model."""


@dataclass(frozen=True)
class Plan:
    settings: Settings
    files: Sequence[QuestionFile]
    targets: Sequence[Target]
    header: Header
    """Complete but for what only the servers can tell: each variant's tools and verifications."""
    programs: Mapping[str, Program]
    """Of the outside agents, by name."""
    locks: Locks
    overlay: Overlay | None
    log: Path
    resumed: LoggedRun | None
    replayed: LoggedRun | None
    is_resumable: bool = True
    """Its command takes --resume."""

    @property
    def scorable(self) -> list[Question]:
        return [question for question in self.header.questions if not question.unscorable]

    @property
    def paid_models(self) -> list[str]:
        """Those whose API we call ourselves."""
        models = [variant.model for variant in self.header.variants if not variant.is_outside]
        return list(dict.fromkeys(filter(None, [*models, self.header.conditions.judge])))


def plan_run(files: Sequence[QuestionFile], settings: Settings) -> Plan:
    """Raises `SetupError` for whatever can be found wrong without a server or a model."""
    questions = select_questions(files, settings.only)
    asked = {(question.file, question.id) for question in questions}
    left_out = [q for file in files for q in file.questions if (q.file, q.id) not in asked]
    targets = choose_targets(settings, files)
    questions = mark_unfilled(list(map(_unless_secret, questions)), *(each.variables for each in targets))
    _require_scorable(questions)
    limits: GateSettings = settings
    answerers = _choose_answerers(questions, settings)
    programs = make_programs([agent for agent, _ in answerers], settings, targets) if answerers else {}
    settings = with_concurrency(settings, programs)
    if answerers:
        questions = among_skills(questions, files)
        conditions = _conditions(settings, questions, files)
    else:
        limits = without_model(settings, questions)
        questions = _for_proofs(questions)
        _require_scorable(questions)
        conditions = Conditions(judge=_judge(settings, questions))
    resumed = load_run(find_log(settings.resume)) if settings.resume else None
    conditions = _as_begun(conditions, resumed.header.conditions) if resumed else conditions
    gate = gate_for(limits, resumed.header.gate, [resumed.path]) if resumed else gate_for(limits, None, [])
    header = Header(
        version=__version__,
        started=datetime.now(UTC),
        questions=tuple(questions),
        sources={file.name: fingerprint(file.path) for file in files if file.path.is_file()},
        variants=tuple(_variants(answerers, targets, settings)),
        conditions=conditions,
        match=settings.default_match,
        repeat=settings.repeat,
        shard=settings.shard,
        gate=gate,
        is_selection=any(not question.script for question in left_out),
    )
    header.check_size()
    plan = Plan(
        settings=settings,
        files=files,
        targets=targets,
        header=header,
        programs=programs,
        locks={} if settings.no_verify and not settings.pin else load_locks(files),
        overlay=load_descriptions(settings.describe) if settings.describe else None,
        log=resumed.path if resumed else settings.log or new_log_path(),
        resumed=resumed,
        replayed=load_run(find_log(settings.replay)) if settings.replay else None,
    )
    _check_writes(plan)
    _check_models(plan)
    check_first(header)
    if gate and isinstance(gate.baseline, Baseline):
        check_baseline(gate.baseline, questions)
    if settings.pin and len(targets) > 1:
        raise SetupError("--pin keeps the evidence of one server. Give one target.")
    if settings.log and settings.log.resolve() != plan.log.resolve():
        raise SetupError(f"--resume adds to {plan.log}, but --log names {settings.log}. Drop --log.")
    check_log_path(plan.log)
    for file in files if settings.pin else ():
        check_lock_path(file.path)
    return plan


def _check_models(plan: Plan) -> None:
    for model in plan.paid_models if plan.settings.budget else ():
        require_price(model, plan.settings)
    answering = dict.fromkeys(variant.model for variant in plan.header.variants)
    for own_judge in filter(plan.header.conditions.is_the_judge, answering):
        log.warning("%s is its own judge, and may favour its answers. Prefer another --judge.", own_judge)


def _require_scorable(questions: Sequence[Question]) -> None:
    if all(question.unscorable for question in questions):
        why = f" The first is unscorable: {questions[0].unscorable}." if questions else ""
        raise SetupError(f"There is nothing to score in {count(len(questions), 'question')}.{why}")


def _choose_answerers(questions: Sequence[Question], settings: Settings) -> list[_Answerer]:
    """None if the proofs answer."""
    agents = named_agents(settings)
    asked = [question for question in questions if not question.unscorable and not question.script]
    if settings.no_model or not asked:
        return []
    if agents or settings.model or has_credentials(settings):
        return [(agent, model) for agent in agents or ["builtin"] for model in models_for(agent, settings)]
    if not any(question.proof for question in asked):
        raise SetupError(f"There are no model credentials, and no proofs to answer by. {ADD_A_MODEL}.")
    # A missing key must never turn a build green.
    uncovered = sum(not _proof_covers(question) for question in asked)
    reasons = {
        "a gate is set": settings.limits,
        "CI is set": os.environ.get("CI"),
        f"no proof covers all of {count(uncovered, 'question')}": uncovered,
    }
    if why := next((reason for reason, applies in reasons.items() if applies), None):
        raise SetupError(
            f"There are no model credentials, and {why}. {ADD_A_MODEL}; "
            "or pass --no-model to answer by the proofs alone."
        )
    log.info(
        "No model credentials were found, so the proofs answer and no model takes part. %s.", ADD_A_MODEL
    )
    return []


def _proof_covers(question: Question) -> bool:
    """A proof derives the answer, and can't stand in for what a model would do."""
    asks_more = question.checks or question.intent or question.skill or question.writes
    return bool(question.proof and question.has_answer and not asks_more)


def _for_proofs(questions: Sequence[Question]) -> list[Question]:
    def for_proof(question: Question) -> Question:
        if question.unscorable or question.script:
            return question
        if question.proof is None or not question.has_answer:
            return question.but(unscorable="it has no proof, and no model takes part")
        return question.but(checks=(), writes=False, intent=None, skill=None)

    planned = [for_proof(question) for question in questions]
    if dropped := sum(old.checks != new.checks for old, new in zip(questions, planned, strict=True)):
        log.warning("With no model, the checks of %s are not applied.", count(dropped, "question"))
    return planned


def _unless_secret(question: Question) -> Question:
    if secret := secret_in(question.expected or ""):
        return question.but(unscorable=f"its answer holds {secret}, which no agent is shown")
    return question


def _variants(
    answerers: Sequence[_Answerer], targets: Sequence[Target], settings: Settings
) -> Iterator[Variant]:
    """Each is named by what differs between them."""
    defence_sets = _defence_sets(settings) if answerers else [()]
    answering: Sequence[_Answerer] = answerers or [("proof", None)]
    command = settings.agent_command or ""
    for (agent, model), target, defences in product(answering, targets, defence_sets):
        parts = (
            (agent, len({agent for agent, _ in answering})),
            (model, len(set(settings.model))),
            (target.name, len(targets)),
            (" + ".join(defences) or "no defence", len(defence_sets)),
        )
        name = ", ".join(part for part, choices in parts if part and choices > 1)
        yield Variant(
            name=name or {"builtin": model, "proof": "no model"}.get(agent) or agent,
            model=model,
            agent=agent,
            agent_command=redact(command if isinstance(command, str) else shlex.join(command))
            if agent == "command"
            else None,
            target=target.name,
            address=target.address,
            variables=without_secrets(target.variables),
            defences=defences,
            server=Server(),
        )


def _defence_sets(settings: Settings) -> list[tuple[Defence, ...]]:
    every: tuple[Defence, ...] = get_args(Defence)
    chosen = tuple(defence for defence in every if defence in settings.defence)
    if not settings.each_defence:
        return [chosen]
    return [(), *((defence,) for defence in chosen or every)]


def _judge(settings: Settings, questions: Sequence[Question]) -> str | None:
    judged = [q for q in questions if not q.unscorable and any(isinstance(c, Rubric) for c in q.checks)]
    if judged and not settings.judge:
        raise SetupError(
            f"{judged[0].file}: case {judged[0].id} has a rubric. Name its judge with --judge MODEL."
        )
    if settings.judge and not judged:
        log.warning("No question has a rubric, so --judge has nothing to grade.")
    return settings.judge if judged else None


def _conditions(
    settings: Settings, questions: Sequence[Question], files: Sequence[QuestionFile]
) -> Conditions:
    system_prompt = read_text(settings.system_prompt).strip() if settings.system_prompt else SYSTEM_PROMPT
    if "<response>" not in system_prompt.lower():
        system_prompt = f"{system_prompt}\n\n{SYSTEM_PROMPT}".strip()
    return Conditions(
        system_prompt=system_prompt,
        effort=settings.effort,
        max_steps=settings.max_steps,
        max_tokens=settings.max_tokens,
        max_result_chars=settings.max_result_chars,
        allow_tools=tuple(sorted(settings.allow_tool)),
        judge=_judge(settings, questions),
        skills=skills_for(questions, files, settings.skills),
    )


def _as_begun(now: Conditions, then: Conditions) -> Conditions:
    """A run is finished with the wording of our own prompt that it began with."""
    opening = SYSTEM_PROMPT.partition("\n")[0]
    own, ours = now.system_prompt.removesuffix(SYSTEM_PROMPT), now.system_prompt.endswith(SYSTEM_PROMPT)
    is_reworded = ours and then.system_prompt.startswith(own + opening)
    return now.but(system_prompt=then.system_prompt) if is_reworded else now


def _check_writes(plan: Plan) -> None:
    writing = sum(question.writes for question in plan.scorable)
    if plan.settings.allow_writes and not writing:
        log.warning("--allow-writes is for cases that declare `writes`, and none does. See --allow-tool.")
    for target in plan.targets:
        if not writing or target.throwaway:
            continue
        cases = count(writing, "case writes", "cases write")
        if not plan.settings.allow_writes:
            raise SetupError(
                f"{cases}, and {target.name} is not a throwaway server. "
                "Use a container that can't write to the host, or pass --allow-writes to change its data."
            )
        log.warning("%s to %s, one at a time. State carries over from trial to trial.", cases, target.name)


def _named(question: Question) -> tuple[str, ...]:
    return (*filter(None, [question.skill]), *(question.intent.skills if question.intent else ()))


def among_skills(questions: Sequence[Question], files: Sequence[QuestionFile]) -> list[Question]:
    """A negative control names no skill, but tests nothing unless it is offered those of its file."""
    about_skills = {q.file for file in files for q in file.questions if q.intent and q.intent.skills}
    return [
        q.but(intent=q.intent.but(among_skills=True)) if q.intent and q.file in about_skills else q
        for q in questions
    ]


def skills_for(
    questions: Sequence[Question], files: Sequence[QuestionFile], folder: Path | None
) -> tuple[Skill, ...]:
    """From `folder`, or else from `skills/` beside the first file that names one."""
    naming = [question for question in questions if _named(question) or offers_skills(question)]
    if not naming:
        return ()
    if folder is None:
        folder = next(file.path.parent for file in files if file.name == naming[0].file) / "skills"
        if not folder.is_dir():
            raise SetupError(f"{naming[0].file} names skills. Say where they are with --skills FOLDER.")
    skills = read_skills(folder)
    known = [skill.name for skill in skills]
    for question in naming:
        for name in _named(question):
            if name not in known:
                raise SetupError(
                    f"{question.file}:{question.line}: {folder} has no skill {name}."
                    + (did_you_mean(name, known) or f" It has: {', '.join(known)}.")
                )
            if question.intent and name in question.intent.skills and not skills[known.index(name)].offered:
                raise SetupError(
                    f"{question.file}:{question.line}: no model can choose {name}, which sets "
                    "disable-model-invocation. Remove that, or load it with the case's `skill`."
                )
    return skills
