"""Makes a few reads in search of a first question, and picks one that holds at a second start."""

from collections.abc import Sequence

from mcp_qa_eval.authoring.first_arguments import LOOKUPS, Arguments
from mcp_qa_eval.authoring.first_values import EMPTY_RANK, GOOD_RANK, Candidate, candidates
from mcp_qa_eval.core.credentials import is_secret_name
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.core.json_values import JsonObject, required
from mcp_qa_eval.core.text import did_you_mean, shorten, words_of
from mcp_qa_eval.core.tools import Server, Tool, Toolbox, ToolCall, ToolOutageError
from mcp_qa_eval.core.variables import filled, unfilled
from mcp_qa_eval.lint.contract import may_write
from mcp_qa_eval.proofs.derivation import derive

_MOST_CALLS = 24
_ENOUGH_TOOLS = 3
_CANDIDATES_PER_CALL = 6
_NAME_ONE = "Name a read with --tool NAME --arguments '{\"id\": 1}'."


async def find_candidates(
    toolbox: Toolbox, known: Arguments, chosen: str | None, arguments: JsonObject | None
) -> list[Candidate]:
    """The best first. With a `chosen` tool, other reads are made only to find its arguments."""
    variables = toolbox.server.variables
    reads = _reads(toolbox.server, chosen)
    waiting = [tool for tool in reads if tool.name == chosen or arguments is None]
    made: list[ToolCall] = []
    found: list[Candidate] = []
    faults: dict[str, str] = {}
    outage = None
    while waiting and len(made) < _MOST_CALLS and not _is_enough(found):
        if not (step := _next_call(waiting, known, made, chosen, arguments)):
            break
        tool, call = step
        made.append(call)
        try:
            result = await toolbox.call(call.but(arguments=filled(call.arguments, variables)))
        except ServerError as error:
            outage = error
            if not isinstance(error, ToolOutageError):
                break
            waiting.remove(tool)  # The server is up, and its other tools may work.
            continue
        if result.failed:
            faults[tool.name] = f"failed: {shorten(result.text, 200)}"
            continue
        faults[tool.name] = "gave no short, lasting value"
        known.learn(tool, unfilled(result.data, variables))
        # A variable's value may differ at the next start.
        fit = [
            each for each in candidates(call, result.data) if unfilled(each.answer, variables) == each.answer
        ]
        if chosen in (None, tool.name):
            found += fit[:_CANDIDATES_PER_CALL]
        if fit and fit[0].rank < EMPTY_RANK:
            waiting = [] if tool.name == chosen else [other for other in waiting if other is not tool]
    if not found:
        raise outage or _nothing_to_ask(reads, chosen, faults)
    return sorted(found, key=lambda each: each.rank)


def _nothing_to_ask(reads: Sequence[Tool], chosen: str | None, faults: dict[str, str]) -> SetupError:
    if not faults or (chosen and chosen not in faults):
        names = shorten(", ".join(tool.name for tool in reads), 400)
        return SetupError(
            f"Found no arguments for {chosen or 'any read'}. {_NAME_ONE} The reads are: {names}"
        )
    listing = "".join(f"\n  {name} {fault}" for name, fault in faults.items())
    return SetupError(f"No read gave anything to ask about. {_NAME_ONE}{listing}")


async def first_that_holds(found: Sequence[Candidate], toolbox: Toolbox) -> Candidate:
    for candidate in found:
        if (await derive(candidate.proof, toolbox)).value == candidate.answer:
            return candidate
    tools = ", ".join(dict.fromkeys(candidate.call.name for candidate in found))
    raise SetupError(
        f"No value of {tools} was the same in two reads, so none can be pinned. "
        f"Seed the server with fixed data. Or: {_NAME_ONE}"
    )


def _is_enough(found: Sequence[Candidate]) -> bool:
    tools = {each.call.name for each in found}
    return len(tools) >= _ENOUGH_TOOLS and any(each.rank <= GOOD_RANK for each in found)


def _next_call(
    tools: Sequence[Tool],
    known: Arguments,
    made: Sequence[ToolCall],
    chosen: str | None,
    arguments: JsonObject | None,
) -> tuple[Tool, ToolCall] | None:
    """Every tool gets one try before any gets another."""
    names = [call.name for call in made]
    for tool in sorted(tools, key=lambda tool: (tool.name != chosen, names.count(tool.name))):
        for sent in known.ways_to_call(tool) if arguments is None else [arguments]:
            if (call := ToolCall(name=tool.name, arguments=sent)) not in made:
                return tool, call
    return None


def _reads(server: Server, chosen: str | None) -> list[Tool]:
    """Those that are safe to call, the likeliest first."""
    tools = server.own_tools
    if not tools:
        raise SetupError("The server lists no tools, so there is nothing to ask about.")
    names = [tool.name for tool in tools]
    if chosen is not None and chosen not in names:
        raise SetupError(f"The server has no tool {chosen}.{did_you_mean(chosen, names)}")
    if not any(tool.read_only and chosen in (None, tool.name) for tool in tools):
        which = f"{chosen} is not" if chosen else "No tool is"
        raise SetupError(
            f"{which} marked read-only, and only a read is safe to call. Give the tools that only read "
            "the annotation readOnlyHint: true, or name them, as in --reads 'get_*' --reads 'list_*'. "
            f"The tools are: {shorten(', '.join(names), 400)}"
        )
    reads = [tool for tool in tools if tool.read_only]
    safe = [
        tool for tool in reads if tool.name == chosen or not (may_write(tool) or _may_give_secrets(tool.name))
    ]
    if not safe:
        listing = shorten(", ".join(tool.name for tool in reads), 400)
        raise SetupError(f"Every read may write or give a secret. {_NAME_ONE} The reads are: {listing}")
    return sorted(
        safe, key=lambda tool: (LOOKUPS.isdisjoint(words_of(tool.name)), len(required(tool.input_schema)))
    )


def _may_give_secrets(tool: str) -> bool:
    """The answer goes into a file that gets committed. `auth_get_current_user` gives none."""
    words = [word for word in words_of(tool) if word != "auth"]
    return any(is_secret_name(word) or word in ("env", "environment", "keys") for word in words)
