"""Run any causal model through transformers' own cache, one sequence at a time: slower, but right."""

import copy
import inspect
from collections import deque
from typing import Any

import torch

from uarcs.engine.runner import Predictions, Runner
from uarcs.engine.sequence import Sequence

_CACHES = 8
_UNSTATED_CONTEXT = 2**20


class PlainRunner(Runner):
    def __init__(self, model: Any) -> None:
        config = model.config.get_text_config()
        super().__init__(model, getattr(config, "max_position_embeddings", _UNSTATED_CONTEXT), _CACHES)
        accepted = inspect.signature(model.forward).parameters
        self._cache_name = next(
            name for name in ("cache", "past_key_values", "cache_params") if name in accepted
        )
        rope = getattr(config, "rope_parameters", None) or {}
        # Long RoPE changes every position's rotation once a sequence passes this length.
        self._rope_switch = (
            rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None
        )
        self._running: dict[Sequence, tuple[list[int], Any]] = {}
        self._kept: deque[tuple[list[int], Any]] = deque(maxlen=_CACHES)

    def step(self, sequences: list[Sequence]) -> Predictions:
        parts = [self._predict(sequence) for sequence in sequences]
        return Predictions(
            [sequence for part in parts for sequence in part.sequences],
            torch.cat([part.logits for part in parts]),
            torch.cat([part.states for part in parts]),
        )

    def release(self, sequence: Sequence) -> None:
        if sequence in self._running:
            self._kept.append(self._running.pop(sequence))

    def clear(self) -> None:
        self._running.clear()
        self._kept.clear()

    def halve_steps(self) -> bool:
        if self.max_batch == 1:
            return False
        self.max_batch //= 2
        self._kept = deque(maxlen=self.max_batch)
        return True

    def _predict(self, sequence: Sequence) -> Predictions:
        tokens, cache = sequence.tokens, None
        # Recurrent layers can take one more token, but neither take several nor give one back.
        if 0 < sequence.wanted == len(tokens) - 1 != self._rope_switch:
            cache = self._cache_before_last_token(sequence)
        else:
            sequence.prefilled += sequence.wanted
        start = 0 if cache is None else sequence.wanted
        rows = list(range(sequence.wanted - start, len(tokens) - start))
        output, states = self._run(tokens[start:], rows, cache)
        self._running[sequence] = list(tokens), getattr(output, self._cache_name)
        return Predictions([sequence] * len(rows), output.logits[0], states)

    def _run(self, tokens: list[int], rows: list[int], cache: Any) -> tuple[Any, torch.Tensor]:
        cached = {"use_cache": True, self._cache_name: cache}
        return self._forward(self._indices(tokens), self._indices(rows), **cached)

    def _cache_before_last_token(self, sequence: Sequence) -> Any:
        if sequence in self._running:
            return self._running[sequence][1]
        prefix = sequence.tokens[:-1]
        cache = next((cache for tokens, cache in self._kept if tokens == prefix), None)
        if cache is None:
            output, _ = self._run(prefix, [len(prefix) - 1], None)
            cache = getattr(output, self._cache_name)
            sequence.prefilled += len(prefix)
            self._kept.append((prefix, cache))
        return copy.deepcopy(cache)
