import json
import os
import subprocess
import sys

import pytest

from mcp_qa_eval.config.settings import ModelSettings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.models.api_model import preload
from mcp_qa_eval.models.routes import has_credentials, url_in
from tests.models.talk import BEDROCK, CHAT, CLAUDE, QUESTION, RESPONSES, VERTEX, ask, opened
from tests.support.model_api import KEY

pytestmark = pytest.mark.anyio

CHAT_PATH = "/v1/chat/completions"


@pytest.mark.parametrize(
    ("name", "suffix", "path", "model"),
    [
        ("claude-x", "", "/v1/messages", "claude-x"),
        ("claude-x", "/v1/", "/v1/messages", "claude-x"),
        ("anthropic:smol", "", "/v1/messages", "smol"),
        ("qwen3", "/v1", CHAT_PATH, "qwen3"),
        ("qwen3", CHAT_PATH, CHAT_PATH, "qwen3"),
        ("openai:qwen3", "/v1", CHAT_PATH, "qwen3"),
        ("llama3:8b", "/v1", CHAT_PATH, "llama3:8b"),
        ("ollama:llama3:8b", "", CHAT_PATH, "llama3:8b"),
        ("openai:gpt-5", "/v1", "/v1/responses", "gpt-5"),
    ],
)
async def test_a_base_url_needs_no_key(stand_in, monkeypatch, name, suffix, path, model):
    api = stand_in()
    for vendor in ("ANTHROPIC", "OPENAI"):
        monkeypatch.delenv(f"{vendor}_API_KEY")
        monkeypatch.setenv(f"{vendor}_BASE_URL", "http://127.0.0.1:9")
    await ask(name, base_url=api.url + suffix)
    assert [(request.path, request.turn.model) for request in api.requests] == [(path, model)]


@pytest.mark.parametrize(("unset", "path"), [("ANTHROPIC", CHAT_PATH), ("OPENAI", "/v1/messages")])
async def test_a_bare_name_follows_the_only_base_url_variable(stand_in, monkeypatch, unset, path):
    api = stand_in()
    monkeypatch.delenv(f"{unset}_BASE_URL")
    await ask("qwen3")
    assert api.requests[0].path == path


@pytest.mark.parametrize(("name", "served"), [(RESPONSES, CHAT_PATH), ("openai:qwen3", "/v1/responses")])
async def test_a_gateway_that_lacks_one_format_gets_the_other_from_then_on(stand_in, name, served):
    api = stand_in(paths=(served,))
    async with opened(name) as model:
        await model.reply(QUESTION)
        await model.reply(QUESTION)
    assert [request.status for request in api.requests] == [404, 200, 200]


@pytest.mark.parametrize(
    ("name", "key", "sent"),
    [
        ("qwen3", "sk-proj-dummy", False),
        ("openai:qwen3", "sk-proj-dummy", False),
        ("qwen3", "this-servers-key", True),
        ("ollama:qwen3", "this-servers-key", False),
        ("anthropic:smol", "sk-ant-dummy", False),
        ("anthropic:smol", "this-servers-key", True),
        (CLAUDE, "sk-ant-dummy", True),
        (RESPONSES, "sk-proj-dummy", True),
    ],
)
async def test_a_vendors_key_is_kept_from_other_peoples_models(stand_in, monkeypatch, name, key, sent):
    api = stand_in()
    for vendor in ("ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{vendor}_API_KEY", f"{key}\n")
        monkeypatch.setenv(f"{vendor}_BASE_URL", "http://127.0.0.1:9")
    await ask(name, base_url=f"{api.url}/v1")
    assert (key in str(api.requests[0].headers)) is sent


async def test_a_hosted_judge_ignores_the_local_models_base_url(stand_in):
    api = stand_in()
    await ask(CLAUDE, model="qwen3", judge=CLAUDE, base_url="http://127.0.0.1:9/v1")
    assert len(api.turns) == 1


async def test_ollama_host_may_lack_its_scheme(stand_in, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", stand_in().url.removeprefix("http://"))
    assert (await ask(CHAT)).text == "ok"


async def test_a_profile_on_disk_signs_in(stand_in, monkeypatch, tmp_path):
    stand_in(key=KEY)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path))
    assert not has_credentials(ModelSettings())
    files = {"configs": {"authentication": {"type": "user_oauth"}}, "credentials": {"access_token": KEY}}
    for folder, content in files.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "default.json").write_text(json.dumps(content))
        (tmp_path / folder / "default.json").chmod(0o600)
    assert has_credentials(ModelSettings())
    assert (await ask(CLAUDE)).text == "ok"


@pytest.mark.parametrize(
    ("name", "settings", "changes", "message"),
    [
        (CLAUDE, {}, {"ANTHROPIC_API_KEY": None}, "Set ANTHROPIC_API_KEY"),
        (CLAUDE, {}, {"ANTHROPIC_API_KEY": " "}, "Set ANTHROPIC_API_KEY"),
        (CLAUDE, {}, {"ANTHROPIC_API_KEY": "“sk-ant-dummy”"}, "Copy the key again"),
        (
            CLAUDE,
            {},
            {"ANTHROPIC_API_KEY": None, "ANTHROPIC_PROFILE": "gone"},
            "Cannot use the Anthropic profile",
        ),
        (CLAUDE, {"effort": "huge"}, {}, "Use one of low"),
        (CLAUDE, {"base_url": "localhost:1"}, {}, "--base-url is not a URL"),
        (CLAUDE, {"base_url": "http://localhost:port"}, {}, "--base-url is not a URL"),
        (BEDROCK, {}, {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "needs AWS credentials"),
        (BEDROCK, {}, {"AWS_REGION": None}, "Set AWS_REGION"),
        (BEDROCK, {}, {"AWS_PROFILE": "gone"}, "Cannot load the AWS credentials"),
        (VERTEX, {}, {}, "needs Google credentials"),
        (RESPONSES, {}, {"OPENAI_API_KEY": None, "OPENAI_BASE_URL": None}, "Set OPENAI_API_KEY"),
        ("gpt-5", {}, {}, "Did you mean openai:gpt-5"),
        ("olama:qwen3", {}, {}, "Did you mean ollama:qwen3"),
        ("openai:", {}, {}, "names no model"),
    ],
)
async def test_bad_set_up_is_found_on_opening(stand_in, monkeypatch, name, settings, changes, message):
    for variable, value in changes.items():
        monkeypatch.delenv(variable) if value is None else monkeypatch.setenv(variable, value)
    with pytest.raises(SetupError, match=message):
        async with opened(name, **settings):
            pass


@pytest.mark.parametrize(
    ("name", "module", "line"),
    [
        (CHAT, "openai", "pip install openai"),
        (BEDROCK, "boto3", r'pip install "anthropic\[bedrock\]"'),
        (VERTEX, "google.auth", r'pip install "anthropic\[vertex\]"'),
    ],
)
async def test_a_missing_package_gives_its_install_line(stand_in, monkeypatch, name, module, line):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "mcp_qa_eval.models.openai_client", raising=False)
    preload(name)
    with pytest.raises(SetupError, match=line):
        await ask(name)


def test_no_sdk_is_loaded_until_a_run_starts():
    slow = {"anthropic", "openai", "genai_prices", "mcp", "docker"}
    script = f"import sys, mcp_qa_eval.cli, mcp_qa_eval.api; print(*{slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


async def test_a_blank_base_url_variable_counts_as_unset(stand_in, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "")
    assert url_in("ANTHROPIC_BASE_URL") is None
    assert "ANTHROPIC_BASE_URL" not in os.environ
