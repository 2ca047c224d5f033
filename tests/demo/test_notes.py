import httpx2
import pytest
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from mcp_qa_eval.demo.serve import build_app
from tests.demo.calling import Caller, calling
from tests.support import loopback

pytestmark = pytest.mark.anyio


async def titles(notes, **arguments):
    return [note["title"] for note in (await notes.ok("list_notes", **arguments))["notes"]]


@pytest.mark.parametrize(("query", "tail"), [("BOILER", "BX-4471"), ("shopping", "birthday candles")])
async def test_a_preview_hides_the_tail(notes, query, tail):
    (found,) = (await notes.ok("list_notes", query=query))["notes"]
    content = (await notes.ok("get_note", note_id=found["id"]))["content"]
    assert (found["preview"], found["content_length"]) == (content[:120], len(content))
    assert found["content_truncated"]
    assert tail in content[120:]


async def test_notes_are_paged_newest_first_within_dates(notes):
    dates = {"created_after": "2025-02-01", "created_before": "2025-03-01T11:00:00Z", "limit": 2}
    first = await notes.ok("list_notes", **dates)
    assert first["total"] == 3
    assert await titles(notes, **dates) == ["Thursday appointment", "Tuesday appointment"]
    assert await titles(notes, **dates, cursor=first["next_cursor"]) == ["Shopping list"]


async def test_the_same_calls_give_the_same_results(notes):
    async with calling("notes", empty=True) as other:
        assert await titles(other) == []
        made = await other.ok("create_note", title=" New ", content="x" * 10_000)
    assert await notes.ok("create_note", title="New", content="x" * 10_000) == made
    assert (await titles(notes))[0] == "New"


async def test_an_update_overwrites(notes):
    await notes.ok("update_note", note_id="note-94be", title="SHOPPING LIST", content="- tea")
    note = await notes.ok("get_note", note_id="note-94be")
    assert (note["title"], note["content"]) == ("SHOPPING LIST", "- tea")
    assert note["updated_at"] > note["created_at"]


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("create_note", {"title": "project IDEAS", "content": ""}, "'project IDEAS' is taken by note-3b89"),
        ("create_note", {"title": " ", "content": ""}, "at least 1 character"),
        ("create_note", {"title": "x" * 101, "content": ""}, "at most 100 characters"),
        ("create_note", {"title": "x", "content": "x" * 10_001}, "at most 10000 characters"),
        ("update_note", {"note_id": "note-94be", "title": "Book club", "content": ""}, "get_note"),
        ("update_note", {"note_id": "note-94be"}, "Nothing to change"),
        ("delete_note", {"note_id": "Book club"}, "'Book club'. Call list_notes"),
        ("list_notes", {"created_after": "2025-03-01", "created_before": "2025-01-01"}, "is later than"),
        ("list_notes", {"created_after": "May"}, "'May' is not a date"),
    ],
)
async def test_bad_input_fails_before_any_change(notes, tool, arguments, advice):
    before = await notes.ok("list_notes")
    assert advice in await notes.error(tool, **arguments)
    assert await notes.ok("list_notes") == before


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_deletion_is_confirmed_only_by_a_client_that_can_ask(mode):
    questions, answers = [], ["decline", "cancel", "accept"]

    async def ask(_, form):
        questions.append(form.message)
        return types.ElicitResult(action=answers.pop(0))

    with loopback.serve(build_app("notes", token="t")) as url:
        async with httpx2.AsyncClient(headers={"Authorization": "Bearer t"}, trust_env=False) as http:
            transport = streamable_http_client(f"{url}/mcp", http_client=http)
            async with Client(transport, mode=mode, elicitation_callback=ask) as client:
                assert (client.protocol_version == "2026-07-28") == (mode == "auto")
                notes = Caller(client)
                assert "list_notes" in await notes.error("delete_note", note_id="nope")
                for _ in range(2):
                    assert "nothing was deleted" in await notes.error("delete_note", note_id="note-a04c")
                assert (await notes.ok("delete_note", note_id="note-a04c"))["deleted"]
            async with Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client:
                await Caller(client).ok("delete_note", note_id="note-3b89")
                assert not {"Book club", "Project ideas"} & set(await titles(Caller(client)))
    assert questions == ["Delete the note 'Book club'?"] * 3
