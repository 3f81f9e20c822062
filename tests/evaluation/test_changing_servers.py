import asyncio
import random

import pytest
from aiohttp import web
from reasoner import mixed
from upstream import Upstream, completion, refusal

import uarcs
from uarcs import UarcsError

ASKED = mixed(0, 24)
KEYS = {each.question: int(each.answer) for each in ASKED}


class Served(Upstream):
    """Right on most samples, until other weights are put behind its name."""

    weights = "old"

    def __init__(self, refused=()):
        super().__init__(self.answer, owned_by="vllm")
        self.refused = refused

    async def models(self, request):
        listed = {"id": "mock", "owned_by": "vllm", "root": self.weights, "created": len(self.weights)}
        return web.json_response({"data": [listed]})

    def answer(self, body, _):
        question, *begun = (message["content"] for message in body["messages"])
        if question in self.refused:
            return refusal(400, "against our content policy")
        right = self.weights == "old" and random.Random(body.get("seed")).random() < 0.7
        working = "" if begun else f"We add {'rightly' if right else 'wrongly'}.\n"
        text = f"{working}The answer is {KEYS.get(question, 0) + (not right)}."
        return completion(text) | {"system_fingerprint": self.weights}


def test_an_evaluation_never_replays_the_weights_that_a_server_had_before(tmp_path):
    with Served() as upstream:
        options = {"base_url": upstream.url, "out": tmp_path, "strategies": ["vote:n=3"]}
        first = uarcs.evaluate(ASKED[:4], "mock", **options)
        assert uarcs.evaluate(ASKED[:4], "mock", **options) == first
        upstream.weights = "other"
        with pytest.raises(UarcsError, match="has changed"):
            uarcs.evaluate(ASKED[:4], "mock", **options)


def test_a_fit_on_a_server_outlives_a_refusal_and_holds_only_for_those_weights(tmp_path):
    pytest.importorskip("onnxruntime")
    with Served(refused=[ASKED[0].question]) as upstream:
        options = {"base_url": upstream.url, "out": tmp_path, "samples": 4, "max_tokens": 60, "trials": 0}
        assert "On 1 of 24 questions" in uarcs.fit(ASKED, "mock", **options).manifest.notes[0]
        assert uarcs.solve(ASKED[1].question, "mock", base_url=upstream.url, profile=tmp_path).answer
        upstream.weights = "other"
        with pytest.raises(UarcsError, match="other weights"):
            uarcs.solve(ASKED[1].question, "mock", base_url=upstream.url, profile=tmp_path)
        with pytest.raises(UarcsError, match="has changed"):
            uarcs.fit(ASKED, "mock", **options)


def test_an_evaluation_slows_down_for_a_server_that_takes_four_calls_at_once():
    async def reply(*_):
        if upstream.running > 4:
            return refusal(429, "")
        await asyncio.sleep(0.3)
        return "The answer is 7."

    with Upstream(reply) as upstream:
        (row,) = uarcs.evaluate(mixed(0, 40), base_url=upstream.url, strategies=["greedy"]).rows
    assert not row["failed"].any()
