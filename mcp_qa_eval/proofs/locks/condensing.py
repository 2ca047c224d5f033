"""Makes a pattern fit to commit: short, and free of secrets."""

import re
from collections.abc import Sequence
from typing import Any

from mcp_qa_eval.core.secrets import is_secret_name
from mcp_qa_eval.proofs.locks.evidence import ANY_KEYS, ANY_ORDER
from mcp_qa_eval.proofs.locks.places import CONTEXT, Answer
from mcp_qa_eval.proofs.locks.templates import ANY_WORD, ANY_WORDS, digested, has_marks

LONG = 100

_OPENING = 40
_PASSWORD = re.compile(r"passw|pwd|passphrase|secret(?![a-z])", re.IGNORECASE)
_CREDENTIAL = re.compile(
    r"(?P<label>(?i:bearer |(?:passw(?:or)?d|secret|token|api[_ -]?key)[*\"']* ?[:=][*\"' ]*)|://[^\s:/@]+:(?=[^\s/@]+@))"
    r"[^\s\"'@‹]{6,}"
    r"|\b(?:(?:sk|pk|rk|xox[a-z]|glpat)[-_]|gh[pousr]_|\w{1,20}_pat_|AKIA|AIza|eyJ)[\w.-]{12,}"
    r"|[A-Za-z0-9+/]{64,}=*"
)


def condense(pattern: Any, answers: Sequence[Answer], key: str = "") -> Any:
    match pattern:
        case dict():
            return {
                name: condense(value, answers, key if name in (ANY_ORDER, ANY_KEYS) else name)
                for name, value in pattern.items()
            }
        case list():
            return [condense(item, answers, key) for item in pattern]
        case str() if pattern:
            return _text(pattern, answers, key)
    return pattern


def _text(text: str, answers: Sequence[Answer], key: str) -> str:
    if _PASSWORD.search(key) and "\n" not in text:
        # Not even a digest, against which guesses could be tried.
        return ANY_WORDS
    shown = _CREDENTIAL.sub(lambda found: (found["label"] or "") + ANY_WORD, text)
    if has_marks(text):
        return shown
    if is_secret_name(key) and not any(answer.equals(text) for answer in answers):
        return digested(text)
    if len(text) <= LONG or any(answer.equals(text) for answer in answers):
        return shown
    return digested(text, _excerpt(shown, answers))


def _excerpt(text: str, answers: Sequence[Answer]) -> str:
    """What surrounds each answer; failing that, the opening, so that a reviewer can tell what it is."""
    margin = CONTEXT + 8
    spans: list[list[int]] = []
    for start, end in sorted(found.span() for answer in answers for found in answer.mentions(text))[:8]:
        if spans and start - margin <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end + margin)
        else:
            spans.append([max(start - margin, 0), end + margin])
    spans = spans or [[0, _OPENING]]
    return "…" * (spans[0][0] > 0) + "".join(
        text[start:end] + "…" * (end < len(text)) for start, end in spans
    )
