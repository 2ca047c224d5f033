import pytest

from mcp_qa_eval.models import retries
from tests.support.loopback import serve
from tests.support.model_api import KEY, ModelApi


@pytest.fixture(scope="package")
def host():
    """One server for all these tests, each of which puts its own stand-in behind it."""

    async def app(scope, receive, send):
        await app.api(scope, receive, send)

    with serve(app, lifespan="off") as app.url:
        yield app


@pytest.fixture
def stand_in(host, monkeypatch, tmp_path):
    """Starts a stand-in, and points every provider's own variables at it, with dummy credentials."""
    monkeypatch.setattr(retries, "BACKOFF_SECONDS", (0,) * len(retries.BACKOFF_SECONDS))
    for name, value in {
        "ANTHROPIC_BASE_URL": host.url,
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BEDROCK_BASE_URL": host.url,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "BOTO_CONFIG": str(tmp_path / "none"),
        "ANTHROPIC_VERTEX_BASE_URL": f"{host.url}/v1",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "none"),
        "OPENAI_BASE_URL": f"{host.url}/v1",
        "OPENAI_API_KEY": KEY,
        "OLLAMA_HOST": host.url,
    }.items():
        monkeypatch.setenv(name, value)

    def start(policy=lambda turn: "ok", **options):
        host.api = ModelApi(policy, **options)
        host.api.url = host.url
        return host.api

    yield start
    assert not hasattr(host, "api") or host.api.crashes == []


@pytest.fixture
def google_sign_in(monkeypatch):
    """A ready token, so that Google's library has no reason to call Google."""
    from google.oauth2.credentials import Credentials

    monkeypatch.setattr("google.auth.default", lambda scopes: (Credentials(KEY), "a-project"))
