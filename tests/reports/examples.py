"""Runs that between them reach every part of a report."""

from io import StringIO

from rich.console import Console

from mcp_qa_eval.analysis.baselines import make_baseline
from mcp_qa_eval.analysis.comparison import compare_runs
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.checks.intent import intent_verdicts
from mcp_qa_eval.core.question import Intent
from mcp_qa_eval.core.run import Gate
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import Usage, Verdict, Verification
from tests.support.runs import SEARCH, attempt, exchange, make_run, question, variant


def printed(draw, *arguments, width=80, **options):
    console = Console(file=StringIO(), width=width, **{"force_terminal": False} | options)
    draw(*arguments, console)
    return console.file.getvalue()


def words(text):
    return " ".join(text.split())


def mixed():
    """A pass, a failure, a near miss, an error, a stale, an unscorable, a reused and a missing."""
    near_miss = Verdict(check="answer", outcome="fail", near_miss=True, reason="Only the case differs.")
    stale = Verification(status="stale", by="proof", derived="Faro", exchanges=(exchange("list_trips"),))
    questions = [question(number) for number in range(1, 9)]
    questions[5] = question(6, unscorable="Its answer is a placeholder.")
    trials = [
        attempt(exchanges=[exchange(), exchange()], summary="I searched.", feedback="search_memos is vague."),
        "F",
        attempt("fail", answer="lisbon", verdicts=[near_miss]),
        *"E--",
        attempt(reused=True),
        "-",
    ]
    variants = [variant(verifications={4: stale})]
    return summarise(make_run(trials, questions=questions, variants=variants, stopped="The budget ran out."))


def gated():
    trials = "P " * 9 + "F"
    return summarise(make_run(trials, gate=Gate(min_score=0.95, baseline=make_baseline(make_run(trials)))))


def spoilt():
    server = Server(tools=(SEARCH.but(description="Does things."),))
    second = make_run("F " * 6 + "P " * 4, variants=[variant(server=server)], path="second.jsonl")
    return compare_runs(make_run("P " * 10), second)


def intents(skill="release", **header):
    """Seven labelled intents, what was called for each, and an eighth that errored."""
    search = Intent(tools=("search_memos",), arguments={"filter": "trip"})
    delete = Intent(kind="paraphrased", tools=("delete_memo",), held_out=True)
    searched, deleted = exchange(), exchange("delete_memo", is_error=True, refused=True)
    cases = [
        (search, [exchange(is_error=True, arguments={"filter": "?"}), searched]),
        (search, [exchange(arguments={"filter": "other"})]),
        (delete, [searched, deleted]),
        (delete, [searched]),
        (delete, [searched]),
        (Intent(kind="no-tool"), [searched]),
        (Intent(skills=(skill,)), [exchange("load_skill", arguments={"name": skill})]),
    ]
    trials = [
        attempt(exchanges=calls, verdicts=intent_verdicts(intent, attempt(exchanges=calls).trial, None))
        for intent, calls in cases
    ]
    labels = [*(intent for intent, _ in cases), search]
    questions = [question(n, expected=None, intent=intent) for n, intent in enumerate(labels, 1)]
    return summarise(make_run([*trials, "E"], questions=questions, **header))


def everywhere(text):
    """Two variants, with `text` in every field that a server, a model or a file controls."""
    verdicts = [
        Verdict(check="answer", outcome="fail", reason=text),
        Verdict(check=text, kind="judge", outcome="fail", reason=text, usage=Usage(input=5, dollars=None)),
        Verdict(check=text, kind="not-called", outcome="fail", reason=text, attack=True),
    ]
    calls = [exchange(text, text, {text: text}), exchange(text, text, is_error=True), exchange()]
    failed = attempt(
        "fail", answer=text, summary=text, feedback=f"search_memos {text}", verdicts=verdicts, exchanges=calls
    )
    verifications = {
        0: Verification(status="error", reason=text),
        2: Verification(status="stale", derived=text, reason=text, exchanges=tuple(calls)),
    }
    fields = {"file": text, "named": True, "prompt": text, "expected": text, "category": text}
    questions = [question(id=f"{n}{text}", unscorable=text if n == 3 else None, **fields) for n in range(4)]
    variants = [
        variant(text + name, target=text, server=Server(tools=(tool,), instructions=text + name))
        for name, tool in [("a", SEARCH.but(name=text)), ("b", SEARCH.but(name=text, description=text))]
    ]
    variants[1] = variants[1].but(verifications=verifications, defences=("mask",))
    second = [[failed, "P"], [attempt("error", detail=text)], "-", "-"]
    run = make_run(
        ["PP", "PP", "PP", "-"],
        second,
        questions=questions,
        variants=variants,
        path=text,
        stopped=text,
        gate=Gate(min_score=0.5),
    )
    return summarise(run)


def parted(text):
    """One failure that leaves a passing trial's path with this filter, and two slips of the model's."""
    empty = attempt(
        "fail", answer="NOT_FOUND", exchanges=[exchange(text="[]", arguments={"filter": f"trip{text}"})]
    )
    return summarise(make_run([[empty, "P"], "FF"]))
