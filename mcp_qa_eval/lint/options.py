"""The config's `[lint]` table."""

from pydantic import PositiveInt, ValidationError

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.settings import Group, Words
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.lint.rules import RULES


class LintOptions(Group):
    disable: Words = ()
    skip_tools: Words = ()
    """Globs of read-only tools that are too slow or costly to probe."""
    max_tool_list_tokens: PositiveInt = 10_000
    max_result_tokens: PositiveInt = 25_000


def read_options(table: JsonObject) -> LintOptions:
    try:
        options = LintOptions(**{key.replace("-", "_"): value for key, value in table.items()})
    except ValidationError as error:
        fault = error.errors()[0]
        key, known = str(fault["loc"][0]), LintOptions.model_fields
        if key not in known:
            hint = did_you_mean(key, known) or f" Its settings are {', '.join(known)}."
            raise SetupError(f"The config's [lint] table has no setting {key}.{hint}") from None
        wanted = "a whole number above 0" if key.startswith("max_") else 'a list of names, as in ["a", "b"]'
        raise SetupError(f"In the config's [lint] table, {key} must be {wanted}.") from None
    for rule in options.disable:
        if rule not in RULES:
            hint = did_you_mean(rule, RULES) or f" The rules are {', '.join(RULES)}."
            raise SetupError(f"The config's [lint] table disables {rule}, which is not a rule.{hint}")
    return options
