"""Makes results that a server could as well have given, to see whether a proof's value follows them."""

import json
import re
import string
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

from mcp_qa_eval.expressions.functions import as_text, unwrapped
from mcp_qa_eval.expressions.markdown import table_lines

Mutation = Callable[[Any], Any]

_TOKEN = re.compile(r"[0-9]+|[^\W\d_]+")
_ITEMS = "\n\n| A |\n|---|\n| 1 |\n\n## B\n- C\n* D\n1. E"
_MOST_WORDS = 5
_ROUNDS = 12
_MOST_COPIES = 3


def mutations(value: str, random: Random) -> Iterator[Mutation]:
    """The likeliest to change `value` come first. Each gives other data every time that it is applied."""
    # A value may also be an emoji, or a sign.
    signs = [re.escape(part) for part in value.split(", ") if part.strip() and not _TOKEN.search(part)]
    token = re.compile("|".join([_TOKEN.pattern, *signs]))
    own = list(dict.fromkeys(token.findall(value.casefold())))
    choices: list[Callable[[str], bool]] = [
        *(partial(_is_among, words) for words in (own, *([word] for word in own[:_MOST_WORDS]))),
        # Some must stay, or the proof's filters and labels would find nothing.
        *(partial(_by_chance, random, share, str.isdigit) for share in (1, 0.3, 0.05)),
        *(partial(_by_chance, random, share, bool) for share in (0.3, 0.05)),
    ]
    if value == "0":
        yield _with_items
    for _ in range(_ROUNDS):
        yield partial(_resampled, random)
        for is_chosen in choices:
            yield partial(_reworded, random, token, is_chosen)


def _with_items(data: Any) -> Any:
    """A text that lists nothing does not show what an item would look like, so it gets one of each kind."""
    text = unwrapped(data)
    if not isinstance(text, str):
        return data
    return dict.fromkeys(data, text + _ITEMS) if isinstance(data, dict) else text + _ITEMS


def _is_among(words: list[str], token: str) -> bool:
    return token.casefold() in words


def _by_chance(random: Random, share: float, is_kind: Callable[[str], bool], token: str) -> bool:
    return is_kind(token) and random.random() < share


def _as_json(text: str, mutation: Mutation) -> str | None:
    """For text that a proof may read with `from_json`."""
    with suppress(ValueError):
        if isinstance(data := json.loads(text), dict | list):
            return json.dumps(mutation(data))
    return None


def _reworded(random: Random, tokens: re.Pattern[str], is_chosen: Callable[[str], bool], data: Any) -> Any:
    """With other words and numbers in place of the chosen ones."""

    def another(found: re.Match[str]) -> str:
        token = found[0]
        if not is_chosen(token):
            return token
        if token.isdigit():
            return "".join(random.choices("123456789", k=len(token)))
        word = "".join(random.choices(string.ascii_lowercase, k=len(token) + random.choice((0, 0, 1, 2))))
        return word.upper() if token.isupper() else word.title() if token.istitle() else word

    def changed(value: Any) -> Any:
        match value:
            case dict():
                # A name may be the answer, but most are the fields that the proof reads.
                return {
                    changed(key) if random.random() < 0.2 else key: changed(item)
                    for key, item in value.items()
                }
            case list():
                return list(map(changed, value))
            case str():
                return _as_json(value, changed) or tokens.sub(another, value)
            case bool():
                return value != is_chosen(as_text(value))
            case int() | float() if any(map(is_chosen, _TOKEN.findall(as_text(value)))):
                return random.randint(1, 99) * random.choice((1, 1, 1000))
        return value

    return changed(data)


def _resampled(random: Random, data: Any) -> Any:
    """With more or fewer of each list's items and each table's rows, in another order."""

    def sample(items: list[Any]) -> list[Any]:
        return random.choices(items, k=random.randint(0, _MOST_COPIES * len(items)))

    def changed(value: Any, depth: int = 0) -> Any:
        match value:
            case dict():
                fields = {key: changed(item, depth + 1) for key, item in value.items()}
                if unwrapped(value) is not value:
                    return fields
                return fields | {
                    f"key {n}": item for n, item in enumerate(sample([*value.values()][:2] or [{}]))
                }
            case list():
                # Not in every list at once, or the item that the proof looks for would always be spoilt.
                items = [changed(item, depth + 1) if random.random() < 0.7 else item for item in value]
                return sample(items or [{}]) if random.random() < 0.7 else items
            case str() if not depth or random.random() < (0.7 if "\n" in value or depth == 1 else 0.1):
                return _as_json(value, changed) or text(value)
        return value

    def text(value: str) -> str:
        lines = value.splitlines()
        rows = [position for position, _ in table_lines(lines)]
        if not rows or random.random() < 0.3:
            added = ["| A |\n|---|\n| 1 |\n# B"] * (not rows and random.random() < 0.3)
            return "\n".join([*sample(lines), *added])
        for position in rows:
            lines[position] = "\n".join(sample([lines[position]]))
        return "\n".join(line for position, line in enumerate(lines) if line or position not in rows)

    return changed(data)
