"""One question's search. A strategy spends only through this."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from uarcs.core.backend import Backend, Prompt, Reply, Request
from uarcs.core.errors import UarcsError
from uarcs.core.ledger import Grant, Ledger
from uarcs.core.node import Fork, Node, NodeEnding, Path, split_into_steps
from uarcs.core.pool import Answers, Pool
from uarcs.core.segmenter import first_cut
from uarcs.core.span import Span
from uarcs.core.verifier import Score, Verifier

_FORCED_ANSWER_TOKENS = 12
_CUE_TOKENS = 20
_SHORTEST_USEFUL_REPLY = 8


class BudgetSpent(Exception):
    """Ends a strategy that asks for more than is left. The search then returns the best answer so far."""


@dataclass(frozen=True)
class Settings:
    budget: int
    max_tokens: int
    """The length at which one solution is cut off."""
    temperature: float
    seed: int = 0
    mean_budget: int | None = None
    cue: str = ""
    """Text that opens a brace for the answer, with which to end a solution that was cut off."""
    comparable: bool = True
    """Right answers tend to be equal, so a vote means something. Not so for prose or programs."""
    states: bool = False
    cut: Callable[[str], int | None] = first_cut
    """Where the first step ends. It may move a cut of `first_cut` back, but adds none."""


class Context:
    def __init__(
        self,
        backend: Backend,
        prompt: Prompt,
        answers: Answers,
        settings: Settings,
        verifier: Verifier | None = None,
    ) -> None:
        self.model = backend.info
        self.verifier = verifier
        self.prompt = prompt
        self.settings = settings
        self.root = Node()
        self.pool = Pool(answers)
        self.ledger = Ledger(
            settings.budget, min(_FORCED_ANSWER_TOKENS, settings.budget // 2) if settings.cue else 0
        )
        self.confident = False
        """Set by a strategy that stops early because more work would not change the answer."""
        self.nodes: list[Node] = []
        self.scores: dict[Node, Score] = {}
        self.notes: list[str] = []
        self.actions: dict[Node, str] = {}
        self.pruned: set[Node] = set()
        self.inserted_tokens = 0
        self._backend = backend
        self._forks: Counter[tuple[Path, int, float]] = Counter()
        limit = backend.info.context_length - (_CUE_TOKENS + _FORCED_ANSWER_TOKENS if settings.cue else 0)
        if prompt.length + _SHORTEST_USEFUL_REPLY > limit:
            raise UarcsError(
                f"The prompt has {prompt.length} tokens and {backend.info.name} has room for "
                f"{limit - _SHORTEST_USEFUL_REPLY}; shorten it or use a model with a longer context."
            )
        self._max_tokens = min(settings.max_tokens, limit - prompt.length)

    @property
    def remaining(self) -> int:
        """Tokens that can still be generated."""
        return self.ledger.remaining

    def fork(self, node: Node, count: int = 1, temperature: float | None = None) -> list[Node]:
        """New, independent ways to go on from `node`. Free until they are extended."""
        if node.ending:
            raise ValueError("A solution that has ended cannot be continued; fork its parent.")
        temperature = float(self.settings.temperature if temperature is None else temperature)
        first = self._forks[node.path, node.position, temperature]
        self._forks[node.path, node.position, temperature] += count
        forks = (Fork(node.position, number, temperature) for number in range(first, first + count))
        return [Node(node, (*node.path, fork), position=node.position) for fork in forks]

    async def step(self, nodes: Iterable[Node]) -> list[Node]:
        """Extend each node by one step, along its own path."""
        return await self._together([self._extend(node, one_step=True) for node in nodes])

    async def finish(self, nodes: Iterable[Node]) -> list[Node]:
        """Extend each node to the end of its solution."""
        return await self._together([self._extend(node, one_step=False) for node in nodes])

    async def sample(self, count: int, temperature: float | None = None) -> list[Node]:
        """Whole solutions, new ones on each call."""
        return await self.finish(self.fork(self.root, count, temperature))

    async def score(self, nodes: Sequence[Node]) -> list[float]:
        """The verifier's value of each step or solution, from 0 to 1. Each is paid for once."""
        if self.verifier is None:
            raise UarcsError("This strategy needs scores; give it a --profile, which `uarcs fit` makes.")
        if new := [node for node in dict.fromkeys(nodes) if node not in self.scores]:
            for node, score in zip(new, await self.verifier.score(new), strict=True):
                self.scores[node] = score
                self.pool.rate(node, score.value)
        return [self.scores[node].value for node in nodes]

    async def adopt(self, steps: Sequence[str]) -> list[Node]:
        """Read given steps as if the model had written them, to score them. They have no vote."""
        spans = [await self._backend.encode(step) for step in steps]
        whole = sum(spans, Span())
        if not all(spans) or self.prompt.length + len(whole) >= self.model.context_length:
            raise UarcsError(f"A given step is empty, or the steps outgrow the context of {self.model.name}.")
        self.inserted_tokens += len(whole)
        read = replace(await self._backend.read(self.prompt, (), whole.ids), pieces=whole.pieces, final=False)
        node = Node(self.root, (Fork(0, 0, 0.0, whole.text),))
        return [node := node.child(read[node.position : node.position + len(span)]) for span in spans]

    def text_of(self, node: Node) -> str:
        return self.prompt.opening + node.text

    def prune(self, nodes: Iterable[Node]) -> None:
        """Take nodes out of the running. They stay in the bill and the trace."""
        for node in nodes:
            self.pruned.add(node)
            self.pool.discard(node)

    def note(self, node: Node, action: str) -> None:
        """Say in the trace what was done at a step."""
        self.actions[node] = action

    def longest_attempt(self) -> Node | None:
        """The unfinished solution that got furthest."""
        extended = {node.parent for node in self.nodes}
        tips = [
            n for n in self.nodes if n.ending != "finished" and n not in extended and n not in self.pruned
        ]
        return min(tips, key=lambda node: (-node.position, node.path), default=None)

    async def force_answer(self, node: Node) -> None:
        """End an unfinished solution by asking for its answer, with the tokens held back for this."""
        self.ledger.held_back = 0
        text = self.text_of(node)
        cue = ("\n</think>" if text.rfind("<think>") > text.rfind("</think>") else "") + self.settings.cue
        inserted = await self._backend.encode(cue)
        path = (*node.path, Fork(node.position, 0, 0.0, cue))
        room = self.model.context_length - self.prompt.length - node.position - len(inserted)
        async with self.ledger.reserve(path, min(_FORCED_ANSWER_TOKENS, room)) as grant:
            if grant.tokens <= 0:
                return
            self.inserted_tokens += len(inserted)
            await self._call(grant, node.ids + inserted.ids, _closes_brace, states=False)
        written = grant.reply.span
        ending: NodeEnding = "forced" if _closes_brace(written.text) else "truncated"
        forced = Node(node, path, position=node.position).child(inserted + written, ending)
        self.nodes.append(forced)
        self.pool.discard(node)
        self.pool.add(forced, forced.step.text)

    async def _together(self, calls: list[Awaitable[Node]]) -> list[Node]:
        """Every call runs to its end before an error is raised, so that nothing paid for is lost."""
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        await self.pool.group_answers()
        if errors := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
            raise min(errors, key=lambda error: isinstance(error, BudgetSpent))
        return [outcome for outcome in outcomes if isinstance(outcome, Node)]

    async def _extend(self, node: Node, one_step: bool) -> Node:
        tip = await self._generate(node, one_step)
        # Scored at once, so that the best answer so far is known at any moment.
        if self.verifier and tip.ending == "finished":
            await self.score([tip])
        return tip

    async def _generate(self, node: Node, one_step: bool) -> Node:
        if node.ending:
            return node
        if not node.path:
            (node,) = self.fork(node)
        ahead = node.ahead.text
        stop = (lambda new: first_cut(ahead + new) is not None) if one_step else None
        room = self._max_tokens - node.position - len(node.ahead)
        if node.ahead.final or room <= 0 or (stop and stop("")):
            return self._grow(node, node.ahead, one_step)
        async with self.ledger.reserve(node.path, room) as grant:
            if grant.tokens < room and self._is_hopeless(node, grant.tokens):
                raise BudgetSpent
            try:
                await self._call(grant, node.ids + node.ahead.ids, stop, self.settings.states)
            except asyncio.CancelledError:
                self._grow(node, node.ahead + grant.reply.span, one_step=False)
                raise
            tip = self._grow(node, node.ahead + grant.reply.span, one_step)
        if not tip.ending and not (stop and stop(grant.reply.span.text)):
            raise BudgetSpent
        return tip

    async def _call(
        self, grant: Grant, prefix: tuple[int, ...], stop: Callable[[str], bool] | None, states: bool
    ) -> None:
        grant.reply = Reply()
        request = Request(self.prompt, prefix, self.settings.seed, grant.path, grant.tokens, stop, states)
        await self._backend.generate(request, grant.reply)

    def _is_hopeless(self, node: Node, tokens: int) -> bool:
        """Starting a solution is a waste with fewer tokens than any that gave an answer needed."""
        lengths = [solution.node.position for solution in self.pool.solutions if solution.answer is not None]
        return tokens < (1 if node.position else min(lengths, default=1))

    def _grow(self, node: Node, span: Span, one_step: bool) -> Node:
        if not span:
            return node
        full = node.position + len(span) >= self._max_tokens
        ending: NodeEnding | None = "finished" if span.final else "truncated" if full else None
        taken = 0
        for step in split_into_steps(span, self.settings.cut):
            taken += len(step)
            node = node.child(
                step, ending if taken == len(span) else None, span[taken:] if one_step else None
            )
            self.nodes.append(node)
            if one_step:
                break
        if node.ending:
            self.pool.add(node, self.text_of(node))
        return node


def _closes_brace(text: str) -> bool:
    return text.count("}") > text.count("{")
