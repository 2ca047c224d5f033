"""Pulls or builds an image, and starts a container of it."""

import hashlib
import io
import logging
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from filelock import AsyncFileLock

from mcp_qa_eval.core.errors import ServerError, SetupError, quote_output
from mcp_qa_eval.core.files import PACKAGE, bundled_folder
from mcp_qa_eval.core.json_values import JsonObject, digest
from mcp_qa_eval.core.process import LOG_LINES, last_lines
from mcp_qa_eval.core.text import without_colours
from mcp_qa_eval.targets.engine import call, lock_folder
from mcp_qa_eval.targets.process import Running, run_with_progress
from mcp_qa_eval.targets.spec import TargetSpec

if TYPE_CHECKING:
    from docker import APIClient


log = logging.getLogger(__name__)


async def find(api: "APIClient", image: str) -> JsonObject | None:
    from docker.errors import APIError

    def inspect() -> JsonObject | None:
        try:
            return dict(api.inspect_image(image))  # type: ignore[no-untyped-call]
        except APIError as error:
            if error.status_code == 404:
                return None
            raise

    return await call(f"look up the image {image}", inspect)


async def pull_image(api: "APIClient", image: str, platform: str | None = None) -> str:
    if not re.fullmatch(r"\w[\w.:/@-]*", image, re.ASCII) or "://" in image:
        raise SetupError("That is not an image's name. Write it as in team/server:1.2, or ./folder to build.")
    if not await find(api, image):
        log.info("Pulling %s", image)
        try:
            await _follow(
                api, f"pull {image}", lambda: api.pull(image, stream=True, decode=True, platform=platform)
            )
        except ServerError as error:
            mistaken = re.search("not found|denied|unauthorized|unknown|invalid reference", str(error))
            advice = f"{error}\nCheck the name and tag, `docker login`, and the network."
            if Path(image, "Dockerfile").is_file():
                raise SetupError(f"{advice} To build the folder instead, write ./{image}.") from error
            raise (SetupError if mistaken else ServerError)(advice) from error
    return image


async def build_image(api: "APIClient", folder: Path, dockerfile: str | None) -> str:
    recipe = folder / (dockerfile or "Dockerfile")
    if not recipe.is_file():
        raise SetupError(f"Cannot find {recipe}. Check the folder, or name its dockerfile.")
    tag = f"mcp-qa-eval-build:{digest([str(folder), str(recipe)])}"
    log.info("Building %s", folder)
    # Many Dockerfiles need BuildKit, which only the command has.
    if not shutil.which("docker"):
        await _build(api, tag, path=str(folder), dockerfile=str(recipe))
        return await built_id(api, tag)
    # Any other builder than the engine's own keeps the image to itself, unless it is told to load it.
    load = ["--load"] if os.environ.get("BUILDX_BUILDER") and os.environ.get("DOCKER_BUILDKIT") != "0" else []
    with tempfile.TemporaryDirectory() as scratch:
        id_file = Path(scratch, "id")
        options = ["--force-rm", *load, "--iidfile", str(id_file), "-t", tag, "-f", str(recipe)]
        await run_with_progress(f"The build of {folder}", ["docker", "build", *options, str(folder)])
        built = id_file.read_text().strip() if id_file.exists() else ""
    # With containerd's image store, the engine may know a loaded image by another digest.
    return await built_id(api, *filter(None, [built]), *([tag] if load else []))


async def built_id(api: "APIClient", *names: str) -> str:
    """A tag may move to another build while we run, or be left from an earlier one. An id does neither."""
    for name in names:
        if image := await find(api, name):
            return str(image["Id"])
    raise ServerError(
        "The build left no image in the Docker engine. Check which builder is in use: `docker buildx ls`."
    )


def demo_context() -> tuple[str, bytes]:
    """The bundled image's tag, which follows its content, and its build context in the checkout's layout."""
    content, context = hashlib.sha256(), io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        for prefix, folder in (("mcp_qa_eval/demo", PACKAGE / "demo"), ("seeds", bundled_folder("seeds"))):
            for path in sorted(folder.rglob("*")):
                relative = path.relative_to(folder)
                if path.is_file() and not any(
                    part.startswith((".", "__pycache__")) for part in relative.parts
                ):
                    data = path.read_bytes()
                    entry = tarfile.TarInfo(f"{prefix}/{relative.as_posix()}")
                    entry.size = len(data)
                    archive.addfile(entry, io.BytesIO(data))
                    content.update(f"{entry.name}\0{entry.size}\0".encode() + data)
    return f"mcp-qa-eval-demo:{content.hexdigest()[:16]}", context.getvalue()


async def demo(api: "APIClient") -> str:
    tag, context = demo_context()
    if await find(api, tag):
        return tag
    async with AsyncFileLock(lock_folder() / "mcp-qa-eval-demo-image.lock"):
        if not await find(api, tag):
            log.info("Building the demo server's image, %s. This happens once.", tag)
            recipe = "mcp_qa_eval/demo/Dockerfile"
            try:
                await _build(api, tag, fileobj=io.BytesIO(context), custom_context=True, dockerfile=recipe)
            except ServerError as error:
                raise ServerError(f"{error}\nWith --no-docker, the demo server needs no image.") from error
    return tag


async def _build(api: "APIClient", tag: str, **context: Any) -> None:
    await _follow(
        api, f"build {tag}", lambda: api.build(tag=tag, rm=True, forcerm=True, decode=True, **context)
    )


async def _follow(api: "APIClient", doing: str, begin: Callable[[], Iterator[Any]]) -> None:
    """Report a build's or a pull's progress. Failures arrive inside the stream, under status 200."""
    from docker.errors import DockerException
    from docker.types import CancellableStream

    responses: list[Any] = []
    abandoned = False

    def keep(response: Any, **_: Any) -> None:
        responses.append(response)

    def read() -> None:
        printed = ""
        try:
            for event in begin():
                if abandoned:
                    return
                if "error" in event:
                    lines = quote_output(last_lines(printed)) if printed else ""
                    raise ServerError(f"Docker could not {doing}: {event['error'].strip()}.{lines}")
                text = without_colours(event.get("stream", ""))
                printed = (printed + text)[-(2**16) :]
                if text.startswith("Step ") or event.get("status") == "Pull complete":
                    log.info("  %s", text.strip() or f"{event.get('id')}: pulled")
        finally:
            for response in responses:
                response.close()

    api.hooks["response"].append(keep)
    try:
        await call(doing, read, abandon_on_cancel=True)
    except BaseException:
        # Hanging up is what makes the engine stop a build and remove its container.
        abandoned = True
        for response in responses:
            with suppress(DockerException, AttributeError, OSError):
                CancellableStream(iter(()), response).close()
        raise
    finally:
        api.hooks["response"].remove(keep)


async def exposed_ports(api: "APIClient", image: str) -> list[int]:
    exposed = ((await find(api, image) or {}).get("Config") or {}).get("ExposedPorts") or ()
    return [int(port.partition("/")[0]) for port in exposed if not port.endswith(("/udp", "/sctp"))]


def only_port(name: str, ports: Iterable[int]) -> int:
    match sorted(set(ports)):
        case [port]:
            return port
        case []:
            raise SetupError(
                f"{name} exposes no port. Give --port, or -t stdio for an image that speaks stdio."
            )
        case several:
            raise SetupError(f"{name} exposes ports {', '.join(map(str, several))}. Choose one with --port.")


async def start_container(
    api: "APIClient", name: str, image: str, spec: TargetSpec, labels: dict[str, str]
) -> Running:
    port = spec.port or only_port(name, await exposed_ports(api, image))

    def start() -> str:
        container: str = api.create_container(
            image,
            list(spec.args) or None,
            detach=True,
            environment=spec.env,
            labels=labels,
            ports=[port],
            host_config=api.create_host_config(port_bindings={port: ("127.0.0.1", None)}),
        )["Id"]
        api.start(container)
        return container

    container = await call(f"start {name}", start)
    # Docker Desktop publishes the port a moment after the start.
    with anyio.move_on_after(spec.start_timeout):
        while True:
            details = await call(f"inspect {name}", lambda: api.inspect_container(container))
            published = (details["NetworkSettings"]["Ports"] or {}).get(f"{port}/tcp") or [{}]
            # One that has exited has no port. Nothing can listen on port 0, so the wait finds out why.
            if (host_port := int(published[0].get("HostPort") or 0)) or not details["State"]["Running"]:
                return watch(api, container, host_port)
            await anyio.sleep(0.05)
    raise ServerError(
        f"Docker did not publish port {port} of {name} in {spec.start_timeout:g} s. Restart Docker."
    )


def watch(api: "APIClient", container: str, host_port: int) -> Running:
    async def exit_status() -> int | None:
        state = (await call("inspect a container", lambda: api.inspect_container(container)))["State"]
        return None if state["Running"] else int(state["ExitCode"])

    async def output() -> str:
        printed: bytes = await call("read a container's log", lambda: api.logs(container, tail=LOG_LINES))
        return printed.decode(errors="replace")

    return Running(f"http://127.0.0.1:{host_port}", exit_status, output, container)


def stdio_command(image: str, spec: TargetSpec, labels: Mapping[str, str]) -> TargetSpec:
    """Variables are passed by name, so that no value shows in the list of processes."""
    options = [f"--label={name}={value}" for name, value in labels.items()]
    # These two would change how the docker command itself runs.
    own = {name: value for name, value in spec.env.items() if name in ("PATH", "HOME")}
    passed = {name: value for name, value in spec.env.items() if name not in own}
    options += [f"--env={name}" for name in passed] + [f"--env={name}={value}" for name, value in own.items()]
    engine = {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}
    return spec.but(command=("docker", "run", "--interactive", "--rm", *options, image), env=passed | engine)
