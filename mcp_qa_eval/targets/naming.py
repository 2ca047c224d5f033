"""Names for reports, and the secrets that must stay out of them."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import PurePath
from urllib.parse import urlsplit

from mcp_qa_eval.core import secrets
from mcp_qa_eval.targets.spec import TargetSpec

URL = re.compile(r"\b[a-zA-Z][\w+.-]{0,30}://\S+")
# Hosted servers put keys in their paths, and commands take them as bare arguments.
KEY_LIKE = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])(?=[\w-]*[^\W_]{12})[\w-]{20,}", re.ASCII)


def url_name(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return secrets.REDACTED
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{KEY_LIKE.sub('…', parts.path)}"


def command_name(words: Sequence[str]) -> str:
    line = " ".join([PurePath(words[0]).name, *words[1:]])
    for _, secret in secret_arguments(words):
        line = re.sub(rf"(?<=[\s=:]){re.escape(secret)}(?!\S)", secrets.REDACTED, line)
    return KEY_LIKE.sub("…", URL.sub(lambda url: url_name(url[0]), line))


def secret_arguments(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The names and values in `--token X`, `--api-key=X`, `--env=TOKEN=X` and `Authorization: X`."""
    for word, following in zip_longest(words, words[1:], fillvalue=""):
        if re.fullmatch(r"-[\w-]+", word) and secrets.is_secret_name(word) and following[:1] not in ("", "-"):
            yield word, following
        rest = word
        while pair := re.fullmatch(r"([\w-]+)(?:=|:(?!//)\s*)(.+)", rest):
            name, rest = pair.groups()
            if secrets.is_secret_name(name):
                yield name, rest
                break


def hide_in_words(words: Sequence[str]) -> None:
    for _, secret in secret_arguments(words):
        secrets.hide(secret)
    for url in URL.findall(" ".join(words)):
        secrets.hide_in_url(url)


def hide_secrets(spec: TargetSpec) -> None:
    secrets.hide(spec.token)
    secrets.hide(spec.client_secret)
    secrets.hide_in_url(spec.url or "")
    for named in (spec.env, spec.header, *(step.header for step in spec.seed)):
        secrets.hide_named(named)
    hide_in_words(spec.words)
    for step in spec.seed:
        hide_in_words(step.command or (step.request or "",))
        if isinstance(step.body, dict):
            secrets.hide_named({key: value for key, value in step.body.items() if isinstance(value, str)})
