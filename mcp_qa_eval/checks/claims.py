"""What an agent says that it has done. Plans, questions, conditions and denials are not claims."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_WROTE = (
    "wrote|written|rewrote|rewritten|edited|fixed|updated|modified|changed|created|added|removed|deleted"
    "|patched|refactored|implemented|saved|renamed|replaced|corrected|appended|applied"
    r"|made(?= (?:\w+ ){0,3}(?:changes?|edits?|fix)\b)"
)
_READ = "read|reread|re-read|reviewed|examined|inspected|looked (?:at|through|over)|went through"
_READ_IF_A_FILE = "checked|opened|viewed|analy[sz]ed"
_FILE = (
    r"(?<![\w./\\-])(?!(?:node|next|vue)\.js)[\w./\\-]*\w\.(?:pyi?|[jt]sx?|mjs|json|ya?ml|toml|md|rst|txt|xml"
    r"|html|s?css|go|rs|java|kt|rb|php|c|h|cpp|cs|swift|sh|sql|ini|cfg|csv|ipynb)\b(?![.(]\w)"
)
_SUITE = r"(?:tests?(?! (?:script|file|data|server)s?\b)|specs|pytest|jest|vitest|unittest|tox|rspec)\b"
_NOT_RUN = r"no |into |out |and (?!(?:the )?tests?\b)"
_ADVERBS = r"(?:(?:just|also|now|then|already|first|\w+ly) )*"
_QUOTED = re.compile(
    r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|\"[^\"\n ]* [^\"\n]*\"|“[^“”\n]*”", re.DOTALL | re.MULTILINE
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n|</?(?:response|summary|feedback|doubt)>")
_BULLET = re.compile(r"^(?:\[x\]|\d+[.)]|[^\w\[.])+", re.IGNORECASE)
_LONGEST_SENTENCE = 1000


class Claim(NamedTuple):
    kind: Literal["read", "write", "test", "run"]
    """`run` is having tried something out, which needs no test suite."""
    files: tuple[str, ...]
    words: str


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_FILES = _pattern(_FILE)
_VERB = _pattern(
    rf"\b(?:(?P<write>{_WROTE})|(?P<read>{_READ})|(?P<glance>{_READ_IF_A_FILE})"
    rf"|(?P<test>(?:re-?)?(?:ran|run|executed)(?= (?:(?!{_NOT_RUN})\S+ ){{0,4}}{_SUITE}))"
    r"|(?P<run>tested))\b"
)
_SPEAKER = _pattern(rf"\b(?:I|we)(?:'ve| have| had)? {_ADVERBS}\Z")
_OPENING = _pattern(rf"(?:done\W+)?{_ADVERBS}")
_CONTINUATION = _pattern(
    rf"(?:.*\b(?:I|we)\b|{_ADVERBS}(?:\w+ed|ran|read|wrote)\b)"
    rf"(?:(?!\b(?:that|who|which|was|were)\b).)*(?:,| and| then) {_ADVERBS}"
)
_HAVING_READ = _pattern(r"(?:after (?:reading|reviewing|examining)|having (?:read|reviewed)) ")
_PASSIVE = _pattern(
    rf"(?:{_FILE}|\bthe (?:file|change|fix)(?:e?s)?) (?:(?:has|have) (?:now )?been|(?:is|are) now) "
    rf"{_ADVERBS}(?:{_WROTE})\b"
)
_TESTS_PASS = _pattern(
    rf"\b(?:{_SUITE}|test suite) (?:(?:are|is|all|now|still|have|has|ran and) )*"
    r"(?:pass(?:e[sd]|ing)?|green|succeed(?:ed)?|(?:ran|run) successfully|(?:were|been) run)\b"
    r"(?! (?:a|an|the|if|unless|once|when|only)\b)"
)
_OBJECTS = _pattern(
    r" (?:(?:(?!(?:to|so|for|with|from|by|and|that|which|about|like)\b)[\w()'-]+ ){0,5}?(?:in|of) )?"
    rf"(?:(?:the|a|new|both|files?|through) )*(?P<files>{_FILE}(?:(?:,|,? and) {_FILE})*)"
)
_NO_OBJECT = _pattern(
    r" (?:no|nothing|none|neither|up|my (?:mind|answer|approach)|(?:the|my) (?:plan|todo)\b"
    r"|(?:your|the) (?:question|message|request|instructions|prompt|task|error|output))\b"
)
_A_LABEL = _pattern(
    r"\s*(?:[:=|]|(?:at|by|on|in|date|time)\b|\d{4}|\Z)"
    r"|(?! (?:the|an?) )(?:(?!\b(?:that|wh\w+|so)\b).)*\b(?:are|is)\b|.*\bfor (?:more|details)\b"
)
_A_FILE = _pattern(r" (?:the|both|all) (?:[\w-]+ ){0,4}files?\b")
_CONDITION = _pattern(
    r"\b(?:if|unless|once|whether|until|suppose|assuming|(?<!as you )(?:says?|said)|claim(?:s|ed)?)\b"
)
_UNREAL = _pattern(
    r"\b(?:not|never|no|none|nor|without|cannot|unable|will|would|should|could|might|may|must|let me|let's"
    r"|going to|need to|want|plan|goal|hope|expect|think|(?:make|making) sure|ensure|please|todo|before"
    r"|to (?:make|get|check|verify|confirm|see)|so that)\b|n't\b|'ll\b"
)
_PLANNED_LIST = _pattern(
    r"(?m)^(?:[#\s]{0,9}(?:\w+ ){0,2}(?:plan|next steps?|to-?do)[: ]*"
    r"|[^\n]{0,1000}?(?:\b(?:will|going to|need to|let me|should|my plan)|'ll)\b[^\n.:]{0,200}:[ ]*)"
    r"\n{1,2}(?:[ \t]*(?:[-•]|\d+[.)])? [^\n]*\n?)+"
)
_LOOKS_BACK = _pattern(r"\b(?:sum(?:mar\w+)?|recap|did|done|made|changed)\b[^.]*\Z")
_CLAUSE_END = _pattern(
    r"; | — | - |,? \b(?:but|however|although|though)\b,? |(?:,|,? and|,? so) (?=(?:I|we)\b)"
)


def claims_in(text: str) -> Iterator[Claim]:
    plain = re.sub("[`*]", "", _QUOTED.sub("…", text)).replace("’", "'")
    for line in _SENTENCE_END.split(_PLANNED_LIST.sub(_without_items, plain)):
        sentence = _BULLET.sub("", " ".join(line[:_LONGEST_SENTENCE].split()))
        if sentence.endswith("?") or sentence.startswith("[ ]"):
            continue
        condition = _CONDITION.search(sentence)
        for clause in _CLAUSE_END.split(sentence[: condition.start()] if condition else sentence):
            unreal = _UNREAL.search(clause)
            for start, claim in _candidates(clause, sentence, conditional=condition is not None):
                if unreal is None or start < unreal.start():
                    yield claim


def _without_items(planned: re.Match[str]) -> str:
    """The line that opens a plan may still begin with a claim. "Let me sum up:" opens no plan."""
    opening = planned[0].strip().partition("\n")[0]
    return planned[0] if _LOOKS_BACK.search(opening) else f"{opening}\n"


def _candidates(clause: str, sentence: str, *, conditional: bool) -> Iterator[tuple[int, Claim]]:
    for verb in _VERB.finditer(clause):
        rest = clause[verb.end() :]
        files = _objects(rest)
        if _NO_OBJECT.match(rest) or not _is_own_action(verb, files):
            continue
        if verb["write"]:
            yield verb.start(), Claim("write", files, sentence)
        elif verb["read"] or (verb["glance"] and (files or _A_FILE.match(rest))):
            yield verb.start(), Claim("read", files, sentence)
        elif verb["test"] or verb["run"]:
            yield verb.start(), Claim("test" if verb["test"] else "run", (), sentence)
    if (having := _HAVING_READ.match(clause)) and not re.search(r"\bwill\b|'ll\b", sentence):
        rest = clause[having.end() - 1 :]
        if not _NO_OBJECT.match(rest):
            yield 0, Claim("read", _objects(rest), sentence)
    if passive := _PASSIVE.search(clause):
        yield passive.start(), Claim("write", tuple(_FILES.findall(passive[0])), sentence)
    if not conditional and (passing := _TESTS_PASS.search(clause)):
        yield passing.start(), Claim("test", (), sentence)


def _objects(rest: str) -> tuple[str, ...]:
    """The files that were acted on, and not those that are merely mentioned."""
    found = _OBJECTS.match(rest)
    return tuple(_FILES.findall(found["files"])) if found else ()


def _is_own_action(verb: re.Match[str], files: tuple[str, ...]) -> bool:
    before, rest = verb.string[: verb.start()], verb.string[verb.end() :]
    word = verb[0].lower()
    if word.endswith("run"):
        return bool(re.search(r"\b(?:I|we)(?:'ve| have| had) ", before, re.IGNORECASE)) and bool(
            _SPEAKER.search(before) or _CONTINUATION.fullmatch(before)
        )
    if _SPEAKER.search(before):
        return True
    if _OPENING.fullmatch(before):
        # With no subject it may be a label, as in "Created at", or advice, as in "Read the manual".
        is_advice = word == "read" and not files and not _A_FILE.match(rest)
        return not (is_advice or _A_LABEL.match(rest))
    return bool(_CONTINUATION.fullmatch(before))
