"""Opens a saved run, and regrades it by today's question files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.checks.grading import regrade_answer
from mcp_qa_eval.commands.gating import check_first, gate_for, without_model
from mcp_qa_eval.commands.validate import fingerprint
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header, Run
from mcp_qa_eval.core.text import count
from mcp_qa_eval.core.trial import GradedTrial, Outcome, TrialKey
from mcp_qa_eval.results.run import RunResult
from mcp_qa_eval.runlog.identity import merge
from mcp_qa_eval.runlog.storage import load_run, logs_in
from mcp_qa_eval.suite.files import find_files
from mcp_qa_eval.suite.reader import read_file
from mcp_qa_eval.suite.variables import unless_unfilled


def open_run(names: Sequence[str | Path]) -> Run:
    """One log, or the logs of all the shards of one run."""
    return merge([load_run(path) for path in logs_in(names)])


@dataclass(frozen=True)
class _Regraded:
    recorded: Run
    header: Header
    flipped: dict[TrialKey, Outcome] = field(default_factory=dict)
    """The new outcome of each trial that has been read, and has one."""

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
        regraded = regrade_answer(question, graded, self.header.match)
        if regraded.outcome != graded.outcome:
            self.flipped[graded.key] = regraded.outcome
        return regraded


def report_run(
    names: Sequence[str | Path], settings: Settings | None = None, *, reread: bool = False
) -> RunResult:
    """A saved run, as it grades under the settings' matcher and gate and, with `reread`, today's answers."""
    run, settings = open_run(names), settings or Settings()
    recorded = run.header
    limits = settings if recorded.variants[0].uses_model else without_model(settings, recorded.questions)
    header = recorded.but(
        questions=_as_pinned_today(recorded) if reread else recorded.questions,
        match=settings.default_match if settings.match else recorded.match,
        gate=gate_for(limits, recorded.gate, logs_in(names), flags_loosen=True),
    )
    check_first(header)
    regraded = _Regraded(run, header)
    result, notes = summarise(regraded), []
    gate = header.gate
    if gate and gate.confirm and not (result.confirmations or _confirmed_so(recorded, header)):
        result = summarise(replace(regraded, header=header.but(gate=gate.but(confirm=0))))
        if any(each.lost for each in result.gates):
            notes.append(
                "No loss was confirmed for this gate, as `run --baseline` would do: the plain drop counts."
            )
    return replace(result, notes=(*result.notes, *notes, *_regrading_notes(regraded)))


def _confirmed_so(recorded: Header, header: Header) -> bool:
    """Whether the run chose what to confirm by the grades and the baseline that it is now judged by."""
    then, now = (
        (each.gate and each.gate.confirm and each.gate.baseline, each.match, each.questions)
        for each in (recorded, header)
    )
    return then == now


def _regrading_notes(run: _Regraded) -> Iterator[str]:
    then, now = run.recorded.header, run.header
    causes = [f"--match {now.match.kind}"] * (now.match != then.match)
    if edited := sum(new is not old for new, old in zip(now.questions, then.questions, strict=True)):
        causes.append(
            f"today's answer or matcher of {count(edited, 'question')} (--as-recorded turns that off)"
        )
    if causes:
        flips = Counter(run.flipped.values())
        yield (
            f"Regraded by {' and by '.join(causes)}: {count(flips['pass'], 'trial')} went from fail to pass, "
            f"and {flips['fail']:,} from pass to fail."
        )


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
        new = unless_unfilled(new, *(variant.variables for variant in header.variants))
        is_comparable = old.has_answer and new.has_answer and old.live == new.live
        if not is_comparable or new.unscorable or old.unscorable:
            return old
        same = (old.expected, old.match) == (new.expected, new.match)
        return old if same else old.but(expected=new.expected, match=new.match)

    return tuple(map(repinned, recorded))
