"""Small operations on text that came from someone else."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

# Control characters, the bidirectional overrides that reorder a line, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LOOK_ALIKES = str.maketrans("‘’ʼ“”„‐‑", "'''\"\"\"--", "\ufe0e\ufe0f\u034f")


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey rather than show."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def shorten(text: str, width: int = 80) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence to append to an error, with its leading space, or nothing."""
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f" Did you mean {close[0]}?" if close else ""


def words_of(text: str) -> list[str]:
    """Of a sentence or of a name, whether `pageSize` or `page_size`."""
    return re.findall(
        r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text).casefold()
    )


def estimate_tokens(characters: float) -> int:
    return round(characters / 4)


def without_colours(text: str) -> str:
    """For a program's output, whose colours and cursor moves would be spelt out as noise."""
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)


def visible(text: str, invisible: str = "") -> str:
    """As a reader sees it: accents composed, every kind of space plain, and what has no width replaced."""
    if text.isascii():
        return text
    kinds = {character: unicodedata.category(character) for character in set(text)}
    plain = {ord(c): invisible if kind == "Cf" else " " for c, kind in kinds.items() if kind in ("Cf", "Zs")}
    return unicodedata.normalize("NFC", text.translate(plain | _LOOK_ALIKES))


def folded(text: str, invisible: str = "") -> str:
    """For comparing as a reader would, whatever the case and the spacing."""
    return " ".join(visible(text, invisible).casefold().split())
