"""The functions of `from mcp_qa_eval import …`. Whatever is here must keep working in every later release."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from mcp_qa_eval.analysis.comparison import compare_runs
from mcp_qa_eval.commands.report import open_run, report_run
from mcp_qa_eval.commands.run import run_files
from mcp_qa_eval.commands.verify import verify_files
from mcp_qa_eval.config.loading import load_settings
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.concurrency import wait_for
from mcp_qa_eval.core.errors import EvalError as EvalError
from mcp_qa_eval.core.errors import OutageError as OutageError
from mcp_qa_eval.core.errors import SetupError as SetupError
from mcp_qa_eval.core.files import explaining_paths
from mcp_qa_eval.core.question import MatchKind
from mcp_qa_eval.core.run import Defence, NamedAgent, Run
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.reports.files import write_report
from mcp_qa_eval.results import comparison as comparisons
from mcp_qa_eval.results import run as runs
from mcp_qa_eval.results.listings import VerifiedQuestion as VerifiedQuestion
from mcp_qa_eval.results.listings import VerifyResult as VerifyResult
from mcp_qa_eval.results.questions import QuestionResult as QuestionResult
from mcp_qa_eval.results.questions import TrialResult as TrialResult
from mcp_qa_eval.runlog.storage import find_log, new_log_path

StrPath = str | os.PathLike[str]
Words = str | Sequence[str]
Share = float | str
"""0.9 or "90%"."""


class VerifyOptions(TypedDict, total=False):
    target: Words | None
    image: Words | None
    compose: StrPath | None
    mcp_config: StrPath | None
    server: Words | None
    url: Words | None
    command: StrPath | None
    args: str | Sequence[StrPath] | None
    env: Mapping[str, str] | None
    transport: Literal["stdio", "http", "sse"] | None
    port: int | None
    path: str | None
    health_path: str | None
    reads: Words | None
    copy: StrPath | None
    var: Mapping[str, str] | None
    no_docker: bool | None
    config: StrPath | None

    token: str | None
    header: Mapping[str, str] | None
    oauth: bool | None
    client_id: str | None
    client_secret: str | None
    issuer: str | None
    scope: Words | None
    redirect_uri: str | None
    ca_bundle: StrPath | None

    tool_timeout: float | None
    only: Words | None
    match: MatchKind | None
    concurrency: int | None


class RunOptions(VerifyOptions, total=False):
    allow_tool: Words | None
    allow_writes: bool | None
    describe: StrPath | None

    model: Words | None
    base_url: str | None
    no_model: bool | None
    effort: str | None
    max_tokens: int | None
    no_cache: bool | None
    judge: str | None

    agent: NamedAgent | Sequence[NamedAgent] | None
    agent_command: str | Sequence[StrPath] | None
    agent_timeout: float | None
    system_prompt: StrPath | None
    max_steps: int | None
    max_result_chars: int | None
    defence: Defence | Sequence[Defence] | None
    each_defence: bool | None
    skills: StrPath | None

    repeat: int | None
    shard: str | tuple[int, int] | None
    budget: float | None
    no_verify: bool | None
    pin: bool | None
    log: StrPath | None
    resume: StrPath | None
    replay: StrPath | None

    min_score: Share | None
    baseline: StrPath | None
    max_drop: Share | None
    max_growth: Share | None
    confirm: int | None
    min_held_out: Share | None


class RunResult(runs.RunResult):
    def write(self, path: StrPath) -> None:
        """Write a report: .md, .html, .xml (JUnit) or .json."""
        write_report(self, Path(path))


class Comparison(comparisons.Comparison):
    def write(self, path: StrPath) -> None:
        """Write a report: .md, .html or .json."""
        write_report(self, Path(path))


def _fields(result: runs.RunResult | comparisons.Comparison) -> dict[str, Any]:
    """To make the subclass that has `write`, since `results` itself knows nothing of reports."""
    return {field.name: getattr(result, field.name) for field in fields(result)}


async def arun(*files: StrPath, **options: Unpack[RunOptions]) -> RunResult:
    """Start the target, have a model answer each question, and grade the answers.

    Raises `SetupError` before anything is spent. An outage gives the verdict `incomplete`.
    """
    with _redacting():
        settings = _with_absolute_log(_settings(options, RunOptions.__optional_keys__))
        result = await run_files(_paths(files, "question file"), settings)
        if result.not_pinned:
            raise OutageError(result.not_pinned)
        return RunResult(**_fields(result))


def run(*files: StrPath, **options: Unpack[RunOptions]) -> RunResult:
    """`arun`, blocking. It works inside a running event loop too, as in a notebook."""
    return wait_for(partial(arun, *files, **options))


async def averify(
    *files: StrPath, require_proofs: bool = False, **options: Unpack[VerifyOptions]
) -> VerifyResult:
    """Check the pinned answers against the live server, with no model."""
    with _redacting():
        settings = _settings(options, VerifyOptions.__optional_keys__)
        return await verify_files(_paths(files, "question file"), settings, require_proofs=require_proofs)


def verify(*files: StrPath, require_proofs: bool = False, **options: Unpack[VerifyOptions]) -> VerifyResult:
    """`averify`, blocking. It works inside a running event loop too, as in a notebook."""
    return wait_for(partial(averify, *files, require_proofs=require_proofs, **options))


def load_run(*logs: StrPath, regrade: bool = False) -> RunResult:
    """A saved run: its log, `"last"`, or the logs of all its shards.

    With `regrade`, it is graded by the answers that its question files hold today.
    """
    paths = [find_log(path).absolute() for path in _paths(logs, "run log")]
    return RunResult(**_fields(report_run(paths, reread=regrade)))


def compare(first: RunResult | StrPath, second: RunResult | StrPath) -> Comparison:
    """Test whether two runs really differ, on the questions that they share."""
    return Comparison(**_fields(compare_runs(_run_of(first), _run_of(second))))


def _run_of(given: RunResult | StrPath) -> Run:
    return given.run if isinstance(given, RunResult) else open_run(_paths((given,), "run log"))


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
        with explaining_paths():
            yield
    except EvalError as error:
        error.args = (redact(str(error)),)
        raise error from None
