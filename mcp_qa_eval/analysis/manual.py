"""What a tool's description and schema told the model. English only."""

import re

from mcp_qa_eval.analysis.wording import EVERYTHING, stems
from mcp_qa_eval.core.arguments import role_of, text_of
from mcp_qa_eval.core.text import words_of
from mcp_qa_eval.core.tools import Server

_LONGEST = 2000
_LISTS = frozenset({"list", "search", "find", "query"})
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n+")
_LEFT_OUT = r"\b(?:omit\w*|empty|left out|leave out|without|with no|unset)\b"
_ALL = r"\b(?:all|any|every\w*|whole|entire|complete|full|both|includ\w+|covers?)\b"
_OF_A_DEFAULT = re.compile(rf"{_LEFT_OUT}|\b(?:defaults?|unless)\b", re.IGNORECASE)
_ALL_BY_DEFAULT = re.compile(
    rf"{_LEFT_OUT}.*{_ALL}|defaults?:? (?:\w+ ){{0,2}}{_ALL}|{_ALL}[^,]{{0,40}}(?:omitted|default|unless)",
    re.IGNORECASE,
)
_OF_DAYS = re.compile(r"\b(?:last|next|past) \d+ days", re.IGNORECASE)
_BUT = re.compile(r"\b(?:but|except|only|other than|left out unless|exclud\w+|hidden)\b", re.IGNORECASE)
_WIDENS = re.compile(r"\b(?:include|also|too|left out|leave out|all|recursive)\b", re.IGNORECASE)
_EXCLUSIVE = re.compile(r"\b(?:exclusive|excluded|not includ\w+|strictly|(?<!or )before)\b", re.IGNORECASE)
_INCLUSIVE = re.compile(r"\b(?:inclu\w+|on or|at or|up to|through)\b", re.IGNORECASE)
_AN_ID = re.compile(r"\b(?:id|slug|login|username|code|project key)\b", re.IGNORECASE)
_EVERY_WORD = re.compile(r"(?:every|each|all) (?:\w+ )?(?:word|term)|must all|\bexact", re.IGNORECASE)
_DEFINES = re.compile(r"\b(?:is|are|means?|includes?|excludes?|counts?|covers?|shown)\s", re.IGNORECASE)


def listed_by(tool: str) -> set[str] | None:
    """What a tool lists or searches, by its name. None if it does neither."""
    words = set(words_of(tool))
    return stems(" ".join(words - _LISTS)) if words & _LISTS else None


class Manual:
    def __init__(self, server: Server, tool: str) -> None:
        listed = server.tool(tool)
        self._server, self._tool = server, tool
        self.description = listed.description[:_LONGEST] if listed else ""
        self.sentences = _SENTENCE_END.split(self.description)
        self.arguments = server.arguments_of(tool)

    def on(self, name: str) -> str:
        """The argument's description, and those sentences of the tool's that name it."""
        named = (each for each in self.sentences if re.search(rf"\b{re.escape(name)}\b", each))
        return "\n".join([str(self.arguments.get(name, {}).get("description", ""))[:_LONGEST], *named])

    def explains(self, name: str) -> bool:
        return len(words_of(self.on(name))) > 2

    def choices(self, name: str) -> list[str]:
        listed = self.arguments.get(name, {}).get("enum")
        return list(map(text_of, listed)) if isinstance(listed, list) else []

    def lists_values(self, name: str) -> bool:
        return self.on(name).count(",") > 2

    def sources_of(self, name: str) -> list[str]:
        """The tools that give its values: those that it names, or `find_users` for `user_id`."""
        if named := self._server.named_in(str(self.arguments.get(name, {}).get("description", ""))):
            return named
        *thing, last = words_of(name) or [""]
        listers = (tool.name for tool in self._server.tools if tool.name != self._tool and last == "id")
        return [each for each in listers if listed_by(each) == stems(" ".join(thing)) != set()]

    def takes_an_id(self, name: str) -> bool:
        is_named_so = name != "key" and not {"id", "ids", "key", "sku", "uuid"}.isdisjoint(words_of(name))
        is_said = _AN_ID.search(self.on(name)) or self.sources_of(name)
        return bool(is_named_so or is_said or "pattern" in self.arguments.get(name, {}))

    @property
    def has_pages(self) -> bool:
        return any(role_of(name) == "page" for name in self.arguments)

    def matches_every_word(self, name: str) -> bool:
        return bool(_EVERY_WORD.search(f"{self.description} {self.on(name)}"))

    def default_of(self, name: str) -> object:
        """None unless it narrows the result."""
        default = self.arguments.get(name, {}).get("default")
        return default if default and default not in EVERYTHING else None

    def tells_the_default(self, name: str) -> bool:
        """It says that leaving the argument out narrows the result."""
        # What `namespace` promises holds for `all_namespaces` too.
        texts = (self.on(each) for each in self.arguments if each == name or f"{each}s" in words_of(name))
        said = [each for text in texts for each in _SENTENCE_END.split(text) if _OF_A_DEFAULT.search(each)]
        said += (each for each in self.sentences if _OF_A_DEFAULT.search(each) and _OF_DAYS.search(each))
        if any(_ALL_BY_DEFAULT.search(each) and not _BUT.search(each) for each in said):
            return False
        says_all = re.search(r"\b(?:all|every)\b", self.sentences[0])
        if self.arguments.get(name, {}).get("type") not in ("boolean", "array"):
            return bool(said or (self.default_of(name) and not says_all))
        if says_all:
            return bool(_WIDENS.search(self.on(name)))
        return self.explains(name) or "include" in words_of(name)

    def promises_all(self, name: str, value: str) -> bool:
        """Such as "unpaid gives every invoice with a balance"."""
        after = re.findall(rf"\b{re.escape(value)}\b((?:[ (:=]+(?!or\b|and\b)\w+){{1,4}})", self.on(name))
        return any(re.search(_ALL, each) for each in after)

    def includes_bound(self, name: str) -> bool | None:
        said = self.on(name)
        return False if _EXCLUSIVE.search(said) else True if _INCLUSIVE.search(said) else None

    def claim_about(self, prompt: str) -> str | None:
        """What it says, past its summary, that a result means. In some of the question's own words."""
        later = re.split(rf"{_SENTENCE_END.pattern}| \(", self.description)[1:]
        return next((each for each in later if _DEFINES.search(each) and stems(each) & stems(prompt)), None)
