"""The bundled memos questions, against the bundled server."""

import re

import pytest

from mcp_qa_eval.client import connect
from mcp_qa_eval.core.endpoint import HttpEndpoint
from mcp_qa_eval.core.files import bundled_folder
from mcp_qa_eval.core.question import Call
from mcp_qa_eval.demo import DEFAULT_TOKEN
from mcp_qa_eval.demo.seed import SEEDS
from mcp_qa_eval.demo.serve import build_app
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.suite.reader import read_file
from tests.support import loopback

FILES = ["memos_eval.xml", "memos_multihop.xml"]


def questions(name):
    file = read_file(bundled_folder("questions") / name)
    assert (file.problems, len(file.questions)) == ((), 10)
    return file.questions


async def derived(name, seed=None):
    with loopback.serve(build_app("memos", seed=seed)) as url:
        async with connect(HttpEndpoint(url=f"{url}/mcp", token=DEFAULT_TOKEN), timeout=30) as toolbox:
            return {each.id: (await derive(each.proof, toolbox)).value for each in questions(name)}


@pytest.mark.anyio
@pytest.mark.parametrize("name", FILES)
async def test_every_proof_gives_its_answer(name):
    assert await derived(name) == {each.id: each.expected for each in questions(name)}


@pytest.mark.anyio
async def test_a_changed_seed_changes_what_is_derived(tmp_path):
    seed = tmp_path / "memos.sql"
    seed.write_text((SEEDS / "memos.sql").read_text("utf-8").replace("Iceland", "Norway"), "utf-8")
    assert (await derived("memos_eval.xml", seed))["northern-lights"] == "Norway"


@pytest.mark.parametrize("name", FILES)
def test_no_question_or_proof_holds_its_answer(name):
    for each in questions(name):
        proof = re.sub(r"line=\d+", "", repr(each.proof))
        assert each.expected.casefold() not in f"{each.prompt} {proof}".casefold(), each.id


@pytest.mark.anyio
async def test_multihop_proofs_chain_three_calls_and_reach_every_read(memos):
    reached = set()
    for each in questions("memos_multihop.xml"):
        _, *later = (step for step in each.proof.steps if isinstance(step, Call))
        assert len(later) >= 2, each.id
        assert all(call.computed for call in later), each.id
        reached.update(each.proof.tools)
    tools = (await memos.client.list_tools()).tools
    assert reached == {tool.name for tool in tools if tool.annotations.read_only_hint}
