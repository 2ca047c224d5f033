"""What makes two headers describe the same measurement."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from pathlib import PureWindowsPath
from typing import Any, Protocol

from mcp_qa_eval.core.json_values import digest
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Conditions, Header
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.validation import Frozen


def _without_lines(value: Any) -> Any:
    if isinstance(value, dict):
        # A tool's argument may be called "line" too, but those stand under these keys.
        verbatim = ("arguments", "equal", "include", "result")
        return {k: v if k in verbatim else _without_lines(v) for k, v in value.items() if k != "line"}
    return [_without_lines(item) for item in value] if isinstance(value, list) else value


def meaning(part: Frozen, *leave_out: str) -> str:
    """A fingerprint of a question or a check, wherever it stands in its file."""
    return digest(_without_lines(part.model_dump(mode="json", exclude=set(leave_out))))


def surface(server: Server) -> str:
    """A fingerprint of all that a model is shown of a server."""
    tools = sorted(server.tools, key=lambda tool: tool.name)
    return digest(
        [server.instructions, [(t.name, t.description, t.input_schema, t.read_only) for t in tools]]
    )


def _asked(question: Question) -> str:
    return meaning(question, "file", "proof", "category")


def differences(earlier: Header, later: Header) -> list[str]:
    """What changed, in words. The order of the tools and the server's address don't count."""
    aspects: dict[str, Any] = {
        "the questions": lambda header: [_asked(question) for question in header.questions],
        "the model": lambda header: [variant.model for variant in header.variants],
        "the server's tools": lambda header: [surface(variant.server) for variant in header.variants],
        "the defences": lambda header: [variant.defences for variant in header.variants],
        "--match": lambda header: header.match,
    }
    changed = [name for name, of in aspects.items() if of(earlier) != of(later)]
    return changed + [
        f"the {name.replace('_', ' ')} setting"
        for name in Conditions.model_fields
        if getattr(earlier.conditions, name) != getattr(later.conditions, name)
    ]


class Identified(Protocol):
    @property
    def identity(self) -> str: ...

    @property
    def file(self) -> str: ...


# The file only settles ties, so a moved file still pairs. A Windows path reads both kinds of slash.
_KEYS: tuple[Callable[[Identified], Hashable], ...] = (
    lambda question: (question.identity, question.file),
    lambda question: (question.identity, PureWindowsPath(question.file).name),
    lambda question: question.identity,
)


def pair(first: Sequence[Identified], second: Sequence[Identified]) -> list[tuple[int, int]]:
    """Positions in `first` and in `second`, in the order of `second`."""
    partners: dict[int, int] = {}
    for key in _KEYS:
        if len(partners) == min(len(first), len(second)):
            break
        taken = set(partners.values())
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for position, question in enumerate(first):
            if position not in taken:
                waiting[key(question)].append(position)
        for position, question in enumerate(second):
            if position not in partners and (candidates := waiting.get(key(question))):
                partners[position] = candidates.popleft()
    return [(partners[position], position) for position in sorted(partners)]
