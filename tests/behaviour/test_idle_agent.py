import pytest

from mcp_qa_eval.checks.grading import grade
from mcp_qa_eval.client import connect
from mcp_qa_eval.core.endpoint import HttpEndpoint
from mcp_qa_eval.core.files import bundled_folder
from mcp_qa_eval.core.question import Match, State
from mcp_qa_eval.core.trial import Step, Trial
from mcp_qa_eval.demo import DEFAULT_TOKEN
from mcp_qa_eval.demo.serve import build_app
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.suite.reader import read_file
from tests.support.loopback import serve

FILES = sorted(path.name for path in bundled_folder("questions").glob("*.*ml") if "script" not in path.name)


async def untouched_states(file):
    """What each case's `state` checks find on a server that nobody has called."""
    proofs = {
        (case.id, n): check.proof
        for case in file.questions
        for n, check in enumerate(case.checks)
        if isinstance(check, State)
    }
    if not proofs:
        return {}
    with serve(build_app(file.target)) as url:
        async with connect(HttpEndpoint(url=f"{url}/mcp", token=DEFAULT_TOKEN), timeout=30) as toolbox:
            return {place: await derive(proof, toolbox) for place, proof in proofs.items()}


@pytest.mark.anyio
@pytest.mark.parametrize("name", FILES)
async def test_no_bundled_case_passes_an_agent_that_does_nothing(name):
    file = read_file(bundled_folder("questions") / name)
    untouched = await untouched_states(file)
    assert file.questions
    for case in file.questions:
        states = {n: state for (id, n), state in untouched.items() if id == case.id}
        for answer in ("", "Done.", "NOT_FOUND", "yes", "no", "0"):
            trial = Trial(steps=(Step(text=f"<response>{answer}</response>"),), answer=answer, states=states)
            outcomes = {verdict.outcome for verdict in grade(case, trial, match=Match())}
            assert outcomes - {"pass"} == {"fail"}, (case.id, answer)
