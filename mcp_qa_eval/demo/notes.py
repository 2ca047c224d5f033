"""A notebook in memory, with real traps: cut-off previews, updates that overwrite, unique titles."""

import hashlib
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Annotated

from mcp.server import Server
from pydantic import AwareDatetime, BaseModel, Field, StringConstraints, field_validator
from typing_extensions import TypedDict

from mcp_qa_eval.demo import ToolError
from mcp_qa_eval.demo.arguments import quoted
from mcp_qa_eval.demo.seed import Seed
from mcp_qa_eval.demo.toolset import ADDS, DESTROYS, READS, ToolSet, page

SEED_FILE = "notes.json"
PREVIEW_LENGTH = 120
CLOCK_START = datetime(2025, 6, 1, tzinfo=UTC)

NoteId = Annotated[str, Field(description="A note's id from list_notes. Not its title.")]
Title = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100),
    Field(description="The title. No two notes may share one, whatever its case."),
]
Content = Annotated[str, Field(max_length=10_000, description="The note's whole text.")]


class Note(TypedDict):
    id: str
    title: str
    content: str
    created_at: str
    updated_at: str


class Preview(TypedDict):
    id: str
    title: str
    preview: str
    content_truncated: bool
    content_length: int
    created_at: str
    updated_at: str


class NotePage(TypedDict):
    notes: list[Preview]
    total: int
    next_cursor: str


class Deleted(TypedDict):
    deleted: bool
    id: str
    title: str


class SeedNote(BaseModel, extra="forbid"):
    id: str
    title: Title
    content: Content
    created_at: AwareDatetime


class NotesSeed(BaseModel, extra="forbid"):
    notes: list[SeedNote]

    @field_validator("notes")
    @classmethod
    def _are_distinct(cls, notes: list[SeedNote]) -> list[SeedNote]:
        for keys in ([note.id for note in notes], [note.title.casefold() for note in notes]):
            if repeated := [key for key, uses in Counter(keys).items() if uses > 1]:
                raise ValueError(f"two notes share {repeated[0]!r}")
        return notes


class Notebook:
    """Ids and times come from counters, so the same calls always give the same results."""

    def __init__(self, seeded: list[SeedNote]) -> None:
        self.notes = {each.id: _note(each.id, each.title, each.content, each.created_at) for each in seeded}
        self._clock = max([CLOCK_START, *(each.created_at for each in seeded)])
        self._ids = (f"note-{hashlib.sha256(b'%d' % n).hexdigest()[:4]}" for n in count(1))

    def tick(self) -> datetime:
        self._clock += timedelta(minutes=1)
        return self._clock

    def new_id(self) -> str:
        return next(each for each in self._ids if each not in self.notes)

    def find(self, note_id: str) -> Note:
        if note_id not in self.notes:
            raise ToolError(f"No note has the id {quoted(note_id)}. Call list_notes to find a note's id.")
        return self.notes[note_id]

    def check_title_is_free(self, title: str, *, own_id: str | None = None) -> None:
        for note in self.notes.values():
            if note["id"] != own_id and note["title"].casefold() == title.casefold():
                raise ToolError(
                    f"Nothing was saved: the title {title!r} is taken by {note['id']}. Choose another title, "
                    "or read that note with get_note and change it with update_note."
                )


tools: ToolSet[Notebook] = ToolSet()


@tools.add(READS)
def list_notes(
    book: Notebook,
    query: Annotated[
        str, Field(max_length=200, description="Text to find in a title or content, any case.")
    ] = "",
    created_after: Annotated[
        str, Field(description="Only notes created at or after this ISO date or time.")
    ] = "",
    created_before: Annotated[
        str, Field(description="Only notes created before this ISO date or time.")
    ] = "",
    limit: Annotated[int, Field(ge=1, le=100, description="Notes per page.")] = 20,
    cursor: Annotated[str, Field(description="The previous page's next_cursor.")] = "",
) -> NotePage:
    """List or search notes, newest first, with their ids and 120-character previews.
    Where content_truncated is true, call get_note for the rest."""
    start, end = _bound("created_after", created_after), _bound("created_before", created_before)
    if start and end and start > end:
        raise ToolError(
            f"created_after {quoted(created_after)} is later than created_before {quoted(created_before)}, "
            "so no note can match. Swap them, or leave one out, and call list_notes again."
        )

    def wanted(note: Note) -> bool:
        created = datetime.fromisoformat(note["created_at"])
        in_range = not (start and created < start) and not (end and created >= end)
        return in_range and query.casefold() in f"{note['title']}\n{note['content']}".casefold()

    found = sorted(filter(wanted, book.notes.values()), key=lambda note: note["created_at"], reverse=True)
    notes, next_cursor = page(found, limit, cursor, argument="cursor", tool="list_notes")
    return {"notes": [_preview(note) for note in notes], "total": len(found), "next_cursor": next_cursor}


@tools.add(READS)
def get_note(book: Notebook, note_id: NoteId) -> Note:
    """Read one note in full, by id."""
    return book.find(note_id)


@tools.add(ADDS)
def create_note(book: Notebook, title: Title, content: Content) -> Note:
    """Create a note. Fails if another note has the same title."""
    book.check_title_is_free(title)
    note = _note(book.new_id(), title, content, book.tick())
    book.notes[note["id"]] = note
    return note


@tools.add(DESTROYS)
def update_note(
    book: Notebook, note_id: NoteId, title: Title | None = None, content: Content | None = None
) -> Note:
    """Overwrite a note's title, content or both. The old content is lost: to add to a note,
    call get_note first, and send its whole text with the addition."""
    old = book.find(note_id)
    if title is None and content is None:
        raise ToolError(f"Nothing to change in {note_id}. Call update_note with a title, content or both.")
    new = old.copy()
    if title is not None:
        book.check_title_is_free(title, own_id=note_id)
        new["title"] = title
    if content is not None:
        new["content"] = content
    if new != old:
        new["updated_at"] = _stamp(book.tick())
    book.notes[note_id] = new
    return new


def _confirm_deletion(book: Notebook, note_id: str) -> str:
    return f"Delete the note {book.find(note_id)['title']!r}?"


@tools.add(DESTROYS, confirm=_confirm_deletion)
def delete_note(book: Notebook, note_id: NoteId) -> Deleted:
    """Delete one note for good, by id."""
    note = book.find(note_id)
    del book.notes[note_id]
    return {"deleted": True, "id": note_id, "title": note["title"]}


def build(seed: Seed | None) -> Server:
    book = Notebook(seed.parse_json(NotesSeed).notes if seed else [])
    return tools.server("notes", book, instructions="The user's notebook. list_notes finds a note's id.")


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _note(note_id: str, title: str, content: str, created: datetime) -> Note:
    stamp = _stamp(created)
    return Note(id=note_id, title=title, content=content, created_at=stamp, updated_at=stamp)


def _preview(note: Note) -> Preview:
    return Preview(
        id=note["id"],
        title=note["title"],
        preview=note["content"][:PREVIEW_LENGTH],
        content_truncated=len(note["content"]) > PREVIEW_LENGTH,
        content_length=len(note["content"]),
        created_at=note["created_at"],
        updated_at=note["updated_at"],
    )


def _bound(argument: str, text: str) -> datetime | None:
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError as error:
        raise ToolError(
            f"{argument} {quoted(text)} is not a date. "
            "Call list_notes with one like 2025-02-01 or 2025-02-01T09:30:00Z."
        ) from error
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
