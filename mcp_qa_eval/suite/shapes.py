"""Lists, mappings and records in a question file. Each reads itself from XML or YAML."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import Any

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.suite.tree import Node, ParseError, Problems
from mcp_qa_eval.suite.values import Kind, Text

_NOT_TYPOS = ("tool", "skills", "categories", "approved", "uid", "qid", "idx")
# Other tools use these words too, so in XML one that is out of place may not be meant for us.
_COMMON_WORDS = ("call", "before", "state", "rule")


def _as_written(key: str, beside: Node) -> str:
    return key.replace("_", "-") if beside.is_xml else key


@dataclass(frozen=True)
class Field:
    kind: Kind
    help: str
    required: bool = False


@dataclass(frozen=True)
class Many:
    """A YAML list or one value alone. In XML the element is repeated, or it wraps one child for each."""

    kind: Kind
    words: bool = False
    """One text may give several, between commas or spaces."""

    def read(self, node: Node, problems: Problems) -> tuple[Any, ...]:
        values = []
        for item in self._items(node):
            try:
                values.append(self.kind.read(item, problems))
            except ParseError as error:
                problems.error(error.line, str(error))
        return tuple(values)

    def _items(self, node: Node) -> list[Node]:
        if node.form == "list":
            return [replace(item, name=node.name) for item in node.children]
        if node.form == "element" and node.children:
            if node.text:
                raise ParseError(node.line, f"{node.shown} has text between its elements. Make it a comment.")
            return node.children
        if self.words and node.form != "mapping":
            return [replace(node, text=word) for word in node.text.replace(",", " ").split()]
        return [node]

    def schema(self) -> JsonObject:
        return {"anyOf": [{"type": "array", "items": self.kind.schema()}, self.kind.schema()]}


@dataclass(frozen=True)
class Named:
    """A YAML mapping with names of the author's choice. In XML, one element for each, with a `name`."""

    kind: Kind

    def read(self, node: Node, problems: Problems) -> tuple[tuple[str, Any], ...]:
        if node.form == "mapping":
            return tuple((child.name, self.kind.read(child, problems)) for child in node.children)
        if node.form == "element" and (name := node.child("name")):
            rest = replace(node, children=[child for child in node.children if child is not name])
            return ((Text().read(name, problems), self.kind.read(rest, problems)),)
        example = f'<{node.name} name="title">…</{node.name}>' if node.is_xml else "{title: …}"
        raise ParseError(node.line, f"{node.shown} must name an argument, as in {example}.")

    def schema(self) -> JsonObject:
        return {"type": "object", "additionalProperties": self.kind.schema()}


@dataclass(frozen=True)
class Shape:
    """Fields by name: YAML keys, or XML attributes and children alike."""

    build: Callable[..., Any]
    """Takes the line and the fields that were given."""
    fields: Mapping[str, Field]
    short: tuple[str, ...] = ()
    """The fields that a bare value, or a list of values, stands for."""
    body: str | None = None
    """The field that an XML element's text stands for, if that is not the short one."""
    synonyms: Mapping[str, str] = field(default_factory=dict)
    elsewhere: Mapping[str, str] = field(default_factory=dict)
    """Names that don't belong here, each with where it does."""
    shared: bool = False
    """Other tools put their own attributes and children on this XML element."""

    def read(self, node: Node, problems: Problems) -> Any:
        """None if a mistake was reported."""
        errors = problems.errors
        values = self.values(node, problems)
        return self.build(line=node.line, **values) if problems.errors == errors else None

    def values(self, node: Node, problems: Problems) -> dict[str, Any]:
        """The fields that could be read."""
        values: dict[str, Any] = {}
        given: dict[str, Node] = {}
        for key, child in self._entries(node):
            try:
                if key not in self.fields:
                    self._unknown(child, node, problems)
                    continue
                kind = self.fields[key].kind
                if given.setdefault(key, child) is child:
                    values[key] = kind.read(child, problems)
                elif isinstance(kind, Many | Named):
                    values[key] = values.get(key, ()) + kind.read(child, problems)
                else:
                    raise _given_twice(key, given[key], child)
            except ParseError as error:
                problems.error(error.line, str(error))
        for key in self._required:
            if key not in given:
                problems.error(
                    node.line, f"{node.shown} needs {_as_written(key, node)}. {self.fields[key].help}"
                )
        return values

    @cached_property
    def _required(self) -> list[str]:
        return [key for key, each in self.fields.items() if each.required]

    @cached_property
    def _xml_names(self) -> tuple[str, ...]:
        return tuple(key.replace("_", "-") for key in (*self.fields, *self.synonyms))

    def _entries(self, node: Node) -> Iterator[tuple[str, Node]]:
        for child in node.children if node.form != "list" else ():
            if child.name:
                key = child.key
                yield self.synonyms.get(key, key), child
            else:
                yield from self._short_entries(replace(child, name=node.name))
        if node.form == "list" or node.text:
            yield from self._short_entries(node if node.form == "list" else replace(node, children=[]))

    def _short_entries(self, node: Node) -> Iterator[tuple[str, Node]]:
        keys = (self.body,) if self.body and node.form == "element" else self.short
        items = node.children if node.form == "list" and len(keys) > 1 else [node]
        if len(items) != len(keys):
            raise ParseError(node.line, f"{node.shown} takes these fields: {', '.join(self.fields)}.")
        yield from ((key, replace(item, name=node.name)) for key, item in zip(keys, items, strict=True))

    def _unknown(self, child: Node, parent: Node, problems: Problems) -> None:
        """Raises, unless it is another tool's."""
        known = self._xml_names if child.is_xml else tuple(self.fields)
        if child.key in self.elsewhere:
            where = self.elsewhere[child.key]
            if not (child.is_xml and child.key in _COMMON_WORDS):
                raise ParseError(child.line, f"{child.shown} does not belong here. {where}")
            problems.warn(child.line, f"{child.shown} was ignored. Is it meant for mcp-qa-eval? {where}")
            return
        if self.shared and child.is_xml:
            if not (meant := _typo_of(child.key, known)):
                return
            hint = f" Did you mean {meant}?"
        else:
            hint = did_you_mean(child.name[:80], known) or f" It takes {', '.join(known)}."
        what = f"{child.form} {child.shown} in {parent.shown}" if child.is_xml else f"key {child.shown}"
        raise ParseError(child.line, f"Unknown {what}.{hint}")

    def properties(self) -> JsonObject:
        return {key: {"description": each.help, **each.kind.schema()} for key, each in self.fields.items()}

    def schema(self) -> JsonObject:
        full: JsonObject = {"type": "object", "properties": self.properties(), "additionalProperties": False}
        if self._required:
            full["required"] = self._required
        if not self.short:
            return full
        short = self.fields[self.short[0]].kind.schema()
        if (length := len(self.short)) > 1:
            short = {"type": "array", "items": short, "minItems": length, "maxItems": length}
        return {"anyOf": [short, full]}


def _given_twice(key: str, first: Node, second: Node) -> ParseError:
    if not second.is_xml or first.name.lower() == second.name.lower():
        return ParseError(second.line, f"{second.shown} is given twice: on line {first.line} too.")
    return ParseError(
        second.line,
        f"Both {first.shown} (line {first.line}) and {second.shown} could be the {key}. "
        f"Write the right one as <{_as_written(key, second)}>.",
    )


@lru_cache(maxsize=1024)
def _typo_of(key: str, known: tuple[str, ...]) -> str | None:
    if key in _NOT_TYPOS:
        return None
    alike = [word for word in known if abs(len(word) - len(key)) <= 2]
    swapped = [word for word in alike if sorted(word) == sorted(key)]
    return next(iter(swapped or get_close_matches(key.replace("_", "-"), alike, n=1, cutoff=0.8)), None)


@dataclass(frozen=True)
class OneOf:
    """An XML element's name says which. In YAML one key does, with the fields under it or beside it."""

    noun: str
    shapes: Mapping[str, Shape]

    def read(self, node: Node, problems: Problems) -> Any:
        tags = [node] if node.is_xml else [child for child in node.children if child.key in self.shapes]
        if len(tags) > 1:
            raise ParseError(
                tags[1].line, f"{tags[1].name} is another {self.noun}. Start it with its own '- '."
            )
        if not tags or tags[0].key not in self.shapes:
            word = node.name if node.is_xml else node.children[0].name if node.children else node.text
            known = [_as_written(key, node) for key in self.shapes]
            hint = did_you_mean(word[:80], known)
            raise ParseError(node.line, f'Unknown {self.noun} "{word[:80]}". Use {", ".join(known)}.{hint}')
        tag = tags[0]
        if not node.is_xml:
            own = tag.children if tag.form == "mapping" else [replace(tag, name="")]
            beside = [child for child in node.children if child is not tag]
            tag = Node(tag.name, tag.line, "mapping", children=own + beside)
        return self.shapes[tag.key].read(tag, problems)

    def schema(self) -> JsonObject:
        return {
            "anyOf": [
                {
                    "type": "object",
                    "properties": {**shape.properties(), key: shape.schema()},
                    "required": [key],
                    "additionalProperties": False,
                }
                for key, shape in self.shapes.items()
            ]
        }
