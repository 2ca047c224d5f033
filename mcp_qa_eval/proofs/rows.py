"""Reads results as rows, whether they are JSON or text, so that the data of two calls can be compared."""

import base64
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, NamedTuple

from mcp_qa_eval.core.arguments import in_effect
from mcp_qa_eval.core.json_values import leaves, nests_too_deep
from mcp_qa_eval.core.spans import answer_spans, excerpt
from mcp_qa_eval.core.text import shorten, words_of
from mcp_qa_eval.core.tools import Exchange, Server, ToolCall, ToolResult
from mcp_qa_eval.expressions.functions import unwrapped
from mcp_qa_eval.expressions.markdown import is_rule, page_of, shown_of, table_lines
from mcp_qa_eval.proofs.pages import ENVELOPES, MORE, envelope_says_more, says_more

_PRINT_LENGTH = 4
_ITEM = "item "
_FEW_NUMBERS = 12
_LONGEST_QUOTE = 120
_WIDEST_HEADER = 300

# Random ids and times of day differ between two starts of a server.
_VOLATILE = re.compile(
    r"\b(?=[\w-]{0,40}\d)(?:[0-9a-f]{8}-[0-9a-f-]{27}|[a-z0-9]{16,})\b|t?\d\d:\d\d:\d\d[\d.]*z?"
)
_A_HASH = re.compile(r"(?=.*[a-f])[0-9a-f]{7,64}")
_WORD = re.compile(r"\w+(?:[-./@]\w+)*")
_QUANTITY = re.compile(r"(?<![\w./:#-])-?\d{1,15}(?:,\d{3})*(?:\.\d+)?(?![\w/:-]|\.\d)")
_CSV_HEADER = re.compile(r"[^\W\d]\w*([,;\t])[^\W\d]\w*(?:\1[^\W\d]\w*)*\r?(?:\n|\Z)")
_COLUMNS = re.compile(r" *[A-Z#][^a-z\n]*?  [A-Z][^a-z\n]*(?:\n|\Z)|[^\n]*\S  +\S[^\n]*\n *-{2,}  [- ]+\Z")
_BULLET = re.compile(r"\s*(?:\d{1,4}[.)]|[-*•])\s+")
_LABEL = re.compile(r"\A[*_`]*([^\W\d][\w ]{0,30})[*_`]*:[*_`]*\s+(?=\S)")
_ABOUT_THE_LIST = re.compile(
    r"[\W_]*(?:found|showing|more|next|has.more|end of|use|pass|call"
    r"|\d+ (?:\w+ ){0,2}(?:found|results?|match\w*)|\d+ \w+[\W_]*\Z)(?![^\W_])",
    re.IGNORECASE,
)
_OF_AN_ENVELOPE = frozenset(
    {"total", "count", "page", "pages", "cursor", "token", "more", "next", "offset", "limit"}
    | {"took", "request"}
)
_OF_A_PLACE = frozenset({"cursor", "score", "_score", "rank", "relevance", "index", "position"})


class Row(NamedTuple):
    kind: str
    """Rows of one kind have the same fields."""
    text: str


@dataclass(frozen=True)
class Fetch:
    """The calls of one tool that asked for the same data: one call, or the pages of a list."""

    exchanges: tuple[Exchange, ...]
    selection: dict[str, str]
    position: int
    """Of its first call among a trial's."""

    @cached_property
    def call(self) -> ToolCall:
        """The first page's. Of several tries at that, the one that gave the most."""
        first = [each for each in self.exchanges if not _is_a_later_page(each.call)] or self.exchanges[:1]
        return max(first, key=lambda exchange: len(exchange.result.text)).call

    @cached_property
    def text(self) -> str:
        return "\n".join(exchange.result.text for exchange in self.exchanges)

    @cached_property
    def rows(self) -> list[Row]:
        """A row that an earlier page had is not counted again."""
        rows: list[Row] = []
        for exchange in self.exchanges:
            earlier = set(rows)
            rows += (row for row in _rows(exchange.result) if row not in earlier)
        return rows

    @cached_property
    def prints(self) -> set[str]:
        return {print_of(row.text) for row in self.rows}

    @cached_property
    def items(self) -> int:
        """How many things it lists. A single record lists none."""
        kinds = Counter(row.kind for row in self.rows)
        return max((n for kind, n in kinds.items() if n > 1 or kind.startswith(_ITEM)), default=0)

    @cached_property
    def page_left(self) -> str | None:
        """What says that there is more, if no page was the last."""
        results = (exchange.result for exchange in self.exchanges)
        markers = [says_more(each.text) or envelope_says_more(_data(each), self.items) for each in results]
        return markers[-1] if all(markers) else None

    @property
    def has_a_later_page(self) -> bool:
        return any(_is_a_later_page(each.call) for each in self.exchanges)

    def holding(self, value: str) -> list[Row]:
        """A result that only repeats what was sent has told nothing."""
        if answer_spans(value, " ".join(self.selection.values())):
            return []
        if _A_HASH.fullmatch(value):  # It may be given by its start.
            return [row for row in self.rows if value in row.text]
        if not (spans := answer_spans(value, self.text)):
            return []
        rows = [row for row in self.rows if answer_spans(value, row.text)]
        # A title is no row, but may be a record's name. A number outside the rows is a count or a page.
        return rows or [Row("", excerpt(self.text, span)) for span in spans[:1] if not quantities(value)]

    def quoting(self, value: str) -> str:
        """The first row that holds it, or of a long row, the part that does."""
        text = self.holding(value)[0].text
        spans = answer_spans(value, text)
        return (
            excerpt(text, spans[0]) if spans and len(text) > _LONGEST_QUOTE else shorten(text, _LONGEST_QUOTE)
        )

    def words_beside(self, row: Row) -> list[str]:
        """Those of the row, or of the record that it is part of: the rarest first, and no common ones."""
        if self.items < 2:
            return _words(" ".join(each.text for each in self.rows))
        rows_with = Counter(word for each in self.rows for word in set(_words(each.text)))
        rare = (word for word in _words(row.text) if 2 * rows_with[word] <= self.items)
        return sorted(rare, key=rows_with.__getitem__)

    def record_of(self, row: Row) -> list[str]:
        return _words(row.text if self.items > 1 else self.text)


def fetches(exchanges: Iterable[Exchange], server: Server) -> list[Fetch]:
    groups: dict[tuple[str, str], tuple[list[Exchange], dict[str, str], int]] = {}
    for position, exchange in enumerate(exchanges):
        if exchange.succeeded:
            call = exchange.call
            selection = in_effect(call.arguments, server.tool(call.name), "select")
            key = call.name, json.dumps(selection, sort_keys=True)
            groups.setdefault(key, ([], selection, position))[0].append(exchange)
    return [Fetch(tuple(pages), selection, position) for pages, selection, position in groups.values()]


def _is_a_later_page(call: ToolCall) -> bool:
    return not {"0", "1"}.issuperset(in_effect(call.arguments, None, "page").values())


def print_of(text: str) -> str:
    checksum = zlib.crc32(" ".join(_words(text) or [text]).encode(errors="replace"))
    return base64.b64encode(checksum.to_bytes(4)).decode()[:_PRINT_LENGTH]


def prints_in(joined: str) -> set[str]:
    return {joined[start : start + _PRINT_LENGTH] for start in range(0, len(joined), _PRINT_LENGTH)}


def _words(text: str) -> list[str]:
    return _WORD.findall(_VOLATILE.sub(" ", text.casefold()))


def quantities(text: str) -> list[Decimal]:
    """Its numbers, but for those in ids, dates and times."""
    return [Decimal(found.replace(",", "")) for found in _QUANTITY.findall(text)]


def adds_up_to(number: Decimal, read: Sequence[Fetch]) -> bool:
    """It is the count of their rows, a column's sum, or the sum or difference of two fields of one record."""
    rows = [row for fetch in read for row in fetch.rows]
    columns: defaultdict[tuple[str, int], list[Decimal]] = defaultdict(list)
    for row in rows:
        values = quantities(row.text)
        # From both ends, since a title may hold a number.
        for place, value in (*enumerate(values), *enumerate(values, -len(values))):
            columns[row.kind, place].append(value)
    kinds = Counter(row.kind for row in rows)
    sums = {sum(column) for (kind, _), column in columns.items() if len(column) == kinds[kind] > 1}
    items = sum(fetch.items for fetch in read)
    if items > 1 or len(read) > 1:
        return number == items or number in sums
    fields = quantities(" ".join(row.text for row in rows))
    pairs = combinations(fields if len(fields) <= _FEW_NUMBERS else [], 2)
    return number == items or any(number in (a + b, abs(a - b)) for a, b in pairs if a and b)


def _data(result: ToolResult) -> Any:
    # The structured content of a result that was cut holds what the model never saw.
    data = result.text if result.cut_characters else unwrapped(result.data)
    if isinstance(data, str) and data.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            data = data if nests_too_deep(inner := json.loads(data)) else inner
    return data


def _rows(result: ToolResult) -> Iterator[Row]:
    if not isinstance(data := _data(result), str):
        return _records(data, "")
    if header := _CSV_HEADER.match(data):
        lines = data[header.end() :].splitlines()
        return (Row(_ITEM, line.replace(header[1], " | ")) for line in lines if header[1] in line)
    return _joined(list(_lines(data)))


def _records(data: Any, path: str) -> Iterator[Row]:
    if isinstance(data, list):
        yield from (Row(_ITEM + path, _values(_without_rank(item))) for item in data)
        return
    if not isinstance(data, dict):
        yield Row(path, _values(data))
        return
    inner = {key: value for key, value in data.items() if isinstance(value, dict | list)}
    fields = {key: value for key, value in data.items() if key not in inner}
    about_the_list = {key for key in fields if not _OF_AN_ENVELOPE.isdisjoint(words_of(key))}
    # An envelope differs with the filter and the page. A record that has a list in it is mostly other fields.
    if inner and 2 * len(about_the_list) >= len(fields):
        fields = {}
    if fields:
        yield Row(path, _values(fields))
    for key, value in inner.items():
        if key not in ENVELOPES:
            yield from _records(value, f"{path}.{key}")


def _without_rank(item: Any) -> Any:
    """The same record has another place, and another score, in another list."""
    return {key: item[key] for key in item if key not in _OF_A_PLACE} if isinstance(item, dict) else item


def _values(data: Any) -> str:
    return " | ".join(map(str, leaves(data)))


def _lines(text: str) -> Iterator[Row]:
    lines = text.splitlines()
    in_table = dict(table_lines(lines)) if "|" in text else {}
    has_table = any(map(is_rule, lines))
    filled = [number for number, line in enumerate(lines) if line.strip()]
    # As a terminal shows a table: in columns, under capitals or a ruled line.
    openings = {n: "\n".join(line[:_WIDEST_HEADER] for line in lines[n : n + 2]) for n in filled[:3]}
    header = None if in_table else next((n for n in openings if _COLUMNS.match(openings[n])), None)
    for number in filled:
        line = lines[number]
        if header is not None and number >= header and "  " in line.strip():
            if number > header and any(map(str.isalnum, line)):
                yield Row(_ITEM, line)
        elif number in in_table:
            yield Row(_ITEM + "|".join(in_table[number]), line)
        elif not (
            line.rstrip().endswith(":")
            or (has_table and line.lstrip().startswith(("|", "#")))
            or (len(filled) > 1 and number in (filled[0], *filled[-2:]) and _is_about_the_list(line))
        ):
            yield _line(line)


def _joined(lines: list[Row]) -> Iterator[Row]:
    """A record that takes several lines becomes one row, of its values alone, as it would be from JSON."""
    kinds = Counter(line.kind for line in lines)
    repeated = [kind for kind, number in kinds.items() if number > 1]
    # A lone heading over bullets is the title of a list.
    headings = [kind for kind in kinds if kind.startswith("##") and (kinds[kind] > 1 or _ITEM not in kinds)]
    opening = next(iter(headings or repeated), None)
    has_table = any(kind.startswith(_ITEM) and kind != _ITEM for kind in kinds)
    if has_table or not (headings or len(repeated) > 1):
        yield from (line for line in lines if not (_ITEM in kinds and line.kind.startswith("#")))
        return
    starts = [number for number, line in enumerate(lines) if line.kind == opening]
    yield from (line for line in lines[: starts[0]] if line.kind != "#")
    for start, end in pairwise([*starts, len(lines)]):
        yield Row(_ITEM, " | ".join(_LABEL.sub("", line.text, 1).lstrip("# ") for line in lines[start:end]))


def _is_about_the_list(line: str) -> bool:
    return bool(_ABOUT_THE_LIST.match(line) or page_of(line) or shown_of(line) or MORE.search(line))


def _line(line: str) -> Row:
    """Without its number, which changes with the order."""
    bullet = _BULLET.match(line)
    text = line[bullet.end() :] if bullet else line.strip()
    if label := _LABEL.match(text):
        return Row(label[1], text)
    return Row(_ITEM if bullet else text.split()[0] if re.match(r"#+ ", text) else "line", text)
