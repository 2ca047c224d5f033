"""Carries an id from one result into the arguments of a later call."""

import re
from collections.abc import Mapping
from typing import Any

from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.expressions import as_text
from mcp_qa_eval.proofs.locks.evidence import words_of
from mcp_qa_eval.proofs.locks.volatility import is_number

_REFERENCE = re.compile(r"‹(number )?from (\S+) at ([^›]*)›")
_DISTINCTIVE = 6
_SIZES = frozenset({"size", "limit", "count", "offset", "page", "max", "depth"})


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
        new = new_for_old.get(as_text(value)) if _SIZES.isdisjoint(words_of(name)) else None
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
