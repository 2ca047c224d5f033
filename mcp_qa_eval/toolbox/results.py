"""Turns whatever a server returned into what a model can be told, redacted."""

import base64
import json
from typing import Any

from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.secrets import redact, redact_data
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import Image, ToolResult

_VIEWABLE = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXTUAL = ("json", "xml", "yaml", "toml")


def read_result(raw: JsonObject, *, elicited: bool = False) -> ToolResult:
    content = raw.get("content")
    blocks = content if isinstance(content, list) else [] if content is None else [content]
    images: list[Image] = []
    lines = [line for block in blocks if (line := _tell(block, images))]
    structured = redact_data(raw.get("structuredContent"))
    if structured is not None and not any(map(_is_prose, blocks)):
        lines.insert(0, _json(structured))
    return ToolResult(
        text=redact("\n".join(lines)),
        structured=structured,
        images=tuple(images),
        is_error=raw.get("isError") is True,
        elicited=elicited,
    )


def read_error(code: int, message: str, data: Any, *, elicited: bool) -> ToolResult:
    text = message if data in (None, "") else f"{message}\n{_json(data)}"
    return ToolResult(text=redact(text) or f"Error {code}", is_error=True, error_code=code, elicited=elicited)


def _is_prose(block: Any) -> bool:
    return (
        isinstance(block, dict) and block.get("type") == "text" and bool(str(block.get("text") or "").strip())
    )


def _tell(block: Any, images: list[Image]) -> str:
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
