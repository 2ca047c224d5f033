"""The questions and the stand-ins that a contender meets, and the check that it did all the work."""

import json
import secrets
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from benchmarks.places import CHECKOUT
from benchmarks.stand_ins.records import CALLS, key_after
from benchmarks.timing import BenchmarkError
from mcp_qa_eval.agents.loop import SYSTEM_PROMPT
from mcp_qa_eval.config.settings import DEFAULT_MODEL


@dataclass(frozen=True)
class Workload:
    questions: int
    delay: float = 0
    concurrency: int | None = None
    """None leaves each contender at its own default."""
    rate: int = 0
    repeat: int = 1

    @property
    def title(self) -> str:
        delay = f"{self.delay * 1000:.0f} ms a reply" if self.delay else "no delay"
        at_once = f"{self.concurrency} at once" if self.concurrency else "default settings"
        return f"{self.questions:,} questions, {delay}, {at_once}"


@dataclass(frozen=True)
class Job:
    workload: Workload
    answers: dict[str, str]
    """By the question."""
    model_url: str
    server_url: str

    @property
    def mcp_url(self) -> str:
        return f"{self.server_url}/mcp"

    def save(self, folder: Path) -> Path:
        """For the contenders that are scripts."""
        job = {
            "model": DEFAULT_MODEL,
            "system": SYSTEM_PROMPT,
            "url": self.mcp_url,
            "concurrency": self.workload.concurrency,
            "answers": self.answers,
        }
        (path := folder / "job.json").write_text(json.dumps(job))
        return path

    def check(self, passed: Sequence[str], trials_made: int | None = None) -> dict[str, Any]:
        """`passed` holds the answers that the contender says passed. Returns the stand-ins' counts."""
        expected = Counter(list(self.answers.values()) * self.workload.repeat)
        if Counter(passed) != expected:
            right = (Counter(passed) & expected).total()
            raise BenchmarkError(
                f"{right} of {expected.total()} answers were right, in {len(passed)} passes."
            )
        trials = expected.total() if trials_made is None else trials_made
        model, server = _tally(self.model_url), _tally(self.server_url)
        if (len(model["answers"]), server["calls"]) != (trials, trials * CALLS):
            raise BenchmarkError(
                f"{trials} trials led to {len(model['answers'])} answers and {server['calls']} tool calls."
            )
        if not set(model["answers"]) <= set(expected):
            raise BenchmarkError("The model was shown results that the server didn't give.")
        return model | {"cpu": model["cpu"] + server["cpu"]}


@contextmanager
def prepared(workload: Workload) -> Iterator[Job]:
    """Each job has stand-ins and a secret of its own, so nothing from an earlier one can be reused."""
    secret = secrets.token_hex()
    answers = {}
    for number in range(workload.questions):
        key = first = f"k-{number:016x}"
        for _ in range(CALLS):
            key = key_after(key, secret)
        answers[f"Follow `next` {CALLS} times from the record {first}. Which key do you reach?"] = key
    with _stand_in("model", workload.delay, workload.rate) as model, _stand_in("records", secret) as server:
        yield Job(workload, answers, model, server)


@contextmanager
def _stand_in(*words: object) -> Iterator[str]:
    command = [sys.executable, "-m", "benchmarks.stand_ins", *map(str, words)]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (url := process.stdout and process.stdout.readline().strip()):
                raise BenchmarkError(f"The {words[0]} stand-in did not start.")
            _tally(url)
            yield url
        finally:
            process.kill()


def _tally(url: str) -> dict[str, Any]:
    connection = HTTPConnection(url.removeprefix("http://"))
    try:
        connection.request("GET", "/tally")
        return dict(json.load(connection.getresponse()))
    finally:
        connection.close()
