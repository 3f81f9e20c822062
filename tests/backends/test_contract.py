"""What every backend promises, for the capabilities that it declares, checked on a real model."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

from uarcs.backends.http.backend import HttpBackend
from uarcs.backends.recorded import RecordedBackend
from uarcs.core.backend import CallRecord, Request
from uarcs.core.node import Fork, Prefix

MESSAGES = ({"role": "user", "content": "Tell a long story about a cat."},)


@pytest.fixture(params=["local", "recorded", "llama.cpp", "ollama", "recorded llama.cpp"])
def backend(request, tmp_path):
    if "llama.cpp" in request.param:
        model = HttpBackend(request.getfixturevalue("llama_server"), "smol.gguf", 4)
    elif "ollama" in request.param:
        model = HttpBackend(request.getfixturevalue("ollama").url, "smol", 4)
    else:
        model = request.getfixturevalue("tiny_backend")
    return RecordedBackend(tmp_path, model.info.name, lambda: model) if "recorded" in request.param else model


def needs(backend, *capabilities):
    if lacking := set(capabilities) - backend.info.capabilities:
        pytest.skip(f"it does not declare {min(lacking)}")


def is_remote(backend):
    return "remote" in backend.info.capabilities


@pytest.fixture
def base(backend):
    return Request(
        asyncio.run(backend.render(MESSAGES, {})), Prefix(), 0, (Fork(0, 0, 0.7),), 24, logprobs=True
    )


def generate(backend, request, **changes):
    reply = CallRecord()
    asyncio.run(backend.generate(replace(request, **changes), reply))
    assert reply.exact
    return reply.span


def test_a_reply_keeps_its_cap_and_describes_each_token(backend, base):
    span = generate(backend, base)
    assert len(span) == len(span.pieces) == len(span.entropies) == len(span.logprobs) == 24
    assert min(span.entropies) > 0 > max(span.logprobs)
    assert span.states is None


def test_a_stream_is_the_same_however_it_is_cut_up(backend, base):
    needs(backend, "continuation")
    if is_remote(backend):
        # A server's random numbers start again with each call.
        base = replace(base, path=(Fork(0, 0, 0.0),))
    parts = generate(backend, base, max_tokens=5)
    while len(parts) < 24:
        rest = min(7, 24 - len(parts))
        parts += generate(backend, base, before=Prefix(rest=parts), max_tokens=rest)
    whole = generate(backend, base)
    assert (parts.ids, parts.text) == (whole.ids, whole.text)
    assert generate(backend, base, max_tokens=3).pieces == whole.pieces[:3]


def test_seed_and_path_set_the_sample(backend, base):
    first = generate(backend, base)
    assert generate(backend, base, seed=1).text != first.text
    assert generate(backend, base, path=(Fork(0, 1, 0.7),)).text != first.text


def test_a_fork_goes_its_own_way(backend, base):
    needs(backend, "continuation")
    first, path = generate(backend, base), (*base.path, Fork(4, 0, 0.7))
    fork = generate(backend, base, before=Prefix(rest=first[:4]), path=path, max_tokens=20)
    assert fork.text != first[4:].text


def test_a_live_reply_is_the_same_as_one_that_is_not(backend, base):
    greedy = replace(base, path=(Fork(0, 0, 0.0),), max_tokens=6)
    live = generate(backend, greedy, live=True)
    assert live.pieces == generate(backend, greedy).pieces
    assert max(live.logprobs) < 0


def test_stop_ends_the_reply_at_the_first_token_that_meets_it(backend, base):
    if is_remote(backend):
        pytest.skip("a remote backend cannot stop at a step's end")
    generate(backend, base)
    span = generate(backend, base, stop=lambda text: len(text) >= 6)
    assert len(span[:-1].text) < 6 <= len(span.text)


def test_reading_tokens_gives_what_generating_them_did(backend, base):
    needs(backend, "states")
    generated = generate(backend, base, states=True)
    read = asyncio.run(backend.read(base.prompt, generated.ids[:4], generated.ids[4:]))
    assert generated.states.shape == (24, 3, 128)
    np.testing.assert_allclose(read.states, generated.states[4:], atol=0.05)
    np.testing.assert_allclose(read.logprobs, generated.logprobs[4:], atol=0.05)


def test_a_cancelled_call_reports_what_it_generated(backend, base):
    async def cancel_midway():
        reply, started, loop = CallRecord(), asyncio.Event(), asyncio.get_running_loop()

        def stop(text):
            if text:
                loop.call_soon_threadsafe(started.set)

        call = asyncio.create_task(
            backend.generate(replace(base, max_tokens=200, stop=stop, live=True), reply)
        )
        while is_remote(backend) and not (reply.so_far or call.done()):
            await asyncio.sleep(0.001)
        if not is_remote(backend):
            await started.wait()
        call.cancel()
        await asyncio.wait([call])
        length = len(reply.span)
        await asyncio.sleep(0.05)
        assert reply.exact != is_remote(backend)
        assert 0 < length == len(reply.span) < 200

    asyncio.run(cancel_midway())
