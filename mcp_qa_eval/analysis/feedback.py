"""What is worth reading in a model's feedback on the tools."""

import re
from collections.abc import Iterable

from mcp_qa_eval.core.text import words_of

_MOST_SENTENCES = 30
_SAME_REMARK = 0.6
"""The share of two sentences' words that both have."""

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\d\.)\s+|\n+")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
_CONTENT = re.compile(
    r"\b(?:nothing (?:\w+ ){0,3}(?:unclear|confusing|ambiguous|report|add|note)|none\W*\Z|n/a\W*\Z"
    r"|nothing\W*\Z|no (?:\w+ ){0,2}(?:issues?|problems?|complaints?|ambiguit\w+|confusion|feedback"
    r"|difficult\w+)"
    r"|clear(?:ly)?|fine|good|straightforward|easy|intuitive|self-explanatory"
    r"|as (?:expected|described|documented)|work(?:s|ed) well|well[ -]documented)(?!\w)",
    re.IGNORECASE,
)
_OBJECTION = re.compile(
    r"\b(?:but|however|though|although|except|yet|otherwise|apart|not|no|never|only|should|could|would|if|whether"
    r"|unclear|lacks?|missing|needs?|make|more|less|easy to (?:miss|overlook|confuse|misread))\b|n['’]t\b",
    re.IGNORECASE,
)


def complaints(feedback: str | None) -> list[str]:
    """Its sentences, without repeats and those that say that all was clear."""
    sentences = (
        _BULLET.sub("", each).strip() for each in _SENTENCE_END.split(feedback or "")[:_MOST_SENTENCES]
    )
    return distinct(each for each in sentences if not (_is_a_heading(each) or _is_content(each)))


def _is_a_heading(sentence: str) -> bool:
    return sentence.isascii() and " " not in sentence


def _is_content(sentence: str) -> bool:
    praise = " ".join(found[0] for found in _CONTENT.finditer(sentence))
    return bool(praise) and len(_OBJECTION.findall(sentence)) == len(_OBJECTION.findall(praise))


def distinct(sentences: Iterable[str]) -> list[str]:
    """The first of those that say the same in nearly the same words."""
    kept: dict[str, set[str]] = {}
    for sentence in sentences:
        words = set(words_of(sentence))
        if all(len(words & other) < _SAME_REMARK * len(words | other) for other in kept.values()):
            kept[sentence] = words
    return list(kept)
