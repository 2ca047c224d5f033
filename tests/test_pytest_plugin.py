import os
import re
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.model_api import status
from tests.support.packages import python_with

ALONE = ["--disable-plugin-autoload", "-p", "mcp_qa_eval.pytest_plugin", "-p", "no:cacheprovider"]
PROOF = '<proof><call tool="auth_get_current_user" as="me">{}</call><derive>me.user.username</derive></proof>'
QUESTIONS = f"""<evaluation>
  <qa_pair id="right" category="smoke"><question>Who am I?</question><answer>demo</answer>{PROOF}</qa_pair>
  <qa_pair id="wrong"><question>Which colour?</question><answer>blue</answer></qa_pair>
  <qa_pair id="old"><question>Who was I?</question><answer>alice</answer>{PROOF}</qa_pair>
  <qa_pair id="blank"><question>Why?</question><answer></answer></qa_pair>
</evaluation>"""
SETS_THE_URL = """
import os, pytest

@pytest.fixture(scope="{scope}", autouse=True)
def server():
    os.environ["MCP_QA_EVAL_URL"] = "{url}"
    yield
    del os.environ["MCP_QA_EVAL_URL"]
"""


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
        seen.out = "".join(capsys.readouterr())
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
    Path(name).parent.mkdir(parents=True, exist_ok=True)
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


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("evals/**/*.xml", "abc"),
        ("evals/", "abc"),
        ("./evals/**", "abc"),
        ("evals/*/deep", "c"),
        ("evals/*.xml", "a"),
        ("more/*.xml", "b"),
    ],
)
def test_a_pattern_or_a_folder_reaches_every_level_that_it_names(session, pattern, expected):
    for name in ("evals/a.xml", "evals/more/b.xml", "evals/more/deep/c.xml"):
        write_unnamed(name, "Apple?")
    Path("evals/compose.yaml").write_text("services: {}\n")
    seen = session("--collect-only", "-q", "-o", f"mcp_qa_eval_files={pattern}")
    assert (seen.status, "".join(sorted(re.findall(r"(\w)\.xml::", seen.out)))) == (0, expected)


@pytest.mark.parametrize("pattern", ["evlas/*.xml", "empty/", "*.toml", "evals/", "/evals/*.xml"])
def test_a_pattern_that_matches_no_question_file_is_an_error(session, pattern):
    Path("empty").mkdir()
    write_unnamed("node_modules/other/evals/a.xml", "Apple?")
    seen = session("--collect-only", "-o", f"mcp_qa_eval_files=q.xml {pattern}")
    assert seen.status == pytest.ExitCode.USAGE_ERROR
    assert f'"{pattern}" matches no question file' in seen.out


def test_a_listed_file_that_pytest_passes_over_is_named(session):
    write_unnamed("inside/build/b.xml", "Banana?")
    write_unnamed("inside/a.xml", "Apple?")
    flags = ("--collect-only", "-o", "mcp_qa_eval_files=*.xml", "-o", "testpaths=inside")
    assert re.findall(r"Not collected: .*(\w\.xml).*(testpaths|norecursedirs)", session(*flags).out) == [
        ("b.xml", "norecursedirs"),
        ("q.xml", "testpaths"),
    ]
    assert "Not collected" not in session(*flags, "inside").out


@pytest.mark.parametrize("scope", ["session", "module", "function"])
def test_an_autouse_fixture_can_supply_the_server(session, demo_url, scope):
    Path("mcp-qa-eval.toml").unlink()
    Path("conftest.py").write_text(SETS_THE_URL.format(scope=scope, url=demo_url))
    seen = session("--mcp-qa-eval", "--import-mode=importlib", "q.xml::right")
    assert seen.outcomes == {"right": "passed"}
    assert "MCP_QA_EVAL_URL" not in os.environ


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
    assert "HTTP 401" in seen.texts["right"]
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


def older_pytest(folder, *packages):
    """Runs that pytest, with us and our dependencies installed behind it."""
    python = python_with(folder, *packages)
    site = next(python.parents[1].rglob("site-packages"))
    (site / "ours.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    our_test_tools = ["-pno:hypothesispytest", "-pno:xdist", "-pno:xdist.looponfail"]
    return lambda *args: subprocess.run(
        [python, "-m", "pytest", *our_test_tools, *args], capture_output=True, text=True
    )


@pytest.mark.parametrize("packages", ["pytest==7.4.4 pluggy==1.0.0", "pytest==8.3.5"])
def test_an_older_pytest_runs_the_questions(session, demo_url, tmp_path_factory, packages):
    Path("mcp-qa-eval.toml").unlink()
    Path("conftest.py").write_text(SETS_THE_URL.format(scope="session", url=demo_url))
    run = older_pytest(tmp_path_factory.mktemp("pytest"), *packages.split())
    out = run("-o", "mcp_qa_eval_files=*.xml", "-k", "not wrong").stdout
    assert packages.split()[0].replace("==", "-") in out
    assert "1 failed, 1 passed, 1 skipped" in out
    assert "No model took part" in out


def test_pytest_6_is_unharmed_and_is_told_of_the_floor(tmp_path_factory):
    Path("test_other.py").write_text("def test_other(): pass")
    run = older_pytest(tmp_path_factory.mktemp("pytest"), "pytest==6.2.5")
    # anyio's own plugin needs pytest 7.
    unused, used = run("-pno:anyio"), run("-pno:anyio", "--mcp-qa-eval")
    assert (unused.returncode, used.returncode) == (0, pytest.ExitCode.USAGE_ERROR)
    assert "mcp-qa-eval" in unused.stdout
    assert "needs pytest 7.4 or later, and this is 6.2.5" in used.stderr
