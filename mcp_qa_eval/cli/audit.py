from typing import TYPE_CHECKING, Annotated

import typer

from mcp_qa_eval.cli.options import SERVER, AsJson, with_settings

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings


@with_settings(*SERVER, "model", "base_url", "no_model", "effort", "max_tokens", "match", "concurrency")
def audit(
    settings: "Settings",
    file: Annotated[str, typer.Argument(metavar="FILE", help="A question file.", show_default=False)],
    strict: Annotated[bool, typer.Option("--strict", help="Fail on advice too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Is this a good eval? Find guessable questions, unused tools and an unstable seed."""
    from mcp_qa_eval.cli.interrupts import complete
    from mcp_qa_eval.cli.output import print_error, print_json, stdout
    from mcp_qa_eval.cli.views.audit import audit_json, print_audit
    from mcp_qa_eval.commands.audit import audit_file

    found = complete(audit_file(file, settings))
    for outage in found.outages:
        print_error(outage)
    if as_json:
        print_json(audit_json(found))
    else:
        print_audit(found, stdout)
    raise typer.Exit(found.exit_status(strict=strict))
