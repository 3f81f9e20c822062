"""A scripted model. Its tokens are words, and a word that holds `?` is a doubtful one."""

import asyncio
import random
import re

from uarcs.core.backend import ModelInfo, Prompt
from uarcs.core.identity import stream_key
from uarcs.core.span import Span

END = 0


def words(text):
    return re.findall(r" ?\S+|\s", text)


def solution(answer, steps=3):
    return "".join(f"Step {n + 1} adds a little more.\n" for n in range(steps)) + f"The answer is {answer}."


def in_turn(*texts):
    """The nth sample of a question is the nth text."""
    return lambda request, rng: texts[request.path[0].number % len(texts)]


def noisy(request, rng):
    return solution(rng.choice([7, 7, 8, 9]), rng.randint(1, 6)).replace(
        "little", rng.choice(["little", "little?"])
    )


class Simulated:
    """`script(request, rng)` is a stream's whole text; `delay(request)` is its seconds a token."""

    def __init__(
        self, script=noisy, delay=lambda request: 0, forced="5} and so on", context_length=4096, opening=""
    ):
        self.script, self.delay, self.forced, self.opening = script, delay, forced, opening
        self.info = ModelInfo(
            "simulated", "r1", 1000, context_length, False, frozenset({"continuation", "entropy"})
        )
        self.generated = self.running = self.most_running = 0
        self.requests = []

    async def render(self, messages, extras):
        length = sum(len(words(message["content"])) for message in messages)
        return Prompt(messages, length, self.opening, (1,) * length, extras)

    async def encode(self, text):
        return sum(map(_token, words(text)), Span())

    async def generate(self, request, reply):
        self.requests.append(request)
        fork, reply.exact = request.path[-1], True
        rng = random.Random(stream_key(self.info.revision, request))
        script = self.forced if fork.inserted.endswith("{") else self.script(request, rng)
        done = len(request.before) - fork.position - len(words(fork.inserted))
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        try:
            for token in [*map(_token, words(script)), Span((END,), ("",), (0.0,), (0.0,), final=True)][
                done:
            ]:
                await asyncio.sleep(self.delay(request))
                reply.span += token
                self.generated += 1
                assert (
                    request.prompt.length + len(request.before) + len(reply.span) <= self.info.context_length
                )
                if request.is_met_by(reply.span):
                    return
        finally:
            self.running -= 1


def _token(word):
    entropy = 6.0 if "?" in word else 0.0
    return Span((1 + sum(word.encode()),), (word,), (entropy,), (-entropy,))
