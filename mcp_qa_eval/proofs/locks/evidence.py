"""A tool's result as evidence: JSON data, or lines of text. Places in it have paths."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import pydantic_core

from mcp_qa_eval.core.frozen import digest
from mcp_qa_eval.core.json_values import nests_too_deep
from mcp_qa_eval.core.secrets import redact_data
from mcp_qa_eval.core.tools import ToolResult

Path = tuple[str | int, ...]

# A pattern is evidence with marks for what may vary. These two are the only key of a wrapping object.
ANY_ORDER = "‹in any order›"
ANY_KEYS = "‹keys and values›"

_SPACE = re.compile(r"\s*")
_TABLE_RULE = re.compile(r":?-+:?")


def evidence_of(result: ToolResult) -> Any:
    """Read from the text, since that is what a model sees."""
    data = _cut_json(result.text) if result.cut_characters else _json(result.text)
    if data is None:
        data = {"text": list(_lines_and_rows(result.text))}
    if result.images:
        data = {"result": data, "images": [digest(image.base64) for image in result.images]}
    return _unmarked(redact_data(data))


def _lines_and_rows(text: str) -> Iterator[str | dict[str, str]]:
    """A row of a Markdown table is a record, so that its values have labels and a new column is a field."""
    for _, group in groupby(map(str.rstrip, text.splitlines()), lambda line: line.lstrip().startswith("|")):
        lines = list(group)
        yield from _rows(lines) or filter(None, lines)


def _rows(lines: list[str]) -> list[dict[str, str]]:
    if len(lines) < 3 or not lines[0].lstrip().startswith("|"):
        return []
    header, rule, *rows = map(_cells, lines)
    if not all(map(_TABLE_RULE.fullmatch, rule)):
        return []
    regular = all(len(row) == len(set(header)) == len(header) for row in rows)
    return [dict(zip(header, row, strict=True)) for row in rows] if regular else []


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip()[1:].removesuffix("|"))]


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
    """So that nothing a server says is taken for a mark, and all of it can be saved as UTF-8."""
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


def spell(path: Path) -> str:
    """`memos[2].name`"""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def field_of(path: Path) -> str:
    """`memos[].name`: the same for every item of a list."""
    return "".join("[]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def key_of(path: Path) -> str:
    return next((step for step in reversed(path) if isinstance(step, str)), "")


def words_of(text: str) -> list[str]:
    """Of a sentence or of a name, whether `pageSize` or `page_size`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
