"""Copies a file or a folder so that nothing in the copy leads back to the original."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError

SCRATCH_PREFIX = "mcp-qa-eval-"

# SQLite keeps a database's latest commits, or the means to undo a torn one, beside it.
_JOURNALS = ("-wal", "-journal")


def make_copy(original: Path, copy: Path) -> None:
    """`copy` is a new path in a scratch folder."""
    source = real_path(original)
    if (source / ".git").is_file():
        raise SetupError(
            f"{original} is a git worktree or submodule, so a commit in its copy would go to the real "
            f"repository. Make a whole one with `git clone {original} NEW`, and use that."
        )
    try:
        _Copier(copy.parent.parent).add_root(source, copy)
    except OSError as error:
        raise SetupError(
            f"Cannot copy {error.filename or original}: {error.strerror}. "
            "Check that it can be read, and that the temporary folder has room."
        ) from None


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, it does not fail on a loop of links."""
    return Path(os.path.realpath(path))


class _Copier:
    def __init__(self, temporary: Path) -> None:
        self._temporary = temporary
        self._roots: dict[Path, Path] = {}
        """The original, and each place outside it that a link leads to, with their copies."""

    def add_root(self, source: Path, copy: Path) -> None:
        self._roots[source] = copy
        self._add(source, copy)
        for suffix in _JOURNALS if source.is_file() else ():
            self._add_if_there(Path(f"{source}{suffix}"), Path(f"{copy}{suffix}"))

    def _add_if_there(self, source: Path, copy: Path) -> None:
        with suppress(FileNotFoundError):
            self._add(source, copy)

    def _add(self, source: Path, copy: Path) -> None:
        mode = source.lstat().st_mode
        if stat.S_ISLNK(mode):
            self._add_link(source, copy)
        elif stat.S_ISREG(mode):
            shutil.copyfile(source, copy)
            _copy_metadata(source, copy)
        elif stat.S_ISDIR(mode):
            copy.mkdir()
            for child in sorted(source.iterdir()):
                if not self._leaves_out(child):
                    self._add_if_there(child, copy / child.name)
            _copy_metadata(source, copy)

    def _add_link(self, link: Path, copy: Path) -> None:
        target = real_path(link)
        if inside := self._copy_of(target):
            copy.symlink_to(os.path.relpath(inside, copy.parent), target.is_dir())
        elif next(iter(self._roots)).is_relative_to(target):
            raise SetupError(
                f"{link} links to {target}, which holds what is being copied. "
                "Remove the link, or copy that folder instead."
            )
        elif target.exists():
            self.add_root(target, copy)

    def _copy_of(self, path: Path) -> Path | None:
        roots = (root for root in self._roots if path.is_relative_to(root))
        return next((self._roots[root] / path.relative_to(root) for root in roots), None)

    def _leaves_out(self, path: Path) -> bool:
        """Other copies, and what git would follow to a real repository or worktree."""
        if path.name == ".git" and path.is_file():
            gitdir = Path(os.fsdecode(path.read_bytes()).removeprefix("gitdir:").strip())
            return gitdir.is_absolute() or not self._copy_of(real_path(path.parent / gitdir))
        is_scratch = path.parent == self._temporary and path.name.startswith(SCRATCH_PREFIX)
        return is_scratch or path.parts[-2:] == (".git", "worktrees")


def _copy_metadata(source: Path, copy: Path) -> None:
    """The copy is for writing to, though the original may be kept read-only."""
    found = source.stat()
    copy.chmod(stat.S_IMODE(found.st_mode) | stat.S_IRUSR | stat.S_IWUSR)
    os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns))
