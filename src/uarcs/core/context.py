"""One question's search. A strategy spends only through this."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

from uarcs.core.backend import Backend, Message, Prompt
from uarcs.core.errors import BudgetSpent, CallFailed, PromptTooLong, UarcsError
from uarcs.core.ledger import Grant, Ledger
from uarcs.core.node import Fork, Node, Path
from uarcs.core.pool import Answers, Pool, Solution, fewest_useful_tokens
from uarcs.core.segmenter import first_cut
from uarcs.core.settings import Settings
from uarcs.core.source import Source
from uarcs.core.span import Span
from uarcs.core.tasks import settle
from uarcs.core.tree import Tree
from uarcs.core.verifier import Score, Verifier

FORCED_ANSWER_TOKENS = 12
_CUE_TOKENS = 20
_REMOTE_STEP_TOKENS = 40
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
        self.tree = Tree(self.pool, settings)
        self.ledger = Ledger(settings.budget, settings.max_cost)
        self.ledger.held["answer"] = min(FORCED_ANSWER_TOKENS * bool(settings.cue), settings.budget // 2)
        self.ledger.held["verifier"] = min(verifier.generated_tokens if verifier else 0, settings.budget // 4)
        self.sources: list[Source] = []
        self.source = self._open(backend, prompt, settings.max_tokens)
        self.root = Node()
        self.tree.sources[self.root] = self.source
        self.scores: dict[Node, Score] = {}
        self.notes: list[str] = []
        self.failures: list[CallFailed] = []
        self.committed: Node | None = None
        """Set by a strategy once the answer is sure to go through this node, and on along its path."""
        self.watched = False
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
        return any(score.passed for node, score in self.scores.items() if node not in self.tree.pruned)

    def require_scores(self, of_steps: bool = False) -> Verifier:
        """Call this first, so that a strategy that cannot run is refused before it spends."""
        if self.verifier is None or (of_steps and not self.verifier.scores_steps):
            raise UarcsError(
                f"This strategy needs scores of {'steps' if of_steps else 'solutions'}; give it a --verifier "
                "that has them, or a --profile fitted on this kind of question."
            )
        return self.verifier

    def require_continuation(self) -> None:
        if (
            "continuation" not in self.source.backend.info.capabilities
            or "tools" in self.source.prompt.extras
        ):
            raise UarcsError(
                "This strategy continues partial replies, which takes a local model, vLLM, SGLang or "
                "llama.cpp, and no tools; use one that draws whole samples, such as vote."
            )

    def require_price(self, backend: Backend) -> None:
        if self.settings.max_cost and backend.info.name not in self.settings.prices:
            raise UarcsError(f"--max-cost needs a price for {backend.info.name}; give one with --price.")

    def fork(self, node: Node, count: int = 1, temperature: float | None = None) -> list[Node]:
        """New, independent ways to go on from `node`. Free until they are extended."""
        return self.tree.fork(
            node, count, float(self.settings.temperature if temperature is None else temperature)
        )

    async def step(self, nodes: Iterable[Node]) -> list[Node]:
        """Extend each node by one step, along its own path."""
        self.require_continuation()
        return await self._together([self._extend(node, one_step=True) for node in nodes])

    async def finish(self, nodes: Iterable[Node]) -> list[Node]:
        """Extend each node to the end of its solution."""
        return await self._together([self._extend(node, one_step=False) for node in nodes])

    async def sample(self, count: int, temperature: float | None = None, below: float = 0.0) -> list[Node]:
        """New solutions. One is abandoned at a step valued `below` a bar; `finish` takes it up again."""
        forks = self.fork(self.root, count, temperature)
        if not below:
            return await self.finish(forks)
        self.require_continuation()
        self.require_scores(of_steps=True)
        return await self._together([self._extend_while_valued(fork, below) for fork in forks])

    async def sample_up_to(self, total: int) -> list[Node]:
        """As many as bring the solutions in hand to `total`."""
        return await self.sample(max(total - len(self.pool), 0))

    async def score(self, nodes: Sequence[Node]) -> list[float]:
        """The verifier's value of each step or solution, from 0 to 1. Each is paid for once."""
        verifier = self.require_scores(of_steps=any(not node.ending for node in nodes))
        new = [node for node in dict.fromkeys(nodes) if node not in self.scores]
        # A solution that was cut off, or that the verifier cannot read, is worth nothing and has no score.
        if new := [
            node
            for node in new
            if node.ending in (None, "finished", "forced") and verifier.can_score(self, node)
        ]:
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
        source = self._open(
            backend,
            await backend.render(tuple(messages), self.source.prompt.extras),
            self.settings.max_tokens,
        )
        root = Node(path=self._path_apart(source))
        self.tree.sources[root] = source
        return root

    async def consult(
        self, messages: Sequence[Message], max_tokens: int, backend: Backend | None = None
    ) -> Span:
        """A greedy reply that is billed but is no solution, such as a judge's."""
        backend = backend or self.source.backend
        source = self._open(backend, await backend.render(tuple(messages), {}), max_tokens)
        self.ledger.held["verifier"] = 0
        grants: list[Grant] = []
        await source.call(self._path_apart(source), Span(), source.cap, grants.append)
        if not grants[0].reply.span.final and grants[0].tokens < source.cap:
            raise BudgetSpent
        return grants[0].reply.span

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
        whole = Span.join(spans)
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
        room = min(FORCED_ANSWER_TOKENS, source.window - node.position - len(inserted))
        grants: list[Grant] = []
        with suppress(BudgetSpent, CallFailed, PromptTooLong):
            await source.call(path, node.span + inserted, max(room, 0), grants.append, stop=_closes_brace)
        if not grants:
            return None
        source.inserted += len(inserted)
        written = grants[0].reply.span
        self.pool.discard(node)
        stub = Node(node, path, position=node.position)
        return self.tree.add(
            stub.child(inserted + written, "forced" if _closes_brace(written.text) else "truncated")
        )

    def _open(self, backend: Backend, prompt: Prompt, max_tokens: int) -> Source:
        self.require_price(backend)
        kept_free = (_CUE_TOKENS + FORCED_ANSWER_TOKENS) * bool(self.settings.cue)
        self.sources.append(Source(backend, prompt, self.settings, self.ledger, max_tokens, kept_free))
        return self.sources[-1]

    def _path_apart(self, source: Source) -> Path:
        return (Fork(_AFTER_EVERY_POSITION, self.sources.index(source), 0.0),)

    async def _together(self, calls: list[Awaitable[Node]]) -> list[Node]:
        tips = await settle(calls)
        await self.pool.group_answers()
        return tips

    async def _extend_while_valued(self, node: Node, below: float) -> Node:
        while not (node := await self._extend(node, one_step=True)).ending:
            (value,) = await self.score([node])
            if value < below:
                self.pool.put(Solution(node, None, value))
                break
        return node

    async def _extend(self, node: Node, one_step: bool) -> Node:
        if node.ending:
            return node
        self.pool.discard(node)
        tip = await self._generate(self.fork(node)[0] if node.parent is None else node, one_step)
        # Scored at once, so that the best answer so far is known at any moment.
        if tip.ending == "finished" and self.verifier and not self.verifier.generated_tokens:
            await self.score([tip])
        return tip

    async def _generate(self, node: Node, one_step: bool) -> Node:
        source, ahead = self.tree.sources[node.root], node.ahead
        stop = (lambda new: first_cut(ahead.text + new) is not None) if one_step else None
        room = source.cap - node.position - len(ahead)
        if ahead.final or room <= 0 or (stop and stop("")):
            return self.tree.grow(node, ahead, one_step)
        # A server cannot be stopped at a step's end without losing its count, so it is asked for a little.
        wanted = (
            min(room, _REMOTE_STEP_TOKENS) if stop and "remote" in source.backend.info.capabilities else room
        )
        tip, unfinished = node, False

        def receive(grant: Grant) -> None:
            nonlocal tip, unfinished
            written = grant.reply.span
            cancelled = bool(cast(asyncio.Task[Node], asyncio.current_task()).cancelling())
            self.notes += sorted(grant.reply.notes - set(self.notes))
            stepped = bool(stop and stop(written.text))
            if len(written) == wanted < room and not (written.final or stepped or cancelled):
                parent, unfinished = node if node.step else node.parent, True
                tip = Node(parent, node.path, position=node.position, ahead=ahead + written)
                return
            cut_off = len(written) < grant.tokens and not (stepped or cancelled)
            tip = self.tree.grow(node, ahead + written, one_step and not cancelled, cut_off)
            if not (tip.ending or stepped or cancelled):
                raise BudgetSpent

        try:
            states = self.settings.states and source.backend is self.source.backend
            live = self.watched and self.committed is node
            least = (lambda: 1) if node.position else (lambda: fewest_useful_tokens(self.pool.solutions))
            await source.call(node.path, node.span + ahead, wanted, receive, least, stop, states, live)
        except CallFailed as failure:
            self.failures.append(failure)
            return self.tree.add(node.child(Span(), "failed"))
        return await self._generate(tip, one_step) if unfinished else tip


def _closes_brace(text: str) -> bool:
    return text.count("}") > text.count("{")
