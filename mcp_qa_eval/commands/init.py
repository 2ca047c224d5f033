"""Sets a folder up for a server: its config, and a first question from a live read."""

import io
import logging
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from mcp_qa_eval.authoring.first_arguments import Arguments
from mcp_qa_eval.authoring.first_question import find_candidates, first_that_holds
from mcp_qa_eval.authoring.first_values import Candidate
from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.config.dotenv import ENV_FILE
from mcp_qa_eval.config.loading import CONFIG_FORMAT
from mcp_qa_eval.config.settings import CONFIG_FILE, TARGET_KEYS, Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import decode, read_bytes, read_text
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.variables import unfilled
from mcp_qa_eval.lint.replays import PAUSE
from mcp_qa_eval.runner.servers import open_toolbox
from mcp_qa_eval.suite.rendering import render_file
from mcp_qa_eval.targets.choose import PRESETS, choose
from mcp_qa_eval.targets.copying import real_path
from mcp_qa_eval.targets.scratch import copied_path, place_of, pointed_at_copy
from mcp_qa_eval.targets.spec import Choice
from mcp_qa_eval.targets.table import is_unnamed, render_table

log = logging.getLogger(__name__)

_EDITOR_CONFIGS = (Path(".mcp.json"), Path(".cursor/mcp.json"), Path(".vscode/mcp.json"))
_IGNORE_FILE = Path(".gitignore")


@dataclass(frozen=True)
class Project:
    question: Candidate
    changes: dict[Path, str]
    """What each file gained, in words."""
    arguments: str
    """What `verify`, `run` and `draft` need, quoted for a shell."""


async def init_project(
    settings: Settings,
    *,
    name: str | None = None,
    tool: str | None = None,
    arguments: JsonObject | None = None,
) -> Project:
    """Nothing is written until the question's proof has held on the target as the config describes it."""
    config = settings.config or CONFIG_FILE
    if config.absolute().parent != Path.cwd():
        raise SetupError(f"init writes beside its config. Run it in {config.parent}.")
    settings = _with_editor_config(settings)
    target = one_target(settings)
    is_new = is_unnamed(settings)
    if not is_new and (name or settings.reads or settings.copy or settings.var):
        raise SetupError(
            f"{target.name} is already a target, so --name, --reads, --copy and --var can't apply. "
            "Drop them, or set `reads`, `copy` and `vars` in its table."
        )
    if settings.copy:
        settings = _with_copy_variable(settings, settings.copy)
        target = one_target(settings)
    choice = pointed_at_copy(choose(settings)[0])
    arguments = arguments and _with_names(arguments, choice)
    if not is_new:
        name = settings.target[0] if settings.target else target.name
    elif name is not None and name != _slug(name):
        raise SetupError(f"--name takes small letters, digits, - and _, as in {_slug(name)}.")
    if name:
        _refuse_to_overwrite(name, is_new, settings)

    log.info("Reading from %s, twice.", target.name)
    async with open_toolbox(target, settings) as toolbox:
        name = name or _new_name(target.name if settings.mcp_config else toolbox.server.name)
        _refuse_to_overwrite(name, is_new, settings)
        candidates = await find_candidates(toolbox, Arguments(choice), tool, arguments)

    table, variables = render_table(settings, name) if is_new else ("", {})
    additions = _secret_files(variables)
    old = read_text(config) if config.exists() else None
    if old is None or table:
        additions[config] = (f"format = {CONFIG_FORMAT}\n" if old is None else "") + (table and "\n" + table)
    document = _parsed(config, f"{old or ''}\n{additions.get(config, '')}", table)
    os.environ.update(variables)
    saved = Settings(
        target=(name,), targets=document.get("targets", {}), config=config, no_docker=settings.no_docker
    )
    await anyio.sleep(PAUSE)
    async with open_toolbox(one_target(saved), settings) as toolbox:
        question = await first_that_holds(candidates, toolbox)

    file = _question_file(name)
    first = Question(file="", id="first", named=True, prompt=question.prompt, expected=question.answer)
    additions[file] = render_file([first.but(proof=question.proof)], name)
    append_all(additions)
    gains = {
        config: f"the target {name}" if table else "no target, since this one is bundled",
        file: "a first question",
        ENV_FILE: f"{', '.join(variables)}; keep this file out of version control",
        _IGNORE_FILE: str(ENV_FILE),
    }
    words = [file.as_posix()]
    if any(key.replace("-", "_") in TARGET_KEYS for key in document):
        words += ["--target", name]
    if config != CONFIG_FILE:
        words += ["--config", str(config)]
    return Project(question, {path: gains[path] for path in gains if path in additions}, shlex.join(words))


def _with_editor_config(settings: Settings) -> Settings:
    found = next((path for path in _EDITOR_CONFIGS if path.is_file()), None)
    if settings.gives_target or not found:
        return settings
    log.info("No target was given, so the server comes from %s.", found)
    return settings.but(mcp_config=found)


def _with_copy_variable(settings: Settings, given: Path) -> Settings:
    """So that a question can name each start's copy."""
    spec = pointed_at_copy(choose(settings)[0]).spec
    original = spec.copy or given
    value = place_of(original)
    if value in spec.vars.values():
        return settings
    name = "REPO" if (original / ".git").exists() else "FOLDER" if original.is_dir() else "FILE"
    while name in spec.vars:
        name += "_COPY"
    if Path.cwd().is_relative_to(real_path(original)):
        value = os.path.relpath(original)  # This folder may have another name on the next machine.
    return settings.but(var=settings.var | {name: value})


def _with_names(arguments: JsonObject, choice: Choice) -> JsonObject:
    """With `{{NAME}}` for the copied path, and for the value of any other variable."""
    texts = {key: copied_path(value, choice) for key, value in arguments.items() if isinstance(value, str)}
    return dict(unfilled(arguments | texts, choice.spec.vars))


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", text.lower())[:40].strip("-") or "server"


def _new_name(own: str | None) -> str:
    """One that hides no bundled target."""
    name = _slug(own or "")
    return f"my-{name}" if name in PRESETS else name


def _question_file(name: str) -> Path:
    return Path("questions", f"{_slug(name)}.xml")


def _refuse_to_overwrite(name: str, is_new: bool, settings: Settings) -> None:
    if is_new and name in settings.targets:
        raise SetupError(
            f"{settings.config} already has a target {name}. "
            f"Use it with --target {name}, or add another with --name."
        )
    if os.path.lexists(file := _question_file(name)):
        other = ", or choose another name with --name" if is_new else ""
        raise SetupError(f"{file} already exists, and init never overwrites. Move it away{other}.")


def _parsed(config: Path, text: str, table: str) -> JsonObject:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise SetupError(
            f"{config} writes its targets inline, so a table can't be added. Add this by hand:\n{table}"
        ) from None


def _secret_files(variables: dict[str, str]) -> dict[Path, str]:
    """A secret that came as a flag has to be kept somewhere, or the next command would need it again."""
    from dotenv import dotenv_values

    if not variables:
        return {}
    if _is_tracked(ENV_FILE):
        raise SetupError(
            f"git tracks {ENV_FILE}, so a secret written there would be committed. Run `git rm --cached "
            f"{ENV_FILE}`, or export the secret, as MCP_TOKEN for one, and run init again."
        )
    quoted = {name: re.sub(r"(['\\])", r"\\\1", value) for name, value in variables.items()}
    text = "".join(f"{name}='{value}'\n" for name, value in quoted.items())
    if dotenv_values(stream=io.StringIO(text)) != variables:
        raise SetupError(
            f"{ENV_FILE} can't hold one of the secrets. Export it, as MCP_TOKEN for one, and run init again."
        )
    ignored = read_text(_IGNORE_FILE).split() if _IGNORE_FILE.exists() else []
    if {".env", "/.env", ".env*", "*.env"}.isdisjoint(ignored):
        return {_IGNORE_FILE: f"{ENV_FILE}\n", ENV_FILE: text}
    return {ENV_FILE: text}


def _is_tracked(path: Path) -> bool:
    """By its own name or, if it is a link, by that of the file that would be written."""
    if not shutil.which("git"):
        return False
    real = path.resolve()
    command = ["git", "ls-files", "--error-unmatch", "--", real.name]
    return subprocess.run(command, cwd=real.parent, capture_output=True, check=False).returncode == 0


def append_all(additions: Mapping[Path, str]) -> None:
    with ExitStack() as undo:
        for path, text in additions.items():
            try:
                _append(path, text, undo)
            except (OSError, UnicodeEncodeError) as error:
                why = error.strerror if isinstance(error, OSError) else "its encoding lacks a character"
                raise SetupError(f"Cannot write {path}: {why}. Nothing was written.") from error
        undo.pop_all()


def _append(path: Path, text: str, undo: ExitStack) -> None:
    if not path.parent.exists():
        path.parent.mkdir()
        undo.callback(path.parent.rmdir)
    if path.exists():
        data = _as_continuation(path, text)
        undo.callback(_cut_back, path, path.stat().st_size)
    else:
        data = text.encode()
        path.touch(0o600 if path == ENV_FILE else 0o666, exist_ok=False)
        undo.callback(path.unlink)
    with path.open("ab") as file:
        file.write(data)


def _cut_back(path: Path, size: int) -> None:
    # A file that could not be written to can't be cut either, and needs no cutting.
    with suppress(OSError):
        os.truncate(path, size)


def _as_continuation(path: Path, text: str) -> bytes:
    """On a line of its own, in the file's encoding and with its line ends."""
    old = decode(read_bytes(path), path)
    text = text if not old.text or old.text.endswith(old.line_end) else "\n" + text
    return text.replace("\n", old.line_end).encode(old.encoding.name)
