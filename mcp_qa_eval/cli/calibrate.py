import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_qa_eval.cli.options import AsJson, with_settings
from mcp_qa_eval.core.errors import SetupError

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings


@with_settings("judge", "base_url", "effort", "max_tokens", "no_cache", "concurrency", "budget", "config")
def calibrate(
    settings: "Settings",
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Labelled examples, as JSONL.", show_default=False)
    ],
    export: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="Instead, write this run's trials to a new FILE for you to label."),
    ] = None,
    rubric: Annotated[
        str | None, typer.Option(metavar="TEXT", help="With --export: the rubric for cases that have none.")
    ] = None,
    no_probes: Annotated[
        bool,
        typer.Option("--no-probes", help="Ask once, not also repeated, padded and reordered."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure how well a judge agrees with labelled examples, and what sways it.

    Try it on the bundled ones: mcp-qa-eval calibrate judge_examples.jsonl --judge MODEL
    """
    from mcp_qa_eval.cli.interrupts import complete
    from mcp_qa_eval.cli.output import print_error, print_json, say, stdout
    from mcp_qa_eval.cli.views.calibrate import calibration_json, print_calibration
    from mcp_qa_eval.commands.calibrate import calibrate_judge, export_examples
    from mcp_qa_eval.core.text import count

    if export is not None:
        written = export_examples(export, file, rubric)
        say(f'Wrote {count(written, "example")} to {file}. Set each "label" to "pass" or "fail", then run:')
        say(f"  mcp-qa-eval calibrate {shlex.quote(str(file))} --judge MODEL")
        if as_json:
            print_json({"format": 1, "file": str(file), "examples": written})
        return
    if rubric is not None:
        raise SetupError("--rubric goes with --export. In a file of examples, each has its own rubric.")
    calibration = complete(calibrate_judge(file, settings, probes=not no_probes))
    if calibration.stopped:
        print_error(calibration.stopped)
    if as_json:
        print_json(calibration_json(calibration))
    elif calibration.verdicts:
        print_calibration(calibration, stdout)
    raise typer.Exit(calibration.exit_status)
