"""A mock OpenAI-compatible server on loopback, and `uarcs serve` in a thread."""

import asyncio
import inspect
import json
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from aiohttp import web
from simulated import words

from uarcs.monitoring.monitor import Monitor
from uarcs.server.app import Limits, Service


def completion(content, reason="stop", tokens=20, **message):
    usage = tokens and {"prompt_tokens": 10, "completion_tokens": tokens}
    return {
        "choices": [{"message": {"content": content, **message}, "finish_reason": reason}],
        "usage": usage,
    }


def refusal(status, message, **headers):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def events(*chunks):
    """A whole stream at once."""
    lines = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return web.Response(text=lines, content_type="text/event-stream")


def thinker(tokens, text, field="reasoning_content"):
    """The reply of a model that reasons for so many tokens first, in `field`, in the text, or unseen."""

    def reply(body, number):
        cap, needed = body.get("max_tokens") or body["max_completion_tokens"], tokens + len(words(text))
        said, thought = text if cap >= needed else "", "Or is it 99? " * (min(cap, tokens) // 5)
        if field == "content":
            said = f"<think>{thought}" + (said and f"</think>{said}")
        shown = {field: thought} if field not in ("content", None) else {}
        return completion(said, "stop" if cap >= needed else "length", min(cap, needed), **shown)

    return reply


class Upstream:
    """`reply(body, number)`, plain or async, gives text, a completion or a response. Samples are numbered
    by their seeds, in order of first arrival, so a retry keeps its number. `pause` is the seconds between the
    chunks of a stream, and `card` holds further fields for /models."""

    def __init__(self, reply, owned_by="openai", pause=0.002, **card):
        self.reply, self.owned_by, self.pause, self.card = reply, owned_by, pause, card
        self.bodies, self.keys, self.numbers = [], [], {}
        self.running = self.most_running = self.cancelled = 0
        self.app = web.Application()
        self.app.add_routes([web.post("/v1/chat/completions", self.chat), web.get("/v1/models", self.models)])

    async def models(self, request):
        return web.json_response({"data": [{"id": "mock", "owned_by": self.owned_by} | self.card]})

    async def chat(self, request):
        self.bodies.append(body := await request.json())
        self.keys.append(request.headers.get("Authorization"))
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        try:
            reply = self.reply(
                body, self.numbers.setdefault(body.get("seed", len(self.bodies)), len(self.numbers))
            )
            reply = await reply if inspect.isawaitable(reply) else reply
            if isinstance(reply, str) and body.get("stream"):
                return await self.stream(request, reply)
            reply = completion(reply) if isinstance(reply, str) else reply
            return web.json_response(reply) if isinstance(reply, dict) else reply
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
        finally:
            self.running -= 1

    async def stream(self, request, text):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        chunks = [{"choices": [{"delta": {"content": word}}]} for word in words(text)]
        for chunk in [*chunks, {"choices": [{"finish_reason": "stop"}]}, completion("") | {"choices": []}]:
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
            await asyncio.sleep(self.pause)
        await response.write(b"data: [DONE]\n\n")
        return response

    def __enter__(self):
        self.loop, self.runner = (
            asyncio.new_event_loop(),
            web.AppRunner(self.app, handler_cancellation=True, shutdown_timeout=0.1),
        )
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        self.loop.run_until_complete(self.runner.setup())
        self.loop.run_until_complete(web.SockSite(self.runner, listener).start())
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self.runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


@contextmanager
def serving(solver, monitor=None, **limits):
    service = Service(
        solver, Limits(**{"budget": 20_000, "deadline": 60} | limits), monitor or Monitor(solver)
    )
    server, listener = (
        uvicorn.Server(uvicorn.Config(service.app, log_level="error")),
        socket.create_server(("127.0.0.1", 0)),
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    finally:
        server.should_exit = True
        thread.join()


def eventually(holds, seconds=20):
    end = time.monotonic() + seconds
    while not holds() and time.monotonic() < end:
        time.sleep(0.02)
    return holds()
