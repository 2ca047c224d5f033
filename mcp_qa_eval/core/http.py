"""URLs, headers and certificates, as the clients of servers and of models both need them."""

import ipaddress
import math
import re
import ssl
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.secrets import redact

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
HEADER_VALUE = re.compile(r"[\t -~]*")


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_address and url.isprintable() and " " not in url


def public_url(url: str) -> str:
    """A URL for messages: without the user, password and query, any of which may be a credential."""
    parts = urlsplit(url)
    return redact(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def bare_token(token: str) -> str:
    return re.sub(r"(?i)^bearer\s+", "", token.strip())


def overridden(headers: Mapping[str, str], by: Mapping[str, str]) -> dict[str, str]:
    """Names match in any case."""
    replaced = set(map(str.lower, by))
    return {name: value for name, value in headers.items() if name.lower() not in replaced} | dict(by)


def ssl_context(ca_bundle: Path | None) -> ssl.SSLContext:
    """The system's certificates, and a private CA's."""
    try:
        context = ssl.create_default_context()
        if ca_bundle:
            context.load_verify_locations(**{"capath" if ca_bundle.is_dir() else "cafile": str(ca_bundle)})
    except OSError as error:
        raise SetupError(
            f"Cannot read certificates from {ca_bundle}: {error.strerror}. Give a PEM file."
        ) from None
    return context


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply asks us to wait."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0, seconds)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def limit_body(
    response: Any, most: int, refuse: Callable[[], BaseException], *, by_event: bool = False
) -> None:
    """For a response hook of `httpx` or `httpx2`, which have no such limit. It counts the unpacked bytes."""
    read = response.aiter_bytes

    async def limited(*args: Any, **options: Any) -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(read(*args, **options)) as chunks:
            async for chunk in chunks:
                ends_event = by_event and (b"\n\n" in chunk or b"\n\r\n" in chunk)
                if (size := 0 if ends_event else size + len(chunk)) > most:
                    raise refuse()
                yield chunk

    response.aiter_bytes = limited
