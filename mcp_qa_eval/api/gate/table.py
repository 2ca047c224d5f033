"""The config's `[gate]` table."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import StrictBool, ValidationError

from mcp_qa_eval.api.settings import CONFIG_FILE
from mcp_qa_eval.core.bundled import bundled_folder
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.settings import GateSettings, Settings, Words
from mcp_qa_eval.core.text import did_you_mean, read_text

_EXAMPLE = """
  [gate]
  tests = "pytest -q"
  lint = true
  cases = "cases.yaml"
  verify = "eval.xml"
  model = "eval.xml"
  min_score = 0.9"""
_FILES = "a question file, or a list of them"
_SWITCH = "true or false"
_WANTED = {
    "tests": "a command, or a list of its words",
    "lint": _SWITCH,
    "skills": "a folder",
    "cases": _FILES,
    "verify": _FILES,
    "require_proofs": _SWITCH,
    "model": _FILES,
    "baseline": "a run log, or a saved baseline",
}


class GateTable(GateSettings):
    tests: str | tuple[str, ...] = ()
    lint: StrictBool = False
    skills: str | None = None
    cases: Words = ()
    verify: Words = ()
    require_proofs: StrictBool = False
    model: Words = ()


def config_of(settings: Settings) -> Path:
    return settings.config or CONFIG_FILE


def read_table(settings: Settings) -> GateTable:
    """With its paths taken from the config's folder."""
    config = config_of(settings)
    if not settings.gate:
        raise SetupError(
            f"There is no [gate] table in {config}. Add one, with the layers you have:{_EXAMPLE}"
        )
    try:
        table = GateTable(**{key.replace("-", "_"): value for key, value in settings.gate.items()})
    except ValidationError as error:
        complaints = dict.fromkeys(f"{config}, [gate] {_complaint(fault)}" for fault in error.errors())
        raise SetupError("\n".join(complaints)) from None
    _check_limits(table, config)
    folder, baseline = config.parent, table.baseline
    return table.but(
        skills=table.skills and str(_beside(folder, table.skills)),
        baseline=baseline if baseline in (None, "last") else str(_beside(folder, baseline or "")),
        **{key: _files(getattr(table, key), key, config) for key in ("cases", "verify", "model")},
    )


def _complaint(fault: Mapping[str, Any]) -> str:
    key = str(fault["loc"][0])
    if key in _WANTED:
        return f"{key}: give {_WANTED[key]}."
    if key in GateTable.model_fields:
        return f"{key}: {fault['msg'].removeprefix('Value error, ')}."
    if key in Settings.model_fields:
        return f"{key}: that is a setting of every command. Move it above the config's first table."
    hint = did_you_mean(key, GateTable.model_fields) or f" The keys are {', '.join(GateTable.model_fields)}."
    return f"{key}: there is no such key.{hint}"


def _check_limits(table: GateTable, config: Path) -> None:
    """A limit that is written down must be one that is kept."""
    top = {key.replace("-", "_") for key in tomllib.loads(read_text(config))} if config.is_file() else set()
    for key in (key for key in GateSettings.model_fields if key in table.model_fields_set):
        if key in top:
            raise SetupError(f"{config} sets {key} both at its top and in [gate]. Keep one.")
        if not table.model:
            raise SetupError(f"{config}, [gate] {key}: it limits the model layer. Name its files in `model`.")
    if table.require_proofs and not table.verify:
        raise SetupError(f"{config}, [gate] require_proofs: name the files that need them in `verify`.")


def _beside(folder: Path, name: str) -> Path:
    return folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises for an unknown user)


def _files(names: Sequence[str], key: str, config: Path) -> tuple[str, ...]:
    def find(name: str) -> str:
        folders = (config.parent, config.parent / "questions", bundled_folder("questions"))
        for folder in folders:
            if name and os.path.exists(path := _beside(folder, name)):  # noqa: PTH110
                return str(path)
        near = (file.name for folder in folders for file in folder.glob("*.*ml"))
        hint = did_you_mean(name, near) or f" Give {_FILES}, relative to the config."
        raise SetupError(f"{config}, [gate] {key}: there is no file {name}.{hint}")

    return tuple(map(find, names))
