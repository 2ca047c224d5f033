import os
import sys
from pathlib import Path

import pytest

from mcp_qa_eval.demo import DEFAULT_TOKEN
from mcp_qa_eval.demo.serve import build_app
from tests.support.cli import cli
from tests.support.loopback import serve
from tests.support.model_api import call

# On a server that two trials shared, the first case would fail and the second would pass.
CLASHING = """
target: notes
cases:
  - id: first-to-use-the-title
    question: Make a note.
    writes: true
    script: [{call: create_note, arguments: {title: Only one, content: x}}]
  - id: expects-a-leftover
    question: Make it again.
    writes: true
    script: [{call: create_note, arguments: {title: Only one, content: x}, error: is taken}]
"""


def saved(text):
    Path("cases.yaml").write_text(text)
    return "cases.yaml"


@pytest.fixture
def on_notes():
    with serve(build_app("notes")) as url:
        yield ["--url", f"{url}/mcp", "--token", DEFAULT_TOKEN]


def test_a_hundred_write_trials_give_the_same_verdicts_at_any_concurrency(in_process, run):
    def verdicts(concurrency):
        trials = run(saved(CLASHING), "--repeat", 50, "-j", concurrency).trials
        return {graded.key: graded.verdicts for graded in trials}

    alone, together = verdicts(1), verdicts(8)
    assert alone == together
    assert [each.outcome for [each] in alone.values()] == ["pass"] * 50 + ["fail"] * 50
    # One server more than the trials: the one whose tools are listed.
    assert [(t.started, t.most_at_once, t.running) for t in in_process] == [(101, 2, 0), (101, 9, 0)]


@pytest.mark.skipif(sys.platform == "win32", reason="signal 0 only probes on POSIX")
def test_each_write_trial_has_a_process_of_its_own_and_none_is_left(run):
    Path("server.py").write_text(
        "import os\nfrom mcp_qa_eval.demo.serve import serve\n"
        "open(f'{os.getpid()}.pid', 'w').close()\nserve('notes', stdio=True)\n"
    )
    Path("mcp-qa-eval.toml").write_text(
        f"[targets.notes]\ncommand = ['{sys.executable}', 'server.py']\nthrowaway = true\n"
    )
    outcome = run(saved(CLASHING))
    assert [graded.outcome for graded in outcome.trials] == ["pass", "fail"]
    started = [int(file.stem) for file in Path().glob("*.pid")]
    assert len(started) == 3
    for process in started:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_writes_to_a_url_need_the_flag_and_then_warn_that_state_carries_over(on_notes, run):
    refused = cli("run", saved(CLASHING), *on_notes)
    assert refused.status == 2
    assert "--allow-writes" in refused.err

    allowed = run("cases.yaml", *on_notes, "--allow-writes")
    assert "State carries over" in allowed.said
    assert [graded.outcome for graded in allowed.trials] == ["pass", "pass"]


def test_writes_to_a_url_run_one_at_a_time_after_the_reads(on_notes, play, run):
    api = play(lambda turn: "<response>ok</response>" if turn.results else call("list_notes"))
    cases = [f"- {{question: Write {n}, writes: true, answer: ok}}" for n in range(3)]
    run(saved("\n".join(["cases:", *cases, "- {question: Read, answer: ok}"])), *on_notes, "--allow-writes")
    order = ("Read", "Write 0", "Write 1", "Write 2")
    assert [(turn.prompt, turn.step) for turn in api.turns] == [(p, step) for p in order for step in (0, 1)]


def test_a_case_that_does_not_declare_writes_cannot_write(on_notes, play, run):
    play(lambda turn: "<response>ok</response>" if turn.results else call("delete_note", note_id="note-7f3a"))
    case = """
cases:
  - id: tries
    question: Tidy up.
    checks:
      - not_called: delete_note
      - state: {proof: [{call: list_notes, as: all}, {derive: all.total}], expected: 7}
"""
    assert run(saved(case), *on_notes).faults == {"tries": {"did not call delete_note": "fail"}}


def test_a_state_check_cannot_write_either(on_notes, play, run):
    play(lambda turn: "<response>ok</response>")
    case = """
cases:
  - id: tidy
    question: Tidy up.
    writes: true
    checks:
      - name: deletes
        state: {proof: [{call: delete_note, as: it, arguments: {note_id: note-7f3a}}, {derive: it.deleted}], expected: true}
      - state: {proof: [{call: list_notes, as: all}, {derive: all.total}], expected: 7}
"""  # noqa: E501
    outcome = run(saved(case), *on_notes, "--allow-writes")
    assert (outcome.status, outcome.faults) == (3, {"tidy": {"deletes": "error"}})


def test_a_case_that_does_not_fit_the_server_is_refused_before_the_model_is_asked(on_notes, play):
    api = play(lambda turn: "<response>ok</response>")
    parts = [
        "checks: [called: get_notes]",
        "checks: [not_called: get_notes]",
        "checks: [before: [list_notes, get_notes]]",
        "checks: [max_calls: {limit: 1, tool: get_notes}]",
        "checks: [state: {proof: [{call: get_notes, as: it}, {derive: it}], expected: x}]",
        "answer: x, tools: [get_notes]",
        "script: [call: get_notes]",
        "script: [call: delete_note]",
    ]
    cases = (f"- {{question: Case {number}, {part}}}" for number, part in enumerate(parts))
    outcome = cli("run", saved("\n".join(["cases:", *cases])), *on_notes)
    assert (outcome.status, api.requests) == (2, [])
    for line in range(2, 9):
        fault = f"cases.yaml:{line}: case {line - 1} names the tool get_notes, which the server lacks."
        assert f"{fault} Did you mean get_note?" in outcome.said
    assert "case 8 calls delete_note, which is not read-only" in outcome.said


def test_a_case_with_no_answer_and_no_check_is_refused(on_notes):
    outcome = cli("run", saved("cases: [{question: Tidy up., writes: true}]"), *on_notes)
    assert outcome.status == 2
    assert "cases.yaml:1" in outcome.said
