"""Imports only the parts of a model SDK that get used.

Each SDK's `__init__` files import thousands of generated types, which takes longer than a short run's
requests, and we use a handful. Here such a package starts empty, and fetches a name from the module that
its `__init__` would have taken it from. Asking for any other name runs the real `__init__`.
"""

import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

_DEFERRED = re.compile(r"(anthropic|openai)(\.types(\..+)?)?")
_RELATIVE_IMPORT = re.compile(r"^from (\.+\w[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_READ_BY_INIT = ("ANTHROPIC_LOG", "OPENAI_LOG")


def import_sdks_lazily() -> None:
    """It changes how the whole process imports the SDKs, so it is for a process of our own."""
    if not any(map(os.environ.get, _READ_BY_INIT)):
        sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if _DEFERRED.fullmatch(name) else None
        if spec and spec.submodule_search_locations and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        homes = _homes(Path(self.path).read_text(encoding="utf-8"))

        def fetch(name: str) -> Any:
            if name in homes:
                setattr(module, name, getattr(import_module(homes[name], self.name), name))
            elif PathFinder.find_spec(name, module.__path__):
                return import_module(f".{name}", self.name)
            else:
                del vars(module)["__getattr__"]
                SourceFileLoader.exec_module(self, module)
            return getattr(module, name)

        vars(module)["__getattr__"] = fetch


def _homes(source: str) -> dict[str, str]:
    """For each name that the source imports unchanged from within its package, the module that has it."""
    homes = {}
    for home, listing in _RELATIVE_IMPORT.findall(source):
        for entry in listing.strip("()").split(","):
            match entry.split():
                case [name]:
                    homes[name] = home
                case [name, "as", alias] if name == alias:
                    homes[name] = home
    return homes
