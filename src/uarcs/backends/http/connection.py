"""The way to one server: its address, key and proxy."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from uarcs.core.errors import UarcsError

_CONNECT_SECONDS = 10
_BUFFER_BYTES = 2**22
"""Bounds a line of a stream."""


class Connection:
    def __init__(self, base_url: str) -> None:
        address = urlsplit(base_url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise UarcsError(
                "--base-url takes an address such as http://localhost:8000/v1, with no password."
            )
        self.base_url = f"{address.scheme}://{address.netloc}{address.path.rstrip('/')}"
        """The address leaves out the query, which may hold a key."""
        self.root_url = self.base_url.removesuffix("/v1")
        """A server's own routes lie under this address."""
        self.key = os.environ.get("OPENAI_API_KEY", "").strip()
        self._query = address.query and f"?{address.query}"
        # aiohttp's own reading of the environment would also send passwords from ~/.netrc.
        proxy = None if proxy_bypass(address.netloc) else getproxies().get(address.scheme)
        self._proxy = proxy and (proxy if "://" in proxy else f"http://{proxy}")
        self._by_loop: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, object]] = {}

    @asynccontextmanager
    async def open(
        self, url: str, seconds: float, body: dict[str, Any] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """`seconds` is the longest silence that is waited out."""
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            keeper = self._session_of(loop)
            self._by_loop[loop] = await anext(keeper), keeper
        async with self._by_loop[loop][0].request(
            "GET" if body is None else "POST",
            url + self._query,
            json=body,
            # A session's headers would also go to the proxy, outside the tunnel.
            headers={"Authorization": f"Bearer {self.key}"} if self.key else None,
            proxy=self._proxy,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=seconds),
        ) as response:
            yield response

    async def _session_of(self, loop: asyncio.AbstractEventLoop) -> AsyncIterator[aiohttp.ClientSession]:
        """A generator, because a loop that is shutting down closes those, and so the session."""
        connector = aiohttp.TCPConnector(limit=0)
        try:
            async with aiohttp.ClientSession(connector=connector, read_bufsize=_BUFFER_BYTES) as session:
                yield session
        finally:
            self._by_loop.pop(loop, None)


def parsed(sent: bytes) -> Any:
    return json.loads(sent.decode(errors="replace"))
