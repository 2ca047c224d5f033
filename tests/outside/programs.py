"""Small programs that play an outside agent. They use only the standard library, so they start at once."""

import os
import shlex
import sys
from pathlib import Path
from textwrap import dedent

PRELUDE = """
import json, os, sys
from urllib.request import Request, urlopen

def rpc(method, **params):
    headers = {
        "Authorization": f"Bearer {os.environ['EVAL_MCP_TOKEN']}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    reply = json.load(urlopen(Request(os.environ["EVAL_MCP_URL"], body, headers)))
    return reply.get("result") or reply["error"]

def call(name, /, **arguments):
    return rpc("tools/call", name=name, arguments=arguments)

def city(id="1"):
    return f"<response>{call('fetch', id=id)['content'][0]['text']}</response>"

def keep(**values):
    json.dump(values, open(os.environ["KEPT"], "w"))

def emit(**event):
    print(json.dumps(event))
"""

CLAUDE = """
if "--version" in sys.argv:
    sys.exit(print(os.environ.get("VERSION", "2.1.358"), "(Claude Code)"))
if "auth" in sys.argv:
    sys.exit(int(os.environ.get("SIGNED_OUT", 0)))
keep(args=sys.argv, stdin=json.load(sys.stdin), folder=os.listdir(), env=dict(os.environ))
emit(type="system", subtype="init", model="claude-chosen", mcp_servers=[{"status": "connected"}])

def finish(text, **more):
    usage = {"input_tokens": 10, "output_tokens": 2, "cache_read_input_tokens": 5}
    emit(type="result", result=text, usage=usage, total_cost_usd=0.25, **more)
"""

CODEX = """
if "--version" in sys.argv:
    sys.exit(print("codex-cli", os.environ.get("VERSION", "0.177.3")))
if "list" in sys.argv:
    sys.exit(print("Name      Command\\nodd name  true\\n\\nName  Url\\nsut   http://127.0.0.1:9"))
if "login" in sys.argv:
    sys.exit(int(os.environ.get("SIGNED_OUT", 0)))
keep(args=sys.argv, stdin=sys.stdin.read())

def finish(text):
    emit(type="item.completed", item={"type": "agent_message", "text": text})
    emit(type="turn.completed", usage={"input_tokens": 10, "cached_input_tokens": 4, "output_tokens": 2})
"""


def _write(name, *parts):
    os.environ["KEPT"] = str(Path("kept.json").absolute())
    (path := Path("bin", name).absolute()).parent.mkdir(exist_ok=True)
    path.write_text(f"#!{sys.executable} -IS\n" + "\n".join(map(dedent, (PRELUDE, *parts))))
    path.chmod(0o755)
    return path


def command(body="print(city())"):
    """The flags that make it the agent."""
    return "--agent-command", shlex.join([sys.executable, "-IS", str(_write("agent.py", body))])


def client(agent, body="rpc('tools/list'); finish(city())"):
    name, start = {"claude-code": ("claude", CLAUDE), "codex": ("codex", CODEX)}[agent]
    os.environ["PATH"] = f"{_write(name, start, body).parent}{os.pathsep}{os.environ['PATH']}"
    return "--agent", agent
