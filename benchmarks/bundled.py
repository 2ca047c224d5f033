"""The bundled questions, with the tests' strict stand-in making each proof's calls, one a reply."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import anyio

from benchmarks.places import PROGRAM
from benchmarks.results import Figures
from benchmarks.timing import BenchmarkError, Command, scratch_folder, timed
from mcp_qa_eval.client import connect
from mcp_qa_eval.core.endpoint import HttpEndpoint
from mcp_qa_eval.core.files import bundled_folder
from mcp_qa_eval.core.trial import Derivation
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.suite.reader import read_file
from tests.support.model_api import call, model_api

Policy = Callable[[Any], Any]

QUESTIONS = bundled_folder("questions") / "memos_eval.xml"
TOKEN = "memos_pat_demo"


@contextmanager
def demo_process() -> Iterator[str]:
    command = [sys.executable, "-m", "mcp_qa_eval.demo", "memos", "--port", "0", "--token", TOKEN]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (url := process.stdout and process.stdout.readline().strip()):
                raise BenchmarkError("The demo server did not start.")
            yield url
        finally:
            process.terminate()


def following_proofs(url: str) -> Policy:
    async def derive_all() -> dict[str, Derivation]:
        async with connect(HttpEndpoint(url=url, token=TOKEN), timeout=60) as toolbox:
            questions = read_file(QUESTIONS).questions
            return {each.prompt: await derive(each.proof, toolbox) for each in questions if each.proof}

    derivations = anyio.run(derive_all)

    def policy(turn: Any) -> Any:
        derivation = derivations[turn.prompt]
        if any(result.is_error for result in turn.results):
            return "<response>NOT_FOUND</response>"
        if turn.step == len(derivation.exchanges):
            return f"<response>{derivation.value}</response>"
        made = derivation.exchanges[turn.step].call
        return call(made.name, **made.arguments)

    return policy


def run_bundled(policy: Policy, *flags: str) -> tuple[Figures, list[dict[str, int]]]:
    """The figures, and what the stand-in billed for each request."""
    with model_api(policy, delay=0.25) as api, scratch_folder() as folder:
        done = timed(Command([PROGRAM, "run", QUESTIONS, "--json", *flags]), folder, api.url)
    report = json.loads(done.output)
    if report["stale"] or not 0 < report["passed"] == report["planned"]:
        raise BenchmarkError(f"Only {report['passed']} of {report['planned']} bundled trials passed.")
    return done.figures, [request.usage for request in api.requests]
