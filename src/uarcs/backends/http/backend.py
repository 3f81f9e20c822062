"""One chat completion for each call. `n` is never used, since servers ignore it, cap it or miscount it."""

import asyncio
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import aiohttp

from uarcs.backends.http import ollama
from uarcs.backends.http.catalogue import Catalogue, snapshot_marks
from uarcs.backends.http.connection import Connection, parsed
from uarcs.backends.http.failures import REJECTIONS, failure_of
from uarcs.backends.http.limiter import Limiter
from uarcs.backends.http.quirks import TOP_LOGPROBS, Quirks, fewer_tokens
from uarcs.backends.http.replies import settle
from uarcs.backends.http.spans import as_span, estimated_tokens
from uarcs.backends.http.streams import Completion, follow
from uarcs.core.backend import CallRecord, Capability, Identity, Message, ModelInfo, Prompt, Request
from uarcs.core.errors import CallFailed, PromptTooLong, UarcsError, UpstreamError
from uarcs.core.identity import stream_key
from uarcs.core.span import Span

_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_CONTINUATION_FIELDS: dict[str, dict[str, bool]] = {"vllm": _CONTINUE, "sglang": _CONTINUE, "llamacpp": {}}
_STREAM_TYPES = ("text/event-stream", "application/x-ndjson")
_UNKNOWN_CONTEXT = 2**24
_SPARE_TOKENS = 96
"""Of the context, for the chat template and for forcing an answer."""
_SILENT_SECONDS, _SECONDS_A_TOKEN = 600, 0.1


class HttpBackend:
    def __init__(self, base_url: str, model: str, connections: int) -> None:
        self._connection, self._limiter = Connection(base_url), Limiter(connections)
        self._catalogue = Catalogue(self._connection)
        with ThreadPoolExecutor(1) as thread:
            self._card = card = thread.submit(asyncio.run, self._catalogue.card(model)).result()
        self._continuation = _CONTINUATION_FIELDS.get(card.server)
        capabilities: set[Capability] = {"logprobs", "remote"}
        if self._continuation is not None:
            capabilities.add("continuation")
        context = card.context or _UNKNOWN_CONTEXT
        self.info = ModelInfo(
            card.name,
            f"served {card.name}",
            card.parameters,
            context,
            None,
            frozenset(capabilities),
            card.marks,
        )
        self._quirks = Quirks()
        self._snapshot: dict[str, str] = {}

    async def identify(self) -> Identity:
        return Identity(self.info.revision, await self._catalogue.present_marks(self._card) | self._snapshot)

    async def render(self, messages: tuple[Message, ...], extras: Mapping[str, Any]) -> Prompt:
        """The server applies its own template, and counts the prompt on every call."""
        return Prompt(messages, 0, extras=extras)

    async def encode(self, text: str) -> Span:
        return as_span(text, max(estimated_tokens(text), 1))

    async def read(self, prompt: Prompt, prefix: tuple[int, ...], ids: tuple[int, ...]) -> Span:
        raise UarcsError("A server cannot score given steps; run the model locally.")

    async def generate(self, request: Request, reply: CallRecord) -> None:
        reply.exact = True
        async with self._limiter.slot(request.question):
            if request.proceed:
                request.proceed()
            await self._negotiate(request, reply)
        if reply.thought or (self.info.thinks is None and reply.span.final):
            self.info = replace(self.info, thinks=reply.thought)

    async def _negotiate(self, request: Request, reply: CallRecord) -> None:
        """Change the request's form until the server takes it. A refusal costs nothing."""
        body, known = self._body(request), self._quirks
        read = sum(estimated_tokens(str(message.get("content"))) for message in body["messages"])
        # The prompt's length is a guess. Where that leaves little room, the server is left to say.
        room = self.info.context_length - read - _SPARE_TOKENS
        fitted = min(request.max_tokens, room) if room > self.info.context_length // 8 else request.max_tokens
        quirks, tokens = known, fitted
        while True:
            sent = quirks.spelled(body, request, tokens)
            try:
                await self._post(sent, read, request, reply)
                break
            except UpstreamError as refusal:
                if refusal.status not in REJECTIONS:
                    raise
                if isinstance(refusal, PromptTooLong):
                    tokens = fewer_tokens(refusal, sent[quirks.limit_field], tokens == fitted) or tokens
                else:
                    quirks = quirks.after(refusal, sent)
                if quirks.spelled(body, request, tokens) == sent:
                    raise
        # Only a change that worked is kept, so that one odd request cannot spoil the rest.
        if quirks != known:
            self._quirks = quirks
        if "temperature" not in sent:
            reply.notes.add("the server takes no temperature, so it sampled at its own")

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {
            **request.prompt.extras,
            "model": self.info.name,
            "messages": list(request.prompt.messages),
            "temperature": request.path[-1].temperature,
            "seed": int(stream_key(self.info.revision, request), 16) + len(request.before) & 0x7FFFFFFF,
        }
        if request.before.text.strip():
            if self._continuation is None:
                raise UarcsError(
                    f"The server of {self.info.name} cannot continue a reply; use whole samples."
                )
            # Some templates trim the end of a message and some do not, so it is never sent.
            body["messages"].append({"role": "assistant", "content": request.before.text.rstrip()})
            body |= self._continuation
        if request.logprobs or request.stop:
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        # What is streamed of a continuation may be the text that was sent.
        if request.live and "tools" not in body and not request.before.text:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    async def _post(self, body: dict[str, Any], read: int, request: Request, reply: CallRecord) -> None:
        reply.exact, reply.prefilled = False, read
        try:
            completion = await self._complete(body, request, reply)
            if completion.get("error"):
                raise failure_of(200, {}, json.dumps(completion), self._connection.key)
            settle(completion, request, reply)
        except (
            aiohttp.ClientConnectorError,
            aiohttp.ConnectionTimeoutError,
            aiohttp.ClientHttpProxyError,
        ) as error:
            reply.exact, reply.prefilled = True, 0
            public = "The model's server cannot be reached."
            raise CallFailed(public, public=public) from error
        except (aiohttp.ClientError, TimeoutError, EOFError) as error:
            public = "The connection to the model's server broke off."
            raise CallFailed(f"{public[:-1]} ({type(error).__name__}).", public=public) from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            public = "The server's reply made no sense."
            raise CallFailed(f"{public[:-1]} ({type(error).__name__}).", public=public) from error
        if snapshot := snapshot_marks(self.info.name, completion):
            self._snapshot = snapshot
            if not snapshot.keys() <= self.info.marks.keys():
                self.info = replace(self.info, marks={**self.info.marks, **snapshot})

    async def _complete(self, body: dict[str, Any], request: Request, reply: CallRecord) -> Completion:
        url, is_ollama = f"{self._connection.base_url}/chat/completions", self._card.server == "ollama"
        translate = ollama.as_completion if is_ollama else dict
        if is_ollama:
            reply.notes.update(
                f"Ollama has no `{name}`, so it had no effect" for name in ollama.ignored(body)
            )
            url, body = f"{self._connection.root_url}/{ollama.ROUTE}", ollama.native(body)
        seconds = _SILENT_SECONDS + _SECONDS_A_TOKEN * request.max_tokens
        async with self._connection.open(url, seconds, body) as response:
            if response.status != 200:
                reply.exact, reply.prefilled = True, 0
                said = await response.text(errors="replace")
                raise failure_of(response.status, response.headers, said, self._connection.key)
            if response.content_type in _STREAM_TYPES:
                return await follow(response.content, reply, translate)
            return translate(parsed(await response.read()))
