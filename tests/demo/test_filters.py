from datetime import UTC, datetime

import cel
import pytest

from mcp_qa_eval.demo.memos.filters import evaluate, parse

NAMES = {"text": "Git tips", "tags": ["a", "bc"], "yes": True, "time": datetime(2026, 3, 4, 5, 6, 7, 0, UTC)}


@pytest.mark.parametrize(
    "expression",
    [
        "[yes || yes && false, !yes == false, !(yes && false), yes != null, yes || 1 / 0 == 1]",
        "[1 + 2 * 3, 7 - 2 - 1, -7 / 2, -7 % 2, 1.5 * 2.0, 1.0 / 4.0, 1 < 1.5, 2 <= 2, 'b' > 'a', 1 >= 2]",
        "[yes ? 1 : 2, !yes ? 1 : yes ? 2 : 3]",
        r"""['it\'s', "a\"b", '\u00e9\n', r'\d', '', 'a' + "&&"]""",
        "['a' in tags, 'b' in tags, text in ['Git tips',], tags[1], tags + ['d'], tags == [], size(tags)]",
        "[text.size(), text.startsWith('git'), text.endsWith('ps'), text.contains('t t')]",
        r"[text.matches('(?i)^git'), text.matches('\\d'), text.matches('tip')]",
        "[tags.all(t, size(t) == 1), tags.exists(t, t == 'a'), tags.exists_one(t, t != '')]",
        "tags.filter(t, tags.exists(u, u > t)).map(text, text + '!')",
        "[time - duration('1h30m'), time + duration('-1.5s'), duration('5ms') < duration('5m')]",
        "[time > timestamp('2026-03-04T06:00:00+02:00'), time - timestamp('2026-03-01T00:00:00Z')]",
        "[time.getFullYear(), time.getMonth(), time.getDate(), time.getDayOfMonth(), time.getDayOfYear()]",
        "[time.getDayOfWeek(), time.getHours(), time.getMinutes(), time.getSeconds()]",
        "[duration('150m').getHours(), duration('2h').getMinutes(), duration('2m').getSeconds()]",
        "[int('12'), int(2.9), double(2), string(3), string(time)]",
    ],
)
def test_a_value_is_the_same_as_a_cel_librarys(expression):
    assert evaluate(parse(expression), NAMES) == cel.evaluate(expression, NAMES)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("text = 'a'", "Syntax error at '='"),
        ("yes AND yes", "Syntax error at 'AND'"),
        ("text == 'a", "Syntax error"),
        ("size(tags", "Syntax error at the end"),
        ("text && yes", "true or false"),
        ("'Git' in text", "No such overload"),
        ("text.lower()", "No such overload"),
        ("text.exists(t, yes)", "needs a list"),
        ("duration('2d')", "such as '48h'"),
        ("timestamp('2026-01-01')", "not a time such as"),
    ],
)
def test_what_a_cel_library_refuses_is_refused(expression, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        evaluate(parse(expression), NAMES)
    with pytest.raises((ValueError, TypeError, RuntimeError)):
        cel.evaluate(expression, NAMES)
