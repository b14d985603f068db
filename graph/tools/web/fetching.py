"""Download one address within limits. The host of every redirect is checked before it is contacted."""

import asyncio
import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from graph.errors import ToolError
from graph.text.urls import canonical
from graph.tools.web.hosts import HostRule, is_public

MAX_MB = 50
MAX_SECONDS = 30
MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_HEADERS = {"User-Agent": "Threadtower (reads a link on a person's request)"}


@dataclass(frozen=True)
class Download:
    url: URL
    """Where the redirects ended."""
    content_type: str
    content: bytearray


class _CheckedResolver(AbstractResolver):
    """Gives the addresses that were checked, since a second look-up could give others."""

    def __init__(self, addresses: list[ResolveResult]) -> None:
        self._addresses = addresses

    async def resolve(self, host: str, port: int = 0, family: int = 0) -> list[ResolveResult]:
        return self._addresses

    async def close(self) -> None:
        """Nothing was opened."""


async def download(address: str, rule: HostRule, seconds: float = MAX_SECONDS) -> Download:
    url, cookies = URL(address), aiohttp.CookieJar()
    try:
        async with asyncio.timeout(seconds):
            for _ in range(MAX_REDIRECTS + 1):
                async with (
                    await _session(url, rule, cookies) as session,
                    session.get(url, allow_redirects=False) as response,
                ):
                    if response.status not in _REDIRECTS or "Location" not in response.headers:
                        return Download(url, response.content_type, await _content(url, response))
                    url = _redirected(url, response.headers["Location"])
    except TimeoutError:
        raise ToolError(f"{url} did not arrive within {seconds:g} seconds.") from None
    except aiohttp.ClientSSLError:
        raise ToolError(f"{url.host} has no certificate that I can trust.") from None
    except (aiohttp.ClientError, OSError) as error:
        # The error's own text may hold the proxy's address, with its password.
        raise ToolError(f"{url} could not be fetched ({type(error).__name__}).") from None
    raise ToolError(f"{address} redirects more than {MAX_REDIRECTS} times.")


async def _session(url: URL, rule: HostRule, cookies: aiohttp.CookieJar) -> aiohttp.ClientSession:
    host = url.raw_host or ""
    rule.check_name(host)
    # aiohttp's own reading of the environment would also send the passwords in ~/.netrc.
    proxy = None if proxy_bypass(host) else getproxies().get(url.scheme)
    try:
        addresses = await aiohttp.ThreadedResolver().resolve(host, url.port or 0, socket.AF_UNSPEC)
    except (OSError, UnicodeError):
        if not (proxy and rule.may_be_private(host)):
            advice = " If only the proxy knows it, list its exact name in hosts under [web]." if proxy else ""
            raise ToolError(f"I cannot find the host {host}.{advice}") from None
        addresses = []
    numbers = [address["host"] for address in addresses]
    rule.check_addresses(host, numbers)
    if proxy and all(map(is_public, numbers)):
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        return aiohttp.ClientSession(proxy=proxy, headers=_HEADERS, cookie_jar=cookies)
    connector = aiohttp.TCPConnector(resolver=_CheckedResolver(addresses))
    return aiohttp.ClientSession(connector=connector, headers=_HEADERS, cookie_jar=cookies)


def _redirected(url: URL, location: str) -> URL:
    with suppress(ValueError):
        if address := canonical(str(url.join(URL(location)))):
            return URL(address)
    raise ToolError(f"{url} redirects to something that is no web address.")


async def _content(url: URL, response: aiohttp.ClientResponse) -> bytearray:
    if response.status in (401, 403):
        raise ToolError(f"{url} needs a sign-in or refuses bots. Share its text or the file in the thread.")
    if response.status >= 300:
        raise ToolError(f"{url} answered with HTTP status {response.status}.")
    content, too_large = bytearray(), ToolError(f"{url} is over the limit of {MAX_MB} MB.")
    if (response.content_length or 0) > MAX_MB * 10**6:
        raise too_large
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > MAX_MB * 10**6:
            raise too_large
    return content
