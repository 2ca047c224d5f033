from pathlib import Path

import pytest

from mcp_qa_eval.analysis.baselines import check_baseline, make_baseline, read_baseline, write_baseline
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.run import Gate
from mcp_qa_eval.core.trial import Verification
from tests.support.runs import make_run, question, variant

SAMPLES = Path(__file__).parent / "samples"
TEXT = (SAMPLES / "baseline-2.json").read_text()
HELD = {0: Verification(status="holds", sizes={"search_memos 0a1b2c3d": {"memos": 2}})}
QUESTIONS = [question(id="trip", named=True), question(2)]
BASELINE = make_baseline(make_run("PP PF", questions=QUESTIONS, variants=[variant(verifications=HELD)]))


def test_the_saved_sample_is_what_is_written():
    write_baseline(BASELINE, Path("new/baseline.json"))
    assert Path("new/baseline.json").read_text() == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_saved_sample_reads_however_it_was_saved(encoding):
    Path("b.json").write_text(TEXT, encoding=encoding, newline="\r\n")
    assert read_baseline(Path("b.json")) == BASELINE


def test_format_1_opens_whole_and_still_gates():
    old = read_baseline(SAMPLES / "baseline-1.json")
    assert (old.model, old.target, old.contract) == ("claude-test", "demo", None)
    assert old.questions == tuple(tally.but(calls=None, tokens=None) for tally in BASELINE.questions)
    summary = summarise(make_run("FF PF", questions=QUESTIONS, gate=Gate(baseline=old)))
    assert [(gate.name, gate.passed) for gate in summary.gates] == [("max-drop", False)]
    assert "Save it again" in summary.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Cannot read"),
        ("", "not JSON"),
        (TEXT[:90], "not JSON"),
        ("[" * 100_000, "deeply nested"),
        ("[]", 'no "format"'),
        ('{"format": 3, "anything": 1}', "newer"),
        ('{"format": 1, "verdict": "pass"}', "JSON report"),
        (TEXT.replace('"claude-test"', "null"), "model: it should be text"),
        (TEXT.replace('"passed": 2', '"passed": "all"'), r"questions\[0\].passed"),
        (TEXT.replace('"mean": 1.0', '"mean": NaN'), r"questions\[0\].calls.mean"),
        (TEXT.replace('"input_schema"', '"input"'), "contract.tools.search_memos.input_schema"),
        (TEXT.replace('"passed": 2', '"passed": -2'), "out of range"),
        ('{"format": 1, "model": "m", "target": "t", "questions": []}', "no graded trial"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_by_name(text, message):
    if text is not None:
        Path("b.json").write_text(text)
    with pytest.raises(SetupError, match=message) as refusal:
        read_baseline(Path("b.json"))
    assert "b.json" in str(refusal.value)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (make_run("P", variants=[variant(model=None)]), "No model took part in run.jsonl"),
        (make_run("E -"), "no graded trial"),
        (make_run("P -", shard=(1, 2)), "one shard"),
    ],
)
def test_some_runs_are_never_a_baseline(run, message):
    with pytest.raises(SetupError, match=message):
        make_baseline(run)


def test_errors_are_left_out_with_a_warning(caplog):
    (tally,) = make_baseline(make_run("PE")).questions
    assert (tally.passed, tally.failed) == (1, 0)
    assert "leaves out 1 trial" in caplog.text


def test_a_baseline_of_other_questions_is_refused_before_a_run():
    check_baseline(BASELINE, [question(2, file="moved.xml")])
    with pytest.raises(SetupError, match="shares no graded question"):
        check_baseline(BASELINE, [question(3)])


def test_a_folder_is_not_overwritten(tmp_path):
    with pytest.raises(SetupError, match="not an ordinary file"):
        write_baseline(BASELINE, tmp_path)
