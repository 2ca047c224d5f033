import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_qa_eval.models.tool_schemas import accepted_names, name_problems

ACCEPTED = re.compile(r"[a-zA-Z0-9_-]{1,64}")
CLOSE = st.text("a._/é\n", max_size=3)
NAMES = CLOSE | CLOSE.map(lambda end: "x" * 63 + end) | st.text(max_size=130)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(NAMES, max_size=20))
def test_any_names_map_to_distinct_accepted_ones(names):
    names += list(accepted_names(names).values())[
        :3
    ]  # A server may already use the name that we would choose.
    mapped = accepted_names(names)
    assert set(mapped) == set(names)
    assert len(set(mapped.values())) == len(mapped)
    assert all(ACCEPTED.fullmatch(shown) for shown in mapped.values())
    assert all(
        (mapped[name] == name) == bool(ACCEPTED.fullmatch(name)) != bool(name_problems(name))
        for name in names
    )
    assert accepted_names(reversed(names)) == mapped


@pytest.mark.parametrize(
    ("name", "problems"),
    [
        ("a-b_1", []),
        ("", ["is empty"]),
        ("a.b/c.", ["contains '.', '/'"]),
        ("x" * 65, ["has 65 characters, and the limit is 64"]),
    ],
)
def test_says_what_is_wrong_with_a_name(name, problems):
    assert name_problems(name) == problems
