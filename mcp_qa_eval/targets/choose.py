"""Decides which targets the options, the config and the question files mean."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.endpoint import Target
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.frozen import JsonObject
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.settings import TargetSettings
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.targets.command_line import split_command
from mcp_qa_eval.targets.mcp_config import read_servers
from mcp_qa_eval.targets.naming import command_name, hide_secrets, url_name
from mcp_qa_eval.targets.options import anchor, apply_options
from mcp_qa_eval.targets.presets import PRESETS, preset
from mcp_qa_eval.targets.spec import Choice, read_spec
from mcp_qa_eval.targets.target import SpecTarget
from mcp_qa_eval.targets.variables import WORKSPACE, expand

log = logging.getLogger(__name__)

_DEMO_FILE = "memos_eval.xml"


def choose_targets(settings: TargetSettings, files: Sequence[QuestionFile] = ()) -> list[Target]:
    """Every target that was asked for, with distinct names. Nothing is started."""
    seen: Counter[str] = Counter()
    targets: list[Target] = []
    for choice in choose(settings, files):
        name = secrets.redact(choice.name)
        seen[name] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        demo_image = choice.preset == "demo" and not settings.no_docker
        targets.append(SpecTarget(name, choice.spec, choice.folder, demo_image=demo_image))
    return targets


def choose(settings: TargetSettings, files: Sequence[QuestionFile] = ()) -> list[Choice]:
    secrets.hide(settings.token)
    choices = apply_options(list(_given(settings)) or [_named(_implied(settings, files), settings)], settings)
    for choice in choices:
        hide_secrets(choice.spec)
        if fault := choice.spec.contradiction():
            raise SetupError(f"{choice.where}: {fault}.")
        if settings.no_docker and not (choice.spec.command or choice.spec.url):
            raise SetupError(
                f"{choice.name} runs in a container. Drop --no-docker, or give a command or a URL."
            )
    return choices


def _choice(name: str, table: JsonObject, where: str, folder: Path | None = None) -> Choice:
    return Choice(name, anchor(read_spec(table, where), folder, where), where, folder)


def _given(settings: TargetSettings) -> Iterator[Choice]:
    if settings.server and not settings.mcp_config:
        raise SetupError(
            "--server picks from a file. Name it with --mcp-config, as in --mcp-config .mcp.json."
        )
    if settings.command and settings.url:
        raise SetupError(
            "Give --command or --url, not both. A command that serves HTTP needs only {port} or --port."
        )
    for name in settings.target:
        yield _named(name, settings)
    for image in settings.image:
        is_folder = image.startswith((".", "/")) or os.path.isabs(image)  # noqa: PTH117
        yield _choice(image, {"build" if is_folder else "image": image}, "--image")
    if settings.compose is not None:
        yield _choice(f"compose {settings.compose}", {"compose": settings.compose}, "--compose")
    if settings.mcp_config:
        for name, table, folder in read_servers(settings.mcp_config, settings.server):
            yield _choice(name, table, f"{settings.mcp_config}, server {name}", folder)
    for url in settings.url:
        yield _choice(url_name(url.strip()), {"url": url}, "--url")
    if settings.command is not None:
        words = split_command(settings.command, None)
        yield _choice(command_name([*words, *settings.args]), {"command": words}, "--command")


def _named(name: str, settings: TargetSettings) -> Choice:
    if name in settings.targets:
        config = settings.config or Path("mcp-qa-eval.toml")
        where = f"{config}, [targets.{name}]"
        folder = config.absolute().parent
        return _choice(name, expand(settings.targets[name], where, {WORKSPACE: str(folder)}), where, folder)
    if (base := name.partition(":")[0]) in PRESETS:
        name, table = preset(name, settings.transport)
        return Choice(name, read_spec(table, name), f"The target {name}", preset=base)
    if "://" in name:
        raise SetupError("A target's name can't be an address. Give that with --url.")
    hint = did_you_mean(name, [*settings.targets, *PRESETS])
    raise SetupError(f"There is no target {name}.{hint} {_choices(settings)}")


def _implied(settings: TargetSettings, files: Sequence[QuestionFile]) -> str:
    if not files:
        if len(settings.targets) != 1:
            raise SetupError(f"No target was given. {_choices(settings)}")
        return next(iter(settings.targets))
    names = {}
    for file in files:
        if not file.target and (file.path.name != _DEMO_FILE or os.environ.get("CI")):
            raise SetupError(f"No target was given, and {file.name} names none. {_choices(settings)}")
        names[file.target or "demo"] = file.name
    if len(names) > 1:
        listing = ", ".join(f"{file} is for {name}" for name, file in names.items())
        raise SetupError(f"The files are for different targets: {listing}. Run them apart, or give --target.")
    if not all(file.target for file in files):
        log.info("No target was given, so %s runs against the bundled demo server.", _DEMO_FILE)
    return next(iter(names))


def _choices(settings: TargetSettings) -> str:
    ways = {
        "--url http://localhost:8000/mcp": "a server that is running",
        '-c "python server.py"': "a command",
        "--image NAME": "a container",
        "--compose SERVICE": "a compose service",
        "--mcp-config .mcp.json": "your editor's servers",
        **{f"--target {name}": "from your config" for name in settings.targets},
        "--target demo|notes|helpdesk": "a bundled server",
        "--target memos": "the memos image",
    }
    return "Choose one:" + "".join(f"\n  {option:<32} {meaning}" for option, meaning in ways.items())
