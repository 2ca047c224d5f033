import errno
import json
from pathlib import Path

import pytest

from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.reports.files import _FORMATS, check_report_path, write_report
from mcp_qa_eval.reports.terminal import print_run, print_transcript
from mcp_qa_eval.results.run import RunResult
from tests.reports.examples import everywhere, mixed, printed, spoilt, words
from tests.support.runs import make_run, variant


def test_every_surface_names_the_target_and_says_that_no_model_took_part():
    summary = summarise(make_run("P", variants=[variant("proofs", model=None, target="staging")]))
    surfaces = [printed(print_run, summary), printed(print_transcript, summary, "1")]
    for extension in _FORMATS[RunResult]:
        path = Path("new/folder/report" + extension.upper())
        write_report(summary, path)
        surfaces.append(path.read_text(encoding="utf-8"))
    for surface in map(words, surfaces):
        assert "staging" in surface
        assert "No model took part" in surface
        assert "set ANTHROPIC_API_KEY or give --model" in surface


def test_a_lone_surrogate_survives_in_json():
    write_report(everywhere("\ud800"), Path("r.json"))
    assert json.loads(Path("r.json").read_text())["target"] == "\ud800"


def test_a_comparison_has_formats_of_its_own():
    write_report(spoilt(), Path("c.json"))
    assert json.loads(Path("c.json").read_text())["difference"] == -0.6
    with pytest.raises(SetupError, match=r"\.md, \.html, \.json"):
        write_report(spoilt(), Path("c.xml"))


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("report.pdf", r"\.md, \.html, \.xml, \.json"),
        ("folder.md", "not an ordinary file"),
        ("eval.xml/deeper/report.md", "is not a folder"),
        ("eval.xml", "it holds something other"),
        ("x" * 300 + ".md", "Cannot write"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_path_is_refused_before_the_run(path, message):
    Path("folder.md").mkdir()
    Path("eval.xml").write_text("<evaluation><QA_pair/></evaluation>", encoding="utf-16")
    with pytest.raises(SetupError, match=message):
        check_report_path(Path(path), RunResult)


def test_checking_creates_nothing_and_allows_an_earlier_report():
    check_report_path(Path("new/folder/report.md"), RunResult)
    assert list(Path().iterdir()) == []
    write_report(everywhere("<qa_pair>"), Path("junit.xml"))
    check_report_path(Path("junit.xml"), RunResult)


def test_a_failed_write_keeps_the_earlier_report(monkeypatch):
    def fill_the_disk(_):
        yield "half"
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = "## PASS: release gate"
    Path("report.md").write_text(earlier)
    monkeypatch.setitem(_FORMATS[RunResult], ".md", fill_the_disk)
    with pytest.raises(SetupError, match=r"report\.md: No space left"):
        write_report(mixed(), Path("report.md"))
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("report.md", earlier)]
