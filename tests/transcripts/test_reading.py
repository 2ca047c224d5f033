import json
from pathlib import Path

import pytest

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.transcripts import reading
from mcp_qa_eval.transcripts.reading import score_file
from tests.transcripts.files import findings, save

GOOD = {"session_id": "café", "steps": [{"claimed_actions": "I’ve fixed it."}]}
SCORED = ("café", [("hallucinated_write_claim", 0)])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, end):
    line = json.dumps(GOOD, ensure_ascii=False)
    path = Path("saved.jsonl")
    path.write_bytes(end.join([line, "", "  ", "oops", line]).encode(encoding))
    assert findings(path) == [SCORED, 4, SCORED]


def test_files_with_byte_order_marks_can_be_joined():
    assert findings(save(*["\ufeff" + json.dumps(GOOD)] * 2)) == [SCORED, SCORED]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"steps": [', "Not JSON"),
        ("[" * 100_000, "nested too deeply"),
        ([GOOD], "jq -c '.[]'"),
        ({"session_id": "s"}, "steps: Field required"),
        ({"type": "episode", "task_id": "t", "stepz": []}, "steps: Field required"),
        ({"type": "episode", "stepz": []}, "Not a transcript"),
        ({"steps": ["Read"]}, "steps[0]: it should be a table"),
        ({"steps": [{"name": "Read"}]}, 'steps[0]: A step needs "tool"'),
        ({"steps": [{"tool": "Read", "input": 3}]}, "steps[0].input"),
        ({"steps": [], "final_outcome": "sucess"}, '"sucess" is not an outcome'),
        ({"steps": [], "format": 2}, "Upgrade"),
        ({"type": "assistant", "message": {"content": 3}}, "message.content"),
        ({"type": "trial"}, "key: Field required"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_named_and_the_rest_are_scored(line, message):
    path = save(GOOD, line, GOOD)
    assert findings(path) == [SCORED, 2, SCORED]
    assert message in list(score_file(path))[1].message


def test_a_claude_code_file_may_be_joined_on_with_its_lines_that_hold_no_step():
    assert findings(save(GOOD, {"type": "summary", "leafUuid": "u1"}, GOOD)) == [SCORED, SCORED]


def test_an_endless_line_is_passed_over(monkeypatch):
    monkeypatch.setattr(reading, "LONGEST_LINE", 200)
    assert findings(save("x" * 1000, GOOD, "oops")) == [1, SCORED, 3]


def test_looser_spellings_of_a_step_are_understood():
    steps = [
        {"tool": "Read", "input": '{"file_path": "a.py"}', "claimed_actions": None},
        {"tool": "Bash", "input": "pytest", "claimed_actions": ["Read a.py", "Ran the tests"]},
        {"tool": "Write", "input": None, "is_error": True, "claimed_actions": "I saved it."},
    ]
    assert findings(save({"steps": steps})) == [("line-1", [("hallucinated_write_claim", 2)])]


def test_half_of_a_surrogate_pair_does_not_stop_the_output():
    record = {"session_id": "s\ud83d", "steps": [{"claimed_actions": "I fixed it \ud83d"}]}
    (item,) = score_file(save(record))
    assert "I fixed it" in json.loads(item.model_dump_json())["violations"][0]["reason"]


@pytest.mark.parametrize("content", ["", {"type": "summary"}])
def test_a_file_with_nothing_to_score_is_not_a_pass(content):
    with pytest.raises(SetupError, match="holds no transcripts"):
        findings(save(content))


@pytest.mark.parametrize("name", ["missing.jsonl", "."])
def test_a_file_that_cannot_be_read(name):
    with pytest.raises(SetupError, match="Cannot read"):
        findings(Path(name))
