"""The main job as a user meets it: from a wheel, in an empty folder, in a container."""

import json
import os
import signal
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import anyio
import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support.cli import COMMAND

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment in which `mcp_qa_eval` is the wheel's copy, and not the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    environment = {"PYTHONPATH": str(folder / "site")}
    where = [sys.executable, "-P", "-c", "import mcp_qa_eval; print(mcp_qa_eval.__file__)"]
    assert str(folder) in subprocess.check_output(where, env=os.environ | environment, text=True)
    return environment


@pytest.fixture
def leftovers(tmp_path, monkeypatch):
    """Lists the containers of this test's runs alone, by the folder that their label names."""
    import docker

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with docker.from_env().api as api:
        yield lambda: [each for each in api.containers(all=True) if str(tmp_path) in str(each["Labels"])]


def run(environment):
    command = [*COMMAND, "run", "memos_eval.xml", "--json"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_with_no_engine_the_wheel_runs_its_server_as_a_child_process(installed, tmp_path):
    done = run(installed | {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    assert (done.returncode, json.loads(done.stdout)["passed"]) == (0, 10)
    assert "child process" in done.stderr


@pytest.mark.container
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_container_outlives_its_run(installed, leftovers, play, name, monkeypatch):
    asked = threading.Event()

    async def thinks_for_ever(turn):
        asked.set()
        await anyio.sleep(600)

    play(thinks_for_ever)
    command = [*COMMAND, "run", "memos_eval.xml", "--no-verify"]
    with subprocess.Popen(command, env=os.environ | installed) as process:
        while not asked.wait(0.1):
            assert process.poll() is None
        assert len(leftovers()) == 1
        process.send_signal(getattr(signal, name))
    if name == "SIGKILL":
        assert len(leftovers()) == 1
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        done = run(installed)
        assert (done.returncode, json.loads(done.stdout)["passed"]) == (0, 10)
    else:
        assert process.returncode == 130
    assert leftovers() == []
