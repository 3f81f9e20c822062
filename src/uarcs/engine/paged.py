"""Run many sequences in one packed forward pass over the shared cache."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from uarcs.engine.attention import IMPLEMENTATION, Attend, Layout, PagedBatch
from uarcs.engine.pages import PAGE_SIZE, PageTree
from uarcs.engine.runner import Predictions, Runner
from uarcs.engine.scheduler import Scheduler
from uarcs.engine.sequence import Sequence

_MODEL_TYPES = {"gemma3_text", "llama", "mistral", "phi3", "qwen2", "qwen3", "smollm3"}
"""Each is tested against transformers' own logits."""


def runs_exactly(config: Any) -> bool:
    if config.model_type not in _MODEL_TYPES:
        return False
    # These rotations depend on the longest sequence of the batch.
    length_dependent = any(kind in str(config.rope_parameters) for kind in ("dynamic", "longrope"))
    unusual = any(
        getattr(config, name, None) for name in ("attn_logit_softcapping", "use_bidirectional_attention")
    )
    return not length_dependent and not unusual


def head_size(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)


class PagedRunner(Runner):
    def __init__(
        self,
        model: Any,
        attend: Attend,
        cache_dtype: torch.dtype,
        cache_bytes: int,
        max_batch: int,
        max_rows: int,
    ) -> None:
        config = model.config
        layers, heads, size = config.num_hidden_layers, config.num_key_value_heads, head_size(config)
        pages = cache_bytes // (layers * heads * PAGE_SIZE * 2 * size * cache_dtype.itemsize)
        super().__init__(model, min(config.max_position_embeddings, pages * PAGE_SIZE), max_batch)
        model.set_attn_implementation(IMPLEMENTATION)
        self.scheduler = Scheduler(PageTree(pages), max_rows)
        self._attend = attend
        shape = (layers, heads, pages * PAGE_SIZE, 2, size)
        self._cache = list(torch.empty(shape, dtype=cache_dtype, device=model.device))

    def step(self, sequences: list[Sequence]) -> Predictions:
        plan = self.scheduler.plan(sequences)
        layout = Layout(
            np.frombuffer(plan.slots, np.int32), np.array(plan.row_starts), np.array(plan.positions)
        )
        logits, states = self._run(plan.tokens, [row for _, row in plan.outputs], layout)
        return Predictions([sequence for sequence, _ in plan.outputs], logits, states)

    def _run(self, tokens: list[int], keep: list[int], layout: Layout) -> tuple[Tensor, Tensor]:
        positions = torch.from_numpy(layout.positions).to(self.model.device)
        return self._pass(self._indices(tokens), positions, self._indices(keep), layout)

    def _pass(self, tokens: Tensor, positions: Tensor, keep: Tensor, layout: Any) -> tuple[Tensor, Tensor]:
        batch = PagedBatch(self._cache, layout, self._attend)
        output, states = self._forward(
            tokens, keep, position_ids=positions[None], use_cache=False, paged_batch=batch
        )
        return output.logits[0], states

    def halve_steps(self) -> bool:
        if self.scheduler.max_rows == 1:
            return False
        self.scheduler.max_rows //= 2
        return True

    def rename(self, sequence: Sequence, position: int) -> None:
        self.scheduler.rename(sequence, position)

    def release(self, sequence: Sequence) -> None:
        self.scheduler.release(sequence)

    def clear(self) -> None:
        self.scheduler.clear()
