"""The fitted ensemble: a process reward model for steps and an outcome reward model for whole solutions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uarcs.core.node import Node
from uarcs.profiles import confidence
from uarcs.profiles.profile import Floats, Profile
from uarcs.search.verifier import Score, SearchView, Verifier
from uarcs.verifiers.features import features, make_encoder, topic_of


class Opinion(NamedTuple):
    value: float
    variance: float
    familiarity: float | None = None
    """Only a finished solution has a familiarity."""


class Ensemble(Verifier):
    """Each question gets an ensemble of its own."""

    def __init__(self, profile: Profile, question: str) -> None:
        self._profile, self.scores_steps = profile, bool(profile.weights.step_heads.size)
        self._encoder = make_encoder(profile.manifest.encoder, question)
        self._billed = (0, 0)

    def can_score(self, context: SearchView, node: Node) -> bool:
        """Only what the profile's own model wrote, and for hidden states, only what it wrote unprompted."""
        unread = (
            self._profile.manifest.encoder == "states"
            and any(fork.inserted for fork in node.path)
            and any(step.states is None for step in node.steps)
        )
        return not unread and context.tree.sources[node.root].backend is context.source.backend

    async def score(self, context: SearchView, nodes: Sequence[Node]) -> list[Score]:
        scores, head_flops = [], 2 * self._profile.weights.solution_heads.size
        for value, variance, familiarity in await self._opinions(context, nodes):
            billed, self._billed = self._billed, (self._encoder.tokens, self._encoder.flops)
            tokens, flops = self._encoder.tokens - billed[0], self._encoder.flops - billed[1]
            scores.append(Score(value, variance, tokens, flops + head_flops, familiarity=familiarity))
        return scores

    async def _opinions(self, context: SearchView, nodes: Sequence[Node]) -> list[Opinion]:
        weights, opinions = self._profile.weights, []
        for node, row in zip(nodes, await features(self._encoder, nodes), strict=True):
            said = list(
                opinion(weights.solution_heads if node.ending == "finished" else weights.step_heads, row)
            )
            if node.ending == "finished":
                said.append(confidence.familiarity(topic_of(row), weights.topic_centre, weights.topics))
            # Rounded, so that a recording of them is small.
            opinions.append(Opinion(*(float(f"{number:.4g}") for number in said)))
        return opinions


def opinion(heads: Floats, row: Floats) -> tuple[float, float]:
    """The mean and the sample variance of the heads' probabilities."""
    # Not a matrix product: waking BLAS's threads would cost more than the sum.
    probabilities = confidence.sigmoid(np.einsum("hf,f->h", heads[:, :-1], row) + heads[:, -1])
    return float(probabilities.mean()), float(probabilities.var(ddof=1))
