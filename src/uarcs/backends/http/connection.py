"""Bounded connections to one server, and its refusals as errors. Retrying is left to the ledger."""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from uarcs.core.errors import CallFailed, PromptTooLongUpstream, UarcsError, UpstreamError

_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=600)
_RETRIED = {408, 409, 429}
_REJECTED = {400, 413, 422}
_MOST_MESSAGE_CHARS = 300


class Rejected(CallFailed):
    """The server will not take this request."""


class Connection:
    def __init__(self, base_url: str, connections: int) -> None:
        address = urlsplit(base_url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise UarcsError(
                "--base-url takes an address such as http://localhost:8000/v1, with no password."
            )
        self.base_url = base_url.rstrip("/")
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        self._connections = connections
        self._by_loop: dict[
            asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, asyncio.Semaphore, object]
        ] = {}

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[aiohttp.ClientSession]:
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            keeper = self._session_of(loop)
            self._by_loop[loop] = await anext(keeper), asyncio.Semaphore(self._connections), keeper
        session, slots, _ = self._by_loop[loop]
        async with slots:
            yield session

    async def _session_of(self, loop: asyncio.AbstractEventLoop) -> AsyncIterator[aiohttp.ClientSession]:
        """A generator, because a loop that is shutting down closes those, and so the session."""
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        connector = aiohttp.TCPConnector(limit=0)
        try:
            async with aiohttp.ClientSession(
                connector=connector, headers=headers, timeout=_TIMEOUT
            ) as session:
                yield session
        finally:
            self._by_loop.pop(loop, None)

    async def check(self, response: aiohttp.ClientResponse) -> None:
        if response.status == 200:
            return
        message = f"The server answered {response.status}: {self.said(await response.text(errors='replace'))}"
        if response.status in _REJECTED:
            too_long = any(
                words in message.lower() for words in ("context length", "context_length", "context size")
            )
            if too_long:
                raise PromptTooLongUpstream(message, status=response.status)
            public = "The model's server rejected the request."
            raise Rejected(message, retry=False, public=public, status=response.status)
        error = UpstreamError(f"{message}; check --base-url, --model and OPENAI_API_KEY.")
        if response.status >= 500 or response.status in _RETRIED:
            error = CallFailed(message, retry_after=_seconds(response.headers.get("Retry-After")))
        error.status = response.status
        raise error

    def said(self, body: Any) -> str:
        """An error's own words, on one line, and without the key."""
        with suppress(ValueError, TypeError, AttributeError):
            body = json.loads(body)
            error = body.get("error") or body
            body = (
                error
                if isinstance(error, str)
                else f"{error.get('message') or error} {error.get('param') or ''}"
            )
        text = " ".join(str(body).split())
        return (text.replace(self._key, "***") if self._key else text)[:_MOST_MESSAGE_CHARS]


def _seconds(retry_after: str | None) -> float | None:
    with suppress(TypeError, ValueError):
        return max(0.0, float(retry_after or ""))
    with suppress(TypeError, ValueError):
        return max(0.0, parsedate_to_datetime(retry_after or "").timestamp() - time.time())
    return None
