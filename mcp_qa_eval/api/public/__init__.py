"""The functions of `from mcp_qa_eval import …`. Whatever is here must keep working in every later release."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Unpack

from mcp_qa_eval import analysis
from mcp_qa_eval.api.public.blocking import wait_for
from mcp_qa_eval.api.public.options import RunOptions, StrPath, VerifyOptions
from mcp_qa_eval.api.public.results import (
    Comparison,
    QuestionResult,
    RunResult,
    TrialResult,
    VerifiedQuestion,
    VerifyResult,
    comparison_of,
    run_result_of,
    verify_result_of,
)
from mcp_qa_eval.api.run import run_files
from mcp_qa_eval.api.saved_runs import open_run, revise
from mcp_qa_eval.api.settings import load_settings
from mcp_qa_eval.api.verify import verify_files
from mcp_qa_eval.core.errors import EvalError, OutageError, SetupError
from mcp_qa_eval.core.run import Run
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.settings import Settings
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.runlog import find_log, new_log_path

__all__ = [
    "Comparison",
    "EvalError",
    "OutageError",
    "QuestionResult",
    "RunOptions",
    "RunResult",
    "SetupError",
    "TrialResult",
    "VerifiedQuestion",
    "VerifyOptions",
    "VerifyResult",
    "arun",
    "averify",
    "compare",
    "load_run",
    "run",
    "verify",
]


async def arun(*files: StrPath, **options: Unpack[RunOptions]) -> RunResult:
    """Start the target, have a model answer each question, and grade the answers.

    Raises `SetupError` before anything is spent. An outage gives the verdict `incomplete`.
    """
    with _redacting():
        settings = _with_absolute_log(_settings(options, RunOptions.__optional_keys__))
        return run_result_of(await run_files(_paths(files, "question file"), settings))


def run(*files: StrPath, **options: Unpack[RunOptions]) -> RunResult:
    """`arun`, blocking. It works inside a running event loop too, as in a notebook."""
    return wait_for(partial(arun, *files, **options))


async def averify(
    *files: StrPath, require_proofs: bool = False, **options: Unpack[VerifyOptions]
) -> VerifyResult:
    """Check the pinned answers against the live server, with no model."""
    with _redacting():
        settings = _settings(options, VerifyOptions.__optional_keys__)
        verified = await verify_files(_paths(files, "question file"), settings)
        return verify_result_of(verified, require_proofs=require_proofs)


def verify(*files: StrPath, require_proofs: bool = False, **options: Unpack[VerifyOptions]) -> VerifyResult:
    """`averify`, blocking. It works inside a running event loop too, as in a notebook."""
    return wait_for(partial(averify, *files, require_proofs=require_proofs, **options))


def load_run(*logs: StrPath, regrade: bool = False) -> RunResult:
    """A saved run: its log, `"last"`, or the logs of all its shards.

    With `regrade`, it is graded by the answers that its question files hold today.
    """
    run = open_run([find_log(path).absolute() for path in _paths(logs, "run log")])
    return run_result_of(analysis.summarise(revise(run, match=None, gate=None, reread=regrade)))


def compare(first: RunResult | StrPath, second: RunResult | StrPath) -> Comparison:
    """Test whether two runs really differ, on the questions that they share."""
    return comparison_of(analysis.compare(_run_of(first), _run_of(second)))


def _run_of(given: RunResult | StrPath) -> Run:
    return given._summary.run if isinstance(given, RunResult) else open_run(_paths((given,), "run log"))


def _paths(given: tuple[object, ...], what: str) -> list[Path]:
    paths = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    if not paths or len(paths) < len(given):
        raise SetupError(f"Give the path of each {what} as an argument of its own. For a list, write *paths.")
    return paths


def _settings(options: Mapping[str, object], known: frozenset[str]) -> Settings:
    for name in options:
        if name not in known:
            raise SetupError(f"There is no keyword {name} here.{did_you_mean(name, known)}")
    return load_settings(**{name: _plain(value) for name, value in options.items()})


def _plain(value: object) -> object:
    match value:
        case os.PathLike():
            return os.fspath(value)
        case Mapping():
            return dict(value)
        case list() | tuple():
            return tuple(map(_plain, value))
    return value


def _with_absolute_log(settings: Settings) -> Settings:
    """A result reads its transcripts from the log, and the caller may have changed folder by then."""
    if settings.resume:
        return settings.but(resume=str(find_log(settings.resume).absolute()))
    return settings.but(log=(settings.log or new_log_path()).absolute())


@contextmanager
def _redacting() -> Iterator[None]:
    """A traceback prints an error's message and its causes, and either may hold a credential."""
    try:
        yield
    except EvalError as error:
        error.args = (redact(str(error)),)
        raise error from None
