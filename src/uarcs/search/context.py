"""One question's search. A strategy spends only through this."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from uarcs.core.backend import Backend, Message, Prompt
from uarcs.core.errors import (
    BudgetSpent,
    CallFailed,
    NotRecorded,
    PromptTooLong,
    UarcsError,
    UpstreamError,
)
from uarcs.core.node import Fork, ForkPath, Node, NodeEnding, Prefix
from uarcs.core.segments import segments_of
from uarcs.core.span import Span
from uarcs.search.confidence import Estimator
from uarcs.search.ledger import Grant, Ledger
from uarcs.search.pool import Answers, SolutionSet
from uarcs.search.settings import Settings
from uarcs.search.source import HIGHEST_CAP, RAISED_CAP, BilledPrompt
from uarcs.search.tree import Tree
from uarcs.search.verifier import Score, Verifier

FORCED_ANSWER_TOKENS = 12
_CUE_TOKENS = 20
_AFTER_EVERY_POSITION = 2**31


class Sampler(Protocol):
    """Where a search's solutions come from: calls to a model, or samples that are already in hand."""

    async def sample(
        self, context: Context, count: int, temperature: float | None, below: float
    ) -> list[Node]: ...

    async def extend(self, context: Context, nodes: Iterable[Node], one_step: bool) -> list[Node]: ...

    async def redraw(self, context: Context, cut_off: Iterable[Node]) -> list[Node]:
        """Draw again the solutions that a cap cut off, now that it has been raised."""

    def require_model(self) -> None:
        """Called before any other use of a model or a verifier. A sampler that has neither raises."""


class Context:
    def __init__(
        self,
        backend: Backend,
        prompt: Prompt,
        answers: Answers,
        settings: Settings,
        verifier: Verifier | None,
        estimator: Estimator,
        sampler: Sampler,
    ) -> None:
        self.settings = settings
        self.verifier = verifier
        self.estimator = estimator
        self.sampler = sampler
        self.pool = SolutionSet(answers)
        self.tree = Tree(self.pool, settings)
        self.ledger = Ledger(settings.budget, settings.max_cost, not settings.solutions_in_budget)
        self.ledger.held["answer"] = min(FORCED_ANSWER_TOKENS * bool(settings.cue), settings.budget // 2)
        self.ledger.held["verifier"] = min(verifier.generated_tokens if verifier else 0, settings.budget // 4)
        self.sources: list[BilledPrompt] = []
        self.notes: list[str] = []
        self.source = self._open(backend, prompt, settings.max_tokens, settings.elastic)
        self.root = Node()
        self.tree.sources[self.root] = self.source
        self.scores: dict[Node, Score] = {}
        self.unscored: set[Node] = set()
        """The nodes that the verifier tried and failed to score."""
        self.failures: list[UpstreamError] = []
        self.cut_off: dict[Node, Node] = {}
        """The solutions that a default cap cut off, each with the node from which it was drawn."""
        self.committed: Node | None = None
        """Set by a strategy once the answer is sure to go through this node, and on along its path."""
        self.watched = False
        self.timed = False
        self.followed = False
        """A call's text is being kept as it comes, in case the deadline passes."""
        self.measures: dict[str, float] = {}
        self.confident = False
        """Set by a strategy that stops early because more work would not change the answer."""
        self.widens = False
        """Set by a strategy that would draw more samples at a time if this were the only question."""

    def afresh(self, settings: Settings, estimator: Estimator, sampler: Sampler) -> Context:
        """A new search of the same question, with an empty bill, that can be dealt this one's solutions."""
        source = self.source
        fresh = Context(
            source.backend, source.prompt, self.pool.answers, settings, self.verifier, estimator, sampler
        )
        fresh.pool, fresh.root, fresh.unscored = self.pool.emptied(), self.root, self.unscored
        fresh.tree.sources[fresh.root] = fresh.source
        fresh.source.raise_cap(source.max_tokens)
        return fresh

    def bill_replayed(self, lengths: Sequence[int], read_for_each: int) -> None:
        """Bill samples that were dealt together as if they had been generated together."""
        source = self.source
        source.called, source.replayed = source.called or bool(lengths), True
        source.generated += sum(lengths)
        source.prefilled += read_for_each * len(lengths)
        self.ledger.charge(lengths)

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
        return await self.sampler.extend(self, nodes, one_step=True)

    async def finish(self, nodes: Iterable[Node]) -> list[Node]:
        """Extend each node to the end of its solution."""
        return await self.sampler.extend(self, nodes, one_step=False)

    async def sample(self, count: int, temperature: float | None = None, below: float = 0.0) -> list[Node]:
        """New solutions. One is abandoned at a step valued `below` a bar; `finish` takes it up again."""
        if below:
            self.require_continuation()
            self.require_scores(of_steps=True)
        return await self.sampler.sample(self, count, temperature, below)

    async def sample_up_to(self, total: int) -> list[Node]:
        """Draw as many samples as bring the solutions in hand to `total`."""
        return await self.sample(max(total - len(self.pool), 0))

    async def score(self, nodes: Sequence[Node]) -> list[float]:
        """The verifier's value of each step or solution, from 0 to 1. Each is paid for once."""
        verifier = self.require_scores(of_steps=any(not node.ending for node in nodes))
        new = [node for node in dict.fromkeys(nodes) if node not in self.scores and node not in self.unscored]
        # A solution that was cut off, or that the verifier cannot read, is worth nothing and has no score.
        if new := [
            node
            for node in new
            if node.ending in (None, "finished", "forced") and verifier.can_score(self, node)
        ]:
            self.sampler.require_model()
            for node, score in zip(new, await verifier.score(self, new), strict=True):
                if score is None:
                    self.unscored.add(node)
                else:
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
        self.sampler.require_model()
        backend = backend or self.source.backend
        source = self._open(
            backend,
            await backend.render(tuple(messages), self.source.prompt.extras),
            self.settings.max_tokens,
            self.settings.elastic,
        )
        root = Node(path=self._path_apart(source))
        self.tree.sources[root] = source
        return root

    async def consult(
        self,
        messages: Sequence[Message],
        max_tokens: int,
        backend: Backend | None = None,
        enough: Callable[[str], bool] | None = None,
    ) -> Span:
        """A greedy reply that is billed but is no solution, such as a judge's.

        With `enough`, `max_tokens` is only a default: a reply that is cut off too soon is given more room.
        """
        self.sampler.require_model()
        backend = backend or self.source.backend
        source = self._open(backend, await backend.render(tuple(messages), {}), max_tokens, bool(enough))
        source.solves, self.ledger.held["verifier"] = False, 0
        while True:
            cap, grants = source.cap, list[Grant]()
            await source.call(self._path_apart(source), Prefix(), cap, grants.append)
            reply = grants[0].reply.span
            text = source.prompt.opening + reply.text
            if not reply.final and grants[0].tokens < cap:
                raise BudgetSpent
            if reply.final or not enough or enough(text):
                return reply
            if source.remote or segments_of(text).still_thinking:
                source.raise_cap(RAISED_CAP)
            if source.cap == cap:
                return reply

    async def finish_cut_off(self) -> None:
        """Where default caps left no answer, one solution gets more room, and the rest if that helps."""
        if self.pool.tally() or not self.cut_off:
            return
        first = min(self.cut_off, key=lambda tip: tip.path)
        source = self.tree.sources[first.root]
        source.raise_cap(HIGHEST_CAP if source.thinks else RAISED_CAP)
        # A run may have been recorded without this.
        with suppress(NotRecorded):
            if (
                first.position < source.cap
                and (await self.sampler.redraw(self, [first]))[0].ending == "finished"
            ):
                rest = [tip for tip in self.cut_off if tip.root is first.root]
                await self.sampler.redraw(self, rest)

    async def insert(self, node: Node, text: str, temperature: float | None = None) -> Node:
        """Put words in the model's mouth after `node`, even one that has ended. They are billed as prompt."""
        self.sampler.require_model()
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
        self.sampler.require_model()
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

    async def probe(self, node: Node) -> str | None:
        """The answer that an unfinished solution would give now. It has no vote, and the solution goes on."""
        cued = await self._cued(node)
        return self.pool.answers.extract(cued.step.text) if cued and cued.ending == "forced" else None

    async def force_answer(self, node: Node) -> Node | None:
        """End an unfinished solution by asking for its answer, with the tokens held back for this."""
        self.ledger.held.clear()
        if cued := await self._cued(node):
            self.pool.discard(node)
            self.tree.add(cued)
        return cued

    async def _cued(self, node: Node) -> Node | None:
        """None where this kind of answer has no cue, or the call cannot be made."""
        if (cue := self.settings.cue) is None:
            return None
        self.sampler.require_model()
        source, so_far = self.tree.sources[node.root], segments_of(self.tree.text_of(node))
        text = f"\n{so_far.markers.closing}" * so_far.still_thinking + cue.text
        inserted = await source.backend.encode(text)
        path = (*node.path, Fork(node.position, 0, 0.0, text))
        room = max(min(FORCED_ANSWER_TOKENS, source.window - node.position - len(inserted)), 0)
        grants: list[Grant] = []
        with suppress(BudgetSpent, CallFailed, PromptTooLong):
            await source.call(path, Prefix(node, inserted), room, grants.append, stop=cue.is_answered_by)
        if not grants:
            return None
        source.inserted += len(inserted)
        written = grants[0].reply.span
        ending: NodeEnding = "forced" if cue.is_answered_by(written.text) else "truncated"
        return Node(node, path, position=node.position).child(inserted + written, ending)

    def _open(self, backend: Backend, prompt: Prompt, max_tokens: int, elastic: bool) -> BilledPrompt:
        self.require_price(backend)
        kept_free = (_CUE_TOKENS + FORCED_ANSWER_TOKENS) * bool(self.settings.cue)
        self.sources.append(
            BilledPrompt(
                backend, prompt, self.settings, self.ledger, max_tokens, kept_free, elastic, notes=self.notes
            )
        )
        return self.sources[-1]

    def _path_apart(self, source: BilledPrompt) -> ForkPath:
        return (Fork(_AFTER_EVERY_POSITION, self.sources.index(source), 0.0),)
