"""The live reads behind a first question."""

from collections.abc import Sequence
from itertools import islice

from mcp_qa_eval.api.init.question import Draft, drafts
from mcp_qa_eval.audit.arguments import plain_arguments
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.secrets import is_secret_name
from mcp_qa_eval.core.text import did_you_mean, shorten
from mcp_qa_eval.core.tools import Server, Tool, Toolbox, ToolCall
from mcp_qa_eval.proofs import derive
from mcp_qa_eval.proofs.locks.evidence import words_of

_MOST_CALLS = 16
_ENOUGH_TOOLS = 3
_DRAFTS_PER_CALL = 6
_LOOKUPS = frozenset({"list", "get", "current", "whoami", "search"})
_SEARCH_TEXT = ("query", "q", "search", "keyword", "keywords", "term")
_SEARCHES = 8
_NAME_ONE = "Name a read with --tool NAME --arguments '{\"id\": 1}'."


async def draft_questions(toolbox: Toolbox, tool: str | None, arguments: JsonObject | None) -> list[Draft]:
    """The best first."""
    found: list[Draft] = []
    faults = []
    outage = None
    for call in _calls(toolbox.server, tool, arguments):
        try:
            result = await toolbox.call(call)
        except ServerError as error:
            outage = error
            break
        fit = [] if result.is_error else drafts(call, result.data)
        found += sorted(fit, key=lambda draft: draft.rank)[:_DRAFTS_PER_CALL]
        fault = f"failed: {shorten(result.text, 200)}" if result.is_error else "gave no short, lasting value"
        faults.append(f"\n  {call.name} {fault}")
        if len({draft.call.name for draft in found}) == _ENOUGH_TOOLS:
            break
    if not found:
        raise outage or SetupError(f"No read gave anything to ask about. {_NAME_ONE}{''.join(faults)}")
    return sorted(found, key=lambda draft: draft.rank)


async def first_that_holds(candidates: Sequence[Draft], toolbox: Toolbox) -> Draft:
    for draft in candidates:
        if (await derive(draft.proof, toolbox)).value == draft.answer:
            return draft
    # A proof keeps an outage to itself, so this call is what raises one.
    await toolbox.call(candidates[0].call)
    tools = ", ".join(dict.fromkeys(draft.call.name for draft in candidates))
    raise SetupError(
        f"No value of {tools} was the same in two reads, so none can be pinned. "
        f"Seed the server with fixed data. Or: {_NAME_ONE}"
    )


def _calls(server: Server, chosen: str | None, arguments: JsonObject | None) -> list[ToolCall]:
    tools = [tool for tool in server.tools if not tool.synthetic]
    if not tools:
        raise SetupError("The server lists no tools, so there is nothing to ask about.")
    names = [tool.name for tool in tools]
    if chosen is not None:
        if chosen not in names:
            raise SetupError(f"The server has no tool {chosen}.{did_you_mean(chosen, names)}")
        tools = [tool for tool in tools if tool.name == chosen]
    reads = [tool for tool in tools if tool.read_only]
    if not reads:
        which = f"{chosen} is not" if chosen else "No tool is"
        raise SetupError(
            f"{which} marked read-only, and only a read is safe to call. Give the tools that only read "
            "the annotation readOnlyHint: true, or name them, as in --reads 'get_*' --reads 'list_*'. "
            f"The tools are: {shorten(', '.join(names), 400)}"
        )
    calls = [
        ToolCall(name=tool.name, arguments=sent)
        for tool in reads
        if chosen or not _may_give_secrets(tool.name)
        for sent in (_ways_to_call(tool) if arguments is None else [arguments])
    ]
    if not calls:
        listing = shorten(", ".join(tool.name for tool in reads), 400)
        raise SetupError(f"No read can be called without arguments. {_NAME_ONE} The reads are: {listing}")
    calls.sort(key=lambda call: (_LOOKUPS.isdisjoint(words_of(call.name)), len(call.arguments)))
    return calls[:_MOST_CALLS]


def _ways_to_call(tool: Tool) -> list[JsonObject]:
    """A search is tried with a few words of its own name and description."""
    if (plain := plain_arguments(tool)) is not None:
        return [plain]
    words = [
        word for word in words_of(f"{tool.name} {tool.description}") if word[4:] and word not in _LOOKUPS
    ]
    ways = (plain_arguments(tool, dict.fromkeys(_SEARCH_TEXT, word)) for word in dict.fromkeys(words))
    return list(islice(filter(None, ways), _SEARCHES))


def _may_give_secrets(tool: str) -> bool:
    """The answer goes into a file that gets committed. `auth_get_current_user` gives none."""
    words = [word for word in words_of(tool) if word != "auth"]
    return any(is_secret_name(word) or word in ("env", "environment", "keys") for word in words)
