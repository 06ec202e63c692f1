"""The HTTP client that chat, media and embedding providers share."""

import ipaddress
from urllib.request import getproxies, proxy_bypass

import httpx
from httpx_aiohttp import HttpxAiohttpClient

from openher_runtime.errors import SetupError

# Long enough to last until the next turn, whose first words a new handshake would delay.
_KEEP_ALIVE_SECONDS = 120


def http_client(base_url: str, headers: dict[str, str]) -> httpx.AsyncClient:
    """An httpx client that runs on aiohttp: httpx's own pool collapses at a few dozen streams.

    A query in `base_url` goes with every request, and so do a name and password in it, in place of
    any other `Authorization`.
    """
    url = httpx.URL(base_url)
    proxy = proxy_for(base_url)
    return HttpxAiohttpClient(
        base_url=url.copy_with(query=None, username=None, password=None),
        auth=(url.username, url.password) if url.userinfo else None,
        params=url.params,
        headers=headers,
        proxy=_address_of(proxy) if proxy else None,
        trust_env=False,
        verify=httpx.create_ssl_context(),
        timeout=httpx.Timeout(None, connect=5),
        limits=httpx.Limits(max_connections=2048, keepalive_expiry=_KEEP_ALIVE_SECONDS),
    )


def bearer(key: str) -> dict[str, str]:
    """The header that carries an API key, or none for an empty key."""
    return {"Authorization": f"Bearer {key}"} if key else {}


def is_on_this_machine(url: str) -> bool:
    host = httpx.URL(url).host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def proxy_for(url: str) -> str | None:
    """The variable that names the proxy for an address. This machine is always called directly."""
    parsed = httpx.URL(url)
    if is_on_this_machine(url) or proxy_bypass(parsed.netloc.decode()):
        return None
    kind = next((each for each in (parsed.scheme, "all") if each in getproxies()), None)
    return f"{kind.upper()}_PROXY" if kind else None


def _address_of(variable: str) -> str:
    address = getproxies()[variable.removesuffix("_PROXY").lower()]
    if "://" not in address:
        return f"http://{address}"
    if not address.lower().startswith("http"):
        raise SetupError(
            f"{variable} names a proxy that is not HTTP. Set HTTPS_PROXY and HTTP_PROXY to its "
            "HTTP port, or add the provider's host to NO_PROXY."
        )
    return address
