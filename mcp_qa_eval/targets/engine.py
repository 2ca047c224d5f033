"""The Docker engine: reaching it, and removing what we or a dead run put on it.

Everything that we create is labelled with the path of a file that we keep locked meanwhile. A file that
exists and is not locked proves that its owner is dead. Process ids prove nothing: they are reused, and mean
something else in another namespace. The files of another host are not here, so its containers are left alone.
"""

import logging
import os
import re
import socket
import tempfile
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

import anyio
from filelock import FileLock, Timeout

from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.core.files import state_folder
from mcp_qa_eval.core.text import shorten

if TYPE_CHECKING:
    from docker import APIClient


log = logging.getLogger(__name__)

OWNER = "mcp-qa-eval.owner"
_OWNER_FILE = re.compile(r"mcp-qa-eval-[0-9a-f]{32}\.owner")
_REMOTE = (
    "The Docker engine is on another machine, whose loopback ports can't be reached from here. One over "
    "ssh:// or a remote tcp:// is not supported; one on a local socket, named pipe or loopback port is. "
    "Use a local engine, or start the server yourself and give --url."
)

T = TypeVar("T")


class NoEngineError(SetupError):
    pass


def connect() -> "APIClient":
    import docker
    from docker.constants import DEFAULT_DOCKER_API_VERSION

    if os.environ.get("DOCKER_HOST", "").startswith("ssh://"):
        raise NoEngineError(_REMOTE)
    try:
        # Given a version, the SDK only works out the address.
        with docker.from_env(version=DEFAULT_DOCKER_API_VERSION).api as address:
            local = urlsplit(address.base_url).hostname in ("localhost", "localnpipe", "127.0.0.1", "::1")
            socket_path = getattr(address.get_adapter(address.base_url), "socket_path", None)
        if socket_path:
            # The SDK leaves its own socket open when this fails.
            with socket.socket(socket.AF_UNIX) as probe:
                probe.connect(socket_path)
        if local:
            return docker.from_env().api
    except Exception as error:  # The SDK lets through whatever its transport raises.
        if "ssh://" in str(error):  # From a Docker context.
            raise NoEngineError(_REMOTE) from error
        reason = "this user may not use it" if isinstance(error, PermissionError) else "none answers"
        raise NoEngineError(
            f"This target needs a Docker engine, and {reason}. Start Docker, or set DOCKER_HOST."
        ) from error
    raise NoEngineError(_REMOTE)


async def call(doing: str, function: Callable[[], T], *, abandon_on_cancel: bool = False) -> T:
    """Run a blocking SDK call. Cancellation waits for it, so nothing is created after the clean-up."""
    from docker.errors import DockerException
    from urllib3.exceptions import HTTPError

    try:
        return await anyio.to_thread.run_sync(function, abandon_on_cancel=abandon_on_cancel)
    except (DockerException, HTTPError, OSError) as error:
        reason = shorten(str(getattr(error, "explanation", None) or error), 400)
        raise ServerError(f"Docker could not {doing}: {reason}") from error


@asynccontextmanager
async def open_engine() -> AsyncIterator["APIClient"]:
    with await anyio.to_thread.run_sync(connect) as api:
        yield api


@asynccontextmanager
async def owner_labels(api: "APIClient") -> AsyncIterator[dict[str, str]]:
    """Give labels for containers, networks and volumes, and afterwards remove all that bears them."""
    path = lock_folder() / f"mcp-qa-eval-{uuid.uuid4().hex}.owner"
    with FileLock(path, preserve_lock_file=True) as lock:
        try:
            yield {OWNER: str(path)}
        finally:
            with anyio.CancelScope(shield=True):
                try:
                    await call("remove a container", lambda: _remove(api, str(path)))
                except ServerError as error:
                    log.warning("%s. The next run will try again.", error)
                else:
                    lock.release()
                    path.unlink(missing_ok=True)


async def sweep(api: "APIClient") -> None:
    try:
        await call("remove what an earlier run left", lambda: _sweep(api))
    except ServerError as error:
        log.warning("%s", error)


def _sweep(api: "APIClient") -> None:
    ours = {"label": OWNER}
    found = [*api.containers(all=True, filters=ours), *api.networks(filters=ours)]
    found += api.volumes(filters=ours)["Volumes"] or ()
    for owner in {item["Labels"][OWNER] for item in found}:
        path = Path(owner)
        if not (_OWNER_FILE.fullmatch(path.name) and os.access(path, os.W_OK)):
            continue
        with suppress(Timeout):
            with FileLock(path, blocking=False, preserve_lock_file=True):
                if _remove(api, owner):
                    log.info("Removed the containers that a killed run left behind.")
            path.unlink(missing_ok=True)


def _remove(api: "APIClient", owner: str) -> bool:
    from docker.errors import APIError, NotFound

    owned = {"label": f"{OWNER}={owner}"}
    containers = api.containers(all=True, filters=owned)
    for container in containers:
        with suppress(NotFound):
            try:
                api.remove_container(container["Id"], force=True, v=True)
            except APIError as error:
                if "already in progress" not in str(error):
                    raise
                api.wait(container["Id"], timeout=30, condition="removed")
    for network in api.networks(filters=owned):
        with suppress(NotFound):
            api.remove_network(network["Id"])
    for volume in api.volumes(filters=owned)["Volumes"] or ():
        with suppress(NotFound):
            api.remove_volume(volume["Name"])
    return bool(containers)


def lock_folder() -> Path:
    """Under the home folder where that can be written, since containers outlast a reboot and /tmp may not."""
    with suppress(OSError):
        (folder := state_folder()).mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return Path(tempfile.gettempdir())
