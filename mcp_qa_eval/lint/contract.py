"""The rules that need only the tool list."""

import json
import re
from collections.abc import Iterator, Sequence

from mcp_qa_eval.core.json_values import JsonObject, objects_in, plain, properties, required
from mcp_qa_eval.core.question import Severity
from mcp_qa_eval.core.text import estimate_tokens, shorten, words_of
from mcp_qa_eval.core.tools import Server, Tool
from mcp_qa_eval.lint.rules import CONTRACT, Collector, LintOptions
from mcp_qa_eval.lint.schemas import invalidity
from mcp_qa_eval.models.tool_schemas import LONGEST_FOR_CLAUDE, adapt_schema, name_problems

SERVER = "server"

_PAGING = frozenset(
    {"cursor", "page", "pagination", "offset", "limit", "max", "maximum", "count", "size", "top", "first"}
    | {"last", "take", "skip", "next", "continuation", "num", "k", "n"}
)
_TYPING = frozenset({"type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref", "properties"})
_OPENING = frozenset({"additionalProperties", "unevaluatedProperties", "patternProperties"})
_LISTS = frozenset({"list", "search"})
_DESTROYS = frozenset({"delete", "remove", "drop", "purge", "destroy", "erase", "wipe", "overwrite"})
_WRITES = _DESTROYS | {"create", "update", "write", "insert", "upsert", "send", "edit", "rename", "upload"}
# They settle a name such as get_update or add_to_list, and imply nothing themselves.
_OTHER_VERBS = frozenset(
    {"get", "read", "fetch", "find", "show", "view", "describe", "count", "check", "validate", "preview"}
    | {"explain", "plan", "draft", "can", "is", "has", "add", "set", "save", "clear", "sort", "move"}
)
_CLOSE_IT = 'Add "additionalProperties": false.'


def check_contract(server: Server, options: LintOptions, found: Collector) -> None:
    tools = server.own_tools
    _introduction(server, found)
    _defects(server, found)
    _cost(tools, options, found)
    first_with: dict[str, str] = {}
    for tool in tools:
        found.checked(*CONTRACT)
        wording = " ".join(tool.description.casefold().split()).rstrip(".")
        if wording and (twin := first_with.setdefault(wording, tool.name)) != tool.name:
            found.find("duplicate-description", tool.name, f"Its description is the same as that of {twin}.")
        for check in (_descriptions, _schemas, _annotations, _paging):
            check(tool, found)


def _introduction(server: Server, found: Collector) -> None:
    found.checked("handshake", "discovery")
    if missing := [what for what in ("name", "version") if not getattr(server, what)]:
        found.find("handshake", SERVER, f"It gives no {' or '.join(missing)}.")
    if not server.own_tools:
        # A server of resources alone is a server all the same.
        severity: Severity = "warning" if server.tools else "error"
        fix = "Register its tools, and check that this token may see them."
        found.find("discovery", SERVER, "It lists no tools.", severity=severity, fix=fix)


def _defects(server: Server, found: Collector) -> None:
    rules = {"listing": "discovery", "duplicate": "duplicate-name", "schema": "invalid-schema"}
    for defect in server.defects:
        message = f"Its {defect.fault}" if defect.tool else defect.fault
        found.find(rules[defect.kind], defect.tool or SERVER, message)


def _cost(tools: Sequence[Tool], options: LintOptions, found: Collector) -> None:
    """Only what a model is sent counts, which leaves out annotations and output schemas."""
    costs = {
        tool.name: estimate_tokens(
            len(json.dumps(tool.model_dump(include={"name", "description", "input_schema"})))
        )
        for tool in tools
    }
    total = sum(costs.values())
    found.measured |= {"tools": len(tools), "tool_list_tokens": total}
    if total > options.max_tool_list_tokens:
        largest = ", ".join(
            f"{name} ({costs[name]:,})" for name in sorted(costs, key=lambda n: -costs[n])[:3]
        )
        cost = f"about {total:,} tokens in every request; the limit is {options.max_tool_list_tokens:,}"
        found.find("tool-list-cost", SERVER, f"The tool list costs {cost}. The largest: {largest}.")


def _descriptions(tool: Tool, found: Collector) -> None:
    if not tool.description.strip():
        found.find("missing-description", tool.name, "It has no description.")
    elif tool.description.isascii() and words_of(tool.description) == words_of(tool.name):
        found.find("missing-description", tool.name, "Its description only repeats its name.")
    unexplained = [
        name
        for name, schema in properties(tool.input_schema).items()
        if not str(schema.get("description") or "").strip()
        and not schema.keys() & {"enum", "const", "properties"}
        and not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", tool.description, re.IGNORECASE)
    ]
    if unexplained:
        found.find("undescribed-argument", tool.name, f"Nothing explains {_some(unexplained)}.")


def _schemas(tool: Tool, found: Collector) -> None:
    if problems := name_problems(tool.name, longest=LONGEST_FOR_CLAUDE):
        message = f"Anthropic's and OpenAI's APIs refuse the name: it {' and '.join(problems)}."
        found.find("rejected-name", tool.name, message)
    elif problems := name_problems(tool.name):
        message = f"OpenAI's API refuses the name, though Anthropic's takes it: it {problems[0]}."
        found.find("rejected-name", tool.name, message, severity="warning")
    if tool.output_schema is not None and (why := invalidity(tool.output_schema)):
        found.find("invalid-schema", tool.name, f"Its outputSchema is invalid: {why}.")
    if why := invalidity(tool.input_schema):
        found.find("invalid-schema", tool.name, f"Its inputSchema is invalid: {why}.")
        for rule in ("rejected-schema", "loose-schema"):
            found.skip(rule, tool.name, "The input schema is invalid.")
        return
    # MCP itself defines x-mcp-header. Other strange keywords trouble only the strictest models.
    for problem, keyword in adapt_schema(tool.input_schema).problems.items():
        if keyword != "x-mcp-header":
            severity: Severity = "warning" if keyword else "error"
            found.find("rejected-schema", tool.name, f"Its inputSchema {problem}.", severity=severity)
    _looseness(tool, found)


def _looseness(tool: Tool, found: Collector) -> None:
    schema = tool.input_schema
    declared, needed = properties(schema), required(schema)
    if vague := list(_vague_arguments(schema, schema, ())):
        found.find("loose-schema", tool.name, f"A model has to guess: {_some(vague)}.")
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf"}:
        return
    if undeclared := [name for name in needed if name not in declared]:
        message = f"It requires {_some(undeclared)}, which it does not declare."
        found.find("loose-schema", tool.name, message, fix="Declare each required argument in properties.")
    # Misspell a required argument and it is missed; misspell an optional one and nothing says so.
    if declared.keys() - needed and not schema.keys() & _OPENING:
        found.find("loose-schema", tool.name, "Its schema allows arguments of any name.", fix=_CLOSE_IT)


def _vague_arguments(schema: JsonObject, root: JsonObject, within: tuple[str, ...]) -> Iterator[str]:
    for name, node in properties(schema, root).items():
        path = ".".join((*within, name))
        if not node.keys() & _TYPING:
            yield f"{path} has no type"
        elif node.get("type") == "array" and not (node.get("items") or node.get("prefixItems")):
            yield f"the array {path} has no item type"
        elif node.get("type") == "object" and not node.keys() & (_OPENING | _TYPING) - {"type"}:
            yield f"the object {path} has no properties"
        elif len(within) < 2:
            yield from _vague_arguments(plain(node.get("items", node), root), root, (*within, name))


def _verb(name: str) -> str | None:
    return next((word for word in words_of(name) if word in _LISTS | _WRITES | _OTHER_VERBS), None)


def may_write(tool: Tool) -> bool:
    """Whether anything about a read-only tool says otherwise."""
    return (tool.annotations or {}).get("destructiveHint") is True or _verb(tool.name) in _WRITES


def _annotations(tool: Tool, found: Collector) -> None:
    hints = tool.annotations or {}
    reads, destroys = hints.get("readOnlyHint"), hints.get("destructiveHint")
    verb = _verb(tool.name)
    rule = "contradictory-annotations"
    # Some SDKs leave a false readOnlyHint out, so destructiveHint alone is a statement too.
    if reads is None and destroys is None:
        found.find("missing-annotations", tool.name, "It has no readOnlyHint, so it counts as destructive.")
    elif reads is True and destroys is True:
        found.find(rule, tool.name, "It is marked both read-only and destructive.")
    elif reads is True and verb in _WRITES:
        found.find(rule, tool.name, f"It is marked read-only, but its name says {verb}.", severity="warning")
    elif destroys is False and verb in _DESTROYS:
        message = f"It is marked not destructive, but its name says {verb}."
        found.find(rule, tool.name, message, severity="warning")


def _paging(tool: Tool, found: Collector) -> None:
    if _verb(tool.name) not in _LISTS:
        return
    declared = (node["properties"] for node in objects_in(tool.input_schema) if "properties" in node)
    arguments = [name for each in declared if isinstance(each, dict) for name in each]
    pages = any(_PAGING.intersection(words_of(name)) for name in arguments)
    if not pages and not _promises_little(tool.output_schema):
        found.find("unpaged-list", tool.name, "It returns a list, and takes no limit, page or cursor.")


def _promises_little(output: JsonObject | None) -> bool:
    if output is None:
        return False
    lists = [node for node in (output, *properties(output).values()) if node.get("type") == "array"]
    return bool(lists) and all("maxItems" in node for node in lists)


def _some(items: Sequence[str]) -> str:
    return shorten(", ".join(items), 240)
