import json
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_qa_eval.cli.options import SERVER, AsJson, with_settings

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings


@with_settings(*SERVER, "describe")
def tools(
    settings: "Settings",
    schemas: Annotated[bool, typer.Option("--schemas", help="Show each tool's schemas too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List a server's tools, and which of them are read-only."""
    from mcp_qa_eval.cli.interrupts import complete
    from mcp_qa_eval.cli.output import print_json, say, stdout
    from mcp_qa_eval.commands.tools import list_tools
    from mcp_qa_eval.core.text import count, shorten

    server = complete(list_tools(settings))
    for defect in server.defects:
        say(defect, label="Warning: ", style="yellow")
    own = [tool for tool in server.tools if not tool.synthetic]
    if as_json:
        detail = {"input_schema", "output_schema", "annotations"} if schemas else set()
        listed = [tool.model_dump(include={"name", "description", "read_only"} | detail) for tool in own]
        print_json({"format": 1, "tools": listed})
        return
    for tool in own:
        label, style = ("read   ", "green") if tool.read_only else ("other  ", "yellow")
        lines = [
            shorten(tool.name, 200),
            *textwrap.wrap(tool.description, max(20, stdout.width - len(label))),
        ]
        for name, schema in (("input", tool.input_schema), ("output", tool.output_schema)) if schemas else ():
            lines += [f"{name}: {json.dumps(schema, indent=2, ensure_ascii=False)}"] if schema else []
        say("\n".join(lines) + "\n", label=label, style=style, console=stdout)
    say(f"{count(len(own), 'tool')}, {sum(tool.read_only for tool in own)} read-only.", console=stdout)
