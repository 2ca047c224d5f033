"""Agents that use no proof. With `slip`, each makes the mistake that its docstring names."""

import re
from functools import partial

import pytest

from tests.behaviour.agents import acting, cases_of
from tests.support.model_api import call


def every(tool, **arguments):
    memos, token = [], {}
    while True:
        page = yield call(tool, **arguments, **token)
        memos += page.get("memos", [])
        if not page.get("nextPageToken"):
            return memos
        token = {"pageToken": page["nextPageToken"]}


def about(words):
    [memo] = [m for m in (yield from every("memo_list_memos")) if words in m["content"].lower()]
    return memo


def comments(memo):
    return every("memo_list_memo_comments", memo=memo["name"])


def thread(words):
    return (yield from comments((yield from about(words))))


def found(pattern, *memos):
    match = re.search(pattern, "\n".join(memo["content"] for memo in memos))
    return match[1] if match else "NOT_FOUND"


def reactions(memo):
    return len(memo.get("reactions", []))


def shortcut(title, **more):
    me = yield call("auth_get_current_user")
    saved = yield call("shortcut_list_shortcuts", user=me["user"]["username"])
    [chosen] = [each for each in saved["shortcuts"] if each["title"] == title]
    return (yield from every("memo_list_memos", filter=chosen["filter"], **more))


def total_reactions(slip):
    """Counts the memos that have any."""
    memos = yield from every("memo_list_memos")
    return sum(bool(reactions(memo)) if slip else reactions(memo) for memo in memos)


def pinned_count(slip):
    """Counts them all."""
    return sum(bool(slip or memo.get("pinned")) for memo in (yield from every("memo_list_memos")))


def most_reacted_book(slip):
    """Keeps the pinned memos in."""
    memos = [memo for memo in (yield from every("memo_list_memos")) if slip or not memo.get("pinned")]
    return found(r"(?i)started[^*]*\*([^*]+)\*", max(memos, key=reactions))


def pinned_link_tag(slip):
    """Takes the other pinned memo."""
    pinned = yield from every("memo_list_memos", filter="pinned")
    return next(memo for memo in pinned if ("](http" in memo["content"]) != slip)["tags"][0]


def code_blocks(slip):
    """Counts the fences."""
    fences = [memo["content"].count("```") for memo in (yield from every("memo_list_memos"))]
    return sum(fences if slip else map(bool, fences))


def author_count(slip):
    """Counts each author once a memo."""
    authors = [memo["creator"] for memo in (yield from every("memo_list_memos"))]
    return len(authors if slip else set(authors))


def git_comments(slip):
    """Looks for comments in the list of memos, which leaves them out."""
    sheet = yield from about("#cheatsheet")
    listed = yield from every("memo_list_memos") if slip else comments(sheet)
    return sum(memo.get("parent") == sheet["name"] for memo in listed)


def movie_list_author(slip):
    """Gives the resource name."""
    creator = (yield from about("#movies"))["creator"]
    return creator if slip else creator.removeprefix("users/")


def northern_lights(slip):
    """Answers from general knowledge."""
    return "Norway" if slip else found(r"Northern Lights in (\w+)", (yield from about("#bucketlist")))


def signed_in_user(slip):
    """Gives the resource name."""
    return (yield call("auth_get_current_user"))["user"]["name" if slip else "username"]


def lost_aliases(slip):
    """Does not follow the link."""
    said = yield from thread("#cheatsheet")
    memos = said if slip else [(yield call("memo_get_memo", memo=found(r"memos/(\w+)", *said)))]
    return found(r"Hostname: (\w+)", *memos)


def winter_guesthouse(slip):
    """Does not read the replies."""
    said = yield from thread("#bucketlist")
    return found(r"guesthouse called (\w+)", *(said if slip else (yield from comments(said[0]))))


def cinema_programme(slip):
    """Gives kilobytes."""
    link = found(r"attachments/(\w+)", *(yield from thread("#watchlist")))
    return int((yield call("attachment_get_attachment", attachment=link))["size"]) // (1000 if slip else 1)


def largest_ticket_stub(slip):
    """Compares the sizes as the text that they come in."""
    link = found(r"memos/(\w+)", *(m for m in (yield from thread("#watchlist")) if "stubs" in m["content"]))
    files = (yield call("memo_list_memo_attachments", memo=link))["attachments"]
    return max(files, key=lambda file: (str if slip else int)(file["size"]))["filename"]


def talk_speaker(slip):
    """Does not follow the reference."""
    [memo] = [each for each in (yield from thread("#books")) if "talk" in each["content"]]
    if not slip:
        links = (yield call("memo_list_memo_relations", memo=memo["name"]))["relations"]
        [talk] = [link["relatedMemo"] for link in links if link["type"] == "REFERENCE"]
        memo = yield call("memo_get_memo", memo=talk["name"])
    return found(r"Speaker: ([^.]+)", memo)


def recommended_memo_reaction(slip):
    """Takes someone else's reaction."""
    replies = yield from comments((yield from thread("#welcome"))[0])
    left = (yield call("memo_list_memo_reactions", memo=found(r"memos/(\w+)", *replies)))["reactions"]
    return next(each for each in left if (each["creator"] == "users/alice") != slip)["reactionType"]


def warranty_workshop(slip):
    """Stops one level short."""
    files = yield call("attachment_list_attachments", filter="filename == 'warranty.pdf'")
    path = [(yield call("memo_get_memo", memo=files["attachments"][0]["memo"]))]
    while path[-1].get("parent"):
        path.append((yield call("memo_get_memo", memo=path[-1]["parent"])))
    return found(r"Workshop: ([^.]+)", path[-2 if slip else -1])


def loose_ends_place(slip):
    """Searches for the shortcut's title instead of running it."""
    search = every("memo_list_memos", filter="content.contains('Loose ends')")
    memos = yield from search if slip else shortcut("Loose ends")
    return memos[0]["location"]["placeholder"] if memos else "NOT_FOUND"


def catch_up_library(slip):
    """Does not read the comments."""
    memos = yield from shortcut("Catch up")
    return found(r"to the (\w+) library", *(memos if slip else (yield from comments(memos[0]))))


def longest_walk(slip):
    """Stops at the first page."""
    [log] = yield from shortcut("Habit", state="ARCHIVED")
    first_page = call("memo_list_memo_comments", memo=log["name"])
    days = (yield first_page)["memos"] if slip else (yield from comments(log))
    return max(int(found(r"(\d+) steps", day)) for day in days)


@pytest.mark.parametrize("file", ["memos_eval.xml", "memos_multihop.xml"])
@pytest.mark.parametrize(("slip", "faults"), [(False, {}), (True, {"answer": "fail"})])
def test_care_passes_each_question_and_its_mistake_fails_it(file, slip, faults, on_demo, play, run):
    play(acting(file, {id: partial(globals()[id.replace("-", "_")], slip) for id in cases_of(file)}))
    assert run(file, *on_demo, "--no-verify").faults == dict.fromkeys(cases_of(file), faults)
