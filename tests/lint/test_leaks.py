import pytest

from mcp_qa_eval.core.credentials import hide_credentials_in
from mcp_qa_eval.lint.probes import leaks


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ('{"error": "File \\"db.py\\", line 4"}', "leaked-stack-trace"),
        ("TypeError: x\n    at load (dist/index.js:10:5)", "leaked-stack-trace"),
        ("panic: nil\n\ngoroutine 7 [running]:", "leaked-stack-trace"),
        ("at com.shop.Db.load(Db.java:41)", "leaked-stack-trace"),
        ("ENOENT: open '/Users/ann/notes/a.md'", "leaked-path"),
        ("Cannot load file:///app/data.json", "leaked-path"),
        (r"Cannot open C:\Users\ann\a.db", "leaked-path"),
        ("Upstream refused Bearer abcd1234efgh5678ijkl", "leaked-token"),
        ("No route to postgres://shop:hunter22@db/shop", "leaked-token"),
        ("GET /api/v1/users/7 gave 404", None),
        ("See https://docs.invalid/app/errors#/home/x", None),
        ("Invalid value at /properties/limit, at 10:30:00", None),
        ("Send a Bearer authentication-token-header", None),
    ],
)
def test_what_an_error_gives_away(text, rule):
    hide_credentials_in(text)
    assert list(leaks(text)) == ([rule] if rule else [])
