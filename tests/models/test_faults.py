import traceback
from email.utils import formatdate
from time import time

import anyio
import pytest

from mcp_qa_eval.core.errors import ContextOverflowError, FatalModelError, ModelError
from mcp_qa_eval.models.faults import http_fault
from tests.models.talk import (
    BEDROCK,
    CLAUDE,
    EACH_FORMAT,
    EACH_PROVIDER,
    QUESTION,
    RESPONSES,
    ask,
    converse,
    opened,
    together,
)
from tests.support.model_api import (
    DROP,
    DROP_MIDWAY,
    ERROR_MIDWAY,
    HTML,
    KEY,
    SPEND_LIMIT,
    TORN_JSON,
    say,
    status,
)

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("google_sign_in")]

TRANSIENT = {str(code): status(code) for code in (408, 429, 500, 502, 503, 529)} | {
    "dropped": DROP,
    "dropped midway": DROP_MIDWAY,
    "error midway": ERROR_MIDWAY,
    "html": HTML,
    "torn": TORN_JSON,
}


@pytest.mark.parametrize(
    ("name", "max_tokens"), [*((name, 1000) for name in EACH_FORMAT), (CLAUDE, 64_000), (BEDROCK, 64_000)]
)
async def test_a_passing_fault_is_outlasted_six_times(stand_in, name, max_tokens):
    async with opened(name, max_tokens=max_tokens) as model:
        for label, fault in TRANSIENT.items():
            api = stand_in()
            api.fail(*[fault] * 6)
            assert ((await model.reply(QUESTION)).text, len(api.requests)) == ("ok", 7), label


@pytest.mark.parametrize("name", EACH_PROVIDER)
async def test_a_bad_key_stops_everything_and_is_not_shown(stand_in, name):
    api = stand_in(key="another-key")
    async with opened(name) as model:
        for _ in range(2):
            with pytest.raises(FatalModelError, match=r"refused the credentials \(HTTP 40[13]") as caught:
                await model.reply(QUESTION)
    assert len(api.requests) == 1
    assert KEY not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("name", EACH_FORMAT)
async def test_an_unknown_model_is_fatal(stand_in, name):
    stand_in(models=[])
    with pytest.raises(
        FatalModelError, match=f"{name} at http.* was not found .*404.*Check the model's name"
    ):
        await ask(name)


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        (CLAUDE, SPEND_LIMIT, "spend limit"),
        (CLAUDE, status(400, "Your credit balance is too low"), "spend limit"),
        (CLAUDE, status(402), "spend limit"),
        (RESPONSES, status(429, error_code="insufficient_quota"), "spend limit"),
        (BEDROCK, status(400, "The provided model identifier is invalid."), "was not found"),
        (CLAUDE, status(400, "tools.3.input_schema: invalid"), "tools.3.input_schema"),
    ],
)
async def test_what_every_request_would_meet_is_fatal_at_once(stand_in, name, fault, message):
    api = stand_in(lambda turn: fault)
    with pytest.raises(FatalModelError, match=message):
        await ask(name)
    assert len(api.requests) == 1


async def test_an_effort_that_the_model_lacks_is_fatal(stand_in):
    stand_in()
    with pytest.raises(FatalModelError, match="does not support the effort"):
        await ask("claude-haiku-4-5", effort="low")


async def test_a_fatal_fault_ends_the_requests_in_flight(stand_in):
    stand_in(lambda turn: SPEND_LIMIT if turn.prompt == "last" else anyio.sleep_forever())
    async with opened(CLAUDE) as model:
        errors = await together(*(converse(model, prompt) for prompt in ("a", "b", "last")))
    assert [type(error) for error in errors] == [FatalModelError] * 3
    assert len({str(error) for error in errors}) == 1


@pytest.mark.parametrize("fault", [status(500), status(400, "messages.0: blocked")])
async def test_one_doomed_question_spares_the_rest_but_three_in_a_row_do_not(stand_in, fault):
    stand_in(lambda turn: "ok" if turn.prompt == "fine" else fault)
    async with opened(CLAUDE) as model:
        prompts = ["a", "a", "a", "fine", "a", "b", "c", "fine"]
        outcomes = [type(*await together(converse(model, prompt))) for prompt in prompts]
    assert outcomes == [*[ModelError] * 3, list, *[ModelError] * 2, *[FatalModelError] * 2]


async def test_nothing_listening_names_the_address(stand_in):
    with pytest.raises(ModelError, match=r"127.0.0.1:9 kept failing \(the connection failed"):
        await ask(CLAUDE, base_url="http://127.0.0.1:9")


@pytest.mark.parametrize("name", [*EACH_FORMAT, BEDROCK])
async def test_overflow_is_no_outage(stand_in, name):
    stand_in(context=500)
    async with opened(name) as model:
        for letter in "abcd":
            with pytest.raises(ContextOverflowError):
                await converse(model, letter * 4000)
        assert (await model.reply(QUESTION)).text == "ok"


@pytest.mark.parametrize("ending", [say("So", stop="model_context_window_exceeded"), status(413)])
async def test_overflow_by_stop_reason_or_size(stand_in, ending):
    stand_in(lambda turn: ending)
    with pytest.raises(ContextOverflowError):
        await ask(CLAUDE)


async def test_a_rate_limited_api_answers_everyone(stand_in):
    api = stand_in(rate=40, burst=5)
    async with opened(CLAUDE) as model:
        outcomes = await together(*(converse(model, str(number)) for number in range(10)))
    assert [replies[0].text for replies in outcomes] == ["ok"] * 10
    assert len(api.turns) == 10


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "-1"}, 0),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": formatdate(time() + 10**6, usegmt=True)}, pytest.approx(10**6, rel=0.01)),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ],
)
def test_each_spelling_of_retry_after(headers, seconds):
    assert http_fault(429, "", headers).retry_after == seconds
