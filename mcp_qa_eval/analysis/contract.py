"""What changed in a server's tools, and which of those changes break a caller."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from mcp_qa_eval.core.baseline import Contract, ToolContract
from mcp_qa_eval.core.json_values import JsonObject, as_json, required, resolve_ref, same
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.results.comparison import Break, ContractDiff, ToolChange

_ALIKE = 0.6
_MOST_NODES = 200
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_BOUNDS = {
    "minimum": min,
    "minLength": min,
    "minItems": min,
    "maximum": max,
    "maxLength": max,
    "maxItems": max,
}
"""Each with the function that picks the looser."""
_NO_REAL_BOUND = 2**53 - 1  # zod gives every integer this one.


def contract_diff(target: str, before: Contract, after: Contract) -> ContractDiff:
    return ContractDiff(target, tool_changes(before, after), tuple(_breaks(before, after)))


def tool_changes(before: Contract, after: Contract) -> tuple[ToolChange, ...]:
    changes = []
    if before.instructions != after.instructions:
        changes.append(ToolChange(None, "instructions", before.instructions, after.instructions))
    for name in before.tools | after.tools:
        old, new = before.tools.get(name), after.tools.get(name)
        if old and new:
            changes += [ToolChange(name, *found) for found in _differences((), dict(old), dict(new))]
        else:
            changes.append(
                ToolChange(name, "tool", old.description if old else None, new.description if new else None)
            )
    return tuple(changes)


def _differences(path: tuple[str, ...], before: Any, after: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences((*path, key), before.get(key), after.get(key))
    elif before != after:
        yield ".".join(path), before, after


def _breaks(before: Contract, after: Contract) -> Iterator[Break]:
    renamed = _renamings(
        *({name: _tool_looks(tool) for name, tool in each.tools.items()} for each in (before, after))
    )
    for name, old in before.tools.items():
        if (new := after.tools.get(name)) is None:
            yield Break(name, f"The tool is gone.{_seems_renamed(renamed.get(name))}", renamed.get(name))
        elif old != new:
            yield from (Break(name, message) for message in _tool_breaks(old, new))


def _tool_breaks(old: ToolContract, new: ToolContract) -> Iterator[str]:
    was_a_read, is_a_read = ((tool.annotations or {}).get("readOnlyHint") is True for tool in (old, new))
    if was_a_read and not is_a_read:
        yield "It is no longer marked read-only."
    for path, before, after in _side_by_side(old.input_schema, new.input_schema):
        if path and (narrowing := next(_narrowings(before, after), None)):
            yield f"The argument {path} {narrowing}."
        # A nested object that declares no properties takes any.
        if not path or after.fields:
            yield from _argument_breaks(path, before, after)
    if old.output_schema and not new.output_schema:
        yield "Its output schema is gone."
    elif old.output_schema and new.output_schema:
        for path, before, after in _side_by_side(old.output_schema, new.output_schema):
            yield from _output_breaks(path, before, after)


def _argument_breaks(path: str, before: "_Shape", after: "_Shape") -> Iterator[str]:
    renamed = _renamings(before.field_looks, after.field_looks)
    for name in before.fields:
        if name not in after.fields:
            yield f"The argument {_joined(path, name)} is gone.{_seems_renamed(renamed.get(name))}"
    for name in sorted(after.required_since(before) - set(renamed.values())):
        how = "is now required" if name in before.fields else "is new, and required"
        yield f"The argument {_joined(path, name)} {how}."


def _narrowings(before: "_Shape", after: "_Shape") -> Iterator[str]:
    if after.kinds and not (before.kinds and all(after.takes(kind) for kind in before.kinds)):
        yield f"took {before.kinds_text}, and now only {after.kinds_text}"
    if after.choices is not None and before.choices is None:
        yield f"now takes only {as_json(after.choices)}"
    elif after.choices is not None and before.choices is not None:
        if gone := [old for old in before.choices if not any(same(old, new) for new in after.choices)]:
            yield f"no longer takes {as_json(gone)[1:].removesuffix(']')}"
    elif before.choices is None:
        for keyword, looser in _BOUNDS.items():
            old, new = before.bound(keyword), after.bound(keyword)
            if new is not None and (old is None or looser(old, new) != new):
                had = "none" if old is None else f"{old:.12g}"
                yield f"has a {keyword} of {new:.12g}, where it had {had}"
        # A generator may begin to spell out a format as a pattern.
        if after.shared("pattern") and not (before.shared("pattern") or before.shared("format")):
            yield f"must now match {shorten(after.shared('pattern'))}"


def _output_breaks(path: str, before: "_Shape", after: "_Shape") -> Iterator[str]:
    old_kinds, new_kinds = (shape.kinds - {"null"} for shape in (before, after))
    if (
        path
        and old_kinds
        and new_kinds
        and not (any(map(after.takes, old_kinds)) or any(map(before.takes, new_kinds)))
    ):
        yield f"The output field {path} was {before.kinds_text}, and is now {after.kinds_text}."
        return
    renamed = _renamings(before.field_looks, after.field_looks)
    for name in before.fields:
        if name not in after.fields:
            yield f"The output field {_joined(path, name)} is gone.{_seems_renamed(renamed.get(name))}"


def _side_by_side(old: JsonObject, new: JsonObject) -> Iterator[tuple[str, "_Shape", "_Shape"]]:
    """Each place that both schemas have. A shared definition goes by the first path to it."""
    waiting = [("", _Shape([old], old), _Shape([new], new))]
    seen: set[tuple[int, ...]] = set()
    for path, before, after in waiting:
        if (nodes := tuple(map(id, (*before.nodes, *after.nodes)))) in seen:
            continue
        seen.add(nodes)
        yield path, before, after
        waiting += [
            (_joined(path, name), shape, after.fields[name])
            for name, shape in before.fields.items()
            if name in after.fields
        ]
        waiting += [
            (path + place, before.parts.get(place) or _Shape([], old), shape)
            for place, shape in after.parts.items()
            if before.takes("object" if place == ".*" else "array")
        ]


class _Shape:
    """What any of some schemas accepts, however a generator spelt that."""

    def __init__(self, nodes: Iterable[Any], root: JsonObject) -> None:
        self.nodes = [node for node in nodes if isinstance(node, dict)]
        self._root = root

    @cached_property
    def _alternatives(self) -> list[JsonObject]:
        waiting, found = list(self.nodes), []
        for _ in range(_MOST_NODES):  # A reference may lead back to itself.
            if not waiting:
                break
            node = dict(waiting.pop())
            if "$ref" in node:
                waiting.append(_merged([resolve_ref(node.pop("$ref"), self._root), node]))
            elif isinstance(node.get("allOf"), list):
                waiting.append(_merged([*map(self._resolved, node.pop("allOf")), node]))
            elif key := next((key for key in ("anyOf", "oneOf") if isinstance(node.get(key), list)), None):
                waiting += [_merged([node, self._resolved(branch)]) for branch in node.pop(key)]
            else:
                found.append(_one_spelling(node))
        return found

    def _resolved(self, node: Any) -> Any:
        return resolve_ref(node["$ref"], self._root) if isinstance(node, dict) and "$ref" in node else node

    @cached_property
    def kinds(self) -> set[str]:
        """Empty if it takes any."""
        each = [_kinds(node) for node in self._alternatives]
        return set().union(*each) if all(each) else set()

    @property
    def kinds_text(self) -> str:
        return " or ".join(sorted(self.kinds)) or "any type"

    def takes(self, kind: str) -> bool:
        return not self.kinds or kind in self.kinds or (kind == "integer" and "number" in self.kinds)

    @cached_property
    def _not_null(self) -> list[JsonObject]:
        return [node for node in self._alternatives if node.get("type") != "null"]

    @cached_property
    def choices(self) -> list[Any] | None:
        lists = [node.get("enum") for node in self._not_null]
        enums = [each for each in lists if isinstance(each, list)]
        return [value for each in enums for value in each] if enums and enums == lists else None

    def bound(self, keyword: str) -> float | None:
        given = [node.get(keyword) for node in self._not_null]
        bounds = [each for each in given if isinstance(each, int | float) and abs(each) < _NO_REAL_BOUND]
        if not bounds or bounds != given or (keyword in ("minLength", "minItems") and 0 in bounds):
            return None
        return _BOUNDS[keyword](bounds)

    @cached_property
    def fields(self) -> dict[str, "_Shape"]:
        declared = [_properties(node) for node in self._alternatives]
        names = dict.fromkeys(name for each in declared for name in each)
        return {name: _Shape((each.get(name) for each in declared), self._root) for name in names}

    @property
    def field_looks(self) -> dict[str, tuple[str, str]]:
        return {
            name: (" ".join(str(node.get("description", "")) for node in shape.nodes), shape.kinds_text)
            for name, shape in self.fields.items()
        }

    def shared(self, keyword: str) -> str:
        """Empty unless every alternative has it."""
        values = [node.get(keyword) for node in self._not_null]
        return str(values[0]) if values and all(values) else ""

    def required_since(self, before: "_Shape") -> set[str]:
        """What a caller must add. In a union, each member is held against those with the same tag."""
        added: set[str] = set()
        for old in before._not_null or [{}]:
            alike = [new for new in self._not_null if self._tags(new).items() <= before._tags(old).items()]
            lacking = [set(required(new)) - set(required(old)) for new in alike or self._not_null]
            added |= min(lacking, key=len, default=set())
        return added

    def _tags(self, node: JsonObject) -> dict[str, str]:
        choices = {name: _Shape([each], self._root).choices for name, each in _properties(node).items()}
        return {name: as_json(each) for name, each in choices.items() if each and len(each) == 1}

    @cached_property
    def parts(self) -> dict[str, "_Shape"]:
        """A list's items, a tuple's, and a map's values."""
        found: defaultdict[str, list[Any]] = defaultdict(list)
        for node in self._alternatives:
            found["[]"].append(node.get("items"))
            found[".*"].append(None if _properties(node) else node.get("additionalProperties"))
            fixed = node.get("prefixItems", node.get("items"))
            for position, item in enumerate(fixed if isinstance(fixed, list) else ()):
                found[f"[{position}]"].append(item)
        shapes = {place: _Shape(nodes, self._root) for place, nodes in found.items()}
        return {place: shape for place, shape in shapes.items() if shape.nodes}


def _one_spelling(node: JsonObject) -> JsonObject:
    if "const" in node:
        return node | {"enum": [node["const"]]}
    if node.get("type") == "boolean":
        return {"enum": [False, True]} | node
    for keyword, way in (("Minimum", 1), ("Maximum", -1)):
        bound = node.get(f"exclusive{keyword}")
        if isinstance(bound, int | float) and not isinstance(bound, bool) and abs(bound) < _NO_REAL_BOUND:
            is_whole = node.get("type") == "integer" and bound == int(bound)
            node[keyword.lower()] = bound + way if is_whole else math.nextafter(bound, way * math.inf)
    return node


def _kinds(node: JsonObject) -> set[str]:
    if isinstance(node.get("enum"), list):
        return {_JSON_TYPES.get(type(value), "null") for value in node["enum"]}
    kinds = node.get("type", "object" if "properties" in node else [])
    return set(map(str, kinds if isinstance(kinds, list) else [kinds]))


def _properties(node: JsonObject) -> JsonObject:
    declared = node.get("properties")
    return declared if isinstance(declared, dict) else {}


def _merged(parts: Iterable[Any]) -> JsonObject:
    nodes = [part for part in parts if isinstance(part, dict)]
    merged = {key: value for node in nodes for key, value in node.items()}
    if "properties" in merged:
        merged["properties"] = {name: each for node in nodes for name, each in _properties(node).items()}
    return merged | {"required": [name for node in nodes for name in required(node)]}


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _tool_looks(tool: ToolContract) -> tuple[str, str]:
    return tool.description, ", ".join(_properties(tool.input_schema))


def _renamings(before: Mapping[str, tuple[str, str]], after: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """Each thing is known by its description, and by its arguments or its type."""
    gone, added = (
        [name for name in before if name not in after],
        [name for name in after if name not in before],
    )

    def likeness(old: str, new: str) -> float:
        (old_text, old_form), (new_text, new_form) = before[old], after[new]
        by_text = SequenceMatcher(None, old_text.split(), new_text.split()).ratio() if old_text.strip() else 0
        is_the_only_one = len(gone) == len(added) == 1 and old_form and old_form == new_form
        by_name = SequenceMatcher(None, old.casefold(), new.casefold()).ratio()
        return max(
            by_name * (old_form == new_form or by_name > 0.8), by_text, _ALIKE if is_the_only_one else 0
        )

    renamed: dict[str, str] = {}
    for score, old, new in sorted(
        ((likeness(old, new), old, new) for old in gone for new in added), reverse=True
    ):
        if score >= _ALIKE and old not in renamed and new not in renamed.values():
            renamed[old] = new
    return renamed


def _seems_renamed(name: str | None) -> str:
    return f" It seems to be renamed to {shorten(name)}." if name else ""
