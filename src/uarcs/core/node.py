"""An immutable tree of reasoning steps."""

from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uarcs.core.span import Span

NodeEnding = Literal["finished", "truncated", "forced", "failed"]


class Fork(NamedTuple):
    """The start of a stream of tokens with random numbers of its own."""

    position: int
    """How many tokens of the reply come before it."""
    number: int
    temperature: float
    inserted: str = ""
    """Text put in the model's mouth before it goes on."""


ForkPath = tuple[Fork, ...]


@dataclass(frozen=True, eq=False)
class Node:
    """One step, standing also for the partial solution that ends with it."""

    parent: Node | None = field(default=None, repr=False)
    path: ForkPath = ()
    step: Span = field(default_factory=Span)
    position: int = 0
    """Tokens in the solution up to the end of this step."""
    ending: NodeEnding | None = None
    ahead: Span = field(default_factory=Span, repr=False)
    """Tokens already paid for past the step's end: it takes one to see that a step has ended."""
    states: NDArray[np.float16] | None = field(default=None, repr=False)
    """Where asked for: the step's mean and last hidden states, by pooling, layer, channel."""
    depth: int = field(default=0, init=False, repr=False)
    """How many steps the solution has, this one included."""
    _root: Node | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if parent := self.parent:
            vars(self).update(depth=parent.depth + bool(self.step.ids), _root=parent._root or parent)

    @property
    def steps(self) -> list[Node]:
        """The solution's steps from first to last."""
        chain, node = [], self
        while node.parent is not None:
            if node.step:
                chain.append(node)
            node = node.parent
        return chain[::-1]

    @property
    def root(self) -> Node:
        return self._root or self

    @property
    def text(self) -> str:
        return "".join(node.step.text for node in self.steps)

    @property
    def span(self) -> Span:
        return Span.join([node.step for node in self.steps])

    @property
    def entropy(self) -> float:
        """The step's mean token entropy, in nats."""
        return fmean(self.step.entropies) if self.step else 0.0

    def child(self, step: Span, ending: NodeEnding | None = None, ahead: Span | None = None) -> Node:
        states = step.pooled_states()
        # A fork that has no tokens yet only names a path, and leaves no node in the tree.
        parent = self if self.step or self.parent is None else self.parent
        position = self.position + len(step)
        return Node(parent, self.path, step.without_states(), position, ending, ahead or Span(), states)


@dataclass(frozen=True)
class Prefix:
    """A reply so far: a node's solution, then more tokens. They are joined only if they are read."""

    node: Node | None = None
    rest: Span = field(default_factory=Span)

    def __len__(self) -> int:
        return len(self.rest) + (self.node.position if self.node else 0)

    @cached_property
    def span(self) -> Span:
        return self.node.span + self.rest if self.node else self.rest

    @property
    def text(self) -> str:
        return self.span.text


def fold[Total](
    node: Node, known: MutableMapping[Node, Total], start: Total, add: Callable[[Total, Node], Total]
) -> Total:
    """A running total over a solution's steps. With `known` kept between calls, each step is added once."""
    new: list[Node] = []
    while node not in known and node.parent is not None:
        new.append(node)
        node = node.parent
    total = known.get(node, start)
    for step in reversed(new):
        total = known[step] = add(total, step) if step.step else total
    return total


def split_into_steps(span: Span, first_cut: Callable[[str], int | None]) -> Iterator[Span]:
    """The segmenter's cuts, each moved on to the end of the token it falls in."""
    text, start = span.text, 0
    while (cut := first_cut(text)) is not None:
        end, length = start, 0
        while length < cut:
            length += len(span.pieces[end])
            end += 1
        if length == len(text):
            break
        yield span[start:end]
        text, start = text[length:], end
    yield span[start:]
