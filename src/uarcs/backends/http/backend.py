"""One chat completion for each call. `n` is never used, since servers ignore it, cap it or miscount it."""

import asyncio
import json
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import aiohttp

from uarcs.backends.http.connection import Connection, Rejected
from uarcs.backends.http.replies import as_span, estimated_tokens, message_text, without_start
from uarcs.core.backend import Capability, Message, ModelInfo, Prompt, Reply, Request
from uarcs.core.defaults import DEFAULT_MODEL
from uarcs.core.errors import CallFailed, UarcsError, UpstreamError
from uarcs.core.identity import stream_key
from uarcs.core.span import Span

_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_CONTINUATION_FIELDS: dict[str, dict[str, bool]] = {"vllm": _CONTINUE, "sglang": _CONTINUE, "llamacpp": {}}
"""By the `owned_by` that a server gives its models."""
_OPTIONAL_FIELDS = {
    "logprobs": ("logprobs", "top_logprobs"),
    "seed": ("seed",),
    "stream_options": ("stream_options",),
}
_TOP_LOGPROBS = 10
_UNKNOWN_CONTEXT = 2**24
_THINKERS = re.compile(r"qwen3|qwq|deepseek-r|gpt-oss|gpt-5|\bo[134]\b|think|reason", re.IGNORECASE)


class HttpBackend:
    def __init__(self, base_url: str, model: str, connections: int) -> None:
        self._connection = Connection(base_url, connections)
        with ThreadPoolExecutor(1) as thread:
            listed = thread.submit(asyncio.run, self._models()).result()
        if model == DEFAULT_MODEL and listed and model not in listed:
            if len(listed) > 1:
                raise UarcsError(
                    f"The server has several models; give --model one of {', '.join(list(listed)[:8])}."
                )
            (model,) = listed
        card = listed.get(model) or (next(iter(listed.values())) if len(listed) == 1 else {})
        self._continuation = _CONTINUATION_FIELDS.get(card.get("owned_by", ""))
        capabilities: set[Capability] = {"logprobs", "remote"}
        if self._continuation is not None:
            capabilities.add("continuation")
        parameters = (card.get("meta") or {}).get("n_params", 0)
        self.info = ModelInfo(
            model,
            f"served {model}",
            parameters,
            _UNKNOWN_CONTEXT,
            bool(_THINKERS.search(model)),
            frozenset(capabilities),
        )
        self._dropped: set[str] = set()
        self._limit_field = "max_tokens"

    async def render(self, messages: tuple[Message, ...], extras: Mapping[str, Any]) -> Prompt:
        """The server applies its own template, and counts the prompt on every call."""
        return Prompt(messages, 0, extras=extras)

    async def encode(self, text: str) -> Span:
        return as_span(text, max(estimated_tokens(text), 1))

    async def read(self, prompt: Prompt, prefix: tuple[int, ...], ids: tuple[int, ...]) -> Span:
        raise UarcsError("A server cannot score given steps; run the model locally.")

    async def generate(self, request: Request, reply: Reply) -> None:
        reply.exact = True
        async with self._connection.slot() as session:
            while True:
                body = self._body(request)
                try:
                    return await self._post(session, body, request, reply)
                except Rejected as rejection:
                    if not self._adapt(str(rejection), body):
                        raise

    async def _models(self) -> dict[str, dict[str, Any]]:
        try:
            async with (
                self._connection.slot() as session,
                session.get(
                    f"{self._connection.base_url}/models",
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(30),
                ) as response,
            ):
                return {card["id"]: card for card in (await response.json(content_type=None))["data"]}
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UpstreamError(
                f"No server answers at {self._connection.base_url}; check --base-url."
            ) from error
        except ValueError, KeyError, TypeError:
            return {}

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {
            **request.prompt.extras,
            "model": self.info.name,
            "messages": list(request.prompt.messages),
            "temperature": request.path[-1].temperature,
            "seed": int(stream_key(self.info.revision, request), 16) + len(request.prefix) & 0x7FFFFFFF,
            self._limit_field: request.max_tokens,
        }
        if request.prefix_text.strip():
            if self._continuation is None:
                raise UarcsError(
                    f"The server of {self.info.name} cannot continue a reply; use whole samples."
                )
            # Some templates trim the end of a message and some do not, so it is never sent.
            body["messages"].append({"role": "assistant", "content": request.prefix_text.rstrip()})
            body |= self._continuation
        if request.logprobs or request.stop:
            body |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
        elif request.live and "tools" not in body:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return {field: value for field, value in body.items() if field not in self._dropped}

    def _adapt(self, complaint: str, body: dict[str, Any]) -> bool:
        """Do without a field of our own that the server has refused, from now on."""
        if "max_completion_tokens" in complaint and "max_tokens" in body:
            self._limit_field = "max_completion_tokens"
            return True
        refused = [name for name in _OPTIONAL_FIELDS if name in body and name in complaint.lower()]
        self._dropped.update(field for name in refused for field in _OPTIONAL_FIELDS[name])
        return bool(refused)

    async def _post(
        self, session: aiohttp.ClientSession, body: dict[str, Any], request: Request, reply: Reply
    ) -> None:
        reply.exact = False
        reply.prefilled = sum(estimated_tokens(str(message.get("content"))) for message in body["messages"])
        try:
            async with session.post(
                f"{self._connection.base_url}/chat/completions", json=body, allow_redirects=False
            ) as response:
                if response.status != 200:
                    reply.exact, reply.prefilled = True, 0
                await self._connection.check(response)
                streamed = response.content_type == "text/event-stream"
                completion = await (
                    _follow(response, reply) if streamed else response.json(content_type=None)
                )
            if completion.get("error"):
                raise CallFailed(f"The server failed: {self._connection.said(json.dumps(completion))}")
            _settle(completion, request, reply)
        except aiohttp.ClientConnectorError as error:
            reply.exact, reply.prefilled = True, 0
            raise CallFailed("The server cannot be reached.") from error
        except (
            aiohttp.ClientError,
            TimeoutError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            # Text that was streamed may already be with the user, so it cannot be replaced by a retry.
            raise CallFailed(
                f"The server's reply broke off or made no sense ({type(error).__name__}).", not reply.span
            ) from error


async def _follow(response: aiohttp.ClientResponse, reply: Reply) -> dict[str, Any]:
    """Show a stream's text as it comes, and return what the same call would have given unstreamed."""
    pieces, reason, usage = [], None, None
    async for line in response.content:
        if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
            chunk = json.loads(line[5:])
            usage = chunk.get("usage") or usage
            for choice in chunk["choices"]:
                reason = choice.get("finish_reason") or reason
                if piece := message_text(choice.get("delta") or {}):
                    pieces.append(piece)
                    reply.span += as_span(piece, 1)
    if reason is None:
        raise ValueError("the stream ended early")
    return {"choices": [{"message": {"content": "".join(pieces)}, "finish_reason": reason}], "usage": usage}


def _settle(completion: dict[str, Any], request: Request, reply: Reply) -> None:
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    text, cut_off = (
        message_text(choice["message"]),
        choice.get("finish_reason") in ("length", "content_filter"),
    )
    logprobs = (choice.get("logprobs") or {}).get("content")
    sent = request.prefix_text.rstrip()
    # A server may repeat the text that it was asked to continue.
    text = (
        text.removeprefix(sent)
        if len(text) > len("".join(each["token"] for each in logprobs or ()))
        else text
    )
    guessed = (
        request.max_tokens
        if cut_off
        else min(len(logprobs or ()) or estimated_tokens(text), request.max_tokens)
    )
    span = as_span(text, max(usage.get("completion_tokens") or guessed, 1), logprobs, final=not cut_off)
    unsent = len(request.prefix_text) - len(sent)
    reply.span = without_start(span, len(text) - len(text.lstrip())) if unsent else span
    if "completion_tokens" in usage:
        reply.exact, reply.prefilled = True, usage.get("prompt_tokens") or 0
    if choice["message"].get("content") is None and not text and not cut_off and not sent:
        raise CallFailed("The server's reply had no content.", retry=False)
    if request.stop and not logprobs and text.strip():
        reply.notes.add("the server gives no logprobs, so every step's entropy reads as 0")
    elif logprobs:
        reply.notes.add(f"entropy is estimated from the top {_TOP_LOGPROBS} logprobs")
