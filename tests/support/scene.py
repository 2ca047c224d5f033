"""A server with one read, a file of questions about it, and a model that reads once and then answers."""

import json
from pathlib import Path

from tests.support.cli import cli
from tests.support.mcp_servers import Raw, tool
from tests.support.model_api import call

TOOLS = [tool("fetch", "Reads.", id="string"), tool("delete_entry", read_only=False, name="string")]
FILE, LOCK, CONFIG = Path("q.yaml"), Path("q.yaml.lock"), Path("mcp-qa-eval.toml")


def failure(text):
    return Raw(content=[{"type": "text", "text": text}], isError=True)


def in_turn(*results):
    """A handler that gives each result once, and then the last for good."""
    left = list(results)
    return lambda **_: left.pop(0) if len(left) > 1 else left[0]


def case(answer="Lagos", id="1", *, derive=None, **fields):
    proof = [{"call": "fetch", "as": "found", "arguments": {"id": id}}, {"derive": derive}]
    given = {"answer": answer, "proof": derive and proof} | fields
    return {"id": id, "question": f"Which city has id {id}"} | {
        k: v for k, v in given.items() if v is not None
    }


class Scene:
    def __init__(self, server, play):
        self.server, self.url = server, server.url
        self.serve("Lagos")
        self.ask(case())
        self.policy = self.looks_once
        self.api = play(lambda turn: self.policy(turn))

    def serve(self, result, tools=TOOLS, **options):
        self.server.reset(tools, {"fetch": result, "delete_entry": "Deleted."}, **options)

    def ask(self, *cases):
        FILE.write_text(json.dumps({"cases": cases}, indent=1, ensure_ascii=False), encoding="utf-8")
        self.answers = {each["question"]: str(each.get("answer")) for each in cases}

    def looks_once(self, turn):
        """It is right only if the result shows it the answer."""
        if not turn.results:
            return call("fetch", id=turn.prompt.split()[-1])
        answer = self.answers[turn.prompt]
        return f"<response>{answer if answer in turn.results[-1].text else 'NOT_FOUND'}</response>"

    def say(self, reply):
        """The model reads once, and then gives this reply."""
        self.policy = lambda turn: reply if turn.results else call("fetch", id=turn.prompt.split()[-1])

    def configure(self, top="", **table):
        keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in ({"url": self.url} | table).items())
        CONFIG.write_text(f'target = "mine"\n{top}\n[targets.mine]\n{keys}')

    def command(self, *words):
        return cli(*words, *([] if CONFIG.exists() else ["--url", self.url]))

    def run(self, *flags):
        return self.command("run", FILE, "--json", *flags)

    def verify(self, *flags):
        return self.command("verify", FILE, "--json", *flags)


def trial(outcome):
    return outcome.json["questions"][0]["trials"][0]


def statuses(outcome):
    return [question["status"] for question in outcome.json["questions"]]
