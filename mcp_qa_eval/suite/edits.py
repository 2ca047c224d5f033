"""A question file that is being edited, and how its text is laid out around a place."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.suite.files import Source
from mcp_qa_eval.suite.tree import Node, ParseError


@dataclass
class EditedFile:
    """A file being changed. `questions` is what it must read as once the `edits` are made."""

    source: Source
    questions: dict[str, Question]
    cases: dict[str, Node]
    edits: list[tuple[tuple[int, int], str]]

    def find(self, id_: str) -> tuple[Question, Node]:
        if id_ not in self.cases:
            raise ParseError(None, f'No question has the id "{id_}".{did_you_mean(id_, self.cases)}')
        return self.questions[id_], self.cases[id_]

    def insert(self, at: int, text: str, replacing: int = 0) -> None:
        self.edits.append(((at, at + replacing), text.replace("\n", self.source.line_end)))


def extent(node: Node) -> tuple[int, int]:
    if node.extent is None:
        raise ParseError(node.line, "Nothing can be added to a YAML alias. Write it out.")
    return node.extent


def line_before(text: str, at: int) -> str:
    start = text.rfind("\n", 0, at) + 1
    return text[start:at].rpartition("\r")[2]


def indent_at(text: str, at: int) -> str:
    before = line_before(text, at)
    return before.removesuffix(before.lstrip(" \t"))


def space_before(text: str, end: int) -> str:
    start = end
    while start and text[start - 1] in " \t\r\n":
        start -= 1
    return text[start:end]


def line_breaks(text: str) -> int:
    return text.count("\n") or text.count("\r")


def below(lines: Sequence[str], indent: str) -> str:
    return "".join(f"\n{indent}{line}" if line else "\n" for line in lines)


def add_at_end(file: EditedFile, lines: Sequence[str]) -> None:
    text = file.source.text
    on_new_line = not line_before(text, len(text))
    file.insert(len(text), "\n".join(lines) + "\n" if on_new_line else below(lines, ""))
