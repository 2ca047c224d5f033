"""What a client may reach: files under one folder, the named targets, and one budget."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from mcp_qa_eval.commands.run import run_files
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import SKIPPED_FOLDERS, bundled_folder, user_path
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.run import Header
from mcp_qa_eval.core.text import did_you_mean, shorten
from mcp_qa_eval.core.trial import GradedTrial
from mcp_qa_eval.proofs.lockfile import lock_path
from mcp_qa_eval.results.run import RunResult
from mcp_qa_eval.runlog.storage import HOME, find_log
from mcp_qa_eval.suite.files import QUESTION_SUFFIXES

TRANSCRIPTS = (".jsonl",)

_MOST_NAMED = 20

_UNNAMED = "default"
_NO_SERVER = {"image": (), "compose": None, "mcp_config": None, "server": (), "url": (), "command": None}


class Folder:
    """The current folder. Every path is checked before anything opens it."""

    def __init__(self) -> None:
        self._root = Path.cwd().resolve()
        self._bundled = bundled_folder("questions").resolve()

    def confine(self, path: str | Path) -> Path:
        """The refusal is the same whether or not the file exists."""
        if "\0" in str(path):
            raise SetupError("A path can't hold a NUL character. Give one relative to the server's folder.")
        whole = self._root / user_path(path)
        real = Path(os.path.realpath(whole))
        if not (real.is_relative_to(self._root) or real.is_relative_to(self._bundled)):
            raise SetupError(
                f"{shorten(str(path), 200)} leads outside the folder that this server was started in. "
                "Copy the file into that folder, and give its relative path."
            )
        if real.exists() and not (real.is_file() or real.is_dir()):
            raise SetupError(f"{path} is not an ordinary file. Name one that is.")
        return whole

    def question_files(self, names: Sequence[str]) -> list[Path]:
        paths = [self._find(name, QUESTION_SUFFIXES) for name in names]
        for path in paths:
            for file in self._files_under(path, QUESTION_SUFFIXES) if path.is_dir() else [path]:
                self.confine(lock_path(file))
        return paths

    def transcripts(self, name: str) -> Path:
        return self._find(self._log_name(name), TRANSCRIPTS)

    def run_logs(self, name: str) -> list[Path]:
        """A folder stands for the logs of a run's shards."""
        path = self.transcripts(name)
        logs = self._files_under(path, TRANSCRIPTS) if path.is_dir() else [path]
        if not logs:
            raise SetupError(f"The folder {name} has no run logs. Name a .jsonl file, or give last.")
        return logs

    def skills(self, name: str | Path) -> Path:
        """Skills are found through links, so every link on the way is checked."""
        path = self.confine(name)
        seen: set[str] = set()
        for parent, folders, files in os.walk(path, followlinks=True):
            is_new = os.path.realpath(parent) not in seen
            seen.add(os.path.realpath(parent))
            folders[:] = set(folders) - SKIPPED_FOLDERS if is_new else []
            for entry in (*folders, *files):
                self.confine(Path(parent, entry))
        return path

    def check_log_home(self) -> None:
        """A link here would lead a run to another folder's logs."""
        for path in (HOME, HOME / "last", HOME / "earlier"):
            self.confine(path)

    def relative(self, text: str) -> str:
        """Without this machine's paths, which a client can't use and need not know."""
        for folder in (self._bundled, self._root):
            if folder != folder.parent:
                text = re.sub(
                    rf"{re.escape(str(folder))}(?![\w/\\.-])", ".", text.replace(f"{folder}{os.sep}", "")
                )
        return text

    def _log_name(self, name: str) -> str:
        if name == "last":
            self.check_log_home()
        return str(find_log(name))

    def _find(self, name: str, suffixes: tuple[str, ...]) -> Path:
        """Where the command line looks too."""
        bundled_name = name.removeprefix("questions/")
        for place in (Path(name), Path("questions", name), self._bundled / bundled_name):
            if (path := self.confine(place)).exists():
                return path
            if ".." in place.parts:
                break
        known = self._known(suffixes)
        hint = did_you_mean(name, known) + f" There are: {', '.join(known[:_MOST_NAMED])}."
        raise SetupError(f"There is no file {shorten(name, 200)}.{hint}")

    def _known(self, suffixes: tuple[str, ...]) -> list[str]:
        names = []
        for folder in (self._root, self._root / "questions", self._bundled):
            with suppress(SetupError, OSError):
                names += sorted(file.name for file in self.confine(folder).iterdir())
        return [name for name in dict.fromkeys(names) if name.lower().endswith(suffixes)]

    def _files_under(self, folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
        found = []
        for parent, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            found += [self.confine(Path(parent, name)) for name in names if name.lower().endswith(suffixes)]
        return sorted(found)


class Targets:
    """The config's tables, those that its `target` key or `--target` names, and one that it describes."""

    def __init__(self, settings: Settings) -> None:
        self._by_name = {
            name: settings.but(target=(name,), **_NO_SERVER) for name in (*settings.target, *settings.targets)
        }
        if any(getattr(settings, key) for key in _NO_SERVER):
            self._by_name.setdefault(_UNNAMED, settings.but(target=()))

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    def settings_for(self, name: str | None, files: Sequence[QuestionFile] = ()) -> Settings:
        """With the target that was asked for; else the files' own; else the only one."""
        if name is not None:
            return self._named(name, "The target")
        wanted = {file.target: file.name for file in files if file.target}
        if len(wanted) == 1 and all(file.target for file in files):
            [(name, file)] = wanted.items()
            return self._named(name, f"{file}'s target")
        if len(self._by_name) == 1 and wanted.keys() <= self._by_name.keys():
            return self._by_name[self.names[0]]
        raise SetupError(f"The files do not name one target between them, so give `target`. {self._hint}")

    def _named(self, name: str, what: str) -> Settings:
        if name not in self._by_name:
            hint = did_you_mean(name, self._by_name)
            raise SetupError(f"{what}, {shorten(name)}, is not named in the config.{hint} {self._hint}")
        return self._by_name[name]

    @property
    def _hint(self) -> str:
        valid = f"The valid targets are: {', '.join(self._by_name)}." if self._by_name else "It names none."
        return (
            f"{valid} To add one, the user gives mcp-qa-eval.toml a [targets.NAME] table, "
            "or this server --target NAME, and restarts it."
        )


class _Meter:
    def __init__(self) -> None:
        self.unfinished = 0
        self.dollars = 0.0

    def begin(self, header: Header, trials: int) -> None:
        self.unfinished = trials

    def advance(self, graded: GradedTrial) -> None:
        self.unfinished -= not graded.key.confirmation
        usages = (graded.trial.usage, *(verdict.usage for verdict in graded.verdicts))
        self.dollars += sum(usage.dollars or 0 for usage in usages if usage)


class SharedBudget:
    """Paid runs take turns, and each may spend what the others left."""

    def __init__(self, dollars: float) -> None:
        self.left = self._given = dollars
        self._turn = anyio.Lock()

    async def run(self, files: Sequence[Path], settings: Settings) -> RunResult:
        async with self._turn:
            if self.left <= 0:
                raise SetupError(
                    f"The budget of ${self._given:g} is used up. Pass no_model to answer by the proofs, "
                    "or ask the user to restart this server with a new --budget."
                )
            grant, meter = min(self.left, settings.budget or self.left), _Meter()
            paid = settings.needing_a_model().but(budget=grant)
            try:
                return await run_files(files, paid, progress=meter)
            finally:
                # What a trial that was cut short had spent is not known, so the worst is assumed.
                cost = max(meter.dollars, grant if meter.unfinished else 0)
                self.left = max(self.left - cost, 0)


@dataclass(frozen=True)
class Access:
    """All that the tools may touch."""

    settings: Settings
    folder: Folder
    targets: Targets
    budget: SharedBudget | None
