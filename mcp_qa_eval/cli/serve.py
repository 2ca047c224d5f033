from typing import TYPE_CHECKING, Annotated

import typer

from mcp_qa_eval.cli.options import with_settings

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings


@with_settings("target", "no_docker", "config", "model", "base_url", "judge")
def serve(
    settings: "Settings",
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
    import math

    from mcp_qa_eval.cli.asking import someone_is_there
    from mcp_qa_eval.cli.interrupts import complete
    from mcp_qa_eval.cli.output import say
    from mcp_qa_eval.core.errors import SetupError
    from mcp_qa_eval.mcp_server.server import serve_stdio

    if dollars is not None and not 0 < dollars < math.inf:
        raise SetupError("--budget is a number of dollars above 0. Leave it out to use no model.")
    if someone_is_there():
        say("Serving MCP on stdin and stdout. This is for a client to start, as from an .mcp.json.")
    complete(serve_stdio(settings, dollars))
