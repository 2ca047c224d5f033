"""Serves a stand-in: a POST is answered, and GET /tally tells what has happened since the last one."""

import json
import socket
import time
from typing import Any, NamedTuple, Protocol

import uvicorn


class Response(NamedTuple):
    status: int
    body: bytes
    kind: str = "application/json"
    retry_after: int = 0


class StandIn(Protocol):
    async def answer(self, request: Any) -> Response: ...

    def tally(self) -> dict[str, Any]: ...


def as_json(data: Any) -> Response:
    return Response(200, json.dumps(data).encode())


def serve(stand_in: StandIn) -> None:
    """Prints the base URL, then blocks."""

    async def app(scope: Any, receive: Any, send: Any) -> None:
        body, more = b"", True
        while more:
            part = await receive()
            body, more = body + part.get("body", b""), part.get("more_body", False)
        if scope["method"] == "POST" and body:
            response = await stand_in.answer(json.loads(body))
        elif scope["path"] == "/tally":
            response = as_json(stand_in.tally() | {"cpu": time.process_time()})
        else:
            response = Response(405, b"")
        headers = {"content-type": response.kind, "content-length": len(response.body)}
        headers |= {"retry-after": response.retry_after} if response.retry_after else {}
        pairs = [(name.encode(), str(value).encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": response.status, "headers": pairs})
        await send({"type": "http.response.body", "body": response.body})

    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        config = uvicorn.Config(
            app, lifespan="off", ws="none", log_level="warning", proxy_headers=False, timeout_keep_alive=600
        )
        uvicorn.Server(config).run([listener])
