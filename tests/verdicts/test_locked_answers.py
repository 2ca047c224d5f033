"""A lock always compares the place of the answer, and never what varies by itself."""

import hashlib
import itertools
import os
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from mcp_qa_eval.proofs import pinning
from mcp_qa_eval.proofs.lockfile import load_lock
from mcp_qa_eval.proofs.places import Answer
from tests.support.cli import cli
from tests.support.mcp_servers import tool
from tests.support.model_api import call
from tests.support.scene import FILE, LOCK, case, statuses

OLD, NEW = (hashlib.sha256(word).hexdigest() for word in (b"old", b"new"))
ADA, BOB, CY = (
    {"name": name, "city": city} for name, city in [("Ada", "Lagos"), ("Bob", "Oslo"), ("Cy", "Rome")]
)
MOVED = ADA | {"city": "Abuja"}


def lines(*people):
    return f"{len(people)} people:\n" + "\n".join(
        f"- {each['name']} lives in {each['city']}" for each in people
    )


def sections(*people):
    return "\n".join(f"## {each['name']}\nCity: {each['city']}" for each in people)


def after_change(scene, answer, before, after, **fields):
    scene.ask(case(answer, **fields))
    scene.say(f"<response>{answer}</response>")
    scene.serve(before)
    assert scene.run("--pin").status == 0
    assert statuses(scene.verify()) == ["holds"]
    scene.serve(after)
    return scene.verify().json["questions"][0]


@pytest.mark.parametrize(
    ("answer", "before", "after", "derived"),
    [
        ("db-prod", {"secret_name": "db-prod"}, {"secret_name": "db-test"}, "db-test"),
        ("/srv/app", {"pwd": "/srv/app"}, {"pwd": "/srv/web"}, "/srv/web"),
        ("ann", {"pwd": "/home/ann"}, {"pwd": "/home/bob"}, "bob"),
        (OLD, {"sha256": OLD}, {"sha256": NEW}, NEW),
        (OLD, f"sha256: {OLD}", f"sha256: {NEW}", NEW),
        ("tulip-42", {"password": "tulip-42"}, {"password": "daisy-17"}, "daisy-17"),
        ("642", "total: $642.00", "total: $705.00", "705"),
        ("642", {"total": "$642.00"}, {"total": "$705.50"}, "705.5"),
        ("1642.00", "total: $1,642.00", "total: $1,705.00", "1705.00"),
        ("$1,642", "total: 1642.0", "total: 2705.0", "$2,705"),
        ("1642", "Summe: 1.642,00 €", "Summe: 1.705,00 €", "1705"),
        ("642", "total: USD642.00", "total: USD705.00", "705"),
        ("2024-03-05", {"due": "2024-03-05T10:00:00Z"}, {"due": "2024-04-09T10:00:00Z"}, "2024-04-09"),
        ("45", {"elapsed_minutes": 45}, {"elapsed_minutes": 50}, "50"),
        ("250", "Answered in 250ms", "Answered in 310ms", "310"),
        ("250", {"duration_ms": 250}, {"duration_ms": 310}, "310"),
        ("Lagos", [ADA, BOB], [MOVED, BOB, CY], "Abuja"),
        ("Lagos", {"people": [ADA, BOB], "total": 2}, {"people": [CY, MOVED, BOB], "total": 3}, "Abuja"),
        ("Lagos", lines(ADA, BOB), lines(MOVED, BOB, CY), "Abuja"),
        ("Lagos", lines(ADA, BOB), lines(CY, BOB, MOVED), "Abuja"),
        ("Lagos", sections(ADA, BOB), sections(CY, MOVED, BOB), "Abuja"),
    ],
)
def test_the_place_of_the_answer_is_always_compared(scene, answer, before, after, derived):
    found = after_change(scene, answer, before, after)
    assert (found["status"], found["derived"]) == ("stale", derived)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([ADA, BOB], [BOB, CY, {"name": "Di", "city": "Abuja"}]),
        ([ADA, BOB], [MOVED, ADA | {"city": "Kano"}, BOB]),
        (lines(ADA, BOB), lines(BOB, CY, {"name": "Di", "city": "Abuja"})),
        (sections(ADA, BOB), sections(BOB, CY, {"name": "Di", "city": "Abuja"})),
        (["Lagos", "Oslo"], ["Abuja", "Oslo", "Rome"]),
        ([ADA | {"duration_ms": 1}], [ADA | {"duration_ms": 2}]),
        (
            ADA | {"id": 1, "start_time": "2026-01-01T10:00:00Z"},
            ADA | {"id": 1, "start_time": "2026-01-01T11:00:00Z"},
        ),
        (ADA | {"start_time": "2026-01-01T10:00:00Z"}, ADA | {"start_time": "2026-01-01T09:00:00Z"}),
        ([ADA | {"elapsed": 30}], [ADA | {"elapsed": 90}]),
        ("Lagos: passed in 300s", "Lagos: passed in 900s"),
        ("Lagos. Timeout: 500ms", "Lagos. Timeout: 900ms"),
        ("Lagos: 2 rows in 0ms", "Lagos: 3 rows in 3ms"),
    ],
)
def test_in_doubt_it_is_changed_and_no_more(scene, before, after):
    found = after_change(scene, "Lagos", before, after)
    assert (found["status"], found["changed"]) == ("unproven", True)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Lagos (1 row in 0ms)", "Lagos (1 row in 3ms)"),
        ("Lagos\n1 row in set (0.01 sec)", "Lagos\n1 row in set (0.03 sec)"),
        (ADA | {"meta": {"duration_ms": 1}}, ADA | {"meta": {"duration_ms": 4}}),
        ("Lagos\nTook 980 ms", "Lagos\nTook 1.2s"),
        ({"city": "Lagos", "duration_ms": 0}, {"city": "Lagos", "duration_ms": 3}),
        ({"rows": ["Lagos"], "meta": {"queryTimeMs": 1}}, {"rows": ["Lagos"], "meta": {"queryTimeMs": 2.5}}),
        ("Lagos\nServer up since 2026-01-01T10:00:00Z", "Lagos\nServer up since 2026-01-01T10:00:07Z"),
        (
            {"city": "Lagos", "started_at": "2026-01-01 10:00:00"},
            {"city": "Lagos", "started_at": "2026-03-01 09:00:00"},
        ),
    ],
)
def test_timings_and_start_times_vary_by_themselves(scene, before, after):
    assert after_change(scene, "Lagos", before, after)["status"] == "holds"


@pytest.mark.parametrize(
    ("question", "before", "after", "changed"),
    [
        ("How long did it take, in seconds", {"duration_ms": 2000}, {"duration_ms": 3000}, True),
        ("At which hour does it start", {"start_time": "14:00"}, {"start_time": "15:00"}, True),
        ("At which hour does it start", {"hour": 2, "took": 1}, {"hour": 2, "took": 3}, False),
    ],
)
def test_a_question_about_timings_has_them_compared(scene, question, before, after, changed):
    assert after_change(scene, "2", before, after, question=f"{question}, for id 1")["changed"] == changed


def test_a_timing_is_never_taken_for_an_id(scene):
    took = itertools.count(3)
    scene.serve(lambda id: {"duration_ms": next(took)} if id == "list" else {"3": "Lagos"}.get(id, "Nothing"))
    scene.policy = lambda turn: [
        call("fetch", id="list"),
        call("fetch", id="3"),
        "<response>Lagos</response>",
    ][turn.step]
    scene.run("--pin")
    assert statuses(scene.verify()) == ["holds"]


def test_a_password_that_equals_the_answer_stays_out_of_the_lock(scene):
    after_change(scene, "ann", {"user": "ann", "password": "ann"}, "")
    assert '"password": "ann"' not in LOCK.read_text()


@pytest.mark.parametrize("from_the_start", [True, False])
@pytest.mark.parametrize(
    ("ignore", "before", "after", "expected"),
    [
        ("node", {"city": "Lagos", "node": "a"}, {"city": "Lagos", "node": ["b"]}, "holds"),
        (
            "meta.node",
            {"city": "Lagos", "meta": {"node": 1}},
            {"city": "Lagos", "meta": {"node": 2}},
            "holds",
        ),
        ("served_.*", {"city": "Lagos", "served_by": "a"}, {"city": "Lagos", "served_by": "b"}, "holds"),
        ("node", "Lagos\nnode: a", "Lagos\nnode: b", "holds"),
        (r"worker \d+", "Lagos, from worker 1", "Lagos, from worker 22", "holds"),
        ("node", {"city": "Lagos", "size": 1}, {"city": "Lagos", "size": 2}, "unproven"),
        ("city", {"city": "Lagos"}, {"city": "Abuja"}, "stale"),
        ("data", {"data": {"city": "Lagos", "n": 1}}, {"data": {"city": "Abuja", "n": 2}}, "stale"),
        (".*", "City: Lagos", "City: Abuja", "stale"),
    ],
)
def test_lock_ignore_covers_anything_but_the_answer(scene, ignore, before, after, expected, from_the_start):
    scene.configure(lock_ignore=[ignore] * from_the_start)
    after_change(scene, "Lagos", before, after)
    scene.configure(lock_ignore=[ignore])
    assert statuses(scene.verify()) == [expected]


def test_lock_ignore_lets_a_field_of_changing_size_be_pinned(scene):
    sizes = itertools.count()
    scene.serve(lambda id: {"city": "Lagos", "trace": [0] * next(sizes)})
    assert "lock_ignore" in scene.run("--pin").err
    scene.configure(lock_ignore="trace")
    scene.run("--pin")
    assert statuses(scene.verify()) == ["holds"]


def test_pinning_names_the_file_and_the_count(scene):
    scene.ask(case(), case(id="2"))
    assert "Pinned 2 questions in q.yaml.lock." in scene.run("--pin").err


def test_an_empty_pin_names_reads_which_works_on_every_command(scene):
    scene.serve("Lagos", [tool("fetch", "Reads.", read_only=False, id="string")])
    empty = scene.run("--allow-tool", "fetch", "--pin")
    assert ("--reads" in empty.err, LOCK.exists()) == (True, False)
    assert scene.run("--reads", "fet*", "--pin").status == 0
    assert (scene.verify().status, scene.verify("--reads", "fetch").status) == (3, 0)
    assert scene.command("call", "fetch", "--reads", "fetch").status == 0
    assert scene.command("tools", "--reads", "fetch", "--json").json["tools"][0]["read_only"]
    for command in ("lint", "audit", "gate", "init", "serve"):
        assert "--reads" in cli(command, "--help").out


def test_pinning_does_work_in_proportion_to_the_questions(scene, monkeypatch):
    searches = []
    spellings = Answer.spellings
    monkeypatch.setattr(Answer, "spellings", lambda *given: searches.append(1) or spellings(*given))
    scene.serve(lambda id: [f"City{id}", *(f"Text {n} of {id}. " * 20 for n in range(5))])
    done = []
    for questions in (5, 20):
        searches.clear()
        scene.ask(*(case(f"City{n}", str(n)) for n in range(questions)))
        assert f"Pinned {questions} questions" in scene.run("--pin").err
        done.append(len(searches))
    assert done[1] == 4 * done[0]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_after_the_replays_stops_the_pinning(scene, monkeypatch):
    made, candidate = [], pinning._candidate

    def interrupted(*given):
        made.append(os.kill(os.getpid(), signal.SIGINT))
        return candidate(*given)

    assert threading.current_thread() is threading.main_thread()
    monkeypatch.setattr(pinning, "_candidate", interrupted)
    scene.ask(*(case(id=str(n)) for n in range(20)))
    assert (scene.run("--pin").status, LOCK.exists()) == (130, False)
    assert len(made) < 5


def test_two_pins_at_once_lose_no_entry(scene, monkeypatch):
    """The other run writes its lock while this one waits for its turn."""
    scene.ask(case(id="a"), case(id="b"))
    scene.run("--pin", "--only", "b")
    others, one_writer = LOCK.read_bytes(), pinning.one_writer
    LOCK.unlink()

    @contextmanager
    def after_the_other(path, wait):
        LOCK.write_bytes(others)
        with one_writer(path, wait=wait):
            yield

    monkeypatch.setattr(pinning, "one_writer", after_the_other)
    scene.run("--pin", "--only", "a")
    assert list(load_lock(FILE).questions) == ["a", "b"]
    assert not list(Path().glob(".q.yaml*"))
