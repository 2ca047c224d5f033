"""Failed trials beside a good path. The mistakes and their causes are model-labelled."""

import json

import pytest

from mcp_qa_eval.analysis.variants import variant_results
from mcp_qa_eval.checks.matchers import match_answer
from mcp_qa_eval.core.question import Assume, Call, Let, Match, Proof
from mcp_qa_eval.core.tools import Exchange, Server, Tool, ToolCall, ToolResult
from mcp_qa_eval.core.trial import Verification
from mcp_qa_eval.proofs.pages import says_more
from mcp_qa_eval.proofs.rows import fetches
from mcp_qa_eval.proofs.tracing import MOST_WAYPOINTS, tools_needed, trace
from tests.support.runs import attempt, make_run, question, variant

ARGUMENTS = {
    "trips": ("state", "who", "offset", "limit", "sort"),
    "trip": ("id",),
    "people": ("name",),
    "search": ("text", "since", "until"),
}
SERVER = Server(
    tools=tuple(
        Tool(name=name, input_schema={"properties": {each: {} for each in names}}, read_only=True)
        for name, names in ARGUMENTS.items()
    )
)
CITIES = ("Porto", "Graz", "Bergen", "Tartu", "Bilbao", "Lisbon", "Ghent")
TRIPS = [
    {"id": f"T-{n}", "who": f"P-{n % 2}", "state": "dropped" if n == 6 else "done" if n else "planned"}
    | {"title": f"Tour {'abcdefg'[n]}", "cost": 100 + 17 * n}
    for n in range(7)
]


def made(tool, arguments, text, **result):
    return Exchange(call=ToolCall(name=tool, arguments=arguments), result=ToolResult(text=text, **result))


def as_table(rows, start, total):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (rows[0], ["---"] * 5, *map(dict.values, rows))]
    return "\n".join([*lines, "", f"Showing {start + 1}-{start + len(rows)} of {total}"])


def as_json(rows, start, total):
    return json.dumps(
        {
            "data": [row | {"cursor": n} for n, row in enumerate(rows)],
            "has_more": start + len(rows) < total,
            "took_ms": total,
        }
    )


def as_lines(rows, start, total):
    lines = (f"{n}. {' '.join(map(str, row.values()))}" for n, row in enumerate(rows, start + 1))
    last = f"Page {1 + bool(start)} of {1 + bool(start) + (start + len(rows) < total)}"
    return "\n".join([f"Found {total} trips:", *lines, last])


def as_sections(rows, start, total):
    blocks = (f"## {row['id']}\n" + "\n".join(f"- **{k}**: {row[k]}" for k in list(row)[1:]) for row in rows)
    rest = [f"_Use offset={start + len(rows)} for the rest._"] * (start + len(rows) < total)
    return "\n\n".join([f"# Trips ({total} in all)", *blocks, *rest])


def as_csv(rows, start, total):
    lines = (",".join(map(str, row)) for row in (rows[0], *map(dict.values, rows)))
    return "\n".join([*lines, f"has_more: {start + len(rows) < total}"])


def as_columns(rows, start, total):
    lines = ("   ".join(map(str, row)) for row in (map(str.upper, rows[0]), *map(dict.values, rows)))
    return "\n".join([*lines, *[f"continue: c{start}"] * (start + len(rows) < total)])


def as_bullets(rows, start, total):
    lines = (f"- **{row['id']}** {' · '.join(map(str, list(row.values())[1:]))}" for row in rows)
    last = f"_Page {1 + bool(start)} of {1 + bool(start) + (start + len(rows) < total)}_"
    return "\n".join(["## Trips", "", *lines, "", last])


def trips(**arguments):
    """Without a state, it leaves out the dropped trip."""
    state, start = arguments.get("state"), arguments.get("offset", 0)
    rows = [
        row
        for row in TRIPS[:: -1 if "sort" in arguments else 1]
        if (state in ("all", row["state"]) if state else row["state"] != "dropped")
        and arguments.get("who", row["who"]) == row["who"]
    ]
    page = rows[start : start + arguments.get("limit", 9)]
    return lambda style: made("trips", arguments, style(page, start, len(rows)) if page else "No results")


def trip(number):
    card = f"Id: T-{number}\nCity: {CITIES[number]}\nBeds: {40 + number}\nTaken: {9 + 2 * number}"
    return lambda _: made("trip", {"id": f"T-{number}"}, card)


def fixed(tool, arguments, text, **result):
    return lambda _: made(tool, arguments, text, **result)


ANA = fixed("people", {"name": "Ana"}, "P-0 Ana Silva")
REFUSED = fixed("book", {}, "book was not run", is_error=True, refused=True)
BY_CHANCE = fixed("people", {"name": "Bo"}, "P-1 Bo Lind, of Lisbon")
FOUND = fixed("search", {"text": "last"}, "T-5 (Tour f) by P-1, cost 185\nT-4 (Tour e) by P-0, cost 168")
NOTE = "Meet at the harbour at nine, and do bring a tent."
CROWD = fixed("trip", {"id": "T-5"}, "Booked: 8,326\nCame: 4,995")

COUNT = ("How many trips did Ana ever book?", "4", [ANA, trips(who="P-0", state="all")])
IN_TWO = (*COUNT[:2], [ANA, trips(who="P-0"), trips(who="P-0", state="dropped")])
DONE = ("How many trips are done?", "5", [trips(state="done")])
DEAR = ("How many done trips cost over 140?", "3", [trips(state="all")])
CITY = ("To which city was the latest trip that is done?", "Lisbon", [trips(state="done"), trip(5)])
BEDS = ("Which of Ana's trips has the most beds?", "T-4", [trips(who="P-0"), trip(0), trip(2), trip(4)])
FREE = ("How many beds are free on T-5?", "26", [trip(5)])


def blamed(case, calls, answer, *, by="proof", style=as_table, repeat=1, server=SERVER, **fields):
    prompt, expected, good = case
    asked = question(prompt=prompt, expected=expected)

    def tried(calls, answer, **fields):
        verdicts = [match_answer(expected, answer, Match())]
        return attempt(exchanges=[each(style) for each in calls], answer=answer, verdicts=verdicts, **fields)

    trials, known = [tried(calls, answer, **fields)] * repeat, {}
    if by == "trial":
        trials.append(tried(good, expected))
    elif by:
        path = trace(by, asked, [each(style) for each in good], server)
        logged = Verification(status="holds", by=by, path=path).model_dump_json()
        known = {0: Verification.model_validate_json(logged)}
    run = make_run([trials], questions=[asked], variants=[variant(server=server, verifications=known)])
    return variant_results(run)[0].trials[0]


MISTAKES = {
    "a default that hides a row": (COUNT, [ANA, trips(who="P-0")], "3", "wrong_arguments server"),
    "a default that the good path makes up for": (IN_TWO, IN_TWO[2][:2], "3", "wrong_arguments server"),
    "a slip after a spare call that gave nothing": (
        (*CITY[:2], [trips(who="P-1"), trips(who="P-1", state="dropped"), trip(5)]),
        [trips(who="P-1"), trip(3)],
        "Tartu",
        "misread model",
    ),
    "a slip after a spare call that changed nothing": (
        (*CITY[:2], [trips(), trips(state="dropped"), trip(5)]),
        [trips(), trip(4)],
        "Bilbao",
        "misread model",
    ),
    "a condition left out": (DONE, [trips()], "6", "wrong_arguments model"),
    "a value in the wrong case": (DONE, [trips(state="Done")], "0", "empty_result server"),
    "one page": (CITY, [trips(state="done", limit=3), trip(3)], "Tartu", "page_not_fetched server"),
    "two pages of three": (
        DONE,
        [trips(state="done", limit=2), trips(state="done", limit=2, offset=2)],
        "4",
        "page_not_fetched model",
    ),
    "a miscount": (DONE, [trips(state="done")], "4", "miscalculated model"),
    "other pages, another order": (
        DONE,
        [trips(state="done", limit=3, sort="new"), trips(state="done", limit=3, offset=3, sort="new")],
        "4",
        "miscalculated model",
    ),
    "a wider call, narrowed by eye": (DONE, [trips(state="all")], "4", "miscalculated model"),
    "a narrower call that is right": (DEAR, [trips(state="done")], "2", "miscalculated model"),
    "an empty result that it got past": (
        DONE,
        [trips(state="Done"), trips(state="done")],
        "6",
        "miscalculated model",
    ),
    "a wrong id carried over": (CITY, [trips(state="done"), trip(4)], "Bilbao", "misread model"),
    "another way to the id": (CITY, [FOUND, trip(4)], "Bilbao", "misread model"),
    "the answer by chance": (CITY, [trips(state="done"), BY_CHANCE], "Porto", "tool_not_called model"),
    "a needless write": (CITY, [trips(state="done"), REFUSED], "NOT_FOUND", "tool_not_called model"),
    "an error in text": (
        CITY,
        [trips(state="done"), fixed("trip", {"id": "5"}, "Error: invalid id", error_text=True)],
        "NOT_FOUND",
        "arguments_rejected server",
    ),
    "one record left out of a comparison": (BEDS, BEDS[2][:-1], "T-2", "tool_not_called model"),
    "a name in the question that it never looked up": (
        ("How many trips did Ana ever book?", "4", [ANA, trips(who="P-0", state="all")]),
        [trips(state="planned")],
        "1",
        "tool_not_called model",
    ),
    "the answer inside a sentence": (CITY, CITY[2], "The latest trip was to Lisbon.", "format model"),
    "a count inside a sentence": (DONE, DONE[2], "There are 5 done trips.", "format model"),
    "the answer beside another": (CITY, CITY[2], "It was to Lisbon and to Porto.", "unknown unknown"),
    "nothing, in its own words": (
        DONE,
        [fixed("trips", {"state": "Done"}, "Sorry, nothing is on the books.")],
        "0",
        "empty_result server",
    ),
    "another form of the right word": (
        ("How many trips were planned?", "1", [trips(state="planned")]),
        [trips(state="planning")],
        "0",
        "empty_result server",
    ),
    "an objection in its own words": (
        DONE,
        [fixed("trips", {"state": "over"}, "Could not understand the state “over”.")],
        "NOT_FOUND",
        "arguments_rejected server",
    ),
    "a failure in its own words": (
        CITY,
        [trips(state="done"), fixed("trip", {"id": "T-5"}, '{"ok": false, "message": "The disk is full"}')],
        "NOT_FOUND",
        "tool_error server",
    ),
    "an argument that the error names": (
        DONE,
        [fixed("trips", {"state": "over"}, "unsupported state", is_error=True)],
        "NOT_FOUND",
        "arguments_rejected server",
    ),
    "a table with no rows": (
        DONE,
        [fixed("trips", {"state": "Done"}, "# Trips\n\n| id | who |\n|---|---|")],
        "0",
        "empty_result server",
    ),
    "a remark in brackets": (CITY, CITY[2], "Lisbon (Portugal)", "format question"),
    "a second guess in brackets": (CITY, CITY[2], "Lisbon (or Porto)", "unknown unknown"),
    "a field beside one with a comma": (
        ("How many booked T-5?", "8326", [CROWD]),
        [CROWD],
        "4995",
        "misread model",
    ),
    "a fair search, and then a wild one": (
        DONE,
        [trips(state="Done"), trips(state="over")],
        "0",
        "empty_result server",
    ),
    "a message that says neither": (
        DONE,
        [fixed("trips", {"state": "over"}, "Please ask the desk.")],
        "NOT_FOUND",
        "unknown unknown",
    ),
    "a country after the city": (CITY, CITY[2], "Lisbon, Portugal", "format question"),
    "a second city after it": (CITY, [*CITY[2], trip(0)], "Lisbon, Porto", "unknown unknown"),
    "a count with its total": (DONE, DONE[2], "5 of 7", "format question"),
    "a count with its working": (DONE, DONE[2], "5 (3 + 2)", "format question"),
    "a count with a bound": (DONE, DONE[2], "more than 5", "unknown unknown"),
    "two counts": (DONE, DONE[2], "5, 6", "unknown unknown"),
    "hours for minutes": (
        ("How many minutes is T-5?", "360", [trip(5)]),
        [trip(5)],
        "6 hours",
        "format question",
    ),
    "a hundred times too many": (DONE, DONE[2], "500 trips", "miscalculated model"),
    "a month by its name": (
        ("When was T-5?", "2024-04", [trip(5)]),
        [trip(5)],
        "April 2024",
        "format question",
    ),
    "a surname alone": (("Who is P-0?", "Ana Silva", [ANA]), [ANA], "Silva", "format question"),
    "an id for the thing that it leads to": (CITY, [trips(state="done")], "T-5", "tool_not_called model"),
    "a preview": (
        ("What must T-5 bring?", "a tent", [fixed("trip", {"id": "T-5", "max_chars": 900}, NOTE)]),
        [fixed("trip", {"id": "T-5"}, NOTE[:30] + "…")],
        "NOT_FOUND",
        "cut_off server",
    ),
    "a value in the wrong case, and then none": (
        ("To which city was the dropped trip?", "Ghent", [trips(state="dropped"), trip(6)]),
        [trips(state="Dropped"), trips()],
        "NOT_FOUND",
        "empty_result server",
    ),
    "nothing, beside an echo and the paging": (
        DONE,
        [fixed("trips", {"state": "Done"}, '{"state": "Done", "hits": [], "paging": {"page": 1}}')],
        "0",
        "empty_result server",
    ),
    "nothing, under a title": (
        DONE,
        [fixed("trips", {"state": "Done"}, "Trips 2025\n(no entries)")],
        "0",
        "empty_result server",
    ),
    "an error with a code": (
        DONE,
        [fixed("trips", {"state": "over"}, "ERR-102: invalid state")],
        "NOT_FOUND",
        "arguments_rejected server",
    ),
    "nothing, under a heading": (
        DONE,
        [fixed("trips", {"state": "Done"}, "# Trips\n\nNothing matched your search.")],
        "0",
        "empty_result server",
    ),
    "columns with no rows": (
        DONE,
        [fixed("trips", {"state": "Done"}, "ID  WHO  STATE\n--  ---  -----\n(0 rows)")],
        "0",
        "empty_result server",
    ),
    "an error that says how": (
        DONE,
        [fixed("trips", {"state": "over"}, "state must be one of done, planned", is_error=True)],
        "NOT_FOUND",
        "arguments_rejected model",
    ),
    "an argument that the tool lacks": (
        DONE,
        [fixed("trips", {"status": "done"}, "bad request", is_error=True)],
        "NOT_FOUND",
        "arguments_rejected model",
    ),
    "a filter that nobody asked for": (DONE, [trips(state="done", who="P-1")], "3", "wrong_arguments model"),
    "a wrong id after a look-up of its own": (
        CITY,
        [FOUND, trips(who="P-0"), trip(4)],
        "Bilbao",
        "misread model",
    ),
    "a city that stands nowhere": (CITY, CITY[2], "Madrid", "misread model"),
    "a unit": (DONE, DONE[2], "5 trips", "format question"),
    "a multiple": (DONE, DONE[2], "5 thousand", "miscalculated model"),
    "a field for a difference": (FREE, [trip(5)], "45", "miscalculated unknown"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gets_its_cause_beside_any_good_path_in_any_style(mistake):
    case, calls, answer, wanted = MISTAKES[mistake]
    for by in ("proof", "lock", "trial"):
        for style in (as_table, as_json, as_lines, as_sections, as_csv, as_columns, as_bullets):
            found = blamed(case, calls, answer, by=by, style=style)
            assert f"{found.cause} {found.at_fault}" == wanted, (by, style.__name__)


def test_a_record_that_the_proof_finds_only_with_a_second_call_was_hidden_by_a_default():
    case = ("To which city was the latest trip?", "Ghent", [trips(), trips(state="dropped"), trip(6)])
    found = blamed(case, [trips(), trip(5)], "Lisbon")
    assert (found.cause, found.at_fault) == ("wrong_arguments", "server")
    assert (found.parting.made, found.parting.good) == ("trips {}", 'trips {"state": "dropped"}')
    assert "when `state` is left out" in found.fix


def test_the_same_rows_in_another_format_are_the_same_data():
    def in_json(**arguments):
        return lambda _: trips(**arguments, format="json")(as_json)

    assert blamed(DONE, [in_json(state="all")], "4", style=as_sections).cause == "miscalculated"
    assert blamed(COUNT, [ANA, in_json(who="P-0")], "3", style=as_sections).cause == "wrong_arguments"


def search(rows, **arguments):
    return lambda style: made("search", arguments, style(rows, 0, len(rows)))


def test_two_long_values_are_shown_where_they_differ():
    query = "from:buildbot subject:failed after:2025/03/01 before:2025/"
    case = ("How many failed in March?", "5", [search(TRIPS[:5], text=query + "04/01")])
    reason = blamed(case, [search(TRIPS[:4], text=query + "03/31")], "4").reason
    assert "before:2025/03/31”" in reason
    assert "before:2025/04/01”" in reason


def test_a_call_that_gives_less_without_a_filter_has_a_hidden_default():
    case = ("How many trips were there in 2025?", "5", [search(TRIPS[:5], since="2025-01-01")])
    found = blamed(case, [search(TRIPS[2:5])], "3")
    assert (found.cause, found.at_fault) == ("wrong_arguments", "server")


@pytest.mark.parametrize(("name", "at_fault"), [("until", "server"), ("text", "model")])
def test_only_a_bound_that_is_one_month_off_is_the_servers_fault(name, at_fault):
    case = ("How many trips cost over 110 in spring?", "4", [search(TRIPS[:5], **{name: "2025-06"})])
    found = blamed(case, [search(TRIPS[:3], **{name: "2025-05"})], "2")
    assert (found.cause, found.at_fault) == ("wrong_arguments", at_fault)


def test_a_skipped_look_up_is_shown_with_the_dead_end_that_followed():
    found = blamed(COUNT, [trips(who="Ana")], "0")
    assert (found.cause, found.at_fault) == ("tool_not_called", "server")
    assert found.reason.endswith('trips {"who": "Ana"} gave: No results')
    assert found.fix == "In the description of trips, say what `who` takes, and that people gives it."


def test_a_guess_among_candidates_is_blamed_on_the_call_that_tells_them_apart():
    leader = fixed("search", {"text": "leader"}, "Leader since May: P-1")
    everyone = fixed("trip", {"id": "T-5"}, "Guests: P-0, P-1")
    case = ("Who leads?", "Bo Lind", [leader, fixed("people", {"name": "P-1"}, "Bo Lind")])
    found = blamed(case, [everyone, fixed("people", {"name": "P-0"}, "Ana Silva")], "Ana Silva")
    assert (found.cause, found.at_fault, found.parting.step) == ("tool_not_called", "model", 1)


def test_trials_that_agree_on_another_count_did_not_miscount():
    case = ("How many trips were there?", "6", [])
    assert blamed(case, [trips()], "5", by=None).cause == "miscalculated"
    assert blamed(case, [trips()], "5", by=None, repeat=3).cause == "unknown"


@pytest.mark.parametrize(
    ("around", "goes_on"),
    [
        ({"more": True}, True),
        ({"paging": {"next": {"after": "bzox"}}}, True),
        ({"next": "https://example.com/trips?page=2"}, True),
        ({"total": 7, "page": 1}, True),
        ({"totalCount": 7}, True),
        ({"more": False, "paging": {"next": None}}, False),
        ({"total": 3, "page": 1}, False),
        ({"total": 700, "item_count": 3}, False),
        ({"next_review": "2026-01-01"}, False),
    ],
)
def test_the_fields_around_a_json_list_say_whether_it_goes_on(around, goes_on):
    [fetch] = fetches([made("trips", {}, json.dumps({"trips": TRIPS[:3]} | around))], SERVER)
    assert bool(fetch.page_left) == goes_on


def test_a_count_from_a_cut_result_is_no_miscount_though_a_trial_passed_with_it():
    cut = [fixed("trips", {}, as_table(TRIPS[:3], 0, 3), cut_characters=200)]
    assert blamed(("How many trips are there?", "7", cut), cut, "3", by="trial").cause == "cut_off"


def test_the_parting_shows_both_calls_and_the_reason_both_values():
    found = blamed(COUNT, [ANA, trips(who="P-0", state="done")], "2", by="trial")
    assert found.parting == (
        *("trial", 2),
        *('trips {"who": "P-0", "state": "done"}', 'trips {"who": "P-0", "state": "all"}'),
    )
    assert "`state` “done”, where the good path has `state` “all”" in found.reason


@pytest.mark.parametrize("detour", [[trips(state="Done")], [ANA], [trip(2)], [BY_CHANCE]])
def test_a_passing_trials_detour_is_not_asked_of_others(detour):
    prompt, expected, good = DONE
    for calls in (detour + good, good + detour):
        assert blamed((prompt, expected, calls), good, "4", by="trial").cause == "miscalculated"


def test_ids_that_differ_between_starts_are_no_wrong_arguments():
    def start(prefix, number):
        listed = fixed("trips", {}, f"- {prefix}5 Tour f\n- {prefix}0 Tour a")
        return [listed, fixed("trip", {"id": f"{prefix}{number}"}, f"City: {CITIES[number]}")]

    case = ("Where does Tour f go?", "Lisbon")
    assert blamed((*case, start("x", 5)), start("x", 0), "Porto").cause == "misread"
    assert blamed((*case, start("x", 5)), start("y", 0), "Porto").cause == "unknown"


def test_trials_that_agree_put_the_answer_in_doubt_unless_they_may_share_a_slip():
    wrongly = ("To which city is T-5?", "Madrid", [])
    found = blamed(wrongly, [trip(5)], "Lisbon", by=None, repeat=2)
    assert (found.cause, found.at_fault) == ("answer_doubtful", "question")
    assert blamed(wrongly, [trip(5)], "Lisbon", by=None).cause == "unknown"
    assert blamed(wrongly, [trip(5)], "Vienna", by=None, repeat=3).cause == "unknown"
    assert blamed(wrongly, [trip(1)], "Graz", by=None, repeat=2).cause == "answer_doubtful"
    latest = ("To which city was the latest trip?", "Ghent", [])
    assert blamed(latest, [trips(), trip(5)], "Lisbon", by=None, repeat=3).cause == "unknown"
    assert (
        blamed(latest, [trips(limit=6, state="all"), trip(5)], "Lisbon", by=None, repeat=3).cause
        == "page_not_fetched"
    )


def test_trials_that_all_left_a_filter_at_its_default_put_no_answer_in_doubt(monkeypatch):
    monkeypatch.setitem(SERVER.tool("trip").input_schema["properties"], "season", {"default": "winter"})
    assert (
        blamed(("To which city is T-5?", "Madrid", []), [trip(5)], "Lisbon", by=None, repeat=2).cause
        == "unknown"
    )


@pytest.mark.parametrize(
    ("expected", "same", "another"),
    [
        ("2025-09-12 09:30", "12 September 2025 at 9:30", "12 September 2025 at 10:30"),
        ("5 December", "December 5, 2025", "December 6, 2025"),
        ("2025-12-05", "5 Dec", "December 5, 2024"),
        ("19:15", "7:15 PM", "7:15 AM"),
        ("Mon 10:00-12:00", "Mondays, 10 am to 12 pm", "Tuesdays, 10 am to 12 pm"),
        ("v2.16.1", "2.16.1", "2.16.1-beta"),
        ("fix/ferry", "origin/fix/ferry", "hotfix/ferry"),
        ("job_board", "Job board", "job"),
        ("B", "b.", "B+"),
    ],
)
def test_another_spelling_differs_in_form_and_another_value_does_not(expected, same, another):
    read = [fixed("trip", {"id": "T-5"}, f"Value: {expected}")]
    case = ("What is its value?", expected, read)
    assert blamed(case, read, same).cause == "format"
    assert blamed(case, read, another).cause != "format"


def test_what_may_be_the_answer_in_other_words_is_no_misreading():
    read = [fixed("trip", {"id": "T-5"}, "Country: DE\nNext: AT")]
    case = ("In which country is T-5?", "DE", read)
    assert [blamed(case, read, answer).cause for answer in ("AT", "Germany")] == ["misread", "unknown"]


def test_a_look_up_is_not_asked_of_a_trial_that_got_there_without_it():
    case = ("To which city was Ana's last trip?", "Bilbao", [ANA, trips(who="P-0"), trip(4)])
    assert blamed(case, [trips(who="P-0"), trip(2)], "Bergen").cause == "misread"
    assert blamed(case, [trips(), trip(5)], "Lisbon").cause == "tool_not_called"


def test_a_passing_trials_first_try_is_no_part_of_its_path():
    tries = [trips(state="Done"), trips(state="done", limit=2), trips(state="all")]
    path = trace("trial", question(expected="5"), [each(as_table) for each in tries], SERVER)
    assert [waypoint.arguments for waypoint in path.waypoints] == [{"state": "all"}]


def test_a_sentence_that_holds_the_answer_is_data_however_it_sounds():
    read = [fixed("trip", {"id": "T-5"}, "The ferry to Lisbon timed out at Porto.")]
    assert blamed(("Where does T-5 go?", "Lisbon", read), read, "Porto").cause == "misread"


def test_a_page_is_missed_though_the_id_that_leads_on_stands_on_the_first_too():
    def page(start):
        return fixed("trips", {"offset": start}, json.dumps(TRIPS[start : start + 4]))

    def person(id_, city):
        return fixed("people", {"name": id_}, f"Home: {city}")

    case = (
        "Where does the booker of the dearest trip live?",
        "Ghent",
        [page(0), page(4), person("P-0", "Ghent")],
    )
    assert blamed(case, [page(0), person("P-1", "Tartu")], "Tartu").cause == "page_not_fetched"


def test_a_default_that_selects_other_rows_is_a_wrong_argument():
    case = ("What is the title of the trip that fell through?", "Tour g", [trips(state="dropped")])
    found = blamed(case, [trips()], "NOT_FOUND")
    assert (found.cause, found.at_fault) == ("wrong_arguments", "server")


def test_a_field_that_every_trial_takes_for_the_answer_points_at_its_description():
    assert blamed(FREE, [trip(5)], "45", repeat=2).at_fault == "server"


def test_a_doubt_explains_other_calls_but_no_obstacle_of_the_servers():
    assert blamed(DONE, [trips()], "6", doubt="Planned may count.").cause == "answer_doubtful"
    assert blamed(COUNT, [ANA, trips(who="P-0")], "3", doubt="Dropped may count.").cause == "answer_doubtful"
    assert blamed(DONE, [trips(state="Done")], "0", doubt="Planned may count.").cause == "empty_result"


def test_with_no_fix_the_models_feedback_is_shown():
    feedback = "trip: nothing unclear. trips has no total. And trips has no total!"
    found = blamed(DONE, [trips(state="done")], "4", feedback=feedback)
    assert (found.fix, found.feedback) == (None, "trips has no total.")


def test_a_path_stays_small_and_then_claims_less():
    calls = [made("trip", {"id": n}, json.dumps([f"row {n} {k}" for k in range(90)])) for n in range(60)]
    path = trace("proof", question(), calls, SERVER)
    assert (len(path.waypoints), path.is_whole) == (MOST_WAYPOINTS, False)
    assert len(json.dumps(path)) < 2000
    good = [lambda _, each=each: each for each in calls[:14]]
    assert blamed(("How many?", "1260", good), good[:MOST_WAYPOINTS], "1080").cause == "unknown"


def test_a_tool_that_only_checks_a_premise_is_not_needed():
    steps = (
        Call(tool="people", name="who"),
        Assume(expression="who"),
        Call(tool="trips", name="listed"),
        Let(name="last", expression="listed[-1]"),
        Call(tool="trip", name="one", computed={"id": "last.id"}),
    )
    assert tools_needed(Proof(steps=steps, derive="one.city")) == ("trips", "trip")


@pytest.mark.parametrize(
    ("more", "last"),
    [
        ("Page 1 of 3", "Page 3 of 3"),
        ("Showing 1-20 of 57", "Showing 41-57 of 57"),
        ('{"has_more": true}', '{"has_more": false}'),
        ("**has_more:** True", "has_more: no"),
        ("next_cursor: abc", "next_cursor: null"),
        ('{"nextPageToken": "p2"}', '{"nextPageToken": ""}'),
        ('{"meta": {"page": 1, "lastPage": 3}}', '{"meta": {"page": 3, "lastPage": 3}}'),
        ("...and 8 more (start=24)", "Ana, Bo and 8 more"),
        ("More results are available.", "No more results available."),
    ],
)
def test_a_further_page_is_seen_in_text_and_in_json(more, last):
    assert says_more(more)
    assert not says_more(last)
