"""What a search has grown so far. Nothing here spends."""

from collections import Counter
from collections.abc import Iterable

from uarcs.core.node import Fork, ForkPath, Node, NodeEnding, split_into_steps
from uarcs.core.span import Span
from uarcs.search.pool import SolutionSet
from uarcs.search.settings import Settings
from uarcs.search.source import BilledPrompt


class Tree:
    def __init__(self, pool: SolutionSet, settings: Settings) -> None:
        self.sources: dict[Node, BilledPrompt] = {}
        """Each root has the prompt and the model that its solutions come from."""
        self.revises: dict[Node, Node] = {}
        """A root whose prompt asks for a revision maps to the solution to be revised."""
        self.nodes: list[Node] = []
        self.actions: dict[Node, str] = {}
        self.pruned: set[Node] = set()
        self._pool = pool
        self._settings = settings
        self._forks: Counter[tuple[ForkPath, int, float]] = Counter()

    def text_of(self, node: Node) -> str:
        return self.sources[node.root].prompt.opening + node.text

    def fork(self, node: Node, count: int, temperature: float) -> list[Node]:
        if node.ending:
            raise ValueError("A solution that has ended cannot be continued; fork its parent.")
        first = self._forks[node.path, node.position, temperature]
        self._forks[node.path, node.position, temperature] += count
        forks = (Fork(node.position, number, temperature) for number in range(first, first + count))
        return [Node(node, (*node.path, fork), position=node.position) for fork in forks]

    def add(self, node: Node) -> Node:
        self.nodes.append(node)
        if node.ending:
            self._pool.add(node, node.step.text if node.ending == "forced" else self.text_of(node))
        return node

    def grow(self, node: Node, span: Span, one_step: bool, cut_off: bool = False) -> Node:
        """Add `span` after `node`, as steps, and return the last. With `one_step`, the rest waits in it."""
        if not span:
            return node
        full = cut_off or node.position + len(span) >= self.sources[node.root].cap
        ending: NodeEnding | None = "finished" if span.final else "truncated" if full else None
        taken = 0
        whole = self._settings.whole_samples and not one_step
        for step in [span] if whole else split_into_steps(span, self._settings.cut):
            taken += len(step)
            node = self.add(
                node.child(step, ending if taken == len(span) else None, span[taken:] if one_step else None)
            )
            if one_step:
                break
        return node

    def prune(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self.pruned.add(node)
            self._pool.discard(node)

    def longest_attempt(self) -> Node | None:
        """The unfinished solution that got furthest."""
        alive = [node for node in self.nodes if node not in self.pruned]
        extended = {node.parent for node in alive if node.ending != "failed"}
        tips = [node for node in alive if node.ending not in ("finished", "failed") and node not in extended]
        return min(tips, key=lambda node: (-node.position, node.path), default=None)
