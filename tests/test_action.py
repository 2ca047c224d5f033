"""Runs the scripts of action.yml and of the Kubernetes example, in the environment that each would get."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.cli import cli
from tests.support.model_api import call

CHECKOUT = Path(__file__).parent.parent
ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
STEPS = {step.get("id", "upload"): step for step in ACTION["runs"]["steps"]}
QUESTIONS = """<evaluation><qa_pair id="me"><question>Who am I? ```</question><answer>{}</answer>
<proof><call tool="auth_get_current_user" as="me">{{}}</call><derive>me.user.username</derive></proof>
</qa_pair></evaluation>"""


@pytest.fixture(autouse=True)
def job(demo_url, tmp_path):
    Path("my eval.xml").write_text(QUESTIONS.format("demo"))
    Path("stale.xml").write_text(QUESTIONS.format("alice"))
    os.environ.update(
        MCP_QA_EVAL_URL=demo_url,
        MCP_TOKEN="memos_pat_demo",
        CI="true",
        RUNNER_OS="Linux",
        RUNNER_TEMP=str(tmp_path),
        GITHUB_ACTION_PATH=str(CHECKOUT),
        GITHUB_OUTPUT=str(tmp_path / "outputs"),
        GITHUB_STEP_SUMMARY=str(tmp_path / "summary"),
    )


def give(**inputs):
    known = {
        f"inputs.{name}": inputs.get(name, spec.get("default")) for name, spec in ACTION["inputs"].items()
    }
    known["steps.install.outputs.python"] = sys.executable
    known["steps.install.outputs.libraries"] = os.environ.get("LD_LIBRARY_PATH", "")
    os.environ.update({name: known[value.strip("${} ")] for name, value in STEPS["eval"]["env"].items()})


def act(**inputs):
    """The step's Python, in this process."""
    give(**inputs)
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(CHECKOUT / ".github/action/evaluate.py"), run_name="__main__")
    assert outputs()["status"] == str(stop.value.code)
    return stop.value.code


def bash(step):
    return subprocess.run(["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]])


def outputs():
    return dict(line.split("=", 1) for line in Path("outputs").read_text().splitlines())


def summary():
    return Path("summary").read_text()


def test_inputs_reach_a_shell_only_through_its_environment():
    scripts = [step for step in STEPS.values() if "run" in step]
    assert [step["shell"] for step in scripts] == ["bash", "bash"]
    assert not any("${{" in step["run"] for step in scripts)
    assert STEPS["upload"]["if"].startswith("always()")


def test_the_step_keeps_the_status_and_expands_nothing():
    Path("stale.xml").rename("$(touch expanded) *.xml")
    Path("json.py").write_text("raise SystemExit('the project hid a module')")
    give(files="'$(touch expanded) *.xml'\n", args="--no-model\n--repeat 2")
    done = bash(STEPS["eval"])
    assert (done.returncode, outputs()["status"], outputs()["score"]) == (1, "1", "")
    assert outputs().keys() == ACTION["outputs"].keys()
    assert "stale" in summary()
    kept = {path.name for path in Path(outputs()["folder"]).iterdir()}
    assert kept == {"report.md", "report.html", "report.json", "junit.xml", "run.jsonl"}
    assert not Path("expanded").exists()


def test_shards_are_merged_and_gated(play):
    play(lambda turn: "<response>demo</response>")
    for shard in (1, 2):
        assert act(files='"my eval.xml"', args=f"--repeat 3 --shard {shard}/2") == 0
        shutil.copytree(outputs()["folder"], f"shards/shard-{shard}")
    assert act(command="report", files="shards", args="--min-score 90%") == 0
    assert outputs()["score"] == "1.0"
    assert "3 of 3" in summary()


def test_a_gates_summary_opens_with_the_losses_the_contract_and_the_effort(play):
    def answer(turn):
        if len(turn.results) < calls:
            return call("auth_get_current_user")
        return f"<response>{'nobody' if turn.prompt == lost else 'demo'}</response>"

    play(answer)
    Path("q.yaml").write_text(yaml.safe_dump({"cases": [{"question": n, "answer": "demo"} for n in "abcd"]}))
    calls, lost = 1, None
    cli("run", "q.yaml")
    cli("report", "--save-baseline", "b.json")
    Path("mcp-qa-eval.toml").write_text('[gate]\nmodel = "q.yaml"\nbaseline = "b.json"')
    Path("b.json").write_text(
        Path("b.json").read_text().replace('"description": "', '"description": "Old. ', 1)
    )
    calls, lost = 3, "a"
    assert act(command="gate") == 1
    assert re.findall(r"^- \*\*(\w+):", summary().split("###")[0], re.MULTILINE) == [
        "Lost",
        "Contract",
        "Dearer",
    ]
    assert outputs()["score"] == "0.75"
    assert (Path(outputs()["folder"]) / "report.html").exists()


def test_verify_needs_no_key_and_its_summary_is_inert():
    assert act(command="verify", files="stale.xml") == 1
    assert "1 stale" in summary()
    assert re.search(r"^ {4}.*```", summary(), re.MULTILINE)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "no model credentials"),
        ({"command": "serve"}, "must be gate, run, verify or report"),
        ({"args": "--only 'me"}, "Check its quotes"),
        ({"agent": "builtin, codex"}, "Codex is not on PATH"),
        ({"args": "--no-such-flag"}, "No such option"),
    ],
)
def test_bad_set_up_is_status_2_with_a_summary(inputs, message, capsys):
    assert act(files="stale.xml", **inputs) == 2
    assert message in capsys.readouterr().err
    assert "status 2" in summary()


def test_an_outage_is_status_3_with_a_report():
    assert act(files="stale.xml", args="--no-model --token not-the-token") == 3
    assert "HTTP 401" in summary()
    assert "not-the-token" not in summary()


@pytest.mark.parametrize("command", ["run", "verify"])
def test_a_crash_is_status_3_with_a_summary(command, monkeypatch, capsys):
    monkeypatch.setattr("mcp_qa_eval.config.loading.load_settings", lambda **_: 1 / 0)
    assert act(command=command, files="stale.xml") == 3
    assert "crashed" in summary()
    assert "ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("system", "given", "expected"),
    [
        (
            "Windows",
            r"""D:\a\repo\repo/evals "\\host\my evals\" #1""",
            [r"D:\a\repo\repo/evals", "\\\\host\\my evals\\", "#1"],
        ),
        ("Linux", r"my\ eval.xml #1", ["my eval.xml", "#1"]),
    ],
)
def test_a_backslash_is_part_of_a_path_on_windows(system, given, expected):
    os.environ.update(RUNNER_OS=system, INPUT_FILES=given)
    assert runpy.run_path(str(CHECKOUT / ".github/action/evaluate.py"))["words"]("files") == expected


@pytest.mark.parametrize("inherited", ["", "/the/jobs/own"])
def test_our_python_is_told_where_its_library_is(tmp_path, inherited):
    python = tmp_path / "tool cache/bin/python"
    python.parent.mkdir(parents=True)
    # It stands for `-I -m venv FOLDER` too, by copying itself.
    python.write_text(
        f'#!/bin/sh\necho "$LD_LIBRARY_PATH" >> "{tmp_path}/seen"\n'
        'if [ "$3" = venv ]; then mkdir -p "$4/bin"; cp "$0" "$4/bin"; fi\n'
    )
    python.chmod(0o755)
    os.environ.update(BASE_PYTHON=str(python), LD_LIBRARY_PATH=inherited)
    assert bash(STEPS["install"]).returncode == 0
    for name, value in STEPS["eval"]["env"].items():
        os.environ[name] = outputs().get(value.strip("${} ").removeprefix("steps.install.outputs."), "")
    assert bash(STEPS["eval"]).returncode == 0
    assert Path("seen").read_text().splitlines() == [f"{inherited}:{tmp_path}/tool cache/lib".lstrip(":")] * 3


def test_a_summary_over_the_limit_is_cut_at_a_line():
    runpy.run_path(str(CHECKOUT / ".github/action/evaluate.py"))["write_summary"]("é é é\n" * 200_000)
    assert Path("summary").stat().st_size < 2**20
    assert summary().endswith("é é é\n\nThe rest is in the artifact.\n")


@pytest.mark.parametrize(
    "example", sorted((CHECKOUT / "examples/github").glob("*.yml")), ids=lambda p: p.name
)
def test_the_examples_use_flags_that_exist(example):
    for job in yaml.safe_load(example.read_text())["jobs"].values():
        for given in (step["with"] for step in job["steps"] if step.get("uses", "").startswith("OWNER/")):
            shown = cli(given.get("command", "run"), "--help").out.split()
            assert set(re.findall(r"--[\w-]+", given["args"])) <= set(shown)


@pytest.mark.parametrize(("changed", "expected"), [("docs/a.md", {}), ("evals/a.xml", {"changed": "true"})])
def test_the_required_check_always_reports_and_skips_what_cannot_matter(changed, expected):
    workflow = yaml.safe_load((CHECKOUT / "examples/github/eval.yml").read_text())
    assert workflow[True] == {"pull_request": None}  # YAML reads `on` as true.
    checkout, diff, *evals = workflow["jobs"]["eval"]["steps"]
    assert checkout["with"]["fetch-depth"] == 2
    assert all(step["if"].startswith("steps.diff.outputs.changed &&") for step in evals)

    Path(changed).parent.mkdir()
    Path(changed).touch()
    commit = "git -c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -qm a"
    bash({"run": f"git init -q; {commit} --allow-empty; git add {changed}; {commit}; touch outputs"})
    assert (bash(diff).returncode, outputs()) == (0, expected)


def test_an_eviction_uses_up_no_retry():
    spec = yaml.safe_load((CHECKOUT / "examples/kubernetes/indexed-job.yaml").read_text())["spec"]
    first = spec["podFailurePolicy"]["rules"][0]  # The first rule that matches decides.
    assert (first["action"], first["onPodConditions"][0]["type"]) == ("Ignore", "DisruptionTarget")


def test_a_pod_runs_its_shard_and_a_retry_resumes_it(play, tmp_path):
    spec = yaml.safe_load((CHECKOUT / "examples/kubernetes/indexed-job.yaml").read_text())["spec"]
    [container] = spec["template"]["spec"]["containers"]
    given = {each["name"]: each["value"] for each in container["env"] if "value" in each}
    assert int(given["SHARDS"]) == spec["completions"]

    # Each process would cost seconds, so the script's command line is recorded, and then run in this one.
    recorder = 'mcp_qa_eval() { printf "%s\\n" "$@"; return "$STATUS"; }\n'
    script = recorder + container["args"][0].replace("mcp-qa-eval", "mcp_qa_eval")
    os.environ.update(given | os.environ, QUESTIONS="my eval.xml", LOGS=str(tmp_path / "logs"))

    def pod(index, status=0):
        environment = os.environ | {"JOB_COMPLETION_INDEX": str(index), "STATUS": str(status)}
        return subprocess.run(
            [*container["command"], script], env=environment, capture_output=True, text=True
        )

    assert [pod(0, status).returncode for status in range(4)] == [0, 0, 2, 3]
    model = play(lambda turn: "<response>demo</response>")
    for index in (0, 1, 2, 3, 3):
        assert cli(*pod(index).stdout.splitlines()).status == 0
    assert cli("report", "logs", "--json").json["passed"] == len(model.turns) == 10
