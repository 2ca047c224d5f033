import base64

import pytest

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.credentials import hide_in_url, hide_named, is_secret_name


def test_a_secret_is_hidden_in_the_spellings_that_a_server_might_echo():
    secrets.hide('p@ss "word"')
    echoes = [
        'p@ss "word"',
        r"p@ss \"word\"",
        "p%40ss%20%22word%22",
        base64.b64encode(b'p@ss "word"').decode(),
    ]
    assert secrets.redact_data({"echoes": echoes}) == {"echoes": ["[redacted]"] * 4}


def test_only_secret_headers_are_hidden_and_short_tokens_corrupt_nothing():
    hide_named({"Authorization": "Bearer x", "X-Api-Key": "k-123456", "X-Team": "search"})
    assert secrets.redact("Bearer x, k-123456, search, six") == "Bearer [redacted], [redacted], search, six"


@pytest.mark.parametrize(
    "name", ["GITHUB_TOKEN", "apiKey", "Cookie", "DB_PASSWORD", "GH_PAT", "Proxy-Authorization"]
)
def test_secret_names(name):
    assert is_secret_name(name)


@pytest.mark.parametrize("name", ["AUTHOR", "PATH", "KEYBOARD", "X-Team", "MONKEY"])
def test_innocent_names(name):
    assert not is_secret_name(name)


def test_the_secrets_in_a_url():
    hide_in_url("https://me:hunter%232@host.test/mcp?api_key=abc123&team=search")
    assert secrets.redact("hunter#2 abc123 search") == "[redacted] [redacted] search"


RANDOM = "q8Zr2LmX0vB7nK4tYw9Pd3Hs"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X-Custom", RANDOM),
        ("Cookie", f"theme=darkest; sid={RANDOM}"),
        ("Authorization", f"ApiKey {RANDOM}"),
        ("UPSTREAM", f"https://host.test/?code={RANDOM}"),
        ("UPSTREAM", f"https://{RANDOM}@host.test/"),
    ],
)
def test_a_generated_key_is_hidden_whatever_it_is_called(name, value):
    hide_named({name: value})
    assert secrets.redact(f"{RANDOM} darkest") == "[redacted] darkest"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X-Workspace-Id", RANDOM),
        ("projectId", RANDOM),
        ("X-Tenant", "123e4567-e89b-12d3-a456-42661417400a"),
        ("DATA", f"/tmp/{RANDOM}"),
        ("MODEL", "claude-sonnet-4-5-20250929"),
        ("DATABASE", "CustomerAccounts_202401150930"),
    ],
)
def test_ids_paths_and_names_stay_readable(name, value):
    hide_named({name: value})
    assert secrets.redact(value) == value
