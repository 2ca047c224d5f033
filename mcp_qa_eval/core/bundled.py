"""Where the files that we ship are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path
from typing import Literal

PACKAGE = Path(__file__).parent.parent


def bundled_folder(name: Literal["questions", "seeds"]) -> Path:
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name
