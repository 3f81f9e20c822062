"""What the ensemble's heads read: three blocks from an encoder, then a few numbers from decoding."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from uarcs.core.node import Node, fold
from uarcs.profiles.profile import EncoderName, Floats

SCALARS = 8
_ZERO = np.zeros(1, np.float32)
_totals: WeakKeyDictionary[Node, tuple[float, ...]] = WeakKeyDictionary()


class Encoder(Protocol):
    """Each question has its own encoder. Its first block, the topic, serves to spot unfamiliar ones."""

    tokens: int
    """It has read this many tokens so far. None of them is read twice."""

    @property
    def flops(self) -> int: ...

    async def blocks(self, nodes: Sequence[Node]) -> list[list[Floats]]: ...


@dataclass
class StateEncoder:
    """The generator's own hidden states, which cost nothing more."""

    tokens: int = 0
    flops: int = 0
    supplied: dict[Node, NDArray[np.float16] | None] = field(default_factory=dict)
    """The states of steps that were replayed without them."""
    _sums: dict[Node, Floats] = field(default_factory=dict)

    async def blocks(self, nodes: Sequence[Node]) -> list[list[Floats]]:
        return [self._blocks(node) for node in nodes]

    def _blocks(self, node: Node) -> list[Floats]:
        total = fold(
            node, self._sums, _ZERO, lambda total, step: total + len(step.step) * self._pooled(step)[0]
        )
        return [total / np.float32(node.position), *self._pooled(node)]

    def _pooled(self, node: Node) -> Floats:
        states = self.supplied.get(node, node.states)
        assert states is not None, "the search did not keep hidden states"
        return states.reshape(2, -1).astype(np.float32)


def make_encoder(name: EncoderName, question: str) -> Encoder:
    if name == "states":
        return StateEncoder()
    from uarcs.verifiers.text_encoder import TextEncoder

    return TextEncoder(question)


async def features(encoder: Encoder, nodes: Sequence[Node]) -> Floats:
    blocks = await encoder.blocks(nodes)
    rows = [np.concatenate([*own, _scalars(node)]) for node, own in zip(nodes, blocks, strict=True)]
    return np.array(rows, np.float32)


def topic_of(rows: Floats) -> Floats:
    return rows[..., : (rows.shape[-1] - SCALARS) // 3]


def _with_step(totals: tuple[float, ...], node: Node) -> tuple[float, ...]:
    entropy, logprob, worst_entropy, least_logprob = totals
    return (
        entropy + sum(node.step.entropies),
        logprob + sum(node.step.logprobs),
        max(worst_entropy, node.entropy),
        min(least_logprob, *node.step.logprobs),
    )


def _scalars(node: Node) -> list[float]:
    entropy, logprob, worst_entropy, least_logprob = fold(node, _totals, (0.0, 0.0, -inf, inf), _with_step)
    return [
        entropy / node.position,
        logprob / node.position,
        worst_entropy,
        least_logprob,
        node.entropy,
        sum(node.step.logprobs) / len(node.step),
        np.log(node.position),
        np.log(node.depth),
    ]
