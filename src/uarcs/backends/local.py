"""A model in this process, behind the engine."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers.decoders import DecodeStream

from uarcs.backends.template import ChatTemplate
from uarcs.core.backend import TEMPLATE_SWITCHES, CallRecord, Identity, Message, ModelInfo, Prompt, Request
from uarcs.core.errors import UarcsError
from uarcs.core.identity import stream_key
from uarcs.core.span import Span
from uarcs.engine.engine import Engine, Job, Token
from uarcs.engine.sequence import Sequence

_DECODER_CONTEXT = 8
_MOST_CHARS_AT_ONCE = 10_000
"""A longer prompt would hold up the event loop."""


@dataclass(slots=True)
class _Draft:
    """A reply that grows on the engine's thread. A `Span` would be copied for every token."""

    stops: list[str]
    tokens: list[tuple[int, str, float, float]] = field(default_factory=list)
    text: str = ""
    states: list[NDArray[np.float16]] = field(default_factory=list)
    final: bool = False

    def __len__(self) -> int:
        return len(self.tokens)

    def span(self) -> Span:
        if not (tokens := self.tokens.copy()):
            return Span()
        ids, pieces, entropies, logprobs = zip(*tokens, strict=True)
        return _ended_at_stop(Span(ids, pieces, entropies, logprobs, final=self.final), self.stops)


class LocalBackend:
    def __init__(
        self, engine: Engine, tokenizer: Any, name: str, identity: Identity, parameters: int
    ) -> None:
        self.engine = engine
        self.width = engine.runner.max_batch
        """How many sequences it can advance in one step."""
        self._tokenizer = tokenizer
        stops = engine.runner.model.generation_config.eos_token_id
        self.end_tokens = {*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id} - {None}
        self._template = ChatTemplate(tokenizer, name, engine.runner.context_length)
        self.info = ModelInfo(
            name,
            identity.revision,
            parameters,
            engine.runner.context_length,
            self._template.thinks,
            frozenset(("continuation", "logprobs", "entropy", "states")),
            identity.marks,
        )

    async def render(self, messages: tuple[Message, ...], extras: Mapping[str, Any]) -> Prompt:
        if refused := sorted(extras.keys() - {"stop", "top_p", TEMPLATE_SWITCHES}):
            raise UarcsError(
                f"The local engine cannot honour `{refused[0]}`; leave it out, or use --base-url."
            )
        if not isinstance(top_p := extras.get("top_p", 1), int | float) or not 0 <= top_p <= 1:
            raise UarcsError(f"Bad top_p {top_p!r}; give a number from 0 to 1.")
        if sum(len(message["content"]) for message in messages) > _MOST_CHARS_AT_ONCE:
            return await asyncio.to_thread(self._template.prompt, messages, extras)
        return self._template.prompt(messages, extras)

    async def encode(self, text: str) -> Span:
        ids = tuple(self._tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids)
        certain = (0.0,) * len(ids)
        return Span(ids, (("",) * len(ids) + (text,))[1:], certain, certain)

    async def generate(self, request: Request, reply: CallRecord) -> None:
        key = bytes.fromhex(stream_key(self.info.revision, request))
        context = request.prompt.ids + request.prefix
        given = request.prompt.extras.get("stop") or []
        stops = [stop for stop in ([given] if isinstance(given, str) else given) if stop]
        draft = _Draft(stops)

        def enough() -> bool:
            return request.is_met_by(draft) or (bool(stops) and any(stop in draft.text for stop in stops))

        sampling = request.path[-1].temperature, key, request.prompt.extras.get("top_p", 1.0)
        await self._run(context, (), reply, draft, enough, request.states, *sampling)

    async def read(self, prompt: Prompt, prefix: tuple[int, ...], ids: tuple[int, ...]) -> Span:
        reply, draft = CallRecord(), _Draft([])
        await self._run(prompt.ids + prefix, ids, reply, draft, lambda: len(draft) == len(ids), True)
        return reply.span

    async def _run(
        self,
        context: tuple[int, ...],
        given: tuple[int, ...],
        reply: CallRecord,
        draft: _Draft,
        enough: Callable[[], bool],
        keep_states: bool,
        temperature: float = 0.0,
        key: bytes = b"",
        top_p: float = 1.0,
    ) -> None:
        decode = self._decoder_after(context)

        def receive(token: Token) -> bool:
            draft.final = token.id in self.end_tokens
            piece = "" if draft.final else decode(token.id) or ""
            draft.tokens.append((token.id, piece, token.entropy, token.logprob))
            draft.text += piece
            if keep_states:
                draft.states.append(token.state.copy())
            return not enough()

        job = Job(Sequence([*context, *given], wanted=len(context) - 1), receive, temperature, key, top_p)
        reply.peek = draft.span
        self.engine.submit(job)
        asyncio.get_running_loop().call_soon(self.engine.wake)
        try:
            await asyncio.wrap_future(job.done)
        finally:
            self.engine.cancel(job)
            reply.span, reply.peek = draft.span(), None
            reply.prefilled, reply.exact = job.sequence.prefilled, True
            if draft.states:
                reply.span = replace(reply.span, states=np.stack(draft.states))
                draft.states.clear()

    def _decoder_after(self, context: tuple[int, ...]) -> Callable[[int], str | None]:
        """A token's text can depend on those before it: a leading space, or the rest of a character."""
        decode = partial(DecodeStream(skip_special_tokens=True).step, self._tokenizer.backend_tokenizer)
        for token in context[-_DECODER_CONTEXT:]:
            decode(token)
        return decode


def _ended_at_stop(span: Span, stops: list[str]) -> Span:
    """The tokens that spell a stop string are still billed, but lose their text."""
    text = span.text
    if (end := min((at for stop in stops if (at := text.find(stop)) >= 0), default=None)) is None:
        return span
    starts = accumulate(map(len, span.pieces), initial=0)
    pieces = tuple(piece[: max(end - start, 0)] for piece, start in zip(span.pieces, starts, strict=False))
    return replace(span, pieces=pieces, final=True)
