"""JMESPath with a few more functions. An expression sees only the data it is given, and always ends."""

from mcp_qa_eval.expressions.errors import ExpressionError
from mcp_qa_eval.expressions.interpreter import evaluate
from mcp_qa_eval.expressions.patterns import search
from mcp_qa_eval.expressions.syntax import compile_expression, names_in
from mcp_qa_eval.expressions.values import as_text, glimpse, is_true

__all__ = [
    "ExpressionError",
    "as_text",
    "compile_expression",
    "evaluate",
    "glimpse",
    "is_true",
    "names_in",
    "search",
]
