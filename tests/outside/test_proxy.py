import json
import os
import shlex
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import anyio
import httpx
import psutil
import pytest

import mcp_qa_eval
from mcp_qa_eval.agents.proxy import open_proxy
from mcp_qa_eval.core.tools import Server, ToolResult
from tests.outside.programs import command
from tests.support.cli import cli
from tests.support.mcp_servers import Raw, RpcError, tool
from tests.support.scene import CONFIG, FILE, LOCK, case, failure, in_turn, statuses, trial

TOKEN = "t4rg3t-0wn-s3cr3t"


def kept():
    return json.loads(Path("kept.json").read_text())


def test_a_command_gets_the_task_and_the_proxy_and_is_graded_and_pinned(scene):
    body = """
        config = json.load(open(os.environ["EVAL_MCP_CONFIG"]))
        keep(stdin=sys.stdin.read(), folder=os.getcwd(), config=config, **os.environ)
        print("<summary>Looked.</summary>", city(), os.environ["EVAL_MCP_TOKEN"])
    """
    done, seen = scene.run(*command(body), "--pin"), kept()
    assert (done.status, done.json["agent"], done.json["model"]) == (0, "command", "unknown")
    assert (done.json["calls"], done.json["cost"]["dollars"], LOCK.exists()) == (1, None, True)
    assert (seen["folder"], seen["stdin"].splitlines()[-1]) == (str(Path.cwd()), "Which city has id 1")
    assert "<response>" in seen["stdin"]
    assert "Lagos" not in seen["stdin"]
    [entry] = seen["config"]["mcpServers"].values()
    headers = {"Authorization": f"Bearer {seen['EVAL_MCP_TOKEN']}"}
    assert entry == {"type": "http", "url": seen["EVAL_MCP_URL"], "headers": headers}
    assert seen["EVAL_MCP_TOKEN"] not in Path(done.json["log"]).read_text()
    assert (Path(seen["EVAL_MCP_CONFIG"]).exists(), scene.api.requests) == (False, [])


def test_names_descriptions_instructions_and_results_pass_as_they_are(scene):
    odd = tool("a.b/c", "x" * 30_000) | {
        "title": "Odd",
        "inputSchema": {"type": "object", "anyOf": [{"required": ["a"]}]},
        "outputSchema": {"type": "object"},
        "_meta": {"anthropic/alwaysLoad": True},
    }
    content = [
        {"type": "text", "text": "y" * 150_000},
        {"type": "resource_link", "uri": "n://1", "name": "n"},
    ]
    result = {
        "content": content,
        "structuredContent": {"n": 1, "none": None},
        "isError": False,
        "_meta": {"a": 1},
    }
    handlers = {"a.b/c": Raw(result), "fetch": RpcError(-32602, "No such id")}
    scene.server.reset([odd, tool("fetch")], handlers, instructions="Mind the gap.")
    body = """
        me = {"name": "a", "version": "1"}
        hello = rpc("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=me)
        keep(hello=hello, tools=rpc("tools/list")["tools"], result=call("a.b/c"), error=call("fetch"))
    """
    scene.run(*command(body))
    assert (kept()["hello"]["instructions"], kept()["tools"][0], kept()["result"]) == (
        "Mind the gap.",
        odd,
        result,
    )
    assert kept()["error"] == {"code": -32602, "message": "No such id"}


def test_the_toolboxes_rules_hold(scene):
    Path("d.yaml").write_text("fetch: Reworded.")
    scene.serve(in_turn(failure("HTTP 503"), "Lagos"))
    body = "keep(tools=rpc('tools/list')['tools'], write=call('delete_entry', name='x')); print(city())"
    done = scene.run(*command(body), "--describe", "d.yaml")
    assert (done.status, kept()["tools"][0]["description"], kept()["write"]["isError"]) == (
        0,
        "Reworded.",
        True,
    )
    assert [name for name, _ in scene.server.calls] == ["fetch", "fetch"]
    assert {t["name"]: (t["refused"], t["retries"]) for t in done.json["tools"]} == {
        "fetch": (0, 1),
        "delete_entry": (1, 0),
    }


def test_a_masked_result_leaves_nothing_in_its_structured_content(scene):
    data = {"email": "ada@example.com"}
    reading = tool("fetch") | {"outputSchema": {"type": "object"}}
    scene.serve(Raw(content=[{"type": "text", "text": json.dumps(data)}], structuredContent=data), [reading])
    scene.run(*command("keep(tools=rpc('tools/list'), result=call('fetch'))"), "--defence", "mask")
    assert "[email]" in kept()["result"]["content"][0]["text"]
    assert not any(word in json.dumps(kept()) for word in ("ada@", "outputSchema"))


def test_the_targets_credentials_reach_no_agent(scene):
    scene.serve(Raw(content=[{"type": "text", "text": TOKEN}], structuredContent={"a": TOKEN}), token=TOKEN)
    scene.configure(token="${STAGING}")
    CONFIG.write_text(CONFIG.read_text() + 'header = { X-Api-Key = "${THE_KEY}", Cookie = "a=${MINE}" }')
    os.environ["MINE"] = "CRUMBaaaa1111"
    os.environ.update(
        STAGING=TOKEN, THE_KEY="swordfish", COPY=f"Bearer {TOKEN}", MCP_CLIENT_SECRET="c1ient-5ecret"
    )
    os.environ.update(AGENTS_OWN_KEY="4g3nt5-0wn-k3y")
    done = scene.run(*command("keep(env=dict(os.environ), result=call('fetch'))"))
    assert done.status == 1, done.said
    assert not any(secret in json.dumps(kept()) for secret in (TOKEN, "swordfish", "c1ient-5ecret", "CRUMB"))
    assert {"AGENTS_OWN_KEY", "ANTHROPIC_API_KEY", "PATH"} <= kept()["env"].keys()


def test_an_outage_is_an_error_whatever_the_agent_answers_and_can_be_resumed(scene):
    scene.serve(failure("Upstream gave HTTP 503"))
    flags = command("call('fetch', id='1'); print('<response>Lagos</response>')")
    done = scene.run(*flags)
    assert (done.status, trial(done)["cause"]) == (3, "server_error")
    scene.serve("Lagos")
    assert "the agent" in scene.run("--resume", "last").said
    assert (
        "the agent, its version or its command"
        in scene.run(flags[0], f"{flags[1]} -x", "--resume", "last").said
    )
    assert scene.run(*flags, "--resume", "last").status == 0


@pytest.mark.parametrize(
    ("result", "answer", "expected"),
    [
        (failure("HTTP 503"), "Lagos", (3, "check what it calls")),
        ("Lagos", "NOT_FOUND", (3, "did not wait for the result of fetch")),
        ("Lagos", "Lagos", (0, "")),
    ],
)
def test_a_call_that_the_agent_leaves_behind_is_finished_and_recorded(scene, result, answer, expected):
    async def slow(id):
        Path("arrived").touch()
        while not Path("kept.json").exists() or psutil.pid_exists(kept()["pid"]):
            await anyio.sleep(0.02)
        await anyio.sleep(0.3)
        return result

    body = f"""
        import threading, time
        keep(pid=os.getpid())
        threading.Thread(target=city, daemon=True).start()
        while not os.path.exists("arrived"):
            time.sleep(0.01)
        print("<response>{answer}</response>")
    """
    scene.serve(lambda id: result if Path("arrived").exists() else slow(id))
    done = scene.run(*command(body))
    assert (done.status, done.json["calls"]) == (expected[0], 1)
    assert expected[1] in (trial(done)["reason"] or "")


def test_our_own_tools_answer_in_text(scene):
    scene.serve("Lagos", methods={"resources/list": lambda _: {"resources": [{"uri": "n://1", "name": "n"}]}})
    scene.run(*command("keep(result=call('list_resources'))"))
    assert "n://1" in kept()["result"]["content"][0]["text"]


def test_a_tool_list_that_no_client_takes_is_an_error(scene):
    scene.serve("Lagos", [tool("fetch") | {"outputSchema": {"type": "array"}}])
    done = scene.run(*command("rpc('tools/list'); print(city())"))
    assert (done.status, "tools[0].outputSchema" in trial(done)["reason"]) == (3, True)


def test_a_case_may_limit_the_steps(scene):
    body = "call('fetch', id='0'); call('fetch', id='0'); print(city())"
    scene.ask(case(max_steps=3), case(id="2", max_steps=4))
    done = scene.run(*command(body))
    assert (statuses(done), trial(done)["cause"]) == (["fail", "pass"], "step_limit")


def test_a_case_that_writes_gets_a_fresh_target():
    Path("q.yaml").write_text("cases: [{question: Add a note, writes: true, answer: '1'}]")
    body = """
        def notes():
            return len(json.loads(call("memo_list_memos", pageSize=100)["content"][0]["text"])["memos"])
        before = notes()
        call("memo_create_memo", body={"content": "Mine"})
        print(f"<response>{notes() - before}</response><summary>{before}</summary>")
    """
    flags = ("--target", "demo", "--no-docker", "--repeat", "2", "-j", "1", "--json")
    done = cli("run", "q.yaml", *command(body), *flags)
    run = mcp_qa_eval.load_run("last").run
    assert (done.json["passed"], len({graded.trial.summary for graded in run.trials()})) == (2, 1)


class Echo:
    server = Server()

    def __init__(self, name, everyone):
        self.name, self.everyone = name, everyone

    async def call(self, call):
        await self.everyone()
        return ToolResult(text=self.name)


@pytest.mark.anyio
async def test_32_trials_at_once_keep_their_calls_apart_and_nothing_else_gets_in():
    arrived, all_here, got = [], anyio.Event(), {}

    async def everyone():
        arrived.append(1)
        if len(arrived) == 32:
            all_here.set()
        await all_here.wait()

    async def post(url, token, name="t"):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
        return await http.post(url, json=message, headers={"Authorization": f"Bearer {token}".strip()})

    async def ask(n):
        got[n] = (await post(sessions[n].url, sessions[n].token, f"t{n}")).json()["result"]["content"][0][
            "text"
        ]

    async with open_proxy() as proxy, httpx.AsyncClient() as http:
        async with AsyncExitStack() as stack, anyio.create_task_group() as calls:
            sessions = [
                await stack.enter_async_context(proxy.session(Echo(str(n), everyone))) for n in range(32)
            ]
            for n in range(32):
                calls.start_soon(ask, n)
            refused = [(await post(sessions[0].url, token)).status_code for token in ("", "guess")]
        refused.append((await post(sessions[0].url, sessions[0].token)).status_code)
    assert (got, refused) == ({n: str(n) for n in range(32)}, [401] * 3)
    assert [[made.call.name for made in each.rounds[0]] for each in sessions] == [
        [f"t{n}"] for n in range(32)
    ]


@pytest.mark.parametrize(
    ("ending", "flags", "words"),
    [
        ("print(city()); sys.exit('Out of credit')", (), "failed with status 1. Its last lines:"),
        (
            "import time; print('Out of credit', flush=True); time.sleep(60)",
            ("--agent-timeout", "2"),
            "after 2 s",
        ),
    ],
)
def test_a_crash_or_a_time_out_is_an_error_and_ends_the_whole_tree(scene, ending, flags, words):
    body = f"""
        import subprocess
        keep(pids=[subprocess.Popen(["sleep", "60"], start_new_session=new).pid for new in (False, True)])
        {ending}
    """
    done = scene.run(*command(body), *flags)
    assert (done.status, trial(done)["cause"]) == (3, "agent_error")
    assert words in trial(done)["reason"]
    assert "Out of credit" in trial(done)["reason"]
    left = [psutil.Process(pid) for pid in kept()["pids"] if psutil.pid_exists(pid)]
    assert [each for each in psutil.wait_procs(left, timeout=0.5)[1] if each.status() != "zombie"] == []


def test_the_example_agent_from_python(scene):
    scene.say("<response>Lagos</response>")
    example = Path(__file__).parents[2] / "examples/agent.py"
    result = mcp_qa_eval.run(FILE, url=scene.url, agent_command=[sys.executable, example], model="my-model")
    assert (result.verdict, result.agent, result.model) == ("pass", "command", "my-model")
    assert scene.api.turns[0].model == "my-model"
    assert result.variants[0].variant.agent_command == shlex.join([sys.executable, str(example)])
