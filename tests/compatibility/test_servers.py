"""Servers that work in an editor, however they bend the protocol."""

import asyncio
import json
import shlex
import sys
from pathlib import Path

import pytest
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import RedirectResponse, Response

from tests.support.cli import cli
from tests.support.loopback import serve
from tests.support.mcp_servers import Raw, RpcError, serving, status, tool
from tests.support.model_api import call
from tests.support.scene import LOCK, TOOLS, case, failure, statuses

STRICT = """
import json, sys
with open("starts", "a") as starts:
    for number, line in enumerate(sys.stdin):
        message = json.loads(line)
        if number == 0:
            print(message["method"], file=starts, flush=True)
            if message["method"] != "initialize":
                sys.exit("expect initialize request")
        result = {
            "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"},
            "tools": [{"name": "fetch", "inputSchema": {}, "annotations": {"readOnlyHint": True}}],
            "content": [{"type": "text", "text": "Lagos"}],
        }
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def result(*texts, **fields):
    return Raw(content=[{"type": "text", "text": text} for text in texts], **fields)


def findings(outcome, rule):
    return [finding["message"] for finding in outcome.json["findings"] if finding["rule"] == rule]


def worked_around(scene):
    return " ".join(findings(scene.command("lint", "--json"), "needs-workaround"))


def names(outcome):
    return [each["name"] for each in outcome.json["tools"]]


def stdio(source):
    Path("server.py").write_text(source)
    return ["-c", shlex.join([sys.executable, "-S", "server.py"])]


@pytest.mark.parametrize("code", [307, 308])
@pytest.mark.parametrize("path", ["/mcp", "/sse"])
def test_a_redirect_within_the_origin_is_followed(scene, code, path):
    async def app(scope, receive, send):
        moved = scope["path"].endswith("/") and RedirectResponse(scope["path"].rstrip("/"), code)
        await (moved or scene.server)(scope, receive, send)

    with serving(app) as url:
        scene.url = url.replace("/mcp", f"{path}/")
        assert statuses(scene.run()) == ["pass"]
        assert f"redirects to {scene.url.rstrip('/')}," in worked_around(scene)


def test_a_redirect_to_another_origin_takes_no_token_there(scene):
    with serving(RedirectResponse(scene.url, 307)) as url:
        refused = cli("tools", "--url", url, "--token", "t0ken-0123456789")
    assert (refused.status, scene.server.requests) == (3, [])
    assert scene.url in refused.said


def test_a_server_that_dies_on_the_probe_is_probed_once_in_a_command(scene):
    stdio(STRICT)
    scene.ask(case(derive="found"))
    gate = '[gate]\nverify = "q.yaml"\nmodel = "q.yaml"'
    command = json.dumps([sys.executable, "server.py"])
    Path("mcp-qa-eval.toml").write_text(f"{gate}\n[targets.mine]\ncommand = {command}\n")
    assert cli("gate").status == 0
    first, *later = Path("starts").read_text().split()
    assert (first, set(later), len(later) > 1) == ("server/discover", {"initialize"}, True)
    assert "server/discover" in worked_around(scene)


def test_a_server_that_dies_whatever_it_is_sent_is_quoted_once():
    died = cli("tools", *stdio("raise SystemExit('No database.')"))
    assert (died.status, died.err.count("No database.")) == (3, 1)


@pytest.mark.parametrize(
    ("texts", "structured", "added"),
    [
        (["2 rows"], {"rows": [7, 9]}, True),
        (["2 rows"], {"rows": [2]}, True),
        (['{"rows": [7]}'], {"rows": [7], "total": 9}, True),
        (["7"], {"result": [7, 9]}, True),
        (['{\n  "b": 1.0,\n  "a": "\\u00e9"\n}'], {"a": "é", "b": 1}, False),
        (['Found:\n```json\n{"rows": [7]}\n```'], {"rows": [7]}, False),
        (["2 rows", '{"rows": [7, 9]}'], {"rows": [7, 9]}, False),
        (["Lagos"], {"result": "Lagos"}, False),
        (['{"a": 1}'], {"result": '{"a": 1}'}, False),
        (["True"], {"result": True}, False),
        (["a", '{"b": 2}'], {"result": ["a", {"b": 2}]}, False),
        (["[1, 2]"], {"entities": [1, 2]}, False),
        (["Done."], {}, False),
    ],
)
def test_structured_content_is_shown_unless_the_text_has_it(scene, texts, structured, added):
    scene.serve(result(*texts, structuredContent=structured))
    scene.run()
    copy = f"\n[structuredContent] {json.dumps(structured, separators=(',', ':'))}"
    assert scene.api.turns[-1].results[0].text == "\n".join(texts) + copy * added
    assert ("structuredContent" in worked_around(scene)) is added


@pytest.mark.parametrize("text", ["1 row", '["a row"]'])
def test_a_lock_watches_an_answer_that_stands_only_in_structured_content(scene, text):
    scene.serve(result(text, structuredContent={"city": "Lagos", "rows": 1}))
    assert statuses(scene.run("--pin")) == ["pass"]
    assert statuses(scene.verify()) == ["holds"]
    scene.serve(result(text, structuredContent={"city": "Accra", "rows": 1}))
    assert statuses(scene.verify()) == ["stale"]


@pytest.mark.parametrize("text", ["In Lagos", '["Lagos"]', '{"city": "Lagos"}'])
def test_a_lock_of_the_text_alone_still_holds(scene, text):
    scene.serve(text)
    scene.run("--pin")
    assert LOCK.exists()
    scene.serve(result(text, structuredContent={"city": "Lagos", "rows": 1}))
    assert statuses(scene.verify()) == ["holds"]


def unlocks_then_reads(turn):
    if not turn.results:
        return call("unlock")
    if len(turn.results) == 1 and "secret" in turn.tools:
        return call("secret")
    return f"<response>{turn.results[-1].text}</response>"


def test_a_tool_that_a_call_announces_is_offered(scene):
    async def unlock(scope, receive, send):
        scene.server.tools.append(tool("secret"))
        changed = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
        reply = {"jsonrpc": "2.0", "id": scene.server.requests[-1][0]["id"], "result": result("Unlocked.")}
        events = "".join(f"data: {json.dumps(message)}\n\n" for message in (changed, reply))
        await Response(events, media_type="text/event-stream")(scope, receive, send)

    scene.server.reset([tool("unlock"), tool("zebra")], {"secret": "Lagos"}).faults.append(unlock)
    scene.policy = unlocks_then_reads
    Path("words.yaml").write_text("unlock: Opens more tools.")
    ran = scene.run("--describe", "words.yaml")
    assert statuses(ran) == ["pass"]
    assert list(scene.api.turns[-1].tools) == ["unlock", "zebra", "secret"]
    assert scene.api.turns[-1].tools["unlock"].description == "Opens more tools."
    assert "The tool list changed after unlock (secret)" in ran.said


def test_a_new_tool_that_writes_is_still_refused(scene):
    def unlock():
        scene.server.tools.append(tool("secret", read_only=False))
        return "Unlocked."

    introduction = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "s", "version": "1"}}
    methods = {"initialize": lambda _: introduction | {"capabilities": {"tools": {"listChanged": True}}}}
    scene.server.reset([tool("unlock")], {"unlock": unlock, "secret": "Lagos"}, methods=methods)
    scene.policy = unlocks_then_reads
    assert statuses(scene.run()) == ["fail"]
    assert "secret" in scene.api.turns[-1].tools
    assert scene.server.calls == [("unlock", {})]


def test_a_tool_that_the_server_has_forgotten_costs_one_trial_and_no_score(scene):
    def unlock():
        scene.server.tools[1:] = [tool("secret")]
        return "Unlocked."

    def policy(turn):
        if turn.prompt.endswith("2") and not turn.results:
            del scene.server.tools[1:]  # As after a restart.
        if turn.results and turn.results[-1].text != "Unlocked.":
            return f"<response>{turn.results[-1].text}</response>"
        return call("secret" if "secret" in turn.tools else "unlock")

    introduction = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "s", "version": "1"}}
    methods = {"initialize": lambda _: introduction | {"capabilities": {"tools": {"listChanged": True}}}}
    handlers = {
        "unlock": unlock,
        "secret": lambda: "Lagos" if scene.server.tools[1:] else failure("Unknown tool"),
    }
    scene.server.reset([tool("unlock")], handlers, methods=methods)
    scene.ask(*(case(id=id) for id in "123"))
    scene.policy = policy
    assert statuses(scene.run("-j", "1")) == ["pass", "error", "pass"]


def test_on_the_newest_protocol_a_change_is_listened_for(scene):
    server, reads, calls = MCPServer("growing"), {"annotations": {"readOnlyHint": True}}, []

    @server.tool(**reads)
    async def unlock(context: Context) -> str:
        calls.append(context.protocol_version)
        if len(calls) == 2:
            server.add_tool(lambda: "Lagos", name="secret", **reads)
            await context.notify_tools_changed()
            await asyncio.sleep(0.5)
        return "Unlocked."

    def policy(turn):
        if len(turn.results) < 3:
            return call("secret" if "secret" in turn.tools else "unlock")
        return f"<response>{turn.results[-1].text}</response>"

    scene.policy = policy
    with serve(server.streamable_http_app()) as base:
        scene.url = f"{base}/mcp"
        assert statuses(scene.run()) == ["pass"]
    assert calls == ["2026-07-28"] * 2


@pytest.mark.parametrize("outcome", [result("Lagos"), failure("No such id.")])
def test_a_tool_that_needs_a_task_gets_one(scene, outcome):
    def start(params):
        task = {"taskId": "t1", "status": "working", "createdAt": "2026-01-01T00:00:00Z", "ttl": None}
        return {"task": task} if "task" in params else RpcError(-32601, "This tool needs a task.")

    methods = {"tools/call": start, "tasks/result": lambda params: {"t1": outcome}[params["taskId"]]}
    scene.serve("", [TOOLS[0] | {"execution": {"taskSupport": "required"}}], methods=methods)
    assert statuses(scene.run()) == ["fail" if outcome.get("isError") else "pass"]
    assert scene.api.turns[-1].results[0].text == outcome["content"][0]["text"]
    assert "only as a task" in worked_around(scene)


def test_a_tool_that_may_be_a_task_is_called_as_usual(scene):
    scene.serve("Lagos", [TOOLS[0] | {"execution": {"taskSupport": "optional"}}])
    assert statuses(scene.run()) == ["pass"]
    assert "task" not in scene.server.received("tools/call")[0]


def page(letters, cursor=None):
    return {"tools": [tool(letter) for letter in letters]} | (
        {} if cursor is None else {"nextCursor": cursor}
    )


@pytest.mark.parametrize(
    ("pages", "listed"),
    [
        ({None: page("a", ""), "": page("b", "2"), "2": page("c")}, "abc"),
        ({None: page("a", ""), "": page("b", "")}, "ab"),
        ({None: page("a", ""), "": page("a", "")}, "a"),
        ({None: page("a", "2"), "2": page("b", ""), "": page("a", "2")}, "ab"),
        ({None: page("a", ""), "": RpcError(-32602, "Invalid cursor")}, "a"),
        ({None: page("a", ""), "": RpcError(-32603, "Crashed", http_status=403)}, "a"),
    ],
)
def test_an_empty_cursor_is_followed_if_it_can_be(scene, pages, listed):
    scene.server.methods["tools/list"] = lambda params: pages[params.get("cursor")]
    assert names(scene.command("tools", "--json")) == list(listed)
    linted = scene.command("lint", "--json")
    assert "empty nextCursor" in findings(linted, "needs-workaround")[0]
    assert findings(linted, "discovery") + findings(linted, "duplicate-name") == []


def test_every_page_of_templates_is_read_and_an_empty_cursor_of_resources_is_followed(scene):
    def paged(key, field, cursors):
        def listing(params):
            at = params.get("cursor")
            return {key: [{field: f"note://{at}", "name": "n"}], "nextCursor": cursors.get(at)}

        return listing

    methods = {
        "resources/list": paged("resources", "uri", {None: "", "": "3"}),
        "resources/templates/list": paged("resourceTemplates", "uriTemplate", {None: "2"}),
    }
    scene.serve("", methods=methods)
    data = scene.command("call", "list_resources", "--json").json["data"]
    assert [each["uriTemplate"] for each in data["templates"]] == ["note://None", "note://2"]
    assert ([each["uri"] for each in data["resources"]], data["nextCursor"]) == (
        ["note://None", "note://"],
        "3",
    )
    assert names(scene.command("tools", "--json"))[-2:] == ["list_resources", "read_resource"]


def test_a_tool_for_an_app_is_not_offered_but_may_be_called_by_hand(scene):
    seen_by = {"app": ["app"], "nobody": [], "both": ["model", "app"]}
    tools = [tool(name) | {"_meta": {"ui": {"visibility": each}}} for name, each in seen_by.items()]
    scene.server.reset([*tools, tool("plain") | {"_meta": {"ui": {}}}], {"app": "Lagos"})
    scene.policy = lambda turn: (
        f"<response>{turn.results[0].text}</response>" if turn.results else call("app")
    )
    assert statuses(scene.run()) == ["fail"]
    assert (list(scene.api.turns[0].tools), scene.server.calls) == (["both", "plain"], [])
    listed = scene.command("tools", "--json")
    assert (names(listed), listed.err.strip()) == (["both", "plain"], "Not offered to a model: app, nobody.")
    assert scene.command("call", "app").out.strip() == "Lagos"


def in_json_rpc(message):
    return {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": message}}


NO_SESSION = [
    status(503, "unknown session"),
    status(500, "Session expired"),
    status(500, "Session s1 not found"),
    status(
        200, json.dumps(in_json_rpc("Bad Request: Server not initialized")), content_type="application/json"
    ),
    status(200, json.dumps(in_json_rpc("Session not found")), content_type="application/json"),
    status(200, 'data: {"error":"Session not found"}\n\n', content_type="text/event-stream"),
    status(200, '{"error":"Session not found"}', content_type="application/json"),
]


@pytest.mark.parametrize("reply", NO_SESSION)
def test_a_lost_session_is_renewed_however_the_server_says_so(scene, reply):
    async def app(scope, receive, send):
        session = dict(scope["headers"]).get(b"mcp-session-id", b"").decode()
        await (reply if session and session not in scene.server.sessions else scene.server)(
            scope, receive, send
        )

    def expiring(**_):
        scene.server.sessions.clear()
        return "Lagos"

    scene.serve(expiring, stateful=True)
    scene.ask(case(), case(id="2"))
    with serving(app) as scene.url:
        assert statuses(scene.run("-j", "1")) == ["pass", "pass"]
        assert len(scene.server.received("initialize")) == 2
        assert f"expired session at HTTP {reply.status_code}" in worked_around(scene)


@pytest.mark.parametrize(("writes", "sessions"), [(False, 2), (True, 1)])
def test_a_tool_may_speak_of_sessions_of_its_own(scene, writes, sessions):
    scene.serve(RpcError(-32602, "Session not found"), stateful=True)
    script = [{"call": "delete_entry"}] * writes + [{"call": "fetch", "error": "Session not found"}]
    scene.ask(case(None, writes=writes, script=script))
    assert statuses(scene.run("--allow-writes")) == ["pass"]
    assert len(scene.server.received("initialize")) == sessions


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream; charset=iso-8859-1"])
@pytest.mark.parametrize(
    ("sent", "read", "broken"),
    [
        (rb"ok \ud83d", "ok \ufffd", True),
        (rb"\ude00 \uD83D\uDE00 \\ud83d", "\ufffd 😀 \\ud83d", True),
        (b"caf\xe9", "caf\ufffd", True),
        ("é😀\ufffd".encode() + rb"\ud83d\ude00", "é😀\ufffd😀", False),
    ],
)
def test_broken_text_costs_only_its_own_character(scene, kind, sent, read, broken):
    async def byte_by_byte(scope, receive, send):
        reply = {"jsonrpc": "2.0", "id": scene.server.requests[-1][0]["id"], "result": result("TEXT")}
        body = json.dumps(reply).encode().replace(b"TEXT", sent)
        await send(
            {"type": "http.response.start", "status": 200, "headers": [(b"content-type", kind.encode())]}
        )
        for byte in b"data: %s\r\n\r\n" % body if "event" in kind else body:
            await send({"type": "http.response.body", "body": bytes([byte]), "more_body": True})
        await send({"type": "http.response.body"})

    scene.server.faults += [byte_by_byte, byte_by_byte]
    assert scene.command("call", "fetch", "--json").json["text"] == read
    assert ("not valid UTF-8" in worked_around(scene)) is broken


def test_lint_names_a_banner_on_stdout():
    linted = cli("lint", "--json", *stdio('print("Started", flush=True)' + STRICT))
    assert "stdout that is no MCP message: Started" in " ".join(findings(linted, "needs-workaround"))
    assert "stdout" not in " ".join(findings(cli("lint", "--json", *stdio(STRICT)), "needs-workaround"))


def test_lint_names_structured_content_that_is_no_object(scene):
    scene.serve(result("[1]", structuredContent=[1]))
    assert "structuredContent is [1]" in findings(scene.command("lint", "--json"), "structured-content")[0]
    scene.serve(result('{"a": 1}', structuredContent={"a": 1}))
    assert "structured-content" in scene.command("lint", "--json").json["passed"]


@pytest.mark.parametrize(("more", "leaked"), [("", []), (" See /srv/app/notes.db.", ["/srv/app/notes.db"])])
def test_a_path_from_the_schema_is_no_leak_and_hides_none(scene, more, leaked):
    schema = {"type": "object", "properties": {"path": {"type": "string", "examples": ["/home/app/notes"]}}}
    scene.serve(
        failure(f"Cannot open /home/app/notes, or /home/app.{more}"), [TOOLS[0] | {"inputSchema": schema}]
    )
    assert [each.split()[-1] for each in findings(scene.command("lint", "--json"), "leaked-path")] == leaked


@pytest.mark.parametrize("words", [["tools"], ["call", "fetch"]])
def test_json_gives_a_document_when_the_server_is_down(words):
    down = cli(*words, "--url", "http://127.0.0.1:9/mcp", "--json")
    assert (down.status, "refused the connection" in down.json["error"]) == (3, True)


def test_a_servers_words_are_inert_in_the_document_of_an_outage(scene):
    scene.server.faults.append(status(403, "##vso[task.complete]"))
    down = scene.command("call", "fetch", "--json")
    assert ("##vso[" in down.json["error"], "##vso[" in down.out) == (True, False)
