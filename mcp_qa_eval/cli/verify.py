from typing import TYPE_CHECKING, Annotated

import typer

from mcp_qa_eval.cli.options import SERVER, AsJson, Files, with_settings

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings
    from mcp_qa_eval.results.verify import Verified


@with_settings(*SERVER, "only", "match", "concurrency")
def verify(
    settings: "Settings",
    files: Files,
    require_proofs: Annotated[bool, typer.Option("--require-proofs", help="Fail the unproven too.")] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Ask, then rewrite the stale answers whose premises hold.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Update without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the pinned answers against the live server, with no model."""
    from mcp_qa_eval.cli.interrupts import complete
    from mcp_qa_eval.cli.output import print_error, print_json, stdout
    from mcp_qa_eval.cli.views.verify import print_verified, verified_json
    from mcp_qa_eval.commands.verify import verify_files

    verified = complete(verify_files(files, settings))
    if verified.outage:
        print_error(verified.outage)
    elif not as_json:
        print_verified(verified, stdout)
    if update:
        verified = _update(verified, ask=not yes)
    if as_json:
        print_json(verified_json(verified))
    raise typer.Exit(verified.exit_status(require_proofs=require_proofs))


def _update(verified: "Verified", *, ask: bool) -> "Verified":
    from mcp_qa_eval.cli.asking import confirm
    from mcp_qa_eval.cli.output import say
    from mcp_qa_eval.commands.verify import update_answers
    from mcp_qa_eval.core.text import count, shorten

    changes = [each for each in verified.questions if each.updatable]
    if not changes:
        say("There is no answer to update.")
        return verified
    for each in changes:
        old, new = shorten(each.question.expected or ""), shorten(each.verification.derived or "")
        say(f"{each.question.file}, {each.question.id}: {old} → {new}")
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
