"""An open reward model as the verifier."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from typing import Any

from uarcs.core.backend import Backend
from uarcs.core.node import Node
from uarcs.search.verifier import Score, SearchView, Verifier
from uarcs.verifiers import reward

_TRUNCATED = "a solution outgrew the reward model's window, so it saw the question and the newest steps"


class RewardModel(Verifier):
    def __init__(self, name: str, format: str | None = None) -> None:
        self._name, self._format = name, format
        self._loading = threading.Lock()
        self._model: reward.RewardModel | None = None

    def load(self, open_model: Callable[[Any], Backend]) -> None:
        with self._loading:
            self._model = self._model or reward.load_reward_model(self._name, self._format)
            self.scores_steps = self._model.scores_steps

    async def score(self, context: SearchView, nodes: Sequence[Node]) -> list[Score]:
        assert self._model is not None
        scores: dict[Node, Score] = {}
        # One pass over a solution scores all its steps, so the longest go first.
        for node in sorted(nodes, key=lambda node: -node.position):
            if node not in scores:
                steps = node.steps
                rewards = await asyncio.to_thread(
                    self._model.score, context.settings.question, [step.step.text for step in steps]
                )
                scores = dict(zip(steps[::-1], map(Score, rewards.values[::-1]), strict=False)) | scores
                scores[node] = Score(
                    rewards.values[-1],
                    tokens=rewards.tokens,
                    flops=2 * self._model.parameters * rewards.tokens,
                )
                if rewards.truncated and _TRUNCATED not in context.notes:
                    context.notes.append(_TRUNCATED)
        return [scores[node] for node in nodes]
