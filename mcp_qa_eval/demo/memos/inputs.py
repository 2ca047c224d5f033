"""The tools' arguments, `filter` and `orderBy` among them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from mcp_qa_eval.demo import ToolError
from mcp_qa_eval.demo.arguments import Arguments, quoted
from mcp_qa_eval.demo.memos import filters
from mcp_qa_eval.demo.memos.shapes import Attachment, Memo, State, Visibility

Item = TypeVar("Item")

MemoId = Annotated[str, Field(description="A memo's name from memo_list_memos: memos/ID, or ID.")]
AttachmentId = Annotated[str, Field(description="An attachment's name: attachments/ID, or ID.")]
NewId = Annotated[
    str | None, Field(pattern=r"^[A-Za-z0-9-]{1,36}$", description="Its id. Generated if left out.")
]
PageSize = Annotated[int, Field(ge=1, le=1000, description="Items per page.")]
PageToken = Annotated[str, Field(description="The previous page's nextPageToken.")]
MemoOrder = Annotated[str, Field(description="create_time, update_time, pinned or name, then asc or desc.")]
AttachmentOrder = Annotated[str, Field(description="create_time, filename or size, then asc or desc.")]
Content = Annotated[str, Field(min_length=1, max_length=8192, description="Markdown. #word adds a tag.")]
Audience = Annotated[Visibility, Field(description="Who may read it.")]
Pinned = Annotated[bool, Field(description="Whether it is pinned.")]


@dataclass(frozen=True)
class Query(Generic[Item]):
    fields: Mapping[str, Callable[[Item], Any]]
    sort_keys: Mapping[str, Callable[[Item], Any]]
    help: str

    def select(self, items: Iterable[Item], expression: str) -> list[Item]:
        if not expression.strip():
            return list(items)
        chosen = []
        try:
            condition = filters.parse(expression)
            for item in items:
                values = {name: field(item) for name, field in self.fields.items()}
                if filters.as_bool(filters.evaluate(condition, values | {"now": datetime.now(UTC)})):
                    chosen.append(item)
        except (ValueError, TypeError, RecursionError, LookupError, ArithmeticError) as error:
            raise ToolError(f"The filter {quoted(expression)} failed: {error}. {self.help}") from error
        return chosen

    def order(self, items: Iterable[Item], order_by: str) -> list[Item]:
        ordered = list(items)
        for term in reversed(order_by.split(",") if order_by.strip() else []):
            found = re.fullmatch(r"\s*(\w+)(?:\s+(asc|desc))?\s*", term.lower())
            if not found or found[1] not in self.sort_keys:
                raise ToolError(
                    f"Cannot order by {quoted(term.strip())}. "
                    f"Give one of {', '.join(self.sort_keys)}, then asc or desc."
                )
            ordered.sort(key=self.sort_keys[found[1]], reverse=found[2] != "asc")
        return ordered


MEMOS: Query[Memo] = Query(
    fields={
        "content": lambda memo: memo["content"],
        "creator": lambda memo: memo["creator"],
        "visibility": lambda memo: memo["visibility"],
        "tags": lambda memo: memo["tags"],
        "pinned": lambda memo: memo["pinned"],
        "has_link": lambda memo: memo["property"]["hasLink"],
        "has_code": lambda memo: memo["property"]["hasCode"],
        "has_task_list": lambda memo: memo["property"]["hasTaskList"],
        "has_incomplete_tasks": lambda memo: memo["property"]["hasIncompleteTasks"],
        "created_ts": lambda memo: datetime.fromisoformat(memo["createTime"]),
        "updated_ts": lambda memo: datetime.fromisoformat(memo["updateTime"]),
    },
    sort_keys={
        "create_time": lambda memo: memo["createTime"],
        "update_time": lambda memo: memo["updateTime"],
        "pinned": lambda memo: memo["pinned"],
        "name": lambda memo: memo["name"],
    },
    help=(
        "Leave the filter out to list every memo, or write CEL over only these fields: "
        "content, creator, visibility (text); tags (list); "
        "pinned, has_link, has_code, has_task_list, has_incomplete_tasks (true or false); "
        "created_ts, updated_ts (times). Examples: content.contains('word') (any case); 'work' in tags; "
        "!pinned && has_link; creator == 'users/NAME'; created_ts > now - duration('48h')."
    ),
)

ATTACHMENTS: Query[Attachment] = Query(
    fields={
        "filename": lambda attachment: attachment["filename"],
        "mime_type": lambda attachment: attachment["type"],
        "memo": lambda attachment: attachment.get("memo", ""),
        "create_time": lambda attachment: datetime.fromisoformat(attachment["createTime"]),
    },
    sort_keys={
        "create_time": lambda attachment: attachment["createTime"],
        "filename": lambda attachment: attachment["filename"],
        "size": lambda attachment: int(attachment["size"]),
    },
    help=(
        "Leave the filter out to list every attachment, or write CEL over only these fields: "
        "filename, mime_type, memo (text); create_time (a time). "
        "Examples: filename.contains('map'); mime_type == 'image/png'."
    ),
)
MemoFilter = Annotated[str, Field(max_length=500, description=MEMOS.help)]
AttachmentFilter = Annotated[str, Field(max_length=500, description=ATTACHMENTS.help)]


class CamelArguments(Arguments):
    model_config = ConfigDict(alias_generator=to_camel)


class NewComment(CamelArguments):
    content: Content
    visibility: Audience = "PRIVATE"


class NewMemo(NewComment):
    pinned: Pinned = False


class MemoChanges(CamelArguments):
    content: Content | None = None
    visibility: Audience | None = None
    pinned: Pinned | None = None
    state: State | None = Field(None, description="ARCHIVED hides it from the usual list.")


class NewReaction(CamelArguments):
    reaction_type: str = Field(min_length=1, max_length=16, description="One emoji.")


class ReactionBody(CamelArguments):
    reaction: NewReaction = Field(description="The reaction.")


class Named(CamelArguments):
    name: str = Field(description="Its name or id.")


class NewRelation(CamelArguments):
    related_memo: Named = Field(description="The memo referred to.")
    type: Literal["REFERENCE"] = Field("REFERENCE", description="The kind of relation.")


class RelationsBody(CamelArguments):
    relations: list[NewRelation] = Field(max_length=100, description="The whole new list.")


class AttachmentsBody(CamelArguments):
    attachments: list[Named] = Field(max_length=100, description="The whole new list.")


class NewAttachment(CamelArguments):
    filename: str = Field(min_length=1, max_length=255, description="Such as map.png.")
    type: str = Field(min_length=1, max_length=255, description="MIME type.")
    content: str = Field("", max_length=1_000_000, description="The file, in base64.")
    external_link: str = Field("", max_length=2000, description="A URL, in place of content.")
    memo: str = Field("", description="The memo to attach it to.")
