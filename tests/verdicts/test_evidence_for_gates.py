"""Status 0 needs evidence."""

import json
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.cli import cli
from tests.support.mcp_servers import serving, status
from tests.support.model_api import status as api_status
from tests.support.scene import CONFIG, FILE, case, failure, in_turn, statuses

TEN = [case(id=str(n)) for n in range(10)]


def right_for(count):
    return lambda id: "Lagos" if id.isdigit() and int(id) < count else "Nothing"


def named(scene, name, version):
    info = {"name": name, "version": version}
    handshake = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    scene.server.methods["initialize"] = lambda _: handshake


def test_a_lock_whose_calls_all_fail_is_status_3(scene):
    scene.configure()
    scene.run("--pin")
    CONFIG.write_text(CONFIG.read_text() + '[gate]\ntests = "true"\nverify = "q.yaml"')
    assert cli("gate").status == 0
    scene.serve(failure("permission denied"))
    assert (scene.verify().status, cli("gate").status) == (3, 3)


def test_a_verify_that_could_check_nothing_is_status_3(scene):
    scene.configure()
    CONFIG.write_text(CONFIG.read_text() + '[gate]\ntests = "true"\nverify = "q.yaml"')
    for done in (scene.verify(), cli("gate")):
        assert (done.status, "--pin" in done.said) == (3, True)


def test_changed_evidence_is_counted_apart_from_no_proof_everywhere(scene):
    scene.configure()
    CONFIG.write_text(CONFIG.read_text() + '[gate]\nverify = "q.yaml"\nmodel = "q.yaml"')
    scene.serve({"city": "Lagos", "size": 1})
    scene.run("--pin")
    scene.ask(case(), case(id="2"))
    scene.serve({"city": "Lagos", "size": 2})
    found = [(each["status"], each["changed"]) for each in scene.verify().json["questions"]]
    assert found == [("unproven", True), ("unproven", False)]
    for done in (cli("verify", FILE), cli("gate")):
        assert (done.status, "2 unproven (1 changed, 1 with no proof)" in done.said) == (0, True)
    ran = scene.run().json
    assert (ran["changed"], ran["questions"][0]["verification"]["changed"]) == (1, True)


@pytest.mark.parametrize("again", [("--baseline", "last"), ()])
def test_a_resumed_run_is_not_its_own_baseline(scene, again):
    scene.ask(*TEN[:3])
    scene.run()
    scene.serve(lambda id: "Error: timed out" if id == "0" else "Nothing")
    assert scene.run("--baseline", "last").status == 3
    scene.serve("Nothing")
    resumed = scene.run("--resume", "last", *again)
    assert (resumed.status, resumed.json["gates"][0]["value"]) == (1, 1)


def test_a_look_at_one_question_does_not_displace_the_last_whole_run(scene):
    scene.ask(*TEN[:2])
    scene.run("--only", "0")
    assert scene.run("--only", "0", "--baseline", "last").status == 0
    scene.run()
    scene.serve(lambda id: "Lagos" if id == "0" else "Nothing")
    scene.run("--only", "0")
    assert scene.run("--baseline", "last").status == 1


def test_resume_needs_the_same_command_and_variables_but_not_the_same_secret():
    def status(*flags, args=(), **env):
        command = [sys.executable, "-m", "mcp_qa_eval.demo", "notes", "--stdio", *args]
        CONFIG.write_text(f"[targets.mine]\ncommand = {json.dumps(command)}")
        env = [f"{name}={value}" for name, value in ({"REGION": "eu", "TOKEN": "Tr0ub4dor"} | env).items()]
        words = ["notes_eval.yaml", "--target", "mine", "--no-model", "--only", "plain-lookup"]
        return cli("run", *words, *flags, "-e", *env).status

    resume = ("--resume", "last")
    assert (status(), status(*resume, TOKEN="An0therOne")) == (0, 0)
    assert (status(*resume, REGION="us"), status(*resume, args=["--empty"])) == (2, 2)


def test_a_report_is_not_its_own_baseline(scene):
    scene.run()
    scene.serve("Nothing")
    log = scene.run().json["log"]
    assert (cli("report", log, "--baseline", log).status, cli("report", "--baseline", "last").status) == (
        2,
        1,
    )


@pytest.mark.parametrize("log", ["", 'log = "run.jsonl"'])
def test_a_run_that_failed_its_gate_is_not_last_to_a_gate(scene, log):
    scene.configure(log)
    scene.ask(case(), case(None, "script", script=[{"call": "fetch"}]))
    scene.run("--only", "1")
    CONFIG.write_text(CONFIG.read_text() + '[gate]\ncases = "q.yaml"\nmodel = "q.yaml"\nbaseline = "last"')
    scene.serve("Nothing")
    assert [cli("gate").status for _ in range(3)] == [1, 1, 1]
    scene.serve("Lagos")
    assert cli("gate").status == 0


@pytest.mark.parametrize(("name", "version", "expected"), [("a", "1", 0), ("b", "1", 2), ("a", "2", 2)])
def test_shards_must_have_met_the_same_server(scene, name, version, expected):
    scene.ask(*TEN[:2])
    for shard, server in enumerate([("a", "1"), (name, version)], 1):
        named(scene, *server)
        scene.run("--shard", f"{shard}/2", "--log", f"logs/{shard}.jsonl")
    assert cli("report", "logs", "--min-score", "100%").status == expected


def test_resume_needs_the_same_target_and_server_but_not_the_same_port_or_token(scene):
    def resume(*flags):
        return cli("run", FILE, "--resume", "last", *flags).status

    scene.configure()
    CONFIG.write_text(CONFIG.read_text() + f'[targets.prod]\nurl = "{scene.url}"')
    scene.run()
    assert resume("--target", "prod") == 2
    with serving(scene.server) as elsewhere:
        scene.configure(url=elsewhere.replace("127.0.0.1", "localhost"), token="another-token")
        assert resume() == 0
    scene.configure(url=scene.url.replace("/mcp", "/sse"))
    assert resume() == 2
    scene.configure()
    named(scene, "scripted", "2.0")
    assert resume() == 2


@pytest.mark.parametrize(
    "cases",
    [
        [case(derive="found", checks=[{"max_calls": 0}]), *TEN[2:]],
        [case(derive="found", checks=[{"max_calls": 0}])],
        [case(derive="found"), case(id="2")],
    ],
)
def test_unasked_the_proofs_answer_only_if_they_cover_everything(scene, cases):
    del os.environ["ANTHROPIC_API_KEY"]
    scene.ask(*cases)
    refused = scene.run()
    assert (refused.status, "--no-model" in refused.err) == (2, True)
    scene.ask(case(derive="found"))
    assert scene.run().status == 0


def test_no_gate_passes_on_a_run_with_no_model(scene):
    scene.ask(case(derive="found"), case(id="2", derive="found"))
    for shard in (1, 2):
        scene.run("--no-model", "--shard", f"{shard}/2", "--log", f"logs/{shard}.jsonl")
    assert (cli("report", "logs").status, cli("report", "logs", "--min-score", "90%").status) == (0, 2)
    assert scene.run("--no-model", "--min-score", "90%").status == 2
    scene.configure("min_score = 0.1")
    assert scene.run("--no-model").status == 2


def test_the_configs_limit_does_not_excuse_a_failed_script(scene):
    scene.configure("min_score = 0.1")
    scene.ask(*(case(None, said, script=[{"call": "fetch", "result": said}]) for said in ("Lagos", "Oslo")))
    assert (scene.run().status, cli("report").status) == (1, 1)


def test_every_report_agrees_that_pinning_failed(scene):
    def revoke(**_):
        scene.server.faults.append(status(401))
        return "Lagos"

    scene.serve(revoke)
    done = scene.run("--pin", "-o", "r.md", "-o", "r.html", "-o", "r.xml")
    assert (done.status, done.json["verdict"], done.json["passed"]) == (3, "incomplete", 1)
    assert ElementTree.parse("r.xml").getroot().get("errors") == "1"
    for report in (done.out, *(Path(f"r.{kind}").read_text() for kind in ("md", "html", "xml"))):
        assert "Cannot pin" in report


def test_every_report_says_that_it_was_regraded(scene):
    scene.say("<response>Oslo</response>")
    scene.run()
    scene.ask(case("Oslo"))
    done = cli("report", "-o", "r.md", "-o", "r.html", "-o", "r.xml", "-o", "r.json")
    assert done.status == 0
    for report in (done.out, *(path.read_text() for path in Path().glob("r.*"))):
        assert "1 trial went from fail to pass" in " ".join(report.split())


def test_a_recorded_gate_is_loosened_only_by_a_flag_on_report(scene):
    scene.ask(*TEN)
    scene.serve(right_for(6))
    scene.configure()
    scene.run()
    assert cli("report", "--save-baseline", "b.json").status == 0
    assert scene.run("--min-score", "90%").status == 1
    assert cli("report", "--baseline", "b.json").status == 1
    assert cli("report", "--min-score", "50%").status == 0
    assert scene.run("--resume", "last", "--min-score", "50%").status == 1
    os.environ["MCP_QA_EVAL_MIN_SCORE"] = "0.5"
    assert cli("report").status == 1
    del os.environ["MCP_QA_EVAL_MIN_SCORE"]
    scene.configure("min_score = 0.5")
    assert (cli("report").status, scene.run("--resume", "last").status) == (1, 1)
    assert scene.run().status == 0
    scene.configure("min_score = 0.7")
    assert cli("report").status == 1


def test_saving_a_baseline_keeps_the_status_of_a_gate_or_an_outage(scene):
    scene.ask(*TEN[:2])
    scene.serve(right_for(1))
    scene.run("--min-score", "90%")
    assert cli("report", "--save-baseline", "b.json").status == 1
    scene.serve(in_turn("Lagos", "Error: timed out"))
    scene.run()
    assert cli("report", "--save-baseline", "b.json").status == 3


@pytest.mark.parametrize("flags", [(), ("--min-score", "50%")])
def test_a_proof_that_cannot_run_keeps_a_run_from_passing(scene, flags):
    scene.ask(case(proof=[{"call": "delete_entry", "as": "found"}, {"derive": "found"}]))
    done = scene.run("-o", "r.xml", *flags)
    assert (done.status, done.json["passed"], statuses(done)) == (3, 1, ["error"])
    assert ElementTree.parse("r.xml").getroot().get("errors") == "1"
    scene.ask(case(derive="found"))
    assert scene.run("--resume", "last").status == 0


def test_a_proof_that_cannot_run_in_one_shard_counts_for_all(scene):
    scene.ask(case(derive="found"), case(id="2"))
    scene.run("--shard", "1/2", "--log", "logs/1.jsonl")
    scene.serve(lambda id: failure("Oops") if id == "1" else "Lagos")
    scene.run("--shard", "2/2", "--log", "logs/2.jsonl")
    assert cli("report", "logs").status == 3


def test_update_writes_nothing_when_any_question_is_broken(scene):
    scene.serve([])
    scene.ask(
        *(case(id=str(n), derive="found[0].city") for n in range(4)), case("12", "5", derive="sum(found)")
    )
    before = FILE.read_bytes()
    done = scene.verify("--update", "-y")
    assert (done.status, statuses(done)[-1], FILE.read_bytes()) == (1, "stale", before)


@pytest.mark.parametrize(
    ("shared", "flags", "expected"),
    [
        (1, (), 1),
        (4, (), 1),
        (5, (), 0),
        (10, ("--only", "0"), 0),
        (10, ("--shard", "1/5"), 0),
        (1, ("--only", "0,x1,x2"), 1),
    ],
)
def test_a_baseline_gate_needs_half_of_the_questions(scene, shared, flags, expected):
    scene.ask(*TEN)
    scene.serve(right_for(10))
    scene.run("--log", "before.jsonl")
    scene.ask(*TEN[:shared], *(case(id=f"x{n}") for n in range(shared, 10)))
    done = scene.run("--baseline", "before.jsonl", *flags)
    assert done.status == expected
    assert not expected or f"the baseline 10, but they share only {shared}" in done.json["gates"][0]["reason"]


def test_dropping_most_of_a_file_does_not_pass_its_baseline(scene):
    scene.ask(*TEN)
    scene.run()
    scene.ask(TEN[0])
    assert scene.run("--baseline", "last").status == 1


def test_a_run_that_an_outage_stopped_with_its_gate_unmet_is_no_baseline(scene):
    scene.run("--log", "good.jsonl")
    scene.say(api_status(401))
    scene.run("--baseline", "last")
    scene.say("<response>Oslo</response>")
    done = scene.run("--baseline", "last")
    assert (done.status, "good.jsonl" in done.err) == (1, True)
    assert json.loads(Path("good.jsonl").read_text().splitlines()[0])["gate"] is None
