import base64
import webbrowser
from urllib.parse import parse_qsl, urlencode

import httpx
import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

from mcp_qa_eval.core.endpoint import OAuth
from mcp_qa_eval.core.errors import SetupError
from tests.client.calling import ADD, SAVE, TOKEN, connected, refusal
from tests.support.mcp_servers import serving

pytestmark = pytest.mark.anyio

SECRET = "client-s3cret"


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
                if form.get("code") == "c0de" or SECRET in (
                    form.get("client_secret"),
                    basic.partition(":")[2],
                ):
                    grants.append(form)
                    response = JSONResponse({"access_token": TOKEN, "token_type": "Bearer"})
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
async def test_a_user_signs_in_once(guarded, monkeypatch, client_id):
    url, grants = guarded
    monkeypatch.setattr(
        webbrowser, "open", lambda page: httpx.get(page, follow_redirects=True, trust_env=False)
    )
    for _ in range(2):
        async with connected(url, oauth=OAuth(browser=True, client_id=client_id)) as toolbox:
            assert (await toolbox.call(ADD)).text == "3"
    assert [grant["client_id"] for grant in grants] == [client_id or "registered"]


async def test_a_secret_without_its_id(url):
    assert "--client-id" in await refusal(url, SetupError, oauth=OAuth(client_secret=SECRET))
