"""Opens a model by its name."""

import functools
import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp_qa_eval.core.conversation import Model
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.settings import ModelSettings
from mcp_qa_eval.models.api_model import ApiModel
from mcp_qa_eval.models.prices import tariff_for
from mcp_qa_eval.models.routes import Route, route_to


@asynccontextmanager
async def open_model(name: str, settings: ModelSettings, *, concurrency: int) -> AsyncIterator[Model]:
    """Raises `SetupError` for a name, a credential or a package that is missing. It sends no request."""
    route = route_to(name, settings)
    tariff = functools.partial(tariff_for, route, settings)
    async with _clients(route).connect(route, settings, concurrency) as (wires, key_advice):
        yield ApiModel(name, wires, tariff=tariff, key_advice=key_advice, concurrency=concurrency)


def is_priced(name: str, settings: ModelSettings) -> bool:
    return tariff_for(route_to(name, settings), settings) is not None


def preload(name: str) -> None:
    """Do the slow imports for this model. Blocking; `open_model` reports whatever is wrong."""
    settings = ModelSettings(base_url="http://localhost")
    with suppress(SetupError):
        route = route_to(name, settings)
        _clients(route)
        tariff_for(route, settings)


def _clients(route: Route) -> Any:
    if route.speaks_messages:
        return importlib.import_module("mcp_qa_eval.models.anthropic_clients")
    try:
        return importlib.import_module("mcp_qa_eval.models.openai_clients")
    except ImportError as error:
        raise SetupError(f"The model {route.name} needs another package. Run: pip install openai") from error
