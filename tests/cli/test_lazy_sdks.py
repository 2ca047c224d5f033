"""In processes of their own, since the point is what a fresh interpreter imports."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.model_api import model_api, status

ASK = """
import json, sys, anyio
from mcp_qa_eval.core.conversation import Conversation
from mcp_qa_eval.core.settings import ModelSettings
from mcp_qa_eval.cli.lazy_sdks import import_sdks_lazily
from mcp_qa_eval.models import open_model, preload

async def ask(name, url):
    async with open_model(name, ModelSettings(base_url=url), concurrency=1) as model:
        return (await model.reply(Conversation("", (), "Hello"))).text

import_sdks_lazily()
preload(sys.argv[1])
preloaded = sorted(sys.modules)
print(json.dumps([anyio.run(ask, *sys.argv[1:]), preloaded, sorted(sys.modules)]))
"""


def python(code, *args):
    done = subprocess.run([sys.executable, "-W", "error", "-c", code, *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("name", "path", "sdk"), [("claude-sonnet-5-5", "", "anthropic"), ("qwen3", "/v1", "openai")]
)
def test_a_model_retries_and_answers_without_the_typed_sdk(name, path, sdk):
    with model_api(lambda turn: "Hi") as api:
        api.fail(status(500))
        text, preloaded, loaded = json.loads(python(ASK, name, api.url + path))
    assert (text, len(api.requests)) == ("Hi", 2)
    assert f"{sdk}._client" in preloaded
    assert [module for module in loaded if module.startswith(f"{sdk}.resources")] == []


def test_every_kind_of_name_is_still_there(tmp_path):
    package = tmp_path / "anthropic"
    package.mkdir()
    (package / "__init__.py").write_text(
        "from .near import (\n    ONE as ONE,\n    TWO,\n)\nfrom .far import THREE as RENAMED\nOWN = 4\n"
    )
    (package / "near.py").write_text("ONE, TWO = 1, 2")
    (package / "far.py").write_text("THREE = 3")
    (package / "unlisted.py").write_text("FIVE = 5")
    code = """
import sys
from mcp_qa_eval.cli.lazy_sdks import import_sdks_lazily
import_sdks_lazily()
from anthropic import ONE, TWO, unlisted
print(ONE, TWO, unlisted.FIVE, "anthropic.far" in sys.modules)
import anthropic
print(anthropic.RENAMED, anthropic.OWN, hasattr(anthropic, "THREE"))
"""
    assert python(code).splitlines() == ["1 2 5 False", "3 4 False"]
    os.environ["ANTHROPIC_LOG"] = "debug"
    assert python(code).splitlines() == ["1 2 5 True", "3 4 False"]
