"""The tree, with line numbers, that XML and YAML are both parsed into, and the problems found."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from mcp_qa_eval.core.question import Problem, Severity

MAX_QUESTIONS = 100_000
MAX_DEPTH = 64
MAX_NODES = 4_000_000

Form = Literal["element", "attribute", "plain", "quoted", "mapping", "list"]

PAIR = "qa_pair"
ANSWERS = (
    *("answer", "expected_answer", "expectedanswer", "correct_answer", "reference_answer", "gold_answer"),
    *("expected", "expected_output", "expected_response", "expected_result", "ground_truth"),
)
CASE_NEEDS = "A case needs a <question> and an <answer>, or a <script>."


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    return name.lower().replace("-", "_")


@dataclass(slots=True)
class Node:
    """An XML element or attribute, or a YAML value under the name of its key."""

    name: str
    line: int
    form: Form
    text: str = ""
    children: list["Node"] = field(default_factory=list)
    span: tuple[int, int] | None = None
    """Where its text can be rewritten in the source. For an attribute, where all its tag's are."""
    extent: tuple[int, int] | None = None
    """An XML element with its tags, or the entries of a YAML collection without its brackets."""
    flow: bool = False
    """A YAML collection in brackets."""
    key: str = field(init=False)

    def __post_init__(self) -> None:
        self.key = key_of(self.name)

    @property
    def is_xml(self) -> bool:
        return self.form in ("element", "attribute")

    @property
    def shown(self) -> str:
        return f"<{self.name}>" if self.form == "element" else self.name or "This entry"

    @property
    def elements(self) -> list["Node"]:
        return [child for child in self.children if child.form == "element"]

    def child(self, key: str) -> "Node | None":
        return next((child for child in self.children if child.key == key), None)

    def descendants(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.descendants()


def listed(nodes: Iterable[Node]) -> str:
    names = list(dict.fromkeys(node.shown for node in nodes))
    return ", ".join(names[:8]) + ", …" * (len(names) > 8)


class ParseError(Exception):
    """Ends the reading of one value, or of the file if no value was being read."""

    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(message)
        self.line = line


class Problems:
    def __init__(self) -> None:
        self._found: dict[tuple[int | None, Severity, str], None] = {}
        self.errors = 0

    def error(self, line: int | None, message: str) -> None:
        self.errors += 1
        self._found[line, "error", message] = None

    def warn(self, line: int | None, message: str) -> None:
        self._found[line, "warning", message] = None

    def in_order(self, file: str) -> tuple[Problem, ...]:
        found = sorted(self._found, key=lambda problem: problem[0] or 0)
        return tuple(
            Problem(file=file, line=line, severity=severity, message=text) for line, severity, text in found
        )


def too_deep(line: int) -> ParseError:
    return ParseError(line, f"The nesting is deeper than the limit of {MAX_DEPTH} levels. Flatten it.")


def too_many_questions() -> ParseError:
    return ParseError(None, f"The file is over the limit of {MAX_QUESTIONS:,} questions. Split it.")
