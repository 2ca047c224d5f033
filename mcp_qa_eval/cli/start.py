"""The commands that set something up: `init`, `demo` and `serve`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from mcp_qa_eval.cli.console import say, stdout
from mcp_qa_eval.cli.interaction import complete, someone_is_there
from mcp_qa_eval.cli.options import SERVER, read_arguments, with_settings
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.demo import DEFAULT_PORT, DEFAULT_TOKEN, NAMES, StartError
from mcp_qa_eval.reports.screen import print_unwrapped


@with_settings(*SERVER)
def init(
    settings: Settings,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The target's name. Default: the server's.")
    ] = None,
    tool: Annotated[str | None, typer.Option("--tool", metavar="TOOL", help="The read to ask about.")] = None,
    arguments: Annotated[
        str | None, typer.Option("--arguments", metavar="JSON", help="That tool's arguments.")
    ] = None,
) -> None:
    """Write a config for your server, and a first question from a live read."""
    from mcp_qa_eval.commands.init import init_project

    if arguments is not None and tool is None:
        raise SetupError("--arguments belong to a tool. Name it with --tool.")
    sent = None if arguments is None else read_arguments(arguments)
    project = complete(init_project(settings, name=name, tool=tool, arguments=sent))
    lines = [
        *(f"Wrote to {path}: {gain}." for path, gain in project.changes.items()),
        "",
        f"  Question  {project.question.prompt}",
        f"  Answer    {project.question.answer}",
        "",
        "Its proof holds. Check it with no model, then have a model answer it:",
        "",
        f"  mcp-qa-eval verify {project.arguments}",
        f"  mcp-qa-eval run {project.arguments}",
        "",
        "That tests the wiring. Now have a model write what your users would ask, each with its proof.",
        "With no API key, add --agent claude-code or --agent codex:",
        "",
        f"  mcp-qa-eval draft {project.arguments} --count 10",
    ]
    print_unwrapped(stdout, "\n".join(lines))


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
    from mcp_qa_eval.demo.serve import serve as serve_demo

    name = "memos" if name == "demo" else name  # As a target, that is its name.
    try:
        serve_demo(name, host=host, port=port, token=token, stdio=stdio, empty=empty, seed=seed)
    except StartError as error:
        raise SetupError(str(error)) from None


@with_settings("target", "reads", "var", "no_docker", "config", "model", "base_url", "judge")
def serve(
    settings: Settings,
    # Not the setting: a budget that the config has for `run` is no consent to a client's spending.
    dollars: Annotated[
        float | None,
        typer.Option(
            "--budget",
            metavar="DOLLARS",
            help="What all its runs together may spend. Without it, they use no model.",
            rich_help_panel="Model",
        ),
    ] = None,
) -> None:
    """Be an MCP server over stdio, for a coding agent to use mid-conversation.

    It reads only under this folder, and uses only the targets that the config or --target names.
    """

    from mcp_qa_eval.mcp_server.server import serve_stdio

    if dollars is not None and not 0 < dollars < math.inf:
        raise SetupError("--budget is a number of dollars above 0. Leave it out to use no model.")
    if someone_is_there():
        say("Serving MCP on stdin and stdout. This is for a client to start, as from an .mcp.json.")
    complete(serve_stdio(settings, dollars))
