"""Finds the mistakes in an expression that need no data to be seen."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from jmespath import exceptions
from jmespath.lexer import Lexer
from jmespath.parser import Parser

from mcp_qa_eval.core.text import count, did_you_mean, shorten
from mcp_qa_eval.expressions.errors import ExpressionError
from mcp_qa_eval.expressions.functions import SIGNATURES

Node = dict[str, Any]

MAX_LENGTH = 10_000

_KNOWN_ELSEWHERE = {
    "count": "length",
    "len": "length",
    "size": "length",
    "unique": "distinct",
    "uniq": "distinct",
    "strip": "trim",
    "mean": "avg",
}


@lru_cache(maxsize=512)
def compile_expression(text: str) -> Node:
    """The expression's tree. Raises `ExpressionError`."""
    if not text.strip():
        raise ExpressionError("The expression is empty.")
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"The expression is over {MAX_LENGTH:,} characters. Split it with <let>.")
    try:
        tree: Any = Parser().parse(text).parsed
        _check_quotes(text)
        for node in _walk(tree):
            if node["type"] == "function_expression":
                _check_call(node)
            elif any(child["type"] == "expref" for child in (tree, *_children(node))):
                raise ExpressionError("& may only start an argument of a function such as sort_by().")
            elif node["type"] == "comparator":
                _check_comparison(node)
    except exceptions.IncompleteExpressionError:
        raise ExpressionError(f"{shorten(text)} ends too early. Is a bracket left open?") from None
    except exceptions.ParseError as error:
        raise ExpressionError(_misread(text, error)) from None
    except (RecursionError, ValueError, LookupError):
        raise ExpressionError(f"{shorten(text)} is malformed or nested too deeply.") from None
    return dict(tree)


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in _children(node):
        yield from _walk(child)


def _children(node: Node) -> list[Node]:
    """Those of a slice are numbers."""
    return [child for child in node["children"] if isinstance(child, dict)]


def _misread(text: str, error: exceptions.ParseError) -> str:
    rest = text[error.lex_position :]
    hint = ""
    if error.token_type == "NUMBER":
        hint = f" Write a number between backticks: `{error.token_value}`."
    elif rest.startswith("="):
        hint = " Compare with ==."
    elif rest.startswith(tuple("+-*/")):
        hint = " For arithmetic, use add(), subtract(), multiply() or divide()."
    elif rest.startswith(tuple("'\"`")):
        hint = " Is a quote left open?"
    return f"{shorten(text)} is not valid JMESPath, from {shorten(rest, 24) or 'its end'} on.{hint}"


def _check_call(node: Node) -> None:
    name, arguments = node["value"], node["children"]
    if name not in SIGNATURES:
        guess = did_you_mean(_KNOWN_ELSEWHERE.get(str(name), str(name)), SIGNATURES)
        raise ExpressionError(f"There is no function {name}().{guess}")
    signature = SIGNATURES[name]
    variadic = signature[-1].get("variadic", False)
    usage = f"{name}({', '.join(describe_types(each['types']) for each in signature)})"
    if len(arguments) < len(signature) or (len(arguments) > len(signature) and not variadic):
        wanted = "at least " * variadic + count(len(signature), "argument")
        raise ExpressionError(f"{name}() takes {wanted}, not {len(arguments)}: {usage}.")
    for position, (parameter, argument) in enumerate(zip(signature, arguments, strict=False), 1):
        if (parameter["types"] == ["expref"]) != (argument["type"] == "expref"):
            fix = "must not start" if argument["type"] == "expref" else "must start"
            raise ExpressionError(f"Argument {position} of {name}() {fix} with &: {usage}.")


def _check_comparison(node: Node) -> None:
    """JMESPath reads a bare `true` as a field, so the comparison would quietly be one with null."""
    for side in node["children"]:
        if side["type"] == "field" and side["value"] in ("true", "false"):
            raise ExpressionError(f"Write {side['value']} between backticks: `{side['value']}`.")


def _check_quotes(text: str) -> None:
    """JMESPath reads double quotes as a field's name, so a filter would quietly match nothing."""
    tokens: list[Any] = list(Lexer().tokenize(text))
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_last_argument = (before["type"], after["type"]) == ("comma", "rparen")
        if token["type"] == "quoted_identifier" and (before["type"] in ("eq", "ne") or is_last_argument):
            name = shorten(token["value"])
            raise ExpressionError(f"Write text in single quotes: '{name}'. For a field, write @.\"{name}\".")


def describe_types(types: list[str]) -> str:
    words = {"expref": "&expression", "array-string": "array of strings", "array-number": "array of numbers"}
    return " or ".join(words.get(name, name) for name in types) or "any"


def names_in(text: str) -> list[str]:
    """Every name and field that the expression mentions, in order; none if it is malformed."""
    try:
        return [node["value"] for node in _walk(compile_expression(text)) if node["type"] == "field"]
    except ExpressionError:
        return []
