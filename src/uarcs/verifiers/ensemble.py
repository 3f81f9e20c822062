"""The fitted ensemble: a process reward model for steps and an outcome reward model for whole solutions."""

from collections.abc import Sequence

import numpy as np

from uarcs.core.context import Context
from uarcs.core.node import Node
from uarcs.core.verifier import Score, Verifier
from uarcs.profiles import confidence
from uarcs.profiles.profile import Floats, Profile
from uarcs.verifiers.features import features, make_encoder, topic_of


class Ensemble(Verifier):
    """Made for one question."""

    scores_steps = True

    def __init__(self, profile: Profile, question: str) -> None:
        self._profile = profile
        self._encoder = make_encoder(profile.manifest.encoder, question)
        self._billed = (0, 0)
        self._familiarities: list[float] = []

    def can_score(self, context: Context, node: Node) -> bool:
        """Only what the profile's own model wrote, and for hidden states, only what it wrote unprompted."""
        read = self._profile.manifest.encoder == "text" or all(step.states is not None for step in node.steps)
        return read and context.tree.sources[node.root].backend is context.source.backend

    async def score(self, context: Context, nodes: Sequence[Node]) -> list[Score]:
        weights, scores = self._profile.weights, []
        for node, row in zip(nodes, await features(self._encoder, nodes), strict=True):
            heads = weights.solution_heads if node.ending == "finished" else weights.step_heads
            billed, self._billed = self._billed, (self._encoder.tokens, self._encoder.flops)
            tokens, flops = self._encoder.tokens - billed[0], self._encoder.flops - billed[1]
            scores.append(Score(*opinion(heads, row), tokens, flops + 2 * heads.size))
            if node.ending == "finished":
                self._familiarities.append(
                    confidence.familiarity(topic_of(row), weights.topic_centre, weights.topics)
                )
        return scores

    def is_familiar(self) -> bool:
        """Whether the solutions scored so far are like those that the profile was fitted on."""
        return float(np.mean(self._familiarities)) >= self._profile.manifest.least_familiarity


def opinion(heads: Floats, row: Floats) -> tuple[float, float]:
    """The mean and the sample variance of the heads' probabilities."""
    # Not a matrix product: waking BLAS's threads would cost more than the sum.
    probabilities = confidence.sigmoid(np.einsum("hf,f->h", heads[:, :-1], row) + heads[:, -1])
    return float(probabilities.mean()), float(probabilities.var(ddof=1))
