"""The decoding loop. Jobs join and leave between steps, from any thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from uarcs.engine import sampling
from uarcs.engine.runner import Predictions, Runner
from uarcs.engine.sequence import Sequence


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
    done: Future[None] = field(default_factory=Future)

    def __post_init__(self) -> None:
        # Only the engine ends a job, so `done` cannot be cancelled under its feet.
        self.done.set_running_or_notify_cancel()


class Engine:
    def __init__(self, load: Callable[[], Runner]) -> None:
        # One thread loads and runs the model: a second OpenMP team would make both teams sleep between calls.
        self._thread = ThreadPoolExecutor(1, "uarcs-engine")
        self.runner = self._thread.submit(load).result()
        self._lock = threading.RLock()
        self._jobs: dict[Sequence, Job] = {}
        self._ended: list[Sequence] = []

    def warm_up(self) -> None:
        """Compile the kernels and page the weights in now, so that no question's deadline pays for it."""
        job = Job(Sequence([0, 0], wanted=1), lambda _: False)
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
        with torch.inference_mode():
            while batch := self._next_batch():
                try:
                    self._deliver(self.runner.step(list(batch)), batch)
                except Exception as error:
                    self.runner.clear()
                    with self._lock:
                        for job in batch.values():
                            self._end(job, error)

    def _next_batch(self) -> dict[Sequence, Job]:
        with self._lock:
            while self._ended:
                self.runner.release(self._ended.pop())
            return dict(islice(self._jobs.items(), self.runner.max_batch))

    def _deliver(self, predictions: Predictions, batch: dict[Sequence, Job]) -> None:
        jobs = [batch[sequence] for sequence in predictions.sequences]
        if not jobs:
            return
        tokens = _choose_tokens(jobs, predictions)
        with self._lock:
            for job, token in zip(jobs, tokens, strict=True):
                if job.sequence in self._jobs and not job.receive(token):
                    self._end(job)


def _choose_tokens(jobs: list[Job], predictions: Predictions) -> list[Token]:
    """Sample or read each row's next token, and move its sequence on."""
    logits = predictions.logits.float()
    uniforms = [sampling.uniform(job.key, len(job.sequence.tokens)) for job in jobs]
    sampled = sampling.pick(logits, [job.temperature for job in jobs], uniforms).tolist()
    ids = []
    for sequence, sample in zip(predictions.sequences, sampled, strict=True):
        sequence.wanted += 1
        if sequence.wanted == len(sequence.tokens):
            sequence.tokens.append(sample)
        ids.append(sequence.tokens[sequence.wanted])
    entropies, logprobs = sampling.entropy_and_logprob(logits, torch.tensor(ids, device=logits.device))
    if entropies.isnan().any():
        raise FloatingPointError("the model's logits are not numbers")
    # Raw states can exceed the range of half precision.
    states = torch.nn.functional.rms_norm(predictions.states.float(), predictions.states.shape[-1:])
    return list(map(Token, ids, entropies.tolist(), logprobs.tolist(), states.half().cpu().numpy()))
