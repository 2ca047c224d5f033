"""Every setting, declared once. A field's name is its flag, its config key, its variable and its keyword."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, PrivateAttr

from mcp_qa_eval.core.endpoint import Workarounds
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Match, MatchKind
from mcp_qa_eval.core.run import Defence, NamedAgent
from mcp_qa_eval.core.validation import Table

CONFIG_FILE = Path("mcp-qa-eval.toml")
DEFAULT_MODEL = "claude-sonnet-5-5"
TARGET_KEYS = ("target", "image", "compose", "mcp_config", "url", "command")
"""The settings that each choose a target."""
MAX_SHARDS = 10_000
OUTSIDE_CONCURRENCY = 4
DEFAULT_CONFIRM = 3
MAX_CONFIRM = 100
NAMED_RUNS = ("last", "first")
"""What `baseline` takes beside a path."""
COPY_WARNING = 'Field name "copy" in "Target(Settings|Spec)"'
"""The key `copy` hides a deprecated method of pydantic's, which we never call."""
warnings.filterwarnings("ignore", COPY_WARNING)

Source = Literal["flag", "shell", ".env", "config"]

_MODEL_KEYS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"),
    *("OPENAI_API_KEY", "OPENAI_CUSTOM_HEADERS", "OLLAMA_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"),
)
_CLOUD_KEYS = {
    "bedrock": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    "vertex": ("GOOGLE_APPLICATION_CREDENTIALS",),
}


def flag_of(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _ratio(value: Any) -> float:
    """Negative if it is neither a number nor a percentage."""
    text = str(value).strip()
    try:
        return float(f"{text[:-1].strip()}e-2") if text.endswith("%") else float(text)
    except ValueError:
        return -1


def _share(value: Any) -> float:
    if not 0 <= (share := _ratio(value)) <= 1:
        raise ValueError(f"{str(value).strip()} is not a share. Write it as 0.9 or 90%")
    return share


def _growth(value: Any) -> float:
    # A bare 50 is far more likely a percentage without its sign than a fiftyfold growth.
    most = 1e6 if str(value).strip().endswith("%") else 9.99
    if not 0 <= (growth := _ratio(value)) <= most:
        raise ValueError(f"{str(value).strip()} is not a growth. Write it as 0.5 or 50%")
    return growth


def _shard(value: Any) -> tuple[int, int]:
    text = "/".join(map(str, value)) if isinstance(value, tuple) else str(value).strip()
    found = re.fullmatch(r"(\d{1,30})/(\d{1,30})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ValueError(f"{text} is not a shard. Write I/N, with I from 1 to N, as in 2/4")
    if int(found[2]) > MAX_SHARDS:
        raise ValueError(f"a run may have {MAX_SHARDS:,} shards. Use fewer")
    return int(found[1]), int(found[2])


def _one_or_more(value: Any) -> Any:
    return (value,) if isinstance(value, str | Path) else value


def _pairs(separator: str, example: str) -> BeforeValidator:
    def parse(value: Any) -> Any:
        if isinstance(value, dict):
            return value
        pairs = [str(item).partition(separator) for item in _one_or_more(value)]
        if not all(name.strip() and found for name, found, _ in pairs):
            # The value may be a secret, so it is not repeated.
            raise ValueError(f"each value needs a name and a '{separator}', as in {example}")
        return {name.strip(): text.strip() if separator == ":" else text for name, _, text in pairs}

    return BeforeValidator(parse)


Share = Annotated[float, BeforeValidator(_share)]
Words = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]
Variables = Annotated[dict[str, str], _pairs("=", "LEVEL=debug")]
Headers = Annotated[dict[str, str], _pairs(":", '"X-Team: search"')]
Port = Annotated[int, Field(ge=1, le=65535)]


@dataclass(frozen=True)
class Flag:
    """How a setting is shown on the command line."""

    metavar: str | None
    """None for a switch."""
    help: str
    short: str | None = None


class Price(Table):
    """US dollars for a million tokens. A cache price that is left out is the input price."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


_SECRET = Field(repr=False)


class _Group(Table):
    _sources: dict[str, Source] = PrivateAttr(default={})

    def with_sources(self, sources: dict[str, Source]) -> Self:
        self._sources = sources
        return self

    def with_defaults(self, values: dict[str, Any]) -> Self:
        """Values from a table of the config."""
        return self.but(**values).with_sources(self._sources | dict.fromkeys(values, "config"))

    def source(self, name: str) -> Source:
        """A keyword in Python counts as a flag."""
        return self._sources.get(name, "flag")


class SignInSettings(_Group):
    token: Annotated[str | None, _SECRET, Flag("TOKEN", "A bearer token. Or set MCP_TOKEN.")] = None
    header: Annotated[Headers, _SECRET, Flag("'NAME: VALUE'...", "HTTP headers.", "-H")] = {}
    oauth: Annotated[bool, Flag(None, "Sign in through a browser.")] = False
    client_id: Annotated[str | None, Flag("ID", "An OAuth client's id.")] = None
    client_secret: Annotated[
        str | None, _SECRET, Flag("SECRET", "Its secret, for client credentials. Or set MCP_CLIENT_SECRET.")
    ] = None
    issuer: Annotated[str | None, Flag("URL", "The authorization server that issued them.")] = None
    scope: Annotated[Words, Flag("SCOPE", "An OAuth scope.")] = ()
    redirect_uri: Annotated[
        str | None, Flag("URL", "The client's registered address, such as http://127.0.0.1:7777/cb.")
    ] = None
    ca_bundle: Annotated[Path | None, Flag("FILE", "A private CA's certificates.")] = None


class TargetSettings(SignInSettings):
    target: Annotated[
        Words, Flag("NAME", "A target from the config, or demo, notes, helpdesk or memos.")
    ] = ()
    image: Annotated[Words, Flag("IMAGE", "A container image, or a ./folder to build.")] = ()
    compose: Annotated[str | None, Flag("SERVICE", "A compose service: SERVICE, FILE or FILE:SERVICE.")] = (
        None
    )
    mcp_config: Annotated[
        Path | None, Flag("FILE", "An editor's list of servers, such as .mcp.json or Codex's config.toml.")
    ] = None
    server: Annotated[Words, Flag("NAME", "Which server of --mcp-config.")] = ()
    url: Annotated[Words, _SECRET, Flag("URL", "A server that is running.", "-u")] = ()
    command: Annotated[str | None, Flag("COMMAND", "A command that starts the server.", "-c")] = None
    args: Annotated[
        Words, _SECRET, Flag("ARG...", "Its arguments. Write -a=-y for one that begins with a dash.", "-a")
    ] = ()
    env: Annotated[
        Variables, _SECRET, Flag("NAME=VALUE...", "The environment of a command or container.", "-e")
    ] = {}
    transport: Annotated[
        Literal["stdio", "http", "sse"] | None,
        Flag("KIND", "stdio, http or sse. Inferred if not given.", "-t"),
    ] = None
    port: Annotated[Port | None, Flag("PORT", "Where a container or command listens.")] = None
    path: Annotated[str | None, Flag("PATH", "Its MCP path, if not /mcp.")] = None
    health_path: Annotated[str | None, Flag("PATH", "Its path that answers once it is ready.")] = None
    reads: Annotated[Words, Flag("GLOB", "Tools that only read, though they are not marked so.")] = ()
    copy: Annotated[
        Path | None, Flag("PATH", "A file or folder of the command's. Each start gets a fresh copy.")
    ] = None  # type: ignore[assignment]
    var: Annotated[
        dict[str, str],
        _pairs("=", "REPO=docs"),
        Flag("NAME=VALUE", "What {{NAME}} stands for in a question."),
    ] = {}
    no_docker: Annotated[bool, Flag(None, "Run the bundled target as a child process.")] = False
    config: Annotated[Path | None, Flag("FILE", f"The config, if not {CONFIG_FILE}.")] = None
    targets: Annotated[dict[str, JsonObject], _SECRET] = {}
    """The config's `[targets.NAME]` tables. Only the chosen one is read."""
    _workarounds: dict[str, Workarounds] = PrivateAttr(default_factory=dict)

    def workarounds_for(self, target: str) -> Workarounds:
        """Copies of these settings share them, so they last for one command."""
        return self._workarounds.setdefault(target, {})

    @property
    def gives_target(self) -> bool:
        return any(getattr(self, key) for key in TARGET_KEYS)


class ToolSettings(_Group):
    tool_timeout: Annotated[PositiveFloat, Flag("SECONDS", "How long a call may take.")] = 60
    allow_tool: Annotated[
        Words, Flag("GLOB", "Run these tools too, though they are not marked read-only.")
    ] = ()
    allow_writes: Annotated[
        bool, Flag(None, "Allow declared writes to a server that is not a throwaway.")
    ] = False
    describe: Annotated[Path | None, Flag("FILE", "Overlay tool and argument descriptions.")] = None


class ModelSettings(_Group):
    model: Annotated[Words, Flag("MODEL", f"claude-… or PROVIDER:NAME. Default: {DEFAULT_MODEL}.", "-m")] = ()
    base_url: Annotated[str | None, Flag("URL", "The model's API, such as an OpenAI-compatible server.")] = (
        None
    )
    no_model: Annotated[bool, Flag(None, "Let no model take part: answer by the proofs.")] = False
    effort: Annotated[
        str | None, Flag("LEVEL", "How hard the model thinks: low, medium, high, xhigh or max.")
    ] = None
    max_tokens: Annotated[PositiveInt, Flag("N", "The limit on one reply.")] = 16_000
    no_cache: Annotated[bool, Flag(None, "Turn prompt caching off.")] = False
    judge: Annotated[str | None, Flag("MODEL", "The model that grades rubrics.")] = None
    prices: dict[str, Price] = {}


class AgentSettings(_Group):
    agent: Annotated[
        tuple[NamedAgent, ...],
        BeforeValidator(_one_or_more),
        Flag("NAME", "Who answers: builtin (default), or your own claude-code or codex, on its own sign-in."),
    ] = ()
    agent_command: Annotated[
        str | tuple[str, ...] | None, Flag("COMMAND", "Your own agent, which is run once a trial.")
    ] = None
    agent_timeout: Annotated[PositiveFloat, Flag("SECONDS", "How long a client or your agent may take.")] = (
        600
    )
    system_prompt: Annotated[Path | None, Flag("FILE", "Your own system prompt.")] = None
    max_steps: Annotated[PositiveInt, Flag("N", "The most replies in a trial.")] = 20
    max_result_chars: Annotated[PositiveInt, Flag("N", "Longer tool results are cut.")] = 100_000
    defence: Annotated[
        tuple[Defence, ...],
        BeforeValidator(_one_or_more),
        Flag("NAME", "mark-data, allow-list, mask or ask."),
    ] = ()
    skills: Annotated[
        Path | None, Flag("FOLDER", "The Agent Skills that intents choose among, and that cases load.")
    ] = None
    each_defence: Annotated[bool, Flag(None, "Run undefended, and with each defence alone, and compare.")] = (
        False
    )


class RunSettings(_Group):
    only: Annotated[Words, Flag("ID", "Only the questions with this id or category.")] = ()
    match: Annotated[
        MatchKind | None, Flag("KIND", f"exact (default), {', '.join(get_args(MatchKind)[1:])}.")
    ] = None
    repeat: Annotated[PositiveInt, Flag("N", "Trials for each question.")] = 1
    concurrency: Annotated[
        PositiveInt, Flag("N", f"Trials at once; {OUTSIDE_CONCURRENCY} with a client or your agent.", "-j")
    ] = 10
    shard: Annotated[
        tuple[int, int], BeforeValidator(_shard), Flag("I/N", "Run only the Ith of N shares of the trials.")
    ] = (1, 1)
    budget: Annotated[PositiveFloat | None, Flag("DOLLARS", "Stop, resumably, rather than spend more.")] = (
        None
    )
    no_verify: Annotated[bool, Flag(None, "Don't check the pinned answers first.")] = False
    pin: Annotated[bool, Flag(None, "Keep the evidence for the passed questions in FILE.lock.")] = False
    log: Annotated[Path | None, Flag("FILE", "The run log. Default: a new one under .mcp-qa-eval/.")] = None
    resume: Annotated[
        str | None, Flag("RUN", "Add the missing and errored trials to this log, or to last.")
    ] = None
    replay: Annotated[
        str | None, Flag("RUN", "Reuse this run's trials wherever the server still answers the same.")
    ] = None

    @property
    def default_match(self) -> Match:
        return Match(kind=self.match or "exact")


class GateSettings(_Group):
    min_score: Annotated[Share | None, Flag("SHARE", "Pass at this score or above: 0.9 or 90%.")] = None
    baseline: Annotated[
        str | None,
        Flag(
            "RUN",
            "What to hold this against: a saved baseline, a run log, last, or the first variant (first).",
        ),
    ] = None
    max_drop: Annotated[Share | None, Flag("SHARE", "How much of its score may be lost. Default: 5%.")] = None
    max_growth: Annotated[
        Annotated[float, BeforeValidator(_growth)] | None,
        Flag("SHARE", "How much its calls and tokens may grow. Default: 50%."),
    ] = None
    confirm: Annotated[
        Annotated[int, Field(ge=0, le=MAX_CONFIRM)] | None,
        Flag("N", f"Ask a question that did worse up to N more times. Default: {DEFAULT_CONFIRM}."),
    ] = None
    min_held_out: Annotated[
        Share | None, Flag("SHARE", "Pass if this share of the held-out intents does.")
    ] = None

    @property
    def limits(self) -> dict[str, Any]:
        return self.model_dump(include=set(GateSettings.model_fields), exclude_none=True)

    def ungated(self) -> Self:
        return self.but(**dict.fromkeys(GateSettings.model_fields))


class Settings(TargetSettings, ToolSettings, ModelSettings, AgentSettings, RunSettings, GateSettings):
    lint: JsonObject = {}
    """The config's `[lint]` table. It and `[gate]` are read by the commands that use them."""
    gate: JsonObject = {}

    def needing_a_model(self) -> Self:
        """Missing credentials are then an error, and never a run without the model."""
        return self if self.agent or self.agent_command else self.but(agent=("builtin",))

    def without_a_model(self) -> Self:
        return self.but(no_model=True, agent=(), agent_command=None)

    @property
    def model_keys(self) -> tuple[str, ...]:
        """The variables that sign in to a model API. A cloud's count only if a model is there."""
        providers = {name.partition(":")[0].strip().lower() for name in (*self.model, self.judge or "")}
        return (*_MODEL_KEYS, *(key for provider in providers for key in _CLOUD_KEYS.get(provider, ())))


PANELS: dict[str, type[Table]] = {
    "Target": TargetSettings,
    "Signing in": SignInSettings,
    "Tools": ToolSettings,
    "Model": ModelSettings,
    "Agent": AgentSettings,
    "Run": RunSettings,
    "Gate": GateSettings,
}
"""The groups, under their titles in the help."""
