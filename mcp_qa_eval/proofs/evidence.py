"""A tool's result as evidence: JSON data, or lines of text. Places in it have paths."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import pydantic_core

from mcp_qa_eval.core.json_values import JsonObject, digest, nests_too_deep
from mcp_qa_eval.core.secrets import redact_data
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.core.tools import STRUCTURED_LABEL, ToolResult
from mcp_qa_eval.expressions.functions import as_text
from mcp_qa_eval.expressions.markdown import TABLE_RULE, cells

Path = tuple[str | int, ...]

# A pattern is evidence with marks for what may vary. These two are the only key of a wrapping object.
ANY_ORDER = "‹in any order›"
ANY_KEYS = "‹keys and values›"
STRUCTURED = "structuredContent"

_SPACE = re.compile(r"\s*")

_REFERENCE = re.compile(r"‹(number )?from (\S+) at ([^›]*)›")
_DISTINCTIVE = 6
SIZES = frozenset({"size", "limit", "count", "offset", "page", "max", "depth"})


def evidence_of(result: ToolResult) -> Any:
    """Read from the text, since that is what a model sees."""
    read = _cut_json if result.cut_characters else _json
    text, label, rest = result.text.rpartition(STRUCTURED_LABEL)
    structured = read(rest) if label else None
    data = read(text := result.text) if structured is None else _json(text)
    if data is None:
        data = {"text": list(_lines_and_rows(text))}
    if result.images:
        data = {"result": data, "images": [digest(image.base64) for image in result.images]}
    if structured is not None:
        data = (data if isinstance(data, dict) else {"text": data}) | {STRUCTURED: structured}
    return _unmarked(redact_data(data))


def _lines_and_rows(text: str) -> Iterator[str | dict[str, str]]:
    """A row of a Markdown table is a record, so that its values have labels and a new column is a field."""
    for _, group in groupby(map(str.rstrip, text.splitlines()), lambda line: line.lstrip().startswith("|")):
        lines = list(group)
        yield from _rows(lines) or filter(None, lines)


def _rows(lines: list[str]) -> list[dict[str, str]]:
    if len(lines) < 3 or not lines[0].lstrip().startswith("|"):
        return []
    header, rule, *rows = map(cells, lines)
    if not all(map(TABLE_RULE.fullmatch, rule)):
        return []
    regular = all(len(row) == len(set(header)) == len(header) for row in rows)
    return [dict(zip(header, row, strict=True)) for row in rows] if regular else []


def _json(text: str) -> Any:
    """One document, or a list of several: some servers send a block of text for each item."""
    decoder, documents = json.JSONDecoder(parse_constant=str), []
    text, position = text.strip(), 0
    try:
        while position < len(text):
            document, end = decoder.raw_decode(text, position)
            documents.append(document)
            position = space.end() if (space := _SPACE.match(text, end)) else end
    except (ValueError, RecursionError):
        return None
    if nests_too_deep(documents):
        return None
    if len(documents) == 1:
        return documents[0]
    return documents if documents and all(isinstance(each, dict) for each in documents) else None


def _cut_json(text: str) -> Any:
    """A note about the cut may follow what is left."""
    for start in (text, text.rpartition("\n")[0].rstrip()):
        with suppress(ValueError):
            return pydantic_core.from_json(start, allow_partial=True)
    return None


def _unmarked(value: Any) -> Any:
    """Replace what could be mistaken for a mark, or can't be saved as UTF-8."""
    match value:
        case str():
            return value.replace("‹", "<").encode(errors="replace").decode()
        case list():
            return [_unmarked(item) for item in value]
        case dict():
            return {_unmarked(key): _unmarked(item) for key, item in value.items()}
    return value


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, path if key in (ANY_ORDER, ANY_KEYS) else (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    else:
        yield path, value


def entries(mapping: dict[str, Any]) -> list[Any]:
    return [{"key": key, "value": value} for key, value in mapping.items()]


def field_of(path: Path) -> str:
    """`memos[].name`: the same for every item of a list."""
    return "".join("[]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def key_of(path: Path) -> str:
    return next((step for step in reversed(path) if isinstance(step, str)), "")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class LostIdError(Exception):
    """The place that an id came from is no longer there."""


def reference(call: str, place: str) -> str:
    return f"‹from {call} at {place}›"


def substitute(arguments: JsonObject, new_for_old: Mapping[str, str]) -> JsonObject:
    return {name: _substitute(value, new_for_old, name) for name, value in arguments.items()}


def _substitute(value: Any, new_for_old: Mapping[str, str], name: str) -> Any:
    if isinstance(value, dict):
        return substitute(value, new_for_old)
    if isinstance(value, list):
        return [_substitute(item, new_for_old, name) for item in value]
    if is_number(value):
        new = new_for_old.get(as_text(value)) if SIZES.isdisjoint(words_of(name)) else None
        return value if new is None else _as_number(new)
    if not isinstance(value, str):
        return value
    # A short id could be any number in a query, so it counts only alone or as a step of a path.
    spellings = [
        rf"(?<![^\W_]){re.escape(old)}(?![^\W_])"
        if len(old) >= _DISTINCTIVE
        else rf"(?<![^/#]){re.escape(old)}(?![^/])"
        for old in sorted(new_for_old, key=len, reverse=True)
        if old.strip() and old in value
    ]
    return re.sub("|".join(spellings), lambda found: new_for_old[found[0]], value) if spellings else value


def _as_number(text: str) -> Any:
    if _REFERENCE.fullmatch(text):
        return text.replace("‹", "‹number ", 1)
    if re.fullmatch(r"-?\d{1,30}(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return text


def resolve(arguments: Any, parts: Mapping[str, Mapping[str, str]]) -> Any:
    """Fill in each reference from what the earlier calls returned this time."""

    def look_up(found: re.Match[str]) -> str:
        try:
            return parts[found[2]][found[3]]
        except KeyError:
            raise LostIdError(f"the id at {found[3]} is no longer there to be followed") from None

    match arguments:
        case dict():
            return {name: resolve(value, parts) for name, value in arguments.items()}
        case list():
            return [resolve(item, parts) for item in arguments]
        case str():
            text = _REFERENCE.sub(look_up, arguments)
            return _as_number(text) if arguments.startswith("‹number ") else text
    return arguments
