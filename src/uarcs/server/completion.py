"""Run one chat request's search, and send its reply whole or as a stream. A client that leaves cancels it."""

import asyncio
import json
import secrets
import time
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from uarcs.answers.tool_calls import tool_calls_in
from uarcs.api.options import Options
from uarcs.api.solver import Solver
from uarcs.core.backend import TOOL_CALLS
from uarcs.core.errors import UarcsError
from uarcs.core.tasks import cancel_all
from uarcs.monitoring.monitor import Monitor
from uarcs.search import summary
from uarcs.search.context import Context
from uarcs.search.result import Progress, Result
from uarcs.search.running import Search
from uarcs.server.errors import Refusal, as_refusal, blaming_the_request, without_folders
from uarcs.server.requests import Chat

_TICK_SECONDS = 0.1
_TICKS_BETWEEN_SIGNS_OF_LIFE = 4
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


@dataclass
class Completion:
    solver: Solver
    monitor: Monitor
    chat: Chat
    options: Options
    model: str
    id: str = field(default_factory=lambda: f"chatcmpl-{secrets.token_hex(12)}")
    created: int = field(default_factory=lambda: int(time.time()))
    _certain: str = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = asyncio.create_task(
            self._stream(send) if self.chat.stream else self._whole(scope, receive, send)
        )
        hang_up = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([reply, hang_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel_all([reply, hang_up])
        if reply.cancelled():
            self.monitor.metrics.errors.labels("499").inc()
        else:
            reply.result()

    async def _search(self) -> Result:
        async with AsyncExitStack() as stack:
            with blaming_the_request():
                search = await stack.enter_async_context(
                    self.solver.searching(self.chat.messages, **self.options)
                )
            lowered = _notes_on_cap(self.chat.cap, search.context)
            result = await self._run(search)
        result = replace(result, notes=[*lowered, *map(without_folders, result.notes)])
        self.monitor.observe(self.id, result)
        if not result.text and result.ending == "deadline":
            raise Refusal(
                504, "The deadline passed before any text was written.", "deadline", "deadline_exceeded"
            )
        if not result.usage.generated_tokens and self.options["max_cost"]:
            raise Refusal(400, "The cost cap does not cover the prompt.", "max_cost")
        return result

    async def _run(self, search: Search) -> Result:
        # Text that turns out to spell a stop string is taken back, so it is never certain.
        watch = self._note_certain if self.chat.stream and not self.chat.stop else None
        try:
            return await search.run(self.options["deadline"], watch=watch)
        except UarcsError:
            # A strategy that cannot run says so before its first call. The client may have brought that on.
            called = any(source.called for source in search.context.sources)
            if called or not (self.chat.strategy or self.chat.kind or self.chat.tools):
                raise
            with blaming_the_request():
                raise
        finally:
            self.monitor.metrics.bill(summary.usage(search.context, 0.0))

    def _note_certain(self, progress: Progress) -> None:
        self._certain = max(self._certain, progress.certain.partition(TOOL_CALLS[0])[0], key=len)

    async def _whole(self, scope: Scope, receive: Receive, send: Send) -> None:
        result = await self._search()
        message, reason = _message(result)
        choice = {"index": 0, "message": message, "finish_reason": reason, "logprobs": None}
        reply = self._envelope("chat.completion", [choice]) | _beside(result)
        await json_response(reply)(scope, receive, send)

    async def _stream(self, send: Send) -> None:
        async def write(text: str, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more})

        search, sent = asyncio.create_task(self._search()), ""
        try:
            # A request that is refused at once still gets its proper status.
            if (await asyncio.wait([search], timeout=_TICK_SECONDS))[0]:
                search.result()
            await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
            await write(self._delta({"role": "assistant", "content": ""}))
            for tick in count(1):
                if (await asyncio.wait([search], timeout=_TICK_SECONDS))[0]:
                    break
                if new := self._certain[len(sent) :]:
                    sent += new
                    await write(self._delta({"content": new}))
                elif tick % _TICKS_BETWEEN_SIGNS_OF_LIFE == 0:
                    await write(": searching\n\n")
        finally:
            await cancel_all([search])
        if error := search.exception():
            refusal = as_refusal(error)
            self.monitor.metrics.errors.labels(str(refusal.status)).inc()
            return await write(_event(refusal.body), more=False)
        await write(self._last_events(search.result(), sent), more=False)

    def _last_events(self, result: Result, sent: str) -> str:
        message, reason = _message(result)
        rest: dict[str, Any] = {"content": (message["content"] or "")[len(sent) :]}
        if calls := message.get("tool_calls"):
            rest["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        events = self._delta(rest) + self._delta({}, reason, _beside(result))
        if (self.chat.stream_options or {}).get("include_usage"):
            events += _event(self._envelope("chat.completion.chunk", []) | _beside(result))
        return events + "data: [DONE]\n\n"

    def _delta(
        self, delta: dict[str, Any], reason: str | None = None, beside: dict[str, Any] | None = None
    ) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        chunk = self._envelope("chat.completion.chunk", [choice]) | (beside or {})
        # With `include_usage` a chunk of its own follows, and must not be counted twice.
        return _event(
            chunk | {"usage": None} if (self.chat.stream_options or {}).get("include_usage") else chunk
        )

    def _envelope(self, kind: str, choices: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "id": self.id,
            "object": kind,
            "created": self.created,
            "model": self.model,
            "choices": choices,
        }


def json_response(data: dict[str, Any], status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """In ASCII, since a client's or a model's text may hold half a character, which UTF-8 cannot."""
    return Response(json.dumps(data), status, headers, "application/json")


def _notes_on_cap(cap: int | None, context: Context) -> list[str]:
    """Before anything is spent: what keeps even the first sample under the client's cap."""
    settings = context.settings
    room = {"the budget": context.remaining, "the model's context": context.source.cap}
    price = settings.prices.get(context.source.backend.info.name)
    if settings.max_cost and price and price.generated:
        room["the cost cap"] = int(settings.max_cost / price.of(0, 1))
    cause = min(room, key=room.__getitem__)
    if cap is None or cap <= room[cause]:
        return []
    return [f"{cause} lowered the cap on a reply from {cap:,} tokens to {room[cause]:,}"]


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _message(result: Result) -> tuple[dict[str, Any], str]:
    words = result.text.partition(TOOL_CALLS)[0]
    if result.answer and (calls := tool_calls_in(result.text)):
        return {"role": "assistant", "content": words or None, "tool_calls": calls}, "tool_calls"
    finished = any(each.ending == "finished" and each.text == result.text for each in result.candidates)
    return {"role": "assistant", "content": words}, "stop" if finished else "length"


def _beside(result: Result) -> dict[str, Any]:
    usage = result.usage
    prompt = usage.prompt_tokens + usage.verifier_tokens
    fields = ("answer", "confidence", "ending", "votes", "forced", "notes", "measures")
    return {
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": usage.generated_tokens,
            "total_tokens": prompt + usage.generated_tokens,
        },
        "uarcs": {name: getattr(result, name) for name in fields} | {"usage": asdict(usage)},
    }
