import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.cli import cli
from tests.support.mcp_servers import ScriptedServer, serving, tool

LAYERS = ["tests", "lint", "skills", "cases", "verify", "model"]
CASES = """
cases:
  - id: me
    question: Say who I am.
    script: [{call: auth_get_current_user, expect: ["EXPECTATION"]}]
  - id: one
    question: What is one?
    answer: "ANSWER"
    proof: [{call: auth_get_current_user}, {derive: "`1`"}]
  - id: two
    question: What is two?
    answer: "2"
"""


def command(code):
    return json.dumps([sys.executable, "-S", "-c", code])


LEAVES_A_MARK = command("open('ran', 'w')")
EVERY_LAYER = f"""
[gate]
tests = {LEAVES_A_MARK}
lint = true
skills = "skills"
cases = "q.yaml"
verify = "q.yaml"
model = "q.yaml"
"""


def project(config, *, folder=Path(), expectation="result != null", answer="1"):
    skill = folder / "skills" / "greet"
    skill.mkdir(parents=True, exist_ok=True)
    (skill / "SKILL.md").write_text("---\nname: greet\ndescription: Use to greet someone.\n---\nSay hello.")
    (folder / "q.yaml").write_text(CASES.replace("EXPECTATION", expectation).replace("ANSWER", answer))
    (folder / "mcp-qa-eval.toml").write_text(config)


def statuses(done):
    assert [layer["name"] for layer in done.json["layers"]] == LAYERS
    return " ".join(layer["status"] for layer in done.json["layers"])


def always_one(turn):
    return "<response>1</response>"


def test_every_layer_runs_with_paths_taken_from_the_config(on_demo, play):
    api = play(always_one)
    project(EVERY_LAYER + "min-score = '50%'", folder=Path("sub"))
    done = cli("gate", "--config", "sub/mcp-qa-eval.toml", "--json", *on_demo)
    assert (done.status, done.json["verdict"]) == (0, "pass"), done.said
    assert statuses(done) == "pass pass pass pass pass pass"
    assert Path("sub/ran").exists()
    assert len(api.requests) == 2
    # The scripted case of the same file is no part of the model's score.
    assert "1 of 2, 50%" in done.json["layers"][-1]["summary"]


def test_a_flag_outranks_the_tables_limit(on_demo, play):
    play(always_one)
    project("[gate]\nmodel = 'q.yaml'\nmin_score = 0.5")
    done = cli("gate", "--min-score", "0.9", *on_demo)
    assert done.status == 1
    assert "under the minimum of 90%" in done.said
    assert "q.yaml:10, two." in done.said
    assert "See: mcp-qa-eval report .mcp-qa-eval/" in done.said


def test_a_last_baseline_is_the_run_before_the_gate(on_demo, play):
    play(lambda turn: f"<response>{1 if 'one' in turn.prompt else 2}</response>")
    project("[gate]\ncases = 'q.yaml'\nmodel = 'q.yaml'\nbaseline = 'last'")
    assert cli("run", "q.yaml", *on_demo).status == 0
    play(always_one)
    done = cli("gate", *on_demo)
    assert done.status == 1
    assert "a confirmed loss of 50 points" in done.said


def test_failing_tests_stop_the_gate_and_every_format_says_so(on_demo, play):
    api = play(always_one)
    project(EVERY_LAYER.replace(LEAVES_A_MARK, command("print('<b>' + 'roken'); raise SystemExit(4)")))
    done = cli("gate", "--json", "-o", "g.md", "-o", "g.xml", "-o", "g.json", *on_demo)
    assert (done.status, statuses(done)) == (1, "fail skipped skipped skipped skipped skipped")
    assert done.json["layers"][0]["details"] == ["<b>roken"]
    assert done.json["layers"][1]["summary"] == "Not reached."
    assert not api.requests
    assert json.loads(Path("g.json").read_text()) == done.json
    markdown = Path("g.md").read_text()
    assert "&lt;b&gt;roken" in markdown
    assert "[x]" not in markdown
    junit = ElementTree.parse("g.xml")
    assert (len(junit.findall(".//failure")), len(junit.findall(".//skipped"))) == (1, 5)


def test_a_lint_error_is_named():
    project("[gate]\nlint = true\nverify = 'q.yaml'")
    twins = ScriptedServer([tool("first", "Finds a thing."), tool("second", "Finds a thing.")])
    with serving(twins) as url:
        done = cli("gate", "--url", url, "--json")
    assert (done.status, statuses(done)) == (1, "skipped fail skipped skipped skipped skipped")
    assert any("duplicate-description" in detail for detail in done.json["layers"][1]["details"])


@pytest.mark.parametrize(
    ("fault", "expected", "detail"),
    [
        ({"expectation": "result == null"}, "fail skipped", "q.yaml:3, me."),
        ({"answer": "7"}, "pass fail", 'pinned "7", and now "1"'),
    ],
)
def test_a_fault_is_caught_by_its_own_layer(on_demo, fault, expected, detail):
    project("[gate]\ncases = 'q.yaml'\nverify = 'q.yaml'", **fault)
    done = cli("gate", "--json", *on_demo)
    assert (done.status, statuses(done)) == (1, f"skipped skipped skipped {expected} skipped")
    assert any(detail in line for layer in done.json["layers"] for line in layer["details"])


def test_skipped_layers_give_their_reasons(demo_url):
    project(
        f"min_score = 1\n[targets.mine]\nurl = '{demo_url}'\ntoken = 'memos_pat_demo'\n"
        "[gate]\nlint = false\nverify = 'q.yaml'\nmodel = 'q.yaml'"
    )
    done = cli("gate", "--no-model")
    assert done.status == 0
    assert "Not configured: tests, skills, cases." in done.said
    assert "skipped lint Turned off in the config." in done.said
    assert "skipped model Turned off by --no-model." in done.said
    assert "PASS 1 layer passed. Skipped: lint, model." in done.said


def test_a_gate_that_checked_nothing_does_not_pass(on_demo):
    project("[gate]\nverify = 'bare.yaml'\nmodel = 'q.yaml'")
    Path("bare.yaml").write_text("cases: [{question: Why, answer: Because}]")
    done = cli("gate", "--no-model", "--json", *on_demo)
    assert (done.status, done.json["verdict"]) == (3, "incomplete")
    assert statuses(done) == "skipped skipped skipped skipped error skipped"
    project("[gate]\nmodel = 'q.yaml'")
    assert cli("gate", "--no-model", *on_demo).status == 3


def test_proofs_can_be_required(on_demo):
    project("[gate]\nverify = 'q.yaml'\nrequire_proofs = true")
    done = cli("gate", *on_demo)
    assert done.status == 1
    assert "two: unproven" in done.said


def test_an_outage_is_not_a_failure(demo_url):
    project("[gate]\nverify = 'q.yaml'")
    done = cli("gate", "--url", demo_url, "--token", "not-the-token", "--json")
    assert (done.status, statuses(done)) == (3, "skipped skipped skipped skipped error skipped")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("model = 'q.yaml'", "needs credentials"),
        ("verfy = 'q.yaml'", "Did you mean verify?"),
        ("verify = 'p.yaml'", "no file p.yaml. Did you mean q.yaml?"),
        ("lint = 'yes'", "lint: it should be true or false"),
        ("repeat = 3", "Move it above"),
        ("model = 'q.yaml'\nmin_score = 90", "not a share"),
        ("min_score = 0.9", "limits the model layer"),
        ("model = 'q.yaml'\nbaseline = 'gone.json'", "gone.json"),
        ("cases = 'memos_eval.xml'", "no scripted case"),
        ("skills = 'gone'", "not a folder"),
        ("lint = true\n[lint]\ndisable = ['no-such-rule']", "not a rule"),
    ],
)
def test_a_wrong_config_is_refused_before_any_layer_runs(on_demo, lines, message):
    project(f"[gate]\ntests = {LEAVES_A_MARK}\n{lines}")
    done = cli("gate", *on_demo)
    assert (done.status, done.out) == (2, "")
    assert message in done.said
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("", "no [gate] table"),
        ("[gate]\ntests = 'true && false'", "no shell"),
        ("[gate]\ntests = 'true; false'", "no shell"),
        ("[gate]\ntests = 'no-such-program'", "Cannot find the command"),
        ("[gate]\nlint = true", "No target was given"),
        ("min_score = 0.5\n[gate]\nmodel = 'q.yaml'\nmin_score = 0.9", "Keep one"),
    ],
)
def test_a_gate_that_could_mislead_is_refused(config, message):
    project(config)
    done = cli("gate")
    assert done.status == 2
    assert message in done.said


def test_lint_is_not_aimed_at_one_server_while_the_cases_run_on_another():
    gate = '[gate]\nlint = true\ncases = "q.yaml"\nverify = "notes_eval.yaml"\n'
    project(f"[targets.mine]\ncommand = {LEAVES_A_MARK}\n{gate}")
    done = cli("gate")
    assert (done.status, Path("ran").exists()) == (2, False)
    assert "The lint layer: it takes one target, and the other layers use mine and notes." in done.said


def test_each_note_comes_once_though_layers_share_a_file(on_demo, play):
    play(always_one)
    project(EVERY_LAYER)
    Path("q.yaml").write_text(
        Path("q.yaml").read_text() + "  - {id: later, question: When?, answer: a b c d e f g}\n"
    )
    done = cli("gate", *on_demo)
    assert done.err.count("has prose for an answer") == 1
    assert done.err.count("Running the model layer") == 1
