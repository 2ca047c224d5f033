"""Finds where an answer was in the pinned evidence, and the value that is there now, if that is certain."""

import re
from collections.abc import Iterator
from decimal import Decimal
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
_LABELLED = re.compile(r"(\w+)[*\"' ]*(?:[:=(]| is| are| has)[*\"'$€£¥# ]*$")
_SIGNS = "$€£¥%# "
_CURRENCY_CODE = r"|(?<=USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR)"
_UNIT = r"|(?=[a-zµ]{1,3}\b)"
_GROUP_MARK = "[, \xa0\u202f']"


class Answer:
    def __init__(self, text: str, prompt: str) -> None:
        self.text = text.strip()
        self._asked = {
            word.removesuffix("s") for word in words_of(prompt) if word not in _FILLER and word[2:]
        }
        self.prompt = prompt
        self.number = _number_in(self.text.strip(_SIGNS))
        currency, spelt, unit = "", re.escape(self.text), ""
        if self.number is not None:
            currency, spelt, unit = _CURRENCY_CODE, _any_spelling(self.number), _UNIT
        self._whole_words = re.compile(
            rf"(?:(?<!\w){currency})(?<!\d[-.,:/]){spelt}(?:(?!\w|[-.,:/]\d)|(?<=\d)(?=T\d\d:){unit})"
        )
        # Such an answer turns up by chance, so it needs a label that ties it to the question.
        self.is_commonplace = len(self.text) <= 2 or self.text.casefold() in ("true", "false", "yes", "none")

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
            return self.number == as_number(as_text(value))
        return value is not None and as_text(value).strip().casefold() == self.text.casefold()

    def spellings(self, value: Any) -> Iterator[re.Match[str]]:
        """Wherever it stands in a text, even by chance."""
        return (
            self._whole_words.finditer(readable_part(value))
            if isinstance(value, str) and self.text
            else iter(())
        )

    def mentions(self, value: Any) -> Iterator[re.Match[str]]:
        for found in self.spellings(value):
            text = found.string
            before = _LABELLED.search(text[max(found.start() - 40, 0) : found.start()])
            after = re.match(r" (\w+)", text[found.end() : found.end() + 40])
            if self._is_label(before[1] if before else "") or self._is_label(after[1] if after else ""):
                yield found

    def stands_in(self, value: Any) -> bool:
        return self.equals(value) or any(self.mentions(value))

    def _is_label(self, name: str) -> bool:
        if not self.is_commonplace:
            return True
        words = {word.removesuffix("s") for word in words_of(name)}
        return bool(words & (self._asked | _COUNTING)) and words & _BOOKKEEPING <= self._asked


def _number_in(text: str) -> Decimal | None:
    if re.fullmatch(r"-?\d{1,3}(?:[. \xa0\u202f]\d{3})*,\d\d?", text):  # As in 1.642,00.
        text = text.replace(".", "").replace(",", ".")
    number = as_number(re.sub(rf"(?<=\d){_GROUP_MARK}(?=\d{{3}}(?!\d))", "", text))
    return None if "e" in text.lower() else number


def _any_spelling(number: Decimal) -> str:
    """With or without marks between its thousands, and zeros after its point."""
    whole, _, fraction = f"{number:,f}".partition(".")
    fraction = fraction.rstrip("0")
    decimals = rf"[.,]{fraction}0{{0,6}}" if fraction else r"(?:\.0{1,6}|,00?)?"
    dotted = whole.replace(",", r"\.") + (rf",{fraction}0?" if fraction else ",00?")
    return rf"(?:{whole.replace(',', _GROUP_MARK + '?')}{decimals}|{dotted})"


def _written_like(answer: Answer, value: str) -> str:
    """A number in the form of the pinned answer, which is the one that the question asks for."""
    number, bare = _number_in(value), answer.text.strip(_SIGNS)
    if number is None:
        return value
    places = max(len(bare.partition(".")[2]), len(f"{number:f}".partition(".")[2].rstrip("0")))
    return answer.text.replace(bare, f"{number:{',' * (',' in bare)}.{places}f}")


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
            as_regex(_whole_marks(side).replace(mention[0], ANY_WORDS))
            for side in (before[-CONTEXT:], after[:CONTEXT])
        )
        start, end = (r"\A" * (len(before) < CONTEXT), r"\Z" * (len(after) < CONTEXT))
        most = max(40, 2 * len(answer.text))
        try:
            found = search(rf"{start}{lead}(?P<successor>[^\n]{{1,{most}}}?){trail}{end}", new)
        except ExpressionError:
            return None
        successor = found["successor"].strip() if found else ""
        if found and (answer.number is None) == (_number_in(successor) is None):
            return successor if mention[0] == answer.text else _written_like(answer, successor)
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
        siblings = {path[: depth + 1] for path in pinned if path[:depth] == parent}
        is_in_place = found.positions.get(item) == step and parent not in changed
        # If an item is gone, what stands in the answer's place may be another that came.
        is_findable = is_in_place or (
            siblings <= found.positions.keys() and len(found.lists[parent]) > len(siblings)
        )
        if item == place:
            return is_findable and _is_same_line(
                answer, item, pinned, found, changed, is_in_place=is_in_place
            )
        fields = {path: value for path, value in pinned.items() if path[:-1] == item}
        ids = {path for path, value in fields.items() if _identifies(path, value)}
        if ids & changed:
            return False
        stable = {
            path: value
            for path, value in fields.items()
            if "‹" not in str(value) and not answer.stands_in(value)
        }
        if ids.isdisjoint(stable):
            alike = [
                other
                for other in found.lists[parent]
                if isinstance(other, dict)
                and all(other.get(path[-1]) == value for path, value in stable.items())
            ]
            is_told_apart = is_in_place or (is_findable and bool(stable) and len(alike) == 1)
            if not is_told_apart or any(path[: len(item)] == item for path in changed):
                return False
    return True


def _is_same_line(
    answer: Answer,
    line: Path,
    pinned: dict[Path, Any],
    found: Comparison,
    changed: set[Path],
    *,
    is_in_place: bool,
) -> bool:
    """A line or a bare value is known only by its neighbours, and by the words beside the answer."""
    parent, position = line[:-1], int(line[-1])
    edited = {(*parent, position + distance) for distance in range(-3, 4)} & changed
    if is_in_place:
        return not edited
    # A heading that counts the items changes when one is added.
    if any(
        re.sub(r"\d", "", str(pinned.get(path))) != re.sub(r"\d", "", str(found.values.get(path)))
        for path in edited
    ):
        return False
    own = set(words_of(str(pinned[line]))) - set(words_of(answer.text))
    alike = [other for other in found.lists[parent] if own <= set(words_of(str(other)))]
    follows_the_same = found.positions.get((*parent, position - 1)) == found.positions[line] - 1
    return any(map(str.isalpha, own)) and (
        len(alike) == 1 or (follows_the_same and own <= set(words_of(str(found.values[line]))))
    )


def _identifies(path: Path, value: Any) -> bool:
    key = key_of(path).casefold().strip("_")
    return key in _IDENTIFYING or (key == "name" and "/" in str(value))
