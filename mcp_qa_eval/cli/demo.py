from pathlib import Path
from typing import Annotated

import typer

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.demo import DEFAULT_PORT, DEFAULT_TOKEN, NAMES, StartError


def demo(
    name: Annotated[str, typer.Argument(metavar="[NAME]", help=f"One of: {', '.join(NAMES)}.")] = "memos",
    host: Annotated[
        str, typer.Option("--host", metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", metavar="PORT", help="The port; 0 picks a free one.")
    ] = DEFAULT_PORT,
    token: Annotated[
        str, typer.Option("--token", metavar="TOKEN", help="The bearer token to require.")
    ] = DEFAULT_TOKEN,
    stdio: Annotated[bool, typer.Option("--stdio", help="Speak over stdin and stdout instead.")] = False,
    empty: Annotated[bool, typer.Option("--empty", help="Start with no data.")] = False,
    seed: Annotated[Path | None, typer.Option(metavar="FILE", help="Start from this seed.")] = None,
) -> None:
    """Serve a bundled server, without Docker."""
    from mcp_qa_eval.demo.serve import serve

    name = "memos" if name == "demo" else name  # As a target, that is its name.
    try:
        serve(name, host=host, port=port, token=token, stdio=stdio, empty=empty, seed=seed)
    except StartError as error:
        raise SetupError(str(error)) from None
