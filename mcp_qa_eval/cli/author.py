"""The commands in which an agent writes: `draft`, `prove` and `improve`."""

from collections.abc import Awaitable
from pathlib import Path
from typing import Annotated

import typer

from mcp_qa_eval.cli.console import exit_with, print_json, print_result, say, show, stderr, stdout
from mcp_qa_eval.cli.interaction import LiveProgress, complete, confirm, someone_is_there
from mcp_qa_eval.cli.options import SERVER, AsJson, with_settings
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import ExitStatus
from mcp_qa_eval.core.text import count

_WRITING = (
    *SERVER,
    *("model", "base_url", "effort", "max_tokens", "no_cache"),
    *("agent", "agent_command", "agent_timeout", "max_steps", "max_result_chars", "budget"),
)

File = Annotated[str, typer.Argument(metavar="FILE", help="A question file.", show_default=False)]


def _is_interrupted(work: Awaitable[None]) -> bool:
    try:
        complete(work)
    except typer.Exit:
        return True
    return False


@with_settings(*_WRITING)
def draft(
    settings: Settings,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A question file, new or not.", show_default=False)
    ],
    wanted: Annotated[int, typer.Option("--count", metavar="N", min=1, help="How many to add.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Have an agent write questions with their proofs, and add those that a fresh agent can answer."""
    from mcp_qa_eval.commands.draft import Drafting
    from mcp_qa_eval.reports.authoring import print_draft, print_drafted

    drafting = Drafting(file, settings, wanted)
    is_interrupted = _is_interrupted(drafting.run())
    for each in drafting.result.questions if someone_is_there() and not is_interrupted else ():
        if each.status == "disputed":
            print_draft(each, stderr)
            if confirm("It is unclear, or it has found a fault. Keep it, with the proof's answer?"):
                drafting.keep(each)
    print_result(drafting.result, print_drafted, as_json, None)
    if is_interrupted:
        raise typer.Exit(ExitStatus.INTERRUPTED)
    exit_with(drafting.result)


@with_settings(*_WRITING, "only", "concurrency")
def prove(
    settings: Settings,
    file: File,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Write the proofs without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Have an agent write the proofs that a file lacks. It never sees the pinned answers."""
    from mcp_qa_eval.commands.prove import Proving
    from mcp_qa_eval.reports.authoring import print_proved

    proving = Proving(file, settings, writes_at_once=yes)
    if not (yes or someone_is_there()):
        say("Without --yes, and with nobody here to ask, the proofs will be shown but not written.")
    is_interrupted = _is_interrupted(proving.run())
    # A person reads the proofs before being asked; a script gets what holds afterwards.
    if not as_json:
        print_proved(proving.result, stdout)
    try:
        if proving.unwritten and (yes or someone_is_there() or not is_interrupted):
            if yes or confirm(f"Write {count(len(proving.unwritten), 'proof')} into {proving.result.file}?"):
                proving.write()
            else:
                say("Nothing was written. --yes writes without asking.")
    finally:
        if proving.result.written:
            say(f"Wrote {count(proving.result.written, 'proof')} into {proving.result.file}.")
        if as_json:
            print_json(proving.result)
    if is_interrupted:
        raise typer.Exit(ExitStatus.INTERRUPTED)
    exit_with(proving.result)


@with_settings(
    *_WRITING, "Tools", "judge", "system_prompt", "skills", "only", "match", "repeat", "concurrency"
)
def improve(
    settings: Settings,
    file: File,
    write: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save descriptions that help as an overlay, for --describe."),
    ] = None,
    rounds: Annotated[int, typer.Option(metavar="N", min=1, help="The most tries.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Have an agent fix the tools' descriptions, and test the fix on questions that it never saw.

    Here, --repeat is 3 unless you give it.
    """
    from mcp_qa_eval.commands.improve import Improving
    from mcp_qa_eval.reports.authoring import print_improved

    with LiveProgress(bar=True) as progress:
        result = complete(Improving(file, settings, rounds=rounds, write=write, progress=progress).run())
    show(result, print_improved, as_json)
