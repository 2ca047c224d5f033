"""One description of a target, whether it came from flags, a config table, an .mcp.json or a preset."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from mcp_qa_eval.config.settings import COPY_WARNING, Port, Words
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.credentials import (
    KEY_LIKE,
    URL,
    hide_in_command,
    hide_in_url,
    hide_named,
    is_secret_name,
    split_arguments,
)
from mcp_qa_eval.core.endpoint import OAuth
from mcp_qa_eval.core.http import HEADER_NAME, HEADER_VALUE, bare_token, is_http_url, is_loopback, public_url
from mcp_qa_eval.core.json_values import JsonObject, digest
from mcp_qa_eval.core.validation import Table, validated
from mcp_qa_eval.core.variables import NAME
from mcp_qa_eval.expressions.patterns import ExpressionError, search

PORT = "{port}"
SCRATCH = "{scratch}"
SOURCES = ("image", "build", "compose", "command", "url")
OAUTH_KEYS = ("oauth", "client_id", "client_secret", "issuer", "scope", "redirect_uri")
_HTTP_KEYS = ("token", "header", "headers_helper", "health_path", "start_timeout", "ca_bundle", *OAUTH_KEYS)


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
    if not is_http_url(url := url.strip()):
        raise ValueError("write a whole address with http:// or https://, as in http://localhost:8099/mcp")
    return url


def _loopback_url(url: str) -> str:
    if not (url.startswith("http://") and is_http_url(url) and is_loopback(url)):
        raise ValueError(
            "we listen there, so write an http:// loopback address, as in http://127.0.0.1:7777/cb"
        )
    return url


def _header_value(value: str) -> str:
    if not HEADER_VALUE.fullmatch(value.strip()):
        raise ValueError("a header can't carry a line break or a character outside ASCII. Copy it again")
    return value.strip()


def _header_names(headers: dict[str, str]) -> dict[str, str]:
    if not all(HEADER_NAME.fullmatch(name) for name in headers):
        raise ValueError("a header's name is one word, as in X-Team")
    return headers


def _variable_names(env: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[^=\0]+", name) for name in env):
        raise ValueError("a variable needs a name, with no '=' in it")
    return env


def _names_for_questions(variables: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(NAME, name) for name in variables):
        raise ValueError("a name has letters, digits and underscores, as in REPO")
    return variables


def _line_or_words(command: Any) -> Any:
    words = command if isinstance(command, list | tuple) else [command]
    if not all(isinstance(word, str | int | float) and "\0" not in str(word) for word in words):
        raise ValueError("write a line of text, or a list of words")
    return tuple(command) if isinstance(command, list) else command


def _regexes(patterns: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in patterns:
        try:
            search(pattern, "")
        except ExpressionError as error:
            raise ValueError(str(error)) from None
    return patterns


def _steps(value: Any) -> Any:
    steps = value if isinstance(value, list | tuple) else [value]
    return [{"command": step} if isinstance(step, str) else step for step in steps]


Text = Annotated[str, BeforeValidator(_as_text), AfterValidator(_no_nul)]
HeaderValue = Annotated[Text, AfterValidator(_header_value)]
Headers = Annotated[dict[str, HeaderValue], AfterValidator(_header_names)]
UrlPath = Annotated[str, AfterValidator(_rooted)]
Patterns = Annotated[Words, AfterValidator(_regexes)]
Command = Annotated[tuple[Text, ...] | Text, BeforeValidator(_line_or_words)]


class SeedStep(Table):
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


class FirstCall(Table):
    tool: str
    arguments: JsonObject = {}


warnings.filterwarnings("ignore", COPY_WARNING)


class TargetSpec(Table):
    image: str | None = None
    build: Path | None = None
    dockerfile: str | None = None
    compose: str | None = None
    command: Command | None = None
    url: Annotated[str, AfterValidator(_http_url)] | None = Field(default=None, repr=False)
    args: tuple[Text, ...] = Field(default=(), repr=False)
    env: Annotated[dict[str, Text], AfterValidator(_variable_names)] = Field(default={}, repr=False)
    cwd: Path | None = None
    copy: Path | None = None  # type: ignore[assignment]
    transport: Literal["stdio", "http", "sse"] | None = None
    port: Port | None = None
    path: UrlPath | None = None
    health_path: UrlPath | None = None
    start_timeout: PositiveFloat = 60
    token: Annotated[HeaderValue, AfterValidator(bare_token)] | None = Field(default=None, repr=False)
    header: Headers = Field(default={}, repr=False)
    headers_helper: Text | None = Field(default=None, repr=False)
    oauth: bool = False
    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)
    issuer: str | None = None
    scope: Words = ()
    redirect_uri: Annotated[str, AfterValidator(_loopback_url)] | None = None
    ca_bundle: Path | None = None
    seed: Annotated[tuple[SeedStep, ...], BeforeValidator(_steps)] = Field(default=(), repr=False)
    first_call: Annotated[
        FirstCall | None, BeforeValidator(lambda value: {"tool": value} if isinstance(value, str) else value)
    ] = None
    reads: Words = ()
    include_tools: Words | None = None
    exclude_tools: Words = ()
    errors: Patterns | None = None
    outages: Patterns = ()
    lock_ignore: Patterns = ()
    vars: Annotated[dict[str, Text], AfterValidator(_names_for_questions)] = {}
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
    def has_credential(self) -> bool:
        """Of any kind, so that it needs no other."""
        names = [*self.header, *dict(parse_qsl(urlsplit(self.url or "").query))]
        return bool(self.token or self.uses_oauth or self.headers_helper or any(map(is_secret_name, names)))

    @property
    def uses_oauth(self) -> bool:
        return bool(self.oauth or self.client_id)

    @property
    def sign_in(self) -> OAuth | None:
        same = self.model_dump(include={"client_id", "client_secret", "issuer", "redirect_uri"})
        return OAuth(browser=self.oauth, scopes=self.scope, **same) if self.uses_oauth else None

    def takes(self, key: str) -> bool:
        """Whether this key has any effect on this kind of target."""
        return {
            **dict.fromkeys(_HTTP_KEYS, not self.stdio),
            **dict.fromkeys(("port", "path"), not self.stdio and not self.url),
            **dict.fromkeys(("args", "env"), not self.url),
            **dict.fromkeys(("cwd", "copy"), bool(self.command)),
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
            f"only a command has a {SCRATCH} folder. Remove it from the variables": (
                not self.command and SCRATCH in str(self.vars)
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
            "a redirect URI needs OAuth sign-in. Add --oauth": self.redirect_uri and not self.uses_oauth,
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
    # A flag is already the name of its key.
    return validated(TargetSpec, table, where, (lambda key: where) if where.startswith("--") else None)


def url_name(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return secrets.REDACTED
    return public_url(parts._replace(path=KEY_LIKE.sub("…", parts.path)).geturl())


def command_name(words: Sequence[str]) -> str:
    """A word that is a known secret is left out wherever it stands."""
    arguments = (
        "".join(secrets.REDACTED if name or secrets.is_secret_word(text) else text for name, text in pieces)
        for pieces in split_arguments(words[1:])
    )
    line = " ".join([PurePath(words[0]).name, *arguments])
    return KEY_LIKE.sub("…", URL.sub(lambda url: url_name(url[0]), line))


def address_of(spec: TargetSpec) -> str:
    """What a target's name stands for, without its secrets. Of its variables it holds only a digest."""
    if spec.url:
        return url_name(spec.url)
    env = {
        name: re.sub(r":\d+\b", "", secrets.redact(value))
        for name, value in sorted(spec.env.items())
        if not (is_secret_name(name) or name.upper().endswith(("PORT", "PYTHONPATH")))
    }
    source = [] if spec.command else [str(spec.image or spec.compose or spec.build)]
    return f"{command_name([*source, *spec.words])} {digest(env)[:8]}"


def hide_secrets(spec: TargetSpec) -> None:
    secrets.hide(spec.token, "--token")
    secrets.hide(spec.client_secret, "--client-secret")
    hide_in_url(spec.url or "")
    for named in (spec.env, spec.header, *(step.header for step in spec.seed)):
        hide_named(named)
    hide_in_command(spec.words)
    for step in spec.seed:
        hide_in_command(step.command or (step.request or "",))
        if isinstance(step.body, dict):
            hide_named({key: value for key, value in step.body.items() if isinstance(value, str)})
