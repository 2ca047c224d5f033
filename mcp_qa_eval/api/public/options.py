"""The keywords of the Python API. Each is the setting of that name, and None means that it is not given."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from mcp_qa_eval.core.case import MatchKind
from mcp_qa_eval.core.run import Defence

StrPath = str | os.PathLike[str]
Words = str | Sequence[str]
Share = float | str
"""0.9 or "90%"."""


class VerifyOptions(TypedDict, total=False):
    target: Words | None
    image: Words | None
    compose: StrPath | None
    mcp_config: StrPath | None
    server: Words | None
    url: Words | None
    command: StrPath | None
    args: str | Sequence[StrPath] | None
    env: Mapping[str, str] | None
    transport: Literal["stdio", "http", "sse"] | None
    port: int | None
    path: str | None
    health_path: str | None
    no_docker: bool | None
    config: StrPath | None

    token: str | None
    header: Mapping[str, str] | None
    oauth: bool | None
    client_id: str | None
    client_secret: str | None
    issuer: str | None
    scope: Words | None
    ca_bundle: StrPath | None

    tool_timeout: float | None
    only: Words | None
    match: MatchKind | None
    concurrency: int | None


class RunOptions(VerifyOptions, total=False):
    allow_tool: Words | None
    allow_writes: bool | None
    describe: StrPath | None

    model: Words | None
    base_url: str | None
    no_model: bool | None
    effort: str | None
    max_tokens: int | None
    no_cache: bool | None
    judge: str | None

    system_prompt: StrPath | None
    max_steps: int | None
    max_result_chars: int | None
    defence: Defence | Sequence[Defence] | None
    each_defence: bool | None
    skills: StrPath | None

    repeat: int | None
    shard: str | tuple[int, int] | None
    budget: float | None
    no_verify: bool | None
    pin: bool | None
    log: StrPath | None
    resume: StrPath | None
    replay: StrPath | None

    min_score: Share | None
    baseline: StrPath | None
    max_drop: Share | None
    min_held_out: Share | None
