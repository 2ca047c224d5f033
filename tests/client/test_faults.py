import asyncio
import json
import threading
from dataclasses import replace

import anyio
import pytest

from mcp_qa_eval.client import connection
from mcp_qa_eval.core.errors import ServerError
from mcp_qa_eval.core.tools import ToolCall
from tests.client.calling import ADD, HURRIED, SAVE, connected
from tests.support.mcp_servers import DROP, HANG, Raw, RpcError, status, tool

pytestmark = pytest.mark.anyio


def rpc_failure(http_status, code, message):
    body = json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}})
    return status(http_status, body, content_type="application/json")


OUTAGES = {
    "500": status(500),
    "503 with a JSON-RPC body": rpc_failure(503, -32603, "overloaded"),
    "429": status(429, retry_after="86400"),
    "dropped": DROP,
}
BAD_REPLIES = {
    "torn JSON": status(200, '{"jsonrpc": "2.0", "res', content_type="application/json"),
    "empty stream": status(200, content_type="text/event-stream"),
    "gateway page": status(200, "<p>Starting</p>", content_type="text/html"),
    "accepted only": status(202),
}


@pytest.mark.parametrize("fault", OUTAGES.values(), ids=OUTAGES)
async def test_a_read_is_retried_and_a_write_is_not(server, either_url, fault):
    async with connected(either_url) as toolbox:
        server.faults.append(fault)
        assert (await toolbox.call(ADD)).text == "3"
        server.faults.append(fault)
        with pytest.raises(ServerError, match="not repeated"):
            await toolbox.call(SAVE)
        assert (await toolbox.call(ADD)).text == "3"
    assert [name for name, _ in server.calls] == ["add", "add", "save", "add"]


@pytest.mark.parametrize("fault", BAD_REPLIES.values(), ids=BAD_REPLIES)
async def test_an_unreadable_reply_is_an_outage(server, url, fault):
    server.faults.append(fault)
    async with connected(url) as toolbox:
        assert (await toolbox.call(ADD)).text == "3"


async def test_the_targets_config_makes_a_tool_a_read(server, url):
    server.faults.append(status(502))
    async with connected(url, reads=("sa*",)) as toolbox:
        assert (await toolbox.call(SAVE)).text == "saved"


async def test_retry_after_is_obeyed_up_to_a_limit(server, url, monkeypatch):
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    dates = ["Wed, 21 Oct 2015 07:28:00 GMT", "7", "Fri, 01 Jan 2100 00:00:00 GMT"]
    server.faults += [status(429, retry_after=when) for when in dates]
    async with connected(url, retry_policy=replace(HURRIED, retry_after=60)) as toolbox:
        with monkeypatch.context() as patch:
            patch.setattr(connection.anyio, "sleep", sleep)
            assert (await toolbox.call(ADD)).text == "3"
    assert slept == [0, 7, 53]


async def test_an_expired_session_is_renewed_once_for_all(server, either_url):
    server.stateful = True
    async with connected(either_url) as toolbox:
        server.sessions.clear()
        results = await asyncio.gather(*(toolbox.call(ADD) for _ in range(8)))
        assert [result.text for result in results] == ["3"] * 8
        assert len(server.received("initialize")) == 2
        server.sessions.clear()
        with pytest.raises(ServerError, match="session"):
            await toolbox.call(SAVE)
        assert (await toolbox.call(SAVE)).text == "saved"


async def test_a_session_lost_with_http_400(server, url):
    server.stateful = True
    server.faults.append(rpc_failure(400, -32000, "Bad Request: No valid session ID provided"))
    async with connected(url) as toolbox:
        assert (await toolbox.call(ADD)).text == "3"
    assert len(server.received("initialize")) == 2


@pytest.mark.parametrize("fault", [DROP, status(404)], ids=["dropped", "expired"])
async def test_one_calls_fault_leaves_a_write_in_flight_alone(server, url, fault):
    arrived, release = threading.Event(), threading.Event()

    async def save():
        arrived.set()
        await asyncio.to_thread(release.wait, 20)
        return "saved"

    server.stateful, server.handlers["save"] = True, save
    async with connected(url) as toolbox:
        saving = asyncio.ensure_future(toolbox.call(SAVE))
        await asyncio.to_thread(arrived.wait)
        server.faults.append(fault)
        assert (await toolbox.call(ADD)).text == "3"
        release.set()
        assert (await saving).text == "saved"


async def test_a_hang_fails_only_its_own_call(server, either_url):
    server.faults.append(HANG)
    async with connected(either_url, timeout=0.5, retry_policy=replace(HURRIED, check=0.5)) as toolbox:
        with pytest.raises(ServerError, match=r"no answer in 0.5 s during a call to add.*--tool-timeout"):
            await toolbox.call(ADD)
        assert (await toolbox.call(ADD)).text == "3"
    assert len(server.calls) == 2


async def test_a_server_that_stays_down_gets_one_try_a_call_until_it_is_back(server, url):
    async with connected(url) as toolbox:
        server.outage = status(503)
        for _ in range(10):
            with pytest.raises(ServerError, match="HTTP 503"):
                await toolbox.call(ADD)
        assert len(server.calls) == 4 + 4 + 8
        server.outage = None
        assert (await toolbox.call(ADD)).text == "3"
        server.faults += [status(503)] * 3
        assert (await toolbox.call(ADD)).text == "3"


async def test_a_server_that_falls_silent_is_left_alone_and_then_asked_again(server, url, monkeypatch):
    monkeypatch.setattr("mcp.shared.jsonrpc_dispatcher._ABANDON_WRITE_TIMEOUT", 0.05)
    async with connected(url, timeout=0.5, retry_policy=replace(HURRIED, handshake=0, check=0.05)) as toolbox:
        server.outage = HANG
        for _ in range(20):
            with pytest.raises(ServerError, match="no answer"):
                await toolbox.call(ADD)
        assert len(server.calls) == 1
        server.outage = None
        with anyio.fail_after(20):
            while isinstance(
                (await asyncio.gather(toolbox.call(ADD), return_exceptions=True))[0], ServerError
            ):
                await anyio.sleep(0.05)


@pytest.mark.parametrize("fault", [status(401), status(403), status(404), status(400, "no")])
async def test_a_refused_call_is_an_outage_not_a_result(server, url, fault):
    server.faults.append(fault)
    async with connected(url) as toolbox:
        with pytest.raises(ServerError, match=f"HTTP {fault.status_code}"):
            await toolbox.call(ADD)


async def test_a_servers_own_errors_are_results(server, url):
    server.stateful = True
    server.tools += [tool("own"), tool("strict"), tool("crash")]
    server.handlers |= {
        "own": Raw(content=[{"type": "text", "text": "No such memo"}], isError=True),
        "strict": RpcError(-32602, "session_id is required", http_status=400),
        "crash": RpcError(-32000, "Division by zero"),
    }
    async with connected(url) as toolbox:
        results = [
            await toolbox.call(ToolCall(name=name)) for name in ("own", "strict", "crash", "add", "nope")
        ]
    assert all(result.is_error for result in results)
    assert [result.error_code for result in results] == [None, -32602, -32000, -32602, -32602]
    assert [result.text for result in results[:2]] == ["No such memo", "session_id is required"]
    assert len(server.calls) == 5


@pytest.mark.parametrize("value", ["\ud83d", float("nan")], ids=["surrogate", "nan"])
async def test_arguments_that_json_cannot_carry(server, url, value):
    async with connected(url) as toolbox:
        assert (await toolbox.call(ToolCall(name="add", arguments={"a": value}))).is_error
        assert (await toolbox.call(ADD)).text == "3"
    assert len(server.calls) == 1
