"""YAML text in, located tree out. It is built from events, so nothing is typed, run or expanded."""

import re
from dataclasses import dataclass, replace
from typing import Any

import yaml

from mcp_qa_eval.suite.tree import (
    MAX_DEPTH,
    MAX_NODES,
    MAX_QUESTIONS,
    Node,
    ParseError,
    Problems,
    key_of,
    too_deep,
    too_many_questions,
)

MAX_ALIASED = 1_000_000
"""What aliases may add in all: a value counts one, and one more for each 64 characters."""
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MERGE = "<<"
_TIGHT_COMMENT = re.compile(r"[ \t]++(#\w\S{0,40})")


@dataclass(slots=True)
class _Value:
    node: Node
    anchor: str | None = None
    size: int = 1
    height: int = 0
    start: int = 0
    key: Node | None = None
    """Of an open mapping: the key that awaits its value."""


def parse_yaml(text: str, problems: Problems) -> Node:
    builder = _Builder(problems)
    if pasted := re.search(r"^(?:[ -]*+|[ -]*+[\w-]++:)\xa0", text, re.MULTILINE):
        line = text.count("\n", 0, pasted.start()) + 1
        problems.warn(line, "YAML takes a no-break space for text. If this one is layout, make it a space.")
    # JSON writes an emoji as two escapes, which libyaml refuses.
    loader = yaml.SafeLoader if re.search(r"\\u[dD][89abAB]", text) else _LOADER
    event: Any
    try:
        for event in yaml.parse(text, loader):
            builder.take(event)
            if warning := cut_by_comment(event, text):
                problems.warn(event.end_mark.line + 1, warning)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if mark and "nesting depth" in str(error.problem):
            raise too_deep(mark.line + 1) from error
        begun = error.context_mark and f" ({error.context}, from line {error.context_mark.line + 1})"
        problems.error(
            mark.line + 1 if mark else None,
            f"This is not valid YAML: {error.problem}{begun or ''}. This case and the rest were not read. "
            + _advice(text[mark.index : mark.index + 3] if mark else ""),
        )
        builder.salvage()
    except yaml.reader.ReaderError as error:
        bad = chr(error.character) if isinstance(error.character, int) else error.character
        line = text.count("\n", 0, max(text.find(bad), 0)) + 1
        raise ParseError(line, f"YAML forbids the character {bad!a}. Remove it.") from error
    root = builder.root or Node("", 1, "mapping")
    if root.form == "list":
        return Node("The file", 1, "mapping", children=[replace(root, name="cases")])
    if (cases := root.child("cases")) and cases.form == "plain" and not cases.text:
        cases.form = "list"
    return replace(root, name="The file")


def cut_by_comment(event: Any, text: str) -> str | None:
    """A warning for `answer: PR #17`. A comment that is meant has a space after its #."""
    is_plain = isinstance(event, yaml.ScalarEvent) and not event.style
    if not (is_plain and (comment := _TIGHT_COMMENT.match(text, event.end_mark.index))):
        return None
    return (
        f'YAML takes "{comment[1]}" and the rest of the line for a comment. '
        "Quote the whole value, or put a space after the # of a real comment."
    )


def _advice(found: str) -> str:
    if found.startswith("```"):
        return "Remove the Markdown fence."
    if found.startswith("\t"):
        return "Indent with spaces, not tabs."
    return "Check the indentation, and quote text that holds ': ' or starts with punctuation."


class _Builder:
    def __init__(self, problems: Problems) -> None:
        self.root: Node | None = None
        self._problems = problems
        self._open: list[_Value] = []
        self._anchors: dict[str, _Value] = {}
        self._nodes = self._aliased = 0
        self._end = 0
        """Of the last value or bracket. A block's own end mark is past the comments that follow it."""

    def take(self, event: Any) -> None:
        if isinstance(event, yaml.CollectionEndEvent):
            self._close(event)
        elif isinstance(event, yaml.AliasEvent):
            self._add(self._recall(event.anchor or "", event))
        elif isinstance(event, yaml.NodeEvent):
            self._begin(event)

    def _close(self, event: Any) -> None:
        value = self._open.pop()
        value.node.extent = (value.start, self._end)
        if value.node.flow:
            self._end = event.end_mark.index
        self._finish(value)

    def salvage(self) -> None:
        """Keep the cases before a syntax error, and drop the one that it cut short."""
        lists = [depth for depth, value in enumerate(self._open) if value.node.form == "list"]
        del self._open[lists[0] + 1 if lists else 0 :]
        while self._open:
            self._finish(self._open.pop())

    def _begin(self, event: Any) -> None:
        line = event.start_mark.line + 1
        self._end = event.end_mark.index
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise ParseError(None, f"The file is over the limit of {MAX_NODES:,} keys and values. Split it.")
        if event.tag is not None:
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            self._problems.error(line, f"The YAML tag {tag} is not allowed. Remove it, or quote the text.")
        if isinstance(event, yaml.ScalarEvent):
            span = None if event.anchor else (event.start_mark.index, event.end_mark.index)  # type: ignore[union-attr]
            text = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            node = Node("", line, "quoted" if event.style else "plain", text, span=span)
            self._finish(_Value(node, event.anchor, 1 + len(event.value) // 64))
        elif len(self._open) >= MAX_DEPTH:
            raise too_deep(line)
        else:
            node = Node("", line, "mapping" if isinstance(event, yaml.MappingStartEvent) else "list")
            node.flow = bool(event.flow_style)
            self._open.append(_Value(node, event.anchor, start=self._end))

    def _recall(self, anchor: str, event: Any) -> _Value:
        line = event.start_mark.line + 1
        if (value := self._anchors.get(anchor)) is None:
            self._problems.error(line, f"*{anchor} names no anchor above it. Quote it if it is text.")
            return _Value(Node("", line, "quoted", f"*{anchor}"))
        self._aliased += value.size
        if self._aliased > MAX_ALIASED:
            raise ParseError(
                line, f"Aliases expand past the limit of {MAX_ALIASED:,} values. Write them out."
            )
        if len(self._open) + value.height > MAX_DEPTH:
            raise too_deep(line)
        self._end = event.end_mark.index
        span = (event.start_mark.index, self._end)
        return replace(value, node=replace(value.node, line=line, span=span, extent=None))

    def _finish(self, value: _Value) -> None:
        if value.node.form == "mapping":
            value.node.children = self._entries(value.node)
        if value.anchor:
            self._anchors[value.anchor] = value
        self._add(value)

    def _entries(self, mapping: Node) -> list[Node]:
        entries: dict[str, Node] = {}
        for entry in mapping.children:
            if (first := entries.setdefault(entry.name, entry)) is not entry:
                self._problems.error(
                    entry.line, f"Duplicate key {entry.name}: it is on line {first.line} too."
                )
        if merge := entries.pop(_MERGE, None):
            for other in merge.children if merge.form == "list" else [merge]:
                if other.form != "mapping":
                    self._problems.error(merge.line, f"{_MERGE} takes a mapping, or an alias of one.")
                for entry in other.children:
                    entries.setdefault(entry.name, replace(entry, span=None, extent=None))
        return list(entries.values())

    def _add(self, value: _Value) -> None:
        node = value.node
        if not self._open:
            if self.root is None:
                self.root = node
            elif node.children or node.text:
                self._problems.error(
                    node.line, "A second YAML document was not read. Remove the --- above it."
                )
            return
        parent = self._open[-1]
        parent.size += value.size
        parent.height = max(parent.height, value.height + 1)
        if parent.node.form == "list":
            parent.node.children.append(node)
            if len(self._open) <= 2 and len(parent.node.children) > MAX_QUESTIONS:
                raise too_many_questions()
        elif parent.key is None:
            if node.form in ("mapping", "list"):
                self._problems.error(node.line, "A key must be text. Quote text that starts with { or [.")
            parent.key = node
        else:
            node.name, node.key, node.line = parent.key.text, key_of(parent.key.text), parent.key.line
            parent.node.children.append(node)
            parent.key = None
