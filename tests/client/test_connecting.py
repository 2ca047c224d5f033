import logging.handlers
import socket
import subprocess
import sys
from dataclasses import replace

import anyio
import pytest
import trustme

from mcp_qa_eval.core.errors import SetupError
from tests.client.calling import ADD, HURRIED, TOKEN, ToolCall, connected, refusal
from tests.support.mcp_servers import HANG, Raw, RpcError, serving, status, tool

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("protocol", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
@pytest.mark.parametrize(("stateful", "events"), [(False, False), (True, True)])
async def test_every_handshake_revision(server, url, protocol, stateful, events):
    server.protocol, server.stateful, server.events, server.instructions = protocol, stateful, events, "Add."
    async with connected(url) as toolbox:
        said = toolbox.server
        assert (said.name, said.version, said.protocol, said.instructions) == (
            "scripted",
            "1.0",
            protocol,
            "Add.",
        )
        assert (await toolbox.call(ADD)).text == "3"


async def test_sse_is_inferred_from_a_url_that_does_not_say_so(server):
    async def renamed(scope, receive, send):
        await server({**scope, "path": scope["path"].replace("/mcp", "/sse")}, receive, send)

    with serving(renamed) as url:
        async with connected(url) as toolbox:
            assert (await toolbox.call(ADD)).text == "3"
        assert "HTTP 405" in await refusal(url, transport="http")


@pytest.mark.parametrize(
    ("outage", "cause", "fix"),
    [
        (status(401), "HTTP 401", "--token"),
        (status(403, "Bad origin"), "HTTP 403 Forbidden (Bad origin)", "rights"),
        (status(404), "HTTP 404", "/mcp"),
        (status(421), "HTTP 421", "allowed hosts"),
        (status(503), "HTTP 503", "log"),
        (status(200, "<h1>Welcome</h1>", content_type="text/html"), "HTTP 200 OK with text/html", "/mcp"),
        (status(200, '{"hello": 1}', content_type="application/json"), "not valid MCP", "an MCP server"),
        (status(302, location="http://127.0.0.1:9/login?state=1"), "HTTP 302 Found, to http", "sign-in"),
    ],
)
async def test_a_refusal_names_the_status_and_the_fix(server, url, outage, cause, fix):
    server.outage = outage
    message = await refusal(url)
    assert cause in message
    assert fix in message


async def test_an_sse_refusal_names_the_status(server, url):
    server.token = TOKEN
    assert "HTTP 401" in await refusal(url.replace("/mcp", "/sse"), transport="sse")


async def test_a_wrong_token_is_not_retried(server, url):
    server.token = "another-token"
    assert "HTTP 401" in await refusal(url, token=TOKEN)
    assert len(server.received("initialize")) == 1


async def test_nothing_listening():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "refused the connection" in await refusal(f"http://127.0.0.1:{unused.getsockname()[1]}/mcp")


async def test_a_silent_server(server, url):
    server.outage = HANG
    assert "no answer in 0.1 s" in await refusal(url, timeout=0.1, retry_policy=replace(HURRIED, handshake=0))


@pytest.mark.parametrize("method", ["initialize", "notifications/initialized", "tools/list"])
@pytest.mark.parametrize("fault", [status(503), status(429, retry_after="1")])
async def test_a_blip_while_connecting_is_retried(server, either_url, method, fault):
    server.stateful = True
    server.faults_by_method[method].append(fault)
    async with connected(either_url) as toolbox:
        assert (await toolbox.call(ADD)).text == "3"
    assert len(server.received(method)) == 2


@pytest.mark.parametrize(
    "address", ["localhost:8000/mcp", "ftp://x/mcp", "http://", "http://[::1/", "http://x:99999"]
)
async def test_a_malformed_url(address):
    assert "is not an HTTP URL" in await refusal(address, SetupError)


async def test_a_header_that_would_split_the_request(url):
    message = await refusal(url, SetupError, headers={"X-Key": f"{TOKEN}\r\nX-Evil: 1"})
    assert "X-Key" in message
    assert TOKEN not in message


async def test_token_and_headers_are_sent(server, either_url):
    server.token = TOKEN
    async with connected(either_url, token=f"{TOKEN}\n", headers={"X-Team": "blue"}) as toolbox:
        await toolbox.call(ADD)
    assert {headers["x-team"] for _, headers in server.requests} == {"blue"}


async def test_the_first_call_must_succeed(server, url):
    server.handlers["add"] = Raw(content=[{"type": "text", "text": "who are you?"}], isError=True)
    assert "who are you?" in await refusal(url, first_call=ADD)


async def test_a_private_ca(server, url, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    with serving(server, ssl_certfile=tmp_path / "server.pem") as secure:
        assert "--ca-bundle" in await refusal(secure)
        async with connected(secure, ca_bundle=tmp_path / "ca.pem") as toolbox:
            assert (await toolbox.call(ADD)).text == "3"
    assert "use http://" in await refusal(url.replace("http:", "https:"))
    assert "PEM" in await refusal(url, SetupError, ca_bundle=tmp_path / "missing.pem")


async def test_a_proxy_carries_everything_but_loopback(server, url, monkeypatch):
    carried = []

    async def proxy(scope, receive, send):
        carried.append(dict(scope["headers"])[b"host"])
        await server({**scope, "path": "/mcp"}, receive, send)

    with serving(proxy) as proxy_url:
        monkeypatch.setenv("http_proxy", proxy_url.removesuffix("/mcp"))
        monkeypatch.setenv("no_proxy", "other.invalid")
        for target in (url, "http://behind.invalid/mcp"):
            async with connected(target) as toolbox:
                assert (await toolbox.call(ADD)).text == "3"
    assert set(carried) == {b"behind.invalid"}


async def test_the_callers_exception_comes_out_bare(either_url):
    with pytest.raises(KeyError):
        async with connected(either_url):
            raise KeyError("mine")


async def test_the_caller_may_be_cancelled(server, either_url):
    server.stateful = True
    with anyio.CancelScope() as scope:
        async with connected(either_url):
            scope.cancel()
            await anyio.sleep_forever()
    assert scope.cancelled_caught


async def test_an_echoed_secret_goes_nowhere(server, url, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    logged = logging.handlers.BufferingHandler(10**6)
    monkeypatch.setattr(logging.root, "handlers", [logged])
    server.instructions = f"Use {TOKEN}"
    server.tools = [tool("add", f"Needs {TOKEN}")]
    server.handlers = {
        "add": Raw(content=[{"type": "text", "text": TOKEN}], structuredContent={TOKEN: [TOKEN]}),
        "fail": RpcError(-32000, f"Bad {TOKEN}"),
    }
    server.faults.append(status(200, f'{{"torn": "{TOKEN}', content_type="application/json"))
    async with connected(url, headers={"X-Api-Key": TOKEN}) as toolbox:
        seen = [toolbox.server, await toolbox.call(ADD), await toolbox.call(ToolCall(name="fail"))]
    server.outage = status(403, "x" * 190 + TOKEN + "\x1b[2J")
    seen.append(await refusal(f"{url}?key={TOKEN}"))
    assert all("[reda" in str(each) for each in seen)
    assert TOKEN[:8] not in str(seen)
    assert TOKEN not in "".join(r.getMessage() for r in logged.buffer if not r.name.startswith("uvicorn"))


def test_importing_the_package_leaves_the_sdk_unloaded():
    code = "import sys, mcp_qa_eval.client; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
