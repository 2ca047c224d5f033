import socket
import threading
from contextlib import contextmanager

import uvicorn


class _Server(uvicorn.Server):
    def __init__(self, config):
        super().__init__(config)
        self.ready = threading.Event()

    async def startup(self, sockets=None):
        try:
            await super().startup(sockets)
        finally:
            self.ready.set()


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
            server.should_exit = True
            thread.join()
