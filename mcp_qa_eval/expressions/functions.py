"""The functions that JMESPath lacks, and its values as answers and in messages."""

import json
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from itertools import islice
from typing import Any, TypeVar

from jmespath import functions

from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.expressions import markdown
from mcp_qa_eval.expressions.patterns import ExpressionError, TooCostlyError, search, search_all

_ITEMS_SHOWN = 2
_FIELDS_SHOWN = 12
_LEVELS_SHOWN = 4

MAX_SIZE = 50_000_000
"""Roughly in bytes, for all that one expression builds."""
ITEM_SIZE = 16

Number = int | float
Method = TypeVar("Method", bound=Callable[..., Any])


def as_text(value: Any) -> str:
    """A value as someone would write it for an answer: `3` for 3.0, `true`, `a, b`."""
    match value:
        case str():
            return value
        case float():
            return format(Decimal(repr(value + 0.0)).normalize(), "f")
        case list() if not any(isinstance(item, list | dict) for item in value):
            return ", ".join(map(as_text, value))
    return json.dumps(value, ensure_ascii=False)


def is_true(value: Any) -> bool:
    """By JMESPath's rule, under which 0 is true."""
    return value is not False and value not in (None, "", [], {})


def preview(value: Any, width: int = 240) -> str:
    """One short line that shows a value's shape, however large the value is."""
    return shorten(_outline(value, _LEVELS_SHOWN), width)


def _outline(value: Any, levels: int) -> str:
    match value:
        case dict() if value:
            fields = islice(value.items(), _FIELDS_SHOWN if levels else 0)
            parts = [f"{key}: {_outline(item, levels - 1)}" for key, item in fields]
            return "{" + ", ".join(parts + ["…"] * (len(parts) < len(value))) + "}"
        case list() if value:
            parts = [_outline(item, levels - 1) for item in value[: _ITEMS_SHOWN if levels else 0]]
            rest = len(value) - len(parts)
            return "[" + ", ".join(parts + [f"… {rest} more"] * bool(rest)) + "]"
        case str():
            return json.dumps(shorten(value[:400], 40), ensure_ascii=False)
    return json.dumps(value, default=lambda _: "&expression")


def _takes(*types: str) -> Callable[[Method], Method]:
    parameters: list[Any] = [{"types": [] if names == "any" else names.split(" or ")} for names in types]
    return functions.signature(*parameters)


def check_size(size: int) -> None:
    if size > MAX_SIZE:
        raise TooCostlyError(f"It builds over {MAX_SIZE // 10**6} MB of data. Narrow it.")


def _identity(value: Any) -> Any:
    """A key that is equal for equal JSON values: 1 is 1.0, but is not true."""
    match value:
        case dict():
            return frozenset((key, _identity(item)) for key, item in value.items())
        case list():
            return tuple(map(_identity, value))
    return isinstance(value, bool), value


def _number(value: Decimal) -> Number:
    if not value.is_finite() or value.adjusted() > 300:
        raise OverflowError
    return int(value) if value == value.to_integral_value() else float(value)


def _calculate(operation: Callable[[Decimal, Decimal], Decimal], a: Number, b: Number) -> Number:
    """In decimal, so that 0.1 and 0.2 make 0.3."""
    return _number(operation(Decimal(repr(a)), Decimal(repr(b))))


def unwrapped(value: Any) -> Any:
    """The text of a result that is only text in a wrapper, such as `{"result": text}`. Or the value."""
    inner = value
    while isinstance(inner, dict) and len(inner) == 1:
        [inner] = inner.values()
    return inner if isinstance(inner, str) else value


class Functions(functions.Functions):
    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        arguments = list(resolved_args)
        for position, parameter in enumerate(SIGNATURES[function_name][: len(arguments)]):
            if "string" in parameter["types"] and "object" not in parameter["types"]:
                arguments[position] = unwrapped(arguments[position])
        return super().call_function(function_name, arguments)

    @_takes("string")
    def _func_table(self, text: str) -> list[dict[str, str]]:
        rows, size = [], 0
        for row in markdown.table(text):
            check_size(size := size + len(row) * ITEM_SIZE)
            rows.append(row)
        return rows

    @_takes("string", "string")
    def _func_field(self, text: str, label: str) -> str | None:
        return markdown.field(text, label)

    @_takes("string")
    def _func_sections(self, text: str) -> list[dict[str, str]]:
        return markdown.sections(text)

    @_takes("string or number")
    def _func_number(self, text: str | Number) -> Number:
        if not isinstance(text, str):
            return text
        if (found := markdown.number(text)) is None:
            raise ExpressionError(f"number() found no number written as 1,234.50 in {preview(text)}.")
        return _number(found)

    @_takes("string")
    def _func_next_page(self, text: str) -> int | None:
        page, pages = markdown.page_of(text) or _no_count(text, "next_page", "Page 1 of 3")
        return page + 1 if page < pages else None

    @_takes("string")
    def _func_next_offset(self, text: str) -> int | None:
        shown, total = markdown.shown_of(text) or _no_count(text, "next_offset", "Showing 1-20 of 57")
        return shown if shown < total else None

    @_takes("string")
    def _func_id(self, text: str) -> str:
        return text.rpartition("/")[2]

    @_takes("array")
    def _func_distinct(self, items: list[Any]) -> list[Any]:
        return list({_identity(item): item for item in items}.values())

    @_takes("string", "string")
    def _func_capture(self, text: str, pattern: str) -> str | None:
        found = search(pattern, text)
        return found[min(found.re.groups, 1)] if found else None

    @_takes("string", "string")
    def _func_capture_all(self, text: str, pattern: str) -> list[str]:
        captured, size = [], 0
        for found in search_all(pattern, text):
            if (part := found[min(found.re.groups, 1)]) is not None:
                check_size(size := size + len(part))
                captured.append(part)
        return captured

    @_takes("string", "string")
    def _func_matches(self, text: str, pattern: str) -> bool:
        return search(pattern, text) is not None

    @_takes("string")
    def _func_lower(self, text: str) -> str:
        return text.lower()

    @_takes("string")
    def _func_upper(self, text: str) -> str:
        return text.upper()

    @_takes("string")
    def _func_trim(self, text: str) -> str:
        return text.strip()

    @_takes("string", "string")
    def _func_split(self, text: str, separator: str) -> list[str]:
        check_size(text.count(separator) * ITEM_SIZE)
        return text.split(separator) if separator else list(text)

    @_takes("string")
    def _func_lines(self, text: str) -> list[str]:
        check_size(text.count("\n") * ITEM_SIZE)
        return text.splitlines()

    @_takes("string", "array-string")
    def _func_join(self, separator: str, parts: list[str]) -> str:
        check_size(len(separator) * len(parts))
        return separator.join(parts)

    @_takes("array", "expref")
    def _func_group_by(self, items: list[Any], by: Any) -> list[dict[str, Any]]:
        groups: dict[Any, dict[str, Any]] = {}
        for item in items:
            key = by.visit(by.expression, item)
            groups.setdefault(_identity(key), {"key": key, "items": []})["items"].append(item)
        return list(groups.values())

    @_takes("array", "expref")
    def _func_count_by(self, items: list[Any], by: Any) -> list[dict[str, Any]]:
        groups = sorted(self._func_group_by(items, by), key=lambda group: -len(group["items"]))
        return [{"key": group["key"], "count": len(group["items"])} for group in groups]

    @_takes("array", "expref", "any")
    def _func_where(self, items: list[Any], by: Any, value: Any) -> list[Any]:
        wanted = _identity(value)
        return [item for item in items if _identity(by.visit(by.expression, item)) == wanted]

    @_takes("array", "array")
    def _func_zip(self, first: list[Any], second: list[Any]) -> list[list[Any]]:
        if len(first) != len(second):
            raise ExpressionError(
                f"zip() got lists of {len(first)} and {len(second)} items. "
                "A projection drops nulls; map(&field, list) keeps them."
            )
        return [list(pair) for pair in zip(first, second, strict=True)]

    @_takes("string")
    def _func_from_json(self, text: str) -> Any:
        check_size(text.count(",") * ITEM_SIZE)
        try:
            return json.loads(text)
        except ValueError:
            raise ExpressionError(f"from_json() got {preview(text)}, which is not JSON.") from None

    @_takes("array-number")
    def _func_sum(self, numbers: list[Number]) -> Number:
        return _number(sum((Decimal(repr(number)) for number in numbers), Decimal()))

    @_takes("number", "number")
    def _func_add(self, a: Number, b: Number) -> Number:
        return _calculate(operator.add, a, b)

    @_takes("number", "number")
    def _func_subtract(self, a: Number, b: Number) -> Number:
        return _calculate(operator.sub, a, b)

    @_takes("number", "number")
    def _func_multiply(self, a: Number, b: Number) -> Number:
        return _calculate(operator.mul, a, b)

    @_takes("number", "number")
    def _func_divide(self, a: Number, b: Number) -> Number:
        if b == 0:
            raise ExpressionError("divide() got 0 to divide by.")
        return _calculate(operator.truediv, a, b)

    @_takes("number", "number")
    def _func_round(self, number: Number, places: Number) -> Number:
        return _number(Decimal(repr(number)).quantize(Decimal(1).scaleb(-int(places)), ROUND_HALF_UP))


SIGNATURES: dict[str, Any] = {
    **{name: entry["signature"] for name, entry in Functions.FUNCTION_TABLE.items()},
    "if": ({"types": []},) * 3,  # The interpreter's own, since it runs only one branch.
}


def _no_count(text: str, function: str, form: str) -> tuple[int, int]:
    """Taken for the last page, unless the text says otherwise: a proof would quietly count one page only."""
    if markdown.is_partial(text):
        raise ExpressionError(f'The text says that there is more, but {function}() reads only "{form}".')
    return 0, 0
