"""Builders for a Run that lives in memory."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header, Variant
from mcp_qa_eval.core.tools import Exchange, Server, Tool, ToolCall, ToolResult
from mcp_qa_eval.core.trial import GradedTrial, Step, Trial, TrialKey, Usage, Verdict

SEARCH = Tool(
    name="search_memos",
    description="Finds memos.",
    input_schema={
        "type": "object",
        "properties": {"filter": {"type": "string", "description": "A CEL filter."}},
    },
    read_only=True,
)
USAGE = Usage(input=1000, output=100, cache_read=300, cache_write=50, dollars=0.01)


@dataclass
class MemoryRun:
    header: Header
    graded: dict[TrialKey, GradedTrial]
    path: Path = Path("run.jsonl")
    stopped: str | None = None

    def trials(self):
        planned = set(self.header.plan())
        return (self.graded[key] for key in sorted(self.graded) if key in planned or key.confirmation)

    def trial(self, key):
        return self.graded.get(key)


def question(number=1, **fields):
    defaults = {
        "file": "eval.xml",
        "id": str(number),
        "prompt": f"Where was trip {number}?",
        "expected": "Lisbon",
    }
    return Question(**defaults | fields)


def variant(name="claude-test", **fields):
    return Variant(
        **{"name": name, "model": name, "target": "demo", "server": Server(tools=(SEARCH,))} | fields
    )


def exchange(tool="search_memos", text='{"city": "Lisbon"}', arguments=None, **result):
    call = ToolCall(name=tool, arguments=arguments or {"filter": "trip"})
    return Exchange(call=call, result=ToolResult(text=text, **result), seconds=0.25)


def attempt(outcome="pass", *, verdicts=None, exchanges=None, usage=USAGE, **fields):
    """A graded trial, whose key `make_run` fills in. An `error` is an outage of the server."""
    defaults = {
        "pass": {"answer": "Lisbon"},
        "fail": {"answer": "Porto"},
        "error": {"ending": "server_error", "detail": "The server answered 503."},
    }[outcome] | fields
    steps = (
        Step(exchanges=(exchange(),) if exchanges is None else tuple(exchanges), usage=usage),
        Step(text=f"<response>{defaults.get('answer')}</response>"),
    )
    if verdicts is None:
        verdicts = [
            Verdict(check="answer", outcome=outcome, reason="" if outcome == "pass" else "It differs.")
        ]
    trial = Trial(**{"steps": steps, "seconds": 2.0} | defaults)
    return GradedTrial(key=TrialKey(0, 0, 0), trial=trial, verdicts=tuple(verdicts))


LETTERS = {"P": attempt("pass"), "F": attempt("fail"), "E": attempt("error"), "-": None}


def make_run(*results, questions=None, variants=None, path="run.jsonl", stopped=None, **header):
    """One argument a variant, holding the trials of each question.

    As text, "PF PP" is two questions of two trials: Pass, Fail, Error, or - for missing. As a list, a
    question's entry is such letters, one `attempt`, or a list of them.
    """
    tables = [[_trials(entry) for entry in (r.split() if isinstance(r, str) else r)] for r in results]
    header = Header(
        version="0.0.0",
        started=datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
        questions=tuple(questions or (question(n + 1) for n in range(len(tables[0])))),
        variants=tuple(
            variants or (variant("claude-test" + f"-{n + 1}" * bool(n)) for n in range(len(tables)))
        ),
        repeat=max(len(trials) for table in tables for trials in table),
        **header,
    )
    graded = {
        (key := TrialKey(position, index, repeat)): trial.but(key=key)
        for index, table in enumerate(tables)
        for position, trials in enumerate(table)
        for repeat, trial in enumerate(trials)
        if trial
    }
    return MemoryRun(header, graded, Path(path), stopped)


def _trials(entry):
    if isinstance(entry, GradedTrial):
        return [entry]
    return [LETTERS[trial] if isinstance(trial, str) else trial for trial in entry]
