"""The targets that a client may name. It can never describe one of its own."""

from collections.abc import Sequence

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.settings import Settings
from mcp_qa_eval.core.text import did_you_mean, shorten

_UNNAMED = "default"
_NO_SERVER = {"image": (), "compose": None, "mcp_config": None, "server": (), "url": (), "command": None}


class Targets:
    """The config's tables, those that its `target` key or `--target` names, and one that it describes."""

    def __init__(self, settings: Settings) -> None:
        self._aimed = {
            name: settings.but(target=(name,), **_NO_SERVER) for name in (*settings.target, *settings.targets)
        }
        if any(getattr(settings, key) for key in _NO_SERVER):
            self._aimed.setdefault(_UNNAMED, settings.but(target=()))

    @property
    def names(self) -> list[str]:
        return list(self._aimed)

    def aim(self, name: str | None, files: Sequence[QuestionFile] = ()) -> Settings:
        """At the target that was asked for; else the files' own; else the only one."""
        if name is not None:
            return self._named(name, "The target")
        wanted = {file.target: file.name for file in files if file.target}
        if len(wanted) == 1 and all(file.target for file in files):
            [(name, file)] = wanted.items()
            return self._named(name, f"{file}'s target")
        if len(self._aimed) == 1 and wanted.keys() <= self._aimed.keys():
            return self._aimed[self.names[0]]
        raise SetupError(f"The files do not name one target between them, so give `target`. {self._hint}")

    def _named(self, name: str, what: str) -> Settings:
        if name not in self._aimed:
            hint = did_you_mean(name, self._aimed)
            raise SetupError(f"{what}, {shorten(name)}, is not named in the config.{hint} {self._hint}")
        return self._aimed[name]

    @property
    def _hint(self) -> str:
        valid = f"The valid targets are: {', '.join(self._aimed)}." if self._aimed else "It names none."
        return (
            f"{valid} To add one, the user gives mcp-qa-eval.toml a [targets.NAME] table, "
            "or this server --target NAME, and restarts it."
        )
