import asyncio
import socket
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import uvicorn


class _Server(uvicorn.Server):
    """Stops without uvicorn's pauses of a tenth of a second, which add up over hundreds of tests."""

    def __init__(self, config):
        super().__init__(config)
        self.ready = threading.Event()
        self.stopped = Future()

    async def startup(self, sockets=None):
        try:
            await super().startup(sockets)
        finally:
            self.ready.set()

    async def main_loop(self):
        await self.on_tick(0)
        await asyncio.wrap_future(self.stopped)

    async def shutdown(self, sockets=None):
        if self.server_state.connections or self.server_state.tasks:
            await super().shutdown(sockets)
            return
        for server in self.servers:
            server.close()
        await self.lifespan.shutdown()


@contextmanager
def serve(app, **options):
    """Serve an ASGI app on a free loopback port, in a thread, and yield its base URL."""
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = _Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1, **options))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        port = listener.getsockname()[1]
        thread.start()
        server.ready.wait()
        try:
            yield f"{'https' if options.get('ssl_certfile') else 'http'}://127.0.0.1:{port}"
        finally:
            server.stopped.set_result(None)
            thread.join()
