import ast
import dataclasses
import inspect
import os
import signal
import subprocess
import sys
import traceback
from pathlib import Path

import anyio
import pytest

import mcp_qa_eval
from mcp_qa_eval import RunOptions, SetupError, VerifyOptions, arun, averify, compare, load_run, run, verify
from mcp_qa_eval.cli.measure import verify as verify_command
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.concurrency import wait_for
from tests.support.cli import cli

# Users' code relies on all that is listed here. Add to it; never change or remove.
FUNCTIONS = {
    "run": "(*files, **options)",
    "arun": "(*files, **options)",
    "verify": "(*files, require_proofs=False, **options)",
    "averify": "(*files, require_proofs=False, **options)",
    "load_run": "(*logs, regrade=False)",
    "compare": "(first, second)",
}
RESULTS = {
    "RunResult": "verdict reason log target model planned passed failed errors missing reused stale "
    "unscorable score interval notes warnings questions to_dict write",
    "QuestionResult": "file id question expected status trials",
    "TrialResult": "outcome answer cause reason fix blamed_tools variant",
    "VerifyResult": "verdict target questions",
    "VerifiedQuestion": "file id question expected derived status reason",
    "Comparison": "difference interval p_value significant shared questions_needed warnings to_dict write",
}
OTHERS = {"EvalError", "SetupError", "OutageError", "RunOptions", "VerifyOptions"}

QUESTIONS = """<evaluation>
  <qa_pair id="me"><question>Who am I?</question><answer>{me}</answer>
    <proof><call tool="auth_get_current_user" as="me">{{}}</call><derive>me.user.username</derive></proof>
  </qa_pair>
  <qa_pair id="colour"><question>Which colour?</question><answer>blue</answer></qa_pair>
</evaluation>"""


@pytest.fixture
def server(demo_url):
    Path("q.xml").write_text(QUESTIONS.format(me="demo"))
    return {"url": demo_url, "token": "memos_pat_demo"}


def assert_mirrors(result, document):
    for name in set(RESULTS[type(result).__name__].split()) - {"to_dict", "write"}:
        ours, theirs = getattr(result, name), document[name]
        if name in ("questions", "trials"):
            for part, entry in zip(ours, theirs, strict=True):
                assert_mirrors(part, entry)
        else:
            plain = {tuple: list, type(Path()): str}.get(type(ours), lambda same: same)
            assert plain(ours) == theirs, name


def test_the_public_names():
    assert set(mcp_qa_eval.__all__) == {*FUNCTIONS, *RESULTS, *OTHERS}
    assert all(getattr(mcp_qa_eval, name) and name in dir(mcp_qa_eval) for name in mcp_qa_eval.__all__)
    assert not hasattr(mcp_qa_eval, "Settings")


def test_type_checkers_see_the_same_names():
    tree = ast.parse(Path(mcp_qa_eval.__file__).read_text())
    [for_checkers] = (node for node in tree.body if isinstance(node, ast.If))
    assert [alias.name for alias in for_checkers.body[0].names] == mcp_qa_eval.__all__


@pytest.mark.parametrize(("name", "expected"), FUNCTIONS.items())
def test_the_signatures(name, expected):
    parameters = inspect.signature(getattr(mcp_qa_eval, name)).parameters.values()
    assert str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters])) == expected


@pytest.mark.parametrize(("name", "expected"), RESULTS.items())
def test_the_attributes_of_results(name, expected):
    kind = getattr(mcp_qa_eval, name)
    names = {*dir(kind), *(field.name for field in dataclasses.fields(kind))}
    assert names >= set(expected.split())


def test_the_keywords_are_the_settings():
    tables = {"targets", "prices", "lint", "gate"}
    assert RunOptions.__optional_keys__ == Settings.model_fields.keys() - tables
    flags = inspect.signature(verify_command).parameters
    assert VerifyOptions.__optional_keys__ == flags.keys() & Settings.model_fields.keys()


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import mcp_qa_eval; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["mcp_qa_eval"]


def test_a_run_mirrors_the_json_and_writes_reports_from_any_folder(server, play, monkeypatch, tmp_path):
    play(lambda turn: "<response>demo</response>")
    result = run(Path("q.xml"), repeat=2, min_score="50%", model=None, **server)
    assert (result.verdict, result.score, result.planned) == ("pass", 0.5, 4)
    assert result.questions[1].trials[0].cause == "no_tool_use"
    assert_mirrors(result, cli("report", "last", "--json").json)
    assert load_run("last") == result
    with pytest.raises(TypeError, match="verdict"):
        assert result

    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    result.write("report.md")
    assert "Which colour?" in Path("report.md").read_text()
    assert result.to_dict()["gates"][0]["passed"]


def test_runs_are_gated_compared_and_regraded(server, play):
    play(lambda turn: f"<response>{'blue' if 'colour' in turn.prompt else 'demo'}</response>")
    first = run("q.xml", **server)
    play(lambda turn: "<response>red</response>")
    second = run("q.xml", baseline=first.log, **server)
    assert (first.verdict, second.reason) == ("pass", "The gate failed.")

    comparison = compare(first, second.log)
    assert (comparison.difference, comparison.p_value, comparison.significant) == (-1, 0.5, False)
    assert_mirrors(comparison, cli("compare", first.log, second.log, "--json").json)
    comparison.write("comparison.md")
    assert "colour" in Path("comparison.md").read_text()

    Path("q.xml").write_text(QUESTIONS.format(me="red"))
    assert (load_run(second.log).passed, load_run(second.log, regrade=True).passed) == (0, 1)


@pytest.mark.anyio
async def test_both_forms_work_in_a_running_loop(server):
    blocking, awaited = (
        run("q.xml", shard=(1, 1), no_model=True, **server),
        await arun("q.xml", only=["me"], **server),
    )
    assert (blocking.model, blocking.passed, blocking.unscorable, awaited.unscorable) == (None, 1, 1, 0)
    assert "No model took part" in awaited.notes[0]
    assert verify("q.xml", **server) == await averify("q.xml", **server)


def test_verify(server):
    assert verify("q.xml", **server).verdict == "pass"
    assert verify("q.xml", require_proofs=True, **server).verdict == "fail"
    Path("q.xml").write_text(QUESTIONS.format(me="alice"))
    result = verify("q.xml", **server)
    found = [(question.status, question.derived) for question in result.questions]
    assert (result.verdict, found) == ("fail", [("stale", "demo"), ("unproven", None)])


def test_an_outage_is_a_verdict(server):
    refused = server | {"token": "not-the-token"}
    result = run("q.xml", no_model=True, **refused)
    assert (result.verdict, result.score, result.failed) == ("incomplete", None, 0)
    assert "HTTP 401" in " ".join(result.notes)
    assert verify("q.xml", **refused).verdict == "incomplete"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: run(), "Give the path of each question file"),
        (lambda: run(["q.xml"]), r"write \*paths"),
        (lambda: run("absent.xml"), "There is no file absent.xml"),
        (lambda: run("q.xml", repeats=3), "Did you mean repeat"),
        (lambda: run("q.xml", min_score=90), "0.9 or 90%"),
        (lambda: verify("q.xml", budget=1), "no keyword budget"),
        (lambda: load_run("absent.jsonl"), "absent.jsonl"),
        (lambda: compare(None, "last"), "Give the path of each run log"),
    ],
)
def test_a_mistake_is_a_setup_error(mistake, message):
    with pytest.raises(SetupError, match=message):
        mistake()


def test_an_error_holds_no_credential():
    token = "a-secret-token"
    with pytest.raises(SetupError) as raised:
        verify(f"{token}.xml", token=token)
    assert token not in "".join(traceback.format_exception(raised.value))


def test_ctrl_c_waits_for_the_clean_up():
    cleaned = []

    async def work():
        try:
            os.kill(os.getpid(), signal.SIGINT)
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.sleep(0.01)
            cleaned.append(True)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            wait_for(work)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert cleaned
