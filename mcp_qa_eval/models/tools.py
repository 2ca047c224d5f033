"""A server's tools as a model sees them, and the way back to the server's own names."""

import json
import uuid
from collections.abc import Callable
from typing import Any

from mcp_qa_eval.core.json_values import JsonObject, nests_too_deep
from mcp_qa_eval.core.tools import Tool, ToolCall
from mcp_qa_eval.models.tool_schemas import (
    LONGEST,
    NOT_IN_TOOL_NAME,
    accepted_names,
    adapt_schema,
    name_problems,
)

Declare = Callable[[str, str, JsonObject], JsonObject]
"""Writes a name, a description and a schema in one API's form."""


class Catalogue:
    def __init__(self, tools: tuple[Tool, ...], declare: Declare, *, plain: bool) -> None:
        by_name: dict[str, Tool] = {}
        for tool in tools:
            by_name.setdefault(tool.name, tool)
        self._shown_names = accepted_names(by_name)
        self._server_names = {shown: name for name, shown in self._shown_names.items()}
        self._schemas = {name: adapt_schema(tool.input_schema, plain=plain) for name, tool in by_name.items()}
        self.declarations = [
            declare(self._shown_names[name], tool.description, self._schemas[name].schema)
            for name, tool in by_name.items()
        ]
        self.characters = len(json.dumps(self.declarations, separators=(",", ":")))

    def notes(self) -> list[str]:
        """One for each tool that had to be changed."""
        notes = []
        for name, adapted in self._schemas.items():
            changes = []
            if problems := name_problems(name):
                changes.append(
                    f"its name {' and '.join(problems)}, so the model sees {self._shown_names[name]}"
                )
            if adapted.problems:
                changes.append(f"its schema {', and '.join(adapted.problems)}")
            if changes:
                notes.append(f"Adapted the tool {name} for the model API: {'; '.join(changes)}.")
        return notes

    def call_from(self, shown_name: str, arguments: Any, call_id: str | None) -> ToolCall:
        """The server's form of a model's call. Arguments come as an object, as JSON text, or not at all."""
        name = self._server_names.get(shown_name, shown_name)
        call_id = call_id or f"call_{uuid.uuid4().hex[:24]}"
        parsed = _parsed(arguments)
        if not isinstance(parsed, dict) or nests_too_deep(parsed):
            written = arguments if isinstance(arguments, str) else json.dumps(arguments)
            return ToolCall(name=name, id=call_id, malformed=written)
        adapted = self._schemas.get(name)
        return ToolCall(name=name, id=call_id, arguments=adapted.for_server(parsed) if adapted else parsed)

    def shown(self, call: ToolCall) -> tuple[str, JsonObject]:
        """The model's name and arguments for a call in the server's form."""
        if adapted := self._schemas.get(call.name):
            return self._shown_names[call.name], adapted.for_model(call.arguments)
        return NOT_IN_TOOL_NAME.sub("_", call.name)[:LONGEST] or "_", call.arguments


def _parsed(arguments: Any) -> Any:
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return arguments
    return {} if arguments is None else arguments
