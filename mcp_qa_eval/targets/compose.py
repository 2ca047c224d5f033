"""A compose service and its dependencies, as a project that shares no name or port with any other."""

import json
import logging
import shutil
import subprocess
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import anyio

from mcp_qa_eval.core.credentials import hide_named
from mcp_qa_eval.core.errors import ServerError, SetupError, quote_output
from mcp_qa_eval.core.files import is_file
from mcp_qa_eval.core.json_values import JsonObject, digest
from mcp_qa_eval.core.process import LOG_LINES, last_lines
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.targets.containers import built_id, exposed_ports, only_port, pull_image, watch
from mcp_qa_eval.targets.engine import OWNER, call
from mcp_qa_eval.targets.process import Running, free_port, run_with_progress
from mcp_qa_eval.targets.spec import TargetSpec

if TYPE_CHECKING:
    from docker import APIClient

log = logging.getLogger(__name__)

_OF_A_BASE = ("build", "image", "platform")


class Model(NamedTuple):
    document: JsonObject
    """Compose's own reading of the file, cut down to the service and what it needs."""
    service: str
    bases: JsonObject
    """The other services whose images its builds start from. They are not run."""


@dataclass(frozen=True)
class Project:
    model: JsonObject
    service: str
    port: int


def read_model(name: str, folder: Path) -> Model:
    """It needs no engine, so a run can be planned by it."""
    file, wanted = _locate(name, folder)
    if not shutil.which("docker"):
        raise SetupError("A compose target needs the docker command with its compose plugin. Install them.")
    command = ["docker", "compose", *(["-f", str(file)] if file else []), "--profile", wanted and "*"]
    read = subprocess.run([*command, "config", "--format=json"], cwd=folder, capture_output=True, check=False)
    if read.returncode:
        said = quote_output(last_lines(read.stderr.decode(errors="replace")))
        raise SetupError(f"Reading the compose file failed with status {read.returncode}.{said}")
    document = json.loads(read.stdout)
    service = _pick(document.get("services") or {}, wanted)
    running = _reached(document["services"], [service], _needs)
    bases = {k: v for k, v in _reached(document["services"], running, _bases).items() if k not in running}
    return Model(document | {"services": running}, service, bases)


def is_throwaway(model: Model) -> bool:
    """Only if nothing that it can write outlives it. Says what does."""
    lasting = [
        f"{name} can write to {place}"
        for name, entry in model.document["services"].items()
        for place in _lasting_places(entry, model.document.get("volumes") or {})
    ]
    if lasting:
        log.warning(
            "%s. That outlives a start, so this target is no throwaway. "
            "Use a named volume, or mount it read-only.",
            "; ".join(lasting),
        )
    return not lasting


def _lasting_places(entry: JsonObject, volumes: JsonObject) -> Iterator[str]:
    for mount in entry.get("volumes", ()):
        volume = volumes.get(mount.get("source")) or {}
        options = volume.get("driver_opts") or {}
        elsewhere = volume.get("driver", "local") != "local" or (options and options.get("type") != "tmpfs")
        is_shared = mount["type"] not in ("volume", "tmpfs", "image") or volume.get("external") or elsewhere
        # A socket takes commands however it is mounted.
        if is_shared and (not mount.get("read_only") or mount.get("source", "").endswith(".sock")):
            yield mount["source"]
    for source in entry.get("volumes_from", ()):
        if source.startswith("container:") and not source.endswith(":ro"):
            yield f"the volumes of {source}"
    if entry.get("privileged") or entry.get("use_api_socket"):
        yield "the host, by its privileges"


async def prepare(api: "APIClient", spec: TargetSpec, read: Model) -> Project:
    """Build and pull what it needs."""
    model, service, bases = read
    services = model["services"]
    for name, entry in services.items():
        if entry.get("network_mode") == "host":
            raise SetupError(
                f"{name} uses the host's network, so two runs would conflict. Start it and give --url."
            )
        entry.pop("profiles", None)
        hide_named(
            {key: (text or "").replace("$$", "$") for key, text in entry.get("environment", {}).items()}
        )
    to_build = services | {
        name: {k: v for k, v in entry.items() if k in _OF_A_BASE} for name, entry in bases.items()
    }
    for name, entry in to_build.items():
        if "build" in entry:
            # Compose would name it after the project, and so leave an image for every start.
            entry.setdefault("image", f"mcp-qa-eval-build:{digest([name, entry['build']])}")
    built = {entry["image"] for entry in to_build.values() if "build" in entry}
    if built:
        log.info("Building the images of %s", service)
        whole = json.dumps(model | {"services": to_build})
        await run_with_progress("The compose build", _compose("mcp-qa-eval", "build"), whole)
    ready = {}
    for name, entry in services.items():
        image, platform = entry["image"], entry.get("platform")
        ready[name] = entry | {
            "image": await (built_id(api, image) if image in built else pull_image(api, image, platform))
        }
    entry = services[service]
    ports = [port["target"] for port in entry.get("ports", ()) if port.get("protocol", "tcp") == "tcp"]
    ports = ports or [
        int(port) for text in entry.get("expose", ()) if (port := text.removesuffix("/tcp")).isdigit()
    ]
    return Project(
        model | {"services": ready},
        service,
        spec.port or only_port(service, ports or await exposed_ports(api, entry["image"])),
    )


def _locate(text: str, folder: Path) -> tuple[Path | None, str]:
    """Read SERVICE, FILE or FILE:SERVICE. With no file, Compose finds its own, and its override file."""
    if is_file(folder / text):
        return folder / text, ""
    file, _, service = text.rpartition(":")
    if service.endswith((".yaml", ".yml")) or "/" in service:
        file, service = text, ""
    if file and not is_file(folder / file):
        raise SetupError(f"Cannot find the compose file {folder / file}. Check the path.")
    return (folder / file if file else None), service


def _needs(entry: JsonObject) -> list[str]:
    return list(entry.get("depends_on") or ())


def _bases(entry: JsonObject) -> list[str]:
    contexts = (entry.get("build") or {}).get("additional_contexts") or {}
    return [place.removeprefix("service:") for place in contexts.values() if place.startswith("service:")]


def _pick(services: JsonObject, wanted: str) -> str:
    listing = f"The services are: {', '.join(services) or 'none'}."
    if wanted and wanted not in services:
        raise SetupError(
            f"The compose file has no service {wanted}.{did_you_mean(wanted, services)} {listing}"
        )
    tops = services.keys() - {
        name for entry in services.values() for name in (*_needs(entry), *_bases(entry))
    }
    if not wanted and len(tops) != 1:
        raise SetupError(f"Name the MCP server, as in --compose FILE:SERVICE. {listing}")
    return wanted or tops.pop()


def _reached(
    services: JsonObject, first: Iterable[str], links: Callable[[JsonObject], list[str]]
) -> JsonObject:
    names = list(first)
    for name in names:
        names += [linked for linked in links(services[name]) if linked in services and linked not in names]
    return {name: services[name] for name in names}


def _isolate(project: Project, spec: TargetSpec, labels: dict[str, str], host_port: int) -> JsonObject:
    def escaped(text: str) -> str:
        return text.replace("$", "$$")

    def owned(entry: JsonObject, *fixed: str) -> JsonObject:
        kept = {key: value for key, value in entry.items() if key not in fixed}
        return kept | {"labels": (entry.get("labels") or {}) | {OWNER: escaped(labels[OWNER])}}

    model = {key: value for key, value in project.model.items() if key != "name"}
    for kind in ("networks", "volumes"):
        # A fixed name is that of the user's own volume, which we would fill and then delete.
        model[kind] = {
            name: entry if entry and entry.get("external") else owned(entry or {}, "name")
            for name, entry in (model.get(kind) or {}).items()
        }
    model["services"] = {}
    for name, entry in project.model["services"].items():
        service = model["services"][name] = owned(entry, "container_name", "ports", "build", "pull_policy")
        if "container_name" in entry and "networks" in entry:
            # The other services may call it by that name.
            service["networks"] = {
                network: {
                    **(use or {}),
                    "aliases": [*(use or {}).get("aliases", ()), entry["container_name"]],
                }
                for network, use in entry["networks"].items()
            }
    server = model["services"][project.service]
    server["ports"] = [f"127.0.0.1:{host_port}:{project.port}"]
    server["environment"] = (server.get("environment") or {}) | {k: escaped(v) for k, v in spec.env.items()}
    if spec.args:
        server["command"] = [escaped(word) for word in spec.args]
    return model


def _compose(name: str, *words: str) -> list[str]:
    # The model comes on stdin, so that the secrets that it was filled in with are never in a named file.
    return ["docker", "compose", "--ansi=never", "-p", name, "-f", "-", *words]


async def start_project(
    api: "APIClient", project: Project, spec: TargetSpec, labels: dict[str, str]
) -> Running:
    # We pick the port: one that Docker picks changes when a service restarts until its database is up.
    with free_port() as port:
        container = await _up(api, project, spec, json.dumps(_isolate(project, spec, labels, port)))
    return watch(api, container, port)


async def _up(api: "APIClient", project: Project, spec: TargetSpec, model: str) -> str:
    name = f"mcp-qa-eval-{uuid.uuid4().hex[:12]}"
    what = f"Starting {project.service} with compose"
    # Shielded: a cancelled request could still create something after the clean-up.
    with anyio.CancelScope(shield=True):
        await run_with_progress(what, _compose(name, "create"), model, quiet=True)
    found = await call("list containers", lambda: api.containers(all=True, filters={"name": name}))
    containers = {item["Labels"]["com.docker.compose.service"]: item["Id"] for item in found}
    try:
        with anyio.fail_after(spec.start_timeout):
            await run_with_progress(
                what, _compose(name, "up", "--detach", "--no-recreate"), model, quiet=True
            )
    except (ServerError, TimeoutError) as error:
        report = str(error) or f"{what} took over {spec.start_timeout:g} s. Raise its start_timeout."
        logs = await call(
            "read logs", lambda: {k: api.logs(v, tail=LOG_LINES) for k, v in containers.items()}
        )
        for service, printed in logs.items():
            if printed:
                report += f"\nService {service}." + quote_output(last_lines(printed.decode(errors="replace")))
        raise ServerError(report) from None
    return str(containers[project.service])
