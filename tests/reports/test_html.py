import json
import shutil
from pathlib import Path

import pytest

from mcp_qa_eval.analysis.summary import summarise
from mcp_qa_eval.reports.files import write_report
from tests.reports.examples import everywhere, gated, intents, mixed, spoilt, words
from tests.support.runs import attempt, exchange, make_run, question

pytestmark = pytest.mark.browser

MARKUP = "\"'></script></title><!--<img class=planted src=x onerror=alert(1)>{{7*7}}&lt;"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(offline=True)


@pytest.fixture
def show(tab):
    """Opens a report, and fails the test on any script error, policy violation or request for more."""
    faults = []
    listeners = {
        "console": lambda message: faults.append(message.text),
        "pageerror": lambda error: faults.append(error),
        "request": lambda request: request.url.endswith("report.html") or faults.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_report(report, width=1100):
        path = Path("report.html").resolve()
        write_report(report, path)
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(path.as_uri())
        return tab

    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


def labels(page):
    return page.locator("#grid .label").all_inner_texts()


def text(page, selector):
    return words(page.inner_text(selector))


def press(page, selector):
    """Without the wait for a still frame that a real click makes."""
    page.locator(selector).first.dispatch_event("click")


def test_the_verdict_comes_first_with_the_interval_drawn(show):
    summary = gated()
    page = show(summary)
    assert text(page, "main").startswith("Fail The gate failed.")
    assert "false-alarm rate" in text(page, "header")
    track, interval = (page.locator(f".gauge .{part}").bounding_box() for part in ("track", "interval"))
    low = (interval["x"] - track["x"]) / track["width"]
    assert (low, low + interval["width"] / track["width"]) == pytest.approx(summary.interval, abs=0.005)


def test_filters_and_search(show):
    page = show(mixed())
    assert labels(page) == list("23548617")
    for name, expected in [("stale", "5"), ("unscorable", "6"), ("reused", "7"), ("", "23548617")]:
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
    page = show(mixed())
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
    page = show(summarise(make_run([attempt(exchanges=calls)])))
    press(page, ".question")
    assert page.locator("mark").all_inner_texts() == ["LISBON", "Lisbon"]
    indented = json.dumps(data, ensure_ascii=False, indent=2).replace("\u202e", "\\u202e")
    assert page.locator(".result").first.inner_text() == indented
    assert "The model saw 60,006 characters" in text(page, "dialog")


def test_by_keyboard_alone(show):
    page = show(summarise(make_run("PF FP")))
    for key in ["/", "Tab", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    assert "Question 2" in text(page, "#detail-title")
    assert text(page, "dialog h4") == "Trial 2 ✓ Passed"
    assert text(page, "dialog :focus") == "Close"
    page.keyboard.press("Escape")
    assert page.get_attribute("#grid :focus", "aria-label") == "Trial 2: passed"


def test_tools_sort(show):
    calls = [exchange("wordy", "x" * 900), exchange("broken", "no", is_error=True)]
    page = show(summarise(make_run([attempt(exchanges=calls)])))
    for column, first in [("Result tokens", "wordy"), ("Errors", "broken")]:
        press(page, f"#tools button:text('{column}')")
        assert text(page, "#tools tbody th") == first


def test_two_runs_side_by_side(show):
    page = show(spoilt())
    assert text(page, "h1") == "Worse The second is worse, and the difference is real."
    assert (text(page, "del"), text(page, "ins")) == ("Finds memos.", "Does things.")
    press(page, "#filters [value=differs]")
    assert len(labels(page)) == 6
    press(page, ".question")
    first, second = page.locator(".pane").all()
    assert first.bounding_box()["y"] == second.bounding_box()["y"]
    assert "<response>Lisbon" in first.inner_text()
    assert "<response>Porto" in second.inner_text()


def test_the_confusion_matrix(show):
    page = show(intents(skill=MARKUP))
    assert text(page, ".matrix tbody tr") == "delete_memo 1 2 · · 1/1 (100%) 1/3 (33.3%)"
    assert page.locator(".matrix .miss").all_inner_texts() == ["2", "1"]
    assert f"skill: {MARKUP}" in text(page, ".matrix")
    assert page.locator(".planted").count() == 0


@pytest.mark.parametrize("part", [lambda run: run, lambda run: run.comparisons[0]], ids=["run", "comparison"])
def test_markup_stays_text_and_fits_a_phone(show, part):
    page = show(part(everywhere(MARKUP + "\ud800" + "w" * 100)), width=360)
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
    page = show(mixed())

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    press(page, "#theme")
    assert background() == light


def test_three_thousand_trials_are_stored_once_and_drawn_on_demand(show):
    trial = attempt(exchanges=[exchange(text="a long result " * 500)])
    page = show(summarise(make_run([[trial] * 10] * 300, questions=map(question, range(300)))))
    assert Path("report.html").stat().st_size < 1_500_000
    assert (len(labels(page)), page.locator(".result").count()) == (100, 0)
    press(page, "#more")
    assert text(page, "#shown") == "Showing 200 of 300"
    page.fill("#search", "trip 299")
    assert labels(page) == ["299"]
