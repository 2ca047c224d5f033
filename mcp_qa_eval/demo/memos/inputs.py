"""The types of the tools' arguments. Their descriptions are all that a model learns about them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from mcp_qa_eval.demo.arguments import Arguments
from mcp_qa_eval.demo.memos import queries
from mcp_qa_eval.demo.memos.shapes import State, Visibility

MemoId = Annotated[str, Field(description="A memo's name from memo_list_memos: memos/ID, or ID.")]
AttachmentId = Annotated[str, Field(description="An attachment's name: attachments/ID, or ID.")]
NewId = Annotated[
    str | None, Field(pattern=r"^[A-Za-z0-9-]{1,36}$", description="Its id. Generated if left out.")
]
PageSize = Annotated[int, Field(ge=1, le=1000, description="Items per page.")]
PageToken = Annotated[str, Field(description="The previous page's nextPageToken.")]
MemoFilter = Annotated[str, Field(max_length=500, description=queries.MEMOS.help)]
AttachmentFilter = Annotated[str, Field(max_length=500, description=queries.ATTACHMENTS.help)]
MemoOrder = Annotated[str, Field(description="create_time, update_time, pinned or name, then asc or desc.")]
AttachmentOrder = Annotated[str, Field(description="create_time, filename or size, then asc or desc.")]
Content = Annotated[str, Field(min_length=1, max_length=8192, description="Markdown. #word adds a tag.")]
Audience = Annotated[Visibility, Field(description="Who may read it.")]
Pinned = Annotated[bool, Field(description="Whether it is pinned.")]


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
