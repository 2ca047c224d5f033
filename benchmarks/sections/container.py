"""The bundled run in a container, against the same run on a container that is already up."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import anyio
import docker
import httpx

from benchmarks.bundled import TOKEN, following_proofs, run_bundled
from benchmarks.results import Cases, at_most, table
from benchmarks.sections import Choices, Measurements
from benchmarks.timing import BenchmarkError
from mcp_qa_eval.targets import containers, engine

TITLE = "In a container"
_TARGET = 1.3
_PORT = "8099/tcp"
_START_SECONDS = 60
_WHOLE, _UP, _START = "The run starts its container", "The server is already up", "The container's own start"


def measure(choices: Choices) -> Measurements:
    image = anyio.run(_built_image)
    with _container(image) as (url, _):
        policy = following_proofs(url)
    run_bundled(policy, "--target", "demo")  # Not counted: it writes bytecode and fills the disk cache.
    for name in choices.alternating((_WHOLE, _UP)):
        if name == _WHOLE:
            yield "Bundled questions", _WHOLE, run_bundled(policy, "--target", "demo")[0]
            continue
        with _container(image) as (url, seconds):
            yield "Bundled questions", _START, {"wall": seconds}
            yield "Bundled questions", _UP, run_bundled(policy, "--url", url, "--token", TOKEN)[0]


async def _built_image() -> str:
    async with engine.open_engine() as api:
        return await containers.demo(api)


@contextmanager
def _container(image: str) -> Iterator[tuple[str, float]]:
    """Yields its MCP address, and the seconds from creating it to its first healthy answer."""
    with closing(docker.from_env()) as client, httpx.Client(trust_env=False) as http:
        started = time.perf_counter()
        container = client.containers.create(image, ports={_PORT: ("127.0.0.1", 0)})
        try:
            container.start()
            container.reload()
            origin = f"http://127.0.0.1:{container.ports[_PORT][0]['HostPort']}"
            while not _is_healthy(http, origin):
                if time.perf_counter() - started > _START_SECONDS:
                    raise BenchmarkError("The demo container did not start.")
                time.sleep(0.02)
            yield f"{origin}/mcp", time.perf_counter() - started
        finally:
            container.remove(force=True)


def _is_healthy(http: httpx.Client, origin: str) -> bool:
    with suppress(httpx.TransportError):
        return http.get(f"{origin}/healthz").is_success
    return False


def tables(cases: Cases) -> Iterator[str]:
    for case, subjects in cases.items():
        if len(subjects) == 3:
            whole, up, start = (subjects[name].median("wall") for name in (_WHOLE, _UP, _START))
            rows = [(name, subjects[name].spread("wall")) for name in (_WHOLE, _UP, _START)]
            ratio = (
                f"The first over the sum of the others (at most {_TARGET})",
                at_most(whole / (up + start), _TARGET),
            )
            yield table((case, "Wall s"), [*rows, ratio])
