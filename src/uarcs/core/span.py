"""A run of tokens, with what the model reported about each."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False)
class Span:
    ids: tuple[int, ...] = ()
    pieces: tuple[str, ...] = ()
    """Each token's text. The end-of-turn token has none, nor has one that stops inside a character."""
    entropies: tuple[float, ...] = ()
    logprobs: tuple[float, ...] = ()
    states: NDArray[np.float16] | None = None
    """Where asked for: the hidden states that predicted each token, by token, layer, channel."""
    final: bool = False
    """The last token ends the model's turn."""

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice) -> Span:
        start, stop, _ = part.indices(len(self))
        return Span(
            self.ids[part],
            self.pieces[part],
            self.entropies[part],
            self.logprobs[part],
            None if self.states is None or start >= stop else self.states[part],
            self.final and start < stop == len(self),
        )

    def __add__(self, other: Span) -> Span:
        if not self or not other:
            return self or other
        return Span(
            self.ids + other.ids,
            self.pieces + other.pieces,
            self.entropies + other.entropies,
            self.logprobs + other.logprobs,
            None
            if self.states is None or other.states is None
            else np.concatenate((self.states, other.states)),
            other.final,
        )

    @staticmethod
    def join(spans: list[Span]) -> Span:
        """Join spans into one, leaving out their states."""
        columns = ("ids", "pieces", "entropies", "logprobs")
        return Span(*(tuple(chain.from_iterable(getattr(span, name) for span in spans)) for name in columns))  # type: ignore[arg-type]

    def pooled_states(self) -> NDArray[np.float16] | None:
        """The mean of the tokens' states, and the last token's."""
        if self.states is None:
            return None
        return np.stack((self.states.mean(0, dtype=np.float32).astype(np.float16), self.states[-1]))

    def without_states(self) -> Span:
        return self if self.states is None else replace(self, states=None)
