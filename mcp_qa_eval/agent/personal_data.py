"""Masks personal data by its shape, or by the name of the JSON field that holds it."""

import re

_FIELD = re.compile(
    r'("(?:\w{0,30}(?:[_-]|(?-i:(?<=[a-z])(?=[A-Z]))))?'
    r"(address|street|e-?mail|phone|ssn|iban|birth_?date|date_?of_?birth)"
    r'(?:[_-]?(?:number|(?:line_?)?\d))?"\s*:\s*)"(?:[^"\\]|\\.)*"',
    re.IGNORECASE,
)
# In JSON text a line starts after `\n`, whose letter must not be taken for part of a word.
_WORD_START = r"(?:(?<=\\[nrt])|(?<![\w\\]))"
_NUMBER_START = rf"{_WORD_START}(?<!-)"
_STREET = "Street|St|Avenue|Ave|Road|Rd|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Court|Ct|Place|Terrace|Close|Row"
_SHAPES = {
    "email": re.compile(_WORD_START + r"[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,8}[^\W\d_][\w-]{1,62}"),
    "card": re.compile(_NUMBER_START + r"\d{4}([ -])\d{4}\1\d{4}\1\d{4}(?![\w-])"),
    "phone": re.compile(
        rf"{_NUMBER_START}(?:\+\d[\d ().-]{{7,18}}\d|\(?\d{{3}}\)?[ .-]\d{{3}}[ .-]\d{{4}}(?![\w-]))"
    ),
    "address": re.compile(rf"{_WORD_START}\d{{1,5}}[A-Za-z]? (?:[A-Z][\w'-]{{0,30}} ){{1,4}}(?:{_STREET})\b"),
}


def mask(text: str) -> str:
    text = _FIELD.sub(lambda field: f'{field[1]}"[{field[2].lower()}]"', text)
    for kind, shape in _SHAPES.items():
        text = shape.sub(f"[{kind}]", text)
    return text
