import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.model_api import status

ALONE = ["--disable-plugin-autoload", "-p", "mcp_qa_eval.pytest_plugin", "-p", "no:cacheprovider"]
PROOF = '<proof><call tool="auth_get_current_user" as="me">{}</call><derive>me.user.username</derive></proof>'
QUESTIONS = f"""<evaluation>
  <qa_pair id="right" category="smoke"><question>Who am I?</question><answer>demo</answer>{PROOF}</qa_pair>
  <qa_pair id="wrong"><question>Which colour?</question><answer>blue</answer></qa_pair>
  <qa_pair id="old"><question>Who was I?</question><answer>alice</answer>{PROOF}</qa_pair>
  <qa_pair id="blank"><question>Why?</question><answer></answer></qa_pair>
</evaluation>"""


@dataclass(eq=False)
class Session:
    status: int = -1
    out: str = ""
    outcomes: dict = field(default_factory=dict)
    texts: dict = field(default_factory=dict)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            name = report.nodeid.removeprefix("q.xml::")
            self.outcomes[name] = "error" if report.failed and report.when != "call" else report.outcome
            self.texts[name] = report.longreprtext


@pytest.fixture
def session(demo_url, capsys):
    Path("pytest.ini").write_text("[pytest]\n")
    Path("q.xml").write_text(QUESTIONS)
    Path("mcp-qa-eval.toml").write_text(f'url = "{demo_url}"\n')
    Path(".env").write_text("MCP_TOKEN=memos_pat_demo\n")

    def run(*args):
        seen = Session()
        seen.status = pytest.main([*ALONE, "--capture=no", *args], plugins=[seen])
        seen.out = capsys.readouterr().out
        return seen

    return run


@pytest.fixture
def model(play):
    return play(lambda turn: "<response>demo</response>")


def asked(model):
    return sorted(turn.prompt for turn in model.turns)


def logs():
    return list(Path(".mcp-qa-eval").glob("*.jsonl"))


def write_unnamed(name, *prompts):
    pairs = (f"<qa_pair><question>{prompt}</question><answer>demo</answer></qa_pair>" for prompt in prompts)
    Path(name).write_text(f"<evaluation>{''.join(pairs)}</evaluation>")


def test_each_question_is_a_test_of_one_run(session, model):
    seen = session("--mcp-qa-eval", "q.xml")
    assert seen.outcomes == {"right": "passed", "wrong": "failed", "old": "failed", "blank": "skipped"}
    assert all(word in seen.texts["wrong"] for word in ("no tool use", "Fix", "Expected blue", "demo"))
    assert all(word in seen.texts["old"] for word in ("Stale", "verify --update"))
    assert "1 of 2, 50%" in seen.out
    assert (len(logs()), asked(model)) == (1, ["Which colour?", "Who am I?"])
    assert "MCP_TOKEN" not in os.environ


@pytest.mark.parametrize("selection", [["-k", "right"], ["-k", "smoke"], ["q.xml::right"]])
def test_only_the_selected_are_asked(session, model, selection):
    assert session("--mcp-qa-eval", *selection).outcomes == {"right": "passed"}
    assert asked(model) == ["Who am I?"]


def test_files_share_a_run_and_their_ids_are_not_confused(session, model):
    write_unnamed("a.xml", "Apple?", "Banana?")
    write_unnamed("b.xml", "Cherry?", "Date?")
    seen = session("--mcp-qa-eval", "-k", "apple or cherry")
    assert (seen.outcomes, len(logs())) == ({"a.xml::1-apple": "passed", "b.xml::1-cherry": "passed"}, 1)
    assert session("--mcp-qa-eval", "-k", "banana or cherry").status == 0
    assert asked(model) == ["Apple?", "Banana?", "Cherry?", "Cherry?"]


def test_files_are_collected_only_when_asked_for(session):
    write_unnamed("other.xml", "Apple?")
    Path("compose.yaml").write_text("services: {}\n")
    assert session("--collect-only").status == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "5 tests collected" in session("--collect-only", "--mcp-qa-eval").out
    assert "4 tests collected" in session("--collect-only", "-o", "mcp_qa_eval_files=q*.xml").out
    assert "5 deselected" in session("--mcp-qa-eval", "--strict-markers", "-m", "not mcp_qa_eval").out
    assert session("--mcp-qa-eval", "--setup-plan").status == 0
    assert not logs()


def test_a_faulty_file_is_a_collection_error(session):
    Path("q.xml").write_text("<evaluation><qa_pair><question>Cut off")
    seen = session("--mcp-qa-eval", "q.xml")
    assert seen.status == pytest.ExitCode.INTERRUPTED
    assert "q.xml:1:" in seen.out
    assert "Traceback" not in seen.out


def test_a_refusing_server_is_an_error(session):
    os.environ["MCP_TOKEN"] = "not-the-token"
    seen = session("--mcp-qa-eval", "-k", "right or old")
    assert seen.outcomes == {"right": "error", "old": "error"}
    assert "401" in seen.texts["right"]
    assert "not-the-token" not in seen.out


def test_a_refusing_model_is_an_error(session, play):
    play(lambda turn: status(401))
    assert session("--mcp-qa-eval", "-k", "right or wrong").outcomes == {"right": "error", "wrong": "error"}


def test_with_no_model_the_summary_says_so(session, monkeypatch):
    monkeypatch.setenv("MCP_QA_EVAL_NO_MODEL", "true")
    monkeypatch.setenv("MCP_QA_EVAL_MIN_SCORE", "90%")
    seen = session("--mcp-qa-eval", "-k", "right or wrong")
    assert seen.outcomes == {"right": "passed", "wrong": "skipped"}
    assert seen.out.count("No model took part") == 1


def test_a_missing_key_never_turns_ci_green(session):
    os.environ["CI"] = "true"
    seen = session("--mcp-qa-eval", "-k", "right")
    assert seen.outcomes == {"right": "error"}
    assert "no model credentials, and CI is set" in seen.texts["right"]


def test_another_shards_question_is_skipped(session, model):
    os.environ["MCP_QA_EVAL_SHARD"] = "1/2"
    assert session("--mcp-qa-eval", "-k", "right or wrong").outcomes == {
        "right": "passed",
        "wrong": "skipped",
    }


def test_the_config_is_found_from_a_subfolder(session, monkeypatch):
    Path("below").mkdir()
    monkeypatch.chdir("below")
    assert session("--mcp-qa-eval", "../q.xml::right").status == 0
    assert Path("../.mcp-qa-eval/last").exists()


def test_xdist_workers_share_one_run(session, model):
    command = [sys.executable, "-m", "pytest", *ALONE, "-p", "xdist.plugin", "-n2", "--mcp-qa-eval"]
    out = subprocess.run(command, capture_output=True, text=True).stdout
    assert "2 failed, 1 passed, 1 skipped" in out
    assert "1 of 2, 50%" in out
    assert (len(logs()), asked(model)) == (1, ["Which colour?", "Who am I?"])


def test_unused_the_installed_plugin_imports_nothing_more():
    Path("test_modules.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    ours = {name for name in sys.modules if name.startswith('mcp_qa_eval')}\n"
        "    assert ours == {'mcp_qa_eval', 'mcp_qa_eval.pytest_plugin'}\n"
        "    assert not {'pydantic', 'anyio', 'rich', 'typer', 'lxml'} & sys.modules.keys()\n"
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "mcp-qa-eval"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
