import asyncio
import threading
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, Literal, Self, Unpack

from uarcs.api.assembly import LoadedModels, assemble, prepared, strategy_spec
from uarcs.api.batch import Batch
from uarcs.api.blocking import run_blocking
from uarcs.api.events import EventStream
from uarcs.api.models import Cluster, Model, Models, live
from uarcs.api.options import Options, checked
from uarcs.api.profiled import fitted_options, load_profile, prepare, serves
from uarcs.api.questions import PreparedQuestion, Question
from uarcs.core.backend import Backend
from uarcs.core.defaults import DEFAULT_MODEL
from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest
from uarcs.profiles.profile import Profile
from uarcs.profiles.shipped import shipped_profile
from uarcs.search.ledger import Price
from uarcs.search.result import Progress, Result
from uarcs.search.running import Search
from uarcs.verifiers.specs import GivenVerifier, parse_verifier

Prices = tuple[float, float] | Mapping[str, tuple[float, float]]
"""The model's price for a million prompt and generated tokens, or prices by name, with "" for the model."""
Watch = Callable[[Progress], None]

_QUESTIONS_AT_ONCE = 16


class Solver:
    """A model with default options, which any call can override. Safe to share between threads."""

    def __init__(
        self,
        model: Model = DEFAULT_MODEL,
        *,
        base_url: str | None = None,
        prices: Prices | None = None,
        profile: str | Path | Profile | None = None,
        verifier: GivenVerifier | None = None,
        larger_model: Model | None = None,
        recording: str | Path | None = None,
        replay_only: bool = False,
        precision: Literal["auto", "float"] = "auto",
        cache_bytes: int | None = None,
        concurrency: int | None = None,
        connections: int = 64,
        ray: str | None = None,
        workers: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        if (
            min(count for count in (concurrency, connections, workers) if count is not None) < 1
            or precision not in ("auto", "float")
            or (replay_only and recording is None)
        ):
            raise UarcsError(
                "Use counts of 1 or more, precision 'auto' or 'float', and a recording to replay."
            )
        self._models = Models(base_url, connections, precision, cache_bytes)
        self._verifier = None if verifier is None else parse_verifier(verifier)
        self.profile = load_profile(profile)
        if profile is None and not (self._verifier or base_url):
            self.profile = shipped_profile(*self._models.identify(model))
        self._profile_asked_for = profile is not None or verifier is not None
        if verifier is not None and bool(self._verifier) == bool(self.profile):
            raise UarcsError(
                "A --profile goes with the verifier `ensemble`, and only with it; give both or drop one."
            )
        self._replay_only = replay_only
        self._larger_model = larger_model
        self._options = fitted_options(self.profile) if self.profile else Options()
        self._options = self._with(options)
        self._concurrency = concurrency
        self._given_prices = prices
        self._model, self._cluster = model, Cluster(ray, workers) if ray else None
        self._recording = Path(recording) if recording else None
        self._running: set[object] = set()
        self._opening = threading.Lock()
        self._parts: LoadedModels | None = None

    @property
    def workers(self) -> int:
        """How many copies of the model generate."""
        return int(getattr(live(self.load()), "workers", 1)) if self._cluster else 1

    @property
    def options(self) -> Options:
        """A call has these options unless it overrides them."""
        return self._options.copy()

    def load(self) -> Backend:
        """Load the model now. Otherwise the first question does."""
        return self._load().backend

    def solve(self, question: Question, *, watch: Watch | None = None, **options: Unpack[Options]) -> Result:
        return self.solve_many([question], watch=watch, **options)[0]

    def solve_many(
        self, questions: Iterable[Question], *, watch: Watch | None = None, **options: Unpack[Options]
    ) -> list[Result]:
        """Results come in the order of the questions, which share the engine's batches.

        One that fails has the ending "failed" and the reason in its notes. If all fail, that is raised.
        """
        asked, merged = self._prepare(questions, options)
        return run_blocking(partial(self._solve_all, self._load(), asked, merged, watch))

    async def asolve(
        self, question: Question, *, watch: Watch | None = None, **options: Unpack[Options]
    ) -> Result:
        return (await self.asolve_many([question], watch=watch, **options))[0]

    async def asolve_many(
        self, questions: Iterable[Question], *, watch: Watch | None = None, **options: Unpack[Options]
    ) -> list[Result]:
        asked, merged = self._prepare(questions, options)
        return await self._solve_all(await self._loaded(), asked, merged, watch, None)

    async def as_completed(
        self, questions: Iterable[Question], **options: Unpack[Options]
    ) -> AsyncGenerator[tuple[int, Result]]:
        """Yield each result as it ends, with its question's index. A question is taken when there is room.

        A bad question fails alone. An error that dooms the rest is raised after the results in flight.
        """
        merged, questions = self._with(options), _several(questions, "as_completed")
        batch = self._batch(await self._loaded(), merged)
        with self._call():
            searches = (self.search_for(question, **options) for question in questions)
            async with aclosing(batch.as_completed(searches)) as results:
                async for each in results:
                    yield each
        if batch.fatal:
            raise batch.fatal

    def stream(self, question: Question, *, live: bool = True, **options: Unpack[Options]) -> EventStream:
        """Answer one question as events. With `live` off, all of the text comes at the end."""
        (asked,), merged = self._prepare([question], options)

        @asynccontextmanager
        async def searching() -> AsyncIterator[Search]:
            with self._call() as alone:
                yield await assemble(await self._loaded(), asked, merged, alone)

        # Text that turns out to spell a stop string is taken back, so it is never certain.
        stops = (merged.get("extras") or {}).get("stop")
        return EventStream(searching(), merged.get("deadline"), live and not stops)

    async def search_for(self, question: Question, **options: Unpack[Options]) -> Search:
        """Assemble one question's search without running it."""
        (asked,), merged = self._prepare([question], options)
        return await assemble(await self._loaded(), asked, merged)

    def unrecorded(self) -> Solver:
        """Return a solver that shares the loaded models, but bypasses the recording."""
        parts, twin = self._load(), copy(self)
        twin._parts = replace(parts, backend=live(parts.backend), larger=parts.larger and live(parts.larger))
        return twin

    def other_model(self, model: Model) -> Backend:
        """Open another model, such as a judge. Beside a recorded model it is recorded too."""
        if self._recording is None:
            return self._models.open(model)
        folder = self._recording / "others" / digest(self._models.identify(model)[0])
        return self._models.recorded(model, folder)

    def close(self) -> None:
        """Compress what was recorded, and let go of the model."""
        with self._opening:
            self._models.close()
            self._parts = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _load(self) -> LoadedModels:
        with self._opening:
            if self._parts is None:
                if self._verifier:
                    self._verifier.load(self.other_model)
                backend = (
                    self._models.recorded(self._model, self._recording, self._replay_only, self._cluster)
                    if self._recording
                    else self._models.open(self._model, self._cluster)
                )
                if self.profile and not (
                    self._profile_asked_for or serves(self.profile, backend, self._replay_only)
                ):
                    self.profile = None
                if self.profile:
                    prepare(self.profile, backend)
                larger = self.other_model(self._larger_model) if self._larger_model else None
                prices = prices_by_model(self._given_prices, backend.info.name)
                if self._options.get("max_cost") and backend.info.name not in prices:
                    raise UarcsError(
                        f"--max-cost needs a price for {backend.info.name}; give one with --price."
                    )
                self._parts = LoadedModels(backend, self.profile, self._verifier, larger, prices)
            return self._parts

    async def _loaded(self) -> LoadedModels:
        return self._parts or await asyncio.to_thread(self._load)

    def _with(self, options: Options) -> Options:
        merged: Options = {**self._options, **checked(options)}
        if strategy_spec(merged, self.profile).name == "greedy" and options.get("temperature"):
            raise UarcsError(
                "greedy cannot honour a `temperature`; leave it out, or use the strategy vote:n=1."
            )
        return merged

    def _prepare(
        self, questions: Iterable[Question], options: Options
    ) -> tuple[list[PreparedQuestion], Options]:
        merged = self._with(options)
        return [prepared(question, merged) for question in _several(questions)], merged

    async def _solve_all(
        self,
        parts: LoadedModels,
        questions: list[PreparedQuestion],
        options: Options,
        watch: Watch | None,
        interrupt: asyncio.Event | None,
    ) -> list[Result]:
        with self._call() as idle:
            alone = idle and len(questions) == 1
            # Every prompt is checked before any is worked on, so a bad one wastes nothing.
            searches = deque([await assemble(parts, asked, options, alone) for asked in questions])
            return await self._batch(parts, options, watch, interrupt).in_order(searches)

    def _batch(
        self,
        parts: LoadedModels,
        options: Options,
        watch: Watch | None = None,
        interrupt: asyncio.Event | None = None,
    ) -> Batch:
        deadline = options.get("deadline")
        # Questions with a deadline must not wait their turn in the engine. Others should fill it.
        width = 0 if deadline else getattr(parts.backend, "width", 0)
        at_once = self._concurrency or max(_QUESTIONS_AT_ONCE, width)
        return Batch(lambda search: search.run(deadline, interrupt, watch), at_once)

    @contextmanager
    def _call(self) -> Iterator[bool]:
        """Count a call as running, and say whether no other is."""
        idle = not self._running
        self._running.add(call := object())
        try:
            yield idle
        finally:
            self._running.discard(call)


def solve(question: Question, model: Model = DEFAULT_MODEL, **options: Any) -> Result:
    """Answer one question. Takes what `Solver` takes; keep a `Solver` to load the model only once."""
    with Solver(model, **options) as solver:
        return solver.solve(question)


def _several(questions: Iterable[Question], method: str = "solve_many") -> Iterable[Question]:
    if isinstance(questions, str):
        raise UarcsError(f"{method} takes a list of questions; use solve for one.")
    return questions


def prices_by_model(given: Prices | None, main: str) -> dict[str, Price]:
    by_name = given if isinstance(given, Mapping) else {"": given} if given else {}
    if not all(len(pair) == 2 and all(0 <= part < inf for part in pair) for pair in by_name.values()):
        raise UarcsError("A price is two numbers of 0 or more: for a million prompt and generated tokens.")
    return {name or main: Price(*pair) for name, pair in by_name.items()}
