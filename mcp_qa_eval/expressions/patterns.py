"""Regexes from question files, which may be wrong or may never end."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice

import regex

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.text import shorten

SECONDS = 2.0
MAX_MATCHES = 200_000

_MAX_UNROLLED = 200_000
_LEAST_REPEATS = regex.compile(r"(?<=(?P<nests>[)}\s])?)(?:\+|\{(?P<least>\s*[0-9][0-9\s]{0,30})[,}])")


class ExpressionError(SetupError):
    """An expression or a regex is malformed, does not fit its data, or is too costly."""


class TooCostlyError(ExpressionError):
    """It met one of our limits, which says nothing of the data's shape."""


def search(
    pattern: str, text: str, *, full: bool = False, ignore_case: bool = False
) -> "regex.Match[str] | None":
    with _explained(pattern):
        compiled = _compile(pattern, ignore_case)
        return (compiled.fullmatch if full else compiled.search)(text, timeout=SECONDS)


def search_all(pattern: str, text: str) -> "Iterator[regex.Match[str]]":
    with _explained(pattern):
        matches = _compile(pattern, False).finditer(text, timeout=SECONDS)
        yield from islice(matches, MAX_MATCHES)
        if next(matches, None):
            raise MemoryError


@lru_cache(maxsize=64)
def _compile(pattern: str, ignore_case: bool) -> "regex.Pattern[str]":
    # Compiling writes each repeat out in full, and has no time limit.
    groups: list[int] = []
    atoms = [1]
    for found in _LEAST_REPEATS.finditer(pattern):
        copies = int("".join((found["least"] or "1").split())) + 1
        (groups if found["nests"] else atoms).append(copies)
    if math.prod(groups) * sum(atoms) > _MAX_UNROLLED:
        raise MemoryError
    return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0, cache_pattern=False)


@contextmanager
def _explained(pattern: str) -> Iterator[None]:
    subject = f"The regex {shorten(pattern)}"
    try:
        yield
    except TimeoutError:
        raise TooCostlyError(f"{subject} took over {SECONDS:g} s. Avoid a repeat inside a repeat.") from None
    except (MemoryError, RecursionError, OverflowError):
        raise TooCostlyError(f"{subject} repeats, nests or matches too much. Simplify it.") from None
    except (regex.error, ValueError, KeyError) as error:
        raise ExpressionError(f"{subject} is not valid: {error}.") from None
