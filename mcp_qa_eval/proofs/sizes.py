"""The lengths of the lists in a result: enough to say what changed, and small enough to keep anywhere."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from mcp_qa_eval.core.json_values import JsonObject, digest
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import Exchange, call_text
from mcp_qa_eval.core.trial import ListSizes, Verification
from mcp_qa_eval.proofs.evidence import ANY_KEYS, ANY_ORDER, evidence_of
from mcp_qa_eval.proofs.lockfile import Lock

_MOST_CALLS = 5
_MOST_LISTS = 5
_DEEPEST = 3
_NOUNS = {"": "items", "text": "lines"}


def sizes_of(exchanges: Iterable[Exchange]) -> ListSizes:
    return {
        _name(made.call.name, made.call.arguments): sizes
        for made in islice(exchanges, _MOST_CALLS)
        if made.succeeded and (sizes := _sizes(evidence_of(made.result)))
    }


def sizes_in(*verified: Mapping[int, Verification]) -> ListSizes:
    """The later count where a call is in several."""
    return {
        call: sizes for each in verified for found in each.values() for call, sizes in found.sizes.items()
    }


def locked_sizes(lock: Lock) -> ListSizes:
    return {_name(call.tool, call.arguments): _sizes(call.result) for call in lock.calls.values()}


def size_changes(exchanges: Iterable[Exchange], earlier: ListSizes) -> Iterator[str]:
    """As in `search {"query": "Brno"} gave 2 relations, now 0`."""
    for made in exchanges:
        before = earlier.get(_name(made.call.name, made.call.arguments))
        if not (before and made.succeeded):
            continue
        now = _sizes(evidence_of(made.result))
        changes = [
            f"{count(size, _singular(noun), noun)}, now {now.get(noun, 'no such list')}"
            for noun, size in before.items()
            if now.get(noun, 0) != size
        ]
        if changes:
            yield f"{call_text(made.call, 100)} gave {', and '.join(changes)}"


def _singular(noun: str) -> str:
    return f"{noun[:-3]}y" if noun.endswith("ies") else noun.removesuffix("s")


def _name(tool: str, arguments: JsonObject) -> str:
    """A baseline is committed, and arguments may hold the server's data."""
    return f"{tool} {digest(arguments)[:8]}"


def _sizes(evidence: Any) -> dict[str, int]:
    return {_NOUNS.get(path, path): size for path, size in islice(_lists(evidence, ()), _MOST_LISTS)}


def _lists(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, int]]:
    if isinstance(value, list):
        yield ".".join(path), len(value)
    elif isinstance(value, dict) and ANY_KEYS not in value and len(path) < _DEEPEST:
        for key, item in value.items():
            yield from _lists(item, path if key == ANY_ORDER else (*path, key))
