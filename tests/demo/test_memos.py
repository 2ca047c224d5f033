import pytest

pytestmark = pytest.mark.anyio


def ids(items):
    return [item["name"].rpartition("/")[2] for item in items]


async def test_half_of_the_twenty_tools_read(memos):
    tools = (await memos.client.list_tools()).tools
    reads = {tool.name for tool in tools if tool.annotations.read_only_hint}
    assert len(tools) == 20
    assert reads == {tool.name for tool in tools if "_list_" in tool.name or "_get_" in tool.name}
    assert len(reads) == 10


async def test_pages_add_up_to_the_whole_list(memos):
    whole = await memos.ok("memo_list_memos")
    first = await memos.ok("memo_list_memos", pageSize=4)
    second = await memos.ok("memo_list_memos", pageSize=4, pageToken=first["nextPageToken"])
    assert len(whole["memos"]) == 7
    assert first["memos"] + second["memos"] == whole["memos"]
    assert second["nextPageToken"] == ""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"filter": "pinned"}, ["k7w2", "p4s9"]),
        ({"filter": "content.contains('GIT CHEAT')"}, ["g6c4"]),
        ({"filter": "'.contains'.size() == 9 && 'books' in tags"}, ["r9e7"]),
        ({"filter": "tags.exists(t, t.startsWith('mov'))"}, ["m8v5"]),
        ({"filter": "tags.contains('dev')"}, ["g6c4"]),
        ({"filter": "creator == 'users/alice'", "orderBy": "create_time asc"}, ["r9e7", "m8v5"]),
        ({"filter": "!pinned && has_link"}, ["d3n6"]),
        ({"filter": "has_code && has_task_list && has_incomplete_tasks"}, ["k7w2"]),
        ({"filter": "created_ts > now - duration('72h') && updated_ts < now"}, ["k7w2"]),
        ({"filter": "visibility == 'PRIVATE'"}, []),
        ({"filter": "'streak' in tags"}, []),
        ({"filter": "'streak' in tags", "state": "ARCHIVED"}, ["a6w9"]),
        ({"filter": "'streak' in tags || 'dev' in tags", "showDeleted": True}, ["g6c4", "a6w9"]),
        ({"orderBy": "pinned desc, create_time asc", "pageSize": 3}, ["p4s9", "k7w2", "r9e7"]),
    ],
)
async def test_lists_are_filtered_and_ordered(memos, arguments, expected):
    assert ids((await memos.ok("memo_list_memos", **arguments))["memos"]) == expected


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("tag == 'work'", "Undefined variable or function: 'tag'"),
        ("pinned ==", "Syntax error"),
        ("content", "true or false"),
        ("created_ts > 5", "No such overload"),
        ("content.matches('(')", "not a valid regex"),
        ("1 / 0 == 1", "division by zero"),
        ("tags[9] == 'x'", "failed"),
        ("(" * 240 + "tag" + ")" * 240, "failed"),
    ],
    ids=lambda value: value[:20],
)
async def test_a_bad_filter_is_explained_with_the_fields(memos, expression, cause):
    message = await memos.error("memo_list_memos", filter=expression)
    assert cause in message
    assert "'work' in tags" in message


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("memo_get_memo", {"memo": "nope"}, "'nope'. Call memo_list_memos"),
        ("memo_get_memo", {}, "memo is required"),
        ("attachment_get_attachment", {"attachment": "nope"}, "attachment_list_attachments"),
        ("shortcut_list_shortcuts", {"user": "alice"}, "auth_get_current_user"),
        ("memo_list_memos", {"page_size": 5}, "Did you mean pageSize?"),
        ("memo_list_memos", {"pageSize": "5"}, "pageSize cannot be '5'"),
        ("memo_list_memos", {"pageSize": 1001}, "less than or equal to 1000"),
        ("memo_list_memos", {"pageToken": "2"}, "pageToken '2' did not come from this server"),
        ("memo_list_memos", {"orderBy": "likes"}, "create_time"),
        ("memo_create_memo", {"body": "text"}, "should be an object"),
        ("memo_create_memo", {"body": {"contnt": "x"}}, "'body.contnt'. Did you mean content?"),
        ("memo_create_memo", {"body": {"content": "x"}, "memoId": "k7w2"}, "is taken"),
        ("memo_update_memo", {"memo": "k7w2", "body": {}}, "body is empty"),
        ("memo_update_memo", {"memo": "k7w2", "body": {"pinned": False}, "updateMask": "id"}, "body lacks"),
        ("memo_delete_memo_reaction", {"memo": "m8v5", "reaction": "1"}, "memo_list_memo_reactions"),
        (
            "memo_set_memo_relations",
            {"memo": "c2r6", "body": {"relations": [{}]}},
            "0.relatedMemo is required",
        ),
        ("memo_set_memo_attachments", {"memo": "a3f4", "body": {"attachments": [{"name": "x"}]}}, "'x'"),
        ("attachment_create_attachment", {"body": {"filename": "a", "type": "b", "content": "é"}}, "base64"),
    ],
)
async def test_a_mistake_says_what_to_try_and_changes_nothing(memos, tool, arguments, advice):
    before = await memos.ok("memo_list_memos", showDeleted=True)
    assert advice in await memos.error(tool, **arguments)
    assert await memos.ok("memo_list_memos", showDeleted=True) == before


async def test_a_memo_is_created_edited_and_deleted_with_its_comments(memos):
    made = await memos.ok("memo_create_memo", body={"content": "# Plan\n- [ ] go #trip `#no`"})
    name = made["name"]
    assert made["tags"] == ["trip"]
    assert made["property"]["title"] == "Plan"
    assert (await memos.ok("memo_list_memos"))["memos"][0] == made

    changes = {"content": "#done", "pinned": True}
    edited = await memos.ok("memo_update_memo", memo=name, body=changes, updateMask="content")
    assert (edited["tags"], edited["pinned"]) == (["done"], False)

    comment = await memos.ok("memo_create_memo_comment", memo=name, body={"content": "Nice"})
    assert (await memos.ok("memo_list_memo_comments", memo=name))["memos"] == [comment]

    await memos.ok("memo_delete_memo", memo=name)
    assert "No memo" in await memos.error("memo_get_memo", memo=comment["name"])


async def test_a_reaction_is_added_once_and_removed(memos):
    body = {"reaction": {"reactionType": "🍿"}}
    reaction = await memos.ok("memo_upsert_memo_reaction", memo="m8v5", body=body)
    assert await memos.ok("memo_upsert_memo_reaction", memo="memos/m8v5", body=body) == reaction
    assert (await memos.ok("memo_list_memo_reactions", memo="m8v5"))["reactions"] == [reaction]
    await memos.ok("memo_delete_memo_reaction", memo="m8v5", reaction=reaction["name"])
    assert (await memos.ok("memo_get_memo", memo="m8v5"))["reactions"] == []


async def test_setting_relations_replaces_references_and_keeps_comments(memos):
    body = {"relations": [{"relatedMemo": {"name": "memos/p4s9"}}]}
    await memos.ok("memo_set_memo_relations", memo="c2r6", body=body)
    relations = (await memos.ok("memo_list_memo_relations", memo="c2r6"))["relations"]
    assert {each["type"]: each["relatedMemo"]["name"] for each in relations} == {
        "REFERENCE": "memos/p4s9",
        "COMMENT": "memos/r9e7",
    }
    assert len(relations) == 2


async def test_a_file_is_uploaded_attached_and_deleted(memos):
    body = {"filename": "hi.txt", "type": "text/plain", "content": "aGk="}
    file = await memos.ok("attachment_create_attachment", body=body, attachmentId="hi")
    assert file["size"] == "2"
    await memos.ok("memo_set_memo_attachments", memo="a3f4", body={"attachments": [{"name": file["name"]}]})
    assert ids((await memos.ok("memo_list_memo_attachments", memo="a3f4"))["attachments"]) == ["hi"]
    await memos.ok("attachment_delete_attachment", attachment="hi")
    found = await memos.ok("attachment_list_attachments", filter="mime_type == 'text/plain'")
    assert found["attachments"] == []


async def test_hidden_memos_change_no_count_that_the_questions_ask_for(memos):
    hidden = (await memos.ok("memo_list_memos", state="ARCHIVED"))["memos"]
    unvisited = [*hidden, *(await memos.ok("memo_list_memos"))["memos"]]
    while unvisited:
        memo = unvisited.pop()
        if any(each["relatedMemo"]["name"] == memo["name"] for each in memo["relations"]):
            comments = (await memos.ok("memo_list_memo_comments", memo=memo["name"], pageSize=100))["memos"]
            hidden += comments
            unvisited += comments
    assert len(hidden) > 60
    assert {memo["creator"] for memo in hidden} == {"users/demo", "users/alice"}
    assert not [memo for memo in hidden if memo["reactions"] or memo["pinned"] or "```" in memo["content"]]
