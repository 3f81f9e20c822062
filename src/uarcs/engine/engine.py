"""The decoding loop. Jobs join and leave between steps, from any thread."""

import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from uarcs.core.errors import UarcsError
from uarcs.engine import sampling
from uarcs.engine.runner import Drawn, Runner
from uarcs.engine.sequence import Sequence

_WARM_UP_TOKENS = 3


class Token(NamedTuple):
    id: int
    entropy: float
    logprob: float
    state: NDArray[np.float16]
    """The hidden states that predicted this token, by kept layer, each scaled to unit root mean square."""


@dataclass(eq=False)
class Job:
    sequence: Sequence
    """Tokens after its `wanted` position are read as given; sampling starts where they end."""
    receive: Callable[[Token], bool]
    """Called on the engine's thread with each token. Returns whether to go on."""
    temperature: float = 0.0
    key: bytes = b""
    top_p: float = 1.0
    done: Future[None] = field(default_factory=Future)

    def __post_init__(self) -> None:
        # Only the engine ends a job, so `done` cannot be cancelled under its feet.
        self.done.set_running_or_notify_cancel()


class _Step(NamedTuple):
    jobs: list[Job]
    positions: list[int]
    """Each row yields the token at this position of its sequence."""
    wait: Callable[[], Drawn]


class Engine:
    def __init__(self, load: Callable[[], Runner]) -> None:
        # One thread loads and runs the model: a second OpenMP team would make both teams sleep between calls.
        self._thread = ThreadPoolExecutor(1, "uarcs-engine")
        self.runner = self._thread.submit(load).result()
        self._lock = threading.RLock()
        self._jobs: dict[Sequence, Job] = {}
        self._ended: list[Sequence] = []

    def warm_up(self) -> None:
        """Compile the kernels and page the weights in now, so that no question's deadline pays for it.

        It reads a prompt and decodes, so a model that cannot run fails here.
        """
        sequence = Sequence([0] * _WARM_UP_TOKENS, wanted=_WARM_UP_TOKENS - 1)
        job = Job(sequence, lambda _: len(sequence.tokens) <= _WARM_UP_TOKENS + 1)
        self.submit(job)
        self.wake()
        job.done.result()

    def submit(self, job: Job) -> None:
        """Queue a job. An idle engine starts at the next `wake`, so that siblings can start together."""
        with self._lock:
            self._jobs[job.sequence] = job

    def wake(self) -> None:
        self._thread.submit(self._run)

    def cancel(self, job: Job) -> None:
        """The job receives no token after this returns."""
        with self._lock:
            self._end(job)

    def _end(self, job: Job, error: Exception | None = None) -> None:
        if self._jobs.pop(job.sequence, None):
            self._ended.append(job.sequence)
            if error:
                job.done.set_exception(error)
            else:
                job.done.set_result(None)

    def _run(self) -> None:
        ahead = None
        with torch.inference_mode():
            while (batch := self._next_batch()) or ahead:
                try:
                    step = self._start_if_room(batch) if batch else None
                    if self.runner.runs_ahead:
                        step, ahead = ahead, step
                    if step:
                        self._deliver(step)
                except Exception as error:
                    ahead = None
                    self.runner.clear()
                    with self._lock:
                        for job in batch.values():
                            self._end(job, error)

    def _next_batch(self) -> dict[Sequence, Job]:
        with self._lock:
            while self._ended:
                self.runner.release(self._ended.pop())
            return dict(islice(self._jobs.items(), self.runner.max_batch))

    def _start_if_room(self, batch: dict[Sequence, Job]) -> _Step | None:
        """A step that runs out of memory is undone, and tried again smaller."""
        before = [(sequence.wanted, len(sequence.tokens)) for sequence in batch]
        try:
            return self._start(batch)
        except torch.OutOfMemoryError:
            if not self.runner.halve_steps():
                raise UarcsError("The device is out of memory; free some, or lower cache_bytes.") from None
        warnings.warn("The device ran out of memory, so steps are smaller from now on.", stacklevel=1)
        self.runner.clear()
        for sequence, (wanted, length) in zip(batch, before, strict=True):
            sequence.wanted = wanted
            del sequence.tokens[length:]
        return None

    def _start(self, batch: dict[Sequence, Job]) -> _Step | None:
        """Run the model and move each sequence on, with a stand-in for a token that is to be sampled."""
        predictions = self.runner.step(list(batch))
        jobs, positions, choices = [batch[sequence] for sequence in predictions.sequences], [], []
        for row, job in enumerate(jobs):
            sequence = job.sequence
            sequence.wanted += 1
            if sequence.wanted == len(sequence.tokens):
                sequence.tokens.append(~row)
            positions.append(at := sequence.wanted)
            choices.append((job.temperature, sampling.uniform(job.key, at), sequence.tokens[at], job.top_p))
        return _Step(jobs, positions, self.runner.draw(predictions, choices)) if jobs else None

    def _deliver(self, step: _Step) -> None:
        ids, entropies, logprobs, states = step.wait()
        if entropies.isnan().any():
            raise FloatingPointError("the model's logits are not numbers")
        tokens = map(Token, ids.tolist(), entropies.tolist(), logprobs.tolist(), states.numpy(), strict=False)
        with self._lock:
            for job, position, token in zip(step.jobs, step.positions, tokens, strict=True):
                sequence = job.sequence
                if sequence.tokens[position] < 0:
                    sequence.tokens[position] = token.id
                    self.runner.rename(sequence, position)
                if sequence in self._jobs and not job.receive(token):
                    self._end(job)
