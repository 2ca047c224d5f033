import codecs
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header, Variant
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import GradedTrial, Trial, TrialKey, Verdict
from mcp_qa_eval.runlog.storage import LogWriter, load_run

SAMPLE = Path(__file__).parent / "samples" / "format-1.jsonl"
QUICK = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def write(path, answers):
    header = Header(
        version="0",
        started=datetime.now(UTC),
        questions=tuple(Question(file="q.xml", id=str(n), prompt="?") for n in range(len(answers))),
        variants=(Variant(name="m", model="m", target="t", server=Server()),),
    )
    with LogWriter(path) as writer:
        writer.append(header)
        for n, answer in enumerate(answers):
            verdicts = (Verdict(check="answer", outcome="pass"),)
            writer.append(GradedTrial(key=TrialKey(n, 0, 0), trial=Trial(answer=answer), verdicts=verdicts))
    return path


def answers_in(path):
    return [graded.trial.answer for graded in load_run(path).trials()]


def test_a_log_of_format_1_opens_whole():
    run = load_run(SAMPLE)
    summary = summarise(run)
    assert [each.status for each in summary.questions] == ["pass", "fail", "error", "stale", "unscorable"]
    assert (summary.target, summary.model, run.header.gate.min_score) == ("demo", "claude-sonnet-5-5", 0.5)
    first = run.trial(TrialKey(0, 0, 0)).trial
    assert (first.answer, [made.call.name for made in first.exchanges]) == ("demo", ["auth_get_current_user"])
    assert first.usage.dollars > 0


@QUICK
@given(st.lists(st.text(), max_size=4), st.floats(0, 1))
def test_a_log_cut_anywhere_keeps_every_whole_trial(answers, share):
    with TemporaryDirectory() as folder:
        path = write(Path(folder, "run.jsonl"), answers)
        assert answers_in(path) == answers
        data = path.read_bytes()
        start = data.index(b"\n") + 1
        cut = start + int(share * (len(data) - start))
        path.write_bytes(data[:cut])
        assert answers_in(path) == answers[: data[start : cut + 1].count(b"\n")]


@QUICK
@given(st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_any_damage_is_read_or_refused_by_name(share, junk):
    with TemporaryDirectory() as folder:
        path = write(Path(folder, "run.jsonl"), ["a", "b"])
        data = path.read_bytes()
        at = int(share * len(data))
        path.write_bytes(data[:at] + junk + data[at + len(junk) :])
        try:
            assert len(answers_in(path)) <= 2
        except SetupError as error:
            assert "run.jsonl" in str(error)


def test_a_damaged_line_is_named():
    path = write(Path("run.jsonl"), ["a", "b", "c"])
    path.write_text(path.read_text().replace('"answer":"b"', '"answer":'))
    with pytest.raises(SetupError, match="line 3"):
        answers_in(path)


def test_a_log_that_went_through_windows_reads_the_same():
    path = write(Path("run.jsonl"), ["a", "b"])
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert answers_in(path) == ["a", "b"]


def test_half_a_surrogate_pair_and_a_secret_do_not_reach_the_file():
    secrets.hide("hunter22")
    assert answers_in(write(Path("run.jsonl"), ["a\ud83d", "it is hunter22"])) == ["a?", "it is [redacted]"]


def test_a_log_that_is_being_written_is_neither_resumed_nor_moved():
    path = write(Path("run.jsonl"), ["a"])
    with LogWriter(path, load_run(path)):
        with pytest.raises(SetupError, match="Another run"):
            LogWriter(path, load_run(path))
        with pytest.raises(SetupError, match="Another run"):
            LogWriter(path)


@pytest.mark.parametrize(("model", "agent"), [("claude-x", "builtin"), (None, "proof")])
def test_a_variant_as_first_stored_gains_its_agent_and_keeps_its_defects(model, agent):
    stored = {"name": "m", "model": model, "target": "t", "server": {"defects": ["get: it has no schema."]}}
    variant = Variant.model_validate(stored)
    assert variant.agent == agent
    assert variant.model_dump()["server"]["defects"] == ("get: it has no schema.",)


def test_resuming_never_cuts_off_what_another_run_has_added_meanwhile():
    path = Path("run.jsonl")
    write(path, ["a"])
    read_earlier = load_run(path)
    with LogWriter(path, load_run(path)) as other:
        other.stop("It was interrupted.")
    before = path.read_bytes()
    with pytest.raises(SetupError, match="Another run has added"):
        LogWriter(path, read_earlier)
    assert path.read_bytes() == before
