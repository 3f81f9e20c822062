"""Watch a running solver: count everything, and keep for audits only what the operator asked for."""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from prometheus_client import generate_latest

from uarcs.api.solver import Solver
from uarcs.core.errors import UarcsError, UpstreamError
from uarcs.datasets.problems import read_problems
from uarcs.monitoring.metrics import Metrics
from uarcs.monitoring.store import Store
from uarcs.search.result import Result

_WEEK_SECONDS = 7 * 86400
_log = logging.getLogger("uarcs")


class Monitor:
    def __init__(
        self,
        solver: Solver,
        database: Path | None = None,
        sample_rate: float = 0,
        canary: Path | None = None,
        canary_every: float = 86400,
    ) -> None:
        if (sample_rate or canary) and not database:
            raise UarcsError("--sample-rate and --canary keep their results in a file; give --database.")
        self._canaries = read_problems(canary) if canary else []
        if any(problem.answer is None for problem in self._canaries):
            raise UarcsError(f"Every question in {canary} needs an answer; add the missing ones.")
        self.metrics = Metrics(solver.profile.manifest.mean_score if solver.profile else None)
        self.store = Store(database) if database else None
        self._solver, self._sample_rate, self._canary_every = solver, sample_rate, canary_every
        self._thread = ThreadPoolExecutor(1, "uarcs-store")

    def observe(self, id: str, result: Result, source: str = "live") -> None:
        if source == "live":
            self.metrics.observe(result)
        if self.store:
            question = (
                result.trace.question if source != "live" or random.random() < self._sample_rate else None
            )
            candidates = list(
                dict.fromkeys(each.answer for each in result.candidates if each.answer is not None)
            )
            row = (id, source, result.kind, result.answer, candidates, result.confidence, question)
            self._thread.submit(self.store.add, *row).add_done_callback(_log_failure)

    async def query[Value](self, read: Callable[[Store], Value]) -> Value:
        assert self.store
        return await asyncio.wrap_future(self._thread.submit(read, self.store))

    async def exposition(self) -> bytes:
        if self.store:
            self.metrics.wrong_picks.clear()
            for row in await self.query(lambda store: store.audit(time.time() - _WEEK_SECONDS, by_day=False)):
                if row["wrong_pick_rate"] is not None:
                    self.metrics.wrong_picks.labels(row["source"]).set(row["wrong_pick_rate"])
        return generate_latest(self.metrics.registry)

    async def run_canaries(self) -> None:
        """Ask the canaries one at a time, on a schedule that a restart keeps, until cancelled."""
        last = await self.query(Store.last_canary) if self._canaries else 0
        while self._canaries:
            await asyncio.sleep(last + self._canary_every - time.time())
            for problem in self._canaries:
                id = f"canary-{secrets.token_hex(12)}"
                try:
                    result = await self._solver.asolve(
                        problem.question, kind=problem.kind, seed=secrets.randbits(31)
                    )
                except Exception as error:
                    cause = error.public if isinstance(error, UpstreamError) else error
                    _log.warning("Canary %s failed: %s", problem.id, cause)
                    continue
                self.observe(id, result, "canary")
                await self.query(partial(Store.label, id=id, truth=problem.answer or ""))
            last = time.time()

    def close(self) -> None:
        self._thread.shutdown()
        if self.store:
            self.store.close()


def _log_failure(write: Future[Any]) -> None:
    if error := write.exception():
        _log.error("A request could not be recorded: %s", error)
