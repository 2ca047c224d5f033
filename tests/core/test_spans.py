import json

import pytest

from mcp_qa_eval.core.spans import answer_spans


@pytest.mark.parametrize(
    ("expected", "text", "found"),
    [
        ("Lisbon", "lisbon, LISBON, Lisbonese", ["lisbon", "LISBON"]),
        ("2", "2, 12, 2.5, 0.2, 2,000, 2024-01-2, v2, [2,3]", ["2", "2"]),
        ("2024-01-02", '"2024-01-02T10:00:00Z"', ["2024-01-02"]),
        ("two words", json.dumps("a\ntwo\nwords"), [r"two\nwords"]),
        ("Café 🎉", json.dumps("café 🎉"), [r"caf\u00e9 \ud83c\udf89"]),
        ("a/b & c", r"a\/b \u0026 c", [r"a\/b \u0026 c"]),
        (r"C:\new (1)", json.dumps(r"C:\new (1)"), [r"C:\\new (1)"]),
        ("東京", "明日は東京へ", ["東京"]),
        ("a.c", "abc", []),
        (" ", "a b", []),
    ],
)
def test_spans_cover_the_answer_as_the_text_spells_it(expected, text, found):
    assert [text[start:end] for start, end in answer_spans(expected, text)] == found
