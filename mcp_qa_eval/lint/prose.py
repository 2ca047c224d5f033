"""Finds what a result's text says and its structured content does not.

Text may label, reword and reformat the data freely, so only a clear sign of something new counts.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from mcp_qa_eval.core.json_values import leaves, objects_in
from mcp_qa_eval.core.text import visible, words_of
from mcp_qa_eval.proofs.times import moment

# Grammar, and what any server may say of any result.
_FILLER = """
    the and but for with from into that this these those there here its his her their they them you your our
    are was were has have had been being does did will can may not none nothing null nil any all each both
    which who what when where while also about per than then now currently just total count number more
    one two three four five six seven eight nine ten first last following below above end page
    result item entry entries record row data detail information summary list value output response json
    found find match return retrieved fetched loaded got get show displayed contain include
    search query request asked call tool operation success done complete finished ready okay
    available empty unknown unset see structured content
"""
_MARKUP = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]|&#?\w{2,6};")
_TOKEN = re.compile(r"(\d+(?:[.,]\d+)*)|[^\W\d_]+")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|s)$")
_HASH = re.compile(r"\b[0-9a-f]{7,}\b")
_UNIT = re.compile(r" ?(?:%|percent|[kmgt]i?b?\b|[sh]\b|sec|min|hour)", re.IGNORECASE)
_SCALES = (100, 0.01, 60, 3600, *(base**power for base in (1000, 1024) for power in (1, 2, 3, 4)))

_BREAK = re.compile(r"""(?<=[.!?;])\s+|[,{]\s*(?=["'][\w-]+["']:)""")
_HEADING = re.compile(r"#+ .*|[*_=-]{2}[^*]*[*_=-]{2}|.*:[*_ \[{]*|.*\bthe following\b.*|Here (?:is|are) .*")
_TITLE = re.compile(r"(?!.*\b(?:is|are|was|were)\b)[^\s:=.!]+(?: [^\s:=.!]+){0,3}")
_TABLE_RULE = re.compile(r"[|:+ ]*--[|:+ -]*+")
_LABEL = re.compile(r"^\W*(?:\w+[^\w:]+){0,3}\w+[^\w:]*:(?!//)")
_STATE = re.compile(r"\b(?:is|are|was|were) (\w+)\W*$")
_NAME = re.compile(r"\b(?:by|in|at|from|to) ([A-Z][a-z]+)|\w=(\w+)|(\S+@\S+|\w+://\S+)")
# Some patterns take quadratic time.
_LONGEST_SENTENCE = 500

_WARNING = re.compile(r"⚠|\bWARNING\b|^\W*(?i:warning|caution|important|note|notice)\W*:")
_CAVEAT = re.compile(
    r"\b(?:deprecated|stale|outdated|cached|approximate|expired|redacted"
    r"|m(?:ay|ight) be|not (?:included|shown)|you must)\b|^\W*(?:do not|never) \w",
    re.IGNORECASE,
)
_PAGING = re.compile(
    r"(?<!no )\b(?:more|further|additional)\b(?! than| detail| info)"
    r"|\b(?:next page|truncated|omitted|partial|only the first|cursor|offset(?!\W+0))\b"
    r"|\bpage(?:\W| 1 of )(?!1\b)[1-9]",
    re.IGNORECASE,
)
_PAGING_KEYS = frozenset({"more", "next", "cursor", "truncated", "partial", "remaining", "continuation"})


def first_addition(text: str, data: Any, asked: Any) -> str:
    """The first sentence with a value, a warning, a paging hint or a statement that `data` lacks.

    `asked` holds what the caller knows anyway, such as its own arguments.
    """
    text = _plain(text)
    known = _Known(data, asked, text)
    return next((each for each, is_heading in _sentences(text) if _adds(each, is_heading, known)), "")


def _plain(text: str) -> str:
    return visible(_MARKUP.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text))


def _tokens(text: str) -> list[str]:
    """Numbers, and the stems of words."""
    tokens: list[str] = []
    for found in _TOKEN.finditer(text):
        tokens += [found[1]] if found[1] else [_ENDING.sub("", word)[:6] for word in words_of(found[0])]
    return tokens


def _sentences(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is a heading."""
    lines = ["", *map(str.strip, text.strip().splitlines()), ""]
    for place, line in enumerate(lines[1:-1], 1):
        ends_text = 1 < place == len(lines) - 2
        is_title = not lines[place - 1] and not ends_text and _TITLE.fullmatch(line)
        is_header = _TABLE_RULE.fullmatch(lines[place + 1])
        for sentence in _BREAK.split(line):
            yield sentence, bool(is_title or is_header or _HEADING.fullmatch(sentence[:_LONGEST_SENTENCE]))


def _spelt(data: Any) -> str:
    """Its values, with each time in the ways that people write it."""
    values = list(dict.fromkeys(leaves(data)))
    times = filter(None, map(moment, values))
    spelt = [f"{time:%Y %y %m %d %H %I %M %S %B %b %A %a} UTC" for time in times]
    return _plain("\n".join([*map(str, values), *spelt]))


def _readings(number: str) -> Iterator[tuple[float, int]]:
    """The value and the decimals of `1,234.5`, or of `1.234,5`."""
    for spelling in (number.replace(",", ""), number.replace(".", "").replace(",", ".")):
        with suppress(ValueError):
            yield float(spelling), len(spelling.partition(".")[2])


class _Known:
    """What a reader of the data alone can tell."""

    def __init__(self, data: Any, asked: Any, text: str) -> None:
        fields = [field for node in objects_in(data) for field in node.items()]
        keys, values = _plain("\n".join({key for key, _ in fields})), _spelt(data)
        lists = [each for each in (data, *(value for _, value in fields)) if isinstance(each, list)]
        flags = {key for key, value in fields if isinstance(value, bool)}
        filler, said = set(_tokens(_FILLER)), set(_tokens(text))

        self.text = f"{keys}\n{values}".casefold()
        in_keys, in_values = set(_tokens(keys)), set(_tokens(values))
        self.own = in_keys | in_values
        self.words = self.own | filler | set(_tokens(_spelt(asked)))
        self.words.update(_tokens("yes true false") if flags else ())
        self.values = (in_values - filler) | ({"no"} if [] in lists else set())
        states = [key for key in flags if _PAGING_KEYS.isdisjoint(words_of(key))]
        states += [str(value) for key, value in fields if key in ("status", "state")]
        self.spare_words = int(any(said.isdisjoint(_tokens(state)[-1:]) for state in states))
        """A state that the text does not name may stand there as any word: `done: false` as "pending"."""
        self.most_items = max([1, *map(len, lists or objects_in(data))])
        self._key_starts = {word[:4] for word in in_keys}

        amounts = [(key, abs(it)) for key, it in fields if isinstance(it, int | float) and abs(it) < 1e30]
        sums: dict[str, float] = {}
        for key, amount in amounts:
            sums[key] = sums.get(key, 0) + amount
        totals = [amount for key, amount in amounts if {"total", "count"}.intersection(words_of(key))]
        self.says_more_follows = any(total > self.most_items for total in totals) or any(
            value and _PAGING_KEYS.intersection(words_of(key)) for key, value in fields
        )
        self._numbers = sorted(
            [next(_readings(word), (0, 0))[0] for word in self.words if word[:1].isdigit()]
            + [*(amount for _, amount in amounts), *sums.values()]
            + [total - self.most_items for total in totals]
            + [math.ceil(total / self.most_items) for total in totals]
        )

    def has_number(self, number: str, *, has_unit: bool) -> bool:
        """As it stands, rounded, in another unit, or as a count or a position in a list."""
        if number in self.words or all(part in self.words for part in number.split(",")):
            return True
        for value, decimals in _readings(number):
            if not decimals and value <= self.most_items:
                return True
            error = 0.501 * 0.1**decimals
            for scale in (1, *_SCALES) if has_unit or decimals else (1,):
                nearest = bisect_left(self._numbers, (value - error) * scale)
                if nearest < len(self._numbers) and self._numbers[nearest] <= (value + error) * scale:
                    return True
        return False

    def new_words(self, text: str) -> list[str]:
        """A key may be an abbreviation, as `temp` is."""
        words = (word for word in _tokens(text) if word.isalpha() and len(word) > 2)
        return [word for word in words if word not in self.words and word[:4] not in self._key_starts]


def _adds(sentence: str, is_heading: bool, known: _Known) -> bool:
    if known.own.issuperset(_tokens(sentence)):
        return False
    # A shortened hash would be read as new numbers and words.
    sentence = _HASH.sub(lambda found: "" if found[0] in known.text else found[0], sentence)
    for found in _TOKEN.finditer(sentence):
        if found[1] and not known.has_number(found[1], has_unit=bool(_UNIT.match(sentence, found.end()))):
            return True
    sentence = sentence[:_LONGEST_SENTENCE]
    if _WARNING.search(sentence) and known.new_words(_WARNING.sub("", sentence)):
        return True
    body = sentence if is_heading else _LABEL.sub("", sentence)
    if any(word.casefold() not in known.text for word in _CAVEAT.findall(body)):
        return True
    if any(words.casefold() not in known.text for words in _PAGING.findall(body)):
        return not known.says_more_follows
    return not is_heading and (_has_new_value(sentence, body, known) or _is_new_statement(body, known))


def _has_new_value(sentence: str, body: str, known: _Known) -> bool:
    """`body` is the sentence without its label."""
    names = [name for groups in _NAME.findall(body) for name in groups if name]
    values = _STATE.findall(body)
    if sentence.startswith("|"):
        values += sentence.split("|")
    elif body != sentence:
        values.append(body)
    return any(map(known.new_words, names)) or any(
        len(known.new_words(value)) > known.spare_words and not _mentions(value, known) for value in values
    )


def _is_new_statement(body: str, known: _Known) -> bool:
    """Each value that it mentions may take two words of its own, such as a verb and a unit."""
    return len(known.new_words(body)) >= 2 + 2 * _mentions(body, known) + known.spare_words


def _mentions(text: str, known: _Known) -> int:
    """How many of the data's values it gives. New numbers have been ruled out by now."""
    runs = groupby(_tokens(text), lambda token: token in known.values or token[:1].isdigit())
    return sum(is_value for is_value, _ in runs)
