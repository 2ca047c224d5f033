import pytest

from mcp_qa_eval.expressions.interpreter import evaluate, names_in
from mcp_qa_eval.expressions.patterns import ExpressionError

ROWS = [{"ID": "1", "Name": "Ana"}, {"ID": "2", "Name": "Bo"}]


def of(expression, text):
    """The same, whether or not the text is wrapped."""
    plain, wrapped = (evaluate(expression, {"t": each}, strict=True) for each in (text, {"result": text}))
    assert plain == wrapped
    return plain


@pytest.mark.parametrize(
    "text",
    [
        "| ID | Name |\n|---|---|\n| 1 | Ana |\n| 2 | Bo |",
        "# People\r\n\r\n|ID|Name|\r\n|:-|-:|\r\n|1|Ana|\r\n|2|Bo|\r\n\r\nShowing 1-2 of 2",
        "ID | Name\n--- | ---\n1 | Ana\n2 | Bo\nThat is all.",
        "  | **ID** | `Name` |\n  | --- | --- |\n  | `1` | **Ana** |\n  | 2 | *Bo* |",
        "| ID | Name |\n|---|---|\n| 1 | Ana |\n| ID | Name |\n|---|---|\n| 2 | Bo |",
        "| ID | Name |\n|-|-|\n| 1 | Ana |\nPage 1 of 2\n# People\n| ID | Name |\n|-|-|\n| 2 | Bo |",
        "| ID | Name |\n|---|---|\n| 1 | Ana |\n\nPage 1 | of 2\n| 2 | Bo |",
    ],
)
def test_a_table_reads_the_same_however_it_is_written(text):
    assert of("table(t)", text) == ROWS


def test_a_table_keeps_odd_rows():
    text = "| A | A | B |\n|---|---|---|\n| a \\| b | __init__ | |\n| - | - | - |\n| short |"
    assert of("table(t)", text) == [
        {"A": "a | b", "A 2": "__init__", "B": ""},
        {"A": "-", "A 2": "-", "B": "-"},
        {"A": "short", "A 2": "", "B": ""},
    ]


def test_each_table_has_its_own_columns():
    text = "| A |\n|---|\n| 1 |\n\n| B | C |\n|---|---|\n| 2 | 3 |"
    assert of("table(t)", text) == [{"A": "1"}, {"B": "2", "C": "3"}]


@pytest.mark.parametrize("text", ["No results", "", "a | b\nc | d", "| A | B |\n|---|---|"])
def test_a_text_with_no_rows_is_an_empty_table(text):
    assert of("table(t)", text) == []


@pytest.mark.parametrize(
    "line",
    [
        "Ship to: Brno",
        "**Ship to:** Brno",
        "- **Ship to**: Brno",
        "* Ship To:Brno  ",
        "  3. __Ship to__: **Brno**",
        "> `Ship to`: `Brno`",
        "### Ship to: Brno",
        "- **Ship to: Brno**",
        "📦 Ship to: Brno",
        "| Ship to | Brno |",
        "| Field | Value |\n|---|---|\n| **Ship to:** | Brno |",
        "**Status:** open | **Ship to:** Brno | **Total:** 5",
    ],
)
def test_a_field_is_found_however_it_is_dressed(line):
    assert of("field(t, 'Ship to')", f"# Order\nDo not ship to: Graz\n{line}\nShip to: Oslo") == "Brno"


def test_a_field_keeps_its_whole_value():
    text = "Total (net): 5\nTotal: 6\nSeen: 10:30 | late\nNote:\nNext: x"
    assert of("[field(t, 'Total'), field(t, 'Total (net)'), field(t, 'Seen'), field(t, 'Note')]", text) == [
        *("6", "5", "10:30 | late", "")
    ]


def test_a_missing_field_is_null_and_a_column_is_no_field():
    assert of("field(t, 'ID')", "| ID | Name |\n|---|---|\n| 1 | Ana |\nValid: yes") is None


def test_sections():
    text = "Before\n# One #\n\nfirst\n```\n# code\n```\n## **C#**\n#tag\n### Empty"
    assert of("sections(t)", text) == [
        {"title": "One", "text": "first\n```\n# code\n```"},
        {"title": "C#", "text": "#tag"},
        {"title": "Empty", "text": ""},
    ]
    assert of("sections(t)", "One\n===\nfirst\n---\n\nTwo\n====\n\nours\nand\n=======\ntheirs") == [
        {"title": "One", "text": "first\n---"},
        {"title": "Two", "text": "ours\nand\n=======\ntheirs"},
    ]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *(("$1,234.50", 1234.5), ("197 pages", 197), ("-$5.25", -5.25), ("$-5", -5), ("−3 °C", -3)),
        *(("C-04", 4), ("12%", 12), (".5", 0.5), ("No.5", 5), ("It is 7.", 7), ("0", 0), ("1e3", 1000)),
        *(("1\xa0234 kr", 1234), ("120 units, 44 reserved", 120), ("3, 4", 3), ("5 eggs", 5)),
        *(("CHF 1’234.50", 1234.5), ("-€ 4", -4), ("2024 100 days", 2024)),
    ],
)
def test_number(text, number):
    assert of("number(t)", text) == number


@pytest.mark.parametrize("text", ["", "none", "n/a", "1.234,50 €", "1,5", "0,125", "1.2.3", "1 234", None])
def test_no_number_is_an_error(text):
    with pytest.raises(ExpressionError, match="number"):
        evaluate("number(t)", {"t": text})


@pytest.mark.parametrize(
    ("function", "text", "following"),
    [
        ("next_offset", "Showing 1-20 of 57", 20),
        ("next_offset", "Showing **1,001–1,020** of **2,000**", 1020),
        ("next_offset", "Showing 41 to 57 of 57", None),
        ("next_offset", "Showing 7 of 7", None),
        ("next_page", "Page 1 of 3", 2),
        ("next_page", "page 3/3", None),
        ("next_page", "No results", None),
    ],
)
def test_what_follows_a_page(function, text, following):
    assert of(f"{function}(t)", text) == following


@pytest.mark.parametrize(
    ("function", "text"),
    [
        ("next_offset", "Showing 20 of 57"),
        ("next_offset", "Page 1 of 3"),
        ("next_page", "Showing 1-20 of 57"),
    ],
)
def test_a_count_in_another_form_is_not_taken_for_the_last_page(function, text):
    with pytest.raises(ExpressionError, match="there is more"):
        of(f"{function}(t)", text)


def test_a_row_of_dashes_is_a_row():
    assert of("table(t)[].A", "A | B\n--- | ---\n1 | 2\n-- | --") == ["1", "--"]


def test_the_other_text_functions_take_a_wrapper_too():
    expression = "[trim(t), lines(t)[1], capture(t, 'b(.)'), contains(t, 'bc'), upper(t), matches(t, 'x')]"
    assert of(expression, " a\nbc") == ["a\nbc", "bc", "c", True, " A\nBC", False]


def test_a_record_is_no_wrapper():
    assert evaluate("length(t)", {"t": {"result": "four"}}) == 1
    with pytest.raises(ExpressionError, match="needs string"):
        evaluate("table(t)", {"t": {"a": "x", "b": "y"}})


def test_a_filter_reaches_a_named_value():
    names = {"who": {"card": 2}, "loans": [{"card": 1, "who": "x"}, {"card": 2, "$ref": "$who"}]}
    assert evaluate('loans[?card == $who.card]."$ref"', names, strict=True) == ["$who"]
    assert evaluate("length(loans[?@.\"$ref\" == '$who'])", names, strict=True) == 1
    assert evaluate("map(&add(card, $who.card), loans)", names, strict=True) == [3, 4]
    assert names_in("a[?b == $c]") == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("rows[?ID == $whom]", "Nothing is named whom. Did you mean who"),
        ("rows[?ID == who]", r"write \$who"),
        ("rows[?ID == `1`]", "Write '1', or use number"),
        ("rows[?ID > `1`]", "use number"),
        ("rows $who", r"from \$who on"),
    ],
)
def test_a_slip_is_explained(expression, message):
    with pytest.raises(ExpressionError, match=message):
        evaluate(expression, {"who": "1", "rows": ROWS}, strict=True)
