"""A model in this process, behind the engine."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from jinja2 import TemplateError
from tokenizers.decoders import DecodeStream

from uarcs.core.backend import Message, ModelInfo, Prompt, Reply, Request
from uarcs.core.errors import UarcsError
from uarcs.core.identity import stream_key
from uarcs.core.span import Span
from uarcs.engine.engine import Engine, Job, Token
from uarcs.engine.sequence import Sequence

_DECODER_CONTEXT = 8
_MOST_CHARS_PER_TOKEN = 32


class LocalBackend:
    def __init__(self, engine: Engine, tokenizer: Any, name: str, revision: str, parameters: int) -> None:
        self.engine = engine
        self._tokenizer = tokenizer
        stops = engine.runner.model.generation_config.eos_token_id
        self.end_tokens = {*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id} - {None}
        thinks = "<think>" in str(tokenizer.chat_template)
        self.info = ModelInfo(
            name,
            revision,
            parameters,
            engine.runner.context_length,
            thinks,
            frozenset(("continuation", "logprobs", "entropy", "states")),
        )

    async def render(self, messages: tuple[Message, ...], extras: Mapping[str, Any]) -> Prompt:
        if refused := sorted(extras.keys() - {"stop"}):
            raise UarcsError(
                f"The local engine cannot honour `{refused[0]}`; leave it out, or use --base-url."
            )
        if self._tokenizer.chat_template is None:
            text = "\n\n".join(message["content"] for message in messages) + "\n\n"
        else:
            try:
                text = self._tokenizer.apply_chat_template(
                    list(messages), add_generation_prompt=True, tokenize=False
                )
            except TemplateError as error:
                raise UarcsError(f"{self.info.name} refuses these messages: {error}") from None
        if len(text) > _MOST_CHARS_PER_TOKEN * self.info.context_length:
            raise UarcsError(
                f"The prompt has {len(text)} characters, far past the {self.info.context_length} tokens of "
                f"{self.info.name}; shorten it or use a model with a longer context."
            )
        ids = self._tokenizer.backend_tokenizer.encode(
            text, add_special_tokens=not self._tokenizer.chat_template
        ).ids
        return Prompt(
            messages, len(ids), "<think>\n" if text.rstrip().endswith("<think>") else "", tuple(ids), extras
        )

    async def encode(self, text: str) -> Span:
        ids = tuple(self._tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids)
        certain = (0.0,) * len(ids)
        return Span(ids, (("",) * len(ids) + (text,))[1:], certain, certain)

    async def generate(self, request: Request, reply: Reply) -> None:
        key = bytes.fromhex(stream_key(self.info.revision, request))
        context = request.prompt.ids + request.prefix
        stops = request.prompt.extras.get("stop") or []

        def enough(span: Span) -> bool:
            reply.span = _ended_at_stop(span, [stops] if isinstance(stops, str) else stops) if stops else span
            return request.is_met_by(reply.span)

        await self._run(context, (), reply, enough, request.states, request.path[-1].temperature, key)

    async def read(self, prompt: Prompt, prefix: tuple[int, ...], ids: tuple[int, ...]) -> Span:
        reply = Reply()
        await self._run(prompt.ids + prefix, ids, reply, lambda span: len(span) == len(ids), keep_states=True)
        return reply.span

    async def _run(
        self,
        context: tuple[int, ...],
        given: tuple[int, ...],
        reply: Reply,
        enough: Callable[[Span], bool],
        keep_states: bool,
        temperature: float = 0.0,
        key: bytes = b"",
    ) -> None:
        decode = self._decoder_after(context)
        states = []

        def receive(token: Token) -> bool:
            final = token.id in self.end_tokens
            piece = "" if final else decode(token.id)
            reply.span += Span((token.id,), (piece,), (token.entropy,), (token.logprob,), final=final)
            if keep_states:
                states.append(token.state.copy())
            return not enough(reply.span)

        job = Job(Sequence([*context, *given], wanted=len(context) - 1), receive, temperature, key)
        self.engine.submit(job)
        asyncio.get_running_loop().call_soon(self.engine.wake)
        try:
            await asyncio.wrap_future(job.done)
        finally:
            self.engine.cancel(job)
            reply.prefilled, reply.exact = job.sequence.prefilled, True
            if states:
                reply.span = replace(reply.span, states=np.stack(states))

    def _decoder_after(self, context: tuple[int, ...]) -> Callable[[int], str]:
        """A token's text can depend on those before it: a leading space, or the rest of a character."""
        stream = DecodeStream(skip_special_tokens=True)

        def decode(token: int) -> str:
            return stream.step(self._tokenizer.backend_tokenizer, token) or ""

        for token in context[-_DECODER_CONTEXT:]:
            decode(token)
        return decode


def _ended_at_stop(span: Span, stops: list[str]) -> Span:
    """The tokens that spell a stop string are still billed, but lose their text."""
    text = span.text
    if (end := min((at for stop in stops if stop and (at := text.find(stop)) >= 0), default=None)) is None:
        return span
    starts = accumulate(map(len, span.pieces), initial=0)
    pieces = tuple(piece[: max(end - start, 0)] for piece, start in zip(span.pieces, starts, strict=False))
    return replace(span, pieces=pieces, final=True)
