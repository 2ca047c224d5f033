"""What is written to a lock, and how it is read."""

import itertools
import json
from pathlib import Path

import pytest

from mcp_qa_eval.core import files, secrets
from mcp_qa_eval.core.errors import ServerError, SetupError
from mcp_qa_eval.proofs.lockfile import load_lock, lock_path
from tests.proofs.servers import FILE, LOCK, Tools, ask, attempt, check, pin_one, pin_trials
from tests.proofs.test_locks import STORY, notes

pytestmark = pytest.mark.anyio

SAMPLE = Path(__file__).with_name("sample.xml.lock").read_text(encoding="utf-8")
TRIP = ask("Oslo", "Where is the trip to?", id="trip", named=True)


def start():
    return Tools(read={"city": "Oslo", "story": STORY}, other=[1], write={}, fail=lambda: {}["x"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_the_saved_sample_still_verifies(encoding):
    LOCK.write_text(SAMPLE, encoding=encoding, newline="\r\n")
    assert (await check(TRIP, notes())).status == "holds"
    assert (await check(TRIP, notes("Bern"))).status == "stale"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "damaged: line 1"),
        (SAMPLE[:300], "damaged: line"),
        ("<<<<<<< HEAD\n" + SAMPLE, "merge conflict"),
        ("[]", 'no "format"'),
        ('{"format": 1}', "questions: Field required"),
        (SAMPLE.replace('"get-2": {', '"get-3": {'), "damaged: the call get-2 is missing"),
        ('{"format": 2}', "Upgrade"),
    ],
    ids=range(7),
)
async def test_a_damaged_or_newer_lock_is_refused_and_kept(text, message):
    LOCK.write_text(text, encoding="utf-8")
    with pytest.raises(SetupError, match=message):
        await pin_one(TRIP, start)
    assert LOCK.read_text(encoding="utf-8") == text


async def test_a_lock_cannot_make_verify_write():
    LOCK.write_text(SAMPLE.replace('"tool": "find"', '"tool": "write"'), encoding="utf-8")
    tools = start()
    assert "not read-only" in (await check(TRIP, tools)).reason
    assert not tools.calls


async def test_only_successful_reads_are_kept_and_questions_share_them():
    trial = await attempt(start(), "Oslo", ("write", {}), ("fail", {}), ("read", {}), ("read", {}))
    await pin_trials(start, [(TRIP, trial), (ask("Oslo"), trial)])
    lock = load_lock(FILE)
    assert [call.tool for call in lock.calls.values()] == ["read"]
    assert [len(entry.calls) for entry in lock.questions.values()] == [1, 1]
    assert LOCK.stat().st_size < len(STORY)


async def test_other_entries_are_kept_while_their_questions_exist():
    other = ask("1", id="other", named=True)
    await pin_one(TRIP, start)
    passed = [(other, await attempt(start(), "1", ("other", {})))]
    await pin_trials(start, passed, (TRIP, other))
    assert list(load_lock(FILE).questions) == ["trip", "other"]
    await pin_trials(start, passed, (other,))
    assert [call.tool for call in load_lock(FILE).calls.values()] == ["other"]


async def test_an_outage_leaves_the_lock_as_it_was():
    def down():
        raise ServerError("no")

    await pin_one(TRIP, start)
    written = LOCK.read_bytes()
    with pytest.raises(ServerError):
        await pin_trials(lambda: Tools(read=down), [(TRIP, await attempt(start(), "Oslo", ("read", {})))])
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [(LOCK.name, written)]


@pytest.mark.parametrize(
    ("result", "call", "warning"),
    [
        (lambda n: [1] * n, "read", "differs in size"),
        (lambda n: {"code": f"code{n}"}, "read", "does not give its answer"),
        (lambda n: {}, "write", "read nothing"),
    ],
)
async def test_worthless_evidence_is_not_pinned(result, call, warning, caplog):
    starts = itertools.count(1)
    await pin_one(ask("code1"), lambda: Tools(**{call: result(next(starts))}), (call, {}))
    assert load_lock(FILE) is None
    assert warning in caplog.text


async def test_no_secret_is_written():
    secrets.hide("registered-value")
    leaks = ["registered-value", "hunter2!", "plain-key-1", "ghp_" + "a1" * 18, "in-a-url", "in-prose"]
    result = {
        "echo": leaks[0],
        "password": leaks[1],
        "api_key": leaks[2],
        "notes": [f"use {leaks[3]}", f"postgres://app:{leaks[4]}@db/x", f"token: {leaks[5]} {STORY}"],
    }
    await pin_one(TRIP, lambda: Tools(read=lambda q: result), ("read", {"q": leaks[0]}))
    written = LOCK.read_text(encoding="utf-8")
    assert [leak for leak in leaks if leak in written] == []
    assert json.loads(written)["format"] == 1
    assert (await check(TRIP, Tools(read=lambda q: result))).status == "holds"


def test_a_lock_is_beside_its_file_unless_that_is_installed():
    assert lock_path(Path("evals/q.xml")) == Path("evals/q.xml.lock")
    assert lock_path(files.PACKAGE / "questions" / "q.xml") == LOCK
