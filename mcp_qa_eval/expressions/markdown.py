"""Reads what a tool's text holds: tables, labelled values, sections, numbers and page counts."""

import re
from collections.abc import Iterator
from decimal import Decimal

TABLE_RULE = re.compile(r":?-+:?")

_DRESSED = re.compile(r"(\*\*|\*|`)((?:(?!\1).)+)\1")
# A bullet, a number, a quote's or a heading's mark, or an emoji.
_LEAD = re.compile(r"(?:\d{1,4}[.)]\s|[-*+]\s|[^\w*`'\"(])*+")
_BESIDE = re.compile(r"\s[|·•]\s")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
# Not with dashes, which servers draw between records.
_UNDERLINE = re.compile(r"={3,}\s*")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w-])[-−](?:[$€£¥] ?)?)?"
    r"(?P<digits>(?:[1-9][0-9]{0,2}(?:[,'’\xa0\u202f][0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+)"
    r"(?P<power>[eE][-+]?[0-9]{1,3}\b)?(?P<more>[.,][0-9])?"
)
_SPACED_THOUSANDS = re.compile(r"[1-9][0-9]{0,2} [0-9]{3}(?![0-9])")
_COUNT = r"([0-9][0-9,]{0,14}+)"
_PAGE = re.compile(
    rf"(?<![^\W_])page[\s:*]{{1,6}}{_COUNT}[\s*]{{0,3}}(?:of|/)[\s*]{{0,3}}{_COUNT}", re.IGNORECASE
)
_RANGE = re.compile(
    rf"(?<![\w.-]){_COUNT} ?(?:[-–—]|to) ?{_COUNT}[\s*]{{1,3}}(?:out )?of[\s*]{{1,3}}{_COUNT}", re.IGNORECASE
)
_PART = re.compile(
    rf"\bshowing[a-z\s*]{{1,12}}{_COUNT}[\s*]{{1,3}}(?:out )?of[\s*]{{1,3}}{_COUNT}", re.IGNORECASE
)


def cells(line: str) -> list[str]:
    """As they are written."""
    inside = re.sub(r"(?<!\\)\|\Z", "", line.strip().removeprefix("|"))
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", inside)]


def _undressed(text: str) -> str:
    while found := _DRESSED.fullmatch(text := text.strip()):
        text = found[2]
    return text


def _values(line: str) -> list[str]:
    return [_undressed(cell).replace("\\|", "|") for cell in cells(line)]


def is_rule(line: str) -> bool:
    return "|" in line and all(map(TABLE_RULE.fullmatch, cells(line)))


def table_lines(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The position of each row, and its table's columns. A later page may repeat the header, or lack one."""
    columns: list[str] = []
    is_inside, rule = False, -1
    for position, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=False)):
        if position == rule:
            continue
        # Inside a table, `| - | - |` is a row with no values.
        may_begin = not is_inside or "---" in following or _values(line) == columns
        if "|" in line and is_rule(following) and may_begin:
            columns, is_inside, rule = _values(line), True, position + 1
            continue
        is_whole = "|" in line and len(cells(line)) == len(columns)
        is_piped = line.lstrip().startswith("|")
        is_inside = (is_whole or is_piped) if is_inside else (is_whole and is_piped)
        if is_inside:
            yield position, columns


def table(text: str) -> Iterator[dict[str, str]]:
    lines = text.splitlines()
    for position, columns in table_lines(lines):
        values, row = iter(_values(lines[position])), dict[str, str]()
        for number, name in enumerate(columns, 1):
            row[f"{name} {number}" if name in row else name] = next(values, "")
        yield row


def field(text: str, label: str) -> str | None:
    wanted = re.escape(label.strip().removesuffix(":"))
    labelled = re.compile(rf"(\*\*|__|[*_`]|){wanted}\s*(?:[:：]\1|\1\s*[:：])(.*)", re.I)
    lines = text.splitlines()
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if len(pair := _values(line)) == 2 and pair[0].removesuffix(":").casefold() == label.casefold():
            if not is_rule(following):  # Otherwise they are two columns' names.
                return pair[1]
            continue
        parts = _BESIDE.split(line)
        for part in parts if all(":" in part for part in parts) else [line]:
            for spelt in (part.strip(), bare := _LEAD.sub("", part, 1), _undressed(bare)):
                if found := labelled.fullmatch(spelt):
                    return _undressed(found[2])
    return None


def sections(text: str) -> list[dict[str, str]]:
    """Each ends at the next heading, of any level."""
    found: list[tuple[str, list[str]]] = []
    is_code = False
    lines = text.splitlines()
    for before, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        is_code ^= bool(_FENCE.match(line))
        if not is_code and (heading := _HEADING.fullmatch(line)):
            found.append((_undressed(re.sub(r" #+\Z", "", heading[1].rstrip())), []))
        elif not is_code and line.strip() and not before.strip() and _UNDERLINE.fullmatch(following):
            found.append((_undressed(line), []))
        elif found and not found[-1][1] and _UNDERLINE.fullmatch(line):
            continue
        elif found:
            found[-1][1].append(line)
    return [{"title": title, "text": "\n".join(body).strip()} for title, body in found]


def number(text: str) -> Decimal | None:
    """The first. None if there is none, or if it could be read in two ways, like `1.234,5` or `1 234`."""
    if not (found := _NUMBER.search(text)) or found["more"]:
        return None
    if _SPACED_THOUSANDS.match(text, found.start("digits")):
        return None
    digits = re.sub(r"[^0-9.]", "", found["digits"])
    return Decimal(f"{'-' * bool(found['minus'])}{digits}{found['power'] or ''}")


def _last_counts(pattern: re.Pattern[str], text: str) -> list[int]:
    found = pattern.findall(text)
    return [int(digits.replace(",", "")) for digits in found[-1]] if found else []


def page_of(text: str) -> tuple[int, int] | None:
    """The 1 and the 3 of "Page 1 of 3"."""
    counts = _last_counts(_PAGE, text)
    return (counts[0], counts[1]) if counts else None


def shown_of(text: str) -> tuple[int, int] | None:
    """The 20 and the 57 of "Showing 1-20 of 57"."""
    counts = _last_counts(_RANGE, text)
    return (counts[1], counts[2]) if counts else None


def is_partial(text: str) -> bool:
    """It counts more than it shows, in any of the forms, or as in "Showing 20 of 57"."""
    counts = (page_of(text), shown_of(text), _last_counts(_PART, text))
    return any(each[0] < each[1] for each in counts if each)
