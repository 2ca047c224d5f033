import re
from pathlib import Path

from tests.support.cli import cli
from tests.support.quiz import CAPITALS, looks_it_up, stock, write_quiz
from tests.support.scene import case

MOVED = CAPITALS | {"Japan": "Kyoto"}


def verify(atlas, *flags, **options):
    return cli("verify", "quiz.xml", "--url", atlas.url, *flags, **options)


def found(result):
    return [(each["status"], each["derived"]) for each in result.json["questions"]]


def test_the_bundled_answers_hold_with_no_key_even_in_ci(on_demo, monkeypatch):
    monkeypatch.setenv("CI", "true")
    result = cli("verify", "memos_eval.xml", "memos_multihop.xml", *on_demo, "--require-proofs")
    assert result.status == 0
    assert "20 hold, 0 stale" in result.out


def test_a_stale_answer_shows_the_new_value_and_the_calls_behind_it(atlas):
    write_quiz(proofs=True)
    stock(atlas, MOVED)
    result = verify(atlas)
    assert result.status == 1
    assert (
        'Pinned Tokyo Now Kyoto Why the proof now derives "Kyoto" Call capital {"country": "Japan"}'
        in result.said
    )
    assert found(verify(atlas, "--json"))[2:] == [("holds", "Nairobi"), ("stale", "Kyoto")]


def test_the_unproven_fail_only_when_proofs_are_required(atlas):
    quiz = Path(write_quiz(proofs=True))
    quiz.write_text(re.sub("<proof>.*</proof>", "", quiz.read_text(), count=3))
    assert verify(atlas).status == 0
    result = verify(atlas, "--require-proofs", "--json")
    assert (result.status, found(result)) == (1, [*[("unproven", None)] * 3, ("holds", "Tokyo")])


def test_a_server_that_refuses_is_status_3_with_a_document(atlas):
    write_quiz(proofs=True)
    stock(atlas, token="needed-token")
    result = verify(atlas, "--json")
    assert (result.status, found(result)) == (3, [("error", None)] * 4)


def test_update_asks_and_then_changes_only_the_stale_answer(atlas):
    quiz = Path(write_quiz(proofs=True))
    quiz.write_bytes(before := quiz.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    stock(atlas, MOVED)
    for unwilling in ("", "n\n"):
        assert verify(atlas, "--update", stdin=unwilling).status == 1
        assert quiz.read_bytes() == before
    assert verify(atlas, "--update", stdin="y\n").status == 0
    assert quiz.read_bytes() == before.replace(b"Tokyo", b"Kyoto")


def test_a_pinned_run_protects_a_file_that_has_no_proofs(atlas, play):
    api = play(looks_it_up)
    assert cli("run", write_quiz(), "--url", atlas.url, "--pin").status == 0
    assert verify(atlas, "--require-proofs").status == 0
    stock(atlas, MOVED)
    assert found(verify(atlas, "--json"))[3] == ("stale", "Kyoto")
    api.requests.clear()
    assert cli("run", "quiz.xml", "--url", atlas.url, "--json").json["stale"] == 1
    assert not any("Japan" in turn.prompt for turn in api.turns)
    updated = verify(atlas, "--update", "--yes", "--json")
    assert (updated.status, found(updated)[3]) == (0, ("unproven", "Kyoto"))
    assert "run --pin" in updated.err


def test_a_damaged_lock_stops_a_run_before_it_spends_and_is_left_alone(atlas, play):
    api = play(looks_it_up)
    Path("quiz.xml.lock").write_text("<<<<<<< HEAD")
    result = cli("run", write_quiz(), "--url", atlas.url, "--pin", "--no-verify")
    assert (result.status, api.requests, Path("quiz.xml.lock").read_text()) == (2, [], "<<<<<<< HEAD")
    assert "quiz.xml.lock" in result.err


def test_a_result_nested_absurdly_deep_is_pinned_as_text(atlas, play):
    atlas.handlers["capital"] = "[" * 300 + '"Lima"' + "]" * 300
    play(lambda turn: "<response>Lima</response>" if turn.results else looks_it_up(turn))
    assert cli("run", write_quiz(answers={"Peru": "Lima"}), "--url", atlas.url, "--pin").status == 0
    assert verify(atlas, "--require-proofs").status == 0


def test_a_number_that_lacks_only_a_trailing_zero_is_said_to_be_the_same(scene):
    scene.serve({"price": 5.5})
    scene.ask(case("5.50", derive="found.price"))
    assert 'give the question match="number"' in scene.verify().json["questions"][0]["reason"]
    scene.ask(case("5.50", derive="found.price", match="number"))
    assert scene.verify().status == 0
