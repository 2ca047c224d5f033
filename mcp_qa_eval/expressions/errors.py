from mcp_qa_eval.core.errors import SetupError


class ExpressionError(SetupError):
    """An expression or a regex is malformed, does not fit its data, or is too costly."""
