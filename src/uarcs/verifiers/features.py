"""What the ensemble's heads read: three blocks from an encoder, then a few numbers from decoding."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from uarcs.core.node import Node
from uarcs.profiles.profile import EncoderName, Floats

SCALARS = 8


class Encoder(Protocol):
    """Made for one question. The first block describes the topic, and serves to spot unfamiliar questions."""

    tokens: int
    """Read so far. None of them is read twice."""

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
    _sums: dict[Node | None, Floats] = field(default_factory=dict)

    async def blocks(self, nodes: Sequence[Node]) -> list[list[Floats]]:
        return [self._blocks(node) for node in nodes]

    def _blocks(self, node: Node) -> list[Floats]:
        for step in node.steps:
            if step not in self._sums:
                self._sums[step] = self._sums.get(step.parent, 0) + len(step.step) * self._pooled(step)[0]
        return [self._sums[node] / np.float32(node.position), *self._pooled(node)]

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


def _scalars(node: Node) -> list[float]:
    steps = node.steps
    return [
        sum(sum(step.step.entropies) for step in steps) / node.position,
        sum(sum(step.step.logprobs) for step in steps) / node.position,
        max(step.entropy for step in steps),
        min(min(step.step.logprobs) for step in steps),
        node.entropy,
        sum(node.step.logprobs) / len(node.step),
        np.log(node.position),
        np.log(len(steps)),
    ]
