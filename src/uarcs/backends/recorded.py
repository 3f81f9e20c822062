"""Replay what was recorded, and generate only what is missing. The model is loaded at the first miss."""

import asyncio
import threading
from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from uarcs.backends.recording import Recording
from uarcs.core.backend import (
    Backend,
    CallRecord,
    Identity,
    Message,
    ModelInfo,
    Prompt,
    Request,
    present_identity,
)
from uarcs.core.errors import NotRecorded, UarcsError, UpstreamError
from uarcs.core.identity import digest, prompt_parts, stream_key
from uarcs.core.node import Prefix
from uarcs.core.span import Span
from uarcs.storage.cache import Cache
from uarcs.storage.journal import Memo

_MOST_STATE_BYTES = 24 * 2**30


class RecordedBackend:
    def __init__(
        self, folder: Path, model: str, load: Callable[[], Backend] | None, identity: Identity | None = None
    ) -> None:
        """Without `load` a miss is an error. `identity`, where it is known, is checked before any replay."""
        self._recording = Recording(folder, model)
        self._load = load
        self._loading = threading.Lock()
        self._model: Backend | None = None
        self._states = Cache("states-1", _MOST_STATE_BYTES)
        self.keeps_states = False
        """Cache the states of whatever is generated, since a verifier may ask for them later."""
        self._scores: dict[str, Memo] = {}
        self._turns: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
        # Only a server can say whether it still has the model that was recorded.
        if self._recording.info is None or (load and "remote" in self.info.capabilities):
            self.live()
        if identity:
            self._check(identity)

    @property
    def info(self) -> ModelInfo:
        assert self._recording.info is not None
        return self._recording.info

    def close(self) -> None:
        self._recording.close()
        for memo in self._scores.values():
            memo.close()

    def scores_by(self, verifier: str) -> Memo:
        if verifier not in self._scores:
            self._scores[verifier] = Memo(self._recording.folder, f"scores-{verifier}")
        return self._scores[verifier]

    async def render(self, messages: tuple[Message, ...], extras: Mapping[str, Any]) -> Prompt:
        key = digest(*prompt_parts(messages, extras))
        if key not in self._recording.prompts:
            prompt = await (await self._loaded()).render(messages, extras)
            self._recording.add_prompt(key, prompt.length, prompt.opening)
            return prompt
        return Prompt(messages, *self._recording.prompts[key], extras=extras)

    async def encode(self, text: str) -> Span:
        if text not in self._recording.inserts:
            self._recording.add_insert(await (await self._loaded()).encode(text))
        return self._recording.inserts[text]

    async def generate(self, request: Request, reply: CallRecord) -> None:
        reply.exact, reply.replayed = True, self._model is None
        stream = stream_key(self.info.revision, request)
        # Two searches that want the same missing stream take turns, and the second replays it.
        async with self._turns.setdefault((asyncio.get_running_loop(), stream), asyncio.Lock()):
            if "remote" in self.info.capabilities:
                return await self._whole_call(stream, request, reply)
            while not request.is_met_by(reply.span):
                prefix = request.prefix + reply.span.ids
                if (chunk := self._recording.find(stream, prefix)) is None:
                    return await self._record(stream, request, reply)
                span, reply.replayed = chunk.span, True
                if request.states:
                    span = replace(
                        span, states=await self._states_of(request.prompt, prefix[: chunk.start], span)
                    )
                reply.span = _up_to_stop(reply.span + span[len(prefix) - chunk.start :], request)

    async def read(self, prompt: Prompt, prefix: tuple[int, ...], ids: tuple[int, ...]) -> Span:
        return await (await self._loaded()).read(await self._with_ids(prompt), prefix, ids)

    async def _whole_call(self, stream: str, request: Request, reply: CallRecord) -> None:
        """A server's reply cannot be cut or resumed exactly, so one that hit its cap serves only that cap."""
        stream = digest(stream, request.before.text, request.logprobs or bool(request.stop))
        capped = digest(stream, request.max_tokens)
        for key in (stream, capped):
            if (chunk := self._recording.find(key, ())) and (
                key == capped or len(chunk.span) <= request.max_tokens
            ):
                await self._check_server()
                return chunk.replay(reply)
        await (await self._loaded()).generate(request, reply)
        await self._check_server()
        if reply.span.final:
            reply.span = self._recording.add_call(stream, reply)
        if not reply.span.final or len(reply.span) > request.max_tokens:
            reply.span = self._recording.add_call(capped, reply)

    async def _check_server(self) -> None:
        if self._model:
            self._check(await present_identity(self._model))

    async def _record(self, stream: str, request: Request, reply: CallRecord) -> None:
        stop, so_far = request.stop, reply.span.text
        rest = replace(
            request,
            prompt=await self._with_ids(request.prompt),
            before=Prefix(request.before.node, request.before.rest + reply.span.without_states()),
            max_tokens=request.max_tokens - len(reply.span),
            states=request.states or self.keeps_states,
            stop=stop and (lambda new: stop(so_far + new)),
        )
        model, replayed = await self._loaded(), reply.span
        # Writing into the caller's own reply lets a live view follow it.
        live = CallRecord() if replayed else reply
        live.exact = False
        try:
            await model.generate(rest, live)
        finally:
            # Recomputation is left out, so that the first run and its replays have one bill.
            reply.exact, reply.prefilled = live.exact, 0
            if live.span:
                states, stored = live.span.states, self._recording.add_chunk(stream, rest.prefix, live.span)
                reply.span = replayed + replace(stored, states=states if request.states else None)
                if states is not None:
                    name = self._states_name(rest.prompt, rest.prefix, stored)
                    self._states.save(name, lambda file: np.savez(file, states))

    async def _states_of(self, prompt: Prompt, prefix: tuple[int, ...], span: Span) -> NDArray[np.float16]:
        name = self._states_name(prompt, prefix, span)
        # An archive has a checksum, so states that were damaged on disk are computed again.
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(self._states.folder / name) as kept:
            return np.asarray(kept["arr_0"], np.float16)
        states = (await self.read(prompt, prefix, span.ids)).states
        assert states is not None
        self._states.save(name, lambda file: np.savez(file, states))
        return states

    def _states_name(self, prompt: Prompt, prefix: tuple[int, ...], span: Span) -> str:
        return (
            digest(self.info.revision, *prompt_parts(prompt.messages, prompt.extras), prefix, span.ids)
            + ".npz"
        )

    async def _with_ids(self, prompt: Prompt) -> Prompt:
        """A recording keeps a prompt's digest and length, not its text or tokens."""
        return prompt if prompt.ids else await (await self._loaded()).render(prompt.messages, prompt.extras)

    async def _loaded(self) -> Backend:
        return self._model or await asyncio.to_thread(self.live)

    def live(self) -> Backend:
        """The model behind the recording."""
        if self._load is None:
            raise NotRecorded(
                f"{self._recording.folder} lacks part of this run; allow generation to record it."
            )
        with self._loading:
            if self._model is None:
                model = self._load()
                if self._recording.info:
                    self._check(model.info.identity)
                self._recording.update(model.info)
                self._model = model
        return self._model

    def _check(self, identity: Identity) -> None:
        if not self._recording.accepts(identity):
            model, folder = self._recording.model, self._recording.folder
            message = f"{model} has changed since {folder} was made; use another folder."
            if "remote" in self.info.capabilities:
                raise UpstreamError(
                    message, public="The model's server has other weights than were recorded."
                )
            raise UarcsError(message)


def _up_to_stop(span: Span, request: Request) -> Span:
    """Exactly what a live call would have generated."""
    return span[: bisect_left(range(len(span)), True, key=lambda length: request.is_met_by(span[:length]))]
