"""What the engine needs of a way to run a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from uarcs.engine import sampling
from uarcs.engine.sequence import Sequence

STATE_DEPTHS = (7 / 12, 3 / 4, 11 / 12)
"""The layers whose hidden states are kept, as shares of the model's depth."""


class Predictions(NamedTuple):
    sequences: list[Sequence]
    """Whose prediction each row is. A sequence's rows are in order, starting at its `wanted` position."""
    logits: Tensor
    states: Tensor
    """The states are indexed by row, kept layer, channel."""


class Drawn(NamedTuple):
    ids: Tensor
    entropies: Tensor
    logprobs: Tensor
    states: Tensor


class Runner(ABC):
    runs_ahead = False
    """`step` and `draw` only queue their work, and a step accepts stand-ins for the last draw's tokens."""

    def __init__(self, model: Any, context_length: int, max_batch: int) -> None:
        self.model = model
        self.context_length = context_length
        self.max_batch = max_batch
        depth = model.config.get_text_config().num_hidden_layers
        layers = next(
            m for m in model.get_decoder().modules() if isinstance(m, nn.ModuleList) and len(m) == depth
        )
        self._kept_layers = [layers[max(round(share * depth) - 1, 0)] for share in STATE_DEPTHS]

    @abstractmethod
    def step(self, sequences: list[Sequence]) -> Predictions:
        """Make progress on the first sequence, and on as many others as fit."""

    @abstractmethod
    def release(self, sequence: Sequence) -> None:
        """The sequence has ended. What it computed may be kept for others."""

    @abstractmethod
    def clear(self) -> None:
        """Drop everything cached, after a failed step."""

    @abstractmethod
    def halve_steps(self) -> bool:
        """Do half as much in a step from now on, to need less memory. False if it cannot do less."""

    def rename(self, sequence: Sequence, position: int) -> None:  # noqa: B027
        """The stand-in at this position has become a real token."""

    def draw(self, predictions: Predictions, choices: list[sampling.Choice]) -> Callable[[], Drawn]:
        """Returns what waits for the result to reach the host."""
        drawn = (*sampling.draw(predictions.logits.float(), choices), unit_halves(predictions.states))
        return lambda: Drawn(*(each.cpu() for each in drawn))

    def _indices(self, values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.model.device)

    def _forward(self, tokens: Tensor, keep: Tensor, **arguments: Any) -> tuple[Any, Tensor]:
        """The model's output with logits for the rows to `keep` only, and the kept states of those rows."""
        states: list[Tensor] = []

        def keep_state(_module: Any, _inputs: Any, out: Any) -> None:
            # Gemma 3n stacks several streams, of which the first is the main one.
            streams = (out[0] if isinstance(out, tuple) else out).flatten(0, -3)
            states.append(streams[0].index_select(0, keep))

        with ExitStack() as hooks:
            for layer in self._kept_layers:
                hooks.enter_context(layer.register_forward_hook(keep_state))
            output = self.model(tokens[None], logits_to_keep=keep, **arguments)
        if output.logits.shape[1] != len(keep):
            output.logits = output.logits[:, keep]
        return output, torch.stack(states, dim=1)


def unit_halves(states: Tensor) -> Tensor:
    """Raw states can exceed the range of half precision."""
    return nn.functional.rms_norm(states.float(), states.shape[-1:]).half()
