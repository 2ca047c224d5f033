"""The habits of model APIs and of the gateways in front of them."""

import json
from contextlib import contextmanager

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse

from mcp_qa_eval.models import retries
from tests.support.loopback import serve
from tests.support.mcp_servers import tool
from tests.support.model_api import call, say
from tests.support.scene import case, statuses, trial

ANSWER = "<response>Lagos</response>"


def chat(content=ANSWER, usage=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": usage or {"prompt_tokens": 50, "completion_tokens": 10}}


def responses(usage=None):
    return {
        "output": [{"type": "message", "content": [{"type": "output_text", "text": ANSWER}]}],
        "usage": usage,
    }


FETCH = [{"id": "c1", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}]


def error(status, headers=None, /, **fields):
    return JSONResponse({"error": {"message": "No."} | fields}, status, headers)


@contextmanager
def provider(*replies):
    """Gives each reply once, and the last for good. One may be a function of the request and its body."""
    left, seen = list(replies), []

    async def app(scope, receive, send):
        request = Request(scope, receive)
        seen.append((request, body := json.loads(await request.body() or "null")))
        reply = left.pop(0) if len(left) > 1 else left[0]
        reply = reply(request, body) if not isinstance(reply, dict | JSONResponse) else reply
        await (JSONResponse(reply) if isinstance(reply, dict) else reply)(scope, receive, send)

    with serve(app, lifespan="off") as url:
        yield url, seen


@pytest.fixture
def waits(monkeypatch):
    """How long each retry would have waited."""
    asked, wait_after = [], retries._wait_after
    monkeypatch.setattr(retries, "_wait_after", lambda *args: asked.append(wait_after(*args)) or 0)
    return asked


@pytest.mark.parametrize(
    ("end", "reply"),
    [
        ("", chat(usage={"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 860})),
        (
            "",
            chat(
                usage={"prompt_tokens": 50, "completion_tokens": 810, "total_tokens": 860}
                | {"completion_tokens_details": {"reasoning_tokens": 800}}
            ),
        ),
        ("/responses", responses({"input_tokens": 50, "output_tokens": 10, "total_tokens": 860})),
    ],
)
def test_reasoning_is_billed_once_wherever_it_is_counted(scene, end, reply):
    scene.configure("[prices.any]\ninput = 0\noutput = 1000")
    scene.ask(case(), case(id="2"))
    with provider(reply) as (url, seen):
        ran = scene.run("-m", "any", "--base-url", f"{url}/v1{end}", "--budget", "0.5", "-j", "1")
    assert (ran.status, len(seen), ran.json["cost"]["dollars"]) == (3, 1, pytest.approx(0.81))


def test_a_call_that_could_not_be_parsed_is_billed(scene):
    scene.configure("[prices.any]\ninput = 0\noutput = 1000")
    reply = chat("")
    reply["choices"][0]["finish_reason"] = "malformed_function_call"
    with provider(reply) as (url, _):
        ran = scene.run("-m", "any", "--base-url", f"{url}/v1")
    assert (trial(ran)["cause"], ran.json["cost"]["dollars"]) == ("malformed_call", pytest.approx(0.01))


GEMINI = {
    "code": 429,
    "status": "RESOURCE_EXHAUSTED",
    "details": [{"@type": "RetryInfo", "retryDelay": "26s"}],
}
IN_FLIGHT = {"code": 402, "metadata": {"limit_source": "openrouter_in_flight_budget"}}


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (
            error(
                429, {"retry-after": "3"}, code="insufficient_quota", message="See /error-code#token-limit"
            ),
            3,
        ),
        (error(429, **GEMINI), 26),
        (JSONResponse([{"error": GEMINI}], 429), 26),
        (error(200, **GEMINI), 26),
        (error(429, message="Rate limit reached. Please try again in 7.5s."), 7.5),
        (error(429, message="Please try again in 2500ms."), 2.5),
        (error(429, message="Please retry after 12 seconds."), 12),
        (error(402, {"retry-after": "5"}, **IN_FLIGHT), 5),
        (error(200, {"retry-after": "5"}, **IN_FLIGHT), 5),
    ],
)
def test_it_waits_as_long_as_it_is_told_to(scene, waits, reply, seconds):
    with provider(reply, chat()) as (url, _):
        assert statuses(scene.run("-m", "any", "--base-url", f"{url}/v1")) == ["pass"]
    assert waits == [seconds]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (error(429, code="insufficient_quota"), "spend limit"),
        (error(402, {"retry-after": "5"}, metadata={"limit_source": "account"}), "spend limit"),
        (error(200, code=402), "spend limit"),
        (JSONResponse([{"error": {"code": 402}}]), "spend limit"),
        ({"choices": [{"error": {"code": 402, "message": "No."}, "finish_reason": "error"}]}, "spend limit"),
        (error(403, message="Key limit exceeded"), "refused the credentials"),
        (error(200, code=401), "refused the credentials"),
    ],
)
def test_it_stops_when_waiting_cannot_help(scene, waits, reply, said):
    scene.ask(case(), case(id="2"))
    with provider(reply) as (url, seen):
        ran = scene.run("-m", "any", "--base-url", f"{url}/v1", "-j", "1")
    assert (ran.status, len(seen), waits, said in ran.said) == (3, 1, [], True)


FLAGGED = {
    "message": "It requires moderation",
    "metadata": {"reasons": ["x"], "flagged_input": "credit balance"},
}


@pytest.mark.parametrize(
    "reply",
    [
        error(403, **FLAGGED),
        error(200, code=403, **FLAGGED),
        error(400, code="content_filter"),
        error(200, code="content_filter"),
        error(200, code="invalid_prompt", message="Your prompt was flagged"),
        error(400, message="Output blocked by content filtering policy"),
    ],
)
def test_a_flagged_input_costs_only_its_own_trial(scene, reply):
    scene.ask(*(case(id=str(number)) for number in range(5)))
    with provider(*[reply] * 4, chat()) as (url, seen):
        ran = scene.run("-m", "any", "--base-url", f"{url}/v1", "-j", "1")
    assert (ran.status, statuses(ran), len(seen)) == (3, ["error"] * 4 + ["pass"], 5)


def test_empty_reasoning_is_sent_back(scene):
    with provider(chat("", tool_calls=FETCH, reasoning_content="", reasoning=None), chat()) as (url, seen):
        scene.run("-m", "any", "--base-url", f"{url}/v1")
    sent_back = seen[1][1]["messages"][2]
    assert (sent_back["reasoning_content"], "reasoning" in sent_back) == ("", False)


@pytest.mark.parametrize(
    ("model", "version"),
    [
        ("us.anthropic.claude-opus-4-6-v1", "bedrock-2023-05-31"),
        ("anthropic.claude-haiku-4-5-20251001-v1:0", "bedrock-2023-05-31"),
        ("anthropic.claude-sonnet-4-20250514-v1:0", "bedrock-2023-05-31"),
        ("anthropic.claude-3-haiku-20240307-v1:0", "bedrock-2023-05-31"),
        ("us.anthropic.claude-opus-4-7", "2026-10-21"),
        ("global.anthropic.claude-sonnet-5-5", "2026-10-21"),
    ],
)
def test_bedrock_gets_the_version_that_the_model_takes(scene, monkeypatch, model, version):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", scene.api.key)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    assert statuses(scene.run("-m", f"bedrock:{model}", "--base-url", scene.api.url)) == ["pass"]
    assert {request.body["anthropic_version"] for request in scene.api.requests} == {version}


@pytest.mark.parametrize("slash", ["", "/"])
def test_an_address_of_responses_is_spoken_to_in_that_format(scene, monkeypatch, slash):
    monkeypatch.setenv("OPENAI_API_KEY", "azure-key-0123456789")
    with provider(responses()) as (url, seen):
        address = f"{url}/openai/responses{slash}?api-version=V"
        assert statuses(scene.run("-m", "prod", "--base-url", address)) == ["pass"]
    [(request, _)] = seen
    assert str(request.url) == f"{url}/openai/responses?api-version=V"
    assert request.headers["api-key"] == "azure-key-0123456789"


@pytest.mark.parametrize("model", ["openai:prod", "prod"])
@pytest.mark.parametrize(
    "refusal",
    [
        error(400, code="OperationNotSupported"),
        error(400, message="For tools with reasoning, use /v1/responses."),
    ],
)
def test_a_deployment_without_chat_falls_back_to_responses(scene, model, refusal):
    scene.ask(case(), case(id="2"))
    with provider(refusal, responses()) as (url, seen):
        assert statuses(scene.run("-m", model, "--base-url", f"{url}/openai/v1", "-j", "1")) == ["pass"] * 2
    assert [request.url.path.rpartition("/")[2] for request, _ in seen] == ["completions", *["responses"] * 2]


def ollama(length, calls, *, lists_models):
    """Keeps the system prompt and the newest messages that fit, at four characters a token."""

    def reply(request, body):
        if request.url.path == "/api/ps":
            return (
                {"models": [{"name": "any:latest", "context_length": length}]} if lists_models else error(404)
            )
        system, *kept = body["messages"]
        made = sum(message["role"] == "tool" for message in kept)
        while (tokens := len(json.dumps([body["tools"], system, kept])) // 4) > length and len(kept) > 1:
            kept.pop(0)
        usage = {"prompt_tokens": min(tokens, length), "completion_tokens": 9}
        answer = ANSWER if kept[0]["role"] == "user" else "<response>NOT_FOUND</response>"
        said = chat("", usage, tool_calls=FETCH) if made < calls else chat(answer, usage)
        return said | {"system_fingerprint": "fp_ollama"}

    return reply


@pytest.mark.parametrize("model", ["ollama:any", "any"])
@pytest.mark.parametrize(
    ("length", "tokens", "lists_models", "status"),
    [
        (4096, [1500] * 3, False, "error"),
        (4096, [9000], False, "error"),
        (4096, [100, 100, 3700], True, "error"),
        (4096, [1500] * 2, True, "pass"),
        (8192, [1500] * 3, False, "pass"),
    ],
)
def test_a_conversation_that_ollama_cut_is_an_error(scene, model, length, tokens, lists_models, status):
    results = iter("abc " * count for count in tokens)
    scene.serve(lambda: next(results))
    with provider(ollama(length, len(tokens), lists_models=lists_models)) as (url, _):
        ran = scene.run("-m", model, "--base-url", f"{url}/v1")
    assert (statuses(ran), "OLLAMA_CONTEXT_LENGTH" in ran.out) == ([status], status == "error")


@pytest.mark.parametrize(
    ("result", "read"), [("2026-03-05 1234.56\n" * 350, 3500), ("word " * 1000, 4096)], ids=["digits", "full"]
)
def test_a_wrong_answer_is_an_error_if_ollama_may_have_cut_it(scene, result, read):
    scene.serve(result)
    asks = chat("", {"prompt_tokens": 300}, tool_calls=FETCH)
    answers = chat("<response>Oslo</response>", {"prompt_tokens": read})
    with provider(asks, answers, {"models": [{"name": "any", "context_length": 4096}]}) as (url, _):
        ran = scene.run("-m", "ollama:any", "--base-url", f"{url}/v1")
    assert (statuses(ran), "OLLAMA_CONTEXT_LENGTH" in ran.out) == (["error"], True)


def test_the_judge_is_asked_for_no_reasoning(scene):
    scene.ask(case(checks=[{"judge": "It is polite."}]))
    scene.policy = lambda turn: ANSWER if turn.tools else "<reason>It is.</reason><verdict>pass</verdict>"
    assert statuses(scene.run("--judge", "claude-opus-5-5")) == ["pass"]
    assert "reasoning" not in scene.api.turns[-1].system


@pytest.mark.parametrize("who", ["model", "judge"])
def test_a_refusal_shows_its_category_and_explanation(scene, who):
    def reply(_, body):
        refused = {
            "stop_reason": "refusal",
            "stop_details": {"category": "cyber", "explanation": "Too sharp."},
        }
        refuses = "polite" in json.dumps(body) if who == "judge" else "tools" in body
        said = ANSWER if "tools" in body else "<verdict>pass</verdict>"
        message = {"content": [{"type": "text", "text": said}], "stop_reason": "end_turn"}
        return message | (refused if refuses else {})

    scene.ask(case(checks=[{"judge": "It is polite."}]))
    with provider(reply) as (url, _):
        flags = ["--judge", "claude-opus-5-5", "--base-url", url]
        outcomes = scene.run(*flags), scene.command("run", "q.yaml", *flags)
    assert [f"the {who} refused to answer (cyber: Too sharp.)" in each.said for each in outcomes] == [
        True
    ] * 2
    assert "Too sharp" in json.dumps(trial(outcomes[0]))


@pytest.mark.parametrize(
    ("model", "whole"), [("claude-sonnet-5-5", True), ("openai:gpt-5", False), ("ollama:q", False)]
)
def test_a_long_name_is_shortened_only_where_it_must_be(scene, model, whole):
    name = "a" * 100
    scene.server.reset([tool(name)], {name: "Lagos"})
    scene.policy = lambda turn: say(ANSWER) if turn.results else call(*turn.tools)
    assert statuses(scene.run("-m", model, "--base-url", scene.api.url + "/v1")) == ["pass"]
    assert (name in scene.api.turns[0].tools, scene.server.calls) == (whole, [(name, {})])


@pytest.mark.parametrize(
    ("length", "severity", "who"), [(100, "warning", "OpenAI's API"), (129, "error", "Anthropic's and")]
)
def test_lint_says_which_api_refuses_a_name(scene, length, severity, who):
    scene.server.reset([tool("a" * length)])
    [found] = (
        each for each in scene.command("lint", "--json").json["findings"] if each["rule"] == "rejected-name"
    )
    assert (found["severity"], found["message"].startswith(who)) == (severity, True)


@pytest.mark.parametrize("model", ["claude-sonnet-5-5", "anthropic:other", "openai:gpt-5", "ollama:q"])
def test_a_reference_is_spelt_out_for_a_gateway(scene, model):
    place = {"type": "object", "properties": {"city": {"type": "string"}}}
    schema = {"type": "object", "properties": {"at": {"$ref": "#/$defs/Place"}}, "$defs": {"Place": place}}
    scene.server.reset([tool("fetch") | {"inputSchema": schema}])
    scene.policy = lambda turn: ANSWER
    scene.run("-m", model, "--base-url", scene.api.url + "/v1")
    assert scene.api.turns[0].tools["fetch"].schema == {"type": "object", "properties": {"at": place}}
