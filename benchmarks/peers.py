"""Installs each peer from its registry, in an environment of its own, on first use."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.places import CACHE
from benchmarks.timing import BenchmarkError

_SDKS = ("anthropic==2.25.0", "mcp==2.4.1")
PINS = {
    "promptfoo": ("promptfoo@0.126.0", "node@22.23.3"),
    "pydantic-evals": ("pydantic-evals==2.82.0", "pydantic-ai-slim[anthropic,mcp]==2.82.0", *_SDKS),
    "inspect": ("inspect-ai==0.3.298", *_SDKS),
}


def python_of(peer: str) -> Path:
    def install(folder: Path) -> None:
        _run([sys.executable, "-m", "venv", folder])
        _run([folder / "bin" / "python", "-m", "pip", "install", "--quiet", *PINS[peer]])

    return _installed(peer, install) / "bin" / "python"


def promptfoo_command() -> list[Path]:
    """With a Node of its own, since it needs a newer one than many systems have."""

    def install(folder: Path) -> None:
        promptfoo, node = PINS["promptfoo"]
        npm = ["npm", "install", "--prefix", str(folder), "--save-exact", "--no-audit", "--no-fund"]
        _run([*npm, node])
        # Under an older Node, npm leaves out optional packages. The scripts fetch browsers and runtimes.
        path = f"{folder / 'node_modules' / 'node' / 'bin'}{os.pathsep}{os.environ['PATH']}"
        _run([*npm, "--ignore-scripts", promptfoo], PATH=path)

    modules = _installed("promptfoo", install) / "node_modules"
    return [modules / "node" / "bin" / "node", modules / ".bin" / "promptfoo"]


def _installed(peer: str, install: Callable[[Path], None]) -> Path:
    folder = CACHE / "peers" / peer
    receipt, pins = folder / "installed.txt", "\n".join(PINS[peer])
    if not receipt.exists() or receipt.read_text() != pins:
        print(f"Installing {peer}…", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        install(folder)
        receipt.write_text(pins)
    return folder


def _run(words: Sequence[str | os.PathLike[str]], **variables: str) -> None:
    try:
        subprocess.run(words, check=True, stdout=sys.stderr, env=os.environ | variables)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BenchmarkError(f"Cannot install a peer: {error}") from None
