"""Signing in by OAuth. A grant from a browser is kept for later commands."""

import logging
from collections.abc import Callable

import httpx2
from mcp.client.oauth import (
    AuthContext,
    BrowserAuth,
    FileOAuthStore,
    OAuthSteps,
    RegisteredClient,
    ServerSettings,
    StepContext,
    client_credentials,
)

from mcp_qa_eval.client.faults import quote, sign_ins_folder
from mcp_qa_eval.core.endpoint import OAuth
from mcp_qa_eval.core.errors import SetupError

log = logging.getLogger(__name__)

SIGN_IN_SECONDS = 300


def signs_in(oauth: OAuth | None) -> bool:
    return oauth is not None and (oauth.browser or not oauth.client_secret)


def authenticator(oauth: OAuth, new_client: Callable[[], httpx2.AsyncClient]) -> BrowserAuth:
    if oauth.client_secret and not oauth.client_id:
        raise SetupError("An OAuth client secret needs its client id. Add --client-id.")
    # A client id is registered with one issuer. The `.mcp.json` formats have no place to say which.
    settings = _settings(oauth, oauth.issuer) if oauth.issuer or not oauth.client_id else None

    async def look_up(context: AuthContext) -> ServerSettings:
        nonlocal settings
        if settings is None:
            step = StepContext(server_url=context.server_url, http_client_factory=new_client)
            issuer = (await OAuthSteps().discover(step)).authorization_server.issuer
            log.info("Signing in at %s, which the server names. Pin it with --issuer.", quote(issuer))
            settings = _settings(oauth, issuer)
        return settings

    # With a grant in its settings, BrowserAuth opens no browser.
    return BrowserAuth(
        "mcp-qa-eval",
        store=FileOAuthStore(sign_ins_folder(), encryption_key=None) if signs_in(oauth) else None,
        server_settings=look_up,
        http_client_factory=new_client,
    )


def _settings(oauth: OAuth, issuer: str | None) -> ServerSettings:
    try:
        client = None
        if issuer and oauth.client_id:
            client = RegisteredClient(
                issuer=issuer, client_id=oauth.client_id, client_secret=oauth.client_secret
            )
        if not signs_in(oauth):
            return ServerSettings(client=client, issuer=issuer, scopes=oauth.scopes, grant=client_credentials)
        return ServerSettings(
            client=client,
            issuer=issuer,
            scopes=oauth.scopes or None,
            redirect_uri=oauth.redirect_uri,
            allow_fixed_redirect_uri=bool(oauth.redirect_uri),
        )
    except ValueError as error:
        raise SetupError(f"The OAuth settings cannot be used: {quote(str(error))}") from None
