"""The ten tools that write."""

import base64
import secrets
import time
from collections.abc import Container
from typing import Annotated

from pydantic import Field

from mcp_qa_eval.demo import ToolError
from mcp_qa_eval.demo.arguments import quoted
from mcp_qa_eval.demo.memos import inputs, shapes
from mcp_qa_eval.demo.memos.inputs import AttachmentId, MemoId, NewId
from mcp_qa_eval.demo.memos.store import Store, bare
from mcp_qa_eval.demo.toolset import ADDS, ADDS_ONCE, DESTROYS, ToolSet

tools: ToolSet[Store] = ToolSet(inputs.CamelArguments)


@tools.add(ADDS)
def memo_create_memo(
    store: Store, body: Annotated[inputs.NewMemo, Field(description="The memo.")], memo_id: NewId = None
) -> shapes.Memo:
    """Create a memo."""
    return _insert_memo(store, memo_id, body, pinned=body.pinned, parent=None)


@tools.add(DESTROYS)
def memo_update_memo(
    store: Store,
    memo: MemoId,
    body: Annotated[inputs.MemoChanges, Field(description="The fields to change.")],
    update_mask: Annotated[str, Field(description="Apply only these fields of body, comma-separated.")] = "",
) -> shapes.Memo:
    """Edit, pin or archive a memo. New content replaces all of the old."""
    old = store.memo(memo)
    given = body.model_dump(exclude_none=True)
    fields = [name.strip() for name in update_mask.split(",") if name.strip()] or list(given)
    if absent := [name for name in fields if name not in given]:
        raise ToolError(f"updateMask names {quoted(absent[0])}, which body lacks. Leave updateMask out.")
    if not fields:
        raise ToolError("body is empty. Give content, visibility, pinned or state.")
    changes = {name: given[name] for name in fields if given[name] != old.get(name)}
    if changes:
        changes["updated"] = int(time.time())
        with store.writing() as db:
            columns = ", ".join(f"{name} = ?" for name in changes)
            db.execute(f"UPDATE memo SET {columns} WHERE id = ?", [*changes.values(), bare(memo)])
    return store.memo(memo)


@tools.add(DESTROYS)
def memo_delete_memo(store: Store, memo: MemoId) -> shapes.Done:
    """Delete a memo for good, with its comments, reactions and files."""
    store.memo(memo)
    with store.writing() as db:
        db.execute("DELETE FROM memo WHERE id = ?", [bare(memo)])
    return {}


@tools.add(ADDS)
def memo_create_memo_comment(
    store: Store,
    memo: MemoId,
    body: Annotated[inputs.NewComment, Field(description="The comment.")],
    comment_id: NewId = None,
) -> shapes.Memo:
    """Add a comment to a memo."""
    return _insert_memo(store, comment_id, body, pinned=False, parent=bare(store.memo(memo)["name"]))


@tools.add(ADDS_ONCE)
def memo_upsert_memo_reaction(
    store: Store, memo: MemoId, body: Annotated[inputs.ReactionBody, Field(description="What to add.")]
) -> shapes.Reaction:
    """Add the signed-in user's emoji reaction to a memo."""
    store.memo(memo)
    emoji = body.reaction.reaction_type
    with store.writing() as db:
        db.execute(
            "INSERT OR IGNORE INTO reaction (memo, creator, emoji) VALUES (?, ?, ?)",
            [bare(memo), store.me["username"], emoji],
        )
    mine = (each for each in store.memo(memo)["reactions"] if each["creator"] == store.me["name"])
    return next(each for each in mine if each["reactionType"] == emoji)


@tools.add(DESTROYS)
def memo_delete_memo_reaction(
    store: Store,
    memo: MemoId,
    reaction: Annotated[str, Field(description="A reaction's name from memo_list_memo_reactions.")],
) -> shapes.Done:
    """Remove one reaction from a memo."""
    if bare(reaction) not in [bare(each["name"]) for each in store.memo(memo)["reactions"]]:
        raise ToolError(
            f"That memo has no reaction {quoted(reaction)}. "
            "Call memo_list_memo_reactions, and use a `name` from it."
        )
    with store.writing() as db:
        db.execute("DELETE FROM reaction WHERE id = ?", [bare(reaction)])
    return {}


@tools.add(DESTROYS)
def memo_set_memo_relations(
    store: Store, memo: MemoId, body: Annotated[inputs.RelationsBody, Field(description="What to set.")]
) -> shapes.Done:
    """Replace all of a memo's references to other memos."""
    source = bare(store.memo(memo)["name"])
    targets = [bare(store.memo(each.related_memo.name)["name"]) for each in body.relations]
    if source in targets:
        raise ToolError(f"A memo cannot refer to itself. Leave {quoted(memo)} out of body.relations.")
    with store.writing() as db:
        db.execute("DELETE FROM reference WHERE memo = ?", [source])
        db.executemany("INSERT OR IGNORE INTO reference VALUES (?, ?)", [(source, each) for each in targets])
    return {}


@tools.add(DESTROYS)
def memo_set_memo_attachments(
    store: Store, memo: MemoId, body: Annotated[inputs.AttachmentsBody, Field(description="What to set.")]
) -> shapes.Done:
    """Replace all of a memo's attachments. Files left out are detached."""
    owner = bare(store.memo(memo)["name"])
    files = [bare(store.attachment(each.name)["name"]) for each in body.attachments]
    with store.writing() as db:
        db.execute("UPDATE attachment SET memo = NULL WHERE memo = ?", [owner])
        db.executemany("UPDATE attachment SET memo = ? WHERE id = ?", [(owner, each) for each in files])
    return {}


@tools.add(ADDS)
def attachment_create_attachment(
    store: Store,
    body: Annotated[inputs.NewAttachment, Field(description="The file.")],
    attachment_id: NewId = None,
) -> shapes.Attachment:
    """Upload a file."""
    try:
        size = len(base64.b64decode(body.content, validate=True))
    except ValueError as error:
        raise ToolError("body.content is not base64. Encode the file, or give externalLink.") from error
    owner = bare(store.memo(body.memo)["name"]) if body.memo else None
    new_id = _free_id(attachment_id, store.attachments)
    with store.writing() as db:
        db.execute(
            "INSERT INTO attachment (id, memo, filename, type, size, link) VALUES (?, ?, ?, ?, ?, ?)",
            [new_id, owner, body.filename, body.type, size, body.external_link],
        )
    return store.attachment(new_id)


@tools.add(DESTROYS)
def attachment_delete_attachment(store: Store, attachment: AttachmentId) -> shapes.Done:
    """Delete a file for good."""
    store.attachment(attachment)
    with store.writing() as db:
        db.execute("DELETE FROM attachment WHERE id = ?", [bare(attachment)])
    return {}


def _insert_memo(
    store: Store, wanted_id: str | None, body: inputs.NewComment, *, pinned: bool, parent: str | None
) -> shapes.Memo:
    new_id = _free_id(wanted_id, store.memos)
    with store.writing() as db:
        db.execute(
            "INSERT INTO memo (id, creator, parent, content, visibility, pinned) VALUES (?, ?, ?, ?, ?, ?)",
            [new_id, store.me["username"], parent, body.content, body.visibility, pinned],
        )
    return store.memo(new_id)


def _free_id(wanted: str | None, taken: Container[str]) -> str:
    if wanted in taken:
        raise ToolError(f"The id {quoted(wanted)} is taken. Leave the id out, and one is generated.")
    return wanted or secrets.token_hex(6)
