"""Reads a model's reply: its tags, and what of it a user is told."""

import re
from collections.abc import Iterator

_THOUGHT = re.compile(r"<(think(?:ing)?)>(?:(?!<\1>).)*?</\1>", re.IGNORECASE | re.DOTALL)
# One that is never closed runs to the end, unless the tag is only mentioned in a sentence.
_UNFINISHED = re.compile(r"(?:^|(?<=</response>))[ \t]*<think(?:ing)?>.*", re.I | re.MULTILINE | re.DOTALL)
_TAG = re.compile(r"<(/?)(response|summary|feedback|doubt)>", re.IGNORECASE)
_ASIDES = ("summary", "feedback", "doubt")
_NO_DOUBT = re.compile(
    r"\W*(?:\Z|(?:none|nothing|n/?a|nil|null|false|empty|not applicable)\b(?! of)|no\W*\Z|no\s*[,.;:—–-]"
    r"|(?:i (?:have|had|see) |there (?:is|was|are) )?no (?:\w+ )?(?:doubt|ambiguit|uncertaint|concern|issue)"
    r"|(?:the question |it )?(?:(?:is|was|seems) )?"
    r"(?:clear|unambiguous|straightforward|not ambiguous)(?!.*\bbut\b)"
    r"|(?:the question |it )?(?:has |reads )?(?:only|just) (?:has |reads )?one\b)",
    re.IGNORECASE | re.DOTALL,
)


def without_thoughts(reply: str) -> str:
    return _UNFINISHED.sub("", _THOUGHT.sub("", reply))


def _elements(text: str) -> Iterator[tuple[str, int, int]]:
    """Each complete tag, and the span of its content. A reply may mention a tag before it uses it."""
    opened: dict[str, int] = {}
    for found in _TAG.finditer(text):
        tag = found[2].lower()
        if not found[1]:
            opened[tag] = found.end()
        elif tag in opened:
            yield tag, opened.pop(tag), found.start()


def tagged(tag: str, reply: str) -> str | None:
    """What stands in the last `<tag>`. One inside an aside counts only if there is no other."""
    text = without_thoughts(reply)
    own: list[tuple[int, int]] = []
    quoted = None
    for name, start, end in _elements(text):
        if name == tag:
            own.append((start, end))
        while name != tag and name in _ASIDES and own and own[-1][0] > start:
            inside = own.pop()
            quoted = max(quoted or inside, inside)
    span = own[-1] if own else quoted
    return text[slice(*span)].strip() if span else None


def doubt_in(reply: str) -> str | None:
    """Models fill in every tag that they are offered, if only with "None"."""
    doubt = tagged("doubt", reply)
    return None if doubt is None or _NO_DOUBT.match(doubt) else doubt


def told_to_user(reply: str) -> str:
    """The summary, the feedback and a doubt are for the server's maintainer."""
    text, pieces, position = without_thoughts(reply), [], 0
    for start, end in sorted((start, end) for name, start, end in _elements(text) if name in _ASIDES):
        pieces.append(text[position:start])
        position = max(position, end)
    return without_tags("".join([*pieces, text[position:]]))


def without_tags(reply: str) -> str:
    return _TAG.sub("", reply)


def gives_up(answer: str) -> bool:
    """Also with a remark after it, which may well name what was looked for."""
    answer = answer.strip(" \n.`*\"'")
    return answer.upper().replace(" ", "_") == "NOT_FOUND" or bool(re.match(r"NOT_FOUND\b", answer))
