"""What can be told of a pinned answer before any model is asked."""

import re
from typing import Any

from mcp_qa_eval.checks.matchers import as_boolean, as_number
from mcp_qa_eval.core.case import Match
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.expressions import ExpressionError, search
from mcp_qa_eval.suite.tree import Mistake

_OPTIONS = {"tolerance": "number", "separator": "list", "accept": "one-of"}
_CUES = (
    r"(?:depends|dynamic|var(?:y|ies)|placeholder|todo|tbd|fill|replace|insert|your|"
    r"expected|answer|actual|to\ be)"
)
# Narrow on purpose: NOT_IMPLEMENTED, [], __init__ and a status named Todo are real answers.
_PLACEHOLDER = re.compile(
    rf"""
      (?: TODO(?:\s*[:(-].*|_[A-Z_]+)? | TBD\b.* | FIXME\b.* | XXX+ | \?{{2,}} | \.\.\. | …
        | _*(?:REPLACE|FILL|CHANGE)_?(?:ME|WITH|IN|THIS|AFTER|ONCE)(?:[_\s].*)?
        | _*(?:PLACEHOLDER|TO_BE_(?:FILLED|DETERMINED|VERIFIED)|(?:YOUR_[A-Z_]+|ANSWER|VALUE)_HERE
            |(?:YOUR|EXPECTED)_(?:ANSWER|VALUE|RESULT))(?:[_\s:].*)?
        | __(?:[A-Z]+_)*(?:VERIFY|FILL|REPLACE|TODO|TBD|PENDING|PLACEHOLDER)(?:_[A-Z]+)*__ )
    | (?i: (?:\[|<|\(|\{{+)\s*{_CUES}(?![a-z,])[^"]*(?:\]|>|\)|\}})
        | [\[<(][^"\[\]<>()]*\b(?:depends\ on|will\ vary|varies|goes\ here)\b[^"]*[\]>)]
        | (?:(?:the\ |this\ )?(?:answer|result|value)s?\ |it\ |(?:variable|dynamic|varies)\W+)?
          (?:depends\ on|(?:will|may)\ (?:vary|depend)|var(?:y|ies)\ (?:by|with|per|based|depending))\b.*
        | to\ be\ (?:determined|filled|verified)\b.* )
    """,
    re.VERBOSE | re.DOTALL,
)
_RUBRIC = re.compile(r"(?:Requires|Should|Must|Use|The (?:agent|model|response|answer|reply)) [a-z]")


def why_unscorable(answer: str) -> str | None:
    if not answer:
        return "its answer is empty"
    if len(answer) < 1000 and _PLACEHOLDER.fullmatch(answer):
        return f'its answer is a placeholder: "{shorten(answer, 50)}"'
    return None


def is_prose(answer: str) -> bool:
    words = len(answer.split(maxsplit=7))
    return words >= 7 or (words >= 4 and _RUBRIC.match(answer) is not None)


def regex_fault(pattern: str) -> str | None:
    try:
        search(pattern, "")
    except ExpressionError as error:
        return str(error)
    return None


def match_of(given: dict[str, Any], line: int) -> Match | None:
    """An option implies its matcher: a tolerance means a number."""
    options = [option for option in _OPTIONS if option in given]
    kind: Any = given.get("match") or (_OPTIONS[options[0]] if options else None)
    if kind is None:
        return None
    for option in options:
        if _OPTIONS[option] != kind:
            raise Mistake(
                line, f"{option} belongs to the matcher {_OPTIONS[option]}, not {kind}. Remove one."
            )
    if kind == "one-of" and not given.get("accept"):
        raise Mistake(line, "one-of needs the other right answers, each in an accept. A | never means 'or'.")
    tolerance = given.get("tolerance", "0")
    relative = tolerance.endswith("%")
    return Match(
        kind=kind,
        tolerance=float(tolerance.rstrip("% ")) / (100 if relative else 1),
        relative=relative,
        separator=given.get("separator", ",").replace("\\n", "\n").replace("\\t", "\t"),
        alternatives=given.get("accept", ()),
    )


def unusable(answer: str, match: Match) -> str | None:
    """Why this matcher can do nothing with this answer."""
    if match.kind == "number" and as_number(answer) is None:
        return (
            f'The answer "{shorten(answer, 40)}" is not a number. Write it as 1234.5, or use another matcher.'
        )
    if match.kind == "boolean" and as_boolean(answer) is None:
        return f'The answer "{shorten(answer, 40)}" is not true, false, yes or no. Use another matcher.'
    if match.kind == "list" and not answer.replace(match.separator, "").strip():
        return "The answer is a list with no items. Use another matcher."
    return regex_fault(answer) if match.kind == "regex" else None
