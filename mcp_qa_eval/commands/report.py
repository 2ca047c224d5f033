"""Opens saved runs and baselines, and regrades a run by today's question files."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mcp_qa_eval.analysis.gates import make_baseline, read_baseline
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.checks.grading import regrade_answer
from mcp_qa_eval.commands.validate import fingerprint
from mcp_qa_eval.config.settings import GateSettings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Match, MatchKind, Question
from mcp_qa_eval.core.run import Baseline, Gate, Header, Run
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.trial import GradedTrial, TrialKey
from mcp_qa_eval.results.run import RunResult
from mcp_qa_eval.runlog.identity import merge
from mcp_qa_eval.runlog.storage import find_log, is_log, load_run
from mcp_qa_eval.suite.files import find_files
from mcp_qa_eval.suite.reader import read_file

log = logging.getLogger(__name__)


def open_run(names: Sequence[str | Path]) -> Run:
    """One log, or the logs of all the shards of one run; a folder stands for the logs in it."""
    paths = [find_log(name) for name in names]
    logs = [
        log
        for path in paths
        for log in (sorted(path.rglob("*.jsonl")) or [path] if path.is_dir() else [path])
    ]
    return merge([load_run(path) for path in logs])


def open_baseline(name: str) -> Baseline:
    path = find_log(name)
    return make_baseline(open_run([path])) if path.is_dir() or is_log(path) else read_baseline(path)


def gate_from(settings: GateSettings) -> Gate | None:
    if settings.max_drop is not None and settings.baseline is None:
        raise SetupError("--max-drop is measured from a baseline. Give one with --baseline RUN.")
    given = settings.model_dump(include=set(GateSettings.model_fields), exclude_none=True)
    if settings.baseline is not None:
        given["baseline"] = open_baseline(settings.baseline)
    return Gate(**given) if given else None


@dataclass(frozen=True)
class _Regraded:
    recorded: Run
    header: Header

    @property
    def path(self) -> Path:
        return self.recorded.path

    @property
    def stopped(self) -> str | None:
        return self.recorded.stopped

    def trials(self) -> Iterator[GradedTrial]:
        return map(self._regrade, self.recorded.trials())

    def trial(self, key: TrialKey) -> GradedTrial | None:
        graded = self.recorded.trial(key)
        return graded and self._regrade(graded)

    def _regrade(self, graded: GradedTrial) -> GradedTrial:
        then, position = self.recorded.header, graded.key.question
        question = self.header.questions[position]
        if question is then.questions[position] and self.header.match == then.match:
            return graded
        return regrade_answer(question, graded, self.header.match)


def report_run(
    names: Sequence[str | Path],
    *,
    match: MatchKind | None = None,
    gate: Gate | None = None,
    reread: bool = False,
) -> RunResult:
    """A saved run, as it grades under another matcher or gate and, with `reread`, today's pinned answers."""
    run = open_run(names)
    header = run.header.but(
        questions=_as_pinned_today(run.header) if reread else run.header.questions,
        match=Match(kind=match) if match else run.header.match,
        gate=gate or run.header.gate,
    )
    return summarise(_Regraded(run, header))


def _as_pinned_today(header: Header) -> tuple[Question, ...]:
    recorded = header.questions
    today: dict[tuple[str, str, str], list[Question]] = {}
    for name in dict.fromkeys(question.file for question in recorded):
        with suppress(SetupError):  # A log is often read far from its question files.
            path = find_files([name])[0]
            if not path.is_file() or fingerprint(path) == header.sources.get(name):
                continue
            for question in read_file(path).questions:
                today.setdefault((name, question.identity, question.prompt), []).append(question)

    def repinned(old: Question) -> Question:
        twins = today.get((old.file, old.identity, old.prompt))
        new = twins.pop(0) if twins else old
        if old.expected is None or new.expected is None or new.unscorable or old.unscorable:
            return old
        same = (old.expected, old.match) == (new.expected, new.match)
        return old if same else old.but(expected=new.expected, match=new.match)

    questions = tuple(map(repinned, recorded))
    if changed := sum(new is not old for new, old in zip(questions, recorded, strict=True)):
        log.info(
            "Regraded %s whose answer or matcher has changed since the run. --as-recorded turns this off.",
            count(changed, "question"),
        )
    return questions
