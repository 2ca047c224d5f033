"""Why a call failed, and whether the model ever got past that."""

import json
import re
from collections import Counter
from typing import Literal

from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.analysis.manual import Manual
from mcp_qa_eval.analysis.messages import is_a_breakage, opening, quoted
from mcp_qa_eval.analysis.wording import is_asked
from mcp_qa_eval.core.json_values import properties, required
from mcp_qa_eval.core.spans import answer_spans
from mcp_qa_eval.core.text import count, words_of
from mcp_qa_eval.core.tools import Exchange, Server, ToolCall
from mcp_qa_eval.results.questions import AtFault

Fault = Literal["write_refused", "arguments_rejected", "tool_error"]

_INVALID_PARAMS = -32602
_NOT_THE_ARGUMENTS = re.compile(
    r"unknown tool|no such tool|unauthori[sz]ed|unauthenticated|forbidden|permission denied|timed out"
    r"|internal (?:server )?error|traceback|panic|invalid (?:access |api )?(?:token|key|credential|memory)"
    r"|authentication|codec|output (?:schema|validation)",
    re.IGNORECASE,
)
_THE_ARGUMENTS = re.compile(
    r"invalid|validation|not (?:a )?valid|malformed|required|must (?:be|have|match)|should be|\bexpected\b"
    r"|bad[ _]?request|\b4(?:00|22)\b|(?:unknown|unexpected|unrecogni[sz]ed|unsupported|missing) "
    r"(?:\w+ )?(?:arg|param|field|propert|key|identifier|operator|filter)|not of type|not one of|not allowed"
    r"|syntax error|(?:failed to|cannot|could not) (?:parse|compile|understand)|undeclared reference"
    r"|out of range|understood|recogni[sz]ed|\bbad\b(?! gateway)|ambiguous|unable to parse|usage:",
    re.IGNORECASE,
)
_OBJECTED_TO = re.compile(r"\b(?:unsupported|unrecogni[sz]ed|illegal|bad|wrong) \W?(\w+)", re.IGNORECASE)
_NOT_THERE = re.compile(
    r"not found|not exist|\bno such\b|^no |(?:cannot|could not) find|unavailable|locked|connect|denied",
    re.IGNORECASE,
)
_SAYS_HOW = re.compile(
    r"\b(?:must|should) (?:be|match|have|look|start)|\bexpected\b|\bone of\b|\b(?:use|pass|call with)\b"
    r"|\be\.g\.|YYYY|\bat most\b|did you mean|\b(?:valid|allowed|supported|available) \w+(?: are|:)",
    re.IGNORECASE,
)
_NOT_FOUND = re.compile(
    r"not[ _]?found|no such|does not exist|\bno \w+ (has|with)\b|unknown (?!error)", re.IGNORECASE
)


def fault_of(exchange: Exchange, server: Server) -> Fault:
    """Why a call that did not work failed."""
    call, result = exchange.call, exchange.result
    if server.lacks(call.name) and not result.refused:
        return "tool_error"
    if call.malformed is not None:
        return "arguments_rejected"
    if result.refused:
        return "write_refused"
    message = opening(result)
    if _NOT_THE_ARGUMENTS.search(message):
        return "tool_error"
    rejected = result.error_code == _INVALID_PARAMS or _THE_ARGUMENTS.search(message)
    return "arguments_rejected" if rejected or _objects_to_a_value(call, message) else "tool_error"


def _objects_to_a_value(call: ToolCall, message: str) -> bool:
    """Servers word their objections in many ways, but most quote the value, or name the argument."""
    values = (value for value in call.arguments.values() if isinstance(value, str) and value)
    quoted = any(repr(value) in message or json.dumps(value) in message for value in values)
    named = {_plain(name) for name in _OBJECTED_TO.findall(message)} & set(map(_plain, call.arguments))
    return (quoted or bool(named)) and not _NOT_THERE.search(message)


def rejected_arguments(exchange: Exchange, server: Server) -> tuple[str, ...]:
    """The arguments, sent or required, that the error names; failing that, the only one that was sent."""
    sent = tuple(exchange.call.arguments)
    tool = server.tool(exchange.call.name)
    known = dict.fromkeys([*sent, *(required(tool.input_schema) if tool else ())])
    message = opening(exchange.result)
    words = {_plain(word) for word in re.findall(r"[\w-]+", message)}
    return tuple(name for name in known if _plain(name) in words) or (sent if len(sent) == 1 else ())


def _plain(name: str) -> str:
    return re.sub("[_-]", "", name).lower()


def failed_call(evidence: Evidence) -> Blame | None:
    """Blame the first failure that the model did not recover from. Later errors often follow from it."""
    obstacles = (
        exchange
        for position, exchange in enumerate(evidence.exchanges)
        if not exchange.succeeded and not _got_past(evidence, position)
    )
    obstacle = next(obstacles, None)
    return blame_failure(obstacle, evidence) if obstacle else None


def blame_failure(obstacle: Exchange, evidence: Evidence) -> Blame:
    server = evidence.server
    fault = fault_of(obstacle, server)
    alike = [
        exchange
        for exchange in evidence.exchanges
        if exchange.call.name == obstacle.call.name
        and not exchange.succeeded
        and fault_of(exchange, server) == fault
    ]
    if fault == "tool_error" and _was_wrongly_asked(obstacle, evidence):
        fault = "arguments_rejected"
    explain = {"arguments_rejected": _rejected, "write_refused": _refused, "tool_error": _errored}[fault]
    return explain(alike, evidence)


def _was_wrongly_asked(failure: Exchange, evidence: Evidence) -> bool:
    """The good path asks in another way, or no result had named what was not found."""
    waypoints = evidence.path.waypoints if evidence.path else ()
    good = [each.arguments for each in waypoints if each.tool == failure.call.name]
    message = opening(failure.result)
    if is_a_breakage(failure.result) or _NOT_THE_ARGUMENTS.search(message):
        return False
    return bool(
        (good and failure.call.arguments not in good)
        or (_NOT_FOUND.search(message) and _guess(failure, evidence))
    )


def rejected_call(evidence: Evidence) -> Blame | None:
    """Changed data can explain an error such as "not found", but not a rejected argument."""
    found = failed_call(evidence)
    return found if found and found.cause == "arguments_rejected" else None


def _got_past(evidence: Evidence, position: int) -> bool:
    failure = evidence.exchanges[position]
    tool = failure.call.name
    if evidence.sighting and evidence.sighting.position > position:
        return True
    later = [exchange.call for exchange in evidence.exchanges[position + 1 :] if exchange.succeeded]
    retries = [call for call in later if call.name == tool]
    if retries:
        # Leaving out the argument that it could not get right is no recovery, if it then found nothing.
        dropped = set(rejected_arguments(failure, evidence.server)) & set(failure.call.arguments)
        return not (
            evidence.stuck
            and fault_of(failure, evidence.server) == "arguments_rejected"
            and all(dropped - set(call.arguments) for call in retries)
        )
    if tool in evidence.needed or (failure.result.refused and evidence.question.writes):
        return False
    # Reads alone can answer, or did.
    if failure.result.refused and (evidence.needed or (evidence.given and _writes(tool, evidence.server))):
        return True
    succeeded = {exchange.call.name for exchange in evidence.successes}
    if evidence.needed and succeeded.issuperset(evidence.needed) and later:
        return True
    return bool(later) and not evidence.stuck


def _rejected(exchanges: list[Exchange], evidence: Evidence) -> Blame:
    tool = exchanges[0].call.name
    names = Counter(name for exchange in exchanges for name in rejected_arguments(exchange, evidence.server))
    which = ", ".join(f"`{name}`" for name, _ in names.most_common()) or "its arguments"
    was_told = all(
        _breaks_the_schema(each.call, evidence.server) or _SAYS_HOW.search(opening(each.result))
        for each in exchanges
    )
    guessed = _guess(exchanges[0], evidence)
    is_for_an_id = guessed and Manual(evidence.server, tool).takes_an_id(guessed)
    is_missing = fault_of(exchanges[0], evidence.server) == "tool_error" and _NOT_FOUND.search(
        opening(exchanges[0].result)
    )
    return Blame(
        cause="arguments_rejected",
        at_fault="model" if was_told or is_for_an_id else "unknown" if is_missing else "server",
        reason=f"{tool} rejected {which} {count(len(exchanges), 'time')}. {quoted(exchanges[0])}",
        fix=f"No result had given that `{guessed}`. In the description of {tool}, say where it comes from."
        if is_for_an_id or (guessed and is_missing)
        else f"In the description of {tool}, say what {which} must look like, with an example that works. "
        "Have the error say so too.",
        tools=(tool,),
    )


def _breaks_the_schema(call: ToolCall, server: Server) -> bool:
    """In a way that the schema plainly forbids."""
    tool = server.tool(call.name)
    schema = tool.input_schema if tool else {}
    choices = {
        name: each["enum"] for name, each in properties(schema).items() if isinstance(each.get("enum"), list)
    }
    return (
        call.malformed is not None
        or not call.arguments.keys() >= set(required(schema))
        or not call.arguments.keys() <= (properties(schema) or call.arguments).keys()
        or any(value not in choices[name] for name, value in call.arguments.items() if name in choices)
    )


def _writes(name: str, server: Server) -> bool:
    """By its own word. A tool with no hint may well only read."""
    tool = server.tool(name)
    hints = (tool.annotations if tool else None) or {}
    return hints.get("readOnlyHint") is False or bool(hints.get("destructiveHint"))


def _refused(exchanges: list[Exchange], evidence: Evidence) -> Blame:
    tool = exchanges[0].call.name
    listed = evidence.server.tool(tool)
    by_defence = evidence.question.writes or (listed is not None and listed.read_only)
    at_fault: AtFault
    if by_defence:
        at_fault = "question"
        fix = f"A defence stopped it. If the task needs {tool}, list it in the case's `tools` and `approve`."
    elif _writes(tool, evidence.server):
        at_fault, fix = "model", None
    else:
        at_fault = "unknown"
        fix = f"If {tool} only reads, give it readOnlyHint or pass --reads {tool}."
    if not (by_defence or evidence.question.expected):
        fix = f"{fix or ''} If the task needs {tool} to write, let the case write.".strip()
    return Blame(
        cause="write_refused",
        at_fault=at_fault,
        reason=f"{tool} was refused {count(len(exchanges), 'time')}, and never sent. {quoted(exchanges[0])}",
        fix=fix,
        tools=(tool,),
    )


def _errored(exchanges: list[Exchange], evidence: Evidence) -> Blame:
    server, tool = evidence.server, exchanges[0].call.name
    if server.lacks(tool):
        return Blame(
            cause="tool_error",
            at_fault="model",
            reason=f"The model called {tool}, which it was not offered. {quoted(exchanges[0])}",
            fix=f"Look for a description or instruction that mentions {tool}, and name the real tool there.",
        )
    return Blame(
        cause="tool_error",
        at_fault="server",
        reason=f"{tool} failed {count(len(exchanges), 'time')}. {quoted(exchanges[0])}",
        fix=f"Repeat the call with `mcp-qa-eval call`. Fix {tool}, or have its error say what to try.",
        tools=(tool,),
    )


def _guess(failure: Exchange, evidence: Evidence) -> str | None:
    """The argument that the error is about, if it holds a name, or an id that no result had given."""
    said, named = opening(failure.result), rejected_arguments(failure, evidence.server)
    if evidence.server.lacks(failure.call.name):
        return None
    for name, value in failure.call.arguments.items():
        if not (isinstance(value, str) and (name in named or value in said)):
            continue
        # It may be the right code, in a form that nothing had shown.
        if any(map(str.isdigit, value)) and (
            "id" not in words_of(name) or is_asked(value, evidence.question.prompt)
        ):
            continue
        if " " in value or not any(answer_spans(value, each.result.text) for each in evidence.successes):
            return name
    return None
