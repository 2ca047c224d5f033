"""Makes MCP tools of plain functions: strict arguments, a bounded result, and errors with a hint."""

import inspect
import json
import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Annotated, Any, Self, TypeVar

import anyio
from mcp import types
from pydantic import BaseModel, Field, ValidationError

from mcp_qa_eval.core.errors import EvalError, SetupError
from mcp_qa_eval.core.files import explaining_paths
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import printable
from mcp_qa_eval.core.validation import Frozen
from mcp_qa_eval.demo.arguments import Arguments, arguments_model, compact, explain
from mcp_qa_eval.mcp_server.access import Access, Folder

log = logging.getLogger(__name__)

Item = TypeVar("Item")

PAGE = 20
Limit = Annotated[int, Field(ge=1, le=50, description="The most items in a page.")]
Cursor = Annotated[str, Field(description="The next_cursor of the page before. Leave it out for the first.")]

_LONGEST_TEXT = 600
_LONGEST_ERROR = 3000


def _hints(*, reads: bool, reaches_out: bool) -> types.ToolAnnotations:
    return types.ToolAnnotations(
        read_only_hint=reads, destructive_hint=False, idempotent_hint=reads, open_world_hint=reaches_out
    )


READS_FILES = _hints(reads=True, reaches_out=False)
READS_A_TARGET = _hints(reads=True, reaches_out=True)
SPENDS = _hints(reads=False, reaches_out=True)


# A tool's reply holds only as much of a command's result as is worth a model's tokens.
class Selection(Frozen):
    @classmethod
    def of(cls, result: object, **others: Any) -> Self:
        """Each field that is not among `others` is the result's attribute of that name."""
        return cls(**{name: getattr(result, name) for name in cls.model_fields.keys() - others}, **others)


class Page:
    def __init__(self, limit: int, cursor: str) -> None:
        found = re.fullmatch(r"after-([0-9]{1,9})", cursor or "after-0")
        if not found:
            raise SetupError("That cursor is not this server's. Leave it out, or pass a page's next_cursor.")
        self._start = int(found[1])
        self._end = self._start + limit
        self.next_cursor: str | None = None

    def take(self, items: Iterable[Item]) -> list[Item]:
        """Goes through all the items, and keeps only this page's."""
        rest = iter(items)
        taken = list(islice(rest, self._start, self._end))
        if sum(1 for _ in rest):
            self.next_cursor = f"after-{self._end}"
        return taken


@dataclass(frozen=True)
class Tool:
    """The function takes the `Access`, then the tool's arguments. Its docstring is the description."""

    function: Callable[..., Any]
    hints: types.ToolAnnotations

    @cached_property
    def _arguments(self) -> type[Arguments]:
        return arguments_model(self.function, Arguments)

    @cached_property
    def listing(self) -> types.Tool:
        result: type[BaseModel] = inspect.signature(self.function).return_annotation
        return types.Tool(
            name=self.function.__name__,
            description=" ".join((self.function.__doc__ or "").split()),
            input_schema=compact(self._arguments.model_json_schema()),
            output_schema=compact(result.model_json_schema()),
            annotations=self.hints,
        )

    async def call(self, access: Access, given: dict[str, Any]) -> types.CallToolResult:
        try:
            with explaining_paths():
                result = await self._answer(access, given)
        except EvalError as error:
            message = str(error)
        except Exception as error:
            log.error("%s failed: %r", self.listing.name, error)
            message = f"mcp-qa-eval failed with {type(error).__name__}. That is a bug: tell the user."
        else:
            data = _fit_to_send(result.model_dump(exclude_none=True), access.folder, _LONGEST_TEXT)
            text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
            return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=data)
        text = _fit_to_send(message, access.folder, _LONGEST_ERROR)
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)

    async def _answer(self, access: Access, given: dict[str, Any]) -> BaseModel:
        try:
            work = partial(self.function, access, **dict(self._arguments.model_validate(given)))
        except ValidationError as error:
            problems = explain(error, self.listing.input_schema)
            raise SetupError(f"{problems} Correct that and call {self.listing.name} again.") from None
        result: BaseModel = await (
            work()
            if inspect.iscoroutinefunction(self.function)
            else anyio.to_thread.run_sync(work, abandon_on_cancel=True)
        )
        return result


def _fit_to_send(value: Any, folder: Folder, longest: int) -> Any:
    match value:
        case str():
            text = printable(folder.relative(redact(value)))
            return text if len(text) <= longest else text[: longest - 1] + "…"
        case list() | tuple():
            return [_fit_to_send(item, folder, longest) for item in value]
        case dict():
            return {key: _fit_to_send(item, folder, longest) for key, item in value.items()}
    return value
