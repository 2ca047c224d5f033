"""Where logs are kept, and which one is `last`."""

import logging
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from secrets import token_hex

from mcp_qa_eval.core.errors import SetupError

log = logging.getLogger(__name__)

HOME = Path(".mcp-qa-eval")
_LAST = HOME / "last"


def new_log_path() -> Path:
    return HOME / f"{datetime.now():%Y%m%d-%H%M%S}-{token_hex(3)}.jsonl"


def move_aside(path: Path) -> Path:
    """The number goes last, so that a glob such as `shard-*.jsonl` doesn't pick up older logs."""
    aside = next(name for n in count(1) if not (name := path.with_name(f"{path.name}.{n}")).exists())
    path.rename(aside)
    log.info("Moved the older %s to %s.", path, aside)
    return aside


def remember_as_last(path: Path) -> None:
    # A read-only folder is no reason to refuse a run that logs elsewhere.
    with suppress(OSError):
        HOME.mkdir(exist_ok=True)
        (HOME / ".gitignore").write_text("*\n", encoding="utf-8")
        _LAST.write_text(str(path), encoding="utf-8")


def find_log(name: str | Path) -> Path:
    if str(name) != "last":
        return Path(name)
    try:
        return Path(_LAST.read_text(encoding="utf-8").strip())
    except OSError:
        raise SetupError("There is no last run in this folder. Give the path of a run log.") from None
