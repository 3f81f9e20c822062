"""A second wire format needs only its translation."""

import asyncio
import json
import urllib.request
from contextlib import contextmanager, suppress
from functools import partial

import pytest
from clients import fetch
from simulated import Simulated, in_turn, solution
from upstream import eventually, serving

from uarcs import Solver
from uarcs.api.events import Text
from uarcs.search.result import Result
from uarcs.server.app import Service
from uarcs.server.errors import Refusal
from uarcs.server.front import Front, frame
from uarcs.server.requests import Chat


class Toy(Front):
    path, key_header = "/v1/toy", ("x-key", "")

    def read(self, body):
        return Chat.parse({"messages": [{"role": "user", "content": body.pop("ask")}], **body})

    def whole(self, result):
        return {"says": result.answer}

    def frames(self, event):
        match event:
            case Text(text):
                return frame(text, "text")
            case Result():
                return frame(self.whole(event), "end")
            case Refusal():
                return frame(self.error(event), "end")
        return frame(None, "ping")

    @staticmethod
    def error(refusal):
        return {"sorry": refusal.status}


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setattr("upstream.Service", partial(Service, fronts=[Toy]))

    @contextmanager
    def serve(model, verifier=None, **limits):
        with serving(Solver(model, strategy="vote:n=1", verifier=verifier), **limits) as url:
            yield f"{url}/toy", lambda: fetch(url.replace("v1", "metrics"))[1]

    return serve


def asking(**fields):
    return json.dumps({"ask": "How many are 3 and 4?"} | fields).encode()


def events_in(body):
    lines = [line.split(": ", 1)[1] for line in body.splitlines() if line]
    return list(zip(lines[::2], map(json.loads, lines[1::2]), strict=True))


def test_it_is_served_whole_and_streamed_and_is_counted(toy):
    with toy(Simulated(in_turn(solution(7), solution(7)))) as (url, metrics):
        assert fetch(url, asking()) == (200, '{"says": "7"}')
        events = events_in(fetch(url, asking(stream=True))[1])
        assert 'uarcs_endings_total{ending="finished"} 2.0' in metrics()
    assert "".join(data for name, data in events if name == "text") == solution(7)
    assert events[-1] == ("end", {"says": "7"})


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_it_cancels_the_search_and_is_billed(toy, stream):
    model = Simulated(delay=lambda request: 60)
    with toy(model) as (url, metrics):
        with suppress(TimeoutError), urllib.request.urlopen(url, asking(stream=stream), timeout=1):
            assert eventually(lambda: model.running)
        assert eventually(lambda: 'uarcs_errors_total{status="499"} 1.0' in metrics())
        assert "uarcs_requests_in_flight 0.0" in metrics()
        assert 'uarcs_tokens_total{kind="generated"}' in metrics()
    assert (len(model.requests), model.running) == (1, 0)


def test_the_operators_key_and_limits_hold_in_its_own_shape(toy):
    key = {"x-key": "open-sesame"}
    with toy(Simulated(), api_key="open-sesame", budget=1000) as (url, _):
        assert fetch(url, asking()) == (401, '{"sorry": 401}')
        assert fetch(url, asking(budget=1001, stream=True), **key) == (400, '{"sorry": 400}')
        assert fetch(url, b"{}", **key, **{"Content-Length": "9999999"}) == (413, '{"sorry": 413}')
        assert fetch(url, asking(), **key)[0] == 200


def test_a_failure_after_its_stream_has_begun_is_its_last_event(toy):
    async def slow_and_wrong(question, text):
        await asyncio.sleep(0.3)
        return "no score"

    with toy(Simulated(), slow_and_wrong) as (url, metrics):
        status, body = fetch(url, asking(stream=True))
        assert 'uarcs_errors_total{status="500"} 1.0' in metrics()
    assert (status, events_in(body)[-1]) == (200, ("end", {"sorry": 500}))
