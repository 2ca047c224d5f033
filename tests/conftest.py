import atexit
import gc
import os
import shutil
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest.mock import patch

import pytest

from mcp_qa_eval.core import secrets

IN_CI = bool(os.environ.get("CI"))
NEVER_INHERITED = (
    "ANTHROPIC_",
    "CLAUDE",
    "CODEX_",
    "OPENAI_",
    "AWS_",
    "GOOGLE_",
    "OLLAMA_",
    "MCP_",
    "GITHUB_STEP",
)
CLIENTS = ("claude", "codex")
NOTHING_LISTENS = "http://127.0.0.1:9"

# With the SDKs loaded, each full collection takes longer than most tests.
gc.set_threshold(50_000, 20, 100)

# At import, so that session fixtures and child processes never see the developer's credentials either.
for name in [name for name in os.environ if name.startswith(NEVER_INHERITED) or name == "CI"]:
    del os.environ[name]
os.environ.update(ANTHROPIC_BASE_URL=NOTHING_LISTENS, OPENAI_BASE_URL=NOTHING_LISTENS)


def without_clients(folder):
    """A folder of PATH, or else one of links to all in it but the real clients."""
    if not any(shutil.which(name, path=folder) for name in CLIENTS):
        return folder
    atexit.register(shutil.rmtree, links := tempfile.mkdtemp())
    for program in Path(folder).absolute().iterdir():
        if program.stem not in CLIENTS:
            Path(links, program.name).symlink_to(program)
    return links


if not os.environ.get("TESTS_USE_REAL_CLIENTS"):
    os.environ["PATH"] = os.pathsep.join(map(without_clients, filter(None, os.get_exec_path())))
# Parallel workers are started after `CI` is gone, so they learn of it from this.
if IN_CI:
    os.environ["TESTS_MAY_NOT_SKIP"] = "1"


def has_engine():
    from mcp_qa_eval.targets.engine import NoEngineError, connect

    try:
        connect().close()
    except NoEngineError:
        return False
    return True


NEEDS = {
    "container": (has_engine, "a Docker engine"),
    "node": (lambda: shutil.which("npm"), "npm on PATH"),
    "browser": (lambda: shutil.which("chromium"), "chromium on PATH"),
}


def pytest_runtest_setup(item):
    for marker, (present, what) in NEEDS.items():
        if item.get_closest_marker(marker) and not present():
            (pytest.fail if os.environ.get("TESTS_MAY_NOT_SKIP") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def clean_slate(tmp_path):
    """Each test starts in an empty folder, with no profile on disk and no secret remembered."""
    # Not by `monkeypatch`, which would then be undone last, and put back what this has removed.
    with chdir(tmp_path), patch.dict(os.environ, ANTHROPIC_CONFIG_DIR=str(tmp_path / "no-profiles")):
        yield
    secrets.forget_all()


@pytest.fixture(scope="session")
def demo_url():
    """The bundled memos server, shared by the tests that only read."""
    from mcp_qa_eval.demo.serve import build_app
    from tests.support.loopback import serve

    with serve(build_app("memos")) as url:
        yield f"{url}/mcp"


@pytest.fixture
def on_demo(demo_url):
    """The flags that aim a command at that server."""
    return ["--url", demo_url, "--token", "memos_pat_demo"]


@pytest.fixture
def play():
    """`play(policy)` starts a stand-in model API, and makes it the default model's."""
    from tests.support.model_api import model_api

    with ExitStack() as stack:

        def start(policy, **options):
            api = stack.enter_context(model_api(policy, **options))
            os.environ.update(api.environment)
            return api

        yield start


@pytest.fixture(scope="session")
def scripted():
    """One `ScriptedServer` with its `url`, for a fixture to reset."""
    from tests.support.mcp_servers import ScriptedServer, serving

    server = ScriptedServer()
    with serving(server) as url:
        server.url = url
        yield server


@pytest.fixture
def atlas(scripted):
    """The server of `tests.support.quiz`, freshly stocked, with its `url`."""
    from tests.support.quiz import stock

    return stock(scripted)


@pytest.fixture
def scene(scripted, play, monkeypatch):
    """A scripted server and a stand-in model, for whole commands. Nothing waits between its retries."""
    from mcp_qa_eval.client import RetryPolicy
    from tests.support.scene import Scene

    monkeypatch.setattr("mcp_qa_eval.client.outages.RetryPolicy", lambda: RetryPolicy(delays=(0,) * 7))
    monkeypatch.setattr("mcp_qa_eval.proofs.pinning.SECONDS_APART", 0)
    monkeypatch.setattr("mcp_qa_eval.runner.replay.SECONDS_APART", 0)
    monkeypatch.setattr("mcp_qa_eval.commands.verify._PAUSE", 0)
    monkeypatch.setattr("mcp_qa_eval.commands.init.PAUSE", 0)
    monkeypatch.setattr("mcp_qa_eval.lint.replays.PAUSE", 0)
    return Scene(scripted, play)
