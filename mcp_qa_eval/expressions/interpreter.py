"""Checks an expression, and runs it within a limit of time and of memory."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jmespath import exceptions
from jmespath.exceptions import JMESPathTypeError
from jmespath.lexer import Lexer
from jmespath.parser import Parser
from jmespath.visitor import Options, TreeInterpreter

from mcp_qa_eval.core.text import count, did_you_mean, shorten
from mcp_qa_eval.expressions.functions import (
    ITEM_SIZE,
    SIGNATURES,
    Functions,
    as_text,
    check_size,
    is_true,
    preview,
)
from mcp_qa_eval.expressions.patterns import ExpressionError, TooCostlyError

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

SECONDS = 5.0

# JMESPath has no `$name`, so it is parsed as a field with this prefix.
_NAMED = "__named__"
_QUOTED_OR_NAMED = re.compile(r"""(['"`])(?:\\.|(?!\1)[^\\])*+\1|\$(?=[A-Za-z_])""", re.DOTALL)
_NUMBER_OR_FLAG = re.compile(r"-?[\d.]+|true|false")
_TESTS = ("contains", "matches", "starts_with", "ends_with")
_BUILDS_NOTHING = frozenset({"field", "current", "identity", "index", "subexpression", "pipe", "comparator"})


@lru_cache(maxsize=512)
def compile_expression(text: str) -> Node:
    """The expression's tree. Raises `ExpressionError`."""
    if not text.strip():
        raise ExpressionError("The expression is empty.")
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"The expression is over {MAX_LENGTH:,} characters. Split it with <let>.")
    source = _QUOTED_OR_NAMED.sub(lambda found: found[0] if found[1] else _NAMED, text)
    try:
        tree: Any = Parser().parse(source).parsed
        _check_quotes(source)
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
        raise ExpressionError(_syntax_error(text, source, error)) from None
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


def _syntax_error(text: str, source: str, error: exceptions.ParseError) -> str:
    rest = source[error.lex_position :].replace(_NAMED, "$")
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
        nodes = _walk(compile_expression(text))
        return [node["value"].removeprefix(_NAMED) for node in nodes if node["type"] == "field"]
    except ExpressionError:
        return []


def _is_constant(node: Node) -> bool:
    return all(each["type"] not in ("field", "current", "identity", "expref") for each in _walk(node))


def constants_in(text: str) -> Iterator[Any]:
    """The value of each part that reads no data: literals, what is built from them, a slice's bounds."""
    for node in _walk(compile_expression(text)):
        if node["type"] == "slice":
            yield node["children"]
        elif _is_constant(node):
            with suppress(ExpressionError):
                yield _run(node, None, _Interpreter({}))


def evaluate(
    text: str,
    data: Any,
    *,
    strict: bool = False,
    names: dict[str, Any] | None = None,
    overrule: Callable[[bool], bool] | None = None,
) -> Any:
    """With `strict`, `data` holds named values, and any other name is an error rather than null.

    `$name` is looked up in `names`, or else in `data`. `overrule` may change what a test of data gives.
    """
    if names is None:
        names = data if isinstance(data, dict) else {}
    return _run(compile_expression(text), data, _Interpreter(names, strict, overrule))


def absent_fields(text: str, names: dict[str, Any]) -> dict[str, set[str]]:
    """Each field that the expression looks for and never finds, with the fields that were there."""
    watcher = _FieldWatcher(names)
    with suppress(ExpressionError):
        _run(compile_expression(text), names, watcher)
    return {name: there for name, there in watcher.there.items() if name not in there}


def _run(tree: Node, data: Any, interpreter: "_Interpreter") -> Any:
    try:
        return interpreter.visit(tree, data)
    except JMESPathTypeError as error:
        raise ExpressionError(_wrong_type(error)) from None
    except RecursionError:
        raise TooCostlyError("The expression or its data is nested too deeply.") from None
    except ArithmeticError:
        raise ExpressionError("A number is out of range.") from None
    except (TypeError, ValueError) as error:
        hint = " To compare text as a number, use number()." * ("'str'" in str(error))
        raise ExpressionError(f"The values do not go together: {error}.{hint}") from None


def _wrong_type(error: JMESPathTypeError) -> str:
    wanted = describe_types(list(error.expected_types))
    message = f"{error.function_name}() needs {wanted}, but got {preview(error.current_value, 80)}."
    if error.current_value is None:
        message += " Check the field's name. If the server leaves it out when empty, add || `[]` or || ''."
    return message


class _Interpreter(TreeInterpreter):
    def __init__(
        self, names: dict[str, Any], strict: bool = False, overrule: Callable[[bool], bool] | None = None
    ) -> None:
        super().__init__(Options(custom_functions=Functions()))
        self._names = names
        self._strict = strict
        self._overrule = overrule
        self._deadline = time.monotonic() + SECONDS
        self._built = 0
        # Each value is kept beside its size, so that its id is not given to another.
        self._sizes: dict[int, tuple[int, Any]] = {}

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        if time.monotonic() > self._deadline:
            raise TooCostlyError(f"It took over {SECONDS:g} s. Narrow it.")
        result = super().visit(node, *args, **kwargs)
        if node["type"] not in _BUILDS_NOTHING:
            check_size(self._size(result))
        if self._overrule and isinstance(result, bool) and _tests_data(node):
            return self._overrule(result)
        return result

    def _size(self, value: Any) -> int:
        """As if written out: `[@, @]` is cheap to build, but twice as costly to compare or print."""
        if not isinstance(value, str | list | dict):
            return 0
        if id(value) not in self._sizes:
            own = len(value) if isinstance(value, str) else len(value) * ITEM_SIZE
            self._built += own + ITEM_SIZE
            check_size(self._built)
            self._sizes[id(value)] = own + sum(map(self._size, _parts(value))), value
        return self._sizes[id(value)][0]

    def visit_field(self, node: Any, value: Any) -> Any:
        name = node["value"].removeprefix(_NAMED)
        if name == node["value"] and not (self._strict and value is self._names):
            return super().visit_field(node, value)
        if name not in self._names:
            known = f" The names here: {', '.join(self._names)}." if self._names else ""
            raise ExpressionError(f"Nothing is named {name}.{did_you_mean(name, self._names) or known}")
        return self._names[name]

    def visit_comparator(self, node: Any, value: Any) -> Any:
        sides = node["children"]
        if self._strict and isinstance(value, dict) and all(side["type"] != "literal" for side in sides):
            for name in map(_first_name, sides):
                if name in self._names and name not in value:
                    raise ExpressionError(f"A filter sees only its item. For the named value, write ${name}.")
        if node["value"] in ("eq", "ne"):
            for literal, other in (sides, sides[::-1]):
                if literal["type"] == "literal" and _NUMBER_OR_FLAG.fullmatch(as_text(literal["value"])):
                    _check_types(literal["value"], self.visit(other, value))
        return super().visit_comparator(node, value)

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        if node["value"] == "if":
            test, then, otherwise = node["children"]
            return self.visit(then if is_true(self.visit(test, value)) else otherwise, value)
        return super().visit_function_expression(node, value)


class _FieldWatcher(_Interpreter):
    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__(names)
        self.there: dict[str, set[str]] = {}

    def visit_field(self, node: Any, value: Any) -> Any:
        if isinstance(value, dict) and value and not node["value"].startswith(_NAMED):
            self.there.setdefault(node["value"], set()).update(value)
        return super().visit_field(node, value)


def _tests_data(node: Node) -> bool:
    sides = node["children"]
    is_test = (
        node["value"] in _TESTS if node["type"] == "function_expression" else node["type"] == "comparator"
    )
    return is_test and sides[0] != sides[1] and not _is_constant(node)


def _check_types(literal: Any, found: Any) -> None:
    """5 is not '5', so a filter would quietly miss the very item that it is meant for."""
    text = as_text(literal)
    if isinstance(literal, str) and isinstance(found, int | float) and as_text(found) == text:
        raise ExpressionError(f"'{text}' is text, and the value is not. Write `{text}`.")
    if not isinstance(literal, str) and found == text:
        raise ExpressionError(f"The value is text, and `{text}` is not. Write '{text}', or use number().")


def _parts(value: str | list[Any] | dict[str, Any]) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []


def _first_name(node: Any) -> str | None:
    while node["type"] in ("subexpression", "index_expression"):
        node = node["children"][0]
    return node["value"] if node["type"] == "field" else None
