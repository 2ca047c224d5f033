"""The ten read-only tools."""

from typing import Annotated

from pydantic import Field

from mcp_qa_eval.demo import ToolError
from mcp_qa_eval.demo.arguments import quoted
from mcp_qa_eval.demo.memos import inputs, shapes
from mcp_qa_eval.demo.memos.inputs import ATTACHMENTS, MEMOS, MemoId, PageSize, PageToken
from mcp_qa_eval.demo.memos.store import Store, bare
from mcp_qa_eval.demo.toolset import READS, ToolSet, page

PAGE = 50
tools: ToolSet[Store] = ToolSet(inputs.CamelArguments)


@tools.add(READS)
def memo_list_memos(
    store: Store,
    filter: inputs.MemoFilter = "",
    state: Annotated[shapes.State, Field(description="ARCHIVED lists archived memos instead.")] = "NORMAL",
    order_by: inputs.MemoOrder = "",
    show_deleted: Annotated[bool, Field(description="Also list archived memos.")] = False,
    page_size: PageSize = PAGE,
    page_token: PageToken = "",
) -> shapes.MemoPage:
    """List or search memos, newest first, each with its full content, creator, tags and reactions.
    Needs no arguments. Comments are not listed: use memo_list_memo_comments."""
    states = {state, "ARCHIVED"} if show_deleted else {state}
    listed = [memo for memo in store.memos.values() if memo["state"] in states and "parent" not in memo]
    found = MEMOS.order(MEMOS.select(listed, filter), order_by)
    memos, token = page(found, page_size, page_token, argument="pageToken")
    return {"memos": memos, "nextPageToken": token}


@tools.add(READS)
def memo_get_memo(store: Store, memo: MemoId) -> shapes.Memo:
    """Get one memo or comment by id, archived or not."""
    return store.memo(memo)


@tools.add(READS)
def memo_list_memo_comments(
    store: Store,
    memo: MemoId,
    order_by: inputs.MemoOrder = "",
    page_size: PageSize = PAGE,
    page_token: PageToken = "",
) -> shapes.MemoPage:
    """List the comments on one memo, newest first. A comment is a memo too: pass its id for its replies."""
    parent = store.memo(memo)["name"]
    found = MEMOS.order((each for each in store.memos.values() if each.get("parent") == parent), order_by)
    comments, token = page(found, page_size, page_token, argument="pageToken")
    return {"memos": comments, "nextPageToken": token}


@tools.add(READS)
def memo_list_memo_reactions(
    store: Store, memo: MemoId, page_size: PageSize = PAGE, page_token: PageToken = ""
) -> shapes.ReactionPage:
    """List the emoji reactions to one memo, and who left each."""
    reactions, token = page(store.memo(memo)["reactions"], page_size, page_token, argument="pageToken")
    return {"reactions": reactions, "nextPageToken": token}


@tools.add(READS)
def memo_list_memo_relations(
    store: Store, memo: MemoId, page_size: PageSize = PAGE, page_token: PageToken = ""
) -> shapes.RelationPage:
    """List the links to and from one memo. In each, `memo` refers to (REFERENCE) or comments on (COMMENT)
    `relatedMemo`."""

    def described(end: shapes.RelationEnd) -> shapes.RelationEnd:
        return {"name": end["name"], "snippet": store.memo(end["name"])["snippet"]}

    relations, token = page(store.memo(memo)["relations"], page_size, page_token, argument="pageToken")
    return {
        "relations": [
            {
                "memo": described(each["memo"]),
                "relatedMemo": described(each["relatedMemo"]),
                "type": each["type"],
            }
            for each in relations
        ],
        "nextPageToken": token,
    }


@tools.add(READS)
def memo_list_memo_attachments(
    store: Store, memo: MemoId, page_size: PageSize = PAGE, page_token: PageToken = ""
) -> shapes.AttachmentPage:
    """List the files attached to one memo."""
    attachments, token = page(store.memo(memo)["attachments"], page_size, page_token, argument="pageToken")
    return {"attachments": attachments, "nextPageToken": token}


@tools.add(READS)
def attachment_list_attachments(
    store: Store,
    filter: inputs.AttachmentFilter = "",
    order_by: inputs.AttachmentOrder = "",
    page_size: PageSize = PAGE,
    page_token: PageToken = "",
) -> shapes.AttachmentPage:
    """List or search all uploaded files, newest first, each with the memo that it is attached to."""
    found = ATTACHMENTS.order(ATTACHMENTS.select(store.attachments.values(), filter), order_by)
    attachments, token = page(found, page_size, page_token, argument="pageToken")
    return {"attachments": attachments, "nextPageToken": token}


@tools.add(READS)
def attachment_get_attachment(store: Store, attachment: inputs.AttachmentId) -> shapes.Attachment:
    """Get one file's name, type, size in bytes and memo, by id."""
    return store.attachment(attachment)


@tools.add(READS)
def shortcut_list_shortcuts(
    store: Store,
    user: Annotated[str, Field(description="The username from auth_get_current_user.")],
    page_size: PageSize = PAGE,
    page_token: PageToken = "",
) -> shapes.ShortcutPage:
    """List the signed-in user's saved searches. To run a shortcut, pass its filter to memo_list_memos."""
    if bare(user) != store.me["username"]:
        raise ToolError(
            f"{quoted(user)} is not the signed-in user, and shortcuts are private. "
            "Call auth_get_current_user for the username."
        )
    shortcuts, token = page(store.shortcuts(bare(user)), page_size, page_token, argument="pageToken")
    return {"shortcuts": shortcuts, "nextPageToken": token}


@tools.add(READS)
def auth_get_current_user(store: Store) -> shapes.CurrentUser:
    """Get the signed-in user: username, display name and role."""
    return {"user": store.me}
