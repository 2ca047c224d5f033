"""Masks personal data by its shape, or by the name of the JSON field that holds it."""

import re

_FIELD = re.compile(
    r'("(?:\w{0,30}[_-])?(address|street|e-?mail|phone|ssn|iban|birth_?date|date_of_birth)"\s*:\s*)"(?:[^"\\]|\\.)*"',
    re.IGNORECASE,
)
_STREET = "Street|St|Avenue|Ave|Road|Rd|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Court|Ct|Place|Terrace|Close|Row"
_SHAPES = {
    "email": re.compile(r"(?:(?<=\\[nrt])|(?<![\w\\]))[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}"),
    "card": re.compile(r"(?<![\w-])\d{4}([ -])\d{4}\1\d{4}\1\d{4}(?![\w-])"),
    "phone": re.compile(r"\+\d[\d ().-]{7,18}\d|(?<![\w-])\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}(?![\w-])"),
    "address": re.compile(rf"\b\d{{1,5}}[A-Za-z]? (?:[A-Z][\w'-]{{0,30}} ){{1,4}}(?:{_STREET})\b"),
}


def mask(text: str) -> str:
    text = _FIELD.sub(lambda field: f'{field[1]}"[{field[2].lower()}]"', text)
    for kind, shape in _SHAPES.items():
        text = shape.sub(f"[{kind}]", text)
    return text
