"""Copies of one model on a Ray cluster. Only generation is spread: searches and recordings stay here."""

import asyncio
import logging
import socket
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import ray
from ray.exceptions import RayActorError, RayTaskError

from uarcs.core.backend import Backend, CallRecord, Identity, Message, ModelInfo, Prompt, Request
from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest
from uarcs.core.node import Prefix
from uarcs.core.span import Span

_REST_SECONDS = 5
"""How long a worker that died is passed over, while Ray restarts it."""
_PATIENCE_SECONDS = 300
_PROMPTS_REMEMBERED = 4096


class _Worker:
    def __init__(self, load: Callable[[], Backend]) -> None:
        self._load = lru_cache(load)

    async def info(self) -> ModelInfo:
        return self._load().info

    async def call(self, revision: str, method: str, *arguments: Any) -> Any:
        backend = self._load()
        if backend.info.revision != revision:
            raise UarcsError(f"The cluster's machines hold different weights for {backend.info.name}.")
        if method != "generate":
            return await getattr(backend, method)(*arguments)
        reply = CallRecord()
        try:
            await backend.generate(arguments[0], reply)
        except UarcsError as error:
            return reply, error
        return reply, None


class ClusterBackend:
    def __init__(self, address: str, workers: int | None, load: Callable[[], Backend]) -> None:
        """By default there is a worker for each GPU or, with none, for each machine."""
        self._connected_here = not ray.is_initialized()
        if self._connected_here:
            try:
                host, _, port = address.removeprefix("ray://").rpartition(":")
                if host:
                    # Ray would go on trying for minutes.
                    socket.create_connection((host.strip("[]"), int(port)), _REST_SECONDS).close()
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            except (OSError, OverflowError, ValueError) as error:
                raise UarcsError(f"No Ray cluster answers at {address}; check --ray.") from error
        cores = [
            node["Resources"]["CPU"] for node in ray.nodes() if node["Alive"] and "CPU" in node["Resources"]
        ]
        gpus = int(ray.cluster_resources().get("GPU", 0))
        count = workers or gpus or len(cores)
        if not cores or count > (gpus or sum(cores)):
            raise UarcsError(f"The cluster has too few processors for {count or 1} workers; lower --workers.")
        actor = ray.remote(_Worker).options(
            num_cpus=max(min(cores) // -(-count // len(cores)), 1),
            num_gpus=min(gpus, 1),
            max_restarts=-1,
            scheduling_strategy="SPREAD",
        )
        self._actors = [actor.remote(load) for _ in range(count)]
        self.workers = count
        self._busy: Counter[int] = Counter()
        self._down_until = [0.0] * count
        self._homes: dict[str, int] = {}
        try:
            (first,), _ = ray.wait([worker.info.remote() for worker in self._actors])
            self.info: ModelInfo = ray.get(first)
        except RayTaskError as error:
            self.close()
            raise error.cause from None

    def close(self) -> None:
        for worker in self._actors:
            ray.kill(worker)
        if self._connected_here:
            ray.shutdown()

    async def identify(self) -> Identity:
        served = "remote" in self.info.capabilities
        identity: Identity = await self._call(None, "identify") if served else self.info.identity
        return identity

    async def render(self, messages: tuple[Message, ...], extras: Mapping[str, Any]) -> Prompt:
        prompt: Prompt = await self._call(None, "render", messages, extras)
        return prompt

    async def encode(self, text: str) -> Span:
        span: Span = await self._call(None, "encode", text)
        return span

    async def read(self, prompt: Prompt, prefix: tuple[int, ...], ids: tuple[int, ...]) -> Span:
        span: Span = await self._call(prompt, "read", prompt, prefix, ids)
        return span

    async def generate(self, request: Request, reply: CallRecord) -> None:
        sent = replace(request, before=Prefix(rest=request.before.span), proceed=None)
        theirs, error = await self._call(request.prompt, "generate", sent)
        vars(reply).update(vars(theirs))
        if error:
            raise error

    async def _call(self, prompt: Prompt | None, method: str, *arguments: Any) -> Any:
        """A call is named by its path, so on another worker it draws the same tokens."""
        give_up = None
        while True:
            number = self._choose(prompt)
            self._busy[number] += 1
            pending = self._actors[number].call.remote(self.info.revision, method, *arguments)
            try:
                return await pending
            except asyncio.CancelledError:
                ray.cancel(pending)
                raise
            except RayTaskError as error:
                raise error.cause from None
            except RayActorError as error:
                self._down_until[number] = time.monotonic() + _REST_SECONDS
                if time.monotonic() > (give_up := give_up or time.monotonic() + _PATIENCE_SECONDS):
                    raise UarcsError("The cluster's workers keep dying; see Ray's logs.") from error
            finally:
                self._busy[number] -= 1
            await asyncio.sleep(max(min(self._down_until) - time.monotonic(), 0))

    def _choose(self, prompt: Prompt | None) -> int:
        """A prompt stays with one worker, which has it cached."""
        now, key = time.monotonic(), digest(prompt.messages) if prompt else ""
        number = self._homes.pop(key, None)
        if number is None or self._down_until[number] > now:
            number = min(range(len(self._actors)), key=lambda n: (self._down_until[n] > now, self._busy[n]))
        if prompt:
            self._homes[key] = number
        if len(self._homes) > _PROMPTS_REMEMBERED:
            del self._homes[next(iter(self._homes))]
        return number
