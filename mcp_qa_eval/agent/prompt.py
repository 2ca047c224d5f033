"""What the model is told, and how its last reply is read."""

import re

# Short on purpose: the server's own descriptions are what is under test.
SYSTEM_PROMPT = """\
Do the user's task with the tools that you have. When you are done, end with these three parts:

<summary>The steps that you took, and the tools that you used for each.</summary>
<feedback>What was unclear or awkward in the tools' names, descriptions, arguments or results. \
Name each tool that you mean.</feedback>
<response>The answer alone, in the form that was asked for: a bare number, name or value, with no \
sentence around it. If the task was to do something, what you did. If you can't find the answer, \
NOT_FOUND.</response>"""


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
