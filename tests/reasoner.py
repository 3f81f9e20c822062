"""A simulated reasoner with known step-error rates, whose hidden states partly betray its slips."""

import re
import zlib
from dataclasses import replace

import numpy as np
from simulated import Simulated

from uarcs.core.span import Span
from uarcs.datasets.problems import Problem

STEPS, WIDTH = 4, 8
THINGS = ["apples", "pears", "plums", "stars"]
SLIP = sum(b" wrongly") + 1


def problems(first, count, thing="apples"):
    return [
        Problem(str(n), f"How many {thing} are {n} and 1?", str(n + 1), None)
        for n in range(first, first + count)
    ]


def mixed(first, count):
    return [problems(n, 1, THINGS[n // 3 % 3])[0] for n in range(first, first + count)]


def question_of(prompt):
    return next(message["content"] for message in prompt.messages if message["role"] == "user")


class Reasoner(Simulated):
    """Each step slips with a chance that depends on the question, and one slip makes the answer wrong."""

    def __init__(self, slip_rates=(0.03, 0.15, 0.3), noise=1.0):
        super().__init__(self.write)
        self.slip_rates, self.noise = slip_rates, noise
        self.info = replace(self.info, capabilities=self.info.capabilities | {"states"})

    def write(self, request, rng):
        number = int(re.search(r"\d+", question_of(request.prompt))[0])
        before = request.prefix[: request.path[-1].position]
        rate = self.slip_rates[number % len(self.slip_rates)]
        slips = [rng.random() < rate for _ in range(STEPS - before.count(1 + ord("\n")))]
        steps = "".join(
            f"Then we add{' one' * rng.randint(0, 3)} {'wrongly' if slip else 'rightly'}\n" for slip in slips
        )
        return f"{steps}The answer is {number + 1 + (SLIP in before or any(slips)) * rng.randint(1, 3)}."

    async def generate(self, request, reply):
        await super().generate(request, reply)
        if request.states:
            reply.span = replace(
                reply.span, states=self.states(request.prompt, request.prefix, reply.span.ids)
            )

    async def read(self, prompt, prefix, ids):
        zeros = (0.0,) * len(ids)
        return Span(ids, ("",) * len(ids), zeros, zeros, self.states(prompt, prefix, ids))

    def states(self, prompt, prefix, ids):
        question, tokens, rows = question_of(prompt), prefix + ids, []
        for end in range(len(prefix) + 1, len(tokens) + 1):
            row = np.random.default_rng(zlib.crc32(repr((question, tokens[:end])).encode())).normal(
                size=(3, WIDTH)
            )
            row[0, 0] = self.noise * row[0, 0] + (SLIP in tokens[:end])
            row[1, THINGS.index(question.split()[2])] += 4
            rows.append(row)
        return np.array(rows, np.float16)
