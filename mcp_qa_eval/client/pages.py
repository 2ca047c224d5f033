"""Reads a list that comes in pages."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from mcp.shared.exceptions import MCPError

from mcp_qa_eval.core.endpoint import Workarounds
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import JsonObject

log = logging.getLogger(__name__)

MAX_PAGES = 1000
MAX_ENTRIES = 10_000

Fetch = Callable[[str | None], Awaitable[JsonObject]]
"""Gives the page at a cursor."""


@dataclass
class Pages:
    entries: list[Any] = field(default_factory=list)
    fault: str | None = None
    """Why the list ended early. It reads on from the list's name."""
    cursor: str | None = None
    """Where to go on."""


async def read_pages(
    fetch: Fetch, key: str, workarounds: Workarounds, *, cursor: str | None = None, whole: bool = True
) -> Pages:
    """Unless `whole`, it stops at the first cursor that a model could be given, which is any but ""."""
    entries: list[Any] = []
    followed = {cursor}
    for _ in range(MAX_PAGES):
        page = await (_past_empty_cursor(fetch, key) if cursor == "" else fetch(cursor))
        if not isinstance(listed := page.get(key), list):
            return Pages(entries, f"has a page with no array of {key}")
        next_cursor = None if page.get("nextCursor") is None else str(page["nextCursor"])
        repeats = next_cursor is not None and next_cursor in followed
        if cursor == "" or repeats:
            # Such a server has often sent the same page again, which does not make its entries duplicates.
            listed = [entry for entry in listed if entry not in entries]
        entries += listed
        if len(entries) > MAX_ENTRIES:
            return Pages(entries, f"has over {MAX_ENTRIES:,} entries")
        if next_cursor is None or (cursor == "" and not listed):
            return Pages(entries)
        if repeats:
            return Pages(entries, "repeats a cursor" if next_cursor else None)
        if not next_cursor:
            workarounds.setdefault("cursor", key)
        elif not whole:
            return Pages(entries, cursor=next_cursor)
        followed.add(cursor := next_cursor)
    return Pages(entries, f"has more than {MAX_PAGES:,} pages")


async def _past_empty_cursor(fetch: Fetch, key: str) -> JsonObject:
    """An empty cursor is a cursor, but some servers end a list with one, and refuse it in any way."""
    try:
        return {key: []} | await fetch("")
    except MCPError:
        pass
    except ServerError as error:
        log.warning("%s The list of %s is taken to end at its empty cursor.", error.cause, key)
    return {key: []}
