"""What differs between the tools that two runs were shown."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mcp_qa_eval.core.tools import Server, Tool


class ToolChange(NamedTuple):
    tool: str | None
    """None for the server's own instructions."""
    part: str
    """`tool` for one that came or went; otherwise a path, as in `input_schema.properties.filter.type`."""
    before: Any
    after: Any


def tool_changes(first: Server, second: Server) -> tuple[ToolChange, ...]:
    changes = []
    if first.instructions != second.instructions:
        changes.append(ToolChange(None, "instructions", first.instructions, second.instructions))
    before, after = ({tool.name: tool for tool in server.tools} for server in (first, second))
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if old and new:
            changes += [ToolChange(name, *found) for found in _differences((), _parts(old), _parts(new))]
        else:
            changes.append(
                ToolChange(name, "tool", old.description if old else None, new.description if new else None)
            )
    return tuple(changes)


def _parts(tool: Tool) -> dict[str, Any]:
    return {
        part: getattr(tool, part) for part in ("description", "input_schema", "output_schema", "annotations")
    }


def _differences(path: tuple[str, ...], before: Any, after: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences((*path, key), before.get(key), after.get(key))
    elif before != after:
        yield ".".join(path), before, after
