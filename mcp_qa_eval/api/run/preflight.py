"""Holds the questions against the server's tools, before any money is spent."""

import logging

from mcp_qa_eval.api.run.plan import Plan
from mcp_qa_eval.checks.behaviour import tools_named
from mcp_qa_eval.checks.intent import LOAD_SKILL
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.toolbox import ReadOnly
from mcp_qa_eval.toolbox.read_only import matches_any

log = logging.getLogger(__name__)


def check_tools(plan: Plan, toolbox: Toolbox) -> None:
    names = [tool.name for tool in toolbox.server.tools]
    guard = ReadOnly(toolbox, plan.settings.allow_tool)
    for defect in toolbox.server.defects:
        log.warning("%s", defect)
    for glob in plan.settings.allow_tool:
        if not any(matches_any(name, [glob]) for name in names):
            log.warning("--allow-tool %s matches no tool.%s", glob, did_you_mean(glob, names))
    if any(not (question.writes or question.script or question.intent) for question in plan.scorable):
        guard.require_a_tool()
    if plan.conditions.skills and LOAD_SKILL in names:
        raise SetupError(
            f"The server has a tool {LOAD_SKILL}, the name that skills are offered by. Rename it."
        )
    faults = [
        f"{question.file}:{question.line}: case {question.id} {fault}"
        for question in plan.scorable
        if (fault := _unknown_tool(question, names) or _undeclared_write(question, guard))
    ]
    if faults:
        raise SetupError("\n".join(faults))


def _unknown_tool(question: Question, names: list[str]) -> str | None:
    named = {name for check in question.checks for name in tools_named(check)}
    named.update(question.intent.tools if question.intent else ())
    named.update(call.tool for call in question.script if call.error is None)
    lacking = [name for name in sorted(named) if name not in names]
    globs = (*(question.tools or ()), *(question.approve or ()))
    lacking += [glob for glob in globs if not any(matches_any(name, [glob]) for name in names)]
    if not lacking:
        return None
    hint = did_you_mean(lacking[0], names) or " `tools` lists those that it has."
    return f"names the tool {lacking[0]}, which the server lacks.{hint}"


def _undeclared_write(question: Question, guard: ReadOnly) -> str | None:
    for call in () if question.writes else question.script:
        if guard.server.tool(call.tool) and not guard.permits(call.tool):
            return f"calls {call.tool}, which is not read-only. Declare that the case `writes`."
    return None
