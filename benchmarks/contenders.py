"""Each contender does a job in a folder, and gives its figures and the answers of the trials that passed."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.peers import promptfoo_command, python_of
from benchmarks.places import PROGRAM, SCRIPTS
from benchmarks.results import Figures
from benchmarks.timing import Command, timed
from benchmarks.workload import Job
from mcp_qa_eval.agents.loop import SYSTEM_PROMPT
from mcp_qa_eval.config.settings import DEFAULT_MODEL
from mcp_qa_eval.core.replies import tagged
from mcp_qa_eval.runlog.storage import load_run

Outcome = tuple[Figures, list[str]]

OURS, BARE_LOOP = "mcp-qa-eval", "bare-loop"
LOG = "run.jsonl"


def ours(job: Job, folder: Path, *flags: str) -> Outcome:
    pairs = (
        f"<qa_pair><question>{question}</question><answer>{answer}</answer></qa_pair>\n"
        for question, answer in job.answers.items()
    )
    (folder / "questions.xml").write_text(f"<evaluation>\n{''.join(pairs)}</evaluation>\n")
    words = [PROGRAM, "run", "questions.xml", "--url", job.mcp_url, "--log", LOG, *flags]
    words += ["--repeat", str(job.workload.repeat), *_concurrency("-j", job)]
    figures = timed(Command(words), folder, job.model_url).figures
    trials = load_run(folder / LOG).trials()
    return figures, [graded.trial.answer or "" for graded in trials if graded.outcome == "pass"]


def _script(name: str, python: Callable[[], object]) -> Callable[[Job, Path], Outcome]:
    def run(job: Job, folder: Path) -> Outcome:
        done = timed(Command([python(), SCRIPTS / name, job.save(folder)]), folder, job.model_url)
        return done.figures, _answers(json.loads(done.output.splitlines()[-1]))

    return run


def promptfoo(job: Job, folder: Path) -> Outcome:
    provider = {"max_tokens": 4096, "mcp": {"enabled": True, "server": {"url": job.mcp_url}}}
    messages = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": "{{question}}"}]
    config = {
        "prompts": [json.dumps(messages)],
        "providers": [{"id": f"anthropic:messages:{DEFAULT_MODEL}", "config": provider}],
        "tests": [
            {"vars": {"question": question}, "assert": [{"type": "contains", "value": answer}]}
            for question, answer in job.answers.items()
        ],
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(config))
    words: list[object] = [*promptfoo_command(), "eval", "-c", "promptfooconfig.json", "-o", "results.jsonl"]
    words += ["--no-cache", "--no-write", "--no-table", "--no-progress-bar", "--no-share"]
    off = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "DEBUG_LOG", "ERROR_LOG")
    command = Command([*words, *_concurrency("-j", job)], {f"PROMPTFOO_DISABLE_{name}": "1" for name in off})
    figures = timed(command, folder, job.model_url).figures
    rows = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    return figures, _answers([row["response"]["output"] for row in rows if row["success"]])


def _concurrency(flag: str, job: Job) -> list[str]:
    return [flag, str(job.workload.concurrency)] if job.workload.concurrency else []


def _answers(replies: list[str]) -> list[str]:
    return [tagged("response", reply) or "" for reply in replies]


CONTENDERS: dict[str, Callable[[Job, Path], Outcome]] = {
    OURS: ours,
    BARE_LOOP: _script("bare_loop.py", lambda: sys.executable),
    "promptfoo": promptfoo,
    "pydantic-evals": _script("with_pydantic_evals.py", lambda: python_of("pydantic-evals")),
    "inspect": _script("with_inspect.py", lambda: python_of("inspect")),
}
