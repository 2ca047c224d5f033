import json
import shutil
from functools import cache
from itertools import product
from pathlib import Path

import pytest

from mcp_qa_eval.analysis.baselines import make_baseline
from mcp_qa_eval.analysis.comparison import compare_runs
from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.core.run import Gate
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import Step, TrialKey, Verification
from mcp_qa_eval.reports.files import write_report
from tests.reports.examples import everywhere, gated, intents, mixed, parted, spoilt, words
from tests.support.runs import SEARCH, attempt, exchange, make_run, question, variant

pytestmark = pytest.mark.browser

MARKUP = "\"'></script></title><!--<img class=planted src=x onerror=alert(1)>{{7*7}}&lt;"
ODD_ID = "a/b &trial=2 #50% + é"
PHONE = 390

START_OVER = """address => {
    for (const field of document.querySelectorAll("select, input")) field.value = "";
    document.querySelector("#filters button").click();
    history.replaceState(null, "", location.pathname);
    dispatchEvent(new HashChangeEvent("hashchange"));
    scrollTo(0, 0);
    if (!address) return;
    location.hash = address;
    return new Promise(done => addEventListener("hashchange", () => done()));
}"""

ROWS = [{"id": n, "title": f"Trip {n}", "tags": ["travel"]} for n in range(600)]
CUT_JSON = json.dumps({"city": "Lisbon", "memos": ROWS}, separators=(",", ":"))
REPLY = "Done.<summary>I searched.</summary><feedback>Too wordy.</feedback><response>Lisbon</response>"

MISREAD = attempt("fail")
GAVE_UP = attempt("fail", answer="NOT_FOUND", exchanges=[exchange(text="No memo names a ferry.")])
WORDY = attempt(steps=(Step(exchanges=(exchange(text=CUT_JSON),)), Step(text=REPLY)))


def fourteen(changes=None, **eighth):
    """Question 7 asks about a ferry, 8 has the fields given, and 13 has an odd id."""
    trials = {
        1: "EFP",
        2: ["P", MISREAD, GAVE_UP],
        3: "PP-",
        4: ["P", WORDY, "P"],
        5: "PPE",
        12: "PFP",
        13: "PPF",
    }
    questions = {n: question(n) for n in range(1, 15)}
    questions[7] = question(7, prompt="Where did the night ferry dock?")
    questions[8] = question(8, named=True, **eighth)
    questions[13] = question(13, id=ODD_ID)
    trials |= changes or {}
    return make_run([trials.get(n, "PPP") for n in questions], questions=questions.values())


def a_run():
    return summarise(fourteen())


def a_comparison():
    """With `a_run` second. Question 8 is better since its pinned answer was corrected, and 12 is worse."""
    first = fourteen(
        {8: [attempt("fail", answer="Lisbon")] * 3, 12: "PPP"}, expected="Lisboa", prompt="Where?"
    )
    return compare_runs(first, fourteen())


def two_variants():
    return summarise(make_run(["PP", "PP"], ["PP", [MISREAD, GAVE_UP]]))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def tabs(browser):
    """Loading is most of a test's time, so each of the two main reports stays open in a tab of its own."""
    context = browser.new_context(offline=True)
    return {make: context.new_page() for make in (a_run, a_comparison, None)}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The file of the report that a function makes, written once."""

    @cache
    def write(make):
        write_report(make(), path := tmp_path_factory.mktemp("page") / "report.html")
        return path

    return write


@pytest.fixture
def show(tabs, written):
    """Opens a report, and fails the test on any script error, policy violation or request for more."""
    faults = []
    listeners = {
        "console": lambda message: faults.append(message.text),
        "pageerror": lambda error: faults.append(error),
        "request": lambda request: request.url.endswith("report.html") or faults.append(request.url),
    }
    for tab, (event, listener) in product(tabs.values(), listeners.items()):
        tab.on(event, listener)

    def open_report(make, address="", width=1100, anew=False):
        tab = tabs[make if make in tabs and not anew else None]
        url = written(make).as_uri()
        tab.set_viewport_size({"width": width, "height": 800})
        if tab.url.startswith(url) and not anew:
            tab.evaluate(START_OVER, address)
        else:
            tab.goto(url + address)
        return tab

    yield open_report
    for tab, (event, listener) in product(tabs.values(), listeners.items()):
        tab.remove_listener(event, listener)
    assert faults == []


def labels(page):
    return page.locator("#grid .label").all_inner_texts()


def text(page, selector):
    return words(page.inner_text(selector))


def press(page, selector):
    """Without the wait for a still frame that a real click makes."""
    page.locator(selector).first.dispatch_event("click")


def cell(label, trial, column=0):
    return f"#grid tr:has(.label:text-is('{label}')) .trials >> nth={column} >> .cell >> nth={trial - 1}"


def row(page, label):
    return text(page, f"#grid tr:has(.label:text-is('{label}'))")


def opened(page):
    """The question and the trial that the dialog is on."""
    page.wait_for_selector("dialog[open]")
    return text(page, "#detail-title").partition("Question ")[2], words(page.text_content(".chosen h4"))


def hash_of(page):
    return page.evaluate("location.hash")


def back_at_the_list(page):
    page.wait_for_url(lambda url: "#" not in url)
    page.wait_for_selector("main :focus")
    assert not page.is_visible("dialog")


def close(page):
    press(page, "#close")
    back_at_the_list(page)


def test_the_verdict_comes_first_with_the_interval_drawn(show):
    summary = gated()
    page = show(lambda: summary)
    assert text(page, "main").startswith("Fail The gate failed.")
    assert "false-alarm rate" in text(page, "header")
    track, interval = (page.locator(f".gauge .{part}").bounding_box() for part in ("track", "interval"))
    low = (interval["x"] - track["x"]) / track["width"]
    assert (low, low + interval["width"] / track["width"]) == pytest.approx(summary.interval, abs=0.005)


def test_filters_and_search(show):
    page = show(mixed)
    assert labels(page) == list("23546817")
    filters = {"stale": "5", "error": "4", "missing": "8", "unscorable": "6", "reused": "7", "": "23546817"}
    for name, expected in filters.items():
        press(page, f"#filters [value='{name}']")
        assert labels(page) == list(expected)
    page.select_option("#cause", label="server error")
    assert labels(page) == ["4"]
    page.select_option("#cause", "")
    for query, expected in [("IS VAGUE", "1"), ("list_trips", "5"), ('"city"', "235417"), ("zebra", "")]:
        page.fill("#search", query)
        assert labels(page) == list(expected)
    assert text(page, "#shown") == "No question matches."


def test_a_fix_leads_to_its_transcript(show):
    page = show(mixed)
    page.click("#fixes a:text('Question 2')")
    page.wait_for_selector("dialog[open]")
    assert "misread" in text(page, ".why")
    assert text(page, ".checks") == "✕ Failed answer It differs."
    press(page, "#next")
    press(page, "#next")
    assert 'The server now gives "Faro"' in text(page, "dialog")


def test_the_answer_is_highlighted_wherever_it_stands(show):
    data = {"😀": ["\u202e, {", 10**30, {}], "pad": "x" * 80, "city": "LISBON", "other": "Lisbonne"}
    calls = [exchange(text=json.dumps(data, ensure_ascii=False)), exchange(text="x " * 30_000 + "Lisbon")]
    page = show(lambda: summarise(make_run([attempt(exchanges=calls)])))
    press(page, ".question")
    assert page.locator("mark").all_inner_texts() == ["LISBON", "Lisbon"]
    indented = json.dumps(data, ensure_ascii=False, indent=2).replace("\u202e", "\\u202e")
    assert page.locator(".result").first.inner_text() == indented
    assert "The model saw 60,006 characters" in text(page, "dialog")


def test_by_keyboard_alone(show):
    page = show(lambda: summarise(make_run("PF FP")))
    for key in ["/", "Tab", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    assert "Question 2" in text(page, "#detail-title")
    assert text(page, "dialog h4") == "Trial 2 ✓ Passed"
    assert text(page, "dialog :focus") == "Close"
    page.keyboard.press("Escape")
    back_at_the_list(page)
    assert page.get_attribute("#grid :focus", "aria-label") == "Trial 2: passed"


def test_tools_sort(show):
    calls = [exchange("wordy", "x" * 900), exchange("broken", "no", is_error=True)]
    page = show(lambda: summarise(make_run([attempt(exchanges=calls)])))
    for column, first in [("Result tokens", "wordy"), ("Errors", "broken")]:
        press(page, f"#tools button:text('{column}')")
        assert text(page, "#tools tbody th") == first


def test_two_runs_side_by_side(show):
    page = show(spoilt)
    assert text(page, "h1") == "Worse The second is worse, and the difference is real."
    assert (text(page, "del"), text(page, "ins")) == ("Finds memos.", "Does things.")
    press(page, "#filters [value=worse]")
    assert len(labels(page)) == 6
    press(page, ".question")
    first, second = page.locator(".pane").all()
    assert first.bounding_box()["y"] == second.bounding_box()["y"]
    assert "Response Lisbon" in words(first.inner_text())
    assert "Response Porto" in words(second.inner_text())


def test_the_confusion_matrix(show):
    page = show(lambda: intents(skill=MARKUP))
    assert text(page, ".matrix tbody tr") == "delete_memo 1 2 · · 1/1 (100%) 1/3 (33.3%)"
    assert page.locator(".matrix .miss").all_inner_texts() == ["2", "1"]
    assert f"skill: {MARKUP}" in text(page, ".matrix")
    assert page.locator(".planted").count() == 0


@pytest.mark.parametrize("part", [lambda run: run, lambda run: run.comparisons[0]], ids=["run", "comparison"])
def test_markup_stays_text_and_fits_a_phone(show, part):
    page = show(lambda: part(everywhere(MARKUP + "\ud800" + "w" * 100)), width=360)
    assert MARKUP in text(page, "header")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for button in page.locator(".question").all():
        button.dispatch_event("click")
        assert MARKUP in text(page, ".prompt")
        assert page.locator(".planted").count() == 0
        assert page.locator("dialog").evaluate("each => each.scrollWidth") <= 360


def test_the_policy_forbids_every_other_script_and_request(browser):
    write_report(mixed(), path := Path("report.html").resolve())
    path.write_bytes(path.read_bytes().replace(b"<main>", b"<script>window.ran = 1</script><main>"))
    page = browser.new_page()
    page.goto(path.as_uri())
    assert page.evaluate("window.ran") is None
    assert page.evaluate("() => fetch('data:,x').then(() => 'sent', () => 'blocked')") == "blocked"
    page.close()


def test_light_and_dark(show):
    page = show(mixed)

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    press(page, "#theme")
    assert background() == light


def test_three_thousand_trials_are_stored_once_and_drawn_on_demand(show, written):
    trial = attempt(exchanges=[exchange(text="a long result " * 500)])

    def large():
        return summarise(make_run([[trial] * 10] * 300, questions=map(question, range(300))))

    page = show(large)
    assert written(large).stat().st_size < 1_500_000
    assert (len(labels(page)), page.locator(".result").count()) == (100, 0)
    press(page, "#more")
    assert text(page, "#shown") == "Showing 200 of 300"
    page.evaluate("location.hash = 'question-250'")
    assert opened(page)[0] == "250"
    press(page, "#next")
    close(page)
    assert text(page, "#grid :focus .label") == "251"
    page.fill("#search", "trip 299")
    assert labels(page) == ["299"]


@pytest.mark.parametrize(
    ("make", "failed", "got"),
    [
        (a_run, {"1", "2", "12", ODD_ID}, "got Porto"),
        (a_comparison, {"1", "2", "8", "12", ODD_ID}, "Second got Porto"),
    ],
)
def test_any_failed_trial_shows_under_failed(show, make, failed, got):
    page = show(make)
    press(page, "#filters [value=fail]")
    assert set(labels(page)) == failed
    assert got in row(page, 1)
    press(page, "#filters [value=error]")
    assert set(labels(page)) == {"1", "5"}
    press(page, ".question")
    assert opened(page)[1].endswith("1 ! Error")


def test_a_cause_leads_to_a_trial_with_that_cause(show):
    page = show(a_run)
    press(page, "#fixes li:has(.tag:text('gave up')) a")
    assert opened(page) == ("2", "Trial 3 ✕ Failed")
    close(page)
    assert "misread, gave up" in row(page, 2)
    page.select_option("#cause", "gave up")
    assert "got NOT_FOUND" in row(page, 2)
    press(page, ".question")
    assert opened(page) == ("2", "Trial 3 ✕ Failed")
    page = show(two_variants)
    press(page, "#fixes li:has(.tag:text('gave up')) a")
    assert opened(page) == ("2", "claude-test-2 Trial 2 ✕ Failed")


def test_the_two_calls_stand_side_by_side_where_there_is_room(show):
    page = show(lambda: parted(MARKUP), "#question-1")
    assert text(page, "#faults").startswith("At fault server 1, model 2")
    assert "<img class=planted" in text(page, "dialog .parting")
    assert not page.locator(".planted").count()
    for width, rows in ((1100, 1), (PHONE, 2)):
        page.set_viewport_size({"width": width, "height": 800})
        assert len({side.bounding_box()["y"] for side in page.locator("dialog .parting > div").all()}) == rows


def test_the_address_holds_the_trial_and_the_side(show):
    page = show(a_run)
    press(page, cell(6, 3))
    assert hash_of(page) == "#question-6&trial=3"
    page = show(a_comparison)
    press(page, cell(ODD_ID, 1))
    press(page, ".pane >> nth=1 >> .cell >> nth=1")
    elsewhere = show(a_comparison, hash_of(page), anew=True)
    assert opened(elsewhere) == (ODD_ID, "Second Trial 2 ✓ Passed")
    close(elsewhere)
    assert text(elsewhere, "#grid :focus .label") == ODD_ID


def test_a_link_holds_the_id_that_the_page_shows(show):
    page = show(a_run, "#question-2")
    assert opened(page)[0] == "2"
    close(page)
    press(page, "#fixes a:has-text('a/b')")
    assert opened(page) == (ODD_ID, "Trial 3 ✕ Failed")
    for address, absent in [
        ("question-15", "question “15”"),
        ("question-%", "question “%”"),
        ("question-2&trial=4", "trial 4 of question “2”"),
        ("question-2&side=Third", "side “Third”"),
    ]:
        page.evaluate("address => location.hash = address", address)
        page.wait_for_selector(f"[role=alert]:text-is('This report has no {absent}.')")
        assert not page.is_visible("dialog")
    press(page, ".question")
    assert not page.is_visible("[role=alert]")


def test_back_returns_to_the_list_as_it_was(show):
    page = show(a_run)
    page.fill("#search", "trip")
    page.locator(cell(14, 2)).focus()
    before = labels(page), page.evaluate("scrollY")
    assert before[1] > 0
    page.keyboard.press("Enter")
    press(page, ".pane .cell")
    page.go_back()
    back_at_the_list(page)
    assert (labels(page), page.evaluate("scrollY")) == before
    page.go_forward()
    assert opened(page) == ("14", "Trial 1 ✓ Passed")


def test_the_list_and_its_controls_agree_after_a_visit_elsewhere(show):
    page = show(a_run)
    press(page, "#filters [value=pass]")
    page.fill("#search", "ferry")
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#search"), labels(page)) == ("ferry", ["7"])
    assert text(page, "#filters [aria-pressed=true]").startswith("Passed")


def test_search_puts_questions_first_and_shows_each_match(show):
    page = show(a_run)
    page.fill("#search", "ferry")
    assert labels(page) == ["7", "2"]
    assert page.locator("#grid mark").all_inner_texts() == ["ferry", "ferry"]
    assert "No memo names a ferry." in row(page, 2)
    page.fill("#search", "dock NIGHT")
    assert labels(page) == ["7"]
    for query, found in [('"id": 70, "title": "Trip 7"', []), ('{ "id": 70, "title": "Trip 70"', ["4"])]:
        page.fill("#search", query)
        assert labels(page) == found
    press(page, ".question")
    assert opened(page) == ("4", "Trial 2 ✓ Passed")
    assert text(page, "dialog .match") == query
    match, result = (page.locator(f"dialog {part}").bounding_box() for part in (".match", ".result"))
    assert max(result["y"], 0) < match["y"] < min(result["y"] + result["height"], 800)


def test_each_run_shows_its_own_pinned_answer(show):
    page = show(a_comparison)
    assert "First expected Lisboa First got Lisbon Second expected Lisbon answer changed" in row(page, 8)
    assert "answer changed" not in row(page, 12)
    press(page, cell(8, 1))
    assert "First expected Lisboa Second expected Lisbon" in text(page, "dialog")
    assert "First asked Where? Second asked Where was trip 8?" in text(page, "dialog")


def test_flips_are_named_and_linked_on_the_first_screen(show):
    page = show(a_comparison, width=PHONE)
    assert text(page, ".flips .worse") == "Worse 1 Question 12 3/3 → 2/3 Where was trip 12?"
    assert (
        text(page, ".flips .better")
        == "Better 1 Question 8 0/3 → 3/3 answer changed reworded Where was trip 8?"
    )
    flips = page.locator(".flips").bounding_box()
    assert flips["y"] + flips["height"] < 660
    assert labels(page)[:2] == ["12", "8"]
    press(page, ".flips .worse a")
    assert opened(page) == ("12", "Second Trial 2 ✕ Failed")


def test_each_score_says_what_it_is(show):
    assert "87.2% of graded trials passed" in text(show(a_run), ".score")
    header = text(show(a_comparison), "header")
    assert "questions' mean pass rate, from 82.1% to 86.9%" in header
    assert "A run's own score counts each graded trial once" in header


def test_a_phone_shows_the_trial_that_was_tapped(show):
    page = show(a_comparison, width=PHONE)
    press(page, cell(12, 3, column=1))
    assert [words(each) for each in page.locator("dialog h4:visible").all_inner_texts()] == [
        "Second Trial 3 ✓ Passed"
    ]
    assert page.locator("dialog h4:visible").bounding_box()["y"] < 400
    press(page, ".pane .cell")
    assert text(page, "dialog h4:visible") == "First Trial 1 ✓ Passed"


def test_a_long_result_is_indented_and_a_reply_is_in_parts(show):
    page = show(a_run, "#question-4&trial=2")
    whole = json.dumps(json.loads(CUT_JSON), indent=2)
    shown = page.inner_text(".result")
    assert 20_000 < len(shown) < len(whole)
    assert whole.startswith(shown.rstrip())
    parts = ["Done.", "Summary\nI searched.", "Feedback\nToo wordy.", "Response\nLisbon"]
    assert page.locator(".said").all_inner_texts() == parts


def test_json_is_indented_among_other_lines_but_prose_is_not(show):
    data = {"note": "a, b: {c} " * 9}
    prose = "[1] Smith, J.: " + "trips, " * 20
    result = "\n".join([f"Found: {json.dumps(data)}", prose, json.dumps([data])])
    page = show(lambda: summarise(make_run([attempt(exchanges=[exchange(text=result)])])), "#question-1")
    wanted = [f"Found: {json.dumps(data, indent=2)}", prose, json.dumps([data], indent=2)]
    assert page.inner_text(".result") == "\n".join(wanted)


def test_a_trial_that_was_not_run_is_no_error(show):
    page = show(a_run, "#question-3")
    assert text(page, "#detail-title") == "· Not run Question 3"
    assert row(page, 3).startswith("· Not run")
    assert row(page, 5).startswith("! Error")


def test_closing_leaves_the_focus_on_the_question_last_shown(show):
    page = show(a_run)
    page.locator(cell(9, 1)).focus()
    page.keyboard.press("Enter")
    press(page, "#next")
    page.keyboard.press("Escape")
    back_at_the_list(page)
    assert text(page, "#grid :focus .label") == "10"


def test_a_click_outside_closes_the_dialog_but_a_drag_does_not(show):
    page = show(a_run, "#question-9")
    page.mouse.move(550, 760)
    page.mouse.down()
    page.mouse.move(5, 400)
    page.mouse.up()
    page.mouse.click(550, 760)
    assert page.is_visible("dialog")
    page.mouse.click(5, 400)
    back_at_the_list(page)


def against_a_baseline():
    old = make_baseline(make_run("P P P"))
    now = variant(
        server=Server(tools=(SEARCH.but(name="find"),)), verifications={2: Verification(status="broken")}
    )
    run = make_run("P F -", variants=[now], gate=Gate(baseline=old, confirm=1))
    again = TrialKey(1, 0, 0).confirming(1)
    run.graded[again] = MISREAD.but(key=again)
    return summarise(run)


def test_what_a_pull_request_broke_comes_first_and_leads_to_its_trials(show):
    page = show(against_a_baseline, width=PHONE)
    assert page.locator("#news dt").all_inner_texts() == ["Broken", "Lost", "Contract"]
    assert (labels(page)[:2], text(page, ".change .badge")) == (["2", "3"], "breaks callers")
    page.locator("#news a", has_text="Question 2").click()
    assert opened(page)[0] == "2"
    press(page, "dialog .cell.again")
    assert "asked again, not scored" in text(page, ".chosen h4")
