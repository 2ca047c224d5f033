"""Finds what an author left to be filled in, in a question or its answer."""

import re

from mcp_qa_eval.core.variables import VARIABLE

_CUES = (
    r"(?:depends|dynamic|var(?:y|ies)|placeholder|todo|tbd|fill|replace|insert|your|"
    r"expected|answer|actual|to\ be)"
)
_NOT_A_DATE = r"(?![YMDHS_-]++[>}])"
_VARIABLE = rf"(?<!\$)\{{\{{\s*+{_NOT_A_DATE}[^\W\d][\w .-]*+\}}\}}"
# Narrow on purpose: NOT_IMPLEMENTED, [], __init__ and a status named Todo are real answers.
_WHOLE_ANSWER = re.compile(
    rf"""
      (?: TODO(?:\s*[:(-].*|_[A-Z_]+)? | TBD\b.* | FIXME\b.* | XXX+ | \?{{2,}} | \.\.\. | …
        | _*(?:REPLACE|FILL|CHANGE)_?(?:ME|WITH|IN|THIS|AFTER|ONCE)(?:[_\s].*)?
        | _*(?:PLACEHOLDER|TO_BE_(?:FILLED|DETERMINED|VERIFIED)|(?:YOUR_[A-Z_]+|ANSWER|VALUE)_HERE
            |(?:YOUR|EXPECTED)_(?:ANSWER|VALUE|RESULT))(?:[_\s:].*)?
        | __(?:[A-Z]+_)*(?:VERIFY|FILL|REPLACE|TODO|TBD|PENDING|PLACEHOLDER)(?:_[A-Z]+)*__ )
    | (?i: (?:\[|<|\(|\{{+)\s*{_CUES}(?![a-z,])[^"]*(?:\]|>|\)|\}})
        | [\[<(][^"\[\]<>()]*\b(?:depends\ on|will\ vary|varies|goes\ here)\b[^"]*[\]>)]
        | (?:(?:the\ |this\ )?(?:answer|result|value)s?\ |it\ |(?:variable|dynamic|varies)\W+)?
          (?:depends\ on|(?:will|may)\ (?:vary|depend)|var(?:y|ies)\ (?:by|with|per|based|depending))\b.*
        | to\ be\ (?:determined|filled|verified)\b.* )
    """,
    re.VERBOSE | re.DOTALL,
)
# These may stand anywhere in a text. <div>, List<USER_ID>, ${USER_ID} and <YYYY_MM_DD> are none.
_BLANK = re.compile(
    rf"""(?<![A-Za-z0-9$])
    (?: <{_NOT_A_DATE}(?:[A-Z][A-Z0-9]*+(?:_[A-Z0-9]++)++|ID|NAME)>
      | (?i: <[a-z]++[_\ -]id> | [<\[](?:your|insert)[_\ -][\w\ -]++[>\]] )
      | [\[{{](?:[A-Z]++_)++(?:ID|NAME)[\]}}]
      | \b_*+(?:YOUR_[A-Z_]+_HERE|REPLACE_(?:ME|WITH_\w+)|FILL_IN_\w*)\b )
    (?!\W{{1,2}}(?:tags?|elements?|format)\b)""",
    re.VERBOSE,
)
# From these words to the end of the sentence, brackets show how to answer.
_ANSWER_FORMAT = re.compile(
    r"""\b(?: (?:answer|reply|respond|formatted|(?:give|return|write)\ (?:it|them))\b[^.?!\n]{0,40}?\bas\b
            | (?:answer|reply|respond)\ (?:with|in|like|using)[\s:"'`]++(?=[<\[{])
            | (?:in|use|using|with)\ th(?:e|is)\ (?:\w+\ )?form(?:at)?\b(?!\ of\b)
            | format: )
        \s*+ (?:[^.?!\n]|\.\S){0,200}+ (?!\?)""",
    re.VERBOSE | re.IGNORECASE,
)


def in_answer(answer: str) -> str | None:
    """Not a `{{NAME}}`, which a target may fill."""
    text = VARIABLE.sub("x", answer)
    if is_only_variables(answer):
        return answer if variables_in(text) else None
    if len(text) < 1000 and _WHOLE_ANSWER.fullmatch(text):
        return answer
    return found[0] if (found := _BLANK.search(text)) else None


def in_question(question: str) -> str | None:
    """Not a `{{NAME}}`, which a target may fill."""
    if found := _BLANK.search(VARIABLE.sub("x", _without_formats(question))):
        return found[0]
    return next((each for each in variables_in_question(question) if not VARIABLE.fullmatch(each)), None)


def _without_formats(question: str) -> str:
    return _ANSWER_FORMAT.sub("", question.replace("\xa0", " "))


def variables_in_question(question: str) -> list[str]:
    if "{{" not in question:
        return []
    # A server's own templates hold variables too, so one in backticks is meant as written.
    return variables_in(re.sub("`[^`]+`", "", _without_formats(question)))


def variables_in(text: str) -> list[str]:
    return re.findall(_VARIABLE, text)


def is_only_variables(answer: str) -> bool:
    return re.fullmatch(rf"(?:{_VARIABLE}[\s,;:/|-]*+)+", answer) is not None
