import typer

from mcp_qa_eval.cli.options import AsJson, Files


def validate(files: Files, as_json: AsJson = False) -> None:
    """Read question files and list every problem, with no server and no model."""
    from mcp_qa_eval.cli.output import print_json, stdout
    from mcp_qa_eval.cli.views.validate import files_json, print_files
    from mcp_qa_eval.commands.validate import inspect_files
    from mcp_qa_eval.core.errors import ExitStatus

    read = inspect_files(files)
    if as_json:
        print_json(files_json(read))
    else:
        print_files(read, stdout)
    if any(problem.severity == "error" for file in read for problem in file.problems):
        raise typer.Exit(ExitStatus.BAD_SETUP)
