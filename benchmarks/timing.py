"""Runs one command in a clean environment, and measures its whole process tree."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.results import Figures

_INHERITED = ("PATH", "LANG", "LC_ALL", "TMPDIR", "DOCKER_HOST")
_NOTHING_LISTENS = "http://127.0.0.1:9"
_SAMPLE_SECONDS = 0.02
_SAMPLES_PER_CENSUS = 25


class BenchmarkError(Exception):
    """A measurement that doesn't count."""


@dataclass(frozen=True)
class Command:
    words: Sequence[object]
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Timed:
    figures: Figures
    output: str


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="mcp-qa-eval-bench-") as folder:
        yield Path(folder)


def timed(command: Command, folder: Path, model_url: str = _NOTHING_LISTENS) -> Timed:
    """`folder` is the command's home too, so no credential or profile of the user's can reach it."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment |= {"HOME": str(folder), "ANTHROPIC_BASE_URL": model_url, "ANTHROPIC_API_KEY": "dummy-key"}
    words = [str(word) for word in command.words]
    out, err = folder / "stdout.txt", folder / "stderr.txt"
    ended = threading.Event()
    sizes = [0]
    with out.open("wb") as stdout, err.open("wb") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            words,
            cwd=folder,
            env=environment | dict(command.variables),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
        sampler = threading.Thread(target=lambda: sizes.extend(_resident_sizes(process.pid, ended)))
        sampler.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            ended.set()
            sampler.join()
            process.terminate()
    if process.returncode:
        said = out.read_text()[-1500:] + err.read_text()[-1500:]
        raise BenchmarkError(f"{' '.join(words)} exited with {process.returncode}:\n{said}")
    figures = {"wall": wall, "cpu": usage.ru_utime + usage.ru_stime, "memory": max(sizes) / 1e6}
    return Timed(figures, out.read_text())


def _resident_sizes(pid: int, ended: threading.Event) -> Iterator[int]:
    """Sampled, because `ru_maxrss` is of the largest process alone, and starts at our own peak."""
    tree: list[psutil.Process] = []
    for sample in count():
        if ended.wait(_SAMPLE_SECONDS):
            return
        if sample % _SAMPLES_PER_CENSUS == 0:
            with suppress(psutil.Error):
                tree = [root := psutil.Process(pid), *root.children(recursive=True)]
        yield sum(map(_resident_size, tree))


def _resident_size(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0
