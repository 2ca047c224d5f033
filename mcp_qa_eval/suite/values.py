"""The kinds of single value. Each reads itself from a node, and describes itself as JSON Schema."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from mcp_qa_eval.checks.matchers import as_boolean
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import did_you_mean, shorten
from mcp_qa_eval.expressions.interpreter import compile_expression
from mcp_qa_eval.expressions.patterns import ExpressionError, search
from mcp_qa_eval.suite.tree import MAX_DEPTH, Node, ParseError, Problems, too_deep

_CONSTANTS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


class Kind(Protocol):
    def read(self, node: Node, problems: Problems) -> Any:
        """Raises `ParseError`."""

    def schema(self) -> JsonObject: ...


def text_of(node: Node) -> str:
    if node.form in ("mapping", "list"):
        raise ParseError(node.line, f"{node.shown} takes text, not a {node.form}. Put it in quotes.")
    if node.children:
        inner = node.children[0]
        raise ParseError(inner.line, f"{node.shown} takes only text, but has {inner.shown}.")
    return node.text


def _wrong(node: Node, wanted: str, hint: str = "") -> ParseError:
    return ParseError(node.line, f'{node.shown} takes {wanted}, not "{shorten(node.text, 40)}".{hint}')


@dataclass(frozen=True)
class Text:
    may_be_empty: bool = False
    trimmed: bool = True

    def read(self, node: Node, problems: Problems) -> str:
        text = text_of(node).strip() if self.trimmed else text_of(node)
        if not text and not self.may_be_empty:
            raise ParseError(node.line, f"{node.shown} is empty. Fill it in.")
        return text

    def schema(self) -> JsonObject:
        # An editor types 42 and true before it checks them; we read them as the text that they are.
        return {"type": ["string", "number", "boolean", *["null"] * self.may_be_empty]}


@dataclass(frozen=True)
class Word:
    pattern: str
    wanted: str

    def read(self, node: Node, problems: Problems) -> str:
        if not re.fullmatch(self.pattern, text := text_of(node).strip()):
            # Not quoted back, since it may be a URL with a secret in it.
            raise ParseError(node.line, f"{node.shown} takes {self.wanted}.")
        return text

    def schema(self) -> JsonObject:
        return {"type": ["string", "number"], "pattern": f"^(?:{self.pattern})$"}


class Expression:
    def read(self, node: Node, problems: Problems) -> str:
        text = Text().read(node, problems)
        try:
            compile_expression(text)
        except ExpressionError as error:
            raise ParseError(node.line, f"In {node.shown}: {error}") from error
        return text

    def schema(self) -> JsonObject:
        return {"type": "string"}


class Flag:
    def read(self, node: Node, problems: Problems) -> bool:
        text = text_of(node).strip()
        if (flag := True if node.form == "element" and not text else as_boolean(text)) is None:
            raise _wrong(node, "true or false")
        return flag

    def schema(self) -> JsonObject:
        return {"type": "boolean"}


@dataclass(frozen=True)
class Count:
    least: int

    def read(self, node: Node, problems: Problems) -> int:
        text = text_of(node).strip()
        if not re.fullmatch("[0-9]{1,9}", text) or int(text) < self.least:
            raise _wrong(node, f"a whole number from {self.least}")
        return int(text)

    def schema(self) -> JsonObject:
        return {"type": "integer", "minimum": self.least}


@dataclass(frozen=True)
class Choice:
    options: Sequence[str]
    synonyms: Mapping[str, str] = field(default_factory=dict)

    def read(self, node: Node, problems: Problems) -> str:
        known = {**{option: option for option in self.options}, **self.synonyms}
        text = text_of(node)
        for spelling, option in known.items():
            if _letters(spelling) == _letters(text):
                return option
        raise _wrong(node, f"one of {', '.join(self.options)}", did_you_mean(text[:80], known))

    def schema(self) -> JsonObject:
        return {"enum": [*self.options, *self.synonyms]}


def _letters(word: str) -> str:
    return re.sub(r"[-_\s]", "", word.lower())


@dataclass(frozen=True)
class Json:
    """JSON text in XML, and the value itself in YAML."""

    object_only: bool = True

    def read(self, node: Node, problems: Problems) -> Any:
        value = _from_json(node) if node.is_xml else _typed(node, problems)
        if self.object_only and not isinstance(value, dict):
            raise ParseError(node.line, f'{node.shown} takes names and values, such as {{"id": "n1"}}.')
        return value

    def schema(self) -> JsonObject:
        return {"type": "object"} if self.object_only else {}


def _typed(node: Node, problems: Problems) -> Any:
    """By YAML 1.2's core rules, except that a number which would lose a character stays text."""
    text = node.text
    if node.form == "mapping":
        return {child.name: _typed(child, problems) for child in node.children}
    if node.form == "list":
        return [_typed(child, problems) for child in node.children]
    if node.form == "quoted":
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and math.isfinite(number := float(text)):
        if "e" in text.lower() or repr(number).lstrip("-0") == text.lstrip("-0"):
            return number
        problems.warn(node.line, f"{text} was kept as text. Quote it, or write {number} if it is a number.")
    return _CONSTANTS.get(text, text)


def _from_json(node: Node) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> JsonObject:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a key is given twice")
        return found

    def finite(text: str) -> float:
        if not math.isfinite(number := float(text)):
            raise ValueError(f"{shorten(text, 20)} is not a number that JSON can carry")
        return number

    try:
        value = json.loads(
            text_of(node), object_pairs_hook=unique, parse_constant=finite, parse_float=finite, strict=False
        )
    except RecursionError as error:
        raise too_deep(node.line) from error
    except ValueError as error:
        reason = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise _wrong(node, "JSON", f" ({reason}.) Names and text need double quotes.") from error
    level = [value]
    for _ in range(MAX_DEPTH):
        groups = [
            item.values() if isinstance(item, dict) else item for item in level if type(item) in (dict, list)
        ]
        if not (level := [inner for group in groups for inner in group]):
            return value
    raise too_deep(node.line)


def regex_fault(pattern: str) -> str | None:
    try:
        search(pattern, "")
    except ExpressionError as error:
        return str(error)
    return None
