"""One transcript, and whose fault it is under different descriptions."""

import pytest

from mcp_qa_eval.core.tools import Server
from tests.analysis.test_good_path import (
    ANA,
    COUNT,
    DONE,
    FREE,
    NOTE,
    SERVER,
    TRIPS,
    blamed,
    fixed,
    search,
    trip,
    trips,
)


def describing(name, description="", **arguments):
    def described(tool):
        declared = {
            key: {"description": each} if isinstance(each, str) else each for key, each in arguments.items()
        }
        schema = {"properties": tool.input_schema["properties"] | declared}
        return tool.but(description=description, input_schema=schema)

    return Server(tools=tuple(described(tool) if tool.name == name else tool for tool in SERVER.tools))


def verdict(*arguments, **options):
    found = blamed(*arguments, **options)
    return f"{found.cause} {found.at_fault}"


@pytest.mark.parametrize(
    ("summary", "state", "at_fault"),
    [
        ("List trips.", "The state.", "server"),
        ("List trips.", "Leave it empty for every trip, dropped ones included.", "server"),
        ("List trips.", "done, dropped or all. Default: all.", "server"),
        ("List all trips.", {"default": "live"}, "server"),
        ("List trips.", {"default": "live"}, "model"),
        ("List trips.", "live (default), dropped or all.", "model"),
        ("List trips.", "Left empty, it lists all but the dropped trips.", "model"),
        ("List trips. Dropped ones are hidden unless state is all.", "", "model"),
    ],
)
def test_a_default_that_hides_rows_is_the_models_fault_if_it_was_told(summary, state, at_fault):
    server = describing("trips", summary, state=state)
    assert verdict(COUNT, [ANA, trips(who="P-0")], "3", server=server) == f"wrong_arguments {at_fault}"


@pytest.mark.parametrize(
    ("said", "at_fault"),
    [("The end.", "server"), ("The last day, inclusive.", "server"), ("The end, exclusive.", "model")],
)
@pytest.mark.parametrize(("made", "good"), [("2025-03-31", "2025-04-01"), (2024, 2025)])
def test_a_bound_that_is_one_off_is_the_models_fault_if_it_was_told(said, at_fault, made, good):
    case = ("How many trips were there?", "5", [search(TRIPS[:5], until=good)])
    found = verdict(case, [search(TRIPS[:4], until=made)], "4", server=describing("search", until=said))
    assert found == f"wrong_arguments {at_fault}"


@pytest.mark.parametrize(
    ("said", "at_fault"),
    [("done, planned or all.", "model"), ("done gives every trip that was not dropped.", "server")],
)
def test_a_value_that_is_said_to_give_everything_is_the_servers_fault(said, at_fault):
    case = ("How many trips were not dropped?", "6", [trips()])
    found = verdict(case, [trips(state="done")], "5", server=describing("trips", state=said))
    assert found == f"wrong_arguments {at_fault}"


@pytest.mark.parametrize(
    ("said", "at_fault"),
    [
        ("List trips.", "model"),
        ("List trips. Cost is the price with the ferry.", "server"),
        ("List trips. Cost is the price before the ferry, which `trip` gives.", "model"),
    ],
)
def test_a_skipped_tool_is_the_servers_fault_if_another_claimed_to_have_the_answer(said, at_fault):
    ferry = fixed("trip", {"id": "T-6"}, "Cost: 202\nFerry: 35")
    case = ("What is the price of the dropped trip with its ferry?", "237", [trips(state="dropped"), ferry])
    found = blamed(case, case[2][:1], "202", server=describing("trips", said))
    assert (found.cause, found.at_fault) == ("tool_not_called", at_fault)
    assert ("Cost is the price" in found.reason) == (at_fault == "server")


@pytest.mark.parametrize(
    ("said", "at_fault"),
    [
        ("Get a trip.", "unknown"),
        ("Get a trip. Beds is how many are still free.", "server"),
        ("Get a trip. Beds minus Taken are free.", "model"),
    ],
)
def test_a_field_taken_as_it_stood_is_the_servers_fault_if_it_was_described_so(said, at_fault):
    assert verdict(FREE, [trip(5)], "45", server=describing("trip", said)) == f"miscalculated {at_fault}"


@pytest.mark.parametrize("by", ["proof", "trial", None])
def test_a_name_for_an_id_is_a_skipped_look_up_where_the_description_names_the_tool(by):
    found = blamed(
        COUNT, [trips(who="Ana")], "0", by=by, server=describing("trips", who="An id from `people`.")
    )
    assert (found.cause, found.at_fault) == ("tool_not_called", "model")
    assert "people" in found.fix


@pytest.mark.parametrize(
    ("state", "sent", "at_fault"),
    [
        ("", "over", "unknown"),
        ("done or planned.", "over", "model"),
        ("", "Done", "server"),
        ({"enum": ["done", "lost"]}, "lost", "model"),
    ],
)
def test_an_empty_result_is_the_servers_fault_if_the_try_was_fair(state, sent, at_fault):
    found = verdict(DONE, [trips(state=sent)], "0", server=describing("trips", state=state))
    assert found == f"empty_result {at_fault}"


@pytest.mark.parametrize(
    ("said", "at_fault"), [("", "server"), ("Give the whole note, not a preview.", "model")]
)
def test_a_preview_is_the_models_fault_if_it_was_told_how_to_get_the_rest(said, at_fault):
    case = ("What must T-5 bring?", "a tent", [fixed("trip", {"id": "T-5", "full": True}, NOTE)])
    preview = [fixed("trip", {"id": "T-5"}, NOTE[:30] + "…")]
    assert verdict(case, preview, "NOT_FOUND", server=describing("trip", full=said)) == f"cut_off {at_fault}"
