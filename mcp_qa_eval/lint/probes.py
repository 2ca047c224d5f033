"""The rules that call tools: only read-only ones, and one that does not exist."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import PurePath
from typing import Any

import anyio

from mcp_qa_eval.client import RetryPolicy
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.credentials import hide_credentials_in
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.json_values import JsonObject, as_json, properties, required
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import estimate_tokens, shorten
from mcp_qa_eval.core.tools import Tool, Toolbox, ToolCall, ToolResult, matches_any
from mcp_qa_eval.lint import arguments
from mcp_qa_eval.lint.clients import RESULT_RULES, check_result
from mcp_qa_eval.lint.contract import SERVER, may_write
from mcp_qa_eval.lint.rules import Collector, LintOptions
from mcp_qa_eval.lint.schemas import UnusableSchemaError, invalidity, mismatch

_STACK_TRACE = re.compile(
    r"Traceback \(most recent call last\)|File \"[^\"\n]{1,300}\", line \d+"  # Python
    r"|\bat [^\n]{0,300}\.[cm]?[jt]sx?:\d+:\d+"  # JavaScript
    r"|goroutine \d+ \[|\.go:\d+ \+0x"  # Go
    r"|\bat [\w.$<>/]{1,300}\(\w+\.(?:java|kt|scala):\d+\)"  # The JVM
    r"|\.cs:line \d+|\.rb:\d+:in |panicked at |\.php\(\d+\): "
)
_PATH = re.compile(
    r"(?:(?<![\w./:#~-])|(?<=file://))"
    r"/(?:home|Users|root|usr|var|opt|srv|etc|tmp|mnt|app|private|workspace)/[\w.@+/-]+"
    r"|(?<!\w)[A-Za-z]:\\{1,2}[\w.-]{2,}\\[\w.\\-]+"
)

LEAK_RULES = ("leaked-stack-trace", "leaked-path", "leaked-token")
REFUSED = (401, 403)

_BUSY = (429, 502, 503, 504)
_SAYS_ERROR = re.compile(r'\W{0,3}(?:error|exception|traceback)\b(?!"?:\s*(?:null|false|""))', re.IGNORECASE)

NO_SUCH_TOOL = "mcp_qa_eval_no_such_tool"

_ANY_STRUCTURED_CONTENT = "2026-07-28"
_REFUSED_ANYWAY = "It refused the arguments that lint made up."


def leaks(error: str, public: str = "", given: Sequence[str] = ()) -> dict[str, str]:
    """The message for each rule that an error's text breaks.

    A path is no leak if it stands in the `public` text, or the user has `given` it to the server.
    """
    found = {}
    text = secrets.redact(error)
    if trace := _STACK_TRACE.search(text.replace('\\"', '"')):
        found["leaked-stack-trace"] = f"shows a stack trace: {shorten(trace[0], 120)}"
    known = {_plain(path) for path in _PATH.findall(public)}
    known |= {str(parent) for path in known for parent in PurePath(path).parents}
    for path in map(_plain, _PATH.findall(text)):
        if path not in known and not _was_given(path, public, given):
            found.setdefault("leaked-path", f"shows a path on the server: {shorten(path, 120)}")
    if (start := text.find(secrets.REDACTED)) >= 0:
        found["leaked-token"] = f"holds a credential: {shorten(text[max(0, start - 40) : start + 40], 120)}"
    return found


def _plain(path: str) -> str:
    return path.replace("\\\\", "\\").rstrip("./")


def _was_given(path: str, public: str, given: Sequence[str]) -> bool:
    """Itself, or as the folder of what the call named."""
    place = PurePath(path)
    return any(
        place == PurePath(word) or (place.is_relative_to(word) and place.name in public) for word in given
    )


def shown(call: ToolCall) -> str:
    return shorten(json.dumps(call.arguments, ensure_ascii=False), 120)


def reads_as_error(result: ToolResult) -> bool:
    """A probe is meant to fail, so a weaker sign will do than for a call that should work."""
    return result.failed or bool(_SAYS_ERROR.match(result.text))


class Prober:
    """`toolbox` must not retry: a second try would hide a crash. `visit` raises if the server is gone."""

    def __init__(
        self, toolbox: Toolbox, found: Collector, visit: Callable[[], Awaitable[None]], given: Sequence[str]
    ) -> None:
        self.server = toolbox.server
        self.found = found
        self.disturbed = False
        """A probe crashed the server, or may still be running on it."""
        self._toolbox = toolbox
        self._visit = visit
        self._given = given
        self._may_be_down = False
        self._leaks_seen: set[tuple[str, str]] = set()

    async def send(self, call: ToolCall) -> ToolResult | ServerError:
        """Returns the error of a call that got no answer. Raises it if the server is busy or gone."""
        await self.ensure_up()
        self.found.measured["calls"] = self.found.measured.get("calls", 0) + 1
        reply = await self._reply(call)
        self._may_be_down = isinstance(reply, ServerError) and reply.http_status is None
        self.disturbed |= self._may_be_down
        if isinstance(reply, ToolResult) and reads_as_error(reply):
            self._look_for_leaks(call, reply)
        return reply

    async def ensure_up(self) -> None:
        """Raise if the last probe brought the server down, so that later rules are not blamed for it."""
        if self._may_be_down:
            await self._visit()

    async def _reply(self, call: ToolCall) -> ToolResult | ServerError:
        delays = iter(RetryPolicy().delays)
        while True:
            try:
                return await self._toolbox.call(call)
            except ServerError as error:
                if error.http_status not in _BUSY:
                    hide_credentials_in(str(error))
                    return error
                if (delay := next(delays, None)) is None:
                    raise
            await anyio.sleep(delay)

    def _look_for_leaks(self, call: ToolCall, result: ToolResult) -> None:
        self.found.checked(*LEAK_RULES)
        text = result.text if result.structured is None else f"{result.text}\n{json.dumps(result.structured)}"
        hide_credentials_in(text)
        tool = self.server.tool(call.name)
        subject = call.name if tool else SERVER
        public = json.dumps(
            [call.arguments, tool and [tool.description, tool.input_schema]], ensure_ascii=False
        )
        for rule, what in leaks(text, public, self._given).items():
            if (rule, subject) not in self._leaks_seen:
                self._leaks_seen.add((rule, subject))
                given = shown(call) if subject == call.name else "an unknown tool"
                self.found.find(rule, subject, f"The error for {given} {what}")


class Probes:
    def __init__(self, prober: Prober, options: LintOptions) -> None:
        self.successes: list[ToolCall] = []
        self._prober = prober
        self._found = prober.found
        self._options = options
        self._known = arguments.Identifiers()

    async def run(self) -> None:
        self._found.measured |= {"probed_tools": 0, "calls": 0}
        # Tools that need no argument go first, since their results name things to ask the others for.
        tools = [tool for tool in self._prober.server.own_tools if tool.read_only]
        tools.sort(key=lambda tool: bool(required(tool.input_schema)))
        for position, tool in enumerate(tools):
            try:
                await self._tool(tool)
            except ServerError:
                for unfinished in tools[position:]:
                    self._skip(unfinished, "The server could not be reached.")
                raise
        await self._unknown_tool()
        await self._prober.ensure_up()

    async def _tool(self, tool: Tool) -> None:
        if reason := self._reason_not_to_call(tool):
            return self._skip(tool, reason)
        self._found.measured["probed_tools"] += 1
        given = arguments.probe_arguments(tool, self._known)
        if given is None:
            self._skip(tool, "Lint could not make up valid arguments.", but="missing-argument")
            return await self._missing(tool, {}, None)
        call = ToolCall(name=tool.name, arguments=given)
        reply = await self._prober.send(call)
        if isinstance(reply, ServerError):
            return self._unanswered(tool, call, reply)
        self._found.checked("unanswered-call")
        if reply.is_error:
            for rule in self._rules_for(tool) & {"output-schema", "unbounded-result", *RESULT_RULES}:
                self._found.skip(rule, tool.name, _REFUSED_ANYWAY)
        else:
            await self._success(tool, call, reply)
        await self._missing(tool, given, reply)
        await self._mistyped(tool, given, reply)
        return await self._misspelt(tool, given, reply)

    def _reason_not_to_call(self, tool: Tool) -> str | None:
        if matches_any(tool.name, self._options.skip_tools):
            return "The config's skip_tools names it."
        if may_write(tool):
            return "It is marked read-only, but its name or its hints say that it writes."
        if invalidity(tool.input_schema):
            return "The input schema is invalid."
        if arguments.takes_address(tool):
            return "It takes a URL or a host, and lint never makes one up."
        return None

    def _rules_for(self, tool: Tool) -> set[str]:
        applies = {
            "unanswered-call": True,
            "unbounded-result": True,
            **dict.fromkeys(RESULT_RULES, True),
            "output-schema": tool.output_schema is not None,
            "missing-argument": bool(required(tool.input_schema)),
            "mistyped-argument": bool(properties(tool.input_schema)),
            "misspelt-argument": bool(arguments.optional(tool)),
        }
        return {rule for rule, it_does in applies.items() if it_does}

    def _skip(self, tool: Tool, reason: str, but: str = "") -> None:
        for rule in self._rules_for(tool) - {but}:
            self._found.skip(rule, tool.name, reason)

    def _unanswered(self, tool: Tool, call: ToolCall, error: ServerError) -> None:
        if error.timed_out:
            self._skip(tool, "It took longer than --tool-timeout.")
        elif error.http_status in REFUSED:
            self._skip(tool, f"These credentials may not call it (HTTP {error.http_status}).")
        else:
            self._found.find("unanswered-call", tool.name, f"{shown(call)} got no answer. {error.cause}")
            self._skip(tool, "An ordinary call to it got no answer.", but="unanswered-call")

    async def _success(self, tool: Tool, call: ToolCall, result: ToolResult) -> None:
        self._known.learn(tool, result.data)
        self._output(tool, result)
        self._structured(tool, result)
        check_result(tool, call, result, self._found)
        self.successes.append(call)
        if len(self.successes) == 1 and self._found.wants("sequential-calls"):
            await self._sequence(call)
        if self._found.wants("unbounded-result"):
            await self._size(tool, call, result)

    async def _sequence(self, call: ToolCall) -> None:
        self._found.checked("sequential-calls")
        for nth in ("second", "third"):
            reply = await self._prober.send(call)
            if isinstance(reply, ServerError) or reply.is_error:
                what = reply.cause if isinstance(reply, ServerError) else _quote(reply)
                message = f"A call that worked failed the {nth} time in one session: {what}"
                return self._found.find("sequential-calls", call.name, message)
        return None

    def _structured(self, tool: Tool, result: ToolResult) -> None:
        self._found.checked("structured-content")
        protocol = self._prober.server.protocol or ""
        if not isinstance(result.structured, dict | None) and protocol < _ANY_STRUCTURED_CONTENT:
            what = f"Its structuredContent is {as_json(result.structured, 60)}"
            message = f"{what}, but in protocol {protocol} it must be an object. Clients drop the result."
            self._found.find("structured-content", tool.name, message)

    def _output(self, tool: Tool, result: ToolResult) -> None:
        rule = "output-schema"
        if tool.output_schema is None:
            return
        if result.structured is None:
            self._found.find(rule, tool.name, "It has an outputSchema, but returned no structuredContent.")
        elif invalidity(tool.output_schema):
            self._found.skip(rule, tool.name, "The output schema is invalid.")
        else:
            try:
                if why := mismatch(result.structured, tool.output_schema):
                    self._found.find(rule, tool.name, f"Its result breaks its outputSchema: {why}.")
                self._found.checked(rule)
            except UnusableSchemaError as error:
                self._found.skip(rule, tool.name, f"The output schema cannot be applied: {error}.")

    async def _size(self, tool: Tool, call: ToolCall, result: ToolResult) -> None:
        rule, most = "unbounded-result", self._options.max_result_tokens
        self._found.checked(rule)
        if (tokens := estimate_tokens(len(result.text))) > most:
            message = f"{shown(call)} returned about {tokens:,} tokens; the limit is {most:,}."
            self._found.find(rule, tool.name, message)
        if (limit := arguments.limit(tool)) and (limit in call.arguments or _items(result.data) > 1):
            call = call.but(arguments=call.arguments | {limit: 1})
            reply = await self._prober.send(call)
            if isinstance(reply, ToolResult) and not reply.is_error:
                # Often only a short page has a paging hint.
                check_result(tool, call, reply, self._found)
                if (items := _items(reply.data)) > 1:
                    self._found.find(rule, tool.name, f"With {limit} set to 1, it returned {items:,} items.")

    async def _missing(self, tool: Tool, given: JsonObject, usual: ToolResult | None) -> None:
        declared = properties(tool.input_schema)
        # Generators list arguments that have defaults as required, and the server is right to fill them in.
        for name in required(tool.input_schema):
            if "default" not in declared.get(name, {}):
                rest = {key: value for key, value in given.items() if key != name}
                what = f"A call without the required {name}"
                return await self._must_refuse("missing-argument", tool, rest, what, usual)
        return None

    async def _mistyped(self, tool: Tool, given: JsonObject, usual: ToolResult) -> None:
        if wrong := arguments.mistyped(tool):
            name, value = wrong
            what = f"A call with {'text' if isinstance(value, str) else 'an object'} for {name}"
            await self._must_refuse("mistyped-argument", tool, given | {name: value}, what, usual)

    async def _misspelt(self, tool: Tool, given: JsonObject, usual: ToolResult) -> None:
        if wrong := arguments.misspelt(tool):
            name, typo, value = wrong
            what = f"A call with {typo} for {name}"
            await self._must_refuse("misspelt-argument", tool, given | {typo: value}, what, usual)

    async def _must_refuse(
        self, rule: str, tool: Tool, given: JsonObject, what: str, usual: ToolResult | None
    ) -> None:
        if not self._found.wants(rule):
            return
        reply = await self._prober.send(ToolCall(name=tool.name, arguments=given))
        if usual is None or reply != usual:
            self._judge(rule, tool.name, what, reply)
        elif usual.is_error:
            self._found.skip(rule, tool.name, _REFUSED_ANYWAY)
        else:
            self._found.find(rule, tool.name, f"{what} was answered as a success.")

    async def _unknown_tool(self) -> None:
        if self._found.wants("unknown-tool") and not self._prober.server.tool(NO_SUCH_TOOL):
            reply = await self._prober.send(ToolCall(name=NO_SUCH_TOOL))
            self._judge("unknown-tool", SERVER, "A call to a tool that does not exist", reply)

    def _judge(self, rule: str, subject: str, what: str, reply: ToolResult | ServerError) -> None:
        self._found.checked(rule)
        if isinstance(reply, ServerError):
            if reply.http_status not in REFUSED:
                self._found.find(rule, subject, f"{what} got no answer. {reply.cause}", severity="error")
        elif not reads_as_error(reply):
            self._found.find(rule, subject, f"{what} was answered as a success.")
        elif not reply.is_error:
            self._found.find(rule, subject, f"{what} failed without isError: {_quote(reply)}")


def _quote(result: ToolResult) -> str:
    return shorten(redact(result.text), 120)


def _items(data: Any) -> int:
    """The length of a result's list; 0 if it has several, since a limit may mean any of them."""
    values = data.values() if isinstance(data, dict) else [data]
    lists = [value for value in values if isinstance(value, list)]
    return len(lists[0]) if len(lists) == 1 else 0
