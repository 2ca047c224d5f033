"""Reads a server's tool list and results leniently, redacted, and notes what had to be repaired."""

import base64
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from mcp.shared.inbound import find_invalid_x_mcp_header

from mcp_qa_eval.core.endpoint import Workarounds
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.secrets import redact, redact_data
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import STRUCTURED_LABEL, Defect, Image, Tool, ToolResult, matches_any

_VIEWABLE = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXTUAL = ("json", "xml", "yaml", "toml")
_BINARY_NOTE = re.compile(r"\[(?:image|audio|resource)\b.*: \S+, [\d,]+ bytes?(?:, not shown)?\]")
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def mended(message: bytes, workarounds: Workarounds) -> bytes:
    """With U+FFFD for a bad byte or half a surrogate pair, either of which would cost the whole message."""
    text = _ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], message.decode(errors="replace"))
    if (whole := text.encode()) != message:
        workarounds.setdefault("text", "")
    return whole


def read_tools(
    entries: Sequence[Any], reads: Sequence[str], *, sends_headers: bool
) -> tuple[list[Tool], list[Defect]]:
    """The usable tools, and the defects. `sends_headers` is for revisions that obey `x-mcp-header`."""
    tools: dict[str, Tool] = {}
    defects: list[Defect] = []
    for position, entry in enumerate(entries, 1):
        if not _is_named(entry):
            defects.append(Defect(fault=f"Tool {position} in the list has no name, and was left out."))
            continue
        tool = _read_tool(entry, reads, defects)
        if first := tools.get(tool.name):
            fault = "name is a duplicate: it is listed more than once. The first is used."
            defects.append(Defect(fault=fault, tool=tool.name, kind="duplicate"))
            # We can't tell which of the two the server runs, so both must be read-only.
            tools[tool.name] = first.but(read_only=first.read_only and tool.read_only)
        elif sends_headers and (reason := find_invalid_x_mcp_header(tool.input_schema)):
            defects.append(
                Defect(fault=f"{tool.name} has an invalid x-mcp-header ({reason}), and was left out.")
            )
        else:
            tools[tool.name] = tool
    return list(tools.values()), defects


def for_apps_only(entries: Sequence[Any]) -> set[str]:
    """The tools that MCP Apps keeps from a model."""
    names = set()
    for entry in entries:
        match entry:
            case {"name": str(name), "_meta": {"ui": {"visibility": list(seen_by)}}} if (
                "model" not in seen_by
            ):
                names.add(name)
    return names


def needing_tasks(entries: Sequence[Any]) -> set[str]:
    """The tools that can be called only as a task."""
    names = set()
    for entry in entries:
        match entry:
            case {"name": str(name), "execution": {"taskSupport": "required"}}:
                names.add(name)
    return names


def declared_headers(page: JsonObject) -> list[JsonObject]:
    """What the SDK needs of a page to copy `x-mcp-header` arguments into headers."""
    entries = page.get("tools")
    return [
        {"name": entry["name"], "inputSchema": {"type": "object", "properties": schema["properties"]}}
        for entry in (entries if isinstance(entries, list) else ())
        if _is_named(entry)
        and isinstance(schema := entry.get("inputSchema"), dict)
        and isinstance(schema.get("properties"), dict)
    ]


def _is_named(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str) and bool(entry["name"])


def _read_tool(entry: JsonObject, reads: Sequence[str], defects: list[Defect]) -> Tool:
    name = entry["name"]

    def optional(key: str, kind: type, wanted: str) -> Any:
        if (value := entry.get(key)) is None or isinstance(value, kind):
            return value
        about: Literal["schema", "listing"] = "schema" if key == "outputSchema" else "listing"
        defects.append(Defect(fault=f"{key} is not {wanted}, and was ignored.", tool=name, kind=about))
        return None

    annotations = optional("annotations", dict, "an object")
    hint = (annotations or {}).get("readOnlyHint")
    if not isinstance(hint, bool | None):
        defects.append(
            Defect(fault="readOnlyHint is neither true nor false, and was taken as false.", tool=name)
        )
    return Tool(
        name=name,
        description=optional("description", str, "text") or "",
        input_schema=_input_schema(name, entry.get("inputSchema"), defects),
        output_schema=optional("outputSchema", dict, "an object"),
        annotations=annotations,
        read_only=hint is True or matches_any(name, reads),
        for_clients={key: entry[key] for key in ("title", "icons", "_meta") if key in entry},
    )


def _input_schema(name: str, schema: Any, defects: list[Defect]) -> JsonObject:
    def note(fault: str) -> None:
        defects.append(Defect(fault=fault, tool=name, kind="schema"))

    if not isinstance(schema, dict):
        note("inputSchema is missing or not an object; any arguments are taken as valid.")
        return {"type": "object"}
    if schema.get("type") != "object":
        note('inputSchema lacks "type": "object", which was added.')
        schema = {**schema, "type": "object"}
    for key, kind, wanted in (("properties", dict, "an object"), ("required", list, "an array")):
        if key in schema and not isinstance(schema[key], kind):
            note(f"inputSchema's {key} is not {wanted}, and was ignored.")
            schema = {other: value for other, value in schema.items() if other != key}
    return dict(schema)


def read_result(raw: JsonObject, *, elicited: bool = False) -> ToolResult:
    blocks, prose = _blocks(raw), prose_of(raw)
    images: list[Image] = []
    lines = [line for block in blocks if (line := _block_text(block, images))]
    structured = redact_data(raw.get("structuredContent"))
    rest = ""
    if structured is not None and not prose:
        lines.insert(0, _json(structured))
    elif structured not in (None, {}, []) and not _repeats(prose, raw["structuredContent"], blocks):
        rest = STRUCTURED_LABEL + _json(structured)
    return ToolResult(
        text=redact("\n".join(lines) + rest),
        structured=structured,
        images=tuple(images),
        is_error=raw.get("isError") is True,
        binary_only=bool(lines) and all(map(_BINARY_NOTE.fullmatch, lines)),
        elicited=elicited,
        raw=raw,
    )


def prose_of(raw: JsonObject) -> list[str]:
    """A result's own text blocks, not yet redacted."""
    return [str(block["text"]) for block in _blocks(raw) if _is_prose(block)]


def _blocks(raw: JsonObject) -> list[Any]:
    content = raw.get("content")
    return content if isinstance(content, list) else [] if content is None else [content]


def read_error(code: int, message: str, data: Any, *, elicited: bool) -> ToolResult:
    text = message if data in (None, "") else f"{message}\n{_json(data)}"
    raw = {"message": message, "data": data}
    return ToolResult(
        text=redact(text) or f"Error {code}", is_error=True, error_code=code, elicited=elicited, raw=raw
    )


def _repeats(prose: list[str], structured: Any, blocks: list[Any]) -> bool:
    """Whether the content already gives all of it. An SDK wraps a value that is no object in one key."""
    wrapped = list(structured.values()) if isinstance(structured, dict) and len(structured) == 1 else []
    texts = [*prose, "\n".join(prose)]
    for value in (structured, *wrapped):
        if value == blocks or any(_spells(text, value) for text in texts):
            return True
        if isinstance(value, list) and len(value) == len(prose) and all(map(_spells, prose, value)):
            return True  # A block for each item.
    return False


def _spells(text: str, value: Any) -> bool:
    """An object or a list may have other words around it, such as a heading or a code fence."""
    if isinstance(value, str):
        return text.strip() == value.strip()
    if not isinstance(value, dict | list):
        return text.strip().lower() in (json.dumps(value), str(value).lower())
    with suppress(ValueError, RecursionError):
        start = text.index("{" if isinstance(value, dict) else "[")
        return bool(json.JSONDecoder().raw_decode(text, start)[0] == value)
    return False


def _is_prose(block: Any) -> bool:
    return (
        isinstance(block, dict) and block.get("type") == "text" and bool(str(block.get("text") or "").strip())
    )


def _block_text(block: Any, images: list[Image]) -> str:
    match block:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "image" | "audio" as kind, "data": str(data)}:
            return _binary(kind, block.get("mimeType"), data, images)
        case {"type": "resource", "resource": {"text": str(text)} as resource}:
            return f"[resource {resource['uri']}]\n{text}" if "uri" in resource else text
        case {"type": "resource", "resource": {"blob": str(data)} as resource}:
            return _binary(
                f"resource {resource.get('uri', '')}".strip(), resource.get("mimeType"), data, images
            )
        case {"type": "resource_link", "uri": str(uri)}:
            about = (block.get(key) for key in ("name", "mimeType", "description"))
            return f"[link to resource {', '.join([uri, *(str(part) for part in about if part)])}]"
        case None:
            return ""
    return _json(block)


def _binary(label: str, declared_type: Any, encoded: str, images: list[Image]) -> str:
    media_type = str(declared_type or "unknown type").partition(";")[0].strip().lower()
    media_type = media_type.replace("image/jpg", "image/jpeg")
    encoded = "".join(encoded.split())
    try:
        data = base64.b64decode(encoded, validate=True)
    except ValueError:
        return f"[{label}: {media_type}, not shown because it is not valid base64]"
    if media_type.startswith("text/") or media_type.endswith(_TEXTUAL):
        return f"[{label}]\n{data.decode(errors='replace')}"
    about = f"{label}: {media_type}, {count(len(data), 'byte')}"
    if media_type not in _VIEWABLE or not data:
        return f"[{about}, not shown]"
    images.append(Image(media_type=media_type, base64=encoded))
    return f"[{about}]"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
