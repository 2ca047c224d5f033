"""One container, on a random loopback port or behind `docker run -i`."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.targets import images
from mcp_qa_eval.targets.engine import call
from mcp_qa_eval.targets.running import LOG_LINES, Running
from mcp_qa_eval.targets.spec import TargetSpec

if TYPE_CHECKING:
    from docker import APIClient


async def exposed_ports(api: "APIClient", image: str) -> list[int]:
    exposed = ((await images.find(api, image) or {}).get("Config") or {}).get("ExposedPorts") or ()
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
    details = await call(f"inspect {name}", lambda: api.inspect_container(container))
    # A container that has exited has no port. Nothing can listen on port 0, so the wait finds out why.
    published = (details["NetworkSettings"]["Ports"] or {}).get(f"{port}/tcp") or [{"HostPort": 0}]
    return watch(api, container, int(published[0]["HostPort"]))


def watch(api: "APIClient", container: str, host_port: int) -> Running:
    async def exit_status() -> int | None:
        state = (await call("inspect a container", lambda: api.inspect_container(container)))["State"]
        return None if state["Running"] else int(state["ExitCode"])

    async def output() -> str:
        printed: bytes = await call("read a container's log", lambda: api.logs(container, tail=LOG_LINES))
        return printed.decode(errors="replace")

    return Running(f"http://127.0.0.1:{host_port}", exit_status, output, container)


def stdio_command(image: str, spec: TargetSpec, labels: Mapping[str, str]) -> TargetSpec:
    """Variables travel by name, so that no value shows in the list of processes."""
    options = [f"--label={name}={value}" for name, value in labels.items()]
    # These two would change how the docker command itself runs.
    own = {name: value for name, value in spec.env.items() if name in ("PATH", "HOME")}
    passed = {name: value for name, value in spec.env.items() if name not in own}
    options += [f"--env={name}" for name in passed] + [f"--env={name}={value}" for name, value in own.items()]
    engine = {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}
    return spec.but(command=("docker", "run", "--interactive", "--rm", *options, image), env=passed | engine)
