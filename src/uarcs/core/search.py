"""Run a strategy to its end, the deadline or an interruption, and report the best answer so far."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from uarcs.core import report
from uarcs.core.context import BudgetSpent, Context
from uarcs.core.node import Node
from uarcs.core.pool import Solution
from uarcs.core.result import Ending, Progress, Result
from uarcs.core.tasks import cancel_all
from uarcs.core.trace import Trace

Strategy = Callable[[Context], Awaitable[Node | None]]
"""Returns its pick, or None to let the pool's vote decide."""
Calibrate = Callable[[Context, Solution], float | str]
"""Returns the probability that the chosen solution is right, or why that is unknown."""

_TICK_SECONDS = 0.1
_STEPS_TO_FORCE = 10


@dataclass
class Search:
    context: Context
    strategy: Strategy
    strategy_name: str
    question: str
    calibrate: Calibrate | str
    _pick: Node | None = None
    _started: float = 0.0

    async def run(
        self,
        deadline: float | None = None,
        interrupt: asyncio.Event | None = None,
        watch: Callable[[Progress], None] | None = None,
    ) -> Result:
        self._started = time.monotonic()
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
            await cancel_all(tasks)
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
        while True:
            watch(report.progress(self.context, self._seconds()))
            await asyncio.sleep(_TICK_SECONDS)

    def _result(self, ending: Ending) -> Result:
        context = self.context
        best, candidates = report.best_solution(context, self._pick), report.candidates(context)
        notes = list(context.notes)
        if cut_off := sum(candidate.ending == "truncated" for candidate in candidates):
            notes.append(f"{cut_off} of {len(candidates)} solutions were cut off and had no vote")
        confidence = self.calibrate if isinstance(self.calibrate, str) else self.calibrate(context, best)
        if isinstance(confidence, str):
            notes.append(f"no confidence is given: {confidence}")
        return Result(
            answer=best.answer,
            text=context.text_of(best.node),
            confidence=None if isinstance(confidence, str) else confidence,
            ending=ending,
            usage=report.usage(context, self._seconds()),
            candidates=candidates,
            votes=report.votes(context),
            forced=best.node.ending == "forced",
            notes=notes,
            trace=Trace(
                question=self.question,
                model=context.model.name,
                strategy=self.strategy_name,
                answer=best.answer,
                ending=ending,
                generated_tokens=context.ledger.generated,
                steps=report.trace_steps(context, best.node),
            ),
        )
