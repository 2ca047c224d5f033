from typing import Annotated

import typer

from mcp_qa_eval.cli.options import AsJson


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
    from mcp_qa_eval.cli.output import print_verbatim, stdout
    from mcp_qa_eval.cli.views.score import print_scoring, scoring_json
    from mcp_qa_eval.commands.score import score_transcripts

    scoring, ks = score_transcripts(file), sorted(set(k or ()))
    if as_json:
        print_verbatim(scoring_json(scoring, ks))
    else:
        print_scoring(scoring, ks, stdout)
    raise typer.Exit(scoring.totals.exit_status)
