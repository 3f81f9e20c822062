"""Serve a request of any front: admit it, run its search, cancel that if the client leaves, and bill it."""

import asyncio
import hmac
import ipaddress
import json
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from uarcs.api.events import Event, EventStream, Heartbeat, Text
from uarcs.api.solver import Solver
from uarcs.core.errors import UarcsError
from uarcs.core.tasks import cancel_all
from uarcs.monitoring.monitor import Monitor
from uarcs.search.result import Result
from uarcs.server.bodies import read_json
from uarcs.server.errors import Refusal, as_refusal, blaming_the_request, without_folders
from uarcs.server.front import Front
from uarcs.server.requests import Chat, Limits

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class Runner:
    def __init__(self, solver: Solver, limits: Limits, monitor: Monitor) -> None:
        self._solver, self._limits, self._monitor = solver, limits, monitor
        self._given_model = solver.load().info.name
        self.model = without_folders(self._given_model)
        self._in_flight = 0
        monitor.metrics.in_flight.set_function(lambda: self._in_flight)

    def admit(self, request: Request, front: type[Front] = Front) -> None:
        if key := self._limits.api_key:
            header, prefix = front.key_header
            if not hmac.compare_digest(request.headers.get(header, "").encode(), (prefix + key).encode()):
                raise Refusal(401, "The API key is missing or wrong.", code="invalid_api_key")
        # With no key, a web page that the user visits must not be able to spend through this port.
        elif not is_loopback(request.url.hostname or "") or "origin" in request.headers:
            raise Refusal(403, "Without UARCS_API_KEY, only programs that ask for localhost are served.")

    def check_model(self, name: str | None) -> None:
        if name not in (None, "uarcs", self.model, self._given_model):
            raise Refusal(404, f"This server has the model {self.model!r} only.", "model", "model_not_found")

    async def refuse(self, _: Request, error: Exception, front: type[Front] = Front) -> Response:
        refusal = self._counted(error)
        headers = {"Retry-After": "1"} if refusal.status == 429 else None
        return _json_response(front.error(refusal), refusal.status, headers)

    async def endpoint(self, front: type[Front], request: Request) -> ASGIApp:
        """The search runs inside the response, so that a request holds its place until its reply is sent."""

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                await self._serve(front, request, send)
            except ClientDisconnect:
                pass
            except Exception as error:
                await (await self.refuse(request, error, front))(scope, receive, send)

        return respond

    async def _serve(self, front_class: type[Front], request: Request, send: Send) -> None:
        self.admit(request, front_class)
        if self._in_flight >= self._limits.requests:
            raise Refusal(429, "The server is full; try again shortly.", code="rate_limit_exceeded")
        self._in_flight += 1
        try:
            front = front_class(
                await read_json(request), front_class.id_prefix + secrets.token_hex(12), self.model
            )
            self.check_model(front.chat.model)
            reply = asyncio.create_task(self._reply(front, request, send))
            hang_up = asyncio.ensure_future(request.receive())
            try:
                await asyncio.wait([reply, hang_up], return_when=asyncio.FIRST_COMPLETED)
            finally:
                await cancel_all([reply, hang_up])
        finally:
            self._in_flight -= 1
        if reply.cancelled():
            self._monitor.metrics.errors.labels("499").inc()
        else:
            reply.result()

    async def _reply(self, front: Front, request: Request, send: Send) -> None:
        async with aclosing(self._events(front.id, front.chat)) as events:
            if front.chat.stream:
                return await self._stream(front, events, send)
            (result,) = [event async for event in events if isinstance(event, Result)]
        await _json_response(front.whole(result))(request.scope, request.receive, send)

    async def _stream(self, front: Front, events: AsyncGenerator[Event], send: Send) -> None:
        # The first event comes within a tick. A request that fails before it still gets its proper status.
        event: Event | Refusal = await anext(events)
        frames = front.opening() + front.frames(event)
        await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        while isinstance(event, Text | Heartbeat):
            await send({"type": "http.response.body", "body": frames.encode(), "more_body": True})
            try:
                event = await anext(events)
            except Exception as error:
                event = self._counted(error)
            frames = front.frames(event)
        await send({"type": "http.response.body", "body": frames.encode()})

    async def _events(self, id: str, chat: Chat) -> AsyncGenerator[Event]:
        """Pass on the solver's events, bill the search however it ends, and check its result."""
        with blaming_the_request():
            options = chat.options(self._limits, self._solver.options)
            stream = self._solver.stream(chat.messages, live=bool(chat.stream), **options)
        try:
            async with aclosing(aiter(stream)) as events:
                while not isinstance(result := await anext(events), Result):
                    yield result
        except UarcsError:
            if not _is_the_requests_fault(chat, stream):
                raise
            with blaming_the_request():
                raise
        finally:
            if usage := stream.usage:
                self._monitor.metrics.bill(usage)
        result = replace(
            result, notes=[*_notes_on_cap(chat.cap, stream.caps), *map(without_folders, result.notes)]
        )
        self._monitor.observe(id, result)
        if not result.text and result.ending == "deadline":
            raise Refusal(
                504, "The deadline passed before any text was written.", "deadline", "deadline_exceeded"
            )
        if not result.usage.generated_tokens and options["max_cost"]:
            raise Refusal(400, "The cost cap does not cover the prompt.", "max_cost")
        yield result

    def _counted(self, error: Exception) -> Refusal:
        refusal = as_refusal(error)
        self._monitor.metrics.errors.labels(str(refusal.status)).inc()
        return refusal


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _is_the_requests_fault(chat: Chat, stream: EventStream) -> bool:
    if stream.search is None:
        return True
    # A strategy that cannot run says so before its first call. The client may have brought that on.
    called = any(source.called for source in stream.search.context.sources)
    return not called and bool(chat.strategy or chat.kind or chat.tools)


def _notes_on_cap(asked: int | None, caps: dict[str, int]) -> list[str]:
    cause = min(caps, key=caps.__getitem__)
    if asked is None or asked <= caps[cause]:
        return []
    return [f"{cause} lowered the cap on a reply from {asked:,} tokens to {caps[cause]:,}"]


def _json_response(
    data: dict[str, Any], status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    """It is ASCII, since a client's or a model's text may hold half a character, which UTF-8 cannot."""
    return Response(json.dumps(data), status, headers, "application/json")
