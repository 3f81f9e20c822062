"""Run the searches of many questions, so that no failure costs another question its result."""

import time
from collections import deque
from collections.abc import Awaitable, Callable

from uarcs.core.errors import CallFailed, PromptTooLong, UarcsError, UpstreamError
from uarcs.core.tasks import run_all
from uarcs.search import summary
from uarcs.search.result import Result
from uarcs.search.running import Search
from uarcs.search.trace import Trace

_FAILURES_THAT_SHOW_A_BAD_SETUP = 8


async def run_batch(
    waiting: deque[Search], run: Callable[[Search], Awaitable[Result]], at_once: int
) -> list[Result]:
    """Results in order. Raises only if every question fails.

    Each search is taken from `waiting`, so that its tree is freed when it ends.
    """
    total, results, errors = len(waiting), dict[int, Result](), list[Exception]()

    def take() -> tuple[int, Search]:
        return total - len(waiting), waiting.popleft()

    async def work() -> None:
        while waiting:
            (index, search), started = take(), time.monotonic()
            try:
                results[index] = await run(search)
            except Exception as error:
                results[index] = _failed(search, _reason(error), time.monotonic() - started)
                errors.append(error)
                if _dooms_the_rest(error, len(errors), len(results)):
                    while waiting:
                        index, search = take()
                        results[index] = _failed(search, f"it was not asked: {_reason(error)}", 0.0)

    await run_all(work() for _ in range(min(at_once, total)))
    if errors and all(result.ending == "failed" for result in results.values()):
        raise errors[0]
    return [results[index] for index in range(total)]


def _dooms_the_rest(error: Exception, failed: int, ended: int) -> bool:
    if isinstance(error, CallFailed | PromptTooLong):
        return False
    # A verifier may trip over one question, but one that has never worked would waste a sample of each.
    return isinstance(error, UpstreamError) or failed == ended >= _FAILURES_THAT_SHOW_A_BAD_SETUP


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, UarcsError) else repr(error)


def _failed(search: Search, reason: str, seconds: float) -> Result:
    context = search.context
    return Result(
        answer=None,
        text="",
        confidence=None,
        ending="failed",
        kind=context.settings.kind,
        usage=summary.usage(context, seconds),
        candidates=summary.candidates(context),
        votes={},
        forced=False,
        notes=[reason],
        measures={},
        work=summary.work(context),
        trace=Trace(
            question=context.settings.question,
            model=context.source.backend.info.name,
            strategy=search.strategy_name,
            answer=None,
            ending="failed",
            generated_tokens=context.ledger.generated,
            steps=summary.trace_steps(context, context.root),
        ),
    )
