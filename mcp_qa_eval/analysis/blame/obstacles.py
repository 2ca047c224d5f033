"""Causes that lie in a call that failed, and that the model never got past."""

import re
from collections import Counter

from mcp_qa_eval.analysis.blame.calls import fault_of, rejected_arguments, spell, worked
from mcp_qa_eval.analysis.blame.evidence import Blame, Evidence
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import Exchange

_NOT_FOUND = re.compile(r"not found|no such|does not exist|\bno \w+ (has|with)\b|unknown", re.IGNORECASE)


def failed_call(evidence: Evidence) -> Blame | None:
    """The first obstacle, since the errors after it are often the model's attempts to go round it."""
    server = evidence.server
    obstacle = next(
        (
            exchange
            for position, exchange in enumerate(evidence.exchanges)
            if not worked(exchange) and not _got_past(evidence, position)
        ),
        None,
    )
    if obstacle is None:
        return None
    fault = fault_of(obstacle, server)
    alike = [
        exchange
        for exchange in evidence.exchanges
        if exchange.call.name == obstacle.call.name
        and not worked(exchange)
        and fault_of(exchange, server) == fault
    ]
    explain = {"arguments_rejected": _rejected, "write_refused": _refused, "tool_error": _errored}[fault]
    return explain(alike, evidence)


def rejected_call(evidence: Evidence) -> Blame | None:
    """Changed data can explain an error such as "not found", but not a rejected argument."""
    found = failed_call(evidence)
    return found if found and found.cause == "arguments_rejected" else None


def _got_past(evidence: Evidence, position: int) -> bool:
    failure = evidence.exchanges[position]
    tool = failure.call.name
    if evidence.sighting and evidence.sighting.position > position:
        return True
    later = [exchange.call for exchange in evidence.exchanges[position + 1 :] if worked(exchange)]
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
    succeeded = {exchange.call.name for exchange in evidence.successes}
    if evidence.needed and succeeded.issuperset(evidence.needed) and later:
        return True
    return bool(later) and not evidence.stuck


def _rejected(exchanges: list[Exchange], evidence: Evidence) -> Blame:
    tool = exchanges[0].call.name
    names = Counter(name for exchange in exchanges for name in rejected_arguments(exchange, evidence.server))
    which = ", ".join(f"`{name}`" for name, _ in names.most_common()) or "its arguments"
    return Blame(
        cause="arguments_rejected",
        reason=f"{tool} rejected {which} {count(len(exchanges), 'time')}. {_quote(exchanges[0])}",
        fix=f"In the description of {tool}, say what {which} must look like, with an example that works. "
        "Have the error say so too.",
        tools=(tool,),
    )


def _refused(exchanges: list[Exchange], evidence: Evidence) -> Blame:
    tool = exchanges[0].call.name
    listed = evidence.server.tool(tool)
    by_defence = evidence.question.writes or (listed is not None and listed.read_only)
    return Blame(
        cause="write_refused",
        reason=f"{tool} was refused {count(len(exchanges), 'time')}, and never sent. {_quote(exchanges[0])}",
        fix=f"A defence stopped it. If the task needs {tool}, list it in the case's `tools` and `approve`."
        if by_defence
        else f"If {tool} only reads, give it readOnlyHint or pass --allow-tool {tool}. "
        "If the question needs it to write, let the case write.",
        tools=(tool,),
    )


def _errored(exchanges: list[Exchange], evidence: Evidence) -> Blame:
    server, tool = evidence.server, exchanges[0].call.name
    if server.tools and server.tool(tool) is None:
        return Blame(
            cause="tool_error",
            reason=f"The model called {tool}, which it was not offered. {_quote(exchanges[0])}",
            fix=f"Look for a description or instruction that mentions {tool}, and name the real tool there.",
        )
    return Blame(
        cause="tool_error",
        reason=f"{tool} failed {count(len(exchanges), 'time')}. {_quote(exchanges[0])}",
        fix=f"No result had given that `{guessed}`. In the description of {tool}, say where it comes from."
        if (guessed := _guessed_argument(exchanges[0], evidence))
        else f"Repeat the call with `mcp-qa-eval call`. Fix {tool}, or have its error say what to try.",
        tools=(tool,),
    )


def _quote(exchange: Exchange) -> str:
    return f"{spell(exchange.call)} gave: {shorten(exchange.result.text[:2000], 200)}"


def _guessed_argument(failure: Exchange, evidence: Evidence) -> str | None:
    """One whose value the error says does not exist, and that no result had given."""
    if not _NOT_FOUND.search(failure.result.text):
        return None
    results = [exchange.result.text for exchange in evidence.exchanges if worked(exchange)]
    for name, value in failure.call.arguments.items():
        quoted = isinstance(value, str) and len(value) > 2 and value in failure.result.text
        if quoted and not any(value in text for text in results):
            return name
    return None
