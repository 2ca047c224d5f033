"""Gets an image onto the engine: the user's by pulling or building, the bundled one by building."""

import hashlib
import io
import logging
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcp_qa_eval.core.bundled import PACKAGE, bundled_folder
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.core.frozen import JsonObject, digest
from mcp_qa_eval.targets.engine import call
from mcp_qa_eval.targets.locks import exclusive
from mcp_qa_eval.targets.process import run_with_progress
from mcp_qa_eval.targets.running import last_lines

if TYPE_CHECKING:
    from docker import APIClient

log = logging.getLogger(__name__)

_COLOUR = re.compile(r"\x1b\[[\d;]*m")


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


async def pulled(api: "APIClient", image: str) -> str:
    if not re.fullmatch(r"\w[\w.:/@-]*", image, re.ASCII) or "://" in image:
        raise SetupError("That is not an image's name. Write it as in team/server:1.2, or ./folder to build.")
    if not await find(api, image):
        log.info("Pulling %s", image)
        try:
            await _follow(api, f"pull {image}", lambda: api.pull(image, stream=True, decode=True))
        except ServerError as error:
            mistaken = re.search("not found|denied|unauthorized|unknown|invalid reference", str(error))
            advice = f"{error}\nCheck the name and tag, `docker login`, and the network."
            if Path(image, "Dockerfile").is_file():
                raise SetupError(f"{advice} To build the folder instead, write ./{image}.") from error
            raise (SetupError if mistaken else ServerError)(advice) from error
    return image


async def built(api: "APIClient", folder: Path, dockerfile: str | None) -> str:
    recipe = folder / (dockerfile or "Dockerfile")
    if not recipe.is_file():
        raise SetupError(f"Cannot find {recipe}. Check the folder, or name its dockerfile.")
    tag = f"mcp-qa-eval-build:{digest([str(folder), str(recipe)])}"
    log.info("Building %s", folder)
    # Many Dockerfiles need BuildKit, which only the command has.
    if shutil.which("docker"):
        command = ["docker", "build", "--force-rm", "-t", tag, "-f", str(recipe), str(folder)]
        await run_with_progress(f"The build of {folder}", command)
    else:
        await _build(api, tag, path=str(folder), dockerfile=str(recipe))
    return tag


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
    async with exclusive("demo-image"):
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
                    lines = last_lines(printed) if printed else ""
                    raise ServerError(f"Docker could not {doing}: {event['error'].strip()}.{lines}")
                text = _COLOUR.sub("", event.get("stream", ""))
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
