"""Run a strategy to its end, the deadline or an interruption, and report the best answer so far."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from uarcs.core.backend import ModelInfo
from uarcs.core.context import BudgetSpent, Context
from uarcs.core.node import Node
from uarcs.core.pool import Solution
from uarcs.core.result import Candidate, Ending, Progress, Result, Usage
from uarcs.core.trace import Trace, TraceStep

Strategy = Callable[[Context], Awaitable[Node | None]]
"""Returns its pick, or None to let the pool's vote decide."""

_TICK_SECONDS = 0.1
_STEPS_TO_FORCE = 10
_NO_PROFILE = "confidence is null because no profile was fitted for this model"


@dataclass
class Search:
    context: Context
    strategy: Strategy
    strategy_name: str
    question: str
    model: ModelInfo
    _pick: Node | None = None
    _started: float = field(default_factory=time.monotonic)

    async def run(
        self,
        deadline: float | None = None,
        interrupt: asyncio.Event | None = None,
        watch: Callable[[Progress], None] | None = None,
    ) -> Result:
        endings: dict[asyncio.Task[Any], Ending] = {}
        if interrupt:
            endings[asyncio.create_task(interrupt.wait())] = "interrupted"
        if deadline is not None:
            endings[asyncio.create_task(self._near(deadline))] = "deadline"
        work = asyncio.create_task(self._work())
        tasks = [work, *endings, *([asyncio.create_task(self._watch(watch))] if watch else [])]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        for task in done:
            task.result()
        ending = work.result() if work in done else next(endings[task] for task in endings if task in done)
        if ending == "deadline" and deadline is not None and deadline > self._seconds():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._force_answer(), deadline - self._seconds())
        return self._result(ending)

    async def _work(self) -> Ending:
        ending: Ending = "finished"
        try:
            self._pick = await self.strategy(self.context)
        except* BudgetSpent:
            ending = "budget"
        if ending == "finished" and {s.node.ending for s in self.context.pool.solutions} == {"truncated"}:
            ending = "truncated"
        await self._force_answer()
        return "confident" if self.context.confident else ending

    def _lacks_answer(self) -> bool:
        return bool(self.context.settings.cue) and not self.context.pool.tally()

    async def _force_answer(self) -> None:
        if self._lacks_answer() and (attempt := self.context.longest_attempt()):
            await self.context.force_answer(attempt)

    async def _near(self, deadline: float) -> None:
        """Returns at the deadline or, while there is no answer, just in time to force one."""
        while (left := deadline - (seconds := self._seconds())) > 0:
            if seconds > left and self._lacks_answer():
                lengths = [len(grant.reply.span) for grant in self.context.ledger.open]
                written = max([0, *lengths, *(node.position for node in self.context.nodes)])
                if written and left < _STEPS_TO_FORCE * seconds / written:
                    return
            await asyncio.sleep(min(left, _TICK_SECONDS))

    def _seconds(self) -> float:
        return time.monotonic() - self._started

    async def _watch(self, watch: Callable[[Progress], None]) -> None:
        ledger = self.context.ledger
        while True:
            writing = sorted(ledger.open, key=lambda grant: grant.path)
            generated = ledger.generated + sum(len(grant.reply.span) for grant in writing)
            branches = [
                (".".join(str(fork.number + 1) for fork in g.path), g.reply.span.text) for g in writing
            ]
            watch(Progress(generated, ledger.budget, self._seconds(), self._votes(), branches))
            await asyncio.sleep(_TICK_SECONDS)

    def _votes(self) -> dict[str, int]:
        return {str(group[0].answer): len(group) for group in self.context.pool.tally()}

    def _best(self) -> Solution | None:
        pool = self.context.pool
        answered = [s for s in pool.solutions if s.node is self._pick and s.answer is not None]
        ended = [s for s in pool.solutions if s.node.ending == "finished"]
        if ranked := [*answered, *(group[0] for group in pool.tally()), *ended]:
            return ranked[0]
        attempt = self.context.longest_attempt()
        return Solution(attempt, None) if attempt else None

    def _result(self, ending: Ending) -> Result:
        context = self.context
        best = self._best() or Solution(context.root, None)
        candidates = [
            Candidate(self._text(s.node), s.answer, None, s.node.ending, s.node.position)
            for s in context.pool.solutions
        ]
        notes = [_NO_PROFILE]
        if cut_off := sum(candidate.ending == "truncated" for candidate in candidates):
            notes.append(f"{cut_off} of {len(candidates)} solutions were cut off and had no vote")
        usage = self._usage()
        trace = Trace(
            question=self.question,
            model=self.model.name,
            strategy=self.strategy_name,
            answer=best.answer,
            ending=ending,
            generated_tokens=usage.generated_tokens,
            steps=self._trace_steps(best.node),
        )
        forced = best.node.ending == "forced"
        return Result(
            best.answer,
            self._text(best.node),
            None,
            ending,
            usage,
            candidates,
            self._votes(),
            forced,
            notes,
            trace,
        )

    def _text(self, node: Node) -> str:
        return self.context.prompt.opening + node.text

    def _usage(self) -> Usage:
        context, ledger = self.context, self.context.ledger
        # The prompt counts once, even where an earlier question left it cached; recomputing counts again.
        read = max(context.prompt.length + context.inserted_tokens, ledger.prefilled)
        flops = 2 * self.model.parameters * (read + ledger.generated)
        return Usage(read, ledger.generated, 0, flops, None, self._seconds(), ledger.estimated)

    def _trace_steps(self, best: Node) -> list[TraceStep]:
        context = self.context
        nodes = sorted(context.nodes, key=lambda node: (node.path, node.position))
        index: dict[Node | None, int] = {node: number for number, node in enumerate(nodes)}
        chosen = set(best.steps)
        answers = {solution.node: solution.answer for solution in context.pool.solutions}
        return [
            TraceStep(
                parent=index.get(node.parent),
                text=node.step.text,
                tokens=len(node.step),
                uncertainty=round(node.entropy, 4),
                action=context.actions.get(node),
                pruned=node in context.pruned,
                chosen=node in chosen,
                ending=node.ending,
                answer=answers.get(node),
            )
            for node in nodes
        ]
