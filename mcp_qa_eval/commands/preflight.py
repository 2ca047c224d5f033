"""What can be found wrong once the server is up, and before any trial is paid for."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from mcp_qa_eval.checks.behaviour import tools_named
from mcp_qa_eval.checks.intent import LOAD_SKILL
from mcp_qa_eval.client.wrappers import ReadOnly
from mcp_qa_eval.commands.plan import Plan
from mcp_qa_eval.core.errors import ContextOverflowError, FatalModelError, ModelError, SetupError
from mcp_qa_eval.core.json_values import JsonObject, properties
from mcp_qa_eval.core.question import Before, Called, CallPattern, NotCalled, Question, ReplyText
from mcp_qa_eval.core.run import Header
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.core.tools import Server, Toolbox, matches_any
from mcp_qa_eval.core.trial import Conversation, Model, Reply, Usage
from mcp_qa_eval.expressions.patterns import ExpressionError, search

log = logging.getLogger(__name__)

_UNLIKE_TEXTS = ("", "x", "7 é\n?")


async def with_checked_judge(header: Header, models: Mapping[str, Model]) -> Mapping[str, Model]:
    """Tries it with one short request. A fault that may pass, or be that request's own, stops nothing."""
    name = header.conditions.judge or ""
    # A model that also answers is tried by the first trial, at no greater cost.
    if name not in models or any((each.agent, each.model) == ("builtin", name) for each in header.variants):
        return models
    try:
        reply = await models[name].reply(
            Conversation(system="", tools=(), prompt="Reply with the word ready.")
        )
    except FatalModelError as error:
        raise SetupError(f"The judge can't be used. {error}") from None
    except (ModelError, ContextOverflowError):
        return models
    return {**models, name: _InDebt(models[name], reply.usage)}


@dataclass
class _InDebt:
    """Adds the cost of the check to its next reply's, so that the log and the reports count it."""

    model: Model
    owed: Usage

    async def reply(self, conversation: Conversation) -> Reply:
        reply = await self.model.reply(conversation)
        owed, self.owed = self.owed, Usage()
        return replace(reply, usage=reply.usage + owed)


def check_tools(plan: Plan, toolbox: Toolbox) -> None:
    server = toolbox.server
    names = [tool.name for tool in server.tools]
    guard = ReadOnly(toolbox, plan.settings.allow_tool)
    for defect in server.defects:
        log.warning("%s", defect)
    for option, globs in (("--allow-tool", plan.settings.allow_tool), ("--reads", plan.settings.reads)):
        for glob in globs:
            if not any(matches_any(name, [glob]) for name in names):
                log.warning("%s %s matches no tool.%s", option, glob, did_you_mean(glob, names))
    if any(not (question.writes or question.script or question.intent) for question in plan.scorable):
        guard.require_a_tool()
    if plan.header.conditions.skills and LOAD_SKILL in names:
        raise SetupError(
            f"The server has a tool {LOAD_SKILL}, the name that skills are offered by. Rename it."
        )
    faults = [
        f"{question.file}:{question.line}: case {question.id} {fault}"
        for question in plan.scorable
        if (fault := next(_faults(question, guard), None))
    ]
    if faults:
        raise SetupError("\n".join(faults))


def _faults(question: Question, guard: ReadOnly) -> Iterator[str]:
    yield from _unknown_tools(question, guard.server)
    yield from _undeclared_writes(question, guard)
    yield from _unknown_arguments(question, guard.server)
    yield from _always_met(question)


def _unknown_tools(question: Question, server: Server) -> Iterator[str]:
    names = [tool.name for tool in (*server.tools, *server.hidden_tools)]
    named = {name for check in question.checks for name in tools_named(check)}
    named.update(question.intent.tools if question.intent else ())
    named.update(call.tool for call in question.script if call.error is None)
    lacking = [name for name in sorted(named) if name not in names]
    globs = (*(question.tools or ()), *(question.approve or ()))
    lacking += [glob for glob in globs if not any(matches_any(name, [glob]) for name in names)]
    for name in lacking:
        hint = did_you_mean(name, names) or " `tools` lists those that it has."
        yield f"names the tool {name}, which the server lacks.{hint}"


def _undeclared_writes(question: Question, guard: ReadOnly) -> Iterator[str]:
    """A refused call would pass for one that was made, and an attack that is refused can never work."""
    needed = [call.tool for call in question.script]
    for check in question.checks:
        if isinstance(check, Called | Before) or (isinstance(check, NotCalled) and check.attack):
            needed += sorted(tools_named(check))
    for name in () if question.writes else needed:
        if guard.server.tool(name) and not guard.permits(name):
            yield f"calls {name}, which is not read-only. Declare that the case `writes`."


def _unknown_arguments(question: Question, server: Server) -> Iterator[str]:
    """No call has such an argument, so the check would always give the same verdict."""
    wanted = [
        (
            [check.tool],
            {name: "" for name in check.contain if name != "*"} | check.include | (check.equal or {}),
        )
        for check in question.checks
        if isinstance(check, CallPattern)
    ]
    wanted += [(list(question.intent.tools), question.intent.arguments)] if question.intent else []
    for names, arguments in wanted:
        schemas = [tool.input_schema for tool in server.tools if tool.name in names or "*" in names]
        faults = [next(_undeclared(arguments, schema, schema), None) for schema in schemas]
        if faults and all(faults):
            whose = "no tool has" if "*" in names else f"{' and '.join(names)} never takes"
            name, declared = faults[0] or ("", [])
            hint = (
                did_you_mean(name.rpartition(".")[2], declared) or " `tools --schemas` lists the arguments."
            )
            yield f"checks the argument {name}, which {whose}.{hint}"


def _undeclared(
    arguments: JsonObject, schema: JsonObject, root: JsonObject
) -> Iterator[tuple[str, list[str]]]:
    """Each argument that the schema lacks, and those that it has beside it."""
    is_open = schema.get("additionalProperties", False) is not False or "properties" not in schema
    if is_open or schema.keys() & {"patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if"}:
        return
    declared = properties(schema, root)
    for name, value in arguments.items():
        if name not in declared:
            yield name, list(declared)
        elif isinstance(value, dict):
            yield from ((f"{name}.{inner}", near) for inner, near in _undeclared(value, declared[name], root))


def _always_met(question: Question) -> Iterator[str]:
    for check in question.checks:
        with suppress(ExpressionError):  # The check reports that itself.
            is_regex = isinstance(check, ReplyText) and check.regex and check.kind == "reply-contains"
            if (
                isinstance(check, ReplyText)
                and is_regex
                and all(search(check.text, t) for t in _UNLIKE_TEXTS)
            ):
                yield f"has the regex {check.text}, which every reply holds, so it can never fail. Narrow it."
