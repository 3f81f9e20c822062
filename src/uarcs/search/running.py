"""Run a strategy to its end, the deadline or an interruption, and report the best answer so far."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from uarcs.core.errors import BudgetSpent, Fruitless
from uarcs.core.node import Node
from uarcs.core.tasks import cancel_all
from uarcs.search import summary
from uarcs.search.context import Context
from uarcs.search.pool import Solution
from uarcs.search.result import Candidate, Ending, Progress, Result
from uarcs.search.trace import Trace

Strategy = Callable[[Context], Awaitable[Node | None]]
"""Returns its pick, or None to let the pool's vote decide."""

_TICK_SECONDS = 0.1
_STEPS_TO_FORCE = 10


@dataclass
class Search:
    context: Context
    strategy: Strategy
    strategy_name: str
    pick: Node | None = None
    _started: float = 0.0

    async def run(
        self,
        deadline: float | None = None,
        interrupt: asyncio.Event | None = None,
        watch: Callable[[Progress], None] | None = None,
    ) -> Result:
        self._started, self.context.watched = time.monotonic(), bool(watch)
        self.context.timed = deadline is not None or bool(watch)
        endings: dict[asyncio.Task[Any], Ending] = {}
        if interrupt:
            endings[asyncio.create_task(interrupt.wait())] = "interrupted"
        if deadline is not None:
            endings[asyncio.create_task(self._near(deadline))] = "deadline"
        work = asyncio.create_task(self.work())
        tasks = [work, *endings, *([asyncio.create_task(self._watch(watch))] if watch else [])]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel_all(tasks)
        for task in done:
            task.result()
        ending = work.result() if work in done else next(endings[task] for task in endings if task in done)
        if ending == "deadline" and deadline is not None and deadline > self.seconds:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._force_answer(), deadline - self.seconds)
        return self.result(ending)

    async def work(self) -> Ending:
        """Run the strategy alone, with no clock and no report."""
        context, pool = self.context, self.context.pool
        ending: Ending = "finished"
        try:
            self.pick = await self.strategy(context)
        except* Fruitless:
            pass
        except* BudgetSpent:
            ending = "budget"
        try:
            await context.finish_cut_off()
        except BudgetSpent:
            ending = "budget"
        if context.verifier:
            try:
                await context.score([each.node for each in pool.solutions if each.node.ending == "finished"])
            except BudgetSpent:
                ending = "budget"
                context.notes.append(
                    "the budget ran out before the judge was done, so its scores are missing"
                )
        await pool.group_answers()
        if ending == "finished" and {each.node.ending for each in pool.solutions} == {"truncated"}:
            ending = "truncated"
        await self._force_answer()
        return "passed" if context.passed else "confident" if context.confident else ending

    def _lacks_answer(self) -> bool:
        return bool(self.context.settings.cue) and not self.context.pool.tally()

    async def _force_answer(self) -> None:
        if self._lacks_answer() and (attempt := self.context.tree.longest_attempt()):
            await self.context.force_answer(attempt)

    async def _near(self, deadline: float) -> None:
        """Returns at the deadline or, while there is no answer, just in time to force one."""
        while (left := deadline - (seconds := self.seconds)) > 0:
            if seconds > left and self._lacks_answer():
                lengths = [len(grant.reply.so_far) for grant in self.context.ledger.open]
                written = max([0, *lengths, *(node.position for node in self.context.tree.nodes)])
                if written and left < _STEPS_TO_FORCE * seconds / written:
                    return
            until_halfway = left - deadline / 2
            await asyncio.sleep(
                min(left, max(until_halfway, _TICK_SECONDS)) if self._lacks_answer() else left
            )

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started if self._started else 0.0

    async def _watch(self, watch: Callable[[Progress], None]) -> None:
        while True:
            watch(summary.progress(self.context, self.seconds))
            await asyncio.sleep(_TICK_SECONDS)

    def result(self, ending: Ending) -> Result:
        context = self.context
        best, candidates = summary.best_solution(context, self.pick), summary.candidates(context)
        written = any(candidate.ending != "failed" for candidate in candidates)
        stopped = ending in ("deadline", "interrupted") and best.node.position
        if context.failures and not (written or stopped):
            raise context.failures[-1]
        notes = summary.notes(context, candidates)
        confidence, reason = context.estimator.confidence(context, best)
        if confidence is None:
            notes.append(f"no confidence is given: {reason}")
        return self._report(ending, best, candidates, notes, confidence)

    def failure(self, reason: str) -> Result:
        """A search that raised or never ran has no answer, but keeps its bill."""
        nothing, candidates = Solution(self.context.root, None), summary.candidates(self.context)
        return replace(
            self._report("failed", nothing, candidates, [reason], None), text="", votes={}, measures={}
        )

    def _report(
        self,
        ending: Ending,
        best: Solution,
        candidates: list[Candidate],
        notes: list[str],
        confidence: float | None,
    ) -> Result:
        context = self.context
        return Result(
            answer=best.answer,
            text=context.tree.text_of(best.node),
            confidence=confidence,
            ending=ending,
            kind=context.settings.kind,
            usage=summary.usage(context, self.seconds),
            candidates=candidates,
            votes=summary.votes(context),
            forced=best.node.ending == "forced",
            notes=notes,
            measures=context.measures,
            work=summary.work(context),
            trace=Trace(
                question=context.settings.question,
                model=context.source.backend.info.name,
                strategy=self.strategy_name,
                answer=best.answer,
                ending=ending,
                generated_tokens=context.ledger.generated,
                steps=summary.trace_steps(context, best.node),
            ),
        )
