from typing import TYPE_CHECKING, Annotated

import typer

from mcp_qa_eval.cli.call import read_arguments
from mcp_qa_eval.cli.options import SERVER, with_settings
from mcp_qa_eval.core.errors import SetupError

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings


@with_settings(*SERVER)
def init(
    settings: "Settings",
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The target's name. Default: the server's.")
    ] = None,
    reads: Annotated[
        list[str] | None,
        typer.Option("--reads", metavar="GLOB", help="Tools that only read, though they are not marked so."),
    ] = None,
    tool: Annotated[str | None, typer.Option("--tool", metavar="TOOL", help="The read to ask about.")] = None,
    arguments: Annotated[
        str | None, typer.Option("--arguments", metavar="JSON", help="That tool's arguments.")
    ] = None,
) -> None:
    """Write a config for your server, and a first question from a live read."""
    from mcp_qa_eval.cli.app import PROGRAM
    from mcp_qa_eval.cli.interrupts import complete
    from mcp_qa_eval.cli.output import say, stdout
    from mcp_qa_eval.commands.init import init_project

    if arguments is not None and tool is None:
        raise SetupError("--arguments belong to a tool. Name it with --tool.")
    sent = None if arguments is None else read_arguments(arguments)
    project = complete(init_project(settings, name=name, reads=reads or (), tool=tool, arguments=sent))
    lines = [
        *(f"Wrote to {path}: {gain}." for path, gain in project.changes.items()),
        "",
        f"  Question  {project.question.prompt}",
        f"  Answer    {project.question.answer}",
        "",
        "Its proof holds. Check it with no model, then have a model answer it:",
        "",
        f"  {PROGRAM} verify {project.arguments}",
        f"  {PROGRAM} run {project.arguments}",
        "",
        "That tests the wiring. Then add questions that your users would ask, and that name no tool.",
    ]
    say("\n".join(lines), console=stdout)
