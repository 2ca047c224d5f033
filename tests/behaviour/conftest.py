from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager

import pytest

from mcp_qa_eval.core.endpoint import HttpEndpoint
from mcp_qa_eval.demo import DEFAULT_TOKEN
from mcp_qa_eval.demo.serve import build_app
from mcp_qa_eval.runlog.storage import find_log, load_run
from tests.support.cli import cli
from tests.support.loopback import serve


class InProcess:
    """A throwaway target that starts a bundled server in a thread, at a fraction of a process's cost."""

    throwaway, address, lock_ignore = True, None, ()

    def __init__(self, name, closer):
        self.name, self._closer = name, closer
        self.variables = {}
        self.started = self.running = self.most_at_once = 0

    @asynccontextmanager
    async def start(self):
        server = ExitStack()
        url = server.enter_context(serve(build_app(self.name)))
        self.started += 1
        self.running += 1
        self.most_at_once = max(self.most_at_once, self.running)
        try:
            yield HttpEndpoint(url=f"{url}/mcp", transport="http", token=DEFAULT_TOKEN)
        finally:
            self.running -= 1
            # uvicorn sleeps for a fifth of a second as it stops.
            self._closer.submit(server.close)


@pytest.fixture
def in_process(monkeypatch):
    """Whichever bundled target a file names is served in this process. Gives the targets that were made."""
    made = []

    def choose(settings, files):
        made.append(InProcess(files[0].target, closer))
        return made[-1:]

    monkeypatch.setattr("mcp_qa_eval.commands.plan.choose_targets", choose)
    with ThreadPoolExecutor(16) as closer:
        yield made


@pytest.fixture
def run():
    """Runs the command, and adds `.trials` from its log, and `.faults`: the checks not passed, by case."""

    def run_command(*args):
        outcome = cli("run", *args)
        assert outcome.status != 2, outcome.err
        logged = load_run(find_log("last"))
        outcome.trials, outcome.faults = list(logged.trials()), {}
        for graded in outcome.trials:
            faults = outcome.faults.setdefault(logged.header.questions[graded.key.question].id, {})
            faults |= {each.check: each.outcome for each in graded.verdicts if each.outcome != "pass"}
        return outcome

    return run_command
