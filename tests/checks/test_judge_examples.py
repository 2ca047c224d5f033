import json
from pathlib import Path

import pytest

from mcp_qa_eval.checks.judge import examples_in, read_examples
from mcp_qa_eval.core.errors import SetupError
from tests.support.runs import make_run, variant

SAMPLE = (
    '{"format": 1, "id": "a", "label": "pass", "labelled_by": "model", "rubric": "It is polite.", '
    '"task": "Greet Zoë.", "calls": [{"tool": "wave", "arguments": {}, "result": "ok", "failed": false}], '
    '"reply": "Hi\u2028there"}\n'
)
EXAMPLE = json.loads(SAMPLE)


def read(text, encoding="utf-8"):
    Path("labels.jsonl").write_bytes(text.encode(encoding))
    return read_examples(Path("labels.jsonl"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SAMPLE * 2, "utf-8"),
        (f"\n{SAMPLE}\n{SAMPLE}".replace("\n", "\r\n"), "utf-16"),
        (f"\ufeff{SAMPLE}" * 2, "utf-8"),
        (json.dumps(EXAMPLE, indent=2) * 2, "utf-8"),
        (json.dumps([EXAMPLE | {"note": "Mine."}] * 2, indent=2), "utf-8"),
    ],
    ids=["clean", "UTF-16 and blank lines", "joined files", "indented", "an array with notes"],
)
def test_a_file_reads_the_same_however_it_was_saved(text, encoding):
    assert [example.model_dump() for example in read(text, encoding)] == [EXAMPLE] * 2


def test_the_spellings_of_a_label_and_the_id_of_an_example_without_one():
    labels = [" PASS", True, "Fail", False, "", None]
    found = read("\n".join(json.dumps(EXAMPLE | {"label": label, "id": None}) for label in labels))
    assert [each.label for each in found] == ["pass", "pass", "fail", "fail", None, None]
    assert found[5].id == "line 6"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"pass"', '"maybe"', 'line 2: label: "maybe" is no label'),
        ('"pass"', "pass", "line 2: this is not valid JSON"),
        ('"calls"', '"call"', "line 2: call is not a field. Did you mean calls"),
        ('"It is polite."', '" "', "line 2: rubric"),
        ('"task"', '"x"', "line 2: task: Field required"),
        ('"format": 1', '"format": 2', "line 2: it has format 2.*Upgrade"),
        ('"format": 1', '"format": "n/a"', 'line 2: it has format "n/a".*Write 1'),
        ('"format": 1', '"type": "header"', "run's log.*--export"),
        (SAMPLE, "3", "line 2: an example is a JSON object"),
        pytest.param(SAMPLE, "[" * 100_000, "line 2: this is not valid JSON", id="deep"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, words):
    with pytest.raises(SetupError, match=words):
        read(SAMPLE + SAMPLE.replace(old, new))


def test_errors_repeats_that_went_the_same_way_and_runs_with_no_model_give_no_examples():
    found = examples_in(make_run("PPFE"), "It is right.")
    assert [each.reply for each in found] == ["<response>Lisbon</response>", "<response>Porto</response>"]
    assert list(examples_in(make_run("P", variants=[variant(model=None)]), "It is right.")) == []
