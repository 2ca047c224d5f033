"""Language models behind the `Model` port. No SDK is imported until a model is opened."""

from mcp_qa_eval.models.credentials import has_credentials
from mcp_qa_eval.models.providers import is_priced, open_model, preload
from mcp_qa_eval.models.tool_names import name_problems
from mcp_qa_eval.models.tool_schemas import schema_problems

__all__ = [
    "has_credentials",
    "is_priced",
    "name_problems",
    "open_model",
    "preload",
    "schema_problems",
]
