"""The rules for what a real client hides from its model, or cuts."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from mcp_qa_eval.core.json_values import as_json, plain, properties
from mcp_qa_eval.core.question import Severity
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Server, Tool, ToolCall, ToolResult
from mcp_qa_eval.lint.contract import SERVER
from mcp_qa_eval.lint.prose import first_addition
from mcp_qa_eval.lint.rules import Collector
from mcp_qa_eval.models.tool_schemas import NOT_IN_TOOL_NAME, UNIONS

RESULT_RULES = ("client-dropped-text", "client-large-result")

# The user names the server. A short name reports only what would happen to nearly everyone.
_PREFIX = "mcp__app__"
_VANISHES = "the model never sees the tool"

Limits = Mapping[int, str]
"""What happens past each number of characters."""


class Client(NamedTuple):
    name: str
    """With the version on which the rest was seen."""
    instructions: Limits
    description: Limits
    result: Limits
    full_name: Limits
    replaces: re.Pattern[str]
    """The characters of a name that become `_`."""
    hashes_collisions: bool
    """Otherwise it keeps the first tool alone."""
    takes_root_union: bool
    """It shows the branches, without the root's own properties. Otherwise it drops the tool."""
    drops_text: bool


KNOWN_CLIENTS = (
    Client(
        name="Claude Code 2.1.358",
        instructions={4_096: "the model gets only the first 4,096"},
        description={
            4_096: "the model gets only the first 4,096 when tool search is off",
            16_384: "the model gets only the first 16,384, or 4,096 when tool search is off",
        },
        result={
            50_000: "past 50,000 the model gets only a file's path and at most a 2 KB preview",
            119_999: "the model gets only an error with a file's path",
        },
        full_name={128: _VANISHES},
        replaces=NOT_IN_TOOL_NAME,
        hashes_collisions=False,
        takes_root_union=False,
        drops_text=True,
    ),
    Client(
        name="Codex 0.177.3",
        # It shows only their start up front, but all of them in each tool's entry.
        instructions={},
        description={},
        result={40_000: "past 40,000 the model loses the middle when its script prints the result"},
        full_name={128: "the model sees the name cut to 128, ending in a hash"},
        replaces=re.compile(r"\W", re.ASCII),
        hashes_collisions=True,
        takes_root_union=True,
        drops_text=False,
    ),
)


def check_listing(server: Server, found: Collector) -> None:
    """Comes after the contract's rules, whose errors decide the severity here."""
    found.checked("client-instructions")
    size = len(server.instructions or "")
    if effects := _effects(lambda client: _past(client.instructions, size)):
        found.find("client-instructions", SERVER, f"Its instructions have {size:,} characters. {effects}")
    for tool in server.own_tools:
        found.checked("client-description", "client-name", "client-schema")
        for check in (_description, _name_length, _schema):
            check(tool, found)
    _renaming([tool.name for tool in server.own_tools], found)


def check_result(tool: Tool, call: ToolCall, result: ToolResult, found: Collector) -> None:
    """For a result that is no error. A tool gets at most one finding of each rule."""
    found.checked(*RESULT_RULES)
    for rule, check in zip(RESULT_RULES, (_dropped_text, _large_result), strict=True):
        if found.wants(rule) and not found.has(rule, tool.name) and (what := check(tool, call, result)):
            found.find(rule, tool.name, f"{as_json(call.arguments, 120)} {what}")


def _past(limits: Limits, size: int) -> str:
    passed = [limit for limit in limits if size > limit]
    return limits[max(passed)] if passed else ""


def _effects(effect_in: Callable[[Client], str]) -> str:
    """A sentence for each effect, with the clients that have it."""
    clients: dict[str, list[str]] = {}
    for client in KNOWN_CLIENTS:
        if effect := effect_in(client):
            clients.setdefault(effect, []).append(client.name)
    return " ".join(f"In {' and '.join(names)}, {effect}." for effect, names in clients.items())


def _severity(effects: str, found: Collector, rule: str, *subjects: str) -> Severity:
    """A lost tool is an error only where `rule` fails already, so that no passing server starts to fail."""
    fails = _VANISHES in effects and any(found.has(rule, subject, "error") for subject in subjects)
    return "error" if fails else "warning"


def _description(tool: Tool, found: Collector) -> None:
    size = len(tool.description)
    if effects := _effects(lambda client: _past(client.description, size)):
        found.find("client-description", tool.name, f"Its description has {size:,} characters. {effects}")


def _name_length(tool: Tool, found: Collector) -> None:
    size = len(_PREFIX + tool.name)
    if effects := _effects(lambda client: _past(client.full_name, size)):
        message = f"With a client's prefix, such as {_PREFIX}, its name has {size:,} characters. {effects}"
        severity = _severity(effects, found, "rejected-name", tool.name)
        found.find("client-name", tool.name, message, severity=severity, fix="Use at most 64 characters.")


def _renaming(names: Sequence[str], found: Collector) -> None:
    sharing: dict[tuple[str, str], list[str]] = {}
    for client in KNOWN_CLIENTS:
        for name in names:
            sharing.setdefault((client.name, client.replaces.sub("_", name)), []).append(name)

    def check(name: str) -> None:
        involved = {name}

        def effect(client: Client) -> str:
            new = client.replaces.sub("_", name)
            group = sharing[client.name, new]
            if others := [other for other in group if other != name]:
                if client.hashes_collisions:
                    return f"it collides with {others[0]}, so the model sees it as {new} plus a hash"
                if name != group[0]:
                    involved.add(group[0])
                    return f"it collides with {group[0]} as {new}, so {_VANISHES}"
            # A model has no trouble with a hyphen that became an underscore.
            return f"the model sees it as {new}" if NOT_IN_TOOL_NAME.search(name) else ""

        if effects := _effects(effect):
            severity = _severity(effects, found, "rejected-name", *involved)
            found.find("client-name", name, effects, severity=severity)

    for name in names:
        check(name)


def _schema(tool: Tool, found: Collector) -> None:
    schema = tool.input_schema
    if not (union := next((key for key in UNIONS if key in schema), None)):
        return
    branches = schema[union] if isinstance(schema[union], list) else []
    kept = {name for branch in branches for name in properties(plain(branch, schema))}
    lost = shorten(", ".join(name for name in properties(schema) if name not in kept), 120)

    def effect(client: Client) -> str:
        if not client.takes_root_union:
            return _VANISHES
        return lost and f"the model sees no argument {lost}"

    if effects := _effects(effect):
        severity = _severity(effects, found, "rejected-schema", tool.name)
        message = f"Its inputSchema has {union} at its root. {effects}"
        found.find("client-schema", tool.name, message, severity=severity)


def _prose(result: ToolResult) -> str:
    from mcp_qa_eval.client.parsing import prose_of  # It loads the SDK, which linting skills does without.

    return redact("\n".join(prose_of(result.raw or {})))


def _dropped_text(tool: Tool, call: ToolCall, result: ToolResult) -> str:
    asked = [tool.name, *properties(tool.input_schema), call.arguments]
    if result.structured is None or not (lost := first_addition(_prose(result), result.structured, asked)):
        return ""
    effects = _effects(lambda client: "the model gets only the latter" if client.drops_text else "")
    return f'returned "{shorten(lost, 120)}" in its text, but not in its structuredContent. {effects}'


def _large_result(tool: Tool, call: ToolCall, result: ToolResult) -> str:
    def size(client: Client) -> int:
        if result.structured is None:
            return len(result.text)
        structured = len(json.dumps(result.structured, ensure_ascii=False, separators=(",", ":")))
        # A script that gets both need print only one.
        return structured if client.drops_text else max(structured, len(_prose(result)))

    effects = _effects(lambda client: _past(client.result, size(client)))
    return effects and f"returned {max(map(size, KNOWN_CLIENTS)):,} characters. {effects}"
