"""The commands that measure: `run`, `verify`, `report` and `compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_qa_eval.cli.console import check_outputs, exit_with, print_json, print_result, say, show, stdout
from mcp_qa_eval.cli.interaction import LiveProgress, TerminalApprover, complete, confirm, someone_is_there
from mcp_qa_eval.cli.options import FLAGS, SERVER, AsJson, Files, Outputs, output_option, with_settings
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import count, shorten

if TYPE_CHECKING:
    from mcp_qa_eval.results.listings import VerifyResult


@with_settings(*FLAGS)
def run(settings: Settings, files: Files, as_json: AsJson = False, outputs: Outputs = None) -> None:
    """Start the target, have a model answer each question, grade and report.

    Give several models or targets to compare them in one go.
    """
    from mcp_qa_eval.commands.run import run_files
    from mcp_qa_eval.reports.terminal import print_run
    from mcp_qa_eval.results.run import RunResult

    check_outputs(outputs, RunResult, settings.log)
    may_ask = someone_is_there() and ("ask" in settings.defence or settings.each_defence)
    with LiveProgress(bar=not may_ask) as progress:
        ask_user = TerminalApprover() if may_ask else None
        result = complete(run_files(files, settings, progress=progress, ask_user=ask_user))
    show(result, print_run, as_json, outputs)


@with_settings(*SERVER, "only", "match", "concurrency")
def verify(
    settings: Settings,
    files: Files,
    require_proofs: Annotated[bool, typer.Option("--require-proofs", help="Fail the unproven too.")] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Ask, then rewrite the stale answers whose premises hold.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Update without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the pinned answers against the live server, with no model."""
    from mcp_qa_eval.commands.verify import verify_files
    from mcp_qa_eval.reports.listings import print_verified

    result = complete(verify_files(files, settings, require_proofs=require_proofs))
    # A person sees the stale answers before being asked; a script gets what holds afterwards.
    if not as_json:
        print_verified(result, stdout)
    if update:
        result = _update(result, ask=not yes)
    if as_json:
        print_json(result)
    exit_with(result)


def _update(verified: "VerifyResult", *, ask: bool) -> "VerifyResult":
    from mcp_qa_eval.commands.verify import update_answers

    if verified.verdict == "incomplete" or verified.having("broken"):
        say("Nothing was changed: while a check can't run, the server's other values are in doubt too.")
        return verified
    changes = [each for each in verified.questions if each.updatable]
    if secret := [each.id for each in verified.having("stale") if each.derives_secret]:
        say(f"Not updated, since the new value is a secret: {', '.join(secret)}.")
    if filled := [each.id for each in verified.having("stale") if each.is_filled]:
        say(f"Not updated, since the answer holds a {{{{NAME}}}}: {', '.join(filled)}. Check its value.")
    if not changes:
        say("There is no answer to update.")
        return verified
    for each in changes:
        old, new = shorten(each.expected or ""), shorten(each.derived or "")
        say(f"{each.file}, {each.id}: {old} → {new}")
    if ask and not confirm(f"Rewrite {count(len(changes), 'answer')}? Only if the server is right."):
        say("Nothing was changed. --yes updates without asking.")
        return verified
    verified = update_answers(verified)
    say(f"Rewrote {count(len(changes), 'answer')}.")
    if any(each.verification.by == "lock" for each in changes):
        say("The lock has the old evidence, so they are unproven until you `run --pin` again.")
    if left := len(verified.having("stale")):
        say(f"{count(left, 'question is', 'questions are')} still stale: reword or remove them.")
    return verified


@with_settings("match", "config", "Gate")
def report(
    settings: Settings,
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="RUN...", help="A run log, or the logs of all its shards. Default: last."),
    ] = None,
    question: Annotated[
        str | None, typer.Option(metavar="ID", help="Print this question's transcripts.")
    ] = None,
    as_recorded: Annotated[
        bool, typer.Option("--as-recorded", help="Don't regrade by today's question files.")
    ] = False,
    save_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the run as a small baseline, fit to commit.")
    ] = None,
    as_json: AsJson = False,
    outputs: Outputs = None,
) -> None:
    """Show a saved run, regraded where its answers or matchers have changed."""
    from mcp_qa_eval.analysis.baselines import check_baseline_path, make_baseline, write_baseline
    from mcp_qa_eval.commands.report import report_run
    from mcp_qa_eval.reports.terminal import print_run, print_transcript
    from mcp_qa_eval.reports.wording import score_text
    from mcp_qa_eval.results.run import RunResult

    if question and (as_json or outputs):
        raise SetupError(
            "--question prints to the terminal. For transcripts in a file, use -o report.html alone."
        )
    check_outputs(outputs, RunResult, save_baseline)
    if save_baseline:
        check_baseline_path(save_baseline)
    result = report_run(runs or ["last"], settings, reread=not as_recorded)
    if save_baseline:
        write_baseline(make_baseline(result.run), save_baseline)
        say(f"Saved the baseline as {save_baseline}. Its score is {score_text(result.variants[0])}.")
        # With no gate, saving is the whole job, and a baseline need not be perfect.
        if result.verdict == "fail" and not (result.gates or result.stale or result.broken or question):
            print_result(result, lambda *_: None, as_json, outputs)
            return
    if question:
        print_transcript(result, question, stdout)
        raise typer.Exit(result.exit_status)
    show(result, print_run, as_json, outputs)


def compare(
    first: Annotated[
        str, typer.Argument(metavar="FIRST", help="A run log, a folder of shards' logs, or last.")
    ],
    second: Annotated[str, typer.Argument(metavar="SECOND", help="The run after your change.")],
    as_json: AsJson = False,
    outputs: Annotated[list[Path] | None, output_option("Write it as .md, .html or .json too.")] = None,
) -> None:
    """Test whether two runs really differ, and show what changed."""
    from mcp_qa_eval.analysis.comparison import compare_runs
    from mcp_qa_eval.commands.report import open_run
    from mcp_qa_eval.reports.terminal import print_comparison
    from mcp_qa_eval.results.comparison import Comparison

    check_outputs(outputs, Comparison)
    print_result(compare_runs(open_run([first]), open_run([second])), print_comparison, as_json, outputs)
