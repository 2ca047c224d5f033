import io
import itertools
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import uuid
from pathlib import Path

import anyio
import docker
import pytest

from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.targets import compose, containers, readiness
from mcp_qa_eval.targets.engine import OWNER
from mcp_qa_eval.targets.spec import TargetSpec
from tests.targets.helpers import SERVER, configured, endpoint, get, holder, refuses, target, until

pytestmark = [pytest.mark.anyio, pytest.mark.container]
BASE = "python:3.12-slim"
SERVING = {
    "image": BASE,
    "port": 80,
    "args": ["python", "-c", SERVER.read_text(), "80"],
    "env": {"BIND": "0.0.0.0"},
}


@pytest.fixture
def api():
    with docker.from_env().api as client:
        yield client


@pytest.fixture(autouse=True)
def ours(api, tmp_path, monkeypatch):
    """Lists what this test has on the engine, which must be nothing by its end."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    def listing():
        labelled = {"label": OWNER}
        found = api.containers(all=True, filters=labelled) + api.networks(filters=labelled)
        found += api.volumes(filters=labelled)["Volumes"] or []
        return [item for item in found if item["Labels"][OWNER].startswith(f"{tmp_path}/")]

    yield listing
    assert listing() == []


@pytest.fixture
def app(api, tmp_path):
    """A folder to build. Its images are removed afterwards."""
    shutil.copy(SERVER, tmp_path)
    mark = f"test={uuid.uuid4()}"
    recipe = f"FROM {BASE}\nCOPY server.py /\nENV BIND=0.0.0.0\nVOLUME /data\nEXPOSE 80\nLABEL {mark}\n"
    Path("Dockerfile").write_text(recipe + 'CMD ["python", "/server.py", "80"]\n')
    yield tmp_path
    for image in api.images(filters={"label": mark}):
        api.remove_image(image["Id"], force=True)


async def test_a_folder_is_built_served_on_loopback_and_removed_with_its_volume(api, app, ours, caplog):
    caplog.set_level(logging.INFO)
    served = target(image=".", env="GREETING=hello")
    async with served.start() as one, served.start() as two:
        assert one.url != two.url
        assert get(one.url)["greeting"] == "hello"
        assert {port["IP"] for item in ours() for port in item["Ports"]} == {"127.0.0.1"}
        volume = ours()[0]["Mounts"][0]["Name"]
    assert not api.volumes(filters={"name": volume})["Volumes"]
    assert caplog.text.count("COPY server.py") == 1
    assert not list(app.rglob("*.owner"))


async def test_an_early_exit_shows_the_last_lines():
    with pytest.raises(ServerError, match=r"(?s)exited with status 4.*no database"):
        await endpoint(image=BASE, port=80, args=["sh", "-c", "echo no database; exit 4"])


async def test_a_failed_start_leaves_nothing():
    with pytest.raises(ServerError, match=r"could not start.*no-such-program"):
        await endpoint(image=BASE, port=80, args=["no-such-program"])


async def test_an_image_with_no_port_asks_for_one():
    with pytest.raises(SetupError, match="exposes no port"):
        await endpoint(image=BASE)


@pytest.mark.parametrize("state", ["created", "running"])
async def test_cancelling_a_start_leaves_nothing(ours, state):
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: endpoint(image=BASE, port=80, args=["sleep", "600"]))
        await until(lambda: any(item["State"] in (state, "running") for item in ours()))
        group.cancel_scope.cancel()


async def test_the_next_run_removes_what_a_killed_one_left_and_nothing_else(api, ours):
    elsewhere = {OWNER: f"/another/host/mcp-qa-eval-{uuid.uuid4().hex}.owner"}
    foreign = api.create_container(BASE, labels=elsewhere)["Id"]
    try:
        with subprocess.Popen(holder(SERVING), stdout=subprocess.PIPE, text=True) as run:
            try:
                url = run.stdout.readline().strip()
                async with configured(**SERVING).start():
                    assert not refuses(url)
            finally:
                run.kill()
        async with configured(**SERVING).start():
            assert refuses(url)
            assert len(ours()) == 1
        assert api.inspect_container(foreign)
    finally:
        api.remove_container(foreign)


async def test_an_image_that_speaks_stdio():
    echo = ["sh", "-c", 'read line; echo "$line $API_KEY"']
    async with target(image=BASE, transport="stdio", args=echo, env="API_KEY=hunter22").start() as lent:
        assert "hunter22" not in str(lent.args)
        done = await anyio.run_process([lent.command, *lent.args], input=b"hello\n", env=lent.env)
    assert done.stdout == b"hello hunter22\n"


def bundle(monkeypatch, step):
    """Put a one-step image in the place of the bundled one."""
    recipe, context = f"FROM {BASE}\nRUN {step}\n".encode(), io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        entry = tarfile.TarInfo("mcp_qa_eval/demo/Dockerfile")
        entry.size = len(recipe)
        archive.addfile(entry, io.BytesIO(recipe))
    tag = f"mcp-qa-eval-test:{uuid.uuid4().hex}"
    monkeypatch.setattr(containers, "demo_context", lambda: (tag, context.getvalue()))
    return tag


async def test_starts_at_once_build_the_bundled_image_once(api, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    tag = bundle(monkeypatch, f"echo {uuid.uuid4()}")
    async with anyio.create_task_group() as group:
        for _ in range(3):
            group.start_soon(containers.demo, api)
    api.remove_image(tag)
    assert caplog.text.count("Step 2/2") == 1


async def test_a_failed_build_shows_its_last_lines(monkeypatch):
    bundle(monkeypatch, "echo no such $((20 + 1)); false")
    with pytest.raises(ServerError, match=r"(?s)could not build.*no such 21.*--no-docker"):
        await endpoint(target="demo")


async def test_cancelling_a_build_stops_it(api, monkeypatch):
    mark = uuid.uuid4().hex
    bundle(monkeypatch, f"sleep 600 # {mark}")

    def building():
        return any(mark in item["Command"] for item in api.containers(all=True))

    async with anyio.create_task_group() as group:
        group.start_soon(lambda: endpoint(target="demo"))
        await until(building)
        group.cancel_scope.cancel()
    await until(lambda: not building())


async def test_the_demo_runs_in_a_container_and_not_as_root(api, ours):
    async with target(target="demo").start() as lent:
        (container,) = ours()
        assert container["Image"] == containers.demo_context()[0]
        assert api.inspect_container(container["Id"])["Config"]["User"] not in ("", "0", "root")
        assert not refuses(lent.url.replace("/mcp", "/healthz"))


def compose_file(**services):
    Path("compose.yaml").write_text(
        json.dumps({"services": services, "volumes": {"rows": {"name": Path.cwd().name}}})
    )


async def test_two_compose_projects_share_nothing_with_each_other_or_the_user(api, app, ours):
    database = {
        "image": BASE,
        "command": ["sleep", "600"],
        "container_name": "db",
        "ports": ["127.0.0.1:5:5"],
    }
    compose_file(
        mcp={
            "build": ".",
            "ports": ["127.0.0.1:8099:80"],
            "depends_on": ["store"],
            "environment": {"GREETING": "costs $$5 $${X}"},
        },
        store=database | {"volumes": ["rows:/rows"]},
        unrelated={"image": BASE},
    )
    users_own = api.create_volume(app.name)["Name"]
    try:
        served = target(compose="mcp")
        async with served.start() as one, served.start() as two:
            assert one.url != two.url
            assert get(one.url)["greeting"] == "costs $5 ${X}"
            containers = [item for item in ours() if "Image" in item]
            services = sorted(item["Labels"]["com.docker.compose.service"] for item in containers)
            assert services == ["mcp", "mcp", "store", "store"]
            assert users_own not in [mount["Name"] for item in containers for mount in item["Mounts"]]
            assert len(ours()) == 8
    finally:
        api.remove_volume(users_own)


async def test_a_dependency_that_fails_shows_its_log():
    compose_file(
        mcp={
            "image": BASE,
            "expose": [80],
            "depends_on": {"migrate": {"condition": "service_completed_successfully"}},
        },
        migrate={"image": BASE, "command": ["sh", "-c", "echo bad migration; false"]},
    )
    with pytest.raises(ServerError, match=r"(?s)Service migrate.*bad migration"):
        await endpoint(compose="compose.yaml")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("compose.yaml", "Name the MCP server"),
        ("compose.yaml:servr", "Did you mean server?"),
        ("absent.yml", "Cannot find the compose file"),
        ("other", "host's network"),
    ],
)
async def test_compose_mistakes_are_explained(given, message):
    compose_file(server={"image": BASE}, other={"image": BASE, "network_mode": "host"})
    with pytest.raises(SetupError, match=message):
        await endpoint(compose=given)


async def test_a_service_that_restarts_keeps_its_address():
    second_time = 'test -e /tried && exec "$$@"; touch /tried; false'
    command = ["sh", "-c", second_time, "sh", *SERVING["args"]]
    compose_file(mcp={"image": BASE, "restart": "always", "command": command, "environment": SERVING["env"]})
    async with target(compose="compose.yaml", port=80, env="GREETING=$5").start() as lent:
        assert get(lent.url)["greeting"] == "$5"


def publishing(monkeypatch, ports):
    """Makes the engine report these ports, and then the real ones."""
    inspect = docker.APIClient.inspect_container

    def altered(self, container):
        details = inspect(self, container)
        details["NetworkSettings"]["Ports"] = next(ports, details["NetworkSettings"]["Ports"])
        return details

    monkeypatch.setattr(docker.APIClient, "inspect_container", altered)


async def test_a_port_that_is_published_late_is_waited_for(monkeypatch):
    publishing(monkeypatch, iter([None, {}, {"80/tcp": None}, {"80/tcp": [{"HostPort": ""}]}]))
    async with configured(**SERVING).start() as lent:
        assert not refuses(lent.url)


@pytest.fixture
def other_loopback(monkeypatch):
    """The engine publishes each port where we can't reach it."""
    monkeypatch.setattr(readiness, "_PUBLISH_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        published = [{"HostPort": str(closed.getsockname()[1])}]
        publishing(monkeypatch, itertools.repeat({"80/tcp": published, "8099/tcp": published}))
        yield


async def test_an_engine_with_another_loopback_is_named(other_loopback):
    with pytest.raises(ServerError, match="another loopback") as raised:
        await endpoint(targets={"mine": SERVING | {"start_timeout": 1}})
    assert "0.0.0.0" not in str(raised.value)


async def test_a_server_on_its_own_loopback_is_told_to_listen_everywhere():
    with pytest.raises(ServerError, match=r"must listen on 0\.0\.0\.0"):
        await endpoint(targets={"mine": SERVING | {"env": {}, "start_timeout": 2}})


async def test_with_another_loopback_the_demo_runs_as_a_process(other_loopback, ours):
    async with target(target="demo").start() as lent:
        assert (refuses(lent.url.replace("/mcp", "/healthz")), ours()) == (False, [])


@pytest.mark.parametrize("loads", [True, False])
async def test_another_builder_never_leaves_an_older_build_to_be_scored(app, monkeypatch, loads):
    await endpoint(image=".")
    Path("Dockerfile").write_text(Path("Dockerfile").read_text() + "ENV GREETING=newer\n")
    builder = Path("bin/docker")
    builder.parent.mkdir()
    builder.write_text(
        f"#!{sys.executable}\nimport os, sys\n"
        f"if '--load' in sys.argv and {loads}:\n"
        f"    os.execv({shutil.which('docker')!r}, [word for word in sys.argv if word != '--load'])\n"
    )
    builder.chmod(0o755)
    monkeypatch.setenv("PATH", f"{builder.parent.absolute()}{os.pathsep}{os.environ['PATH']}")
    if loads:
        monkeypatch.setenv("BUILDX_BUILDER", "remote")
        async with target(image=".").start() as lent:
            assert get(lent.url)["greeting"] == "newer"
    else:
        with pytest.raises(ServerError, match="left no image"):
            await endpoint(image=".")


async def test_a_seed_command_is_told_where_the_server_is(ours):
    note = [sys.executable, "-c", "import sys; open('told', 'w').write(' '.join(sys.argv[1:]))"]
    seed = [{"command": [*note, "{container}:/data", "--at={url}", "{base_url}/x", "{token}", "{{.Id}}"]}]
    async with configured(**SERVING, seed=seed).start() as lent:
        base = lent.url.removesuffix("/mcp")
        told = f"{ours()[0]['Id']}:/data --at={lent.url} {base}/x {{token}} {{{{.Id}}}}"
        assert Path("told").read_text() == told


@pytest.mark.parametrize("socket_path", ["/var/run/docker.sock", "/home/ann/.colima/docker.sock"])
def test_a_socket_is_named_even_if_it_is_mounted_read_only(socket_path, caplog):
    compose_file(mcp={"image": BASE, "volumes": [f"{socket_path}:/run/engine:ro"]})
    assert (target(compose="mcp").throwaway, socket_path in caplog.text) == (False, True)


async def test_a_service_that_a_build_starts_from_is_built_and_not_run(api, monkeypatch):
    """This is what a newer Compose reads. It needs BuildKit, so the build is only noted."""
    base = {"build": {"context": "/base"}, "depends_on": {"unrelated": {}}}
    mcp = {"build": {"context": "/mcp", "additional_contexts": {"base": "service:base"}}, "expose": ["80"]}
    read = json.dumps({"services": {"base": base | {"image": BASE}, "mcp": mcp | {"image": BASE}}})
    compose_file()
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, read, ""))
    built = {}

    async def build(what, command, model):
        built.update(json.loads(model)["services"])

    monkeypatch.setattr(compose, "run_with_progress", build)
    model = compose.read_model("compose.yaml", Path.cwd())
    project = await compose.prepare(api, TargetSpec(compose="compose.yaml"), model)
    assert (built["base"], list(project.model["services"])) == (
        {"build": base["build"], "image": BASE},
        ["mcp"],
    )


async def test_a_pull_names_the_services_platform(monkeypatch):
    asked = []

    def pull(self, image, **options):
        asked.append((image, options["platform"]))
        return iter([{"error": "not found"}])

    monkeypatch.setattr(docker.APIClient, "pull", pull)
    compose_file(mcp={"image": "absent:1", "platform": "linux/amd64"})
    with pytest.raises(SetupError, match="not found"):
        await endpoint(compose="mcp")
    assert asked == [("absent:1", "linux/amd64")]


async def test_an_engine_over_ssh_is_said_to_be_unsupported(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "ssh://ann@127.0.0.1:9")
    with pytest.raises(SetupError, match=r"ssh:// .* is not supported") as raised:
        await endpoint(image=BASE)
    assert "set DOCKER_HOST" not in str(raised.value)
