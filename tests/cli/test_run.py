import json
from pathlib import Path

import anyio
import pytest

from mcp_qa_eval.core.files import bundled_folder
from tests.support.cli import cli
from tests.support.mcp_servers import tool
from tests.support.model_api import call, say
from tests.support.quiz import CAPITALS, looks_it_up, stock, write_quiz

ONE = {"Peru": "Lima"}


def run(atlas, *flags, answers=CAPITALS, proofs=False):
    return cli("run", write_quiz(answers=answers, proofs=proofs), "--url", atlas.url, *flags)


def test_the_json_document_is_as_the_contract_says(atlas, play):
    play(looks_it_up)
    result = run(atlas, "--json", answers=CAPITALS | {"Japan": "Kyoto"})
    document = result.json
    assert result.status == 1
    assert Path(document["log"]).is_file()
    assert {key: document[key] for key in ("format", "verdict", "target", "model", "score")} == {
        "format": 1,
        "verdict": "fail",
        "target": atlas.url,
        "model": "claude-sonnet-5-5",
        "score": 0.75,
    }
    counts = ("planned", "passed", "failed", "errors", "reused", "stale", "unscorable")
    assert [document[key] for key in counts] == [4, 3, 1, 0, 0, 0, 0]
    last = document["questions"][3]
    assert [last[key] for key in ("file", "id", "expected", "status")] == ["quiz.xml", "4", "Kyoto", "fail"]
    assert (last["trials"][0]["outcome"], last["trials"][0]["answer"]) == ("fail", "Tokyo")


def test_results_go_to_stdout_and_progress_to_stderr(atlas, play):
    play(looks_it_up)
    result = run(atlas, answers={"Peru": "lima"})
    assert "near miss" in result.out
    assert "[1/1] fail" in result.err
    assert "[1/1]" not in result.out


def test_the_model_gets_the_instructions_and_every_tool_but_no_answer_or_proof(atlas, play):
    stock(atlas, instructions="Countries are spelt in English.")
    api = play(looks_it_up)
    assert run(atlas, answers=ONE, proofs=True).status == 0
    first = api.requests[0]
    assert "Countries are spelt in English." in first.turn.system
    assert set(first.turn.tools) == {"capital", "rename"}
    assert "Lima" not in json.dumps(first.body)
    assert "found.city" not in json.dumps(first.body)


def test_the_default_concurrency_asks_ten_questions_at_once(atlas, play):
    countries = {f"Land{number}": "X" for number in range(10)}
    waiting, everyone = [], []

    async def answers_when_all_have_asked(turn):
        everyone[:] = everyone or [anyio.Event()]
        waiting.append(turn)
        if len(waiting) == 10:
            everyone[0].set()
        with anyio.fail_after(20):
            await everyone[0].wait()
        return "<response>X</response>"

    play(answers_when_all_have_asked)
    assert run(atlas, answers=countries).status == 0


@pytest.mark.parametrize(("flags", "sent"), [((), []), (("--allow-tool", "ren*"), ["rename"])])
def test_a_write_is_refused_and_recorded_unless_allowed(atlas, play, flags, sent):
    play(lambda turn: "<response>Lima</response>" if turn.results else call("rename", city="Lima"))
    log = run(atlas, "--json", *flags, answers=ONE).json["log"]
    assert [name for name, _ in atlas.calls] == sent
    trial = json.loads(Path(log).read_text().splitlines()[1])["trial"]
    assert trial["steps"][0]["exchanges"][0]["result"]["refused"] == (not sent)
    assert ("Refused 1 call of rename" in cli("report", "last").said) == (not sent)


def test_when_no_tool_may_run_nothing_is_spent(atlas, play):
    atlas.tools = [tool("capital", read_only=False)]
    api = play(looks_it_up)
    result = run(atlas)
    assert (result.status, api.requests) == (2, [])
    assert "--allow-tool" in result.err


@pytest.mark.parametrize(
    ("policy", "outcome", "cause", "status"),
    [
        (lambda turn: "I would rather not use tags.", "fail", "no_tool_use", 1),
        (lambda turn: call("capital", country="France"), "fail", "step_limit", 1),
        (lambda turn: say("<response>Lima</response>", stop="max_tokens"), "error", "reply_cut", 3),
        (lambda turn: say("No.", stop="refusal"), "error", "refusal", 3),
    ],
)
def test_how_a_trial_ends_decides_between_fail_and_error(atlas, play, policy, outcome, cause, status):
    play(policy)
    result = run(atlas, "--json", "--max-steps", 2, answers=ONE)
    [trial] = result.json["questions"][0]["trials"]
    assert (trial["outcome"], trial["cause"], result.status) == (outcome, cause, status)


def test_an_overflow_fails_and_names_the_largest_result(atlas, play):
    stock(atlas, {"Peru": "x" * 40_000})
    play(looks_it_up, context=3000)
    result = run(atlas, answers=ONE)
    assert result.status == 1
    assert "overflow" in result.said
    assert "capital" in result.said


def test_a_cut_result_is_marked_for_the_model_and_in_the_transcript(atlas, play):
    stock(atlas, {"Peru": "x" * 500})
    api = play(lambda turn: "<response>?</response>" if turn.results else call("capital", country="Peru"))
    run(atlas, "--max-result-chars", 100, answers=ONE)
    assert "Result cut" in api.turns[-1].results[0].text
    assert "Result cut" in cli("report", "last", "--question", "1").said


def test_the_system_prompt_and_the_effort_are_sent_and_logged(atlas, play):
    Path("prompt.txt").write_bytes("You are terse.\r\n".encode("utf-16"))
    api = play(looks_it_up)
    log = run(atlas, "--system-prompt", "prompt.txt", "--effort", "low", "--json", answers=ONE).json["log"]
    conditions = json.loads(Path(log).read_text().splitlines()[0])["conditions"]
    assert api.turns[0].system.startswith("You are terse.\n")
    assert "<response>" in api.turns[0].system
    assert (conditions["system_prompt"], conditions["effort"]) == (api.turns[0].system, api.turns[0].effort)
    assert conditions["effort"] == "low"


def test_a_token_that_the_server_echoes_reaches_nobody(atlas, play):
    token = "tok-5f1c9a77e2"
    stock(atlas, {"Peru": f"Lima, says {token}"}, token=token, instructions=f"Use {token}")
    api = play(looks_it_up)
    result = run(atlas, "--token", token, "-o", "r.md", "-o", "r.xml", "-o", "r.json", answers=ONE)
    written = [path.read_text() for path in Path().rglob("*") if path.is_file()]
    assert "[redacted]" in result.out
    assert not any(token in text for text in [result.said, *written, str([r.body for r in api.requests])])


def test_a_stale_question_costs_no_model_call_and_is_not_the_models_fault(atlas, play):
    stock(atlas, CAPITALS | {"Japan": "Kyoto"})
    api = play(looks_it_up)
    result = run(atlas, "--json", proofs=True)
    assert (result.status, result.json["stale"], result.json["score"], result.json["planned"]) == (1, 1, 1, 3)
    assert not any("Japan" in turn.prompt for turn in api.turns)
    unverified = run(atlas, "--json", "--no-verify", proofs=True).json
    assert (unverified["stale"], unverified["score"]) == (0, 0.75)


def test_a_proof_that_cannot_run_is_status_3_though_the_model_is_still_asked(atlas, play):
    play(looks_it_up)
    quiz = Path(write_quiz(answers=ONE, proofs=True))
    quiz.write_text(quiz.read_text().replace('tool="capital"', 'tool="rename"'))
    result = cli("run", quiz, "--url", atlas.url)
    assert result.status == 3
    assert "could not be verified" in result.said
    assert "1 of 1, 100%" in result.said


def test_placeholders_are_named_and_skipped_and_alone_are_nothing_to_score(atlas, play):
    api = play(looks_it_up)
    result = run(atlas, "--json", answers={"Peru": "Lima", "Japan": "REPLACE_WITH_CITY"})
    assert [question["status"] for question in result.json["questions"]] == ["pass", "unscorable"]
    assert (result.status, len(api.requests)) == (0, 2)
    assert run(atlas, answers={"Japan": "REPLACE_WITH_CITY"}).status == 2


def test_several_files_and_only(atlas, play):
    play(looks_it_up)
    files = write_quiz("a.xml"), write_quiz("b.xml", {"Peru": "Lima", "Kenya": "Nairobi"})
    document = cli("run", *files, "--url", atlas.url, "--only", "2", "--json").json
    assert [(q["file"], q["expected"]) for q in document["questions"]] == [
        ("a.xml", "Lima"),
        ("b.xml", "Nairobi"),
    ]


def test_only_takes_an_id_in_one_file(atlas, play):
    play(looks_it_up)
    files = write_quiz("a.xml"), write_quiz("b.xml")
    document = cli("run", *files, "--url", atlas.url, "--only", "b.xml:2", "--json").json
    assert [(q["file"], q["id"]) for q in document["questions"]] == [("b.xml", "2")]


def test_several_models_are_compared_in_one_go(atlas, play):
    play(lambda turn: looks_it_up(turn) if "opus" in turn.model else "<response>NOT_FOUND</response>")
    document = run(atlas, "-m", "claude-haiku-5-5", "-m", "claude-opus-5-5", "--json").json
    assert (document["planned"], document["passed"]) == (8, 4)
    assert document["comparisons"][0]["difference"] == 1


def test_a_description_overlay_reaches_the_model(atlas, play):
    Path("words.yaml").write_text("capital:\n  description: The seat of government.\n")
    api = play(looks_it_up)
    assert run(atlas, "--describe", "words.yaml", answers=ONE).status == 0
    assert api.turns[0].tools["capital"].description == "The seat of government."


def test_without_credentials_the_proofs_answer_and_every_surface_says_so(on_demo):
    result = cli("run", "memos_eval.xml", *on_demo, "-o", "r.md", "-o", "r.xml", "-o", "r.json")
    assert result.status == 0
    assert "10 of 10" in result.out
    assert json.loads(Path("r.json").read_text())["model"] is None
    for surface in (result.said, *(Path(name).read_text() for name in ("r.md", "r.xml", "r.json"))):
        assert "No model took part" in surface
        assert "ANTHROPIC" in surface


@pytest.mark.parametrize(
    ("flags", "ci", "proofs"),
    [
        ((), "true", True),
        (("-m", "claude-haiku-5-5"), "", True),
        (("--min-score", "0.5"), "", True),
        ((), "", False),
    ],
)
def test_a_missing_key_never_turns_a_build_green(atlas, monkeypatch, flags, ci, proofs):
    monkeypatch.setenv("CI", ci)
    result = run(atlas, *flags, proofs=proofs)
    assert (result.status, result.out) == (2, "")
    assert "ANTHROPIC_API_KEY" in result.err


def test_no_model_is_granted_when_asked_for_even_in_ci(atlas, monkeypatch, play):
    api = play(looks_it_up)
    monkeypatch.setenv("CI", "true")
    assert run(atlas, "--no-model", proofs=True).status == 0
    assert run(atlas, "--no-model").status == 2
    assert api.requests == []


def test_the_bundled_file_has_a_proof_for_each_question_and_none_holds_its_answer():
    from mcp_qa_eval.suite.reader import read_file

    questions = read_file(bundled_folder("questions") / "memos_eval.xml").questions
    named = [question for question in questions if not question.expected.isdigit()]
    assert len(questions) == 10
    assert all(question.proof for question in questions)
    assert not [q.id for q in named if q.expected.lower() in q.proof.model_dump_json().lower()]


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (("--min-score", "90"), "0.9 or 90%"),
        (("--max-drop", "5%"), "--baseline"),
        (("--repeat", "0"), "--repeat"),
        (("--shard", "0/2"), "from 1"),
        (("--match", "fuzzy"), "ignore-case"),
        (("-o", "report.pdf"), ".md"),
        (("--system-prompt", "nowhere.txt"), "nowhere.txt"),
        (("--baseline", "nowhere.json"), "nowhere.json"),
        (("--resume", "last"), "no last run"),
        (("--log", "."), "not an ordinary file"),
        (("-H", "no colon"), "X-Team"),
        (("--budget", "1", "-m", "claude-unheard-of-9"), "[prices."),
    ],
)
def test_a_bad_option_is_status_2_with_a_fix_and_costs_nothing(atlas, play, flags, advice):
    api = play(looks_it_up)
    result = run(atlas, *flags)
    assert (result.status, api.requests) == (2, [])
    assert advice in result.err
