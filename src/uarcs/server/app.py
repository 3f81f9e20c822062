"""The routes, and the process that serves them."""

import asyncio
import gc
import json
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from uarcs.api.solver import Solver
from uarcs.core.errors import UarcsError
from uarcs.core.tasks import cancel_all
from uarcs.monitoring.monitor import Monitor
from uarcs.monitoring.store import Store
from uarcs.server.bodies import read_json
from uarcs.server.chat_completions import ChatCompletions
from uarcs.server.errors import Refusal
from uarcs.server.front import Front
from uarcs.server.requests import Feedback, Limits
from uarcs.server.runner import Runner, is_loopback

__all__ = ["Limits", "Service", "run"]

_FRONTS = (ChatCompletions,)
_SAMPLES_LISTED = 200


class Service:
    def __init__(
        self, solver: Solver, limits: Limits, monitor: Monitor, fronts: Iterable[type[Front]] = _FRONTS
    ) -> None:
        self._monitor, self._runner = monitor, Runner(solver, limits, monitor)
        routes = [
            *(Route(each.path, partial(self._runner.endpoint, each), methods=["POST"]) for each in fronts),
            Route("/v1/models", self._models),
            Route("/v1/models/{name:path}", self._models),
            Route("/v1/feedback", self._feedback, methods=["POST"]),
            Route("/v1/samples", self._samples),
            Route("/v1/audit", self._audit),
            Route("/metrics", self._metrics),
            Route("/health", _health),
        ]
        handlers: dict[Any, Any] = dict.fromkeys((Refusal, UarcsError, HTTPException), self._runner.refuse)
        self.app = Starlette(routes=routes, exception_handlers=handlers, lifespan=self._lifespan)

    async def _models(self, request: Request) -> Response:
        self._runner.admit(request)
        self._runner.check_model(request.path_params.get("name"))
        card = {"id": self._runner.model, "object": "model", "created": 0, "owned_by": "uarcs"}
        return JSONResponse(card if request.path_params else {"object": "list", "data": [card]})

    async def _feedback(self, request: Request) -> Response:
        self._runner.admit(request)
        feedback = Feedback.parse(await read_json(request))
        if verdict := await self._query(lambda store: store.label(feedback.id, feedback.answer)):
            return JSONResponse(verdict)
        raise Refusal(404, "No request with that id is on record here.", "id")

    async def _samples(self, request: Request) -> Response:
        self._runner.admit(request)
        rows = await self._query(lambda store: store.unlabelled(_SAMPLES_LISTED))
        return StreamingResponse(_row_by_row(rows), media_type="application/json")

    async def _audit(self, request: Request) -> Response:
        self._runner.admit(request)
        return JSONResponse({"data": await self._query(Store.audit)})

    async def _query[Value](self, read: Callable[[Store], Value]) -> Value:
        if self._monitor.store is None:
            raise Refusal(501, "This server keeps no records; its operator can start it with --database.")
        return await self._monitor.query(read)

    async def _metrics(self, request: Request) -> Response:
        self._runner.admit(request)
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
    """Serve until a signal comes, and then answer the requests in flight before returning."""
    if not limits.api_key and not is_loopback(host):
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
