"""The base of every stored or configured value."""

import hashlib
import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

JsonObject = dict[str, Any]


class Frozen(BaseModel):
    # Deferred, so that a command pays only for the validators that it uses.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


def digest(value: Any) -> str:
    """A short fingerprint of JSON data, the same in every release and whatever the key order."""
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]
