import json

import pytest

from mcp_qa_eval.lint.prose import first_addition

BOOKS = {
    "books": [
        {"id": "b1", "title": "Dune", "price": 12.5},
        {"id": "b2", "title": "Émile", "price": 1200},
        {"id": "b3", "title": "The Long Road", "price": 7.25},
    ]
}
PAGE = BOOKS | {"total": 57, "next_cursor": "c4"}
ROWS = "1. **Dune** (b1): $12.50\n2. **Émile** (b2): $1,200.00\n3. **The Long Road** (b3): $7.25"
WEATHER = {"city": "Oslo", "temp": 21.46, "conditions": "sunny", "humidity": 0.65}
TASK = {"id": 17, "name": "Pay rent", "done": False, "due": "2024-03-05T15:04:00Z", "owner": None}
FILE = {"path": "C:\\new\\a.txt", "bytes": 2_500_000, "mtime": 1709651040, "sha": "9fceb02d0ae598e95dc9"}


def addition(text, data):
    return first_addition(text, data, ["list_books", {"query": "space opera", "limit": 20}])


@pytest.mark.parametrize("data", [BOOKS, PAGE, WEATHER, TASK, FILE, {"a": 'x\n"y"', "b": [1e-7, 10**400]}])
def test_a_serialisation_adds_nothing(data):
    for text in (json.dumps(data), json.dumps(data, indent=2), json.dumps(data, separators=",:"), str(data)):
        assert addition(text, data) == addition(f"Here is what I dug up:\n```json\n{text}\n```", data) == ""


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("Warning: 3 of 57. Use offset=3.", {"result": "Warning: 3 of 57. Use offset=3."}),
        ("Found 3 items", BOOKS),
        ('Found 3 books matching "space opera" (limit 20).', BOOKS),
        ("The search completed successfully.", BOOKS),
        (f"# Library catalogue: spring edition\n\n{ROWS}", BOOKS),
        (f"Library catalogue\n{ROWS}\nTotal: $1,219.75. No more results.", BOOKS),
        (
            "| # | Volume | Retail cost |\n|---|---|---|\n| 1 | Dune | 12,50 € |\n| 2 | Émile | 1.200 € |",
            BOOKS,
        ),
        ("code,volume,cost\nb1,Dune,12.5\nb2,Émile,1200", BOOKS),
        ("<ul><li>Dune</li><li>The Long Ro…</li></ul>", BOOKS),
        ("Dune costs 12.5 dollars, and Émile sells for 1200.", BOOKS),
        ("Es wurden 3 Bücher gefunden.", BOOKS),
        ("找到3本书", BOOKS),
        ("Showing 1-3 of 57 (page 1 of 19). 54 more: pass cursor=c4 to continue browsing.", PAGE),
        ("More results are available.", BOOKS | {"hasMore": True}),
        ("There are no open tickets at the moment.", {"tickets": []}),
        ("Done.", {}),
        ("Library catalogue", BOOKS),
        ("I picked the following volumes off the shelf.", BOOKS),
        ("Showing 3 books (offset 0), page 1 of 1.", BOOKS),
        ("The server is healthy.", {"status": "ok"}),
        ("It is sunny in Oslo, with a temperature of 21.5 degrees Celsius and 65% humidity.", WEATHER),
        ("Location: Oslo\nSky outlook: Sunny\nFeels: 21°C", WEATHER),
        ("Task #17, Pay rent, is pending.\nDeadline: Tuesday, March 5, 2024 at 3:04 PM", TASK),
        ("Done: no\nAssigned person: none\nOwner: N/A", TASK),
        ("C:\\new\\a.txt (2.4 MiB), modified 2024-03-05 15:04 UTC, commit 9fceb02", FILE),
        ("Price: $19.99", {"cents": 1999}),
        ("Warning: disk is low", {"alert": "disk is low"}),
        ("The sum of the two numbers is 42.", {"result": 42}),
    ],
)
def test_a_rendering_adds_nothing(text, data):
    assert addition(text, data) == ""


@pytest.mark.parametrize(
    ("sentence", "data"),
    [
        ("Showing 3 of 57.", BOOKS),
        ("Showing 3 of 58.", PAGE),
        ("More results are available.", BOOKS | {"total": 3, "next": None}),
        ("Use offset=3 for the rest.", BOOKS),
        ("(truncated)", BOOKS),
        ("Page 1 of 2", BOOKS),
        ("The list may be incomplete.", BOOKS),
        ("Owner: alice", BOOKS | {"hasMore": False}),
        ("Pay rent to Babbage.", TASK),
        ("Next cursor: eyJvIjozfQ", PAGE),
        ("Prices exclude VAT.", BOOKS),
        ("**Warning: Dune is a reprint**", BOOKS),
        ("⚠ Dune: damaged", BOOKS),
        ("Dune (deprecated)", BOOKS),
        ("Dune was written by Herbert.", BOOKS),
        ("Dune is withdrawn.", BOOKS),
        ("Dune ships only after the publisher confirms payment.", BOOKS),
        ("Owner: alice", BOOKS),
        ("Archived: yes", BOOKS),
        ("| Dune | hardback |", BOOKS),
        ("Dune: https://shop.invalid/dune", BOOKS),
        ("Oslo has a wind of 14 km/h.", WEATHER),
        ("Task 17 moves to 2024-03-29.", TASK),
        ("Ask the landlord before signing.", TASK),
        ("Das Lager bleibt geschlossen.", BOOKS),
    ],
)
def test_a_fact_a_warning_or_a_hint_is_found_alone_or_after_the_data(sentence, data):
    assert addition(sentence, data) == addition(f"{json.dumps(data)}\n{sentence}", data) == sentence


def test_a_field_that_only_the_texts_json_has_is_found():
    assert addition(json.dumps({"owner": "alice"} | BOOKS), BOOKS) == '"owner": "alice"'
