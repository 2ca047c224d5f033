"""Settings, in small groups. A field's name is its flag, its config key, its variable and its keyword."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt

from mcp_qa_eval.core.frozen import Frozen
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import MatchKind
from mcp_qa_eval.core.run import Defence

DEFAULT_MODEL = "claude-sonnet-5-5"
TARGET_KEYS = ("target", "image", "compose", "mcp_config", "url", "command")
"""The settings that each choose a target."""


def _share(value: Any) -> float:
    text = str(value).strip()
    try:
        share = float(f"{text[:-1].strip()}e-2") if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise ValueError(f"{text} is not a share. Write it as 0.9 or 90%")
    return share


def _shard(value: Any) -> tuple[int, int]:
    text = "/".join(map(str, value)) if isinstance(value, tuple) else str(value).strip()
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ValueError(f"{text} is not a shard. Write I/N, with I from 1 to N, as in 2/4")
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


class Group(Frozen):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class Price(Group):
    """US dollars for a million tokens. A cache price that is left out is the input price."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class TargetSettings(Group):
    target: Words = ()
    image: Words = ()
    compose: str | None = None
    mcp_config: Path | None = None
    server: Words = ()
    url: Words = Field(default=(), repr=False)
    command: str | None = None
    args: Words = Field(default=(), repr=False)
    env: Annotated[dict[str, str], _pairs("=", "LEVEL=debug")] = Field(default={}, repr=False)
    transport: Literal["stdio", "http", "sse"] | None = None
    token: str | None = Field(default=None, repr=False)
    header: Annotated[dict[str, str], _pairs(":", '"X-Team: search"')] = Field(default={}, repr=False)
    port: int | None = Field(default=None, ge=1, le=65535)
    path: str | None = None
    health_path: str | None = None
    ca_bundle: Path | None = None
    oauth: bool = False
    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)
    issuer: str | None = None
    scope: Words = ()
    no_docker: bool = False
    targets: dict[str, JsonObject] = Field(default={}, repr=False)
    """The config's `[targets.NAME]` tables, which `targets` reads."""
    config: Path | None = None
    """The config file that was read; its tables' paths are relative to it."""


class ToolSettings(Group):
    tool_timeout: PositiveFloat = 60
    allow_tool: Words = ()
    allow_writes: bool = False
    describe: Path | None = None


class ModelSettings(Group):
    model: Words = ()
    base_url: str | None = None
    no_model: bool = False
    effort: str | None = None
    max_tokens: PositiveInt = 16_000
    no_cache: bool = False
    judge: str | None = None
    prices: dict[str, Price] = {}


class AgentSettings(Group):
    system_prompt: Path | None = None
    max_steps: PositiveInt = 20
    max_result_chars: PositiveInt = 100_000
    defence: Annotated[tuple[Defence, ...], BeforeValidator(_one_or_more)] = ()
    each_defence: bool = False
    skills: Path | None = None


class RunSettings(Group):
    only: Words = ()
    match: MatchKind | None = None
    repeat: PositiveInt = 1
    concurrency: PositiveInt = 10
    shard: Annotated[tuple[int, int], BeforeValidator(_shard)] = (1, 1)
    budget: PositiveFloat | None = None
    no_verify: bool = False
    pin: bool = False
    log: Path | None = None
    resume: str | None = None
    replay: str | None = None


class GateSettings(Group):
    min_score: Share | None = None
    baseline: str | None = None
    max_drop: Share | None = None
    min_held_out: Share | None = None


class Settings(TargetSettings, ToolSettings, ModelSettings, AgentSettings, RunSettings, GateSettings):
    lint: JsonObject = {}
    """The config's `[lint]` table."""
    gate: JsonObject = {}
    """The config's `[gate]` table."""
