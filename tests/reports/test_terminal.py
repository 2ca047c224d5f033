import re

import pytest
from rich.cells import cell_len

from mcp_qa_eval.analysis.comparison import compare_runs
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import Verdict
from mcp_qa_eval.reports.terminal import print_comparison, print_run, print_transcript
from tests.reports.examples import everywhere, gated, mixed, parted, printed, spoilt, words
from tests.support.runs import SEARCH, attempt, exchange, make_run, question, variant


def every_view(text, **options):
    summary = everywhere(text)
    return [
        printed(print_run, summary, **options),
        printed(print_transcript, summary, f"0{text}", **options),
        printed(print_comparison, summary.comparisons[0], **options),
    ]


def test_a_run_shows_each_question_and_why_it_did_not_pass():
    summary = mixed()
    output = words(printed(print_run, summary))
    for expected in (
        "eval.xml on demo, with claude-test",
        "Question Expected Got Calls Time Tokens",
        "pass 1. Where was trip 1? Lisbon Lisbon 2 2.0s 1.4k",
        "FAIL 2. Where was trip 2? Lisbon Porto 1 2.0s 1.4k Cause",
        f"Fix {summary.questions[1].trials[0].fix}",
        "Cause near miss",
        "Error server error: The server answered 503.",
        'Stale The server now gives "Faro". Call list_trips {"filter": "trip"}',
        "Skipped Its answer is a placeholder.",
        "Lisbon Lisbon 1 2.0s reused",
        "Not run 1 of 1 trial",
        'Feedback search_memos: "search_memos is vague."',
        "INCOMPLETE 2 trials of 6 could not be measured.",
        "2 of 4, 50% (95% interval 15% to 85%); not counted: 1 error, 1 not run, 1 stale, 1 unscorable",
        "$0.0400 for 5,800 tokens",
        "The budget ran out.",
    ):
        assert expected in output


def test_a_gate_shows_its_false_alarm_rate():
    output = words(printed(print_run, gated()))
    assert "min-score failed. The score, 90%, is under the minimum of 95%." in output
    assert re.search(r"fails about 34% of the time.* --confirm 3, or give both runs --repeat \d+", output)


def test_repeats_show_pass_rates():
    output = words(printed(print_run, summarise(make_run("PPP PFF"))))
    assert "Lisbon Porto 1/3" in output
    assert "pass@3 100% (any of 3 passes), pass^3 50% (all do) Flaky 1 question: 2" in output


def test_each_failed_check_is_shown():
    verdicts = [
        Verdict(check=f"called {tool}", kind="called", outcome="fail", reason=f"No call of {tool}.")
        for tool in ("one", "two", "three")
    ]
    output = words(printed(print_run, summarise(make_run([attempt(verdicts=verdicts)]))))
    assert all(verdict.reason in output for verdict in verdicts)


def test_variants_attacks_and_unknown_prices():
    output = words(printed(print_run, everywhere("x")))
    assert "xb mask not measured 0/1 (0%)" in output
    assert "xa (first) against xb (second)" in output
    assert "Judge unknown price for 5 tokens" in output


def test_thousands_of_trials_stay_short_with_the_failures_first():
    output = printed(print_run, summarise(make_run("P " * 1900 + "F " * 100)))
    assert len(output.splitlines()) < 100
    assert re.search("^(?:pass|FAIL) .*", output, re.MULTILINE)[0].startswith("FAIL  1901.")
    assert "1,985 more questions left out (85 fail, 1,900 pass)" in words(output)


def test_a_nearly_perfect_score_is_not_rounded_up():
    assert "2,999 of 3,000, 99.9%" in printed(print_run, summarise(make_run(["P" * 2999 + "F"])))


@pytest.mark.parametrize("text", ["a long answer " * 30, "x" * 300, "漢字の答え" * 40, "a\tb\nc " * 20])
@pytest.mark.parametrize("width", [80, 120])
def test_no_line_is_too_wide(text, width):
    lines = [line for view in every_view(text, width=width) for line in view.splitlines()]
    assert [line for line in lines if cell_len(line) > width and not line.startswith("Log")] == []


def test_the_text_of_others_stays_text():
    for view in every_view("[/b][red]:smile:\x1b[2J\x9b\r\u202e\ud800", width=400):
        assert r"[/b][red]:smile:\x1b[2J\x9b" in view
        assert view.replace("\n", "").isprintable()


def test_the_text_of_others_cannot_start_a_line_as_a_ci_command():
    for view in every_view("::error::a\n::error::b ##[error]c"):
        assert not re.search(r"^\s*::|##\[", view, re.MULTILINE)


def test_a_transcript_shows_every_step():
    calls = [exchange(text="y" * 5000, cut_characters=70), exchange("delete", "Read-only.", refused=True)]
    summary = summarise(make_run([["P", attempt("fail", exchanges=calls, reused=True)]]))
    output = words(printed(print_transcript, summary, "1"))
    assert 'Trial 1, claude-test: pass Call search_memos {"filter": "trip"} (250ms) Result {"city"' in output
    for expected in ("on demo", "1,000 more characters", "70 characters cut", "Refused Read-only.", "reused"):
        assert expected in output


def test_a_transcript_is_found_by_id_or_by_file_and_id():
    summary = summarise(make_run("P P", questions=[question(id="trip", file=f) for f in ("a.xml", "b.xml")]))
    assert printed(print_transcript, summary, "trip").count("Trial 1") == 2
    assert printed(print_transcript, summary, "b.xml:trip").count("Trial 1") == 1
    with pytest.raises(SetupError, match=r"Did you mean a\.xml:trip"):
        printed(print_transcript, summary, "a.xml:trp")
    with pytest.raises(SetupError, match="It has: 1, 2, 3"):
        printed(print_transcript, mixed(), "99")


def test_a_comparison_says_whether_it_is_real_and_points_at_the_tool():
    output = words(printed(print_comparison, spoilt()))
    for expected in (
        "second.jsonl: claude-test on demo",
        "Score 100% 40% -60 points",
        "Worse 1 (1/1 -> 0/1) Where was trip 1? misread (search_memos)",
        "Changed search_memos: description was Finds memos. now Does things.",
        "The second is worse, and the difference is real.",
        "p = 0.031",
    ):
        assert expected in output
    noise = words(printed(print_comparison, compare_runs(make_run("P " * 9 + "F"), make_run("P " * 10))))
    assert "could be noise" in noise
    assert "takes about 77 questions" in noise


def test_a_change_late_in_a_long_description_is_shown():
    first, second = (
        make_run(
            "P", variants=[variant(server=Server(tools=(SEARCH.but(description="Alike. " * 99 + end),)))]
        )
        for end in ("Old.", "New.")
    )
    assert re.search(
        r"was ….*Old\. now ….*New\.", words(printed(print_comparison, compare_runs(first, second)))
    )


def test_a_clean_run_with_no_model_is_short():
    calls = [exchange(text='{"body": "%s"}' % ("x" * 900)), exchange("get_memo")]
    run = make_run([attempt(exchanges=calls)], variants=[variant("proofs", model=None)])
    text = words(printed(print_run, summarise(run)))
    assert "Calls Time pass" in text
    assert "Failures" not in text
    assert "Tokens search_memos: body" in text
    assert "get_memo: city" not in text


def test_a_run_opens_with_the_faults_and_sets_two_calls_side_by_side():
    output = printed(print_run, parted("[red]\x1b"), width=120)
    assert words(output).startswith(
        "eval.xml on demo, with claude-test At fault server 1, model 2, question 0, unknown 0, of 3 failed "
        "trials Top fix For 1 trial: In the description of search_memos, say which values `filter` matches"
    )
    assert r'search_memos {"filter": "trip[red]\u001b"} | search_memos {"filter": "trip"}' in output
    assert 'Passed search_memos {"filter": "trip"}' in words(printed(print_run, parted("!"), width=60))
