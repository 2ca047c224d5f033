"""The SQLite database, and its rows in the shapes that the tools return."""

import re
import sqlite3
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from mcp_qa_eval.demo import ToolError
from mcp_qa_eval.demo.arguments import quoted
from mcp_qa_eval.demo.memos.shapes import (
    Attachment,
    Location,
    Memo,
    Property,
    Reaction,
    Relation,
    Shortcut,
    User,
)
from mcp_qa_eval.demo.seed import Seed

SNIPPET_LENGTH = 64
FENCED = re.compile(r"^(```|~~~).*?(?:^\1|\Z)", re.MULTILINE | re.DOTALL)
INLINE_CODE = re.compile(r"`[^`\n]*`")
TAG = re.compile(r"(?<!\S)#(\w[\w/-]*)")
TASK = re.compile(r"^[ \t]*[-*+] \[([ xX])\] ", re.MULTILINE)
TITLE = re.compile(r"# +(.+)")
MARKUP = re.compile(r"^#+ |^> |^[-*+] (\[[ xX]\] )?|[*`]", re.MULTILINE)


def bare(name: str) -> str:
    """The id in `memos/ID`, `users/ID` and the like."""
    return name.rpartition("/")[2]


class Store:
    def __init__(self, seed: Seed | None) -> None:
        # Built on one thread and served on another, but never used by two at once.
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.row_factory = sqlite3.Row
        self._db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # a seed is data, and opens no files
        self._db.executescript(Path(__file__).with_name("schema.sql").read_text("utf-8"))
        if seed:
            self._load(seed)
        else:
            self._db.executescript("INSERT INTO user (username, role) VALUES ('demo', 'ADMIN')")

    def _load(self, seed: Seed) -> None:
        try:
            self._db.executescript(seed.text)
            seed.check_format(self._db.execute("PRAGMA user_version").fetchone()[0])
            if not self.users:
                raise seed.fault("it has no user")
            _ = self.memos
        except (sqlite3.Error, ValueError, TypeError, KeyError) as error:
            raise seed.fault(error) from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, undone by an error. Reads are cached until it ends."""
        try:
            with self._db:
                yield self._db
        finally:
            for cached in ("memos", "attachments"):
                vars(self).pop(cached, None)

    @cached_property
    def users(self) -> dict[str, User]:
        return {row["username"]: _user(row) for row in self._db.execute("SELECT * FROM user ORDER BY id")}

    @property
    def me(self) -> User:
        return next(iter(self.users.values()))

    @cached_property
    def attachments(self) -> dict[str, Attachment]:
        """Newest first."""
        rows = self._db.execute("SELECT * FROM attachment ORDER BY created DESC, rowid DESC")
        return {row["id"]: _attachment(row) for row in rows}

    @cached_property
    def memos(self) -> dict[str, Memo]:
        """Newest first, with comments and archived memos."""
        rows = self._db.execute("SELECT * FROM memo ORDER BY created DESC, rowid DESC")
        memos = {row["id"]: _memo(row) for row in rows}
        for row in self._db.execute("SELECT * FROM reaction ORDER BY id"):
            memos[row["memo"]]["reactions"].append(_reaction(row))
        for attachment in self.attachments.values():
            if "memo" in attachment:
                memos[bare(attachment["memo"])]["attachments"].append(attachment)
        for source, target, kind in self._db.execute(
            "SELECT memo, related, 'REFERENCE' FROM reference "
            "UNION ALL SELECT id, parent, 'COMMENT' FROM memo WHERE parent IS NOT NULL"
        ):
            relation = Relation(
                memo={"name": f"memos/{source}", "snippet": ""},
                relatedMemo={"name": f"memos/{target}", "snippet": ""},
                type=kind,
            )
            memos[source]["relations"].append(relation)
            memos[target]["relations"].append(relation)
        return memos

    def memo(self, name: str) -> Memo:
        if found := self.memos.get(bare(name)):
            return found
        raise ToolError(f"No memo has the id {quoted(name)}. Call memo_list_memos, and use a `name` from it.")

    def attachment(self, name: str) -> Attachment:
        if found := self.attachments.get(bare(name)):
            return found
        raise ToolError(
            f"No attachment has the id {quoted(name)}. "
            "Call attachment_list_attachments, and use a `name` from it."
        )

    def shortcuts(self, username: str) -> list[Shortcut]:
        return [
            Shortcut(name=f"users/{username}/shortcuts/{row['id']}", title=row["title"], filter=row["filter"])
            for row in self._db.execute("SELECT * FROM shortcut WHERE owner = ? ORDER BY rowid", [username])
        ]


def _time(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _user(row: sqlite3.Row) -> User:
    return User(
        name=f"users/{row['username']}",
        username=row["username"],
        role=row["role"],
        displayName=row["display_name"],
        email=row["email"],
        state="NORMAL",
        createTime=_time(row["created"]),
        updateTime=_time(row["created"]),
    )


def _memo(row: sqlite3.Row) -> Memo:
    memo = Memo(
        name=f"memos/{row['id']}",
        state=row["state"],
        creator=f"users/{row['creator']}",
        createTime=_time(row["created"]),
        updateTime=_time(row["updated"] or row["created"]),
        content=row["content"],
        visibility=row["visibility"],
        tags=tags(row["content"]),
        pinned=bool(row["pinned"]),
        attachments=[],
        relations=[],
        reactions=[],
        snippet=snippet(row["content"]),
        property=properties(row["content"]),
    )
    if row["parent"]:
        memo["parent"] = f"memos/{row['parent']}"
    if row["place"]:
        memo["location"] = Location(
            placeholder=row["place"], latitude=row["latitude"], longitude=row["longitude"]
        )
    return memo


def _reaction(row: sqlite3.Row) -> Reaction:
    return Reaction(
        name=f"memos/{row['memo']}/reactions/{row['id']}",
        creator=f"users/{row['creator']}",
        contentId=f"memos/{row['memo']}",
        reactionType=row["emoji"],
        createTime=_time(row["created"]),
    )


def _attachment(row: sqlite3.Row) -> Attachment:
    attachment = Attachment(
        name=f"attachments/{row['id']}",
        filename=row["filename"],
        type=row["type"],
        size=str(row["size"]),
        externalLink=row["link"],
        createTime=_time(row["created"]),
    )
    if row["memo"]:
        attachment["memo"] = f"memos/{row['memo']}"
    return attachment


def tags(content: str) -> list[str]:
    return list(dict.fromkeys(TAG.findall(_prose(content))))


def properties(content: str) -> Property:
    prose = _prose(content)
    boxes = TASK.findall(prose)
    title = TITLE.match(content)
    return Property(
        hasLink="http://" in prose or "https://" in prose,
        hasTaskList=bool(boxes),
        hasCode=bool(FENCED.search(content)),
        hasIncompleteTasks=" " in boxes,
        title=title[1].strip() if title else "",
    )


def snippet(content: str) -> str:
    text = " ".join(MARKUP.sub("", FENCED.sub("", content)).split())
    return text if len(text) <= SNIPPET_LENGTH else f"{text[:SNIPPET_LENGTH].rsplit(' ', 1)[0]} ..."


def _prose(content: str) -> str:
    return INLINE_CODE.sub("", FENCED.sub("", content))
