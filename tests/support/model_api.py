"""A loopback stand-in for the model APIs. It refuses what they refuse, and a plain function plays the model.

    def policy(turn):
        if not turn.results:
            return call("memo_list_memos", pageSize=5)       # or a list of calls
        return f"<response>{len(turn.results[-1].data['memos'])}</response>"

    with model_api(policy) as api:
        os.environ.update(api.environment)                   # or: --base-url api.url, with api.key
        ...
        api.requests[0].turn.prompt

A policy may be async. It may also return `say(text, *calls, stop="max_tokens")`, or a fault such as
`status(529)`. `api.fail(...)` queues faults for the next requests. The same server speaks Messages (direct,
Bedrock and Vertex), Responses and chat completions.
"""

import inspect
import json
import math
import time
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio
from starlette.requests import ClientDisconnect, Request

from tests.support.loopback import serve
from tests.support.model_api_clouds import Bedrock, Vertex
from tests.support.model_api_messages import Messages
from tests.support.model_api_openai import Chat, Responses
from tests.support.model_api_turns import (
    DROP,
    DROP_MIDWAY,
    ERROR_MIDWAY,
    HTML,
    KEY,
    SPEND_LIMIT,
    TORN_JSON,
    Call,
    Refusal,
    Say,
    Turn,
    call,
    say,
    status,
)

__all__ = [
    "DROP",
    "DROP_MIDWAY",
    "ERROR_MIDWAY",
    "HTML",
    "KEY",
    "SPEND_LIMIT",
    "TORN_JSON",
    "call",
    "model_api",
    "say",
    "status",
]


@dataclass
class Recorded:
    path: str
    headers: dict
    body: dict
    at: float
    port: int
    turn: Turn | None = None
    status: int | None = None
    usage: dict = field(default_factory=dict)


class ModelApi:
    """`key=None` takes any key. `models` lists the known ones. `delay` is seconds before a reply begins.

    `rate` is requests a second, from a bucket that holds `burst`. `context` is in tokens, of four characters.
    `streams=False` answers in plain JSON whatever was asked. `paths` lists the endings of the paths served.
    """

    def __init__(
        self,
        policy,
        *,
        key=None,
        models=None,
        delay=0,
        rate=None,
        burst=None,
        context=10**6,
        streams=True,
        paths=("",),
    ):
        self.policy, self.models, self.delay, self.context = policy, models, delay, context
        self.rate, self.burst, self.streams, self.paths = rate, burst or rate, streams, paths
        self.required_key, self.key = key, key or KEY
        self.url = None
        self.requests = []
        self.crashes = []
        self._faults = deque()
        self._allowance, self._refilled = self.burst, time.monotonic()
        self._formats = [Messages(), Bedrock(), Vertex(), Responses(), Chat()]

    @property
    def environment(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": self.key}

    @property
    def turns(self):
        return [request.turn for request in self.requests if request.status == 200]

    def fail(self, *faults):
        self._faults.extend(faults)

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        try:
            content = await request.body()
        except ClientDisconnect:
            return
        recorded = Recorded(scope["path"], dict(request.headers), {}, time.monotonic(), scope["client"][1])
        self.requests.append(recorded)
        served = recorded.path.endswith(self.paths)
        api = next((api for api in self._formats if served and api.serves(recorded.path)), None)
        try:
            if api is None:
                raise Refusal(404, "Not found")
            await self._answer(api, recorded, content, receive, send)
        except Refusal as refusal:
            recorded.status = refusal.status
            body = json.dumps((api or self._formats[0]).error(refusal)).encode()
            await _respond(send, refusal.status, "application/json", [body], refusal.headers)

    async def _answer(self, api, recorded, content, receive, send):
        recorded.body = _strict_json(content)
        api.authenticate(recorded, self.required_key)
        turn = recorded.turn = api.read(recorded)
        if self.models is not None and turn.model not in self.models:
            raise Refusal(404, f"model: {turn.model}")
        if len(content) // 4 > self.context:
            raise api.overflow(len(content) // 4, self.context)
        self._admit()
        action = self._faults.popleft() if self._faults else None
        finish_billing = api.begin_billing(recorded)
        if action is None:
            action = await self._play(turn, receive)
        if isinstance(action, Refusal):
            raise Refusal(action.status, action.message, action.code, action.headers)
        if self.delay:
            await anyio.sleep(self.delay)
        finish_billing()
        reply = api.write(recorded, action if isinstance(action, Say) else say("This reply is lost."))
        kind, chunks = "application/json", [json.dumps(reply).encode()]
        if self.streams and (events := api.stream(recorded, reply, broken=action is ERROR_MIDWAY)):
            kind, chunks = events
        elif action is ERROR_MIDWAY:
            chunks = [json.dumps(api.error(Refusal(529, "Overloaded"))).encode()]
        recorded.status = 200 if isinstance(action, Say) else 0
        await _deliver(send, action, kind, b"".join(chunks))

    async def _play(self, turn, receive):
        try:
            action = self.policy(turn)
            if inspect.isawaitable(action):
                action = await _unless_disconnected(action, receive)
        except Exception as error:
            self.crashes.append(error)
            raise Refusal(401, f"The stand-in's policy raised {error!r}") from error
        if isinstance(action, str | Call):
            action = [action]
        if isinstance(action, list | tuple):
            text = "".join(part for part in action if isinstance(part, str))
            return say(text, *(part for part in action if isinstance(part, Call)))
        return action

    def _admit(self):
        if not self.rate:
            return
        now = time.monotonic()
        self._allowance = min(self.burst, self._allowance + (now - self._refilled) * self.rate)
        self._refilled = now
        if self._allowance < 1:
            raise status(429, retry_after=math.ceil((1 - self._allowance) / self.rate))
        self._allowance -= 1


@contextmanager
def model_api(policy=lambda turn: "<response>ok</response>", **options):
    api = ModelApi(policy, **options)
    with serve(api, lifespan="off", interface="asgi3") as api.url:
        yield api
    if api.crashes:
        raise api.crashes[0]


def _strict_json(content):
    def refuse(constant):
        raise ValueError(constant)

    try:
        body = json.loads(content.decode(), parse_constant=refuse)
        if b"\\ud" in content.lower():
            json.dumps(body, ensure_ascii=False).encode()
    except ValueError as error:
        raise Refusal(400, f"The request body is not valid JSON: {error}") from error
    return body


async def _unless_disconnected(awaitable, receive):
    action = DROP

    async def watch():
        await receive()
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(watch)
        action = await awaitable
        group.cancel_scope.cancel()
    return action


async def _deliver(send, action, kind, body):
    if action is HTML:
        await _respond(send, 200, "text/html", [b"<html><h1>Please wait</h1></html>"])
    elif action is TORN_JSON:
        await _respond(send, 200, kind, [body[: len(body) // 2]])
    elif action in (DROP, DROP_MIDWAY):
        # An ASGI app has no way to hang up, so this reaches for uvicorn's socket.
        transport = send.__self__.transport
        if action is DROP_MIDWAY:
            await send(
                {"type": "http.response.start", "status": 200, "headers": [(b"content-type", kind.encode())]}
            )
            await send({"type": "http.response.body", "body": body[: len(body) // 2], "more_body": True})
        transport.close()
        while not send.__self__.disconnected:
            await anyio.sleep(0)
    else:
        await _respond(send, 200, kind, [body])


async def _respond(send, code, kind, chunks, headers=None):
    body = b"".join(chunks)
    headers = {"content-type": kind, "content-length": len(body), **(headers or {})}
    pairs = [(name.encode(), str(value).encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": code, "headers": pairs})
    await send({"type": "http.response.body", "body": body})
