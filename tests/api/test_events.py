import asyncio

import pytest
from simulated import Simulated, in_turn, solution
from upstream import Upstream, eventually

from uarcs import Solver, UarcsError
from uarcs.api.events import Heartbeat, Text

QUESTION = "How many are 3 and 4?"
PROSE = "A long story is told here word by word, and slowly at that, for all to hear."


def events_of(stream):
    async def collect():
        return [event async for event in stream]

    return asyncio.run(collect())


def test_the_texts_add_up_to_the_result_which_comes_last():
    model = Simulated(in_turn(solution(7, steps=4)), delay=lambda request: 0.02)
    *events, result = events_of(stream := Solver(model, strategy="uarcs").stream(QUESTION))
    texts = [event.text for event in events if isinstance(event, Text)]
    assert len(texts) > 2
    assert ("".join(texts), result.answer) == (result.text, "7")
    assert stream.usage.generated_tokens == result.usage.generated_tokens


@pytest.mark.parametrize("options", [{"live": False}, {"extras": {"stop": ["END"]}}])
def test_text_that_is_not_followed_comes_at_the_end_after_heartbeats(options):
    async def slow(body, number):
        await asyncio.sleep(0.3)
        return PROSE

    with Upstream(slow) as upstream:
        upstream.pause = 0.05
        *waiting, text, _ = events_of(Solver(base_url=upstream.url).stream("Tell a story.", **options))
    assert (set(waiting), text) == ({Heartbeat()}, Text(PROSE))


def test_leaving_the_loop_cancels_the_search_and_keeps_its_bill():
    model = Simulated(delay=lambda request: 60)

    async def leave():
        async for _ in (stream := Solver(model).stream(QUESTION)):
            if model.running:
                break
        assert await asyncio.to_thread(eventually, lambda: not model.running)
        return stream.usage

    assert asyncio.run(leave()).seconds > 0


def test_a_prompt_that_is_refused_raises_and_has_no_bill():
    stream = Solver(Simulated(context_length=100)).stream("word " * 200)
    with pytest.raises(UarcsError, match="shorten it"):
        events_of(stream)
    assert stream.usage is None
