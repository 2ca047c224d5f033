"""The right answer, in another form than the pinned one."""

import re

from mcp_qa_eval.analysis.causes.endings import ASK_FOR_TAGS
from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.checks.loose import MONTHS, with_iso_dates
from mcp_qa_eval.core.spans import answer_spans, distinctive_span
from mcp_qa_eval.core.text import folded, words_of
from mcp_qa_eval.proofs.rows import quantities

_LEADS_TO_AN_ANSWER = re.compile(r"(?:\A|\banswer(?: is:?|:)|<response>)[\s*`\"']*\Z", re.IGNORECASE)
_ENDS_AN_ANSWER = re.compile(r"[ *`\"']*(?:[.!]?\s*\Z|[.!]\s|\n)")
_HEDGE = re.compile(r"\b(?:not|cannot|unable|either|or|maybe|whether)\b|n['’]t\b|\?", re.IGNORECASE)
_GLOSS = re.compile(r"\Athe | \([^()]*\)\.?\Z")
_SCALE = re.compile(r"[\d ](?:k|bn|hundred|thousand|[mb]illion)\Z")
_TWELVE_HOURS = re.compile(r"\b(\d\d?)(:\d\d)? ?([ap])\.?m\b\.?")
_SHORT_MONTHS = [name[:3] for name in MONTHS]
_A_MONTH = rf"({'|'.join(_SHORT_MONTHS)})[a-z]*\.?"
_DAY_AND_MONTH = re.compile(rf"\b(?:(\d\d?)(?:st|nd|rd|th)? {_A_MONTH}|{_A_MONTH} (\d\d?)(?:st|nd|rd|th)?\b)")
_YEAR = re.compile(r"\b((?:19|20)\d\d)\b-?")
_FIGURE = re.compile(r"v?(\d\d?:\d\d(?::(?!00)\d\d)?|\d+(?:\.\d+){2,}\S*|\d\d?-\d\d?)(?::00)?")
_SEPARATOR = re.compile(r"(?<=[a-z])[_-](?=[a-z])")
_MONTH = re.compile(r"(\d{4})-(0[1-9]|1[0-2])")
_SENTENCE = re.compile(r"\b(?:is|are|was|were|has|have|had)\b|\.\s*\Z", re.IGNORECASE)
_QUALIFIER = re.compile(r"\b(?:and|but|than|over|under|least|most|about|no)\b|[<>~+]", re.IGNORECASE)
_OUT_OF = re.compile(r"\A(?: ?/ ?| (?:out )?of )\d+\b(?!/)")
_REMARK = re.compile(r"\([^()]*\)")
_UNIT = re.compile(r"[\d ](ms|s|sec|seconds?|min|minutes?|h|hours?|days?|cents?|k?m|k?g|[kmg]i?b|bytes)\Z")
_FACTORS = (24, 60, 100, 1000, 1024, 3600, 1000**2, 1024**2)


def wrong_format(evidence: Evidence) -> Blame | None:
    is_near = any(verdict.near_miss for verdict in evidence.failed)
    if is_near or any(
        test(evidence) for test in (_has_the_same_figures, _is_respelt, _is_only_glossed, _is_a_short_name)
    ):
        return Blame(
            cause="format",
            at_fault="question",
            reason=f"{evidence.answered}, which differs from “{evidence.expected}” only in form.",
            fix="State the answer's format in the question"
            + (', or give it match="loose".' if is_near else "."),
        )
    if evidence.trial.ending == "finished" and evidence.trial.answer is None and _stated(evidence):
        return Blame(
            cause="format",
            at_fault="model",
            reason=f"The reply gives the right answer, but in no <response> tag: {evidence.quoted_reply}",
            fix=ASK_FOR_TAGS,
        )
    if _has_more_words(evidence):
        return Blame(
            cause="format",
            at_fault="model" if _is_a_sentence(evidence.given) else "question",
            reason=f"{evidence.answered}, which is “{evidence.expected}” with more words.",
            fix='Ask for the value alone in the question, or give it match="contains".',
        )
    return None


def _has_the_same_figures(evidence: Evidence) -> bool:
    """A number with a unit on one side alone, or a month in two spellings."""
    texts = [with_iso_dates(folded(text)) for text in (evidence.expected, evidence.given)]
    if evidence.amounts:
        has_unit = [text[-1].isalpha() for text in texts]
        is_scaled = any(_SCALE.search(text) for text in texts)
        small, large = sorted(evidence.amounts)
        if (unit := _UNIT.search(texts[1])) and small and large / small in _FACTORS:
            return not (has_unit[0] or unit[1] in words_of(evidence.question.prompt))
        units = {words_of(text)[-1].lstrip("0123456789")[:3] for text in texts}
        return small == large and (not all(has_unit) or len(units) == 1) and not is_scaled
    if month := _MONTH.fullmatch(texts[0]):
        name = MONTHS[int(month[2]) - 1]
        return words_of(texts[1]) in ([name, month[1]], [name[:3], month[1]], [name])
    return False


def _is_respelt(evidence: Evidence) -> bool:
    """Other separators, the end of a path, or a date, time or version with more or less around it."""
    expected, given = folded(evidence.expected), folded(evidence.given)
    if (
        evidence.amounts
        or _HEDGE.search(given)
        or _is_a_sentence(given)
        or re.search(r"[,;]| and ", expected)
    ):
        return False
    rows = (row for fetch in evidence.fetches for row in fetch.holding(given))
    if any(not answer_spans(expected, row.text) for row in rows):  # It is another thing's.
        return False
    short, long = sorted((expected, given), key=len)
    is_surname_first = " ".join(reversed(given.split(", "))) == expected
    if is_surname_first or _SEPARATOR.sub(" ", short) == _SEPARATOR.sub(" ", long):
        return True
    if short[:1].isalpha() and long.endswith((f"/{short}", f".{short}")) and "@" not in long:
        return True
    (figures, years, words), (its_figures, its_years, its_words) = _parts(expected), _parts(given)
    has_the_year = years == its_years or not (years and its_years)
    return figures == its_figures != [] and has_the_year and (words <= its_words or its_words <= words)


def _parts(text: str) -> tuple[list[str], list[str], set[str]]:
    """Its days, times and versions, each in one spelling; its years; and how its other words begin."""
    text = _TWELVE_HOURS.sub(lambda at: f"{int(at[1]) % 12 + 12 * (at[3] == 'p')}{at[2] or ':00'}", text)
    text = _DAY_AND_MONTH.sub(
        lambda at: f"{_SHORT_MONTHS.index(at[2] or at[3]) + 1}-{at[1] or at[4]}", with_iso_dates(text)
    )
    years, text = _YEAR.findall(text), _YEAR.sub(" ", text)
    figures = [re.sub(r"\b0(?=\d)", "", each) for each in _FIGURE.findall(text)]
    rest = words_of(_FIGURE.sub(" ", text))
    if any(word.isdigit() for word in rest):
        return [], years, set()
    return figures, years, {word[:3] for word in rest} - {"t", "z", "utc", "at", "to"}


def _is_only_glossed(evidence: Evidence) -> bool:
    """With an article before it, or a remark in brackets after it."""
    expected, given = (_GLOSS.sub("", folded(text)) for text in (evidence.expected, evidence.given))
    has_a_remark = evidence.expected.endswith(")")  # Which may be what tells it from another.
    return bool(given) and given == expected and not (has_a_remark or _HEDGE.search(evidence.given))


def _is_a_short_name(evidence: Evidence) -> bool:
    """A part of the answer, such as a surname, that the results have nowhere else."""
    given, expected = evidence.given, evidence.expected
    is_a_name = given.replace(" ", "").isalpha() and answer_spans(given, expected)
    if not is_a_name or re.search(r"[,;]| and ", expected):
        return False
    texts = [fetch.text for fetch in evidence.fetches]
    alone, whole = (sum(len(answer_spans(each, text)) for text in texts) for each in (given, expected))
    return alone == whole > 0


def _has_more_words(evidence: Evidence) -> bool:
    """And none of them could be another answer, or the rest of a longer name."""
    expected, given = evidence.question.expected or "", evidence.given
    if len(spans := answer_spans(expected, given)) != 1:
        return False
    before, after = given[: spans[0][0]], _OUT_OF.sub("", given[spans[0][1] :])
    rest = f"{before};{after}"
    if _HEDGE.search(rest) or _QUALIFIER.search(_REMARK.sub("", rest)):
        return False
    if expected[-1].isdigit() or expected[-1] == "%":
        return not (quantities(_REMARK.sub("", rest)) or before.endswith("-") or evidence.amounts)
    is_set_apart = not before.strip() and after.lstrip().startswith((",", "(", "-", "–", "—", ":"))
    parts = filter(words_of, map(str.strip, re.split(r"[,;()\n]", rest)))
    return (is_set_apart or _is_a_sentence(rest)) and not any(_is_a_rival(part, evidence) for part in parts)


def _is_a_sentence(text: str) -> bool:
    return bool(_SENTENCE.search(text)) and len(text.split()) > 2


def _is_a_rival(value: str, evidence: Evidence) -> bool:
    """It stands in another record than the answer, or the answer may be a list."""
    rows = [row for fetch in evidence.fetches for row in fetch.holding(value)]
    apart = (not answer_spans(evidence.expected, row.text) for row in rows)
    return "," in evidence.expected or any(apart)


def _stated(evidence: Evidence) -> bool:
    reply = evidence.trial.reply
    if any(
        _LEADS_TO_AN_ANSWER.search(reply[:start]) and _ENDS_AN_ANSWER.match(reply, end)
        for start, end in answer_spans(evidence.question.expected or "", reply)
    ):
        return True
    return any(
        distinctive_span(evidence.searchable, sentence) and not _HEDGE.search(sentence)
        for sentence in re.split(r"(?<=[.!?])\s+", reply.strip())[-2:]
    )
