import re
from collections.abc import Sequence
from typing import TypeVar

from mcp_qa_eval.demo.arguments import quoted
from mcp_qa_eval.demo.errors import ToolError

Item = TypeVar("Item")


def page(
    items: Sequence[Item], size: int, token: str, *, argument: str, tool: str = "this tool"
) -> tuple[list[Item], str]:
    """One page, and the token of the next: empty after the last."""
    found = re.fullmatch(r"after-([0-9]{1,9})", token or "after-0")
    if not found:
        raise ToolError(
            f"{argument} {quoted(token)} did not come from this server. "
            f"Call {tool} without it for the first page, then pass the one that each page returns."
        )
    start = int(found[1])
    end = start + size
    return list(items[start:end]), f"after-{end}" if end < len(items) else ""
