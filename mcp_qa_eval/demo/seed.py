"""Find and read the data that a server starts with."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from mcp_qa_eval.demo import StartError

FORMAT = 1
_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, beside it in a checkout and in the image.
SEEDS = _PACKAGE / "seeds" if (_PACKAGE / "seeds").is_dir() else _PACKAGE.parent / "seeds"

Shape = TypeVar("Shape", bound=BaseModel)


@dataclass(frozen=True)
class Seed:
    path: Path
    text: str
    bundled: str

    def fault(self, cause: object) -> StartError:
        return StartError(f"Cannot load the seed {self.path}: {cause}. Start from {SEEDS / self.bundled}.")

    def check_format(self, found: object) -> None:
        if found != FORMAT:
            raise self.fault(f"its format is {found!r}, and this version reads format {FORMAT}")

    def parse_json(self, shape: type[Shape]) -> Shape:
        try:
            data = json.loads(self.text)
            self.check_format(data.pop("format", "missing") if isinstance(data, dict) else "missing")
            return shape.model_validate(data)
        except json.JSONDecodeError as error:
            raise self.fault(f"it is not JSON: {error}") from error
        except ValidationError as error:
            first = error.errors()[0]
            raise self.fault(f"{'.'.join(map(str, first['loc']))}: {first['msg']}".lstrip(": ")) from error


def read_seed(path: Path | None, *, bundled: str) -> Seed:
    path = Path(path or SEEDS / bundled)
    try:
        raw = path.read_bytes()
        text = raw.decode(json.detect_encoding(raw))
    except OSError as error:
        raise StartError(f"Cannot read the seed {path}: {error.strerror}. Check --seed.") from error
    except UnicodeDecodeError as error:
        raise StartError(f"The seed {path} is not Unicode text. Save it as UTF-8.") from error
    return Seed(path, text.replace("\r\n", "\n"), bundled)
