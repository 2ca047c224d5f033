"""Start a bundled server by name, over streamable HTTP or stdio."""

import socket
from importlib import import_module
from pathlib import Path

import anyio
import uvicorn
from mcp.server import Server
from mcp.server.stdio import stdio_server
from starlette.types import ASGIApp

from mcp_qa_eval.demo import DEFAULT_PORT, DEFAULT_TOKEN, NAMES
from mcp_qa_eval.demo.errors import StartError
from mcp_qa_eval.demo.seed import Seed, read_seed
from mcp_qa_eval.demo.web import web_app


def serve(
    name: str,
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    token: str = DEFAULT_TOKEN,
    stdio: bool = False,
    empty: bool = False,
    seed: Path | None = None,
) -> None:
    """Serve until stopped. Over HTTP, the URL is the first line of stdout."""
    if stdio:
        anyio.run(_serve_stdio, build_server(name, empty=empty, seed=seed))
        return
    app = build_app(name, token=token, empty=empty, seed=seed)
    with _listen(host, port) as listener:
        shown_host = f"[{host}]" if ":" in host else host
        print(f"http://{shown_host}:{listener.getsockname()[1]}/mcp", flush=True)
        config = uvicorn.Config(
            app, log_level="warning", ws="none", timeout_keep_alive=75, timeout_graceful_shutdown=1
        )
        uvicorn.Server(config).run([listener])


def build_app(
    name: str, *, token: str = DEFAULT_TOKEN, empty: bool = False, seed: Path | None = None
) -> ASGIApp:
    server = build_server(name, empty=empty, seed=seed)
    return web_app(server, token=token, elicits=name == "notes")


def build_server(name: str, *, empty: bool = False, seed: Path | None = None) -> Server:
    if name not in NAMES:
        raise StartError(f"There is no bundled server {name!r}. Choose one of: {', '.join(NAMES)}.")
    if empty and seed:
        raise StartError("--empty and --seed contradict each other. Give one of them.")
    module = import_module(f"mcp_qa_eval.demo.{name}")
    data: Seed | None = None if empty else read_seed(seed, bundled=module.SEED_FILE)
    server: Server = module.build(data)
    return server


async def _serve_stdio(server: Server) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if not 0 <= port <= 65535:
        raise StartError(f"There is no port {port}. Give --port from 1 to 65535, or 0 for a free one.")
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise StartError(
            f"Cannot listen on {host}:{port}: {error.strerror}. "
            "Check --host, or give another --port (0 picks a free one)."
        ) from error
    # Connections inherit this. Without it, each reply waits 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
