"""Makes a pattern short and free of secrets. The place of an answer is kept, whatever its field is called."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from mcp_qa_eval.core.credentials import is_password_name, is_secret_name, mask_possible_credentials
from mcp_qa_eval.proofs.evidence import ANY_KEYS, ANY_ORDER, key_of
from mcp_qa_eval.proofs.places import CONTEXT, Answer
from mcp_qa_eval.proofs.templates import ANY_WORD, ANY_WORDS, VARIES, digested, has_marks

LONG = 100
_OPENING = 40
_MOST_MENTIONS = 8


def condense(pattern: Any, answers: Sequence[Answer]) -> Any:
    def walk(value: Any, key: str) -> Any:
        match value:
            case dict():
                return {
                    name: walk(item, key if name in (ANY_ORDER, ANY_KEYS) else name)
                    for name, item in value.items()
                }
            case list():
                return [walk(item, key) for item in value]
            case str() if value not in ("", VARIES):
                held = [answer for answer in answers if answer.stands_in(value)]
                if "passw" in key.lower():
                    # A user's name may be their password too, and the lock must not say so.
                    held = [each for each in held if {key_of(at) for at in each.places(pattern)} == {key}]
                return _condensed(value, held, key)
        return value

    return walk(pattern, "")


def _condensed(text: str, held: Sequence[Answer], key: str) -> str:
    """`held` are the answers that stand in the text."""
    if any(answer.equals(text) for answer in held):
        return text
    if is_password_name(key) and "\n" not in text and not held:
        return ANY_WORDS  # Not even a digest, against which guesses could be tried.

    def mask(word: str) -> str:
        return word if any(answer.equals(word.rstrip(".,;)*`")) for answer in held) else ANY_WORD

    shown = mask_possible_credentials(text, mask)
    if has_marks(text):
        return shown
    if is_secret_name(key) and not held:
        return digested(text)
    return shown if len(text) <= LONG else digested(text, _excerpt(shown, held))


def _excerpt(text: str, answers: Sequence[Answer]) -> str:
    """What surrounds each answer; failing that, the opening, so that a reviewer can tell what it is."""
    margin = CONTEXT + 8
    spans: list[list[int]] = []
    for start, end in sorted(
        found.span() for answer in answers for found in islice(answer.mentions(text), _MOST_MENTIONS)
    ):
        if spans and start - margin <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end + margin)
        else:
            spans.append([max(start - margin, 0), end + margin])
    spans = spans or [[0, _OPENING]]
    return "…" * (spans[0][0] > 0) + "".join(
        text[start:end] + "…" * (end < len(text)) for start, end in spans
    )
