import random
from collections import Counter
from pathlib import Path

import pytest

from mcp_qa_eval.analysis.baselines import make_baseline
from mcp_qa_eval.analysis.gates import pending_confirmations
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.analysis.variants import variant_results
from mcp_qa_eval.core.run import Gate
from tests.support.cli import cli
from tests.support.mcp_servers import ScriptedServer, serving
from tests.support.model_api import call
from tests.support.runs import LETTERS, make_run
from tests.support.scene import FILE, TOOLS, case


def confirmed(before, after, again, confirm=3):
    """`again(position)` is the letter of one more trial of that question."""
    run = make_run(after, gate=Gate(baseline=make_baseline(make_run(before)), confirm=confirm))
    while keys := pending_confirmations(run.header, variant_results(run)):
        run.graded |= {key: LETTERS[again(key.question)].but(key=key) for key in keys}
    return summarise(run)


def named(summary):
    return [[loss.id for loss in losses] for losses in (summary.gates[0].lost, summary.gates[0].flaky)]


def simulate(before, after, runs=400):
    """The share of runs that fail, and their mean number of extra trials."""
    rng, failed, extra = random.Random(1), 0, 0

    def draw(rate):
        return "P" if rng.random() < rate else "F"

    for _ in range(runs):
        letters = (" ".join(map(draw, rates)) for rates in (before, after))
        summary = confirmed(*letters, lambda position: draw(after[position]))
        failed += summary.verdict == "fail"
        extra += len(summary.confirmations)
    return failed / runs, extra / runs


@pytest.mark.parametrize("rates", [[0.9] * 10, [1] * 6 + [0.75] * 4])
def test_ten_questions_at_90_percent_seldom_raise_an_alarm_and_cost_little_more(rates):
    failed, extra = simulate(rates, rates)
    assert failed < 0.05
    assert 0 < extra < 10 / 3


def test_one_steady_question_that_breaks_is_caught():
    assert simulate([1] + [0.9] * 9, [0] + [0.9] * 9, runs=200)[0] > 0.95


def test_a_question_that_passed_once_or_seldom_did_is_not_asked_again():
    summary = confirmed("PPP PFF PPP", "FPF FFF FFF", lambda _: "F")
    assert (named(summary), [each.key.question for each in summary.confirmations]) == (
        [["3"], ["1", "2"]],
        [2] * 3,
    )


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ("P" * 10 + " " + "F" * 10, "PP" + "F" * 8 + " " + "P" * 10, ["1"]),
        ("PPPPP " * 8, "PPPFF " * 8, list("12345678")),
    ],
)
def test_a_fall_far_beyond_chance_is_no_flakiness(before, after, lost):
    summary = confirmed(before, after, lambda _: "P")
    assert (summary.verdict, named(summary)) == ("fail", [lost, []])


def test_the_false_alarm_rate_is_that_of_the_rule_in_use():
    nine = "P " * 9 + "F"
    plain, confirming = (confirmed(nine, nine, None, n).gates[0].false_alarm for n in (0, 3))
    assert (round(plain.rate, 2), round(confirming.rate, 3)) == (0.34, 0.002)
    shaky = confirmed("PPF " * 10, "P " * 10, None).gates[0].false_alarm
    assert (shaky.rate, shaky.confirm_needed) == (pytest.approx(1 - (1 - 3**-4) ** 10, abs=0.002), 4)


@pytest.fixture
def scene(scene):
    """`scene.script[id]` holds the outcome of each next trial of that question; after that it passes."""
    scene.ask(*(case(id=n) for n in "123"))
    scene.script, scene.asked = {}, Counter()

    def policy(turn):
        id = turn.prompt.split()[-1]
        if not turn.results:
            return call("fetch", id=id)
        scene.asked[id] += 1
        is_wrong = (
            scene.script.get(id, "")[scene.asked[id] - 1 :].startswith("F")
            or "Lagos" not in turn.results[0].text
        )
        return f"<response>{'Oslo' if is_wrong else 'Lagos'}</response>"

    scene.policy = policy
    scene.run()
    cli("report", "--save-baseline", "b.json")
    scene.asked.clear()
    return scene


def test_only_the_worse_are_asked_again_and_that_stays_out_of_the_score(scene):
    scene.script = {"1": "FFFF", "2": "FFP"}
    done = scene.run("--baseline", "b.json", "-o", "r.md")
    assert (done.status, scene.asked) == (1, {"1": 4, "2": 3, "3": 1})
    assert (done.json["passed"], done.json["failed"], done.json["planned"]) == (1, 2, 3)
    assert (
        "a confirmed loss of 33.3 points, where 5 are allowed. Lost: 1. Flaky: 2."
        in done.json["gates"][0]["reason"]
    )
    trials = [trial for each in done.json["questions"] for trial in each["trials"] + each["confirmations"]]
    assert done.json["cost"]["tokens"] == sum(trial["cost"]["tokens"] for trial in trials)
    assert (
        Path("r.md").read_text().split("\n\n")[2].startswith("- **Lost:** Question 1 passed 1/1, and now 0/4")
    )
    assert "Confirmation 3" in cli("report", "--question", "1").said
    assert len(cli("score", "last", "--json").json["transcripts"]) == 3


def test_a_report_agrees_with_its_run_and_falls_back_to_the_plain_drop(scene):
    scene.script = {"1": "F"}
    assert (scene.run("--baseline", "b.json").status, cli("report").status) == (0, 0)
    assert cli("report", "--confirm", "0").status == 1
    scene.asked.clear()
    assert (scene.run("--baseline", "b.json", "--confirm", "0").status, scene.asked.total()) == (1, 3)
    scene.asked.clear()
    scene.run()
    reported = cli("report", "--baseline", "b.json")
    assert (reported.status, "a drop of 33.3 points, where 5 are allowed. Worse: 1." in reported.said) == (
        1,
        True,
    )


def test_confirmations_keep_to_the_budget_and_resume(scene):
    scene.script = {"1": "FFFF"}
    each = cli("report", "--json").json["cost"]["dollars"] / 3
    stopped = scene.run("--baseline", "b.json", "--no-cache", "--budget", f"{4.5 * each:f}")
    assert (stopped.status, stopped.json["unconfirmed"], stopped.json["missing"]) == (3, 1, 0)
    assert "Yet to be asked again: 1." in stopped.json["gates"][0]["reason"]
    resumed = scene.run("--resume", "last", "--baseline", "b.json")
    assert (resumed.status, scene.asked) == (1, {"1": 4, "2": 1, "3": 1})
    assert ("keeps the" in resumed.err, cli("report", "--confirm", "5").status) == (False, 3)
    more = scene.run("--resume", "last", "--repeat", "2")
    assert (more.json["planned"], more.json["passed"], scene.asked["1"]) == (6, 5, 5)


def test_shards_confirm_a_question_once_between_them(scene):
    scene.script = {"1": "F" * 9}
    for shard in "12":
        scene.run(
            "--baseline", "b.json", "--repeat", "2", "--shard", f"{shard}/2", "--log", f"logs/{shard}.jsonl"
        )
    merged = cli("report", "logs", "--json")
    assert (merged.status, scene.asked["1"]) == (1, 5)
    assert merged.json["gates"][0]["lost"][0]["after"]["total"] == 5


@pytest.mark.parametrize(("old", "new", "status"), [("1", "1", 0), ("1", "", 0), ("1", "2", 1)])
def test_against_the_first_variant_only_a_later_loss_fails(scene, old, new, status):
    def lacking(missing):
        return lambda id: "Oslo" if id == missing else "Lagos"

    scene.serve(lacking(old))
    with serving(ScriptedServer().reset(TOOLS, {"fetch": lacking(new)})) as branch:
        done = cli("run", FILE, "--url", scene.url, "--url", branch, "--baseline", "first", "--json")
        scene.ask(case(id="1", derive="found"), case(id="2"), case(id="3"))
        stale_in_first = cli("run", FILE, "--url", scene.url, "--url", branch, "--baseline", "first")
    assert (done.status, {gate["variant"] for gate in done.json["gates"]}) == (status, {branch})
    assert stale_in_first.status == (1 if new else 0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--baseline", "first"), "there is only one"),
        (("--confirm", "2"), "--confirm is measured from a baseline"),
        (("--baseline", "b.json", "--max-growth", "50"), "Write it as 0.5 or 50%"),
        (("--baseline", "b.json", "--confirm", "-1"), "--confirm"),
    ],
)
def test_bad_limits_cost_nothing(scene, flags, message):
    done = scene.run(*flags)
    assert (done.status, message in done.said, scene.asked) == (2, True, {})
