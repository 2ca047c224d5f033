"""The words in which tools report a failure or an empty result, and those that make a failure an outage."""

import re
from collections.abc import Iterator
from typing import Any

_WHOSE = (
    "API|HTTP|MCP|Tool|Server|Request|Network|Connection|Upstream|Internal|Unexpected|Fatal|Database"
    "|GraphQL|Query|Search|Fetch|Execution|Operation|Call"
)
_DECORATION = r"[\s*_❌⚠\ufe0f]{0,8}"
_OPENS_AS_ERROR = re.compile(
    rf"{_DECORATION}(?:"
    rf"(?i:(?:(?!last|latest)\w+ (?=API ))?(?:(?:{_WHOSE}) ){{0,2}}(?:error|exception))"
    r"(?: ?[(\[]?-?\d{3,5}[)\]]?)?\**:\**\s(?!\s*(?i:none|null|false|no|0)\W*$)"
    r"|Error (?:[45]\d\d\b|- |(?:executing|calling) tool\b)"
    r"|An (?:\w+ )?error occurred\b|Traceback \(most recent call last\))",
    re.MULTILINE,
)
# A ticket's title may read like these, too.
_MAY_OPEN_AS_ERROR = re.compile(
    rf"{_DECORATION}(?:[A-Z][\w.]{{0,60}}(?:Error|Exception): "
    r"|(?:Error (?!handling|logging|reporting|tracking)(?:\w+ing|while|from|in)|Failed to)\b.{0,200}(?::| -) "
    rf"|(?i:(?:(?:{_WHOSE}) ){{1,2}}failed)(?::| with| \())"
)
_ANOTHER_LOG_LINE = re.compile(
    r"\n[\d\[\] :.,/TZ+-]{0,40}(?:(?:ERROR|WARN(?:ING)?|INFO|DEBUG)\b|(?:error|warn(?:ing)?|info|debug)[:\]])"
)
_FIELD = re.compile(r"\n[ *-]{0,4}(\w[\w ]{0,24})\**:\**\s")
_FIELD_OF_AN_ERROR = re.compile(
    r"error|exception|status|code|message|detail|reason|cause|hint|suggestion|tip|note|information|url|uri"
    r"|path|method|request|response|body|headers|stack|trace|retry|timestamp|type",
    re.IGNORECASE,
)
_KEY_OF_AN_ERROR = re.compile(
    r"(?:is|error|http)?_?(?:error|status|code|status_?code|message|details?|description|type|title|reason)"
    r"|hint|suggestions?|retry_?after|(?:request|trace)_?id|documentation_url|locations|path|extensions",
    re.IGNORECASE,
)

# A bare number may be an id or a count, so a status needs a word that says what it is.
_STATUS = r"(?:5[0-2]\d|530|429)\b(?![.,]\d| (?:rows|items|results|records|is|was|must|exceeds)\b)"
_GAP = r"[\s:=\"'(\[]{1,4}"
_OUTAGES = (
    rf"\b(?:http\w{{0,12}}(?:/[\d.]+)?|upstream){_GAP}{_STATUS}",
    rf"\b(?:status(?:[ _]?code)?|code|\w{{0,30}}error|response|returned|got|received"
    rf"|(?:responded|failed)(?: with)?){_GAP}(?P<status>{_STATUS})",
    r"(?:\A\W{0,3}|: )(?P<opening>50[0234]|429)(?=\W*\Z|:| - | server error)",
    r"internal server error|server error for url|bad gateway|overloaded|temporary failure",
    r"(?:service|temporarily|upstream|backend|server|code =)[ _]?(?:is )?(?:currently )?unavailable",
    r"too many (?:requests|connections|clients)|throttl\w+|quota exceeded|resource[ _]?exhausted",
    r"(?<!x-)rate[ _-]?limit(?![_-](?:remaining|limit|reset|used))\w*(?: exceeded| reached)?",
    r"timed[ -]?out|deadline[ _]?exceeded|timeout (?:of \d+ ?m?s|after|exceeded)",
    r"\b(?:(?:request|connect|connection|gateway|read|operation) |\w{0,30})time-?out(?:error|exception)?\b"
    r"(?!\s*=|\"\s*:| must| should)",
    r"\bE(?:CONN(?:REFUSED|RESET|ABORTED)|TIMEDOUT|AI_AGAIN|NOTFOUND|(?:HOST|NET)UNREACH)\b",
    r"\bconnect(?:ion)?\w{0,8}error|refused (?:the )?connect|name or service not known|no such host",
    r"(?:could not|cannot|can't|failed to|unable to) connect|lost connection|server disconnected",
    r"connection (?:was )?(?:refused|reset|aborted|closed|terminated|lost|failed|error|attempts failed)",
    r"closed the connection|fetch failed|socket hang up|network is unreachable",
)
_SAYS_OUTAGE = re.compile("|".join(_OUTAGES), re.IGNORECASE)
# The names of fields and choices, which may well be "timeout" or "throttled".
_NAMES = re.compile(
    r"(?:KeyError:|attribute|field|column|property|parameter|argument|key):? ?['\"`]\w+['\"`]"
    r"|\b(?:one of|(?:valid|allowed|available|supported) \w+s(?: are)?:|input should be)[^\n.]*",
    re.IGNORECASE,
)
_MAY_PASS = re.compile(
    r"(?:internal|unknown|unexpected) error|something went wrong|try again|temporar|transient"
    r"|\bbusy\b|deadlock|database is locked|\A\W*(?:error(?: executing tool [\w.-]+)?\W*)?\Z",
    re.IGNORECASE,
)
_FOUND_NOTHING = re.compile(
    r"[\W_]*(?:(?:there (?:are|were|is) )?(?:no|0|zero) (?:[\w-]+ ){0,4}"
    r"(?:found|match\w*|results?|exist)(?![^\W_])"
    r"|(?:found|showing) (?:no|0|zero)\b|nothing (?:was )?(?:found|match\w*)\b"
    r"|(?:no (?:more )?\w+|none|empty|(?:\w+ ){0,3}\w+:)?\W*\Z)",  # The last is a heading alone.
    re.IGNORECASE,
)


def says_nothing_found(text: str) -> bool:
    return bool(_FOUND_NOTHING.match(text))


def opens_as_error(text: str) -> bool:
    """A log, or a record with an error for its title, does not."""
    if _ANOTHER_LOG_LINE.search(text):
        return False
    if _OPENS_AS_ERROR.match(text):
        return True
    return bool(_MAY_OPEN_AS_ERROR.match(text)) and all(map(_FIELD_OF_AN_ERROR.search, _FIELD.findall(text)))


def is_error_object(data: Any) -> bool:
    """It holds an error, and beside it only what describes one. A job whose `status` is "failed" is data."""
    if not isinstance(data, dict) or re.fullmatch(r"(?i)(?!error)[a-z_ ]+", str(data.get("status", ""))):
        return False
    rest = {key: value for key, value in data.items() if value is not None and value is not False}
    errors = rest.pop("errors", None)
    if errors and isinstance(errors, list):  # As in GraphQL and JSON:API.
        says_so = all(isinstance(each, dict) and _describes_an_error(each) for each in errors)
    else:
        error = rest.get("error")
        says_so = error is True or (isinstance(error, str | dict) and bool(error))
    return says_so and _describes_an_error(rest)


def _describes_an_error(fields: dict[str, Any]) -> bool:
    return all(map(_KEY_OF_AN_ERROR.fullmatch, fields))


def outage_signs(text: str) -> Iterator[str]:
    for found in _SAYS_OUTAGE.finditer(_NAMES.sub("", text)):
        yield found["status"] or found["opening"] or found[0]


def may_pass(text: str) -> bool:
    """No outage for sure, but worth another try."""
    return bool(_MAY_PASS.search(text))
