import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_qa_eval.cli.options import SERVER, AsJson, with_settings
from mcp_qa_eval.core.errors import ExitStatus, SetupError

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings


@with_settings(*SERVER, "allow_tool", "allow_writes")
def call(
    settings: "Settings",
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="The tool's name.")],
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help="Its arguments, as an object.")] = "{}",
    curl: Annotated[bool, typer.Option("--curl", help="Print the equivalent curl line instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Call one tool and print its result."""
    from mcp_qa_eval.cli.interrupts import complete
    from mcp_qa_eval.cli.output import print_json, print_verbatim, say, stdout
    from mcp_qa_eval.commands.tools import call_tool, curl_for
    from mcp_qa_eval.core.tools import ToolCall

    request = ToolCall(name=tool, arguments=read_arguments(arguments))
    if curl:
        print_verbatim([complete(curl_for(request, settings)), "\n"])
        return
    result = complete(call_tool(request, settings))
    if as_json:
        print_json({"format": 1, "is_error": result.is_error, "text": result.text, "data": result.data})
    elif isinstance(result.data, dict | list) and not result.is_error:
        say(json.dumps(result.data, indent=2, ensure_ascii=False), console=stdout)
    else:
        say(result.text, console=stdout)
    if result.is_error:
        raise typer.Exit(ExitStatus.FAILED)


def read_arguments(text: str) -> dict[str, Any]:
    advice = """Give an object, in single quotes: '{"pageSize": 5}'"""
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"The arguments are not JSON ({error}). {advice}") from None
    if not isinstance(arguments, dict):
        raise SetupError(f"The arguments are not a JSON object. {advice}")
    return arguments
