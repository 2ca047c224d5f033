"""One description of a target, whether it came from flags, a config table, an .mcp.json or a preset."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, ValidationError, model_validator

from mcp_qa_eval.config.settings import Group, Words
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import did_you_mean

PORT = "{port}"
SOURCES = ("image", "build", "compose", "command", "url")
OAUTH_KEYS = ("oauth", "client_id", "client_secret", "issuer", "scope")
_HTTP_KEYS = ("token", "header", "health_path", "start_timeout", "ca_bundle", *OAUTH_KEYS)

URL = re.compile(r"\b[a-zA-Z][\w+.-]{0,30}://\S+")
# Hosted servers put keys in their paths, and commands take them as bare arguments.
KEY_LIKE = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])(?=[\w-]*[^\W_]{12})[\w-]{20,}", re.ASCII)


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int | float) else value


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("a value holds a NUL character")
    return text


def _rooted(path: str) -> str:
    if "://" in path or not path.isprintable():
        raise ValueError("give only the path, as in /mcp")
    return "/" + path.lstrip("/")


def _http_url(url: str) -> str:
    url = url.strip()
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or " " in url or not url.isprintable():
        raise ValueError("write a whole address with http:// or https://, as in http://localhost:8099/mcp")
    return url


def _header_value(value: str) -> str:
    if not re.fullmatch(r"[\t -~]*", value.strip()):
        raise ValueError("a header can't carry a line break or a character outside ASCII. Copy it again")
    return value.strip()


def _bare_token(token: str) -> str:
    return re.sub(r"(?i)^bearer\s+", "", token)


def _header_names(headers: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) for name in headers):
        raise ValueError("a header's name is one word, as in X-Team")
    return headers


def _variable_names(env: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[^=\0]+", name) for name in env):
        raise ValueError("a variable needs a name, with no '=' in it")
    return env


def _steps(value: Any) -> Any:
    steps = value if isinstance(value, list | tuple) else [value]
    return [{"command": step} if isinstance(step, str) else step for step in steps]


Text = Annotated[str, BeforeValidator(_as_text), AfterValidator(_no_nul)]
HeaderValue = Annotated[Text, AfterValidator(_header_value)]
Headers = Annotated[dict[str, HeaderValue], AfterValidator(_header_names)]
UrlPath = Annotated[str, AfterValidator(_rooted)]
Command = Annotated[
    tuple[Text, ...] | Text, BeforeValidator(lambda value: tuple(value) if isinstance(value, list) else value)
]


class _Table(Group):
    @model_validator(mode="before")
    @classmethod
    def _dashes_are_underscores(cls, table: Any) -> Any:
        return (
            {key.replace("-", "_"): value for key, value in table.items()}
            if isinstance(table, dict)
            else table
        )


class SeedStep(_Table):
    command: Command | None = None
    request: str | None = None
    body: Any = None
    header: Headers = {}
    token_from: str | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if bool(self.command) == bool(self.request):
            raise ValueError("a step needs either a command or a request")
        if self.request and not re.fullmatch(r"[A-Z]+ (/|https?://)\S*", self.request):
            raise ValueError('write a request as a method and a path, as in "POST /api/login"')
        if self.command and (self.body is not None or self.header):
            raise ValueError("body and header belong to a request, not a command")
        return self


class FirstCall(Group):
    tool: str
    arguments: JsonObject = {}


class TargetSpec(_Table):
    image: str | None = None
    build: Path | None = None
    dockerfile: str | None = None
    compose: str | None = None
    command: Command | None = None
    url: Annotated[str, AfterValidator(_http_url)] | None = Field(default=None, repr=False)
    args: tuple[Text, ...] = Field(default=(), repr=False)
    env: Annotated[dict[str, Text], AfterValidator(_variable_names)] = Field(default={}, repr=False)
    cwd: Path | None = None
    transport: Literal["stdio", "http", "sse"] | None = None
    port: int | None = Field(default=None, ge=1, le=65535)
    path: UrlPath | None = None
    health_path: UrlPath | None = None
    start_timeout: PositiveFloat = 60
    token: Annotated[HeaderValue, AfterValidator(_bare_token)] | None = Field(default=None, repr=False)
    header: Headers = Field(default={}, repr=False)
    oauth: bool = False
    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)
    issuer: str | None = None
    scope: Words = ()
    ca_bundle: Path | None = None
    seed: Annotated[tuple[SeedStep, ...], BeforeValidator(_steps)] = Field(default=(), repr=False)
    first_call: Annotated[
        FirstCall | None, BeforeValidator(lambda value: {"tool": value} if isinstance(value, str) else value)
    ] = None
    reads: Words = ()
    throwaway: bool | None = None

    @property
    def words(self) -> tuple[str, ...]:
        """The command, once it has been split, and its arguments."""
        assert not isinstance(self.command, str)
        return (*(self.command or ()), *self.args)

    @property
    def asks_for_port(self) -> bool:
        return PORT in str((self.command, self.args, self.env))

    @property
    def stdio(self) -> bool:
        if self.transport or not self.command:
            return self.transport == "stdio"
        return not (self.port or self.asks_for_port)

    @property
    def kind(self) -> str:
        if self.url or self.compose:
            return "a URL" if self.url else "a compose service"
        return ("a command" if self.command else "an image") + (" that speaks stdio" if self.stdio else "")

    @property
    def has_authorization_header(self) -> bool:
        return "authorization" in map(str.lower, self.header)

    @property
    def uses_oauth(self) -> bool:
        return bool(self.oauth or self.client_id)

    def takes(self, key: str) -> bool:
        """Whether this key has any effect on this kind of target."""
        return {
            **dict.fromkeys(_HTTP_KEYS, not self.stdio),
            **dict.fromkeys(("port", "path"), not self.stdio and not self.url),
            **dict.fromkeys(("args", "env"), not self.url),
            "cwd": bool(self.command),
            "dockerfile": bool(self.build),
        }.get(key, True)

    def contradiction(self) -> str | None:
        stated = self.model_fields_set
        faults = {
            f"it needs exactly one of {', '.join(SOURCES)}": sum(bool(getattr(self, k)) for k in SOURCES)
            != 1,
            f"{self.kind} can't speak stdio. Drop the transport, or give a command": (
                self.stdio and (self.url or self.compose)
            ),
            **{
                f"{key} has no effect on {self.kind}. Remove it": not self.takes(key)
                for key in sorted(stated)
            },
            f"a command that serves HTTP needs {PORT} in its arguments or environment, or a fixed port": (
                self.command and not self.stdio and not (self.port or self.asks_for_port)
            ),
            "a server that speaks stdio can be seeded only by a command, and takes no token": (
                self.stdio and any(step.request or step.token_from for step in self.seed)
            ),
            "give only one of a token, an Authorization header and OAuth": (
                bool(self.token) + self.has_authorization_header + self.uses_oauth > 1
            ),
            "a client secret needs its client id": self.client_secret and not self.client_id,
            "an issuer or a scope needs OAuth sign-in or a client id": (
                (self.issuer or self.scope) and not self.uses_oauth
            ),
        }
        return next((message for message, found in faults.items() if found), None)


@dataclass(frozen=True)
class Choice:
    name: str
    spec: TargetSpec
    where: str
    """Where the user described it, to begin an error with."""
    folder: Path | None = None
    """What its commands and relative paths start from. None for the current folder."""
    preset: str | None = None


def read_spec(table: JsonObject, where: str) -> TargetSpec:
    try:
        return TargetSpec.model_validate(table)
    except ValidationError as error:
        faults = dict.fromkeys(
            _explain(fault["type"], fault["loc"], fault["msg"]) for fault in error.errors()
        )
        # A flag is already the name of its key.
        said = " ".join(faults).removeprefix(f"{where.removeprefix('--')}: ")
        raise SetupError(f"{where}: {said}") from None


def _explain(kind: str, location: tuple[int | str, ...], message: str) -> str:
    key = str(location[-1])
    if kind == "extra_forbidden":
        known: Iterable[str] = TargetSpec.model_fields
        if len(location) > 1:
            known = (SeedStep if location[0] == "seed" else FirstCall).model_fields
        return f"{key} is not a key.{did_you_mean(key, known) or ' The keys are ' + ', '.join(known) + '.'}"
    if "command" in location[:1] + location[2:3]:
        return "command: write a line of text, or a list of words."
    reason = message.removeprefix("Value error, ").replace("Input", "it").replace("a valid tuple", "a list")
    # The names under `header` are left out, because a mistyped header puts its secret there.
    return f"{'.'.join(map(str, location[:1] if location[0] == 'header' else location))}: {reason}."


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
