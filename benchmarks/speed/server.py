"""Load `uarcs serve` over a mock upstream on loopback: its speed beside its-hub's, or a soak with faults."""

import argparse
import asyncio
import random
import sys
import time
from collections import Counter
from pathlib import Path

import aiohttp
import numpy as np
from aiohttp import web

from benchmarks.shared.servers import started

SAMPLES, BUDGET, MAX_TOKENS, DEADLINE = 8, 1500, 100, 2.0
MOCK = (sys.executable, "-m", "benchmarks", "server", "mock")
BOXED = r"\\boxed\{([^}]+)\}"


def mock(port: int, faulty: bool) -> None:
    rng = random.Random(0)

    async def chat(request: web.Request) -> web.Response:
        body = await request.json()
        fault = (
            rng.choice(["500", "429", "garbage", "drop", "stall"]) if faulty and rng.random() < 0.1 else None
        )
        await asyncio.sleep(30 if fault == "stall" else rng.uniform(0.3, 1.2) if faulty else 0)
        if fault in ("500", "429"):
            return web.json_response({"error": {"message": "busy"}}, status=int(fault))
        if fault == "drop" and request.transport:
            request.transport.abort()
        if fault:
            return web.Response(text="{")
        tokens = min(60, body.get("max_tokens") or 60)
        text = (
            "First we add the two numbers together.\n" * 5
            + f"The answer is \\boxed{{{rng.choice([7, 7, 7, 8])}}}."
        )
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 20, "completion_tokens": tokens, "total_tokens": 20 + tokens}
        return web.json_response({"choices": [choice], "usage": usage})

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", chat)])
    web.run_app(app, host="127.0.0.1", port=port, print=None, handler_cancellation=True, backlog=4096)


def uarcs_over(upstream: str):
    options = (
        "--base-url",
        f"{upstream}/v1",
        "--model",
        "mock",
        "--strategy",
        f"vote:n={SAMPLES}",
        "--connections",
        2000,
    )
    return started(sys.executable, "-m", "uarcs", "serve", *options, "--port")


def question(rng: random.Random, **fields: object) -> dict:
    return {
        "model": "mock",
        "messages": [{"role": "user", "content": f"What is {rng.randrange(10**6)} + 4?"}],
        **fields,
    }


async def load(clients: int, seconds: float, ask) -> None:
    end = time.monotonic() + seconds

    async def client(session: aiohttp.ClientSession, rng: random.Random) -> None:
        await asyncio.sleep(rng.random() * min(seconds / 100, DEADLINE))
        while time.monotonic() < end:
            await ask(session, rng)

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(client(session, random.Random(number)) for number in range(clients)))


async def latencies(url: str, clients: int, seconds: float) -> list[float]:
    seen = []

    async def ask(session, rng) -> None:
        start = time.perf_counter()
        async with session.post(
            f"{url}/v1/chat/completions", json=question(rng), raise_for_status=True
        ) as reply:
            assert "boxed" in (await reply.json())["choices"][0]["message"]["content"]
        seen.append(time.perf_counter() - start)

    await load(clients, seconds, ask)
    return seen


async def speed(name: str, url: str, direct: float) -> None:
    added = 1000 * (np.median(await latencies(url, 1, 2)) - direct)
    rates = [len(await latencies(url, 32, 4)) / 4 for _ in range(3)]
    print(
        f"| {name} | {np.median(rates):.0f} ({min(rates):.0f} to {max(rates):.0f}) | {added:.1f} ms |",
        flush=True,
    )


async def compare(its_iaas: Path | None) -> None:
    with started(*MOCK, "--port") as (upstream, _):
        direct = np.median(await latencies(upstream, 1, 1))
        print(
            f"| Votes of {SAMPLES} | Requests a second, 32 clients | Added latency, 1 client |\n|---|---|---|"
        )
        with uarcs_over(upstream) as (url, _):
            await speed("uarcs", url, direct)
        if its_iaas:
            with started(its_iaas, "--log-level", "ERROR", "--port") as (url, _):
                settings = {
                    "endpoint": f"{upstream}/v1",
                    "api_key": "none",
                    "model": "mock",
                    "alg": "self-consistency",
                }
                settings |= {"regex_patterns": [BOXED], "budget": SAMPLES}
                async with aiohttp.request("POST", f"{url}/configure", json=settings, raise_for_status=True):
                    await speed("its-hub", url, direct)


async def soak(seconds: float) -> None:
    outcomes, lateness, memory = Counter(), [], []
    with (
        started(*MOCK, "--faulty", "--port") as (upstream, _),
        uarcs_over(upstream) as (url, server),
    ):

        async def ask(session, rng) -> None:
            patience = aiohttp.ClientTimeout(
                rng.uniform(0.02, 0.25) if (hangs_up := rng.random() < 0.1) else 30
            )
            body = question(rng, budget=BUDGET, max_tokens=MAX_TOKENS, deadline=DEADLINE)
            start = time.perf_counter()
            try:
                async with session.post(f"{url}/v1/chat/completions", json=body, timeout=patience) as reply:
                    said = await reply.json()
            except TimeoutError:
                outcomes["hung up" if hangs_up else "unanswered"] += 1
                return
            lateness.append(time.perf_counter() - start - DEADLINE)
            outcomes["answered" if reply.status == 200 and said["uarcs"]["answer"] else "unanswered"] += 1
            outcomes["over the cap"] += said.get("usage", {}).get("completion_tokens", 0) > BUDGET
            outcomes["ended by the deadline"] += said.get("uarcs", {}).get("ending") == "deadline"

        work = asyncio.create_task(load(200, seconds, ask))
        while not (await asyncio.wait([work], timeout=seconds / 5))[0]:
            memory.append(f"{server.memory_info().rss / 1e6:.0f}")
        work.result()
    print(f"200 clients for {seconds:.0f} s: {dict(outcomes)}")
    print(f"Deadlines kept within 100 ms: {np.mean(np.array(lateness) <= 0.1):.2%}")
    print(f"The latest reply was {1000 * max(lateness):.0f} ms over")
    print(f"Memory at each fifth of the run: {', '.join(memory)} MB")


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("mode", choices=["speed", "soak", "mock"])
    parser.add_argument(
        "--its-iaas", type=Path, help="its-hub's server command, from an environment of its own"
    )
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--faulty", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args(words)
    if arguments.mode == "mock":
        mock(arguments.port, arguments.faulty)
    else:
        asyncio.run(compare(arguments.its_iaas) if arguments.mode == "speed" else soak(arguments.seconds))
