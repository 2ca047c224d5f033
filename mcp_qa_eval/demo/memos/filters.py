"""The part of CEL that a filter needs. The CEL libraries have no wheel for Alpine or Windows on ARM."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from itertools import product
from typing import Any

import regex

Node = tuple[Any, ...]
"""An operator's or a function's name, then its operands. A method's first operand is its receiver."""

_TOKEN = re.compile(r"""r?"(?:\\.|[^"\\])*"|r?'(?:\\.|[^'\\])*'|\d+\.\d+|\w+|[<>=!]=|&&|\|\||\S""")
_PRECEDENCE = (("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%"))
_CONSTANTS = {"true": True, "false": False, "null": None}
_SECONDS = {"h": 3600, "ms": 0.001, "m": 60, "s": 1}
_DURATION_PART = rf"(\d+(?:\.\d+)?)({'|'.join(_SECONDS)})"


def parse(text: str) -> Node:
    parser = _Parser(text)
    tree = parser.expression()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = [*_TOKEN.findall(text), ""]

    def _accept(self, *wanted: str) -> str | None:
        return self._tokens.pop(0) if self._tokens[0] in wanted else None

    def _error(self) -> ValueError:
        return ValueError(f"Syntax error at {repr(self._tokens[0]) if self._tokens[0] else 'the end'}")

    def expect(self, wanted: str) -> None:
        if self._accept(wanted) is None:
            raise self._error()

    def expression(self) -> Node:
        condition = self._binary(0)
        if not self._accept("?"):
            return condition
        if_true = self.expression()
        self.expect(":")
        return "?", condition, if_true, self.expression()

    def _binary(self, level: int) -> Node:
        if level == len(_PRECEDENCE):
            return self._unary()
        node = self._binary(level + 1)
        while sign := self._accept(*_PRECEDENCE[level]):
            node = sign, node, self._binary(level + 1)
        return node

    def _unary(self) -> Node:
        if sign := self._accept("!", "-"):
            return sign, self._unary()
        node = self._primary()
        while sign := self._accept(".", "["):
            if sign == "[":
                node = "[]", node, *self._list("]")
            else:
                method = self._name()
                self.expect("(")
                node = method, node, *self._list(")")
        return node

    def _primary(self) -> Node:
        if self._accept("("):
            node = self.expression()
            self.expect(")")
            return node
        if self._accept("["):
            return "<list>", *self._list("]")
        if re.match(r"""\d|r?["'].""", self._tokens[0]):
            try:
                value = ast.literal_eval(self._tokens[0])
            except SyntaxError:
                raise self._error() from None
            self._tokens.pop(0)
            return "<value>", value
        name = self._name()
        if name in _CONSTANTS:
            return "<value>", _CONSTANTS[name]
        return (name, *self._list(")")) if self._accept("(") else ("<name>", name)

    def _name(self) -> str:
        if not self._tokens[0].isidentifier():
            raise self._error()
        return str(self._tokens.pop(0))

    def _list(self, end: str) -> list[Node]:
        nodes = []
        while not self._accept(end):
            nodes.append(self.expression())
            if self._tokens[0] != end:
                self.expect(",")
        return nodes


def _duration(text: str) -> timedelta:
    if not re.fullmatch(f"-?(?:{_DURATION_PART})+", text):
        raise ValueError(f"{text!r} is not a duration in h, m or s, such as '48h'")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION_PART, text))
    return timedelta(seconds=-seconds if text.startswith("-") else seconds)


def _timestamp(text: str) -> datetime:
    if (moment := datetime.fromisoformat(text)).tzinfo is None:
        raise ValueError(f"{text!r} is not a time such as '2026-01-31T00:00:00Z'")
    return moment


def _matches(text: str, pattern: str) -> bool:
    try:
        return regex.search(pattern, text, timeout=1) is not None
    except (regex.error, TimeoutError) as error:
        raise ValueError(f"{pattern!r} is not a valid regex: {error}") from None


_NUMBERS = list(product((int, float), repeat=2))
_ORDERED = [*_NUMBERS, *((kind, kind) for kind in (str, bool, datetime, timedelta))]
_TIME_AND_DURATION = [(datetime, timedelta), (timedelta, timedelta)]
_FUNCTIONS: list[tuple[str, list[Any], Callable[..., Any]]] = [
    ("!", [(bool,)], operator.not_),
    ("-", [(int,), (float,)], operator.neg),
    ("<", _ORDERED, operator.lt),
    ("<=", _ORDERED, operator.le),
    (">", _ORDERED, operator.gt),
    (">=", _ORDERED, operator.ge),
    ("+", [*_NUMBERS, *_TIME_AND_DURATION, (timedelta, datetime), (str, str), (list, list)], operator.add),
    ("-", [*_NUMBERS, *_TIME_AND_DURATION, (datetime, datetime)], operator.sub),
    ("*", _NUMBERS, operator.mul),
    ("/", [(int, int)], lambda a, b: int(a / b)),
    ("/", _NUMBERS, operator.truediv),
    ("%", [(int, int)], lambda a, b: a - b * int(a / b)),
    ("[]", [(list, int)], operator.getitem),
    ("size", [(str,), (list,)], len),
    # In memos `contains` ignores case.
    ("contains", [(str, str)], lambda whole, part: part.casefold() in whole.casefold()),
    ("contains", [(list, str)], operator.contains),
    ("startsWith", [(str, str)], str.startswith),
    ("endsWith", [(str, str)], str.endswith),
    ("matches", [(str, str)], _matches),
    ("duration", [(str,)], _duration),
    ("timestamp", [(str,)], _timestamp),
    ("int", [(int,), (float,), (str,)], int),
    ("double", [(int,), (float,), (str,)], float),
    ("string", [(int,), (float,), (str,)], str),
    ("string", [(datetime,)], datetime.isoformat),
    ("getFullYear", [(datetime,)], lambda time: time.year),
    ("getMonth", [(datetime,)], lambda time: time.month - 1),
    ("getDate", [(datetime,)], lambda time: time.day),
    ("getDayOfMonth", [(datetime,)], lambda time: time.day - 1),
    ("getDayOfYear", [(datetime,)], lambda time: time.timetuple().tm_yday - 1),
    ("getDayOfWeek", [(datetime,)], lambda time: time.isoweekday() % 7),
    ("getHours", [(datetime,)], lambda time: time.hour),
    ("getMinutes", [(datetime,)], lambda time: time.minute),
    ("getSeconds", [(datetime,)], lambda time: time.second),
    ("getHours", [(timedelta,)], lambda span: int(span / timedelta(hours=1))),
    ("getMinutes", [(timedelta,)], lambda span: int(span / timedelta(minutes=1))),
    ("getSeconds", [(timedelta,)], lambda span: int(span.total_seconds())),
]
_MACROS: dict[str, Callable[[list[Any], Callable[[Any], Any]], Any]] = {
    "all": lambda items, body: all(as_bool(body(item)) for item in items),
    "exists": lambda items, body: any(as_bool(body(item)) for item in items),
    "exists_one": lambda items, body: sum(as_bool(body(item)) for item in items) == 1,
    "filter": lambda items, body: [item for item in items if as_bool(body(item))],
    "map": lambda items, body: [body(item) for item in items],
}


def as_bool(value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError("a condition must be true or false")
    return value


def evaluate(node: Node, names: Mapping[str, Any]) -> Any:
    match node:
        case "<value>", value:
            return value
        case "<name>", name if name in names:
            return names[name]
        case "<name>", name:
            raise LookupError(f"Undefined variable or function: {name!r}")
        case "?", condition, if_true, if_false:
            return evaluate(if_true if as_bool(evaluate(condition, names)) else if_false, names)
        case "&&" | "||" as sign, *sides:
            return (all if sign == "&&" else any)(as_bool(evaluate(side, names)) for side in sides)
        case macro, receiver, ("<name>", name), body if macro in _MACROS:
            if not isinstance(items := evaluate(receiver, names), list):
                raise TypeError(f"{macro} needs a list")
            return _MACROS[macro](items, lambda item: evaluate(body, {**names, name: item}))
    return _call(node[0], [evaluate(operand, names) for operand in node[1:]])


def _call(name: str, values: list[Any]) -> Any:
    match name, *values:
        case "<list>", *_:
            return values
        case "==" | "!=", left, right:
            return (left == right) == (name == "==")
        case "in", item, list(items):
            return item in items
    kinds = tuple(map(type, values))
    for known, signatures, function in _FUNCTIONS:
        if known == name and kinds in signatures:
            return function(*values)
    raise TypeError(f"No such overload: {name} of {' and '.join(kind.__name__ for kind in kinds)}")
