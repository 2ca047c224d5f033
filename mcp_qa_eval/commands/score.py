"""Applies the rule checks to a file of transcripts."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import user_path
from mcp_qa_eval.results.score import ScoreResult
from mcp_qa_eval.runlog.storage import find_log
from mcp_qa_eval.suite.files import display_name, find_files
from mcp_qa_eval.transcripts.reading import score_file


def score_transcripts(name: str | Path, ks: Sequence[int] = ()) -> ScoreResult:
    """Raises `SetupError` now, before anything is printed, for a file with nothing to score."""
    path = find_log(name)
    if user_path(path).is_dir():
        raise SetupError(f"{name} is a folder. Name one .jsonl file, or join several with `cat`.")
    [path] = find_files([path])
    scored = score_file(path)
    return ScoreResult(display_name(path), chain([next(scored)], scored), sorted(set(ks)))
