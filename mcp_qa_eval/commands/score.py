"""Applies the rule checks to a file of transcripts."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import user_path
from mcp_qa_eval.runlog.storage import find_log
from mcp_qa_eval.suite.files import display_name, find_files
from mcp_qa_eval.transcripts.formats import BadLine
from mcp_qa_eval.transcripts.scoring import ScoredTranscript, Scoring, Totals, score_file


def score_transcripts(name: str | Path) -> Scoring:
    """Raises `SetupError` now, before anything is printed, for a file with nothing to score."""
    path = find_log(name)
    if user_path(path).is_dir():
        raise SetupError(f"{name} is a folder. Name one .jsonl file, or join several with `cat`.")
    [path] = find_files([path])
    scored, totals = score_file(path), Totals()
    first = next(scored)

    def counted() -> Iterator[ScoredTranscript | BadLine]:
        for item in chain([first], scored):
            totals.add(item)
            yield item

    return Scoring(display_name(path), counted(), totals)
