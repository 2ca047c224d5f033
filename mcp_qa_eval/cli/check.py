"""The commands that check question files, servers, transcripts and judges."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from mcp_qa_eval.cli.console import check_outputs, outage_as_json, print_json, print_verbatim, say, show
from mcp_qa_eval.cli.interaction import LiveProgress, complete
from mcp_qa_eval.cli.options import SERVER, AsJson, Files, output_option, read_arguments, with_settings
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.tools import ToolCall


@with_settings("target", "var", "config", lazily=True)
def validate(settings: Callable[[], Settings], files: Files, as_json: AsJson = False) -> None:
    """Read question files and list every problem, with no server and no model."""
    from mcp_qa_eval.commands.validate import validate_files, with_variables
    from mcp_qa_eval.reports.listings import print_validated

    show(with_variables(validate_files(files), settings), print_validated, as_json)


@with_settings(*SERVER, "model", "base_url", "no_model", "effort", "max_tokens", "match", "concurrency")
def audit(
    settings: Settings,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A question file.", show_default=False)],
    strict: Annotated[bool, typer.Option("--strict", help="Fail on advice too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Is this a good eval? Find guessable questions, unused tools and an unstable seed."""
    from mcp_qa_eval.commands.audit import audit_file
    from mcp_qa_eval.reports.findings import print_findings

    show(complete(audit_file(file, settings, strict=strict)), print_findings, as_json)


@with_settings(*SERVER, "describe")
def tools(
    settings: Settings,
    schemas: Annotated[bool, typer.Option("--schemas", help="Show each tool's schemas too.")] = False,
    save_baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the tools in this baseline, and keep its scores."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List a server's tools, and which of them are read-only."""
    from mcp_qa_eval.commands.tools import list_tools
    from mcp_qa_eval.reports.listings import print_tools

    with outage_as_json(as_json):
        result = complete(list_tools(settings, with_schemas=schemas, save_baseline=save_baseline))
    show(result, print_tools, as_json)


@with_settings(*SERVER, "allow_tool", "allow_writes")
def call(
    settings: Settings,
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="The tool's name.")],
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help="Its arguments, as an object.")] = "{}",
    curl: Annotated[bool, typer.Option("--curl", help="Print the equivalent curl line instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Call one tool and print its result."""
    from mcp_qa_eval.commands.tools import call_tool, curl_for
    from mcp_qa_eval.reports.listings import print_call

    request = ToolCall(name=tool, arguments=read_arguments(arguments))
    if curl:
        print_verbatim([complete(curl_for(request, settings)), "\n"])
        return
    with outage_as_json(as_json):
        result = complete(call_tool(request, settings))
    show(result, print_call, as_json)


@with_settings(*SERVER, "baseline")
def lint(
    settings: Settings,
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FOLDER]", help="Check these skills instead of a server.", show_default=False
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a server's tool contract and protocol, or a folder of skills.

    With --baseline, a change to the tools that breaks a caller is an error.
    """
    from mcp_qa_eval.commands.lint import lint_server, lint_skills
    from mcp_qa_eval.reports.findings import print_findings

    if folder and settings.baseline and settings.source("baseline") == "flag":
        raise SetupError("--baseline holds a server's tools, and skills have none. Drop it, or the folder.")
    result = complete(lint_server(settings)) if folder is None else lint_skills(folder, settings)
    show(result, print_findings, as_json)


@with_settings(
    *SERVER,
    "Tools",
    "Model",
    "agent",
    "agent_command",
    "agent_timeout",
    "repeat",
    "concurrency",
    "budget",
    "log",
    "resume",
    "replay",
    "Gate",
)
def gate(
    settings: Settings,
    as_json: AsJson = False,
    outputs: Annotated[
        list[Path] | None, output_option("Write the checklist too: .md, .xml (JUnit) or .json. Repeatable.")
    ] = None,
) -> None:
    """Run the config's layers in order, as one release gate: tests, lint, scripted cases, verify, model.

    It stops at the first that fails.
    """
    from mcp_qa_eval.commands.gate import run_gate
    from mcp_qa_eval.reports.terminal import print_checklist
    from mcp_qa_eval.results.gate import Checklist

    check_outputs(outputs, Checklist, settings.log)
    # No progress bar, since two layers run trials and a bar is for one.
    checklist = complete(run_gate(settings, progress=LiveProgress(bar=False)))
    show(checklist, print_checklist, as_json, outputs)


def score(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE.jsonl",
            help="One transcript a line, a Claude Code transcript, a run log, or last.",
            show_default=False,
        ),
    ],
    k: Annotated[
        list[int] | None,
        typer.Option(
            "--k", "-k", metavar="K", min=1, help="Give pass@K. Repeatable. Default: 1, 2, 3, 5, 10 and 100."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Apply rule checks to transcripts made elsewhere, with no server and no model.

    Try it on the bundled sample: mcp-qa-eval score sample_transcripts.jsonl
    """
    from mcp_qa_eval.commands.score import score_transcripts
    from mcp_qa_eval.reports.score import print_score

    show(score_transcripts(file, k or ()), print_score, as_json)


@with_settings("judge", "base_url", "effort", "max_tokens", "no_cache", "concurrency", "budget", "config")
def calibrate(
    settings: Settings,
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
    from mcp_qa_eval.commands.calibrate import calibrate_judge, export_examples
    from mcp_qa_eval.reports.calibration import print_calibration

    if export is not None:
        written = export_examples(export, file, rubric)
        examples = count(written.examples, "example")
        say(f'Wrote {examples} to {file}. Set each "label" to "pass" or "fail", then run:')
        say(f"  mcp-qa-eval calibrate {shlex.quote(str(file))} --judge MODEL")
        if as_json:
            print_json(written)
        return
    if rubric is not None:
        raise SetupError("--rubric goes with --export. In a file of examples, each has its own rubric.")
    with outage_as_json(as_json):
        result = complete(calibrate_judge(file, settings, probes=not no_probes))
    show(result, print_calibration, as_json)
