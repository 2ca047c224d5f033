"""A sound server, and the pieces to build faulty ones from."""

import copy
import json
from contextlib import nullcontext

from mcp_qa_eval.core.endpoint import HttpEndpoint
from mcp_qa_eval.lint.rules import read_options
from mcp_qa_eval.lint.server import check_server
from tests.support.mcp_servers import Raw

TOKEN = "sesame-open-42"
READS = {"readOnlyHint": True}
WRITES = {"readOnlyHint": False, "destructiveHint": True}
BOOKS = [{"id": f"b{number}", "title": f"Book {number}"} for number in range(1, 4)]
BOOK = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "title": {"type": "string"}},
    "required": ["id", "title"],
}


class Fixed:
    name = "test"
    throwaway = False

    def __init__(self, endpoint):
        self.endpoint = endpoint

    def start(self):
        return nullcontext(self.endpoint)


async def lint(endpoint, timeout=20, **table):
    if isinstance(endpoint, str):
        endpoint = HttpEndpoint(url=endpoint, token=TOKEN)
    return await check_server(Fixed(endpoint), read_options(table), timeout=timeout)


def found(report):
    return {(finding.rule, finding.subject) for finding in report.findings}


def tool(name, /, *, required=(), hints=READS, output=None, **arguments):
    """A tool with a faultless contract. An argument is a type's name, or a schema."""
    schemas = {key: {"type": it} if isinstance(it, str) else it for key, it in arguments.items()}
    return {
        "name": name,
        "description": f"Does the work of {name}.",
        "inputSchema": {
            "type": "object",
            "properties": {key: {"description": "What it says."} | it for key, it in schemas.items()},
            "required": list(required),
            "additionalProperties": False,
        },
        "annotations": dict(hints),
    } | ({"outputSchema": copy.deepcopy(output)} if output else {})


def structured(data):
    return Raw(content=[{"type": "text", "text": json.dumps(data)}], structuredContent=data)


def error(text):
    return Raw(content=[{"type": "text", "text": text}], isError=True)


def list_books(limit=20):
    return structured({"books": BOOKS[:limit]}) if isinstance(limit, int) else error("limit is a number.")


def get_book(book_id):
    book = next((book for book in BOOKS if book["id"] == book_id), None)
    return structured(book) if book else error(f"There is no book {book_id}.")


def sound(server, *more_tools, **more_handlers):
    shelf = {"type": "object", "properties": {"books": {"type": "array", "items": BOOK}}}
    tools = [
        tool("get_book", required=["book_id"], book_id="string", output=BOOK),
        tool("list_books", limit="integer", output=shelf),
        tool("delete_book", required=["book_id"], book_id="string", hints=WRITES),
    ]
    handlers = {"get_book": get_book, "list_books": list_books, "delete_book": lambda book_id: "Deleted."}
    return server.reset([*tools, *more_tools], handlers | more_handlers, token=TOKEN)
