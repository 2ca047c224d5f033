"""What the model is told, and how its last reply is read."""

import re

# Short on purpose: the server's own descriptions are what is under test. It shows no template of the last
# reply, because a small model then fills that in at once, with calls that it never made.
SYSTEM_PROMPT = """\
Work in two phases.

Phase 1: call tools. If the task concerns the user's data, your first reply must be a tool call and \
nothing else. Keep calling until you have what you need.

Phase 2, only after that: write your steps in <summary> tags, what was unclear about each tool that you \
used in <feedback> tags, and the answer in <response> tags. The answer is a bare number, name or value, \
in the form that was asked for; or what you did, if the task was to do something; or NOT_FOUND."""


def system_for(system_prompt: str, instructions: str | None) -> str:
    if not instructions:
        return system_prompt
    return f"{system_prompt}\n\nThe server's instructions for its tools:\n{instructions}"


def tagged(tag: str, reply: str) -> str | None:
    """What stands in the last complete `<tag>`; a reply may well mention the tag before it uses it."""
    closings = list(re.finditer(f"</{tag}>", reply, re.IGNORECASE))
    if not closings:
        return None
    *before, inside = re.split(f"<{tag}>", reply[: closings[-1].start()], flags=re.IGNORECASE)
    return inside.strip() if before else None
