"""Finds where an answer was in the pinned evidence, and the value that is there now, if that is certain."""

import re
from collections.abc import Iterator
from typing import Any

from mcp_qa_eval.checks.matchers import as_number
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.expressions.functions import as_text
from mcp_qa_eval.expressions.patterns import ExpressionError, search
from mcp_qa_eval.proofs.comparison import Comparison
from mcp_qa_eval.proofs.evidence import Path, field_of, is_number, key_of, leaves
from mcp_qa_eval.proofs.templates import ANY_WORDS, as_regex, readable_part

CONTEXT = 24
"""The characters on each side that must be the same, for a place in a text to be the same."""

_COUNTING = frozenset({"count", "total", "quantity", "qty", "amount", "sum"})
_BOOKKEEPING = frozenset({"id", "page", "version", "index", "offset", "limit"})
_FILLER = frozenset(
    {"the", "and", "are", "has", "have", "how", "many", "what", "which", "with", "for", "does"}
)
_IDENTIFYING = frozenset({"id", "uid", "uuid", "key", "slug", "sku", "url", "uri", "path", "number"})
_LABELLED = re.compile(r"(\w+)[*\"' ]*(?:[:=(]| is| are| has)[*\"' ]*$")


class Answer:
    def __init__(self, text: str, prompt: str) -> None:
        self.text = text.strip()
        self._asked = {
            word.removesuffix("s") for word in words_of(prompt) if word not in _FILLER and word[2:]
        }
        self._whole_words = re.compile(rf"(?<!\w)(?<!\d[-.,:/]){re.escape(self.text)}(?!\w|[-.,:/]\d)")
        # Such an answer turns up by chance, so it needs a label that ties it to the question.
        self._commonplace = len(self.text) <= 2 or self.text.casefold() in ("true", "false", "yes", "none")

    def places(self, evidence: Any) -> dict[Path, Any]:
        """The values that are the answer, or failing that, the texts that hold it."""
        every = dict(leaves(evidence)) if self.text else {}
        whole = {
            path: value
            for path, value in every.items()
            if self.equals(value) and (len(every) == 1 or self._is_label(key_of(path)))
        }
        return whole or {path: value for path, value in every.items() if any(self.mentions(value))}

    def equals(self, value: Any) -> bool:
        if is_number(value):
            return as_number(self.text) == as_number(as_text(value))
        return value is not None and as_text(value).strip().casefold() == self.text.casefold()

    def mentions(self, value: Any) -> Iterator[re.Match[str]]:
        if not isinstance(value, str) or not self.text:
            return
        for found in self._whole_words.finditer(text := readable_part(value)):
            before = _LABELLED.search(text[max(found.start() - 40, 0) : found.start()])
            after = re.match(r" (\w+)", text[found.end() : found.end() + 40])
            if self._is_label(before[1] if before else "") or self._is_label(after[1] if after else ""):
                yield found

    def stands_in(self, value: Any) -> bool:
        return self.equals(value) or any(self.mentions(value))

    def _is_label(self, name: str) -> bool:
        if not self._commonplace:
            return True
        words = {word.removesuffix("s") for word in words_of(name)}
        return bool(words & (self._asked | _COUNTING)) and words & _BOOKKEEPING <= self._asked


def replacement(answer: Answer, pattern: Any, actual: Any, found: Comparison) -> tuple[Path, str] | None:
    """The one value that stands wherever the answer stood in this result."""
    places, pinned = answer.places(pattern), dict(leaves(pattern))
    if _stands_elsewhere(answer, places, pinned, actual):
        return None
    successors = {
        path: successor
        for path, value in places.items()
        if (successor := _successor(answer, value, found.values.get(path)))
    }
    if len(set(successors.values())) != 1:
        return None
    path, successor = next(iter(successors.items()))
    return (path, successor) if _is_same_item(answer, path, pinned, found) else None


def _stands_elsewhere(answer: Answer, places: dict[Path, Any], pinned: dict[Path, Any], actual: Any) -> bool:
    """Whether the answer is still in its old field or in a new one: the result may only be rearranged."""
    other_fields = set(map(field_of, pinned)) - set(map(field_of, places))
    return any(
        answer.stands_in(value) for path, value in leaves(actual) if field_of(path) not in other_fields
    )


def _successor(answer: Answer, old: Any, new: Any) -> str | None:
    if answer.equals(old):
        same_kind = type(old) is type(new) or (is_number(old) and is_number(new))
        return as_text(new) if same_kind else None
    if not isinstance(new, str):
        return None
    for mention in answer.mentions(old):
        before, after = mention.string[: mention.start()], mention.string[mention.end() :]
        lead, trail = (
            as_regex(_whole_marks(side).replace(answer.text, ANY_WORDS))
            for side in (before[-CONTEXT:], after[:CONTEXT])
        )
        start, end = (r"\A" * (len(before) < CONTEXT), r"\Z" * (len(after) < CONTEXT))
        most = max(40, 2 * len(answer.text))
        try:
            found = search(rf"{start}{lead}(?P<successor>[^\n]{{1,{most}}}?){trail}{end}", new)
        except ExpressionError:
            return None
        if found and (as_number(answer.text) is None) == (as_number(found["successor"]) is None):
            return found["successor"].strip()
    return None


def _whole_marks(context: str) -> str:
    return re.sub(r"^[^‹]*›|‹[^›]*$", "", context)


def _is_same_item(answer: Answer, place: Path, pinned: dict[Path, Any], found: Comparison) -> bool:
    """Whether each list item that holds the place is the one that was pinned, and no other."""
    changed = {each.path for each in found.differences if not answer.stands_in(pinned.get(each.path))}
    for depth, step in enumerate(place):
        if not isinstance(step, int):
            continue
        parent, item = place[:depth], place[: depth + 1]
        if item == place:
            # A line or a bare value is known only by its position and its neighbours.
            near = {parent, *((*parent, step + distance) for distance in range(-3, 4))}
            return item not in found.moved and near.isdisjoint(changed)
        fields = {path: value for path, value in pinned.items() if path[:-1] == item}
        ids = {path for path, value in fields.items() if _identifies(path, value)}
        if ids & changed:
            return False
        if not any("‹" not in str(fields[path]) and not answer.stands_in(fields[path]) for path in ids):
            edited = any(path[: len(item)] == item for path in changed)
            if edited or item in found.moved or parent in changed:
                return False
    return True


def _identifies(path: Path, value: Any) -> bool:
    key = key_of(path).casefold().strip("_")
    return key in _IDENTIFYING or (key == "name" and "/" in str(value))
