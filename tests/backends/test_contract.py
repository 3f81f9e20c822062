"""What every backend promises, checked on a real model."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

from uarcs.backends.recorded import RecordedBackend
from uarcs.core.backend import Reply, Request
from uarcs.core.node import Fork

MESSAGES = ({"role": "user", "content": "Say something."},)


@pytest.fixture(params=["local", "recorded"])
def backend(request, tiny_backend, tmp_path):
    if request.param == "local":
        return tiny_backend
    return RecordedBackend(tmp_path, tiny_backend.info.name, lambda: tiny_backend)


@pytest.fixture
def base(backend):
    return Request(asyncio.run(backend.render(MESSAGES, {})), (), 0, (Fork(0, 0, 0.7),), 24)


def generate(backend, request, **changes):
    reply = Reply()
    asyncio.run(backend.generate(replace(request, **changes), reply))
    assert reply.exact
    return reply.span


def test_a_reply_keeps_its_cap_and_describes_each_token(backend, base):
    span = generate(backend, base)
    assert len(span) == len(span.pieces) == len(span.entropies) == len(span.logprobs) == 24
    assert min(span.entropies) > 0 > max(span.logprobs)
    assert span.states is None


def test_a_stream_is_the_same_however_it_is_cut_up(backend, base):
    parts = generate(backend, base, max_tokens=5)
    while len(parts) < 24:
        parts += generate(backend, base, prefix=parts.ids, max_tokens=min(7, 24 - len(parts)))
    whole = generate(backend, base)
    assert (parts.ids, parts.text) == (whole.ids, whole.text)
    assert generate(backend, base, max_tokens=3).ids == whole.ids[:3]


def test_seed_and_path_set_the_sample(backend, base):
    first = generate(backend, base)
    assert generate(backend, base, seed=1).ids != first.ids
    assert generate(backend, base, path=(Fork(0, 1, 0.7),)).ids != first.ids
    fork = generate(backend, base, prefix=first.ids[:4], path=(*base.path, Fork(4, 0, 0.7)), max_tokens=20)
    assert fork.ids != first.ids[4:]


def test_stop_ends_the_reply_at_the_first_token_that_meets_it(backend, base):
    generate(backend, base)
    span = generate(backend, base, stop=lambda text: len(text) >= 6)
    assert len(span[:-1].text) < 6 <= len(span.text)


def test_reading_tokens_gives_what_generating_them_did(backend, base):
    generated = generate(backend, base, states=True)
    read = asyncio.run(backend.read(base.prompt, generated.ids[:4], generated.ids[4:]))
    assert generated.states.shape == (24, 3, 128)
    np.testing.assert_allclose(read.states, generated.states[4:], atol=0.05)
    np.testing.assert_allclose(read.logprobs, generated.logprobs[4:], atol=0.05)


def test_a_cancelled_call_reports_what_it_generated(backend, base):
    async def cancel_midway():
        reply, started, loop = Reply(), asyncio.Event(), asyncio.get_running_loop()

        def stop(text):
            if text:
                loop.call_soon_threadsafe(started.set)

        call = asyncio.create_task(backend.generate(replace(base, max_tokens=200, stop=stop), reply))
        await started.wait()
        call.cancel()
        await asyncio.wait([call])
        length = len(reply.span)
        await asyncio.sleep(0.05)
        assert reply.exact
        assert 0 < length == len(reply.span) < 200

    asyncio.run(cancel_midway())
