"""The routes, and the checks that every request passes first."""

import asyncio
import gc
import hmac
import ipaddress
import json
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from uarcs.api.solver import Solver
from uarcs.core.errors import UarcsError
from uarcs.core.tasks import cancel_all
from uarcs.monitoring.monitor import Monitor
from uarcs.monitoring.store import Store
from uarcs.server.completion import Completion, json_response
from uarcs.server.errors import Refusal, as_refusal, blaming_the_request, without_folders
from uarcs.server.requests import Chat, Feedback, Limits

__all__ = ["Limits", "Service", "run"]

_SAMPLES_LISTED = 200


class Service:
    def __init__(self, solver: Solver, limits: Limits, monitor: Monitor) -> None:
        self._solver, self._limits, self._monitor = solver, limits, monitor
        self._given_model = solver.load().info.name
        self._model = without_folders(self._given_model)
        self._in_flight = 0
        monitor.metrics.in_flight.set_function(lambda: self._in_flight)
        routes = [
            Route("/v1/chat/completions", self, methods=["POST"]),
            Route("/v1/models", self._models),
            Route("/v1/models/{name:path}", self._models),
            Route("/v1/feedback", self._feedback, methods=["POST"]),
            Route("/v1/samples", self._samples),
            Route("/v1/audit", self._audit),
            Route("/metrics", self._metrics),
            Route("/health", _health),
        ]
        handlers: dict[Any, Any] = dict.fromkeys((Refusal, UarcsError, HTTPException), self._refuse)
        self.app = Starlette(routes=routes, exception_handlers=handlers, lifespan=self._lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A chat request holds its place until its reply has been sent."""
        request = Request(scope, receive)
        self._admit(request)
        if self._in_flight >= self._limits.requests:
            raise Refusal(429, "The server is full; try again shortly.", code="rate_limit_exceeded")
        self._in_flight += 1
        try:
            chat = await Chat.read(request)
            self._check_model(chat.model)
            with blaming_the_request():
                options = chat.options(self._limits, self._solver.options)
            await Completion(self._solver, self._monitor, chat, options, self._model)(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:
            raise as_refusal(error) from None
        finally:
            self._in_flight -= 1

    def _admit(self, request: Request) -> None:
        if key := self._limits.api_key:
            if not hmac.compare_digest(
                request.headers.get("authorization", "").encode(), f"Bearer {key}".encode()
            ):
                raise Refusal(401, "The API key is missing or wrong.", code="invalid_api_key")
        # With no key, a web page that the user visits must not be able to spend through this port.
        elif not _is_loopback(request.url.hostname or "") or "origin" in request.headers:
            raise Refusal(403, "Without UARCS_API_KEY, only programs that ask for localhost are served.")

    def _check_model(self, name: str | None) -> None:
        if name not in (None, "uarcs", self._model, self._given_model):
            raise Refusal(404, f"This server has the model {self._model!r} only.", "model", "model_not_found")

    async def _refuse(self, _: Request, error: Exception) -> Response:
        refusal = as_refusal(error)
        self._monitor.metrics.errors.labels(str(refusal.status)).inc()
        return json_response(
            refusal.body, refusal.status, {"Retry-After": "1"} if refusal.status == 429 else None
        )

    async def _models(self, request: Request) -> Response:
        self._admit(request)
        self._check_model(request.path_params.get("name"))
        card = {"id": self._model, "object": "model", "created": 0, "owned_by": "uarcs"}
        return JSONResponse(card if request.path_params else {"object": "list", "data": [card]})

    async def _feedback(self, request: Request) -> Response:
        self._admit(request)
        feedback = await Feedback.read(request)
        if verdict := await self._query(lambda store: store.label(feedback.id, feedback.answer)):
            return JSONResponse(verdict)
        raise Refusal(404, "No request with that id is on record here.", "id")

    async def _samples(self, request: Request) -> Response:
        self._admit(request)
        rows = await self._query(lambda store: store.unlabelled(_SAMPLES_LISTED))
        return StreamingResponse(_row_by_row(rows), media_type="application/json")

    async def _audit(self, request: Request) -> Response:
        self._admit(request)
        return JSONResponse({"data": await self._query(Store.audit)})

    async def _query[Value](self, read: Callable[[Store], Value]) -> Value:
        if self._monitor.store is None:
            raise Refusal(501, "This server keeps no records; its operator can start it with --database.")
        return await self._monitor.query(read)

    async def _metrics(self, request: Request) -> Response:
        self._admit(request)
        return Response(await self._monitor.exposition(), media_type=CONTENT_TYPE_LATEST)

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        canaries = asyncio.create_task(self._monitor.run_canaries())
        try:
            yield
        finally:
            await cancel_all([canaries])
            self._monitor.close()


def run(solver: Solver, limits: Limits, monitor: Monitor, host: str, port: int) -> None:
    """Until a signal. Requests in flight are then answered before it returns."""
    if not limits.api_key and not _is_loopback(host):
        raise UarcsError(f"Serving on {host} would let anyone spend your compute; set UARCS_API_KEY first.")
    service = Service(solver, limits, monitor)
    with socket.create_server(
        (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
    ) as listener:
        address = f"[{host}]" if ":" in host else host
        print(f"Serving at http://{address}:{listener.getsockname()[1]}/v1", file=sys.stderr, flush=True)
        config = uvicorn.Config(service.app, log_level="warning", timeout_keep_alive=75)
        # Searches make many short-lived objects, and a full collection would stall every deadline.
        gc.freeze()
        gc.set_threshold(50_000)
        uvicorn.Server(config).run([listener])


async def _health(_: Request) -> Response:
    return JSONResponse({"status": "ok"})


def _row_by_row(rows: list[dict[str, Any]]) -> Iterator[str]:
    """Each row may hold megabytes, and encoding them all at once would stall other requests."""
    yield '{"data": ['
    for number, row in enumerate(rows):
        yield ", " * bool(number) + json.dumps(row)
    yield "]}"


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
