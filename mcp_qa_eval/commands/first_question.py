"""Makes a few reads, and turns their results into a first question."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mcp_qa_eval.core.credentials import is_secret_name
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Call, Proof
from mcp_qa_eval.core.secrets import REDACTED
from mcp_qa_eval.core.text import did_you_mean, shorten, words_of
from mcp_qa_eval.core.tools import Server, Tool, Toolbox, ToolCall, ToolOutageError
from mcp_qa_eval.expressions.functions import as_text
from mcp_qa_eval.lint.arguments import sample_arguments
from mcp_qa_eval.lint.contract import may_write
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.proofs.volatility import may_not_last

_NAMING = frozenset({"name", "username", "title", "subject", "label", "filename", "login", "city"})
_PAGING = frozenset({"next", "cursor", "more"})
_DEEPEST = 4
_MOST_ITEMS = 5

_MOST_CALLS = 16
_ENOUGH_TOOLS = 3
_DRAFTS_PER_CALL = 6
_LOOKUPS = frozenset({"list", "get", "current", "whoami", "search"})
_SEARCH_TEXT = ("query", "q", "search", "keyword", "keywords", "term")
_SEARCHES = 8
_NAME_ONE = "Name a read with --tool NAME --arguments '{\"id\": 1}'."


@dataclass(frozen=True)
class Draft:
    call: ToolCall
    asks: str
    answer: str
    derive: str
    rank: int
    """Lower is better: a name says more than a number, which a model may hit by chance."""

    @property
    def prompt(self) -> str:
        sent = f" with {json.dumps(self.call.arguments, ensure_ascii=False)}" if self.call.arguments else ""
        return f"Call {self.call.name}{sent}. {self.asks} Give the value alone."

    @property
    def proof(self) -> Proof:
        step = Call(tool=self.call.name, name="result", arguments=self.call.arguments)
        return Proof(steps=(step,), derive=self.derive)


def drafts(call: ToolCall, data: Any) -> list[Draft]:
    found = _from_text(call, data) if isinstance(data, str) else _from_data(call, data, ())
    return [draft for draft in found if draft.answer.casefold() not in words_of(draft.prompt)]


def _lasts(key: str, value: Any) -> bool:
    """Whether it is fit for an answer: short, no secret, and no time or generated id."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    text = as_text(value)
    is_plain = 0 < len(text) <= 80 and text.isprintable() and text == " ".join(text.split())
    private = is_secret_name(key) or REDACTED in text
    return is_plain and not (private or may_not_last(key, value))


def _rank(key: str, value: Any) -> int:
    if not isinstance(value, str):
        return 4
    if len(value) > 30 or value.endswith("."):
        # A model may well copy a sentence with a small slip.
        return 6
    return 0 if _NAMING & set(words_of(key)) and "/" not in value else 2


def _from_text(call: ToolCall, text: str) -> Iterator[Draft]:
    lines = [line.strip() for line in text.splitlines()]
    if len(text.strip().splitlines()) == 1 and _lasts("", text.strip()) and not re.search(r"\w: ", text):
        yield Draft(call, "What text does it return?", text.strip(), "trim(result)", 3)
    for line in lines[:50]:
        if labelled := re.fullmatch(r"[-* ]*([A-Za-z][A-Za-z ]{0,30}): +(.+)", line):
            label, value = labelled.groups()
            if _lasts(label, value):
                derive = f"trim(capture(result, '(?m)^[-* \\t]*{label}: +(.+)'))"
                yield Draft(
                    call, f'What is the first "{label}" in it?', value, derive, _rank(label, value) + 1
                )
    if len(lines) > 1 and _lasts("", lines[0]) and not is_secret_name(lines[0]):
        yield Draft(call, "What is the first line of its result?", lines[0], "trim(lines(result)[0])", 6)
    if len(lines) > 1 and (filled := sum(map(bool, lines))) <= 30:
        derive = "length(lines(result)[?trim(@) != ''])"
        yield Draft(call, "How many lines with text does it return?", str(filled), derive, 7)


def _from_data(call: ToolCall, value: Any, keys: tuple[str, ...], paged: bool = False) -> Iterator[Draft]:
    path = ".".join(["result", *map(_field, keys)])
    # The SDKs wrap a bare value in `result`, which a model never sees.
    name = ".".join(keys[keys[:1] == ("result",) :])
    inside = f'"{name}"' if name else "its result"
    if isinstance(value, dict):
        paged = paged or any(item and _PAGING & set(words_of(key)) for key, item in value.items())
        for key, item in value.items():
            if len(keys) < _DEEPEST and key.isprintable() and not is_secret_name(key):
                yield from _from_data(call, item, (*keys, key), paged)
    elif isinstance(value, list):
        yield from _from_items(call, value, path, inside)
        if not paged:
            asks = f"How many items are in {inside}?"
            yield Draft(call, asks, str(len(value)), f"length({path})", 6 if value else 8)
    elif _lasts(key := keys[-1] if keys else "", value):
        yield Draft(call, f"What is {inside}?", as_text(value), path, _rank(key, value))


def _from_items(call: ToolCall, items: list[Any], path: str, inside: str) -> Iterator[Draft]:
    """An item is picked by a value that only it has, since its position may change."""
    records = [item for item in items if isinstance(item, dict)]
    seen = Counter((key, str(value)) for record in records for key, value in record.items())
    for record in records[:_MOST_ITEMS]:
        fit = {key: value for key, value in record.items() if key.isprintable() and _lasts(key, value)}
        unique = [key for key, value in fit.items() if isinstance(value, str) and seen[key, value] == 1]
        if not unique:
            continue
        anchor = min(unique, key=lambda key: _rank(key, fit[key]))
        literal = json.dumps(fit[anchor], ensure_ascii=False).replace("`", "\\u0060")
        for key, value in fit.items():
            if as_text(value).casefold() not in fit[anchor].casefold():
                asks = f'In {inside}, what is the "{key}" of the item whose "{anchor}" is "{fit[anchor]}"?'
                derive = f"{path}[?{_field(anchor)} == `{literal}`] | [0].{_field(key)}"
                yield Draft(call, asks, as_text(value), derive, _rank(key, value) + 1)


def _field(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else json.dumps(key)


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
            if isinstance(error, ToolOutageError):
                continue  # The server is up, and its other tools may work.
            break
        fit = [] if result.failed else drafts(call, result.data)
        found += sorted(fit, key=lambda draft: draft.rank)[:_DRAFTS_PER_CALL]
        fault = f"failed: {shorten(result.text, 200)}" if result.failed else "gave no short, lasting value"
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
    tools = ", ".join(dict.fromkeys(draft.call.name for draft in candidates))
    raise SetupError(
        f"No value of {tools} was the same in two reads, so none can be pinned. "
        f"Seed the server with fixed data. Or: {_NAME_ONE}"
    )


def _calls(server: Server, chosen: str | None, arguments: JsonObject | None) -> list[ToolCall]:
    tools = server.own_tools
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
        if chosen or not (may_write(tool) or _may_give_secrets(tool.name))
        for sent in (_ways_to_call(tool) if arguments is None else [arguments])
    ]
    if not calls:
        listing = shorten(", ".join(tool.name for tool in reads), 400)
        raise SetupError(f"No read can be called without arguments. {_NAME_ONE} The reads are: {listing}")
    calls.sort(key=lambda call: (_LOOKUPS.isdisjoint(words_of(call.name)), len(call.arguments)))
    return calls[:_MOST_CALLS]


def _ways_to_call(tool: Tool) -> list[JsonObject]:
    """A search is tried with a few words of its own name and description."""
    if (plain := sample_arguments(tool)) is not None:
        return [plain]
    words = [
        word for word in words_of(f"{tool.name} {tool.description}") if word[4:] and word not in _LOOKUPS
    ]
    ways = (sample_arguments(tool, dict.fromkeys(_SEARCH_TEXT, word).get) for word in dict.fromkeys(words))
    return list(islice(filter(None, ways), _SEARCHES))


def _may_give_secrets(tool: str) -> bool:
    """The answer goes into a file that gets committed. `auth_get_current_user` gives none."""
    words = [word for word in words_of(tool) if word != "auth"]
    return any(is_secret_name(word) or word in ("env", "environment", "keys") for word in words)
