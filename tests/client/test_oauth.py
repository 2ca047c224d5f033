import base64
import webbrowser
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import httpx
import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

from mcp_qa_eval.client import faults
from mcp_qa_eval.core.endpoint import OAuth
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.targets.process import free_port
from tests.client.calling import ADD, SAVE, TOKEN, connected, refusal
from tests.support.cli import cli
from tests.support.mcp_servers import serving, status

pytestmark = pytest.mark.anyio

SECRET = "client-s3cret"


@pytest.fixture
def browser(monkeypatch, tmp_path):
    """The pages that were opened. Its user consents at once, and has no sign-in kept yet."""
    pages = []
    monkeypatch.setattr("mcp_qa_eval.client.faults.state_folder", lambda: tmp_path / "state")
    monkeypatch.setattr(
        webbrowser, "open", lambda page: pages.append(httpx.get(page, follow_redirects=True, trust_env=False))
    )
    return pages


@pytest.fixture
def guarded(server):
    """The URL of a server that is its own authorization server, and the token requests that it granted."""
    server.token = server.handlers["save"] = TOKEN
    grants = []

    async def app(scope, receive, send):
        request = Request(scope, receive)
        base, query = str(request.base_url).rstrip("/"), request.query_params
        match request.url.path:
            case "/.well-known/oauth-protected-resource/mcp":
                response = JSONResponse({"resource": f"{base}/mcp", "authorization_servers": [base]})
            case "/.well-known/oauth-authorization-server":
                endpoints = {
                    f"{name}_endpoint": f"{base}/{name}"
                    for name in ("authorization", "token", "registration")
                }
                supported = {
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                }
                response = JSONResponse({"issuer": base, **endpoints, **supported})
            case "/registration":
                response = JSONResponse(await request.json() | {"client_id": "registered"}, 201)
            case "/authorization":
                answer = urlencode({"code": "c0de", "state": query["state"]})
                response = RedirectResponse(f"{query['redirect_uri']}?{answer}", 302)
            case "/token":
                form = dict(parse_qsl((await request.body()).decode()))
                basic = base64.b64decode(request.headers.get("authorization", "")[len("Basic ") :]).decode()
                response = JSONResponse({"error": "invalid_client"}, 401)
                if "c0de" in (form.get("code"), form.get("refresh_token")) or SECRET in (
                    form.get("client_secret"),
                    basic.partition(":")[2],
                ):
                    grants.append(form)
                    response = JSONResponse(
                        {"access_token": TOKEN, "token_type": "Bearer", "refresh_token": "c0de"}
                    )
            case _:
                response = server
        await response(scope, receive, send)

    with serving(app) as url:
        yield url, grants


@pytest.mark.parametrize("pinned", [True, False])
async def test_client_credentials(guarded, pinned):
    url, grants = guarded
    issuer = url.removesuffix("/mcp") if pinned else None
    oauth = OAuth(client_id="me", client_secret=SECRET, issuer=issuer, scopes=("read",))
    async with connected(url, oauth=oauth) as toolbox:
        assert (await toolbox.call(SAVE)).text == "[redacted]"
    assert [(grant["grant_type"], grant["scope"]) for grant in grants] == [("client_credentials", "read")]
    assert "invalid_client" in await refusal(url, oauth=oauth.but(client_secret="wrong-secret"))


@pytest.mark.parametrize("client_id", [None, "mine"])
async def test_a_user_signs_in_once(guarded, browser, client_id):
    url, grants = guarded
    for _ in range(2):
        async with connected(url, oauth=OAuth(browser=True, client_id=client_id)) as toolbox:
            assert (await toolbox.call(ADD)).text == "3"
    assert [grant["client_id"] for grant in grants] == [client_id or "registered"]


async def test_a_secret_without_its_id(url):
    assert "--client-id" in await refusal(url, SetupError, oauth=OAuth(client_secret=SECRET))


def test_a_sign_in_is_kept_refreshed_and_removed(guarded, server, browser, tmp_path):
    url, grants = guarded
    command = ["tools", "--url", url, "--oauth"]
    assert [cli(*command).status for _ in range(2)] == [0, 0]
    assert len(browser) == 1
    [kept] = (path for path in (tmp_path / "state").rglob("*") if path.is_file())
    assert kept.stat().st_mode & 0o077 == 0
    server.faults_by_method["initialize"].append(status(401))
    assert (cli(*command).status, len(browser), grants[-1]["grant_type"]) == (0, 1, "refresh_token")
    assert cli("tools", "--url", url + "/other", "--sign-out").status == 0
    assert (cli(*command).status, len(browser)) == (0, 1)
    left = cli(*command, "--sign-out", "--json")
    assert (left.status, left.json["signed_out"], len(browser)) == (0, True, 1)
    assert TOKEN.encode() not in kept.read_bytes()
    assert (cli(*command).status, len(browser)) == (0, 2)


@pytest.mark.parametrize("flags", [[], ["--client-id", "mine", "--scope", "read"]])
def test_signing_out_needs_only_the_url(guarded, browser, flags):
    url, _ = guarded
    cli("tools", "--url", url, "--oauth", *flags)
    assert cli("tools", "--url", url, "--sign-out").status == 0
    assert (cli("tools", "--url", url, "--oauth", *flags).status, len(browser)) == (0, 2)


def test_a_redirect_uri_is_sent_as_given(guarded, browser):
    url, grants = guarded
    with free_port() as port:
        address = f"http://127.0.0.1:{port}/cb"
        assert cli("tools", "--url", url, "--oauth", "--redirect-uri", address).status == 0
    assert grants[0]["redirect_uri"] == address
    assert (
        "loopback" in cli("tools", "--url", url, "--oauth", "--redirect-uri", "https://example.com/cb").said
    )
    assert "Add --oauth" in cli("tools", "--url", url, "--redirect-uri", address).said


def test_a_busy_redirect_port_is_named(guarded, browser):
    url, _ = guarded
    refused = cli("tools", "--url", url, "--oauth", "--redirect-uri", url.replace("/mcp", "/cb"))
    assert "Free that port" in refused.said


def test_a_damaged_store_is_named(guarded, browser):
    url, _ = guarded
    assert cli("tools", "--url", url, "--oauth").status == 0
    for file in filter(Path.is_file, faults.sign_ins_folder().rglob("*")):
        file.write_text("damaged" * 100)
    assert "sign-ins, and sign in again" in cli("tools", "--url", url, "--sign-out").said
