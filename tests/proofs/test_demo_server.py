"""Proofs and locks against the bundled server and its questions."""

from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from mcp_qa_eval.client import connect
from mcp_qa_eval.core.endpoint import HttpEndpoint
from mcp_qa_eval.core.files import bundled_folder
from mcp_qa_eval.core.question import Match
from mcp_qa_eval.core.trial import Step, Trial
from mcp_qa_eval.demo.serve import build_app
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.proofs.lockfile import load_lock
from mcp_qa_eval.proofs.pinning import pin
from mcp_qa_eval.proofs.verification import verify
from mcp_qa_eval.suite.reader import read_file
from tests.support.loopback import serve

pytestmark = pytest.mark.anyio

EDITS = [
    ("in Iceland", "in Norway", {"northern-lights": "Norway"}),
    ("('m8v5', 'alice', 0", "('m8v5', 'demo', 0", {"movie-list-author": "demo"}),
    ("('g6c4', 'alice', '🔥'),", "", {"total-reactions": "11"}),
    ("('c0g7', 'g6c4'", "('c0g7', 'd3n6'", {"git-comments": "1"}),
    ("('d3n6', 'demo', 0", "('d3n6', 'demo', 1", {"pinned-count": "3", "pinned-link-tag": None}),
]


@asynccontextmanager
async def fresh(seed=None):
    with serve(build_app("memos", seed=seed)) as url:
        endpoint = HttpEndpoint(url=f"{url}/mcp", token="memos_pat_demo", transport="http")
        async with connect(endpoint, timeout=30) as toolbox:
            yield toolbox


async def verify_all(questions, toolbox, lock=None):
    return {each.id: await verify(each, toolbox, match=Match(), lock=lock) for each in questions}


@pytest.fixture(scope="module")
def questions():
    return read_file(bundled_folder("questions") / "memos_eval.xml").questions


@pytest.fixture(scope="module")
async def by_lock(questions, tmp_path_factory):
    """Pins each proof's calls as if a model had made them, and verifies without the proofs."""
    bare = tuple(question.but(proof=None) for question in questions)
    path = tmp_path_factory.mktemp("locks") / "q.xml"
    file = read_file(bundled_folder("questions") / "memos_eval.xml").but(path=path, questions=bare)
    async with fresh() as toolbox:
        found = [await derive(question.proof, toolbox) for question in questions]
    trials = [Trial(steps=(Step(exchanges=each.exchanges),), answer=each.value) for each in found]
    await pin(file, list(zip(bare, trials, strict=True)), fresh, throwaway=True)
    return lambda toolbox: verify_all(bare, toolbox, load_lock(path))


async def test_ten_fresh_starts_give_no_false_alarm(questions, by_lock):
    for _ in range(10):
        async with fresh() as toolbox:
            found = [*(await verify_all(questions, toolbox)).values(), *(await by_lock(toolbox)).values()]
        assert [(each.status, each.reason) for each in found] == [("holds", "")] * 20
        assert all(each.path and not each.exchanges for each in found)


@pytest.mark.parametrize(("old", "new", "stale"), EDITS, ids=[next(iter(edit[2])) for edit in EDITS])
async def test_one_changed_row(old, new, stale, questions, by_lock):
    text = (bundled_folder("seeds") / "memos.sql").read_text(encoding="utf-8")
    assert text.count(old) == 1
    seed = Path("seed.sql")
    seed.write_text(text.replace(old, new), encoding="utf-8")
    async with fresh(seed) as toolbox:
        proved, locked = await verify_all(questions, toolbox), await by_lock(toolbox)
    assert {id: (each.status, each.derived) for id, each in proved.items() if each.status != "holds"} == {
        id: ("stale", value) for id, value in stale.items()
    }
    assert all(locked[id].status in ("stale", "unproven") for id in stale)
    assert {
        id: each.derived for id, each in locked.items() if each.status == "stale"
    }.items() <= stale.items()
    if "Norway" in new:
        assert locked["northern-lights"].derived == "Norway"
