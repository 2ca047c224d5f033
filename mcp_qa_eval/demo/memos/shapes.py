"""What the tools return. These are also their output schemas."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic refuses the one in `typing` before Python 3.12

State = Literal["NORMAL", "ARCHIVED"]
Visibility = Literal["PRIVATE", "PROTECTED", "PUBLIC"]


class User(TypedDict):
    name: str
    username: str
    role: str
    displayName: str
    email: str
    state: State
    createTime: str
    updateTime: str


class Reaction(TypedDict):
    name: str
    creator: str
    contentId: str
    reactionType: str
    createTime: str


class Attachment(TypedDict):
    name: str
    filename: str
    type: str
    size: str
    externalLink: str
    createTime: str
    memo: NotRequired[str]


class RelationEnd(TypedDict):
    name: str
    snippet: str


class Relation(TypedDict):
    memo: RelationEnd
    relatedMemo: RelationEnd
    type: Literal["REFERENCE", "COMMENT"]


class Location(TypedDict):
    placeholder: str
    latitude: float
    longitude: float


class Property(TypedDict):
    hasLink: bool
    hasTaskList: bool
    hasCode: bool
    hasIncompleteTasks: bool
    title: str


class Memo(TypedDict):
    name: str
    state: State
    creator: str
    createTime: str
    updateTime: str
    content: str
    visibility: Visibility
    tags: list[str]
    pinned: bool
    attachments: list[Attachment]
    relations: list[Relation]
    reactions: list[Reaction]
    snippet: str
    property: Property
    parent: NotRequired[str]
    location: NotRequired[Location]


class Shortcut(TypedDict):
    name: str
    title: str
    filter: str


class MemoPage(TypedDict):
    memos: list[Memo]
    nextPageToken: str


class ReactionPage(TypedDict):
    reactions: list[Reaction]
    nextPageToken: str


class RelationPage(TypedDict):
    relations: list[Relation]
    nextPageToken: str


class AttachmentPage(TypedDict):
    attachments: list[Attachment]
    nextPageToken: str


class ShortcutPage(TypedDict):
    shortcuts: list[Shortcut]
    nextPageToken: str


class CurrentUser(TypedDict):
    user: User


class Done(TypedDict):
    pass
