"""One question's search. A strategy spends only through this."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace

from uarcs.core.backend import Backend, Message, Prompt
from uarcs.core.errors import BudgetSpent, UarcsError
from uarcs.core.ledger import Ledger
from uarcs.core.node import Fork, Node, Path
from uarcs.core.pool import Answers, Pool, Solution
from uarcs.core.segmenter import first_cut
from uarcs.core.settings import Settings
from uarcs.core.source import Source
from uarcs.core.span import Span
from uarcs.core.tasks import settle
from uarcs.core.tree import Tree
from uarcs.core.verifier import Score, Verifier

_FORCED_ANSWER_TOKENS = 12
_CUE_TOKENS = 20
_AFTER_EVERY_POSITION = 2**31

Calibrate = Callable[["Context", Solution], float | str]
"""Returns the probability that a solution is right, or why that is unknown."""


class Context:
    def __init__(
        self,
        backend: Backend,
        prompt: Prompt,
        answers: Answers,
        settings: Settings,
        verifier: Verifier | None,
        calibrate: Calibrate,
    ) -> None:
        self.settings = settings
        self.verifier = verifier
        self.calibrate = calibrate
        self.pool = Pool(answers)
        self.tree = Tree(self.pool, settings.cut)
        self.ledger = Ledger(settings.budget)
        self.ledger.held["answer"] = min(_FORCED_ANSWER_TOKENS * bool(settings.cue), settings.budget // 2)
        self.ledger.held["verifier"] = min(verifier.generated_tokens if verifier else 0, settings.budget // 4)
        self.sources: list[Source] = []
        self.source = self._open(backend, prompt, settings.max_tokens)
        self.root = Node()
        self.tree.sources[self.root] = self.source
        self.scores: dict[Node, Score] = {}
        self.notes: list[str] = []
        self.measures: dict[str, float] = {}
        self.confident = False
        """Set by a strategy that stops early because more work would not change the answer."""

    @property
    def remaining(self) -> int:
        """Tokens that can still be generated."""
        return self.ledger.remaining

    @property
    def passed(self) -> bool:
        """An exact verifier has accepted a solution."""
        return any(score.passed for score in self.scores.values())

    def require_scores(self, of_steps: bool = False) -> Verifier:
        """Call this first, so that a strategy that cannot run is refused before it spends."""
        if self.verifier is None or (of_steps and not self.verifier.scores_steps):
            raise UarcsError(
                f"This strategy needs scores of {'steps' if of_steps else 'solutions'}; give it a --verifier "
                "that has them, or a --profile fitted on this kind of question."
            )
        return self.verifier

    def fork(self, node: Node, count: int = 1, temperature: float | None = None) -> list[Node]:
        """New, independent ways to go on from `node`. Free until they are extended."""
        return self.tree.fork(
            node, count, float(self.settings.temperature if temperature is None else temperature)
        )

    async def step(self, nodes: Iterable[Node]) -> list[Node]:
        """Extend each node by one step, along its own path."""
        return await self._together([self._extend(node, one_step=True) for node in nodes])

    async def finish(self, nodes: Iterable[Node]) -> list[Node]:
        """Extend each node to the end of its solution."""
        return await self._together([self._extend(node, one_step=False) for node in nodes])

    async def sample(self, count: int, temperature: float | None = None) -> list[Node]:
        """Whole solutions, new ones on each call."""
        return await self.finish(self.fork(self.root, count, temperature))

    async def sample_up_to(self, total: int) -> list[Node]:
        """As many as bring the solutions in hand to `total`."""
        return await self.sample(max(total - len(self.pool.solutions), 0))

    async def score(self, nodes: Sequence[Node]) -> list[float]:
        """The verifier's value of each step or solution, from 0 to 1. Each is paid for once."""
        verifier = self.require_scores(of_steps=any(not node.ending for node in nodes))
        new = [node for node in dict.fromkeys(nodes) if node not in self.scores]
        # A solution that was cut off, or that the verifier cannot read, is worth nothing and has no score.
        if new := [node for node in new if node.ending != "truncated" and verifier.can_score(self, node)]:
            for node, score in zip(new, await verifier.score(self, new), strict=True):
                self.scores[node] = score
                self.pool.rate(node, score.value, score.behaviour)
        return [self.scores[node].value if node in self.scores else 0.0 for node in nodes]

    def prune(self, nodes: Iterable[Node]) -> None:
        """Take nodes out of the running. They stay in the bill and the trace."""
        self.tree.prune(nodes)

    def note(self, node: Node, action: str) -> None:
        """Say in the trace what was done at a step."""
        self.tree.actions[node] = action

    async def restart(self, messages: Sequence[Message], backend: Backend | None = None) -> Node:
        """A new root, for solutions to another prompt or by another model. They share pool and bill."""
        backend = backend or self.source.backend
        source = self._open(backend, await backend.render(tuple(messages)), self.settings.max_tokens)
        root = Node(path=self._path_apart(source))
        self.tree.sources[root] = source
        return root

    async def consult(
        self, messages: Sequence[Message], max_tokens: int, backend: Backend | None = None
    ) -> Span:
        """A greedy reply that is billed but is no solution, such as a judge's."""
        backend = backend or self.source.backend
        source = self._open(backend, await backend.render(tuple(messages)), max_tokens)
        self.ledger.held["verifier"] = 0
        async with self.ledger.reserve(self._path_apart(source), source.cap) as grant:
            reply = await source.call(grant, ()) if grant.tokens else Span()
        if not reply.final and grant.tokens < source.cap:
            raise BudgetSpent
        return reply

    async def insert(self, node: Node, text: str, temperature: float | None = None) -> Node:
        """Put words in the model's mouth after `node`, even one that has ended. They are billed as prompt."""
        source = self.tree.sources[node.root]
        if node.ending == "finished" and node.parent:
            unended = Node(node.parent, node.path, position=node.parent.position).child(node.step[:-1])
            node = self.tree.add(unended) if unended.step else node.parent
        inserted = await source.backend.encode(text)
        source.inserted += len(inserted)
        fork = Fork(
            node.position, 0, float(self.settings.temperature if temperature is None else temperature), text
        )
        return self.tree.add(Node(node, (*node.path, fork), position=node.position).child(inserted))

    async def adopt(self, steps: Sequence[str]) -> list[Node]:
        """Read given steps as if the model had written them, to score them. They have no vote."""
        source = self.source
        spans = [await source.backend.encode(step) for step in steps]
        whole = sum(spans, Span())
        if not all(spans) or len(whole) >= source.window:
            raise UarcsError(
                f"A given step is empty, or the steps outgrow the context of {source.backend.info.name}."
            )
        source.called, source.inserted = True, source.inserted + len(whole)
        read = replace(
            await source.backend.read(source.prompt, (), whole.ids), pieces=whole.pieces, final=False
        )
        node = Node(self.root, (Fork(0, 0, 0.0, whole.text),))
        return [node := node.child(read[node.position : node.position + len(span)]) for span in spans]

    async def force_answer(self, node: Node) -> Node | None:
        """End an unfinished solution by asking for its answer, with the tokens held back for this."""
        self.ledger.held.clear()
        source, text = self.tree.sources[node.root], self.tree.text_of(node)
        cue = ("\n</think>" if text.rfind("<think>") > text.rfind("</think>") else "") + self.settings.cue
        inserted = await source.backend.encode(cue)
        path = (*node.path, Fork(node.position, 0, 0.0, cue))
        room = min(_FORCED_ANSWER_TOKENS, source.window - node.position - len(inserted))
        async with self.ledger.reserve(path, max(room, 0)) as grant:
            if not grant.tokens:
                return None
            source.inserted += len(inserted)
            written = await source.call(grant, node.ids + inserted.ids, _closes_brace)
        self.pool.discard(node)
        stub = Node(node, path, position=node.position)
        return self.tree.add(
            stub.child(inserted + written, "forced" if _closes_brace(written.text) else "truncated")
        )

    def _open(self, backend: Backend, prompt: Prompt, max_tokens: int) -> Source:
        kept_free = (_CUE_TOKENS + _FORCED_ANSWER_TOKENS) * bool(self.settings.cue)
        self.sources.append(Source(backend, prompt, self.settings.seed, max_tokens, kept_free))
        return self.sources[-1]

    def _path_apart(self, source: Source) -> Path:
        return (Fork(_AFTER_EVERY_POSITION, self.sources.index(source), 0.0),)

    async def _together(self, calls: list[Awaitable[Node]]) -> list[Node]:
        tips = await settle(calls)
        await self.pool.group_answers()
        return tips

    async def _extend(self, node: Node, one_step: bool) -> Node:
        if node.ending:
            return node
        tip = await self._generate(self.fork(node)[0] if node.parent is None else node, one_step)
        # Scored at once, so that the best answer so far is known at any moment.
        if tip.ending == "finished" and self.verifier and not self.verifier.generated_tokens:
            await self.score([tip])
        return tip

    async def _generate(self, node: Node, one_step: bool) -> Node:
        source, ahead = self.tree.sources[node.root], node.ahead.text
        stop = (lambda new: first_cut(ahead + new) is not None) if one_step else None
        room = source.cap - node.position - len(node.ahead)
        if node.ahead.final or room <= 0 or (stop and stop("")):
            return self.tree.grow(node, node.ahead, one_step)
        async with self.ledger.reserve(node.path, room) as grant:
            if grant.tokens < room and self._is_hopeless(node, grant.tokens):
                raise BudgetSpent
            try:
                states = self.settings.states and source.backend is self.source.backend
                written = await source.call(grant, node.ids + node.ahead.ids, stop, states)
            except asyncio.CancelledError:
                self.tree.grow(node, node.ahead + grant.reply.span, one_step=False)
                raise
            tip = self.tree.grow(node, node.ahead + written, one_step)
        if not tip.ending and not (stop and stop(written.text)):
            raise BudgetSpent
        return tip

    def _is_hopeless(self, node: Node, tokens: int) -> bool:
        """Starting a solution is a waste with fewer tokens than any that gave an answer needed."""
        lengths = [solution.node.position for solution in self.pool.solutions if solution.answer is not None]
        return tokens < (1 if node.position else min(lengths, default=1))


def _closes_brace(text: str) -> bool:
    return text.count("}") > text.count("{")
