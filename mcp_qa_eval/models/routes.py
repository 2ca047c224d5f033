"""From a model's name to its provider, its address, the key that may go there, and its price."""

import functools
import os
import re
import sys
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mcp_qa_eval.config.dotenv import holds, refuse_redirect
from mcp_qa_eval.config.loading import variable_of
from mcp_qa_eval.config.settings import DEFAULT_MODEL, ModelSettings, Price
from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.credentials import hide_in_url, hide_named
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import is_file, user_path
from mcp_qa_eval.core.http import is_http_url
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.core.trial import Usage

PREFIXES = ("anthropic", "bedrock", "vertex", "openai", "ollama")
COMPATIBLE = "compatible"

_VENDORS_MODELS = {
    "anthropic": re.compile("claude"),
    "bedrock": re.compile(""),
    "vertex": re.compile(""),
    "openai": re.compile(r"gpt-\d|o\d|chatgpt|codex|ft:"),
}

NO_KEY = "none"
"""For servers that ask for no key, since the SDKs insist on one."""

_ISSUED_BY_VENDOR = re.compile("^sk-(ant|proj|svcacct|admin)-|T3BlbkFJ")
_OTHER_WAYS_IN = ("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")

_PROVIDER_IDS = {"anthropic": "anthropic", "bedrock": "aws", "vertex": "google", "openai": "openai"}


@dataclass(frozen=True)
class Route:
    name: str
    """As the user wrote it."""
    provider: str
    model: str
    """As the API knows it."""
    base_url: str | None = None
    """From `--base-url`. Without one, the SDK's own variable or default applies."""
    base_url_variable: str | None = None
    """The variable that gave it, if it is from `.env`."""

    @property
    def speaks_messages(self) -> bool:
        return self.provider in ("anthropic", "bedrock", "vertex")

    @property
    def is_vendors_model(self) -> bool:
        pattern = _VENDORS_MODELS.get(self.provider)
        return bool(pattern and pattern.match(self.model))


def route_to(name: str, settings: ModelSettings) -> Route:
    route = _parse(name, settings.base_url and checked_url(settings.base_url, "--base-url"))
    if route.is_vendors_model and route.base_url:
        # Beside a local model, a hosted one (the judge, say) still goes to its vendor, and so does its key.
        others = [*settings.model, *filter(None, [settings.judge])]
        if not all(_parse(other, route.base_url).is_vendors_model for other in others):
            return Route(name, route.provider, route.model)
    from_dotenv = settings.source("base_url") == ".env"
    return replace(route, base_url_variable=variable_of("base_url")) if from_dotenv else route


def url_in(variable: str) -> str | None:
    if url := os.environ.get(variable, "").strip():
        return checked_url(url, variable)
    os.environ.pop(variable, None)  # Left blank in a `.env`, it would be taken for the address by the SDK.
    return None


def checked_url(url: str, source: str) -> str:
    hide_in_url(url)
    if not is_http_url(url := url.strip()):
        raise SetupError(f"{source} is not a URL: {secrets.redact(url)}. Write it as http://HOST:PORT/PATH.")
    return url.rstrip("/")


def _parse(name: str, base_url: str | None) -> Route:
    prefix, colon, rest = name.strip().partition(":")
    provider, model = (prefix.lower(), rest) if colon and prefix.lower() in PREFIXES else (None, name.strip())
    if not model:
        raise SetupError(f"'{name}' names no model. Write one such as {DEFAULT_MODEL} or ollama:qwen3.")
    return Route(name, provider or _provider_of(model, base_url), model, base_url or None)


def _provider_of(model: str, base_url: str | None) -> str:
    if model.startswith("claude"):
        return "anthropic"
    anthropic_url, openai_url = os.environ.get("ANTHROPIC_BASE_URL"), os.environ.get("OPENAI_BASE_URL")
    if base_url or (openai_url and not anthropic_url):
        return COMPATIBLE
    if anthropic_url and not openai_url:
        return "anthropic"
    prefixed = [f"{prefix}:{model.partition(':')[2]}" for prefix in PREFIXES] if ":" in model else []
    hint = did_you_mean(model, prefixed) if did_you_mean(model.partition(":")[0], PREFIXES) else ""
    if _VENDORS_MODELS["openai"].match(model):
        hint = f" Did you mean openai:{model}?"
    raise SetupError(
        f"Cannot tell which provider serves the model '{model}'.{hint} Write PROVIDER:NAME, with one of "
        f"{', '.join(PREFIXES)}, or give --base-url for an OpenAI-compatible server."
    )


def has_credentials(settings: ModelSettings) -> bool:
    """Whether the user has set up the default model. It loads no SDK, and checks no key."""
    return bool(settings.base_url) or has_anthropic_credentials()


def has_anthropic_credentials() -> bool:
    variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", *_OTHER_WAYS_IN)
    return any(os.environ.get(name, "").strip() for name in variables) or _has_profile()


def key_in(variable: str) -> str | None:
    """A variable's key, registered as a secret and fit for a header."""
    key = os.environ.get(variable, "").strip()
    secrets.hide(key, variable, quiet=True)
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{variable} holds a character that no key has. Copy the key again.")
    return key or None


def may_send(key: str, route: Route, *, home: str, url_variable: str) -> bool:
    """A key that a vendor issued is for that vendor's models, or for where the SDK's own variable points."""
    if not _ISSUED_BY_VENDOR.search(key) or route.is_vendors_model or not route.base_url:
        return True
    return urlsplit(route.base_url).netloc in (home, urlsplit(os.environ.get(url_variable, "")).netloc)


def refuse_redirected_key(route: Route, url: str, variable: str | None, url_variable: str) -> None:
    """`variable` holds the key that is about to go to `url`. It is None for a profile's or a cloud's."""
    headers = "ANTHROPIC_CUSTOM_HEADERS" if route.speaks_messages else "OPENAI_CUSTOM_HEADERS"
    foreign = [
        name for name in (variable, headers) if name and os.environ.get(name) and not holds(os.environ[name])
    ]
    key = next(iter(foreign), None) if variable else "your sign-in"
    chosen_by = route.base_url_variable if route.base_url else url_variable
    refuse_redirect(url, [chosen_by] if chosen_by else [], key, "--base-url")


def hide_custom_headers(variable: str) -> None:
    lines = (line.partition(":") for line in os.environ.get(variable, "").splitlines())
    hide_named({name.strip(): value.strip() for name, _, value in lines})


def _has_profile() -> bool:
    if chosen := os.environ.get("ANTHROPIC_CONFIG_DIR"):
        folder = Path(chosen)
    elif sys.platform == "win32":
        folder = Path(os.environ.get("APPDATA", "~/AppData/Roaming"), "Anthropic")
    else:
        folder = Path("~/.config/anthropic")
    return any(is_file(user_path(folder / name)) for name in ("active_config", "configs/default.json"))


@dataclass(frozen=True)
class Pricing:
    tiers: tuple[tuple[int, Price], ...]
    """Each price, after the size of prompt above which it applies, in ascending order."""

    def dollars(self, usage: Usage) -> float:
        prompt = usage.tokens - usage.output
        price = next(price for start, price in reversed(self.tiers) if prompt > start)
        return (
            usage.input * price.input
            + usage.output * price.output
            + usage.cache_read * (price.input if price.cache_read is None else price.cache_read)
            + usage.cache_write * (price.input if price.cache_write is None else price.cache_write)
        ) / 1e6


def pricing_for(route: Route, settings: ModelSettings) -> Pricing | None:
    if price := settings.prices.get(route.name) or settings.prices.get(route.model):
        return Pricing(((-1, price),))
    if route.is_vendors_model:
        return _listed(route.model, _PROVIDER_IDS[route.provider], None)
    # Another host's model has that host's price or none: a name alone says nothing about a local server.
    return _listed(route.model, None, route.base_url) if route.base_url else None


@functools.cache
def _listed(model: str, provider_id: str | None, url: str | None) -> Pricing | None:
    """Looked up once, since `calc_price` searches and validates on every call."""
    import genai_prices

    try:
        found = genai_prices.data_snapshot.get_snapshot().find_provider_model(model, None, provider_id, url)[
            1
        ]
    except LookupError:
        return None
    listed = found.get_prices(datetime.now(UTC))
    rates = {part: getattr(listed, f"{part}_mtok") for part in Price.model_fields}
    if rates["input"] is None or rates["output"] is None:
        return None
    starts = {-1, *(tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ()))}
    return Pricing(
        tuple(
            (
                start,
                Price.model_construct(None, **{part: _above(start, rate) for part, rate in rates.items()}),
            )
            for start in sorted(starts)
        )
    )


def _above(start: int, rate: Any) -> float | None:
    if hasattr(rate, "tiers"):
        rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base)
    return None if rate is None else float(rate)
