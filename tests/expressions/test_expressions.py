import pytest

from mcp_qa_eval.expressions import functions, interpreter, patterns
from mcp_qa_eval.expressions.functions import as_text, preview
from mcp_qa_eval.expressions.interpreter import compile_expression, evaluate
from mcp_qa_eval.expressions.patterns import ExpressionError, search

DATA = {
    "memos": [
        {"name": "memos/a", "by": "ann", "text": "See Oslo in 2024\nSee Rome"},
        {"name": "memos/b", "by": "bob", "text": " Hi "},
        {"name": "memos/c", "by": "bob", "text": '{"n": 1}'},
    ],
    "me": {"name": "bob"},
}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("memos[].id(name)", ["a", "b", "c"]),
        ("distinct(memos[].by)", ["ann", "bob"]),
        ('length(distinct(`[1, 1.0, true, {"a": 1, "b": 2}, {"b": 2, "a": 1}]`))', 3),
        (r"capture(memos[0].text, 'See (\w+)')", "Oslo"),
        (r"capture(memos[0].text, '\d+')", "2024"),
        ("capture(memos[0].text, 'Bern')", None),
        (r"capture_all(memos[0].text, 'See (\w+)')", ["Oslo", "Rome"]),
        ("memos[?matches(text, '(?i)oslo')].by", ["ann"]),
        ("[lower('A'), upper('a'), trim(memos[1].text)]", ["a", "A", "Hi"]),
        ("split('a,b', ',')", ["a", "b"]),
        ("lines(memos[0].text)[1]", "See Rome"),
        ("count_by(memos, &by)", [{"key": "bob", "count": 2}, {"key": "ann", "count": 1}]),
        ("group_by(memos, &by)[1].[key, items[].id(name)]", ["bob", ["b", "c"]]),
        ("where(memos, &by, me.name)[].id(name)", ["b", "c"]),
        ("zip(`[1, 2]`, `[3, 4]`)", [[1, 3], [2, 4]]),
        ("from_json(memos[2].text).n", 1),
        (
            "[add(`0.1`, `0.2`), subtract(`3`, `1`), multiply(`1.1`, `3`), divide(`1`, `4`)]",
            [0.3, 2, 3.3, 0.25],
        ),
        ("sum(`[0.1, 0.2]`)", 0.3),
        ("[round(`2.5`, `0`), round(`2.675`, `2`)]", [3, 2.68]),
        ("if(absent, length(absent), 'none')", "none"),
        ("if(`0`, 'zero is true', '')", "zero is true"),
    ],
)
def test_functions(text, value):
    assert evaluate(text, DATA) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "empty"),
        ("lenght(a)", "Did you mean length?"),
        ("a[?unique(b)]", "Did you mean distinct?"),
        ("capture(a)", "takes 2 arguments, not 1"),
        ("if(a, b)", "takes 3 arguments"),
        ("sort_by(a, b)", "must start with &"),
        ("length(&a)", "must not start with &"),
        ("length(a) == 1", "between backticks: `1`"),
        ("a[?pinned == true]", "between backticks: `true`"),
        ("a = b", "Compare with =="),
        ("a + b", "add()"),
        ("a[?b == 'c]", "quote left open"),
        ("a[?b", "ends too early"),
        ("(" * 4000 + "a" + ")" * 4000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_found_without_data(text, message):
    with pytest.raises(ExpressionError) as caught:
        compile_expression(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("length(me.friends)", "but got null"),
        ("memoz[0]", "Nothing is named memoz. Did you mean memos?"),
        ("memos[?by == me.name]", "write $me"),
        ("divide(`1`, `0`)", "0 to divide by"),
        ("zip(memos, `[]`)", "3 and 0 items"),
        ("from_json('{')", "not JSON"),
        ("me.name < `1`", "do not go together"),
        ("capture('a', '(')", "not valid"),
        ("round(`1`, `1e30`)", "out of range"),
        ("[&me]", "&"),
        ('memos[?by == "ann"]', "single quotes: 'ann'"),
        ('memos[?contains(by, "ann")]', "single quotes: 'ann'"),
        ("length(memos) == '3'", "Write `3`"),
        ("'true' != contains('ab', 'a')", "Write `true`"),
    ],
)
def test_a_mistake_is_found_with_data(text, message):
    with pytest.raises(ExpressionError) as caught:
        evaluate(text, DATA, strict=True)
    assert message in str(caught.value)


def test_quoted_fields_and_digits_in_text_still_compare():
    assert evaluate("""@."a-b" == '3' && '3' == @."a-b" && n != '4'""", {"a-b": "3", "n": 3}) is True


def test_an_unknown_name_is_null_unless_strict():
    assert evaluate("memoz", DATA) is None


@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("'x'", "[@, @]"),
        ("'x'", "{a: @, b: @}"),
        ("['x']", "[@, @][]"),
        ("'x'", "join('', [@, @])"),
        ("'xx'", "join(@, split(@, ''))"),
        ("'\"'", "to_string([@])"),
        ("`7`", "multiply(@, @)"),
    ],
)
def test_doubling_ends(start, step, monkeypatch):
    monkeypatch.setattr(functions, "MAX_SIZE", 100_000)
    with pytest.raises(ExpressionError, match=r"builds over|out of range"):
        evaluate(" | ".join([start, *[step] * 60]), {})


def test_slow_work_ends(monkeypatch):
    monkeypatch.setattr(interpreter, "SECONDS", 0.02)
    with pytest.raises(ExpressionError, match="took over"):
        evaluate("[*][*][*][?@ == `1`]", [[[[0] * 30] * 30] * 30] * 30)


def test_a_backtracking_regex_ends(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.02)
    with pytest.raises(ExpressionError, match="took over"):
        search(r"(a|aa)+$", "a" * 80 + "b")


@pytest.mark.parametrize("pattern", ["a{999999999}", "((a{999}){999}){999}", "(" * 40 + "a" + ")+" * 40])
def test_a_regex_too_large_to_compile_is_refused(pattern):
    with pytest.raises(ExpressionError, match="too much"):
        search(pattern, "a")


def test_search():
    assert search("b", "abc")
    assert not search("b", "abc", full=True)
    assert search("ABC", "abc", full=True, ignore_case=True)
    assert search(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", "123e4567-e89b-12d3-a456-426614174000")


@pytest.mark.parametrize(
    ("value", "text"),
    [(3.0, "3"), (1e-7, "0.0000001"), (True, "true"), (["a", 2], "a, 2"), ({"é": [1]}, '{"é": [1]}')],
)
def test_as_text(value, text):
    assert as_text(value) == text


def test_a_glimpse_shows_the_shape_of_large_data():
    assert preview({"rows": [{"n": 1}] * 10_000}) == "{rows: [{n: 1}, {n: 1}, … 9998 more]}"
