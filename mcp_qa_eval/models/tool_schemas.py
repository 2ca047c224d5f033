"""Tool names and input schemas that every model API accepts."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mcp_qa_eval.core.json_values import JsonObject, digest, objects_in, resolve_ref

LONGEST = 64
"""For a tool's name in OpenAI's formats, and for a property key everywhere."""
LONGEST_FOR_CLAUDE = 128
NOT_IN_TOOL_NAME = re.compile(r"[^a-zA-Z0-9_-]")
NOT_IN_PROPERTY_KEY = re.compile(r"[^a-zA-Z0-9_.-]")

UNIONS = ("allOf", "anyOf", "oneOf")
HOLD_A_SCHEMA = (
    *("items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"),
    *("unevaluatedItems", "unevaluatedProperties", "contentSchema"),
)
HOLD_A_LIST = (*UNIONS, "prefixItems")
HOLD_A_MAP = ("properties", "patternProperties", "dependentSchemas")
DEFINITIONS = ("$defs", "definitions")
IDENTIFIERS = ("$schema", "$id", "$anchor", "$dynamicAnchor")

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")

_TEXTS = ("title", "description", "format", "pattern", "contentEncoding", "contentMediaType", "$comment")
_COUNTS = [end + what for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]

_DEEPEST = 40
# References that each use the next one twice would double the schema at every level.
_MOST_INLINED = 200


def name_problems(
    name: str, forbidden: re.Pattern[str] = NOT_IN_TOOL_NAME, longest: int = LONGEST
) -> list[str]:
    """Why a model API would reject a tool's name. Each reason reads on from "the name"."""
    problems = []
    if not name:
        problems.append("is empty")
    if len(name) > longest:
        problems.append(f"has {len(name)} characters, and the limit is {longest}")
    if characters := dict.fromkeys(forbidden.findall(name)):
        problems.append(f"contains {', '.join(map(repr, characters))}")
    return problems


def accepted_names(
    names: Iterable[str], forbidden: re.Pattern[str] = NOT_IN_TOOL_NAME, longest: int = LONGEST
) -> dict[str, str]:
    """A distinct, acceptable name for each. One that is acceptable already stays, whatever the order."""
    distinct = sorted(set(names))
    chosen = {name: name for name in distinct if not name_problems(name, forbidden, longest)}
    taken = set(chosen)
    for name in distinct:
        if name in chosen:
            continue
        candidate = readable = forbidden.sub("_", name)
        while candidate in taken or name_problems(candidate, forbidden, longest):
            candidate = f"{readable[: longest - 7]}_{digest([name, candidate])[:6]}"
        chosen[name] = candidate
        taken.add(candidate)
    return chosen


def is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_distinct_text(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(v, str) for v in value) and len({*value}) == len(value)


def _is_type(value: Any) -> bool:
    return value in _TYPES or (_is_distinct_text(value) and bool(value) and set(value) <= set(_TYPES))


def _is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


IS_VALID: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(HOLD_A_SCHEMA, is_schema),
    **dict.fromkeys(HOLD_A_LIST, lambda value: isinstance(value, list) and bool(value)),
    **dict.fromkeys((*HOLD_A_MAP, *DEFINITIONS), _is(dict)),
    **dict.fromkeys((*_TEXTS, *IDENTIFIERS, "$ref"), _is(str)),
    **dict.fromkeys(_COUNTS, lambda value: type(value) in (int, float) and value >= 0 and value % 1 == 0),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is(int, float)),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly", "writeOnly"), _is(bool)),
    **dict.fromkeys(("enum", "examples"), _is(list)),
    **dict.fromkeys(("const", "default"), lambda _: True),
    "multipleOf": lambda value: type(value) in (int, float) and value > 0,
    "dependentRequired": lambda value: (
        isinstance(value, dict) and all(map(_is_distinct_text, value.values()))
    ),
    "required": _is_distinct_text,
    "type": _is_type,
}


def modern_equivalents(schema: JsonObject) -> JsonObject:
    """The keywords that keep the meaning of those from OpenAPI 3.0 and early drafts."""
    modern: JsonObject = {}
    if schema.get("nullable") is True and schema.get("type") in _TYPES[:-1]:
        modern["type"] = [schema["type"], "null"]
        if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
            modern["enum"] = [*schema["enum"], None]
    if "example" in schema and "examples" not in schema:
        modern["examples"] = [schema["example"]]
    if isinstance(schema.get("items"), list):
        modern["prefixItems"] = schema["items"]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(exclusive) is True and bound in schema:
            modern[exclusive] = schema[bound]
    required, properties = schema.get("required"), schema.get("properties")
    names = [name for name in required if isinstance(name, str)] if isinstance(required, list) else []
    if isinstance(properties, dict):
        names += [
            key for key, it in properties.items() if isinstance(it, dict) and it.get("required") is True
        ]
    if names:
        modern["required"] = list(dict.fromkeys(names))
    return modern


@dataclass(frozen=True)
class AdaptedSchema:
    schema: JsonObject
    problems: Mapping[str, str | None]
    """Why an API would reject it, as words after "the schema"; with the keyword, if it is nonstandard."""
    renamed: Mapping[str, str]
    """From the server's property keys to the model's, where they differ."""

    def for_server(self, arguments: JsonObject) -> JsonObject:
        return self._rekey(arguments, {new: old for old, new in self.renamed.items()})

    def for_model(self, arguments: JsonObject) -> JsonObject:
        return self._rekey(arguments, self.renamed)

    def _rekey(self, arguments: JsonObject, names: Mapping[str, str]) -> JsonObject:
        """Rename only where the schema declares the key, since free-form data may use the same word."""

        def visit(value: Any, schemas: list[Any]) -> Any:
            nodes = list(self._alternatives(schemas))
            if isinstance(value, list):
                items = [item for node in nodes for item in (node.get("items"), *node.get("prefixItems", ()))]
                return [visit(item, items) for item in value]
            if not isinstance(value, dict) or not nodes:
                return value
            others = [node.get("additionalProperties") for node in nodes]
            others += [schema for node in nodes for schema in node.get("patternProperties", {}).values()]
            rekeyed = {}
            for key, item in value.items():
                shown = self.renamed.get(key, key)
                declared = [
                    node["properties"][shown] for node in nodes if shown in node.get("properties", ())
                ]
                rekeyed[names.get(key, key) if declared else key] = visit(item, declared or others)
            return rekeyed

        return dict(visit(arguments, [self.schema])) if names else arguments

    def _alternatives(self, schemas: list[Any]) -> Iterator[JsonObject]:
        waiting, seen = list(schemas), set()
        while waiting:
            node = waiting.pop()
            if isinstance(node, dict) and id(node) not in seen:
                seen.add(id(node))
                yield node
                waiting += [branch for union in UNIONS for branch in node.get(union, ())]
                waiting += [node.get("then"), node.get("else"), *node.get("dependentSchemas", {}).values()]
                waiting.append(resolve_ref(node["$ref"], self.schema) if "$ref" in node else None)


def adapt_schema(schema: JsonObject, *, plain: bool = False) -> AdaptedSchema:
    """`plain` also spells out references and item types, which OpenAI and its imitators drop or insist on."""
    rewriter = _Rewriter(schema, plain)
    adapted = rewriter.rewrite_root()
    if not rewriter.problems and not plain:
        return AdaptedSchema(schema, {}, {})
    return AdaptedSchema(adapted, rewriter.problems, rewriter.renamed)


class _Rewriter:
    def __init__(self, root: JsonObject, plain: bool) -> None:
        self.problems: dict[str, str | None] = {}
        names = accepted_names(_property_keys(root), NOT_IN_PROPERTY_KEY)
        self._new_keys = {old: new for old, new in names.items() if old != new}
        self.renamed: dict[str, str] = {}
        self._root = root
        self._plain = plain
        self._referenced: set[str] = set()
        self._undefined: list[tuple[str, str, JsonObject]] = []
        self._inlined = 0

    def rewrite_root(self) -> JsonObject:
        if self._root.get("type") != "object":
            self._note('lacks "type": "object" at its root')
        for keyword in ("$ref", *UNIONS):
            if keyword in self._root:
                self._note(f"has {keyword} at its root")
        schema: JsonObject = {"type": "object", "properties": {}, **self._flatten(self._root, ("#",))}
        schema["type"] = "object"
        for keyword in ("enum", "const", "not"):
            schema.pop(keyword, None)
        while self._undefined:
            name, reference, target = self._undefined.pop()
            schema.setdefault("$defs", {})[name] = self._rewrite(target, (reference,), 0)
        return schema

    def _note(self, problem: str, keyword: str | None = None) -> None:
        self.problems[problem] = keyword

    def _flatten(self, node: Any, within: tuple[str, ...]) -> JsonObject:
        """One object that has the properties of every branch."""
        if not isinstance(node, dict) or len(within) > _DEEPEST:
            return {}
        own = {key: value for key, value in node.items() if key not in ("$ref", *UNIONS)}
        parts = [self._rewrite(own, within, 0)]
        reference = node.get("$ref")
        if isinstance(reference, str) and reference not in within and self._may_inline():
            parts.append(self._flatten(resolve_ref(reference, self._root), (*within, reference)))
        for union in UNIONS:
            if IS_VALID[union](node.get(union)):
                branches = [self._flatten(branch, (*within, union)) for branch in node[union]]
                parts += branches if union == "allOf" else [_either(branches)]
        return _both(parts)

    def _rewrite(self, node: Any, within: tuple[str, ...], depth: int) -> Any:
        if isinstance(node, bool):
            return node
        if not isinstance(node, dict) or depth > _DEEPEST:
            self._note("nests too deeply" if isinstance(node, dict) else "has a part that is not a schema")
            return {}
        schema = {}
        for key, value in self._standard(node).items():
            if key in HOLD_A_SCHEMA:
                value = self._rewrite(value, within, depth + 1)
            elif key in HOLD_A_LIST:
                value = [self._rewrite(item, within, depth + 1) for item in value]
            elif key in HOLD_A_MAP:
                value = {self._key(key, k): self._rewrite(v, within, depth + 1) for k, v in value.items()}
            elif key == "required":
                value = [self._new_keys.get(name, name) for name in value]
            schema[key] = value
        if "$ref" in schema:
            schema = self._follow(schema.pop("$ref"), within, depth) | schema
        return _plainer(schema) if self._plain else schema

    def _standard(self, node: JsonObject) -> JsonObject:
        for key, value in node.items():
            if key not in IS_VALID:
                self._note(f"uses the nonstandard keyword {key!r}", key)
            elif not IS_VALID[key](value):
                self._note(f"has an invalid value for {key!r}")
        return {
            key: value
            for key, value in (node | modern_equivalents(node)).items()
            if key in IS_VALID and IS_VALID[key](value) and key not in (*DEFINITIONS, *IDENTIFIERS)
        }

    def _key(self, keyword: str, key: str) -> str:
        if keyword != "properties" or key not in self._new_keys:
            return key
        self._note(
            f"has a property key, {key!r}, that {' and '.join(name_problems(key, NOT_IN_PROPERTY_KEY))}"
        )
        return self.renamed.setdefault(key, self._new_keys[key])

    def _follow(self, reference: str, within: tuple[str, ...], depth: int) -> JsonObject:
        target = resolve_ref(reference, self._root)
        if not isinstance(target, dict):
            if not is_schema(target):
                self._note(f"refers to {reference!r}, which it doesn't contain")
            return {}
        if self._plain and reference not in within and depth < _DEEPEST // 2 and self._may_inline():
            return dict(self._rewrite(target, (*within, reference), depth + 1))
        name = reference.removeprefix("#/$defs/")
        if name_problems(name):
            name = f"ref_{digest(reference)[:8]}"
        if name not in self._referenced:
            self._referenced.add(name)
            self._undefined.append((name, reference, target))
        return {"$ref": f"#/$defs/{name}"}

    def _may_inline(self) -> bool:
        self._inlined += 1
        return self._inlined <= _MOST_INLINED


def _plainer(schema: JsonObject) -> JsonObject:
    if "oneOf" in schema and "anyOf" not in schema:
        schema["anyOf"] = schema.pop("oneOf")
    if "array" in schema.get("type", ""):
        schema.setdefault("items", {})
    return schema


def _both(parts: list[JsonObject]) -> JsonObject:
    merged = {key: value for part in reversed(parts) for key, value in part.items()}
    if properties := _merged_properties(parts, "allOf"):
        merged["properties"] = properties
    if required := [name for part in parts for name in part.get("required", ())]:
        merged["required"] = list(dict.fromkeys(required))
    return merged


def _either(branches: list[JsonObject]) -> JsonObject:
    needs = [branch.get("required", []) for branch in branches]
    always = [name for name in needs[0] if all(name in need for need in needs)]
    merged: JsonObject = {"properties": _merged_properties(branches, "anyOf"), "required": always}
    if all(len(need) > len(always) for need in needs):
        choices = dict.fromkeys(" and ".join(need) for need in needs)
        merged["description"] = f"Give one of: {'; '.join(choices)}."
    return merged


def _merged_properties(parts: list[JsonObject], union: str) -> JsonObject:
    forms: dict[str, list[Any]] = {}
    for part in parts:
        for key, schema in part.get("properties", {}).items():
            if schema not in forms.setdefault(key, []):
                forms[key].append(schema)
    return {key: schemas[0] if len(schemas) == 1 else {union: schemas} for key, schemas in forms.items()}


def _property_keys(root: JsonObject) -> Iterator[str]:
    for node in objects_in(root):
        if isinstance(node.get("properties"), dict):
            yield from node["properties"]
        if isinstance(node.get("required"), list):
            yield from (name for name in node["required"] if isinstance(name, str))
