"""What a lock makes of a change."""

import itertools
import uuid
from datetime import date, datetime, timedelta

import pytest

from mcp_qa_eval.client.wrappers import Capped
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.question import Match
from mcp_qa_eval.proofs import times
from tests.proofs.servers import LOCK, Tools, ask, attempt, check, pin_one, pin_trials

pytestmark = pytest.mark.anyio

STORY = (
    "Once upon a time. " * 20
    + "We will see the lights in {} this winter, if all goes well. "
    + "The end. " * 20
)
A, B = {"id": 1, "city": "Oslo", "size": 2}, {"id": 2, "city": "Rome", "size": 5}
TABLE = "# Stock\n\n| Item | City | Stock |\n|---|:--|--:|\n| bolt | {} | {} |\n| nut | Rome | 5 |"

HOLDS = {
    "new column": (
        "Oslo",
        TABLE.format("Oslo", 2),
        "# Stock\n| Item | Kg | City | Stock |\n|-|-|-|-|\n| bolt | 1 | Oslo | 2 |\n| nut | 1 | Rome | 5 |",
    ),
    "same": ("Oslo", [A, B], [A, B]),
    "new field": ("Oslo", [A, B], [A | {"x": 1}, B | {"x": 1}]),
    "key order": ("Oslo", A, dict(reversed(A.items()))),
    "false is spelt out": ("Oslo", [A | {"on": True}, B], [A | {"on": True}, B | {"on": False}]),
    "marks in the data": ("Oslo", {"a": "‹*› \ud800"}, {"a": "‹*› \ud800"}),
}
STALE = {
    "cell": ("Oslo", TABLE.format("Oslo", 2), TABLE.format("La Paz", 2), "La Paz"),
    "digit in a column": ("2", TABLE.format("Oslo", 2), TABLE.format("Oslo", 3), "3"),
    "field": ("Oslo", [A, B], [A | {"city": "Bern"}, B], "Bern"),
    "field of a moved item": ("Oslo", [A, B], [B, A | {"city": "Bern"}], "Bern"),
    "item with no id": ("Oslo", [{"city": "Oslo", "n": 1}], [{"city": "Bern", "n": 1}], "Bern"),
    "only tag": ("work", {"tags": ["work"]}, {"tags": ["play"]}, "play"),
    "part of a name": ("ann", {"by": "users/ann"}, {"by": "users/zoe"}, "zoe"),
    "long text": (
        "Iceland",
        {"a": STORY.format("Iceland")},
        {"a": STORY.format("New Zealand")},
        "New Zealand",
    ),
    "markdown": ("Oslo", "# Trip\n- to: Oslo\n- by: train", "# Trip\n- to: Bern\n- by: train", "Bern"),
    "labelled digit": ("2", {"stock": 2, "version": 2}, {"stock": 3, "version": 2}, "3"),
    "total": ("2", {"total": 2, "page": 1}, {"total": 3, "page": 1}, "3"),
    "digit in prose": ("2", "There are 2 widgets.", "There are 3 widgets.", "3"),
    "bare number": ("2", 2, 3, "3"),
    "number with commas": ("1,200", {"a": 1200, "b": 1}, {"a": 1300, "b": 1}, "1300"),
    "swapped fields": ("ann", {"won": "ann", "lost": "bob"}, {"won": "bob", "lost": "ann"}, "bob"),
    "date": ("2024-03-01", {"due": "2024-03-01"}, {"due": "2024-03-02"}, "2024-03-02"),
}
UNPROVEN = {
    "another cell": (
        "Oslo",
        TABLE.format("Oslo", 2),
        TABLE.format("Oslo", 3),
        'Stock was "2", and is now "3"',
    ),
    "ragged table": ("x", TABLE.format("a | b", 2), TABLE.format("a | b", 3), "a | b | 3"),
    "other field": ("Oslo", [A, B], [A, B | {"size": 6}], "[1].size was 5, and is now 6"),
    "reordered": ("Oslo", [A, B], [B, A], "in another order"),
    "reordered values": ("work", ["work", "play"], ["play", "work"], "in another order"),
    "reordered lines": ("Oslo", "- Oslo\n- Rome", "- Rome\n- Oslo", "in another order"),
    "reordered in a text": ("Oslo", {"a": "Oslo, Rome"}, {"a": "Rome, Oslo"}, 'was "Oslo, Rome"'),
    "item added": ("Oslo", [A], [B, A], "had 1 item, and now has 2"),
    "another record": ("Oslo", [A], [A | {"id": 9, "city": "Bern"}], "id was 1"),
    "another section": ("Oslo", "# Trip\nto: Oslo", "# Move\nto: Bern", "Trip"),
    "renamed": ("Oslo", {"city": "Oslo"}, {"town": "Oslo"}, "city is gone"),
    "wrapped": ("Oslo", {"city": "Oslo"}, {"city": {"name": "Oslo"}}, "city was"),
    "moved to a new field": ("Oslo", {"city": "Oslo"}, {"city": "c7", "name": "Oslo"}, "city was"),
    "prefixed": ("Oslo", {"city": "Oslo"}, {"city": "cities/Oslo"}, "city was"),
    "a 2 somewhere": ("2", [A, B], [A | {"size": 3}, B], "size was 2"),
    "a 2 in a text": ("2", "Chapter 2 of ten", "Chapter 3 of ten", "Chapter"),
    "one of several": ("Oslo", [A, B | {"city": "Oslo"}], [A, B], "city was"),
    "omitted flag set": ("2", [A, B], [A | {"pinned": True}, B], "pinned was absent"),
    "far from the answer": (
        "Iceland",
        {"a": STORY.format("Iceland")},
        {"a": STORY.format("Iceland") + "!"},
        "a has",
    ),
    "true for 1": ("x", {"a": 1}, {"a": True}, "a was 1"),
    "one date": ("x", ["2024-03-01", "2024-05-01"], ["2024-03-02", "2024-05-01"], "2024-03-02"),
    "appointment": ("x", {"at": "2024-03-01T10:00:00Z"}, {"at": "2024-03-01T10:30:00Z"}, "10:30"),
}


async def after_change(answer, before, after, schema=None):
    question = ask(answer, "How many widgets are in stock?")
    await pin_one(question, lambda: Tools(schema, read=before))
    return await check(question, Tools(schema, read=after))


@pytest.mark.parametrize("case", HOLDS)
async def test_holds(case):
    found = await after_change(*HOLDS[case])
    assert (found.status, found.by, found.changed, found.exchanges) == ("holds", "lock", False, ())


@pytest.mark.parametrize("case", STALE)
async def test_stale(case):
    found = await after_change(*STALE[case][:3])
    assert (found.status, found.derived, found.changed, len(found.exchanges)) == (
        "stale",
        STALE[case][3],
        True,
        1,
    )


@pytest.mark.parametrize("case", UNPROVEN)
async def test_unproven(case):
    found = await after_change(*UNPROVEN[case][:3])
    assert (found.status, found.derived, found.changed) == ("unproven", None, True)
    assert UNPROVEN[case][3] in found.reason


@pytest.mark.parametrize(
    "schema", [{"properties": {"ann": {}, "bob": {}}}, {"additionalProperties": {"type": "integer"}}]
)
async def test_a_field_that_the_schema_declared_is_not_new(schema):
    assert (await after_change("x", {"ann": 1}, {"ann": 1, "bob": 2}, schema)).status == "unproven"


async def test_a_value_that_the_matcher_accepts_is_not_stale():
    question = ask("100", match=Match(kind="number", tolerance=5))
    await pin_one(question, lambda: Tools(read={"n": 100}))
    assert (await check(question, Tools(read={"n": 103}))).status == "unproven"
    assert (await check(question, Tools(read={"n": 110}))).status == "stale"


STARTS = itertools.count(100)


def notes(city="Oslo", style="json"):
    """Ids, times and order are new at every start."""
    start = next(STARTS)
    ids = [start * 2, start * 2 + 1] if style == "numbers" else [str(uuid.uuid4()) for _ in "ab"]
    at = f"2025-01-01T00:{start // 60 % 60:02}:{start % 60:02}Z"
    rows = list(zip(ids, ["trip", "diet"], strict=True))[:: 1 if start % 2 else -1]
    listings = {
        "json": {
            "notes": [{"name": f"notes/{id}", "title": title, "at": at} for id, title in rows],
            "pad": "x" * 500,
        },
        "numbers": [{"id": id, "title": title} for id, title in rows],
        "map": {id: {"title": title} for id, title in rows},
        "text": "\n".join(f"- {title} (id {id}), saved {at}." for id, title in rows),
    }
    bodies = {ids[0]: f"Note {ids[0]} of {at}: go to {city} in May", ids[1]: "Eat less"}
    return Tools(find=listings[style], get=lambda id: bodies[id])


PICK_TRIP = {
    "json": lambda found: next(row["name"][6:] for row in found["notes"] if row["title"] == "trip"),
    "numbers": lambda found: next(row["id"] for row in found if row["title"] == "trip"),
    "map": lambda found: next(id for id, row in found.items() if row["title"] == "trip"),
    "text": lambda found: found.split("trip (id ")[1][:36],
}


@pytest.mark.parametrize("style", PICK_TRIP)
async def test_generated_ids_are_followed_and_volatile_parts_ignored(style):
    question, calls = ask("Oslo"), [("find", {}), ("get", lambda found: {"id": PICK_TRIP[style](found)})]
    await pin_one(question, lambda: notes(style=style), *calls)
    for _ in range(4):
        assert (await check(question, notes(style=style))).status == "holds"
    assert (await check(question, notes("Bern", style))).derived == "Bern"
    written = LOCK.read_bytes()
    LOCK.unlink()
    await pin_one(question, lambda: notes(style=style), *calls)
    assert LOCK.read_bytes() == written


async def test_an_id_is_followed_out_of_a_result_that_the_model_saw_cut():
    calls = [("find", {}), ("get", lambda seen: {"id": seen.split('", "title": "trip"')[0][-36:]})]
    await pin_trials(notes, [(ask("Oslo"), await attempt(Capped(notes(), 300), "Oslo", *calls))])
    assert (await check(ask("Oslo"), notes())).status == "holds"


async def test_a_cursor_is_followed_and_not_stored():
    def start():
        return Tools(
            read=lambda pageToken=None: {None: {"nextPageToken": "opaque-1"}, "opaque-1": A}[pageToken]
        )

    await pin_one(ask("Oslo"), start, ("read", {}), ("read", {"pageToken": "opaque-1"}))
    assert "opaque-1" not in LOCK.read_text(encoding="utf-8")
    assert (await check(ask("Oslo"), start())).status == "holds"


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "Saved on %B %d, %Y.", STORY.format("%a, %d %b %Y")], ids=len
)
async def test_a_date_relative_to_the_start_holds_on_a_later_day(spelling, monkeypatch):
    def start(days):
        return Tools(read={"saved": (date(2025, 1, 1) + timedelta(days)).strftime(spelling)})

    await pin_one(ask("x"), lambda: start(0))
    later = times.today() + timedelta(30)
    monkeypatch.setattr(times, "today", lambda: later)
    statuses = [(await check(ask("x"), start(days))).status for days in (0, 30, 5)]
    assert statuses == ["holds", "holds", "unproven"]


async def test_times_that_all_moved_by_as_much_are_a_restart():
    def rows(shift):
        return [{"at": 1_700_000_001 + shift}, {"at": 1_700_005_001 + shift}]

    assert (await after_change("x", rows(0), rows(777))).status == "holds"


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"expected": "Rome"}, "answer was edited"),
        ({"prompt": "Where?"}, "question was edited"),
        ({"named": False}, "not in the lock"),
    ],
)
async def test_an_edited_question_is_unproven(edit, reason):
    question = ask("Oslo", named=True)
    await pin_one(question, lambda: Tools(read=A))
    found = await check(question.but(**edit), Tools(read=A))
    assert (found.status, found.changed) == ("unproven", False)
    assert reason in found.reason


async def test_a_renumbered_or_rewrapped_question_holds():
    await pin_one(ask("Oslo"), lambda: Tools(read=A))
    assert (await check(ask("Oslo", "Which\n  is it?", id="7"), Tools(read=A))).status == "holds"


async def test_a_renamed_tool_is_broken_and_an_outage_is_raised():
    def down():
        raise ServerError("connection refused")

    await pin_one(ask("Oslo"), lambda: Tools(read=A))
    assert (await check(ask("Oslo"), Tools(fetch=A))).status == "broken"
    with pytest.raises(ServerError, match="connection refused"):
        await check(ask("Oslo"), Tools(read=down))


@pytest.mark.parametrize(
    "spelling",
    ["%a %b %d %H:%M:%S %Y", "%a %b %e %H:%M:%S UTC %Y", "%m/%d/%Y, %I:%M:%S %p", "%d.%m.%y %H:%M:%S"],
)
async def test_a_clock_that_shows_the_day_still_holds_in_another_year(spelling):
    seconds = itertools.count()

    def started(*day):
        return Tools(read=f"To Oslo. As of {datetime(*day, 9, 30, next(seconds)):{spelling}}.")

    await pin_one(ask("Oslo"), lambda: started(2025, 12, 25))
    assert (await check(ask("Oslo"), started(2026, 1, 3))).status == "holds"


async def test_the_difference_in_a_long_line_is_the_change_and_not_a_generated_id():
    def listing(size):
        return Tools(read=str([{"id": uuid.uuid4().hex} | {"city": "Oslo", "size": n} for n in (1, 2, size)]))

    await pin_one(ask("x"), lambda: listing(41))
    reason = (await check(ask("x"), listing(42))).reason
    assert "41}]" in reason
    assert "42}]" in reason
