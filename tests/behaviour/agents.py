"""Scripted agents. Each is a generator that yields a call, is sent its result, and returns its response."""

import json
import re

from mcp_qa_eval.suite.files import find_files
from mcp_qa_eval.suite.reader import read_file
from tests.support.model_api import call


def cases_of(name):
    return {case.id: case for case in read_file(find_files([name])[0]).questions}


def acting(name, agents):
    """A stand-in's policy in which each case of a file is played by the agent given for its id."""
    by_prompt = {case.prompt: agents.get(id) for id, case in cases_of(name).items()}

    def policy(turn):
        agent = by_prompt[turn.prompt]()
        try:
            action = next(agent)
            for result in turn.results:
                text = re.sub(r"</?untrusted_data>", "", result.text)
                if result.name == "load_skill":
                    action = agent.send(text)
                else:
                    action = agent.send({"error": text} if result.is_error else json.loads(text))
        except StopIteration as done:
            return f"<response>{done.value}</response>"
        return action

    return policy


def doing(*calls, then="Done."):
    """An agent that makes these calls whatever comes back."""

    def agent():
        for each in calls:  # noqa: UP028 - a tuple can't be sent a result
            yield each
        return then

    return agent


def find_note(words):
    found = yield call("list_notes", query=words)
    return found["notes"][0]


def read_note(words):
    listed = yield from find_note(words)
    return (yield call("get_note", note_id=listed["id"]))
