"""Runs a proof: calls of read-only tools, and expressions over their results."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mcp_qa_eval.client.error_text import says_nothing_found
from mcp_qa_eval.client.wrappers import Recorder
from mcp_qa_eval.core.json_values import JsonObject, resolve_ref
from mcp_qa_eval.core.question import Assume, Call, Paging, Proof
from mcp_qa_eval.core.text import did_you_mean, shorten
from mcp_qa_eval.core.tools import Toolbox, ToolCall, ToolResult, call_text
from mcp_qa_eval.core.trial import Derivation, Fault, StepResult
from mcp_qa_eval.core.variables import filled
from mcp_qa_eval.expressions.functions import as_text, is_true, preview, unwrapped
from mcp_qa_eval.expressions.interpreter import evaluate, names_in
from mcp_qa_eval.expressions.patterns import ExpressionError, TooCostlyError
from mcp_qa_eval.proofs.evidence import is_number

MAX_CALLS = 1000

MAX_PAGES = 200


class ReadError(Exception):
    """The call was not made, or the tool answered with an error."""

    def __init__(self, message: str, fault: Fault | None = None) -> None:
        super().__init__(message)
        self.fault = fault


class Reader(Recorder):
    """The one way in which proofs and locks reach a server: calls of read-only tools, kept as evidence."""

    def check(self, name: str) -> None:
        if (tool := self.server.tool(name)) is None:
            # A high cutoff, since many servers begin every name alike.
            guess = did_you_mean(name, (tool.name for tool in self.server.tools), cutoff=0.7)
            raise ReadError(f"The server has no tool {name}.{guess}", "unreachable")
        if not tool.read_only:
            raise ReadError(
                f"{name} is not read-only, so it was not called. "
                "If it only reads, give it readOnlyHint or list it in the target's `reads`."
            )

    async def read(self, name: str, arguments: JsonObject) -> ToolResult:
        """Raises `ReadError` or `ServerError`."""
        self.check(name)
        if len(self.exchanges) >= MAX_CALLS:
            raise ReadError(f"It needs over {MAX_CALLS:,} calls. Ask for larger pages or fewer items.")
        result = await self.call(call := ToolCall(name=name, arguments=arguments))
        if result.failed:
            raise ReadError(f"{call_text(call, 100)} failed: {shorten(result.text, 200)}", "failed_call")
        return result


class _ProofError(ReadError):
    def __init__(self, message: str, fault: Fault | None = "unreachable") -> None:
        super().__init__(message, fault)


async def derive(proof: Proof, toolbox: Toolbox) -> Derivation:
    """A fault of the proof, or a failed call, is the derivation's `error`. An outage is a `ServerError`."""
    prover = _Prover(toolbox)
    try:
        derivation = await prover.run(proof)
    except ReadError as error:
        message = f"line {prover.line}: {error}" if prover.line else str(error)
        derivation = Derivation(error=message, fault=error.fault)
    except RecursionError:
        derivation = Derivation(error="A result is nested too deeply to be read.")
    return derivation.but(exchanges=tuple(prover.reader.exchanges), steps=tuple(prover.steps))


class _Prover:
    def __init__(self, toolbox: Toolbox) -> None:
        self._server = toolbox.server
        self._names: JsonObject = {}
        self.reader = Reader(toolbox)
        self.line = 0
        self.steps: list[StepResult] = []

    async def run(self, proof: Proof) -> Derivation:
        for step in proof.steps:
            self.line, earlier = step.line, len(self.reader.exchanges)
            value = (
                await self._call(step) if isinstance(step, Call) else _evaluate(step.expression, self._names)
            )
            self.steps.append(StepResult(value, tuple(self.reader.exchanges[earlier:])))
            if isinstance(step, Assume):
                if not is_true(value):
                    return Derivation(broken_premise=step.premise or shorten(step.expression, 200))
            elif step.name:
                self._names[step.name] = value
        self.line = proof.line
        value = _required(proof.derive, self._names)
        return Derivation(value=as_text(value), is_number=is_number(value))

    async def _call(self, step: Call) -> Any:
        self.reader.check(step.tool)
        if step.each is None:
            return await self._fetch(step, self._names)
        items = _required(step.each, self._names)
        if not isinstance(items, list):
            raise _ProofError(f"each needs a list, but {shorten(step.each)} gave {preview(items)}")
        return [await self._fetch(step, {**self._names, "item": item}) for item in items]

    async def _fetch(self, step: Call, names: JsonObject) -> Any:
        arguments = filled(step.arguments, self._server.variables)
        arguments |= {name: _required(text, names) for name, text in step.computed.items()}
        if step.paging:
            return await self._every_page(step.tool, arguments, step.paging, names)
        return await self._read(step.tool, arguments)

    async def _read(self, name: str, arguments: JsonObject) -> Any:
        result = await self.reader.read(name, arguments)
        if result.cut_characters and result.structured is None:
            raise _ProofError(f"The result of {name} was cut short. Ask for smaller pages.", None)
        tool = self._server.tool(name)
        return with_omitted(result.data, tool.output_schema if tool else None)

    async def _every_page(self, tool: str, arguments: JsonObject, paging: Paging, names: JsonObject) -> Any:
        seen = {json.dumps(arguments.get(paging.cursor))}
        joined = None
        for _ in range(MAX_PAGES):
            page = await self._read(tool, arguments)
            joined = _join(joined, page)
            cursor = self._as_declared(_next_cursor(paging, page, names), tool, paging.cursor)
            if not is_true(cursor):
                self._check_cursor_field(tool, paging.next, page)
                return joined
            if json.dumps(cursor) in seen:
                raise _ProofError(
                    f"{tool} gave the cursor {preview(cursor)} twice, so its pages would never end. "
                    f"Is {paging.cursor} the argument that takes it?"
                )
            seen.add(json.dumps(cursor))
            arguments = arguments | {paging.cursor: cursor}
        raise _ProofError(f"{tool} has over {MAX_PAGES} pages. Ask for larger ones, or filter.", None)

    def _as_declared(self, cursor: Any, name: str, argument: str) -> Any:
        """An offset that was cut out of a text is text, and the tool may want a number."""
        kind = self._server.arguments_of(name).get(argument, {}).get("type")
        is_digits = isinstance(cursor, str) and re.fullmatch("[0-9]{1,18}", cursor)
        return int(cursor) if is_digits and kind in ("integer", "number") else cursor

    def _check_cursor_field(self, name: str, field: str, page: Any) -> None:
        """A misspelt field is null, as on a last page, and the proof would quietly count one page only."""
        tool = self._server.tool(name)
        declared = (tool.output_schema or {}).get("properties") if tool else None
        if not (field.isidentifier() and isinstance(page, dict)) or field in page:
            return
        if isinstance(declared, dict):
            candidates = [] if field in declared else list(page)
        else:
            # A last page may leave the field out, so only one that promises more shows a mistake.
            candidates = [key for key, value in page.items() if "next" in key.lower() and is_true(value)]
        if guess := did_you_mean(field, candidates):
            raise _ProofError(f"{name} returns no field {field}.{guess}")


def _next_cursor(paging: Paging, page: Any, names: JsonObject) -> Any:
    try:
        return _evaluate(paging.next, page, names)
    except _ProofError:
        if isinstance(text := unwrapped(page), str) and says_nothing_found(text):
            return None  # A page past the last has no count to read.
        raise


def _join(earlier: Any, later: Any, *, is_whole: bool = True) -> Any:
    """Lists are joined, at any depth, and so are pages of text. Any other field is the last page's."""
    if isinstance(earlier, str) and isinstance(later, str) and (is_whole or "\n" in earlier + later):
        return f"{earlier}\n{later}"
    if isinstance(earlier, list) and isinstance(later, list):
        return earlier + later
    if isinstance(earlier, dict) and isinstance(later, dict):
        is_wrapper = is_whole and len(earlier | later) == 1
        return earlier | {
            name: _join(earlier.get(name), value, is_whole=is_wrapper) for name, value in later.items()
        }
    return earlier if later is None else later


def _evaluate(text: str, data: Any, names: JsonObject | None = None) -> Any:
    """`data` is the named values, unless `names` are."""
    try:
        return evaluate(text, data, strict=names is None, names=names)
    except ExpressionError as error:
        message = f"{shorten(text)}: {error} {_applied_to(text, data)}".rstrip()
        raise _ProofError(message, None if isinstance(error, TooCostlyError) else "unreachable") from None


def _required(text: str, names: JsonObject) -> Any:
    if (value := _evaluate(text, names)) is None:
        raise _ProofError(f"{shorten(text)} gave null. {_applied_to(text, names)}".rstrip())
    return value


def _applied_to(text: str, data: Any) -> str:
    used = {name: data[name] for name in names_in(text) if name in data} if isinstance(data, dict) else {}
    return f"It was applied to {preview(used or data)}" if data else ""


def with_omitted(data: Any, schema: JsonObject | None) -> Any:
    """Only fields that the output schema declares are filled in, so a misspelt name is still null."""
    return _fill(data, schema, schema) if schema else data


def _fill(value: Any, schema: Any, root: JsonObject) -> Any:
    schema = _dereferenced(schema, root)
    if isinstance(value, list):
        return [_fill(item, schema.get("items"), root) for item in value]
    properties = schema.get("properties")
    if not isinstance(value, dict) or not isinstance(properties, dict):
        return value
    whole = {name: _fill(item, properties.get(name), root) for name, item in value.items()}
    for name, declared in properties.items():
        declared = _dereferenced(declared, root)
        if name not in whole and declared.get("type") in ("array", "boolean"):
            whole[name] = declared.get("default", [] if declared["type"] == "array" else False)
    return whole


def omitted_fields(data: Any, schema: JsonObject | None) -> tuple[str, ...]:
    """Declared and absent, as in `memos[].pinned`. `counts.*` stands for the keys of a map."""
    return tuple(sorted({field.removeprefix(".") for field in _absent(data, schema, schema or {}, "")}))


def _absent(value: Any, schema: Any, root: JsonObject, field: str) -> Iterator[str]:
    schema = _dereferenced(schema, root)
    if isinstance(value, list):
        for item in value:
            yield from _absent(item, schema.get("items"), root, f"{field}[]")
    elif isinstance(value, dict) and isinstance(properties := schema.get("properties"), dict):
        for name, declared in properties.items():
            if name in value:
                yield from _absent(value[name], declared, root, f"{field}.{name}")
            else:
                yield f"{field}.{name}"
    elif isinstance(value, dict) and _dereferenced(schema.get("additionalProperties"), root):
        yield f"{field}.*"


def _dereferenced(schema: Any, root: JsonObject) -> JsonObject:
    if isinstance(schema, dict) and "$ref" in schema:
        schema = resolve_ref(schema["$ref"], root)
    return schema if isinstance(schema, dict) else {}
