"""Decides which outside agents a run starts, what they inherit, and which options they can't honour."""

import logging
import os
from collections.abc import Mapping, Sequence

from mcp_qa_eval.agents.programs import CLIENTS
from mcp_qa_eval.agents.programs.base import Program
from mcp_qa_eval.agents.programs.command import Command
from mcp_qa_eval.config.dotenv import ENV_FILE, set_by_dotenv
from mcp_qa_eval.config.loading import variable_of
from mcp_qa_eval.config.settings import CONFIG_FILE, DEFAULT_MODEL, OUTSIDE_CONCURRENCY, Settings, flag_of
from mcp_qa_eval.core.credentials import hide_in_command
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.run import AgentKind
from mcp_qa_eval.targets.process import split_command

log = logging.getLogger(__name__)

ADD_A_MODEL = (
    "Set ANTHROPIC_API_KEY, choose another --model, or use your own --agent claude-code or --agent codex"
)

_FOR_OUR_LOOP = ("max_steps", "max_result_chars")
_FOR_OUR_REQUESTS = ("base_url", "max_tokens", "no_cache")
"""A judge takes these too."""


def named_agents(settings: Settings) -> list[AgentKind]:
    """None unless the user asked: a client spends their plan."""
    for name in ("agent", "agent_command"):
        if getattr(settings, name) and settings.source(name) == ".env":
            raise SetupError(
                f"{ENV_FILE} sets {variable_of(name)}, but it may start no command. "
                f"Give {flag_of(name)} instead, or move it to {CONFIG_FILE}."
            )
        if getattr(settings, name) and settings.no_model:
            raise SetupError(f"--no-model and {flag_of(name)} contradict each other. Give one.")
    own: list[AgentKind] = [] if settings.agent_command is None else ["command"]
    return [*dict.fromkeys(settings.agent), *own]


def models_for(agent: AgentKind, settings: Settings) -> Sequence[str | None]:
    models = tuple(dict.fromkeys(settings.model))
    if agent == "builtin":
        return models or [DEFAULT_MODEL]
    named_by = settings.source("agent_command" if agent == "command" else "agent")
    if models and named_by == "flag" and settings.source("model") != "flag":
        log.info("The configured model is not passed to an agent that a flag names. To pass one, give -m.")
        return [None]
    return models or [None]


def with_concurrency(settings: Settings, programs: Mapping[str, Program]) -> Settings:
    """An outside agent has a lower default."""
    is_default = "concurrency" not in settings.model_fields_set
    return settings.but(concurrency=OUTSIDE_CONCURRENCY) if programs and is_default else settings


def make_programs(
    agents: Sequence[AgentKind], settings: Settings, targets: Sequence[Target]
) -> dict[str, Program]:
    """Raises `SetupError` for an option that one of them can't honour. Nothing is started."""
    outside = [name for name in agents if name == "command" or name in CLIENTS]
    env = _environment(settings, targets) if outside else {}
    # `.env` could send a client's sign-in elsewhere, or load code into it.
    for_clients = {name: value for name, value in env.items() if name not in set_by_dotenv()}
    programs: dict[str, Program] = {
        str(name): CLIENTS[name](for_clients)
        if name in CLIENTS
        else Command(env, _words(settings.agent_command or ""))
        for name in outside
    }
    _check_options(programs, settings, has_builtin="builtin" in agents)
    return programs


async def check_programs(programs: Mapping[str, Program]) -> None:
    for program in programs.values():
        if program.version is None:
            await program.check()


def _words(command: str | Sequence[str]) -> Sequence[str]:
    if not "".join(command).strip():
        raise SetupError('--agent-command is empty. Give a program, as in "python my_agent.py".')
    words = split_command(command, None)
    hide_in_command(words)
    return words


def _environment(settings: Settings, targets: Sequence[Target]) -> dict[str, str]:
    ours = set(map(variable_of, Settings.model_fields))
    env = {
        name: value
        for name, value in os.environ.items()
        if name in settings.model_keys
        or not (name in ours or any(target.is_credential(name, value) for target in targets))
    }
    # The proxy is on this machine, and its token must not pass through a web proxy.
    direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    return env | {"no_proxy": direct, "NO_PROXY": direct} if direct != "*,127.0.0.1" else env


def _check_options(programs: Mapping[str, Program], settings: Settings, *, has_builtin: bool) -> None:
    if not programs:
        if "agent_timeout" in settings.model_fields_set and settings.source("agent_timeout") == "flag":
            raise SetupError(
                "--agent-timeout is for a client or --agent-command, and none is named. Drop it."
            )
        return
    for name, program in programs.items():
        if settings.budget and not program.tells_cost:
            raise SetupError(
                f"--budget cannot be kept, as {_agent(name)} does not tell what it spends. "
                "Drop it, from the config too."
            )
        if settings.replay:
            raise SetupError(f"--replay is for the builtin agent: {_agent(name)} may change unseen. Drop it.")
    for option in (*_FOR_OUR_LOOP, *_FOR_OUR_REQUESTS, "effort"):
        unable = [name for name, program in programs.items() if option != "effort" or not program.is_client]
        if not unable or option not in settings.model_fields_set or not getattr(settings, option):
            continue
        names = " or ".join(map(_agent, unable))
        has_a_taker = (
            has_builtin or len(unable) < len(programs) or (settings.judge and option not in _FOR_OUR_LOOP)
        )
        if not has_a_taker and settings.source(option) == "flag":
            raise SetupError(
                f"{flag_of(option)} cannot be applied to {names}, which has its own setting. Drop it."
            )
        log.warning("%s does not apply to %s.", flag_of(option), names)


def _agent(name: str) -> str:
    return "--agent-command" if name == "command" else name
