"""OAuth, by client credentials or by sign-in in a browser."""

from collections.abc import Callable

import httpx2
from mcp.client.oauth import (
    BrowserAuth,
    ClientCredentialsAuth,
    InMemoryOAuthStore,
    RegisteredClient,
    ServerSettings,
)

from mcp_qa_eval.core.endpoint import HttpEndpoint, OAuth
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.toolbox.faults import quote

SIGN_IN_SECONDS = 300

# One command may connect many times, and should send its user to the browser once.
_sign_ins = InMemoryOAuthStore()


def signs_in(oauth: OAuth | None) -> bool:
    return oauth is not None and (oauth.browser or not oauth.client_secret)


def authenticator(endpoint: HttpEndpoint, new_client: Callable[[], httpx2.AsyncClient]) -> httpx2.Auth | None:
    if (oauth := endpoint.oauth) is None:
        return None
    try:
        client = _registered(oauth)
        if client and not signs_in(oauth):
            return ClientCredentialsAuth(
                endpoint.url,
                issuer=client.issuer,
                client_id=client.client_id,
                client_secret=client.client_secret,
                scopes=oauth.scopes,
                http_client_factory=new_client,
            )
        settings = ServerSettings(client=client, issuer=oauth.issuer, scopes=oauth.scopes or None)
        return BrowserAuth(
            "mcp-qa-eval",
            store=_sign_ins,
            server_settings={endpoint.url: settings},
            http_client_factory=new_client,
        )
    except ValueError as error:
        raise SetupError(f"The OAuth settings cannot be used: {quote(str(error))}") from None


def _registered(oauth: OAuth) -> RegisteredClient | None:
    if not oauth.client_id:
        if oauth.client_secret:
            raise SetupError("An OAuth client secret needs its client id. Give both.")
        return None
    if not oauth.issuer:
        raise SetupError(
            "An OAuth client id needs its issuer, so that the server cannot choose who gets your credentials. "
            "Give the URL of the authorization server that the client is registered with."
        )
    return RegisteredClient(issuer=oauth.issuer, client_id=oauth.client_id, client_secret=oauth.client_secret)
