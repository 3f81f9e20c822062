"""What went wrong with single questions of a long run. The run goes on without them, and says so."""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from uarcs.core.errors import CallFailed, PromptTooLong, UarcsError, UpstreamError
from uarcs.datasets.problems import Problem

QUESTION_FAILURES = (CallFailed, PromptTooLong)
"""Any other error, such as a bad key, would meet every question, and ends the run."""

_FAILED_QUESTIONS_TO_GIVE_UP = 32
_NAMED_QUESTIONS = 3
_log = logging.getLogger("uarcs")


class Setbacks:
    def __init__(self) -> None:
        self._said: defaultdict[Problem, list[str]] = defaultdict(list)
        self._logged: set[str] = set()
        self._last: UarcsError | None = None
        self._unserved: set[Problem] = set()
        self._served = False
        self._running = 0
        self._question_ended = asyncio.Event()

    def note(self, problem: Problem, *notes: str) -> None:
        self._said[problem] += notes

    def fail(self, problem: Problem, what: str, error: UarcsError) -> None:
        """`what` became of the question, as in "a search failed"."""
        self.note(problem, f"{what}. {_shareable(error)}")
        self._last = error
        if isinstance(error, CallFailed):
            self._unserved.add(problem)
        if isinstance(error, UpstreamError) and error.public not in self._logged:
            self._logged.add(error.public)
            _log.warning("Question %s: %s. %r", problem.id, what, str(error))

    def succeed(self) -> None:
        self._served = True

    def require_a_success(self) -> None:
        if self._last and not self._served:
            raise self._last

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Goes around each question's work, so that a server that only ever fails is not asked them all."""
        while len(self._unserved) >= _FAILED_QUESTIONS_TO_GIVE_UP and not self._served:
            # A refusal comes sooner than an answer, so the questions under way are heard out.
            if not self._running:
                self.require_a_success()
            self._question_ended.clear()
            await self._question_ended.wait()
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            self._question_ended.set()

    def notes(self, problems: Sequence[Problem]) -> list[str]:
        """One for each kind of setback, commonest first. Those that differ only in figures are of a kind."""
        kinds: defaultdict[str, dict[Problem, str]] = defaultdict(dict)
        for problem in problems:
            for note in self._said.get(problem, ()):
                kinds[re.sub(r"\b\d[\d,.]*", "", note)].setdefault(problem, note)
        return [_summed(met, len(problems)) for met in sorted(kinds.values(), key=len, reverse=True)]


def _summed(met: dict[Problem, str], total: int) -> str:
    named = [str(problem.id) for problem in met][:_NAMED_QUESTIONS] + ["..."] * (len(met) > _NAMED_QUESTIONS)
    first, *others = dict.fromkeys(met.values())
    instance = "for instance, " if others else ""
    return f"On {len(met):,} of {total:,} questions ({', '.join(named)}), {instance}{first.rstrip('.')}."


def _shareable(error: UarcsError) -> str:
    """Notes go into files that people pass on, so they quote neither a server nor a judge."""
    return error.public if isinstance(error, UpstreamError) else str(error)
