"""Runs an expression within a limit of time and of memory."""

import re
import time
from typing import Any

from jmespath.exceptions import JMESPathTypeError
from jmespath.visitor import Options, TreeInterpreter

from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.expressions.errors import ExpressionError
from mcp_qa_eval.expressions.functions import ITEM_SIZE, Functions, check_size
from mcp_qa_eval.expressions.syntax import compile_expression, describe_types
from mcp_qa_eval.expressions.values import as_text, glimpse, is_true

SECONDS = 5.0

_NUMBER_OR_FLAG = re.compile(r"-?[\d.]+|true|false")
_BUILDS_NOTHING = frozenset({"field", "current", "identity", "index", "subexpression", "pipe", "comparator"})


def evaluate(text: str, data: Any, *, strict: bool = False) -> Any:
    """With `strict`, `data` holds named values, and any other name is an error rather than null."""
    tree = compile_expression(text)
    try:
        return _Interpreter(data if strict else None).visit(tree, data)
    except JMESPathTypeError as error:
        raise ExpressionError(_wrong_type(error)) from None
    except RecursionError:
        raise ExpressionError("The expression or its data is nested too deeply.") from None
    except ArithmeticError:
        raise ExpressionError("A number is out of range.") from None
    except (TypeError, ValueError) as error:
        raise ExpressionError(f"The values do not go together: {error}.") from None


def _wrong_type(error: JMESPathTypeError) -> str:
    wanted = describe_types(list(error.expected_types))
    message = f"{error.function_name}() needs {wanted}, but got {glimpse(error.current_value, 80)}."
    if error.current_value is None:
        message += " Check the field's name. If the server leaves it out when empty, add || `[]` or || ''."
    return message


class _Interpreter(TreeInterpreter):
    def __init__(self, names: dict[str, Any] | None) -> None:
        super().__init__(Options(custom_functions=Functions()))
        self._names = names
        self._deadline = time.monotonic() + SECONDS
        self._built = 0
        # Each value is kept beside its size, so that its id is not given to another.
        self._sizes: dict[int, tuple[int, Any]] = {}

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        if time.monotonic() > self._deadline:
            raise ExpressionError(f"It took over {SECONDS:g} s. Narrow it.")
        result = super().visit(node, *args, **kwargs)
        if node["type"] not in _BUILDS_NOTHING:
            check_size(self._size(result))
        return result

    def _size(self, value: Any) -> int:
        """As if written out: `[@, @]` is cheap to build, but twice as dear to compare or print."""
        if not isinstance(value, str | list | dict):
            return 0
        if id(value) not in self._sizes:
            own = len(value) if isinstance(value, str) else len(value) * ITEM_SIZE
            self._built += own + ITEM_SIZE
            check_size(self._built)
            self._sizes[id(value)] = own + sum(map(self._size, _parts(value))), value
        return self._sizes[id(value)][0]

    def visit_field(self, node: Any, value: Any) -> Any:
        name = node["value"]
        if self._names is not None and value is self._names and name not in value:
            known = f" The names here: {', '.join(value)}." if value else ""
            raise ExpressionError(f"Nothing is named {name}.{did_you_mean(name, value) or known}")
        return super().visit_field(node, value)

    def visit_comparator(self, node: Any, value: Any) -> Any:
        sides = node["children"]
        if self._names and isinstance(value, dict) and all(side["type"] != "literal" for side in sides):
            for name in map(_first_name, sides):
                if name in self._names and name not in value:
                    raise ExpressionError(
                        f"A filter sees only its item, and not {name}. Use where(list, &field, value)."
                    )
        if node["value"] in ("eq", "ne"):
            for literal, other in (sides, sides[::-1]):
                if _quotes_a_non_text(literal) and self._spells(other, value, literal["value"]):
                    raise ExpressionError(
                        f"'{literal['value']}' is text, and the value is not. Write `{literal['value']}`."
                    )
        return super().visit_comparator(node, value)

    def _spells(self, node: Any, value: Any, text: str) -> bool:
        found = self.visit(node, value)
        return isinstance(found, int | float) and as_text(found) == text

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        if node["value"] == "if":
            test, then, otherwise = node["children"]
            return self.visit(then if is_true(self.visit(test, value)) else otherwise, value)
        return super().visit_function_expression(node, value)


def _quotes_a_non_text(node: Any) -> bool:
    text = node["value"] if node["type"] == "literal" else None
    return isinstance(text, str) and _NUMBER_OR_FLAG.fullmatch(text) is not None


def _parts(value: str | list[Any] | dict[str, Any]) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []


def _first_name(node: Any) -> str | None:
    while node["type"] in ("subexpression", "index_expression"):
        node = node["children"][0]
    return node["value"] if node["type"] == "field" else None
